//! Signals are handled on the main thread, so that they are heard whatever a command is doing.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use trueup_engine::Interrupt;

use crate::context::Exit;

/// Evaluation recurses as deep as a configuration's chains of references.
const STACK_SIZE: usize = 256 << 20;
/// How long a stopped command gets to write its last snapshot. The journal has the results anyway.
const TIME_TO_SAVE: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub(crate) struct Signals {
    /// Raised by the first signal.
    pub(crate) interrupt: Interrupt,
    /// Raised by the second.
    pub(crate) abort: Interrupt,
    listeners: Arc<AtomicUsize>,
}

/// While none of these exists there is nothing to tidy, and a signal ends the process.
pub(crate) struct Listening(Arc<AtomicUsize>);

impl Signals {
    pub(crate) fn listen(&self) -> Listening {
        self.listeners.fetch_add(1, Ordering::SeqCst);
        Listening(self.listeners.clone())
    }

    /// Returns when the process should end without waiting for the command.
    async fn relay(&self, mut incoming: Vec<Signal>) {
        let mut next =
            async || _ = select_all(incoming.iter_mut().map(|it| Box::pin(it.recv()))).await;
        next().await;
        if self.listeners.load(Ordering::SeqCst) > 0 {
            self.interrupt.raise();
            next().await;
            self.abort.raise();
            tokio::time::sleep(TIME_TO_SAVE).await;
        }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Runs `work` on a thread of its own, and tells it of signals.
pub(crate) fn supervise(work: fn(Signals) -> io::Result<Exit>) -> Exit {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.and_then(|runtime| runtime.block_on(watch(work))).unwrap_or_else(|error| {
        last_words(&format!("Error: trueup could not start: {error}."), Exit::Failure)
    })
}

async fn watch(work: fn(Signals) -> io::Result<Exit>) -> io::Result<Exit> {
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
        () = signals.relay(incoming) => Ok(last_words("Interrupted.", Exit::Failure)),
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
