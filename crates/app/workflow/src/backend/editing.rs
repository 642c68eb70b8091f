//! Reading and writing a state by hand, with no plan.

use std::io::Read;
use std::path::{Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::{Journal, Record};
use trueup_store::{Access, Backup, PortableState, StoreOptions};

use super::{Backend, Current, DEFAULT_PATH, Held, has_content, named_path};
use crate::args::Flag;
use crate::context::{Context, cannot};
use crate::project::Project;

impl Backend {
    /// That of the project here, or the file that `-state` names.
    pub(crate) fn find(context: &Context) -> Result<Self, Diagnostics> {
        Self::locate(context, || Project::find_backend(context))
    }

    /// The same, if it holds a state.
    pub(crate) fn find_for_surgery(context: &Context) -> Result<Self, Diagnostics> {
        Self::find(context)?.existing(context)
    }

    pub(crate) fn exists(&self, context: &Context) -> Result<bool, Diagnostics> {
        Ok(self.location.path().is_some_and(has_content)
            || self.readable(context)?.read()?.snapshot_id.exists())
    }

    pub(crate) fn existing(self, context: &Context) -> Result<Self, Diagnostics> {
        let problem =
            Diagnostic::error("No state file was found", "Nothing has been applied here.");
        let problem = problem.hint(match self.is_remote() {
            true => "Check the backend's settings and the workspace.",
            false => "Check the directory, or name a file with -state.",
        });
        if self.exists(context)? { Ok(self) } else { Err(problem.into()) }
    }

    /// Takes the lock. A file's backup cannot be turned off, and unless `backup` names it, it has
    /// a name of its own that no later command writes over. A remote state has only a named one.
    pub(crate) async fn hold_for_surgery(
        &self,
        context: &Context,
        backup: &Flag,
    ) -> Result<(Held, Current), Diagnostics> {
        let backup = match named_path(context, backup).filter(|path| *path != "-") {
            Some(path) => Backup::At(path.into()),
            // A workspace has no folder until it has a state.
            None if self.is_remote() || !self.exists(context)? => Backup::Off,
            None => Backup::At(self.dated_backup()),
        };
        let options = StoreOptions::new(self.readable(context)?, Access::Apply);
        self.open(context, StoreOptions { backup, ..options }).await
    }

    /// Beside a file, and for a remote state in the working directory.
    pub(super) fn dated_backup(&self) -> PathBuf {
        let path = self.location.path().unwrap_or(DEFAULT_PATH.as_ref());
        let named = |second| path.with_added_extension(format!("{second}.backup"));
        let mut names = (jiff::Timestamp::now().as_second()..).map(named);
        names.find(|path| !path.exists()).unwrap_or_default()
    }

    /// The state as a file, with a stack's secrets still encrypted. Empty if there is none.
    pub(crate) fn pull(&self, context: &Context) -> Result<Vec<u8>, Diagnostics> {
        let (bytes, warnings) = self.readable(context)?.export()?;
        context.ui.check(warnings).map(|()| bytes)
    }

    pub(crate) fn force_unlock(&self, id: &str) -> Result<(), Diagnostic> {
        self.location.force_unlock(id)
    }

    /// The state in a file, which may be encrypted as this one is, as `errored.tfstate` is.
    pub(crate) fn incoming(
        &self,
        context: &Context,
        path: &str,
    ) -> Result<PortableState, Diagnostics> {
        let (bytes, name) = read_operand(path)?;
        Ok(self.readable(context)?.portable(&bytes, name)?)
    }
}

impl Held {
    /// Makes the edits, saves the state and gives up the lock.
    pub(crate) async fn commit(&self, record: Record) -> Result<(), Diagnostic> {
        self.append(record).await?;
        self.release()
    }

    /// Puts another state in its place, and gives up the lock.
    pub(crate) fn replace(&self, mut new: PortableState, force: bool) -> Result<(), Diagnostic> {
        let state = new.state();
        // Secrets that this stack cannot open would make its state unreadable.
        self.vault.open(state.clone())?;
        self.vault.seal_state(state)?;
        self.store.replace(new, force)?;
        self.release()
    }
}

/// The state in a file, or with `-` on the standard input.
fn read_operand(path: &str) -> Result<(Vec<u8>, &Path), Diagnostic> {
    let mut bytes = Vec::new();
    let (name, read) = match path {
        "-" => ("the standard input", std::io::stdin().read_to_end(&mut bytes).map(drop)),
        _ => (path, std::fs::read(path).map(|read| bytes = read)),
    };
    read.map_err(cannot("read", name))?;
    Ok((bytes, Path::new(name)))
}
