//! Attributes, indexes and splats.

use trueup_diagnostic::Span;
use trueup_value::{self as value, Data, Marks, Shape, Str, Type, Unknown, Value, normalize};

use super::error::{Cause, Usage};
use super::{
    Evaluator, is_never_null, is_untyped, length_range, marked_unknown, origins_in, shared_text,
};
use crate::analysis::each_index;
use crate::expr::Accessor;
use crate::{Expr, Step, StepKind};

impl<'a> Evaluator<'a> {
    pub(super) fn steps(&mut self, start: Value, steps: &[Step]) -> Value {
        steps.iter().fold(start, |value, step| self.step(value, step))
    }

    fn step(&mut self, value: Value, step: &Step) -> Value {
        match &step.kind {
            StepKind::Index(key) => self.index(value, key.to_value(), step.span),
            StepKind::Attribute(name) => {
                let name = normalize(name.clone());
                match attribute(&value, &name) {
                    Some(found) => found,
                    None => {
                        self.fail_inside(&value, step.span, Cause::NoAttribute(value.clone(), name))
                    }
                }
            }
        }
    }

    /// Reports a failed lookup in `container`. The placeholder result keeps the container's
    /// origins, because the result of an enclosing `can` depends on them.
    fn fail_inside(&mut self, container: &Value, span: Span, cause: Cause) -> Value {
        self.fail(span, cause).with_marks(&Marks::from_origins(container.marks().origins.clone()))
    }

    pub(super) fn access(&mut self, base: &'a Expr, accessors: &'a [Accessor]) -> Value {
        let before = self.problems.len();
        let base = self.value(base);
        self.accessors(base, accessors, before)
    }

    /// Applies `accessors` to `value`. `before` is the number of problems before `value` was
    /// evaluated, which tells whether evaluating it failed.
    fn accessors(&mut self, mut value: Value, accessors: &'a [Accessor], before: usize) -> Value {
        for accessor in accessors {
            value = match accessor {
                Accessor::Step(step) => self.step(value, step),
                Accessor::Index(key, span) => {
                    let key = self.value(key);
                    self.index(value, key, *span)
                }
                Accessor::Splat(..) if self.problems.len() > before => {
                    marked_unknown(Type::Dynamic, [origins_in(&value)])
                }
                Accessor::Splat(each, span) => self.splat(value, each, *span),
            };
        }
        value
    }

    fn index(&mut self, collection: Value, key: Value, span: Span) -> Value {
        let ty = collection.ty();
        let usage = match ty {
            _ if collection.is_null() => None,
            _ if !key.is_null() && (ty == Type::Dynamic || is_untyped(&key)) => {
                return unknown_element(&collection, &key, Type::Dynamic);
            }
            Type::List(_) | Type::Tuple(_) => Some(Usage::ListIndex),
            Type::Map(_) | Type::Object(_) | Type::Dynamic => Some(Usage::MapKey),
            _ => None,
        };
        let Some(usage) = usage else {
            return self.fail_inside(&collection, span, Cause::NotIndexable(collection.clone()));
        };
        let Some(key) = self.require(&key, usage, span) else {
            return Value::unknown(Type::Dynamic);
        };
        element(&collection, &ty, &key).unwrap_or_else(|| {
            let origins = origins_in(&key);
            self.fail_inside(&collection, span, Cause::NoElement(collection.clone(), key))
                .with_marks(&origins)
        })
    }

    fn splat(&mut self, source: Value, each: &'a [Accessor], span: Span) -> Value {
        let is_sequence = matches!(source.ty(), Type::List(_) | Type::Set(_) | Type::Tuple(_));
        self.steps_taken += source.as_items().map_or(0, <[_]>::len);
        let outer = self.in_secret_loop;
        self.in_secret_loop |= source.marks().is_secret();
        let result = match (source.is_null(), is_sequence) {
            (true, true) => self.fail(span, Cause::SplatOfNull),
            (true, false) => Value::tuple([]),
            (false, true) => self.splat_sequence(&source, each),
            (false, false) => self.splat_single(&source, each),
        };
        self.in_secret_loop = outer;
        result.with_marks(source.marks())
    }

    fn splat_element(&mut self, element: Value, each: &'a [Accessor]) -> Value {
        self.accessors(element, each, self.problems.len())
    }

    /// Applies a splat to a value that is not a sequence. The value is treated as a tuple of one
    /// element, or as an empty tuple if it is null.
    fn splat_single(&mut self, source: &Value, each: &'a [Accessor]) -> Value {
        let result = (!is_untyped(source))
            .then(|| self.splat_sequence(&Value::tuple([source.clone()]), each));
        match result {
            Some(result) if is_never_null(source) => result,
            _ => marked_unknown(Type::Dynamic, [self.origins_in_indexes(each)]),
        }
    }

    fn splat_sequence(&mut self, source: &Value, each: &'a [Accessor]) -> Value {
        let ty = source.ty();
        let Some(items) = source.as_items() else {
            let mut unknown = Unknown::new(self.splat_type(&ty, each));
            unknown.refinements.not_null = true;
            (unknown.refinements.min_length, unknown.refinements.max_length) = length_range(source);
            return unknown.into_simplest_value().with_marks(&self.origins_in_indexes(each));
        };
        let before = self.problems.len();
        let results: Vec<_> =
            items.iter().map(|item| self.splat_element(item.clone(), each)).collect();
        if self.problems.len() > before {
            return Value::unknown(self.catching(|this| this.splat_type(&ty, each)).0);
        }
        match (ty.element(), results.first()) {
            (None, _) => Value::tuple(results),
            (Some(element), None) => Value::list(self.element_type(element, each), []),
            (Some(_), Some(_)) => list_or_tuple(results),
        }
    }

    fn splat_type(&mut self, source: &Type, each: &'a [Accessor]) -> Type {
        match source.element() {
            Some(element) => Type::list(self.element_type(element, each)),
            None => Type::tuple(source.parts().map(|element| self.element_type(element, each))),
        }
    }

    fn element_type(&mut self, element: &Type, each: &'a [Accessor]) -> Type {
        self.splat_element(Value::unknown(element.clone()), each).ty()
    }

    fn origins_in_indexes(&mut self, accessors: &'a [Accessor]) -> Marks {
        let mut keys = Vec::new();
        each_index(accessors, &mut |key| keys.push(key));
        self.origins_of(keys)
    }
}

/// Builds a list if the results of a splat share one type, and a tuple otherwise. Their types can
/// differ only when a nested splat was applied to values that are not sequences.
fn list_or_tuple(items: Vec<Value>) -> Value {
    let element = items.iter().find(|item| !is_untyped(item)).map_or(Type::Dynamic, Value::ty);
    match items.iter().all(|item| is_untyped(item) || item.ty() == element) {
        true => Value::list(element, items),
        false => Value::tuple(items),
    }
}

fn attribute(value: &Value, name: &Str) -> Option<Value> {
    let Some(unknown) = value.as_unknown() else { return value.get(name) };
    let (ty, step) = match &unknown.ty {
        Type::Map(element) => (Type::clone(element), value::Step::Key(name.clone())),
        Type::Dynamic => (Type::Dynamic, value::Step::Attribute(name.clone())),
        ty => (ty.attribute(name)?.clone(), value::Step::Attribute(name.clone())),
    };
    Some(unknown_part(value, ty, Some(step)))
}

/// Looks up `key`, which already has the type that the collection needs. Any key is accepted for an
/// unknown list or map.
fn element(collection: &Value, ty: &Type, key: &Value) -> Option<Value> {
    if !key.is_known() || (!collection.is_known() && !matches!(ty, Type::Tuple(_))) {
        let ty = ty.element().cloned().unwrap_or(Type::Dynamic);
        return Some(unknown_element(collection, key, ty));
    }
    let position = || key.as_number()?.to_usize();
    Some(match (collection.data(), ty) {
        // In OpenTofu, a sensitive key does not make an object's attribute sensitive.
        (Data::Object(_), _) => collection.get(key.as_str()?)?.with_marks(&origins_in(key)),
        (Data::Map(_), _) => collection.get(key.as_str()?)?.with_marks(key.marks()),
        (Data::Unknown(_), Type::Tuple(types)) => {
            unknown_element(collection, key, types.get(position()?)?.clone())
                .with_marks(key.marks())
        }
        _ => collection.index(position()?)?.with_marks(key.marks()),
    })
}

/// The result of indexing when the collection or the key is unknown.
fn unknown_element(collection: &Value, key: &Value, ty: Type) -> Value {
    let position = key.as_number().and_then(|number| number.to_usize()).map(value::Step::Index);
    let step = position.or_else(|| shared_text(key).map(value::Step::Key));
    unknown_part(collection, ty, step.filter(|_| !key.marks().is_secret()))
        .with_marks(&origins_in(collection))
        .with_marks(&origins_in(key))
}

/// An unknown element of `whole`. If `whole` is an attribute of an instance, the result's shape is
/// the path of the element in that instance.
fn unknown_part(whole: &Value, ty: Type, step: Option<value::Step>) -> Value {
    let shape = match (whole.as_unknown().map(|unknown| &unknown.shape), step) {
        (Some(Shape::Attribute(origin, path)), Some(step)) => {
            Shape::Attribute(*origin, path.join(step))
        }
        _ => Shape::Opaque,
    };
    Value::from(Unknown { shape, ..Unknown::new(ty) }).with_marks(whole.marks())
}
