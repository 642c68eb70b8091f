//! The states of other projects, for `terraform_remote_state` and stack references.

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use trueup_builtin_provider::{StateLocation, StateReader};
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_model::Output;
use trueup_model::state::State;
use trueup_pulumi_host::{Stack, Stacks};
use trueup_store::off_thread;
use trueup_value::Str;

use super::Workspaces;
use super::ciphers::ForRemoteStates;
use super::declared::Block;
use super::record::Record;
use super::settings::{Draft, Settings};
use super::workspaces::Home;
use crate::context::{Context, valid_workspace};
use crate::system::is_same_path;

/// Reads them without their locks.
pub(crate) struct OtherStates {
    own_project: Home,
    sources: Sources,
    ciphers: ForRemoteStates,
}

impl OtherStates {
    pub(crate) fn new(context: &Context) -> Self {
        let (own_project, sources) = (Home::working_dir(context), context.sources.clone());
        Self { own_project, sources, ciphers: ForRemoteStates::new(context) }
    }

    /// Those that the project's own directory was initialised with, if it was.
    fn settings_of_stacks(&self, home: &Home) -> Result<Settings, Diagnostic> {
        let first = |problems: Diagnostics| problems[0].clone();
        let Some(block) = Block::of_stacks(&home.dir, &self.sources).map_err(first)? else {
            return Ok(Settings::default());
        };
        match Record::read(&home.data_dir)? {
            Some(record) if record.is_of(&block)? => Ok(record.settings),
            _ => block.draft.settings(),
        }
    }
}

#[async_trait(?Send)]
impl StateReader for OtherStates {
    fn check(&self, location: &StateLocation) -> Result<(), Diagnostic> {
        draft(location).map(drop)
    }

    async fn outputs(&self, wanted: &StateLocation) -> Result<BTreeMap<Str, Output>, Diagnostic> {
        let settings = draft(wanted)?.settings()?;
        let cipher = self.ciphers.of(wanted.reader.as_ref())?;
        let home = self.own_project.clone();
        let workspace = valid_workspace(&wanted.workspace)?.to_owned();
        off_thread(move || {
            let location = Workspaces::connect(settings, home)?.backend(&workspace)?.location;
            let loaded = location.clone().encrypted(cipher).read()?;
            loaded.snapshot_id.exists().then_some(loaded.state.outputs).ok_or_else(|| {
                let detail = format!("No stored state was found at {location}.");
                Diagnostic::error("Unable to find remote state", detail)
                    .hint("Check config and workspace, or apply the other configuration first.")
            })
        })
        .await
    }
}

impl Stacks for OtherStates {
    fn outputs(&self, stack: &Stack) -> Result<Option<BTreeMap<Str, Output>>, Diagnostic> {
        let dir = stack.project.dir();
        let mut home = Home { stacks: Some(Vec::new()), ..self.own_project.clone() };
        if !is_same_path(dir, Path::new(".")) {
            (home.dir, home.data_dir) = (dir.into(), dir.join(".terraform"));
        }
        let all = Workspaces::connect(self.settings_of_stacks(&home)?, home)?;
        let loaded = all.backend(&stack.name)?.location.encrypted(self.ciphers.of(None)?).read()?;
        let opened = stack
            .secrets
            .decrypt_state(State { outputs: loaded.state.outputs, ..State::default() })?;
        Ok(loaded.snapshot_id.exists().then_some(opened.outputs))
    }
}

fn draft(location: &StateLocation) -> Result<Draft, Diagnostic> {
    let mut draft = Draft::new(&location.backend)?;
    for (name, value) in &location.config {
        draft.set(name, value)?;
    }
    Ok(draft)
}
