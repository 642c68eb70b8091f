//! The resources that the program has registered so far, and what depending on each of them
//! implies.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use trueup_model::{Action, BlockAddress, InstanceAddress};
use trueup_pulumi_mapping::{Properties, Property};
use trueup_value::Origins;

use crate::recorded_options::RecordedOptions;
use crate::urn::Urn;

#[derive(Default)]
pub(crate) struct Registry {
    declared: RefCell<HashSet<Urn>>,
    /// The former URNs of the declared resources.
    aliases: RefCell<HashSet<Urn>>,
    resources: RefCell<HashMap<Urn, Rc<Resource>>>,
    /// Every address that a declared resource has, or has taken over from an alias.
    addresses: RefCell<HashSet<InstanceAddress>>,
    /// Instances in the state whose objects the program now only reads, under the same name.
    read_only: RefCell<HashSet<InstanceAddress>>,
}

/// A registered resource, as the resources that depend on it see it.
#[derive(Clone, Default)]
pub(crate) struct Resource {
    pub(crate) urn: Urn,
    /// This is null for a component.
    pub(crate) id: Property,
    pub(crate) outputs: RefCell<Properties>,
    /// The dependencies that another resource gets by depending on this one.
    pub(crate) needs: Dependencies,
    /// The instances that rules see as the source of a value that comes from this resource.
    pub(crate) origins: Origins,
    pub(crate) aliases: Vec<Urn>,
    pub(crate) inherited: InheritedOptions,
    /// What this run does to the resource. It is `None` unless the engine planned the resource.
    pub(crate) action: Option<Action>,
}

/// The managed instances that a resource depends on. Components and providers are not instances, so
/// a dependency on one of them counts as a dependency on the instances that it depends on.
#[derive(Clone, Default)]
pub(crate) struct Dependencies {
    /// The direct dependencies.
    pub(crate) instances: BTreeSet<InstanceAddress>,
    /// The blocks of all dependencies, direct or not.
    pub(crate) blocks: BTreeSet<BlockAddress>,
    /// True if some dependency is deleted before its replacement is created.
    pub(crate) is_deleted_first: bool,
    /// True if some dependency has failed. Its error has already been reported.
    pub(crate) has_failed: bool,
}

/// The options that a parent passes on to its children.
#[derive(Clone, Default)]
pub(crate) struct InheritedOptions {
    pub(crate) protect: bool,
    pub(crate) retain: bool,
    pub(crate) deleted_with: Option<Urn>,
}

impl Dependencies {
    pub(crate) fn add(&mut self, other: &Dependencies) {
        self.instances.extend(other.instances.iter().cloned());
        self.blocks.extend(other.blocks.iter().cloned());
        self.is_deleted_first |= other.is_deleted_first;
        self.has_failed |= other.has_failed;
    }
}

impl Resource {
    /// Makes the outputs that the `additionalSecretOutputs` option names secret.
    pub(super) fn mark_secret(&mut self, names: &[String]) {
        let outputs = self.outputs.get_mut().iter_mut();
        for (_, output) in outputs.filter(|(name, it)| names.contains(name) && !it.is_null()) {
            *output = std::mem::take(output).secret();
        }
    }

    pub(crate) fn output(&self, name: &str) -> Property {
        let known = self.outputs.borrow().get(name).cloned();
        let is_unknown = self.id == Property::Unknown;
        known.unwrap_or(if is_unknown { Property::Unknown } else { Property::Null })
    }
}

impl Registry {
    /// Returns false if the program has already declared this URN.
    pub(super) fn declare(&self, urn: &Urn) -> bool {
        self.declared.borrow_mut().insert(urn.clone())
    }

    /// Reserves an address. Returns false if another resource already has it.
    pub(super) fn claim(&self, address: &InstanceAddress) -> bool {
        self.addresses.borrow_mut().insert(address.clone())
    }

    pub(crate) fn is_claimed(&self, address: &InstanceAddress) -> bool {
        self.addresses.borrow().contains(address)
    }

    pub(super) fn mark_read_only(&self, address: InstanceAddress) {
        self.read_only.borrow_mut().insert(address);
    }

    pub(crate) fn is_read_only(&self, address: &InstanceAddress) -> bool {
        self.read_only.borrow().contains(address)
    }

    /// Whether the program has declared the resource that a recorded `deletedWith` option names,
    /// under its own name or as an alias.
    pub(crate) fn declares_deleted_with(&self, options: &RecordedOptions) -> bool {
        let component = options.deleted_with_component.as_deref().and_then(Urn::parse);
        let is_declared = |urn: Urn| {
            self.declared.borrow().contains(&urn) || self.aliases.borrow().contains(&urn)
        };
        component.is_some_and(is_declared)
            || options.deleted_with.as_ref().is_some_and(|it| self.is_claimed(it))
    }

    pub(crate) fn add(&self, resource: Resource) -> Rc<Resource> {
        let resource = Rc::new(resource);
        self.aliases.borrow_mut().extend(resource.aliases.iter().cloned());
        self.resources.borrow_mut().insert(resource.urn.clone(), resource.clone());
        resource
    }

    pub(crate) fn get(&self, urn: &Urn) -> Option<Rc<Resource>> {
        self.resources.borrow().get(urn).cloned()
    }

    pub(crate) fn find(&self, urn: &str) -> Option<Rc<Resource>> {
        self.get(&Urn::parse(urn)?)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.declared.borrow().is_empty()
    }
}
