//! Tests of AWS's rules, most of them through the real engine and a simulated provider.

mod check_cases;
mod checks;
mod drift;
mod imperative_programs;
mod invocations;
mod never_worse;
mod order_cases;
mod ordering;
mod packs;
mod permissions;
mod quotas;
mod real_changes;
mod recovery;

use std::collections::BTreeSet;

use trueup_diagnostic::Sources;
use trueup_matcher::{RuleFiles, Rulebook};

/// With the checks off, a stack can leave out whatever does not matter to its test.
fn without_checks() -> Rulebook {
    let settings = format!("off = {:?}", Vec::from_iter(ids_of_rules_with(&["reads"])));
    let files = RuleFiles { files: [("trueup.toml".into(), settings)].into() };
    trueup_builtin_rules::load(&files, &Sources::default()).expect("the checks can be switched off")
}

/// The built-in rules that `trueup rules` lists with one of these keys, which shows their type.
fn ids_of_rules_with(keys: &[&str]) -> BTreeSet<String> {
    let rules = with_checks().list(&Default::default()).into_iter();
    let wanted = rules.filter(|rule| rule.parts.iter().any(|(key, _)| keys.contains(key)));
    wanted.map(|rule| rule.id.to_string()).collect()
}

fn with_checks() -> Rulebook {
    trueup_builtin_rules::load(&RuleFiles::default(), &Sources::default())
        .expect("the built-in packs load")
}

/// A policy document that can be written as one word of a stack. An action with `-` in front is
/// denied.
fn allowing(actions: &[&str]) -> String {
    let statements = actions.iter().map(|action| match action.strip_prefix('-') {
        Some(action) => serde_json::json!({"Effect": "Deny", "Action": action, "Resource": "*"}),
        None => serde_json::json!({"Effect": "Allow", "Action": action, "Resource": "*"}),
    });
    serde_json::json!({"Statement": Vec::from_iter(statements)}).to_string()
}
