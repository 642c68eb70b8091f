//! Finds the critical path. It starts at the step that ended last, and repeatedly goes back to the
//! dependency that ended last.

use std::time::Duration;

use super::stage::{Stage, Step, Work};
use super::{CriticalPath, Interval, IntervalKind, Subject};

pub(super) fn critical(stage: Stage, end: Duration) -> CriticalPath {
    let Stage { phase, began, steps, mut unattached, .. } = stage;
    unattached.iter_mut().for_each(|it| it.span.end = it.span.end.min(end));
    unattached.sort_by_key(|it| it.span.end);
    let mut path = PathBuilder { reached: end, unattached, intervals: Vec::new() };
    for work in chain(&steps) {
        let subject = || Some(Subject::Instance(work.instance.clone()));
        if let Some((began, (_, call))) = work.began.zip(work.longest_call) {
            let (span, kind) = (began..work.ended, IntervalKind::Call(call));
            path.prepend(Interval { span, kind, subject: subject() });
        }
        for (wait, span) in work.waits().rev() {
            path.prepend(Interval { span, kind: IntervalKind::Wait(wait), subject: subject() });
        }
    }
    path.fill_back_to(began);
    path.intervals.reverse();
    CriticalPath { phase, time: end.saturating_sub(began), intervals: path.intervals }
}

/// The steps of the critical path, last first. A step that neither made a call nor waited is
/// treated like a barrier: it is skipped, and its own dependencies are followed.
fn chain(steps: &[Step]) -> impl Iterator<Item = &Work> {
    let work = |step: usize| {
        let work = steps[step].work.as_ref();
        work.filter(|it| it.longest_call.is_some() || !it.settling.is_empty())
    };
    let ended = move |step: &usize| work(*step).map(|it| it.ended);
    let mut awaited: Vec<Option<usize>> = Vec::with_capacity(steps.len());
    for step in steps {
        let earlier =
            step.after.iter().filter_map(|&it| work(it).map_or(awaited[it], |_| Some(it)));
        awaited.push(earlier.max_by_key(ended));
    }
    let last = (0..steps.len()).filter(|it| work(*it).is_some()).max_by_key(ended);
    std::iter::successors(last, move |step| awaited[*step]).filter_map(work)
}

/// Builds a path backwards from its end.
struct PathBuilder {
    reached: Duration,
    /// The intervals that belong to no step, sorted by their end. They are removed as the path
    /// passes them.
    unattached: Vec<Interval>,
    intervals: Vec<Interval>,
}

impl PathBuilder {
    fn prepend(&mut self, interval: Interval) {
        self.fill_back_to(interval.span.end);
        self.push(interval);
    }

    /// Fills the gap back to `time`. An interval that ended within the gap is assumed to be what
    /// the run was waiting for, and the rest counts as evaluation.
    fn fill_back_to(&mut self, time: Duration) {
        while let Some(mut other) = self.unattached.pop_if(|it| it.span.end > time) {
            if other.span.end <= self.reached {
                other.span.start = other.span.start.max(time);
                self.evaluate_back_to(other.span.end);
                self.push(other);
            }
        }
        self.evaluate_back_to(time);
    }

    fn evaluate_back_to(&mut self, time: Duration) {
        let (span, kind) = (time..self.reached, IntervalKind::Evaluating);
        self.push(Interval { span, kind, subject: None });
    }

    fn push(&mut self, mut interval: Interval) {
        interval.span.end = interval.span.end.min(self.reached);
        if !interval.span.is_empty() {
            self.reached = interval.span.start;
            self.intervals.push(interval);
        }
    }
}
