//! Selects the `provider` and `mock_provider` blocks of a test file for one run, and evaluates the
//! parts of them that the run's module cannot.

use std::collections::{BTreeMap, HashSet};

use trueup_config::{
    Config, MockProvider, Module, ProviderBlock, ProviderName, TestDialect, TestFile, TestRun,
};
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_hcl::{Body, Expr, Traversal};
use trueup_model::ProviderAddress;
use trueup_model::state::State;
use trueup_value::{Marks, Value};

use crate::FileValues;
use crate::variables::FileScope;

/// The providers that a test file gives to one run.
#[derive(Default)]
pub(crate) struct RunProviders<'a> {
    /// The blocks to put in the root module, by the names that they have there.
    pub blocks: BTreeMap<ProviderName, ProviderBlock>,
    pub mocks: Vec<(ProviderAddress, &'a MockProvider)>,
    /// The configurations that a resource block or an object in the state uses.
    pub used: HashSet<ProviderAddress>,
    /// The value of each setting that has a reference, or `None` if the module has to evaluate it
    /// from something other than its variables.
    pub settings: Vec<Option<Value>>,
}

impl<'a> RunProviders<'a> {
    pub(crate) fn select(
        (file, run): (&'a TestFile, &'a TestRun),
        tree: &Config,
        state: &State,
        (scope, file_values): (&FileScope, &FileValues),
        problems: &mut Diagnostics,
    ) -> Self {
        let module = &tree.root().module;
        let mut selected = Self { used: providers_in_use(tree, state), ..Self::default() };
        let evaluator = SettingEvaluator { module, scope, file_values };
        for (name, block, mock) in providers_for_run(file, run, problems) {
            let (address, mut found) = (address_in(module, name), Diagnostics::new());
            let mut given = evaluator.with_test_values(block, &mut found);
            if selected.used.contains(&address) {
                problems.extend(found);
                selected.settings.extend(evaluator.settings(block));
            } else {
                // An unused block is emptied and its errors are ignored. It may be meant for a
                // later run, and refer to outputs that do not exist yet.
                (given.body, given.is_empty) = (Body::empty(block.span), true);
            }
            selected.mocks.extend(mock.map(|mock| (address, mock)));
            selected.blocks.insert(name.clone(), ProviderBlock { name: name.clone(), ..given });
        }
        selected
    }
}

/// The expressions in those of the file's `provider` blocks that the resources of `tree` use.
pub(crate) fn expressions_in_use<'a>(
    file: &'a TestFile,
    run: &'a TestRun,
    tree: &Config,
) -> Vec<&'a Expr> {
    let used = providers_in_use(tree, &State::default());
    let blocks = providers_for_run(file, run, &mut Diagnostics::new()).into_iter();
    let blocks = blocks.filter(|(name, ..)| used.contains(&address_in(&tree.root().module, name)));
    blocks.flat_map(|(_, block, _)| block.body.expressions()).collect()
}

fn address_in(module: &Module, name: &ProviderName) -> ProviderAddress {
    let default = ProviderAddress::default_for(module.provider_source(&name.local_name));
    ProviderAddress { alias: name.alias.clone(), ..default }
}

/// Selects the test file's `provider` and `mock_provider` blocks for a run. Each comes with the
/// name that it has inside the module.
fn providers_for_run<'a>(
    file: &'a TestFile,
    run: &'a TestRun,
    problems: &mut Diagnostics,
) -> Vec<(&'a ProviderName, &'a ProviderBlock, Option<&'a MockProvider>)> {
    let real = file.providers.iter().map(|(name, block)| (name, block, None));
    let mocked = file.mocks.iter().map(|(name, mock)| (name, &mock.block, Some(mock)));
    let all: Vec<_> = real.chain(mocked).collect();
    if run.providers.is_empty() {
        let is_hidden = |name, is_real| is_real && file.mocks.contains_key(name);
        return all.into_iter().filter(|it| !is_hidden(it.0, it.2.is_none())).collect();
    }
    let passed = run.providers.iter().filter_map(|passed| {
        let wanted = &passed.in_parent.name;
        let found = all.iter().find(|(name, ..)| *name == wanted).ok_or_else(|| {
            let names = all.iter().map(|it| it.0.to_string());
            let detail = format!("{} has no provider or mock_provider block for it.", file.path);
            Diagnostic::error(format!("Missing provider definition for {wanted}"), detail)
                .at(passed.in_parent.span)
                .hint("Add the block, or remove this element.")
                .maybe_hint(did_you_mean(&wanted.to_string(), names))
        });
        problems.keep(found).map(|(_, block, mock)| (&passed.in_child.name, *block, *mock))
    });
    passed.collect()
}

/// The provider configurations that a resource, an action or an object in the state uses.
fn providers_in_use(tree: &Config, state: &State) -> HashSet<ProviderAddress> {
    let of_resources = tree.modules.iter().flat_map(|node| {
        let used = node.module.used_providers();
        used.filter_map(|it| Some(tree.resolve_provider(node.id, it)?.address))
    });
    let recorded = state.instances.values().map(|it| it.provider.clone());
    let without_key = |it| ProviderAddress { key: Default::default(), ..it };
    of_resources.chain(recorded).map(without_key).collect()
}

struct SettingEvaluator<'a> {
    module: &'a Module,
    scope: &'a FileScope,
    file_values: &'a FileValues,
}

impl SettingEvaluator<'_> {
    /// Replaces the expressions in a provider block that only the test file can evaluate, such as
    /// `run.setup.endpoint`, with their values. The module evaluates the rest as usual.
    fn with_test_values(&self, block: &ProviderBlock, problems: &mut Diagnostics) -> ProviderBlock {
        let mut evaluated = |expr: &Expr| {
            let value = problems.keep(expr.evaluate(self.scope));
            let marks = Marks { sensitive: self.reads_secret(expr), ..Marks::default() };
            let value = value.map_or_else(Value::empty_object, |it| it.with_marks(&marks));
            Expr::from_value(value, expr.span())
        };
        let body = block.body.substituted(&mut |expr| match self.is_for_test_file(expr) {
            true => evaluated(expr),
            false => expr.clone(),
        });
        ProviderBlock { body, for_each: block.for_each.as_ref().map(evaluated), ..block.clone() }
    }

    fn settings(&self, block: &ProviderBlock) -> Vec<Option<Value>> {
        let is_declared = |it: &&Traversal| {
            variable_name(it).is_some_and(|name| self.module.variables.contains_key(name))
        };
        let value = |expr: &Expr| {
            let can_tell = self.is_for_test_file(expr) || expr.variables().iter().all(is_declared);
            can_tell.then(|| expr.evaluate(self.scope).ok()).flatten()
        };
        let exprs = block.body.expressions().into_iter();
        exprs.filter(|it| !it.variables().is_empty()).map(value).collect()
    }

    fn is_for_test_file(&self, expr: &Expr) -> bool {
        expr.variables().into_iter().any(|it| match (self.scope.dialect(), variable_name(it)) {
            (TestDialect::Terraform, _) => true,
            // In OpenTofu, the block sees only the module's variables until some run has applied.
            (TestDialect::OpenTofu, Some(name)) => {
                self.scope.has_runs() && !self.module.variables.contains_key(name)
            }
            (TestDialect::OpenTofu, None) => it.root.as_str() == "run",
        })
    }

    /// The file's variables have no marks, but a provider's messages must not quote a secret one.
    fn reads_secret(&self, expr: &Expr) -> bool {
        let mut names = expr.variables().into_iter().filter_map(variable_name);
        self.scope.dialect() == TestDialect::Terraform
            && names.any(|name| self.file_values.is_secret(name))
    }
}

fn variable_name(reference: &Traversal) -> Option<&str> {
    reference.attribute(0).filter(|_| reference.root.as_str() == "var")
}
