//! Answers the calls that only read: provider functions, existing resources and stack references.

use std::rc::Rc;

use tonic::Status;
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_model::provider::Answer;
use trueup_model::{Block, Import, InstanceAddress, Provider, ResourceMode};
use trueup_provider_contract::mark_sensitive;
use trueup_pulumi_mapping::{ConversionContext, Mapping, Properties, Property};
use trueup_value::{Origins, Value};

use super::{Monitor, Resource};
use crate::errors::invalid_input;
use crate::urn::Urn;
use crate::wire;

const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";

/// A call of a provider function, made by the program or by a built-in component.
pub(crate) struct Lookup<'a> {
    pub(crate) token: &'a str,
    pub(crate) version: &'a str,
    pub(crate) arguments: Properties,
    pub(crate) provider: Option<&'a Urn>,
    pub(crate) span: Option<Span>,
}

pub(crate) enum LookupError {
    /// The provider returned an error, which the program may catch.
    FromProvider(Diagnostics),
    /// The call could not be made, which ends the run.
    Fatal(Diagnostics),
}

impl Monitor {
    pub(super) async fn invoke(&self, request: &wire::InvokeRequest) -> Result<Properties, Status> {
        let arguments = wire::from_struct(&request.arguments);
        if request.token == "pulumi:pulumi:getResource" {
            let urn = arguments.get("urn").and_then(Property::as_str);
            return self.get_resource(urn.unwrap_or_default());
        }
        let (token, version) = (&*request.token, &*request.version);
        let provider = Urn::of_provider(&request.provider);
        let span = self.context.span(&request.position, &request.trace);
        let lookup = Lookup { token, version, arguments, provider: provider.as_ref(), span };
        self.look_up(lookup).await.map_err(|failure| match failure {
            LookupError::FromProvider(problems) => {
                let errors: Vec<String> =
                    problems.iter().filter(|it| it.is_error()).map(ToString::to_string).collect();
                wire::failed(&errors.join("; "))
            }
            LookupError::Fatal(problems) => self.abort(problems),
        })
    }

    /// Answers `pulumi:pulumi:getResource`, which an SDK calls to resolve a resource reference.
    fn get_resource(&self, urn: &str) -> Result<Properties, Status> {
        let resource = self
            .registry
            .find(urn)
            .ok_or_else(|| wire::failed(&format!("unknown resource {urn}")))?;
        let (id, state) =
            (resource.id.as_str().unwrap_or_default(), resource.outputs.borrow().clone());
        Ok([
            ("urn".into(), urn.into()),
            ("id".into(), id.into()),
            ("state".into(), Property::Object(state)),
        ]
        .into())
    }

    /// Reads the data source that a function maps to. The result is empty if an argument or a
    /// setting of the provider is not known yet.
    pub(crate) async fn look_up(&self, lookup: Lookup<'_>) -> Result<Properties, LookupError> {
        let Lookup { token, span, .. } = lookup;
        let found = self.context.schema(token, lookup.version, ResourceMode::Data).await;
        let (mapping, schema) =
            found.map_err(|problem| LookupError::Fatal(problem.at(span).into()))?;
        let conversion =
            ConversionContext { assets: &self.context.assets, origins: &|_| Origins::default() };
        let (config, invalid_inputs) = mapping.value(&schema.block, &lookup.arguments, &conversion);
        if !invalid_inputs.is_empty() {
            return Err(LookupError::Fatal(
                invalid_inputs.into_iter().map(|it| invalid_input(token, it).at(span)).collect(),
            ));
        }
        let provider =
            self.ready_provider(mapping, lookup.provider).await.map_err(LookupError::Fatal)?;
        let Some(provider) = provider.filter(|_| config.is_wholly_known()) else {
            return Ok(Properties::new());
        };
        let read = async {
            let validated = provider.validate(ResourceMode::Data, mapping.type_name, &config).await;
            into_result(validated, &config, span)?;
            into_result(provider.read_data(mapping.type_name, &config, None).await, &config, span)
        };
        let value = read
            .await
            .map_err(LookupError::FromProvider)?
            .with_sensitive_paths(&config.sensitive_paths());
        Ok(outputs(mapping, &schema.block, &value))
    }

    /// Returns the configured provider, or `None` if some of its settings are not known yet.
    async fn ready_provider(
        &self,
        mapping: Mapping,
        explicit: Option<&Urn>,
    ) -> Result<Option<Rc<dyn Provider>>, Diagnostics> {
        let address = self.providers.address(mapping.package, explicit);
        let provider = self.providers.get(&address).await?;
        Ok(self.providers.settings(&address).filter(Value::is_wholly_known).map(|_| provider))
    }

    /// Reads a resource that the program gets with `.get` and does not manage, or a stack
    /// reference.
    pub(super) async fn read(&self, request: &wire::ReadResourceRequest) -> Rc<Resource> {
        let urn = Urn::under(Urn::parse(&request.parent).as_ref(), &request.token, &request.name);
        let id = Property::from_json(&request.id.as_str().into());
        let mut resource = Resource { urn, id, ..Resource::default() };
        let urns = request.dependencies.iter().chain([&request.parent]);
        for source in urns.filter_map(|it| self.registry.find(it)) {
            resource.needs.add(&source.needs);
            resource.origins = resource.origins.union(&source.origins);
        }
        let span = self.context.span(&request.position, &request.trace);
        let outputs = match resource.id.as_str() {
            _ if request.token == STACK_REFERENCE => self
                .read_stack_reference(&wire::from_struct(&request.object))
                .map_err(|it| it.at(span).into()),
            Some(id) if !id.is_empty() => self.read_existing(request, &resource.urn, span).await,
            _ => Ok(Properties::new()),
        };
        match outputs {
            Ok(outputs) => resource.outputs = outputs.into(),
            Err(problems) => {
                self.report(problems);
                resource.needs.has_failed = true;
            }
        }
        resource.mark_secret(&request.additional_secret_outputs);
        self.registry.add(resource)
    }

    async fn read_existing(
        &self,
        request: &wire::ReadResourceRequest,
        urn: &Urn,
        span: Option<Span>,
    ) -> Result<Properties, Diagnostics> {
        let found =
            self.context.schema(&request.token, &request.version, ResourceMode::Managed).await;
        let (mapping, schema) = found.map_err(|problem| problem.at(span))?;
        let provider =
            self.ready_provider(mapping, Urn::of_provider(&request.provider).as_ref()).await?;
        let Some(provider) = provider else { return Ok(Properties::new()) };
        let (type_name, nothing) = (mapping.type_name, Value::empty_object());
        let imported = provider.import(type_name, &Import::Id(request.id.clone())).await;
        let stubs = into_result(imported, &nothing, span)?;
        if let Some(stub) = stubs.iter().find(|it| it.type_name == type_name) {
            let current =
                into_result(provider.read(type_name, &stub.object, None).await, &nothing, span)?;
            if !current.value.is_null() {
                let is_same = |address: &InstanceAddress| {
                    let recorded = self.context.prior_value(address, &schema.block);
                    recorded.is_some_and(|it| mapping.id(&it) == mapping.id(&current.value))
                };
                if let Some(address) = urn.address().filter(is_same) {
                    self.registry.mark_read_only(address);
                }
                return Ok(outputs(mapping, &schema.block, &current.value));
            }
        }
        let detail = format!("There is no {} with the id {:?}.", request.token, request.id);
        let hint = "Check the id, and the region and account that the provider uses.";
        Err(Diagnostic::error("Resource not found", detail).at(span).hint(hint).into())
    }

    fn read_stack_reference(&self, inputs: &Properties) -> Result<Properties, Diagnostic> {
        let Some(name) = inputs.get("name").and_then(Property::as_str) else {
            return Ok(Properties::new());
        };
        let stack = self.context.stack.referenced(name)?;
        let outputs =
            stack.map(|it| self.context.options.stacks.outputs(&it)).transpose()?.flatten();
        let outputs = outputs.ok_or_else(|| {
            Diagnostic::error("Unknown stack", format!("The stack {name:?} has no trueup state."))
                .hint("Apply or import it first. Another project must be in a folder beside, above or inside this one.")
        })?;
        let secret_names =
            outputs.iter().filter(|(_, it)| it.sensitive).map(|(name, _)| (**name).into());
        let values = outputs.iter().map(|(name, output)| {
            let value = Property::of_value(&output.value);
            (name.to_string(), if output.sensitive { value.secret() } else { value })
        });
        Ok(Properties::from([
            ("name".into(), name.into()),
            ("secretOutputNames".into(), Property::Array(secret_names.collect())),
            ("outputs".into(), Property::Object(values.collect())),
        ]))
    }
}

fn into_result<T>(answer: Answer<T>, given: &Value, span: Option<Span>) -> Result<T, Diagnostics> {
    let (reply, problems) = answer.split(&[given], |_| span);
    reply.filter(|_| !problems.has_errors()).ok_or(problems)
}

fn outputs(mapping: Mapping, block: &Block, value: &Value) -> Properties {
    let mut outputs = mapping.properties(&mark_sensitive(block, value));
    outputs.retain(|_, output| !output.is_null());
    outputs.entry("id".into()).or_insert_with(|| mapping.id(value));
    outputs
}
