//! The `configuration` of a plan's JSON form.

mod expressions;
mod providers;

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Map, Value as Json, json};
use trueup_diagnostic::Diagnostic;
use trueup_hcl::Traversal;
use trueup_model::{Catalog, ProviderSource, ResourceMode};
use trueup_value::{Str, Type};

use crate::{
    Config, ModuleCall, ModuleNode, Output, Provisioner, Repetition, ResourceBlock, Variable,
};
use expressions::{body, expression, object_address, plain};
use providers::ProviderKeys;

type Schemas = BTreeMap<ProviderSource, Rc<dyn Catalog>>;

/// Builds what `show -json` prints under `configuration`. `schemas` must have every provider that a
/// resource uses. For any other provider that it lacks, the settings are left out.
pub fn configuration_json(config: &Config, schemas: &Schemas) -> Result<Json, Diagnostic> {
    let writer = Writer { config, schemas, providers: ProviderKeys::of(config, schemas) };
    let root = writer.module(config.root())?;
    let object = Object::default().unless_empty("provider_config", writer.providers.into_json());
    Ok(object.with("root_module", root).into())
}

#[derive(Default)]
struct Object(Map<String, Json>);

impl Object {
    fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.0.insert(key.into(), value.into());
        self
    }

    fn unless_empty(self, key: &str, value: impl Into<Json>) -> Self {
        match value.into() {
            Json::Null | Json::Bool(false) => self,
            Json::String(text) if text.is_empty() => self,
            Json::Array(items) if items.is_empty() => self,
            Json::Object(items) if items.is_empty() => self,
            value => self.with(key, value),
        }
    }

    fn with_meta_arguments(self, repetition: &Repetition, depends_on: &[Traversal]) -> Self {
        let object = match repetition {
            Repetition::Count(it) => self.unless_empty("count_expression", expression(it)),
            Repetition::ForEach(it) => self.unless_empty("for_each_expression", expression(it)),
            Repetition::Single | Repetition::Enabled(_) => self,
        };
        object.unless_empty(
            "depends_on",
            Json::from_iter(depends_on.iter().filter_map(object_address)),
        )
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Json {
        Json::Object(object.0)
    }
}

fn by_name<T>(items: &BTreeMap<Str, T>, write: impl Fn(&T) -> Json) -> Json {
    items.iter().map(|(name, item)| (&**name, write(item))).collect()
}

struct Writer<'a> {
    config: &'a Config,
    schemas: &'a Schemas,
    providers: ProviderKeys,
}

impl Writer<'_> {
    fn module(&self, node: &ModuleNode) -> Result<Json, Diagnostic> {
        let module = &node.module;
        let modes = [ResourceMode::Managed, ResourceMode::Data, ResourceMode::Ephemeral];
        let mut resources: Vec<_> = module.resources.values().collect();
        resources.sort_by_cached_key(|it| {
            (modes.iter().position(|mode| *mode == it.address.mode), it.address.to_string())
        });
        let resources = resources.into_iter().map(|resource| self.resource(node, resource));
        let actions = module.actions.values().map(|action| self.action(node, action));
        let calls = node
            .children
            .iter()
            .map(|(name, &id)| Ok((&**name, self.call(&module.calls[name], &self.config[id])?)));
        let object = Object::default()
            .unless_empty("outputs", by_name(&module.outputs, output))
            .unless_empty("resources", resources.collect::<Result<Json, _>>()?)
            .unless_empty("module_calls", calls.collect::<Result<Json, Diagnostic>>()?)
            .unless_empty("variables", by_name(&module.variables, variable))
            .unless_empty("actions", Json::from_iter(actions));
        Ok(object.into())
    }

    fn action(&self, node: &ModuleNode, action: &crate::ActionBlock) -> Json {
        Object::default()
            .with("address", action.address.to_string())
            .with("type", &*action.address.type_name)
            .with("name", &*action.address.name)
            .with("provider_config_key", self.providers.key(node, &action.provider.name))
            .with_meta_arguments(&action.repetition, &[])
            .into()
    }

    fn call(&self, call: &ModuleCall, callee: &ModuleNode) -> Result<Json, Diagnostic> {
        let object = Object::default()
            .with("source", trueup_diagnostic::without_logins(&callee.source))
            .unless_empty("version_constraint", callee.version.as_deref())
            .unless_empty("expressions", by_name(&call.arguments, |it| expression(&it.expr)))
            .with_meta_arguments(&call.repetition, &call.depends_on)
            .with("module", self.module(callee)?);
        Ok(object.into())
    }

    fn resource(&self, node: &ModuleNode, resource: &ResourceBlock) -> Result<Json, Diagnostic> {
        let address = &resource.address;
        let source = node.module.provider_source(&resource.provider.name.local_name);
        let schema =
            self.schemas.get(&source).map(|it| it.resource(address.mode, &address.type_name));
        let Some(schema) = schema.transpose()?.flatten() else {
            let detail = format!("{} has no schema for {address}.", source.short());
            return Err(Diagnostic::error("Missing resource schema", detail)
                .at(resource.span)
                .hint("Install the version of the provider that the plan was made with."));
        };
        let mode = match address.mode {
            ResourceMode::Managed => "managed",
            other => crate::reference::keyword(other),
        };
        let object = Object::default()
            .with("address", address.to_string())
            .with("mode", mode)
            .with("type", &*address.type_name)
            .with("name", &*address.name)
            .with("provider_config_key", self.providers.key(node, &resource.provider.name))
            .unless_empty(
                "provisioners",
                Json::from_iter(resource.provisioners.iter().map(provisioner)),
            )
            .unless_empty("expressions", body(&resource.body, &schema.block))
            .with("schema_version", schema.version)
            .with_meta_arguments(&resource.repetition, &resource.depends_on);
        Ok(object.into())
    }
}

fn provisioner(provisioner: &Provisioner) -> Json {
    let arguments = provisioner.arguments().map(|(name, expr)| (name, expression(expr)));
    json!({ "type": provisioner.kind.name(), "expressions": Json::from_iter(arguments) })
}

fn output(output: &Output) -> Json {
    Object::default()
        .unless_empty("sensitive", output.sensitive)
        .unless_empty("ephemeral", output.ephemeral)
        .unless_empty("deprecated", output.deprecated.as_deref())
        .unless_empty("description", output.description.as_deref())
        .with("expression", expression(&output.value))
        .with_meta_arguments(&Repetition::Single, &output.depends_on)
        .into()
}

fn variable(variable: &Variable) -> Json {
    let ty = Some(variable.ty()).filter(|ty| **ty != Type::Dynamic);
    let object = Object::default()
        .unless_empty("type", ty.and_then(|ty| ty.to_json().parse::<Json>().ok()))
        .unless_empty("required", variable.default.is_none())
        .unless_empty("sensitive", variable.sensitive)
        .unless_empty("ephemeral", variable.ephemeral)
        .unless_empty("deprecated", variable.deprecated.as_deref())
        .unless_empty("description", variable.description.as_deref());
    match variable.default.as_ref().and_then(plain) {
        Some(default) => object.with("default", default).into(),
        None => object.into(),
    }
}
