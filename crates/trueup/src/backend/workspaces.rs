//! Several states for one configuration, laid out as OpenTofu does.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use trueup_diagnostic::{Diagnostic, Diagnostics};

use super::{Backend, DEFAULT_PATH, read_if_present, record_path};
use crate::context::{Context, cannot, setting};
use crate::project::Project;

pub(crate) const DEFAULT_WORKSPACE: &str = "default";
const OVERRIDE: &str = "TF_WORKSPACE";
const DEFAULT_DIR: &str = "terraform.tfstate.d";

/// The workspaces of a backend. The default one always exists.
pub(crate) struct Workspaces {
    /// Holds a folder for each of the others.
    dir: PathBuf,
}

impl Context {
    /// The first call settles it, since another process may select another meanwhile.
    pub(crate) fn workspace(&self) -> Result<&str, Diagnostic> {
        self.workspace.get_or_init(|| self.read_workspace()).as_deref().map_err(Clone::clone)
    }

    fn read_workspace(&self) -> Result<String, Diagnostic> {
        let file = self.selection_file();
        let (name, origin) = match self.overriding_workspace() {
            Some(name) => (name, OVERRIDE.into()),
            None => (read_if_present(&file)?.unwrap_or_default(), file.display().to_string()),
        };
        match name.trim_start_matches('\u{feff}').trim() {
            "" => Ok(DEFAULT_WORKSPACE.into()),
            name => valid_workspace(name).map(Into::into).map_err(|mut problem| {
                problem.detail += &format!(" It comes from {origin}.");
                problem
            }),
        }
    }

    pub(crate) fn overriding_workspace(&self) -> Option<String> {
        setting(OVERRIDE).map(|name| name.to_string_lossy().into_owned())
    }

    pub(crate) fn select_workspace(&self, name: &str) -> Result<(), Diagnostic> {
        let file = self.selection_file();
        let written = fs::create_dir_all(&self.data_dir).and_then(|()| fs::write(&file, name));
        written.map_err(cannot("write", file))
    }

    fn selection_file(&self) -> PathBuf {
        self.data_dir.join("environment")
    }
}

/// A name becomes a folder, and in other backends a part of a URL.
pub(crate) fn valid_workspace(name: &str) -> Result<&str, Diagnostic> {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c);
    if name.chars().all(is_safe) && !["", ".", ".."].contains(&name) {
        return Ok(name);
    }
    let detail = format!("The workspace name {name:?} is not allowed.");
    Err(Diagnostic::error("Invalid workspace name", detail)
        .hint("Use letters, digits, dashes, underscores and dots."))
}

impl Backend {
    /// Turns the default workspace's backend into the selected one's.
    pub(super) fn selected(self, context: &Context) -> Result<Self, Diagnostic> {
        match context.workspace()? {
            DEFAULT_WORKSPACE => Ok(self),
            name => Ok(Workspaces::recorded(context)?.backend(name)),
        }
    }
}

impl Workspaces {
    pub(crate) fn find(context: &Context) -> Result<Self, Diagnostics> {
        Self::refuse_stacks(context)?;
        Backend::of_project(context, &Project::find_backend(context)?)?;
        Ok(Self::recorded(context)?)
    }

    pub(crate) fn refuse_stacks(context: &Context) -> Result<(), Diagnostic> {
        context.stack()?.map_or(Ok(()), |_| {
            Err(Diagnostic::unsupported("workspaces for a Pulumi program")
                .hint("It has stacks. Choose one with -stack or PULUMI_STACK."))
        })
    }

    /// `tofu init -backend-config` may have named another folder.
    fn recorded(context: &Context) -> Result<Self, Diagnostic> {
        let text = read_if_present(&record_path(context))?.unwrap_or_default();
        let record: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
        let dir = record["backend"]["config"]["workspace_dir"].as_str().filter(|it| !it.is_empty());
        Ok(Self { dir: dir.unwrap_or(DEFAULT_DIR).into() })
    }

    /// The default one, and then the others in order.
    pub(crate) fn names(&self) -> Result<Vec<String>, Diagnostic> {
        let entries = match fs::read_dir(&self.dir).and_then(Iterator::collect) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::<fs::DirEntry>::new(),
            read => read.map_err(cannot("read", &self.dir))?,
        };
        let folders = entries.iter().filter(|entry| entry.path().is_dir());
        let mut names: Vec<String> =
            folders.map(|entry| entry.file_name().to_string_lossy().into()).collect();
        names.retain(|name| name != DEFAULT_WORKSPACE);
        names.sort();
        names.insert(0, DEFAULT_WORKSPACE.into());
        Ok(names)
    }

    /// Of any but the default one, as are the methods below.
    pub(crate) fn backend(&self, name: &str) -> Backend {
        Backend::of_file(self.dir.join(name).join(DEFAULT_PATH))
    }

    pub(crate) fn create(&self, name: &str) -> Result<(), Diagnostic> {
        let folder = self.dir.join(name);
        fs::create_dir_all(&folder).map_err(cannot("create", &folder))
    }

    pub(crate) fn delete(&self, name: &str) -> Result<(), Diagnostic> {
        let folder = self.dir.join(name);
        fs::remove_dir_all(&folder).map_err(cannot("remove", &folder))
    }
}
