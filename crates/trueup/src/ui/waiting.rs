//! Notices about blocking calls, which are printed from another thread than the blocked one.

use std::any::Any;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use trueup_workflow::BlockingNotices;

/// These intervals match those of the store's own notices about a slow backend.
const FIRST_NOTICE: Duration = Duration::from_secs(5);
const NOTICE_EVERY: Duration = Duration::from_secs(10);

pub(crate) const BLOCKING_NOTICES: BlockingNotices = BlockingNotices { show, waiting_for };

fn show(notice: &str) {
    crate::output::error_line(notice);
}

/// Starts a thread that prints a reminder now and then, until the returned value is dropped.
fn waiting_for(service: &str) -> Box<dyn Any> {
    let ((guard, dropped), began) = (mpsc::channel::<()>(), Instant::now());
    let service = service.to_owned();
    // If the thread cannot be started, the call still works, only without reminders.
    _ = thread::Builder::new().name("waiting".into()).spawn(move || {
        let mut pause = FIRST_NOTICE;
        while dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            let seconds = began.elapsed().as_secs();
            show(&format!("Still waiting for {service} to answer... [{seconds}s]"));
            pause = NOTICE_EVERY;
        }
    });
    Box::new(guard)
}
