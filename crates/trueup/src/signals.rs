//! Handles signals and `-timeout`. The command runs on a second thread, so that the main thread can
//! react to a signal even while the command is computing or blocked.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{oneshot, watch};
use trueup_diagnostic::Diagnostic;
use trueup_engine::Interrupt;
use trueup_os::StopSignals;

use crate::context::Exit;
use crate::output;

/// The command's stack is large because evaluation recurses along every chain of references.
const STACK_SIZE: usize = 256 << 20;
/// How long a stopped command gets to write its last snapshot. The journal has the results anyway.
const TIME_TO_SAVE: Duration = Duration::from_secs(5);
/// How long provider calls get to finish once `-timeout` has passed. A shorter timeout replaces it.
const TIME_TO_WIND_DOWN: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub(crate) struct Signals {
    /// Raised by the first signal: start nothing new, and let running operations finish.
    pub(crate) interrupt: Interrupt,
    /// Raised by the second signal: stop waiting for running operations, and save the state.
    pub(crate) abort: Interrupt,
    listeners: Arc<AtomicUsize>,
    limit: Arc<watch::Sender<Option<Duration>>>,
    /// Set to the value of `-timeout` once that much time has passed.
    expired: Arc<OnceLock<Duration>>,
}

/// Held by code that must shut down in an orderly way. While no such guard exists, a signal ends
/// the process at once.
pub(crate) struct Listening(Arc<AtomicUsize>);

impl Signals {
    pub(crate) fn listen(&self) -> Listening {
        self.listeners.fetch_add(1, Ordering::SeqCst);
        Listening(self.listeners.clone())
    }

    /// Interrupts the command after `limit`, and aborts it if it does not end soon after that.
    pub(crate) fn stop_after(&self, limit: Duration) {
        self.limit.send_replace(Some(limit));
    }

    /// The error for a command that `-timeout` has interrupted.
    pub(crate) fn timed_out(&self) -> Option<Diagnostic> {
        let limit = self.expired.get()?;
        let detail = format!(
            "-timeout stopped the run after {limit:?}. Every result that it reported is saved."
        );
        let hint = "The next plan names any change that was still in flight.";
        Some(Diagnostic::error("Timed out", detail).hint(hint))
    }

    async fn expiry(&self) -> Duration {
        let limit = self.limit.subscribe().wait_for(Option::is_some).await.ok().and_then(|it| *it);
        let Some(limit) = limit else { return std::future::pending().await };
        tokio::time::sleep(limit).await;
        *self.expired.get_or_init(|| limit)
    }

    /// Passes signals on to the command. Returns the message to print when the process should exit
    /// without waiting for the command any longer.
    async fn relay(&self, mut incoming: StopSignals) -> String {
        let mut expiry = std::pin::pin!(self.expiry());
        let expired = tokio::select! {
            () = incoming.next() => None,
            limit = &mut expiry => Some(limit),
        };
        output::stop_waiting();
        if self.listeners.load(Ordering::SeqCst) > 0 {
            self.interrupt.raise();
            let grace_period = async {
                match expired {
                    Some(limit) => tokio::time::sleep(limit.min(TIME_TO_WIND_DOWN)).await,
                    None => _ = expiry.await,
                }
            };
            tokio::select! {
                () = incoming.next() => {}
                () = grace_period => {}
            }
            self.abort.raise();
            tokio::time::sleep(TIME_TO_SAVE).await;
        }
        self.timed_out().map_or("Interrupted.".into(), |problem| format!("Error: {problem}"))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Runs `work` on a thread of its own, and passes signals on to it.
pub(crate) fn supervise(work: fn(Signals) -> io::Result<Exit>) -> Exit {
    trueup_os::raise_open_file_limit();
    std::panic::set_hook(Box::new(report_panic));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.and_then(|runtime| runtime.block_on(run_with_signals(work))).unwrap_or_else(|error| {
        exit_with(&format!("Error: trueup could not start: {error}."), Exit::Failure)
    })
}

async fn run_with_signals(work: fn(Signals) -> io::Result<Exit>) -> io::Result<Exit> {
    let incoming = StopSignals::listen()?;
    let (signals, (report, ended)) = (Signals::default(), oneshot::channel());
    let for_command = signals.clone();
    let thread = std::thread::Builder::new().name("command".into()).stack_size(STACK_SIZE);
    thread.spawn(move || _ = report.send(work(for_command).map(flushed)))?;
    tokio::select! {
        ended = ended => ended.unwrap_or_else(|_| {
            let message = "trueup crashed, which is a bug. Every result that it reported is saved.";
            Ok(exit_with(message, Exit::Crash))
        }),
        message = signals.relay(incoming) => Ok(exit_with(&message, Exit::Failure)),
    }
}

/// Waits for the readers of the output. A command whose output is incomplete has failed.
fn flushed(exit: Exit) -> Exit {
    match output::flush() {
        true => exit,
        false => exit_with("Some output was dropped, because it was not read.", Exit::Failure),
    }
}

/// Shows a panic's message only if it is a literal, because a formatted one may quote a secret.
fn report_panic(panic: &std::panic::PanicHookInfo<'_>) {
    let location = panic.location().map(ToString::to_string).unwrap_or_default();
    let message = panic.payload().downcast_ref::<&str>().unwrap_or(&"(message withheld)");
    output::error_line(format_args!("\npanic at {location}: {message}"));
    let backtrace = std::backtrace::Backtrace::capture();
    if backtrace.status() == std::backtrace::BacktraceStatus::Captured {
        output::error_line(backtrace);
    }
}

fn exit_with(message: &str, exit: Exit) -> Exit {
    output::stop_waiting();
    output::error_line(format_args!("\n{message}"));
    output::flush();
    exit
}
