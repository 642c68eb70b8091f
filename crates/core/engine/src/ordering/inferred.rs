//! Adds the edges that rules infer, and breaks the cycles that they cause.
//!
//! First, an inferred edge is dropped if it forms a cycle with edges that are really needed. Then
//! idle edges are cut wherever a cycle remains. An edge that is on no cycle is never touched.

use std::collections::BTreeSet;

use trueup_diagnostic::Diagnostic;
use trueup_graph::{Batching, DroppedEdge, Strength};
use trueup_model::plan::{EdgeCause, Inferred, OrderChanges, Step};
use trueup_model::rules::{self, Advice, Purpose, SubjectStep};
use trueup_model::{Action, Rules};

use super::{EdgeLabel, GraphBuilder};

/// Orders that references already imply are left out of the plan. That test is quadratic, so it is
/// skipped for an order with more steps than this.
const IMPLIED_LIMIT: usize = 4;

impl GraphBuilder<'_> {
    pub(super) fn add_inferred(
        &mut self,
        advice: &Advice,
        rules: &dyn Rules,
    ) -> Result<OrderChanges, Diagnostic> {
        let mut inferred = Vec::new();
        // An unknown name may match several objects, for all of which a rule gives the same order.
        let mut seen = BTreeSet::new();
        for advised in
            advice.orders.iter().filter(|it| seen.insert((&it.rule, &it.first, &it.then)))
        {
            inferred.extend(self.connect_order(advised, inferred.len(), rules));
        }
        if inferred.is_empty() {
            return Ok(OrderChanges::default());
        }
        let idle_despite_data = self.pin_needed_edges(rules);
        let dropped = self.drop_true_cycles(&inferred)?;
        let idle_is_soft =
            |label: &EdgeLabel| if label.may_be_idle { Strength::Soft } else { Strength::Firm };
        let cuts = self.break_cycles(Batching::AllAtOnce, idle_is_soft)?;
        Ok(OrderChanges {
            dropped: self.describe_dropped(&dropped, &inferred, advice),
            cuts: self.describe_cuts(cuts, &idle_despite_data),
            widened: self.describe_widened(advice, &inferred),
            inferred,
            created_first: Vec::new(),
        })
    }

    fn connect_order(
        &mut self,
        advised: &rules::Order,
        position: usize,
        rules: &dyn Rules,
    ) -> Option<Inferred> {
        let (mut first, mut then) =
            (self.performed_nodes(&advised.first), self.performed_nodes(&advised.then));
        then.retain(|node| first.binary_search(node).is_err());
        if advised.settle.is_zero() && first.len() <= IMPLIED_LIMIT {
            then.retain(|&to| !first.iter().all(|&from| self.is_implied(from, to, rules)));
        }
        if advised.settle.is_zero() && then.len() <= IMPLIED_LIMIT {
            first.retain(|&from| !then.iter().all(|&to| self.is_implied(from, to, rules)));
        }
        let from = (!then.is_empty()).then(|| self.gather(first.clone()))??;
        for &to in &then {
            self.graph.connect(from, to, EdgeLabel::firm(EdgeCause::Inferred(position)));
        }
        // The invocations of one action all have the same description.
        let describe = |nodes: Vec<usize>| {
            let mut actions = BTreeSet::new();
            let steps = nodes.into_iter().map(|it| self.describe(it));
            steps
                .filter(|it| it.step != Step::Invoke || actions.insert(it.address.clone()))
                .collect()
        };
        Some(Inferred {
            rule: advised.rule.clone(),
            reason: advised.reason.clone(),
            purpose: advised.purpose,
            first: describe(first),
            then: describe(then),
            settle: advised.settle,
        })
    }

    /// Whether an edge that is never cut already puts `from` before `to`.
    fn is_implied(&self, from: usize, to: usize, rules: &dyn Rules) -> bool {
        let (from, to) = (self.operations[from], self.operations[to]);
        let (earlier, later) = (&self.entries[from.change], &self.entries[to.change]);
        match (from.step, to.step) {
            (Step::Create, Step::Delete) if from.change == to.change => {
                earlier.change().action == Action::CreateThenDelete
            }
            (Step::Delete, Step::Delete) => {
                let [earlier_at, later_at] = [earlier, later].map(|it| &it.change().address);
                let (block, module) = (later_at.instance.block(), &later_at.instance.module);
                let meets = block.module != earlier_at.instance.module.path()
                    || *module == earlier_at.instance.module;
                meets && earlier.dependencies().contains(&block)
            }
            (Step::Create, Step::Create | Step::Update | Step::Read | Step::Invoke) => {
                let [target, reader] =
                    [earlier, later].map(|it| &it.change().address.instance.resource);
                let pair = earlier.declaration.as_ref().zip(later.declaration.as_ref());
                pair.is_some_and(|(earlier, later)| {
                    let needed = match rules.takes_only_name(reader, target) {
                        Some(_) => later.config.awaited_origins(),
                        None => later.config.deep_marks().origins,
                    };
                    needed.to_set().contains(&earlier.origin)
                })
            }
            _ => false,
        }
    }

    /// The nodes of those steps that this plan performs, sorted.
    fn performed_nodes(&self, steps: &[SubjectStep]) -> Vec<usize> {
        let action = |entry: usize| self.entries[entry].change().action;
        let node = |step: &SubjectStep| match *step {
            _ if self.entries[step.subject()].invocation.is_some() => {
                self.nodes[step.subject()].value
            }
            SubjectStep::Write(entry) if action(entry) == Action::Read => self.nodes[entry].value,
            SubjectStep::Write(entry) => self.nodes[entry].widening.or(self.write_of(entry)),
            SubjectStep::Narrow(entry) => self.nodes[entry].widening.and(self.write_of(entry)),
            SubjectStep::Retire(entry) if action(entry) == Action::DeleteThenCreate => None,
            SubjectStep::Delete(entry) | SubjectStep::Retire(entry) => self.delete_of(entry),
        };
        let mut nodes: Vec<usize> = steps.iter().filter_map(node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    /// Drops the inferred edges that are on cycles of needed edges. It goes through the purposes
    /// from the most important, so that an edge never gives way to a less important one.
    fn drop_true_cycles(
        &mut self,
        inferred: &[Inferred],
    ) -> Result<Vec<DroppedEdge<EdgeLabel>>, Diagnostic> {
        let mut dropped = Vec::new();
        for purpose in inferred.iter().map(|it| it.purpose).collect::<BTreeSet<Purpose>>() {
            dropped.extend(self.break_cycles(Batching::OneAtATime, |label| match label.cause {
                EdgeCause::Inferred(at) if inferred[at].purpose == purpose => Strength::Soft,
                EdgeCause::Inferred(at) if inferred[at].purpose > purpose => Strength::Ignored,
                _ if label.may_be_idle => Strength::Ignored,
                _ => Strength::Firm,
            })?);
        }
        Ok(dropped)
    }

    /// If a restriction of access could not be put before the grant that it should precede, it must
    /// at least not wait for any consumer. Removes those waits from `advice`, and returns the
    /// entries that had one.
    pub(super) fn stop_holding_overtaken_restrictions(
        &self,
        advice: &mut Advice,
        order: &OrderChanges,
    ) -> BTreeSet<usize> {
        let broken: BTreeSet<usize> = order.dropped.iter().map(|it| it.inferred).collect();
        let broken = broken.into_iter().map(|at| &order.inferred[at]);
        let broken = broken.filter(|it| it.purpose == Purpose::Restriction);
        let overtaken: BTreeSet<_> =
            broken.flat_map(|it| &it.first).map(|it| &it.address).collect();
        let mut held = BTreeSet::new();
        for advised in advice.orders.iter_mut().filter(|it| it.purpose == Purpose::Withdrawal) {
            let is_overtaken = |step: &mut SubjectStep| {
                overtaken.contains(&self.entries[step.subject()].change().address)
            };
            held.extend(advised.then.extract_if(.., is_overtaken).map(SubjectStep::subject));
        }
        held
    }

    /// The widened entries whose final write cannot wait for its consumers, so that an interim
    /// write would be of no use.
    pub(super) fn useless_widenings(
        &self,
        advice: &Advice,
        order: &OrderChanges,
    ) -> BTreeSet<usize> {
        let withdrawals = order.dropped.iter().filter(|it| it.consumer.step == Step::Update);
        let undelayed: BTreeSet<_> = withdrawals
            .filter(|it| order.inferred[it.inferred].purpose == Purpose::Withdrawal)
            .map(|it| &it.consumer.address)
            .collect();
        let widened = advice.widenings.iter().map(|it| it.subject);
        widened.filter(|&at| undelayed.contains(&self.entries[at].change().address)).collect()
    }
}
