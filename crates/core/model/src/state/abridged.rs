//! Fills in the *abridged* lists of dependencies that an earlier release stored.
//!
//! An object with more than 128 links of a chain behind it named only the blocks within 8 links,
//! and a marker. The rest of its list is found by following the lists of those blocks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::State;
use crate::BlockAddress;

const MARKER: &str = "data.trueup_chain.continued";
/// A block within 8 links of an abridged list has at least this many dependencies.
const FEWEST_BEHIND_A_LINK: usize = 120;

type List = Arc<[BlockAddress]>;

impl State {
    /// Returns whether any list was abridged.
    pub fn fill_in_dependencies(&mut self) -> bool {
        let objects = || self.instances.values().flat_map(|it| it.objects());
        if !objects().any(|(_, object)| is_abridged(&object.dependencies)) {
            return false;
        }
        let lists = self.instances.iter_mut().flat_map(|(address, instance)| {
            let objects = instance.current.iter_mut().chain(instance.deposed.values_mut());
            objects.map(|object| (address.block(), &mut Arc::make_mut(object).dependencies))
        });
        fill_in(lists.collect());
        true
    }
}

pub(crate) fn is_abridged(list: &[BlockAddress]) -> bool {
    list.iter().any(|it| it.as_str() == MARKER)
}

/// Each list comes with the block of its object.
pub(crate) fn fill_in(lists: Vec<(BlockAddress, &mut List)>) {
    let graph = ListGraph::new(&lists);
    let mut filled = HashMap::<(BlockAddress, List), List>::new();
    for (block, list) in lists.into_iter().filter(|(_, list)| is_abridged(list)) {
        let whole = filled.entry((block, list.clone()));
        *list = whole.or_insert_with_key(|(block, list)| graph.whole_list(block, list)).clone();
    }
}

/// The blocks and their lists. Blocks are numbered in the order in which a list names them.
struct ListGraph {
    numbers: HashMap<BlockAddress, usize>,
    nodes: Vec<Node>,
}

struct Node {
    address: BlockAddress,
    is_abridged: bool,
    dependencies: Vec<usize>,
}

impl ListGraph {
    fn new(lists: &[(BlockAddress, &mut List)]) -> Self {
        let named = lists.iter().flat_map(|(block, list)| list.iter().chain([block]));
        let mut sorted = BTreeMap::new();
        sorted.extend(named.map(|it| (it.as_str(), it)));
        sorted.remove(MARKER);
        let numbers: HashMap<_, _> = sorted.values().map(|&it| it.clone()).zip(0..).collect();
        let unlisted = |address: &BlockAddress| Node {
            address: address.clone(),
            is_abridged: false,
            dependencies: Vec::new(),
        };
        let mut nodes: Vec<Node> = sorted.into_values().map(unlisted).collect();
        for (block, list) in lists {
            let Some(&own) = numbers.get(block) else { continue };
            nodes[own].is_abridged |= is_abridged(list);
            nodes[own].dependencies.extend(list.iter().filter_map(|it| numbers.get(it)));
        }
        for node in &mut nodes {
            node.dependencies.sort_unstable();
            node.dependencies.dedup();
        }
        let mut graph = Self { numbers, nodes };
        graph.rejoin_broken_chains();
        graph
    }

    /// If all the links that an abridged list names have left the state, nothing says what was
    /// behind them. A needless dependency only delays a delete, while a missing one misorders it,
    /// so the block is given the longest chains that do not depend on such a list.
    fn rejoin_broken_chains(&mut self) {
        let nodes = &self.nodes;
        let is_link = |&at: &usize| {
            nodes[at].is_abridged || nodes[at].dependencies.len() >= FEWEST_BEHIND_A_LINK
        };
        let is_broken = |node: &Node| node.is_abridged && !node.dependencies.iter().any(is_link);
        let broken: Vec<usize> = (0..nodes.len()).filter(|&at| is_broken(&nodes[at])).collect();
        if broken.is_empty() {
            return;
        }
        let length_if_intact = |at: usize| {
            let behind = self.behind(nodes[at].dependencies.clone());
            let is_intact = broken.iter().all(|&it| it != at && !behind[it]);
            is_intact.then(|| (at, behind.into_iter().filter(|it| *it).count()))
        };
        let intact: Vec<_> = (0..nodes.len()).filter_map(length_if_intact).collect();
        let longest = intact.iter().map(|(_, length)| *length).max().unwrap_or(0);
        let long = intact.iter().filter(|(_, length)| 2 * length >= longest).map(|(at, _)| *at);
        let long: Vec<usize> = long.collect();
        broken.into_iter().for_each(|at| self.nodes[at].dependencies.extend(&long));
    }

    fn whole_list(&self, block: &BlockAddress, list: &[BlockAddress]) -> List {
        let named = list.iter().chain([block]).filter_map(|it| self.numbers.get(it).copied());
        let blocks = self.nodes.iter().zip(self.behind(named.collect()));
        let found = blocks.filter(|(node, is_behind)| *is_behind && node.address != *block);
        found.map(|(node, _)| node.address.clone()).collect()
    }

    /// For each block, whether it is among `pending` or what those depend on.
    fn behind(&self, mut pending: Vec<usize>) -> Vec<bool> {
        let mut found = vec![false; self.nodes.len()];
        while let Some(at) = pending.pop() {
            if !std::mem::replace(&mut found[at], true) {
                pending.extend(self.nodes[at].dependencies.iter().filter(|&&it| !found[it]));
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn links(range: Range<usize>) -> Vec<BlockAddress> {
        range.map(|at| format!("t.c{at:03}").parse().unwrap()).collect()
    }

    /// Fills in a chain of 200 that lacks the links in `removed`, beside one unrelated block.
    fn filled(removed: Range<usize>) -> BTreeMap<String, List> {
        let stored = |at: usize| match at {
            ..=128 => links(0..at),
            _ => [vec![MARKER.parse().unwrap()], links(at - 8..at)].concat(),
        };
        let kept = links(0..200).into_iter().enumerate().filter(|(at, _)| !removed.contains(at));
        let mut lists: Vec<(_, List)> = kept.map(|(at, it)| (it, stored(at).into())).collect();
        lists.push(("t.unrelated".parse().unwrap(), List::default()));
        fill_in(lists.iter_mut().map(|(block, list)| (block.clone(), list)).collect());
        lists.into_iter().map(|(block, list)| (block.to_string(), list)).collect()
    }

    #[test]
    fn a_chain_is_filled_in_exactly_even_if_a_few_links_are_gone() {
        for removed in [0..0, 150..157, 3..40] {
            for (name, list) in filled(removed) {
                let at = name["t.c".len()..].parse().unwrap_or(0);
                assert_eq!(*list, links(0..at), "{name}");
            }
        }
    }

    #[test]
    fn a_broken_chain_is_joined_to_what_is_left_of_it() {
        assert_eq!(*filled(135..147)["t.c199"], [links(0..135), links(139..199)].concat());
        assert_eq!(*filled(20..190)["t.c190"], [links(0..20), links(182..190)].concat());
    }
}
