//! Where the state lives. Only this module knows whether that is a file or a service.

mod ciphers;
mod declared;
mod editing;
mod initializing;
mod migration;
mod overrides;
mod record;
mod remote_state;
mod saved;
mod settings;
mod workspaces;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use trueup_diagnostic::{Diagnostic, Diagnostics, not_special};
use trueup_model::state::{Journal, Record, State};
use trueup_pulumi_host::SecretsManager;
use trueup_report::timings::Wait;
use trueup_store::{Access, LoadedState, SnapshotId, StateLocation, Store, StoreOptions};

use crate::context::Context;
use crate::system::{cannot, has_content, is_same_path};
use crate::timings::Stopwatch;
use crate::user_interface::{Notice, SignalGuard};
use declared::Declared;
pub use initializing::{Initialization, OnChange};
pub(crate) use remote_state::OtherStates;
pub(crate) use saved::SavedBackend;
use settings::Settings;
pub(crate) use workspaces::Workspaces;

const DEFAULT_PATH: &str = "terraform.tfstate";
const SILENT_WAIT: Duration = Duration::from_millis(400);

/// One state: that of a workspace or a stack, or a file that a flag names.
pub struct Backend {
    location: StateLocation,
    /// `None` for a file that was named directly.
    settings: Option<Settings>,
    /// A copy in clear, such as a pulled one. It stays so, and needs none of the project's keys.
    is_plain_copy: bool,
}

/// A state as it was read, and the snapshot that it came from.
pub struct Current {
    pub state: State,
    pub snapshot_id: SnapshotId,
}

/// The lock. Dropping it saves the state too, but cannot fail the command.
pub(crate) struct Held {
    store: Store,
    /// Encrypts the secrets of a stack that has a passphrase.
    secrets: Rc<SecretsManager>,
    /// Edits that encrypt what is still stored in clear. They go with the first record.
    unencrypted_secrets: RefCell<Record>,
    stopwatch: Stopwatch,
    /// A remote lock outlives its process, so no signal may end that before the store has closed.
    _signal_guard: Option<SignalGuard>,
}

impl Backend {
    /// The state of the project in the working directory, or the file that `-state` names. This
    /// loads only the root module, and with `-state` the configuration need not even be valid.
    pub fn find(context: &Context) -> Result<Self, Diagnostics> {
        Self::locate(context, || declared::read(context))
    }

    /// `declared` is called only if the state is not named by `-state`.
    pub(crate) fn locate(
        context: &Context,
        declared: impl FnOnce() -> Result<Declared, Diagnostics>,
    ) -> Result<Self, Diagnostics> {
        match &context.options.state {
            Some(path) => Ok(Self::of_copy(path)),
            None => Ok(Workspaces::of_directory(context, declared)?.selected(context)?),
        }
    }

    /// A plan against another state than the team's could create everything again. So here
    /// `-state` gets around neither a remote backend nor encryption.
    pub(crate) fn locate_for_plans(
        context: &Context,
        declared: Declared,
    ) -> Result<Self, Diagnostics> {
        let Some(path) = &context.options.state else {
            return Self::locate(context, || Ok(declared));
        };
        match declared::remote_kind(context, declared) {
            Some(kind) => Err(only_for_files("state", &format!("the {kind:?} backend")))?,
            None => Ok(Self::of_file(path)),
        }
    }

    pub fn of_file(path: impl Into<PathBuf>) -> Self {
        Self { location: StateLocation::file(path.into()), settings: None, is_plain_copy: false }
    }

    /// A file that is to be looked at or edited by hand.
    pub fn of_copy(path: impl Into<PathBuf>) -> Self {
        let file = Self::of_file(path);
        Self { is_plain_copy: file.location.is_plain_file(), ..file }
    }

    /// A file that takes objects from this state. It is in clear only if this one is.
    pub(crate) fn offshoot(&self, path: &Path) -> Self {
        let copy = Self::of_copy(path);
        let can_be_plain = copy.is_plain_copy || !has_content(path);
        Self { is_plain_copy: self.is_plain_copy && can_be_plain, ..copy }
    }

    pub fn is_remote(&self) -> bool {
        self.location.path().is_none()
    }

    /// Whether writing to `path` would destroy the state.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        self.location.path().is_some_and(|own| is_same_path(own, path))
    }

    /// Takes no lock and writes nothing.
    pub fn read(&self, context: &Context) -> Result<Current, Diagnostics> {
        let mut loaded = self.readable(context)?.read()?;
        loaded.warnings.extend(calls_in_flight(&loaded.state));
        current(context, loaded)
    }

    pub(crate) async fn hold(
        &self,
        context: &Context,
        access: Access,
    ) -> Result<(Held, Current), Diagnostics> {
        let (out, backup) = (context.options.state_out.clone(), context.options.backup.clone());
        if out.is_some() && self.is_remote() {
            return Err(only_for_files("state-out", &self.location.to_string()).into());
        }
        let options = StoreOptions::new(self.readable(context)?, access);
        self.open(context, StoreOptions { out, backup, ..options }).await
    }

    /// The location, with the key to what is there.
    fn readable(&self, context: &Context) -> Result<StateLocation, Diagnostics> {
        if let Some(path) = self.location.path().filter(|_| self.settings.is_some()) {
            not_special(path).map_err(cannot("read", path))?;
        }
        let cipher = if self.is_plain_copy { None } else { ciphers::of_state(context)? };
        Ok(self.location.clone().encrypted(cipher))
    }

    async fn open(
        &self,
        context: &Context,
        options: StoreOptions,
    ) -> Result<(Held, Current), Diagnostics> {
        if options.access != Access::Plan && !self.is_plain_copy {
            ciphers::prepare_to_write(context)?;
        }
        let (store, loaded, _signal_guard) = lock(context, options).await?;
        let secrets = secrets(context)?;
        let unencrypted_secrets = secrets.unencrypted_secrets(&loaded.state)?;
        if !unencrypted_secrets.is_empty() {
            store.revise_backup(|earlier| secrets.encrypt_state(earlier))?;
        }
        let unencrypted_secrets = unencrypted_secrets.into();
        let stopwatch = context.stopwatch.clone();
        Ok((
            Held { store, secrets, unencrypted_secrets, stopwatch, _signal_guard },
            current(context, loaded)?,
        ))
    }
}

/// Waits as the flags say, or until an interrupt. The store must go before what listens does.
async fn lock(
    context: &Context,
    options: StoreOptions,
) -> Result<(Store, LoadedState, Option<SignalGuard>), Diagnostic> {
    let options = StoreOptions { lock_timeout: context.options.lock_timeout, ..options };
    let must_close_cleanly = options.location.path().is_none() || context.stopwatch.is_on();
    let signal_guard = must_close_cleanly.then(|| context.ui.defer_signals());
    let _lap = context.stopwatch.lock_wait(&options.lock_wait);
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

impl Held {
    /// Writes the last snapshot and gives up the lock.
    pub(crate) fn release(&self) -> Result<(), Diagnostic> {
        self.store.close()
    }
}

#[async_trait(?Send)]
impl Journal for Held {
    async fn append(&self, record: Record) -> Result<(), Diagnostic> {
        let _lap = self.stopwatch.wait(Wait::Journal);
        let edits = self.unencrypted_secrets.take().into_iter().chain(record);
        self.store
            .append(edits.map(|edit| self.secrets.encrypt_edit(edit)).collect::<Result<_, _>>()?)
            .await
    }
}

/// OpenTofu ignores these flags here, and so works on another state than was asked for.
fn only_for_files(flag: &str, place: &str) -> Diagnostic {
    let detail = format!("-{flag} is for a local state, and this one is in {place}.");
    Diagnostic::error("Invalid combination of arguments", detail)
        .hint("Leave it out. `trueup state pull` and `state push` copy a state to and from a file.")
}

fn secrets(context: &Context) -> Result<Rc<SecretsManager>, Diagnostic> {
    Ok(context.stack()?.map(|stack| stack.secrets.clone()).unwrap_or_default())
}

/// For a command that makes no plan. A plan says more about each.
fn calls_in_flight(state: &State) -> Option<Diagnostic> {
    let list: String = state.calls().map(|(address, _)| format!("\n  - {address}")).collect();
    let detail = format!("A run began to change these, and has recorded no result:{list}");
    let hint = "If that run has ended, `trueup plan` says what to do about each.";
    (!list.is_empty()).then(|| Diagnostic::warning("Changes in flight", detail).hint(hint))
}

fn current(context: &Context, loaded: LoadedState) -> Result<Current, Diagnostics> {
    context.check(loaded.warnings)?;
    Ok(Current {
        state: secrets(context)?.decrypt_state(loaded.state)?,
        snapshot_id: loaded.snapshot_id,
    })
}
