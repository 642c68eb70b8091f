//! One provider process, from its launch to its end.

mod connection;
mod deadline;
mod output;
mod spawn;
mod supervisor;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{OnceCell, watch};
use tonic::{Code, Status};
use trueup_diagnostic::Diagnostic;
use trueup_model::ProviderSource;

use self::connection::Connection;
use crate::options::{Binary, Options};
use crate::secrets::Secrets;
use crate::wire::{Message, Method, Protocol};
use crate::{background, fault};

/// How long a failed call waits to see whether the process has crashed. A dying process drops its
/// connection shortly before its exit status and panic message are available.
const CRASH_DETECTION_TIME: Duration = Duration::from_secs(1);

/// Everything that is needed to start a provider binary.
pub(crate) struct Launcher {
    pub(crate) source: ProviderSource,
    pub(crate) binary: Binary,
    pub(crate) options: Options,
    /// Becomes true when all processes must end.
    pub(crate) closing: watch::Sender<bool>,
    /// Shared by all providers, since a secret that one provider returns may be sent to another.
    pub(crate) secrets: Arc<Secrets>,
}

/// A handle to a provider process. Dropping it ends the process. Its calls must run on the
/// background thread.
pub(crate) struct Process {
    launcher: Arc<Launcher>,
    state: watch::Receiver<State>,
    /// Set by the first call that times out. Later calls fail with it at once, since otherwise each
    /// of a thousand resources would wait for its own timeout.
    timeout_error: OnceCell<Diagnostic>,
    schemas_served: OnceCell<()>,
}

enum State {
    Starting,
    Serving(Connection),
    /// The process has ended, and calls fail with this error.
    Ended(Diagnostic),
}

impl Launcher {
    /// Starts a process in the background, and returns without waiting for it.
    pub(crate) fn launch(self: &Arc<Self>) -> Arc<Process> {
        let (publish, state) = watch::channel(State::Starting);
        background::spawn(supervisor::supervise(self.clone(), publish, self.closing.subscribe()));
        let (timeout_error, schemas_served) = Default::default();
        Arc::new(Process { launcher: self.clone(), state, timeout_error, schemas_served })
    }
}

impl Process {
    pub(crate) async fn protocol(&self) -> Result<Protocol, Diagnostic> {
        Ok(self.connection().await?.protocol)
    }

    pub(crate) async fn call<R: Message>(
        &self,
        method: Method,
        request: impl Message,
    ) -> Result<R, Diagnostic> {
        let name = method.name(self.protocol().await?);
        self.call_if_implemented(method, request).await?.ok_or_else(|| self.not_implemented(name))
    }

    /// Calls a method that answers with a stream, and returns once the stream has ended.
    pub(crate) async fn stream<R: Message>(
        &self,
        method: Method,
        request: impl Message,
        messages: UnboundedSender<R>,
    ) -> Result<(), Diagnostic> {
        let name = method.name(self.protocol().await?);
        let ended = self.supervise(method, |it| it.stream(method, request, messages)).await?;
        ended.ok_or_else(|| self.not_implemented(name))
    }

    fn not_implemented(&self, method: &str) -> Diagnostic {
        let predicate = format!("does not implement {method}.");
        fault::blame(&self.launcher.source, "Provider call failed", predicate)
            .hint("A newer version of the provider may implement it.")
    }

    /// Returns `None` if the provider does not implement the method.
    pub(crate) async fn call_if_implemented<R: Message>(
        &self,
        method: Method,
        request: impl Message,
    ) -> Result<Option<R>, Diagnostic> {
        self.supervise(method, |connection| connection.call(method, request)).await
    }

    /// Makes a call, and gives it up if the process ends or the method's deadline passes. Returns
    /// `None` if the provider does not implement the method.
    async fn supervise<R, F: Future<Output = Result<R, Status>>>(
        &self,
        method: Method,
        call: impl FnOnce(Connection) -> F,
    ) -> Result<Option<R>, Diagnostic> {
        let connection = self.connection().await?;
        let name = method.name(connection.protocol);
        let limit = deadline::of(method, &self.launcher);
        // After a timeout, still try to close the ephemeral resources that are open.
        if let (Some(_), Some(reason)) = (limit, self.timeout_error.get())
            && !matches!(method, Method::CloseEphemeral)
        {
            return Err(reason.clone());
        }
        let response = tokio::select! {
            biased;
            response = call(connection) => response,
            reason = self.ended() => return Err(reason),
            () = tokio::time::sleep(limit.unwrap_or_default()), if limit.is_some() => {
                let reason = deadline::missed(&self.launcher, name, limit.unwrap_or_default());
                _ = self.timeout_error.set(reason.clone());
                return Err(reason);
            }
        };
        match response {
            Ok(response) => Ok(Some(response)),
            Err(status) if status.code() == Code::Unimplemented => Ok(None),
            Err(status) => Err(self.explain_failure(name, status.message()).await),
        }
    }

    /// Asks the process for its schemas and discards them, unless it has been asked before.
    pub(crate) async fn serve_schemas_once(&self) -> Result<(), Diagnostic> {
        self.schemas_served.get_or_try_init(|| self.call(Method::Schemas, ())).await.copied()
    }

    pub(crate) fn mark_schemas_served(&self) {
        _ = self.schemas_served.set(());
    }

    /// Returns the crash that made a call fail, or else the error that gRPC gave.
    async fn explain_failure(&self, method: &str, message: &str) -> Diagnostic {
        tokio::time::timeout(CRASH_DETECTION_TIME, self.ended()).await.unwrap_or_else(|_| {
            let message = self.launcher.secrets.hide(message);
            let predicate = format!("failed to answer {method}: {message}");
            fault::blame(&self.launcher.source, "Provider call failed", predicate)
        })
    }

    async fn connection(&self) -> Result<Connection, Diagnostic> {
        self.wait_for(|state| match state {
            State::Starting => None,
            State::Serving(connection) => Some(Ok(connection.clone())),
            State::Ended(reason) => Some(Err(reason.clone())),
        })
        .await
    }

    async fn ended(&self) -> Diagnostic {
        self.wait_for(|state| if let State::Ended(why) = state { Some(why.clone()) } else { None })
            .await
    }

    /// Waits for the first state that `pick` accepts. It must accept `Ended`, which is always the
    /// last.
    async fn wait_for<T>(&self, pick: impl Fn(&State) -> Option<T>) -> T {
        let mut state = self.state.clone();
        loop {
            if let Some(picked) = pick(&state.borrow_and_update()) {
                return picked;
            }
            state.changed().await.expect("the supervisor announces the end before it leaves");
        }
    }
}
