//! The keys under which `provider_config` lists providers, and by which resources refer to them.
//!
//! Policy tools read these keys, so they must equal OpenTofu's. OpenTofu matches providers by local
//! name here, so a key can name a different configuration than [`Config::resolve_provider`] finds.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use trueup_model::{Constraints, ProviderSource};

use super::expressions::body;
use super::{Object, Schemas};
use crate::{Config, Module, ModuleNode, ProviderName};

#[derive(Default)]
pub(super) struct ProviderKeys(BTreeMap<String, (ProviderSource, ProviderEntry)>);

enum ProviderEntry {
    Listed(Object),
    /// The configuration is inherited from the listed entry with this key.
    Inherited(String),
}

fn key(node: &ModuleNode, name: impl std::fmt::Display) -> String {
    if node.path.is_root() { name.to_string() } else { format!("{}:{name}", node.path) }
}

impl ProviderKeys {
    pub(super) fn of(config: &Config, schemas: &Schemas) -> Self {
        let mut keys = Self::default();
        for node in &config.modules {
            let parent = node.parent.map(|id| &config[id]);
            let constraints = constraints(&node.module);
            if let (Some(parent), Some(call)) = (parent, config.call(node.id)) {
                for passed in &call.providers {
                    let source = parent.module.provider_source(&passed.in_parent.name.local_name);
                    let name = passed.in_child.name.to_string();
                    let from = Some(key(parent, &passed.in_parent.name));
                    let listed = listing(node, &name, &source, None);
                    keys.add_if_absent(key(node, &name), from, &source, listed);
                }
            }
            keys.add_blocks(node, &constraints, schemas);
            for (name, required) in &node.module.required_providers {
                let source = &required.source;
                let listed = || listing(node, name, source, constraints.get(source));
                for alias in &required.configuration_aliases {
                    keys.add_if_absent(
                        key(node, format!("{name}.{alias}")),
                        None,
                        source,
                        listed(),
                    );
                }
                keys.add_if_absent(
                    key(node, name),
                    parent.map(|it| key(it, name)),
                    source,
                    listed(),
                );
            }
            for source in constraints.keys() {
                let (name, listed) = (&source.name, listing(node, &source.name, source, None));
                keys.add_if_absent(key(node, name), parent.map(|it| key(it, name)), source, listed);
            }
        }
        keys
    }

    fn add_blocks(
        &mut self,
        node: &ModuleNode,
        all: &BTreeMap<ProviderSource, Constraints>,
        schemas: &Schemas,
    ) {
        for (name, block) in &node.module.providers {
            let source = node.module.provider_source(&name.local_name);
            let settings = schemas.get(&source).map(|it| body(&block.body, &it.provider()));
            let listed = listing(node, &name.local_name, &source, all.get(&source))
                .unless_empty("alias", name.alias.as_deref())
                .unless_empty("expressions", settings);
            self.0.insert(key(node, name), (source, ProviderEntry::Listed(listed)));
        }
    }

    /// Adds an entry for `key` unless there is one. It inherits from the entry `from` if that is
    /// for the same provider, and otherwise is listed as `own`.
    fn add_if_absent(
        &mut self,
        key: String,
        from: Option<String>,
        source: &ProviderSource,
        own: Object,
    ) {
        let from = from.filter(|from| self.0.get(from).is_some_and(|(it, _)| it == source));
        let entry = from
            .map_or(ProviderEntry::Listed(own), |from| ProviderEntry::Inherited(self.follow(from)));
        self.0.entry(key).or_insert((source.clone(), entry));
    }

    fn follow(&self, key: String) -> String {
        match self.0.get(&key) {
            Some((_, ProviderEntry::Inherited(listed))) => listed.clone(),
            _ => key,
        }
    }

    pub(super) fn key(&self, node: &ModuleNode, name: &ProviderName) -> String {
        self.follow(key(node, name))
    }

    pub(super) fn into_json(self) -> Json {
        let listed = self.0.into_iter().filter_map(|(key, (_, entry))| match entry {
            ProviderEntry::Listed(object) => Some((key, object)),
            ProviderEntry::Inherited(_) => None,
        });
        listed.collect()
    }
}

fn listing(
    node: &ModuleNode,
    name: &str,
    source: &ProviderSource,
    versions: Option<&Constraints>,
) -> Object {
    Object::default()
        .with("name", name)
        .with("full_name", source.to_string())
        .unless_empty("module_address", node.path.to_string())
        .unless_empty("version_constraint", versions.map(Constraints::to_string))
}

/// The version constraints of one module on each provider that it needs.
fn constraints(module: &Module) -> BTreeMap<ProviderSource, Constraints> {
    let all = crate::verify::requirements([module]);
    all.into_iter().map(|(source, requirement)| (source, requirement.constraints)).collect()
}
