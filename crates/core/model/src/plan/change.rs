use std::sync::Arc;

use super::graph::Step;
use crate::provider::ProviderObject;
use crate::state::{Edit, Object};
use crate::{
    Action, BlockAddress, Ignored, Import, InstanceAddress, Lifecycle, ObjectAddress,
    ProviderAddress, Reason,
};
use serde::{Deserialize, Serialize};
use trueup_value::{Path, Str, Value};

/// What will happen to one object. Its values have their sensitive marks, including those from the
/// schema.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub address: ObjectAddress,
    pub moved_from: Option<InstanceAddress>,
    pub imported: Option<Import>,
    pub provider: ProviderAddress,
    pub action: Action,
    pub reason: Option<Reason>,
    /// The refreshed object. Its value is null if it does not exist yet.
    pub before: ProviderObject,
    /// The planned object. Its value is null if it is deleted or forgotten.
    pub after: ProviderObject,
    /// The attributes that force a replacement.
    pub replace_paths: Vec<Path>,
    /// The dependencies that the state will record for the object.
    pub dependencies: Arc<[BlockAddress]>,
    pub lifecycle: Lifecycle,
    /// The module's `provider_meta`. It is kept for a delete, whose configuration may be gone by
    /// then.
    pub meta: Option<Value>,
    #[serde(rename = "steering")]
    pub adjustments: Adjustments,
    #[serde(default, skip_serializing_if = "LeftOut::is_nothing")]
    pub left_out: LeftOut,
}

/// The steps of a change that the apply does not make, because `-target` or `-exclude` selects the
/// change for the plan but not those steps for the apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    /// The step that creates, updates or reads the object, or that checks its conditions.
    pub value: bool,
    /// The step that deletes or forgets the object.
    pub removal: bool,
}

impl LeftOut {
    pub fn is_nothing(&self) -> bool {
        *self == Self::default()
    }
}

impl Change {
    /// Whether the plan should show this change. Reading a data source again for a `check` block
    /// does not count.
    pub fn is_notable(&self) -> bool {
        let acts =
            self.action != Action::NoOp && self.reason != Some(Reason::ReadBecauseCheckNested);
        acts || self.moved_from.is_some() || self.imported.is_some()
    }

    /// The attributes that keep their prior values, because of `ignore_changes` or of a rule.
    pub fn ignored(&self) -> Ignored {
        self.adjustments.ignoring(&self.lifecycle.ignored)
    }

    /// The edit that stores `object` at this change's address, or with `None` removes what is there.
    pub fn put_or_remove(&self, object: Option<Arc<Object>>) -> Edit {
        let address = self.address.clone();
        match object {
            Some(object) => Edit::Put { address, provider: self.provider.clone(), object },
            None => Edit::Remove { address },
        }
    }

    /// How a message refers to one step of this change.
    pub fn name(&self, step: Step) -> String {
        format!("{}{}", self.address, if step == Step::Delete { " (destroy)" } else { "" })
    }
}

/// How rules have made a change differ from what the provider would plan. The apply makes the same
/// adjustments to its final plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Adjustments {
    /// Parts of the configuration that keep their prior values.
    pub kept: Vec<Path>,
    /// For a repair, the attribute that is given a stale prior value, so that the provider sees a
    /// change.
    pub trigger: Option<Str>,
    /// If set, the id of the rule that lets the apply skip this replacement, should its unknown
    /// inputs turn out unchanged. The create step decides that, and then also makes a delete that
    /// has to come first.
    pub recheck: Option<Str>,
    /// The version of the remote source to store in the baseline, if the change uploads content.
    pub source: Option<String>,
}

impl Adjustments {
    /// Returns `ignored` with the `kept` paths added.
    pub fn ignoring(&self, ignored: &Ignored) -> Ignored {
        match ignored {
            _ if self.kept.is_empty() => ignored.clone(),
            Ignored::All => Ignored::All,
            Ignored::Nothing => Ignored::Paths(self.kept.as_slice().into()),
            Ignored::Paths(own) => Ignored::Paths([own, &self.kept[..]].concat().into()),
        }
    }
}

/// A change to an object that was made outside trueup, and that the refresh has found.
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
    /// Whether the output is sensitive either before or after the change.
    pub sensitive: bool,
    pub before: Value,
    pub after: Value,
}
