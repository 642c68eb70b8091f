//! Edges from rules, and the room that is made for them.
//!
//! First an inferred edge is dropped where it would close a cycle with edges that are needed. Then
//! idle edges are cut wherever they still close one. Nothing off a cycle is touched.

use std::collections::BTreeSet;

use trueup_diagnostic::Diagnostic;
use trueup_graph::{Hold, Loosened, Pace};
use trueup_model::plan::{EdgeCause, Inferred, OrderChanges, Step};
use trueup_model::rules::{self, Advice, Purpose, SubjectStep};
use trueup_model::{Action, Rules};

use super::{Layout, Link};

/// An order with more prerequisites than this is listed even if references imply it.
const IMPLIED_LIMIT: usize = 4;

impl Layout<'_> {
    pub(super) fn add_inferred(
        &mut self,
        advice: &Advice,
        rules: &dyn Rules,
    ) -> Result<OrderChanges, Diagnostic> {
        let mut inferred = Vec::new();
        // An unknown name may stand for several objects, which all lead to the same order.
        let mut seen = BTreeSet::new();
        for wish in advice.orders.iter().filter(|it| seen.insert((&it.rule, &it.first, &it.then))) {
            inferred.extend(self.connect_wish(wish, inferred.len(), rules));
        }
        if inferred.is_empty() {
            return Ok(OrderChanges::default());
        }
        let idle_despite_data = self.pin_needed_edges(rules);
        let dropped = self.drop_true_cycles(&inferred)?;
        let idle_is_soft = |link: &Link| if link.may_be_idle { Hold::Soft } else { Hold::Firm };
        let cuts = self.untangle(Pace::Together, idle_is_soft)?;
        Ok(OrderChanges {
            dropped: self.describe_dropped(&dropped, &inferred, advice),
            cuts: self.describe_cuts(cuts, &idle_despite_data),
            widened: self.describe_widened(advice, &inferred),
            inferred,
            created_first: Vec::new(),
        })
    }

    fn connect_wish(
        &mut self,
        wish: &rules::Order,
        position: usize,
        rules: &dyn Rules,
    ) -> Option<Inferred> {
        let (mut first, mut then) = (self.acting(&wish.first), self.acting(&wish.then));
        then.retain(|node| first.binary_search(node).is_err());
        if wish.settle.is_zero() && first.len() <= IMPLIED_LIMIT {
            then.retain(|&to| !first.iter().all(|&from| self.is_implied(from, to, rules)));
        }
        if wish.settle.is_zero() && then.len() <= IMPLIED_LIMIT {
            first.retain(|&from| !then.iter().all(|&to| self.is_implied(from, to, rules)));
        }
        let from = (!then.is_empty()).then(|| self.gather(first.clone()))??;
        for &to in &then {
            self.graph.connect(from, to, Link::firm(EdgeCause::Inferred(position)));
        }
        let describe = |nodes: Vec<usize>| nodes.into_iter().map(|it| self.describe(it)).collect();
        Some(Inferred {
            rule: wish.rule.clone(),
            reason: wish.reason.clone(),
            purpose: wish.purpose,
            first: describe(first),
            then: describe(then),
            settle: wish.settle,
        })
    }

    /// Whether an edge that is never cut already puts `from` before `to`.
    fn is_implied(&self, from: usize, to: usize, rules: &dyn Rules) -> bool {
        let (from, to) = (self.operations[from], self.operations[to]);
        let (earlier, later) = (&self.entries[from.change], &self.entries[to.change]);
        match (from.step, to.step) {
            (Step::Create, Step::Delete) if from.change == to.change => {
                earlier.decision.change.action == Action::CreateThenDelete
            }
            (Step::Delete, Step::Delete) => {
                let [earlier_at, later_at] = [earlier, later].map(|it| &it.decision.change.address);
                let (block, module) = (later_at.instance.block(), &later_at.instance.module);
                let meets = block.module != earlier_at.instance.module.path()
                    || *module == earlier_at.instance.module;
                meets && earlier.dependencies().contains(&block)
            }
            (Step::Create, Step::Create | Step::Update | Step::Read) => {
                let [target, reader] =
                    [earlier, later].map(|it| &it.decision.change.address.instance.resource);
                let pair = earlier.wanted.as_ref().zip(later.wanted.as_ref());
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

    /// The sorted nodes of those acts that this plan performs.
    fn acting(&self, acts: &[SubjectStep]) -> Vec<usize> {
        let action = |entry: usize| self.entries[entry].decision.change.action;
        let node = |act: &SubjectStep| match *act {
            SubjectStep::Write(entry) if action(entry) == Action::Read => self.nodes[entry].value,
            SubjectStep::Write(entry) => self.nodes[entry].widening.or(self.write_of(entry)),
            SubjectStep::Narrow(entry) => self.nodes[entry].widening.and(self.write_of(entry)),
            SubjectStep::Retire(entry) if action(entry) == Action::DeleteThenCreate => None,
            SubjectStep::Delete(entry) | SubjectStep::Retire(entry) => self.delete_of(entry),
        };
        let mut nodes: Vec<usize> = acts.iter().filter_map(node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    /// Takes the purposes in turn, so that an edge never gives way to a less important one.
    fn drop_true_cycles(
        &mut self,
        inferred: &[Inferred],
    ) -> Result<Vec<Loosened<Link>>, Diagnostic> {
        let mut dropped = Vec::new();
        for purpose in inferred.iter().map(|it| it.purpose).collect::<BTreeSet<Purpose>>() {
            dropped.extend(self.untangle(Pace::Singly, |link| match link.cause {
                EdgeCause::Inferred(at) if inferred[at].purpose == purpose => Hold::Soft,
                EdgeCause::Inferred(at) if inferred[at].purpose > purpose => Hold::Absent,
                _ if link.may_be_idle => Hold::Absent,
                _ => Hold::Firm,
            })?);
        }
        Ok(dropped)
    }

    /// Where a restriction cannot go before the extension that needs it, it must at least not wait
    /// for any consumer. Takes those waits out of `advice`, and returns the entries that had one.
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
        for wish in advice.orders.iter_mut().filter(|it| it.purpose == Purpose::Withdrawal) {
            let is_overtaken = |act: &mut SubjectStep| {
                overtaken.contains(&self.entries[act.subject()].decision.change.address)
            };
            held.extend(wish.then.extract_if(.., is_overtaken).map(SubjectStep::subject));
        }
        held
    }

    /// The entries whose last write cannot wait for its consumers, so that a first is no use.
    pub(super) fn futile_widenings(
        &self,
        advice: &Advice,
        order: &OrderChanges,
    ) -> BTreeSet<usize> {
        let withdrawals = order.dropped.iter().filter(|it| it.consumer.step == Step::Update);
        let hurried: BTreeSet<_> = withdrawals
            .filter(|it| order.inferred[it.inferred].purpose == Purpose::Withdrawal)
            .map(|it| &it.consumer.address)
            .collect();
        let widened = advice.widenings.iter().map(|it| it.subject);
        widened.filter(|&at| hurried.contains(&self.entries[at].decision.change.address)).collect()
    }
}
