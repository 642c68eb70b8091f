//! Where the state lives. Only this module knows that it is a local file.

mod editing;
mod workspaces;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use trueup_builtin::{StateLocation, StateReader};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::Output;
use trueup_pulumi::{Stack, Stacks, Vault};
use trueup_state::{Journal, Record, State};
use trueup_store::{Access, Backup, Basis, Loaded, LocalStore, Options};
use trueup_value::Str;

use crate::args::flags;
use crate::context::{Context, cannot};
pub(crate) use editing::portable;
pub(crate) use workspaces::{DEFAULT_WORKSPACE, Workspaces, valid_workspace};

const DEFAULT_PATH: &str = "terraform.tfstate";
const SILENT_WAIT: Duration = Duration::from_millis(400);

/// What a project says about its state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Declared {
    Nothing,
    Local { path: Option<PathBuf> },
}

pub(crate) struct Backend {
    path: PathBuf,
}

/// A state as it was read, and the snapshot that it came from.
pub(crate) struct Current {
    pub(crate) state: State,
    pub(crate) basis: Basis,
}

/// The lock. Dropping it saves the state too, but cannot report a failure.
pub(crate) struct Held {
    store: LocalStore,
    /// Encrypts the secrets of a stack that has a passphrase.
    vault: Rc<Vault>,
    /// Secrets from before it had one, which go with the first record.
    left_in_clear: RefCell<Record>,
}

impl Backend {
    /// `-state` wins, and then the project need not be read.
    pub(crate) fn locate(
        context: &Context,
        declared: impl FnOnce() -> Result<Declared, Diagnostics>,
    ) -> Result<Self, Diagnostics> {
        match context.args.value(&flags::STATE).filter(|path| !path.is_empty()) {
            Some(path) => Ok(Self::of_file(path)),
            None => Self::of_directory(context, declared),
        }
    }

    pub(crate) fn of_directory(
        context: &Context,
        declared: impl FnOnce() -> Result<Declared, Diagnostics>,
    ) -> Result<Self, Diagnostics> {
        if let Some(stack) = context.stack()? {
            return Ok(Self::of_file(stack.state_path()));
        }
        Ok(Self::of_project(context, &declared()?)?.selected(context)?)
    }

    pub(crate) fn of_file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// Refuses to start afresh where the state was last kept somewhere else.
    fn of_project(context: &Context, declared: &Declared) -> Result<Self, Diagnostic> {
        let path = declared.path().unwrap_or(DEFAULT_PATH.as_ref());
        let was_at = match recorded(context)? {
            // `tofu init -backend-config` can complete a block that leaves the path out.
            Some(recorded) if *declared == (Declared::Local { path: None }) => {
                return Ok(Self::of_file(recorded));
            }
            Some(recorded) => recorded,
            None if has_content(DEFAULT_PATH.as_ref()) && !has_content(path) => DEFAULT_PATH.into(),
            None => path.into(),
        };
        if std::path::absolute(&was_at).ok() == std::path::absolute(path).ok() {
            return Ok(Self::of_file(path));
        }
        Err(changed(format!(
            "The state was kept in {}, and the configuration now puts it in {}.",
            was_at.display(),
            path.display()
        )))
    }

    /// Records the backend where OpenTofu does, so that either notices a later change.
    pub(crate) fn initialize(
        context: &Context,
        declared: &Declared,
        reconfigure: bool,
    ) -> Result<Self, Diagnostic> {
        if let Some(stack) = context.stack()? {
            return Ok(Self::of_file(stack.state_path()));
        }
        let backend = match reconfigure {
            true => Self::of_file(declared.path().unwrap_or(DEFAULT_PATH.as_ref())),
            false => Self::of_project(context, declared)?,
        };
        let record = record_path(context);
        let written = match declared {
            Declared::Nothing if record.exists() => fs::remove_file(&record),
            Declared::Local { path } if reconfigure || recorded(context)?.is_none() => {
                let config = json!({"path": path, "workspace_dir": null});
                let content = json!({"version": 3, "backend": {"type": "local", "config": config}});
                fs::create_dir_all(&context.data_dir)
                    .and_then(|()| fs::write(&record, format!("{content:#}\n")))
            }
            _ => Ok(()),
        };
        written.map_err(cannot("write", record))?;
        backend.selected(context)
    }

    /// Whether writing to `path` would destroy the state.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        let resolved =
            |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
        resolved(path) == resolved(&self.path)
    }

    /// Takes no lock and writes nothing.
    pub(crate) fn read(&self, context: &Context) -> Result<Current, Diagnostics> {
        let mut loaded = trueup_store::read(&self.path)?;
        loaded.warnings.extend(calls_in_flight(&loaded.state));
        current(context, loaded)
    }

    pub(crate) async fn hold(
        &self,
        context: &Context,
        access: Access,
    ) -> Result<(Held, Current), Diagnostics> {
        let args = &context.args;
        let options = Options {
            out: args.value(&flags::STATE_OUT).filter(|path| !path.is_empty()).map(PathBuf::from),
            backup: match args.value(&flags::BACKUP) {
                None | Some("") => Backup::Beside,
                Some("-") => Backup::Off,
                Some(path) => Backup::At(path.into()),
            },
            ..Options::new(&self.path, access)
        };
        Self::open(context, options).await
    }

    async fn open(context: &Context, options: Options) -> Result<(Held, Current), Diagnostics> {
        let timeout = context.args.duration(&flags::LOCK_TIMEOUT)?;
        let lock_timeout = context.args.is_on(&flags::LOCK).then_some(timeout);
        let options = Options { lock_timeout, ..options };
        let mut opening = std::pin::pin!(LocalStore::open(&options));
        let (store, loaded) = match tokio::time::timeout(SILENT_WAIT, &mut opening).await {
            Ok(opened) => opened?,
            Err(_) => {
                context.ui.line("Acquiring state lock. This may take a few moments...");
                opening.await?
            }
        };
        let vault = vault(context)?;
        let left_in_clear = vault.left_in_clear(&loaded.state).into();
        Ok((Held { store, vault, left_in_clear }, current(context, loaded)?))
    }
}

impl Held {
    pub(crate) fn journal(&self) -> &dyn Journal {
        self
    }

    /// Writes the last snapshot and gives up the lock.
    pub(crate) fn release(&self) -> Result<(), Diagnostic> {
        self.store.close()
    }
}

#[async_trait(?Send)]
impl Journal for Held {
    async fn append(&self, record: Record) -> Result<(), Diagnostic> {
        let edits = self.left_in_clear.take().into_iter().chain(record);
        self.store.append(edits.map(|edit| self.vault.seal(edit)).collect::<Result<_, _>>()?).await
    }
}

impl Declared {
    fn path(&self) -> Option<&Path> {
        match self {
            Self::Nothing => None,
            Self::Local { path } => path.as_deref(),
        }
    }
}

/// Serves `terraform_remote_state` and stack references.
pub(crate) struct OtherStates;

#[async_trait(?Send)]
impl StateReader for OtherStates {
    async fn outputs(
        &self,
        location: &StateLocation,
    ) -> Result<Option<BTreeMap<Str, Output>>, Diagnostic> {
        let StateLocation::Local(path) = location;
        let loaded = trueup_store::read(path)?;
        Ok(loaded.basis.exists().then_some(loaded.state.outputs))
    }
}

impl Stacks for OtherStates {
    fn outputs(&self, stack: &Stack) -> Result<Option<BTreeMap<Str, Output>>, Diagnostic> {
        let loaded = trueup_store::read(&stack.state_path())?;
        let opened =
            stack.vault.open(State { outputs: loaded.state.outputs, ..State::default() })?;
        Ok(loaded.basis.exists().then_some(opened.outputs))
    }
}

fn vault(context: &Context) -> Result<Rc<Vault>, Diagnostic> {
    Ok(context.stack()?.map(|stack| stack.vault.clone()).unwrap_or_default())
}

/// For a command that makes no plan. A plan says more about each.
fn calls_in_flight(state: &State) -> Option<Diagnostic> {
    let list: String = state.calls().map(|(address, _)| format!("\n  - {address}")).collect();
    let detail = format!("A run began to change these, and has recorded no result:{list}");
    let hint = "If that run has ended, `trueup plan` says what to do about each.";
    (!list.is_empty()).then(|| Diagnostic::warning("Changes in flight", detail).hint(hint))
}

fn current(context: &Context, loaded: Loaded) -> Result<Current, Diagnostics> {
    context.ui.check(loaded.warnings)?;
    Ok(Current { state: vault(context)?.open(loaded.state)?, basis: loaded.basis })
}

fn record_path(context: &Context) -> PathBuf {
    context.data_dir.join(DEFAULT_PATH)
}

/// The state's path at the last `init`, if the project had a backend then.
fn recorded(context: &Context) -> Result<Option<PathBuf>, Diagnostic> {
    let file = record_path(context);
    let Some(text) = read_if_present(&file)?.filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let record: serde_json::Value = serde_json::from_str(&text)
        .map_err(|_| changed(format!("{} is damaged.", file.display())))?;
    let backend = &record["backend"];
    match backend["type"].as_str() {
        None | Some("") => Ok(None),
        Some("local") => {
            Ok(Some(backend["config"]["path"].as_str().unwrap_or(DEFAULT_PATH).into()))
        }
        Some(kind) => Err(changed(format!(
            "This directory was initialised for the {kind:?} backend, which trueup does not support."
        ))),
    }
}

fn changed(detail: String) -> Diagnostic {
    Diagnostic::error("Backend configuration changed", detail).hint(
        "Put the state where the configuration says, as `tofu init -migrate-state` does. \
         Then run `trueup init -reconfigure`.",
    )
}

fn read_if_present(path: &Path) -> Result<Option<String>, Diagnostic> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(cannot("read", path)),
    }
}

fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.len() > 0)
}
