//! The journal file, in which each line is a CRC-32 in hexadecimal, a space, and an entry in JSON.
//!
//! The file only grows during a run. A checkpoint entry names each snapshot before it is written,
//! so whichever snapshot a crash leaves behind, the journal tells which records it lacks. In
//! version 2 of the format, the JSON of every line but the first is encrypted.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_model::state::{Edit, Record};

use crate::cipher::OptionalCipher;
use crate::files::{self, cannot};
use crate::format::ensure_storable;
use crate::{Result, SnapshotId};

const PLAIN: u64 = 1;
const ENCRYPTED: u64 = 2;

/// The journal's first line.
#[derive(Serialize, Deserialize)]
struct Header {
    trueup_journal: u64,
    /// The lineage of the snapshots that the run will write. It is needed when there was no state
    /// before.
    #[serde(default)]
    lineage: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum JournalEntry<R> {
    Record(R),
    Checkpoint(Checkpoint),
}

/// Says that the snapshot `snapshot_id` includes the journal's first `records` records.
#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    #[serde(rename = "basis")]
    pub(crate) snapshot_id: SnapshotId,
    pub(crate) records: usize,
}

/// The parsed contents of a journal file.
#[derive(Default)]
pub(crate) struct JournalContents {
    pub(crate) lineage: String,
    pub(crate) records: Vec<Record>,
    pub(crate) checkpoints: Vec<Checkpoint>,
    pub(crate) extent: JournalExtent,
}

/// What a writer must know to append to an existing journal.
#[derive(Clone, Copy, Default)]
pub(crate) struct JournalExtent {
    /// The number of bytes up to the end of the last complete line.
    pub(crate) length: usize,
    pub(crate) is_encrypted: bool,
}

impl JournalContents {
    pub(crate) fn parse(bytes: &[u8], path: &Path, cipher: &OptionalCipher) -> Result<Self> {
        let mut log = JournalContents::default();
        let mut lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
        lines.pop_if(|last| is_torn(last));
        for (number, line) in (1..).zip(lines) {
            let json = verified(line).ok_or_else(|| damaged(path, number))?;
            if number == 1 {
                let header: Header = serde_json::from_slice(json).map_err(|_| damaged(path, 1))?;
                match header.trueup_journal {
                    PLAIN => {}
                    ENCRYPTED if cipher.0.is_some() => log.extent.is_encrypted = true,
                    ENCRYPTED => return Err(needs_key(path)),
                    version => return Err(other_version(path, version)),
                }
                log.lineage = header.lineage;
            } else {
                let open = || cipher.open(json, &format!("line {number} of {}", path.display()));
                let opened = log.extent.is_encrypted.then(open).transpose()?;
                match serde_json::from_slice(opened.as_ref().map_or(json, |it| &it.plain)) {
                    Ok(JournalEntry::Record(record)) => log.records.push(record),
                    Ok(JournalEntry::Checkpoint(it)) if it.records <= log.records.len() => {
                        log.checkpoints.push(it);
                    }
                    _ => return Err(damaged(path, number)),
                }
            }
            log.extent.length += line.len();
        }
        Ok(log)
    }

    /// How many records the snapshot with this hash includes, or `None` if no checkpoint names it.
    pub(crate) fn covered_by(&self, hash: &str) -> Option<usize> {
        self.checkpoints.iter().rfind(|it| it.snapshot_id.hash == hash).map(|it| it.records)
    }
}

/// Whether a crash cut the line short, or left zeroes for sectors that never reached the disk. The
/// result in such a line was never reported to the user.
fn is_torn(line: &[u8]) -> bool {
    !line.ends_with(b"\n") || line.contains(&0)
}

fn verified(line: &[u8]) -> Option<&[u8]> {
    let (sum, json) = line.trim_ascii_end().split_at_checked(9)?;
    (sum == checksum(json).as_bytes()).then_some(json)
}

fn checksum(json: &[u8]) -> String {
    format!("{:08x} ", crc32fast::hash(json))
}

fn line(entry: &impl Serialize, cipher: &OptionalCipher) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(entry).map_err(|error| {
        Diagnostic::error("Failed to save state", format!("Cannot encode a result: {error}."))
    })?;
    let mut json = cipher.seal(&json, "", 0)?.into_owned();
    // Stored attributes are copied as they are, and may span lines. JSON has line breaks only as
    // white space, so they can be dropped.
    json.retain(|&byte| byte != b'\n');
    Ok([checksum(&json).as_bytes(), &json, b"\n"].concat())
}

/// Encodes a record. One that no snapshot could hold is refused, since it would make every later
/// snapshot fail.
pub(crate) fn record_line(record: &Record, cipher: &OptionalCipher) -> Result<Vec<u8>> {
    for edit in record {
        if let Edit::Outputs(outputs) = edit {
            outputs.iter().try_for_each(|(name, output)| ensure_storable(name, output))?;
        }
    }
    line(&JournalEntry::Record(record), cipher)
}

fn needs_key(path: &Path) -> Diagnostic {
    let detail = format!(
        "{} is encrypted, and no encryption is configured. It holds results that the state may \
         lack. Neither has been changed.",
        path.display()
    );
    Diagnostic::error("Encrypted state journal", detail)
        .hint("Run a plan with the encryption settings of the run that wrote it.")
}

fn damaged(path: &Path, line: usize) -> Diagnostic {
    let detail = format!(
        "Line {line} of {} is damaged. The journal holds results of an interrupted run that the \
         state file may lack. Neither file has been changed.",
        path.display()
    );
    Diagnostic::error("Damaged state journal", detail).hint(format!(
        "Keep a copy, then delete line {line} and all after it. Import what those lines created."
    ))
}

fn other_version(path: &Path, version: u64) -> Diagnostic {
    let detail = format!(
        "{} is version {version}, and this trueup reads up to {ENCRYPTED}.",
        path.display()
    );
    Diagnostic::error("Unsupported state journal", detail)
        .hint("Run a plan with the trueup that wrote it, which moves it into the state file.")
}

/// A journal that is open for appending. The file is locked, which shows other processes that its
/// writer is alive.
pub(crate) struct JournalFile {
    file: File,
    path: PathBuf,
    pub(crate) cipher: OptionalCipher,
    /// The error of a failed write. The file's end is then unknown, so nothing more may be
    /// appended.
    failure: Option<Diagnostic>,
}

impl Drop for JournalFile {
    fn drop(&mut self) {
        trueup_os::unlock(&self.file);
    }
}

impl JournalFile {
    pub(crate) fn create(path: &Path, lineage: &str, cipher: &OptionalCipher) -> Result<Self> {
        let is_encrypted = cipher.encrypts()?;
        let file = files::make_folder_of(path)
            .and_then(|()| trueup_os::private_file().append(true).create_new(true).open(path));
        let mut journal = Self::of(file, path, is_encrypted.then_some(cipher))?;
        let trueup_journal = if is_encrypted { ENCRYPTED } else { PLAIN };
        let header = Header { trueup_journal, lineage: lineage.into() };
        journal.append(&line(&header, &OptionalCipher::default())?)?;
        trueup_os::sync_parent_folder(path).map_err(cannot("write", path))?;
        Ok(journal)
    }

    /// Opens the journal of an interrupted run, and cuts off any incomplete last line.
    pub(crate) fn resume(
        path: &Path,
        extent: JournalExtent,
        cipher: &OptionalCipher,
    ) -> Result<Self> {
        let file = trueup_os::private_file().append(true).open(path);
        let journal = Self::of(file, path, extent.is_encrypted.then_some(cipher))?;
        journal.file.set_len(extent.length as u64).map_err(cannot("write", path))?;
        Ok(journal)
    }

    fn of(file: io::Result<File>, path: &Path, cipher: Option<&OptionalCipher>) -> Result<Self> {
        let file = file.map_err(cannot("write", path))?;
        // With `-lock=false` the file system may have no locks, and the run must still work.
        _ = trueup_os::try_lock(&file);
        let cipher = cipher.cloned().unwrap_or_default();
        Ok(Self { file, path: path.into(), cipher, failure: None })
    }

    pub(crate) fn checkpoint(&mut self, snapshot_id: &SnapshotId, records: usize) -> Result<()> {
        let entry = JournalEntry::<()>::Checkpoint(Checkpoint {
            snapshot_id: snapshot_id.clone(),
            records,
        });
        self.append(&line(&entry, &self.cipher)?)
    }

    /// Returns once the lines would survive a crash.
    pub(crate) fn append(&mut self, lines: &[u8]) -> Result<()> {
        if self.failure.is_none() {
            let written =
                self.file.write_all(lines).and_then(|()| trueup_os::sync_file(&self.file));
            self.failure = written.err().map(cannot("write", &self.path));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}
