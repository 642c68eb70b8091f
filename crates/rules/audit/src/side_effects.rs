//! What a new `depends_on` would change besides the order that it is for.

use std::collections::{BTreeSet, HashMap};

use trueup_eval::{DeferrableRead, DependencyGraph, VertexKind};

use crate::order::Pair;

/// The two sides of a new edge. Each vertex of `waiting` comes to wait for each of `awaited`.
pub(crate) struct Reach {
    pub waiting: BTreeSet<usize>,
    pub awaited: BTreeSet<usize>,
}

pub(crate) struct SideEffects<'a> {
    dependencies: &'a DependencyGraph,
    /// By the vertices that they watch.
    reads: HashMap<usize, Vec<&'a DeferrableRead>>,
    /// For a block that should go first, those that should wait for it.
    followers: HashMap<usize, Vec<usize>>,
}

impl<'a> SideEffects<'a> {
    pub(crate) fn new(dependencies: &'a DependencyGraph) -> Self {
        let mut reads = HashMap::<_, Vec<_>>::new();
        for read in &dependencies.reads {
            read.watched.iter().for_each(|vertex| reads.entry(*vertex).or_default().push(read));
        }
        Self { dependencies, reads, followers: HashMap::new() }
    }

    /// From now on, no edge may reverse this order.
    pub(crate) fn protect(&mut self, pair: Pair) {
        self.followers.entry(pair.first).or_default().push(pair.then);
    }

    /// The first harm that the edge would do, as a clause.
    pub(crate) fn of(&self, reach: &Reach) -> Option<String> {
        (self.spreads_create_first(reach))
            .or_else(|| self.puts_off_read(reach))
            .or_else(|| self.reverses_order(reach))
    }

    /// `create_before_destroy` passes from a block to all that it waits for.
    fn spreads_create_first(&self, reach: &Reach) -> Option<String> {
        let find = |among: &BTreeSet<usize>, create_before_destroy| {
            let kind = VertexKind::Managed { create_before_destroy };
            among.iter().copied().find(|it| self.dependencies.vertices[*it].kind == kind)
        };
        let name = self.name(find(&reach.waiting, true).and(find(&reach.awaited, false))?);
        Some(format!("create_before_destroy would spread to {name}, which may not bear it"))
    }

    fn puts_off_read(&self, reach: &Reach) -> Option<String> {
        let is_managed = |it: &&usize| {
            matches!(self.dependencies.vertices[**it].kind, VertexKind::Managed { .. })
        };
        let mut reads = reach.waiting.iter().filter_map(|it| self.reads.get(it)).flatten();
        reads.find_map(|read| {
            let mut managed = reach.awaited.iter().filter(is_managed);
            let cause = managed.find(|it| read.deferred_by.binary_search(it).is_err())?;
            Some(format!(
                "reading {} would be put off until the apply whenever {} changes, which can break a count or force a replacement",
                self.name(read.vertex),
                self.name(*cause)
            ))
        })
    }

    /// Such a pair races under OpenTofu and is ordered by trueup. The edge would make it wrong in both.
    fn reverses_order(&self, reach: &Reach) -> Option<String> {
        reach.waiting.iter().find_map(|first| {
            let then = self.followers.get(first)?.iter().find(|it| reach.awaited.contains(it))?;
            let [first, then] = [first, then].map(|it| self.name(*it));
            Some(format!("{first} would then always come after {then}, which needs it to go first"))
        })
    }

    fn name(&self, vertex: usize) -> &str {
        &self.dependencies.vertices[vertex].name
    }
}
