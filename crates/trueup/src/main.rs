//! The `trueup` binary: flags, the terminal and exit codes.
//!
//! `command_line` parses the arguments, and `options` and `request` turn them into typed values.
//! Each command under `commands` passes those to `trueup_workflow` or `trueup_test_runner`, and
//! prints the result through `ui`. Logic that does not concern flags or output belongs in those
//! libraries.

mod args;
mod command_line;
mod commands;
mod context;
mod diff;
mod exit;
mod log;
mod options;
mod output;
mod request;
mod signals;
mod ui;

use std::process::ExitCode;
use std::rc::Rc;

use trueup_diagnostic::{Diagnostic, Diagnostics};

use crate::command_line::{Command, Invocation};
use crate::context::{CommandContext, Exit, Outcome};
use crate::signals::Signals;
use crate::ui::Ui;

/// Values consist of many small allocations, which are often freed on a different thread. mimalloc
/// handles that faster than the system allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let exit = signals::supervise(|signals| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(tokio::task::LocalSet::new().block_on(&runtime, run(signals)))
    });
    ExitCode::from(exit as u8)
}

async fn run(signals: Signals) -> Exit {
    let ui = Rc::new(Ui::new());
    let context = match command_line::read(commands::ALL) {
        Ok(Invocation::Run(command, args)) => {
            CommandContext::new(args, ui.clone(), signals.clone()).map(|context| (command, context))
        }
        Ok(Invocation::Help(text, exit)) => {
            ui.line(&text);
            return ui.finish(Ok(exit), Diagnostics::new());
        }
        Err(problem) => Err(problem),
    };
    match context {
        Ok((command, context)) => {
            ui.finish(dispatch(command, &context, &signals).await, context.take_warnings())
        }
        Err(problem) => ui.finish(Err(problem.into()), Diagnostics::new()),
    }
}

async fn dispatch(command: &Command, context: &CommandContext, signals: &Signals) -> Outcome {
    let ui = &context.ui;
    let stopped = async {
        signals.interrupt.raised().await;
        ui.paragraph(match signals.timed_out() {
            Some(_) => "Time is up.\nSaving the state, and briefly awaiting calls in flight.",
            None => {
                "Interrupt received.\nSaving the state, and waiting for the calls in flight. \
                 Interrupt again to stop at once."
            }
        });
        signals.abort.raised().await;
    };
    // A second interrupt drops the command's future, which saves its state and stops its providers.
    let outcome = tokio::select! {
        biased;
        () = stopped => None,
        outcome = (command.run)(context) => Some(outcome),
    };
    if let Some(timings) = context.stopwatch.stop() {
        ui.show_timings(&timings, context.args.is_on(&args::flags::JSON));
    }
    let outcome = outcome.ok_or_else(|| signals.timed_out().unwrap_or_else(stopped_at_once))?;
    outcome.map_err(|problems| problems.into_iter().chain(signals.timed_out()).collect())
}

fn stopped_at_once() -> Diagnostic {
    let detail = "trueup stopped at once. Every result that it reported is saved.";
    Diagnostic::error("Two interrupts received", detail)
        .hint("The next plan names any change that was still in flight.")
}
