//! Passes the events of a run on in order, and holds them back while a create may not be reported.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use tokio::sync::Notify;
use trueup_model::{Activity, Event, Observer, Trace};
use trueup_store::{JournalPosition, SnapshotProgress};

use crate::Stopwatch;

/// An event is timed when it happens, however much later it is shown.
pub struct EventQueue {
    display: Rc<dyn Observer>,
    stopwatch: Stopwatch,
    /// The snapshots of the apply that is running.
    progress: RefCell<Option<SnapshotProgress>>,
    /// Each event comes with the position that the snapshots must reach before it is shown.
    held: RefCell<VecDeque<(JournalPosition, Event)>>,
    is_holding: Notify,
}

impl EventQueue {
    pub fn new(display: Rc<dyn Observer>, stopwatch: Stopwatch) -> Self {
        let (progress, held, is_holding) = Default::default();
        Self { display, stopwatch, progress, held, is_holding }
    }

    /// Runs an apply, and shows each of its creates only once the state file holds it.
    pub(crate) async fn following<T>(
        &self,
        progress: SnapshotProgress,
        apply: impl Future<Output = T>,
    ) -> T {
        self.progress.replace(Some(progress.clone()));
        let keep_showing = async {
            loop {
                self.is_holding.notified().await;
                self.show_held(&progress).await;
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = apply => outcome,
            never = keep_showing => never,
        };
        self.show_held(&progress).await;
        self.progress.take();
        outcome
    }

    async fn show_held(&self, progress: &SnapshotProgress) {
        let first = || self.held.borrow().front().map(|(position, _)| *position);
        let is_due = |it: &mut (JournalPosition, Event)| progress.has_reached(it.0);
        let next = || self.held.borrow_mut().pop_front_if(is_due);
        while let Some(position) = first() {
            progress.reached(position).await;
            std::iter::from_fn(next).for_each(|(_, event)| self.display.notify(event));
        }
    }
}

impl Observer for EventQueue {
    fn trace(&self, trace: Trace<'_>) {
        self.stopwatch.record(|it, now| it.trace(trace, now));
    }

    fn notify(&self, event: Event) {
        self.stopwatch.record(|it, now| it.event(&event, now));
        let progress = self.progress.borrow();
        let Some(progress) = &*progress else { return self.display.notify(event) };
        let position = match event {
            Event::Finished { activity: Activity::Create, .. } => progress.latest_create(),
            _ => JournalPosition::default(),
        };
        if self.held.borrow().is_empty() && progress.has_reached(position) {
            return self.display.notify(event);
        }
        self.held.borrow_mut().push_back((position, event));
        self.is_holding.notify_one();
    }
}
