//! The edges that come from the program: references, `depends_on`, and the order of the two steps
//! of one change.

use std::collections::HashMap;

use trueup_model::plan::EdgeCause;
use trueup_model::{Action, Barrier, BarrierEdges, InstanceAddress};

use super::{EdgeLabel, EntryNodes, GraphBuilder};

/// The graph nodes for one of the program's barriers. Each is `None` if it would wait for nothing.
#[derive(Clone, Copy)]
struct BarrierNodes {
    everything: Option<usize>,
    /// Only the part that is behind a `depends_on`. It stays when the edge from `everything` is cut.
    written: Option<usize>,
}

impl GraphBuilder<'_> {
    pub(super) fn add_references(&mut self, barriers: &[BarrierEdges]) {
        let after_last_writes = self.add_barriers(barriers, |own| own.value);
        let nodes_of = |it: Option<Barrier>| after_last_writes.get(it?.0 as usize).copied();
        // A widened policy's interim document allows everything that its final one does, so it
        // satisfies a `depends_on`. The wait for the final one remains, as an edge that may be cut.
        let is_any_widened = self.nodes.iter().any(|own| own.widening.is_some());
        let after_first_writes =
            is_any_widened.then(|| self.add_barriers(barriers, |own| own.widening.or(own.value)));
        let referenced = |may_be_idle| EdgeLabel::new(EdgeCause::Referenced, may_be_idle);
        for (entry, own) in self.entries.iter().zip(self.nodes.clone()) {
            let change = entry.change();
            let settings = nodes_of(entry.provider_after).and_then(|it| it.everything);
            for node in [own.value, own.removal, own.widening].into_iter().flatten() {
                let label = referenced(!self.operations[node].step.calls_provider());
                self.connect(settings, node, label);
            }
            let Some(node) = own.value else { continue };
            let barrier = entry.declaration.as_ref().and_then(|it| it.after);
            if let Some((Barrier(at), after)) = barrier.zip(nodes_of(barrier)) {
                // A data source waits for the final document, or it would read the interim one.
                let written = match after_first_writes.as_ref() {
                    Some(all) if change.action != Action::Read => all[at as usize].written,
                    _ => after.written,
                };
                let label = referenced(!change.lifecycle.keeps_all_edges);
                for reader in own.widening.into_iter().chain([node]) {
                    self.connect(after.everything, reader, label);
                    self.connect(written, reader, EdgeLabel::firm(EdgeCause::Written));
                }
            }
            let same_change = EdgeLabel::firm(EdgeCause::Replacement);
            self.connect(own.widening, node, same_change);
            if let Some(removal) = own.removal {
                let creates_first = change.action == Action::CreateThenDelete
                    || change.adjustments.recheck.is_some();
                let (first, second) = if creates_first { (node, removal) } else { (removal, node) };
                self.graph.connect(first, second, same_change);
            }
        }
    }

    /// Adds nodes for the program's barriers. `node_of` picks the node that stands for an instance.
    /// A barrier refers only to earlier ones, so a single pass is enough.
    fn add_barriers(
        &mut self,
        barriers: &[BarrierEdges],
        node_of: fn(&EntryNodes) -> Option<usize>,
    ) -> Vec<BarrierNodes> {
        let addresses = self.entries.iter().map(|entry| &entry.change().address.instance);
        let values = addresses.zip(&self.nodes).filter_map(|(at, own)| Some((at, node_of(own)?)));
        let values: HashMap<&InstanceAddress, usize> = values.collect();
        let mut added: Vec<BarrierNodes> = Vec::with_capacity(barriers.len());
        for BarrierEdges { instances, referenced, written, incidental } in barriers {
            let behind = |list: &[Barrier], pick: fn(&BarrierNodes) -> Option<usize>| -> Vec<_> {
                list.iter().filter_map(|it| pick(added.get(it.0 as usize)?)).collect()
            };
            let ordered = behind(written, |it| it.everything);
            let instances = instances.iter().filter_map(|it| values.get(it).copied()).collect();
            let others = [referenced, incidental].map(|list| behind(list, |it| it.everything));
            let all = [instances, others.concat(), ordered.clone()].concat();
            let written = [ordered, behind(referenced, |it| it.written)].concat();
            let (everything, written) = (self.gather(all), self.gather(written));
            added.push(BarrierNodes { everything, written });
        }
        added
    }
}
