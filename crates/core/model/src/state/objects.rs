use std::collections::BTreeMap;
use std::sync::Arc;

use crate::drift::Baseline;
use crate::provider::{Json, Stored};
use crate::{
    Action, BlockAddress, CheckResult, DeposedKey, InstanceAddress, ObjectAddress, Output,
    ProviderAddress, RecoveryHint,
};
use serde::{Deserialize, Serialize};
use trueup_value::{Path, Str};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// Every instance here has at least one object, current or deposed.
    pub instances: BTreeMap<InstanceAddress, Instance>,
    pub outputs: BTreeMap<Str, Output>,
    pub checks: Vec<CheckResult>,
    /// The provider calls that began, and whose results were never recorded.
    pub in_flight: BTreeMap<InstanceAddress, Vec<Call>>,
}

/// A create, update or delete whose outcome is not known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub deposed: Option<DeposedKey>,
    pub action: Action,
    #[serde(rename = "clue")]
    pub recovery_hint: Option<RecoveryHint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub provider: ProviderAddress,
    pub current: Option<Arc<Object>>,
    pub deposed: BTreeMap<DeposedKey, Arc<Object>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub stored: Stored,
    pub sensitive: Vec<Path>,
    /// The object may be incomplete, so the next plan replaces it.
    pub tainted: bool,
    pub dependencies: Arc<[BlockAddress]>,
    pub create_before_destroy: bool,
    /// The resource had `destroy = false`, which still protects the object once its block is gone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_destroy: bool,
    /// Data that the program keeps with the object. OpenTofu drops it when it writes the state.
    pub memo: Option<Json>,
    /// What drift rules compare the object with. OpenTofu drops it, so losing it must be safe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Arc<Baseline>>,
    /// This is used only to explain changes, so losing it is safe.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unmet: Unmet,
}

/// The attributes that the last apply left with other values than it planned, each with a digest of
/// the value that was asked for.
pub type Unmet = BTreeMap<trueup_value::Str, String>;

impl Object {
    /// The schema version of an object whose attributes are encrypted. No provider has such a
    /// schema, so OpenTofu refuses to use the object instead of losing it.
    pub const SEALED_SCHEMA: u64 = 1_000_000;

    /// Whether the object's attributes are encrypted. If so, nothing that is computed from them may
    /// be stored in clear.
    pub fn is_sealed(&self) -> bool {
        self.stored.schema_version == Self::SEALED_SCHEMA
    }
}

impl State {
    pub fn object(&self, address: &ObjectAddress) -> Option<&Arc<Object>> {
        let instance = self.instances.get(&address.instance)?;
        match &address.deposed {
            Some(key) => instance.deposed.get(key),
            None => instance.current.as_ref(),
        }
    }

    /// The call in flight for this object.
    pub fn call(&self, address: &ObjectAddress) -> Option<&Call> {
        self.in_flight.get(&address.instance)?.iter().find(|call| call.deposed == address.deposed)
    }

    pub fn calls(&self) -> impl Iterator<Item = (ObjectAddress, &Call)> {
        self.in_flight.iter().flat_map(|(instance, calls)| {
            calls.iter().map(|call| {
                (ObjectAddress { instance: instance.clone(), deposed: call.deposed.clone() }, call)
            })
        })
    }

    /// Every object, sorted by address, with each instance's current object before its deposed
    /// ones.
    pub fn objects(&self) -> impl Iterator<Item = (ObjectAddress, &ProviderAddress, &Arc<Object>)> {
        self.instances.iter().flat_map(|(address, instance)| {
            instance.objects().map(|(deposed, object)| {
                let address =
                    ObjectAddress { instance: address.clone(), deposed: deposed.cloned() };
                (address, &instance.provider, object)
            })
        })
    }
}

impl Instance {
    pub fn objects(&self) -> impl Iterator<Item = (Option<&DeposedKey>, &Arc<Object>)> + Clone {
        let current = self.current.iter().map(|object| (None, object));
        current.chain(self.deposed.iter().map(|(key, object)| (Some(key), object)))
    }
}
