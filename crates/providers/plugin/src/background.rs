//! The thread on which all process I/O and calls run.
//!
//! It lasts as long as the program, because Linux signals a child when the *thread* that started it
//! ends.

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

/// The work goes on even if the caller stops waiting for it.
pub(crate) async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    // No task is ever cancelled, so only a panic ends one early.
    RUNTIME.spawn(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Unlike a runtime's own `block_on`, this may be called from inside another runtime.
pub(crate) fn block_on<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    spawn(async move { _ = sender.send(work.await) });
    receiver.recv().expect("background work does not panic")
}
