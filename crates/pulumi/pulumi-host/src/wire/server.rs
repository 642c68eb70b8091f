//! Serves the generated gRPC services on a Unix socket that only this user can reach.
//!
//! tonic's handlers must be `Send`, while the engine and the monitor are single-threaded. So every
//! handler only passes its request down a channel, as a [`Call`], and waits for the reply.

use std::convert::Infallible;
use std::io;

use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tonic::body::Body;
use tonic::codegen::tokio_stream::StreamExt;
use tonic::codegen::tokio_stream::wrappers::UnixListenerStream;
use tonic::codegen::{Service, http};
use tonic::{Code, Request, Response, Status};

use super::engine_server::{self, Engine, EngineServer};
use super::generated::*;
use super::resource_monitor_server::{ResourceMonitor, ResourceMonitorServer};

/// An error's text travels in a header, and clients limit the size of headers.
const LONGEST_ERROR: usize = 2000;

/// The server for one run of a program. Dropping it removes the socket, and fails every later call.
pub(crate) struct Server {
    folder: TempDir,
    calls: mpsc::UnboundedReceiver<Call>,
    _listening: JoinSet<Result<(), tonic::transport::Error>>,
}

/// A request, and the way to answer it. If this is dropped, the program gets [`stopped`].
pub(crate) struct Unary<Request, Response> {
    pub(crate) request: Request,
    pub(crate) reply: oneshot::Sender<Result<Response, Status>>,
}

/// Defines [`Call`], and implements each method of each service by sending its variant.
macro_rules! calls {
    ($($service:ident { $($method:ident => $variant:ident($request:ty) -> $response:ty,)* })*) => {
        /// A call from the program.
        #[allow(clippy::large_enum_variant)]
        pub(crate) enum Call {
            $($($variant(Unary<$request, $response>),)*)*
            /// A request that could not be decoded, with the reason. It has already been answered.
            Undecodable(String),
        }

        $(#[tonic::async_trait]
        impl $service for Forwarder {
            $(async fn $method(&self, it: Request<$request>) -> Result<Response<$response>, Status> {
                let (reply, replied) = oneshot::channel();
                _ = self.0.send(Call::$variant(Unary { request: it.into_inner(), reply }));
                replied.await.unwrap_or_else(|_| Err(stopped())).map(Response::new)
            })*
        })*
    };
}

calls! {
    ResourceMonitor {
        supports_feature => SupportsFeature(SupportsFeatureRequest) -> SupportsFeatureResponse,
        register_resource => RegisterResource(RegisterResourceRequest) -> RegisterResourceResponse,
        register_resource_outputs => RegisterOutputs(ResourceOutputs) -> (),
        read_resource => ReadResource(ReadResourceRequest) -> ResourceOutputs,
        invoke => Invoke(InvokeRequest) -> InvokeResponse,
        signal_and_wait_for_shutdown => SignalShutdown(()) -> (),
        call => ComponentMethod(MethodCallRequest) -> (),
        register_package => RegisterPackage(RegisterPackageRequest) -> (),
        register_stack_transform => RegisterTransform(()) -> (),
        register_stack_invoke_transform => RegisterInvokeTransform(()) -> (),
        register_resource_hook => RegisterResourceHook(()) -> (),
        register_error_hook => RegisterErrorHook(()) -> (),
    }
    Engine {
        log => Log(LogRequest) -> (),
        get_root_resource => GetRootResource(()) -> GetRootResourceResponse,
        set_root_resource => SetRootResource(()) -> (),
        require_pulumi_version => RequirePulumiVersion(()) -> (),
    }
}

impl Server {
    pub(crate) fn bind() -> io::Result<Self> {
        let folder = trueup_os::socket_folder()?;
        let listener = UnixListener::bind(folder.path().join("monitor"))?;
        // tonic would retry a failed `accept` in a busy loop.
        let connections = UnixListenerStream::new(listener).take_while(Result::is_ok);
        let (sender, calls) = mpsc::unbounded_channel();
        let service = tower::service_fn(move |request| Forwarder(sender.clone()).route(request));
        let serving = tonic::transport::Server::builder().serve_with_incoming(service, connections);
        Ok(Self { folder, calls, _listening: JoinSet::from_iter([serving]) })
    }

    pub(crate) fn address(&self) -> String {
        format!("unix://{}/monitor", self.folder.path().display())
    }

    pub(crate) async fn next(&mut self) -> Option<Call> {
        self.calls.recv().await
    }

    /// Fails the calls that are queued, and every call that comes later.
    pub(crate) fn refuse_all(&mut self) {
        self.calls.close();
        while self.calls.try_recv().is_ok() {}
    }
}

#[derive(Clone)]
struct Forwarder(mpsc::UnboundedSender<Call>);

impl Forwarder {
    /// Hands a request to the service that it names. tonic's own router would bring in axum.
    async fn route(self, request: http::Request<Body>) -> Result<http::Response<Body>, Infallible> {
        let response = if request.uri().path().contains(engine_server::SERVICE_NAME) {
            let service = EngineServer::new(self.clone());
            service.max_decoding_message_size(usize::MAX).call(request).await?
        } else {
            let service = ResourceMonitorServer::new(self.clone());
            service.max_decoding_message_size(usize::MAX).call(request).await?
        };
        // tonic answers a request that it cannot decode by itself. The monitor must end the run, or
        // a program that carried on would seem to have dropped a resource, which would be deleted.
        if let Some(status) = Status::from_header_map(response.headers())
            && status.code() == Code::Internal
            && status.message().contains("Protobuf")
        {
            _ = self.0.send(Call::Undecodable(status.message().into()));
        }
        Ok(response)
    }
}

/// An error that the program may catch.
pub(crate) fn failed(message: &str) -> Status {
    Status::unknown(String::from_iter(message.chars().take(LONGEST_ERROR)).trim())
}

/// The error for every call that is left unanswered when a run is stopped.
pub(crate) fn stopped() -> Status {
    failed("trueup has stopped the run")
}
