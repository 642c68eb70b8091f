//! One instance, as a program wants it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueup_value::{Path, Value};

use super::Junction;
use crate::provider::Json;
use crate::{BlockAddress, InstanceAddress, ProviderAddress, Reason};

#[derive(Clone, Debug)]
pub struct Desired {
    /// Of a managed resource or a data source.
    pub address: InstanceAddress,
    pub provider: ProviderAddress,
    pub inputs: Inputs,
    /// What the instance waits for, apart from its provider's settings.
    pub after: Option<Junction>,
    /// All blocks that it depends on, however indirectly, sorted by their text. Kept in the state.
    pub dependencies: Arc<[BlockAddress]>,
    pub lifecycle: Lifecycle,
    /// Replace it for this reason, even if it could stay.
    pub replace: Option<Reason>,
    /// Put off reading this data source for this reason. An unknown input does so anyway. With
    /// `ReadBecauseCheckNested` it is read now and again at apply.
    pub defer: Option<Reason>,
    /// Adopt this object, if the state has none at the address.
    pub import: Option<Import>,
}

#[derive(Clone, Debug)]
pub struct Inputs {
    /// Of the schema's type, with its marks and origins.
    pub config: Value,
    /// What the module tells the provider about itself.
    pub meta: Option<Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lifecycle {
    /// Already spread to everything that such an instance depends on.
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    pub ignored: Ignored,
    /// It is not ready until `Run::provision` has succeeded.
    pub provisioned: bool,
    /// It uses what it refers to in ways that its inputs do not show, so no edge into it is idle.
    pub keeps_all_edges: bool,
    /// It is a data source whose errors are only warnings.
    pub advisory: bool,
    /// A change to one of these attributes replaces it, even if it could be updated.
    pub replace_on: Arc<[Path]>,
    /// A replacement forgets the old object, and leaves it in the cloud.
    pub retains: bool,
    /// The program made up its name at random for this create, so nobody else can have used it.
    pub has_fresh_name: bool,
    /// What the program must know of the object once it no longer declares it. Kept in the state.
    pub memo: Option<Json>,
}

/// The attributes whose changes in the configuration are ignored.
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
