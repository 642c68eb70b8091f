//! Turns the entries that a pass has collected into a plan.

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::Plan;
use trueup_model::rules::{Purpose, SubjectStep};
use trueup_model::state::State;
use trueup_model::{Action, InstanceAddress, InstanceKey, Mode, Postponed, ProgramOutcome};
use trueup_value::Path;

use super::later_round::{HeldBack, HoldReason};
use super::{PlanningPass, apply_scope, invocations};
use crate::causes::{PlanningFacts, explain};
use crate::checking::inspect_plan;
use crate::ordering::Strictness;
use crate::plan_entry::PlanEntry;
use crate::{ordering, outputs};

impl PlanningPass<'_> {
    /// Also returns the planned instances that ought to have waited for a later round. `recorded`
    /// is the state before moves and the refresh.
    pub(super) fn assemble(
        self,
        outcome: ProgramOutcome,
        invocations: Vec<PlanEntry>,
        recorded: &State,
    ) -> (Plan, HeldBack) {
        let (phase, mode) = (self.phase, self.options.mode);
        if mode == Mode::Normal && !phase.has_failed() {
            self.check_moves_and_replace_requests();
        }
        let mut plan = if mode == Mode::Normal { self.findings() } else { Plan::default() };
        (plan.mode, plan.assumptions) = (mode, self.assumptions());
        let mut entries = self.take_entries(&mut plan);

        let mut held = HeldBack::new();
        if mode == Mode::Normal && !phase.has_failed() {
            let runs_more = !self.later_round.is_empty() || !invocations.is_empty();
            let inspect = |all: &[_]| inspect_plan(all, runs_more, phase);
            plan.inspection = self.with_forecasts(&mut entries, true, inspect);
            invocations::append(&mut entries, invocations);
            held = self.close_round(&mut entries, &mut plan);
            _ = phase
                .report(Diagnostics::from_iter(invocations::refuse_postponed_deletes(&entries)));
        } else {
            invocations::append(&mut entries, invocations);
        }
        // OpenTofu finds a destroy's cycles before its other errors, so those must not hide one.
        let reports_cycles = mode == Mode::Destroy && !phase.session.program.is_imperative();
        if !phase.has_failed() || reports_cycles {
            self.add_graph(&mut entries, &outcome, &mut plan);
        }
        plan.invocations = invocations::split_off(&mut entries);
        (plan.errored, plan.without_rules) = (phase.has_failed(), phase.session.rules.is_none());
        let (program, requested) = (phase.session.program, &self.options.replace[..]);
        let facts = PlanningFacts { program, entries: &entries, recorded, requested };
        plan.causes = explain(&facts, &plan);
        plan.changes = entries.into_iter().map(|entry| entry.decision.change).collect();
        // `collect` has reused the allocation of the entries, which is far larger than needed.
        plan.changes.shrink_to_fit();
        self.plan_outputs(&outcome, &mut plan);
        plan.discarded = self.discarded.take();
        if mode == Mode::Destroy && !outcome.is_partial {
            // This also covers the data sources that this plan is the first to read.
            let all = plan.prior.instances.keys();
            plan.discarded = all.filter(|it| !it.is_managed()).cloned().collect();
        }
        let ephemeral = outcome.ephemeral.into_iter();
        plan.ephemeral = ephemeral.map(|(it, of)| (it, phase.as_spelt_in_state(&of))).collect();
        plan.relevant = [outcome.relevant, self.relevant_to(&plan)].concat();
        plan.relevant.sort();
        plan.relevant.dedup();
        (Plan { checks: outcome.checks, ..plan }, held)
    }

    fn relevant_to(&self, plan: &Plan) -> Vec<(InstanceAddress, Path)> {
        let changes = plan.changes.iter().filter(|it| it.action != Action::NoOp);
        let instances: Vec<_> =
            changes.map(|it| &it.address.instance).chain(&plan.discarded).collect();
        let outputs = plan.outputs.iter().filter(|it| it.action != Action::NoOp);
        let outputs: Vec<_> = outputs.map(|it| &it.name).collect();
        self.phase.session.program.relevant_to(&instances, &outputs)
    }

    fn add_graph(&self, entries: &mut Vec<PlanEntry>, outcome: &ProgramOutcome, plan: &mut Plan) {
        let (phase, barriers) = (self.phase, self.barriers.take());
        let program = phase.session.program;
        let objects = invocations::objects(entries);
        if plan.mode == Mode::Normal {
            let changes = objects.iter_mut().map(|entry| &mut entry.decision.change);
            program.revise_records(&mut Vec::from_iter(changes));
        }
        // A later round needs what this one has planned, so a round before it leaves nothing out.
        if outcome.is_partial && plan.waiting.is_empty() {
            apply_scope::narrow(objects, &barriers, plan, phase);
            invocations::drop_left_out(entries);
        }
        let has_rounds = !plan.waiting.is_empty() || !self.finished.is_empty();
        let strictness = match has_rounds || program.is_imperative() {
            true => Strictness::Lenient,
            false => Strictness::Exact,
        };
        match ordering::order(entries, &barriers, strictness, plan.mode, phase) {
            Ok(ordered) => (plan.graph, plan.order) = ordered,
            Err(cycle) => _ = phase.halt(cycle),
        }
    }

    /// Whether this is a destroy that refreshes by itself. Like any other, it shows neither the
    /// moves nor the changes to outputs that the refresh brings.
    fn is_destroy_after_refresh(&self) -> bool {
        self.options.mode == Mode::Destroy && self.options.refresh
    }

    /// Returns the entries in order of address, and fills in the plan's prior state and drift.
    pub(super) fn take_entries(&self, plan: &mut Plan) -> Vec<PlanEntry> {
        let mut entries: Vec<_> = self.entries.take().into_values().map(|it| *it).collect();
        plan.prior = self.state.take();
        for PlanEntry { decision, declaration, .. } in &mut entries {
            // A data source that was not read loses its old result, unless a destroy may need it, or
            // a refresh was kept from reading it only by its provider's settings.
            let is_dropped = match plan.mode {
                Mode::Normal => true,
                Mode::RefreshOnly => {
                    declaration.as_ref().is_some_and(|it| !it.config.is_wholly_known())
                }
                Mode::Destroy => false,
            };
            if decision.prior.is_some()
                || decision.change.address.instance.is_managed()
                || is_dropped
            {
                plan.prior.apply([decision.change.put_or_remove(decision.prior.clone())]);
            }
            let drift = decision.drift.take().filter(|it| match plan.mode {
                Mode::Normal => it.action != Action::NoOp,
                Mode::RefreshOnly => true,
                Mode::Destroy => false,
            });
            plan.drift.extend(drift.map(|it| *it));
            decision.change.moved_from.take_if(|_| self.is_destroy_after_refresh());
        }
        // OpenTofu orders the delete of a deposed object by the dependencies of the current one.
        let changes = entries.iter_mut().map(|entry| &mut entry.decision.change);
        for change in changes.filter(|change| change.address.deposed.is_some()) {
            let current = plan.prior.object(&change.address.instance.current());
            change.dependencies = current.map(|it| it.dependencies.clone()).unwrap_or_default();
        }
        // In a destroy or a refresh, instances with no object got values only so that the program
        // could run to its end.
        entries.retain(|entry| plan.mode == Mode::Normal || entry.decision.prior.is_some());
        entries
    }

    fn plan_outputs(&self, outcome: &ProgramOutcome, plan: &mut Plan) {
        let recorded = plan.prior.outputs.clone();
        if plan.mode != Mode::Destroy || self.options.refresh {
            plan.prior.outputs = outputs::refreshed(&recorded, outcome);
        }
        let before = if self.is_destroy_after_refresh() { &plan.prior.outputs } else { &recorded };
        plan.outputs = outputs::changes(before, outcome, plan.mode);
        plan.outputs.retain(|output| !plan.errored || output.action != Action::Delete);
    }

    pub(super) fn check_moves_and_replace_requests(&self) {
        let (entries, mut state) = (self.entries.borrow(), self.state.borrow_mut());
        let is_planned = |address: &InstanceAddress| {
            entries.range(address.current()..).next().is_some_and(|(at, _)| at.instance == *address)
        };
        if self.later_round.is_empty() {
            self.warn_of_unmatched_replace_requests();
        } else {
            let undone = self.moves.undo_unplanned(&mut state, &is_planned);
            for Postponed { address, .. } in self.later_round.postponed.borrow_mut().iter_mut() {
                *address = undone.get(address).unwrap_or(address).clone();
            }
        }
        // Any other program checks its moves against the targets itself.
        let refuses_all = self.phase.session.program.is_imperative();
        if let Some(problem) = self.moves.refuse_unplanned(&state, &is_planned, refuses_all) {
            self.phase.halt(problem);
        }
    }

    fn warn_of_unmatched_replace_requests(&self) {
        const SUMMARY: &str = "Incompletely-matched force-replace resource instance";
        let announced = self.announced.borrow();
        for address in self.options.replace.iter().filter(|address| !announced.contains(address)) {
            let siblings = announced.iter().filter(|it| it.is_sibling_of(address));
            let hint = match siblings.min().filter(|_| address.key == InstanceKey::None) {
                Some(it) => format!("Name each instance with its key, such as -replace='{it}'."),
                None => "Check the address against `trueup state list`.".into(),
            };
            let detail =
                format!("The plan has no instance {address}, so -replace does nothing for it.");
            self.phase.warn(Diagnostic::warning(SUMMARY, detail).hint(hint));
        }
    }

    /// Lists in the plan what waits for a later round, and asks the rules how that is ordered with
    /// what was planned. Returns the planned instances that have to wait too.
    fn close_round(&self, entries: &mut Vec<PlanEntry>, plan: &mut Plan) -> HeldBack {
        let (later_round, mut held) = (self.later_round, HeldBack::new());
        if later_round.is_empty() {
            return held;
        }
        entries.iter_mut().for_each(|entry| self.keep_if_still_used(entry, &mut held));
        (plan.waiting, plan.postponed) = (later_round.listed(), later_round.postponed.take());
        let planned = entries.len();
        let advice = self.with_forecasts(entries, false, |all| ordering::ask(all, self.phase));
        let needed = later_round.needed.borrow();
        let split = |steps: &[SubjectStep]| -> (Vec<usize>, Vec<usize>) {
            steps.iter().map(|step| step.subject()).partition(|&at| at < planned)
        };
        for order in &advice.orders {
            let (first_now, first_later) = split(&order.first);
            let (then_now, then_later) = split(&order.then);
            let spans_rounds = !first_now.is_empty() && !then_later.is_empty();
            if spans_rounds && order.purpose == Purpose::Prerequisite {
                plan.propagation_wait = plan.propagation_wait.max(order.settle);
            }
            let followers = then_now.into_iter().filter(|_| !first_later.is_empty());
            // An invocation can wait only together with the change that triggers it.
            for change in followers.map(|at| entries[entries[at].caller().unwrap_or(at)].change()) {
                let (address, destroys) = (&change.address.instance, change.action.deletes());
                let is_done = change.action == Action::NoOp && self.finished.contains(address);
                if !is_done && !needed.contains(&address.block()) {
                    let rule = order.rule.clone();
                    held.entry(address.clone()).or_insert(HoldReason::Ordered { rule, destroys });
                }
            }
        }
        held
    }
}
