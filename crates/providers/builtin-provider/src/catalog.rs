//! The schemas of the built-in provider.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::{
    Attribute, Block, Catalog, FunctionSchema, IdentitySchema, ResourceMode, ResourceSchema,
};
use trueup_value::{Str, Type};

use crate::{data_store, functions, remote_state, terraform_data};

pub(crate) struct BuiltinCatalog {
    resources: [(ResourceMode, &'static str, Arc<ResourceSchema>); 2],
    functions: Arc<BTreeMap<Str, FunctionSchema>>,
    /// Whether `data_with_store` takes the place of the usual schema of `terraform_data`.
    pub(crate) has_store: Cell<bool>,
    data_with_store: Arc<ResourceSchema>,
}

impl BuiltinCatalog {
    pub(crate) fn new() -> Self {
        let resources = [
            (ResourceMode::Managed, terraform_data::TYPE_NAME, data_schema(false)),
            (ResourceMode::Data, remote_state::TYPE_NAME, remote_state_schema()),
        ];
        let functions = Arc::new(functions::schemas());
        Self {
            resources,
            functions,
            has_store: Cell::new(false),
            data_with_store: data_schema(true),
        }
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
        let with_store = mode == ResourceMode::Managed && self.has_store.get();
        Ok(found
            .map(|(_, _, schema)| if with_store { &self.data_with_store } else { schema })
            .cloned())
    }

    fn resource_names(&self, mode: ResourceMode) -> Vec<Str> {
        self.resources.iter().filter(|it| it.0 == mode).map(|it| it.1.into()).collect()
    }

    fn functions(&self) -> Arc<BTreeMap<Str, FunctionSchema>> {
        self.functions.clone()
    }
}

fn data_schema(has_store: bool) -> Arc<ResourceSchema> {
    let mut whole = block([
        ("id", computed(Type::String)),
        ("input", optional(Type::Dynamic)),
        ("output", computed(Type::Dynamic)),
        ("triggers_replace", optional(Type::Dynamic)),
    ]);
    whole.blocks.extend(has_store.then(|| (data_store::NAME.into(), data_store::schema())));
    let identity = block([("id", Attribute { required: true, ..Attribute::of(Type::String) })]);
    Arc::new(ResourceSchema {
        version: 0,
        block: whole,
        identity: Some(IdentitySchema { version: 0, block: identity }),
        omitted_if_null: has_store.then(|| data_store::NAME.into()),
    })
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
    let block = block(attributes.map(|(name, attribute, description)| {
        (name, Attribute { description: description.into(), markdown: true, ..attribute })
    }));
    Arc::new(ResourceSchema { block, ..ResourceSchema::default() })
}

fn block<const N: usize>(attributes: [(&str, Attribute); N]) -> Block {
    let attributes = attributes.map(|(name, attribute)| (name.into(), attribute));
    Block::new(attributes.into(), BTreeMap::new())
}

fn optional(ty: Type) -> Attribute {
    Attribute { optional: true, ..Attribute::of(ty) }
}

fn computed(ty: Type) -> Attribute {
    Attribute { computed: true, ..Attribute::of(ty) }
}
