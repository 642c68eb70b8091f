//! The resources that the program has been told about, and what it means to depend on one.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use trueup_model::{Action, BlockAddress, InstanceAddress};
use trueup_pulumi_mapping::{Properties, Property};
use trueup_value::Origins;

use super::declaration::Inherited;
use crate::memo::Memo;
use crate::urn::Urn;

#[derive(Default)]
pub(crate) struct Registry {
    declared: RefCell<HashSet<Urn>>,
    /// The former URNs of those that are declared.
    aliases: RefCell<HashSet<Urn>>,
    resources: RefCell<HashMap<Urn, Rc<Resource>>>,
    /// Every address that a declared resource has, or has taken over from an alias.
    addresses: RefCell<HashSet<InstanceAddress>>,
    /// The recorded instances whose objects the program now only reads, under the same name.
    relinquished: RefCell<HashSet<InstanceAddress>>,
}

#[derive(Clone, Default)]
pub(crate) struct Resource {
    pub(crate) urn: Urn,
    /// Null for a component.
    pub(crate) id: Property,
    pub(crate) outputs: RefCell<Properties>,
    /// What a resource that depends on this one needs.
    pub(crate) needs: Needs,
    /// What rules see in a value that is made from it.
    pub(crate) origins: Origins,
    pub(crate) aliases: Vec<Urn>,
    pub(crate) inherited: Inherited,
    /// What this run does to it. `None` for a component.
    pub(crate) action: Option<Action>,
}

#[derive(Clone, Default)]
pub(crate) struct Needs {
    /// The nearest instances on each way.
    pub(crate) instances: BTreeSet<InstanceAddress>,
    /// Those of all instances, however far.
    pub(crate) blocks: BTreeSet<BlockAddress>,
    /// One of them is deleted before its replacement is created.
    pub(crate) is_deleted_first: bool,
    /// One of them has no value, and the reason is reported.
    pub(crate) has_failed: bool,
}

impl Needs {
    pub(crate) fn add(&mut self, other: &Needs) {
        self.instances.extend(other.instances.iter().cloned());
        self.blocks.extend(other.blocks.iter().cloned());
        self.is_deleted_first |= other.is_deleted_first;
        self.has_failed |= other.has_failed;
    }
}

impl Resource {
    pub(crate) fn output(&self, name: &str) -> Property {
        let known = self.outputs.borrow().get(name).cloned();
        known.unwrap_or(if self.id == Property::Unknown {
            Property::Unknown
        } else {
            Property::Null
        })
    }
}

impl Registry {
    /// False if the program has declared it before.
    pub(super) fn declare(&self, urn: &Urn) -> bool {
        self.declared.borrow_mut().insert(urn.clone())
    }

    /// False if another resource has the address.
    pub(super) fn claim(&self, address: &InstanceAddress) -> bool {
        self.addresses.borrow_mut().insert(address.clone())
    }

    pub(crate) fn is_claimed(&self, address: &InstanceAddress) -> bool {
        self.addresses.borrow().contains(address)
    }

    pub(super) fn relinquish(&self, address: InstanceAddress) {
        self.relinquished.borrow_mut().insert(address);
    }

    pub(crate) fn is_relinquished(&self, address: &InstanceAddress) -> bool {
        self.relinquished.borrow().contains(address)
    }

    /// Whether the program has declared what a memo's `deletedWith` names, under any of its names.
    pub(crate) fn has_container_of(&self, memo: &Memo) -> bool {
        let component = memo.deleted_with_component.as_deref().and_then(Urn::parse);
        let is_declared = |urn: Urn| {
            self.declared.borrow().contains(&urn) || self.aliases.borrow().contains(&urn)
        };
        component.is_some_and(is_declared)
            || memo.deleted_with.as_ref().is_some_and(|it| self.is_claimed(it))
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
