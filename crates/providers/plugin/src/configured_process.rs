//! The process that serves one provider configuration, such as `aws.west`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use trueup_diagnostic::Diagnostic;

use crate::background;
use crate::plugin::Plugin;
use crate::process::Process;
use crate::wire::{self, Message, Method};

/// The Terraform version that trueup reports. Providers check it before they use newer features,
/// and put it in their user agent.
const LANGUAGE_VERSION: &str = "1.11.0";
/// How long to wait for the answer to a stop request. A frozen provider must not keep the other
/// providers from being stopped, or the run from ending.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// A provider process, which is replaced if the configuration's settings change.
pub(crate) struct ConfiguredProcess {
    plugin: Arc<Plugin>,
    /// True if the provider works only after the process has been asked for its schemas.
    needs_schema_call: bool,
    process: Mutex<Arc<Process>>,
    settings: tokio::sync::Mutex<Option<SentSettings>>,
}

struct SentSettings {
    encoded: wire::DynamicValue,
    /// The errors that these settings caused, which are repeated if the same settings come again.
    errors: Result<Vec<wire::Diagnostic>, Diagnostic>,
}

impl ConfiguredProcess {
    pub(crate) fn start(plugin: Arc<Plugin>, needs_schema_call: bool) -> Arc<Self> {
        let process = Mutex::new(plugin.take_process());
        let configured =
            Arc::new(Self { plugin, needs_schema_call, process, settings: None.into() });
        let early = configured.clone();
        background::spawn(async move { _ = early.prepared().await });
        configured
    }

    pub(crate) async fn call<R: Message>(
        self: Arc<Self>,
        method: Method,
        request: impl Message,
    ) -> Result<R, Diagnostic> {
        self.prepared().await?.call(method, request).await
    }

    pub(crate) async fn stream<R: Message>(
        self: Arc<Self>,
        method: Method,
        request: impl Message,
        messages: UnboundedSender<R>,
    ) -> Result<(), Diagnostic> {
        self.prepared().await?.stream(method, request, messages).await
    }

    /// Configures the provider, unless it already has these settings. A process can be configured
    /// only once, so different settings need a new process. The old one ends after its last call.
    pub(crate) async fn configure(
        self: Arc<Self>,
        encoded: wire::DynamicValue,
    ) -> Result<Vec<wire::Diagnostic>, Diagnostic> {
        let mut settings = self.settings.lock().await;
        match &*settings {
            Some(current) if current.encoded == encoded => return current.errors.clone(),
            Some(_) => *self.process() = self.plugin.take_process(),
            None => {}
        }
        let request = wire::ConfigureRequest {
            terraform_version: LANGUAGE_VERSION.into(),
            config: Some(encoded.clone()),
            capabilities: wire::CAPABILITIES,
        };
        let response =
            self.clone().call::<wire::DiagnosticsResponse>(Method::Configure, request).await;
        let problems = response.map(|response| response.diagnostics);
        let mut errors = problems.clone();
        errors.iter_mut().for_each(|problems| problems.retain(wire::Diagnostic::is_error));
        *settings = Some(SentSettings { encoded, errors });
        problems
    }

    pub(crate) async fn stop(self: Arc<Self>) {
        let process = self.process().clone();
        // A failure is ignored. The provider then finishes its calls, or has already failed them.
        _ = tokio::time::timeout(STOP_TIMEOUT, process.call::<()>(Method::Stop, ())).await;
    }

    /// Returns the current process, once it is ready for calls.
    async fn prepared(&self) -> Result<Arc<Process>, Diagnostic> {
        let process = self.process().clone();
        if self.needs_schema_call {
            process.serve_schemas_once().await?;
        }
        Ok(process)
    }

    fn process(&self) -> MutexGuard<'_, Arc<Process>> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
