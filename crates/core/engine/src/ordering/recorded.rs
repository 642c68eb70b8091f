//! The edges that come from the dependencies in the state. They order deletes as OpenTofu does.
//!
//! If A depends on B, then A is deleted before B. A delete of either comes before a write of the
//! other, unless the delete is *late* (as with `create_before_destroy`), in which case it comes after.
//! Reading a data source during the apply counts as a write.

use std::collections::{BTreeMap, HashMap, HashSet};

use trueup_diagnostic::Diagnostic;
use trueup_graph::{Batching, Strength};
use trueup_model::plan::{Change, EdgeCause};
use trueup_model::rules::{Advice, Purpose};
use trueup_model::{Action, BlockAddress, ModuleAddress, Rules};

use super::idle::NameOnlyDependencies;
use super::{EdgeLabel, GraphBuilder, Strictness, late_deletes};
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
    /// The deletes of deposed objects that depend on the block, while their current objects do not.
    formerly_dependent: Vec<usize>,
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

fn recorded(may_be_idle: bool, is_binding: bool) -> EdgeLabel {
    EdgeLabel { is_binding, ..EdgeLabel::new(EdgeCause::Recorded, may_be_idle) }
}

impl<'a> GraphBuilder<'a> {
    pub(super) fn add_recorded(
        &mut self,
        advice: &Advice,
        strictness: Strictness,
        session: &Session<'_>,
    ) {
        let changes = || self.entries.iter().map(PlanEntry::change);
        if !changes().any(|change| change.action.deletes()) {
            return;
        }
        // A rule must never fail a valid run, and one that delays a delete can cause a cycle.
        let is_strict =
            strictness == Strictness::Exact && !changes().any(late_deletes::is_delayed_by_rule);
        let withdrawals = advice.orders.iter().filter(|it| it.purpose == Purpose::Withdrawal);
        let put_last = withdrawals.flat_map(|it| &it.then).map(|step| step.subject()).collect();
        self.order_deposed_objects(is_strict);
        for ((block, _), group) in self.dependency_groups(strictness, session) {
            let DependencyGroup { own, dependents, formerly_dependent, .. } = &group;
            if own.is_empty() || dependents.is_empty() && formerly_dependent.is_empty() {
                continue;
            }
            self.order_deletes(&group, is_strict);
            for for_good in [false, true] {
                let label = recorded(for_good, is_strict);
                self.connect_all(deletes(own, false, for_good), writes(dependents), label);
                self.connect_all(writes(dependents), deletes(own, true, for_good), label);
                self.connect_by_provider(writes(own), deletes(dependents, true, for_good), label);
            }
            let rules = (session.rules, advice, &put_last);
            self.order_early_deletes_of_dependents(&block, &group, rules, is_strict);
        }
    }

    /// Puts the delete of each deposed object after the step that gives its instance a value.
    fn order_deposed_objects(&mut self, is_strict: bool) {
        let mut current = None;
        for (at, entry) in self.entries.iter().enumerate() {
            let address = &entry.change().address;
            if address.deposed.is_none() {
                let Change { action, lifecycle, .. } = entry.change();
                let has_step = *action != Action::NoOp || lifecycle.is_checked;
                current =
                    self.nodes[at].value.filter(|_| has_step).map(|it| (&address.instance, it));
            } else if let Some(delete) = self.delete_of(at) {
                let value = current.filter(|it| *it.0 == address.instance).map(|it| it.1);
                self.connect(value, delete, recorded(true, is_strict));
            }
        }
    }

    /// Like `connect_all`, but only the edges within one provider configuration can be binding.
    /// OpenTofu gives up the others on a cycle, as when an object's provider is configured from
    /// something that is replaced. In a destroy it gives up none.
    fn connect_by_provider(&mut self, first: Vec<usize>, then: Vec<usize>, label: EdgeLabel) {
        if self.binds_across_providers && label.is_binding {
            return self.connect_all(first, then, label);
        }
        let mut providers = then.iter().map(|&node| &self.change_at(node).provider);
        let shared = providers.next().filter(|one| providers.all(|other| other == *one));
        let (within, across) = (first.into_iter())
            .partition(|&node| label.is_binding && Some(&self.change_at(node).provider) == shared);
        self.connect_all(within, then.clone(), label);
        self.connect_all(across, then, EdgeLabel { is_binding: false, ..label });
    }

    /// Puts the deletes of the dependents before the deletes of the block.
    fn order_deletes(&mut self, group: &DependencyGroup, is_strict: bool) {
        let is_delete = |role| role != Role::Write;
        let mut kinds = BTreeMap::<_, Vec<usize>>::new();
        for node in nodes_with(&group.dependents, is_delete) {
            let is_presumed = !is_strict && group.newly_dependent.contains(&node);
            kinds.entry((group.name_only.contains(&node), is_presumed)).or_default().push(node);
        }
        for &node in &group.formerly_dependent {
            kinds.entry((group.name_only.contains(&node), true)).or_default().push(node);
        }
        for ((may_be_idle, is_presumed), first) in kinds {
            let label = recorded(may_be_idle, is_strict && !is_presumed);
            let label = EdgeLabel { between_deletes: true, is_presumed, ..label };
            self.connect_by_provider(first, nodes_with(&group.own, is_delete), label);
        }
    }

    /// Puts the early deletes of the dependents before the writes of the block. Such a delete can
    /// undo a write, as deleting a queue's policy does. So its edge may be cut only if a rule has
    /// `put_last` the delete, and the write sets nothing that the delete could undo.
    fn order_early_deletes_of_dependents(
        &mut self,
        block: &BlockAddress,
        DependencyGroup { own, dependents, .. }: &DependencyGroup,
        (rules, advice, put_last): (Option<&dyn Rules>, &Advice, &HashSet<usize>),
        is_strict: bool,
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
        self.connect_by_provider(fixed, writes(own), recorded(false, is_strict));
        self.connect_by_provider(unrelated, writes(own), recorded(true, is_strict));
        self.connect_by_provider(settings.clone(), inert, recorded(true, is_strict));
        self.connect_by_provider(settings, others, recorded(false, is_strict));
    }

    fn dependency_groups(
        &self,
        strictness: Strictness,
        session: &Session<'_>,
    ) -> BTreeMap<BlockScope<'a>, DependencyGroup> {
        let late = late_deletes::find(self.entries, strictness);
        let mut name_only = NameOnlyDependencies::new(session);
        let mut groups = HashMap::<BlockScope<'a>, DependencyGroup>::new();
        for (at, entry) in self.entries.iter().enumerate() {
            let (change, block) = (entry.change(), entry.block());
            let (late, for_good) = (late.contains(&at), change.action == Action::Delete);
            let delete = self.delete_of(at).map(|node| (node, Role::Delete { late, for_good }));
            let read = self.nodes[at].value.filter(|_| change.action == Action::Read);
            let write = self.write_of(at).or(read).map(|node| (node, Role::Write));
            if write.is_none() && delete.is_none() {
                continue;
            }
            let module = &change.address.instance.module;
            let scope =
                |of: &BlockAddress| (of.clone(), (of.module == block.module).then_some(module));
            let in_state: HashSet<_> = entry.decision.recorded_dependencies.iter().collect();
            let mut former = HashSet::new();
            let mut listed = entry.dependencies();
            if change.address.deposed.is_some() {
                former.extend(std::mem::replace(&mut listed, &change.dependencies));
                listed.iter().for_each(|it| _ = former.remove(it));
            }
            for (node, role) in write.into_iter().chain(delete) {
                for scope in [None, Some(module)] {
                    groups.entry((block.clone(), scope)).or_default().own.push((node, role));
                }
                let all = listed.iter().chain(former.iter().copied());
                for dependency in all.filter(|it| **it != block) {
                    let group = groups.entry(scope(dependency)).or_default();
                    match former.contains(dependency) {
                        true => group.formerly_dependent.push(node),
                        false => group.dependents.push((node, role)),
                    }
                    if role == Role::Write {
                        continue;
                    }
                    if !in_state.contains(dependency) {
                        group.newly_dependent.insert(node);
                    }
                    if !change.lifecycle.keeps_all_edges && name_only.contains(&block, dependency) {
                        group.name_only.insert(node);
                    }
                }
            }
        }
        groups.into_iter().collect()
    }

    /// Drops recorded edges that form cycles, and returns warnings about them. The state can ask for
    /// an impossible order, as when an object's provider is configured from something that is
    /// replaced. Presumed edges give way first, the order among deletes last, and binding edges
    /// never.
    pub(super) fn break_recorded_cycles(&mut self) -> Result<Vec<Diagnostic>, Diagnostic> {
        use Strength::{Firm, Ignored, Soft};
        let batching = Batching::OneAtATime;
        let mut dropped = self.break_cycles(batching, |label| match label.cause {
            _ if label.is_binding => Firm,
            EdgeCause::Recorded if label.between_deletes && !label.is_presumed => Soft,
            EdgeCause::Recorded => Ignored,
            _ => Firm,
        })?;
        dropped.extend(self.break_cycles(batching, |label| match label.cause {
            _ if label.is_binding => Firm,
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
