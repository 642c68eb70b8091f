//! The critical path: back from the step that ended last, each time to what it waited for longest.

use std::time::Duration;

use super::stage::{Stage, Step, Work};
use super::{CriticalPath, Doing, Piece, Subject};

pub(super) fn critical(stage: Stage, end: Duration) -> CriticalPath {
    let Stage { phase, began, steps, mut asides, .. } = stage;
    asides.iter_mut().for_each(|it| it.span.end = it.span.end.min(end));
    asides.sort_by_key(|it| it.span.end);
    let mut path = Backwards { reached: end, asides, pieces: Vec::new() };
    for work in chain(&steps) {
        let subject = || Some(Subject::Instance(work.instance.clone()));
        if let Some((began, (_, call))) = work.began.zip(work.longest_call) {
            let (span, doing) = (began..work.ended, Doing::Call(call));
            path.prepend(Piece { span, doing, subject: subject() });
        }
        for (wait, span) in work.waits().rev() {
            path.prepend(Piece { span, doing: Doing::Wait(wait), subject: subject() });
        }
    }
    path.fill_back_to(began);
    path.pieces.reverse();
    CriticalPath { phase, time: end.saturating_sub(began), pieces: path.pieces }
}

/// Last first. A step that neither called nor waited is looked through, like a barrier.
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

/// A path that is laid from its end.
struct Backwards {
    reached: Duration,
    /// By their ends. Those that are passed are dropped.
    asides: Vec<Piece>,
    pieces: Vec<Piece>,
}

impl Backwards {
    fn prepend(&mut self, piece: Piece) {
        self.fill_back_to(piece.span.end);
        self.lay(piece);
    }

    /// What ended within a gap is taken to be what the gap was spent waiting for.
    fn fill_back_to(&mut self, time: Duration) {
        while let Some(mut aside) = self.asides.pop_if(|it| it.span.end > time) {
            if aside.span.end <= self.reached {
                aside.span.start = aside.span.start.max(time);
                self.evaluate_back_to(aside.span.end);
                self.lay(aside);
            }
        }
        self.evaluate_back_to(time);
    }

    fn evaluate_back_to(&mut self, time: Duration) {
        self.lay(Piece { span: time..self.reached, doing: Doing::Evaluating, subject: None });
    }

    fn lay(&mut self, mut piece: Piece) {
        piece.span.end = piece.span.end.min(self.reached);
        if !piece.span.is_empty() {
            self.reached = piece.span.start;
            self.pieces.push(piece);
        }
    }
}
