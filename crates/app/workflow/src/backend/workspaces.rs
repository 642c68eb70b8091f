//! The states of one backend, in OpenTofu's layout. A Pulumi stack is stored as a workspace.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trueup_config::Config;
use trueup_diagnostic::Diagnostic;
use trueup_pulumi_host::Stack;
use trueup_store::{Access, RemoteBackend, StateLocation, retrying};

use super::declared::BackendBlock;
use super::settings::{self, Settings};
use super::{Backend, DEFAULT_PATH, LockedState, record};
use crate::context::{Context, DEFAULT_WORKSPACE};
use crate::{BlockingNotices, Result, cannot};

/// The placeholder for a stack's name in the addresses of a backend that has no workspaces.
const STACK_NAME: &str = "{stack}";
const ADDRESSES: [&str; 3] = ["address", "lock_address", "unlock_address"];

pub(crate) struct Workspaces {
    pub(super) settings: Settings,
    home: ProjectHome,
    storage: Storage,
}

pub(crate) struct Listing {
    /// The default workspace always exists and comes first, and the others are sorted.
    pub(crate) names: Vec<String>,
    /// This is false if the credentials may not list workspaces.
    pub(crate) is_complete: bool,
}

/// The project that a backend's states belong to.
#[derive(Clone)]
pub(super) struct ProjectHome {
    /// The base of a local backend's relative paths. It is empty for the working directory.
    pub(super) dir: PathBuf,
    pub(super) data_dir: PathBuf,
    /// For a Pulumi project, the stacks that are known without asking the backend. It is `None` for
    /// a Terraform configuration.
    pub(super) stacks: Option<Vec<String>>,
    pub(super) notices: BlockingNotices,
}

enum Storage {
    Files,
    Service(Arc<dyn RemoteBackend>),
    /// The backend has no workspaces, so each stack gets a client with its own addresses.
    ServicePerStack,
}

impl ProjectHome {
    pub(super) fn here(context: &Context) -> Result<Self, Diagnostic> {
        Ok(Self { stacks: context.stack()?.map(Stack::known_names), ..Self::working_dir(context) })
    }

    pub(super) fn working_dir(Context { options, .. }: &Context) -> Self {
        let (data_dir, notices) = (options.data_dir.clone(), options.notices);
        Self { dir: PathBuf::new(), data_dir, stacks: None, notices }
    }

    fn configure(&self, settings: &Settings) -> Result<Arc<dyn RemoteBackend>, Diagnostic> {
        let _waiting = (self.notices.waiting_for)(&format!("the {} backend", settings.kind));
        let environment = |name: &str| std::env::var(name).ok();
        trueup_backends::configure(&settings.kind, &settings.config, &environment)
    }
}

impl Workspaces {
    /// `config` is the configuration if it is already loaded.
    pub(crate) fn find(context: &Context, config: Option<&Config>) -> Result<Self> {
        let block = BackendBlock::find(context, config)?;
        let settings = record::settings_in_use(block.as_ref(), &context.options.data_dir)?;
        Ok(Self::connect(settings, ProjectHome::here(context)?)?)
    }

    /// This call blocks, and may contact the backend's service.
    pub(super) fn connect(settings: Settings, home: ProjectHome) -> Result<Self, Diagnostic> {
        let storage = match &*settings.kind {
            settings::LOCAL => Storage::Files,
            kind if trueup_backends::schema(kind).is_none() => {
                return Err(settings::unsupported_type(kind));
            }
            kind if home.stacks.is_some() && !trueup_backends::has_workspaces(kind) => {
                Storage::ServicePerStack
            }
            _ => Storage::Service(home.configure(&settings)?),
        };
        Ok(Self { settings, home, storage })
    }

    /// Whether the backend can keep more than one state.
    pub(super) fn has_many_states(&self) -> bool {
        self.home.stacks.is_some() || trueup_backends::has_workspaces(&self.settings.kind)
    }

    /// The names of all workspaces. If the credentials may not list them, the user is told, and the
    /// only ones are the default workspace and the selected one.
    pub(crate) fn names(&self, context: &Context) -> Result<Vec<String>, Diagnostic> {
        let Listing { names, is_complete } =
            self.listing(context.workspace().unwrap_or(DEFAULT_WORKSPACE))?;
        if !is_complete {
            let (kind, found) = (&self.settings.kind, names.join(" and "));
            (self.home.notices.show)(&format!(
                "These credentials may not list the workspaces of the {kind} backend, so trueup \
                 sees only {found}."
            ));
        }
        Ok(names)
    }

    /// If the credentials may not list workspaces, this looks for the state of `wanted` alone.
    pub(crate) fn listing(&self, wanted: &str) -> Result<Listing, Diagnostic> {
        let mut is_complete = true;
        let mut names = match &self.storage {
            Storage::Files => folders_in(&self.folder(""))?,
            Storage::Service(remotes) => {
                let service = format!("the {} backend", self.settings.kind);
                let _waiting = (self.home.notices.waiting_for)(&service);
                match retrying(|| remotes.workspaces_if_allowed())? {
                    Some(names) => names,
                    None => {
                        is_complete = false;
                        let is_found =
                            wanted != DEFAULT_WORKSPACE && has_state(&**remotes, wanted)?;
                        Vec::from_iter(is_found.then(|| wanted.into()))
                    }
                }
            }
            Storage::ServicePerStack => self.home.stacks.clone().unwrap_or_default(),
        };
        names.retain(|name| name != DEFAULT_WORKSPACE);
        names.sort();
        names.insert(0, DEFAULT_WORKSPACE.into());
        Ok(Listing { names, is_complete })
    }

    /// The state of the selected workspace or stack.
    pub(super) fn selected(&self, context: &Context) -> Result<Backend, Diagnostic> {
        match context.stack()? {
            Some(stack) => self.backend(&stack.name),
            None => self.backend(context.workspace()?),
        }
    }

    pub(crate) fn backend(&self, name: &str) -> Result<Backend, Diagnostic> {
        let (data_dir, notify) = (self.home.data_dir.clone(), Arc::new(self.home.notices.show));
        let remote = |state| StateLocation::remote(state, data_dir).reporting(notify);
        let location = match &self.storage {
            Storage::Files if name == DEFAULT_WORKSPACE && self.home.stacks.is_none() => {
                StateLocation::file(self.home.dir.join(self.settings.path()))
            }
            Storage::Files => StateLocation::file(self.folder(name).join(DEFAULT_PATH)),
            Storage::Service(remotes) => remote(remotes.state(name)?),
            Storage::ServicePerStack => {
                let settings = with_stack_addresses(&self.settings, name)?;
                remote(self.home.configure(&settings)?.state(DEFAULT_WORKSPACE)?)
            }
        };
        Ok(Backend { location, settings: Some(self.settings.clone()), is_plain_copy: false })
    }

    /// Creates a workspace, optionally from the name and content of a state file. A local workspace
    /// exists once it has a folder, and a remote one once it has a state.
    pub(crate) async fn create(
        &self,
        context: &Context,
        name: &str,
        copy_of: Option<(&Path, Vec<u8>)>,
    ) -> Result<()> {
        let parse = |(path, bytes): (&Path, Vec<u8>)| -> Result<_> {
            Ok(Backend::of_file(path).with_cipher(context)?.portable(&bytes, path)?)
        };
        let content = copy_of.map(parse).transpose()?;
        let backend = self.backend(name)?;
        if !backend.is_remote() {
            let folder = self.folder(name);
            fs::create_dir_all(&folder).map_err(cannot("create", &folder))?;
        }
        if backend.is_remote() || content.is_some() {
            let (locked, _) = backend.lock(context, Access::Apply).await?;
            match content {
                Some(content) => locked.replace(content.unrelated(), false)?,
                None => locked.store.create().and_then(|()| locked.release())?,
            }
        }
        Ok(())
    }

    /// Deletes a workspace other than the default one. `locked` must be its state.
    pub(crate) fn delete(&self, name: &str, locked: &LockedState) -> Result<(), Diagnostic> {
        let Storage::Files = self.storage else { return locked.store.delete() };
        let folder = self.folder(name);
        fs::remove_dir_all(&folder).map_err(cannot("remove", &folder))?;
        locked.release()
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.home.dir.join(self.settings.workspace_dir()).join(name)
    }
}

/// A refusal counts as no state, since that is how S3 reports a missing object to a caller who may
/// not list the bucket.
fn has_state(remotes: &dyn RemoteBackend, workspace: &str) -> Result<bool, Diagnostic> {
    let state = remotes.state(workspace)?;
    retrying(|| match state.get() {
        Err(error) if !error.is_transient => Ok(false),
        found => found.map(|it| it.is_some()),
    })
}

fn with_stack_addresses(settings: &Settings, stack: &str) -> Result<Settings, Diagnostic> {
    if !settings.text(ADDRESSES[0]).is_some_and(|address| address.contains(STACK_NAME)) {
        let detail = format!(
            "The {} backend keeps one state at an address, so all stacks would share it.",
            settings.kind
        );
        return Err(Diagnostic::error("Invalid backend configuration", detail)
            .hint(format!("Set \"address\", with {STACK_NAME} where a stack's name goes.")));
    }
    let mut own = settings.clone();
    for name in ADDRESSES {
        let address = settings.text(name).map(|it| it.replace(STACK_NAME, stack));
        own.config.extend(address.map(|address| (name.into(), address.into())));
    }
    Ok(own)
}

fn folders_in(dir: &Path) -> Result<Vec<String>, Diagnostic> {
    let entries = match fs::read_dir(dir).and_then(Iterator::collect) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::<fs::DirEntry>::new(),
        read => read.map_err(cannot("read", dir))?,
    };
    let folders = entries.iter().filter(|entry| entry.path().is_dir());
    Ok(folders.map(|entry| entry.file_name().to_string_lossy().into()).collect())
}
