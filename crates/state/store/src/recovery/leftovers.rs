//! Finds the journals that earlier runs have left, in the local file and on the backend.

use std::collections::BTreeMap;

use trueup_diagnostic::Diagnostic;

use crate::journal::JournalContents;
use crate::journal::file::{JournalExtent, ParsedFile};
use crate::journal::piece::{Piece, PieceHeader, kept_name, run_of};
use crate::remote::Fetched;
use crate::{Result, StateLocation};

/// Where the journal of one run is.
#[derive(Default)]
pub(crate) struct JournalParts {
    pub(crate) file: Option<JournalExtent>,
    /// The run's name on the backend. It is empty for a run that kept only a file.
    pub(crate) run: String,
    pub(crate) pieces: Vec<Piece>,
}

/// The pieces that were found on a backend.
#[derive(Default)]
pub(crate) struct FoundPieces {
    by_run: BTreeMap<String, Result<Vec<Piece>>>,
    /// The pieces of journals that have been kept aside and reported, but not yet deleted.
    pub(crate) kept_already: Vec<String>,
    /// Whether a piece was deleted between the listing and its read.
    pub(crate) has_changed: bool,
}

/// The journal of one run.
#[derive(Default)]
pub(super) struct Leftover {
    pub(super) parts: JournalParts,
    pub(super) contents: JournalContents,
    /// Why some piece could not be read.
    pub(super) problem: Option<Diagnostic>,
}

impl JournalParts {
    pub(crate) fn names(&self) -> Vec<String> {
        self.pieces.iter().map(|it| it.name.clone()).collect()
    }

    /// Whether the run is certain to have ended, given that no process holds its file. `has_lock`
    /// says whether this run holds the state's lock.
    pub(crate) fn has_ended(&self, has_lock: bool) -> bool {
        let was_locked = |piece: &Piece| piece.header().is_none_or(|it| it.locked);
        self.file.is_some() || has_lock && self.pieces.iter().all(was_locked)
    }

    /// Whether the headers alone show that the state has moved past this journal.
    pub(super) fn precedes(&self, lineage: &str, serial: u64) -> bool {
        let is_older = |it: PieceHeader| it.lineage != lineage || it.serial < serial;
        let mut headers = self.pieces.iter().map(Piece::header);
        !lineage.is_empty() && !self.pieces.is_empty() && headers.all(|it| it.is_some_and(is_older))
    }
}

impl FoundPieces {
    /// Reads the pieces that were listed beside the state.
    pub(crate) fn fetch(Fetched { pieces, names, .. }: &Fetched) -> Result<Self> {
        let (mut found, mut by_run) = (Self::default(), BTreeMap::<_, Vec<_>>::new());
        let Ok(pieces) = pieces else { return Ok(found) };
        for (run, name) in names.iter().filter_map(|it| Some((run_of(it)?, it))) {
            by_run.entry(run).or_default().push(name.clone());
        }
        for (run, own) in by_run {
            if names.binary_search(&kept_name(run, &own)).is_ok() {
                found.kept_already.extend(own);
            } else {
                let fetched = match pieces.get(&own) {
                    Err(error) if error.is_transient => return Err(error.into()),
                    fetched => fetched.map_err(Diagnostic::from),
                };
                found.has_changed |= fetched.as_ref().is_ok_and(|it| it.len() < own.len());
                found.by_run.insert(run.into(), fetched);
            }
        }
        Ok(found)
    }

    /// Joins the file with the pieces of its run. The journals come in the order of their runs,
    /// except that the one with the file comes last.
    pub(super) fn into_journals(
        mut self,
        file: Option<ParsedFile>,
        location: &StateLocation,
    ) -> Vec<Leftover> {
        let own = file.map(|ParsedFile { contents, run, extent }| {
            let run = run.unwrap_or_default();
            let pieces = self.by_run.remove(&run).unwrap_or(Ok(Vec::new()));
            let mut journal = Leftover::of_pieces(run, pieces, location);
            journal.contents.merge(contents);
            journal.parts.file = Some(extent);
            journal
        });
        let others = self.by_run.into_iter();
        others.map(|(run, pieces)| Leftover::of_pieces(run, pieces, location)).chain(own).collect()
    }
}

impl Leftover {
    fn of_pieces(run: String, pieces: Result<Vec<Piece>>, location: &StateLocation) -> Self {
        let (mut journal, state) = (Self::default(), location.to_string());
        journal.parts.run = run;
        match pieces {
            Ok(pieces) => journal.parts.pieces = pieces,
            Err(mut problem) => {
                let finding = format!("Another run has left results in the journal of {state}. ");
                problem.detail.insert_str(0, &finding);
                journal.problem = Some(problem);
            }
        }
        for piece in &journal.parts.pieces {
            match piece.parse(&state, &location.cipher) {
                Ok(contents) => journal.contents.merge(contents),
                Err(problem) => {
                    journal.problem = Some(problem);
                    break;
                }
            }
        }
        journal
    }
}
