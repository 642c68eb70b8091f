//! Assembles the configuration, variables and providers of one test run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;

use trueup_config::{
    Config, MockProvider, Module, Override, Overrides, ProviderBlock, ProviderName, RootValues,
    TestFile, TestRun,
};
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_hcl::{Body, Expr, Traversal};
use trueup_model::state::State;
use trueup_model::{ProviderAddress, Providers, ResourceMode};
use trueup_value::{Str, Value};

use crate::RunContext;
use crate::mocks::{MockSpec, TestProviders};
use crate::variables::{FileScope, Variables};

/// Everything that one run needs to plan or apply, and later to destroy what it created.
pub struct Fixture {
    pub config: Arc<Config>,
    pub values: RootValues,
    /// The values that `var` has in the run's assertions.
    pub variables: BTreeMap<Str, Value>,
    pub providers: Rc<dyn Providers>,
}

impl Fixture {
    /// `state` is the state that the run starts from. Returns `None` after reporting an error.
    pub fn new(
        file: &TestFile,
        run: &TestRun,
        state: &State,
        context: &RunContext,
        problems: &mut Diagnostics,
    ) -> Option<Self> {
        problems.extend(file.run_errors.iter().chain(run.run_errors.iter()).cloned());
        if problems.has_errors() {
            return None;
        }
        let tree = run.tree().unwrap_or(context.root);
        let module = &tree.root().module;
        let Variables { given, visible, scope } =
            problems.keep(Variables::evaluate(file, run, module, context))?;
        let overrides = merge_overrides(&file.overrides, &run.overrides, problems);
        check_targets(tree, &overrides, problems);

        let used = providers_in_use(tree, state);
        let (mut blocks, mut mocks) = (BTreeMap::new(), HashMap::new());
        for (name, block, mock) in providers_for_run(file, run, problems) {
            let source = module.provider_source(&name.local_name);
            let alias = name.alias.clone();
            let address = ProviderAddress { alias, ..ProviderAddress::default_for(source) };
            let mut found = Diagnostics::new();
            let mut block = with_test_values(block, module, &scope, &mut found);
            if used.contains(&address) {
                problems.extend(found);
            } else {
                // An unused block is emptied and its errors are ignored. It may be meant for a
                // later run, and refer to outputs that do not exist yet.
                (block.body, block.is_empty) = (Body::empty(block.span), true);
            }
            mocks.extend(mock.map(|mock| (address, mock.clone())));
            blocks.insert(name.clone(), ProviderBlock { name: name.clone(), ..block });
        }
        if problems.has_errors() {
            return None;
        }
        let config = problems.keep(tree.adapted(blocks, &overrides.modules))?.into();
        let spec = Rc::new(MockSpec { mocks, overrides: overrides.resources });
        let providers = Rc::new(TestProviders { real: context.providers.clone(), spec });
        Some(Self { config, values: given, variables: visible, providers })
    }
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

/// The provider configurations that a resource block or an object in the state uses.
fn providers_in_use(tree: &Config, state: &State) -> HashSet<ProviderAddress> {
    let of_resources = tree.modules.iter().flat_map(|node| {
        let resources = node.module.resources.values();
        resources.filter_map(|it| Some(tree.resolve_provider(node.id, &it.provider)?.address))
    });
    let recorded = state.instances.values().map(|it| it.provider.clone());
    let without_key = |it| ProviderAddress { key: Default::default(), ..it };
    of_resources.chain(recorded).map(without_key).collect()
}

/// Replaces the expressions in a provider block that only the test file can evaluate, such as
/// `run.setup.endpoint`, with their values. The module evaluates the rest as usual.
fn with_test_values(
    block: &ProviderBlock,
    module: &Module,
    scope: &FileScope,
    problems: &mut Diagnostics,
) -> ProviderBlock {
    let is_test_value = |it: &&Traversal| match (it.root.as_str(), it.attribute(0)) {
        // As in OpenTofu, the block sees only the module's variables until some run has applied.
        ("var", Some(name)) => scope.has_runs() && !module.variables.contains_key(name),
        (root, _) => root == "run",
    };
    let mut evaluated = |expr: &Expr| {
        let value = problems.keep(expr.evaluate(scope));
        Expr::from_value(value.unwrap_or_else(Value::empty_object), expr.span())
    };
    let body =
        block.body.substituted(&mut |expr| match expr.variables().iter().any(is_test_value) {
            true => evaluated(expr),
            false => expr.clone(),
        });
    ProviderBlock { body, for_each: block.for_each.as_ref().map(evaluated), ..block.clone() }
}

/// Combines the file's overrides with the run's, which win where both name the same address.
fn merge_overrides(
    of_file: &Overrides,
    of_run: &Overrides,
    problems: &mut Diagnostics,
) -> Overrides {
    fn merge<K: Clone + Display + Ord>(
        of_file: &BTreeMap<K, Override>,
        of_run: &BTreeMap<K, Override>,
        problems: &mut Diagnostics,
    ) -> BTreeMap<K, Override> {
        let mut all = of_file.clone();
        for (target, own) in of_run {
            if let Some(Override { kind, span, .. }) = all.insert(target.clone(), own.clone()) {
                let summary = format!("Multiple `{kind}` blocks for the same address");
                let detail = format!("The run overrides {target} too, so this block is ignored.");
                problems.push(Diagnostic::warning(summary, detail).at(span));
            }
        }
        all
    }
    Overrides {
        resources: merge(&of_file.resources, &of_run.resources, problems),
        modules: merge(&of_file.modules, &of_run.modules, problems),
    }
}

/// Checks that each override names something that exists, and is the right kind of block for it.
fn check_targets(tree: &Config, overrides: &Overrides, problems: &mut Diagnostics) {
    let not_found = |what: &str, target: &dyn Display, it: &Override| {
        let detail = "The module that this run tests does not declare it.";
        Diagnostic::error(format!("{what} not found: {target}"), detail)
            .at(it.span)
            .hint("Correct the address, or move this block into the runs that it is meant for.")
    };
    for (address, it) in &overrides.resources {
        let (keyword, right_kind) = match address.resource.mode {
            ResourceMode::Managed => ("resource", Some("override_resource")),
            ResourceMode::Data => ("data", Some("override_data")),
            ResourceMode::Ephemeral => ("ephemeral", None),
        };
        if tree.node(&address.module).is_none() {
            problems.push(not_found("Module", &address.module, it));
        } else if tree.resource(address).is_none() {
            problems.push(not_found("Resource", address, it));
        } else if right_kind != Some(&it.kind) {
            let summary = format!("Unsupported `{keyword}` target in `{}` block", it.kind);
            let problem = Diagnostic::error(summary, format!("It cannot override {address}."));
            let hint = right_kind.map_or("Remove the block.".into(), |kind| format!("Use {kind}."));
            problems.push(problem.at(it.span).hint(hint));
        }
    }
    for (path, it) in &overrides.modules {
        let Some(node) = tree.node(path) else {
            problems.push(not_found("Module", path, it));
            continue;
        };
        let outputs = &node.module.outputs;
        problems.extend(it.values.keys().filter(|name| !outputs.contains_key(*name)).map(|name| {
            let detail = format!("{path} has no such output, so this value is ignored.");
            Diagnostic::warning(format!("Output not found: {name}"), detail)
                .at(it.span)
                .maybe_hint(did_you_mean(name, outputs.keys()))
        }));
    }
}
