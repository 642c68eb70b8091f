//! Types for planning with a provider whose settings will be known only during the apply.

use serde::{Deserialize, Serialize};
use trueup_value::{Data, Origins, Path, Type, Value};

use crate::ProviderAddress;

/// What a program knows of provider settings that it cannot evaluate fully yet.
#[derive(Clone, Debug, Default)]
pub struct UnknownSettings {
    /// The instances whose unknown values the settings depend on.
    pub awaited: Origins,
    /// The settings depend on something that waits for a later round.
    pub waits: bool,
    /// The last known values, which the provider is given in place of the unknown ones.
    pub assumed: Vec<(Path, Value)>,
    /// Every unknown setting has a last known value, so the provider can be asked to read objects.
    pub can_read: bool,
    /// `assumed` lists everything that was assumed. It is false if an ephemeral value was assumed,
    /// since those are never stored.
    pub is_listed: bool,
}

/// The settings that a plan assumed for a provider. The apply compares them with the final ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assumption {
    pub provider: ProviderAddress,
    /// When the settings become known, such as "after applying aws_eks_cluster.main".
    pub known_after: String,
    /// The assumed values. They can be secret, so they are never shown.
    pub values: Vec<(Path, Value)>,
    /// Whether the plan was made with last known values that the provider accepted.
    pub was_read: bool,
    /// Whether the plan is proved right if the final settings equal `values`. If not, the apply
    /// checks each object.
    pub is_conclusive: bool,
}

/// Returns `planned` with each unknown part replaced by the same part of `last`, if `last` has one.
/// `note` is called for each part that is replaced.
pub fn fill_unknowns(planned: &Value, last: &Value, note: &mut dyn FnMut(&Path, &Value)) -> Value {
    fill_at(&mut Path::root(), planned, last, note)
}

fn fill_at(
    path: &mut Path,
    planned: &Value,
    last: &Value,
    note: &mut dyn FnMut(&Path, &Value),
) -> Value {
    if planned.is_wholly_known() {
        return planned.clone();
    }
    // The elements of a set have no paths, and those of a list or map must keep a common type, so
    // such values are replaced whole.
    let is_indivisible = match planned.data() {
        Data::Unknown(_) | Data::Set(_) => true,
        Data::List(_) | Data::Map(_) => has_dynamic_part(&planned.ty()),
        _ => false,
    };
    if is_indivisible {
        let mut marks = planned.deep_marks();
        marks.origins = Origins::default();
        let taken = last.clone().with_marks(&marks);
        note(path, &taken);
        return taken;
    }
    planned.map_children(|step, child| {
        let Some(last) = last.step(&step) else { return child.clone() };
        path.0.push(step);
        let filled = fill_at(path, child, &last, note);
        path.0.pop();
        filled
    })
}

fn has_dynamic_part(ty: &Type) -> bool {
    *ty == Type::Dynamic || ty.parts().any(has_dynamic_part)
}
