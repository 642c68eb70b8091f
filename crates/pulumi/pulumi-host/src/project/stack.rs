//! Chooses a stack, and finds its files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use trueup_diagnostic::Diagnostic;
use trueup_yaml::Node;

use super::yaml;
use super::{EXTENSIONS, Project, entries_of, pulumi_home};
use crate::SecretsManager;

pub(super) const DEFAULT_STACK: &str = "dev";
/// The folder in which OpenTofu keeps the local state of each workspace. A stack is a workspace.
const STATES: &str = "terraform.tfstate.d";
/// The organisation name that Pulumi uses for a stack that belongs to none.
const NO_ORGANIZATION: &str = "organization";

/// One stack of a project, with the settings in its `Pulumi.NAME.yaml`.
#[derive(Clone)]
pub struct Stack {
    pub project: Project,
    pub name: String,
    pub secrets: Rc<SecretsManager>,
    pub(crate) organization: String,
    pub(super) settings: Node,
}

impl Project {
    /// Opens the `given` stack. Without one, it opens the selected stack, or else the project's
    /// only stack, or else `dev`.
    pub fn stack(self, given: Option<&str>) -> Result<Stack, Diagnostic> {
        let chosen =
            given.map(String::from).or_else(|| self.selected()).or_else(|| self.only_stack());
        let chosen = chosen.unwrap_or_else(|| DEFAULT_STACK.into());
        let (organization, name) = match chosen.split('/').collect::<Vec<_>>()[..] {
            [name] => (NO_ORGANIZATION, name),
            [organization, name] => (organization, name),
            [organization, project, name] if project == self.name => (organization, name),
            _ => ("", ""),
        };
        // The name is used as a folder name, so it must not be able to leave the project.
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !is_plain || name.trim_matches('.').is_empty() {
            let detail = format!("{chosen:?} is not the name of a stack of {}.", self.name);
            return Err(Diagnostic::error("Invalid stack name", detail)
                .hint("Use letters, digits, dashes, underscores and dots."));
        }
        let mut files =
            EXTENSIONS.iter().map(|it| self.config_dir().join(format!("Pulumi.{name}.{it}")));
        let file = files.find(|file| file.exists());
        let settings = file.map_or(Ok(Node::NULL), |file| yaml::read(&file, &self.sources))?;
        let secrets =
            SecretsManager::new(settings.get("encryptionsalt").text().map(String::from)).into();
        Ok(Stack {
            name: name.into(),
            organization: organization.into(),
            secrets,
            settings,
            project: self,
        })
    }

    fn config_dir(&self) -> PathBuf {
        self.settings.get("stackConfigDir").text().map_or(self.dir.clone(), |it| self.dir.join(it))
    }

    /// The stack that `PULUMI_STACK` names, or that `pulumi stack select` has recorded.
    fn selected(&self) -> Option<String> {
        std::env::var("PULUMI_STACK").ok().filter(|name| !name.is_empty()).or_else(|| {
            let path = std::path::absolute(&self.file).ok()?;
            let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, path.as_os_str().as_encoded_bytes());
            let name = format!("workspaces/{}-{}-workspace.json", self.name, hex::encode(hash));
            let text = std::fs::read(pulumi_home()?.join(name)).ok()?;
            let workspace: serde_json::Value = serde_json::from_slice(&text).ok()?;
            workspace["stack"].as_str().filter(|name| !name.is_empty()).map(String::from)
        })
    }

    fn only_stack(&self) -> Option<String> {
        let mut all = self.stacks_in_folder();
        all.pop_first().filter(|_| all.is_empty())
    }

    pub(super) fn stacks_in_folder(&self) -> BTreeSet<String> {
        let file_name = |path: PathBuf| path.file_name()?.to_str().map(String::from);
        let configured =
            entries_of(&self.config_dir()).into_iter().filter_map(file_name).filter_map(|name| {
                let (stack, extension) = name.strip_prefix("Pulumi.")?.rsplit_once('.')?;
                EXTENSIONS.contains(&extension).then(|| stack.to_owned())
            });
        let states = entries_of(&self.dir.join(STATES)).into_iter();
        let applied = states.filter(|it| holds_state(it));
        configured.chain(applied.filter_map(file_name)).collect()
    }
}

impl Stack {
    /// The names of this stack, and of every other stack that has a settings file or has had local
    /// state.
    pub fn known_names(&self) -> Vec<String> {
        let mut all = self.project.stacks_in_folder();
        all.insert(self.name.clone());
        all.into_iter().collect()
    }

    /// Finds the stack that a stack reference names, in this project or in a project in a nearby
    /// folder.
    pub(crate) fn referenced(&self, name: &str) -> Result<Option<Stack>, Diagnostic> {
        let parts: Vec<&str> = name.rsplit('/').collect();
        let (stack, project) = match parts[..] {
            [stack, project, _] if project != self.project.name => (stack, project),
            _ => return self.project.clone().stack(Some(parts[0])).map(Some),
        };
        let (dir, sources) = (&self.project.dir, &self.project.sources);
        let nearby =
            entries_of(&dir.join("..")).into_iter().chain(entries_of(dir)).chain([dir.join("..")]);
        let mut projects = nearby.filter_map(|dir| Project::find(&dir, sources).ok()?);
        projects.find(|it| it.name == project).map(|it| it.stack(Some(stack))).transpose()
    }

    pub(crate) fn urn(&self, urn: &crate::urn::Urn) -> String {
        urn.text(&self.project.name, &self.name)
    }
}

/// Whether a workspace's folder has or had a state. An empty state file does not count, since
/// taking the lock creates one. A backup does, since it remains when the state moves to a backend.
fn holds_state(folder: &Path) -> bool {
    let has_content = |name: &&str| folder.join(name).metadata().is_ok_and(|it| it.len() > 0);
    ["terraform.tfstate", "terraform.tfstate.backup"].iter().any(has_content)
}
