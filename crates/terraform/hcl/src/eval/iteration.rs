//! `for` expressions.

use std::collections::BTreeMap;

use trueup_value::{Data, Extent, Marks, Number, Str, Type, Value};

use super::error::{Cause, Usage};
use super::{Evaluator, is_untyped, marked_unknown, origins_in, shared_text};
use crate::Expr;
use crate::expr::For;

/// The results of the iterations of a loop so far.
#[derive(Default)]
struct Results {
    elements: Vec<Value>,
    groups: BTreeMap<Str, Vec<Value>>,
    /// The marks of the conditions and keys, which apply to the whole result.
    marks: Vec<Marks>,
    /// Whether a condition or a key was unknown, which makes the whole result unknown.
    is_unknown: bool,
    extent: Extent,
}

impl<'a> Evaluator<'a> {
    pub(super) fn for_expression(&mut self, each: &'a For) -> Value {
        let source = &each.header.collection;
        let collection = self.value(source);
        if collection.is_null() || collection.ty().is_primitive() {
            return self.fail(source.span(), Cause::NotIterable(collection));
        }
        if is_untyped(&collection) {
            return self.unknown_result(each, &collection, Marks::default());
        }
        let Some(condition_marks) = self.check_condition(each) else {
            return Value::unknown(Type::Dynamic);
        };
        if !collection.is_known() {
            let marks = collection.marks().union(&condition_marks);
            return self.unknown_result(each, &collection, marks);
        }
        let mut output = self.iterations(each, &collection);
        let marks = output.marks.drain(..).chain([collection.marks().clone()]).collect();
        match output.is_unknown {
            true => self.unknown_result(each, &collection, marks),
            false => output.into_value(each).with_marks(&marks),
        }
    }

    /// Runs `work` with the loop's variables set.
    fn binding<T>(
        &mut self,
        each: &'a For,
        key: Value,
        value: Value,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.bound.len();
        self.bound.extend(each.header.key_name.as_ref().map(|name| (name.text.clone(), key)));
        self.bound.push((each.header.value_name.text.clone(), value));
        let result = work(self);
        self.bound.truncate(outer);
        result
    }

    fn binding_unknowns<T>(&mut self, each: &'a For, work: impl FnOnce(&mut Self) -> T) -> T {
        self.binding(each, Value::unknown(Type::Dynamic), Value::unknown(Type::Dynamic), work)
    }

    /// Evaluates the `if` condition with unknown loop variables, so that an invalid condition is
    /// reported even for an empty collection. Returns its marks, or `None` if it is invalid.
    fn check_condition(&mut self, each: &'a For) -> Option<Marks> {
        let Some(condition) = &each.condition else { return Some(Marks::default()) };
        let before = self.problems.len();
        let test = self.binding_unknowns(each, |this| this.value(condition));
        self.require(&test, Usage::Condition, condition.span())?;
        (self.problems.len() == before).then(|| test.marks().clone())
    }

    fn unknown_result(&mut self, each: &'a For, collection: &Value, marks: Marks) -> Value {
        let body = each.key.iter().chain([&each.value]).chain(&each.condition);
        let origins_of = self.binding_unknowns(each, |this| this.origins_of(body));
        marked_unknown(Type::Dynamic, [marks, origins_in(collection), origins_of])
    }

    fn iterations(&mut self, each: &'a For, collection: &Value) -> Results {
        let mut output = Results::default();
        let outer = self.in_secret_loop;
        self.in_secret_loop |= collection.marks().is_secret();
        for (key, value) in keys(collection).zip(collection.children()) {
            self.binding(each, key, value.clone(), |this| this.iteration(each, &mut output));
            if !self.check_size(output.extent, each.value.span()) {
                break;
            }
        }
        self.in_secret_loop = outer;
        output
    }

    fn iteration(&mut self, each: &'a For, output: &mut Results) {
        if let Some(condition) = &each.condition {
            let test = self.test_or_key(condition, Usage::Condition, output);
            if test.and_then(|test| test.as_bool()) != Some(true) {
                return;
            }
        }
        let Some(key_expr) = &each.key else {
            let element = self.element(each, output);
            return output.elements.push(element);
        };
        let Some(key) = self.test_or_key(key_expr, Usage::Key, output) else { return };
        let element = self.element(each, output);
        output.extent = output.extent.plus(key.extent());
        let group = output.groups.entry(shared_text(&key).unwrap_or_default()).or_default();
        group.push(element);
        if group.len() == 2 && !each.groups {
            self.fail(key_expr.span(), Cause::DuplicateKey(key));
        }
    }

    fn element(&mut self, each: &'a For, output: &mut Results) -> Value {
        let element = self.value(&each.value);
        output.extent = output.extent.plus(element.extent());
        element
    }

    /// Evaluates a condition or a key. If it is unknown or invalid, this returns `None` and makes
    /// the loop's result unknown.
    fn test_or_key(&mut self, expr: &'a Expr, usage: Usage, output: &mut Results) -> Option<Value> {
        let value = self.value(expr);
        output.marks.extend(value.has_marks().then(|| value.marks().clone()));
        let known = value.is_known().then(|| self.require(&value, usage, expr.span())).flatten();
        output.is_unknown |= known.is_none();
        known
    }
}

impl Results {
    fn into_value(self, each: &For) -> Value {
        let groups = self.groups.into_iter();
        match (&each.key, each.groups) {
            (None, _) => Value::tuple(self.elements),
            (_, true) => Value::object(groups.map(|(key, group)| (key, Value::tuple(group)))),
            (_, false) => Value::object(groups.map(|(key, mut group)| (key, group.swap_remove(0)))),
        }
    }
}

fn keys(collection: &Value) -> Box<dyn Iterator<Item = Value> + '_> {
    match collection.data() {
        Data::Map(entries) | Data::Object(entries) => {
            Box::new(entries.keys().cloned().map(Value::string))
        }
        Data::Set(items) => Box::new(items.iter().cloned()),
        _ => Box::new((0..).map(|position| Number::from_count(position).into())),
    }
}
