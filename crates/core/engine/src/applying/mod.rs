//! Running a plan. Every result is in the journal before it is reported or built upon.

mod announced;
mod board;
mod confirming;
mod deleting;
mod gates;
mod intents;
mod late_grants;
mod leftovers;
mod operations;
mod postponed;
mod recheck;
mod scheduler;
mod urgency;
mod widening;
mod writing;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::future::join_all;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::plan::{Change, Edge, Plan, Step};
use trueup_model::rules::Purpose;
use trueup_model::state::{Edit, Journal, Record, State};
use trueup_model::{Event, Halted, Mode, ProgramRun, Provider};

use crate::checking::FinalChecks;
use crate::planning::outputs;
use crate::session::{Interrupt, Phase, ProviderTable, Session, stopping_on_interrupt};
use confirming::Confirmations;
use late_grants::Grants;
pub use leftovers::Leftovers;
use operations::Halfway;

pub struct Applied {
    /// What the journal now holds.
    pub state: State,
    pub diagnostics: Diagnostics,
    pub leftovers: Leftovers,
}

/// `state` is the one that the plan was made from.
pub async fn apply(
    session: &Session<'_>,
    plan: &Plan,
    state: State,
    journal: &dyn Journal,
) -> Applied {
    if plan.errored {
        let problem = Diagnostic::error(
            "Cannot apply incomplete plan",
            "Planning failed, so this plan is not whole.",
        );
        return Applied {
            state,
            diagnostics: problem.hint("Fix the errors, and plan again.").into(),
            leftovers: Leftovers::default(),
        };
    }
    let phase = Phase::new(session, &state, session.parallelism);
    let checks = FinalChecks::new(&phase, plan);
    if checks.before_first_change().is_err() {
        return Applied {
            state,
            diagnostics: phase.take_problems(),
            leftovers: Leftovers::default(),
        };
    }
    let board = Rc::new(board::initial_results(plan));
    let applying = Applying {
        phase: &phase,
        plan,
        checks,
        journal,
        journal_failed: Cell::new(false),
        state: RefCell::new(state),
        run: session.program.start(plan.mode, board.clone()),
        board,
        providers: ProviderTable::new(),
        program_failed: Interrupt::default(),
        grants: Grants::default(),
        superseded: RefCell::default(),
        postponed: Default::default(),
        generated: RefCell::default(),
        confirmations: Confirmations::new(plan),
        leftovers: RefCell::default(),
    };
    let stop = async || {
        // Whoever sent the signal may not wait for long, so the snapshot catches up first.
        _ = journal.append(Record::new()).await;
        join_all(applying.providers.ready().iter().map(|it| it.stop())).await;
    };
    let work = phase.slots.serve(applying.run_to_end());
    stopping_on_interrupt(&session.interrupt, work, stop).await;
    let (state, leftovers) = (applying.state.take(), applying.leftovers.take());
    Applied { state, diagnostics: phase.take_problems(), leftovers }
}

struct Applying<'a> {
    phase: &'a Phase<'a>,
    plan: &'a Plan,
    checks: FinalChecks<'a>,
    journal: &'a dyn Journal,
    journal_failed: Cell<bool>,
    state: RefCell<State>,
    run: Rc<dyn ProgramRun>,
    board: Rc<trueup_model::ApplyResults>,
    providers: ProviderTable<Rc<dyn Provider>>,
    /// Once raised, nothing new starts, but the calls in flight run to their end.
    program_failed: Interrupt,
    grants: Grants,
    /// Replacements of announced instances, whose old objects stay until the program has ended.
    superseded: RefCell<Vec<(Change, Halfway)>>,
    postponed: postponed::Postponed,
    generated: RefCell<intents::Generated>,
    confirmations: Confirmations<'a>,
    leftovers: RefCell<Leftovers>,
}

impl Applying<'_> {
    async fn run_to_end(&self) {
        let steps = self.plan.graph.iter().filter_map(|node| node.operation);
        let operations = steps.filter(|it| !matches!(it.step, Step::Keep | Step::Forget)).count();
        self.phase.session.observer.notify(Event::ApplyStarted { operations });
        let unfinished = match self.record(self.refresh_edits()).await {
            Ok(()) => {
                let unfinished = scheduler::run(self).await;
                self.confirm_the_rest().await;
                self.leave_to_next_round(&unfinished).await;
                // What a stopped change leaves undone is no failure. The next round plans it.
                let goes_on = self.confirmations.has_stopped_any() && !self.phase.has_failed();
                let unfinished = if goes_on { Vec::new() } else { unfinished };
                self.warn_of_withdrawals_left(&unfinished);
                self.hand_over().await;
                unfinished.len()
            }
            Err(Halted) => operations,
        };

        let mut outcome = self.run.finish().await;
        let _ = self.phase.report(std::mem::take(&mut outcome.diagnostics));
        let outputs = outputs::to_record(&self.plan.prior.outputs, &outcome);

        let _ = self.record(vec![Edit::Outputs(outputs), Edit::Checks(outcome.checks)]).await;
        if unfinished > 0 && (self.phase.session.interrupt.is_raised() || !self.phase.has_failed())
        {
            let detail = format!(
                "{unfinished} of the planned steps did not finish. All that did is in the state."
            );
            self.phase
                .halt(Diagnostic::error("Apply incomplete", detail).hint("Apply again to finish."));
        }
    }

    /// To the next round this round's grants are old, so their settling wait is spent here.
    async fn hand_over(&self) {
        let (session, remaining) = (self.phase.session, self.handover());
        if !remaining.is_zero() && !self.phase.has_failed() {
            session.observer.notify(Event::WaitingBeforeNextRound { remaining });
            _ = session.interrupt.unless_raised(tokio::time::sleep(remaining)).await;
        }
    }

    /// What a rule put last stays in force when a consumer fails, and nobody may assume otherwise.
    fn warn_of_withdrawals_left(&self, unfinished: &[usize]) {
        let plan = self.plan;
        let is_withdrawal = |edge: &Edge| plan.purpose_of(edge) == Some(Purpose::Withdrawal);
        let nodes = unfinished.iter().filter_map(|&node| plan.graph.get(node));
        let left = nodes.filter(|node| node.after.iter().any(is_withdrawal));
        let left: BTreeSet<_> =
            left.filter_map(|node| Some(&plan.changes[node.operation?.change].address)).collect();
        if !left.is_empty() && plan.mode != Mode::Destroy {
            let list: String = left.iter().map(|address| format!("\n  - {address}")).collect();
            let detail = format!(
                "These were to be removed or narrowed after their consumers had changed. That did not happen, so what they allow is still allowed:{list}"
            );
            let warning = Diagnostic::warning("Revocations left undone", detail);
            self.phase.warn(warning.hint("Apply again to finish."));
        }
    }

    /// Brings the state to where the plan starts. The plan has told of any calls left in flight.
    fn refresh_edits(&self) -> Record {
        let state = self.state.borrow();
        let settled = state.calls().filter(|(address, _)| self.plan.prior.call(address).is_none());
        let is_delayed = |edit: &Edit| match edit {
            Edit::Put { address, .. } | Edit::Remove { address } => {
                self.plan.change(address).is_some_and(|it| self.confirmations.delays_record_of(it))
            }
            _ => false,
        };
        settled
            .map(|(address, _)| Edit::End { address })
            .chain(state.edits_towards(&self.plan.prior).into_iter().filter(|it| !is_delayed(it)))
            .chain(self.plan.discarded.iter().map(|it| Edit::Remove { address: it.current() }))
            .collect()
    }

    async fn record(&self, record: Record) -> Result<(), Halted> {
        if record.is_empty() {
            return Ok(());
        }
        self.state.borrow_mut().apply(record.iter().cloned());
        self.journal.append(record).await.map_err(|problem| {
            self.journal_failed.set(true);
            self.phase.halt(problem)
        })
    }
}
