//! The `gcs` backend: a workspace's state is `PREFIX/NAME.tfstate` in a bucket of Google Cloud
//! Storage, and its lock is `PREFIX/NAME.tflock`.

mod access;
mod journal;
mod lock;
mod schema;
mod state;

use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_google_client::{Bucket, Encryption};
use trueup_store::{BackendError, BackendResult, RemoteBackend, StateClient};

use crate::Settings;
use crate::object_names::cleaned;
pub(crate) use schema::schema;
use state::GcsState;

const STATE_SUFFIX: &str = ".tfstate";
const LOCK_SUFFIX: &str = ".tflock";

struct GcsBackend {
    /// It is empty or ends in a slash.
    prefix: String,
    storage: Arc<Storage>,
}

/// What all workspaces share.
struct Storage {
    bucket: Bucket,
    /// It applies to states and journals, and not to locks.
    encryption: Encryption,
}

pub(crate) fn configure(settings: &Settings) -> Result<Arc<dyn RemoteBackend>, Diagnostic> {
    let name = settings.text("bucket");
    let name = name.ok_or_else(|| settings.invalid("bucket", "must not be empty"))?;
    let mut prefix = cleaned(settings.text("prefix").unwrap_or_default());
    if !prefix.is_empty() {
        prefix.push('/');
    }
    let encryption = access::encryption(settings)?;
    let bucket = Bucket::new(name, access::client_settings(settings)?, settings.env)?;
    Ok(Arc::new(GcsBackend { prefix, storage: Arc::new(Storage { bucket, encryption }) }))
}

impl RemoteBackend for GcsBackend {
    fn state(&self, workspace: &str) -> Result<Arc<dyn StateClient>, Diagnostic> {
        if workspace.is_empty() || workspace.contains('/') {
            let detail = format!("{workspace:?} does not name an object directly in the prefix.");
            return Err(Diagnostic::error("Invalid workspace name", detail));
        }
        let [object, lock_object] =
            [STATE_SUFFIX, LOCK_SUFFIX].map(|it| format!("{}{workspace}{it}", self.prefix));
        Ok(Arc::new(GcsState { storage: self.storage.clone(), object, lock_object }))
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        let objects = self.storage.bucket.list_folder(&self.prefix).map_err(backend_error)?;
        let names = objects
            .iter()
            .filter_map(|object| object.strip_prefix(&self.prefix)?.strip_suffix(STATE_SUFFIX));
        Ok(names.filter(|it| !matches!(*it, "" | "default")).map(String::from).collect())
    }
}

fn backend_error(error: trueup_google_client::Error) -> BackendError {
    BackendError { diagnostic: error.diagnostic, is_transient: error.is_transient }
}
