//! `-timings`: the clock behind the report's recorder, and the wrappers that tell it of calls.

mod providers;
mod rules;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use trueup_model::plan::Plan;
use trueup_report::timings::{Call, Phase, Recorder, Subject, Timings, Wait};
use trueup_store::LockWait;

/// One that is off reads no clock and wraps nothing.
#[derive(Clone, Default)]
pub struct Stopwatch(Option<Rc<(Instant, RefCell<Recorder>)>>);

/// Runs when it is dropped, so that work which fails or is cut short is counted too.
#[must_use]
pub struct Lap<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for Lap<F> {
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

    pub fn tell<T>(&self, news: impl FnOnce(&mut Recorder, Duration) -> T) -> Option<T> {
        let (started, recorder) = self.0.as_deref()?;
        Some(news(&mut recorder.borrow_mut(), started.elapsed()))
    }

    pub fn phase(&self, phase: Phase) -> Lap<impl FnOnce()> {
        let outer = self.tell(|it, now| it.enter(phase, now));
        Lap(outer.map(|outer| move || _ = self.tell(|it, now| it.enter(outer, now))))
    }

    pub(crate) fn planning(&self) -> Lap<impl FnOnce()> {
        self.tell(Recorder::begin_plan);
        self.stage(Phase::Planning)
    }

    pub(crate) fn applying<'a>(&'a self, plan: &Plan) -> Lap<impl FnOnce() + use<'a>> {
        self.tell(|it, now| it.begin_apply(plan, now));
        self.stage(Phase::Applying)
    }

    fn stage(&self, phase: Phase) -> Lap<impl FnOnce()> {
        let phase = self.phase(phase);
        Lap(Some(move || {
            drop(phase);
            self.tell(Recorder::end_stage);
        }))
    }

    pub(crate) fn wait(&self, wait: Wait) -> Lap<impl FnOnce()> {
        let began = self.tell(|_, now| now);
        Lap(began.map(|began| move || _ = self.tell(|it, now| it.waited(wait, began..now))))
    }

    pub(crate) fn lock_wait(&self, wait: &LockWait) -> Lap<impl FnOnce()> {
        let began = self.tell(|_, now| now);
        let end = move |at| self.tell(|it, _| it.waited(Wait::Lock, at..at + wait.so_far()));
        Lap(began.map(|at| move || _ = end(at)))
    }

    fn call(&self, call: Call, subject: Subject) -> Lap<impl FnOnce()> {
        let began = self.tell(|it, now| {
            it.begin_call(call, &subject, now);
            now
        });
        Lap(began.map(|at| move || _ = self.tell(|it, now| it.end_call(call, subject, at..now))))
    }

    pub fn stop(&self) -> Option<Timings> {
        self.tell(|it, now| std::mem::take(it).finish(now))
    }
}
