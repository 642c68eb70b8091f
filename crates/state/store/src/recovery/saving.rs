//! Saves the results that interrupted runs have left in their journals, and then removes the
//! journals, or keeps them aside if they do not belong to the state.

use std::fs;
use std::path::PathBuf;

use trueup_diagnostic::{Diagnostic, Diagnostics};

use super::{JournalParts, Recovered, Verdict};
use crate::files::{self, cannot};
use crate::journal::Checkpoint;
use crate::journal::file::JournalFile;
use crate::journal::piece::{Piece, PieceHeader};
use crate::remote::Pieces;
use crate::snapshot_writer::{SnapshotWriter, Storage};
use crate::{Access, LoadedState, Result, StateLocation};

/// Brings the stored state up to date. `backup` is where the run will back up the result.
pub(crate) fn save(
    location: StateLocation,
    storage: Storage,
    recovered: Recovered,
    (access, backup): (Access, Option<PathBuf>),
) -> Result<(SnapshotWriter, LoadedState)> {
    let obstacle = obstacle(&recovered, &storage, access)?;
    let unsaved_warnings = recovered.warnings(&location);
    let next = recovered.working.next_snapshot()?;
    let Recovered { working, opened, snapshot_id, repair_copy, journals } = recovered;
    if let (Storage::Local(file), Some(copy)) = (&storage, &repair_copy) {
        file.rewrite(copy)?;
    }
    let (next_id, next_bytes) = next.map(|it| (it.snapshot_id, it.bytes)).unzip();
    // Recovery writes no backup, so the backup from before the interrupted run is kept.
    let mut writer = SnapshotWriter::new(location, storage, working, snapshot_id, &opened);
    if access == Access::Apply {
        writer.note_stored(&opened.plain);
    }
    let has_pieces = journals.iter().any(|(it, _)| it.file.is_none() || !it.pieces.is_empty());
    let mut warnings = Diagnostics::new();
    let outcome = obstacle.map_or_else(|| settle(&mut writer, journals, &mut warnings), Err);
    match outcome {
        Ok(()) if repair_copy.is_some() || next_id.is_some() => {
            let detail =
                format!("The last run did not finish. Its results are now in {}.", writer.location);
            warnings.push(Diagnostic::warning("State recovered from the journal", detail));
        }
        Ok(()) => {}
        // A plan needs no right to write the state, and the pieces stay for whoever has it.
        Err(error) if access == Access::Plan && has_pieces => {
            warnings = unsaved_warnings;
            warnings.extend(next_id.as_ref().map(|_| not_saved(&writer.location, &error)));
        }
        Err(error) => return Err(error),
    }
    writer.backup = backup.map(|path| (path, next_bytes.unwrap_or(opened.plain)));
    writer.is_recovered = next_id.is_some();
    let snapshot_id = next_id.unwrap_or_else(|| writer.snapshot_id.clone());
    let state = writer.working.document.state.clone();
    Ok((writer, LoadedState { state, snapshot_id, warnings }))
}

/// Says why a plan must leave the journals alone, and fails if no run may go past them.
fn obstacle(
    recovered: &Recovered,
    storage: &Storage,
    access: Access,
) -> Result<Option<Diagnostic>> {
    let has_lock = matches!(storage, Storage::Backend(remote) if remote.is_locked());
    let may_be_live = recovered.journals.iter().any(|(parts, _)| !parts.has_ended(has_lock));
    let unreadable = recovered.journals.iter().find_map(|(parts, verdict)| match verdict {
        Verdict::Unreadable { problem, is_foreign: false } => Some((parts, problem)),
        _ => None,
    });
    // Saving the results of a run that is still going would stop it.
    if may_be_live && access == Access::Plan {
        let detail = "One of the two runs holds no lock, so that run may still be going.";
        return Ok(Some(Diagnostic::error("Failed to save state", detail)));
    }
    match unreadable {
        // A role that only plans may have no right to read the pieces.
        Some((parts, problem)) if parts.pieces.is_empty() && access == Access::Plan => {
            Ok(Some(problem.clone()))
        }
        Some((_, problem)) => Err(problem.clone()),
        None => Ok(None),
    }
}

fn settle(
    writer: &mut SnapshotWriter,
    mut journals: Vec<(JournalParts, Verdict)>,
    warnings: &mut Diagnostics,
) -> Result<()> {
    // A journal that is saved goes first, while the stored snapshot is still the one that it names.
    journals.sort_by_key(|(_, verdict)| !matches!(verdict, Verdict::Saved { .. }));
    for (parts, verdict) in &journals {
        let (mut checkpoint, mut places) = (None, Vec::new());
        match *verdict {
            Verdict::Saved { records } => {
                checkpoint = put_checkpoint(writer, parts, &writer.stored_checkpoint(records));
            }
            Verdict::Replayed { records, .. } => {
                checkpoint = save_replayed(writer, parts, records)?
            }
            _ if verdict.is_worth_keeping(parts) => places = keep_aside(writer, parts)?,
            _ => {}
        }
        warnings.extend(verdict.warning(parts, &writer.location, &places));
        if let Some(Err(error)) =
            pieces(writer).map(|it| it.delete_saved(&parts.names(), checkpoint))
        {
            let notice = "The journal of an earlier run could not be removed.";
            (writer.location.notify)(&format!("{notice} {}", error.diagnostic.detail));
        }
    }
    writer.remove_run_files()
}

/// Returns the name of the piece with the new snapshot's checkpoint.
fn save_replayed(
    writer: &mut SnapshotWriter,
    parts: &JournalParts,
    records: usize,
) -> Result<Option<String>> {
    let (path, is_remote) = (writer.journal.clone(), writer.location.path().is_none());
    let next = writer.working.next_snapshot()?;
    let checkpoint = match &next {
        Some(snapshot) => writer.checkpoint_of(snapshot, records),
        None => writer.stored_checkpoint(records),
    };
    let resume = |extent| JournalFile::resume(&path, extent, &writer.location.cipher);
    // The file stays open, and so locked, until the snapshot is written.
    let file = parts.file.map(|extent| {
        let mut file = resume(extent)?;
        file.checkpoint(&checkpoint).map(|()| file)
    });
    let _file = file.transpose().or_else(|error| if is_remote { Ok(None) } else { Err(error) })?;
    let piece = put_checkpoint(writer, parts, &checkpoint);
    next.map_or(Ok(()), |it| writer.write(it, records, |_| Ok(()))).map_err(|mut error| {
        let place = parts.file.map_or("its journal".into(), |_| path.display().to_string());
        error.detail += &format!(" The results of an earlier run are still in {place}.");
        error
    })?;
    Ok(piece)
}

/// Adds a checkpoint to the run's pieces, and returns its name. Without it, pieces that outlive a
/// kill are compared with the state instead, so a failure is no reason to stop.
fn put_checkpoint(
    writer: &SnapshotWriter,
    parts: &JournalParts,
    checkpoint: &Checkpoint,
) -> Option<String> {
    let PieceHeader { lineage, locked, .. } = parts.pieces.first()?.header()?;
    let cipher = &writer.location.cipher;
    let header = PieceHeader::new(&lineage, locked, cipher).ok()?;
    let piece = Piece::of_checkpoint(&parts.run, &header, checkpoint, cipher).ok()?;
    pieces(writer)?.put(&piece).ok().map(|()| piece.name)
}

/// Returns the places in which the journal is kept.
fn keep_aside(writer: &SnapshotWriter, parts: &JournalParts) -> Result<Vec<String>> {
    let mut places = Vec::new();
    if let Some(pieces) = pieces(writer).filter(|_| !parts.pieces.is_empty()) {
        let kept = Piece::keeping(&parts.run, &parts.pieces);
        pieces.put(&kept)?;
        places.push(format!("the piece {} on the backend", kept.name));
    }
    if parts.file.is_some() {
        let path = &writer.journal;
        let kept = files::unused(&files::suffixed(path, ".kept"));
        let place = match fs::rename(path, &kept) {
            Ok(()) => &kept,
            Err(error) if writer.location.path().is_none() && files::is_read_only(&error) => path,
            Err(error) => return Err(cannot("rename", path)(error)),
        };
        places.push(place.display().to_string());
    }
    Ok(places)
}

fn pieces(writer: &SnapshotWriter) -> Option<&Pieces> {
    let Storage::Backend(remote) = &writer.storage else { return None };
    remote.pieces.as_ref().ok()
}

fn not_saved(location: &StateLocation, cause: &Diagnostic) -> Diagnostic {
    let detail = format!(
        "Another run has left results in the journal of {location}. This plan includes them, but \
         OpenTofu and Terraform cannot see them until they are saved. {}",
        cause.detail
    );
    Diagnostic::warning("Results not yet in the state", detail).hint(
        "Once that run has ended, any apply saves them, such as `trueup apply -refresh-only`.",
    )
}
