//! Records which resource blocks have planned changes, since those can defer data sources.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use trueup_model::ModuleAddress;

use super::orphans::Orphans;
use crate::config_graph::NodeId;
use crate::evaluation::ModuleResource;

/// For each resource block, the instances of its module in which it has a change.
#[derive(Default)]
pub(super) struct PendingChanges(RefCell<HashMap<NodeId, HashSet<ModuleAddress>>>);

impl PendingChanges {
    pub(super) fn add(&self, id: NodeId, module: &ModuleAddress) {
        self.0.borrow_mut().entry(id).or_default().insert(module.clone());
    }

    /// Whether a data source or ephemeral resource must wait until the apply. A change to a
    /// resource of the reader's own module counts only in the same instance of that module.
    pub(super) fn defers(&self, reader: &ModuleResource, orphans: &Orphans) -> bool {
        if reader.info.deferred_through.iter().any(|id| orphans.is_awaited_by(*id)) {
            return true;
        }
        let (pending, module) = (self.0.borrow(), &reader.node.module);
        reader.info.deferred_by.iter().any(|id| {
            let is_same_module = reader.evaluation.graph.nodes[*id].module == module.id;
            pending.get(id).is_some_and(|all| !is_same_module || all.contains(&module.address))
        })
    }
}
