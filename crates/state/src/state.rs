use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueup_model::provider::{Json, Stored};
use trueup_model::{
    Action, BlockAddress, CheckResult, DeposedKey, InstanceAddress, ObjectAddress, Output,
    ProviderAddress,
};
use trueup_value::{Path, Str};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// Each has at least one object.
    pub instances: BTreeMap<InstanceAddress, Instance>,
    pub outputs: BTreeMap<Str, Output>,
    pub checks: Vec<CheckResult>,
    /// Calls that began and whose result was never recorded.
    pub in_flight: BTreeMap<InstanceAddress, Vec<(Option<DeposedKey>, Action)>>,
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
    /// It may be half made, so the next plan replaces it.
    pub tainted: bool,
    pub dependencies: Arc<[BlockAddress]>,
    pub create_before_destroy: bool,
    /// What its program asked to have kept with it. OpenTofu drops this when it writes.
    pub memo: Option<Json>,
}

impl State {
    pub fn object(&self, address: &ObjectAddress) -> Option<&Arc<Object>> {
        let instance = self.instances.get(&address.instance)?;
        match &address.deposed {
            Some(key) => instance.deposed.get(key),
            None => instance.current.as_ref(),
        }
    }

    /// Every object in order, an instance's current one first.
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
    pub fn objects(&self) -> impl Iterator<Item = (Option<&DeposedKey>, &Arc<Object>)> {
        let current = self.current.iter().map(|object| (None, object));
        current.chain(self.deposed.iter().map(|(key, object)| (Some(key), object)))
    }
}
