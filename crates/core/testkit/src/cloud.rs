//! A fake provider that has every resource type, and records its creates, updates, deletes and data
//! source reads.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::*;
use trueup_model::{
    Attribute, Block, Catalog, FunctionSchema, Import, ResourceMode, ResourceSchema,
};
use trueup_value::{Path, Str, Type, Value, json};

/// A change of one of these inputs forces a replacement.
const REPLACING: &[&str] = &["name", "function_name", "policy_arn", "statement_id", "generation"];

/// The name of the input that holds a resource's address, so that the provider knows which resource
/// a call is for.
pub(crate) const LABEL: &str = "label";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Update,
    Delete,
    Read,
    Invoke,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub verb: Verb,
    pub address: String,
    /// Seconds since the run began.
    pub start: u64,
    pub end: u64,
    pub inputs: Value,
}

/// A simulated cloud behind the provider, for a test that needs objects to exist apart from the
/// state. Without one, every call succeeds, and a refresh finds what the state has.
pub trait Service {
    /// Whether a change of this input forces a replacement, in addition to the inputs that always
    /// do.
    fn replaces(&self, type_name: &str, input: &str) -> bool;

    fn duration(&self, verb: Verb, address: &str) -> Duration;

    /// Makes a change at the end of its call, or says why it is refused. `call` includes the
    /// resource's address. `prior` is null for a create, and `new` is null for a delete.
    fn change(
        &self,
        call: (Verb, &str),
        type_name: &str,
        prior: &Value,
        new: &Value,
    ) -> Result<(), String>;

    /// Refreshes a recorded object. Returns `None` if it no longer exists.
    fn read(&self, type_name: &str, recorded: &Value) -> Option<Value>;
}

/// Makes each refresh take a tenth of a second, and throttles those that exceed a limit.
#[derive(Clone, Copy)]
pub struct RateLimit {
    /// How many refreshes the cloud serves at once.
    pub capacity: usize,
    /// If true, the provider retries a second after it was throttled. If false, it fails.
    pub retries: bool,
}

/// Counts of the provider's calls since the last `World::traffic`.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// How often each of its methods was called.
    pub calls: BTreeMap<&'static str, usize>,
    pub most_refreshes_at_once: usize,
    pub throttled: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Cloud(pub Rc<CloudState>);

#[derive(Default)]
pub(crate) struct CloudState {
    /// The attributes of each resource type, each with whether it is computed.
    pub types: RefCell<HashMap<Str, BTreeMap<Str, bool>>>,
    /// For each resource's address, the values that the provider gives its computed attributes.
    pub computed: RefCell<HashMap<String, BTreeMap<String, String>>>,
    pub calls: RefCell<Vec<Call>>,
    pub began: RefCell<Option<Instant>>,
    pub created: RefCell<usize>,
    pub rate_limit: Cell<Option<RateLimit>>,
    pub traffic: RefCell<Traffic>,
    pub service: RefCell<Option<Rc<dyn Service>>>,
    refreshing: Cell<usize>,
}

impl Cloud {
    fn schema(&self, type_name: &str) -> ResourceSchema {
        let types = self.0.types.borrow();
        let attributes = types[type_name].iter().map(|(name, &computed)| {
            (name.clone(), Attribute { optional: true, computed, ..Attribute::of(Type::Dynamic) })
        });
        let block = Block::new(attributes.collect(), BTreeMap::new());
        ResourceSchema { block, ..ResourceSchema::default() }
    }

    /// Returns `value` with `fill` in each computed attribute that has no value yet.
    fn filled(&self, type_name: &str, value: &Value, fill: impl Fn(&str) -> Value) -> Value {
        let types = self.0.types.borrow();
        value.map_children(|step, child| {
            let name = step.name().expect("it is an object");
            let is_open = types[type_name][name] && (child.is_null() || !child.is_known());
            if is_open { fill(name) } else { child.clone() }
        })
    }

    fn completed(&self, type_name: &str, value: &Value) -> Value {
        let serial = self.0.created.replace_with(|count| *count + 1);
        let computed = &self.0.computed.borrow()[&text(value, LABEL)];
        self.filled(type_name, value, |name| {
            Value::string(computed.get(name).cloned().unwrap_or(format!("{name}-{serial}")))
        })
    }

    fn service(&self) -> Option<Rc<dyn Service>> {
        self.0.service.borrow().clone()
    }

    fn count(&self, method: &'static str) {
        *self.0.traffic.borrow_mut().calls.entry(method).or_default() += 1;
    }

    /// Simulates the time and throttling of a refresh. Returns false if the refresh fails.
    async fn serve_refresh(&self, RateLimit { capacity, retries }: RateLimit) -> bool {
        let CloudState { refreshing, traffic, .. } = &*self.0;
        while refreshing.get() >= capacity {
            traffic.borrow_mut().throttled += 1;
            if !retries {
                return false;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        refreshing.update(|count| count + 1);
        let most = traffic.borrow().most_refreshes_at_once.max(refreshing.get());
        traffic.borrow_mut().most_refreshes_at_once = most;
        tokio::time::sleep(Duration::from_millis(100)).await;
        refreshing.update(|count| count - 1);
        true
    }

    async fn call(&self, verb: Verb, inputs: &Value) -> bool {
        assert!(inputs.is_wholly_known(), "a call has an unknown input: {inputs:?}");
        let began = self.0.began.borrow().expect("a run has begun");
        let start = began.elapsed().as_secs();
        let address = text(inputs, LABEL);
        let written = || Duration::from_secs(text(inputs, "takes").parse().unwrap_or(1));
        tokio::time::sleep(self.service().map_or_else(written, |it| it.duration(verb, &address)))
            .await;
        let end = began.elapsed().as_secs();
        self.0.calls.borrow_mut().push(Call { verb, address, start, end, inputs: inputs.clone() });
        let (all, refused) = (format!("{inputs:?}"), text(inputs, "refuses"));
        let is_refused = !refused.is_empty() && all.matches(&refused).count() > 1;
        !is_refused && text(inputs, "fails") != format!("{verb:?}").to_lowercase()
    }
}

fn text(value: &Value, name: &str) -> String {
    value.get(name).and_then(|it| it.as_str().map(String::from)).unwrap_or_default()
}

fn unsupported<T>() -> Answer<T> {
    Answer::failed(Diagnostic::error("Unsupported call", "The test provider lacks this call."))
}

impl Catalog for Cloud {
    fn provider(&self) -> Arc<Block> {
        Arc::default()
    }

    fn provider_meta(&self) -> Option<Arc<Block>> {
        None
    }

    fn resource(
        &self,
        _: ResourceMode,
        name: &str,
    ) -> Result<Option<Arc<ResourceSchema>>, Diagnostic> {
        Ok(Some(Arc::new(self.schema(name))))
    }

    fn resource_names(&self, _: ResourceMode) -> Vec<Str> {
        self.0.types.borrow().keys().cloned().collect()
    }

    fn functions(&self) -> Arc<BTreeMap<Str, FunctionSchema>> {
        Arc::default()
    }
}

#[async_trait(?Send)]
impl Provider for Cloud {
    fn catalog(&self) -> Rc<dyn Catalog> {
        Rc::new(self.clone())
    }

    async fn validate_settings(&self, _: &Value) -> Answer<()> {
        Answer::ok(())
    }

    async fn configure(&self, _: &Value) -> Answer<()> {
        Answer::ok(())
    }

    async fn validate(&self, _: ResourceMode, _: &str, _: &Value) -> Answer<()> {
        self.count("validate");
        Answer::ok(())
    }

    async fn upgrade(&self, type_name: &str, stored: &Stored) -> Answer<ProviderObject> {
        self.count("upgrade");
        let StoredAttributes::Json(attributes) = &stored.attributes else { return unsupported() };
        let value = json::decode(attributes.text(), self.schema(type_name).block.ty());
        Answer::ok(value.expect("the state fits the schema").into())
    }

    async fn move_from(&self, _: &str, _: MoveSource<'_>) -> Answer<ProviderObject> {
        unsupported()
    }

    async fn read(
        &self,
        type_name: &str,
        prior: &ProviderObject,
        _: Option<&Value>,
    ) -> Answer<ProviderObject> {
        self.count("read");
        match self.0.rate_limit.get() {
            Some(rate_limit) if !self.serve_refresh(rate_limit).await => {
                Answer::failed(Diagnostic::error("Call failed", "Slow down."))
            }
            _ => {
                let recorded = prior.value.unmarked_deep();
                let found = match self.service() {
                    Some(service) => service.read(type_name, &recorded),
                    None => Some(recorded),
                };
                Answer::ok(found.unwrap_or_else(|| Value::null(prior.value.ty())).into())
            }
        }
    }

    async fn import(&self, _: &str, _: &Import) -> Answer<Vec<Imported>> {
        unsupported()
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Answer<PlanReply> {
        self.count("plan");
        let mut planned = request.proposed.unmarked_deep();
        if request.prior.value.is_null() {
            planned = self.filled(request.type_name, &planned, |_| Value::unknown(Type::String));
        }
        let replaces = |name: &&Str| {
            REPLACING.contains(&&***name)
                || self.service().is_some_and(|it| it.replaces(request.type_name, name))
        };
        let names = planned.as_entries().into_iter().flat_map(|it| it.keys());
        let requires_replace = names.filter(replaces).cloned().map(Path::attribute).collect();
        Answer::ok(PlanReply { planned: planned.into(), requires_replace, legacy: false })
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<ApplyReply> {
        self.count("apply");
        let (prior, planned) =
            (request.prior.unmarked_deep(), request.planned.value.unmarked_deep());
        let (verb, inputs) = match (prior.is_null(), planned.is_null()) {
            (true, _) => (Verb::Create, request.config),
            (_, true) => (Verb::Delete, &prior),
            _ => (Verb::Update, request.config),
        };
        let reply = |value: Value| ApplyReply { object: value.into(), legacy: false };
        let is_accepted = self.call(verb, inputs).await;
        let new = match verb {
            Verb::Create if is_accepted => self.completed(request.type_name, &planned),
            _ => planned.clone(),
        };
        let result = match self.service() {
            _ if !is_accepted => Err(text(inputs, LABEL)),
            Some(service) => {
                service.change((verb, &text(inputs, LABEL)), request.type_name, &prior, &new)
            }
            None => Ok(()),
        };
        let Err(why) = result else { return Answer::ok(reply(new)) };
        let left = match text(inputs, "leaves").is_empty() {
            true => prior,
            false => self.completed(request.type_name, &planned),
        };
        Answer { reply: Some(reply(left)), ..Answer::failed(Diagnostic::error("Call failed", why)) }
    }

    async fn read_data(&self, type_name: &str, config: &Value, _: Option<&Value>) -> Answer<Value> {
        self.call(Verb::Read, config).await;
        Answer::ok(self.completed(type_name, &config.unmarked_deep()))
    }

    async fn open_ephemeral(&self, _: &str, _: &Value) -> Answer<(Value, Lease)> {
        unsupported()
    }

    async fn renew_ephemeral(&self, _: &str, _: &Lease) -> Answer<Lease> {
        unsupported()
    }

    async fn close_ephemeral(&self, _: &str, _: &Lease) -> Answer<()> {
        unsupported()
    }

    async fn plan_action(&self, _: &str, _: &Value) -> Answer<()> {
        Answer::ok(())
    }

    async fn invoke(&self, _: &str, config: &Value, _: &dyn Fn(String)) -> Answer<()> {
        match self.call(Verb::Invoke, config).await {
            true => Answer::ok(()),
            false => Answer::failed(Diagnostic::error("Call failed", text(config, LABEL))),
        }
    }

    fn call_function(&self, name: &str, _: &[Value]) -> Result<Value, FunctionError> {
        Err(FunctionError { message: format!("there is no function {name}"), argument: None })
    }

    async fn stop(&self) {}
}
