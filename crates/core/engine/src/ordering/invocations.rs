//! The edges between a change and the actions that it triggers.
//!
//! The invocations for one event run one after another, and form a *chain*. A chain that goes before
//! a step waits for all that the step waits for. Whatever waits for a step also waits for the chain
//! that follows it, unless the chain itself needs that.

use std::collections::BTreeMap;

use trueup_diagnostic::Diagnostic;
use trueup_graph::{Batching, Strength};
use trueup_model::plan::{EdgeCause, Step};

use super::{EdgeLabel, GraphBuilder};

const TRIGGERED: EdgeLabel = EdgeLabel::firm(EdgeCause::Triggered);

/// The nodes of each chain, by the node of its step and by whether it goes before that step.
pub(super) type Chains = BTreeMap<(usize, bool), Vec<usize>>;

impl GraphBuilder<'_> {
    /// Puts each chain before or after its step. The step must have its other edges already.
    pub(super) fn add_chains(&mut self) -> Chains {
        let mut chains = Chains::new();
        for (entry, own) in self.entries.iter().zip(&self.nodes) {
            let Some((invocation, caller)) = entry.as_invocation().zip(entry.caller()) else {
                continue;
            };
            let step = match invocation.is_for_destroy() {
                true => self.delete_of(caller),
                false => self.write_of(caller),
            };
            if let Some((step, node)) = step.zip(own.value) {
                chains.entry((step, invocation.precedes_change())).or_default().push(node);
            }
        }
        for (&(step, goes_before), chain) in &chains {
            let (first, last) = (chain[0], chain[chain.len() - 1]);
            chain.windows(2).for_each(|pair| self.graph.connect(pair[0], pair[1], TRIGGERED));
            if !goes_before {
                self.graph.connect(step, first, TRIGGERED);
                continue;
            }
            // A widened policy changes with its interim write.
            let widening = self.nodes[self.operations[step].change].widening;
            let step = widening.unwrap_or(step);
            let may_cut = !self.change_at(first).lifecycle.keeps_all_edges;
            for (from, label) in self.graph.edges_into(step).to_vec() {
                let may_be_idle = label.may_be_idle && may_cut;
                self.graph.connect(from, first, EdgeLabel { may_be_idle, ..label });
            }
            self.graph.connect(last, step, TRIGGERED);
        }
        chains
    }

    /// Makes whatever waits for a step wait for the chain after it too. The graph must have no cycle.
    pub(super) fn await_chains(&mut self, chains: &Chains) -> Result<(), Diagnostic> {
        let after = chains.iter().filter(|((_, goes_before), _)| !goes_before);
        let last_nodes: Vec<_> = after.filter_map(|(key, it)| Some((key.0, *it.last()?))).collect();
        if last_nodes.is_empty() {
            return Ok(());
        }
        // For a step, the end of its chain. For a barrier, the ends of the chains behind it. A barrier
        // waits only for earlier nodes, so one pass finds them all.
        let mut ends = vec![None; self.graph.node_count()];
        last_nodes.into_iter().for_each(|(step, last)| ends[step] = Some(last));
        for barrier in self.operations.len()..ends.len() {
            let behind = self.graph.edges_into(barrier).iter().filter_map(|(from, _)| ends[*from]);
            ends[barrier] = self.gather(behind.collect());
        }
        for node in 0..self.operations.len() {
            // Such an invocation would wait for itself, and for those of its caller's siblings.
            if self.follows_block_that_it_reads(node) {
                continue;
            }
            for (from, label) in self.graph.edges_into(node).to_vec() {
                let end = ends[from].filter(|_| label.cause != EdgeCause::Triggered);
                self.connect(end, node, EdgeLabel { awaits_chain: true, ..label });
            }
        }
        let strength =
            |label: &EdgeLabel| if label.awaits_chain { Strength::Soft } else { Strength::Firm };
        self.break_cycles(Batching::OneAtATime, strength).map(drop)
    }

    fn follows_block_that_it_reads(&self, node: usize) -> bool {
        let entry = self.entries[self.operations[node].change].invocation.as_ref();
        entry.is_some_and(|it| it.depends_on_caller && it.planned.invocation.follows_change())
    }

    /// Whether `node` is an invocation that goes before a change of `entry`. It then reads the
    /// planned value of that entry, and cannot wait for the final one.
    pub(super) fn is_invoked_before(&self, node: usize, entry: usize) -> bool {
        let own = &self.entries[self.operations[node].change];
        self.operations[node].step == Step::Invoke
            && own.caller() == Some(entry)
            && own.as_invocation().is_some_and(|it| it.precedes_change())
    }
}
