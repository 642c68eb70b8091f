//! The thread on which all provider calls and process I/O run.
//!
//! The thread lasts as long as the program, because Linux sends a child its parent-death signal
//! when the *thread* that started it ends.

use std::sync::{LazyLock, mpsc};

use tokio::runtime::{Builder, Handle};

static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("the system provides an event queue");
    let handle = runtime.handle().clone();
    let thread = std::thread::Builder::new().name("providers".into()).stack_size(16 << 20);
    let started = thread.spawn(move || runtime.block_on(std::future::pending::<()>()));
    started.expect("the system provides a thread");
    handle
});

pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) {
    RUNTIME.spawn(work);
}

/// Runs `work` on the background thread. It continues even if the caller stops waiting for it.
pub(crate) async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    // Tasks are never cancelled, so joining one can fail only because it panicked.
    RUNTIME.spawn(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Runs `work` on the background thread, and blocks until it is done. Unlike a runtime's own
/// `block_on`, this may be called from inside another runtime.
pub(crate) fn block_on<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    spawn(async move { _ = sender.send(work.await) });
    receiver.recv().expect("background work does not panic")
}
