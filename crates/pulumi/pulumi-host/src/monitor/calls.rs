//! Dispatches each gRPC call from the program to the part of the monitor that answers it.

use prost_types::Struct;
use tonic::Status;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_pulumi_mapping::{Properties, Property};

use super::{Declaration, Monitor, RegistrationSink, Resource};
use crate::errors::unsupported;
use crate::host::indented;
use crate::urn::{STACK_TYPE, Urn};
use crate::wire::{self, Call, LogSeverity, Unary};

/// The optional features that the monitor supports. Without `aliasSpecs`, a Node.js program that
/// has an alias hangs.
const FEATURES: [&str; 4] = ["secrets", "resourceReferences", "aliasSpecs", "deletedWith"];

impl Monitor {
    pub(super) async fn answer(&self, call: Call, sink: &dyn RegistrationSink) {
        match call {
            // Logs are accepted even after a stop, since they may explain the failure.
            Call::Log(Unary { request, reply }) => {
                self.log(&request);
                _ = reply.send(Ok(()));
            }
            Call::SupportsFeature(call) => {
                self.respond(call, async |request| Ok(self.supports(&request.id))).await;
            }
            Call::RegisterResource(call) => {
                let register = async |request| {
                    self.reply(&*self.register(Declaration::read(request, self), sink).await)
                };
                self.respond(call, register).await;
            }
            Call::RegisterOutputs(call) => {
                self.respond(call, async |request| self.register_outputs(request)).await;
            }
            Call::ReadResource(call) => {
                let read = async |request| {
                    let reply = self.reply(&*self.count_lookup(self.read(&request)).await)?;
                    Ok(wire::ResourceOutputs { urn: reply.urn, object: reply.object })
                };
                self.respond(call, read).await;
            }
            Call::Invoke(call) => {
                let invoke = async |request| {
                    let result = self.count_lookup(self.invoke(&request)).await?;
                    Ok(wire::InvokeResponse { result: self.send_properties(&result) })
                };
                self.respond(call, invoke).await;
            }
            Call::GetRootResource(call) => self.respond(call, async |()| Ok(self.root())).await,
            Call::SignalShutdown(call) => {
                self.expects_shutdown_signal.set(false);
                self.respond(call, async |()| Ok(())).await;
            }
            Call::SetRootResource(call) | Call::RequirePulumiVersion(call) => {
                self.respond(call, async |()| Ok(())).await;
            }
            Call::ComponentMethod(call) => {
                let span = self.context.span(&call.request.position, &call.request.trace);
                let problem = unsupported(format!("the method {}", call.request.token)).at(span);
                self.refuse(call, problem).await;
            }
            Call::RegisterPackage(call) => {
                let feature = format!("the parameterized package {:?}", call.request.name);
                self.refuse(call, unsupported(feature)).await;
            }
            Call::RegisterTransform(call) | Call::RegisterInvokeTransform(call) => {
                self.refuse(call, unsupported("transforms")).await;
            }
            Call::RegisterResourceHook(call) | Call::RegisterErrorHook(call) => {
                self.refuse(call, unsupported("resource hooks")).await;
            }
            Call::Undecodable(reason) => {
                let summary = "Invalid request from the program";
                self.abort(Diagnostic::error(summary, format!("{reason}.")));
            }
        }
    }

    /// Answers a call with the result of `handler`, unless the run has been stopped.
    async fn respond<Request, Response>(
        &self,
        Unary { request, reply }: Unary<Request, Response>,
        handler: impl AsyncFnOnce(Request) -> Result<Response, Status>,
    ) {
        if !self.is_stopped() {
            self.record_activity();
            let result = Box::pin(handler(request)).await;
            self.record_activity();
            if result.is_ok() || !self.is_stopped() {
                _ = reply.send(result);
                return;
            }
        }
        // The call stays unanswered until the monitor drops it. An earlier failure would make the
        // SDK log errors of its own beside the real one.
        std::future::pending().await
    }

    async fn refuse<Request>(&self, call: Unary<Request, ()>, problem: Diagnostic) {
        self.respond(call, async |_| Err(self.abort(problem))).await;
    }

    fn root(&self) -> wire::GetRootResourceResponse {
        let stack = &self.context.stack;
        let root = Urn::under(None, STACK_TYPE, &format!("{}-{}", stack.project.name, stack.name));
        wire::GetRootResourceResponse { urn: stack.urn(&root) }
    }

    /// Reports a problem and stops the run, even a preview. This is for calls that have no safe
    /// answer.
    pub(super) fn abort(&self, problem: impl Into<Diagnostics>) -> Status {
        self.report(problem);
        self.stop();
        wire::stopped()
    }

    fn supports(&self, feature: &str) -> wire::SupportsFeatureResponse {
        // An SDK that asks about hooks also calls SignalAndWaitForShutdown, as both came together.
        self.expects_shutdown_signal
            .set(self.expects_shutdown_signal.get() || feature == "resourceHooks");
        wire::SupportsFeatureResponse { has_support: FEATURES.contains(&feature) }
    }

    fn log(&self, log: &wire::LogRequest) {
        let text = || indented(&self.output.redact(&log.message));
        match log.severity() {
            LogSeverity::Info => self.output.print(&log.message),
            LogSeverity::Warning => self.output.print(&format!("warning: {}", log.message)),
            LogSeverity::Error => _ = self.abort(Diagnostic::error("The program failed", text())),
            LogSeverity::Debug => {}
        }
    }

    async fn count_lookup<T>(&self, work: impl Future<Output = T>) -> T {
        self.lookups.set(self.lookups.get() + 1);
        let result = work.await;
        self.lookups.set(self.lookups.get() - 1);
        result
    }

    /// Builds the reply for a resource. If it failed, an apply stops, while a preview gives the
    /// program unknown outputs and continues.
    fn reply(&self, resource: &Resource) -> Result<wire::RegisterResourceResponse, Status> {
        if resource.needs.has_failed && !self.is_preview {
            self.stop();
            return Err(wire::stopped());
        }
        let (urn, id) =
            (self.context.stack.urn(&resource.urn), resource.id.as_str().unwrap_or_default());
        Ok(wire::RegisterResourceResponse {
            urn,
            id: id.into(),
            object: self.send_properties(&resource.outputs.borrow()),
        })
    }

    /// Encodes properties for a reply, and records the secrets and unknowns that the program will
    /// see.
    fn send_properties(&self, properties: &Properties) -> Option<Struct> {
        self.output.remember_secrets(properties);
        self.has_given_unknowns.update(|has| has || properties.values().any(Property::has_unknown));
        Some(wire::to_struct(properties))
    }

    fn register_outputs(&self, request: wire::ResourceOutputs) -> Result<(), Status> {
        let mut outputs = wire::from_struct(&request.object);
        outputs.retain(|_, output| *output != Property::Null);
        match self.registry.find(&request.urn) {
            Some(root) if root.urn.token == STACK_TYPE => {
                *self.stack_outputs.borrow_mut() = Some(outputs)
            }
            Some(component) => component.outputs.borrow_mut().extend(outputs),
            None => {}
        }
        Ok(())
    }
}
