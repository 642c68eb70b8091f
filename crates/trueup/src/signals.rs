//! Signals are handled on the main thread, so that they are heard whatever a command is doing.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{oneshot, watch};
use trueup_diagnostic::Diagnostic;
use trueup_engine::Interrupt;

use crate::context::Exit;

/// Evaluation recurses as deep as a configuration's chains of references.
const STACK_SIZE: usize = 256 << 20;
/// How long a stopped command gets to write its last snapshot. The journal has the results anyway.
const TIME_TO_SAVE: Duration = Duration::from_secs(5);
/// How long the calls in flight get after `-timeout`, unless the whole limit is shorter.
const TIME_TO_WIND_DOWN: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub(crate) struct Signals {
    /// Raised by the first signal.
    pub(crate) interrupt: Interrupt,
    /// Raised by the second.
    pub(crate) abort: Interrupt,
    listeners: Arc<AtomicUsize>,
    limit: Arc<watch::Sender<Option<Duration>>>,
    /// The limit, once it has passed.
    expired: Arc<OnceLock<Duration>>,
}

/// While none of these exists there is nothing to tidy, and a signal ends the process.
pub(crate) struct Listening(Arc<AtomicUsize>);

impl Signals {
    pub(crate) fn listen(&self) -> Listening {
        self.listeners.fetch_add(1, Ordering::SeqCst);
        Listening(self.listeners.clone())
    }

    /// Has the end of `limit` act as a first signal, which a second follows.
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

    /// Returns when the process should end without waiting for the command, with its last words.
    async fn relay(&self, mut incoming: Vec<Signal>) -> String {
        let mut next =
            async || _ = select_all(incoming.iter_mut().map(|it| Box::pin(it.recv()))).await;
        let mut expiry = std::pin::pin!(self.expiry());
        let expired = tokio::select! {
            () = next() => None,
            limit = &mut expiry => Some(limit),
        };
        if self.listeners.load(Ordering::SeqCst) > 0 {
            self.interrupt.raise();
            let patience = async {
                match expired {
                    Some(limit) => tokio::time::sleep(limit.min(TIME_TO_WIND_DOWN)).await,
                    None => _ = expiry.await,
                }
            };
            tokio::select! {
                () = next() => {}
                () = patience => {}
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

/// Runs `work` on a thread of its own, and tells it of signals.
pub(crate) fn supervise(work: fn(Signals) -> io::Result<Exit>) -> Exit {
    std::panic::set_hook(Box::new(report_panic));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.and_then(|runtime| runtime.block_on(oversee(work))).unwrap_or_else(|error| {
        last_words(&format!("Error: trueup could not start: {error}."), Exit::Failure)
    })
}

async fn oversee(work: fn(Signals) -> io::Result<Exit>) -> io::Result<Exit> {
    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
    kinds.extend((!is_ignored(libc::SIGHUP)).then(SignalKind::hangup));
    let incoming = kinds.into_iter().map(signal).collect::<io::Result<_>>()?;
    let (signals, (report, ended)) = (Signals::default(), oneshot::channel());
    let heard = signals.clone();
    let thread = std::thread::Builder::new().name("command".into()).stack_size(STACK_SIZE);
    thread.spawn(move || _ = report.send(work(heard)))?;
    tokio::select! {
        ended = ended => ended.unwrap_or_else(|_| {
            let words = "trueup crashed, which is a bug. Every result that it reported is saved.";
            Ok(last_words(words, Exit::Crash))
        }),
        words = signals.relay(incoming) => Ok(last_words(&words, Exit::Failure)),
    }
}

/// A message that was put together at run time may quote a secret, so only a fixed one is shown.
fn report_panic(panic: &std::panic::PanicHookInfo<'_>) {
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let message = panic.payload().downcast_ref::<&str>().unwrap_or(&"(message withheld)");
    _ = writeln!(io::stderr(), "\npanic at {place}: {message}");
    let backtrace = std::backtrace::Backtrace::capture();
    if backtrace.status() == std::backtrace::BacktraceStatus::Captured {
        _ = writeln!(io::stderr(), "{backtrace}");
    }
}

/// `nohup` ignores the hangup so that a command outlives its terminal.
fn is_ignored(number: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &raw mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}

fn last_words(words: &str, exit: Exit) -> Exit {
    _ = writeln!(io::stderr(), "\n{words}");
    exit
}
