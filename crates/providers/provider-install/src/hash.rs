//! Computes the hashes in a lock file. The digests of large files are cached, so that a provider is
//! not read again by every command.

use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};
use trueup_os::{FileIdentity, FileVersion};

/// The prefix of a hash of the names and contents of a package's files.
pub(crate) const CONTENTS: &str = "h1:";
/// The prefix of a hash of a package's zip file.
pub(crate) const ARCHIVE: &str = "zh:";

/// A smaller file is hashed as fast as its cache record is read.
const SMALLEST_CACHED: u64 = 64 << 10;
/// This is small enough that the bytes are still in the processor's cache when they are hashed.
const READ_SIZE: usize = 128 << 10;

pub(crate) struct Hasher {
    records: PathBuf,
}

impl Hasher {
    pub(crate) fn new(cache_dir: &Path) -> Self {
        Self { records: cache_dir.join("hashes-v2") }
    }

    pub(crate) fn contents(&self, package: &Path) -> io::Result<String> {
        let names = files_under(package)?.into_iter();
        of_listing(names.map(|it| {
            Ok((it.as_os_str().as_encoded_bytes().into(), self.file(&package.join(&it))?))
        }))
    }

    /// The SHA-256 of a file, in hexadecimal.
    fn file(&self, path: &Path) -> io::Result<String> {
        // Check before opening, since opening a pipe would block for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other(format!("{} is not a regular file", path.display())));
        }
        let file = File::open(path)?;
        let before = file.metadata()?;
        if before.len() < SMALLEST_CACHED {
            return digest(&file);
        }
        let FileIdentity { device, inode } = FileIdentity::of(&before);
        let record = self.records.join(format!("{device}-{inode}"));
        if let Some(digest) = cached_digest(&record, &before) {
            return Ok(digest);
        }
        let can_cache = wait_for_next_tick(&before);
        let digest = digest(&file)?;
        if stamp(&file.metadata()?) != stamp(&before) {
            return Err(io::Error::other(format!("{} changed while it was read", path.display())));
        }
        if can_cache {
            // A failure is ignored, since it only makes the next command slower.
            _ = trueup_os::write_cache(&record, record_text(&before, &digest).as_bytes());
        }
        Ok(digest)
    }
}

pub(crate) fn of_zip(mut zip: &File) -> io::Result<String> {
    zip.rewind()?;
    Ok(format!("{ARCHIVE}{}", digest(zip)?))
}

/// The hash that [`Hasher::contents`] would give if the zip were unpacked.
pub(crate) fn of_zip_contents(zip: &File) -> io::Result<String> {
    let (mut archive, mut files) = (zip::ZipArchive::new(zip)?, Vec::new());
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        if !entry.is_dir() {
            let name = entry.name_raw();
            files.push((name.strip_prefix(b"./").unwrap_or(name).to_vec(), digest(entry)?));
        }
    }
    files.sort();
    of_listing(files.into_iter().map(Ok))
}

/// Go's `dirhash`, which is the hash of a sorted listing in the form that `sha256sum` prints.
fn of_listing(files: impl Iterator<Item = io::Result<(Vec<u8>, String)>>) -> io::Result<String> {
    let mut listing = Sha256::new();
    for file in files {
        let (name, digest) = file?;
        if name.contains(&b'\n') {
            return Err(io::Error::other("a file's name holds a line break"));
        }
        listing.update([digest.as_bytes(), b"  ", &name, b"\n"].concat());
    }
    Ok(format!("{CONTENTS}{}", BASE64_STANDARD.encode(listing.finalize())))
}

fn digest(file: impl Read) -> io::Result<String> {
    let mut hash = Sha256::new();
    io::copy(&mut BufReader::with_capacity(READ_SIZE, file), &mut hash)?;
    Ok(hex::encode(hash.finalize()))
}

fn cached_digest(record: &Path, file: &Metadata) -> Option<String> {
    let text = fs::read_to_string(record).ok()?;
    let (digest, _) = text.strip_prefix(&stamp(file))?.split_once(' ')?;
    (text == record_text(file, digest)).then(|| digest.into())
}

/// A cache record ends in its own checksum. A damaged digest would otherwise refuse a good package,
/// or end up in a lock file.
fn record_text(file: &Metadata, digest: &str) -> String {
    let text = stamp(file) + digest;
    format!("{text} {}", hex::encode(Sha256::digest(&text)))
}

/// Identifies a version of a file. Any write changes it, since even the owner cannot set a file's
/// change time back.
fn stamp(file: &Metadata) -> String {
    let FileVersion { size, modified, status_changed: changed } = FileVersion::of(file);
    format!("{size} {}.{} {}.{} ", modified.0, modified.1, changed.0, changed.1)
}

/// Returns whether a digest that is computed now may be cached. File times advance in ticks, and a
/// second write in the same tick would go unnoticed, so the file must be read after its tick has
/// ended. This waits if the tick is short.
fn wait_for_next_tick(file: &Metadata) -> bool {
    const FINE_TICK: Duration = Duration::from_millis(20);
    const COARSE_TICK: Duration = Duration::from_secs(2);
    let (seconds, nanoseconds) = FileVersion::of(file).status_changed;
    let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let Some(age) = now.checked_sub(changed) else { return false };
    if nanoseconds == 0 {
        return age > COARSE_TICK;
    }
    std::thread::sleep(FINE_TICK.saturating_sub(age));
    true
}

/// Lists all files as paths relative to `root`, sorted by their bytes.
fn files_under(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let list = if entry.file_type()?.is_dir() { &mut folders } else { &mut files };
            list.push(folder.join(entry.file_name()));
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}
