//! The `azurerm` backend: a state is a blob in Azure Blob Storage, and its lock is a lease on it.

mod journal;
mod lease;
mod schema;
mod state;

use std::sync::Arc;

use trueup_azure_client::Container;
use trueup_diagnostic::Diagnostic;
use trueup_store::{BackendError, BackendResult, RemoteBackend, StateClient, retrying};

use crate::Settings;
use journal::BlobJournal;
pub(crate) use schema::schema;
use state::BlobState;

/// Comes between the key and the name of a workspace other than the default one.
const WORKSPACE_MARK: &str = "env:";

struct AzureBackend {
    container: Arc<Container>,
    key: String,
    takes_snapshots: bool,
}

pub(crate) fn configure(settings: &Settings) -> Result<Arc<dyn RemoteBackend>, Diagnostic> {
    let key = settings.text("key").filter(|it| !matches!(*it, "." | ".."));
    let key = key.ok_or_else(|| settings.invalid("key", "must be the name of a blob"))?.into();
    let access = trueup_azure_client::Settings { values: &settings.values, env: settings.env };
    let container = Arc::new(retrying(|| Container::connect(&access).map_err(backend_error))?);
    Ok(Arc::new(AzureBackend { container, key, takes_snapshots: settings.flag("snapshot") }))
}

impl RemoteBackend for AzureBackend {
    fn state(&self, workspace: &str) -> Result<Arc<dyn StateClient>, Diagnostic> {
        if workspace.is_empty() || workspace.contains('/') {
            let detail =
                format!("{workspace:?} would name a blob that is not listed as a workspace.");
            return Err(Diagnostic::error("Invalid workspace name", detail));
        }
        let suffix = match workspace {
            "default" => String::new(),
            name => format!("{WORKSPACE_MARK}{name}"),
        };
        Ok(Arc::new(BlobState {
            container: self.container.clone(),
            blob: format!("{}{suffix}", self.key),
            takes_snapshots: self.takes_snapshots,
            own_lease: Default::default(),
            journal: BlobJournal::beside(&self.container, &self.key, &suffix),
        }))
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        self.container.list(&format!("{}{WORKSPACE_MARK}", self.key)).map_err(backend_error)
    }
}

fn backend_error(error: trueup_azure_client::Error) -> BackendError {
    BackendError { diagnostic: error.diagnostic, is_transient: error.is_transient }
}
