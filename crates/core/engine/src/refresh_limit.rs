//! Chooses how many objects a plan refreshes at once.
//!
//! Providers retry throttled requests by themselves, so the only sign of throttling is a read that
//! takes much longer than others of its type. As in TCP congestion control, the limit grows while
//! reads are prompt, and is halved when one is slow.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use trueup_value::Str;

/// A read is slow if it takes this much longer than one and a half times the fastest of its type.
/// This is less than the half second that providers commonly wait after they are throttled.
const LEEWAY: Duration = Duration::from_millis(300);

pub(crate) struct RefreshLimit {
    bounds: RangeInclusive<usize>,
    current: usize,
    reductions: u32,
    /// How many prompt reads there have been since the limit last changed.
    prompt_reads: usize,
    /// The fastest read so far of each resource type.
    fastest: HashMap<Str, Duration>,
}

/// How often the limit had been reduced when a read began. Reads that began before the latest
/// reduction are ignored, so that one burst of slow reads halves the limit only once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Epoch(u32);

impl RefreshLimit {
    pub(crate) fn new(bounds: RangeInclusive<usize>) -> Self {
        let (reductions, prompt_reads, fastest) = Default::default();
        Self { current: *bounds.start(), bounds, reductions, prompt_reads, fastest }
    }

    pub(crate) fn current(&self) -> usize {
        self.current
    }

    pub(crate) fn epoch(&self) -> Epoch {
        Epoch(self.reductions)
    }

    /// How long a read of this type may take before it is slow. `None` until one has been timed.
    pub(crate) fn deadline(&self, type_name: &str) -> Option<Duration> {
        self.fastest.get(type_name).map(|fastest| *fastest * 3 / 2 + LEEWAY)
    }

    /// Call this as soon as the deadline passes, because a read that is throttled again and again
    /// may not end for a long time.
    pub(crate) fn note_slow(&mut self, began: Epoch) {
        if began == self.epoch() {
            self.reduce(self.current / 2);
        }
    }

    /// Until the first reduction, the limit doubles with each wave of reads. After it, the limit
    /// grows by one with each wave.
    pub(crate) fn note_answer(&mut self, began: Epoch, type_name: &Str, took: Duration) {
        let fastest = self.fastest.entry(type_name.clone()).or_insert(took);
        *fastest = took.min(*fastest);
        if Some(took) > self.deadline(type_name) {
            self.note_slow(began);
        }
        if began != self.epoch() {
            return;
        }
        self.prompt_reads += 1;
        if self.reductions == 0 || self.prompt_reads >= self.current {
            (self.current, self.prompt_reads) = ((self.current + 1).min(*self.bounds.end()), 0);
        }
    }

    /// Some providers fail when they are throttled, so after a failure the limit stays at its lowest.
    pub(crate) fn note_failure(&mut self) {
        self.bounds = *self.bounds.start()..=*self.bounds.start();
        self.reduce(0);
    }

    fn reduce(&mut self, limit: usize) {
        (self.current, self.prompt_reads) = (limit.max(*self.bounds.start()), 0);
        self.reductions += 1;
    }
}
