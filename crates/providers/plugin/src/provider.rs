//! Implements the engine's `Provider` trait with calls to a plugin process.

use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{
    Answer, ApplyReply, ApplyRequest, FunctionError, Imported, Lease, MoveSource, PlanReply,
    PlanRequest, Private, ProviderObject, Stored,
};
use trueup_model::{Catalog, Import, Provider, ProviderSource, ResourceMode};
use trueup_value::{Type, Value};

use crate::catalog::PluginCatalog;
use crate::codec::{self, Codec, answer};
use crate::configured_process::ConfiguredProcess;
use crate::secrets::Secrets;
use crate::upgrade::{self, IdentityUpgrade};
use crate::validation_cache::ValidationCache;
use crate::wire::invoke_event::Kind;
use crate::wire::{self, CAPABILITIES, Message, Method};
use crate::{background, fault};

/// Like `?`, in a function that returns an [`Answer`].
macro_rules! or_fail {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(diagnostic) => return Answer::failed(diagnostic),
        }
    };
}

/// One provider configuration, served by a plugin.
pub(crate) struct PluginProvider {
    catalog: Rc<PluginCatalog>,
    process: Arc<ConfiguredProcess>,
    validation_cache: ValidationCache,
}

impl PluginProvider {
    pub(crate) fn start(catalog: Rc<PluginCatalog>) -> Self {
        let needs_schema_call = !catalog.capabilities().schema_call_optional;
        let process = ConfiguredProcess::start(catalog.plugin.clone(), needs_schema_call);
        Self { process, catalog, validation_cache: ValidationCache::default() }
    }

    fn source(&self) -> &ProviderSource {
        self.catalog.plugin.source()
    }

    async fn call<R: Message>(
        &self,
        method: Method,
        request: impl Message,
    ) -> Result<R, Diagnostic> {
        background::run(self.process.clone().call(method, request)).await
    }

    /// Makes a call that may reach the cloud, where the provider may retry its requests.
    async fn call_with_retry_detail<R: Message>(
        &self,
        type_name: &str,
        method: Method,
        request: impl Message,
    ) -> Result<R, Diagnostic> {
        self.add_retry_detail(type_name, self.call(method, request).await)
    }

    /// If a call got no answer, adds the request that the provider was retrying, which is usually
    /// the cause. Either way, forgets the retries of this resource type.
    fn add_retry_detail<R>(
        &self,
        type_name: &str,
        result: Result<R, Diagnostic>,
    ) -> Result<R, Diagnostic> {
        let retries = &self.catalog.plugin.launcher().options.retries;
        let retried = result.is_err().then(|| retries.of(type_name)).flatten();
        retries.forget(type_name);
        result.map_err(|mut problem| {
            problem.detail.extend(retried.map(|it| format!("\n\nIt was retrying {it}")));
            problem
        })
    }

    fn secrets(&self) -> &Secrets {
        &self.catalog.plugin.launcher().secrets
    }

    /// Makes a call whose response holds nothing but diagnostics.
    async fn call_for_diagnostics(&self, method: Method, request: impl Message) -> Answer<()> {
        let response: wire::DiagnosticsResponse = or_fail!(self.call(method, request).await);
        answer(response.diagnostics, || Ok(()))
    }

    fn codec<'a>(&'a self, mode: ResourceMode, name: &'a str) -> Result<Codec<'a>, Diagnostic> {
        let schema = self.catalog.resource(mode, name)?.ok_or_else(|| {
            let detail = format!("The provider {} has no type {name}.", self.source().short());
            Diagnostic::error("Invalid resource type", detail)
                .hint("Another version of the provider may have it.")
        })?;
        Ok(Codec { source: self.source(), type_name: name, schema, secrets: self.secrets() })
    }

    fn settings(&self, settings: &Value) -> Result<wire::DynamicValue, Diagnostic> {
        let block = self.catalog.provider();
        self.secrets()
            .remember(&trueup_provider_contract::mark_sensitive(&block, settings), block.ty());
        codec::encode(settings, self.catalog.provider().ty(), "a provider block")
    }

    /// Encodes `provider_meta`. A provider that has a schema for it always expects a value, even
    /// null.
    fn meta(&self, meta: Option<&Value>) -> Result<Option<wire::DynamicValue>, Diagnostic> {
        let Some(block) = self.catalog.provider_meta() else { return Ok(None) };
        let absent = Value::null(block.ty().clone());
        codec::encode(meta.unwrap_or(&absent), block.ty(), "provider_meta").map(Some)
    }

    async fn upgrade_identity(&self, codec: &Codec<'_>, stored: &Stored) -> Answer<Option<Value>> {
        match or_fail!(upgrade::identity(codec, stored.identity.as_ref())) {
            IdentityUpgrade::Done(identity) => Answer::ok(identity),
            IdentityUpgrade::NeedsCall(request) => {
                let response: wire::UpgradeIdentityResponse =
                    or_fail!(self.call(Method::UpgradeIdentity, request).await);
                answer(response.diagnostics, || codec.decode_identity(response.identity))
            }
        }
    }

    /// Checks the result of an upgrade or a move. Accepting null here would make the state forget
    /// an object that still exists.
    fn require_known_object(&self, value: Value, type_name: &str) -> Result<Value, Diagnostic> {
        if value.is_null() || !value.is_wholly_known() {
            let what = format!("a null or unknown value when it converted a stored {type_name}");
            return Err(fault::invalid_answer(self.source(), what));
        }
        Ok(value)
    }
}

#[async_trait(?Send)]
impl Provider for PluginProvider {
    fn catalog(&self) -> Rc<dyn Catalog> {
        self.catalog.clone()
    }

    async fn validate_settings(&self, settings: &Value) -> Answer<()> {
        let config = Some(or_fail!(self.settings(settings)));
        let request = wire::ValidateSettingsRequest { config };
        let response: wire::ValidateSettingsResponse =
            or_fail!(self.call(Method::ValidateSettings, request).await);
        answer(response.diagnostics, || Ok(()))
    }

    async fn configure(&self, settings: &Value) -> Answer<()> {
        let settings = or_fail!(self.settings(settings));
        let result = background::run(self.process.clone().configure(settings.clone())).await;
        self.validation_cache.set_settings(&settings);
        answer(or_fail!(self.add_retry_detail("", result)), || Ok(()))
    }

    async fn validate(&self, mode: ResourceMode, type_name: &str, config: &Value) -> Answer<()> {
        let (method, capabilities) = match mode {
            ResourceMode::Managed => (Method::ValidateManaged, CAPABILITIES),
            ResourceMode::Data => (Method::ValidateData, None),
            ResourceMode::Ephemeral => (Method::ValidateEphemeral, None),
            ResourceMode::Action => (Method::ValidateAction, None),
        };
        let config = or_fail!(or_fail!(self.codec(mode, type_name)).encode_config(config));
        let request = wire::ConfigRequest { type_name: type_name.into(), config, capabilities };
        let key = self.validation_cache.key(method, &request);
        if self.validation_cache.contains(&key) {
            return Answer::ok(());
        }
        let answer = self.call_for_diagnostics(method, request).await;
        if answer.diagnostics.is_empty() {
            self.validation_cache.insert(key);
        }
        answer
    }

    async fn upgrade(&self, type_name: &str, stored: &Stored) -> Answer<ProviderObject> {
        let codec = or_fail!(self.codec(ResourceMode::Managed, type_name));
        let request = or_fail!(upgrade::object(&codec, stored));
        let response: wire::UpgradeResponse = or_fail!(self.call(Method::Upgrade, request).await);
        let Answer { reply, mut diagnostics } = answer(response.diagnostics, || {
            self.require_known_object(codec.decode(response.state)?, type_name)
        });
        let Some(value) = reply else { return Answer { reply: None, diagnostics } };
        let identity = self.upgrade_identity(&codec, stored).await;
        diagnostics.extend(identity.diagnostics);
        let private = stored.private.clone();
        let reply = identity.reply.map(|identity| ProviderObject { value, private, identity });
        Answer { reply, diagnostics }
    }

    async fn move_from(&self, type_name: &str, source: MoveSource<'_>) -> Answer<ProviderObject> {
        let codec = or_fail!(self.codec(ResourceMode::Managed, type_name));
        if !self.catalog.capabilities().move_state {
            let predicate = format!("cannot turn a {} into a {type_name}.", source.type_name);
            let error = fault::blame(self.source(), "Unsupported move across types", predicate);
            return Answer::failed(error.hint("Use a removed block and an import block instead."));
        }
        let identity = source.stored.identity.as_ref();
        let request = wire::MoveRequest {
            source_provider: source.provider.to_string(),
            source_type: source.type_name.into(),
            source_version: source.stored.schema_version as i64,
            source_state: Some(upgrade::raw(&source.stored.attributes)),
            target_type: type_name.into(),
            source_private: source.stored.private.0.clone(),
            source_identity: identity.map(|it| upgrade::raw_json(it.attributes.text())),
            source_identity_version: identity.map_or(0, |it| it.schema_version as i64),
        };
        let response: wire::MoveResponse = or_fail!(self.call(Method::Move, request).await);
        answer(response.diagnostics, || {
            let moved = codec.decode_object(response.state, response.private, response.identity)?;
            Ok(ProviderObject {
                value: self.require_known_object(moved.value, type_name)?,
                ..moved
            })
        })
    }

    async fn read(
        &self,
        type_name: &str,
        prior: &ProviderObject,
        meta: Option<&Value>,
    ) -> Answer<ProviderObject> {
        let codec = or_fail!(self.codec(ResourceMode::Managed, type_name));
        let request = wire::ReadRequest {
            type_name: type_name.into(),
            state: or_fail!(codec.encode(&prior.value)),
            private: prior.private.0.clone(),
            meta: or_fail!(self.meta(meta)),
            capabilities: CAPABILITIES,
            identity: or_fail!(codec.encode_identity(prior.identity.as_ref())),
        };
        let response: wire::ReadResponse =
            or_fail!(self.call_with_retry_detail(type_name, Method::Read, request).await);
        answer(response.diagnostics, || {
            codec.reject_deferred(response.deferred)?;
            codec.decode_object(response.state, response.private, response.identity)
        })
    }

    async fn import(&self, type_name: &str, import: &Import) -> Answer<Vec<Imported>> {
        let codec = or_fail!(self.codec(ResourceMode::Managed, type_name));
        let (id, identity) = match import {
            Import::Id(id) => (id.clone(), None),
            Import::Identity(_) if codec.schema.identity.is_none() => {
                let predicate = format!("gives {type_name} no identity to import it by.");
                let error = fault::blame(self.source(), "Unsupported import identity", predicate);
                return Answer::failed(error.hint("Import it by its id."));
            }
            Import::Identity(it) => (String::new(), or_fail!(codec.encode_identity(Some(it)))),
        };
        let request = wire::ImportRequest {
            type_name: type_name.into(),
            id,
            capabilities: CAPABILITIES,
            identity,
        };
        let response: wire::ImportResponse =
            or_fail!(self.call_with_retry_detail(type_name, Method::Import, request).await);
        answer(response.diagnostics, || {
            codec.reject_deferred(response.deferred)?;
            let objects = response.objects.into_iter().map(|it| {
                let codec = self.codec(ResourceMode::Managed, &it.type_name)?;
                let object = codec.decode_object(it.state, it.private, it.identity)?;
                Ok(Imported { type_name: it.type_name, object })
            });
            objects.collect()
        })
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Answer<PlanReply> {
        let PlanRequest { type_name, prior, proposed, config, meta } = request;
        let codec = or_fail!(self.codec(ResourceMode::Managed, type_name));
        if proposed.is_null() && !self.catalog.capabilities().plan_destroy {
            let planned = ProviderObject {
                value: Value::null(codec.schema.block.ty().clone()),
                ..prior.clone()
            };
            return Answer::ok(PlanReply { planned, requires_replace: Vec::new(), legacy: false });
        }
        let request = wire::PlanRequest {
            type_name: type_name.into(),
            prior: or_fail!(codec.encode(&prior.value)),
            proposed: or_fail!(codec.encode(proposed)),
            config: or_fail!(codec.encode(config)),
            private: prior.private.0.clone(),
            meta: or_fail!(self.meta(meta)),
            capabilities: CAPABILITIES,
            identity: or_fail!(codec.encode_identity(prior.identity.as_ref())),
        };
        let response: wire::PlanResponse =
            or_fail!(self.call_with_retry_detail(type_name, Method::Plan, request).await);
        answer(response.diagnostics, || {
            codec.reject_deferred(response.deferred)?;
            Ok(PlanReply {
                planned: codec.decode_object(
                    response.state,
                    response.private,
                    response.identity,
                )?,
                requires_replace: response.requires_replace.into_iter().map(codec::path).collect(),
                legacy: response.legacy,
            })
        })
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<ApplyReply> {
        let ApplyRequest { type_name, prior, planned, config, meta } = request;
        let codec = or_fail!(self.codec(ResourceMode::Managed, type_name));
        let request = wire::ApplyRequest {
            type_name: type_name.into(),
            prior: or_fail!(codec.encode(prior)),
            planned: or_fail!(codec.encode(&planned.value)),
            config: or_fail!(codec.encode(config)),
            private: planned.private.0.clone(),
            meta: or_fail!(self.meta(meta)),
            identity: or_fail!(codec.encode_identity(planned.identity.as_ref())),
        };
        let response: wire::ApplyResponse =
            or_fail!(self.call_with_retry_detail(type_name, Method::Apply, request).await);
        // The object may exist even if there are errors or its identity cannot be decoded, so keep
        // every part of the response that is usable.
        let mut diagnostics = codec::diagnostics(response.diagnostics);
        let value = codec::ok_or_report(&mut diagnostics, codec.decode(response.state));
        let identity =
            codec::ok_or_report(&mut diagnostics, codec.decode_identity(response.identity));
        let (private, identity) = (Private(response.private), identity.flatten());
        let object = value.map(|value| ProviderObject { value, private, identity });
        let reply = object.map(|object| ApplyReply { object, legacy: response.legacy });
        Answer { reply, diagnostics }
    }

    async fn read_data(
        &self,
        type_name: &str,
        config: &Value,
        meta: Option<&Value>,
    ) -> Answer<Value> {
        let codec = or_fail!(self.codec(ResourceMode::Data, type_name));
        let request = wire::ReadDataRequest {
            type_name: type_name.into(),
            config: or_fail!(codec.encode(config)),
            meta: or_fail!(self.meta(meta)),
            capabilities: CAPABILITIES,
        };
        let response: wire::ReadDataResponse =
            or_fail!(self.call_with_retry_detail(type_name, Method::ReadData, request).await);
        answer(response.diagnostics, || {
            codec.reject_deferred(response.deferred)?;
            codec.decode(response.state)
        })
    }

    async fn open_ephemeral(&self, type_name: &str, config: &Value) -> Answer<(Value, Lease)> {
        let codec = or_fail!(self.codec(ResourceMode::Ephemeral, type_name));
        let config = or_fail!(codec.encode_config(config));
        let request =
            wire::ConfigRequest { type_name: type_name.into(), config, capabilities: CAPABILITIES };
        let response: wire::OpenResponse =
            or_fail!(self.call_with_retry_detail(type_name, Method::OpenEphemeral, request).await);
        answer(response.diagnostics, || {
            codec.reject_deferred(response.deferred)?;
            Ok((codec.decode(response.result)?, codec::lease(response.private, response.renew_at)))
        })
    }

    async fn renew_ephemeral(&self, type_name: &str, lease: &Lease) -> Answer<Lease> {
        let response: wire::RenewResponse =
            or_fail!(self.call(Method::RenewEphemeral, lease_request(type_name, lease)).await);
        let private = response.private.unwrap_or_else(|| lease.private.0.clone());
        answer(response.diagnostics, || Ok(codec::lease(private, response.renew_at)))
    }

    async fn close_ephemeral(&self, type_name: &str, lease: &Lease) -> Answer<()> {
        self.call_for_diagnostics(Method::CloseEphemeral, lease_request(type_name, lease)).await
    }

    async fn plan_action(&self, type_name: &str, config: &Value) -> Answer<()> {
        let codec = or_fail!(self.codec(ResourceMode::Action, type_name));
        let request = or_fail!(action_request(&codec, config));
        let response: wire::PlanActionResponse =
            or_fail!(self.call_with_retry_detail(type_name, Method::PlanAction, request).await);
        answer(response.diagnostics, || codec.reject_deferred(response.deferred))
    }

    async fn invoke(
        &self,
        type_name: &str,
        config: &Value,
        progress: &dyn Fn(String),
    ) -> Answer<()> {
        let codec = or_fail!(self.codec(ResourceMode::Action, type_name));
        let request = or_fail!(action_request(&codec, config));
        let (sender, mut events) = tokio::sync::mpsc::unbounded_channel::<wire::InvokeEvent>();
        let call = background::run(self.process.clone().stream(Method::Invoke, request, sender));
        let mut completed = None;
        let listen = async {
            while let Some(event) = events.recv().await {
                match event.kind {
                    Some(Kind::Progress(it)) => progress(self.secrets().hide(&it.message).into()),
                    Some(Kind::Completed(it)) => completed = Some(it.diagnostics),
                    None => {}
                }
            }
        };
        let (ended, ()) = tokio::join!(call, listen);
        match (completed, self.add_retry_detail(type_name, ended)) {
            (Some(diagnostics), _) => answer(diagnostics, || Ok(())),
            (None, Err(problem)) => Answer::failed(problem),
            (None, Ok(())) => {
                let what = format!("no result for the action {type_name}");
                Answer::failed(fault::invalid_answer(self.source(), what))
            }
        }
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        let failure = |argument, message| FunctionError { message, argument };
        let functions = self.catalog.functions();
        let function = functions.get(name).ok_or_else(|| {
            failure(None, format!("the provider {} has no such function", self.source().short()))
        })?;
        arguments.iter().for_each(|argument| self.secrets().remember(argument, &Type::Dynamic));
        let parameters = function.parameters.iter().chain(function.variadic.iter().cycle());
        let encoded =
            arguments.iter().zip(parameters).enumerate().map(|(at, (value, parameter))| {
                codec::encode(value, &parameter.ty, &parameter.name)
                    .map_err(|problem| failure(Some(at), problem.detail.clone()))
            });
        let request = wire::FunctionRequest {
            name: name.into(),
            arguments: encoded.collect::<Result<_, _>>()?,
        };
        let response: wire::FunctionResponse =
            background::block_on(self.process.clone().call(Method::Function, request))
                .map_err(|problem| failure(None, problem.detail.clone()))?;
        if let Some(error) = response.error {
            let argument = error.argument.and_then(|at| usize::try_from(at).ok());
            return Err(failure(argument.filter(|&at| at < arguments.len()), error.text));
        }
        codec::decode(response.result, &function.returns).map_err(|error| {
            let provider = self.source().short();
            failure(None, format!("the provider {provider} returned an invalid result: {error}"))
        })
    }

    async fn stop(&self) {
        background::run(self.process.clone().stop()).await;
    }
}

fn action_request(codec: &Codec<'_>, config: &Value) -> Result<wire::ConfigRequest, Diagnostic> {
    let (type_name, config) = (codec.type_name.into(), codec.encode_config(config)?);
    Ok(wire::ConfigRequest { type_name, config, capabilities: CAPABILITIES })
}

fn lease_request(type_name: &str, lease: &Lease) -> wire::LeaseRequest {
    wire::LeaseRequest { type_name: type_name.into(), private: lease.private.0.clone() }
}
