//! Edges from the dependencies in the state, which order deletes as OpenTofu does.
//!
//! If A depends on B, then A is deleted before B. A delete of either comes before a write of the
//! other, unless the delete is *late* (create before destroy), in which case it comes after.

use std::collections::{BTreeMap, HashMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_graph::{Hold, Pace};
use trueup_model::plan::EdgeCause;
use trueup_model::rules::{Advice, Purpose};
use trueup_model::{Action, BlockAddress, DependencyIndex, ModuleAddress};

use super::idle::Naming;
use super::{Layout, Link, distant};
use crate::planning::Entry;
use crate::session::Session;

/// A block as its dependents see it. Those in the same module see one module instance of it.
type Meeting<'a> = (BlockAddress, Option<&'a ModuleAddress>);

#[derive(Default)]
struct Sides {
    members: Vec<Party>,
    dependents: Vec<Party>,
    /// The deletes of dependents that take only a name from the block, and so can outlast it.
    namers: HashSet<usize>,
    /// The deletes of dependents that were made before they depended on the block.
    newcomers: HashSet<usize>,
}

#[derive(Clone, Copy)]
struct Party {
    node: usize,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Write,
    /// `leaving` is set if the object goes for good, rather than being replaced.
    Delete {
        late: bool,
        leaving: bool,
    },
}

impl<'a> Layout<'a> {
    pub(super) fn add_recorded(&mut self, advice: &Advice, session: &Session<'_>) {
        if !self.entries.iter().any(|entry| entry.decision.change.action.deletes()) {
            return;
        }
        let withdrawals = advice.orders.iter().filter(|it| it.purpose == Purpose::Withdrawal);
        let put_last: HashSet<usize> =
            withdrawals.flat_map(|it| &it.then).map(|act| act.subject()).collect();
        for ((block, _), Sides { members, dependents, namers, newcomers }) in self.meetings(session)
        {
            if members.is_empty() || dependents.is_empty() {
                continue;
            }
            let is_delete = |role| role != Role::Write;
            let between_deletes = Link { between_deletes: true, ..Link::firm(EdgeCause::Recorded) };
            let mut kinds = BTreeMap::<_, Vec<usize>>::new();
            for node in nodes(&dependents, is_delete) {
                let kind = (namers.contains(&node), newcomers.contains(&node));
                kinds.entry(kind).or_default().push(node);
            }
            for ((may_be_idle, is_presumed), first) in kinds {
                let link = Link { may_be_idle, is_presumed, ..between_deletes };
                self.join(first, nodes(&members, is_delete), link);
            }
            let recorded = |may_be_idle| Link { may_be_idle, ..Link::firm(EdgeCause::Recorded) };
            let writes = |parties| nodes(parties, |role| role == Role::Write);
            let deletes = |parties, late, leaving| {
                nodes(parties, |role| role == Role::Delete { late, leaving })
            };
            for leaving in [false, true] {
                let link = recorded(leaving);
                self.join(deletes(&members, false, leaving), writes(&dependents), link);
                self.join(writes(&dependents), deletes(&members, true, leaving), link);
                self.join(writes(&members), deletes(&dependents, true, leaving), link);
            }

            // A dependent's delete may undo a write of the block, as that of a queue's policy does.
            // It may come second only if a rule puts it last, and it has nothing there to undo.
            let entry_of = |node: &usize| self.operations[*node].change;
            let (movable, fixed): (Vec<usize>, Vec<usize>) =
                deletes(&dependents, false, true).into_iter().partition(|node| {
                    let lifecycle = &self.entries[entry_of(node)].decision.change.lifecycle;
                    put_last.contains(&entry_of(node)) && !lifecycle.keeps_all_edges
                });
            let (settings, unrelated): (Vec<usize>, Vec<usize>) =
                movable.into_iter().partition(|node| {
                    let part = &self.entries[entry_of(node)].decision.change.address.instance;
                    session
                        .rules
                        .is_some_and(|it| it.is_setting_of(&part.resource, &block.resource))
                });
            let (inert, others): (Vec<usize>, Vec<usize>) = writes(&members)
                .into_iter()
                .partition(|node| advice.inert.contains(&entry_of(node)));
            let fixed = [fixed, deletes(&dependents, false, false)].concat();
            self.join(fixed, writes(&members), recorded(false));
            self.join(unrelated, writes(&members), recorded(true));
            self.join(settings.clone(), inert, recorded(true));
            self.join(settings, others, recorded(false));
        }
    }

    fn join(&mut self, first: Vec<usize>, then: Vec<usize>, link: Link) {
        if let Some(from) = (!then.is_empty()).then(|| self.gather(first)).flatten() {
            then.into_iter().for_each(|to| self.graph.connect(from, to, link));
        }
    }

    fn meetings(&self, session: &Session<'_>) -> BTreeMap<Meeting<'a>, Sides> {
        let ancestry = Entry::ancestry(self.entries);
        let late = self.late_deletes(ancestry.as_ref());
        let distant = ancestry.as_ref().map(|it| distant::around_deletes(self.entries, &late, it));
        let distant = distant.unwrap_or_default();
        let mut naming = Naming::new(session);
        let mut meetings = BTreeMap::<Meeting<'a>, Sides>::new();
        for (at, entry) in self.entries.iter().enumerate() {
            let change = &entry.decision.change;
            let (block, module) =
                (change.address.instance.block(), &change.address.instance.module);
            let delete =
                Role::Delete { late: late.contains(&at), leaving: change.action == Action::Delete };
            let recorded: HashSet<_> = entry.decision.recorded.iter().collect();
            let listed = entry.dependencies();
            let mut further = distant.get(&block).cloned().unwrap_or_default();
            listed.iter().for_each(|it| _ = further.remove(it));
            let is_new = |it| !recorded.contains(it) && !further.contains(it);
            let dependencies = listed.iter().chain(further.iter().copied());
            let parties = [(self.write_of(at), Role::Write), (self.delete_of(at), delete)];
            for party in
                parties.into_iter().filter_map(|(node, role)| Some(Party { node: node?, role }))
            {
                for scope in [None, Some(module)] {
                    meetings.entry((block.clone(), scope)).or_default().members.push(party);
                }
                for dependency in dependencies.clone().filter(|it| **it != block) {
                    let scope = (dependency.module == block.module).then_some(module);
                    let sides = meetings.entry((dependency.clone(), scope)).or_default();
                    sides.dependents.push(party);
                    if party.role != Role::Write && is_new(dependency) {
                        sides.newcomers.insert(party.node);
                    }
                    let may_outlast =
                        party.role != Role::Write && !change.lifecycle.keeps_all_edges;
                    if may_outlast && naming.is_only_by_name(&block, dependency) {
                        sides.namers.insert(party.node);
                    }
                }
            }
        }
        meetings
    }

    /// The entries whose delete is late. What a late one depends on cannot go early either, and
    /// the program cannot say so for blocks that it no longer has.
    fn late_deletes(&self, ancestry: Option<&DependencyIndex>) -> HashSet<usize> {
        let (mut late, mut early) = (Vec::new(), HashMap::<BlockAddress, Vec<usize>>::new());
        for (at, entry) in self.entries.iter().enumerate() {
            let change = &entry.decision.change;
            match change.action {
                _ if change.adjustments.recheck.is_some() => late.push(at),
                Action::CreateThenDelete => late.push(at),
                Action::Delete if change.lifecycle.create_before_destroy => late.push(at),
                Action::Delete => {
                    early.entry(change.address.instance.block()).or_default().push(at)
                }
                _ => {}
            }
        }
        if let Some(ancestry) = ancestry {
            let lists = late.iter().flat_map(|&at| self.entries[at].dependencies());
            let mut behind = lists.cloned().collect();
            ancestry.complete(&mut behind);
            late.extend(behind.iter().filter_map(|block| early.remove(block)).flatten());
        }
        let mut next = 0;
        while let Some(&entry) = late.get(next) {
            late.extend(
                self.entries[entry]
                    .dependencies()
                    .iter()
                    .filter_map(|block| early.remove(block))
                    .flatten(),
            );
            next += 1;
        }
        late.into_iter().collect()
    }

    /// The state can ask for an impossible order, as when an object's provider is configured from
    /// something that is replaced. The order among deletes is the last to be given up.
    pub(super) fn give_up_recorded_cycles(&mut self) -> Result<Vec<Diagnostic>, Diagnostic> {
        let mut loosened = self.untangle(Pace::Singly, |link| match link.cause {
            EdgeCause::Recorded if link.between_deletes && !link.is_presumed => Hold::Soft,
            EdgeCause::Recorded => Hold::Absent,
            _ => Hold::Firm,
        })?;
        loosened.extend(self.untangle(Pace::Singly, |link| match link.cause {
            EdgeCause::Recorded if link.is_presumed => Hold::Absent,
            EdgeCause::Recorded if !link.between_deletes => Hold::Soft,
            _ => Hold::Firm,
        })?);
        self.untangle(Pace::Singly, |link| if link.is_presumed { Hold::Soft } else { Hold::Firm })?;
        // OpenTofu gives up an order between objects of different providers too, and says nothing.
        let provider =
            |node: usize| &self.entries[self.operations[node].change].decision.change.provider;
        loosened.retain(|it| it.skipped.iter().any(|&other| provider(other) == provider(it.node)));
        let warnings = loosened.into_iter().map(|it| {
            let skipped: Vec<String> = it.skipped.iter().map(|&node| self.name(node)).collect();
            let (node, more) = (self.name(it.node), if it.has_more { " and others" } else { "" });
            let detail = format!(
                "By the dependencies in the state, {node} would wait for {}{more}. That is a cycle, so it will not wait.",
                skipped.join(", ")
            );
            Diagnostic::warning("Recorded order cannot be kept", detail)
                .hint("If that order matters, make the change in two applies.")
        });
        Ok(warnings.collect())
    }
}

fn nodes(parties: &[Party], has_role: impl Fn(Role) -> bool) -> Vec<usize> {
    parties.iter().filter(|party| has_role(party.role)).map(|party| party.node).collect()
}
