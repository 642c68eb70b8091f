//! A body bound to a provider's schema once, to be evaluated for any number of instances.

mod bind;
mod evaluate;

use trueup_diagnostic::Span;
use trueup_hcl::{Expr, Name, Traversal};
use trueup_model::Nesting;
use trueup_value::{Path, Step, Str, Type, Value};

pub(crate) struct Form {
    span: Span,
    /// The value if nothing were written.
    blank: Value,
    arguments: Vec<Argument>,
    groups: Vec<Group>,
}

struct Argument {
    name: Str,
    expr: Expr,
    /// The attribute's type, in which the members of a nested type may be optional.
    constraint: Type,
    /// Only the provider may set it.
    read_only: bool,
}

/// All the blocks of one type.
struct Group {
    name: Str,
    nesting: Nesting,
    min_items: usize,
    max_items: usize,
    element: Type,
    /// The value if every `dynamic` block yields nothing.
    empty: Value,
    members: Vec<Member>,
}

struct Member {
    header: Span,
    /// The key of a block in a map.
    label: Option<Expr>,
    repeat: Option<Repeat>,
    form: Form,
}

/// What makes a block `dynamic`.
struct Repeat {
    for_each: Expr,
    iterator: Str,
}

/// What some expressions refer to.
#[derive(Default)]
pub(crate) struct Mentions<'a> {
    pub references: Vec<&'a Traversal>,
    pub functions: Vec<&'a Name>,
}

impl<'a> Mentions<'a> {
    pub(crate) fn add(&mut self, expr: &'a Expr) {
        self.add_within(expr, &[]);
    }

    fn add_within(&mut self, expr: &'a Expr, iterators: &[&str]) {
        let free = |reference: &&Traversal| !iterators.contains(&reference.root.as_str());
        self.references.extend(expr.variables().into_iter().filter(free));
        self.functions.extend(expr.functions());
    }

    pub(crate) fn add_form(&mut self, form: &'a Form) {
        self.add_form_within(form, &[]);
    }

    fn add_form_within(&mut self, form: &'a Form, iterators: &[&str]) {
        form.arguments.iter().for_each(|argument| self.add_within(&argument.expr, iterators));
        for member in form.groups.iter().flat_map(|group| &group.members) {
            let mut inner = iterators.to_vec();
            if let Some(repeat) = &member.repeat {
                self.add_within(&repeat.for_each, iterators);
                inner.push(&repeat.iterator);
            }
            member.label.iter().for_each(|label| self.add_within(label, &inner));
            self.add_form_within(&member.form, &inner);
        }
    }
}

impl Form {
    /// The narrowest place that is known to hold `path`.
    pub(crate) fn locate(&self, path: &Path) -> Span {
        self.locate_steps(&path.0)
    }

    /// Every expression that may give the part at `steps`, with the way on from its value.
    pub(crate) fn expressions<'a>(
        &'a self,
        steps: &'a [Step],
        found: &mut Vec<(&'a Expr, &'a [Step])>,
    ) {
        let (name, rest) = (steps.first().and_then(Step::name), steps.get(1..).unwrap_or_default());
        let is_meant = |it: &Str| name.is_none_or(|name| name == it);
        found.extend(
            self.arguments.iter().filter(|it| is_meant(&it.name)).map(|it| (&it.expr, rest)),
        );
        for group in self.groups.iter().filter(|it| is_meant(&it.name)) {
            let is_single = matches!(group.nesting, Nesting::Single | Nesting::Group);
            let inside = rest.get(usize::from(!is_single)..).unwrap_or_default();
            let is_fixed = group.members.iter().all(|it| it.repeat.is_none());
            let members = match rest.first() {
                Some(&Step::Index(at)) if is_fixed => {
                    group.members.get(at..=at).unwrap_or_default()
                }
                _ => &group.members[..],
            };
            for member in members {
                found.extend(member.repeat.iter().map(|it| (&it.for_each, &[][..])));
                member.form.expressions(inside, found);
            }
        }
    }

    fn locate_steps(&self, steps: &[Step]) -> Span {
        let Some(name) = steps.first().and_then(Step::name) else { return self.span };
        if let Some(argument) = self.arguments.iter().find(|argument| argument.name == *name) {
            return argument.expr.span();
        }
        let group = self.groups.iter().find(|group| group.name == *name);
        group.and_then(|group| group.locate(&steps[1..])).unwrap_or(self.span)
    }
}

impl Group {
    fn locate(&self, steps: &[Step]) -> Option<Span> {
        let first = self.members.first()?;
        let inside = match self.nesting {
            Nesting::Single | Nesting::Group => steps,
            _ => steps.get(1..).unwrap_or_default(),
        };
        let member = match steps.first() {
            _ if self.members.len() == 1 => Some(first),
            Some(Step::Index(at)) if self.nesting == Nesting::List => {
                let certain = self.members.iter().take(*at).all(|it| it.repeat.is_none());
                self.members.get(*at).filter(|_| certain)
            }
            Some(Step::Key(key) | Step::Attribute(key)) => (self.members.iter())
                .find(|it| it.label.as_ref().and_then(Expr::as_string) == Some(key)),
            _ => None,
        };
        Some(member.map_or(first.header, |member| member.form.locate_steps(inside)))
    }
}
