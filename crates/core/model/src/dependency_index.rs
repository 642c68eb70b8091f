//! Abridged lists of dependencies, for objects far down a long chain.
//!
//! In the state, an object lists every block that it depends on, however indirectly, so the state
//! of a long chain would grow quadratically. Far down such a chain, an object therefore lists only
//! its nearest dependencies, and a marker to say that the list is *abridged*. The others are found
//! by following the lists of those dependencies.

use std::collections::{HashMap, HashSet};

use crate::{BlockAddress, InstanceAddress, Resource, ResourceMode};

const MARK_TYPE: &str = "trueup_chain";
const MARK_NAME: &str = "continued";

/// The graph that the blocks' lists of dependencies form. It can be followed in either direction.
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
    /// The marker in an abridged list. It is the address of no real block, and OpenTofu ignores
    /// such an entry.
    pub fn mark() -> BlockAddress {
        let (type_name, name) = (MARK_TYPE.into(), MARK_NAME.into());
        let resource = Resource { mode: ResourceMode::Data, type_name, name };
        BlockAddress { module: Default::default(), resource }
    }

    pub fn is_abridged(list: &[BlockAddress]) -> bool {
        list.iter()
            .any(|it| &*it.resource.type_name == MARK_TYPE && &*it.resource.name == MARK_NAME)
    }

    /// Returns `None` if no list is abridged. A block may have several lists, one for each of its
    /// objects.
    pub fn new<'a>(
        lists: impl Iterator<Item = (&'a InstanceAddress, &'a [BlockAddress])> + Clone,
    ) -> Option<Self> {
        lists.clone().find(|(_, list)| Self::is_abridged(list))?;
        let (mut index, mut last) = (Self::default(), None);
        for (address, list) in lists {
            let own = index.number(&address.block());
            if last.replace((own, list)) == Some((own, list)) {
                continue;
            }
            index.nodes[own].is_abridged |= Self::is_abridged(list);
            for block in list {
                let other = index.number(block);
                index.nodes[own].dependencies.push(other);
                index.nodes[other].dependents.push(own);
            }
        }
        Some(index)
    }

    /// The index's own copy of an address, which can be borrowed for as long as the index lives.
    pub fn get(&self, block: &BlockAddress) -> Option<&BlockAddress> {
        Some(&self.nodes[*self.numbers.get(block)?].address)
    }

    /// `blocks` holds the entries of some lists. If one of those was abridged, this adds what it
    /// left out.
    pub fn complete(&self, blocks: &mut HashSet<BlockAddress>) {
        if blocks.contains(&Self::mark()) {
            let behind = self.walk(blocks.iter(), |node| &node.dependencies, |_| false);
            blocks.extend(behind.into_iter().map(|node| node.address.clone()));
        }
    }

    /// If `block` has an abridged list, everything that it depends on. The search does not go past
    /// a block for which `stop` is true.
    pub fn behind(
        &self,
        block: &BlockAddress,
        stop: impl Fn(&BlockAddress) -> bool,
    ) -> impl Iterator<Item = &BlockAddress> {
        let start =
            self.numbers.get(block).filter(|at| self.nodes[**at].is_abridged).map(|_| block);
        self.walk(start, |node| &node.dependencies, stop).into_iter().map(|node| &node.address)
    }

    /// The blocks with abridged lists that depend on one of `blocks`. The search does not go past a
    /// block for which `stop` is true.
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
