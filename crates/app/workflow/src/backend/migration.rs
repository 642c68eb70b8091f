//! Copying states from one backend to another.

use std::fs;
use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::State;
use trueup_report::printable;
use trueup_store::{Access, Backup, LoadedState, PortableState, Store, StoreOptions};

use super::{Backend, Workspaces, open_store};
use crate::context::{Context, DEFAULT_WORKSPACE};
use crate::{Notice, Result, SignalGuard, cannot};

pub(super) struct Migration<'a> {
    pub(super) context: &'a Context,
    pub(super) from: &'a Workspaces,
    pub(super) to: &'a Workspaces,
    /// Whether to answer every question with yes.
    pub(super) is_forced: bool,
}

/// The local states that have been copied to the new backend.
pub(super) struct MigratedSources(Vec<Endpoint>);

/// The source or destination of a copy, with its content at the time when the user was asked.
struct Endpoint {
    backend: Backend,
    state: State,
    lineage: String,
}

struct StateCopy {
    name: String,
    source: Endpoint,
    destination: Endpoint,
}

impl Migration<'_> {
    /// Copies the states and leaves the sources unchanged. A state that is already at its
    /// destination is skipped, so an interrupted migration can be repeated.
    pub(super) async fn run(&self) -> Result<MigratedSources> {
        let names = match self.from.has_many_states() {
            true => self.from.names(self.context)?,
            false => vec![DEFAULT_WORKSPACE.into()],
        };
        let (done, mut pending): (Vec<_>, Vec<_>) =
            self.plan_copies(&names).await?.into_iter().partition(StateCopy::is_already_copied);
        if !pending.is_empty() && !self.is_approved(&pending, names.len()).await? {
            pending.clear();
        }
        for pair in &pending {
            self.copy(pair).await?;
        }
        let moved =
            done.into_iter().chain(pending).filter(|StateCopy { source, destination, .. }| {
                source.backend.location.path().is_some_and(|path| !destination.backend.is_at(path))
            });
        Ok(MigratedSources(moved.map(|pair| pair.source).collect()))
    }

    /// Plans one copy for each state that is not empty and that the new backend has room for.
    async fn plan_copies(&self, names: &[String]) -> Result<Vec<StateCopy>> {
        let context = self.context;
        let mut sources = Vec::new();
        for name in names {
            let source = Endpoint::read(context, self.from.backend(name)?)?;
            sources.extend((!source.is_empty()).then_some((name, source)));
        }
        if !self.to.has_many_states() && names.len() > 1 && !sources.is_empty() {
            let selected = context.workspace()?;
            let left: Vec<_> = sources.extract_if(.., |(name, _)| *name != selected).collect();
            self.confirm_leaving(selected, left.iter().map(|(name, _)| name.as_str())).await?;
        }
        let pairs = sources.into_iter().map(|(name, source)| {
            let destination_name = if self.to.has_many_states() { name } else { DEFAULT_WORKSPACE };
            let destination = Endpoint::read(context, self.to.backend(destination_name)?)?;
            Ok(StateCopy { name: name.clone(), source, destination })
        });
        pairs.collect()
    }

    async fn confirm_leaving(
        &self,
        selected: &str,
        others: impl Iterator<Item = &str>,
    ) -> Result<()> {
        let (old, new) = (&self.from.settings.kind, &self.to.settings.kind);
        let list: String = others.map(|name| format!("\n  - {name}")).collect();
        let left = format!("These stay in the {old:?} backend, and are not copied:{list}");
        let title = format!(
            "The {new:?} backend has no workspaces.\n\
             Do you want to copy only your current workspace, {selected:?}?"
        );
        if !self.ask(&title, if list.is_empty() { "The others are empty." } else { &left }).await? {
            return Err(aborted().into());
        }
        let warning = Diagnostic::warning("Workspaces left behind", left);
        self.context.check(Diagnostics::from_iter((!list.is_empty()).then_some(warning)))
    }

    /// Asks whether to copy. As in OpenTofu, declining a single state lets `init` go on without it,
    /// while declining several workspaces aborts it.
    async fn is_approved(
        &self,
        pending: &[StateCopy],
        workspaces: usize,
    ) -> Result<bool, Diagnostic> {
        let list = pending.iter().map(StateCopy::describe).collect::<Vec<_>>().join("\n");
        if workspaces == 1 || !self.to.has_many_states() {
            let title = "Do you want to copy existing state to the new backend?";
            let about = format!("{list}\nWith 'no', the new backend is used as it is.");
            return self.ask(title, &about).await;
        }
        let title =
            format!("Do you want to migrate all workspaces to {:?}?", self.to.settings.kind);
        self.ask(&title, &list).await?.then_some(true).ok_or_else(aborted)
    }

    async fn ask(&self, title: &str, about: &str) -> Result<bool, Diagnostic> {
        if self.is_forced {
            return Ok(true);
        }
        let unanswered = |why: &str| {
            let detail = format!("{title}\n{about}\n\n{why}. Nothing was changed.");
            Diagnostic::error("State migration needs approval", detail)
                .hint("Where nobody can answer, pass -force-copy.")
        };
        if !self.context.options.may_ask {
            return Err(unanswered("Input is switched off"));
        }
        let description = &format!("{about}\nEnter 'yes' or 'no'.");
        let answer = self.context.ask(&format!("\n{title}"), description).await?;
        match answer.map(|it| it.to_lowercase()).as_deref() {
            Some("yes") => Ok(true),
            Some("no") => Ok(false),
            Some(_) => Err(unanswered("The answer was neither 'yes' nor 'no'")),
            None => Err(unanswered("The input ended before an answer")),
        }
    }

    async fn copy(&self, pair: &StateCopy) -> Result<()> {
        let (context, StateCopy { source, destination, .. }) = (self.context, pair);
        let kept = (!destination.is_empty()).then(|| destination.backend.dated_backup());
        let from = source.lock_unchanged(context, Backup::Off).await?;
        let to = destination
            .lock_unchanged(context, kept.clone().map_or(Backup::Off, Backup::At))
            .await?;
        let (bytes, _) = source.backend.with_cipher(context)?.export()?;
        let (origin, target) = (source.backend.location.to_string(), &destination.backend.location);
        to.store.replace(PortableState::parse(&bytes, Path::new(&origin))?, true)?;
        to.store.close()?;
        from.store.close()?;
        context.ui.show(Notice::Line(&printable(&format!("Copied {origin} to {target}."))));
        context.check(Diagnostics::from_iter(kept.map(|path| {
            let detail =
                format!("The previous state in {target} was backed up to {}.", path.display());
            Diagnostic::warning("A state was replaced", detail)
                .hint("Keep that file until you are sure. `trueup state push -force` puts it back.")
        })))
    }
}

impl MigratedSources {
    /// Copies each migrated local state to its `.backup` file, and then empties it.
    pub(super) async fn empty_local_files(self, context: &Context) -> Result<()> {
        for source in &self.0 {
            let Some(path) = source.backend.location.path() else { continue };
            let _held = source.lock_unchanged(context, Backup::Off).await?;
            let backup = path.with_added_extension("backup");
            let kept = fs::copy(path, &backup)
                .and_then(|_| trueup_os::sync_file(&fs::File::open(&backup)?));
            kept.map_err(cannot("write", &backup))?;
            fs::write(path, "").map_err(cannot("empty", path))?;
        }
        Ok(())
    }
}

/// A locked store, without the decryption of a Pulumi stack's secrets that `LockedState` adds.
struct RawLock {
    store: Store,
    _signal_guard: Option<SignalGuard>,
}

impl Endpoint {
    fn read(context: &Context, backend: Backend) -> Result<Self> {
        let LoadedState { state, snapshot_id, warnings } = backend.with_cipher(context)?.read()?;
        context.check(warnings)?;
        Ok(Self { backend, state, lineage: snapshot_id.lineage })
    }

    fn is_empty(&self) -> bool {
        let State { instances, outputs, in_flight, .. } = &self.state;
        instances.is_empty() && outputs.is_empty() && in_flight.is_empty()
    }

    /// Locks the state, and fails if it has changed since it was read, because the user approved
    /// copying only what was there then.
    async fn lock_unchanged(&self, context: &Context, backup: Backup) -> Result<RawLock> {
        let options = StoreOptions::new(self.backend.with_cipher(context)?, Access::Apply);
        let (store, loaded, _signal_guard) =
            open_store(context, StoreOptions { backup, ..options }).await?;
        let locked = RawLock { store, _signal_guard };
        context.check(loaded.warnings)?;
        if loaded.state == self.state {
            return Ok(locked);
        }
        let detail = format!("Another run changed {} after it was read.", self.backend.location);
        Err(Diagnostic::error("State changed during the migration", detail)
            .hint("It was left as it is. Run the same command again.")
            .into())
    }
}

impl StateCopy {
    /// This is also true if source and destination are the same place under two names. Copying
    /// would then fail, since one place cannot be locked twice.
    fn is_already_copied(&self) -> bool {
        self.source.lineage == self.destination.lineage
            && self.source.state == self.destination.state
    }

    fn describe(&self) -> String {
        let Self { name, source, destination } = self;
        let count = |side: &Endpoint| side.state.instances.len();
        let (from, to) = (&source.backend.location, &destination.backend.location);
        let mut text = format!("- {name}: {} instance(s), from {from} to {to}", count(source));
        if !destination.is_empty() {
            text += &format!(". This REPLACES a state there with {}", count(destination));
        }
        text + "."
    }
}

fn aborted() -> Diagnostic {
    Diagnostic::error("Migration aborted", "Nothing was changed.")
        .hint("Put the backend's configuration back, or run the command again.")
}
