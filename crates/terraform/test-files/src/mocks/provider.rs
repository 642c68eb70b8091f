//! The wrapper that decides, call by call, whether the real provider or a mock answers.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use trueup_config::Constants;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{
    Answer, ApplyReply, ApplyRequest, FunctionError, Imported, Lease, MoveSource, PlanReply,
    PlanRequest, ProviderObject, Stored,
};
use trueup_model::{
    Block, BlockAddress, Catalog, FunctionSchema, Import, InstanceAddress, Provider,
    ProviderAddress, ResourceMode, ResourceSchema,
};
use trueup_value::{Str, Value};

use super::MockSpec;
use super::values::mock_object;

/// Schemas, resource validation, state upgrades and functions always come from the real provider.
/// Every other call is simulated if the provider is mocked or the resource is overridden.
#[derive(Clone)]
pub(super) struct TestProvider {
    real: Rc<dyn Provider>,
    address: ProviderAddress,
    spec: Rc<MockSpec>,
    /// Set in the copy of this provider that serves one overridden resource.
    overridden: Option<BlockAddress>,
}

impl TestProvider {
    pub(super) fn new(
        real: Rc<dyn Provider>,
        address: ProviderAddress,
        spec: Rc<MockSpec>,
    ) -> Self {
        Self { real, address, spec, overridden: None }
    }

    fn is_mock(&self) -> bool {
        self.spec.mock(&self.address).is_some()
    }

    fn is_simulated(&self) -> bool {
        self.overridden.is_some() || self.is_mock()
    }

    /// The values of a block's override, whether it is in the file, the run or the `mock_provider`.
    fn override_of(&self, block: &BlockAddress) -> Option<&Constants> {
        let in_mock = || self.spec.mock(&self.address)?.overrides.get(block);
        Some(&self.spec.overrides.get(block).or_else(in_mock)?.values)
    }

    fn mock_value(&self, mode: ResourceMode, type_name: &str, config: &Value) -> Answer<Value> {
        let schema = match self.real.catalog().resource(mode, type_name) {
            Ok(schema) => schema.unwrap_or_default(),
            Err(problem) => return Answer::failed(problem),
        };
        let defaults = || self.spec.mock(&self.address)?.defaults.get(&(mode, type_name.into()));
        let given = self.overridden.as_ref().and_then(|it| self.override_of(it)).or_else(defaults);
        let config = config.unmarked_deep();
        mock_object(type_name, &schema.block, &config, given.unwrap_or(&Constants::new()))
    }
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
        let block = instance.block();
        self.override_of(&block)?;
        Some(Rc::new(Self { overridden: Some(block), ..self.clone() }))
    }

    async fn validate_settings(&self, settings: &Value) -> Answer<()> {
        if self.is_mock() { Answer::ok(()) } else { self.real.validate_settings(settings).await }
    }

    async fn configure(&self, settings: &Value) -> Answer<()> {
        if self.is_mock() { Answer::ok(()) } else { self.real.configure(settings).await }
    }

    async fn validate(&self, mode: ResourceMode, type_name: &str, config: &Value) -> Answer<()> {
        self.real.validate(mode, type_name, config).await
    }

    async fn upgrade(&self, type_name: &str, stored: &Stored) -> Answer<ProviderObject> {
        self.real.upgrade(type_name, stored).await
    }

    async fn move_from(&self, type_name: &str, source: MoveSource<'_>) -> Answer<ProviderObject> {
        match self.is_simulated() {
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
            true => Answer::ok(prior.value.unmarked_deep().into()),
            false => self.real.read(type_name, prior, meta).await,
        }
    }

    async fn import(&self, type_name: &str, import: &Import) -> Answer<Vec<Imported>> {
        match self.is_simulated() {
            true => refuse("import blocks", "Test a module that has none."),
            false => self.real.import(type_name, import).await,
        }
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Answer<PlanReply> {
        if !self.is_simulated() {
            return self.real.plan(request).await;
        }
        let Answer { reply, diagnostics } = match request.proposed.is_null() {
            true => Answer::ok(request.proposed.clone()),
            false => self.mock_value(ResourceMode::Managed, request.type_name, request.config),
        };
        let planned = |it: Value| PlanReply {
            planned: it.into(),
            requires_replace: Vec::new(),
            legacy: false,
        };
        Answer { reply: reply.map(planned), diagnostics }
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<ApplyReply> {
        if !self.is_simulated() {
            return self.real.apply(request).await;
        }
        let object = request.planned.value.unmarked_deep().into();
        Answer::ok(ApplyReply { object, legacy: false })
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
            true => self.mock_value(ResourceMode::Data, type_name, config),
            false => self.real.read_data(type_name, config, meta).await,
        }
    }

    async fn open_ephemeral(&self, type_name: &str, config: &Value) -> Answer<(Value, Lease)> {
        match self.is_simulated() {
            true => refuse("ephemeral resources", USE_REAL),
            false => self.real.open_ephemeral(type_name, config).await,
        }
    }

    async fn renew_ephemeral(&self, type_name: &str, lease: &Lease) -> Answer<Lease> {
        self.real.renew_ephemeral(type_name, lease).await
    }

    async fn close_ephemeral(&self, type_name: &str, lease: &Lease) -> Answer<()> {
        self.real.close_ephemeral(type_name, lease).await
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
