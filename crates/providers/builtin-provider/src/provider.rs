//! Routes each provider call to `terraform_data`, `terraform_remote_state` or a function.

use std::rc::Rc;

use async_trait::async_trait;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{
    Answer, ApplyReply, ApplyRequest, AttributeDiagnostic, FunctionError, Imported, Lease,
    MoveSource, PlanReply, PlanRequest, ProviderObject, Stored,
};
use trueup_model::{Catalog, Import, InstanceAddress, Provider, ResourceMode};
use trueup_value::Value;

use crate::catalog::BuiltinCatalog;
use crate::{StateReader, field, functions, remote_state, terraform_data};

/// There is only one resource type and one data source, so calls ignore the type name.
pub(crate) struct BuiltinProvider {
    catalog: Rc<BuiltinCatalog>,
    states: Rc<dyn StateReader>,
}

impl BuiltinProvider {
    pub(crate) fn new(states: Rc<dyn StateReader>) -> Self {
        Self { catalog: Rc::new(BuiltinCatalog::new()), states }
    }

    pub(crate) fn enable_store(&self) {
        self.catalog.has_store.set(true);
    }

    /// Adds a null `store` to an object that lacks one, if the schema has that block.
    fn completed(&self, object: ProviderObject) -> ProviderObject {
        match self.catalog.has_store.get() {
            true => ProviderObject { value: terraform_data::with_store(&object.value), ..object },
            false => object,
        }
    }
}

#[async_trait(?Send)]
impl Provider for BuiltinProvider {
    fn catalog(&self) -> Rc<dyn Catalog> {
        self.catalog.clone()
    }

    async fn validate_settings(&self, _: &Value) -> Answer<()> {
        Answer::ok(())
    }

    async fn configure(&self, _: &Value) -> Answer<()> {
        Answer::ok(())
    }

    async fn validate(&self, mode: ResourceMode, type_name: &str, config: &Value) -> Answer<()> {
        match mode {
            ResourceMode::Managed => answer(terraform_data::validate(config)),
            ResourceMode::Data => attribute_answer(remote_state::validate(config, &*self.states)),
            ResourceMode::Ephemeral => no_ephemeral(type_name),
            ResourceMode::Action => self.plan_action(type_name, config).await,
        }
    }

    async fn upgrade(&self, _: &str, stored: &Stored) -> Answer<ProviderObject> {
        answer(terraform_data::upgrade(stored).map(|it| self.completed(it)))
    }

    async fn move_from(&self, _: &str, source: MoveSource<'_>) -> Answer<ProviderObject> {
        answer(terraform_data::move_from(&source).map(|it| self.completed(it)))
    }

    async fn read(
        &self,
        _: &str,
        prior: &ProviderObject,
        _: Option<&Value>,
    ) -> Answer<ProviderObject> {
        Answer::ok(prior.value.unmarked_deep().into())
    }

    async fn import(&self, type_name: &str, import: &Import) -> Answer<Vec<Imported>> {
        let id = match import {
            Import::Id(id) => Value::from(id.as_str()),
            Import::Identity(identity) => field(identity, "id"),
        };
        let object = self.completed(terraform_data::import(id));
        Answer::ok(vec![Imported { type_name: type_name.into(), object }])
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Answer<PlanReply> {
        answer(terraform_data::plan(&request.prior.value, request.proposed))
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<ApplyReply> {
        Answer::ok(ApplyReply {
            object: terraform_data::apply(&request.planned.value, request.config).into(),
            legacy: false,
        })
    }

    async fn read_data(&self, _: &str, config: &Value, _: Option<&Value>) -> Answer<Value> {
        attribute_answer(remote_state::read(config, None, &*self.states).await)
    }

    async fn read_data_for(
        &self,
        instance: &InstanceAddress,
        config: &Value,
        _: Option<&Value>,
    ) -> Answer<Value> {
        attribute_answer(remote_state::read(config, Some(instance), &*self.states).await)
    }

    async fn open_ephemeral(&self, type_name: &str, _: &Value) -> Answer<(Value, Lease)> {
        no_ephemeral(type_name)
    }

    async fn renew_ephemeral(&self, type_name: &str, _: &Lease) -> Answer<Lease> {
        no_ephemeral(type_name)
    }

    async fn close_ephemeral(&self, type_name: &str, _: &Lease) -> Answer<()> {
        no_ephemeral(type_name)
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        functions::call(name, arguments)
    }

    async fn stop(&self) {}
}

fn answer<T>(result: Result<T, Diagnostic>) -> Answer<T> {
    result.map_or_else(Answer::failed, Answer::ok)
}

fn attribute_answer<T>(result: Result<T, AttributeDiagnostic>) -> Answer<T> {
    result.map_or_else(|problem| Answer { reply: None, diagnostics: vec![problem] }, Answer::ok)
}

fn no_ephemeral<T>(type_name: &str) -> Answer<T> {
    let detail = format!("The built-in provider has no ephemeral resource type {type_name:?}.");
    Answer::failed(Diagnostic::error("Invalid ephemeral resource type", detail))
}
