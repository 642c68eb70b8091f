//! The journal's local file, which only grows during a run.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;
use trueup_model::state::Edit;

use super::{Checkpoint, JournalContents, line, lines, needs_key, other_version, verified};
use crate::Result;
use crate::cipher::OptionalCipher;
use crate::files::{self, cannot};

const PLAIN: u64 = 1;
const ENCRYPTED: u64 = 2;

/// The file's first line.
#[derive(Serialize, Deserialize)]
struct Header {
    trueup_journal: u64,
    #[serde(default)]
    lineage: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run: Option<String>,
}

#[derive(Default)]
pub(crate) struct ParsedFile {
    pub(crate) contents: JournalContents,
    /// The name under which the same run keeps pieces on the backend.
    pub(crate) run: Option<String>,
    pub(crate) extent: JournalExtent,
}

/// What a writer must know to append to an existing file.
#[derive(Clone, Copy, Default)]
pub(crate) struct JournalExtent {
    /// The number of bytes up to the end of the last line that counts.
    pub(crate) length: usize,
    pub(crate) is_encrypted: bool,
}

impl ParsedFile {
    /// Lines are written and synced in batches, and a power cut can leave any sector of the last
    /// batch unwritten. Nothing in that batch was reported, so it is dropped from its first torn
    /// line on.
    pub(crate) fn parse(bytes: &[u8], path: &Path, cipher: &OptionalCipher) -> Result<Self> {
        let all: Vec<_> = lines(bytes).collect();
        let (sound, torn) = all.split_at(all.iter().take_while(|it| !is_torn(it)).count());
        let Some((header, entries)) = sound.split_first() else {
            // The header is synced by itself, so nothing can follow a torn one.
            return if torn.len() > 1 { Err(damaged(path, 1)) } else { Ok(Self::default()) };
        };
        let mut file = Self::of_header(header, path, cipher)?;
        let cipher = if file.extent.is_encrypted { cipher } else { &OptionalCipher::default() };
        let open = |json: &[u8], number: usize| {
            cipher.open(json, &format!("line {number} of {}", path.display())).map(|it| it.plain)
        };
        let mut next = 0;
        for (number, line) in (2..).zip(entries) {
            let json = verified(line).ok_or_else(|| damaged(path, number))?;
            if !file.contents.add(&open(json, number)?, &mut next) {
                return Err(damaged(path, number));
            }
            file.extent.length += line.len();
        }
        let (mut dropped, number) = (JournalContents::default(), sound.len() + 1);
        for json in torn.iter().filter_map(|line| open(verified(line)?, number).ok()) {
            dropped.add(&json, &mut next);
        }
        if spans_batches(&dropped) { Err(damaged(path, number)) } else { Ok(file) }
    }

    fn of_header(line: &[u8], path: &Path, cipher: &OptionalCipher) -> Result<Self> {
        let header = verified(line).and_then(|json| serde_json::from_slice(json).ok());
        let Header { trueup_journal, lineage, run } = header.ok_or_else(|| damaged(path, 1))?;
        let place = path.display().to_string();
        let is_encrypted = match trueup_journal {
            PLAIN => false,
            ENCRYPTED if cipher.0.is_some() => true,
            ENCRYPTED => return Err(needs_key(&place)),
            version => return Err(other_version(&place, version, ENCRYPTED)),
        };
        let contents = JournalContents { lineage, ..JournalContents::default() };
        Ok(Self { contents, run, extent: JournalExtent { length: line.len(), is_encrypted } })
    }
}

/// Whether a crash cut the line short, or left zeroes for sectors that never reached the disk.
fn is_torn(line: &[u8]) -> bool {
    !line.ends_with(b"\n") || line.contains(&0)
}

/// A call starts only once its intent is synced, so one batch never holds both ends of a call.
fn spans_batches(contents: &JournalContents) -> bool {
    let mut begun = HashSet::new();
    contents.records.values().flatten().any(|edit| match edit {
        Edit::Begin { address, .. } => {
            begun.insert(address);
            false
        }
        Edit::End { address } => begun.contains(address),
        _ => false,
    })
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

/// A file that is open for appending. It is locked, which shows other processes that its writer is
/// alive.
pub(crate) struct JournalFile {
    file: File,
    path: PathBuf,
    cipher: OptionalCipher,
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
    pub(crate) fn create(
        path: &Path,
        lineage: &str,
        run: Option<&str>,
        cipher: &OptionalCipher,
    ) -> Result<Self> {
        let is_encrypted = cipher.encrypts()?;
        let file = files::make_folder_of(path)
            .and_then(|()| trueup_os::private_file().append(true).create_new(true).open(path));
        let mut journal = Self::of(file, path, is_encrypted.then_some(cipher))?;
        let trueup_journal = if is_encrypted { ENCRYPTED } else { PLAIN };
        let header = Header { trueup_journal, lineage: lineage.into(), run: run.map(Into::into) };
        journal.append(&line(&header, &OptionalCipher::default())?)?;
        trueup_os::sync_parent_folder(path).map_err(cannot("write", path))?;
        Ok(journal)
    }

    /// Opens the file of an interrupted run, and cuts off any torn lines at its end.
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

    pub(crate) fn checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.append(&checkpoint.line(&self.cipher)?)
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
