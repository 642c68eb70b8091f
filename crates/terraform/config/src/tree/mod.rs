//! The tree of module calls, and the provider configuration that each module uses.

pub(crate) mod test_file;

use std::collections::BTreeMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostics, Span};
use trueup_hcl::Expr;
use trueup_model::{BlockAddress, Constraints, ModulePath, ProviderAddress, ProviderSource};
use trueup_value::Str;

use crate::{Module, ModuleCall, ProviderBlock, ProviderName, ProviderRef, ResourceBlock};

#[derive(Debug)]
pub struct Config {
    /// Indexed by [`ModuleId`]. The root is first, and each module comes before those it calls.
    pub modules: Vec<ModuleNode>,
    /// Every provider that any module declares, configures or uses, the built-in one included.
    pub requirements: BTreeMap<ProviderSource, Requirement>,
    pub backend: Option<crate::Backend>,
    /// Errors that stop `validate` and a plan, but not `init` or the commands that only read a state.
    pub validation_errors: Diagnostics,
    /// Errors that stop a plan, but not `init` or `validate`. Those must also work on a module that
    /// is meant to be called by another, which may have `configuration_aliases`.
    pub plan_errors: Diagnostics,
    /// The test files, in order of path. It is empty unless the loader was told to include them.
    pub tests: Vec<crate::TestFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleId(pub usize);

impl ModuleId {
    pub const ROOT: ModuleId = ModuleId(0);
}

/// A module at one position in the tree of calls.
#[derive(Clone, Debug)]
pub struct ModuleNode {
    pub id: ModuleId,
    pub path: ModulePath,
    pub parent: Option<ModuleId>,
    /// The evaluated `source` of its call. Empty for the root.
    pub source: Str,
    /// The evaluated `version` of its call.
    pub version: Option<Str>,
    pub module: Arc<Module>,
    /// The modules that it calls, by the name of the call.
    pub children: BTreeMap<Str, ModuleId>,
}

#[derive(Clone, Debug)]
pub struct Requirement {
    pub constraints: Constraints,
    /// The span of the provider's first declaration, or of its first use if it is not declared.
    pub span: Span,
    /// Whether a `terraform_data` resource of this provider has a `store` block.
    pub uses_store: bool,
    /// Whether its first declaration writes the source's host.
    pub names_host: bool,
}

/// The configuration that a provider reference leads to.
#[derive(Clone, Debug)]
pub struct ResolvedProvider {
    /// The configuration's address, whose `key` is always `None`. [`Config::provider_block`] finds
    /// its block.
    pub address: ProviderAddress,
    /// The expression for the instance key, if the block has `for_each`.
    pub key: Option<ProviderKey>,
}

/// The expression that picks an instance of a provider configuration.
#[derive(Clone, Debug)]
pub enum ProviderKey {
    /// The key is in the resource's `provider` argument. It is evaluated with the resource
    /// instance's `each` or `count`.
    OfResource(Expr),
    /// The key is in the `providers` argument of the call to `callee`, which is the resource's
    /// module or an ancestor. It is evaluated in `callee`'s parent, with the `each` or `count` of
    /// that call.
    OfCall { callee: ModuleId, expr: Expr },
}

impl std::ops::Index<ModuleId> for Config {
    type Output = ModuleNode;

    fn index(&self, id: ModuleId) -> &ModuleNode {
        &self.modules[id.0]
    }
}

impl Config {
    pub fn root(&self) -> &ModuleNode {
        &self[ModuleId::ROOT]
    }

    pub fn node(&self, path: &ModulePath) -> Option<&ModuleNode> {
        self.descendant(ModuleId::ROOT, path)
    }

    pub fn descendant(&self, from: ModuleId, path: &ModulePath) -> Option<&ModuleNode> {
        path.0.iter().try_fold(&self[from], |node, name| Some(&self[*node.children.get(name)?]))
    }

    pub fn resource(&self, address: &BlockAddress) -> Option<&ResourceBlock> {
        self.node(&address.module)?.module.resources.get(&address.resource)
    }

    /// The `module` block that calls the module `id`, or `None` for the root.
    pub fn call(&self, id: ModuleId) -> Option<&ModuleCall> {
        self[self[id].parent?].module.calls.get(self[id].path.0.last()?)
    }

    /// The block of a provider configuration, and the module in which its body is evaluated.
    /// Returns `None` if there is no block. For a root address without an alias, that means empty
    /// settings.
    pub fn provider_block(&self, address: &ProviderAddress) -> Option<(ModuleId, &ProviderBlock)> {
        let node = self.node(&address.module)?;
        Some((node.id, node.block_for(&address.source, &address.alias)?))
    }

    /// Follows `providers` maps and inheritance from a reference in module `id`. In a loaded tree
    /// this succeeds for every resource's `provider`.
    pub fn resolve_provider(&self, id: ModuleId, used: &ProviderRef) -> Option<ResolvedProvider> {
        let mut node = &self[id];
        let mut source = node.module.provider_source(&used.name.local_name);
        let mut alias = used.name.alias.clone();
        let mut key = used.key.clone().map(ProviderKey::OfResource);
        while let (Some(parent), Some(call)) = (node.parent, self.call(node.id)) {
            let mut passed = call.providers.iter();
            let passed = passed.find(|it| node.names(&it.in_child.name, &source, &alias));
            let block = node.block_for(&source, &alias);
            match passed {
                Some(passed) if block.is_none_or(|block| block.is_empty) => {
                    let ProviderRef { name, key: written, .. } = passed.in_parent.clone();
                    source = self[parent].module.provider_source(&name.local_name);
                    alias = name.alias;
                    key = written.map(|expr| ProviderKey::OfCall { callee: node.id, expr }).or(key);
                }
                _ if block.is_some() => break,
                _ if alias.is_some() => return None,
                _ => {}
            }
            node = &self[parent];
        }
        if let Some(name) = alias.as_ref().filter(|_| node.block_for(&source, &alias).is_none()) {
            let mut required = node.module.required_providers.values();
            required.find(|it| it.source == source && it.configuration_aliases.contains(name))?;
        }
        let default = ProviderAddress::default_for(source);
        let address = ProviderAddress { module: node.path.clone(), alias, ..default };
        Some(ResolvedProvider { address, key })
    }

    /// The configuration that serves an address from the state. That is the address itself, unless
    /// the call of its module has since begun to pass a configuration under that name.
    pub fn follow_passed(&self, address: &ProviderAddress) -> ProviderAddress {
        let passed = self.node(&address.module).and_then(|node| {
            let mut passed = self.call(node.id)?.providers.iter().map(|it| &it.in_child);
            let used = passed.find(|it| node.names(&it.name, &address.source, &address.alias))?;
            self.resolve_provider(node.id, used)
        });
        passed.map_or_else(|| address.clone(), |it| it.address)
    }

    /// Whether module `id` can pass this configuration on. One that it only inherits does not count.
    pub(crate) fn can_pass(&self, id: ModuleId, name: &ProviderName) -> bool {
        let (node, alias) = (&self[id], &name.alias);
        let source = node.module.provider_source(&name.local_name);
        let is_given = match self.call(id) {
            Some(call) => {
                call.providers.iter().any(|it| node.names(&it.in_child.name, &source, alias))
            }
            None => node.module.required_providers.values().any(|it| it.source == source),
        };
        is_given || node.block_for(&source, alias).is_some()
    }
}

impl ModuleNode {
    fn block_for(&self, source: &ProviderSource, alias: &Option<Str>) -> Option<&ProviderBlock> {
        self.module.providers.values().find(|block| self.names(&block.name, source, alias))
    }

    fn names(&self, name: &ProviderName, source: &ProviderSource, alias: &Option<Str>) -> bool {
        name.alias == *alias && self.module.provider_source(&name.local_name) == *source
    }
}
