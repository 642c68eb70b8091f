//! The refresh before a destroy.
//!
//! As in OpenTofu, it is a normal plan whose changes are thrown away. Those changes still decide
//! which data sources are read, which outputs get new values, and which objects lose dependencies
//! that are no longer declared. The destroy is then planned from the resulting state, without a
//! refresh of its own.

use std::collections::HashSet;

use futures_util::future::join_all;
use trueup_diagnostic::Diagnostics;
use trueup_model::Mode;
use trueup_model::plan::Plan;
use trueup_model::state::State;

use super::later_round::LaterRound;
use super::reads::DataSourceReads;
use super::{PlanOptions, PlanningPass};
use crate::outputs;
use crate::phase::Phase;
use crate::session::Session;

pub(super) enum Refresh {
    /// The refreshed state. The warnings are dropped, as they concern changes that are not made.
    Done(State),
    Failed(Diagnostics),
    /// A normal plan cannot refresh everything, because some instances or provider settings are
    /// unknown in it. The destroy has to refresh by itself, with the values of the existing objects.
    Inconclusive,
}

/// Whether a plan is a destroy that begins with [`refresh`]. If an earlier run left calls in flight,
/// the destroy refreshes by itself, since it has to report what became of them.
pub(super) fn applies(session: &Session<'_>, state: &State, options: &PlanOptions) -> bool {
    let is_empty = state.instances.is_empty() && state.outputs.is_empty();
    (options.mode == Mode::Destroy && options.refresh && !is_empty)
        && !session.program.is_imperative()
        && state.calls().next().is_none()
}

pub(super) async fn refresh(
    session: &Session<'_>,
    state: &State,
    reads: &DataSourceReads,
) -> Refresh {
    let session = Session { rules: None, interrupt: session.interrupt.clone(), ..*session };
    let phase = Phase::new(&session, state, session.refresh_parallelism);
    let (replace, repair) = Default::default();
    let options = PlanOptions { mode: Mode::Normal, refresh: true, replace, repair };
    let (finished, later_round) = (HashSet::new(), LaterRound::default());
    let pass = PlanningPass::new(&phase, &options, &finished, &later_round, reads, state);
    let pass = PlanningPass { precedes_destroy: true, ..pass };
    let work = async {
        let outcome = pass.plan_objects().await;
        _ = phase.report(session.program.end_plan().await);
        outcome
    };
    let stop = async || _ = join_all(pass.providers.ready().iter().map(|it| it.0.stop())).await;
    let outcome = phase.run(work, stop).await;
    let has_unknown_settings = pass.provisional.ready().iter().any(Option::is_some);
    if has_unknown_settings || !later_round.is_empty() {
        reads.keep_warnings(phase.take_problems());
        return Refresh::Inconclusive;
    }
    pass.report_interrupt();
    if !phase.has_failed() {
        pass.check_moves_and_replace_requests();
    }
    if phase.has_failed() {
        return Refresh::Failed(phase.take_problems());
    }
    let mut plan = Plan { mode: Mode::Normal, ..Plan::default() };
    pass.take_entries(&mut plan);
    plan.prior.outputs = outputs::refreshed(&state.outputs, &outcome);
    Refresh::Done(plan.prior)
}
