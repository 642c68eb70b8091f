//! A Pulumi project, which is a folder with a `Pulumi.yaml`, and its stacks.

mod config;
mod new_stack;
mod sources;
mod stack;
mod yaml;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Sources};

use crate::errors::unsupported;
pub(crate) use config::Config;
pub use stack::Stack;
use trueup_yaml::Node;
pub(crate) use trueup_yaml::line_span;

const EXTENSIONS: [&str; 2] = ["yaml", "yml"];
/// Project settings that change what runs, in ways that trueup does not implement.
const UNSUPPORTED: [&str; 2] = ["packages", "plugins"];

/// A Pulumi project and the settings in its `Pulumi.yaml`.
#[derive(Clone)]
pub struct Project {
    pub name: String,
    /// The folder as the caller gave it, and not made absolute, so that messages show short paths.
    pub(crate) dir: PathBuf,
    file: PathBuf,
    settings: Node,
    pub(crate) sources: Sources,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runtime {
    Node,
    Python,
    Go,
}

impl Project {
    pub fn is_in(dir: &Path) -> bool {
        Self::file_in(dir).is_some()
    }

    fn file_in(dir: &Path) -> Option<PathBuf> {
        EXTENSIONS.iter().map(|it| dir.join(format!("Pulumi.{it}"))).find(|it| it.exists())
    }

    /// Reads the project in `dir`. Returns `None` if the folder holds no project.
    pub fn find(dir: &Path, sources: &Sources) -> Result<Option<Self>, Diagnostic> {
        let Some(file) = Self::file_in(dir) else { return Ok(None) };
        let settings = yaml::read(&file, sources)?;
        let name =
            settings.get("name").text().filter(|name| !name.contains(':')).ok_or_else(|| {
                let detail = format!("{} has no valid name.", file.display());
                Diagnostic::error("Invalid Pulumi project", detail)
                    .at(settings.get("name").span)
                    .hint("Add a line such as `name: my-project`.")
            })?;
        Ok(Some(Self {
            name: name.into(),
            dir: dir.into(),
            file,
            settings,
            sources: sources.clone(),
        }))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Fails if the project uses a runtime or a setting that trueup does not support.
    pub fn check(&self) -> Result<(), Diagnostic> {
        self.runtime()?;
        let mut refused = UNSUPPORTED.iter().map(|key| (key, self.settings.get(key)));
        if let Some((key, node)) = refused.find(|(_, node)| !node.is_null()) {
            return Err(unsupported(format!("the project setting {key:?}")).at(node.span));
        }
        let checker = self.settings.get("runtime").get("options").get("typechecker");
        if !checker.is_null() {
            let hint = "Remove it, and run the type checker before trueup.";
            return Err(unsupported("the runtime option \"typechecker\"")
                .at(checker.span)
                .hint(hint));
        }
        Ok(())
    }

    pub(crate) fn runtime(&self) -> Result<Runtime, Diagnostic> {
        let node = self.settings.get("runtime");
        match node.text().or(node.get("name").text()) {
            Some("nodejs") => Ok(Runtime::Node),
            Some("python") => Ok(Runtime::Python),
            Some("go") => Ok(Runtime::Go),
            Some(other) => Err(unsupported(format!("the Pulumi runtime {other:?}")).at(node.span)),
            None => {
                Err(Diagnostic::error("Invalid Pulumi project", "The project names no runtime.")
                    .at(node.span.or(self.settings.span))
                    .hint("Set `runtime` to nodejs, python or go."))
            }
        }
    }

    /// Returns a setting under `runtime.options`.
    pub(crate) fn option(&self, name: &str) -> Option<&str> {
        self.settings.get("runtime").get("options").get(name).text()
    }

    /// The folder that the program runs in, and its entry point there.
    pub(crate) fn entry(&self) -> (PathBuf, PathBuf) {
        let main = self.dir.join(self.settings.get("main").text().unwrap_or("."));
        let main = std::path::absolute(&main).unwrap_or(main);
        match main.parent().zip(main.file_name()).filter(|_| !main.is_dir()) {
            Some((dir, name)) => (dir.into(), name.into()),
            None => (main, ".".into()),
        }
    }
}

/// Returns an environment variable, if it is set and not empty.
fn env_var(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|it| !it.is_empty())
}

fn pulumi_home() -> Option<PathBuf> {
    let chosen = env_var("PULUMI_HOME").map(PathBuf::from);
    chosen.or_else(|| Some(std::env::home_dir()?.join(".pulumi")))
}

/// Lists a folder in sorted order. A folder that cannot be read counts as empty.
fn entries_of(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
