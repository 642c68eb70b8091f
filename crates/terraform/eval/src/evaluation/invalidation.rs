//! Keeps cached values up to date during an apply.
//!
//! The engine may cut a dependency that no data flows along, to make room for an ordering rule.
//! An instance is then evaluated while something that it refers to still has only its planned
//! value. Whatever is computed from such a value is provisional, and this file discards it when
//! the real value arrives.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use trueup_model::Halted;

use super::module_tree::ModuleTree;
use super::node_instance::{Certainty, NodeInstance};

#[derive(Default)]
pub(super) struct Invalidation {
    /// For each node with a provisional value, the nodes that have cached something made from it.
    readers: RefCell<HashMap<NodeInstance, Vec<NodeInstance>>>,
    /// The nodes whose dependencies are all final. Without this, every instance of a resource
    /// would look through all of its block's dependencies again, at a quadratic cost.
    ready: RefCell<HashSet<NodeInstance>>,
}

impl Invalidation {
    /// Registers that `node` is about to cache a result made from its dependencies, and returns
    /// their combined certainty.
    pub(super) fn track(
        &self,
        node: &NodeInstance,
        tree: &ModuleTree,
    ) -> Result<Certainty, Halted> {
        let certainty = tree.dependency_certainty(node)?;
        if certainty == Certainty::Provisional {
            for (dependency, _) in tree.dependencies(node) {
                if dependency.certainty() == Ok(Certainty::Provisional) {
                    self.readers.borrow_mut().entry(dependency).or_default().push(node.clone());
                }
            }
        }
        Ok(certainty)
    }

    pub(super) fn is_ready(&self, node: &NodeInstance) -> bool {
        self.ready.borrow().contains(node)
    }

    pub(super) fn mark_ready(&self, node: &NodeInstance) {
        self.ready.borrow_mut().insert(node.clone());
    }

    /// Discards the value of a resource block, and every provisional result computed from it.
    pub(super) fn invalidate(&self, block: NodeInstance) {
        // A failed postcondition withdraws even a final value, which any ready node may depend on.
        if block.certainty() == Ok(Certainty::Final) {
            self.ready.take();
        }
        block.discard_value();
        let mut stale = vec![block];
        while let Some(node) = stale.pop() {
            let readers = self.readers.borrow_mut().remove(&node).unwrap_or_default();
            stale.extend(readers.into_iter().filter(NodeInstance::discard_provisional));
        }
    }
}
