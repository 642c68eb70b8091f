//! Decides whether a step gives up its parallelism slot while its intent is made durable.
//!
//! Where the journal is far away and the calls are quick, steps that kept their slots would spend
//! most of the run waiting for it. But a step that gives its slot up may then have to wait for one,
//! and a kill in that time names an orphan that cannot exist. So only quick calls do it, and only a
//! limited number at once.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use trueup_value::Str;

/// A journal that answers sooner than this costs too little to matter.
const SLOW_JOURNAL: Duration = Duration::from_millis(10);
const MOST_PER_SLOT: usize = 10;

pub(super) struct EarlyIntents {
    /// How long the last intent took, and the last call for each resource type.
    journal_time: Cell<Duration>,
    call_times: RefCell<HashMap<Str, Duration>>,
    /// How many more steps may be without their slot.
    room: Cell<usize>,
}

/// Permission for one step to be without its slot. Dropping it gives it back.
pub(super) struct EarlyIntent<'a>(&'a Cell<usize>);

impl EarlyIntents {
    pub(super) fn new(parallelism: usize) -> Self {
        let (journal_time, call_times) = Default::default();
        Self { journal_time, call_times, room: parallelism.saturating_mul(MOST_PER_SLOT).into() }
    }

    pub(super) fn admit(&self, type_name: &Str) -> Option<EarlyIntent<'_>> {
        let (journal, call) = (self.journal_time.get(), *self.call_times.borrow().get(type_name)?);
        if journal < SLOW_JOURNAL.max(call) {
            return None;
        }
        self.room.set(self.room.get().checked_sub(1)?);
        Some(EarlyIntent(&self.room))
    }

    pub(super) fn note_intent(&self, time: Duration) {
        self.journal_time.set(time);
    }

    pub(super) fn note_call(&self, type_name: &Str, time: Duration) {
        self.call_times.borrow_mut().insert(type_name.clone(), time);
    }
}

impl Drop for EarlyIntent<'_> {
    fn drop(&mut self) {
        self.0.update(|room| room + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_limited_number_of_calls_that_are_quicker_than_a_slow_journal_go_without_a_slot() {
        let (early, millis) = (EarlyIntents::new(2), Duration::from_millis);
        let [quick, slow, new] = ["quick", "slow", "new"].map(Str::from);
        early.note_call(&quick, millis(1));
        early.note_call(&slow, millis(500));
        early.note_intent(millis(2));
        assert!(early.admit(&quick).is_none());

        early.note_intent(millis(30));
        assert!(early.admit(&slow).is_none() && early.admit(&new).is_none());
        let admitted: Vec<_> = (0..50).filter_map(|_| early.admit(&quick)).collect();
        assert_eq!(admitted.len(), 20);
        drop(admitted);
        assert!(early.admit(&quick).is_some());
    }
}
