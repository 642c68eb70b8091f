//! Finds what a new `depends_on` would change besides the order that it is meant to add.

use std::collections::{BTreeSet, HashMap};

use trueup_eval::{DeferrableRead, DependencyGraph, VertexKind};

use crate::order::OrderPair;

/// The effect of a new edge: each vertex in `waiting` will wait for each vertex in `awaited`.
pub(crate) struct NewWaits {
    pub waiting: BTreeSet<usize>,
    pub awaited: BTreeSet<usize>,
}

pub(crate) struct SideEffects<'a> {
    dependencies: &'a DependencyGraph,
    /// The data sources that can be deferred, by the vertices whose dependencies decide that.
    reads: HashMap<usize, Vec<&'a DeferrableRead>>,
    /// For each block that should go first, the blocks that should wait for it.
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

    /// Records an order that no later edge may reverse.
    pub(crate) fn protect(&mut self, pair: OrderPair) {
        self.followers.entry(pair.first).or_default().push(pair.then);
    }

    /// Returns a clause that describes the first harm that the edge would do.
    pub(crate) fn of(&self, waits: &NewWaits) -> Option<String> {
        (self.spreads_create_before_destroy(waits))
            .or_else(|| self.defers_read(waits))
            .or_else(|| self.reverses_order(waits))
    }

    /// `create_before_destroy` spreads from a block to everything that it depends on.
    fn spreads_create_before_destroy(&self, waits: &NewWaits) -> Option<String> {
        let find = |among: &BTreeSet<usize>, create_before_destroy| {
            let kind = VertexKind::Managed { create_before_destroy };
            among.iter().copied().find(|it| self.dependencies.vertices[*it].kind == kind)
        };
        let name = self.name(find(&waits.waiting, true).and(find(&waits.awaited, false))?);
        Some(format!(
            "create_before_destroy would spread to {name}, whose old and new objects may not be able to exist together"
        ))
    }

    fn defers_read(&self, waits: &NewWaits) -> Option<String> {
        let is_managed = |it: &&usize| {
            matches!(self.dependencies.vertices[**it].kind, VertexKind::Managed { .. })
        };
        let mut reads = waits.waiting.iter().filter_map(|it| self.reads.get(it)).flatten();
        reads.find_map(|read| {
            let mut managed = waits.awaited.iter().filter(is_managed);
            let cause = managed.find(|it| read.deferred_by.binary_search(it).is_err())?;
            Some(format!(
                "reading {} would be put off until the apply whenever {} changes, which can break a count or force a replacement",
                self.name(read.vertex),
                self.name(*cause)
            ))
        })
    }

    /// A protected pair races under OpenTofu, and trueup orders it. The edge would force the wrong
    /// order under both.
    fn reverses_order(&self, waits: &NewWaits) -> Option<String> {
        waits.waiting.iter().find_map(|first| {
            let then = self.followers.get(first)?.iter().find(|it| waits.awaited.contains(it))?;
            let [first, then] = [first, then].map(|it| self.name(*it));
            Some(format!("{first} would then always come after {then}, which needs it to go first"))
        })
    }

    fn name(&self, vertex: usize) -> &str {
        &self.dependencies.vertices[vertex].name
    }
}
