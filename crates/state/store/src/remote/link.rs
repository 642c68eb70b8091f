//! Calls to a backend: tried again after a passing fault, and never silent or endless.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use trueup_diagnostic::Diagnostic;

use super::{BackendError, StateClient, StoredState};
use crate::{NoticeSink, StateLocation, threads};

/// The first pause between attempts.
pub(crate) const BEAT: Duration = Duration::from_millis(250);
const LONGEST_PAUSE_IN_BEATS: u32 = 16;
/// Backends have shorter limits of their own.
const LONGEST_CALL: Duration = Duration::from_secs(600);
const FIRST_NOTICE: Duration = Duration::from_secs(5);
pub(super) const NOTICE_EVERY: Duration = Duration::from_secs(10);
/// How soon a wait notices that it was cancelled.
const GLANCE: Duration = Duration::from_millis(50);

/// How hard a call is tried.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    Once,
    /// The backend has just failed for good, and that has been said.
    Brief,
    Ordinary,
    /// Results depend on it.
    Dogged,
}

impl Effort {
    /// Time counts too, since a backend may retry by itself. A second attempt is owed however long
    /// the first took, to learn whether that one had an effect.
    fn allows_another(self, made: u32, spent: Duration) -> bool {
        match self {
            Self::Once => false,
            Self::Brief => made < 2 && spent.as_secs() < 1,
            Self::Ordinary => made < 2 || made < 5 && spent.as_secs() < 4,
            Self::Dogged => made < 2 || made < 8 && spent.as_secs() < 15,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Link {
    remote: Arc<dyn StateClient>,
    pub(super) report: NoticeSink,
    pub(super) beat: Duration,
    cancelled: Arc<AtomicBool>,
}

/// Blocks, and makes a call to a backend again after each passing fault, a few times.
pub fn retrying<T>(attempt: impl FnMut() -> Result<T, BackendError>) -> Result<T, Diagnostic> {
    let pause = |_: &BackendError, beats| {
        std::thread::sleep(BEAT * beats);
        Ok(())
    };
    Ok(attempts(Effort::Ordinary, attempt, pause)?)
}

fn attempts<T>(
    effort: Effort,
    mut attempt: impl FnMut() -> Result<T, BackendError>,
    pause: impl Fn(&BackendError, u32) -> Result<(), BackendError>,
) -> Result<T, BackendError> {
    let (started, mut made) = (Instant::now(), 0);
    loop {
        made += 1;
        match attempt() {
            Err(fault) if fault.is_transient && effort.allows_another(made, started.elapsed()) => {
                pause(&fault, LONGEST_PAUSE_IN_BEATS.min(1 << (made - 1)))?;
            }
            outcome => return outcome,
        }
    }
}

impl Link {
    pub(crate) fn new(remote: &Arc<dyn StateClient>, location: &StateLocation) -> Self {
        let (remote, report) = (remote.clone(), location.report.clone());
        Self { remote, report, beat: location.beat, cancelled: Arc::default() }
    }

    pub(super) fn place(&self) -> String {
        self.remote.place()
    }

    /// Ends the pauses and reads of this link and its clones. A call that changes something is
    /// still waited for, lest it take effect after the unlocking.
    pub(crate) fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// The same, beyond the reach of [`Self::cancel`].
    pub(super) fn uncancellable(&self) -> Self {
        Self { cancelled: Arc::default(), ..self.clone() }
    }

    /// The stored bytes, which are empty if there is no state.
    pub(crate) fn fetch(&self) -> Result<Vec<u8>, Diagnostic> {
        Ok(self.retry(Effort::Ordinary, || self.get())?.map(|it| it.bytes).unwrap_or_default())
    }

    pub(crate) fn unlock(&self, id: &str) -> Result<(), Diagnostic> {
        Ok(self.retry(Effort::Ordinary, || self.unlock_once(id))?)
    }

    fn unlock_once(&self, id: &str) -> Result<(), BackendError> {
        let id = id.to_owned();
        self.change(move |remote| remote.unlock(&id))
    }

    /// Only of a lock that this process asked for can every backend say whether it stands.
    pub(super) fn unlock_own(&self, effort: Effort, id: &str) -> Result<(), BackendError> {
        let mut is_repeat = false;
        self.retry(effort, || {
            let outcome = self.unlock_once(id);
            // An attempt whose answer was lost may have done it.
            let is_done = is_repeat && outcome.is_err() && matches!(self.holds(id), Ok(false));
            is_repeat = true;
            if is_done { Ok(()) } else { outcome }
        })
    }

    pub(super) fn get(&self) -> Result<Option<StoredState>, BackendError> {
        self.call(|remote| remote.get())
    }

    pub(super) fn tag(&self) -> Result<Option<String>, BackendError> {
        self.call(|remote| remote.tag())
    }

    pub(super) fn holds(&self, id: &str) -> Result<bool, BackendError> {
        let id = id.to_owned();
        self.call(move |remote| remote.holds(&id))
    }

    pub(super) fn change<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn StateClient) -> Result<T, BackendError> + Send + 'static,
    ) -> Result<T, BackendError> {
        self.ensure_wanted()?;
        self.uncancellable().call(call)
    }

    pub(super) fn retry<T>(
        &self,
        effort: Effort,
        attempt: impl FnMut() -> Result<T, BackendError>,
    ) -> Result<T, BackendError> {
        attempts(effort, attempt, |fault, beats| {
            if effort != Effort::Brief {
                (self.report)(&format!(
                    "Trying {} again. {}",
                    self.place(),
                    fault.diagnostic.detail
                ));
            }
            self.pause(beats)
        })
    }

    /// Its length varies, so that runs which started together do not keep meeting.
    pub(super) fn pause(&self, beats: u32) -> Result<(), BackendError> {
        let end = Instant::now() + (self.beat * beats).mul_f64(0.75 + fastrand::f64() / 2.0);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.ensure_wanted()?;
            std::thread::sleep(left.min(GLANCE));
        }
        self.ensure_wanted()
    }

    /// One attempt, on a thread of its own so that this one can watch the clock.
    fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn StateClient) -> Result<T, BackendError> + Send + 'static,
    ) -> Result<T, BackendError> {
        let failed = |why: String| {
            Diagnostic::error("Backend failed", format!("A call to {} {why}.", self.place()))
        };
        let ((reply, outcome), remote) = (channel(), self.remote.clone());
        threads::spawn("backend", move || _ = reply.send(call(&*remote))).map_err(|error| {
            BackendError::transient(failed(format!("could not start: {error}")))
        })?;
        let (started, mut notice) = (Instant::now(), FIRST_NOTICE);
        loop {
            match outcome.recv_timeout(GLANCE) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => self.ensure_wanted()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(BackendError::permanent(failed(
                        "crashed, which is a bug in trueup".into(),
                    )));
                }
            }
            let waited = started.elapsed();
            if waited >= LONGEST_CALL {
                return Err(BackendError::transient(failed(format!(
                    "had no answer in {LONGEST_CALL:?}"
                ))));
            }
            if waited >= notice {
                let (place, seconds) = (self.place(), waited.as_secs());
                (self.report)(&format!("Still waiting for {place} to answer... [{seconds}s]"));
                notice = waited + NOTICE_EVERY;
            }
        }
    }

    fn ensure_wanted(&self) -> Result<(), BackendError> {
        match self.cancelled.load(Ordering::Relaxed) {
            true => Err(BackendError::permanent(Diagnostic::error(
                "Interrupted",
                "The wait was ended.",
            ))),
            false => Ok(()),
        }
    }
}
