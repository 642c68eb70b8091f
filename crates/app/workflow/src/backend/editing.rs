//! Reading and writing a state by hand, with no plan.

use std::path::{Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::{Journal, Record};
use trueup_store::{Access, Backup, PortableState, StoreOptions};

use super::{Backend, Current, DEFAULT_PATH, Held};
use crate::context::Context;
use crate::system::has_content;

impl Backend {
    pub(crate) fn exists(&self, context: &Context) -> Result<bool, Diagnostics> {
        Ok(self.location.path().is_some_and(has_content)
            || self.readable(context)?.read()?.snapshot_id.exists())
    }

    /// Like [`Backend::find`], but fails if there is no state yet.
    pub fn find_existing(context: &Context) -> Result<Self, Diagnostics> {
        let backend = Self::find(context)?;
        let problem =
            Diagnostic::error("No state file was found", "Nothing has been applied here.");
        let problem = problem.hint(match backend.is_remote() {
            true => "Check the backend's settings and the workspace.",
            false => "Check the directory, or name a file with -state.",
        });
        if backend.exists(context)? { Ok(backend) } else { Err(problem.into()) }
    }

    /// Takes the lock. A file's backup cannot be turned off, and unless `backup` names it, it has
    /// a name of its own that no later command writes over. A remote state has only a named one.
    pub(crate) async fn hold_for_surgery(
        &self,
        context: &Context,
        backup: &Backup,
    ) -> Result<(Held, Current), Diagnostics> {
        let backup = match backup {
            Backup::At(_) => backup.clone(),
            // A workspace has no folder until it has a state.
            _ if self.is_remote() || !self.exists(context)? => Backup::Off,
            _ => Backup::At(self.dated_backup()),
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
    pub fn pull(&self, context: &Context) -> Result<Vec<u8>, Diagnostics> {
        let (bytes, warnings) = self.readable(context)?.export()?;
        context.check(warnings).map(|()| bytes)
    }

    pub fn force_unlock(&self, id: &str) -> Result<(), Diagnostic> {
        self.location.force_unlock(id)
    }

    /// Replaces the state with the content of a state file, which `name` identifies in errors. The
    /// file may be encrypted with this state's key, as `errored.tfstate` is.
    pub async fn push(
        &self,
        context: &Context,
        (name, bytes): &(&Path, Vec<u8>),
        force: bool,
    ) -> Result<(), Diagnostics> {
        let new = self.readable(context)?.portable(bytes, name)?;
        Ok(self.hold(context, Access::Apply).await?.0.replace(new, force)?)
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
        self.secrets.decrypt_state(state.clone())?;
        self.secrets.encrypt_state(state)?;
        self.store.replace(new, force)?;
        self.release()
    }
}
