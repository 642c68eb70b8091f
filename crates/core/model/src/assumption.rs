//! Planning with a provider whose settings are known only during the apply.

use serde::{Deserialize, Serialize};
use trueup_value::{Data, Origins, Path, Type, Value};

use crate::ProviderAddress;

/// What a program knows of provider settings that it cannot evaluate fully yet.
#[derive(Clone, Debug, Default)]
pub struct UnknownSettings {
    /// The instances whose values the settings wait for.
    pub awaited: Origins,
    /// The settings depend on something that waits for a later round.
    pub waits: bool,
    /// The last known values that the provider is given in place of unknown ones.
    pub assumed: Vec<(Path, Value)>,
    /// Every setting that waits has a last known value, so the provider may be asked to read.
    pub can_read: bool,
    /// `assumed` lists all that was assumed. Ephemeral values are never listed.
    pub is_listed: bool,
}

/// The settings that a plan assumed for a provider. The apply compares them with the final ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assumption {
    pub provider: ProviderAddress,
    /// What the settings wait for, as in "after applying aws_eks_cluster.main".
    pub known_after: String,
    /// These can be secret, so they are never shown.
    pub values: Vec<(Path, Value)>,
    /// Whether the plan was made with last known values that the provider accepted.
    pub was_read: bool,
    /// Whether equal `values` prove the plan right. If not, the apply checks each object.
    pub is_conclusive: bool,
}

/// `planned` with each unknown part taken from the same place in `last`, where that has one.
/// `note` is told of each part that is taken.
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
    // The elements of a set have no places, and those of a list or map must keep a common type.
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
