//! Writes to the standard streams and the log, in a way that their readers cannot hold up.
//!
//! A write to a pipe or a terminal blocks for as long as its reader likes, so a thread of its own
//! makes it. The caller waits for that thread while the reader keeps taking output. Once the reader
//! pauses, output is kept in memory, so that the command can finish and release its lock.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use trueup_os::FileIdentity;

/// A reader that has taken nothing for this long has paused.
const PAUSE: Duration = Duration::from_secs(1);
/// How much is kept for a reader that has paused. Beyond this, the command waits for it.
const MAX_KEPT_BYTES: usize = 64 << 20;
/// How long a stopped command waits for readers at its end, in all and for one that takes nothing.
const LONGEST_FLUSH: Duration = Duration::from_secs(5);
const LONGEST_PAUSE_IN_FLUSH: Duration = Duration::from_secs(2);
/// Output is written in pieces, so that a slow reader can be told from one that has paused.
const PIECE_BYTES: usize = 4096;
/// How soon a wait notices that the command was stopped.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

static OPEN: Mutex<Vec<(FileIdentity, Arc<Output>)>> = Mutex::new(Vec::new());
static IS_STOPPING: AtomicBool = AtomicBool::new(false);

/// The standard streams. Each is `None` if it is closed.
pub(crate) static STDOUT: LazyLock<Option<Arc<Output>>> =
    LazyLock::new(|| Output::open(trueup_os::unbuffered(io::stdout())?).ok());
pub(crate) static STDERR: LazyLock<Option<Arc<Output>>> =
    LazyLock::new(|| Output::open(trueup_os::unbuffered(io::stderr())?).ok());

pub(crate) struct Output {
    file: File,
    /// A regular file has no reader to wait for, so it is written directly.
    is_regular: bool,
    queue: Mutex<Queue>,
    filled: Condvar,
    emptied: Condvar,
}

struct Queue {
    bytes: VecDeque<u8>,
    /// When the reader last took something, or was first offered what is waiting. It is `None` if
    /// everything has been written.
    waiting_since: Option<Instant>,
    /// Nothing is written once a write has failed, or the reader has been given up.
    is_closed: bool,
    is_incomplete: bool,
    failure: Option<io::Error>,
}

impl Output {
    /// Files that lead to the same pipe or terminal share one queue, which keeps their order.
    pub(crate) fn open(file: File) -> io::Result<Arc<Self>> {
        let (found, mut open) = (file.metadata()?, locked(&OPEN));
        let (identity, is_regular) = (FileIdentity::of(&found), found.is_file());
        if let Some((_, same)) = open.iter().find(|(other, _)| *other == identity) {
            return Ok(same.clone());
        }
        let queue = Mutex::new(Queue {
            bytes: VecDeque::new(),
            waiting_since: None,
            is_closed: false,
            is_incomplete: false,
            failure: None,
        });
        let (filled, emptied) = Default::default();
        let output = Arc::new(Self { file, is_regular, queue, filled, emptied });
        if !is_regular {
            let theirs = output.clone();
            std::thread::Builder::new().name("output".into()).spawn(move || theirs.serve())?;
            open.push((identity, output.clone()));
        }
        Ok(output)
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.file.is_terminal()
    }

    pub(crate) fn rows(&self) -> Option<usize> {
        trueup_os::terminal_rows(&self.file)
    }

    /// A failed write never stops an apply, and is reported only at the end. A closed pipe, as with
    /// `| head`, is not reported at all.
    pub(crate) fn take_failure(&self) -> Option<io::Error> {
        locked(&self.queue).failure.take().filter(|error| error.kind() != ErrorKind::BrokenPipe)
    }

    /// Returns once the bytes are out, unless the reader has paused or the command is stopping.
    pub(crate) fn write(&self, bytes: &[u8]) {
        let mut queue = locked(&self.queue);
        if queue.is_closed || bytes.is_empty() {
            return;
        }
        if self.is_regular {
            return (&self.file).write_all(bytes).unwrap_or_else(|error| queue.fail(error));
        }
        if is_stopping() && queue.bytes.len() > MAX_KEPT_BYTES {
            queue.is_incomplete = true;
            return;
        }
        queue.bytes.extend(bytes);
        queue.waiting_since.get_or_insert_with(Instant::now);
        self.filled.notify_one();
        drop(self.wait_while(queue, |queue, waiting_since| {
            !is_stopping()
                && (waiting_since.elapsed() < PAUSE || queue.bytes.len() > MAX_KEPT_BYTES)
        }));
    }

    /// Waits until everything has been written, for as long as `is_worth_it` holds.
    fn wait_while<'a>(
        &self,
        mut queue: MutexGuard<'a, Queue>,
        mut is_worth_it: impl FnMut(&Queue, Instant) -> bool,
    ) -> MutexGuard<'a, Queue> {
        while queue.waiting_since.is_some_and(|since| is_worth_it(&queue, since)) {
            let woken = self.emptied.wait_timeout(queue, POLL_INTERVAL);
            queue = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        queue
    }

    fn serve(&self) {
        let (mut queue, mut piece) = (locked(&self.queue), [0; PIECE_BYTES]);
        loop {
            let woken = self.filled.wait_while(queue, |it| it.bytes.is_empty());
            queue = woken.unwrap_or_else(PoisonError::into_inner);
            let length = queue.bytes.read(&mut piece).unwrap_or_default();
            drop(queue);
            let written = write_retrying(&self.file, &piece[..length]);
            queue = locked(&self.queue);
            written.unwrap_or_else(|error| queue.fail(error));
            queue.waiting_since = (!queue.bytes.is_empty()).then(Instant::now);
            if queue.bytes.is_empty() {
                self.emptied.notify_all();
            }
        }
    }
}

impl Queue {
    fn close(&mut self) {
        (self.bytes, self.waiting_since, self.is_closed) = (VecDeque::new(), None, true);
    }

    fn fail(&mut self, error: io::Error) {
        self.close();
        self.failure = Some(error);
    }
}

/// Writes a line to the standard error, from any thread.
pub(crate) fn error_line(text: impl std::fmt::Display) {
    STDERR.iter().for_each(|it| it.write(format!("{text}\n").as_bytes()));
}

/// From now on no write waits for its reader, and [`flush`] waits only briefly.
pub(crate) fn stop_waiting() {
    IS_STOPPING.store(true, Ordering::SeqCst);
}

fn is_stopping() -> bool {
    IS_STOPPING.load(Ordering::SeqCst)
}

/// Waits for the readers to take what is left. Returns false if any output had to be dropped.
pub(crate) fn flush() -> bool {
    let (open, mut stopped_at, mut is_complete) = (locked(&OPEN).clone(), None, true);
    for (_, output) in open {
        let mut queue = output.wait_while(locked(&output.queue), |_, waiting_since| {
            !is_stopping() || {
                let stopped_at = *stopped_at.get_or_insert_with(Instant::now);
                stopped_at.elapsed() < LONGEST_FLUSH
                    && stopped_at.max(waiting_since).elapsed() < LONGEST_PAUSE_IN_FLUSH
            }
        });
        if queue.waiting_since.is_some() {
            queue.close();
            queue.is_incomplete = true;
        }
        is_complete &= !queue.is_incomplete;
    }
    is_complete
}

/// Like `write_all`, but retries on `WouldBlock`, because some CI runners use non-blocking pipes.
fn write_retrying(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                std::thread::sleep(Duration::from_millis(1));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
