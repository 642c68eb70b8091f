//! The value of a form in one scope.

use std::collections::{BTreeMap, HashSet};

use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_hcl::{Expr, Failure, Memo, Scope, Traversal};
use trueup_model::Nesting;
use trueup_value::{Data, Marks, Step, Str, Type, Value};

use super::{Argument, Form, Group, Member, Repeat};

impl Form {
    /// Always of the schema's type. What could not be evaluated is unknown.
    pub(crate) fn evaluate(&self, scope: &dyn Scope, problems: &mut Diagnostics) -> Value {
        let mut attributes = self.blank.as_entries().cloned().unwrap_or_default();
        for argument in &self.arguments {
            let value = problems.keep(argument.evaluate(scope));
            let value = value.unwrap_or_else(|| argument.unknown());
            attributes.insert(argument.name.clone(), value);
        }
        for group in &self.groups {
            attributes.insert(group.name.clone(), group.evaluate(scope, self.span, problems));
        }
        Value::object(attributes)
    }

    /// The value with everything that is written left unknown.
    fn undetermined(&self) -> Value {
        let mut attributes = self.blank.as_entries().cloned().unwrap_or_default();
        attributes.extend(self.arguments.iter().map(|it| (it.name.clone(), it.unknown())));
        attributes.extend(self.groups.iter().map(|it| (it.name.clone(), it.undetermined())));
        Value::object(attributes)
    }
}

impl Argument {
    fn evaluate(&self, scope: &dyn Scope) -> Result<Value, Diagnostics> {
        let Self { name, expr, .. } = self;
        let value = expr.evaluate(scope)?;
        if self.read_only && value.is_known() && !value.is_null() {
            let detail =
                format!("The provider decides the value of {name:?}, so it cannot be set.");
            let problem = Diagnostic::error("Value for unconfigurable attribute", detail);
            return Err(problem.at(expr.span()).hint("Remove this argument.").into());
        }
        value.convert(&self.constraint).map_err(|error| {
            let detail = format!("Inappropriate value for attribute {name:?}: {error}.");
            let hint = format!("Give a value of the type {}.", self.constraint);
            let problem = Diagnostic::error("Incorrect attribute value type", detail);
            problem.at(expr.span()).hint(hint).into()
        })
    }

    fn unknown(&self) -> Value {
        Value::unknown(self.constraint.without_optional())
    }
}

/// The blocks that a group's members yield.
#[derive(Default)]
struct Generated {
    blocks: Vec<(Span, Option<Str>, Value)>,
    /// Some `for_each` is unknown.
    open_ended: bool,
    /// A block stands for any number, none included.
    has_stand_in: bool,
    /// Of what decided that there is no block, or may yet make one.
    marks: Marks,
}

impl Group {
    fn evaluate(&self, scope: &dyn Scope, outer: Span, problems: &mut Diagnostics) -> Value {
        let mut generated = Generated::default();
        for member in &self.members {
            match &member.repeat {
                Some(repeat) => member.repeat(repeat, scope, &mut generated, problems),
                None => member.generate(scope, &Marks::default(), &mut generated, problems),
            }
        }
        let Generated { blocks, open_ended, has_stand_in, marks } = generated;
        if open_ended {
            let known: Marks = blocks.iter().map(|(.., value)| value.deep_marks()).collect();
            let origins = Marks::from_origins(known.origins);
            return self.undetermined().with_marks(&marks).with_marks(&origins);
        }
        let number = if has_stand_in { Ok(()) } else { self.check_number(&blocks, outer) };
        let value = number.and_then(|()| self.collect(blocks, outer));
        problems.keep(value).unwrap_or_else(|| self.undetermined()).with_marks(&marks)
    }

    fn undetermined(&self) -> Value {
        match (self.nesting, self.members.first()) {
            (_, None) => self.empty.clone(),
            (Nesting::Single | Nesting::Group, Some(member)) => member.form.undetermined(),
            (Nesting::List | Nesting::Map, _) if self.element.has_dynamic() => {
                Value::unknown(Type::Dynamic)
            }
            (nesting, _) => Value::unknown(nesting.wrap(self.element.clone())),
        }
    }

    fn check_number(
        &self,
        blocks: &[(Span, Option<Str>, Value)],
        outer: Span,
    ) -> Result<(), Diagnostic> {
        let Self { name, min_items, .. } = self;
        let single = matches!(self.nesting, Nesting::Single | Nesting::Group);
        let most = if single { 1 } else { self.max_items };
        if blocks.len() < *min_items {
            let summary = match single {
                true => format!("Missing {name} block"),
                false => format!("Insufficient {name} blocks"),
            };
            let detail = format!("At least {min_items} {name:?} blocks are required.");
            return Err(Diagnostic::error(summary, detail)
                .at(outer)
                .hint(format!("Add {name} {{ ... }}.")));
        }
        if let Some((extra, ..)) = blocks.get(most).filter(|_| most > 0) {
            let summary = match single {
                true => format!("Duplicate {name} block"),
                false => format!("Too many {name} blocks"),
            };
            let detail = format!("No more than {most} {name:?} blocks are allowed.");
            return Err(Diagnostic::error(summary, detail)
                .at(*extra)
                .hint("Remove the extra ones."));
        }
        let mut seen = HashSet::new();
        match blocks.iter().find(|(_, label, _)| label.as_ref().is_some_and(|it| !seen.insert(it)))
        {
            Some((span, ..)) => {
                let detail = format!("Two {name:?} blocks have the same label.");
                let problem = Diagnostic::error(format!("Duplicate {name} block"), detail);
                Err(problem.at(*span).hint("Give each its own label."))
            }
            None => Ok(()),
        }
    }

    fn collect(
        &self,
        mut blocks: Vec<(Span, Option<Str>, Value)>,
        outer: Span,
    ) -> Result<Value, Diagnostic> {
        if blocks.is_empty() {
            return Ok(self.empty.clone());
        }
        let (element, mixed) = (self.element.clone(), self.element.has_dynamic());
        if self.nesting == Nesting::Map {
            let entries =
                blocks.into_iter().map(|(_, key, value)| (key.unwrap_or_default(), value));
            let entries: BTreeMap<Str, Value> = entries.collect();
            return Ok(if mixed { Value::object(entries) } else { Value::map(element, entries) });
        }
        if matches!(self.nesting, Nesting::Single | Nesting::Group) {
            return Ok(blocks.swap_remove(0).2);
        }
        let items = blocks.into_iter().map(|(.., value)| value);
        match (self.nesting, mixed) {
            (Nesting::List, false) => Ok(Value::list(element, items)),
            (Nesting::List, true) => Ok(Value::tuple(items)),
            (_, false) => Ok(Value::set(element, items)),
            (_, true) => Value::tuple(items).convert(&Type::set(element)).map_err(|error| {
                let summary = format!("Unconsistent argument types in {} blocks", self.name);
                Diagnostic::error(summary, format!("The blocks form a set: {error}."))
                    .at(outer)
                    .hint("Give each argument the same type in every block.")
            }),
        }
    }
}

impl Member {
    fn generate(
        &self,
        scope: &dyn Scope,
        marks: &Marks,
        generated: &mut Generated,
        problems: &mut Diagnostics,
    ) {
        let value = self.form.evaluate(scope, problems).with_marks(marks);
        match problems.keep(self.label.as_ref().map(|expr| label(expr, scope)).transpose()) {
            Some(label) => generated.blocks.push((self.header, label, value)),
            None => generated.open_ended = true,
        }
    }

    fn repeat(
        &self,
        repeat: &Repeat,
        outer: &dyn Scope,
        generated: &mut Generated,
        problems: &mut Diagnostics,
    ) {
        let Some(collection) = problems.keep(repeat.collection(outer)) else {
            generated.open_ended = true;
            return;
        };
        let marks = collection.marks();
        let scope_of = |key: Value, value: Value| Iteration {
            outer,
            name: &repeat.iterator,
            value: Value::object([("key", key), ("value", value)]).with_marks(marks),
        };
        if !collection.is_known() {
            if let Some((key, value)) =
                outer.any_element(&collection).filter(|_| self.label.is_none())
            {
                generated.has_stand_in = true;
                return self.generate(&scope_of(key, value), marks, generated, problems);
            }
            // The content may never be used, so only its origins count, and not its errors.
            let anything = Value::unknown(Type::Dynamic);
            let scope = scope_of(anything.clone(), anything);
            let sample = self.form.evaluate(&scope, &mut Diagnostics::new());
            let origins = sample.deep_marks().origins.union(&marks.origins);
            generated.marks = generated.marks.union(&Marks::from_origins(origins));
            generated.open_ended = true;
        } else if collection.children().next().is_none() {
            generated.marks = generated.marks.union(&Marks::from_origins(marks.origins.clone()));
        }
        for (step, value) in collection.steps() {
            let key = match step {
                _ if matches!(collection.data(), Data::Set(_)) => value.clone(),
                Step::Index(at) => Value::from(at as i64),
                Step::Attribute(name) | Step::Key(name) => Value::string(name),
            };
            self.generate(&scope_of(key, value.clone()), marks, generated, problems);
        }
    }
}

impl Repeat {
    fn collection(&self, scope: &dyn Scope) -> Result<Value, Diagnostics> {
        let value = self.for_each.evaluate(scope)?;
        let detail = match value.ty() {
            _ if value.is_null() => "A dynamic block cannot repeat over null.".into(),
            ty if ty.is_primitive() => format!("A dynamic block cannot repeat over a {ty}."),
            _ => return Ok(value),
        };
        let problem = Diagnostic::error("Invalid dynamic for_each value", detail);
        Err(problem.at(self.for_each.span()).hint("Give a collection, or [] for no blocks.").into())
    }
}

fn label(expr: &Expr, scope: &dyn Scope) -> Result<Str, Diagnostics> {
    let value = expr.evaluate(scope)?.convert(&Type::String).ok();
    let text = value.as_ref().filter(|it| !it.marks().is_secret()).and_then(Value::as_str);
    text.map(Str::from).ok_or_else(|| {
        let detail = "A label must be a string that is known, and neither null nor sensitive.";
        let problem = Diagnostic::error("Invalid dynamic block label", detail);
        problem.at(expr.span()).hint("Derive it from the iterator's key.").into()
    })
}

/// A scope in which the iterator of a `dynamic` block is bound.
struct Iteration<'a> {
    outer: &'a dyn Scope,
    name: &'a str,
    value: Value,
}

impl Scope for Iteration<'_> {
    fn resolve(&self, reference: &Traversal) -> Result<(Value, usize), Failure> {
        match reference.root.as_str() == self.name {
            true => Ok((self.value.clone(), 0)),
            false => self.outer.resolve(reference),
        }
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        self.outer.call(name, arguments)
    }

    fn any_element(&self, collection: &Value) -> Option<(Value, Value)> {
        self.outer.any_element(collection)
    }

    fn memo(&self) -> Option<&Memo> {
        self.outer.memo()
    }
}
