//! Edges from rules, and the room that is made for them.
//!
//! First an inferred edge is dropped where it would close a cycle with edges that are needed. Then
//! idle edges are cut wherever they still close one. Nothing off a cycle is touched.

use std::collections::{BTreeMap, HashMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_graph::{Hold, Loosened, Pace};
use trueup_model::rules::{Act, Advice, Subject};
use trueup_model::{Action, Rules};
use trueup_plan::{Cause, Cut, Dropped, Inferred, Order, Step};
use trueup_value::{Origin, Str};

use super::{Layout, Link};
use crate::planning::Entry;

impl Layout<'_> {
    pub(super) fn add_inferred(&mut self, rules: &dyn Rules) -> Result<Order, Diagnostic> {
        let changes_something = |entry: &Entry| entry.decision.change.action != Action::NoOp;
        if !self.entries.iter().any(changes_something) {
            return Ok(Order::default());
        }
        let advice = rules.advise(&self.entries.iter().map(subject).collect::<Vec<_>>());
        let mut order = Order { inferred: self.connect_advice(&advice), ..Order::default() };
        if order.inferred.is_empty() {
            return Ok(order);
        }
        let idle_despite_data = self.pin_needed_edges(&advice);
        let dropped = self.untangle(Pace::Singly, |link| match link.cause {
            Cause::Inferred(_) => Hold::Soft,
            _ if link.may_be_idle => Hold::Absent,
            _ => Hold::Firm,
        })?;
        let cuts =
            self.untangle(
                Pace::Together,
                |link| if link.may_be_idle { Hold::Soft } else { Hold::Firm },
            )?;
        order.dropped = dropped.into_iter().filter_map(|it| self.describe_dropped(it)).collect();
        order.cuts = self.describe_cuts(cuts, &idle_despite_data);
        Ok(order)
    }

    fn connect_advice(&mut self, advice: &Advice) -> Vec<Inferred> {
        let mut inferred = Vec::new();
        for wish in &advice.orders {
            let (first, mut then) = (self.acting(&wish.first), self.acting(&wish.then));
            then.retain(|node| first.binary_search(node).is_err());
            let Some(from) = (!then.is_empty()).then(|| self.gather(first.clone())).flatten()
            else {
                continue;
            };
            then.iter().for_each(|&to| {
                self.graph.connect(from, to, Link::firm(Cause::Inferred(inferred.len())))
            });
            let describe =
                |nodes: Vec<usize>| nodes.into_iter().map(|node| self.describe(node)).collect();
            let (rule, reason) = (wish.rule.clone(), wish.reason.clone());
            inferred.push(Inferred {
                rule,
                reason,
                first: describe(first),
                then: describe(then),
                settle: wish.settle,
            });
        }
        inferred
    }

    /// The sorted nodes of those acts that this plan performs.
    fn acting(&self, acts: &[Act]) -> Vec<usize> {
        let node = |act: &Act| match *act {
            Act::Write(entry) => self.write_of(entry),
            Act::Delete(entry) => self.delete_of(entry),
        };
        let mut nodes: Vec<usize> = acts.iter().filter_map(node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    /// Gives each reader on a cycle a firm edge from every instance there whose data it needs.
    /// Returns the pairs of nodes, reader first, that data flows between but that are idle anyway.
    fn pin_needed_edges(&mut self, advice: &Advice) -> HashMap<(usize, usize), Str> {
        let origins = self
            .entries
            .iter()
            .enumerate()
            .filter_map(|(at, entry)| Some((entry.wanted.as_ref()?.origin, at)));
        let entry_of: HashMap<Origin, usize> = origins.collect();
        let mut idle = HashMap::new();
        for cycle in self.graph.cycles() {
            let members: HashSet<usize> = cycle.iter().copied().collect();
            for node in cycle {
                let reads = |step| matches!(step, Step::Create | Step::Update | Step::Read);
                let Some(reader) =
                    self.operations.get(node).filter(|it| reads(it.step)).map(|it| it.change)
                else {
                    continue;
                };
                let Some(config) =
                    self.entries[reader].wanted.as_ref().map(|wanted| &wanted.config)
                else {
                    continue;
                };
                let awaited = config.awaited_origins().to_set();
                for origin in config.deep_marks().origins.to_set() {
                    let Some(&target) = entry_of.get(&origin) else { continue };
                    let Some(from) = self.nodes[target].value.filter(|it| members.contains(it))
                    else {
                        continue;
                    };
                    match self
                        .why_idle(reader, target, advice)
                        .filter(|_| !awaited.contains(&origin))
                    {
                        Some(why) => _ = idle.insert((node, from), why),
                        None => self.graph.connect(from, node, Link::firm(Cause::Referenced)),
                    }
                }
            }
        }
        idle
    }

    /// Why a reader need not wait for a target from which it takes only known values.
    fn why_idle(&self, reader: usize, target: usize, advice: &Advice) -> Option<Str> {
        if let Some(rule) = advice.names_only.get(&(reader, target)) {
            return Some(format!("it takes only a name, which is known already ({rule})").into());
        }
        let is_only_updated = self.entries[target].decision.change.action == Action::Update;
        (is_only_updated && advice.grants.contains(&reader))
            .then(|| "it is a grant, and what it names exists already".into())
    }

    fn describe_dropped(&self, loosened: Loosened<Link>) -> Option<Dropped> {
        let Cause::Inferred(inferred) = loosened.label.cause else { return None };
        let prerequisites = loosened.skipped.iter().map(|&node| self.describe(node)).collect();
        Some(Dropped {
            inferred,
            consumer: self.describe(loosened.node),
            prerequisites,
            has_more: loosened.has_more,
        })
    }

    fn describe_cuts(
        &self,
        cuts: Vec<Loosened<Link>>,
        idle_despite_data: &HashMap<(usize, usize), Str>,
    ) -> Vec<Cut> {
        let mut by_reader = BTreeMap::<usize, Cut>::new();
        for Loosened { node, label, skipped, has_more } in cuts {
            let usual = match label.cause {
                Cause::Recorded => "only the state links them, and one is being removed",
                _ if self.operations[node].step == Step::Keep => "it does not change",
                _ => "no data flows between them",
            };
            let new = || Cut { reader: self.describe(node), targets: Vec::new(), has_more: false };
            let cut = by_reader.entry(node).or_insert_with(new);
            cut.has_more |= has_more;
            cut.targets.extend(skipped.into_iter().map(|target| {
                let why = idle_despite_data.get(&(node, target)).cloned();
                (self.describe(target), why.unwrap_or_else(|| usual.into()))
            }));
        }
        by_reader.into_values().collect()
    }
}

fn subject(entry: &Entry) -> Subject<'_> {
    let change = &entry.decision.change;
    let wanted = entry.wanted.as_ref();
    Subject {
        address: &change.address.instance,
        provider: &change.provider,
        action: change.action,
        origin: wanted.map(|it| it.origin),
        prior: &change.before.value,
        planned: wanted.map_or(&change.after.value, |it| &it.seen),
        config: wanted.map_or(&change.after.value, |it| &it.config),
    }
}
