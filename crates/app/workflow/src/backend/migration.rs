//! Copying states from one backend to another.

use std::fs;
use std::path::Path;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::state::State;
use trueup_report::printable;
use trueup_store::{Access, Backup, LoadedState, PortableState, Store, StoreOptions};

use super::{Backend, Workspaces, lock};
use crate::context::{Context, DEFAULT_WORKSPACE};
use crate::system::cannot;
use crate::user_interface::{Notice, SignalGuard};

pub(super) struct Migration<'a> {
    pub(super) context: &'a Context,
    pub(super) from: &'a Workspaces,
    pub(super) to: &'a Workspaces,
    /// Whether to take every answer to be yes.
    pub(super) is_forced: bool,
}

/// The sources whose states are now in the new backend.
pub(super) struct Copied(Vec<Side>);

/// One end of a copy, as it was when the user was asked.
struct Side {
    backend: Backend,
    state: State,
    lineage: String,
}

struct Pair {
    name: String,
    source: Side,
    destination: Side,
}

impl Migration<'_> {
    /// No source is changed. A state that is already in place is skipped, so this can be repeated.
    pub(super) async fn run(&self) -> Result<Copied, Diagnostics> {
        let names = match self.from.can_be_many() {
            true => self.from.names()?,
            false => vec![DEFAULT_WORKSPACE.into()],
        };
        let (done, mut pending): (Vec<_>, Vec<_>) =
            self.pairs(&names).await?.into_iter().partition(Pair::is_in_place);
        if !pending.is_empty() && !self.is_approved(&pending, names.len()).await? {
            pending.clear();
        }
        for pair in &pending {
            self.copy(pair).await?;
        }
        let moved =
            done.into_iter().chain(pending).filter(|Pair { source, destination, .. }| {
                source.backend.location.path().is_some_and(|path| !destination.backend.is_at(path))
            });
        Ok(Copied(moved.map(|pair| pair.source).collect()))
    }

    /// One for each state that holds anything and has a place to go.
    async fn pairs(&self, names: &[String]) -> Result<Vec<Pair>, Diagnostics> {
        let context = self.context;
        let mut sources = Vec::new();
        for name in names {
            let source = Side::read(context, self.from.backend(name)?)?;
            sources.extend((!source.is_empty()).then_some((name, source)));
        }
        if !self.to.can_be_many() && names.len() > 1 && !sources.is_empty() {
            let selected = context.workspace()?;
            let left: Vec<_> = sources.extract_if(.., |(name, _)| *name != selected).collect();
            self.confirm_leaving(selected, left.iter().map(|(name, _)| name.as_str())).await?;
        }
        let pairs = sources.into_iter().map(|(name, source)| {
            let there = if self.to.can_be_many() { name } else { DEFAULT_WORKSPACE };
            let destination = Side::read(context, self.to.backend(there)?)?;
            Ok(Pair { name: name.clone(), source, destination })
        });
        pairs.collect()
    }

    async fn confirm_leaving(
        &self,
        selected: &str,
        others: impl Iterator<Item = &str>,
    ) -> Result<(), Diagnostics> {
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

    /// As in OpenTofu, a no to one state goes on without it, and a no to several stops.
    async fn is_approved(&self, pending: &[Pair], workspaces: usize) -> Result<bool, Diagnostic> {
        let list = pending.iter().map(Pair::describe).collect::<Vec<_>>().join("\n");
        if workspaces == 1 || !self.to.can_be_many() {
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

    async fn copy(&self, pair: &Pair) -> Result<(), Diagnostics> {
        let (context, Pair { source, destination, .. }) = (self.context, pair);
        let kept = (!destination.is_empty()).then(|| destination.backend.dated_backup());
        let from = source.hold(context, Backup::Off).await?;
        let to = destination.hold(context, kept.clone().map_or(Backup::Off, Backup::At)).await?;
        let (bytes, _) = source.backend.readable(context)?.export()?;
        let (origin, target) = (source.backend.location.to_string(), &destination.backend.location);
        to.store.replace(PortableState::parse(&bytes, Path::new(&origin))?, true)?;
        to.store.close()?;
        from.store.close()?;
        context.ui.show(Notice::Line(&printable(&format!("Copied {origin} to {target}."))));
        context.check(Diagnostics::from_iter(kept.map(|path| {
            let detail = format!("What {target} held before is now in {}.", path.display());
            Diagnostic::warning("A state was replaced", detail)
                .hint("Keep that file until you are sure. `trueup state push -force` puts it back.")
        })))
    }
}

impl Copied {
    /// Empties each local file, and keeps its content as its backup.
    pub(super) async fn retire(self, context: &Context) -> Result<(), Diagnostics> {
        for source in &self.0 {
            let Some(path) = source.backend.location.path() else { continue };
            let _held = source.hold(context, Backup::Off).await?;
            let backup = path.with_added_extension("backup");
            let kept = fs::copy(path, &backup)
                .and_then(|_| trueup_os::sync_file(&fs::File::open(&backup)?));
            kept.map_err(cannot("write", &backup))?;
            fs::write(path, "").map_err(cannot("empty", path))?;
        }
        Ok(())
    }
}

/// A lock on a state whose secrets are copied as they are.
struct Locked {
    store: Store,
    _signal_guard: Option<SignalGuard>,
}

impl Side {
    fn read(context: &Context, backend: Backend) -> Result<Self, Diagnostics> {
        let LoadedState { state, snapshot_id, warnings } = backend.readable(context)?.read()?;
        context.check(warnings)?;
        Ok(Self { backend, state, lineage: snapshot_id.lineage })
    }

    fn is_empty(&self) -> bool {
        let State { instances, outputs, in_flight, .. } = &self.state;
        instances.is_empty() && outputs.is_empty() && in_flight.is_empty()
    }

    /// Refuses a state that has changed since it was read, as nobody has approved of copying that.
    async fn hold(&self, context: &Context, backup: Backup) -> Result<Locked, Diagnostics> {
        let options = StoreOptions::new(self.backend.readable(context)?, Access::Apply);
        let (store, loaded, _signal_guard) =
            lock(context, StoreOptions { backup, ..options }).await?;
        let locked = Locked { store, _signal_guard };
        context.check(loaded.warnings)?;
        if loaded.state == self.state {
            return Ok(locked);
        }
        let detail = format!("Another run has changed {} meanwhile.", self.backend.location);
        Err(Diagnostic::error("State changed during the migration", detail)
            .hint("It was left as it is. Run the same command again.")
            .into())
    }
}

impl Pair {
    /// Also true of two names for one place, whose two locks could not both be had.
    fn is_in_place(&self) -> bool {
        self.source.lineage == self.destination.lineage
            && self.source.state == self.destination.state
    }

    fn describe(&self) -> String {
        let Self { name, source, destination } = self;
        let count = |side: &Side| side.state.instances.len();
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
