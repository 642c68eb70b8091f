//! Edges from the program: references, written order, and the two halves of a replacement.

use std::collections::HashMap;

use trueup_model::plan::{EdgeCause, Step};
use trueup_model::{Action, Barrier, BarrierEdges, InstanceAddress};

use super::{Halves, Layout, Link};

/// The barriers of one junction, each absent if it would be empty.
#[derive(Clone, Copy)]
struct Barriers {
    everything: Option<usize>,
    /// Only what was ordered in writing on the way, which stays when the other is cut.
    written: Option<usize>,
}

impl Layout<'_> {
    pub(super) fn add_references(&mut self, junctions: &[BarrierEdges]) {
        let barriers = self.add_junctions(junctions, |halves| halves.value);
        let of = |junction: Option<Barrier>| barriers.get(junction?.0 as usize).copied();
        // A policy's interim document gives all that its final one does, so it satisfies a
        // `depends_on`. The wait for the final one stays, as an edge that may be cut.
        let is_any_widened = self.nodes.iter().any(|halves| halves.widening.is_some());
        let after_first_writes = is_any_widened
            .then(|| self.add_junctions(junctions, |halves| halves.widening.or(halves.value)));
        for (entry, halves) in self.entries.iter().zip(self.nodes.clone()) {
            let change = &entry.decision.change;
            let settings = of(entry.provider_after).and_then(|it| it.everything);
            for node in [halves.value, halves.removal, halves.widening].into_iter().flatten() {
                let calls_provider =
                    !matches!(self.operations[node].step, Step::Keep | Step::Forget);
                let link =
                    Link { may_be_idle: !calls_provider, ..Link::firm(EdgeCause::Referenced) };
                settings.into_iter().for_each(|from| self.graph.connect(from, node, link));
            }
            let Some(node) = halves.value else { continue };
            let junction = entry.wanted.as_ref().and_then(|wanted| wanted.after);
            if let Some((junction, after)) = junction.zip(of(junction)) {
                // A data source would see the interim document.
                let written = match after_first_writes.as_ref() {
                    Some(all) if change.action != Action::Read => all[junction.0 as usize].written,
                    _ => after.written,
                };
                let may_be_idle = !change.lifecycle.keeps_all_edges;
                let referenced = Link { may_be_idle, ..Link::firm(EdgeCause::Referenced) };
                let edges =
                    [(after.everything, referenced), (written, Link::firm(EdgeCause::Written))];
                for reader in halves.widening.into_iter().chain([node]) {
                    for (from, link) in edges {
                        from.into_iter().for_each(|from| self.graph.connect(from, reader, link));
                    }
                }
            }
            if let Some(widening) = halves.widening {
                self.graph.connect(widening, node, Link::firm(EdgeCause::Replacement));
            }
            if let Some(removal) = halves.removal {
                let creates_first = change.action == Action::CreateThenDelete
                    || change.adjustments.recheck.is_some();
                let (first, second) = if creates_first { (node, removal) } else { (removal, node) };
                self.graph.connect(first, second, Link::firm(EdgeCause::Replacement));
            }
        }
    }

    /// `node_of` picks the node that stands for an instance. A junction names only earlier ones, so
    /// one pass does.
    fn add_junctions(
        &mut self,
        junctions: &[BarrierEdges],
        node_of: fn(&Halves) -> Option<usize>,
    ) -> Vec<Barriers> {
        let addresses = self.entries.iter().map(|entry| &entry.decision.change.address.instance);
        let values = addresses
            .zip(&self.nodes)
            .filter_map(|(address, halves)| Some((address, node_of(halves)?)));
        let values: HashMap<&InstanceAddress, usize> = values.collect();
        let mut barriers: Vec<Barriers> = Vec::with_capacity(junctions.len());
        for waits in junctions {
            let behind =
                |junctions: &[Barrier], pick: fn(&Barriers) -> Option<usize>| -> Vec<usize> {
                    junctions.iter().filter_map(|it| pick(barriers.get(it.0 as usize)?)).collect()
                };
            let ordered = behind(&waits.written, |it| it.everything);
            let instances =
                waits.instances.iter().filter_map(|address| values.get(address).copied()).collect();
            let everything =
                [instances, behind(&waits.referenced, |it| it.everything), ordered.clone()]
                    .concat();
            let written = [ordered, behind(&waits.referenced, |it| it.written)].concat();
            barriers.push(Barriers {
                everything: self.gather(everything),
                written: self.gather(written),
            });
        }
        barriers
    }

    /// One node that stands for all of `nodes`.
    pub(super) fn gather(&mut self, mut nodes: Vec<usize>) -> Option<usize> {
        nodes.sort_unstable();
        nodes.dedup();
        match nodes[..] {
            [] => None,
            [only] => Some(only),
            _ => Some(self.graph.add_barrier(nodes.into_iter().map(|node| (node, Link::GATHERED)))),
        }
    }
}
