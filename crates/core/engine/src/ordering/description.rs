//! Describes the inferred, dropped and cut edges for the plan's Order section.

use std::collections::{BTreeMap, HashMap, HashSet};

use trueup_graph::DroppedEdge;
use trueup_model::ObjectAddress;
use trueup_model::plan::{
    Cut, Dropped, EdgeCause, Inferred, Operation, OrderedStep, Step, Widened,
};
use trueup_model::rules::{Advice, Purpose};

use super::idle::IdleDespiteData;
use super::{EdgeLabel, GraphBuilder};

impl GraphBuilder<'_> {
    pub(super) fn describe(&self, node: usize) -> OrderedStep {
        OrderedStep {
            address: self.change_at(node).address.clone(),
            step: self.operations[node].step,
        }
    }

    pub(super) fn name(&self, node: usize) -> String {
        self.change_at(node).name(self.operations[node].step)
    }

    pub(super) fn describe_dropped(
        &self,
        dropped: &[DroppedEdge<EdgeLabel>],
        inferred: &[Inferred],
        advice: &Advice,
    ) -> Vec<Dropped> {
        let not_waiting: HashSet<(usize, usize)> = (dropped.iter())
            .flat_map(|it| it.skipped.iter().map(|&skipped| (it.node, skipped)))
            .collect();
        let describe_all = |nodes: &[usize]| nodes.iter().map(|&it| self.describe(it)).collect();
        let described = dropped.iter().filter_map(|it| {
            let EdgeCause::Inferred(at) = it.label.cause else { return None };
            let triggers = advice.triggers.get(&self.operations[it.node].change);
            let triggers = triggers.filter(|_| inferred[at].purpose == Purpose::Prerequisite);
            let triggers = triggers.into_iter().flatten().filter_map(|&it| {
                let invocation = self.entries[it].invocation.as_ref().and(self.nodes[it].value);
                self.write_of(it).or(invocation)
            });
            let (free, held): (Vec<usize>, Vec<usize>) = triggers.partition(|&trigger| {
                it.skipped.iter().any(|&skipped| not_waiting.contains(&(trigger, skipped)))
            });
            Some(Dropped {
                inferred: at,
                consumer: self.describe(it.node),
                prerequisites: describe_all(&it.skipped),
                has_more: it.has_more,
                held_triggers: describe_all(&held),
                free_triggers: describe_all(&free),
            })
        });
        described.collect()
    }

    pub(super) fn describe_cuts(
        &self,
        cuts: Vec<DroppedEdge<EdgeLabel>>,
        idle_despite_data: &IdleDespiteData,
    ) -> Vec<Cut> {
        let mut by_reader = BTreeMap::<usize, Cut>::new();
        for DroppedEdge { node, label, skipped, has_more } in cuts {
            let usual = match label.cause {
                EdgeCause::Recorded => "only the state links them, and one is being removed",
                _ if self.operations[node].step == Step::Keep => "it does not change",
                _ => "no data flows between them",
            };
            let new = || Cut { reader: self.describe(node), targets: Vec::new(), has_more: false };
            let cut = by_reader.entry(node).or_insert_with(new);
            cut.has_more |= has_more;
            cut.targets.extend(skipped.into_iter().map(|target| {
                let Operation { change, step } = self.operations[target];
                let is_narrowing = step == Step::Update && self.nodes[change].widening.is_some();
                let why = match is_narrowing && label.cause != EdgeCause::Recorded {
                    true => Some("the interim document gives all that it needs".into()),
                    false => idle_despite_data.get(&(node, target)).cloned(),
                };
                (self.describe(target), why.unwrap_or_else(|| usual.into()))
            }));
        }
        by_reader.into_values().collect()
    }

    pub(super) fn describe_widened(&self, advice: &Advice, inferred: &[Inferred]) -> Vec<Widened> {
        let mut awaited = HashMap::<&ObjectAddress, Vec<&Inferred>>::new();
        for order in inferred.iter().filter(|it| it.purpose == Purpose::Withdrawal) {
            for narrowed in order.then.iter().filter(|it| it.step == Step::Update) {
                awaited.entry(&narrowed.address).or_default().push(order);
            }
        }
        let widenings = advice.widenings.iter();
        let described =
            widenings.filter(|it| self.nodes[it.subject].widening.is_some()).map(|it| {
                let address = &self.entries[it.subject].change().address;
                let orders = awaited.get(address).into_iter().flatten();
                let mut switched: Vec<OrderedStep> =
                    orders.flat_map(|order| order.first.iter().cloned()).collect();
                switched.sort_by(|a, b| a.address.cmp(&b.address));
                switched.dedup();
                Widened {
                    address: address.clone(),
                    rule: it.rule.clone(),
                    attribute: it.attribute.clone(),
                    interim: it.interim.clone(),
                    switched,
                }
            });
        described.collect()
    }
}
