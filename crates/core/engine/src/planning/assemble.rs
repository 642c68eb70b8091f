//! From what was learnt about each object to the finished plan.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::plan::Plan;
use trueup_model::state::{Edit, State};
use trueup_model::{Action, InstanceAddress, InstanceKey, Mode, ProgramOutcome};

use super::rounds::Held;
use super::{Entry, Planning, outputs};
use crate::causes::{Evidence, explain};
use crate::ordering;

impl Planning<'_> {
    pub(super) fn assemble(self, outcome: ProgramOutcome, recorded: &State) -> (Plan, Held) {
        let mode = self.options.mode;
        if mode == Mode::Normal && !self.phase.has_failed() {
            match self.rounds.is_empty() {
                true => self.warn_of_idle_replace_requests(),
                false => self.undo_moves_that_wait(),
            }
            self.refuse_moves_left_out();
        }
        let found = if mode == Mode::Normal { self.findings() } else { Plan::default() };
        let mut entries: Vec<Entry> = self.entries.take().into_values().map(|it| *it).collect();
        let mut prior = self.state.take();
        let recorded_outputs = std::mem::take(&mut prior.outputs);
        if mode == Mode::Destroy {
            drop_moved_dependencies(&mut entries, &prior, &self.moved.borrow());
        }
        record_refresh(&mut prior, &entries, mode);
        let drift =
            entries.iter_mut().filter_map(|entry| entry.decision.drift.take().map(|it| *it));
        let drift = drift.filter(|it| match mode {
            Mode::Normal => it.action != Action::NoOp,
            Mode::RefreshOnly => true,
            Mode::Destroy => false,
        });
        let drift = drift.collect();
        // As in OpenTofu, a destroy starts from the refreshed state as if that had been recorded.
        let starts_afresh = mode == Mode::Destroy && self.options.refresh;
        if starts_afresh {
            entries.iter_mut().for_each(|entry| entry.decision.change.moved_from = None);
        }
        if mode != Mode::Normal {
            // These were only given values so that the program could run to its end.
            entries.retain(|entry| entry.decision.prior.is_some());
        }

        let mut plan = Plan { mode, drift, assumptions: self.assumptions(), ..found };
        let mut held = Held::new();
        if mode == Mode::Normal && !self.phase.has_failed() {
            let inspect = |all: &[Entry]| {
                crate::checking::inspect_plan(all, !self.rounds.is_empty(), self.phase)
            };
            plan.inspection = self.with_foreseen(&mut entries, true, inspect);
            held = self.close_round(&mut entries, &mut plan);
        }
        if !self.phase.has_failed() {
            match ordering::order(&mut entries, &self.barriers.take(), self.phase.session) {
                Ok(ordered) => {
                    (plan.graph, plan.order) = (ordered.graph, ordered.order);
                    ordered.warnings.into_iter().for_each(|warning| self.phase.warn(warning));
                }
                Err(cycle) => _ = self.phase.halt(cycle),
            }
        }
        plan.errored = self.phase.has_failed();
        let (program, requested) = (self.phase.session.program, &self.options.replace[..]);
        plan.causes = explain(&Evidence { program, entries: &entries, recorded, requested }, &plan);
        plan.without_rules = self.phase.session.rules.is_none();
        plan.changes = entries.into_iter().map(|entry| entry.decision.change).collect();
        // It has taken over the entries' memory, which is far larger.
        plan.changes.shrink_to_fit();
        prior.outputs = match mode == Mode::Destroy && !starts_afresh {
            true => recorded_outputs.clone(),
            false => outputs::refreshed(&recorded_outputs, &outcome),
        };
        let before = if starts_afresh { &prior.outputs } else { &recorded_outputs };
        plan.outputs = outputs::changes(before, &outcome, mode);
        if plan.errored {
            plan.outputs.retain(|output| output.action != Action::Delete);
        }
        plan.discarded = self.discarded.take();
        let ephemeral = outcome.ephemeral.into_iter();
        plan.ephemeral =
            ephemeral.map(|(it, provider)| (it, self.phase.spelt(&provider))).collect();
        (Plan { prior, checks: outcome.checks, relevant: outcome.relevant, ..plan }, held)
    }

    fn warn_of_idle_replace_requests(&self) {
        let announced = self.announced.borrow();
        for address in self.options.replace.iter().filter(|address| !announced.contains(address)) {
            let siblings = announced
                .iter()
                .filter(|it| it.module == address.module && it.resource == address.resource);
            let hint = match siblings.min().filter(|_| address.key == InstanceKey::None) {
                Some(example) => {
                    format!("Name each instance with its key, such as -replace='{example}'.")
                }
                None => "Check the address against `trueup state list`.".into(),
            };
            let detail =
                format!("The plan has no instance {address}, so -replace does nothing for it.");
            self.phase.warn(
                Diagnostic::warning("Incompletely-matched force-replace resource instance", detail)
                    .hint(hint),
            );
        }
    }

    /// Apply would record such a move, though the plan does not show it.
    fn refuse_moves_left_out(&self) {
        let (entries, state) = (self.entries.borrow(), self.state.borrow());
        let mut left_out: Vec<String> = (self.moved.borrow().iter())
            .filter(|(to, _)| to.is_managed() && state.instances.contains_key(to))
            .filter(|(to, _)| {
                entries.range(to.current()..).next().is_none_or(|(at, _)| at.instance != **to)
            })
            .map(|(to, from)| format!("\n  - {from} to {to}"))
            .collect();
        left_out.sort();
        if !left_out.is_empty() {
            let detail = format!(
                "These instances have moved, but are left out of this plan:{}",
                left_out.concat()
            );
            let problem =
                Diagnostic::error("Moved resource instances excluded by targeting", detail);
            self.phase.halt(
                problem.hint(
                    "Include both addresses of each in the targets, or plan without targets.",
                ),
            );
        }
    }
}

/// Forgets dependencies on blocks that moves have emptied.
fn drop_moved_dependencies(
    entries: &mut [Entry],
    state: &State,
    moved: &HashMap<InstanceAddress, InstanceAddress>,
) {
    let mut emptied: HashSet<_> = moved.values().map(InstanceAddress::block).collect();
    state.instances.keys().for_each(|address| _ = emptied.remove(&address.block()));
    for object in entries.iter_mut().filter_map(|entry| entry.decision.prior.as_mut()) {
        if object.dependencies.iter().any(|block| emptied.contains(block)) {
            let kept =
                object.dependencies.iter().filter(|it| !emptied.contains(it)).cloned().collect();
            Arc::make_mut(object).dependencies = kept;
        }
    }
}

fn record_refresh(prior: &mut State, entries: &[Entry], mode: Mode) {
    for Entry { decision, .. } in entries {
        let (address, provider) =
            (decision.change.address.clone(), decision.change.provider.clone());
        let is_data = !address.instance.is_managed();
        prior.apply(match decision.prior.clone() {
            Some(object) => Some(Edit::Put { address, provider, object }),
            // There is no later read to replace the recorded result with.
            None if is_data && mode != Mode::Normal => None,
            None => Some(Edit::Remove { address }),
        });
    }
}
