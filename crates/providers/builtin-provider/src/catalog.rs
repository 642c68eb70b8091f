//! The schemas of the built-in provider.

use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::{Attribute, Block, Catalog, FunctionSchema, ResourceMode, ResourceSchema};
use trueup_value::{Str, Type};

use crate::{functions, remote_state, terraform_data};

pub(crate) struct BuiltinCatalog {
    resources: [(ResourceMode, &'static str, Arc<ResourceSchema>); 2],
    functions: Arc<BTreeMap<Str, FunctionSchema>>,
}

impl BuiltinCatalog {
    pub(crate) fn new() -> Self {
        let resources = [
            (ResourceMode::Managed, terraform_data::TYPE_NAME, data_schema()),
            (ResourceMode::Data, remote_state::TYPE_NAME, remote_state_schema()),
        ];
        Self { resources, functions: Arc::new(functions::schemas()) }
    }
}

impl Catalog for BuiltinCatalog {
    fn provider(&self) -> Arc<Block> {
        Arc::default()
    }

    fn provider_meta(&self) -> Option<Arc<Block>> {
        None
    }

    fn resource(
        &self,
        mode: ResourceMode,
        type_name: &str,
    ) -> Result<Option<Arc<ResourceSchema>>, Diagnostic> {
        let found = self.resources.iter().find(|it| (it.0, it.1) == (mode, type_name));
        Ok(found.map(|(_, _, schema)| schema.clone()))
    }

    fn resource_names(&self, mode: ResourceMode) -> Vec<Str> {
        self.resources.iter().filter(|it| it.0 == mode).map(|it| it.1.into()).collect()
    }

    fn functions(&self) -> Arc<BTreeMap<Str, FunctionSchema>> {
        self.functions.clone()
    }
}

fn data_schema() -> Arc<ResourceSchema> {
    schema([
        ("id", computed(Type::String)),
        ("input", optional(Type::Dynamic)),
        ("output", computed(Type::Dynamic)),
        ("triggers_replace", optional(Type::Dynamic)),
    ])
}

fn remote_state_schema() -> Arc<ResourceSchema> {
    let backend = Attribute { required: true, ..Attribute::of(Type::String) };
    let attributes = [
        ("backend", backend, "The type of the backend that holds the state."),
        ("config", optional(Type::Dynamic), "The arguments of that `backend` block."),
        ("defaults", optional(Type::Dynamic), "Values for outputs that the state lacks."),
        ("outputs", computed(Type::Dynamic), "Every output of the state's root module."),
        ("workspace", optional(Type::String), "The workspace to read, if not `default`."),
    ];
    schema(attributes.map(|(name, attribute, description)| {
        (name, Attribute { description: description.into(), markdown: true, ..attribute })
    }))
}

fn schema<const N: usize>(attributes: [(&str, Attribute); N]) -> Arc<ResourceSchema> {
    let attributes = attributes.map(|(name, attribute)| (name.into(), attribute));
    let block = Block::new(attributes.into(), BTreeMap::new());
    Arc::new(ResourceSchema { block, ..ResourceSchema::default() })
}

fn optional(ty: Type) -> Attribute {
    Attribute { optional: true, ..Attribute::of(ty) }
}

fn computed(ty: Type) -> Attribute {
    Attribute { computed: true, ..Attribute::of(ty) }
}
