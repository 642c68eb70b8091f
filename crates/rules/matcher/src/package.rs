//! Computes digests of the local files that providers upload, in bounded memory.

use std::cell::Cell;
use std::fs::{File, Metadata};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::Md5;
use sha2::{Digest as _, Sha256};
use zip::ZipArchive;

/// A zip's index is held in memory. This limit leaves room for about 200,000 files.
pub const MAX_INDEX_BYTES: u64 = 32 << 20;
/// This is far more than any function's code, and it still unpacks in seconds.
const MAX_UNPACKED_BYTES: u64 = 4 << 30;
const TOO_LARGE: &str = "is too large to compare";
const NOT_A_ZIP: &str = "is not a readable zip archive";

/// Why a file cannot be compared, worded to follow the file's name in a sentence.
pub type FileProblem = &'static str;

#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Digest {
    Sha256,
    Md5,
}

/// An open local file that a resource uploads.
pub struct Package {
    file: File,
    pub(crate) size: u64,
    /// This text changes whenever the file does, so an unchanged file need not be read again.
    pub(crate) stamp: String,
}

impl Package {
    pub fn open(path: &str) -> Result<Self, FileProblem> {
        // Opening a named pipe would block for ever.
        if !std::fs::metadata(path).map_err(describe)?.is_file() {
            return Err("is not a regular file");
        }
        let file = File::open(path).map_err(describe)?;
        let metadata = file.metadata().map_err(describe)?;
        Ok(Self { file, size: metadata.len(), stamp: stamp(&metadata) })
    }

    pub(crate) fn digest(&self, digest: Digest) -> Result<Checksum, FileProblem> {
        (&self.file).rewind().and_then(|()| Checksum::of(digest, &self.file)).map_err(describe)
    }

    /// A digest of the names, modes and contents in a zip, whatever their order, times and
    /// compression. Modes count because they decide whether a file can be read or run.
    pub(crate) fn files(&self) -> Result<Checksum, FileProblem> {
        self.files_within(MAX_INDEX_BYTES, MAX_UNPACKED_BYTES)
    }

    /// Opens the file as a zip archive, reading at most `index` bytes to learn what it holds.
    pub fn archive(&self, index: u64) -> Result<ZipArchive<impl Read + Seek>, FileProblem> {
        let budget = Rc::new(Cell::new(index));
        let reader = LimitedReader { inner: BufReader::new(&self.file), budget: budget.clone() };
        let archive = ZipArchive::new(reader);
        let is_spent = budget.replace(u64::MAX) == 0;
        archive.map_err(|_| if is_spent { TOO_LARGE } else { NOT_A_ZIP })
    }

    fn files_within(&self, index: u64, mut unpacked: u64) -> Result<Checksum, FileProblem> {
        let (mut archive, mut entries) = (self.archive(index)?, Vec::new());
        for at in 0..archive.len() {
            let entry = archive.by_index(at).map_err(|_| NOT_A_ZIP)?;
            let mode = entry.unix_mode().unwrap_or(0).to_be_bytes();
            let name = Sha256::digest(entry.name_raw());
            let mut content = entry.take(unpacked + 1);
            let checksum = Checksum::of(Digest::Sha256, mode.chain(&name[..]).chain(&mut content));
            entries.push(checksum.map_err(|_| NOT_A_ZIP)?.0);
            unpacked = content.limit().checked_sub(1).ok_or(TOO_LARGE)?;
        }
        entries.sort_unstable();
        Checksum::of(Digest::Sha256, &entries.concat()[..]).map_err(describe)
    }
}

fn describe(error: io::Error) -> FileProblem {
    if error.kind() == ErrorKind::NotFound { "is missing" } else { "cannot be read" }
}

/// Uses the time of the last status change, because no program can set that time back.
fn stamp(file: &Metadata) -> String {
    let (seconds, nanoseconds) = trueup_os::FileVersion::of(file).status_changed;
    format!("{}-{}-{seconds}.{nanoseconds}", file.len(), trueup_os::FileIdentity::of(file).inode)
}

/// A checksum is displayed in base 64.
pub struct Checksum(Vec<u8>);

impl Checksum {
    pub fn of(digest: Digest, source: impl Read) -> io::Result<Self> {
        fn run<D: sha2::Digest + io::Write>(source: impl Read) -> io::Result<Checksum> {
            let mut hasher = D::new();
            io::copy(&mut BufReader::with_capacity(1 << 16, source), &mut hasher)?;
            Ok(Checksum(hasher.finalize().to_vec()))
        }
        match digest {
            Digest::Sha256 => run::<Sha256>(source),
            Digest::Md5 => run::<Md5>(source),
        }
    }

    /// Reads a SHA-256 in base 64, or in hexadecimal with or without the prefix `sha256:`.
    pub(crate) fn parse_sha256(text: &str) -> Option<Self> {
        let bytes =
            hex::decode(text.trim_start_matches("sha256:")).or_else(|_| STANDARD.decode(text));
        bytes.ok().filter(|bytes| bytes.len() == 32).map(Self)
    }

    /// Whether `text` is this checksum, in base 64 or in hexadecimal.
    pub(crate) fn is(&self, text: &str) -> bool {
        text == self.to_string() || text.eq_ignore_ascii_case(&hex::encode(&self.0))
    }
}

impl std::fmt::Display for Checksum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&STANDARD.encode(&self.0))
    }
}

/// A reader that fails once it has read as many bytes as its budget allows. Unlike `io::Take`, it
/// counts bytes across seeks, and its owner can lift the limit later.
struct LimitedReader<R> {
    inner: R,
    budget: Rc<Cell<u64>>,
}

impl<R: Read> Read for LimitedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.budget.get() == 0 {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let count = self.inner.read(buffer)?;
        self.budget.set(self.budget.get().saturating_sub(count as u64));
        Ok(count)
    }
}

impl<R: Seek> Seek for LimitedReader<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.inner.stream_position()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use zip::write::SimpleFileOptions;

    use super::{FileProblem, Package};

    /// Each file is a name, a mode and a text.
    fn zipped(files: &[(&str, u32, &str)], year: u16) -> Vec<u8> {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let time = zip::DateTime::from_date_and_time(year, 1, 1, 0, 0, 0).unwrap();
        for (name, mode, text) in files {
            let options = SimpleFileOptions::default().last_modified_time(time);
            archive.start_file(name, options.unix_permissions(*mode)).unwrap();
            archive.write_all(text.as_bytes()).unwrap();
        }
        archive.finish().unwrap().into_inner()
    }

    fn package(bytes: &[u8]) -> Package {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Package::open(&file.path().to_string_lossy()).unwrap()
    }

    fn files(bytes: &[u8]) -> Result<String, FileProblem> {
        package(bytes).files().map(|it| it.to_string())
    }

    #[test]
    fn only_names_modes_and_contents_count() {
        let (a, b) = (("a", 0o644, "1"), ("b", 0o644, "2"));
        let usual = files(&zipped(&[a, b], 2020)).unwrap();
        assert_eq!(files(&zipped(&[b, a], 2021)).unwrap(), usual);
        let others: [&[_]; 5] = [
            &[a],
            &[a, ("b", 0o755, "2")],
            &[a, ("c", 0o644, "2")],
            &[("a", 0o644, "2"), ("b", 0o644, "1")],
            &[a, b, ("empty", 0o644, "")],
        ];
        for other in others {
            assert_ne!(files(&zipped(other, 2020)).unwrap(), usual, "{other:?}");
        }
    }

    #[test]
    fn anything_but_an_intact_zip_cannot_be_compared() {
        let whole = zipped(&[("index.js", 0o644, &"abc".repeat(100))], 2020);
        let mut corrupt = whole.clone();
        corrupt[42] ^= 0x55;
        for bytes in [b"", &b"text"[..], &whole[..whole.len() - 5], &corrupt] {
            assert_eq!(files(bytes), Err("is not a readable zip archive"));
        }
        let dir = tempfile::tempdir().unwrap();
        let dir = dir.path().to_string_lossy();
        assert_eq!(Package::open(&format!("{dir}/gone")).err(), Some("is missing"));
        assert_eq!(Package::open(&dir).err(), Some("is not a regular file"));
    }

    #[test]
    fn the_index_and_the_unpacked_size_are_bounded() {
        let names: Vec<String> = (0..200).map(|at| format!("file-{at}")).collect();
        let many: Vec<_> = names.iter().map(|name| (&**name, 0o644, "12345")).collect();
        let package = package(&zipped(&many, 2020));
        assert!(package.files_within(1 << 20, 1000).is_ok());
        assert_eq!(package.files_within(1 << 20, 999).err(), Some("is too large to compare"));
        assert_eq!(package.files_within(5000, 1000).err(), Some("is too large to compare"));
    }
}
