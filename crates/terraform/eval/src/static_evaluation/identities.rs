//! Gives unknown values identities, so that rules can tell which of them are the same.
//!
//! Rules treat two unknowns with the same origins as equal. That is the safe assumption in a plan,
//! where few values are unknown. In a static evaluation nearly all of them are, so each computed
//! unknown gets an identity of its own, and is equal only to its copies. An identity takes the form
//! of an attribute of an imaginary instance, which is how rules already recognise an unknown.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use trueup_value::{Data, Marks, Origin, Path, Shape, Step, Type, Unknown, Value};

/// The attribute name in the identity of an unknown that comes from outside the configuration.
const INPUT: &str = "value";
/// The attribute name in the identity of a string that is computed from instances.
const DERIVED: &str = "mixture";

#[derive(Default)]
pub(super) struct Identities {
    count: Cell<u32>,
    /// For each instance, the origins of the unknowns that its configuration contains unchanged.
    instance_inputs: RefCell<HashMap<Origin, HashSet<Origin>>>,
}

impl Identities {
    pub(super) fn new_origin(&self) -> Origin {
        Origin(self.count.replace(self.count.get() + 1))
    }

    /// Makes the origin of a resource instance, and notes which unknowns are passed to it.
    pub(super) fn new_instance(&self, config: &Value) -> Origin {
        fn collect(value: &Value, found: &mut HashSet<Origin>) {
            match value.as_unknown().map(|it| &it.shape) {
                Some(Shape::Attribute(origin, _)) => _ = found.insert(*origin),
                _ => value.children().for_each(|child| collect(child, found)),
            }
        }
        let origin = self.new_origin();
        collect(config, self.instance_inputs.borrow_mut().entry(origin).or_default());
        origin
    }

    /// Makes an unknown that comes from outside the configuration, such as a variable with no
    /// value.
    pub(super) fn new_input(&self, ty: Type) -> Value {
        Unknown { shape: self.identity(INPUT), ..Unknown::new(ty) }.into()
    }

    fn identity(&self, attribute: &str) -> Shape {
        Shape::Attribute(self.new_origin(), Path::attribute(attribute))
    }

    /// Makes the key and value of an arbitrary element of an unknown collection. Two blocks that
    /// repeat over the same collection get the same identities.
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
            let key =
                self.identify(&part("key", element.unwrap_or(Type::String)).with_marks(&marks));
            return (key.clone(), key);
        }
        let element = part("element", ty.element().cloned().unwrap_or(Type::Dynamic));
        (self.identify(&part("key", Type::String)), self.identify(&element.with_marks(&marks)))
    }

    /// Returns `value` with a new identity for each unknown part that has none.
    pub(super) fn identify(&self, value: &Value) -> Value {
        self.identify_within(value, false)
    }

    /// `has_origins` says whether a collection around the value has origins, which apply to it too.
    fn identify_within(&self, value: &Value, has_origins: bool) -> Value {
        let has_origins = has_origins || !value.marks().origins.is_empty();
        let unknown = match value.data() {
            Data::Unknown(unknown) => unknown,
            Data::Set(_) => return value.clone(),
            _ if value.is_wholly_known() => return value.clone(),
            _ => return value.map_children(|_, child| self.identify_within(child, has_origins)),
        };
        let shape = match &unknown.shape {
            Shape::Opaque if !has_origins => self.identity(INPUT),
            Shape::Opaque => self.derived_string(unknown, value.marks()),
            Shape::Attribute(origin, _) if self.has_alternative(*origin, value.marks()) => {
                self.derived_string(unknown, value.marks())
            }
            Shape::Template(parts) => {
                let part = |at: usize| match at > 0 && is_derived_prefix(&parts[at - 1]) {
                    true => parts[at].clone(),
                    false => self.identify(&parts[at]),
                };
                Shape::Template((0..parts.len()).map(part).collect())
            }
            _ => return value.clone(),
        };
        Value::from(Unknown { shape, ..Unknown::clone(unknown) }).with_marks(value.marks())
    }

    /// Makes the shape of an unknown string that is equal to no other string, but may still name
    /// any of the instances that it was computed from. It is a template: a unique prefix, and then
    /// the original unknown with its origins.
    fn derived_string(&self, unknown: &Unknown, marks: &Marks) -> Shape {
        if unknown.ty != Type::String {
            return Shape::Opaque;
        }
        let prefix = Unknown { shape: self.identity(DERIVED), ..Unknown::new(Type::String) };
        let rest = Unknown { shape: Shape::Opaque, ..unknown.clone() };
        Shape::Template(vec![prefix.into(), Value::from(rest).with_marks(marks)])
    }

    /// Whether a value that looks like an outside input may really be an instance's attribute. For
    /// example, `try(var.a.role, aws_iam_role.b.arn)` has the variable's shape, but may be the
    /// role.
    fn has_alternative(&self, source: Origin, marks: &Marks) -> bool {
        let instance_inputs = self.instance_inputs.borrow();
        let origins = marks.origins.to_set();
        let mut instances = origins.iter().filter_map(|it| instance_inputs.get(it)).peekable();
        !instance_inputs.contains_key(&source)
            && instances.peek().is_some()
            && !instances.any(|inputs| inputs.contains(&source))
    }
}

/// Whether a part of a template is the prefix that [`Identities::derived_string`] adds.
pub(super) fn is_derived_prefix(part: &Value) -> bool {
    let shape = part.as_unknown().map(|it| &it.shape);
    matches!(shape, Some(Shape::Attribute(_, path)) if *path == Path::attribute(DERIVED))
}
