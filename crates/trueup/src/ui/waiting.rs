//! Notices for a call that blocks its thread, which so cannot say anything itself.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

/// As for the store's own calls to a backend.
const FIRST_NOTICE: Duration = Duration::from_secs(5);
const NOTICE_EVERY: Duration = Duration::from_secs(10);

/// Until it is dropped, it says now and then on the standard error what is awaited.
#[must_use]
pub(crate) struct Waiting {
    _until_dropped: Sender<()>,
}

impl Waiting {
    pub(crate) fn on(what: &str) -> Self {
        let ((_until_dropped, dropped), began) = (mpsc::channel(), Instant::now());
        let what = what.to_owned();
        // Without a thread, the call is only silent.
        _ = thread::Builder::new().name("waiting".into()).spawn(move || {
            let mut pause = FIRST_NOTICE;
            while dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let seconds = began.elapsed().as_secs();
                _ = writeln!(io::stderr(), "Still waiting for {what} to answer... [{seconds}s]");
                pause = NOTICE_EVERY;
            }
        });
        Self { _until_dropped }
    }
}
