//! Follows `-target` and `-exclude` through a graph of dependencies. A plan, a destroy and an apply
//! each build a graph of their own, and all select from it by the same rules.

use trueup_model::{BlockAddress, InstanceAddress};

use super::flags::Flags;
use crate::config_graph::{ConfigGraph, NodeId, NodeKind};

#[derive(Default)]
pub(super) struct SelectionGraph<'a> {
    pub subjects: Vec<Subject<'a>>,
    /// For each node, the nodes that it depends on.
    pub needs: Vec<Vec<usize>>,
}

/// What a node stands for.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    Block(&'a BlockAddress),
    /// An object of this instance, or a step of its change.
    Object(&'a InstanceAddress),
    /// A root output, or a variable with validations. It is selected if it depends on at least one
    /// resource, and only on selected resources.
    Reported,
    /// Anything else. It is selected only if a selected node depends on it.
    Other,
}

impl<'a> SelectionGraph<'a> {
    /// A graph whose first nodes are those of `config`. The end of a module call depends on the
    /// module's `check` blocks, and there are no other edges yet.
    pub(super) fn with_nodes_of(config: &'a ConfigGraph) -> Self {
        let mut graph = Self::default();
        for node in &config.nodes {
            let module = &config.config[node.module];
            let id = graph.add(match &node.kind {
                NodeKind::Resource(resource) => Subject::Block(&resource.address),
                NodeKind::Output(_) if module.parent.is_none() => Subject::Reported,
                NodeKind::Variable(_) if config.is_validated(graph.needs.len()) => {
                    Subject::Reported
                }
                _ => Subject::Other,
            });
            if let NodeKind::Close(child) = node.kind {
                let inside = config.module(child).nodes.clone();
                graph.needs[id].extend(inside.filter(|it| config.is_check(*it)));
            }
        }
        graph
    }

    pub(super) fn add(&mut self, subject: Subject<'a>) -> usize {
        self.subjects.push(subject);
        self.needs.push(Vec::new());
        self.needs.len() - 1
    }

    /// Puts `node` between the start and the end of the call of the module that `address` is in, if
    /// the configuration still has that module.
    pub(super) fn enclose(&mut self, config: &ConfigGraph, address: &InstanceAddress, node: usize) {
        let Some(module) = config.config.node(&address.module.path()) else { return };
        self.needs[node].extend(config.module(module.id).expand);
        config.close_of(module.id).into_iter().for_each(|close| self.needs[close].push(node));
    }

    /// Marks the nodes that the flags select.
    pub(super) fn select(&self, flags: &Flags) -> Vec<bool> {
        let dependents = self.dependents();
        let is_resource =
            |node: &usize| matches!(self.subjects[*node], Subject::Block(_) | Subject::Object(_));
        let resources = || (0..self.needs.len()).filter(is_resource);
        let mut chosen: Vec<usize> = if flags.excludes {
            let excluded = self.excluded(flags, &dependents);
            resources().filter(|&node| !excluded[node]).collect()
        } else {
            resources().filter(|&node| self.is_named(node, flags)).collect()
        };
        let selected = self.upstream(chosen.iter().copied());
        let reads_any = reach(&dependents, resources());
        let reads_others = reach(&dependents, resources().filter(|&node| !selected[node]));
        chosen.extend((0..self.needs.len()).filter(|&node| {
            matches!(self.subjects[node], Subject::Reported)
                && reads_any[node]
                && !reads_others[node]
        }));
        self.upstream(chosen)
    }

    /// Marks the nodes in `from` and everything that they depend on.
    pub(super) fn upstream(&self, from: impl IntoIterator<Item = usize>) -> Vec<bool> {
        reach(&self.needs, from)
    }

    /// Marks the nodes in `from` and everything that depends on them.
    pub(super) fn downstream(&self, from: impl IntoIterator<Item = usize>) -> Vec<bool> {
        reach(&self.dependents(), from)
    }

    fn dependents(&self) -> Vec<Vec<usize>> {
        let mut dependents = vec![Vec::new(); self.needs.len()];
        for (node, needs) in self.needs.iter().enumerate() {
            needs.iter().for_each(|&needed| dependents[needed].push(node));
        }
        dependents
    }

    pub(super) fn is_named(&self, node: NodeId, flags: &Flags) -> bool {
        match self.subjects[node] {
            Subject::Block(block) => flags.name_part_of(block),
            Subject::Object(address) => flags.name(address),
            Subject::Reported | Subject::Other => false,
        }
    }

    /// Marks what the flags name, and what depends on anything that they name even in part. A block
    /// that is named in part does not exclude its own other instances.
    fn excluded(&self, flags: &Flags, dependents: &[Vec<usize>]) -> Vec<bool> {
        // A cause is a named block, or `None` for a named object. At most one cause of a node can
        // be its own block, so two are enough, and that keeps the cost linear.
        let mut causes: Vec<Vec<Option<&BlockAddress>>> = vec![Vec::new(); dependents.len()];
        let named = (0..dependents.len()).filter(|&node| self.is_named(node, flags));
        let mut pending: Vec<_> = named
            .map(|node| match self.subjects[node] {
                Subject::Block(block) => (node, Some(block)),
                _ => (node, None),
            })
            .collect();
        while let Some((node, cause)) = pending.pop() {
            for &dependent in &dependents[node] {
                if causes[dependent].len() < 2 && !causes[dependent].contains(&cause) {
                    causes[dependent].push(cause);
                    pending.push((dependent, cause));
                }
            }
        }
        let excluded = self.subjects.iter().zip(causes).map(|(subject, causes)| match *subject {
            Subject::Block(block) => flags.name_all_of(block) || !causes.is_empty(),
            Subject::Object(address) => {
                flags.name(address) || causes.iter().any(|it| *it != Some(&address.block()))
            }
            Subject::Reported | Subject::Other => false,
        });
        excluded.collect()
    }
}

fn reach(edges: &[Vec<usize>], from: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let (mut marked, mut pending) = (vec![false; edges.len()], Vec::from_iter(from));
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut marked[node], true) {
            pending.extend(&edges[node]);
        }
    }
    marked
}
