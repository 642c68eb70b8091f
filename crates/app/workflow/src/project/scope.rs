//! The part of a project that a run may touch.

use serde::{Deserialize, Serialize};
use trueup_model::{Import, InstanceAddress, Target};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scope {
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// The one object that the `import` command adopts.
    #[serde(skip)]
    pub import: Option<(InstanceAddress, Import)>,
    /// The targets are empty blocks, whose objects are fetched to generate them from.
    #[serde(skip)]
    pub only_fetches: bool,
}
