//! Reading and writing a state directly, for the `state` commands.

use std::path::{Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::{Journal, Record};
use trueup_store::{Access, Backup, LoadedState, PortableState, StoreOptions};

use super::{Backend, DEFAULT_PATH, LockedState};
use crate::system::has_content;
use crate::{Context, Result};

impl Backend {
    pub(crate) fn exists(&self, context: &Context) -> Result<bool> {
        Ok(self.location.path().is_some_and(has_content)
            || self.with_cipher(context)?.read()?.snapshot_id.exists())
    }

    /// Like [`Backend::find`], but fails if there is no state yet.
    pub fn find_existing(context: &Context) -> Result<Self> {
        let backend = Self::find(context)?;
        let problem =
            Diagnostic::error("No state file was found", "Nothing has been applied here.");
        let problem = problem.hint(match backend.is_remote() {
            true => "Check the backend's settings and the workspace.",
            false => "Check the directory, or name a file with -state.",
        });
        if backend.exists(context)? { Ok(backend) } else { Err(problem.into()) }
    }

    /// Locks the state for a manual edit. An existing local state is always backed up, either to
    /// the path in `backup` or to a timestamped file that no later command overwrites. A remote
    /// state is backed up only if `backup` names a path.
    pub(crate) async fn lock_for_edit(
        &self,
        context: &Context,
        backup: &Backup,
    ) -> Result<(LockedState, LoadedState)> {
        let backup = match backup {
            Backup::At(_) => backup.clone(),
            // A local state that does not exist yet may not even have a folder for a backup.
            _ if self.is_remote() || !self.exists(context)? => Backup::Off,
            _ => Backup::At(self.dated_backup()),
        };
        let options = StoreOptions::new(self.with_cipher(context)?, Access::Apply);
        self.open(context, StoreOptions { backup, ..options }).await
    }

    /// An unused, timestamped backup path. It is beside a local state file, and in the working
    /// directory for a remote state.
    pub(super) fn dated_backup(&self) -> PathBuf {
        let path = self.location.path().unwrap_or(DEFAULT_PATH.as_ref());
        let named = |second| path.with_added_extension(format!("{second}.backup"));
        let mut names = (jiff::Timestamp::now().as_second()..).map(named);
        names.find(|path| !path.exists()).unwrap_or_default()
    }

    /// The content of the state file, or nothing if there is no state. A Pulumi stack's secrets
    /// stay encrypted.
    pub fn pull(&self, context: &Context) -> Result<Vec<u8>> {
        let (bytes, warnings) = self.with_cipher(context)?.export()?;
        context.check(warnings).map(|()| bytes)
    }

    /// Results that the lock's holder left unsaved are pointed out, and not saved. The holder may
    /// still be running, and unlocking must not depend on the state's key.
    pub fn force_unlock(&self, context: &Context, id: &str) -> Result<()> {
        self.location.force_unlock(id)?;
        context.check(Diagnostics::from_iter(self.location.unsaved_results()))
    }

    /// Replaces the state with the content of a state file, which `name` identifies in errors. The
    /// file may be encrypted with this state's key, as `errored.tfstate` is.
    pub async fn push(
        &self,
        context: &Context,
        (name, bytes): &(&Path, Vec<u8>),
        force: bool,
    ) -> Result<()> {
        let new = self.with_cipher(context)?.portable(bytes, name)?;
        Ok(self.lock(context, Access::Apply).await?.0.replace(new, force)?)
    }
}

impl LockedState {
    /// Applies the edits, saves the state and releases the lock.
    pub(crate) async fn commit(&self, record: Record) -> Result<(), Diagnostic> {
        self.append(record).await?;
        self.release()
    }

    /// Replaces the whole state and releases the lock. `force` accepts another lineage or an older
    /// serial.
    pub(crate) fn replace(&self, mut new: PortableState, force: bool) -> Result<(), Diagnostic> {
        let state = new.state();
        // Refuse secrets that this stack cannot decrypt, since they would make its state
        // unreadable.
        self.secrets.decrypt_state(state.clone())?;
        self.secrets.encrypt_state(state)?;
        self.store.replace(new, force)?;
        self.release()
    }
}
