//! Evaluates a bound body in a scope, and expands its `dynamic` blocks.

use std::collections::{BTreeMap, HashSet};

use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_hcl::{Expr, Failure, Memo, Scope, Traversal};
use trueup_model::Nesting;
use trueup_value::{Data, Marks, Step, Str, Type, Value};

use super::{Argument, BlockType, BoundBlock, BoundBody, Dynamic};

impl BoundBody {
    /// Returns a value of the schema's type even after errors. A part that fails is unknown.
    pub(crate) fn evaluate(&self, scope: &dyn Scope, problems: &mut Diagnostics) -> Value {
        let mut attributes = self.empty.as_entries().cloned().unwrap_or_default();
        for argument in &self.arguments {
            let value = problems.keep(argument.evaluate(scope));
            let value = value.unwrap_or_else(|| argument.unknown());
            attributes.insert(argument.name.clone(), value);
        }
        for block_type in &self.block_types {
            let value = block_type.evaluate(scope, self.span, problems);
            attributes.insert(block_type.name.clone(), value);
        }
        Value::object(attributes)
    }

    /// The body's value with every argument and block that it sets replaced by an unknown.
    fn unknown(&self) -> Value {
        let mut attributes = self.empty.as_entries().cloned().unwrap_or_default();
        attributes.extend(self.arguments.iter().map(|it| (it.name.clone(), it.unknown())));
        attributes.extend(self.block_types.iter().map(|it| (it.name.clone(), it.unknown())));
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
        Ok(convert_argument(name, expr, &value, &self.constraint)?)
    }

    fn unknown(&self) -> Value {
        Value::unknown(self.constraint.without_optional())
    }
}

/// Converts the value of the argument `name` to the type that it must have.
pub(crate) fn convert_argument(
    name: &str,
    expr: &Expr,
    value: &Value,
    ty: &Type,
) -> Result<Value, Diagnostic> {
    value.convert(ty).map_err(|error| {
        let detail = format!("Inappropriate value for attribute {name:?}: {error}.");
        let problem = Diagnostic::error("Incorrect attribute value type", detail);
        problem.at(expr.span()).hint(format!("Give a value of the type {ty}."))
    })
}

/// The keys and values that `for_each` gives a `dynamic` or `import` block. The key of a set's
/// element is the element itself, and the key of a list's element is its index.
pub(crate) fn keys_and_values(collection: &Value) -> impl Iterator<Item = (Value, Value)> {
    collection.steps().map(|(step, value)| {
        let key = match step {
            _ if matches!(collection.data(), Data::Set(_)) => value.clone(),
            Step::Index(at) => Value::from(at as i64),
            Step::Attribute(name) | Step::Key(name) => Value::string(name),
        };
        (key, value.clone())
    })
}

/// An evaluated block: the span of its header, its label if it is in a map, and its value.
type GeneratedBlock = (Span, Option<Str>, Value);

/// The evaluated blocks of one type, after `dynamic` blocks have been expanded.
#[derive(Default)]
struct GeneratedBlocks {
    blocks: Vec<GeneratedBlock>,
    /// Whether there may be more blocks, because a `for_each` or label is unknown or invalid.
    is_incomplete: bool,
    /// Whether one block is a placeholder for an unknown number of them, so that the schema's
    /// limits on the number cannot be checked.
    has_placeholder: bool,
    /// The origins of each `for_each` that generated no block, because it is empty or unknown.
    marks: Marks,
    problems: Diagnostics,
}

impl BlockType {
    fn evaluate(&self, scope: &dyn Scope, outer: Span, problems: &mut Diagnostics) -> Value {
        let mut generated = GeneratedBlocks::default();
        for block in &self.blocks {
            match &block.dynamic {
                Some(dynamic) => block.expand_dynamic(dynamic, scope, &mut generated),
                None => block.generate(scope, &Marks::default(), &mut generated),
            }
        }
        problems.extend(generated.problems);
        let GeneratedBlocks { blocks, is_incomplete, has_placeholder, marks, .. } = generated;
        if is_incomplete {
            let known: Marks = blocks.iter().map(|(.., value)| value.deep_marks()).collect();
            let origins = Marks::from_origins(known.origins);
            return self.unknown().with_marks(&marks).with_marks(&origins);
        }
        let number = if has_placeholder { Ok(()) } else { self.check_block_count(&blocks, outer) };
        let value = number.and_then(|()| self.collect(blocks, outer));
        problems.keep(value).unwrap_or_else(|| self.unknown()).with_marks(&marks)
    }

    fn unknown(&self) -> Value {
        match (self.nesting, self.blocks.first()) {
            (_, None) => self.empty.clone(),
            (Nesting::Single | Nesting::Group, Some(block)) => block.body.unknown(),
            (Nesting::List | Nesting::Map, _) if self.element.has_dynamic() => {
                Value::unknown(Type::Dynamic)
            }
            (nesting, _) => Value::unknown(nesting.wrap(self.element.clone())),
        }
    }

    fn check_block_count(&self, blocks: &[GeneratedBlock], outer: Span) -> Result<(), Diagnostic> {
        let Self { name, min_items, .. } = self;
        let (most, too_few, too_many, noun) = match self.is_single() {
            true => (1, "Missing", "Duplicate", "block"),
            false => (self.max_items, "Insufficient", "Too many", "blocks"),
        };
        if blocks.len() < *min_items {
            let detail = format!("At least {min_items} {name:?} blocks are required.");
            let problem = Diagnostic::error(format!("{too_few} {name} {noun}"), detail);
            return Err(problem.at(outer).hint(format!("Add {name} {{ ... }}.")));
        }
        if let Some((extra, ..)) = blocks.get(most).filter(|_| most > 0) {
            let detail = format!("No more than {most} {name:?} blocks are allowed.");
            let problem = Diagnostic::error(format!("{too_many} {name} {noun}"), detail);
            return Err(problem.at(*extra).hint("Remove the extra ones."));
        }
        let mut seen = HashSet::new();
        let mut labels = blocks.iter().filter_map(|(span, label, _)| Some((span, label.as_ref()?)));
        let Some((span, _)) = labels.find(|(_, label)| !seen.insert(*label)) else { return Ok(()) };
        let detail = format!("Two {name:?} blocks have the same label.");
        let problem = Diagnostic::error(format!("Duplicate {name} block"), detail);
        Err(problem.at(*span).hint("Give each its own label."))
    }

    fn collect(&self, mut blocks: Vec<GeneratedBlock>, outer: Span) -> Result<Value, Diagnostic> {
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
        if self.is_single() {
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

impl BoundBlock {
    fn generate(&self, scope: &dyn Scope, marks: &Marks, generated: &mut GeneratedBlocks) {
        let problems = &mut generated.problems;
        let value = self.body.evaluate(scope, problems).with_marks(marks);
        match problems.keep(self.label.as_ref().map(|expr| label(expr, scope)).transpose()) {
            Some(label) => generated.blocks.push((self.header, label, value)),
            None => generated.is_incomplete = true,
        }
    }

    fn expand_dynamic(
        &self,
        dynamic: &Dynamic,
        outer: &dyn Scope,
        generated: &mut GeneratedBlocks,
    ) {
        let Some(collection) = generated.problems.keep(dynamic.collection(outer)) else {
            generated.is_incomplete = true;
            return;
        };
        let marks = collection.marks();
        let scope_of = |key: Value, value: Value| IteratorScope {
            outer,
            name: &dynamic.iterator,
            value: Value::object([("key", key), ("value", value)]).with_marks(marks),
        };
        if !collection.is_known() {
            if let Some((key, value)) =
                outer.any_element(&collection).filter(|_| self.label.is_none())
            {
                generated.has_placeholder = true;
                return self.generate(&scope_of(key, value), marks, generated);
            }
            // The collection may turn out to be empty, so errors in the content are ignored. It is
            // evaluated only to find the instances that its values come from.
            let anything = Value::unknown(Type::Dynamic);
            let scope = scope_of(anything.clone(), anything);
            let sample = self.body.evaluate(&scope, &mut Diagnostics::new());
            let origins = sample.deep_marks().origins.union(&marks.origins);
            generated.marks = generated.marks.union(&Marks::from_origins(origins));
            generated.is_incomplete = true;
        } else if collection.children().next().is_none() {
            generated.marks = generated.marks.union(&Marks::from_origins(marks.origins.clone()));
        }
        for (key, value) in keys_and_values(&collection) {
            self.generate(&scope_of(key, value), marks, generated);
        }
    }
}

impl Dynamic {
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

/// The scope inside a `dynamic` block, which adds its iterator to the outer scope.
struct IteratorScope<'a> {
    outer: &'a dyn Scope,
    name: &'a str,
    value: Value,
}

impl Scope for IteratorScope<'_> {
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
