use std::sync::Arc;

use crate::provider::ProviderObject;
use crate::{
    Action, BlockAddress, Ignored, Import, InstanceAddress, Lifecycle, ObjectAddress,
    ProviderAddress, Reason,
};
use serde::{Deserialize, Serialize};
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
    pub before: ProviderObject,
    /// Null for one that will not remain.
    pub after: ProviderObject,
    /// The attributes that force a replacement.
    pub replace_paths: Vec<Path>,
    /// What the state will record for the object.
    pub dependencies: Arc<[BlockAddress]>,
    pub lifecycle: Lifecycle,
    /// What the module tells the provider about itself, for a delete.
    pub meta: Option<Value>,
    #[serde(rename = "steering")]
    pub adjustments: Adjustments,
}

impl Change {
    /// Whether a plan should mention it. Reading again for a `check` block changes nothing.
    pub fn is_notable(&self) -> bool {
        let acts =
            self.action != Action::NoOp && self.reason != Some(Reason::ReadBecauseCheckNested);
        acts || self.moved_from.is_some() || self.imported.is_some()
    }
}

/// How rules made a change differ from what the provider would plan. Apply does the same again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Adjustments {
    /// Parts of the configuration that keep their prior values.
    pub kept: Vec<Path>,
    /// For a repair, the attribute that the provider is told has changed.
    pub trigger: Option<Str>,
    /// The rule by which a replacement is skipped if its inputs turn out the same. Its create step
    /// decides that, and then makes a delete that has to go first.
    pub recheck: Option<Str>,
    /// What the baseline records as its source, if the change uploads content.
    pub source: Option<String>,
}

impl Adjustments {
    /// `ignored` and all that is kept.
    pub fn widening(&self, ignored: &Ignored) -> Ignored {
        match ignored {
            _ if self.kept.is_empty() => ignored.clone(),
            Ignored::All => Ignored::All,
            Ignored::Nothing => Ignored::Paths(self.kept.as_slice().into()),
            Ignored::Paths(own) => Ignored::Paths([own, &self.kept[..]].concat().into()),
        }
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
