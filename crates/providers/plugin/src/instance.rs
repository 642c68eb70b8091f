use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use trueup_diagnostic::Diagnostic;

use crate::background;
use crate::plugin::Plugin;
use crate::process::Process;
use crate::wire::{self, Message, Method};

/// The language level, which providers check features against and put in their user agent.
const LANGUAGE_VERSION: &str = "1.11.0";
/// A frozen provider must not keep the others from being asked, nor the run from ending.
const TIME_TO_HEAR_STOP: Duration = Duration::from_secs(1);

/// The process that serves one provider configuration.
pub(crate) struct Instance {
    plugin: Arc<Plugin>,
    /// The provider works only once it has been asked for its schemas.
    needs_schema_call: bool,
    process: Mutex<Arc<Process>>,
    settings: tokio::sync::Mutex<Option<Settings>>,
}

struct Settings {
    encoded: wire::DynamicValue,
    /// What the provider said if it refused them.
    refusal: Result<Vec<wire::Diagnostic>, Diagnostic>,
}

impl Instance {
    pub(crate) fn start(plugin: Arc<Plugin>, needs_schema_call: bool) -> Arc<Self> {
        let process = Mutex::new(plugin.take_process());
        let instance = Arc::new(Self { plugin, needs_schema_call, process, settings: None.into() });
        let early = instance.clone();
        background::spawn(async move { _ = early.prepared().await });
        instance
    }

    pub(crate) async fn call<R: Message>(
        self: Arc<Self>,
        call: Method,
        request: impl Message,
    ) -> Result<R, Diagnostic> {
        self.prepared().await?.call(call, request).await
    }

    /// A process can be configured only once, so other settings need another process. The old one
    /// ends when its calls have.
    pub(crate) async fn configure(
        self: Arc<Self>,
        encoded: wire::DynamicValue,
    ) -> Result<Vec<wire::Diagnostic>, Diagnostic> {
        let mut settings = self.settings.lock().await;
        match &*settings {
            Some(current) if current.encoded == encoded => return current.refusal.clone(),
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
        let mut refusal = problems.clone();
        refusal.iter_mut().for_each(|problems| problems.retain(wire::Diagnostic::is_error));
        *settings = Some(Settings { encoded, refusal });
        problems
    }

    pub(crate) async fn stop(self: Arc<Self>) {
        let process = self.process().clone();
        // A provider that cannot stop early finishes its calls, or has already failed them.
        _ = tokio::time::timeout(TIME_TO_HEAR_STOP, process.call::<()>(Method::Stop, ())).await;
    }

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
