//! Limits how many instances call their providers at once, and chooses who goes next.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;

use tokio::sync::oneshot;

/// A semaphore whose limit can change. The waiter with the highest priority goes first, and among
/// equals the one that asked first.
pub(crate) struct Slots {
    limit: Cell<usize>,
    taken: Rc<Cell<usize>>,
    requests: Cell<u64>,
    waiting: RefCell<BTreeMap<QueuePosition, oneshot::Sender<Slot>>>,
}

type QueuePosition = (Reverse<u64>, u64);

/// Permission to call a provider. Dropping it gives it back.
pub(crate) struct Slot(Rc<Cell<usize>>);

impl Slots {
    pub(crate) fn new(limit: usize) -> Self {
        let (taken, requests, waiting) = Default::default();
        Self { limit: Cell::new(limit), taken, requests, waiting }
    }

    /// Lowering the limit takes no slot away. It takes effect once enough slots have come back.
    pub(crate) fn set_limit(&self, limit: usize) {
        self.limit.set(limit);
    }

    pub(crate) fn taken(&self) -> usize {
        self.taken.get()
    }

    /// Waits for a slot. This must run inside [`Slots::serve`], or it never gets one.
    pub(crate) async fn take(&self, priority: u64) -> Slot {
        let (sender, receiver) = oneshot::channel();
        let number = self.requests.replace(self.requests.get() + 1);
        self.waiting.borrow_mut().insert((Reverse(priority), number), sender);
        receiver.await.expect("a request is kept until it is served")
    }

    /// Runs `work`, and hands out slots only when it can make no more progress. By then, a step
    /// that has just ended has let its successor join the queue, and that successor may have a
    /// higher priority than everything that was already waiting.
    pub(crate) async fn serve<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            let progress = work.as_mut().poll(context);
            while self.taken.get() < self.limit.get()
                && let Some((_, next)) = self.waiting.borrow_mut().pop_first()
            {
                self.taken.update(|count| count + 1);
                _ = next.send(Slot(self.taken.clone()));
            }
            progress
        })
        .await
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}
