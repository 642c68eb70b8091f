//! One installed provider binary: its schemas and its processes.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::OnceCell;
use trueup_diagnostic::Diagnostic;
use trueup_model::ProviderSource;

use crate::fault;
use crate::process::{Launcher, Process};
use crate::schemas::{self, Schemas};
use crate::wire::{self, Method};

/// A provider may take this many times its start timeout to return its schemas, because building
/// them is much slower than starting.
const SCHEMA_TIMEOUT_FACTOR: u32 = 5;

/// One installed binary, and the state that all of its configurations share.
pub(crate) struct Plugin {
    launcher: Arc<Launcher>,
    schemas: OnceCell<Result<Arc<Schemas>, Diagnostic>>,
    processes: Mutex<Processes>,
}

#[derive(Default)]
struct Processes {
    /// A process that was started ahead of time or to fetch schemas, and has no configuration yet.
    spare: Option<Arc<Process>>,
    last_taken: Weak<Process>,
}

impl Plugin {
    pub(crate) fn new(launcher: Launcher) -> Self {
        Self { launcher: Arc::new(launcher), schemas: OnceCell::new(), processes: Mutex::default() }
    }

    pub(crate) fn source(&self) -> &ProviderSource {
        &self.launcher.source
    }

    pub(crate) fn launcher(&self) -> &Launcher {
        &self.launcher
    }

    /// Returns a process that has never been configured.
    pub(crate) fn take_process(&self) -> Arc<Process> {
        let mut processes = self.processes.lock().unwrap_or_else(PoisonError::into_inner);
        let process = processes.spare.take().unwrap_or_else(|| self.launcher.launch());
        processes.last_taken = Arc::downgrade(&process);
        process
    }

    /// Returns a process that can be asked for schemas. Starts a spare one only if none is running.
    pub(crate) fn any_process(&self) -> Arc<Process> {
        let mut processes = self.processes.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = processes.last_taken.upgrade();
        taken.unwrap_or_else(|| {
            processes.spare.get_or_insert_with(|| self.launcher.launch()).clone()
        })
    }

    /// Loads the schemas from the cache, or else from the provider. Later calls get the same
    /// result.
    pub(crate) async fn schemas(&self) -> Result<Arc<Schemas>, Diagnostic> {
        let load = || async {
            match self.cache_file().and_then(|path| Schemas::open(&path, self.hash())) {
                Some(schemas) => Ok(Arc::new(schemas)),
                None => self.fetch_schemas().await,
            }
        };
        self.schemas.get_or_init(load).await.clone()
    }

    /// Asks the provider for its schemas, whatever the cache holds, and rewrites the cache.
    pub(crate) async fn fetch_schemas(&self) -> Result<Arc<Schemas>, Diagnostic> {
        let process = self.any_process();
        let limit = self.launcher.options.start_timeout * SCHEMA_TIMEOUT_FACTOR;
        let invalid = |reason: String| fault::invalid_schema(self.source(), reason);
        let packed = tokio::time::timeout(limit, self.ask_for_schemas(&process)).await;
        let packed = packed.map_err(|_| invalid(format!("it did not answer in {limit:?}")))??;
        if let Some(path) = self.cache_file() {
            // If the cache cannot be written, the next run only has to fetch the schemas again.
            _ = trueup_os::write_cache(&path, &packed);
        }
        Schemas::from_memory(packed).map(Arc::new).map_err(invalid)
    }

    async fn ask_for_schemas(&self, process: &Process) -> Result<Vec<u8>, Diagnostic> {
        let schemas: wire::SchemasResponse = process.call(Method::Schemas, ()).await?;
        process.mark_schemas_served();
        let identities: Option<wire::IdentitySchemasResponse> =
            process.call_if_implemented(Method::IdentitySchemas, ()).await?;
        let identities = identities.unwrap_or_default();
        let mut problems = schemas.diagnostics.iter().chain(&identities.diagnostics);
        if let Some(error) = problems.find(|problem| problem.is_error()) {
            let reason = format!("{}: {}", error.summary, error.detail.trim_end_matches('.'));
            return Err(fault::invalid_schema(self.source(), reason));
        }
        Ok(schemas::pack(self.hash(), process.protocol().await?, schemas, identities.schemas))
    }

    fn hash(&self) -> &str {
        self.launcher.binary.hash.as_deref().unwrap_or_default()
    }

    fn cache_file(&self) -> Option<PathBuf> {
        let hash = self.launcher.binary.hash.as_ref()?;
        let name = format!("{}-{}", self.source().name, hex::encode(hash));
        Some(self.launcher.options.cache_dir.join(schemas::FOLDER).join(name))
    }
}
