//! The tree of module instances, which grows as module calls are expanded.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use trueup_config::ModuleId;
use trueup_model::{
    ApplyResults, Halted, InstanceAddress, InstanceKey, InstanceStatus, ModuleAddress, ModuleStep,
};
use trueup_value::Value;

use super::expansion::Expansion;
use super::node_instance::{Certainty, ModuleInstance, NodeInstance};
use crate::config_graph::{ConfigGraph, Edge, EdgeKind, NodeId};

type Children = Rc<BTreeMap<InstanceKey, Rc<ModuleInstance>>>;

pub(crate) struct ModuleTree {
    graph: Rc<ConfigGraph>,
    /// Present only in an apply.
    results: Option<Rc<ApplyResults>>,
    root: Rc<ModuleInstance>,
    /// The instances of each module so far, indexed by [`ModuleId`].
    by_module: RefCell<Vec<Vec<Rc<ModuleInstance>>>>,
    /// The instances that each module call has made, keyed by its `Expand` node.
    by_call: RefCell<HashMap<NodeInstance, Children>>,
}

impl ModuleTree {
    pub(super) fn new(graph: &Rc<ConfigGraph>, results: Option<Rc<ApplyResults>>) -> Self {
        let root = Self::detached(graph, ModuleId::ROOT, ModuleAddress::default());
        let mut by_module = vec![Vec::new(); graph.config.modules.len()];
        by_module[ModuleId::ROOT.0].push(root.clone());
        Self {
            graph: graph.clone(),
            results,
            root,
            by_module: by_module.into(),
            by_call: RefCell::default(),
        }
    }

    /// Makes a module instance that has no parent, and so cannot read the arguments of a call.
    pub(crate) fn detached(
        graph: &ConfigGraph,
        module: ModuleId,
        address: ModuleAddress,
    ) -> Rc<ModuleInstance> {
        ModuleInstance::new(module, graph.module(module).nodes.clone(), address, None, 0)
    }

    /// Creates the instances of a module call. Only the first expansion of a call has any effect.
    pub(super) fn expand(&self, call: &NodeInstance, module: ModuleId, expansion: &Expansion) {
        self.by_call.borrow_mut().entry(call.clone()).or_insert_with(|| {
            let name = self.graph.config[module].path.0.last().cloned().unwrap_or_default();
            let (all, parent) = (&mut self.by_module.borrow_mut()[module.0], &call.module);
            let children = expansion.keys().into_iter().map(|key| {
                let nodes = self.graph.module(module).nodes.clone();
                let address = parent.address.child(name.clone(), key.clone());
                let child =
                    ModuleInstance::new(module, nodes, address, Some(parent.clone()), all.len());
                all.push(child.clone());
                (key, child)
            });
            Rc::new(children.collect())
        });
    }

    pub(crate) fn root(&self) -> &Rc<ModuleInstance> {
        &self.root
    }

    pub(crate) fn instances(&self, module: ModuleId) -> Vec<Rc<ModuleInstance>> {
        self.by_module.borrow()[module.0].clone()
    }

    pub(crate) fn count(&self, module: ModuleId) -> usize {
        self.by_module.borrow()[module.0].len()
    }

    /// The node in each instance of its module that exists so far.
    pub(crate) fn nodes(&self, id: NodeId) -> Vec<NodeInstance> {
        let modules = &self.by_module.borrow()[self.graph.nodes[id].module.0];
        modules.iter().map(|module| module.node(id)).collect()
    }

    /// The `Expand` node of the call in `parent` that makes the instances of `module`.
    pub(crate) fn call(
        &self,
        parent: &Rc<ModuleInstance>,
        module: ModuleId,
    ) -> Option<NodeInstance> {
        Some(parent.node(self.graph.module(module).expand?))
    }

    /// The instances of `module` inside `parent`. There are none until the call is expanded.
    pub(crate) fn children(&self, parent: &Rc<ModuleInstance>, module: ModuleId) -> Children {
        let call = self.call(parent, module);
        call.and_then(|call| self.by_call.borrow().get(&call).cloned()).unwrap_or_default()
    }

    /// Follows one step of a module address. Returns `None` if that instance does not exist yet.
    pub(crate) fn child(
        &self,
        parent: &Rc<ModuleInstance>,
        step: &ModuleStep,
    ) -> Option<Rc<ModuleInstance>> {
        let module = *self.graph.config[parent.id].children.get(&step.name)?;
        self.children(parent, module).get(&step.key).cloned()
    }

    /// Returns `None` if the module instance does not exist yet.
    pub(crate) fn find(&self, address: &ModuleAddress) -> Option<Rc<ModuleInstance>> {
        address.0.iter().try_fold(self.root.clone(), |parent, step| self.child(&parent, step))
    }

    /// Finds the resource block that an instance belongs to, in that instance's module instance.
    pub(crate) fn block_of(&self, address: &InstanceAddress) -> Option<NodeInstance> {
        Some(self.find(&address.module)?.node(self.graph.find(&address.block())?))
    }

    /// The final value of one instance of a resource, if an apply has reached it.
    pub(super) fn finished(&self, block: &NodeInstance, key: &InstanceKey) -> Option<Value> {
        let results = self.results.as_ref()?;
        let resource = self.graph.resource(block.id)?.0.address.resource.clone();
        let module = block.module.address.clone();
        match results.get(&InstanceAddress { module, resource, key: key.clone() })? {
            InstanceStatus::Done(value) => Some(value),
            InstanceStatus::Pending(_) | InstanceStatus::Failed => None,
        }
    }

    /// The node instances that must be evaluated before `node`. An edge into a child module leads
    /// to every instance of that module, so it leads nowhere until the call has been expanded.
    /// A node that names only finished instances of a resource does not need the rest of its block.
    pub(crate) fn dependencies(&self, node: &NodeInstance) -> Vec<(NodeInstance, EdgeKind)> {
        let mut found = Vec::new();
        let edges = &self.graph.nodes[node.id].edges;
        let is_needed =
            |edge: &&Edge| self.results.is_none() || self.graph.is_needed_in_apply(node.id, edge);
        for edge in edges.iter().filter(|it| it.kind != EdgeKind::Provider).filter(is_needed) {
            let module = self.graph.nodes[edge.to].module;
            let target = |it: &Rc<ModuleInstance>| (it.node(edge.to), edge.kind);
            match node.module.enclosing(module) {
                Some(enclosing) => found.push(target(enclosing)),
                None => found.extend(self.children(&node.module, module).values().map(target)),
            }
        }
        let picked = &self.graph.nodes[node.id].picked;
        found.retain(|(block, _)| {
            let keys = picked.get(&block.id);
            keys.is_none_or(|keys| keys.iter().any(|key| self.finished(block, key).is_none()))
        });
        found
    }

    /// The combined certainty of a node's dependencies. It is an error if one has no value.
    pub(crate) fn dependency_certainty(&self, node: &NodeInstance) -> Result<Certainty, Halted> {
        let dependencies = self.dependencies(node);
        dependencies.iter().try_fold(Certainty::Final, |all, (it, _)| Ok(all.max(it.certainty()?)))
    }
}
