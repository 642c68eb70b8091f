use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Action, CheckResult, ObjectAddress, Output, ProviderAddress, RecoveryHint};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_value::Str;

use super::{Call, Instance, Object, State};

/// The log in which an apply records every change to the state.
#[async_trait(?Send)]
pub trait Journal {
    /// Returns once the record would survive a crash. Records take effect in the order of the
    /// calls. An empty record asks for a snapshot of the state to be saved at once.
    async fn append(&self, record: Record) -> Result<(), Diagnostic>;
}

/// Edits that take effect together or not at all.
pub type Record = Vec<Edit>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// A create, update or delete is about to be sent to the provider.
    Begin {
        address: ObjectAddress,
        action: Action,
        #[serde(rename = "clue", default, skip_serializing_if = "Option::is_none")]
        recovery_hint: Option<RecoveryHint>,
    },
    /// The outcome of that call is known.
    End {
        address: ObjectAddress,
    },
    Put {
        address: ObjectAddress,
        provider: ProviderAddress,
        object: Arc<Object>,
    },
    Remove {
        address: ObjectAddress,
    },
    Outputs(BTreeMap<Str, Output>),
    Checks(Vec<CheckResult>),
}

impl State {
    pub fn apply(&mut self, record: impl IntoIterator<Item = Edit>) {
        for edit in record {
            match edit {
                Edit::Begin { address, action, recovery_hint } => {
                    self.end_call(&address);
                    self.in_flight.entry(address.instance).or_default().push(Call {
                        deposed: address.deposed,
                        action,
                        recovery_hint,
                    });
                }
                Edit::End { address } => self.end_call(&address),
                Edit::Put { address, provider, object } => self.put(address, provider, object),
                Edit::Remove { address } => self.remove(&address),
                Edit::Outputs(outputs) => self.outputs = outputs,
                Edit::Checks(checks) => self.checks = checks,
            }
        }
    }

    /// The edits that make this state's objects equal to those of `other`.
    pub fn edits_towards(&self, other: &State) -> Record {
        let gone = self.objects().filter(|(address, ..)| other.object(address).is_none());
        let differing = other.objects().filter(|(address, provider, object)| {
            self.object(address) != Some(object)
                || self.instances[&address.instance].provider != **provider
        });
        let puts = differing.map(|(address, provider, object)| Edit::Put {
            address,
            provider: provider.clone(),
            object: object.clone(),
        });
        gone.map(|(address, ..)| Edit::Remove { address }).chain(puts).collect()
    }

    fn end_call(&mut self, address: &ObjectAddress) {
        if let Some(calls) = self.in_flight.get_mut(&address.instance) {
            calls.retain(|call| call.deposed != address.deposed);
            if calls.is_empty() {
                self.in_flight.remove(&address.instance);
            }
        }
    }

    fn put(&mut self, address: ObjectAddress, provider: ProviderAddress, object: Arc<Object>) {
        let empty =
            || Instance { provider: provider.clone(), current: None, deposed: BTreeMap::new() };
        let instance = self.instances.entry(address.instance).or_insert_with(empty);
        instance.provider = provider;
        match address.deposed {
            Some(key) => _ = instance.deposed.insert(key, object),
            None => instance.current = Some(object),
        }
    }

    fn remove(&mut self, address: &ObjectAddress) {
        let Some(instance) = self.instances.get_mut(&address.instance) else { return };
        match &address.deposed {
            Some(key) => _ = instance.deposed.remove(key),
            None => instance.current = None,
        }
        if instance.objects().next().is_none() {
            self.instances.remove(&address.instance);
        }
    }
}
