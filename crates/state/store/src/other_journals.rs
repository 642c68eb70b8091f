//! Finds a remote state's journal after its address has changed, and reports the journals in the
//! same folder that belong to other states.
//!
//! A journal's file is named after the state's address, which may hold a token that gets renewed.
//! The name then has a second part, made from the address without that token.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use trueup_diagnostic::Diagnostic;
use trueup_model::state::State;
use trueup_os::parent_folder;

use crate::location::LocationKind;
use crate::recovery::{FoundPieces, StoredFiles, Verdict};
use crate::snapshot_id::content_hash;
use crate::{StateClient, StateLocation, lock};

const EXTENSION: &str = ".journal";

impl StateLocation {
    /// Gives the journal its name. An earlier release wrote no second part, so a file that has only
    /// the first is used if there is one.
    pub(crate) fn naming_journal(self, remote: &dyn StateClient) -> Self {
        let Some(name) = remote.name_without_token().filter(|_| self.journal_files().is_empty())
        else {
            return self;
        };
        let second_part = format!("{:.16}{EXTENSION}", content_hash(name.as_bytes()));
        self.with_journal(self.journal().with_extension(second_part))
    }

    /// This location with the journal that a run left under another token, if there is one.
    ///
    /// The name is no proof, since the token may be all that tells two states apart. So the journal
    /// must also have a checkpoint for `snapshot`, and that must not be empty, as any state can be.
    pub(crate) fn under_earlier_token(&self, snapshot: &[u8]) -> Option<Self> {
        let second_part = |it: &Self| Some(it.journal().with_extension("").extension()?.to_owned());
        let own = second_part(self).filter(|_| self.journal_files().is_empty())?;
        let fits = |other: &Self| {
            let found = StoredFiles::remote(snapshot.into(), FoundPieces::default(), other);
            found.and_then(|it| it.recover(other)).is_ok_and(|recovered| {
                let stored = other.decode(&recovered.opened.plain);
                stored.is_ok_and(|it| it.serial > 1 || it.state != State::default())
                    && recovered
                        .has(|it| matches!(it, Verdict::Saved { .. } | Verdict::Replayed { .. }))
            })
        };
        self.with_other_journals().find(|it| second_part(it).as_ref() == Some(&own) && fits(it))
    }

    /// Renames the files of the journal that [`Self::under_earlier_token`] finds. If that fails,
    /// they are reported as another state's.
    pub(crate) fn take_over_journal(&self, snapshot: &[u8]) {
        let Some(earlier) = self.under_earlier_token(snapshot) else { return };
        let paths = |it: &Self| [it.journal()].into_iter().chain(it.journal_copy());
        paths(&earlier).zip(paths(self)).for_each(|(from, to)| _ = fs::rename(from, to));
    }

    pub(crate) fn other_journals_warning(&self) -> Option<Diagnostic> {
        let files = self.with_other_journals().flat_map(|it| it.journal_files());
        let list: String = files.map(|it| format!("\n  {}", it.display())).collect();
        let detail = format!(
            "A run in this folder did not finish, and used another workspace or address than \
             {self}. Its state may lack the results in:{list}"
        );
        let hint = format!(
            "Run `trueup plan` with that run's workspace and backend settings. If it is this state \
             under a new address, move the journal to {} first.",
            self.journal().display()
        );
        let warning = Diagnostic::warning("Journal of another state", detail).hint(hint);
        (!list.is_empty()).then_some(warning)
    }

    /// This location with each other journal that has a file or a copy, and that no run is writing.
    fn with_other_journals(&self) -> impl Iterator<Item = Self> {
        let (own, mut names) = (self.journal(), BTreeSet::new());
        if let LocationKind::Backend { errored, .. } = &self.kind {
            let copy = format!("{}.", errored.file_name().unwrap_or_default().display());
            let copies = journals_beside(errored);
            names.extend(copies.filter_map(|it| it.strip_prefix(&copy).map(String::from)));
            names.extend(journals_beside(&own));
        }
        let others = names.into_iter().map(|name| self.journal().with_file_name(name));
        others.filter(move |it| *it != own && !lock::is_locked(it)).map(|it| self.with_journal(it))
    }

    fn with_journal(&self, path: PathBuf) -> Self {
        let mut other = self.clone();
        if let LocationKind::Backend { journal, .. } = &mut other.kind {
            *journal = path;
        }
        other
    }

    /// The journal and its copy, as far as they exist.
    fn journal_files(&self) -> Vec<PathBuf> {
        [self.journal()].into_iter().chain(self.journal_copy()).filter(|it| it.exists()).collect()
    }
}

fn journals_beside(path: &Path) -> impl Iterator<Item = String> {
    let entries = fs::read_dir(parent_folder(path)).into_iter().flatten().flatten();
    entries.filter_map(|it| it.file_name().into_string().ok()).filter(|it| it.ends_with(EXTENSION))
}
