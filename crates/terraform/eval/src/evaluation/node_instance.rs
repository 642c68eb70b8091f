//! The instances of modules and of graph nodes, and the results that are cached in them.

use std::cell::{RefCell, RefMut};
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use trueup_config::ModuleId;
use trueup_model::{Halted, InstanceKey, ModuleAddress};
use trueup_value::Value;

use super::expansion::Expansion;
use crate::config_graph::NodeId;

/// One instance of a module, such as `module.network["eu"]`, with a cache slot for each node.
pub(crate) struct ModuleInstance {
    pub id: ModuleId,
    pub address: ModuleAddress,
    pub parent: Option<Rc<ModuleInstance>>,
    /// The position among all instances of this module, in the order of their creation.
    pub index: usize,
    first_node: NodeId,
    slots: Box<[RefCell<Slot>]>,
}

/// A node of the config graph in one instance of its module. For a resource this is the whole
/// block, with all the instances that its own `count` or `for_each` gives it.
#[derive(Clone)]
pub(crate) struct NodeInstance {
    pub module: Rc<ModuleInstance>,
    pub id: NodeId,
}

#[derive(Default)]
struct Slot {
    value: Option<Evaluated<Value>>,
    /// Only resources, module calls and provider blocks have an expansion.
    expansion: Option<Evaluated<Expansion>>,
}

/// The result of evaluating something. Failures are cached too, so that each is reported once.
pub(crate) type Evaluated<T> = Result<(T, Certainty), Halted>;

/// How far a cached result can be relied on. A result takes the maximum over its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    /// The result will not change in this phase.
    Final,
    /// The result depends on an instance that this run leaves out, which appears as an unknown.
    Partial,
    /// The result was computed during an apply from the planned value of an instance that has not
    /// been applied yet. It is discarded when that instance finishes.
    Provisional,
}

impl ModuleInstance {
    pub(super) fn new(
        id: ModuleId,
        nodes: Range<NodeId>,
        address: ModuleAddress,
        parent: Option<Rc<Self>>,
        index: usize,
    ) -> Rc<Self> {
        let (first_node, slots) = (nodes.start, nodes.map(|_| RefCell::default()).collect());
        Rc::new(Self { id, address, parent, index, first_node, slots })
    }

    pub(crate) fn node(self: &Rc<Self>, id: NodeId) -> NodeInstance {
        NodeInstance { module: self.clone(), id }
    }

    /// Finds the instance of `module` among this instance and its ancestors.
    pub(crate) fn enclosing(self: &Rc<Self>, module: ModuleId) -> Option<&Rc<Self>> {
        std::iter::successors(Some(self), |it| it.parent.as_ref()).find(|it| it.id == module)
    }

    /// The key that the call's `count` or `for_each` gave this instance.
    pub(crate) fn key(&self) -> &InstanceKey {
        self.address.0.last().map_or(&InstanceKey::None, |step| &step.key)
    }
}

impl NodeInstance {
    fn slot(&self) -> RefMut<'_, Slot> {
        self.module.slots[self.id - self.module.first_node].borrow_mut()
    }

    pub(crate) fn is_evaluated(&self) -> bool {
        self.slot().value.is_some()
    }

    /// Returns `None` if the node has not been evaluated or has failed.
    pub(crate) fn value(&self) -> Option<Value> {
        Some(self.slot().value.clone()?.ok()?.0)
    }

    /// Returns an error if the node has not been evaluated or has failed.
    pub(crate) fn certainty(&self) -> Result<Certainty, Halted> {
        self.slot().value.as_ref().and_then(|it| Some(it.as_ref().ok()?.1)).ok_or(Halted)
    }

    pub(crate) fn store(&self, value: Evaluated<Value>) {
        self.slot().value = Some(value);
    }

    /// Returns `None` if the block's instances have not been evaluated, or if that failed.
    pub(crate) fn expansion(&self) -> Option<Expansion> {
        Some(self.slot().expansion.clone()?.ok()?.0)
    }

    /// Returns the cached expansion, first filling the cache from `evaluate` if it is empty.
    pub(crate) fn expansion_or_init(
        &self,
        evaluate: impl FnOnce() -> Evaluated<Expansion>,
    ) -> Result<Expansion, Halted> {
        let cached = self.slot().expansion.clone();
        let result = cached.unwrap_or_else(evaluate);
        self.slot().expansion = Some(result.clone());
        Ok(result?.0)
    }

    pub(super) fn discard_value(&self) {
        self.slot().value = None;
    }

    /// Discards what is provisional in the cache, and returns whether that included the value.
    pub(super) fn discard_provisional(&self) -> bool {
        let mut slot = self.slot();
        slot.expansion.take_if(|it| matches!(it, Ok((_, Certainty::Provisional))));
        slot.value.take_if(|it| matches!(it, Ok((_, Certainty::Provisional)))).is_some()
    }
}

impl PartialEq for NodeInstance {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && Rc::ptr_eq(&self.module, &other.module)
    }
}

impl Eq for NodeInstance {}

impl Hash for NodeInstance {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (Rc::as_ptr(&self.module), self.id).hash(state);
    }
}
