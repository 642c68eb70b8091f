//! From each call to the part of the monitor that answers it.

use prost::Message;
use trueup_diagnostic::Diagnostic;
use trueup_pulumi_mapping::{Properties, Property};

use super::{Declaration, Desk, Monitor, Resource};
use crate::host::indented;
use crate::unsupported;
use crate::urn::{STACK_TYPE, Urn};
use crate::wire::{self, Call, Log, Status, Struct};

/// Without `aliasSpecs`, a program for Node.js that has an alias hangs.
const FEATURES: [&str; 4] = ["secrets", "resourceReferences", "aliasSpecs", "deletedWith"];

type Reply = Result<Vec<u8>, Status>;

impl Monitor {
    pub(super) async fn answer(&self, Call { method, request, reply }: Call, desk: &dyn Desk) {
        let result = match &*method {
            "Log" => self.decode(&request).map(|log| self.log(&log)).map(|()| Vec::new()),
            _ if self.is_stopped() => return self.hold_until_the_end(reply).await,
            _ => {
                self.note_activity();
                let result = Box::pin(self.dispatch(&method, &request, desk)).await;
                self.note_activity();
                result
            }
        };
        match result.is_err() && self.is_stopped() {
            true => self.hold_until_the_end(reply).await,
            false => _ = reply.send(result),
        }
    }

    /// An early refusal would make the SDK log errors of its own beside the real one.
    async fn hold_until_the_end<T>(&self, _reply: T) {
        std::future::pending().await
    }

    async fn dispatch(&self, method: &str, request: &[u8], desk: &dyn Desk) -> Reply {
        Ok(match method {
            "SupportsFeature" => {
                self.supports(&self.decode::<wire::Text>(request)?.text).encode_to_vec()
            }
            "RegisterResource" => {
                self.register_resource(self.decode(request)?, desk).await?.encode_to_vec()
            }
            "RegisterResourceOutputs" => {
                self.register_outputs(self.decode(request)?);
                Vec::new()
            }
            "ReadResource" => {
                let request: wire::Read = self.decode(request)?;
                let resource = self.looking_up(self.read(&request)).await;
                let wire::Registered { urn, object, .. } = self.reply(&resource)?;
                wire::Outputs { urn, object }.encode_to_vec()
            }
            "Invoke" => {
                let result = self.looking_up(self.invoke(&self.decode(request)?)).await?;
                wire::Invoked { result: self.given(&result) }.encode_to_vec()
            }
            "Call" => {
                let call: wire::Method = self.decode(request)?;
                let span = self.context.span(&call.position, &call.trace);
                return Err(self.abort(unsupported(format!("the method {}", call.token)).at(span)));
            }
            "RegisterPackage" => {
                let name = self.decode::<wire::Text>(request)?.text;
                return Err(self.abort(unsupported(format!("the parameterized package {name:?}"))));
            }
            "RegisterStackTransform" | "RegisterStackInvokeTransform" => {
                return Err(self.abort(unsupported("transforms")));
            }
            "RegisterResourceHook" | "RegisterErrorHook" => {
                return Err(self.abort(unsupported("resource hooks")));
            }
            "GetRootResource" => {
                let stack = &self.context.stack;
                let root =
                    Urn::under(None, STACK_TYPE, &format!("{}-{}", stack.project.name, stack.name));
                wire::Text { text: stack.urn(&root) }.encode_to_vec()
            }
            "SignalAndWaitForShutdown" => {
                self.owes_farewell.set(false);
                Vec::new()
            }
            "SetRootResource" | "RequirePulumiVersion" => Vec::new(),
            _ => return Err(Status::Unimplemented),
        })
    }

    fn decode<T: Message + Default>(&self, request: &[u8]) -> Result<T, Status> {
        T::decode(request).map_err(|error| {
            self.abort(Diagnostic::error("Invalid request from the program", format!("{error}.")))
        })
    }

    /// For a call that has no harmless answer.
    pub(super) fn abort(&self, problem: Diagnostic) -> Status {
        self.report(problem);
        self.stop();
        Status::stopped()
    }

    fn supports(&self, feature: &str) -> wire::Flag {
        // The farewell came to the SDKs together with hooks.
        self.owes_farewell.set(self.owes_farewell.get() || feature == "resourceHooks");
        wire::Flag { is_set: FEATURES.contains(&feature) }
    }

    fn log(&self, log: &Log) {
        let text = || indented(&self.transcript.censored(&log.message));
        match log.severity {
            Log::INFO => self.transcript.say(&log.message),
            Log::WARNING => self.transcript.say(&format!("warning: {}", log.message)),
            Log::ERROR => _ = self.abort(Diagnostic::error("The program failed", text())),
            _ => {}
        }
    }

    async fn looking_up<T>(&self, work: impl Future<Output = T>) -> T {
        self.lookups.set(self.lookups.get() + 1);
        let result = work.await;
        self.lookups.set(self.lookups.get() - 1);
        result
    }

    async fn register_resource(
        &self,
        request: wire::Register,
        desk: &dyn Desk,
    ) -> Result<wire::Registered, Status> {
        let declaration = Declaration::read(request, self);
        self.reply(&*self.register(declaration, desk).await)
    }

    /// In a preview, a resource that failed has unknown outputs, and the program goes on.
    fn reply(&self, resource: &Resource) -> Result<wire::Registered, Status> {
        if resource.needs.has_failed && !self.is_preview {
            self.stop();
            return Err(Status::stopped());
        }
        let (urn, id) =
            (self.context.stack.urn(&resource.urn), resource.id.as_str().unwrap_or_default());
        Ok(wire::Registered { urn, id: id.into(), object: self.given(&resource.outputs.borrow()) })
    }

    fn given(&self, properties: &Properties) -> Option<Struct> {
        self.transcript.learn(properties);
        self.has_given_unknowns.update(|has| has || properties.values().any(Property::has_unknown));
        Struct::of(properties)
    }

    fn register_outputs(&self, wire::Outputs { urn, object }: wire::Outputs) {
        let mut outputs = Struct::properties(object.as_ref());
        outputs.retain(|_, output| *output != Property::Null);
        match self.registry.find(&urn) {
            Some(root) if root.urn.token == STACK_TYPE => {
                _ = self.stack_outputs.replace(Some(outputs))
            }
            component => {
                component.iter().for_each(|it| it.outputs.borrow_mut().extend(outputs.clone()))
            }
        }
    }
}
