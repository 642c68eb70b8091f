//! An in-process provider for tests, which logs the calls that tests look at.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use trueup_diagnostic::Diagnostic;
use trueup_model::provider::*;
use trueup_model::*;
use trueup_value::{Path, Step, Str, Type, Value, json};

pub(super) type CallLog = Rc<RefCell<Vec<String>>>;

/// `toy_box` is a managed resource, `toy_look` is a data source and `toy_key` is ephemeral. Each
/// has a `name`, from which its `id` is computed. The name `invalid` fails validation, and the name
/// `broken` fails to be created or read. In the region `id-empty` a refresh finds no box, and in
/// `id-expired` every refresh fails.
pub(super) struct ToyProvider {
    log: CallLog,
    /// The configured region, prefixed with `@`.
    region: RefCell<String>,
}

pub(super) struct ToyProviders(pub CallLog);

#[async_trait(?Send)]
impl Providers for ToyProviders {
    async fn catalog(&self, _: &ProviderSource) -> Result<Rc<dyn Catalog>, Diagnostic> {
        Ok(Rc::new(ToyCatalog))
    }

    async fn open(&self, _: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostic> {
        Ok(Rc::new(ToyProvider { log: self.0.clone(), region: RefCell::default() }))
    }

    fn spelling(&self, source: &ProviderSource) -> ProviderSource {
        source.clone()
    }
}

struct ToyCatalog;

fn block(optional: &[&str]) -> Block {
    let attribute = || Attribute { optional: true, ..Attribute::of(Type::String) };
    Block::new(
        optional.iter().map(|name| (Str::from(*name), attribute())).collect(),
        BTreeMap::new(),
    )
}

fn object_schema() -> Block {
    let mut object = block(&["name", "note"]);
    let text = || Attribute::of(Type::String);
    object.attributes.insert("id".into(), Attribute { computed: true, ..text() });
    object
        .attributes
        .insert("password".into(), Attribute { optional: true, write_only: true, ..text() });
    let rules = Type::list(Type::object([("port", Type::Number)]));
    object.attributes.insert("rule".into(), Attribute { optional: true, ..Attribute::of(rules) });
    let tag =
        NestedBlock { nesting: Nesting::List, block: block(&["key"]), min_items: 0, max_items: 3 };
    object.blocks.insert("tag".into(), tag);
    object
}

impl Catalog for ToyCatalog {
    fn provider(&self) -> Arc<Block> {
        Arc::new(block(&["region"]))
    }

    fn provider_meta(&self) -> Option<Arc<Block>> {
        Some(Arc::new(block(&["owner"])))
    }

    fn resource(
        &self,
        mode: ResourceMode,
        name: &str,
    ) -> Result<Option<Arc<ResourceSchema>>, Diagnostic> {
        let schema = || Arc::new(ResourceSchema { block: object_schema(), ..Default::default() });
        Ok(self.resource_names(mode).contains(&name.into()).then(schema))
    }

    fn resource_names(&self, mode: ResourceMode) -> Vec<Str> {
        vec![match mode {
            ResourceMode::Managed => "toy_box".into(),
            ResourceMode::Data => "toy_look".into(),
            ResourceMode::Ephemeral => "toy_key".into(),
            ResourceMode::Action => return Vec::new(),
        }]
    }

    fn functions(&self) -> Arc<BTreeMap<Str, FunctionSchema>> {
        let (name, description) = ("text".into(), String::new());
        let text = Parameter {
            name,
            ty: Type::String,
            allows_null: false,
            allows_unknown: false,
            description,
        };
        let (summary, description, variadic, deprecation) = Default::default();
        let shout = FunctionSchema {
            parameters: vec![text],
            returns: Type::String,
            summary,
            description,
            variadic,
            deprecation,
        };
        Arc::new([("shout".into(), shout)].into())
    }
}

fn text(object: &Value, name: &str) -> String {
    object.get(name).as_ref().and_then(Value::as_str).unwrap_or_default().into()
}

fn with(object: &Value, name: &str, value: Value) -> Value {
    object.unmarked_deep().update_at(&[Step::Attribute(name.into())], &|_| value.clone())
}

fn with_id(object: &Value) -> Value {
    with(object, "id", Value::string(format!("id-{}", text(object, "name"))))
}

fn refusal<T>(reason: &str) -> Answer<T> {
    Answer::failed(Diagnostic::error("Toy refuses", reason))
}

impl ToyProvider {
    /// Logs a call with the object's name, and with any password, owner and region.
    fn log_call<T>(&self, verb: &str, object: &Value, meta: Option<&Value>, reply: T) -> Answer<T> {
        let owner = meta.map(|meta| text(meta, "owner")).unwrap_or_default();
        let words = [
            verb.into(),
            text(object, "name"),
            text(object, "password"),
            owner,
            self.region.borrow().clone(),
        ];
        let words: Vec<String> = words.into_iter().filter(|word| !word.is_empty()).collect();
        self.log.borrow_mut().push(words.join(" "));
        if text(object, "name") == "broken" { refusal("It is broken.") } else { Answer::ok(reply) }
    }
}

#[async_trait(?Send)]
impl Provider for ToyProvider {
    fn catalog(&self) -> Rc<dyn Catalog> {
        Rc::new(ToyCatalog)
    }

    async fn validate_settings(&self, _: &Value) -> Answer<()> {
        Answer::ok(())
    }

    async fn configure(&self, settings: &Value) -> Answer<()> {
        let region = Some(text(settings, "region")).filter(|region| !region.is_empty());
        self.region.replace(region.map(|region| format!("@{region}")).unwrap_or_default());
        Answer::ok(())
    }

    async fn validate(&self, _: ResourceMode, _: &str, config: &Value) -> Answer<()> {
        if text(config, "name") == "invalid" {
            refusal("That name is invalid.")
        } else {
            Answer::ok(())
        }
    }

    async fn upgrade(&self, _: &str, stored: &Stored) -> Answer<ProviderObject> {
        let StoredAttributes::Json(attributes) = &stored.attributes else {
            return refusal("Not JSON.");
        };
        Answer::ok(json::decode(attributes.text(), object_schema().ty()).unwrap().into())
    }

    async fn move_from(&self, _: &str, _: MoveSource<'_>) -> Answer<ProviderObject> {
        refusal("There is only one type.")
    }

    async fn read(
        &self,
        _: &str,
        prior: &ProviderObject,
        _: Option<&Value>,
    ) -> Answer<ProviderObject> {
        let region = self.region.borrow().clone();
        match region.as_str() {
            "" => Answer::ok(prior.clone()),
            "@id-expired" => refusal("The token has expired."),
            "@id-empty" => Answer::ok(Value::null(prior.value.ty()).into()),
            _ => self.log_call("refresh", &prior.value, None, prior.clone()),
        }
    }

    async fn import(&self, type_name: &str, import: &Import) -> Answer<Vec<Imported>> {
        let Import::Id(id) = import else { return refusal("There are no identities.") };
        let object = with_id(&with(&object_schema().empty_value(), "name", id.as_str().into()));
        Answer::ok(vec![Imported { type_name: type_name.into(), object: object.into() }])
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Answer<PlanReply> {
        let mut planned = with(request.proposed, "password", Value::null(Type::String));
        if request.prior.value.is_null() {
            planned = with(&planned, "id", Value::unknown(Type::String));
        }
        let requires_replace = vec![Path::attribute("name")];
        Answer::ok(PlanReply { planned: planned.into(), requires_replace, legacy: false })
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<ApplyReply> {
        let (verb, named) = match request.planned.value.is_null() {
            true => ("delete", request.prior),
            false if request.prior.is_null() => ("create", request.config),
            false => ("update", request.config),
        };
        let reply = ApplyReply { object: with_id(&request.planned.value).into(), legacy: false };
        self.log_call(verb, named, request.meta, reply)
    }

    async fn read_data(&self, _: &str, config: &Value, meta: Option<&Value>) -> Answer<Value> {
        self.log_call("read", config, meta, with_id(config))
    }

    async fn open_ephemeral(&self, _: &str, config: &Value) -> Answer<(Value, Lease)> {
        let renew_at = (text(config, "note") == "short").then(SystemTime::now);
        self.log_call(
            "open",
            config,
            None,
            (with_id(config), Lease { renew_at, ..Lease::default() }),
        )
    }

    async fn renew_ephemeral(&self, _: &str, _: &Lease) -> Answer<Lease> {
        self.log_call("renew", &Value::empty_object(), None, Lease::default())
    }

    async fn close_ephemeral(&self, _: &str, _: &Lease) -> Answer<()> {
        self.log_call("close", &Value::empty_object(), None, ())
    }

    fn call_function(&self, _: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        let text = arguments[0].as_str().unwrap();
        self.log.borrow_mut().push(format!("shout {text}"));
        Ok(Value::string(text.to_uppercase()))
    }

    async fn stop(&self) {}
}
