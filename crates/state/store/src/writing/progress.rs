//! Tells whoever reports a create when the state file holds it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::watch;

/// Follows the snapshots of a large local state.
///
/// A create is reported only once the state file holds it, since other engines read no journal. If
/// every link of a chain waited for its snapshot, the cost would grow with the square of the
/// chain's length. So the apply goes on once the journal has the result, and only the report waits.
#[derive(Clone, Default)]
pub struct SnapshotProgress(Arc<Counts>);

#[derive(Default)]
struct Counts {
    /// How many records a snapshot must include to hold every create so far.
    needed: AtomicUsize,
    /// How many records the last snapshot included. A failed one counts, since the journal has its
    /// records, and the run then ends with an error that says so.
    saved: watch::Sender<usize>,
}

/// A point in the journal that the snapshots will reach. The default one has been reached.
#[derive(Clone, Copy, Default)]
pub struct JournalPosition(usize);

impl SnapshotProgress {
    /// The position after the latest create.
    pub fn latest_create(&self) -> JournalPosition {
        JournalPosition(self.0.needed.load(Ordering::Acquire))
    }

    pub fn has_reached(&self, position: JournalPosition) -> bool {
        *self.0.saved.borrow() >= position.0
    }

    pub async fn reached(&self, position: JournalPosition) {
        _ = self.0.saved.subscribe().wait_for(|saved| *saved >= position.0).await;
    }

    pub(super) fn note_create(&self, records: usize) {
        self.0.needed.store(records, Ordering::Release);
    }

    pub(super) fn note_snapshot(&self, records: usize) {
        self.0.saved.send_replace(records);
    }
}
