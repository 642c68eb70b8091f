//! What a program only looks up: functions, existing resources and other stacks.

use std::rc::Rc;

use tonic::Status;
use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_model::provider::Answer;
use trueup_model::{Block, Import, InstanceAddress, Provider, ResourceMode};
use trueup_provider_contract::mark_sensitive;
use trueup_pulumi_mapping::{Mapping, Properties, Property, Reading};
use trueup_value::{Origins, Value};

use super::resources::{keep_secret, refused};
use super::{Monitor, Resource};
use crate::urn::Urn;
use crate::wire;

const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";

/// A function, as a program or a built-in component calls it.
pub(crate) struct Lookup<'a> {
    pub(crate) token: &'a str,
    pub(crate) version: &'a str,
    pub(crate) arguments: Properties,
    pub(crate) provider: Option<&'a Urn>,
    pub(crate) span: Option<Span>,
}

pub(crate) enum Failure {
    /// The provider's answer, which a program may catch.
    Answered(Diagnostics),
    Fatal(Diagnostics),
}

impl Monitor {
    pub(super) async fn invoke(&self, request: &wire::InvokeRequest) -> Result<Properties, Status> {
        let arguments = wire::from_struct(&request.arguments);
        if request.token == "pulumi:pulumi:getResource" {
            return self
                .describe(arguments.get("urn").and_then(Property::as_str).unwrap_or_default());
        }
        let (provider, span) = (
            Urn::of_provider(&request.provider),
            self.context.span(&request.position, &request.trace),
        );
        let lookup = Lookup {
            token: &request.token,
            version: &request.version,
            arguments,
            provider: provider.as_ref(),
            span,
        };
        self.look_up(lookup).await.map_err(|failure| match failure {
            Failure::Answered(problems) => {
                let errors: Vec<String> =
                    problems.iter().filter(|it| it.is_error()).map(ToString::to_string).collect();
                wire::failed(&errors.join("; "))
            }
            Failure::Fatal(problems) => self.abort(problems),
        })
    }

    /// What an SDK asks for when a reply holds a reference.
    fn describe(&self, urn: &str) -> Result<Properties, Status> {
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

    /// The result is empty while an argument or a setting of the provider is unknown.
    pub(crate) async fn look_up(&self, lookup: Lookup<'_>) -> Result<Properties, Failure> {
        let Lookup { token, span, .. } = lookup;
        let found = self.context.schema(token, lookup.version, ResourceMode::Data).await;
        let (mapping, schema) = found.map_err(|problem| Failure::Fatal(problem.at(span).into()))?;
        let reading = Reading { assets: &self.context.assets, origins: &|_| Origins::default() };
        let (config, refusals) = mapping.value(&schema.block, &lookup.arguments, &reading);
        if !refusals.is_empty() {
            return Err(Failure::Fatal(
                refusals.into_iter().map(|it| refused(token, it).at(span)).collect(),
            ));
        }
        let provider =
            self.ready_provider(mapping, lookup.provider).await.map_err(Failure::Fatal)?;
        let Some(provider) = provider.filter(|_| config.is_wholly_known()) else {
            return Ok(Properties::new());
        };
        let read = async {
            accept(
                provider.validate(ResourceMode::Data, mapping.type_name, &config).await,
                &config,
                span,
            )?;
            accept(provider.read_data(mapping.type_name, &config, None).await, &config, span)
        };
        let value =
            read.await.map_err(Failure::Answered)?.with_sensitive_paths(&config.sensitive_paths());
        Ok(outputs(mapping, &schema.block, &value))
    }

    async fn ready_provider(
        &self,
        mapping: Mapping,
        explicit: Option<&Urn>,
    ) -> Result<Option<Rc<dyn Provider>>, Diagnostics> {
        let address = self.providers.address(mapping.package, explicit);
        let provider = self.providers.get(&address).await?;
        Ok(self.providers.settings(&address).filter(Value::is_wholly_known).map(|_| provider))
    }

    /// A resource that the program gets, and does not manage.
    pub(super) async fn read(&self, request: &wire::ReadResourceRequest) -> Rc<Resource> {
        let urn = Urn::under(Urn::parse(&request.parent).as_ref(), &request.token, &request.name);
        let mut resource = Resource {
            urn,
            id: Property::from_json(&request.id.as_str().into()),
            ..Resource::default()
        };
        let earlier = request
            .dependencies
            .iter()
            .chain([&request.parent])
            .filter_map(|it| self.registry.find(it));
        for source in earlier {
            resource.needs.add(&source.needs);
            resource.origins = resource.origins.union(&source.origins);
        }
        let span = self.context.span(&request.position, &request.trace);
        let outputs = match resource.id.as_str() {
            _ if request.token == STACK_REFERENCE => self
                .other_stack(&wire::from_struct(&request.object))
                .map_err(|it| it.at(span).into()),
            Some(id) if !id.is_empty() => self.existing(request, &resource.urn, span).await,
            _ => Ok(Properties::new()),
        };
        match outputs {
            Ok(outputs) => resource.outputs = outputs.into(),
            Err(problems) => {
                self.report(problems);
                resource.needs.has_failed = true;
            }
        }
        keep_secret(resource.outputs.get_mut(), &request.additional_secret_outputs);
        self.registry.add(resource)
    }

    async fn existing(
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
        let stubs = accept(
            provider.import(type_name, &Import::Id(request.id.clone())).await,
            &nothing,
            span,
        )?;
        if let Some(stub) = stubs.iter().find(|it| it.type_name == type_name) {
            let current =
                accept(provider.read(type_name, &stub.object, None).await, &nothing, span)?;
            if !current.value.is_null() {
                let is_same = |address: &InstanceAddress| {
                    let recorded = self.context.recorded_value(address, &schema.block);
                    recorded.is_some_and(|it| mapping.id(&it) == mapping.id(&current.value))
                };
                if let Some(address) = urn.address().filter(is_same) {
                    self.registry.relinquish(address);
                }
                return Ok(outputs(mapping, &schema.block, &current.value));
            }
        }
        let detail = format!("There is no {} with the id {:?}.", request.token, request.id);
        let hint = "Check the id, and the region and account that the provider uses.";
        Err(Diagnostic::error("Resource not found", detail).at(span).hint(hint).into())
    }

    fn other_stack(&self, inputs: &Properties) -> Result<Properties, Diagnostic> {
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

fn accept<T>(answer: Answer<T>, given: &Value, span: Option<Span>) -> Result<T, Diagnostics> {
    let (reply, problems) = answer.split(&[given], |_| span);
    reply.filter(|_| !problems.has_errors()).ok_or(problems)
}

fn outputs(mapping: Mapping, block: &Block, value: &Value) -> Properties {
    let mut outputs = mapping.properties(&mark_sensitive(block, value));
    outputs.retain(|_, output| !output.is_null());
    outputs.entry("id".into()).or_insert_with(|| mapping.id(value));
    outputs
}
