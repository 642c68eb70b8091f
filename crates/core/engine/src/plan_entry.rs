//! What planning knows about each object. Ordering, checks and explanations read these entries, and
//! the finished plan keeps only their changes.

use trueup_model::invocation::{Invocation, PlannedInvocation};
use trueup_model::plan::Change;
use trueup_model::{Barrier, BlockAddress};
use trueup_value::{Origin, Value};

use crate::instance::Decision;

pub(crate) struct PlanEntry {
    pub(crate) decision: Decision,
    /// What the settings of the object's provider depend on, and what else a forget waits for.
    pub(crate) provider_after: Option<Barrier>,
    /// `None` if the object is only being removed.
    pub(crate) declaration: Option<Declaration>,
    /// Set if the entry stands for the invocation of an action, and not for an object. Such entries
    /// exist only so that they can be ordered. They follow all the others, and have the change of a
    /// data source that is read during the apply.
    pub(crate) invocation: Option<Box<InvocationEntry>>,
}

pub(crate) struct InvocationEntry {
    pub(crate) planned: PlannedInvocation,
    /// The position of the entry whose change triggers the invocation, if one does.
    pub(crate) caller: Option<usize>,
    /// The invocation's arguments or its condition depend on the block of its caller.
    pub(crate) depends_on_caller: bool,
}

/// What the program has said about an instance that it wants.
pub(crate) struct Declaration {
    /// The mark on every value that is computed from this instance.
    pub(crate) origin: Origin,
    pub(crate) after: Option<Barrier>,
    pub(crate) config: Value,
    /// The planned value as expressions saw it.
    pub(crate) seen: Value,
    /// The instance is replaced, and its old object is not deleted until a later round.
    pub(crate) keeps_old: bool,
}

impl PlanEntry {
    pub(crate) fn change(&self) -> &Change {
        &self.decision.change
    }

    /// For an invocation that a change triggers, the position of that change's entry.
    pub(crate) fn caller(&self) -> Option<usize> {
        self.invocation.as_ref()?.caller
    }

    pub(crate) fn as_invocation(&self) -> Option<&Invocation> {
        self.invocation.as_ref().map(|it| &it.planned.invocation)
    }

    pub(crate) fn block(&self) -> BlockAddress {
        self.change().address.instance.block()
    }

    /// The blocks that the object may rely on: those in the state, and those that it will have.
    pub(crate) fn dependencies(&self) -> &[BlockAddress] {
        let Decision { prior, change, .. } = &self.decision;
        prior.as_ref().map_or(&change.dependencies, |object| &object.dependencies)
    }
}
