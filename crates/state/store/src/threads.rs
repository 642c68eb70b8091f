//! Work that must not hold up the engine's thread.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use tokio::sync::oneshot;

/// Encoding or decoding a value recurses as deep as the value is.
const STACK_SIZE: usize = 64 << 20;

pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    std::thread::Builder::new().name(name.into()).stack_size(STACK_SIZE).spawn(work)
}

/// Runs blocking work on a thread of its own, which nothing waits for if the future is dropped.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (reply, outcome) = oneshot::channel();
    let started = spawn("state", move || _ = reply.send(catch_unwind(AssertUnwindSafe(work))));
    started.expect("the system has no thread to spare");
    outcome.await.expect("the thread always replies").unwrap_or_else(|panic| resume_unwind(panic))
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
