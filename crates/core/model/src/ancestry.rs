//! The `dependencies` of objects far down a long chain.
//!
//! An object lists every block that it depends on, however indirectly, which makes the state of a
//! chain quadratic. So far down one it lists only the nearest, and a mark that says so. The rest
//! are found in the lists of those.

use std::collections::{HashMap, HashSet};

use crate::{BlockAddress, InstanceAddress, Resource, ResourceMode};

const MARK_TYPE: &str = "trueup_chain";
const MARK_NAME: &str = "continued";

/// The blocks' lists, to be followed in either direction.
#[derive(Default)]
pub struct DependencyIndex {
    numbers: HashMap<BlockAddress, usize>,
    nodes: Vec<Node>,
}

struct Node {
    address: BlockAddress,
    is_abridged: bool,
    dependencies: Vec<usize>,
    dependents: Vec<usize>,
}

impl DependencyIndex {
    /// It names no object, and OpenTofu passes over such an entry.
    pub fn mark() -> BlockAddress {
        let (type_name, name) = (MARK_TYPE.into(), MARK_NAME.into());
        let resource = Resource { mode: ResourceMode::Data, type_name, name };
        BlockAddress { module: Default::default(), resource }
    }

    pub fn is_abridged(list: &[BlockAddress]) -> bool {
        list.iter()
            .any(|it| &*it.resource.type_name == MARK_TYPE && &*it.resource.name == MARK_NAME)
    }

    /// `None` if every list is whole. A block may come with several.
    pub fn new<'a>(
        lists: impl Iterator<Item = (&'a InstanceAddress, &'a [BlockAddress])> + Clone,
    ) -> Option<Self> {
        lists.clone().find(|(_, list)| Self::is_abridged(list))?;
        let (mut ancestry, mut last) = (Self::default(), None);
        for (address, list) in lists {
            let own = ancestry.number(&address.block());
            if last.replace((own, list)) == Some((own, list)) {
                continue;
            }
            ancestry.nodes[own].is_abridged |= Self::is_abridged(list);
            for block in list {
                let other = ancestry.number(block);
                ancestry.nodes[own].dependencies.push(other);
                ancestry.nodes[other].dependents.push(own);
            }
        }
        Some(ancestry)
    }

    /// The same address, for as long as this lives.
    pub fn get(&self, block: &BlockAddress) -> Option<&BlockAddress> {
        Some(&self.nodes[*self.numbers.get(block)?].address)
    }

    /// Adds to the entries of some lists what those left out.
    pub fn complete(&self, blocks: &mut HashSet<BlockAddress>) {
        if blocks.contains(&Self::mark()) {
            let behind = self.walk(blocks.iter(), |node| &node.dependencies, |_| false);
            blocks.extend(behind.into_iter().map(|node| node.address.clone()));
        }
    }

    /// What an abridged block depends on, without looking past those at which to `stop`.
    pub fn behind(
        &self,
        block: &BlockAddress,
        stop: impl Fn(&BlockAddress) -> bool,
    ) -> impl Iterator<Item = &BlockAddress> {
        let start =
            self.numbers.get(block).filter(|at| self.nodes[**at].is_abridged).map(|_| block);
        self.walk(start, |node| &node.dependencies, stop).into_iter().map(|node| &node.address)
    }

    /// The abridged blocks that depend on one of `blocks`, without looking past those at which to
    /// `stop`.
    pub fn ahead<'a>(
        &self,
        blocks: impl IntoIterator<Item = &'a BlockAddress>,
        stop: impl Fn(&BlockAddress) -> bool,
    ) -> impl Iterator<Item = &BlockAddress> {
        let found = self.walk(blocks, |node| &node.dependents, stop).into_iter();
        found.filter(|node| node.is_abridged).map(|node| &node.address)
    }

    fn walk<'a>(
        &self,
        from: impl IntoIterator<Item = &'a BlockAddress>,
        next: impl Fn(&Node) -> &Vec<usize>,
        stop: impl Fn(&BlockAddress) -> bool,
    ) -> Vec<&Node> {
        let mut pending: Vec<usize> =
            from.into_iter().filter_map(|it| self.numbers.get(it).copied()).collect();
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        while let Some(at) = pending.pop() {
            for &other in next(&self.nodes[at]).iter().filter(|it| seen.insert(**it)) {
                found.push(&self.nodes[other]);
                pending.extend((!stop(&self.nodes[other].address)).then_some(other));
            }
        }
        found
    }

    fn number(&mut self, block: &BlockAddress) -> usize {
        if let Some(number) = self.numbers.get(block) {
            return *number;
        }
        let (address, (dependencies, dependents)) = (block.clone(), Default::default());
        self.numbers.insert(address.clone(), self.nodes.len());
        self.nodes.push(Node { address, is_abridged: false, dependencies, dependents });
        self.nodes.len() - 1
    }
}
