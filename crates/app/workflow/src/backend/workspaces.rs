//! The states of one backend, laid out as OpenTofu does. A stack is kept as a workspace.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_pulumi_host::Stack;
use trueup_store::{Access, RemoteBackend, StateLocation, retrying};

use super::declared::{self, Block};
use super::settings::{self, Settings};
use super::{Backend, DEFAULT_PATH, Declared, Held, record};
use crate::context::{Context, DEFAULT_WORKSPACE};
use crate::system::cannot;
use crate::user_interface::BlockingNotices;

/// Stands for a stack's name in the addresses of a backend that has no workspaces.
const STACK_NAME: &str = "{stack}";
const ADDRESSES: [&str; 3] = ["address", "lock_address", "unlock_address"];

pub(crate) struct Workspaces {
    pub(super) settings: Settings,
    home: Home,
    places: Places,
}

/// The project that the states belong to.
#[derive(Clone)]
pub(super) struct Home {
    /// Where the paths of a local backend start. It is empty for the working directory.
    pub(super) dir: PathBuf,
    pub(super) data_dir: PathBuf,
    /// Of a Pulumi project, those that are known without asking the backend.
    pub(super) stacks: Option<Vec<String>>,
    pub(super) notices: BlockingNotices,
}

enum Places {
    Files,
    Service(Arc<dyn RemoteBackend>),
    /// Each stack has its own addresses, and so a backend to itself.
    ByAddress,
}

impl Home {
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
    pub(crate) fn find(context: &Context) -> Result<Self, Diagnostics> {
        Self::of_directory(context, || declared::read(context))
    }

    pub(super) fn of_directory(
        context: &Context,
        declared: impl FnOnce() -> Result<Declared, Diagnostics>,
    ) -> Result<Self, Diagnostics> {
        let block = Block::of_directory(context, declared)?;
        let settings = record::settled(block.as_ref(), &context.options.data_dir)?;
        Ok(Self::connect(settings, Home::here(context)?)?)
    }

    /// It blocks, and may reach the service.
    pub(super) fn connect(settings: Settings, home: Home) -> Result<Self, Diagnostic> {
        let places = match &*settings.kind {
            settings::LOCAL => Places::Files,
            kind if trueup_backends::schema(kind).is_none() => return Err(settings::refusal(kind)),
            kind if home.stacks.is_some() && !trueup_backends::has_workspaces(kind) => {
                Places::ByAddress
            }
            _ => Places::Service(home.configure(&settings)?),
        };
        Ok(Self { settings, home, places })
    }

    /// Whether the backend can keep more than one state.
    pub(super) fn can_be_many(&self) -> bool {
        self.home.stacks.is_some() || trueup_backends::has_workspaces(&self.settings.kind)
    }

    /// The default one, which always exists, and then the others in order.
    pub(crate) fn names(&self) -> Result<Vec<String>, Diagnostic> {
        let mut names = match &self.places {
            Places::Files => folders_in(&self.folder(""))?,
            Places::Service(remotes) => {
                let service = format!("the {} backend", self.settings.kind);
                let _waiting = (self.home.notices.waiting_for)(&service);
                retrying(|| remotes.workspaces())?
            }
            Places::ByAddress => self.home.stacks.clone().unwrap_or_default(),
        };
        names.retain(|name| name != DEFAULT_WORKSPACE);
        names.sort();
        names.insert(0, DEFAULT_WORKSPACE.into());
        Ok(names)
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
        let location = match &self.places {
            Places::Files if name == DEFAULT_WORKSPACE && self.home.stacks.is_none() => {
                StateLocation::file(self.home.dir.join(self.settings.path()))
            }
            Places::Files => StateLocation::file(self.folder(name).join(DEFAULT_PATH)),
            Places::Service(remotes) => remote(remotes.state(name)?),
            Places::ByAddress => {
                let settings = addressed(&self.settings, name)?;
                remote(self.home.configure(&settings)?.state(DEFAULT_WORKSPACE)?)
            }
        };
        Ok(Backend { location, settings: Some(self.settings.clone()), is_plain_copy: false })
    }

    /// A local workspace exists once it has a folder, and a remote one once it has a state.
    pub(crate) async fn create(
        &self,
        context: &Context,
        name: &str,
        copy_of: Option<(&Path, Vec<u8>)>,
    ) -> Result<(), Diagnostics> {
        let content = match copy_of {
            Some((path, bytes)) => {
                Some(Backend::of_file(path).readable(context)?.portable(&bytes, path)?)
            }
            None => None,
        };
        let backend = self.backend(name)?;
        if !backend.is_remote() {
            let folder = self.folder(name);
            fs::create_dir_all(&folder).map_err(cannot("create", &folder))?;
        }
        if backend.is_remote() || content.is_some() {
            let (held, _) = backend.hold(context, Access::Apply).await?;
            match content {
                Some(content) => held.replace(content.unrelated(), false)?,
                None => held.store.create().and_then(|()| held.release())?,
            }
        }
        Ok(())
    }

    /// `held` is the lock of that workspace, which is not the default one.
    pub(crate) fn delete(&self, name: &str, held: &Held) -> Result<(), Diagnostic> {
        let Places::Files = self.places else { return held.store.delete() };
        let folder = self.folder(name);
        fs::remove_dir_all(&folder).map_err(cannot("remove", &folder))?;
        held.release()
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.home.dir.join(self.settings.workspace_dir()).join(name)
    }
}

fn addressed(settings: &Settings, stack: &str) -> Result<Settings, Diagnostic> {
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
