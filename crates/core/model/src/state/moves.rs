//! The edits behind `state mv` and `state rm`. An instance's metadata and its interrupted calls go
//! wherever the instance goes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use crate::{InstanceAddress, InstanceKey, ModuleAddress, ObjectAddress, ProviderAddress, Target};
use trueup_diagnostic::Diagnostic;

use super::{Edit, Object, Record, State};

/// A move that has been checked against its source and destination states.
pub struct Move {
    /// The old and new address of each module, resource or instance that moves as a whole, for
    /// messages.
    pub units: Vec<(String, String)>,
    instances: Vec<(InstanceAddress, InstanceAddress)>,
    /// The provider of the resource that an instance joins, since all instances of a resource must
    /// have the same one.
    provider: Option<ProviderAddress>,
}

impl State {
    /// The addresses of all instances, including those that have only an interrupted call and no
    /// object.
    pub fn addresses(&self) -> BTreeSet<&InstanceAddress> {
        self.instances.keys().chain(self.in_flight.keys()).collect()
    }

    /// The edits that remove an instance's objects and interrupted calls.
    pub fn forgetting(&self, instance: &InstanceAddress) -> Record {
        let at = |deposed| ObjectAddress { instance: instance.clone(), deposed };
        let objects = self.instances.get(instance).into_iter().flat_map(|it| it.objects());
        let calls = self.in_flight.get(instance).into_iter().flatten();
        let removals = objects.map(|(deposed, _)| Edit::Remove { address: at(deposed.cloned()) });
        removals.chain(calls.map(|call| Edit::End { address: at(call.deposed.clone()) })).collect()
    }

    fn siblings_of(&self, address: &InstanceAddress) -> Vec<&InstanceAddress> {
        self.addresses().into_iter().filter(|it| it.is_sibling_of(address)).collect()
    }
}

impl Move {
    /// `source` and `destination` may be the same state.
    pub fn new(
        (source, from): (&State, &Target),
        (destination, to): (&State, &Target),
    ) -> Result<Self, Diagnostic> {
        let found = match (instance_of(from), instance_of(to)) {
            (None, None) => Self::of_module((source, &from.module), (destination, &to.module))?,
            (Some(from), Some(to)) => Self::of_resource((source, from), (destination, to))?,
            (None, Some(_)) => return Err(bad_target(to, "a module can move only to a module")),
            (Some(_), None) => return Err(bad_target(to, "it names no resource")),
        };
        if found.instances.is_empty() {
            let detail = format!("Cannot move {from}: it matches nothing in the current state.");
            return Err(Diagnostic::error("Invalid source address", detail).hint(LIST));
        }
        Ok(found)
    }

    fn of_module(
        (source, from): (&State, &ModuleAddress),
        (destination, to): (&State, &ModuleAddress),
    ) -> Result<Self, Diagnostic> {
        let moved = |old: &InstanceAddress| {
            let inner = old.module.0.strip_prefix(&*from.0)?;
            let module = ModuleAddress([&*to.0, inner].concat().into());
            Some((old.clone(), InstanceAddress { module, ..old.clone() }))
        };
        let instances: Vec<_> = source.addresses().into_iter().filter_map(moved).collect();
        let modules: BTreeMap<_, _> =
            instances.iter().map(|(old, new)| (&old.module, &new.module)).collect();
        let taken: HashSet<_> = destination.addresses().into_iter().map(|it| &it.module).collect();
        if let Some(module) = modules.values().find(|it| taken.contains(*it)) {
            return Err(bad_target(module, "there is already a module at that address"));
        }
        let units = modules.iter().map(|(old, new)| (old.to_string(), new.to_string())).collect();
        Ok(Self { units, instances, provider: None })
    }

    fn of_resource(
        (source, from): (&State, InstanceAddress),
        (destination, to): (&State, InstanceAddress),
    ) -> Result<Self, Diagnostic> {
        let mut moving = source.siblings_of(&from);
        moving.retain(|it| from.key == InstanceKey::None || it.key == from.key);
        let units = vec![(from.to_string(), to.to_string())];
        if moving.is_empty() {
            return Ok(Self { units, instances: Vec::new(), provider: None });
        }
        ensure_same_kind(&from, &to)?;
        let there = destination.siblings_of(&to);
        if moving == [&from] {
            if there.contains(&&to) {
                return Err(bad_target(
                    &to,
                    "there is already a resource instance at that address",
                ));
            }
            let joined = there.iter().find_map(|it| destination.instances.get(*it));
            let provider = joined.map(|it| it.provider.clone());
            return Ok(Self { units, instances: vec![(from, to)], provider });
        }
        if to.key != InstanceKey::None {
            return Err(bad_target(&to, "a whole resource can move only to a whole resource"));
        }
        if !there.is_empty() {
            return Err(bad_target(&to, "there is already a resource at that address"));
        }
        let moved = |old: &InstanceAddress| {
            (old.clone(), InstanceAddress { key: old.key.clone(), ..to.clone() })
        };
        Ok(Self { units, instances: moving.into_iter().map(moved).collect(), provider: None })
    }

    /// The edits for the source state.
    pub fn departure(&self, source: &State) -> Record {
        self.instances.iter().flat_map(|(old, _)| source.forgetting(old)).collect()
    }

    /// The edits for the destination state. As in OpenTofu, an object there that depends on
    /// something which has moved loses its dependencies, and the next apply records them again.
    pub fn arrival(&self, source: &State, mut destination: State) -> Record {
        let mut edits: Record =
            self.instances.iter().flat_map(|(old, new)| self.copy(source, old, new)).collect();
        destination.apply(edits.clone());
        let blocks: HashSet<_> = self.instances.iter().map(|(old, _)| old.block()).collect();
        for (address, provider, object) in destination.objects() {
            if address.deposed.is_none() && object.dependencies.iter().any(|it| blocks.contains(it))
            {
                let object =
                    Object { dependencies: Arc::default(), ..Object::clone(object) }.into();
                edits.push(Edit::Put { address, provider: provider.clone(), object });
            }
        }
        edits
    }

    fn copy(&self, source: &State, old: &InstanceAddress, new: &InstanceAddress) -> Record {
        let at = |deposed| ObjectAddress { instance: new.clone(), deposed };
        let mut edits = Record::new();
        if let Some(instance) = source.instances.get(old) {
            let shared = self.provider.as_ref().unwrap_or(&instance.provider);
            let provider = ProviderAddress { key: instance.provider.key.clone(), ..shared.clone() };
            edits.extend(instance.objects().map(|(deposed, object)| Edit::Put {
                address: at(deposed.cloned()),
                provider: provider.clone(),
                object: object.clone(),
            }));
        }
        edits.extend(source.in_flight.get(old).into_iter().flatten().map(|call| Edit::Begin {
            address: at(call.deposed.clone()),
            action: call.action,
            recovery_hint: call.recovery_hint.clone(),
        }));
        edits
    }
}

const LIST: &str = "Run `trueup state list` to see what the state holds.";

fn instance_of(target: &Target) -> Option<InstanceAddress> {
    let (resource, key) = target.resource.clone()?;
    Some(InstanceAddress { module: target.module.clone(), resource, key })
}

fn ensure_same_kind(from: &InstanceAddress, to: &InstanceAddress) -> Result<(), Diagnostic> {
    let reason = if from.resource.mode != to.resource.mode {
        "resource modes don't match"
    } else if from.resource.type_name != to.resource.type_name {
        "resource types don't match"
    } else {
        return Ok(());
    };
    let detail = format!("Cannot move {from} to {to}: {reason}.");
    Err(Diagnostic::error("Invalid state move request", detail)
        .hint("Remove it from the state, and import it at the new address."))
}

fn bad_target(to: &dyn std::fmt::Display, reason: &str) -> Diagnostic {
    Diagnostic::error("Invalid target address", format!("Cannot move to {to}: {reason}."))
        .hint(LIST)
}
