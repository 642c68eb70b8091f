//! Checks on remote names: two resources with one name, and a name that must come out too long.

use std::collections::BTreeMap;

use trueup_value::{Shape, Str, Value};

use super::TestRun;
use crate::attribute::{self, View};
use crate::check_operator::{CheckContext, Leaf, Problem, TestedValue, leaves};
use crate::placeholder;
use crate::selector::Selector;

/// The value of each scope. Where one is not known, the provider configuration's number is used.
type Namespace = Vec<Result<Str, usize>>;

/// The texts of each attribute that makes up a name.
type Name = Vec<Vec<String>>;

pub(super) fn report_duplicates(run: TestRun<'_>) {
    let (context, index) = (run.context, run.context.index);
    let mut groups = BTreeMap::<(usize, Namespace, Name), Vec<(usize, Leaf)>>::new();
    for (number, selector) in run.test.values.iter().enumerate() {
        for (_, at) in index.each_covered(std::slice::from_ref(selector)) {
            let named =
                name(context, selector, at).filter(|_| context.certainly_applies(selector, at));
            if let Some(((name, leaf), namespace)) =
                named.zip(namespace(context, at, &run.test.kind))
            {
                groups.entry((number, namespace, name)).or_default().push((at, leaf));
            }
        }
    }
    for mut group in groups.into_values() {
        // The object belongs to a resource that already has the name, so the others are at fault.
        group.sort_by_key(|(at, leaf)| (leaf.is_new, *at));
        let (owner, is_secret) = (group[0].0, group[0].1.value.marks().is_secret());
        let others = group.into_iter().skip(1);
        for (at, leaf) in others.filter(|it| it.1.is_new || run.check.warns_when_unchanged) {
            let mut value = run.value(at, leaf, None);
            value.is_secret |= is_secret;
            let shown = value.leaf.known_text().map(|it| format!("is {}, and ", value.quote(&it)));
            let (shown, address) = (shown.unwrap_or_default(), context.subject(owner).address);
            // Two provider configurations may point at different clouds, whatever their scopes say.
            let is_uncertain = index.placement(at).provider != index.placement(owner).provider
                || !index.action(at).creates()
                || allows_second_create(context, owner);
            let problem = Problem::new(format!("{shown}stands for the same object as {address}"));
            value.report(problem.uncertain(is_uncertain).related(owner));
        }
    }
}

fn allows_second_create(context: &CheckContext<'_>, owner: usize) -> bool {
    let (definitions, subject) = (context.index.definitions, context.subject(owner));
    let scopes = &context.index.placement(owner).scopes;
    let lookup = |name: &str| scopes[definitions.scope_named(name)?].clone();
    subject.action.creates()
        && definitions.conventions.iter().any(|it| (it.allows_second_create)(subject, &lookup))
}

/// Returns `None` if the resource chooses one of the scopes itself, with a value that is unknown.
fn namespace(context: &CheckContext<'_>, at: usize, kind: &str) -> Option<Namespace> {
    let (definitions, placement) = (context.index.definitions, context.index.placement(at));
    let values = definitions.kinds[kind].scopes.iter().map(|&scope| {
        let own =
            definitions.scopes[scope].argument.and_then(|it| context.subject(at).config.get(it));
        let value = placement.scopes[scope].clone().ok_or(placement.provider);
        own.is_none_or(|it| it.is_known()).then_some(value)
    });
    values.collect()
}

/// A resource's name, and the last attribute of it that is set. Returns `None` if the name may turn
/// out to be anything.
fn name(context: &CheckContext<'_>, selector: &Selector, at: usize) -> Option<(Name, Leaf)> {
    let (subject, mut name, mut last) = (context.subject(at), Name::new(), None);
    for (path, kind) in selector.extractor.interpolations() {
        let found = leaves::planned(subject, path);
        // A provider also generates a name if the configured one is an empty string.
        if found.is_empty() && attribute::is_unknown(subject, View::Planned, path) {
            return None;
        }
        let texts = found.iter().map(|leaf| {
            let text = leaf.text().filter(|it| placeholder::is_exact(it))?;
            Some(kind.map(|kind| object_key(context, kind, &text, at)).unwrap_or(text))
        });
        name.push(texts.collect::<Option<Vec<_>>>()?);
        last = found.into_iter().next().or(last);
    }
    Some((name, last?))
}

/// A text that is equal only for names of the same object. The index may treat two objects as one
/// if their names are computed from the same unknowns, so such an object is keyed by its resource.
fn object_key(context: &CheckContext<'_>, kind: &str, text: &str, user: usize) -> String {
    let (index, id) = (context.index, context.index.resolve(kind, text, user));
    let source = context.source_of(text).filter(|_| !index.is_certain(kind, id));
    match source.filter(|(at, _)| index.definitions.defines(index.resource(*at), kind)) {
        Some((at, _)) => format!("made by {at}"),
        None => id.0.to_string(),
    }
}

impl TestedValue<'_> {
    /// Reports a string that has more than `limit` characters, or will have once it is known.
    pub fn check_length(&self, limit: usize) {
        let least = least_length(self.context, &self.leaf.value);
        if least > limit {
            let has = if self.leaf.value.is_known() { "has" } else { "will have at least" };
            self.fail(format!("{has} {} characters, and the limit is {limit}", self.show(least)));
        }
    }
}

fn least_length(context: &CheckContext<'_>, value: &Value) -> usize {
    let Some(unknown) = value.as_unknown() else {
        return value.as_str().map_or(0, |text| text.chars().count());
    };
    let of_part = |part: &Value| least_length(context, part);
    match &unknown.shape {
        Shape::Template(parts) => parts.iter().map(of_part).sum(),
        Shape::Attribute(origin, path) => {
            let Some(at) = context.index.with_origin(*origin) else { return 0 };
            let (subject, path) = (context.subject(at), path.to_string());
            let all = context.index.definitions.conventions.iter();
            all.map(|it| (it.least_generated_length)(subject, &path, &of_part)).max().unwrap_or(0)
        }
        _ => unknown.refinements.prefix.as_ref().map_or(0, |it| it.chars().count()),
    }
}
