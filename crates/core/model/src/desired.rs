//! One instance as a program wants it, and the barriers that say what it depends on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueup_value::{Path, Value};

use crate::json::Json;
use crate::{BlockAddress, InstanceAddress, ProviderAddress, Reason};

/// An instance of a managed resource or a data source that a program announces to the engine.
#[derive(Clone, Debug)]
pub struct Desired {
    pub address: InstanceAddress,
    pub provider: ProviderAddress,
    pub inputs: Inputs,
    /// What the instance depends on, apart from its provider's settings.
    pub after: Option<Barrier>,
    /// The `dependencies` to store in the state: every block that the instance depends on, directly
    /// or not, sorted as text.
    pub dependencies: Arc<[BlockAddress]>,
    pub lifecycle: Lifecycle,
    /// A reason to replace the object even if the provider would keep it.
    pub replace: Option<Reason>,
    /// A reason to read this data source during the apply. An unknown input has that effect without
    /// one. With `ReadBecauseCheckNested`, it is read both now and during the apply.
    pub defer: Option<Reason>,
    /// The object to import, if the state has none at this address.
    pub import: Option<Import>,
}

#[derive(Clone, Debug)]
pub struct Inputs {
    /// The arguments, converted to the schema's type, with their marks and origins.
    pub config: Value,
    /// The module's `provider_meta` block for this provider.
    pub meta: Option<Value>,
}

/// The settings that govern how an instance is changed: Terraform's `lifecycle` block, and Pulumi's
/// resource options.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lifecycle {
    /// The program must also have set this on everything that the instance depends on.
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    /// `destroy = false`: wherever the object would be deleted, it is forgotten instead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_destroy: bool,
    pub ignored: Ignored,
    /// The resource has provisioners, so a new object is tainted until `ProgramRun::provision` has
    /// succeeded.
    pub provisioned: bool,
    /// The instance may use what it refers to in ways that its inputs do not show, so the engine
    /// must not cut any of its dependencies to make room for a rule's order.
    pub keeps_all_edges: bool,
    /// The instance has conditions that an apply checks even if the instance does not change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_checked: bool,
    /// The instance is a data source in a `check` block, so its errors are only warnings.
    pub advisory: bool,
    /// Pulumi's `replaceOnChanges`: a change to one of these attributes forces a replacement.
    pub replace_on: Arc<[Path]>,
    /// Pulumi's `retainOnDelete`: a replacement forgets the old object and leaves it in the cloud.
    pub retains: bool,
    /// Pulumi's auto-naming has drawn a random name for this create, so no other object can have it.
    pub has_fresh_name: bool,
    /// Data to keep with the object in the state, for when the program no longer declares it.
    pub memo: Option<Json>,
}

/// The attributes that `ignore_changes` names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ignored {
    #[default]
    Nothing,
    Paths(Arc<[Path]>),
    All,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Import {
    Id(String),
    Identity(Value),
}

/// A node of the dependency graph that does no work. It stands for a block, a named value or the
/// references of either, so that N instances can depend on N others through 2N edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Barrier(pub u32);

/// What a [`Barrier`] waits for.
#[derive(Clone, Debug, Default)]
pub struct BarrierEdges {
    /// Instances that the program has announced.
    pub instances: Vec<InstanceAddress>,
    /// Dependencies that come from references. The engine may cut one that carries no data.
    pub referenced: Vec<Barrier>,
    /// Dependencies that come from `depends_on`. The engine never cuts anything behind these.
    pub written: Vec<Barrier>,
    /// Dependencies that only keep an order. The engine may cut them even if a `depends_on` is behind
    /// them.
    pub incidental: Vec<Barrier>,
}
