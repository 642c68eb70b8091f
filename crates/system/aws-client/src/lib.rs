//! Reaches S3, DynamoDB and KMS through the AWS SDK, behind small blocking clients.
//!
//! A [`Session`] is made from the settings that OpenTofu's `s3` backend and `aws_kms` key provider
//! share, and hands out a [`Bucket`], a [`Table`] or [`Kms`]. Every call has a time limit and may
//! be made from any thread. No type of the SDK leaves this crate, which knows nothing of state.

mod bucket;
mod credentials;
mod error;
mod fields;
mod kms;
mod profiles;
mod program;
mod roles;
mod session;
mod table;
mod transport;

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

pub use bucket::{Bucket, Encryption, Expect, Object, Options};
pub use error::{Error, Kind};
pub use kms::{DataKey, Kms};
pub use session::Session;
pub use table::Table;

/// The SDK is built without optimisation, and its frames are large.
const STACK_BYTES: usize = 16 << 20;

/// Its one worker tends idle connections between calls.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("aws").enable_all();
    builder.build().expect("the system lets a thread start")
});

/// Blocks on another thread, since the caller's may belong to a runtime of its own.
fn wait<T: Send>(future: impl Future<Output = T> + Send) -> T {
    let future = Box::pin(future);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, || RUNTIME.block_on(future));
        let ended = thread.expect("the system lets a thread start").join();
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
