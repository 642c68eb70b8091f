//! Checks that a role's trust policy lets a service assume the role.

use trueup_matcher::check_operator::{Document, Problem, TestedValue};
use trueup_matcher::placeholder;

use super::policy_documents::{self, may_allow, may_allow_action, may_contain};

/// `service` is the first label of a service principal, such as `lambda`.
pub(super) fn check(value: &mut TestedValue<'_>, service: &str) {
    let Ok(document) = policy_documents::read_tested(value) else { return };
    if !policy_documents::statements(&document).iter().any(|it| may_trust(it, service)) {
        let principal = format!("{service}.amazonaws.com");
        let fix = format!(
            "Add a statement that allows \"sts:AssumeRole\" to Principal = {{ Service = \"{principal}\" }}."
        );
        value.report(Problem::new(format!("does not let {principal} assume the role")).fix(fix));
    }
}

/// A statement that is unknown or malformed gets the benefit of the doubt.
fn may_trust(statement: &Document, service: &str) -> bool {
    let Some(principal @ Document::Map(by_type)) = statement.get("Principal") else {
        return may_allow(statement);
    };
    // A service principal may have a region before or after the service's name.
    let is_service =
        |name: &str| name == "*" || name.to_ascii_lowercase().split('.').any(|it| it == service);
    let may_be_everyone = |it: &Document| *it == Document::Unknown || it.text() == Some("*");
    let is_named = by_type.keys().any(|key| key == "*" || !placeholder::is_known(key))
        || principal.get("Service").is_some_and(|it| may_contain(it, is_service))
        || principal.get("AWS").is_some_and(|it| it.elements().iter().any(may_be_everyone));
    is_named && may_allow_action(statement, "sts:AssumeRole")
}
