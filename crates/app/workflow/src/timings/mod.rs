//! Measurements for `-timings`. The stopwatch feeds times to the report's `Recorder`, and wraps
//! providers and rules so that their calls are measured.

mod providers;
mod rules;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use trueup_model::plan::Plan;
use trueup_report::timings::{Call, Phase, Recorder, Subject, Timings, Wait};
use trueup_store::LockWait;

/// A stopwatch that is off never reads the clock and wraps nothing.
#[derive(Clone, Default)]
pub struct Stopwatch(Option<Rc<(Instant, RefCell<Recorder>)>>);

/// Records the end of a measurement when it is dropped, so that work that fails or is cancelled is
/// counted too.
#[must_use]
pub struct Timer<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for Timer<F> {
    fn drop(&mut self) {
        if let Some(end) = self.0.take() {
            end();
        }
    }
}

impl Stopwatch {
    pub fn new(is_on: bool) -> Self {
        Self(is_on.then(|| Rc::new((Instant::now(), RefCell::default()))))
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn record<T>(&self, update: impl FnOnce(&mut Recorder, Duration) -> T) -> Option<T> {
        let (started, recorder) = self.0.as_deref()?;
        Some(update(&mut recorder.borrow_mut(), started.elapsed()))
    }

    pub fn phase(&self, phase: Phase) -> Timer<impl FnOnce()> {
        let outer = self.record(|it, now| it.enter(phase, now));
        Timer(outer.map(|outer| move || _ = self.record(|it, now| it.enter(outer, now))))
    }

    pub(crate) fn planning(&self) -> Timer<impl FnOnce()> {
        self.record(Recorder::begin_plan);
        self.stage(Phase::Planning)
    }

    pub(crate) fn applying<'a>(&'a self, plan: &Plan) -> Timer<impl FnOnce() + use<'a>> {
        self.record(|it, now| it.begin_apply(plan, now));
        self.stage(Phase::Applying)
    }

    fn stage(&self, phase: Phase) -> Timer<impl FnOnce()> {
        let phase = self.phase(phase);
        Timer(Some(move || {
            drop(phase);
            self.record(Recorder::end_stage);
        }))
    }

    pub(crate) fn wait(&self, wait: Wait) -> Timer<impl FnOnce()> {
        let began = self.record(|_, now| now);
        Timer(began.map(|began| move || _ = self.record(|it, now| it.waited(wait, began..now))))
    }

    pub(crate) fn lock_wait(&self, wait: &LockWait) -> Timer<impl FnOnce()> {
        let began = self.record(|_, now| now);
        let end = move |at| self.record(|it, _| it.waited(Wait::Lock, at..at + wait.so_far()));
        Timer(began.map(|at| move || _ = end(at)))
    }

    fn call(&self, call: Call, subject: Subject) -> Timer<impl FnOnce()> {
        let began = self.record(|it, now| {
            it.begin_call(call, &subject, now);
            now
        });
        Timer(
            began.map(|at| move || _ = self.record(|it, now| it.end_call(call, subject, at..now))),
        )
    }

    pub fn stop(&self) -> Option<Timings> {
        self.record(|it, now| std::mem::take(it).finish(now))
    }
}
