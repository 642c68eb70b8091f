//! Adjusts a configuration for a test run.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use trueup_diagnostic::{Diagnostics, Span};
use trueup_hcl::Expr;
use trueup_model::ModulePath;
use trueup_value::{Type, Value};

use crate::{
    Condition, Config, Constants, Module, ModuleId, ModuleNode, ProviderBlock, ProviderName,
    RequiredProvider, TestDialect, verify,
};

impl Config {
    /// Returns a copy of the tree with `providers` added to its root, and with each overridden
    /// module replaced by one that only returns fixed outputs, which are written at the span.
    pub fn adapted(
        &self,
        providers: BTreeMap<ProviderName, ProviderBlock>,
        overridden: &BTreeMap<ModulePath, (Constants, Span)>,
        dialect: TestDialect,
    ) -> Result<Config, Diagnostics> {
        let is_dropped = |node: &ModuleNode| {
            let mut callers = std::iter::successors(node.path.parent(), ModulePath::parent);
            callers.any(|path| overridden.contains_key(&path))
        };
        let kept: Vec<_> = self.modules.iter().filter(|node| !is_dropped(node)).collect();
        let ids: HashMap<_, _> = kept.iter().map(|node| node.id).zip((0..).map(ModuleId)).collect();
        let nodes = kept.iter().map(|node| {
            let children = node.children.iter();
            let children = children.filter_map(|(name, id)| Some((name.clone(), *ids.get(id)?)));
            ModuleNode {
                id: ids[&node.id],
                parent: node.parent.map(|parent| ids[&parent]),
                children: children.collect(),
                module: match overridden.get(&node.path) {
                    Some(outputs) => stub(&node.module, outputs, dialect).into(),
                    None => node.module.clone(),
                },
                ..ModuleNode::clone(node)
            }
        });
        let mut nodes: Vec<_> = nodes.collect();
        Arc::make_mut(&mut nodes[0].module).providers.extend(providers);
        let mut problems = Diagnostics::new();
        let mut config = verify::tree(nodes, None, &mut problems);
        // Terraform lets a test run a module that has ephemeral outputs as the root module.
        if dialect == TestDialect::Terraform {
            let outputs = config.root().module.outputs.values();
            let spans: Vec<_> = outputs.filter(|it| it.ephemeral).map(|it| Some(it.span)).collect();
            let all = std::mem::take(&mut config.validation_errors).into_iter();
            config.validation_errors = all.filter(|it| !spans.contains(&it.span)).collect();
        }
        // Drop the warnings, which were already shown when the tree was loaded.
        let errors: Diagnostics = problems.into_iter().filter(|it| it.is_error()).collect();
        if errors.is_empty() { Ok(config) } else { Err(errors) }
    }

    /// Returns a copy of the tree in which no resource has `prevent_destroy`.
    pub fn without_prevent_destroy(&self) -> Config {
        let mut modules = self.modules.clone();
        for node in &mut modules {
            let resources = Arc::make_mut(&mut node.module).resources.values_mut();
            resources.for_each(|it| it.prevent_destroy = Default::default());
        }
        let (requirements, plan_errors) = (self.requirements.clone(), self.plan_errors.clone());
        let validation_errors = self.validation_errors.clone();
        Config {
            modules,
            requirements,
            validation_errors,
            plan_errors,
            backend: None,
            tests: Vec::new(),
        }
    }
}

fn stub(module: &Module, (fixed, span): &(Constants, Span), dialect: TestDialect) -> Module {
    let mut stub = Module {
        dir: module.dir.clone(),
        files: module.files.clone(),
        variables: module.variables.clone(),
        outputs: module.outputs.clone(),
        required_providers: module.required_providers.clone(),
        ..Module::default()
    };
    let reads_only_variables = |it: &Condition| {
        let mut read = it.condition.variables().into_iter().chain(it.error_message.variables());
        read.all(|traversal| traversal.root.as_str() == "var")
    };
    // Terraform checks none of an overridden module's validations.
    let is_checked = |it: &Condition| dialect == TestDialect::OpenTofu && reads_only_variables(it);
    stub.variables.values_mut().for_each(|it| it.validations.retain(is_checked));
    for (name, output) in &mut stub.outputs {
        let value = fixed.get(name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic));
        output.value = Expr::from_value(value, *span);
        output.depends_on.clear();
        output.preconditions.clear();
    }
    stub
}

/// Declares the provider aliases that a module under test uses and only its tests configure, as if
/// they were in `configuration_aliases`.
pub(crate) fn with_test_aliases<'a>(
    mut module: Arc<Module>,
    supplied: impl IntoIterator<Item = &'a ProviderName>,
) -> Arc<Module> {
    for name in supplied {
        let own = module.used_providers();
        let passed = module.calls.values().flat_map(|call| &call.providers).map(|it| &it.in_parent);
        let used = own.chain(passed).find(|it| it.name == *name).map(|it| it.span);
        let (Some(span), Some(alias)) = (used, &name.alias) else { continue };
        if module.providers.contains_key(name) || module.expects(name) {
            continue;
        }
        let source = module.provider_source(&name.local_name);
        let required = Arc::make_mut(&mut module).required_providers.entry(name.local_name.clone());
        let (names_host, constraints, configuration_aliases) = Default::default();
        let implied =
            RequiredProvider { span, source, names_host, constraints, configuration_aliases };
        required.or_insert(implied).configuration_aliases.push(alias.clone());
    }
    module
}
