//! Lets blocking code call the async network libraries.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// The AWS SDK is built without optimisation, so its stack frames are large.
const STACK_BYTES: usize = 16 << 20;

/// Starts on first use, so a command that needs no network pays nothing for it. Its one worker
/// drives the sockets, and keeps idle connections alive between calls.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("network").enable_all();
    builder.build().expect("the system lets a thread start")
});

/// Runs `future` to its end. It is polled on a new thread, because the caller may be inside
/// another Tokio runtime, where blocking on a future panics.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    let future = Box::pin(future);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, || RUNTIME.block_on(future));
        let ended = thread.expect("the system lets a thread start").join();
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
