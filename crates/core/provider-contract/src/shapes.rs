//! Marks a planned value with the instance and attributes that it comes from.

use trueup_value::{Data, Marks, Origin, Path, Shape, Unknown, Value};

/// Returns `planned` as expressions and rules see it. Each unknown remembers either the unknown
/// that was configured there, or which attribute of this instance it is, so that two unknowns can
/// be recognised as the same value.
pub fn as_seen_by_readers(planned: &Value, config: Option<&Value>, origin: Origin) -> Value {
    shaped(planned, config, origin, &mut Path::root()).with_marks(&Marks::from_origin(origin))
}

fn shaped(planned: &Value, config: Option<&Value>, origin: Origin, at: &mut Path) -> Value {
    match planned.data() {
        Data::Unknown(unknown) => {
            let shape = match config.and_then(Value::as_unknown).map(|given| &given.shape) {
                None | Some(Shape::Opaque) => Shape::Attribute(origin, at.clone()),
                Some(shape) => shape.clone(),
            };
            Value::from(Unknown { shape, ..Unknown::clone(unknown) }).with_marks(planned.marks())
        }
        Data::Set(_) => planned.clone(),
        _ if planned.is_wholly_known() => planned.clone(),
        _ => planned.map_children(|step, child| {
            let given = config.and_then(|config| config.step(&step));
            at.0.push(step);
            let child = shaped(child, given.as_ref(), origin, at);
            at.0.pop();
            child
        }),
    }
}
