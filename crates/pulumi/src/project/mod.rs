//! A folder with a `Pulumi.yaml`.

mod config;
mod sources;
mod stack;
mod yaml;

use std::path::{Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Sources};

use crate::unsupported;
pub(crate) use config::Config;
pub use stack::Stack;
use yaml::Node;
pub(crate) use yaml::line_span;

const EXTENSIONS: [&str; 2] = ["yaml", "yml"];
/// Settings that would change what runs, in ways that trueup does not follow.
const UNSUPPORTED: [&str; 2] = ["packages", "plugins"];

#[derive(Clone)]
pub struct Project {
    pub name: String,
    /// As it was given, so that messages show short paths.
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

    /// `None` if the folder holds no project.
    pub fn find(dir: &Path, sources: &Sources) -> Result<Option<Self>, Diagnostic> {
        let Some(file) = Self::file_in(dir) else { return Ok(None) };
        let settings = Node::read(&file, sources)?;
        let name =
            settings.get("name").text().filter(|name| !name.contains(':')).ok_or_else(|| {
                Diagnostic::error(
                    "Invalid Pulumi project",
                    format!("{} has no valid name.", file.display()),
                )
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

    /// Refuses what trueup cannot run.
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
        let url = self.settings.get("backend").get("url");
        match url.text().filter(|it| !it.starts_with("file://")) {
            None => Ok(()),
            Some(text) => {
                let scheme = text.split(':').next().unwrap_or_default();
                let hint = "Run `pulumi stack export`, remove `backend`, then run `trueup state import-pulumi`.";
                let problem = unsupported(format!("Pulumi's {scheme} backend"));
                Err(problem.at(url.span).hiding_source().hint(hint))
            }
        }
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

    /// The folders in which Pulumi's own file backend may keep this project's stacks.
    pub(crate) fn pulumi_folders(&self) -> Vec<PathBuf> {
        let urls = [
            self.settings.get("backend").get("url").text().map(String::from),
            std::env::var("PULUMI_BACKEND_URL").ok(),
        ];
        let roots = urls.into_iter().flatten().filter_map(|url| {
            let path = url.strip_prefix("file://")?.split('?').next()?;
            Some(match path.strip_prefix('~') {
                Some(rest) => std::env::home_dir()?.join(rest.trim_start_matches('/')),
                None => self.dir.join(path),
            })
        });
        roots
            .chain([self.dir.clone()])
            .map(|root| root.join(".pulumi"))
            .chain(pulumi_home())
            .collect()
    }
}

fn pulumi_home() -> Option<PathBuf> {
    let chosen = std::env::var_os("PULUMI_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(std::env::home_dir()?.join(".pulumi")))
}

fn entries_of(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
