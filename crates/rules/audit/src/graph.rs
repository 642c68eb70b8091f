//! The dependency graph as OpenTofu or Pulumi sees it, without the edges that rules add.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};

/// For each vertex, the vertices that it waits for.
#[derive(Clone)]
pub(crate) struct WaitGraph(pub Vec<Vec<usize>>);

impl WaitGraph {
    /// A shortest path from `waiter` to `target`, including both.
    pub(crate) fn chain(&self, waiter: usize, target: usize) -> Option<Vec<usize>> {
        let (mut readers, mut pending) =
            (HashMap::from([(waiter, None)]), VecDeque::from([waiter]));
        while let Some(at) = pending.pop_front() {
            if at == target {
                let mut chain = Vec::from_iter(std::iter::successors(Some(at), |it| readers[it]));
                chain.reverse();
                return Some(chain);
            }
            for &need in &self.0[at] {
                if let Entry::Vacant(slot) = readers.entry(need) {
                    slot.insert(Some(at));
                    pending.push_back(need);
                }
            }
        }
        None
    }

    /// Reverses the edges, so that each vertex lists the vertices that wait for it.
    pub(crate) fn reversed(&self) -> Self {
        let mut waiters = vec![Vec::new(); self.0.len()];
        for (waiter, needs) in self.0.iter().enumerate() {
            needs.iter().for_each(|need| waiters[*need].push(waiter));
        }
        Self(waiters)
    }

    pub(crate) fn waits(&self, waiter: usize, target: usize) -> bool {
        self.chain(waiter, target).is_some()
    }

    /// Yields `from` and every vertex that it waits for, directly or not.
    pub(crate) fn upstream(&self, from: usize) -> impl Iterator<Item = usize> {
        let (mut seen, mut pending) = (HashSet::from([from]), vec![from]);
        std::iter::from_fn(move || {
            let at = pending.pop()?;
            pending.extend(self.0[at].iter().filter(|it| seen.insert(**it)));
            Some(at)
        })
    }
}
