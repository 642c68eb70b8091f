//! How many objects a plan refreshes at once.
//!
//! Providers retry a throttled request by themselves, so all that shows is a read that takes far
//! longer than others of its type. The width grows while reads are prompt, and halves at a slow one.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use trueup_value::Str;

/// How much longer than one and a half times the fastest a prompt read may take. It is less than
/// the half second that providers commonly wait after they are throttled.
const LEEWAY: Duration = Duration::from_millis(300);

pub(crate) struct Pacer {
    bounds: RangeInclusive<usize>,
    width: usize,
    setbacks: u32,
    /// The prompt reads since the width last changed.
    prompt: usize,
    fastest: HashMap<Str, Duration>,
}

/// Which setbacks a read began after. The reads of one burst count as one setback.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Era(u32);

impl Pacer {
    pub(crate) fn new(bounds: RangeInclusive<usize>) -> Self {
        Self { width: *bounds.start(), bounds, setbacks: 0, prompt: 0, fastest: HashMap::new() }
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn era(&self) -> Era {
        Era(self.setbacks)
    }

    /// How long a read of this type may take, once one has been timed.
    pub(crate) fn patience(&self, type_name: &str) -> Option<Duration> {
        self.fastest.get(type_name).map(|fastest| *fastest * 3 / 2 + LEEWAY)
    }

    /// A read that is throttled again and again may not end for a long time, so it counts at once.
    pub(crate) fn overdue(&mut self, began: Era) {
        if began == self.era() {
            self.narrow(self.width / 2);
        }
    }

    /// The width doubles with each wave of reads until the first setback, and then grows by one.
    pub(crate) fn answered(&mut self, began: Era, type_name: &Str, took: Duration) {
        let fastest = self.fastest.entry(type_name.clone()).or_insert(took);
        *fastest = took.min(*fastest);
        if Some(took) > self.patience(type_name) {
            self.overdue(began);
        }
        if began != self.era() {
            return;
        }
        self.prompt += 1;
        if self.setbacks == 0 || self.prompt >= self.width {
            (self.width, self.prompt) = ((self.width + 1).min(*self.bounds.end()), 0);
        }
    }

    /// A provider that gives up when it is throttled is not tried at a greater width again.
    pub(crate) fn failed(&mut self) {
        self.bounds = *self.bounds.start()..=*self.bounds.start();
        self.narrow(0);
    }

    fn narrow(&mut self, width: usize) {
        (self.width, self.prompt) = (width.max(*self.bounds.start()), 0);
        self.setbacks += 1;
    }
}
