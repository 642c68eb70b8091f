//! Checks that a stack for which trueup has no state is really new.
//!
//! If the stack exists under Pulumi, a plan would create all of its resources a second time. The
//! check reads only local files and the environment, and never contacts a Pulumi backend.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use trueup_diagnostic::{Diagnostic, Span, did_you_mean, not_special};

use super::stack::DEFAULT_STACK;
use super::{Project, Stack, entries_of, env_var, pulumi_home};
use crate::Checkpoint;

const FILE_SCHEME: &str = "file://";

/// A place where the Pulumi CLI may keep this project's stacks.
struct PulumiBackend {
    /// `None` if the backend's URL is not known. A URL may hold a password, so it is never shown.
    url: Option<String>,
    /// A sentence that says how trueup found this backend, without its full stop.
    evidence: String,
    span: Option<Span>,
}

impl Stack {
    /// Fails unless this stack, which has no trueup state, is known to be new. `is_new` is the
    /// user's `-new-stack` flag. It settles any doubt, but does not override a checkpoint that has
    /// resources.
    pub(crate) fn ensure_new(&self, is_new: bool) -> Result<(), Diagnostic> {
        let backends = self.project.pulumi_backends();
        let checkpoints = self.checkpoints(&backends);
        let is_in_use = |file: &&PathBuf| {
            Checkpoint::read(file).map_or(true, |it| it.has_resources_of(&self.project.name))
        };
        if let Some(file) = checkpoints.iter().find(is_in_use) {
            return Err(self.not_imported(file));
        }
        if is_new {
            return Ok(());
        }
        if let Some(remote) = backends.iter().find(|it| it.folder(&self.project).is_none()) {
            return Err(self.maybe_elsewhere(remote));
        }
        if let Some(file) = entries_of(&self.project.dir).iter().find(|it| is_configuration(it)) {
            return Err(self.beside_configuration(file));
        }
        let known = self.project.stacks_in_folder();
        let is_first = known.is_empty() && self.name == DEFAULT_STACK;
        if is_first || known.contains(&self.name) || !checkpoints.is_empty() {
            return Ok(());
        }
        Err(self.unknown(&Vec::from_iter(known)))
    }

    /// The files in which Pulumi's file backend keeps a stack of this name.
    fn checkpoints(&self, backends: &[PulumiBackend]) -> Vec<PathBuf> {
        let project = &self.project;
        let roots = backends.iter().filter_map(|it| it.folder(project));
        let roots = roots.chain([project.dir.clone()]).chain(std::env::home_dir());
        let folders = roots.map(|root| root.join(".pulumi")).chain(pulumi_home());
        let folders =
            folders.map(|it| it.join("stacks")).flat_map(|it| [it.join(&project.name), it]);
        let files = folders.flat_map(|it| {
            ["", ".gz", ".zst"].map(|end| it.join(format!("{}.json{end}", self.name)))
        });
        files.filter(|file| file.is_file()).collect()
    }

    fn not_imported(&self, checkpoint: &Path) -> Diagnostic {
        let detail = format!(
            "Pulumi has a checkpoint of the stack {}, and trueup has no state for it. A plan would create everything again.",
            self.name
        );
        Diagnostic::error("Stack not imported", detail)
            .hint(format!("Run `trueup state import-pulumi {}`.", checkpoint.display()))
    }

    fn maybe_elsewhere(&self, backend: &PulumiBackend) -> Diagnostic {
        let name = &self.name;
        let detail = format!(
            "trueup has no state for the stack {name}. {}, and trueup neither reads nor writes Pulumi's remote backends. If the stack exists there, a plan would create everything again.",
            backend.evidence
        );
        let hint = format!(
            "If it exists, run `pulumi stack export --stack {name} --show-secrets --file stack.json`, and then `trueup state import-pulumi -stack={name} stack.json`. If it is new, pass -new-stack."
        );
        let problem = Diagnostic::error("Stack may exist in Pulumi's backend", detail);
        problem.at(backend.span).hiding_source().hint(hint)
    }

    fn beside_configuration(&self, file: &Path) -> Diagnostic {
        let detail = format!(
            "This folder holds both a Pulumi project and {}, and the stack {} has no trueup state. trueup would run the program, and ignore the configuration.",
            file.file_name().unwrap_or_default().display(),
            self.name
        );
        Diagnostic::error("Two projects in one folder", detail).hint(
            "To use the configuration, move the Pulumi project to a folder of its own. To run the program, pass -new-stack.",
        )
    }

    fn unknown(&self, known: &[String]) -> Diagnostic {
        let name = &self.name;
        let mut detail = format!("The stack {name} has no Pulumi.{name}.yaml and no trueup state.");
        if !known.is_empty() {
            detail += &format!(" The stacks in this folder are: {}.", known.join(", "));
        }
        let guess = did_you_mean(name, known.iter().map(String::as_str));
        let advice = "Choose a stack with -stack. To start a new one, pass -new-stack.";
        Diagnostic::error("Unknown stack", detail)
            .hint(guess.map_or(advice.into(), |guess| format!("{guess} {advice}")))
    }
}

impl Project {
    /// The backends that Pulumi may use. As in its CLI, `PULUMI_BACKEND_URL` takes precedence over
    /// the project's setting, and that over a login.
    fn pulumi_backends(&self) -> Vec<PulumiBackend> {
        let written = self.settings.get("backend").get("url");
        if let Some(url) = env_var("PULUMI_BACKEND_URL") {
            return vec![PulumiBackend::named("PULUMI_BACKEND_URL", &url.to_string_lossy())];
        }
        if let Some(url) = written.text().filter(|url| !url.is_empty()) {
            return vec![PulumiBackend {
                span: written.span,
                ..PulumiBackend::named("The project file", url)
            }];
        }
        let mut backends = logins();
        if backends.is_empty() && env_var("PULUMI_ACCESS_TOKEN").is_some() {
            backends
                .push(PulumiBackend::unnamed("PULUMI_ACCESS_TOKEN is set for Pulumi Cloud".into()));
        }
        backends
    }
}

fn is_configuration(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.strip_suffix(".json").unwrap_or(&name);
    !name.starts_with('.') && (stem.ends_with(".tf") || stem.ends_with(".tofu"))
}

/// The backends of all logins, since the stack may have been created under one that is not current.
fn logins() -> Vec<PulumiBackend> {
    let folder = env_var("PULUMI_CREDENTIALS_PATH").map(PathBuf::from).or_else(pulumi_home);
    let Some(path) = folder.map(|it| it.join("credentials.json")) else { return Vec::new() };
    let credentials = match not_special(&path).and_then(std::fs::read) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Vec::new(),
        Ok(bytes) if bytes.trim_ascii().is_empty() => return Vec::new(),
        read => read.ok().and_then(|bytes| serde_json::from_slice::<Json>(&bytes).ok()),
    };
    let Some(credentials) = credentials.filter(Json::is_object) else {
        let evidence = format!("The logins in {} cannot be read", path.display());
        return vec![PulumiBackend::unnamed(evidence)];
    };
    let lists =
        ["accounts", "accessTokens"].into_iter().filter_map(|it| credentials[it].as_object());
    let others = lists.flat_map(|list| list.keys().map(String::as_str));
    let urls = credentials["current"].as_str().into_iter().chain(others);
    let origin = format!("A login in {}", path.display());
    urls.filter(|url| !url.is_empty()).map(|url| PulumiBackend::named(&origin, url)).collect()
}

impl PulumiBackend {
    /// Describes a backend by the scheme of its URL alone, since the rest may hold a password.
    fn named(origin: &str, url: &str) -> Self {
        let scheme = url.split_once("://").map(|(scheme, _)| scheme);
        let evidence = match scheme.filter(|it| it.chars().all(|c| c.is_ascii_alphanumeric())) {
            Some("http" | "https") => format!("{origin} names Pulumi Cloud"),
            Some(scheme) => format!("{origin} names Pulumi's {scheme} backend"),
            None => format!("{origin} names a backend"),
        };
        Self { url: Some(url.into()), evidence, span: None }
    }

    fn unnamed(evidence: String) -> Self {
        Self { url: None, evidence, span: None }
    }

    /// The folder of a file backend, or `None` for any other backend.
    fn folder(&self, project: &Project) -> Option<PathBuf> {
        let path = self.url.as_ref()?.strip_prefix(FILE_SCHEME)?.split('?').next()?;
        Some(match path.strip_prefix('~') {
            Some(rest) => std::env::home_dir()?.join(rest.trim_start_matches('/')),
            None => project.dir.join(path),
        })
    }
}
