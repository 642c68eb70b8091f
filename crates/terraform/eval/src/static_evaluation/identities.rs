//! Telling unknowns apart.
//!
//! Rules take two unknowns with the same origins to be equal. That is the safe side for a plan, where
//! few values are unknown. In a sketch nearly all are, so each computed one gets an identity of its
//! own, and is equal only to its copies.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use trueup_value::{Data, Marks, Origin, Path, Shape, Step, Type, Unknown, Value};

/// The attribute that an input is, as if it belonged to an instance.
const INPUT: &str = "value";
/// Likewise for the identity that leads a text which is made from instances.
const MIXTURE: &str = "mixture";

#[derive(Default)]
pub(super) struct Identities {
    count: Cell<u32>,
    /// For each instance, the unknowns that its configuration holds as they are.
    passed_on: RefCell<HashMap<Origin, HashSet<Origin>>>,
}

impl Identities {
    pub(super) fn origin(&self) -> Origin {
        Origin(self.count.replace(self.count.get() + 1))
    }

    pub(super) fn instance(&self, config: &Value) -> Origin {
        fn collect(value: &Value, found: &mut HashSet<Origin>) {
            match value.as_unknown().map(|it| &it.shape) {
                Some(Shape::Attribute(origin, _)) => _ = found.insert(*origin),
                _ => value.children().for_each(|child| collect(child, found)),
            }
        }
        let origin = self.origin();
        collect(config, self.passed_on.borrow_mut().entry(origin).or_default());
        origin
    }

    /// An unknown that comes from outside of the configuration.
    pub(super) fn input(&self, ty: Type) -> Value {
        Unknown { shape: self.identity(INPUT), ..Unknown::new(ty) }.into()
    }

    fn identity(&self, attribute: &str) -> Shape {
        Shape::Attribute(self.origin(), Path::attribute(attribute))
    }

    /// A key and its element. Two blocks that repeat over one input get the same.
    pub(super) fn any_element(&self, collection: &Value) -> (Value, Value) {
        let part = |name: &str, ty| {
            let shape = match collection.as_unknown().map(|it| &it.shape) {
                Some(Shape::Attribute(origin, path)) => {
                    Shape::Attribute(*origin, path.join(Step::Attribute(name.into())))
                }
                _ => Shape::Opaque,
            };
            Value::from(Unknown { shape, ..Unknown::new(ty) })
        };
        let (ty, marks) = (collection.ty(), collection.deep_marks());
        if matches!(ty, Type::Set(_)) {
            let element = ty.element().filter(|it| **it != Type::Dynamic).cloned();
            let key = self.named(&part("key", element.unwrap_or(Type::String)).with_marks(&marks));
            return (key.clone(), key);
        }
        let element = part("element", ty.element().cloned().unwrap_or(Type::Dynamic));
        (self.named(&part("key", Type::String)), self.named(&element.with_marks(&marks)))
    }

    /// `value` with an identity for each unknown that has none.
    pub(super) fn named(&self, value: &Value) -> Value {
        self.named_within(value, false)
    }

    /// `is_traced` says that a collection around the value has origins, which apply to it too.
    fn named_within(&self, value: &Value, is_traced: bool) -> Value {
        let is_traced = is_traced || !value.marks().origins.is_empty();
        let unknown = match value.data() {
            Data::Unknown(unknown) => unknown,
            Data::Set(_) => return value.clone(),
            _ if value.is_wholly_known() => return value.clone(),
            _ => return value.map_children(|_, child| self.named_within(child, is_traced)),
        };
        let shape = match &unknown.shape {
            Shape::Opaque if !is_traced => self.identity(INPUT),
            Shape::Opaque => self.mixture(unknown, value.marks()),
            Shape::Attribute(origin, _) if self.has_alternative(*origin, value.marks()) => {
                self.mixture(unknown, value.marks())
            }
            Shape::Template(parts) => {
                let part = |at: usize| match at > 0 && leads_mixture(&parts[at - 1]) {
                    true => parts[at].clone(),
                    false => self.named(&parts[at]),
                };
                Shape::Template((0..parts.len()).map(part).collect())
            }
            _ => return value.clone(),
        };
        Value::from(Unknown { shape, ..Unknown::clone(unknown) }).with_marks(value.marks())
    }

    /// A text that equals no other, and may still be any of the objects that it is made from.
    fn mixture(&self, unknown: &Unknown, marks: &Marks) -> Shape {
        if unknown.ty != Type::String {
            return Shape::Opaque;
        }
        let lead = Unknown { shape: self.identity(MIXTURE), ..Unknown::new(Type::String) };
        let rest = Unknown { shape: Shape::Opaque, ..unknown.clone() };
        Shape::Template(vec![lead.into(), Value::from(rest).with_marks(marks)])
    }

    /// `try(var.a.role, aws_iam_role.b.arn)` has the shape of the input, but may well be the role.
    fn has_alternative(&self, source: Origin, marks: &Marks) -> bool {
        let passed_on = self.passed_on.borrow();
        let origins = marks.origins.to_set();
        let mut instances = origins.iter().filter_map(|it| passed_on.get(it)).peekable();
        !passed_on.contains_key(&source)
            && instances.peek().is_some()
            && !instances.any(|inputs| inputs.contains(&source))
    }
}

pub(super) fn leads_mixture(part: &Value) -> bool {
    let shape = part.as_unknown().map(|it| &it.shape);
    matches!(shape, Some(Shape::Attribute(_, path)) if *path == Path::attribute(MIXTURE))
}
