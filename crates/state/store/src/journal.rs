//! The journal file: one line for each entry, as a CRC-32 in hex, a space and JSON.
//!
//! It only grows during a run. A snapshot is announced by a checkpoint before it is written, so
//! whichever snapshot a crash leaves behind, the journal says which records it lacks.
//! In version 2, the JSON of every line but the first is encrypted.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_model::state::{Edit, Record};

use crate::SnapshotId;
use crate::cipher::Sealing;
use crate::files::{self, cannot};
use crate::format::ensure_storable;

const PLAIN: u64 = 1;
const ENCRYPTED: u64 = 2;

/// The first line.
#[derive(Serialize, Deserialize)]
struct Header {
    trueup_journal: u64,
    /// The lineage of the snapshots to come, which an empty state file cannot tell.
    #[serde(default)]
    lineage: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry<R> {
    Record(R),
    Checkpoint(Checkpoint),
}

/// Says that the snapshot `snapshot_id` holds the first `records` records.
#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    #[serde(rename = "basis")]
    pub(crate) snapshot_id: SnapshotId,
    pub(crate) records: usize,
}

/// What a journal file holds.
#[derive(Default)]
pub(crate) struct Log {
    pub(crate) lineage: String,
    pub(crate) records: Vec<Record>,
    pub(crate) checkpoints: Vec<Checkpoint>,
    pub(crate) extent: Extent,
}

/// What it takes to add to a journal.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    /// The bytes up to the end of the last whole line.
    pub(crate) length: usize,
    pub(crate) is_encrypted: bool,
}

impl Log {
    pub(crate) fn parse(bytes: &[u8], path: &Path, sealing: &Sealing) -> Result<Self, Diagnostic> {
        let mut log = Log::default();
        let mut lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
        lines.pop_if(|last| is_torn(last));
        for (number, line) in (1..).zip(lines) {
            let json = verified(line).ok_or_else(|| damaged(path, number))?;
            if number == 1 {
                let header: Header = serde_json::from_slice(json).map_err(|_| damaged(path, 1))?;
                match header.trueup_journal {
                    PLAIN => {}
                    ENCRYPTED if sealing.0.is_some() => log.extent.is_encrypted = true,
                    ENCRYPTED => return Err(needs_key(path)),
                    version => return Err(other_version(path, version)),
                }
                log.lineage = header.lineage;
            } else {
                let open = || sealing.open(json, &format!("line {number} of {}", path.display()));
                let opened = log.extent.is_encrypted.then(open).transpose()?;
                match serde_json::from_slice(opened.as_ref().map_or(json, |it| &it.plain)) {
                    Ok(Entry::Record(record)) => log.records.push(record),
                    Ok(Entry::Checkpoint(it)) if it.records <= log.records.len() => {
                        log.checkpoints.push(it);
                    }
                    _ => return Err(damaged(path, number)),
                }
            }
            log.extent.length += line.len();
        }
        Ok(log)
    }

    /// How many records the snapshot with this hash holds, if it is one of this journal's.
    pub(crate) fn covered_by(&self, hash: &str) -> Option<usize> {
        self.checkpoints.iter().rfind(|it| it.snapshot_id.hash == hash).map(|it| it.records)
    }
}

/// A crash leaves a line cut short, or with zeroes for the sectors that never reached the disk.
/// Such a line was never acknowledged.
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

fn line(entry: &impl Serialize, sealing: &Sealing) -> Result<Vec<u8>, Diagnostic> {
    let json = serde_json::to_vec(entry).map_err(|error| {
        Diagnostic::error("Failed to save state", format!("Cannot encode a result: {error}."))
    })?;
    let mut json = sealing.seal(&json, "", 0)?.into_owned();
    // Stored attributes are copied as they are, and JSON has line ends only as spacing.
    json.retain(|&byte| byte != b'\n');
    Ok([checksum(&json).as_bytes(), &json, b"\n"].concat())
}

/// Refuses a record that no snapshot could hold, since it would block every later one.
pub(crate) fn record_line(record: &Record, sealing: &Sealing) -> Result<Vec<u8>, Diagnostic> {
    for edit in record {
        if let Edit::Outputs(outputs) = edit {
            outputs.iter().try_for_each(|(name, output)| ensure_storable(name, output))?;
        }
    }
    line(&Entry::Record(record), sealing)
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

/// A journal that is open for appending. It is locked, to show that its writer is alive.
pub(crate) struct JournalFile {
    file: File,
    path: PathBuf,
    pub(crate) sealing: Sealing,
    /// After a failed write the file's end is unknown, so nothing more may be added.
    failure: Option<Diagnostic>,
}

impl Drop for JournalFile {
    fn drop(&mut self) {
        trueup_os::unlock(&self.file);
    }
}

impl JournalFile {
    pub(crate) fn create(
        path: &Path,
        lineage: &str,
        sealing: &Sealing,
    ) -> Result<Self, Diagnostic> {
        let is_encrypted = sealing.encrypts()?;
        let file = files::make_folder_of(path)
            .and_then(|()| trueup_os::private_file().append(true).create_new(true).open(path));
        let mut journal = Self::of(file, path, is_encrypted.then_some(sealing))?;
        let trueup_journal = if is_encrypted { ENCRYPTED } else { PLAIN };
        let header = Header { trueup_journal, lineage: lineage.into() };
        journal.append(&line(&header, &Sealing::default())?)?;
        trueup_os::sync_parent_folder(path).map_err(cannot("write", path))?;
        Ok(journal)
    }

    /// Opens a leftover journal, and cuts off its torn end.
    pub(crate) fn resume(
        path: &Path,
        extent: Extent,
        sealing: &Sealing,
    ) -> Result<Self, Diagnostic> {
        let file = trueup_os::private_file().append(true).open(path);
        let journal = Self::of(file, path, extent.is_encrypted.then_some(sealing))?;
        journal.file.set_len(extent.length as u64).map_err(cannot("write", path))?;
        Ok(journal)
    }

    fn of(
        file: io::Result<File>,
        path: &Path,
        sealing: Option<&Sealing>,
    ) -> Result<Self, Diagnostic> {
        let file = file.map_err(cannot("write", path))?;
        // With `-lock=false` the file system may have no locks, and the run must still work.
        _ = trueup_os::try_lock(&file);
        let sealing = sealing.cloned().unwrap_or_default();
        Ok(Self { file, path: path.into(), sealing, failure: None })
    }

    pub(crate) fn checkpoint(
        &mut self,
        snapshot_id: &SnapshotId,
        records: usize,
    ) -> Result<(), Diagnostic> {
        let entry =
            Entry::<()>::Checkpoint(Checkpoint { snapshot_id: snapshot_id.clone(), records });
        self.append(&line(&entry, &self.sealing)?)
    }

    /// Returns once the lines would survive a crash.
    pub(crate) fn append(&mut self, lines: &[u8]) -> Result<(), Diagnostic> {
        if self.failure.is_none() {
            let written =
                self.file.write_all(lines).and_then(|()| trueup_os::sync_file(&self.file));
            self.failure = written.err().map(cannot("write", &self.path));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}
