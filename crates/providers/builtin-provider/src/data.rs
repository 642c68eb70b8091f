//! `terraform_data`: a resource that exists only in state.

use trueup_diagnostic::Diagnostic;
use trueup_model::provider::{MoveSource, PlanReply, ProviderObject, Stored, StoredAttributes};
use trueup_value::{Path, Type, Value, json};

use crate::field;

pub(crate) const TYPE_NAME: &str = "terraform_data";
const TRIGGERS: &str = "triggers_replace";

struct Fields {
    id: Value,
    input: Value,
    output: Value,
    triggers: Value,
}

impl Fields {
    fn of(object: &Value) -> Self {
        let object = object.unmarked_deep();
        let [id, input, output, triggers] =
            ["id", "input", "output", TRIGGERS].map(|name| field(&object, name));
        Self { id, input, output, triggers }
    }

    fn with_id(id: Value) -> Self {
        Self { id, ..Self::of(&Value::empty_object()) }
    }

    fn into_value(self) -> Value {
        let Self { id, input, output, triggers } = self;
        Value::object([("id", id), ("input", input), ("output", output), (TRIGGERS, triggers)])
    }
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

pub(crate) fn upgrade(stored: &Stored) -> Result<ProviderObject, Diagnostic> {
    let free = ["input", "output", TRIGGERS].map(|name| (name, Type::Dynamic));
    decode(stored, free).map(ProviderObject::from)
}

pub(crate) fn move_from(source: &MoveSource) -> Result<ProviderObject, Diagnostic> {
    if source.type_name != "null_resource" {
        let detail = format!("A {} cannot become a {TYPE_NAME}.", source.type_name);
        return Err(Diagnostic::error("Unsupported move", detail)
            .hint("Only a null_resource can. Remove the moved block to replace the object."));
    }
    let old = decode(source.stored, [("triggers", Type::map(Type::String))])?;
    let mut fields = Fields::with_id(field(&old, "id"));
    // An object, as a literal in the configuration is, so that equal triggers replace nothing.
    if let Some(triggers) = field(&old, "triggers").as_entries() {
        fields.triggers = Value::object(triggers.clone());
    }
    Ok(ProviderObject { private: source.stored.private.clone(), ..fields.into_value().into() })
}

fn decode<const N: usize>(
    stored: &Stored,
    besides_id: [(&str, Type); N],
) -> Result<Value, Diagnostic> {
    let invalid = |reason: String| {
        Diagnostic::error("Invalid object in state", format!("It cannot be read: {reason}."))
            .hint("Restore the state from a backup, or remove the object from it.")
    };
    let ty = Type::object(besides_id.into_iter().chain([("id", Type::String)]));
    match &stored.attributes {
        StoredAttributes::Json(text) => {
            json::decode(text.text(), &ty).map_err(|error| invalid(error.to_string()))
        }
        StoredAttributes::Flat(_) => Err(invalid("it is in the form of Terraform 0.11".into())),
    }
}

pub(crate) fn import(id: &str) -> ProviderObject {
    Fields::with_id(id.into()).into_value().into()
}

pub(crate) fn plan(prior: &Value, proposed: &Value) -> PlanReply {
    let reply = |value: Value, requires_replace| PlanReply {
        planned: value.into(),
        requires_replace,
        legacy: false,
    };
    if proposed.is_null() {
        return reply(proposed.unmarked(), Vec::new());
    }
    let (old, mut new) = (Fields::of(prior), Fields::of(proposed));
    let is_replaced = !prior.is_null() && old.triggers != new.triggers;
    let is_new = prior.is_null() || is_replaced;
    if is_new {
        new.id = Value::unknown_not_null(Type::String);
    }
    if is_new && new.input.is_null() {
        new.output = new.input.clone();
    } else if is_new || old.input != new.input {
        new.output = Value::unknown(new.input.ty());
    }
    reply(new.into_value(), is_replaced.then(|| Path::attribute(TRIGGERS)).into_iter().collect())
}

pub(crate) fn apply(planned: &Value) -> Value {
    if planned.is_null() {
        return planned.unmarked();
    }
    let mut fields = Fields::of(planned);
    if !fields.output.is_known() {
        fields.output = fields.input.clone();
    }
    if !fields.id.is_known() {
        fields.id = Value::string(uuid::Uuid::new_v4().to_string());
    }
    fields.into_value()
}
