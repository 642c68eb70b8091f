//! Combines the `override_*` blocks of a test file and of one run, and checks their targets.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use trueup_config::{Config, Constants, Override, TestDialect, TestFile, TestRun};
use trueup_diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use trueup_model::{ModuleAddress, ModulePath, ResourceMode};

use crate::SuiteContext;
use crate::mocks::{ResourceOverrides, key_count};
use crate::variables::FileScope;

#[derive(Default)]
pub(crate) struct RunOverrides {
    pub resources: ResourceOverrides,
    /// The outputs of the modules that are overridden in all their instances.
    pub modules: BTreeMap<ModulePath, (Constants, Span)>,
    /// The outputs of the module instances that are named by key, with the most keys first.
    pub module_instances: Vec<(ModuleAddress, Constants)>,
}

impl RunOverrides {
    pub(crate) fn evaluate(
        file: &TestFile,
        run: &TestRun,
        suite: &SuiteContext,
        scope: &FileScope,
        problems: &mut Diagnostics,
    ) -> Self {
        let (tree, mut all) = (suite.tree(run), merge(file, run, scope.dialect(), problems));
        match scope.dialect() {
            TestDialect::OpenTofu => problems.extend(all.iter().filter_map(|it| refusal(tree, it))),
            TestDialect::Terraform => problems.extend(missing_target_warnings(file, run, suite)),
        }
        let resources = ResourceOverrides::evaluate(all.iter().copied(), scope, problems);
        let mut overrides = Self { resources, ..Self::default() };
        all.sort_by_key(|it| Reverse(key_count(&it.target)));
        for it in all.into_iter().filter(|it| it.target.resource.is_none()) {
            let outputs = it.values.evaluate(|expr| expr.evaluate(&scope.only_functions()));
            let (outputs, path) = (problems.keep(outputs), it.target.module.path());
            let (Some(outputs), Some(node)) = (outputs, tree.node(&path)) else { continue };
            let declared = &node.module.outputs;
            problems.extend(outputs.keys().filter(|it| !declared.contains_key(*it)).map(|name| {
                let detail = format!("{path} has no such output, so this value is ignored.");
                Diagnostic::warning(format!("Output not found: {name}"), detail)
                    .at(it.span)
                    .maybe_hint(did_you_mean(name, declared.keys()))
            }));
            match key_count(&it.target) {
                0 => _ = overrides.modules.insert(path, (outputs, it.span)),
                _ => overrides.module_instances.push((it.target.module.clone(), outputs)),
            }
        }
        overrides
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.modules.is_empty() && self.module_instances.is_empty()
    }
}

/// The run's overrides, followed by those of the file that have other targets.
fn merge<'a>(
    file: &'a TestFile,
    run: &'a TestRun,
    dialect: TestDialect,
    problems: &mut Diagnostics,
) -> Vec<&'a Override> {
    let targets: HashSet<_> = run.overrides.iter().map(|it| it.target.to_string()).collect();
    let mut all = Vec::from_iter(&run.overrides);
    for it @ Override { target, kind, span, .. } in &file.overrides {
        if !targets.contains(&target.to_string()) {
            all.push(it);
        } else if dialect == TestDialect::OpenTofu {
            let summary = format!("Multiple `{kind}` blocks for the same address");
            let detail = format!("The run overrides {target} too, so this block is ignored.");
            problems.push(Diagnostic::warning(summary, detail).at(*span));
        }
    }
    all
}

/// OpenTofu's error if an override names nothing in `tree`, or is the wrong kind of block for it.
fn refusal(tree: &Config, it: &Override) -> Option<Diagnostic> {
    let not_found = |what: &str, target: &dyn Display| {
        let detail = "The module that this run tests does not declare it.";
        Diagnostic::error(format!("{what} not found: {target}"), detail)
            .at(it.span)
            .hint("Correct the address, or move this block into the runs that it is meant for.")
    };
    if tree.node(&it.target.module.path()).is_none() {
        return Some(not_found("Module", &it.target.module));
    }
    let address = it.block()?;
    if tree.resource(&address).is_none() {
        return Some(not_found("Resource", &address));
    }
    let (keyword, right_kind) = match address.resource.mode {
        ResourceMode::Managed => ("resource", Some("override_resource")),
        ResourceMode::Data => ("data", Some("override_data")),
        ResourceMode::Ephemeral => ("ephemeral", None),
        ResourceMode::Action => ("action", None),
    };
    (right_kind != Some(&it.kind)).then(|| {
        let summary = format!("Unsupported `{keyword}` target in `{}` block", it.kind);
        let problem = Diagnostic::error(summary, format!("It cannot override {address}."));
        let hint = right_kind.map_or("Remove the block.".into(), |kind| format!("Use {kind}."));
        problem.at(it.span).hint(hint)
    })
}

/// Terraform only warns about a target that does not exist. An override outside the runs may be
/// meant for any of them, and its warning goes with the first.
fn missing_target_warnings(file: &TestFile, run: &TestRun, suite: &SuiteContext) -> Diagnostics {
    let exists = |run: &TestRun, it: &Override| match it.block() {
        Some(block) => suite.tree(run).resource(&block).is_some(),
        None => suite.tree(run).node(&it.target.module.path()).is_some(),
    };
    let of_file = file.overrides.iter().chain(file.mocks.values().flat_map(|it| &it.overrides));
    let of_file = of_file.filter(|_| file.runs[0].span == run.span);
    let of_file = of_file.filter(|it| !file.runs.iter().any(|run| exists(run, it)));
    let missing = run.overrides.iter().filter(|it| !exists(run, it)).chain(of_file);
    let warnings = missing.map(|it| {
        let detail = format!("No module under test declares {}, so this has no effect.", it.target);
        Diagnostic::warning("Invalid override target", detail)
            .at(it.span)
            .hint("Correct the address, or remove the block.")
    });
    warnings.collect()
}
