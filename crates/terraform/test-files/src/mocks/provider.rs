//! The wrapper that decides, call by call, whether the real provider or a mock answers.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use trueup_config::TestDialect;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{
    Answer, ApplyReply, ApplyRequest, FunctionError, Imported, Lease, MoveSource, PlanReply,
    PlanRequest, Private, ProviderObject, Stored,
};
use trueup_model::{
    Block, Catalog, FunctionSchema, Import, InstanceAddress, Provider, ProviderAddress,
    ResourceMode, ResourceSchema,
};
use trueup_value::{Str, Value};

use super::MockSpec;
use super::opentofu_values::mock_object;
use super::spec::GivenValues;
use super::terraform_values::{Filling, Seed};

/// The private data of an object that an override has stood in for during an import.
const IMPORTED: &[u8] = b"imported";

/// Schemas, resource validation, state upgrades and functions always come from the real provider.
/// Every other call is simulated if the provider is mocked or the resource is overridden.
#[derive(Clone)]
pub(super) struct TestProvider {
    real: Rc<dyn Provider>,
    address: ProviderAddress,
    spec: Rc<MockSpec>,
    /// Set in the copy of this provider that serves one instance.
    instance: Option<InstanceAddress>,
}

impl TestProvider {
    pub(super) fn new(
        real: Rc<dyn Provider>,
        address: ProviderAddress,
        spec: Rc<MockSpec>,
    ) -> Self {
        Self { real, address, spec, instance: None }
    }

    fn is_mock(&self) -> bool {
        self.spec.mock(&self.address).is_some()
    }

    fn is_simulated(&self) -> bool {
        self.is_mock() || self.own_override().is_some()
    }

    fn follows_terraform(&self) -> bool {
        self.spec.dialect == TestDialect::Terraform
    }

    fn own_override(&self) -> Option<&GivenValues> {
        self.spec.override_of(&self.address, self.instance.as_ref()?)
    }

    /// The values of the instance's override, or else the mock's defaults for its type.
    fn given(&self, mode: ResourceMode, type_name: &str) -> Option<&GivenValues> {
        let defaults = || self.spec.mock(&self.address)?.defaults.get(&(mode, type_name.into()));
        self.own_override().or_else(defaults)
    }

    /// Gives `object` its computed attributes. OpenTofu always gives them values, so `filling`
    /// matters only to Terraform.
    fn mock_value(
        &self,
        (mode, type_name): (ResourceMode, &str),
        object: &Value,
        filling: Filling,
    ) -> Answer<Value> {
        let schema = match self.real.catalog().resource(mode, type_name) {
            Ok(schema) => schema.unwrap_or_default(),
            Err(problem) => return Answer::failed(problem),
        };
        let none = GivenValues::default();
        let given = &self.given(mode, type_name).unwrap_or(&none).values;
        if !self.follows_terraform() {
            return mock_object(type_name, &schema.block, &object.unmarked_deep(), given);
        }
        let seed = Seed::new(&self.spec.run).with(&self.instance);
        filling.apply_to(object, &schema.block, given, seed)
    }

    fn mock_plan(&self, request: &PlanRequest<'_>) -> Answer<Value> {
        let PlanRequest { type_name, prior, proposed, config, .. } = *request;
        let resource = (ResourceMode::Managed, type_name);
        if proposed.is_null() {
            return Answer::ok(proposed.clone());
        }
        if !self.follows_terraform() {
            return self.mock_value(resource, config, Filling::NullWithValue);
        }
        let during_plan = self.given(resource.0, type_name).is_some_and(|it| it.during_plan);
        match prior.value.is_null() {
            true if !during_plan => self.mock_value(resource, proposed, Filling::NullWithUnknown),
            // In Terraform, an update keeps the computed attributes that the object has.
            false if prior.private.0 != IMPORTED => Answer::ok(proposed.clone()),
            _ => self.mock_value(resource, proposed, Filling::NullWithValue),
        }
    }

    /// Terraform lets an override stand in for an import. The object has only computed attributes
    /// at first, and gets the others from the plan that follows.
    fn mock_import(&self, type_name: &str) -> Answer<Vec<Imported>> {
        if !self.follows_terraform() {
            return refuse("import blocks", "Test a module that has none.");
        }
        if self.own_override().is_none() {
            let detail = "A mock provider has nothing to import.";
            let hint = "Give the imported resource an override_resource block.";
            return Answer::failed(Diagnostic::error("Invalid import request", detail).hint(hint));
        }
        let schema = self.real.catalog().resource(ResourceMode::Managed, type_name);
        let empty = schema.ok().flatten().unwrap_or_default().block.empty_value();
        let value =
            self.mock_value((ResourceMode::Managed, type_name), &empty, Filling::NullWithValue);
        map_reply(value, |value| {
            let object = ProviderObject { private: Private(IMPORTED.into()), ..value.into() };
            vec![Imported { type_name: type_name.into(), object }]
        })
    }
}

fn map_reply<T>(answer: Answer<Value>, convert: impl FnOnce(Value) -> T) -> Answer<T> {
    Answer { reply: answer.reply.map(convert), diagnostics: answer.diagnostics }
}

fn refuse<T>(what: &str, hint: &str) -> Answer<T> {
    let refusal = Diagnostic::unsupported(format!("{what} with a mock provider or an override"));
    Answer::failed(refusal.hint(hint))
}

const USE_REAL: &str = "Give this run the real provider.";

#[async_trait(?Send)]
impl Provider for TestProvider {
    fn catalog(&self) -> Rc<dyn Catalog> {
        let real = self.real.catalog();
        if self.is_mock() { Rc::new(WithoutSettings(real)) } else { real }
    }

    fn serving(&self, instance: &InstanceAddress) -> Option<Rc<dyn Provider>> {
        let serving = || Rc::new(Self { instance: Some(instance.clone()), ..self.clone() }) as _;
        self.spec.simulates(&self.address, instance).then(serving)
    }

    async fn validate_settings(&self, settings: &Value) -> Answer<()> {
        if self.is_mock() { Answer::ok(()) } else { self.real.validate_settings(settings).await }
    }

    async fn configure(&self, settings: &Value) -> Answer<()> {
        if self.is_mock() { Answer::ok(()) } else { self.real.configure(settings).await }
    }

    async fn validate(&self, mode: ResourceMode, type_name: &str, config: &Value) -> Answer<()> {
        let answer = self.real.validate(mode, type_name, config).await;
        // A stand-in needs no feature of the real thing, such as the backend of a remote state.
        let is_lacking = answer.diagnostics.iter().any(|it| it.diagnostic.is_unsupported());
        if is_lacking && self.is_simulated() { Answer::ok(()) } else { answer }
    }

    async fn upgrade(&self, type_name: &str, stored: &Stored) -> Answer<ProviderObject> {
        self.real.upgrade(type_name, stored).await
    }

    async fn move_from(&self, type_name: &str, source: MoveSource<'_>) -> Answer<ProviderObject> {
        match self.is_simulated() && !self.follows_terraform() {
            true => refuse("a move between types", USE_REAL),
            false => self.real.move_from(type_name, source).await,
        }
    }

    async fn read(
        &self,
        type_name: &str,
        prior: &ProviderObject,
        meta: Option<&Value>,
    ) -> Answer<ProviderObject> {
        match self.is_simulated() {
            true => {
                Answer::ok(ProviderObject { value: prior.value.unmarked_deep(), ..prior.clone() })
            }
            false => self.real.read(type_name, prior, meta).await,
        }
    }

    async fn import(&self, type_name: &str, import: &Import) -> Answer<Vec<Imported>> {
        match self.is_simulated() {
            true => self.mock_import(type_name),
            false => self.real.import(type_name, import).await,
        }
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Answer<PlanReply> {
        if !self.is_simulated() {
            return self.real.plan(request).await;
        }
        map_reply(self.mock_plan(&request), |planned| PlanReply {
            planned: planned.into(),
            requires_replace: Vec::new(),
            legacy: false,
        })
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<ApplyReply> {
        if !self.is_simulated() {
            return self.real.apply(request).await;
        }
        let (resource, planned) =
            ((ResourceMode::Managed, request.type_name), &request.planned.value);
        let value = match self.follows_terraform() && request.prior.is_null() {
            true => self.mock_value(resource, planned, Filling::UnknownWithValue),
            false => Answer::ok(planned.unmarked_deep()),
        };
        map_reply(value, |value| ApplyReply { object: value.into(), legacy: false })
    }

    async fn read_data_for(
        &self,
        instance: &InstanceAddress,
        config: &Value,
        meta: Option<&Value>,
    ) -> Answer<Value> {
        match self.is_simulated() {
            true => self.read_data(&instance.resource.type_name, config, meta).await,
            false => self.real.read_data_for(instance, config, meta).await,
        }
    }

    async fn read_data(
        &self,
        type_name: &str,
        config: &Value,
        meta: Option<&Value>,
    ) -> Answer<Value> {
        match self.is_simulated() {
            true => {
                self.mock_value((ResourceMode::Data, type_name), config, Filling::NullWithValue)
            }
            false => self.real.read_data(type_name, config, meta).await,
        }
    }

    async fn open_ephemeral(&self, type_name: &str, config: &Value) -> Answer<(Value, Lease)> {
        match self.is_simulated() {
            true if self.follows_terraform() => refuse("ephemeral resources", USE_REAL),
            true => {
                let resource = (ResourceMode::Ephemeral, type_name);
                let value = self.mock_value(resource, config, Filling::NullWithValue);
                map_reply(value, |value| (value, Lease::default()))
            }
            false => self.real.open_ephemeral(type_name, config).await,
        }
    }

    async fn renew_ephemeral(&self, type_name: &str, lease: &Lease) -> Answer<Lease> {
        self.real.renew_ephemeral(type_name, lease).await
    }

    async fn close_ephemeral(&self, type_name: &str, lease: &Lease) -> Answer<()> {
        match self.is_simulated() {
            true => Answer::ok(()),
            false => self.real.close_ephemeral(type_name, lease).await,
        }
    }

    async fn plan_action(&self, type_name: &str, config: &Value) -> Answer<()> {
        if self.is_mock() { Answer::ok(()) } else { self.real.plan_action(type_name, config).await }
    }

    async fn invoke(
        &self,
        type_name: &str,
        config: &Value,
        progress: &dyn Fn(String),
    ) -> Answer<()> {
        match self.is_mock() {
            true => Answer::ok(()),
            false => self.real.invoke(type_name, config, progress).await,
        }
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        self.real.call_function(name, arguments)
    }

    async fn stop(&self) {
        self.real.stop().await;
    }
}

/// A catalog with an empty provider schema, so that a mock needs none of the required settings.
struct WithoutSettings(Rc<dyn Catalog>);

impl Catalog for WithoutSettings {
    fn provider(&self) -> Arc<Block> {
        Arc::default()
    }

    fn provider_meta(&self) -> Option<Arc<Block>> {
        self.0.provider_meta()
    }

    fn resource(
        &self,
        mode: ResourceMode,
        type_name: &str,
    ) -> Result<Option<Arc<ResourceSchema>>, Diagnostic> {
        self.0.resource(mode, type_name)
    }

    fn resource_names(&self, mode: ResourceMode) -> Vec<Str> {
        self.0.resource_names(mode)
    }

    fn functions(&self) -> Arc<BTreeMap<Str, FunctionSchema>> {
        self.0.functions()
    }
}
