//! Gives the engine the schemas of one provider binary.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_model::{Block, Catalog, FunctionSchema, ResourceMode, ResourceSchema};
use trueup_value::Str;

use crate::plugin::Plugin;
use crate::schemas::{SchemaError, Schemas};
use crate::{background, fault, wire};

/// The schemas of one provider binary. Each resource type's schema is decoded on first use.
pub(crate) struct PluginCatalog {
    pub(crate) plugin: Arc<Plugin>,
    schemas: RefCell<Arc<Schemas>>,
    /// Keyed by position in the cache's index. A binary always gives the same positions.
    decoded: RefCell<HashMap<usize, Arc<ResourceSchema>>>,
}

impl PluginCatalog {
    pub(crate) fn new(plugin: Arc<Plugin>, schemas: Arc<Schemas>) -> Self {
        Self { plugin, schemas: schemas.into(), decoded: RefCell::default() }
    }

    pub(crate) fn capabilities(&self) -> wire::ServerCapabilities {
        self.schemas.borrow().capabilities
    }

    /// Asks the provider for its schemas, because the cache file turned out to be damaged.
    fn fetch_again(&self) -> Result<(), Diagnostic> {
        let plugin = self.plugin.clone();
        self.schemas.replace(background::block_on(async move { plugin.fetch_schemas().await })?);
        self.decoded.borrow_mut().clear();
        Ok(())
    }
}

impl Catalog for PluginCatalog {
    fn provider(&self) -> Arc<Block> {
        self.schemas.borrow().provider.clone()
    }

    fn provider_meta(&self) -> Option<Arc<Block>> {
        self.schemas.borrow().provider_meta.clone()
    }

    fn resource(
        &self,
        mode: ResourceMode,
        type_name: &str,
    ) -> Result<Option<Arc<ResourceSchema>>, Diagnostic> {
        let schemas = self.schemas.borrow().clone();
        let Some(position) = schemas.find(mode, type_name) else { return Ok(None) };
        if let Some(schema) = self.decoded.borrow().get(&position) {
            return Ok(Some(schema.clone()));
        }
        match schemas.read(position) {
            Ok(schema) => {
                let schema = Arc::new(schema);
                self.decoded.borrow_mut().insert(position, schema.clone());
                Ok(Some(schema))
            }
            // Fetched schemas stay in memory and cannot be damaged, so this recurses only once.
            Err(SchemaError::Damaged) => {
                self.fetch_again()?;
                self.resource(mode, type_name)
            }
            Err(SchemaError::Invalid(reason)) => {
                Err(fault::invalid_schema(self.plugin.source(), format!("{type_name}: {reason}")))
            }
        }
    }

    fn resource_names(&self, mode: ResourceMode) -> Vec<Str> {
        self.schemas.borrow().names(mode).map(Str::from).collect()
    }

    fn functions(&self) -> Arc<BTreeMap<Str, FunctionSchema>> {
        self.schemas.borrow().functions.clone()
    }
}
