//! Local files that are uploaded: their digests, read in bounded memory.

use std::cell::Cell;
use std::fs::{File, Metadata};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::Md5;
use sha2::{Digest as _, Sha256};
use zip::ZipArchive;

use crate::pack::drift::Digest;

/// A zip's index is held in memory. This is room for some 200,000 files.
pub(crate) const MAX_INDEX_BYTES: u64 = 32 << 20;
/// Far more than any function holds, and unpacked in seconds.
const MAX_UNPACKED_BYTES: u64 = 4 << 30;
const TOO_LARGE: &str = "is too large to compare";
const NOT_A_ZIP: &str = "is not a readable zip archive";

/// Why a file cannot be compared, as the end of a sentence about it.
pub(crate) type Obstacle = &'static str;

pub(crate) struct Package {
    file: File,
    pub(super) size: u64,
    pub(super) stamp: String,
}

impl Package {
    pub(crate) fn open(path: &str) -> Result<Self, Obstacle> {
        // Opening a pipe would wait for ever.
        if !std::fs::metadata(path).map_err(obstacle)?.is_file() {
            return Err("is not a regular file");
        }
        let file = File::open(path).map_err(obstacle)?;
        let metadata = file.metadata().map_err(obstacle)?;
        Ok(Self { file, size: metadata.len(), stamp: stamp(&metadata) })
    }

    pub(crate) fn digest(&self, digest: Digest) -> Result<Sum, Obstacle> {
        (&self.file).rewind().and_then(|()| Sum::of(digest, &self.file)).map_err(obstacle)
    }

    /// A digest of the names, modes and contents in a zip, whatever their order, times and
    /// compression. Modes count because they decide whether a file can be read or run.
    pub(super) fn files(&self) -> Result<Sum, Obstacle> {
        self.files_within(MAX_INDEX_BYTES, MAX_UNPACKED_BYTES)
    }

    /// `index` is the most that may be read to learn what it holds.
    pub(crate) fn archive(&self, index: u64) -> Result<ZipArchive<impl Read + Seek>, Obstacle> {
        let budget = Rc::new(Cell::new(index));
        let reader = Rationed { inner: BufReader::new(&self.file), budget: budget.clone() };
        let archive = ZipArchive::new(reader);
        let is_spent = budget.replace(u64::MAX) == 0;
        archive.map_err(|_| if is_spent { TOO_LARGE } else { NOT_A_ZIP })
    }

    pub(super) fn files_within(&self, index: u64, mut unpacked: u64) -> Result<Sum, Obstacle> {
        let mut archive = self.archive(index)?;
        let mut entries = Vec::new();
        for at in 0..archive.len() {
            let entry = archive.by_index(at).map_err(|_| NOT_A_ZIP)?;
            let mode = entry.unix_mode().unwrap_or(0).to_be_bytes();
            let name = Sha256::digest(entry.name_raw());
            let mut content = entry.take(unpacked + 1);
            let heading = mode.chain(&name[..]);
            entries.push(
                Sum::of(Digest::Sha256, heading.chain(&mut content)).map_err(|_| NOT_A_ZIP)?.0,
            );
            unpacked = content.limit().checked_sub(1).ok_or(TOO_LARGE)?;
        }
        entries.sort_unstable();
        Sum::of(Digest::Sha256, &entries.concat()[..]).map_err(obstacle)
    }
}

fn obstacle(error: io::Error) -> Obstacle {
    if error.kind() == ErrorKind::NotFound { "is missing" } else { "cannot be read" }
}

/// No program can set the time of the last status change, so an equal stamp means an equal file.
fn stamp(file: &Metadata) -> String {
    let (seconds, nanoseconds) = trueup_os::FileVersion::of(file).status_changed;
    format!("{}-{}-{seconds}.{nanoseconds}", file.len(), trueup_os::FileIdentity::of(file).inode)
}

pub(crate) struct Sum(Vec<u8>);

impl Sum {
    pub(super) fn of(digest: Digest, source: impl Read) -> io::Result<Self> {
        fn run<D: sha2::Digest + io::Write>(source: impl Read) -> io::Result<Sum> {
            let mut hasher = D::new();
            io::copy(&mut BufReader::with_capacity(1 << 16, source), &mut hasher)?;
            Ok(Sum(hasher.finalize().to_vec()))
        }
        match digest {
            Digest::Sha256 => run::<Sha256>(source),
            Digest::Md5 => run::<Md5>(source),
        }
    }

    /// A SHA-256 in base 64, or in hexadecimal with or without `sha256:`.
    pub(super) fn parse_sha256(text: &str) -> Option<Self> {
        let bytes =
            hex::decode(text.trim_start_matches("sha256:")).or_else(|_| STANDARD.decode(text));
        bytes.ok().filter(|bytes| bytes.len() == 32).map(Self)
    }

    pub(crate) fn is(&self, text: &str) -> bool {
        text == self.to_string() || text.eq_ignore_ascii_case(&hex::encode(&self.0))
    }
}

impl std::fmt::Display for Sum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&STANDARD.encode(&self.0))
    }
}

/// Fails once it has given as many bytes as its budget allows.
struct Rationed<R> {
    inner: R,
    budget: Rc<Cell<u64>>,
}

impl<R: Read> Read for Rationed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.budget.get() == 0 {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let count = self.inner.read(buffer)?;
        self.budget.set(self.budget.get().saturating_sub(count as u64));
        Ok(count)
    }
}

impl<R: Seek> Seek for Rationed<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.inner.stream_position()
    }
}
