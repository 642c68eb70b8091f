//! Threads for blocking work, which must not hold up the engine's single thread.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use tokio::sync::oneshot;

/// The stack is large because encoding and decoding recurse once for each level of a nested value.
const STACK_SIZE: usize = 64 << 20;

pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    std::thread::Builder::new().name(name.into()).stack_size(STACK_SIZE).spawn(work)
}

/// Runs blocking work on a new thread. If the future is dropped, the thread is left to finish by
/// itself.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (reply, outcome) = oneshot::channel();
    let started = spawn("state", move || _ = reply.send(catch_unwind(AssertUnwindSafe(work))));
    started.expect("the system has no thread to spare");
    outcome.await.expect("the thread always replies").unwrap_or_else(|panic| resume_unwind(panic))
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
