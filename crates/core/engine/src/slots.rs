//! The limit on parallel work, and who goes next.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;

use tokio::sync::oneshot;

/// Of those who wait, the most urgent goes first, and of equals the one who asked first.
pub(crate) struct Slots {
    limit: Cell<usize>,
    taken: Rc<Cell<usize>>,
    asked: Cell<u64>,
    waiting: RefCell<BTreeMap<Rank, oneshot::Sender<Slot>>>,
}

type Rank = (Reverse<u64>, u64);

/// Dropping it gives it back.
pub(crate) struct Slot(Rc<Cell<usize>>);

impl Slots {
    pub(crate) fn new(limit: usize) -> Self {
        let (taken, asked, waiting) = Default::default();
        Self { limit: Cell::new(limit), taken, asked, waiting }
    }

    /// A lower limit takes no slot away: it holds once enough have come back.
    pub(crate) fn set_limit(&self, limit: usize) {
        self.limit.set(limit);
    }

    pub(crate) fn taken(&self) -> usize {
        self.taken.get()
    }

    /// Only for work inside [`Slots::serve`].
    pub(crate) async fn take(&self, urgency: u64) -> Slot {
        let (sender, receiver) = oneshot::channel();
        let turn = self.asked.replace(self.asked.get() + 1);
        self.waiting.borrow_mut().insert((Reverse(urgency), turn), sender);
        receiver.await.expect("a request is kept until it is served")
    }

    /// Hands out slots whenever `work` can do no more. By then a step that has just ended has
    /// brought its successor into the queue, which may be more urgent than all that waited.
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
