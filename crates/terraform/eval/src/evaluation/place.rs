//! Where values are held.

use std::cell::{RefCell, RefMut};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use trueup_config::ModuleId;
use trueup_model::{Barrier, Halted, InstanceKey, ModuleAddress};
use trueup_value::Value;

use super::Expansion;
use crate::outline::{NodeId, Outline};

/// One instance of a module.
pub(crate) struct Place {
    pub module: ModuleId,
    pub address: ModuleAddress,
    pub parent: Option<Rc<Place>>,
    first_node: NodeId,
    slots: Box<[RefCell<Slot>]>,
}

/// A node of the outline in one instance of its module.
#[derive(Clone)]
pub(crate) struct Spot {
    pub place: Rc<Place>,
    pub node: NodeId,
}

#[derive(Default)]
pub(crate) struct Slot {
    pub value: Option<Held<Value>>,
    /// Of a resource, a module call or a provider block.
    pub expansion: Option<Held<Expansion>>,
    /// What its readers wait for, in a plan.
    pub barrier: Option<Barrier>,
}

pub(crate) type Held<T> = Result<(T, Certainty), Halted>;

/// Ordered so that what is made from several values has the greatest of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    Final,
    /// An instance that the run leaves out stands in it as an unknown.
    Partial,
    /// It is made from a planned value during an apply, and is dropped as soon as that changes.
    Provisional,
}

impl Place {
    pub(crate) fn new(
        outline: &Outline,
        module: ModuleId,
        address: ModuleAddress,
        parent: Option<Rc<Place>>,
    ) -> Rc<Self> {
        let nodes = outline.names(module).nodes.clone();
        let (first_node, slots) = (nodes.start, nodes.map(|_| RefCell::default()).collect());
        Rc::new(Self { module, address, parent, first_node, slots })
    }

    pub(crate) fn spot(self: &Rc<Self>, node: NodeId) -> Spot {
        Spot { place: self.clone(), node }
    }

    /// This place, or the one around it, that is an instance of `module`.
    pub(crate) fn enclosing(self: &Rc<Self>, module: ModuleId) -> Option<&Rc<Place>> {
        std::iter::successors(Some(self), |it| it.parent.as_ref()).find(|it| it.module == module)
    }

    pub(crate) fn key(&self) -> &InstanceKey {
        self.address.0.last().map_or(&InstanceKey::None, |step| &step.key)
    }
}

impl Spot {
    pub(crate) fn slot(&self) -> RefMut<'_, Slot> {
        self.place.slots[self.node - self.place.first_node].borrow_mut()
    }

    pub(crate) fn held(&self) -> Option<Held<Value>> {
        self.slot().value.clone()
    }

    pub(crate) fn is_held(&self) -> bool {
        self.slot().value.is_some()
    }

    pub(crate) fn hold(&self, held: Held<Value>) {
        self.slot().value = Some(held);
    }
}

/// Empties a cell that holds something provisional, and says whether it did.
pub(super) fn drop_provisional<T>(cell: &mut Option<Held<T>>) -> bool {
    cell.take_if(|held| matches!(held, Ok((_, Certainty::Provisional)))).is_some()
}

impl PartialEq for Spot {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node && Rc::ptr_eq(&self.place, &other.place)
    }
}

impl Eq for Spot {}

impl Hash for Spot {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (Rc::as_ptr(&self.place), self.node).hash(state);
    }
}
