//! The edges that come from the dependencies in the state. They order deletes as OpenTofu does.
//!
//! If A depends on B, then A is deleted before B. A delete of either comes before a write of the
//! other, unless the delete is *late* (as with `create_before_destroy`), in which case it comes after.

use std::collections::{BTreeMap, HashMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_graph::{Batching, Strength};
use trueup_model::plan::EdgeCause;
use trueup_model::rules::{Advice, Purpose};
use trueup_model::{Action, BlockAddress, DependencyIndex, ModuleAddress, Rules};

use super::idle::NameOnlyDependencies;
use super::{EdgeLabel, GraphBuilder, indirect};
use crate::plan_entry::PlanEntry;
use crate::session::Session;

/// A block as its dependents see it. A dependent in the same module depends only on the block's
/// instances in its own module instance, and any other dependent depends on all of them.
type BlockScope<'a> = (BlockAddress, Option<&'a ModuleAddress>);

/// The steps of a block's own objects, and the steps of the objects that depend on it.
#[derive(Default)]
struct DependencyGroup {
    own: Vec<(usize, Role)>,
    dependents: Vec<(usize, Role)>,
    /// The deletes of dependents that take only a name from the block, and so can outlive it.
    name_only: HashSet<usize>,
    /// The deletes of dependents that depend on the block only in the new configuration.
    newly_dependent: HashSet<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Write,
    /// `for_good` is false if the delete is part of a replacement.
    Delete {
        late: bool,
        for_good: bool,
    },
}

fn writes(steps: &[(usize, Role)]) -> Vec<usize> {
    nodes_with(steps, |role| role == Role::Write)
}

fn deletes(steps: &[(usize, Role)], late: bool, for_good: bool) -> Vec<usize> {
    nodes_with(steps, |role| role == Role::Delete { late, for_good })
}

fn nodes_with(steps: &[(usize, Role)], has_role: impl Fn(Role) -> bool) -> Vec<usize> {
    steps.iter().filter(|(_, role)| has_role(*role)).map(|(node, _)| *node).collect()
}

fn recorded(may_be_idle: bool) -> EdgeLabel {
    EdgeLabel::new(EdgeCause::Recorded, may_be_idle)
}

impl<'a> GraphBuilder<'a> {
    pub(super) fn add_recorded(&mut self, advice: &Advice, session: &Session<'_>) {
        if !self.entries.iter().any(|entry| entry.change().action.deletes()) {
            return;
        }
        let withdrawals = advice.orders.iter().filter(|it| it.purpose == Purpose::Withdrawal);
        let put_last = withdrawals.flat_map(|it| &it.then).map(|step| step.subject()).collect();
        for ((block, _), group) in self.dependency_groups(session) {
            let DependencyGroup { own, dependents, .. } = &group;
            if own.is_empty() || dependents.is_empty() {
                continue;
            }
            self.order_deletes(&group);
            for for_good in [false, true] {
                let label = recorded(for_good);
                self.connect_all(deletes(own, false, for_good), writes(dependents), label);
                self.connect_all(writes(dependents), deletes(own, true, for_good), label);
                self.connect_all(writes(own), deletes(dependents, true, for_good), label);
            }
            self.order_early_deletes_of_dependents(
                &block,
                &group,
                advice,
                &put_last,
                session.rules,
            );
        }
    }

    /// Puts the deletes of the dependents before the deletes of the block.
    fn order_deletes(&mut self, group: &DependencyGroup) {
        let is_delete = |role| role != Role::Write;
        let mut kinds = BTreeMap::<_, Vec<usize>>::new();
        for node in nodes_with(&group.dependents, is_delete) {
            let kind = (group.name_only.contains(&node), group.newly_dependent.contains(&node));
            kinds.entry(kind).or_default().push(node);
        }
        for ((may_be_idle, is_presumed), first) in kinds {
            let label = EdgeLabel { between_deletes: true, is_presumed, ..recorded(may_be_idle) };
            self.connect_all(first, nodes_with(&group.own, is_delete), label);
        }
    }

    /// Puts the early deletes of the dependents before the writes of the block. Such a delete can
    /// undo a write, as deleting a queue's policy does. So its edge may be cut only if a rule has
    /// `put_last` the delete, and the write sets nothing that the delete could undo.
    fn order_early_deletes_of_dependents(
        &mut self,
        block: &BlockAddress,
        DependencyGroup { own, dependents, .. }: &DependencyGroup,
        advice: &Advice,
        put_last: &HashSet<usize>,
        rules: Option<&dyn Rules>,
    ) {
        let (mut fixed, mut settings, mut unrelated) =
            (deletes(dependents, false, false), Vec::new(), Vec::new());
        for node in deletes(dependents, false, true) {
            let entry = self.operations[node].change;
            let change = self.entries[entry].change();
            let resource = &change.address.instance.resource;
            if !put_last.contains(&entry) || change.lifecycle.keeps_all_edges {
                fixed.push(node);
            } else if rules.is_some_and(|it| it.is_setting_of(resource, &block.resource)) {
                settings.push(node);
            } else {
                unrelated.push(node);
            }
        }
        let is_inert = |node: &usize| advice.inert.contains(&self.operations[*node].change);
        let (inert, others) = writes(own).into_iter().partition(is_inert);
        self.connect_all(fixed, writes(own), recorded(false));
        self.connect_all(unrelated, writes(own), recorded(true));
        self.connect_all(settings.clone(), inert, recorded(true));
        self.connect_all(settings, others, recorded(false));
    }

    fn dependency_groups(
        &self,
        session: &Session<'_>,
    ) -> BTreeMap<BlockScope<'a>, DependencyGroup> {
        let index = PlanEntry::dependency_index(self.entries);
        let late = self.late_deletes(index.as_ref());
        let indirect = index.as_ref().map(|it| indirect::around_deletes(self.entries, &late, it));
        let (indirect, mut name_only) =
            (indirect.unwrap_or_default(), NameOnlyDependencies::new(session));
        let mut groups = BTreeMap::<BlockScope<'a>, DependencyGroup>::new();
        for (at, entry) in self.entries.iter().enumerate() {
            let (change, block, listed) = (entry.change(), entry.block(), entry.dependencies());
            let module = &change.address.instance.module;
            let in_state: HashSet<_> = entry.decision.recorded_dependencies.iter().collect();
            let mut unlisted = indirect.get(&block).cloned().unwrap_or_default();
            listed.iter().for_each(|it| _ = unlisted.remove(it));
            let dependencies = listed.iter().chain(unlisted.iter().copied());
            let (late, for_good) = (late.contains(&at), change.action == Action::Delete);
            let delete = self.delete_of(at).map(|node| (node, Role::Delete { late, for_good }));
            let write = self.write_of(at).map(|node| (node, Role::Write));
            for (node, role) in write.into_iter().chain(delete) {
                for scope in [None, Some(module)] {
                    groups.entry((block.clone(), scope)).or_default().own.push((node, role));
                }
                for dependency in dependencies.clone().filter(|it| **it != block) {
                    let scope = (dependency.module == block.module).then_some(module);
                    let group = groups.entry((dependency.clone(), scope)).or_default();
                    group.dependents.push((node, role));
                    if role == Role::Write {
                        continue;
                    }
                    if !in_state.contains(dependency) && !unlisted.contains(dependency) {
                        group.newly_dependent.insert(node);
                    }
                    if !change.lifecycle.keeps_all_edges && name_only.contains(&block, dependency) {
                        group.name_only.insert(node);
                    }
                }
            }
        }
        groups
    }

    /// The entries whose deletes are late. If a late delete's object depends on another that is
    /// deleted, that delete must be late too. The program spreads `create_before_destroy` in this
    /// way itself, but it cannot do so for blocks that it no longer has.
    fn late_deletes(&self, index: Option<&DependencyIndex>) -> HashSet<usize> {
        let (mut late, mut early) = (Vec::new(), HashMap::<BlockAddress, Vec<usize>>::new());
        for (at, entry) in self.entries.iter().enumerate() {
            let change = entry.change();
            match change.action {
                _ if change.adjustments.recheck.is_some() => late.push(at),
                Action::CreateThenDelete => late.push(at),
                Action::Delete if change.lifecycle.create_before_destroy => late.push(at),
                Action::Delete => early.entry(entry.block()).or_default().push(at),
                _ => {}
            }
        }
        if let Some(index) = index {
            let lists = late.iter().flat_map(|&at| self.entries[at].dependencies());
            let mut behind = lists.cloned().collect();
            index.complete(&mut behind);
            late.extend(behind.iter().filter_map(|block| early.remove(block)).flatten());
        }
        let mut next = 0;
        while let Some(&entry) = late.get(next) {
            let dependencies = self.entries[entry].dependencies().iter();
            late.extend(dependencies.filter_map(|block| early.remove(block)).flatten());
            next += 1;
        }
        late.into_iter().collect()
    }

    /// Drops recorded edges that form cycles, and returns warnings about them. The state can ask for
    /// an impossible order, as when an object's provider is configured from something that is
    /// replaced. Presumed edges give way first, and the order among deletes last.
    pub(super) fn break_recorded_cycles(&mut self) -> Result<Vec<Diagnostic>, Diagnostic> {
        use Strength::{Firm, Ignored, Soft};
        let batching = Batching::OneAtATime;
        let mut dropped = self.break_cycles(batching, |label| match label.cause {
            EdgeCause::Recorded if label.between_deletes && !label.is_presumed => Soft,
            EdgeCause::Recorded => Ignored,
            _ => Firm,
        })?;
        dropped.extend(self.break_cycles(batching, |label| match label.cause {
            EdgeCause::Recorded if label.is_presumed => Ignored,
            EdgeCause::Recorded if !label.between_deletes => Soft,
            _ => Firm,
        })?);
        self.break_cycles(batching, |label| if label.is_presumed { Soft } else { Firm })?;
        // OpenTofu also drops such edges between objects of different providers, without a warning.
        let provider = |node: usize| &self.change_at(node).provider;
        dropped.retain(|it| it.skipped.iter().any(|&other| provider(other) == provider(it.node)));
        let warnings = dropped.into_iter().map(|it| {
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
