//! One provider process, from its launch to its end.

mod connection;
mod deadline;
mod output;
mod spawn;
mod supervisor;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, watch};
use tonic::Code;
use trueup_diagnostic::Diagnostic;
use trueup_model::ProviderSource;

use self::connection::Connection;
use crate::options::{Binary, Options};
use crate::secrets::Secrets;
use crate::wire::{Message, Method, Protocol};
use crate::{background, fault};

/// A dying process drops its connection a moment before its end and last words are known.
const TIME_TO_NOTICE_A_CRASH: Duration = Duration::from_secs(1);

/// All that it takes to start a binary.
pub(crate) struct Launcher {
    pub(crate) source: ProviderSource,
    pub(crate) binary: Binary,
    pub(crate) options: Options,
    /// Turns true when all processes are to end.
    pub(crate) closing: watch::Sender<bool>,
    /// Shared by all providers, since one's secret may reach another.
    pub(crate) secrets: Arc<Secrets>,
}

/// Dropping this ends the process. Its calls must run on the background thread.
pub(crate) struct Process {
    launcher: Arc<Launcher>,
    state: watch::Receiver<State>,
    /// Set by the first call to miss its deadline, or each of a thousand would wait in its turn.
    stuck: OnceCell<Diagnostic>,
    schemas_served: OnceCell<()>,
}

enum State {
    Starting,
    Serving(Connection),
    /// With what to tell whoever still calls.
    Ended(Diagnostic),
}

impl Launcher {
    /// Returns at once.
    pub(crate) fn launch(self: &Arc<Self>) -> Arc<Process> {
        let (publish, state) = watch::channel(State::Starting);
        background::spawn(supervisor::supervise(self.clone(), publish, self.closing.subscribe()));
        let (stuck, schemas_served) = Default::default();
        Arc::new(Process { launcher: self.clone(), state, stuck, schemas_served })
    }
}

impl Process {
    pub(crate) async fn protocol(&self) -> Result<Protocol, Diagnostic> {
        Ok(self.connection().await?.protocol)
    }

    pub(crate) async fn call<R: Message>(
        &self,
        call: Method,
        request: impl Message,
    ) -> Result<R, Diagnostic> {
        let name = call.name(self.protocol().await?);
        self.call_if_implemented(call, request).await?.ok_or_else(|| {
            fault::blame(
                &self.launcher.source,
                "Provider call failed",
                format!("does not implement {name}."),
            )
            .hint("A newer version of the provider may.")
        })
    }

    pub(crate) async fn call_if_implemented<R: Message>(
        &self,
        call: Method,
        request: impl Message,
    ) -> Result<Option<R>, Diagnostic> {
        let connection = self.connection().await?;
        let name = call.name(connection.protocol);
        let limit = deadline::of(call, &self.launcher);
        // What is open is still closed.
        if let (Some(_), Some(reason)) = (limit, self.stuck.get())
            && !matches!(call, Method::CloseEphemeral)
        {
            return Err(reason.clone());
        }
        let response = tokio::select! {
            biased;
            response = connection.call(call, request) => response,
            reason = self.ended() => return Err(reason),
            () = tokio::time::sleep(limit.unwrap_or_default()), if limit.is_some() => {
                let reason = deadline::missed(&self.launcher, name, limit.unwrap_or_default());
                _ = self.stuck.set(reason.clone());
                return Err(reason);
            }
        };
        match response {
            Ok(response) => Ok(Some(response)),
            Err(status) if status.code() == Code::Unimplemented => Ok(None),
            Err(status) => Err(self.explain(name, status.message()).await),
        }
    }

    pub(crate) async fn serve_schemas_once(&self) -> Result<(), Diagnostic> {
        self.schemas_served.get_or_try_init(|| self.call(Method::Schemas, ())).await.copied()
    }

    pub(crate) fn note_schemas_served(&self) {
        _ = self.schemas_served.set(());
    }

    async fn explain(&self, call: &str, words: &str) -> Diagnostic {
        tokio::time::timeout(TIME_TO_NOTICE_A_CRASH, self.ended()).await.unwrap_or_else(|_| {
            let words = self.launcher.secrets.hide(words);
            let predicate = format!("failed to answer {call}: {words}");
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

    /// `pick` must accept the last state, which is always `Ended`.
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
