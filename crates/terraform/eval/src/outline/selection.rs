//! The part of the configuration that `-target`, `-exclude` or an import leaves to a run.

use trueup_config::ModuleId;
use trueup_model::{InstanceAddress, InstanceKey, Target};

use super::{Kind, NodeId, Outline};
use crate::Options;

#[derive(Clone)]
pub(crate) struct Selection {
    targets: Vec<Target>,
    excludes: Vec<Target>,
    /// By node. Empty if the run covers everything.
    coverage: Vec<Coverage>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Coverage {
    Nothing,
    /// The instances that the targets name, or that the exclusions do not.
    Named,
    Whole,
}

impl Selection {
    pub(crate) fn new(outline: &Outline, options: &Options) -> Self {
        let (targets, excludes) = (options.targets.clone(), options.excludes.clone());
        let mut selection = Self { targets, excludes, coverage: Vec::new() };
        if let Some((address, _)) = &options.import {
            let key = address.key.clone();
            let resource = Some((address.resource.clone(), key));
            selection.targets = vec![Target { module: address.module.clone(), resource }];
            selection.cover_import(outline, address);
            selection.cover_outputs(outline, true);
        } else if !selection.targets.is_empty() {
            selection.cover_targets(outline);
            selection.cover_outputs(outline, false);
        } else if !selection.excludes.is_empty() {
            selection.cover_all_but_excluded(outline);
            selection.cover_outputs(outline, false);
        }
        selection
    }

    fn cover(&mut self, marked: &[bool], coverage: impl Fn(NodeId) -> Coverage) {
        self.coverage.resize(marked.len(), Coverage::Nothing);
        for id in (0..marked.len()).filter(|id| marked[*id]) {
            self.coverage[id] = self.coverage[id].max(coverage(id));
        }
    }

    /// Adds all that these nodes need.
    pub(crate) fn widen(&mut self, outline: &Outline, nodes: impl IntoIterator<Item = NodeId>) {
        if self.is_partial() {
            self.cover(&outline.upstream(nodes), |_| Coverage::Whole);
        }
    }

    fn cover_import(&mut self, outline: &Outline, address: &InstanceAddress) {
        let block = outline.find(&address.block());
        let coverage = |id| if Some(id) == block { Coverage::Named } else { Coverage::Whole };
        self.cover(&outline.upstream(block), coverage);
    }

    fn cover_targets(&mut self, outline: &Outline) {
        for target in self.targets.clone() {
            let named = |id: NodeId| mentions(&target, outline, id);
            let marked = outline.upstream((0..outline.nodes.len()).filter(|id| named(*id)));
            self.cover(&marked, |id| if named(id) { Coverage::Named } else { Coverage::Whole });
        }
    }

    fn cover_all_but_excluded(&mut self, outline: &Outline) {
        let excludes = self.excludes.clone();
        let named = |id| {
            outline.resource(id).is_some() && excludes.iter().any(|it| mentions(it, outline, id))
        };
        let wholly = |id| excludes.iter().any(|it| !has_keys(it) && mentions(it, outline, id));
        let dependent = outline.downstream(named);
        let kept =
            outline.resources().map(|(id, ..)| id).filter(|id| !dependent[*id] && !wholly(*id));
        let marked = outline.upstream(kept);
        self.cover(&marked, |id| if named(id) { Coverage::Named } else { Coverage::Whole });
    }

    /// A root output is evaluated if it depends on some resource, and only on covered ones. With
    /// `constants`, also if it depends on none.
    fn cover_outputs(&mut self, outline: &Outline, constants: bool) {
        let is_resource = |id| outline.resource(id).is_some();
        let fed = outline.downstream(is_resource);
        let starved = outline.downstream(|id| is_resource(id) && !self.covers(id));
        let outputs = outline.names(ModuleId::ROOT).outputs.values().copied();
        let marked =
            outline.upstream(outputs.filter(|id| (constants || fed[*id]) && !starved[*id]));
        self.cover(&marked, |_| Coverage::Named);
    }

    /// What is left when these nodes, and all that depend on them, wait for a later round.
    pub(crate) fn without(&self, outline: &Outline, waits: impl Fn(NodeId) -> bool) -> Self {
        let (follows, mut rest) = (outline.downstream(&waits), self.clone());
        rest.coverage.resize(follows.len(), Coverage::Whole);
        for id in (0..follows.len()).filter(|id| follows[*id] || waits(*id)) {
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

    /// Whether an instance of the block `id` is covered.
    pub(crate) fn covers_instance(&self, id: NodeId, address: &InstanceAddress) -> bool {
        match self.coverage.get(id) {
            Some(Coverage::Nothing) => false,
            Some(Coverage::Named) => self.names(address),
            Some(Coverage::Whole) | None => true,
        }
    }

    /// Whether the flags themselves let a run touch this address.
    pub(crate) fn names(&self, address: &InstanceAddress) -> bool {
        (self.targets.is_empty() || self.targets.iter().any(|it| it.contains(address)))
            && !self.excludes.iter().any(|it| it.contains(address))
    }
}

fn has_keys(target: &Target) -> bool {
    let keys = target.module.0.iter().map(|step| &step.key);
    keys.chain(target.resource.as_ref().map(|it| &it.1)).any(|key| *key != InstanceKey::None)
}

/// Whether the target names the node or a module around it, whatever its keys.
fn mentions(target: &Target, outline: &Outline, id: NodeId) -> bool {
    let node = &outline.nodes[id];
    let path = &outline.config[node.module].path;
    match (&target.resource, &node.kind) {
        (Some((named, _)), Kind::Resource(resource)) => {
            *named == resource.address.resource && target.module.path() == *path
        }
        (Some(_), _) => false,
        (None, _) => path.0.starts_with(&target.module.path().0),
    }
}
