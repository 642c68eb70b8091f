//! Reading and writing a state by hand, with no plan.

use std::io::Read;
use std::path::{Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_state::{Journal, Record};
use trueup_store::{Access, Backup, Options, Portable};

use super::{Backend, Current, Held, has_content};
use crate::args::Flag;
use crate::context::{Context, cannot};
use crate::project::Project;

impl Backend {
    /// That of the project here, or the file that `-state` names.
    pub(crate) fn find(context: &Context) -> Result<Self, Diagnostics> {
        Self::locate(context, || Project::find_backend(context))
    }

    pub(crate) fn exists(&self) -> Result<bool, Diagnostic> {
        Ok(has_content(&self.path) || trueup_store::read(&self.path)?.basis.exists())
    }

    pub(crate) fn existing(self) -> Result<Self, Diagnostic> {
        let problem =
            Diagnostic::error("No state file was found", "Nothing has been applied here.");
        let problem = problem.hint("Check the directory, or name a file with -state.");
        if self.exists()? { Ok(self) } else { Err(problem) }
    }

    /// Takes the lock. The backup cannot be turned off, and unless `backup` names it, it has a
    /// name of its own that no later command writes over.
    pub(crate) async fn hold_for_surgery(
        &self,
        context: &Context,
        backup: &Flag,
    ) -> Result<(Held, Current), Diagnostics> {
        let named = context.args.value(backup).filter(|path| !["", "-"].contains(path));
        let backup = Backup::At(named.map_or_else(|| self.dated_backup(), PathBuf::from));
        let options = Options { backup, ..Options::new(&self.path, Access::Apply) };
        // A workspace has no folder until it has a state.
        let is_new = named.is_none() && !self.exists()?;
        Self::open(
            context,
            if is_new { Options { backup: Backup::Off, ..options } } else { options },
        )
        .await
    }

    fn dated_backup(&self) -> PathBuf {
        let named = |second| self.path.with_added_extension(format!("{second}.backup"));
        let mut names = (jiff::Timestamp::now().as_second()..).map(named);
        names.find(|path| !path.exists()).unwrap_or_default()
    }

    /// The state as a file, with a stack's secrets still encrypted. Empty if there is none.
    pub(crate) fn pull(&self, context: &Context) -> Result<Vec<u8>, Diagnostics> {
        let (bytes, warnings) = trueup_store::export(&self.path)?;
        context.ui.check(warnings).map(|()| bytes)
    }

    /// A local lock ends with its process, so there is never one to take away.
    pub(crate) fn force_unlock(&self, id: &str) -> Result<(), Diagnostic> {
        let detail = format!(
            "Local state cannot be unlocked by another process, so the lock {id:?} on {} was not \
             touched.",
            self.path.display()
        );
        Err(Diagnostic::error("Failed to unlock state", detail)
            .hint("The lock ends with the process that holds it. Wait for that, or stop it."))
    }
}

impl Held {
    /// Makes the edits, saves the state and gives up the lock.
    pub(crate) async fn commit(&self, record: Record) -> Result<(), Diagnostic> {
        self.append(record).await?;
        self.release()
    }

    /// Puts another state in its place, and gives up the lock.
    pub(crate) fn replace(&self, mut new: Portable, force: bool) -> Result<(), Diagnostic> {
        let state = new.state();
        // Secrets that this stack cannot open would make its state unreadable.
        self.vault.open(state.clone())?;
        let clear = self.vault.left_in_clear(state).into_iter();
        state.apply(clear.map(|edit| self.vault.seal(edit)).collect::<Result<Record, _>>()?);
        self.store.replace(new, force)?;
        self.release()
    }
}

/// The state in a file, or with `-` on the standard input.
pub(crate) fn portable(path: &str) -> Result<Portable, Diagnostic> {
    let mut bytes = Vec::new();
    let (name, read) = match path {
        "-" => ("the standard input", std::io::stdin().read_to_end(&mut bytes).map(drop)),
        _ => (path, std::fs::read(path).map(|read| bytes = read)),
    };
    read.map_err(cannot("read", name))?;
    Portable::parse(&bytes, Path::new(name))
}
