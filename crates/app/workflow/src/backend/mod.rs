//! Finding, reading and locking the state. Only this module knows whether the state is in a local
//! file or in a remote backend.

mod declared;
mod editing;
mod initializing;
mod migration;
mod record;
mod remote_state;
mod saved;
mod settings;
mod workspaces;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use trueup_config::Config;
use trueup_diagnostic::{Diagnostic, Diagnostics, not_special};
use trueup_model::state::{Journal, Record, State};
use trueup_pulumi_host::SecretsManager;
use trueup_report::timings::Wait;
use trueup_store::{Access, LoadedState, SnapshotProgress, StateLocation, Store, StoreOptions};

use crate::system::{cannot, has_content, is_same_path};
use crate::{Context, Notice, Result, SignalGuard, Stopwatch};
pub use initializing::{BackendInit, OnBackendChange};
pub(crate) use record::has_terraforms_record;
pub(crate) use remote_state::RemoteStateReader;
pub(crate) use saved::SavedBackend;
use settings::Settings;
pub(crate) use workspaces::Workspaces;

const DEFAULT_PATH: &str = "terraform.tfstate";
const SILENT_WAIT: Duration = Duration::from_millis(400);

/// The location of one state: a workspace's, a Pulumi stack's, or a file that a flag names.
pub struct Backend {
    location: StateLocation,
    /// The backend's settings, or `None` for a file that was named directly.
    settings: Option<Settings>,
    /// Whether this is an unencrypted file outside the backend, such as the output of `state pull`.
    /// Such a file stays unencrypted, and is used without the project's keys.
    is_plain_copy: bool,
}

/// A state that is locked and can be written. Dropping this also saves the state, but only
/// `release` reports a failure to do so.
pub(crate) struct LockedState {
    store: Store,
    /// Encrypts the secrets of a Pulumi stack that has a passphrase.
    secrets: Rc<SecretsManager>,
    /// Edits that encrypt the secrets that are still stored as plain text. They are written
    /// together with the first journal record.
    unencrypted_secrets: RefCell<Record>,
    stopwatch: Stopwatch,
    /// A remote lock outlives the process, so signals are deferred until the store has closed. This
    /// field must come after `store`, so that it is dropped later.
    _signal_guard: Option<SignalGuard>,
}

impl Backend {
    /// The state of the project in the working directory, or the file that `-state` names. This
    /// loads only the root module, and with `-state` the configuration need not even be valid.
    pub fn find(context: &Context) -> Result<Self> {
        Self::locate(context, None)
    }

    /// Like [`Backend::find`], but uses `config` if the configuration is already loaded.
    pub(crate) fn locate(context: &Context, config: Option<&Config>) -> Result<Self> {
        match &context.options.state {
            Some(path) => Ok(Self::of_detached_file(path)),
            None => Ok(Workspaces::find(context, config)?.selected(context)?),
        }
    }

    /// Like [`Backend::locate`], but `-state` cannot bypass a remote backend or encryption. A plan
    /// against a state other than the team's could create everything a second time.
    pub(crate) fn locate_for_plans(context: &Context, config: Option<&Config>) -> Result<Self> {
        let Some(path) = &context.options.state else {
            return Self::locate(context, config);
        };
        match declared::remote_kind(context, config) {
            Some(kind) => Err(only_for_files("state", &format!("the {kind:?} backend")))?,
            None => Ok(Self::of_file(path)),
        }
    }

    pub(crate) fn of_file(path: impl Into<PathBuf>) -> Self {
        Self { location: StateLocation::file(path.into()), settings: None, is_plain_copy: false }
    }

    /// A state file outside any backend, which the user wants to inspect or edit.
    pub fn of_detached_file(path: impl Into<PathBuf>) -> Self {
        let file = Self::of_file(path);
        Self { is_plain_copy: file.location.is_plain_file(), ..file }
    }

    /// The file that `state mv -state-out` moves objects to. It may be unencrypted only if this
    /// state is.
    pub(crate) fn move_destination(&self, path: &Path) -> Self {
        let copy = Self::of_detached_file(path);
        let can_be_plain = copy.is_plain_copy || !has_content(path);
        Self { is_plain_copy: self.is_plain_copy && can_be_plain, ..copy }
    }

    pub fn is_remote(&self) -> bool {
        self.location.path().is_none()
    }

    /// Whether `path` is this state's file.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        self.location.path().is_some_and(|own| is_same_path(own, path))
    }

    /// Reads the state without locking it or writing anything.
    pub fn read(&self, context: &Context) -> Result<LoadedState> {
        let mut loaded = self.with_cipher(context)?.read()?;
        loaded.warnings.extend(calls_in_flight(&loaded.state));
        decrypt(context, loaded)
    }

    /// The project's state, if that is a local file which can be read without any key.
    pub(crate) fn plain_local_state(context: &Context, config: Option<&Config>) -> Option<State> {
        let is_local = declared::remote_kind(context, config).is_none();
        let backend = is_local.then(|| Self::locate(context, config).ok())??;
        backend.plain_state()
    }

    /// Returns `None` if the state is encrypted or cannot be read, and never warns.
    fn plain_state(&self) -> Option<State> {
        self.location.path().map(not_special).transpose().ok()?;
        self.location.read().ok().map(|it| it.state)
    }

    pub(crate) async fn lock(
        &self,
        context: &Context,
        access: Access,
    ) -> Result<(LockedState, LoadedState)> {
        let (out, backup) = (context.options.state_out.clone(), context.options.backup.clone());
        if out.is_some() && self.is_remote() {
            return Err(only_for_files("state-out", &self.location.to_string()).into());
        }
        let options = StoreOptions::new(self.with_cipher(context)?, access);
        let interval = context.options.persist_interval.filter(|_| self.is_remote());
        let snapshot_lag = interval.unwrap_or(options.snapshot_lag);
        self.open(context, StoreOptions { out, backup, snapshot_lag, ..options }).await
    }

    /// Refuses a plan that would make the state too large. One that only deletes is never refused.
    pub(crate) fn ensure_room_for(
        &self,
        plan: &trueup_model::plan::Plan,
    ) -> Result<(), Diagnostic> {
        let grows = plan.changes.iter().any(|it| it.action.writes());
        if grows { self.location.ensure_room_for(plan.stored_size()) } else { Ok(()) }
    }

    /// The state's location, together with the cipher that decrypts it.
    fn with_cipher(&self, context: &Context) -> Result<StateLocation> {
        if let Some(path) = self.location.path().filter(|_| self.settings.is_some()) {
            not_special(path).map_err(cannot("read", path))?;
        }
        let cipher = if self.is_plain_copy { None } else { context.encryption()?.state()? };
        context.check(Diagnostics::from_iter(cipher.as_ref().and_then(|it| it.warning())))?;
        Ok(self.location.clone().encrypted(cipher.map(|it| Arc::new(it) as _)))
    }

    async fn open(
        &self,
        context: &Context,
        options: StoreOptions,
    ) -> Result<(LockedState, LoadedState)> {
        if options.access != Access::Plan && !self.is_plain_copy {
            // Fetch the key now, so that a run that could not save its results changes nothing.
            context.encryption()?.state()?.map_or(Ok(()), |cipher| cipher.prepare())?;
        }
        let (store, loaded, _signal_guard) = open_store(context, options).await?;
        let secrets = secrets(context)?;
        let edits = secrets.unencrypted_secrets(&loaded.state)?;
        if !edits.is_empty() {
            store.revise_backup(|earlier| secrets.encrypt_state(earlier))?;
        }
        let (unencrypted_secrets, stopwatch) = (edits.into(), context.stopwatch.clone());
        let locked = LockedState { store, secrets, unencrypted_secrets, stopwatch, _signal_guard };
        Ok((locked, decrypt(context, loaded)?))
    }
}

/// Opens the store, waiting for the lock until the lock timeout or an interrupt. The caller must
/// drop the store before the signal guard.
async fn open_store(
    context: &Context,
    options: StoreOptions,
) -> Result<(Store, LoadedState, Option<SignalGuard>), Diagnostic> {
    let options = StoreOptions { lock_timeout: context.options.lock_timeout, ..options };
    let must_close_cleanly = options.location.path().is_none() || context.stopwatch.is_on();
    let signal_guard = must_close_cleanly.then(|| context.ui.defer_signals());
    let _timer = context.stopwatch.lock_wait(&options.lock_wait);
    let notify_if_slow = async {
        tokio::time::sleep(SILENT_WAIT).await;
        context.ui.show(Notice::WaitingForLock);
        std::future::pending().await
    };
    let (store, loaded) = tokio::select! {
        biased;
        () = context.interrupt.raised() => {
            let detail = format!("The state in {} was not locked or changed.", options.location);
            return Err(Diagnostic::error("Operation cancelled", detail));
        }
        opened = Store::open(&options) => opened?,
        never = notify_if_slow => never,
    };
    Ok((store, loaded, signal_guard))
}

impl LockedState {
    pub(crate) fn progress(&self) -> SnapshotProgress {
        self.store.progress()
    }

    /// Writes the final snapshot and releases the lock.
    pub(crate) fn release(&self) -> Result<(), Diagnostic> {
        self.store.close()
    }
}

#[async_trait(?Send)]
impl Journal for LockedState {
    async fn append(&self, record: Record) -> Result<(), Diagnostic> {
        let _timer = self.stopwatch.wait(Wait::Journal);
        let edits = self.unencrypted_secrets.take().into_iter().chain(record);
        let encrypted = edits.map(|edit| self.secrets.encrypt_edit(edit));
        self.store.append(encrypted.collect::<Result<_, _>>()?).await
    }
}

/// The error for `-state` or `-state-out` with a remote backend. OpenTofu ignores the flags in that
/// case, and so works on a different state than the user asked for.
fn only_for_files(flag: &str, place: &str) -> Diagnostic {
    let detail = format!("-{flag} is for a local state, and this one is in {place}.");
    Diagnostic::error("Invalid combination of arguments", detail)
        .hint("Leave it out. `trueup state pull` and `state push` copy a state to and from a file.")
}

fn secrets(context: &Context) -> Result<Rc<SecretsManager>, Diagnostic> {
    Ok(context.stack()?.map(|stack| stack.secrets.clone()).unwrap_or_default())
}

/// Warns of changes that an earlier run began and never recorded a result for. This is for commands
/// that make no plan, since a plan reports each such change in more detail.
fn calls_in_flight(state: &State) -> Option<Diagnostic> {
    let list: String = state.calls().map(|(address, _)| format!("\n  - {address}")).collect();
    let detail =
        format!("Another run began to change these objects, and has not recorded a result:{list}");
    let hint = "If that run has ended, `trueup plan` says what to do about each.";
    (!list.is_empty()).then(|| Diagnostic::warning("Changes in flight", detail).hint(hint))
}

/// Hands the warnings to the context, and decrypts the secrets of a Pulumi stack.
fn decrypt(context: &Context, mut loaded: LoadedState) -> Result<LoadedState> {
    context.check(std::mem::take(&mut loaded.warnings))?;
    Ok(LoadedState { state: secrets(context)?.decrypt_state(loaded.state)?, ..loaded })
}
