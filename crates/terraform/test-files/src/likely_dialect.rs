//! Tells from a test file's references which engine it was written for.

use std::collections::{BTreeMap, HashMap};

use trueup_config::{TestDialect, TestFile};
use trueup_hcl::{Expr, LAZY_FUNCTIONS, Traversal};

use crate::SuiteContext;

/// The dialects in which the file is valid, in the order in which to try them. OpenTofu's is first,
/// unless the file is sure to fail in it.
pub fn dialects_to_try(file: &TestFile, suite: &SuiteContext) -> Vec<TestDialect> {
    let mut dialects = file.dialects.clone();
    if has_reference_for_terraform(file, suite) {
        dialects.reverse();
    }
    dialects
}

/// Whether the file has a reference that Terraform resolves and OpenTofu does not.
fn has_reference_for_terraform(file: &TestFile, suite: &SuiteContext) -> bool {
    let mut last_applied = HashMap::new();
    for run in &file.runs {
        let module = &suite.tree(run).root().module;
        let asserted = run.assertions.iter().flat_map(|it| [&it.condition, &it.error_message]);
        if asserted.flat_map(Expr::variables).any(|it| it.root.as_str() == "run") {
            return true;
        }
        let only_terraform_resolves = |it: &Traversal| match (it.root.as_str(), it.attribute(0)) {
            ("run", Some(name)) => {
                !last_applied.values().any(|it| *it == name)
                    && file.runs.iter().any(|it| &*it.name == name)
            }
            ("var", Some(name)) => {
                let has_default = module.variables.get(name).is_some_and(|it| it.default.is_some());
                file.defines(name) && !has_default && !suite.offered.contains(name)
            }
            _ => false,
        };
        let may_catch_errors =
            |expr: &Expr| expr.functions().iter().any(|it| LAZY_FUNCTIONS.contains(&it.as_str()));
        let written: BTreeMap<_, _> = file.variables.iter().chain(&run.variables).collect();
        let used = written.into_iter().filter(|(name, _)| module.variables.contains_key(*name));
        let exprs = used.map(|(_, expr)| expr).filter(|expr| !may_catch_errors(expr));
        if exprs.flat_map(Expr::variables).any(only_terraform_resolves) {
            return true;
        }
        if !run.only_plans {
            last_applied.insert(run.state(), &*run.name);
        }
    }
    false
}
