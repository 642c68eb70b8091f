//! Wrappers that measure every call to a provider.

// Every trait method must be forwarded. A default implementation would make a timed run behave
// differently from an untimed one.
#![deny(clippy::missing_trait_methods)]

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use async_trait::async_trait;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{
    Answer, ApplyReply, ApplyRequest, FunctionError, Imported, Lease, MoveSource, PlanReply,
    PlanRequest, ProviderObject, Stored,
};
use trueup_model::{
    Catalog, Import, InstanceAddress, Provider, ProviderAddress, ProviderSource, Providers,
    ResourceMode,
};
use trueup_report::timings::{Call, Subject};
use trueup_value::Value;

use super::{Stopwatch, Timer};

impl Stopwatch {
    pub(crate) fn providers(&self, inner: Rc<dyn Providers>) -> Rc<dyn Providers> {
        if !self.is_on() {
            return inner;
        }
        Rc::new(TimedProviders { inner, stopwatch: self.clone(), seen: RefCell::default() })
    }
}

struct TimedProviders {
    inner: Rc<dyn Providers>,
    stopwatch: Stopwatch,
    seen: RefCell<HashSet<ProviderSource>>,
}

impl TimedProviders {
    /// Measures the loading of a provider's schemas, which happens only on the first request.
    fn loading(&self, source: &ProviderSource) -> Option<Timer<impl FnOnce()>> {
        let is_first = self.seen.borrow_mut().insert(source.clone());
        is_first
            .then(|| self.stopwatch.call(Call::Schemas, Subject::Name(source.short().to_string())))
    }
}

#[async_trait(?Send)]
impl Providers for TimedProviders {
    async fn catalog(&self, source: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic> {
        let _timer = self.loading(source);
        self.inner.catalog(source).await
    }

    async fn open(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostic> {
        let _timer = self.loading(&address.source);
        let inner = self.inner.open(address).await?;
        let (stopwatch, address) = (self.stopwatch.clone(), Rc::new(address.clone()));
        Ok(Rc::new(TimedProvider { inner, stopwatch, address, instance: None }))
    }

    fn spelling(&self, source: &ProviderSource) -> ProviderSource {
        self.inner.spelling(source)
    }
}

struct TimedProvider {
    inner: Rc<dyn Provider>,
    stopwatch: Stopwatch,
    address: Rc<ProviderAddress>,
    instance: Option<InstanceAddress>,
}

impl TimedProvider {
    /// The call is attributed to the instance if that is known, and otherwise to `name`.
    fn timer(&self, call: Call, name: &str) -> Timer<impl FnOnce()> {
        let instance = self.instance.clone().map(Subject::Instance);
        self.stopwatch.call(call, instance.unwrap_or_else(|| Subject::Name(name.into())))
    }

    async fn timed<T>(&self, call: Call, name: &str, work: impl Future<Output = T>) -> T {
        let _timer = self.timer(call, name);
        work.await
    }

    fn name(&self) -> String {
        let alias = self.address.alias.as_ref().map(|it| format!(".{it}")).unwrap_or_default();
        format!("{}{alias}", self.address.source.short())
    }
}

#[async_trait(?Send)]
impl Provider for TimedProvider {
    fn catalog(&self) -> Rc<dyn Catalog> {
        self.inner.catalog()
    }

    /// The engine calls this just before it waits for a parallelism slot, so the instance's time in
    /// the queue starts here.
    fn serving(&self, instance: &InstanceAddress) -> Option<Rc<dyn Provider>> {
        self.stopwatch.record(|it, now| it.queued(instance, now));
        Some(Rc::new(Self {
            inner: self.inner.serving(instance).unwrap_or_else(|| self.inner.clone()),
            stopwatch: self.stopwatch.clone(),
            address: self.address.clone(),
            instance: Some(instance.clone()),
        }))
    }

    async fn validate_settings(&self, settings: &Value) -> Answer<()> {
        let _timer = self.stopwatch.call(Call::ValidateSettings, Subject::Name(self.name()));
        self.inner.validate_settings(settings).await
    }

    async fn configure(&self, settings: &Value) -> Answer<()> {
        let _timer = self.stopwatch.call(Call::Configure, Subject::Name(self.name()));
        self.inner.configure(settings).await
    }

    async fn validate(&self, mode: ResourceMode, type_name: &str, config: &Value) -> Answer<()> {
        self.timed(Call::Validate, type_name, self.inner.validate(mode, type_name, config)).await
    }

    async fn upgrade(&self, type_name: &str, stored: &Stored) -> Answer<ProviderObject> {
        self.timed(Call::Upgrade, type_name, self.inner.upgrade(type_name, stored)).await
    }

    async fn move_from(&self, type_name: &str, source: MoveSource<'_>) -> Answer<ProviderObject> {
        self.timed(Call::Move, type_name, self.inner.move_from(type_name, source)).await
    }

    async fn read(
        &self,
        type_name: &str,
        prior: &ProviderObject,
        meta: Option<&Value>,
    ) -> Answer<ProviderObject> {
        self.timed(Call::Refresh, type_name, self.inner.read(type_name, prior, meta)).await
    }

    async fn import(&self, type_name: &str, import: &Import) -> Answer<Vec<Imported>> {
        self.timed(Call::Import, type_name, self.inner.import(type_name, import)).await
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Answer<PlanReply> {
        self.timed(Call::Plan, request.type_name, self.inner.plan(request)).await
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<ApplyReply> {
        let call = match (request.prior.is_null(), request.planned.value.is_null()) {
            (_, true) => Call::Delete,
            (true, false) => Call::Create,
            (false, false) => Call::Update,
        };
        self.timed(call, request.type_name, self.inner.apply(request)).await
    }

    async fn read_data(
        &self,
        type_name: &str,
        config: &Value,
        meta: Option<&Value>,
    ) -> Answer<Value> {
        self.timed(Call::Read, type_name, self.inner.read_data(type_name, config, meta)).await
    }

    async fn read_data_for(
        &self,
        instance: &InstanceAddress,
        config: &Value,
        meta: Option<&Value>,
    ) -> Answer<Value> {
        let _timer = self.stopwatch.call(Call::Read, Subject::Instance(instance.clone()));
        self.inner.read_data_for(instance, config, meta).await
    }

    async fn open_ephemeral(&self, type_name: &str, config: &Value) -> Answer<(Value, Lease)> {
        self.timed(Call::Open, type_name, self.inner.open_ephemeral(type_name, config)).await
    }

    async fn renew_ephemeral(&self, type_name: &str, lease: &Lease) -> Answer<Lease> {
        self.timed(Call::Renew, type_name, self.inner.renew_ephemeral(type_name, lease)).await
    }

    async fn close_ephemeral(&self, type_name: &str, lease: &Lease) -> Answer<()> {
        self.timed(Call::Close, type_name, self.inner.close_ephemeral(type_name, lease)).await
    }

    async fn plan_action(&self, type_name: &str, config: &Value) -> Answer<()> {
        self.timed(Call::Plan, type_name, self.inner.plan_action(type_name, config)).await
    }

    async fn invoke(
        &self,
        type_name: &str,
        config: &Value,
        progress: &dyn Fn(String),
    ) -> Answer<()> {
        self.timed(Call::Invoke, type_name, self.inner.invoke(type_name, config, progress)).await
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        let _timer = self.timer(Call::Function, name);
        self.inner.call_function(name, arguments)
    }

    async fn stop(&self) {
        self.inner.stop().await;
    }
}
