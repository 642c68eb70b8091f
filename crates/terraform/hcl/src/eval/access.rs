//! Attributes, indexes and splats.

use trueup_diagnostic::Span;
use trueup_value::{self as value, Data, Marks, Shape, Str, Type, Unknown, Value, normalize};

use super::problem::{Fault, Role};
use super::{Evaluator, is_never_null, is_untyped, length_range, origins_in, pending, shared_text};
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
                        self.fail_inside(&value, step.span, Fault::NoAttribute(value.clone(), name))
                    }
                }
            }
        }
    }

    /// Keeps the container's origins, since they decide what `can` answers.
    fn fail_inside(&mut self, container: &Value, span: Span, fault: Fault) -> Value {
        self.fail(span, fault).with_marks(&Marks::from_origins(container.marks().origins.clone()))
    }

    pub(super) fn access(&mut self, base: &'a Expr, accessors: &'a [Accessor]) -> Value {
        let before = self.problems.len();
        let base = self.value(base);
        self.accessors(base, accessors, before)
    }

    /// `before` is how many problems there were before `value` was made.
    fn accessors(&mut self, mut value: Value, accessors: &'a [Accessor], before: usize) -> Value {
        for accessor in accessors {
            value = match accessor {
                Accessor::Step(step) => self.step(value, step),
                Accessor::Index(key, span) => {
                    let key = self.value(key);
                    self.index(value, key, *span)
                }
                Accessor::Splat(..) if self.problems.len() > before => {
                    pending(Type::Dynamic, [origins_in(&value)])
                }
                Accessor::Splat(each, span) => self.splat(value, each, *span),
            };
        }
        value
    }

    fn index(&mut self, collection: Value, key: Value, span: Span) -> Value {
        let ty = collection.ty();
        let role = match ty {
            _ if collection.is_null() => None,
            _ if !key.is_null() && (ty == Type::Dynamic || is_untyped(&key)) => {
                return undecided(&collection, &key, Type::Dynamic);
            }
            Type::List(_) | Type::Tuple(_) => Some(Role::Position),
            Type::Map(_) | Type::Object(_) | Type::Dynamic => Some(Role::Lookup),
            _ => None,
        };
        let Some(role) = role else {
            return self.fail_inside(&collection, span, Fault::NotIndexable(collection.clone()));
        };
        let Some(key) = self.require(&key, role, span) else {
            return Value::unknown(Type::Dynamic);
        };
        element(&collection, &ty, &key).unwrap_or_else(|| {
            let origins = origins_in(&key);
            self.fail_inside(&collection, span, Fault::NoElement(collection.clone(), key))
                .with_marks(&origins)
        })
    }

    fn splat(&mut self, source: Value, each: &'a [Accessor], span: Span) -> Value {
        let is_sequence = matches!(source.ty(), Type::List(_) | Type::Set(_) | Type::Tuple(_));
        self.effort += source.as_items().map_or(0, <[_]>::len);
        let outer = self.in_secret_loop;
        self.in_secret_loop |= source.marks().is_secret();
        let result = match (source.is_null(), is_sequence) {
            (true, true) => self.fail(span, Fault::SplatOfNull),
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

    /// A lone value stands for a tuple of itself, or of nothing if it is null.
    fn splat_single(&mut self, source: &Value, each: &'a [Accessor]) -> Value {
        let result = (!is_untyped(source))
            .then(|| self.splat_sequence(&Value::tuple([source.clone()]), each));
        match result {
            Some(result) if is_never_null(source) => result,
            _ => pending(Type::Dynamic, [self.mentioned_in_indexes(each)]),
        }
    }

    fn splat_sequence(&mut self, source: &Value, each: &'a [Accessor]) -> Value {
        let ty = source.ty();
        let Some(items) = source.as_items() else {
            let mut unknown = Unknown::new(self.splat_type(&ty, each));
            unknown.refinements.not_null = true;
            (unknown.refinements.min_length, unknown.refinements.max_length) = length_range(source);
            return unknown.into_simplest_value().with_marks(&self.mentioned_in_indexes(each));
        };
        let before = self.problems.len();
        let results: Vec<_> =
            items.iter().map(|item| self.splat_element(item.clone(), each)).collect();
        if self.problems.len() > before {
            return Value::unknown(self.attempt(|this| this.splat_type(&ty, each)).0);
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

    fn mentioned_in_indexes(&mut self, accessors: &'a [Accessor]) -> Marks {
        let mut keys = Vec::new();
        each_index(accessors, &mut |key| keys.push(key));
        self.mentioned(keys)
    }
}

/// The results of a splat over a list differ in type only where a nested splat wraps lone values.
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

/// `key` has the type that the collection needs. An unknown list or map may hold any key.
fn element(collection: &Value, ty: &Type, key: &Value) -> Option<Value> {
    if !key.is_known() || (!collection.is_known() && !matches!(ty, Type::Tuple(_))) {
        return Some(undecided(collection, key, ty.element().cloned().unwrap_or(Type::Dynamic)));
    }
    let position = || key.as_number()?.to_usize();
    Some(match (collection.data(), ty) {
        // OpenTofu does not make an object's attribute sensitive for the sake of the key.
        (Data::Object(_), _) => collection.get(key.as_str()?)?.with_marks(&origins_in(key)),
        (Data::Map(_), _) => collection.get(key.as_str()?)?.with_marks(key.marks()),
        (Data::Unknown(_), Type::Tuple(types)) => {
            undecided(collection, key, types.get(position()?)?.clone()).with_marks(key.marks())
        }
        _ => collection.index(position()?)?.with_marks(key.marks()),
    })
}

/// The element where the collection or the key is not known yet.
fn undecided(collection: &Value, key: &Value, ty: Type) -> Value {
    let position = key.as_number().and_then(|number| number.to_usize()).map(value::Step::Index);
    let step = position.or_else(|| shared_text(key).map(value::Step::Key));
    unknown_part(collection, ty, step.filter(|_| !key.marks().is_secret()))
        .with_marks(&origins_in(collection))
        .with_marks(&origins_in(key))
}

/// A part of an instance's unknown attribute is still known by its path.
fn unknown_part(whole: &Value, ty: Type, step: Option<value::Step>) -> Value {
    let shape = match (whole.as_unknown().map(|unknown| &unknown.shape), step) {
        (Some(Shape::Attribute(origin, path)), Some(step)) => {
            Shape::Attribute(*origin, path.join(step))
        }
        _ => Shape::Opaque,
    };
    Value::from(Unknown { shape, ..Unknown::new(ty) }).with_marks(whole.marks())
}
