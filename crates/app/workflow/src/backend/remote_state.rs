//! Reads the outputs of other projects, for `terraform_remote_state` and Pulumi stack references.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use trueup_builtin_provider::{StateLocation, StateReader};
use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_encryption::Encryption;
use trueup_model::state::State;
use trueup_model::{InstanceAddress, Output};
use trueup_pulumi_host::{Stack, Stacks};
use trueup_store::{Cipher, off_thread};
use trueup_value::Str;

use super::declared::BackendBlock;
use super::record::InitRecord;
use super::settings::{Settings, SettingsBuilder};
use super::workspaces::{ProjectHome, Workspaces};
use crate::Result;
use crate::context::{Context, valid_workspace};
use crate::system::is_same_path;

/// Reads other projects' states without locking them.
pub(crate) struct RemoteStateReader {
    own_project: ProjectHome,
    sources: Sources,
    /// An error in the encryption settings is reported only if another state is read.
    encryption: Result<Rc<Encryption>>,
}

impl RemoteStateReader {
    pub(crate) fn new(context: &Context) -> Self {
        let (own_project, sources) = (ProjectHome::working_dir(context), context.sources.clone());
        Self { own_project, sources, encryption: context.encryption() }
    }

    /// The cipher that is configured for the data source `reader`, or the default one for remote
    /// states if `reader` is `None`.
    fn cipher(
        &self,
        reader: Option<&InstanceAddress>,
    ) -> Result<Option<Arc<dyn Cipher>>, Diagnostic> {
        let encryption = self.encryption.as_ref().map_err(|problems| problems[0].clone())?;
        let address = reader.map(ToString::to_string).unwrap_or_default();
        let name = address.replacen("data.terraform_remote_state.", "", 1);
        let cipher = encryption.remote_state(name.strip_prefix("module.").unwrap_or(&name))?;
        Ok(cipher.map(|it| Arc::new(it) as _))
    }

    /// The backend settings of another Pulumi project. If its directory was initialized, they
    /// include what `-backend-config` added there.
    fn settings_of_stacks(&self, home: &ProjectHome) -> Result<Settings, Diagnostic> {
        let first = |problems: Diagnostics| problems[0].clone();
        let Some(block) = BackendBlock::of_stacks(&home.dir, &self.sources).map_err(first)? else {
            return Ok(Settings::default());
        };
        match InitRecord::read(&home.data_dir)? {
            Some(record) if record.matches(&block)? => Ok(record.settings),
            _ => block.builder.settings(),
        }
    }
}

#[async_trait(?Send)]
impl StateReader for RemoteStateReader {
    fn check(&self, location: &StateLocation) -> Result<(), Diagnostic> {
        builder(location).map(drop)
    }

    async fn outputs(&self, wanted: &StateLocation) -> Result<BTreeMap<Str, Output>, Diagnostic> {
        let settings = builder(wanted)?.settings()?;
        let cipher = self.cipher(wanted.reader.as_ref())?;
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

impl Stacks for RemoteStateReader {
    fn outputs(&self, stack: &Stack) -> Result<Option<BTreeMap<Str, Output>>, Diagnostic> {
        let dir = stack.project.dir();
        let mut home = ProjectHome { stacks: Some(Vec::new()), ..self.own_project.clone() };
        if !is_same_path(dir, Path::new(".")) {
            (home.dir, home.data_dir) = (dir.into(), dir.join(".terraform"));
        }
        let all = Workspaces::connect(self.settings_of_stacks(&home)?, home)?;
        let loaded = all.backend(&stack.name)?.location.encrypted(self.cipher(None)?).read()?;
        let only_outputs = State { outputs: loaded.state.outputs, ..State::default() };
        let opened = stack.secrets.decrypt_state(only_outputs)?;
        Ok(loaded.snapshot_id.exists().then_some(opened.outputs))
    }
}

fn builder(location: &StateLocation) -> Result<SettingsBuilder, Diagnostic> {
    let mut builder = SettingsBuilder::new(&location.backend)?;
    for (name, value) in &location.config {
        builder.set(name, value)?;
    }
    Ok(builder)
}
