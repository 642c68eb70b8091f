//! The `terraform_data` resource, which exists only in the state.

use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{MoveSource, PlanReply, ProviderObject, Stored, StoredAttributes};
use trueup_value::{Path, Step, Type, Value, json};

use crate::{data_store, field};

pub(crate) const TYPE_NAME: &str = "terraform_data";
const TRIGGERS: &str = "triggers_replace";

struct Attributes {
    id: Value,
    input: Value,
    output: Value,
    triggers: Value,
    /// `None` if the object's type has no `store` block.
    store: Option<Value>,
}

impl Attributes {
    fn of(object: &Value) -> Self {
        let object = object.unmarked_deep();
        let [id, input, output, triggers] =
            ["id", "input", "output", TRIGGERS].map(|name| field(&object, name));
        Self { id, input, output, triggers, store: object.get(data_store::NAME) }
    }

    fn with_id(id: Value) -> Self {
        Self { id, ..Self::of(&Value::empty_object()) }
    }

    fn into_value(self) -> Value {
        let Self { id, input, output, triggers, store } = self;
        let always = [("id", id), ("input", input), ("output", output), (TRIGGERS, triggers)];
        Value::object(always.into_iter().chain(store.map(|it| (data_store::NAME, it))))
    }
}

/// Gives an object the attribute `store`, which is null unless the object has one already.
pub(crate) fn with_store(object: &Value) -> Value {
    let mut attributes = Attributes::of(object);
    attributes.store.get_or_insert_with(|| data_store::schema().empty_value());
    attributes.into_value()
}

pub(crate) fn validate(config: &Value) -> Result<(), Diagnostic> {
    match ["id", "output"].into_iter().find(|name| !field(config, name).is_null()) {
        Some(name) => {
            let detail = format!("The attribute {name:?} of {TYPE_NAME} is read-only.");
            Err(Diagnostic::error("Invalid argument", detail).hint("Remove it."))
        }
        None => Ok(()),
    }
}

/// A null `store`, which Terraform 1.16 writes for every object without that block, is left out.
pub(crate) fn upgrade(stored: &Stored) -> Result<ProviderObject, Diagnostic> {
    let [input, output, triggers] = ["input", "output", TRIGGERS].map(|name| (name, Type::Dynamic));
    let store = (data_store::NAME, data_store::schema().ty());
    let mut attributes = Attributes::of(&decode(stored, [input, output, triggers, store])?);
    attributes.store.take_if(|it| it.is_null());
    Ok(attributes.into_value().into())
}

pub(crate) fn move_from(source: &MoveSource) -> Result<ProviderObject, Diagnostic> {
    if source.type_name != "null_resource" {
        let detail = format!("A {} cannot become a {TYPE_NAME}.", source.type_name);
        return Err(Diagnostic::error("Unsupported move", detail)
            .hint("Only a null_resource can be moved to this type. Remove the moved block to replace the object."));
    }
    let old = decode(source.stored, [("triggers", Type::map(Type::String))])?;
    let mut attributes = Attributes::with_id(field(&old, "id"));
    // The map becomes an object, which is the type of a literal in the configuration. Otherwise
    // equal triggers would differ in type, and force a replacement.
    if let Some(triggers) = field(&old, "triggers").as_entries() {
        attributes.triggers = Value::object(triggers.clone());
    }
    Ok(ProviderObject { private: source.stored.private.clone(), ..attributes.into_value().into() })
}

fn decode<const N: usize>(
    stored: &Stored,
    other_attributes: [(&str, Type); N],
) -> Result<Value, Diagnostic> {
    let invalid = |reason: String| {
        Diagnostic::error(
            "Invalid object in state",
            format!("The object cannot be read: {reason}."),
        )
        .hint("Restore the state from a backup, or remove the object from it.")
    };
    let ty = Type::object(other_attributes.into_iter().chain([("id", Type::String)]));
    match &stored.attributes {
        StoredAttributes::Json(text) => {
            json::decode(text.text(), &ty).map_err(|error| invalid(error.to_string()))
        }
        StoredAttributes::Flat(_) => Err(invalid("it is in the format of Terraform 0.11".into())),
    }
}

pub(crate) fn import(id: Value) -> ProviderObject {
    Attributes::with_id(id).into_value().into()
}

/// Changing `triggers_replace` replaces the object. Changing `input` makes `output` unknown.
pub(crate) fn plan(prior: &Value, proposed: &Value) -> Result<PlanReply, Diagnostic> {
    let reply = |value: Value, requires_replace| PlanReply {
        planned: value.into(),
        requires_replace,
        legacy: false,
    };
    if proposed.is_null() {
        return Ok(reply(proposed.unmarked(), Vec::new()));
    }
    let (old, mut new) = (Attributes::of(prior), Attributes::of(proposed));
    let is_replaced = !prior.is_null() && old.triggers != new.triggers;
    let is_new = prior.is_null() || is_replaced;
    let mut replace_paths = Vec::from_iter(is_replaced.then(|| Path::attribute(TRIGGERS)));
    if let Some(store) = &mut new.store {
        let before = old.store.filter(|_| !is_new).unwrap_or_else(|| Value::null(Type::Dynamic));
        let (planned, replaces) = data_store::plan(&before, store)?;
        *store = planned;
        let input = Path::attribute(data_store::NAME).join(Step::Attribute("input".into()));
        replace_paths.extend(replaces.then_some(input));
    }
    if is_new || !replace_paths.is_empty() {
        new.id = Value::unknown_not_null(Type::String);
    }
    if is_new && new.input.is_null() {
        new.output = new.input.clone();
    } else if is_new || old.input != new.input {
        new.output = Value::unknown(new.input.ty());
    }
    Ok(reply(new.into_value(), replace_paths))
}

pub(crate) fn apply(planned: &Value, config: &Value) -> Value {
    if planned.is_null() {
        return planned.unmarked();
    }
    let mut attributes = Attributes::of(planned);
    if !attributes.output.is_known() {
        attributes.output = attributes.input.clone();
    }
    if let Some(store) = &mut attributes.store {
        *store = data_store::apply(store, &field(config, data_store::NAME).unmarked_deep());
    }
    if !attributes.id.is_known() {
        attributes.id = Value::string(uuid::Uuid::new_v4().to_string());
    }
    attributes.into_value()
}
