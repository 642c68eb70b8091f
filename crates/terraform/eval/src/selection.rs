//! The part of the configuration that a run covers under `-target`, `-exclude` or the `import`
//! command.

use trueup_config::ModuleId;
use trueup_model::{InstanceAddress, InstanceKey, Target};

use crate::Options;
use crate::config_graph::{ConfigGraph, NodeId, NodeKind};

#[derive(Clone)]
pub(crate) struct Selection {
    targets: Vec<Target>,
    excludes: Vec<Target>,
    /// Indexed by node. It is empty if the run covers everything.
    coverage: Vec<Coverage>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Coverage {
    Nothing,
    /// The run covers only the instances that a target names, or that no exclusion names.
    Named,
    /// The run covers every instance, because a covered node depends on this one.
    Whole,
}

impl Selection {
    pub(crate) fn new(graph: &ConfigGraph, options: &Options) -> Self {
        let (targets, excludes) = (options.targets.clone(), options.excludes.clone());
        let mut selection = Self { targets, excludes, coverage: Vec::new() };
        // The `import` command behaves like a target that names its one instance.
        if let Some((InstanceAddress { module, resource, key }, _)) = options.import.clone() {
            selection.targets = vec![Target { module, resource: Some((resource, key)) }];
        }
        if !selection.targets.is_empty() {
            selection.cover_targets(graph);
        } else if !selection.excludes.is_empty() {
            selection.cover_all_but_excluded(graph);
        }
        if selection.is_partial() {
            selection.cover_outputs(graph, options.import.is_some());
        }
        selection
    }

    /// Covers the `marked` nodes: in full, or only their named instances where `is_named` holds.
    fn cover(&mut self, marked: &[bool], is_named: impl Fn(NodeId) -> bool) {
        self.coverage.resize(marked.len(), Coverage::Nothing);
        for id in (0..marked.len()).filter(|id| marked[*id]) {
            let coverage = if is_named(id) { Coverage::Named } else { Coverage::Whole };
            self.coverage[id] = self.coverage[id].max(coverage);
        }
    }

    /// Also covers these nodes and everything that they depend on.
    pub(crate) fn add_with_dependencies(
        &mut self,
        graph: &ConfigGraph,
        nodes: impl IntoIterator<Item = NodeId>,
    ) {
        if self.is_partial() {
            self.cover(&graph.upstream(nodes), |_| false);
        }
    }

    fn cover_targets(&mut self, graph: &ConfigGraph) {
        for target in self.targets.clone() {
            let named = |id: NodeId| target_includes(&target, graph, id);
            self.cover(&graph.upstream((0..graph.nodes.len()).filter(|id| named(*id))), named);
        }
    }

    fn cover_all_but_excluded(&mut self, graph: &ConfigGraph) {
        let excludes = self.excludes.clone();
        let named =
            |id| graph.is_resource(id) && excludes.iter().any(|it| target_includes(it, graph, id));
        let is_excluded =
            |id| excludes.iter().any(|it| !has_keys(it) && target_includes(it, graph, id));
        let dependent = graph.downstream(named);
        let kept =
            graph.resources().map(|(id, _)| id).filter(|id| !dependent[*id] && !is_excluded(*id));
        self.cover(&graph.upstream(kept), named);
    }

    /// Covers each root output that depends on at least one resource, and only on covered
    /// resources. With `include_constants`, it also covers outputs that depend on no resource.
    fn cover_outputs(&mut self, graph: &ConfigGraph, include_constants: bool) {
        let has_resource = graph.downstream(|id| graph.is_resource(id));
        let uncovered = graph.downstream(|id| graph.is_resource(id) && !self.covers(id));
        let outputs = graph.module(ModuleId::ROOT).outputs.values().copied();
        let is_covered = |id: &NodeId| (include_constants || has_resource[*id]) && !uncovered[*id];
        self.cover(&graph.upstream(outputs.filter(is_covered)), |_| true);
    }

    /// Returns the selection without the nodes that are postponed to a later round, and without the
    /// nodes that depend on those.
    pub(crate) fn without(
        &self,
        graph: &ConfigGraph,
        is_postponed: impl Fn(NodeId) -> bool,
    ) -> Self {
        let (dependent, mut rest) = (graph.downstream(&is_postponed), self.clone());
        rest.coverage.resize(dependent.len(), Coverage::Whole);
        for id in (0..dependent.len()).filter(|id| dependent[*id] || is_postponed(*id)) {
            rest.coverage[id] = Coverage::Nothing;
        }
        rest
    }

    pub(crate) fn is_partial(&self) -> bool {
        !self.targets.is_empty() || !self.excludes.is_empty()
    }

    pub(crate) fn covers(&self, id: NodeId) -> bool {
        self.coverage.get(id) != Some(&Coverage::Nothing)
    }

    /// Whether the run covers this instance of the resource `id`.
    pub(crate) fn covers_instance(&self, id: NodeId, address: &InstanceAddress) -> bool {
        match self.coverage.get(id) {
            Some(Coverage::Nothing) => false,
            Some(Coverage::Named) => self.flags_allow(address),
            Some(Coverage::Whole) | None => true,
        }
    }

    /// Whether `-target` and `-exclude` allow this address directly, ignoring dependencies.
    pub(crate) fn flags_allow(&self, address: &InstanceAddress) -> bool {
        (self.targets.is_empty() || self.targets.iter().any(|it| it.contains(address)))
            && !self.excludes.iter().any(|it| it.contains(address))
    }
}

fn has_keys(target: &Target) -> bool {
    let keys = target.module.0.iter().map(|step| &step.key);
    keys.chain(target.resource.as_ref().map(|it| &it.1)).any(|key| *key != InstanceKey::None)
}

/// Whether the target names the node or a module around it. Instance keys are ignored.
fn target_includes(target: &Target, graph: &ConfigGraph, id: NodeId) -> bool {
    let node = &graph.nodes[id];
    let path = &graph.config[node.module].path;
    match (&target.resource, &node.kind) {
        (Some((named, _)), NodeKind::Resource(resource)) => {
            *named == resource.address.resource && target.module.path() == *path
        }
        (Some(_), _) => false,
        (None, _) => path.0.starts_with(&target.module.path().0),
    }
}
