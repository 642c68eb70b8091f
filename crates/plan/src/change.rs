use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueup_model::provider::Remote;
use trueup_model::{
    Action, BlockAddress, Import, InstanceAddress, Lifecycle, ObjectAddress, ProviderAddress,
    Reason,
};
use trueup_value::{Path, Str, Value};

/// What will happen to one object. Values carry their sensitive marks, the schema's included.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub address: ObjectAddress,
    pub moved_from: Option<InstanceAddress>,
    pub imported: Option<Import>,
    pub provider: ProviderAddress,
    pub action: Action,
    pub reason: Option<Reason>,
    /// Null for an object that does not exist yet.
    pub before: Remote,
    /// Null for one that will not remain.
    pub after: Remote,
    /// The attributes that force a replacement.
    pub replace_paths: Vec<Path>,
    /// What the state will record for the object.
    pub dependencies: Arc<[BlockAddress]>,
    pub lifecycle: Lifecycle,
    /// What the module tells the provider about itself, for a delete.
    pub meta: Option<Value>,
}

impl Change {
    /// Whether a plan should mention it. Reading again for a `check` block changes nothing.
    pub fn is_notable(&self) -> bool {
        let acts =
            self.action != Action::NoOp && self.reason != Some(Reason::ReadBecauseCheckNested);
        acts || self.moved_from.is_some() || self.imported.is_some()
    }
}

/// A change made outside the engine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Drift {
    pub address: ObjectAddress,
    pub moved_from: Option<InstanceAddress>,
    pub provider: ProviderAddress,
    /// `Update` or `Delete`, or `NoOp` for a move in a refresh-only plan.
    pub action: Action,
    pub before: Value,
    pub after: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputChange {
    pub name: Str,
    /// `NoOp`, `Create`, `Update` or `Delete`.
    pub action: Action,
    /// Sensitive before or after.
    pub sensitive: bool,
    pub before: Value,
    pub after: Value,
}
