mod check_cases;
mod checks;
mod never_worse;
mod order_cases;
mod paced;
mod packs;
mod permissions;
mod policies;
mod quotas;
mod real_changes;
mod recovery;
mod traps;

use trueup_diagnostic::Sources;

use crate::{RuleFiles, Rulebook};

/// Checks are off, so that a stack can leave out whatever does not bear on its test.
pub(crate) fn embedded() -> Rulebook {
    let mut book = with_checks();
    for rule in &mut book.library.rules {
        rule.is_off = matches!(rule.body, crate::pack::Body::Check(_));
    }
    book
}

fn with_checks() -> Rulebook {
    Rulebook::load(&RuleFiles::default(), &Sources::default()).expect("the embedded packs load")
}

/// A policy document as one word of a stack. `-` before an action denies it.
pub(crate) fn allowing(actions: &[&str]) -> String {
    let statements = actions.iter().map(|action| match action.strip_prefix('-') {
        Some(action) => serde_json::json!({"Effect": "Deny", "Action": action, "Resource": "*"}),
        None => serde_json::json!({"Effect": "Allow", "Action": action, "Resource": "*"}),
    });
    serde_json::json!({"Statement": Vec::from_iter(statements)}).to_string()
}
