//! Reads the body of a response, within limits on its size and on the time that it takes.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use crate::error::causes;
use crate::failure::{broken, failed, within};
use crate::{Error, OnProgress, Result, Transfer, Url, block_on};

/// The largest body that is read into memory, whatever a caller allows.
pub const MAX_ANSWER_BYTES: u64 = 1 << 30;
/// How much is read of a body that only explains a status.
pub(crate) const MAX_EXPLANATION_BYTES: u64 = 4 << 20;
const REPORT_EVERY: Duration = Duration::from_millis(100);
const SLOWEST_UPLOAD_BYTES_PER_SECOND: u64 = 50_000;
/// An answer that trickles in more slowly than this is taken to be endless.
const SLOWEST_ANSWER_BYTES_PER_SECOND: u64 = 5_000;

/// Whether a listing that has not ended after this many pages and these names is taken to be endless.
pub fn is_endless_listing(pages: usize, names: &[String]) -> bool {
    const MAX_PAGES: usize = 2_000;
    const MAX_NAMES: usize = 2_000_000;
    pages >= MAX_PAGES || names.len() > MAX_NAMES
}

/// The extra time that a request is allowed for sending this body.
pub fn upload_time(body: &[u8]) -> Duration {
    Duration::from_secs(body.len() as u64 / SLOWEST_UPLOAD_BYTES_PER_SECOND)
}

/// A body that has not been read yet.
pub(crate) struct Body<'a> {
    pub(crate) url: &'a Url,
    pub(crate) stream: reqwest::Response,
    /// How long the server may be silent.
    pub(crate) timeout: Duration,
}

impl Body<'_> {
    /// Reads and decompresses the whole body, which must not be larger than `limit`.
    pub(crate) fn read(self, limit: u64) -> Result<Vec<u8>> {
        let url = self.url;
        ensure_within(url, self.stream.content_length().unwrap_or(0), limit)?;
        let (bytes, is_cut) = self.read_start(limit)?;
        if is_cut { Err(too_large(url, limit)) } else { Ok(bytes) }
    }

    /// Reads and decompresses the first `limit` bytes. Also returns whether there were more.
    pub(crate) fn read_start(self, limit: u64) -> Result<(Vec<u8>, bool)> {
        let (url, timeout, started) = (self.url, self.timeout, Instant::now());
        let mut buffer = Buffer { bytes: Vec::new(), limit: limit as usize, is_cut: false };
        // A static host sends a file in the encoding that it was stored with, even unasked.
        let encoding = self.stream.headers().get("content-encoding");
        let is_gzip = encoding.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"gzip"));
        let copy_to = |sink: &mut (dyn Write + Send)| {
            self.for_each_chunk(&drop, |chunk, bytes| {
                // A compressed body can be endless and still hold nothing.
                ensure_within(url, bytes / 2, limit)?;
                let allowed = Duration::from_secs(bytes / SLOWEST_ANSWER_BYTES_PER_SECOND);
                if started.elapsed() > timeout + allowed {
                    return Err(broken(url, "it timed out, because the answer comes too slowly"));
                }
                sink.write_all(chunk).map_err(|it| broken(url, it))
            })
        };
        let copied = if is_gzip {
            let mut decoder = flate2::write::MultiGzDecoder::new(&mut buffer);
            copy_to(&mut decoder).and_then(|bytes| match bytes {
                0 => Ok(()),
                _ => decoder.try_finish().map_err(|it| broken(url, it)),
            })
        } else {
            copy_to(&mut buffer).map(drop)
        };
        if buffer.is_cut {
            Ok((buffer.bytes, true))
        } else {
            copied.map(|()| (buffer.bytes, false))
        }
    }

    /// Writes the body to `sink` exactly as it arrives.
    pub(crate) fn save(
        self,
        mut sink: impl Write + Send,
        limit: u64,
        on_progress: OnProgress,
    ) -> Result<()> {
        let url = self.url;
        let saved = self.for_each_chunk(on_progress, |chunk, bytes| {
            ensure_within(url, bytes, limit)?;
            sink.write_all(chunk).map_err(|it| Error::new(format!("cannot save {url}: {it}")))
        });
        saved.map(drop)
    }

    /// `take` is also given the number of bytes so far. Returns their number at the end.
    fn for_each_chunk(
        self,
        on_progress: OnProgress,
        mut take: impl FnMut(&[u8], u64) -> Result<()> + Send,
    ) -> Result<u64> {
        let Self { url, mut stream, timeout } = self;
        let (total, mut bytes) = (stream.content_length(), 0);
        let ends_with_connection =
            total.is_none() && !stream.headers().contains_key("transfer-encoding");
        // Progress must be reported on the calling thread, so the body is read in short stretches.
        loop {
            let started = Instant::now();
            let is_complete = block_on(async {
                while started.elapsed() < REPORT_EVERY {
                    let chunk = match within(timeout, url, stream.chunk()).await? {
                        Ok(Some(chunk)) => chunk,
                        Ok(None) => return Ok(true),
                        Err(error) if ends_with_connection && is_hang_up(&error) => {
                            return Ok(true);
                        }
                        Err(error) => return Err(failed(url, error)),
                    };
                    bytes += chunk.len() as u64;
                    take(&chunk, bytes)?;
                }
                Ok(false)
            })?;
            if is_complete {
                return Ok(bytes);
            }
            on_progress(Transfer::Received { bytes, total });
        }
    }
}

/// Memory that takes at most `limit` bytes.
struct Buffer {
    bytes: Vec<u8>,
    limit: usize,
    is_cut: bool,
}

impl Write for Buffer {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let length = self.bytes.len();
        let fitting = &more[..more.len().min(self.limit - length)];
        // Running out of memory must be an error, since an abort would leave the state locked.
        let capacity = (length + fitting.len()).next_power_of_two().min(self.limit);
        self.bytes.try_reserve_exact(capacity - length)?;
        self.bytes.extend_from_slice(fitting);
        self.is_cut |= fitting.len() < more.len();
        if self.is_cut { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(more.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Many servers close a connection without ending its TLS session first, and Go accepts that.
fn is_hang_up(error: &reqwest::Error) -> bool {
    let mut io_errors = causes(error).filter_map(|it| it.downcast_ref::<io::Error>());
    io_errors.any(|it| it.kind() == io::ErrorKind::UnexpectedEof)
}

fn ensure_within(url: &Url, size: u64, limit: u64) -> Result<()> {
    if size > limit { Err(too_large(url, limit)) } else { Ok(()) }
}

fn too_large(url: &Url, limit: u64) -> Error {
    Error::new(format!("{url} is larger than {} MiB", limit >> 20))
}
