//! Calls a backend with retries, a time limit, and notices to the user about long waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use trueup_diagnostic::Diagnostic;

use super::{BackendError, BackendResult, NoticeSink, StateClient, StoredState};
use crate::{Result, threads};

/// The delay before the first retry. Other delays are multiples of it.
pub(crate) const BASE_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY_MULTIPLE: u32 = 16;
/// The last resort against a hang. Backends have shorter limits of their own.
const LONGEST_CALL: Duration = Duration::from_secs(600);
const FIRST_NOTICE: Duration = Duration::from_secs(5);
pub(super) const NOTICE_EVERY: Duration = Duration::from_secs(10);
/// How soon a wait notices that it was cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How often, and for how long, a call is retried.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RetryBudget {
    Once,
    /// For use when the backend has just run out of retries, and the user has been told.
    Brief,
    Ordinary,
    /// For calls that the results of an apply depend on.
    Persistent,
}

impl RetryBudget {
    /// Time is limited as well as attempts, since a backend may retry by itself. Normally a second
    /// attempt is made however long the first took, to learn whether the first had an effect.
    fn allows_another(self, made: u32, spent: Duration) -> bool {
        match self {
            Self::Once => false,
            Self::Brief => made < 2 && spent.as_secs() < 1,
            Self::Ordinary => made < 2 || made < 5 && spent.as_secs() < 4,
            Self::Persistent => made < 2 || made < 8 && spent.as_secs() < 15,
        }
    }
}

#[derive(Clone)]
pub(crate) struct RetryingClient {
    remote: Arc<dyn StateClient>,
    pub(super) notify: NoticeSink,
    pub(super) base_delay: Duration,
    cancelled: Arc<AtomicBool>,
}

/// Makes a call to a backend, and retries it a few times after a transient error. This call blocks.
pub fn retrying<T>(attempt: impl FnMut() -> BackendResult<T>) -> Result<T> {
    let pause = |_: &BackendError, multiple| {
        std::thread::sleep(BASE_DELAY * multiple);
        Ok(())
    };
    Ok(attempts(RetryBudget::Ordinary, attempt, pause)?)
}

fn attempts<T>(
    budget: RetryBudget,
    mut attempt: impl FnMut() -> BackendResult<T>,
    pause: impl Fn(&BackendError, u32) -> BackendResult<()>,
) -> BackendResult<T> {
    let (started, mut made) = (Instant::now(), 0);
    loop {
        made += 1;
        match attempt() {
            Err(error) if error.is_transient && budget.allows_another(made, started.elapsed()) => {
                pause(&error, MAX_DELAY_MULTIPLE.min(1 << (made - 1)))?;
            }
            outcome => return outcome,
        }
    }
}

impl RetryingClient {
    pub(crate) fn new(
        remote: Arc<dyn StateClient>,
        notify: NoticeSink,
        base_delay: Duration,
    ) -> Self {
        Self { remote, notify, base_delay, cancelled: Arc::default() }
    }

    pub(super) fn name(&self) -> String {
        self.remote.display_name()
    }

    /// Interrupts the delays and reads of this client and its clones. A call that changes something
    /// is still waited for, so that it cannot take effect after the lock is released.
    pub(crate) fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// A clone that [`Self::cancel`] does not affect.
    pub(super) fn uncancellable(&self) -> Self {
        Self { cancelled: Arc::default(), ..self.clone() }
    }

    pub(super) fn has_journal(&self) -> bool {
        self.remote.journal().is_some()
    }

    pub(crate) fn unlock(&self, id: &str) -> Result<()> {
        Ok(self.retry(RetryBudget::Ordinary, || self.unlock_once(id))?)
    }

    fn unlock_once(&self, id: &str) -> BackendResult<()> {
        let id = id.to_owned();
        self.change(move |remote| remote.unlock(&id))
    }

    /// Releases a lock that this process asked for. Only for such a lock can every backend say
    /// whether it is still held.
    pub(super) fn unlock_own(&self, budget: RetryBudget, id: &str) -> BackendResult<()> {
        let mut is_repeat = false;
        self.retry(budget, || {
            let outcome = self.unlock_once(id);
            // An earlier attempt may have released the lock, with only its response lost.
            let is_done = is_repeat && outcome.is_err() && matches!(self.holds_lock(id), Ok(false));
            is_repeat = true;
            if is_done { Ok(()) } else { outcome }
        })
    }

    pub(super) fn get(&self) -> BackendResult<Option<StoredState>> {
        self.call(|remote| remote.get())
    }

    pub(super) fn tag(&self) -> BackendResult<Option<String>> {
        self.call(|remote| remote.tag())
    }

    pub(super) fn holds_lock(&self, id: &str) -> BackendResult<bool> {
        let id = id.to_owned();
        self.call(move |remote| remote.holds_lock(&id))
    }

    /// Makes one attempt at a call that changes something. Once started, it is not cancelled.
    pub(super) fn change<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn StateClient) -> BackendResult<T> + Send + 'static,
    ) -> BackendResult<T> {
        self.ensure_not_cancelled()?;
        self.uncancellable().call(call)
    }

    pub(super) fn retry<T>(
        &self,
        budget: RetryBudget,
        attempt: impl FnMut() -> BackendResult<T>,
    ) -> BackendResult<T> {
        attempts(budget, attempt, |error, multiple| {
            if budget != RetryBudget::Brief {
                let (name, why) = (self.name(), &error.diagnostic.detail);
                (self.notify)(&format!("Trying {name} again. {why}"));
            }
            self.pause(multiple)
        })
    }

    /// Sleeps for this many base delays, with jitter so that runs which started together do not
    /// keep colliding.
    pub(super) fn pause(&self, multiple: u32) -> BackendResult<()> {
        let end =
            Instant::now() + (self.base_delay * multiple).mul_f64(0.75 + fastrand::f64() / 2.0);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.ensure_not_cancelled()?;
            std::thread::sleep(left.min(POLL_INTERVAL));
        }
        self.ensure_not_cancelled()
    }

    /// Makes one attempt on a new thread, so that this thread can report a long wait and notice
    /// cancellation.
    pub(super) fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn StateClient) -> BackendResult<T> + Send + 'static,
    ) -> BackendResult<T> {
        let failed = |why: &str| {
            Diagnostic::error("Backend failed", format!("A call to {} {why}.", self.name()))
        };
        let transient = |why: String| BackendError::transient(failed(&why));
        let ((reply, outcome), remote) = (channel(), self.remote.clone());
        threads::spawn("backend", move || _ = reply.send(call(&*remote)))
            .map_err(|error| transient(format!("could not start: {error}")))?;
        let (started, mut notice) = (Instant::now(), FIRST_NOTICE);
        loop {
            match outcome.recv_timeout(POLL_INTERVAL) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => self.ensure_not_cancelled()?,
                Err(RecvTimeoutError::Disconnected) => {
                    let crashed = failed("crashed, which is a bug in trueup");
                    return Err(BackendError::permanent(crashed));
                }
            }
            let waited = started.elapsed();
            if waited >= LONGEST_CALL {
                return Err(transient(format!("had no answer in {LONGEST_CALL:?}")));
            }
            if waited >= notice {
                let (name, seconds) = (self.name(), waited.as_secs());
                (self.notify)(&format!("Still waiting for {name} to answer... [{seconds}s]"));
                notice = waited + NOTICE_EVERY;
            }
        }
    }

    fn ensure_not_cancelled(&self) -> BackendResult<()> {
        let interrupted = || Diagnostic::error("Interrupted", "The wait was ended.");
        match self.cancelled.load(Ordering::Relaxed) {
            true => Err(BackendError::permanent(interrupted())),
            false => Ok(()),
        }
    }
}
