//! Checks a policy document against IAM's grammar.

use std::collections::HashSet;

use trueup_diagnostic::closest;
use trueup_matcher::check_operator::{Document, Malformed, Problem, TestedValue};
use trueup_matcher::placeholder;
use trueup_value::{Path, Step};

use super::policy_documents;

const DOCUMENT_KEYS: &[&str] = &["Version", "Id", "Statement"];
const STATEMENT_KEYS: &[&str] = &[
    "Sid",
    "Effect",
    "Principal",
    "NotPrincipal",
    "Action",
    "NotAction",
    "Resource",
    "NotResource",
    "Condition",
];
const PRINCIPAL_KEYS: &[&str] = &["AWS", "Service", "Federated", "CanonicalUser"];

/// The keys that a statement needs, and those that it must not have, depend on the type of policy.
#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum PolicyType {
    Identity,
    Trust,
    Resource,
}

pub(super) fn check(value: &mut TestedValue<'_>, &policy_type: &PolicyType) {
    match policy_documents::read_tested(value) {
        Ok(document) => {
            GrammarCheck { value, policy_type, sids: HashSet::new() }.document(&document)
        }
        Err(Malformed(line)) => {
            let problem = Problem::new(format!("is not valid JSON at its line {line}"));
            value.report(problem.fix("Build it with jsonencode.").uncertain(true));
        }
    }
}

struct GrammarCheck<'v, 'a> {
    value: &'v TestedValue<'a>,
    policy_type: PolicyType,
    /// The `Sid`s of the statements so far.
    sids: HashSet<String>,
}

fn member(of: &Path, key: &str) -> Path {
    of.join(Step::Attribute(key.into()))
}

/// The elements of a list with their paths. A single element may be written without its list.
fn elements<'d>(list: &'d Document, at: &Path) -> Vec<(&'d Document, Path)> {
    let Document::List(items) = list else { return vec![(list, at.clone())] };
    items.iter().enumerate().map(|(index, item)| (item, at.join(Step::Index(index)))).collect()
}

impl GrammarCheck<'_, '_> {
    fn report(&self, at: &Path, problem: impl Into<String>, fix: impl Into<String>) {
        self.value.report(Problem::at(at, problem).fix(fix));
    }

    fn document(&mut self, document: &Document) {
        let root = Path::root();
        if !self.check_keys(document, &root, DOCUMENT_KEYS) {
            return;
        }
        self.one_of(document, &root, "Version", &["2012-10-17", "2008-10-17"]);
        let Some(all) = document.get("Statement").filter(|it| !it.elements().is_empty()) else {
            return self.report(
                &root,
                "has no statements",
                "Add one, or do not create the policy.",
            );
        };
        for (statement, at) in elements(all, &member(&root, "Statement")) {
            self.statement(statement, &at);
        }
    }

    /// Returns whether `object` is an object with no key outside `keys`. Only then is it worth
    /// looking for missing keys, since a misspelt key would be reported twice.
    fn check_keys(&self, object: &Document, at: &Path, keys: &[&str]) -> bool {
        let Document::Map(entries) = object else {
            if *object != Document::Unknown {
                let fix = format!("Write an object with keys from {}.", keys.join(", "));
                self.report(at, format!("is {}, not an object", object.type_name()), fix);
            }
            return false;
        };
        let others = Vec::from_iter(entries.keys().filter(|key| !keys.contains(&key.as_str())));
        for key in others.iter().filter(|key| placeholder::is_known(key)) {
            let other_case = keys.iter().find(|it| it.eq_ignore_ascii_case(key));
            let fix = match other_case.or_else(|| closest(key, keys)) {
                Some(meant) => format!("Write {meant}."),
                None => format!("Use only {}.", keys.join(", ")),
            };
            let problem =
                if self.value.is_secret { "has an unknown key" } else { "is not a known key" };
            self.report(&self.value.key_path(at, key), problem, fix);
        }
        others.is_empty()
    }

    fn one_of(&self, object: &Document, at: &Path, key: &str, allowed: &[&str]) {
        let text = object.get(key).and_then(Document::known_text);
        if let Some(text) = text.filter(|it| !allowed.contains(it)) {
            let fix = format!("Write \"{}\".", allowed.join("\" or \""));
            self.report(&member(at, key), format!("is {}", self.value.quote(text)), fix);
        }
    }

    fn statement(&mut self, statement: &Document, at: &Path) {
        if *statement == Document::Null || !self.check_keys(statement, at, STATEMENT_KEYS) {
            return;
        }
        if statement.get("Effect").is_none() {
            self.report(at, "has no Effect", "Add Effect = \"Allow\" or \"Deny\".");
        }
        self.one_of(statement, at, "Effect", &["Allow", "Deny"]);
        self.required(statement, at, "Action");
        match self.policy_type {
            PolicyType::Identity => {
                self.required(statement, at, "Resource");
                self.forbidden(statement, at, "Principal", "an identity policy");
                self.sid(statement, at);
            }
            PolicyType::Trust => {
                self.required(statement, at, "Principal");
                self.forbidden(statement, at, "Resource", "a trust policy");
            }
            PolicyType::Resource => self.required(statement, at, "Principal"),
        }
        for key in ["Action", "NotAction", "Resource", "NotResource"] {
            let all = statement.get(key).map(|it| elements(it, &member(at, key)));
            all.into_iter().flatten().for_each(|(it, at)| self.action_or_resource(it, &at, key));
        }
        match statement.get("Principal") {
            None => {}
            Some(Document::Text(name)) if name == "*" || !placeholder::is_known(name) => {}
            Some(Document::Map(entries)) if entries.contains_key("*") => {}
            Some(other) => _ = self.check_keys(other, &member(at, "Principal"), PRINCIPAL_KEYS),
        }
    }

    /// The statement must have exactly one of `key` and its negation, such as `NotAction`.
    fn required(&self, statement: &Document, at: &Path, key: &str) {
        let negation = format!("Not{key}");
        let filled = |key| statement.get(key).filter(|it| !it.elements().is_empty());
        match (filled(key), filled(&negation)) {
            (None, None) => {
                let fix = format!("Give it at least one {key}, or leave the statement out.");
                self.report(at, format!("has no {key}"), fix);
            }
            (Some(one), Some(other)) if ![one, other].contains(&&Document::Unknown) => {
                self.report(at, format!("has both {key} and {negation}"), "Keep one of them.");
            }
            _ => {}
        }
    }

    fn forbidden(&self, statement: &Document, at: &Path, key: &str, policy: &str) {
        for key in [key.to_owned(), format!("Not{key}")] {
            if statement.get(&key).is_some_and(|it| *it != Document::Unknown && !it.is_empty()) {
                self.report(&member(at, &key), format!("is not allowed in {policy}"), "Remove it.");
            }
        }
    }

    fn sid(&mut self, statement: &Document, at: &Path) {
        let sid = statement.get("Sid").and_then(Document::text).filter(|it| !it.is_empty());
        let Some(sid) = sid else { return };
        let (at, is) = (member(at, "Sid"), format!("is {}", self.value.quote(sid)));
        if !placeholder::fill(sid, "").chars().all(|c| c.is_ascii_alphanumeric()) {
            self.report(&at, is, "Use only letters and digits.");
        } else if placeholder::is_known(sid) && !self.sids.insert(sid.into()) {
            self.report(&at, is + ", like an earlier one", "Give each statement its own Sid.");
        }
    }

    fn action_or_resource(&self, element: &Document, at: &Path, key: &str) {
        let name = match element {
            // An `aws_iam_policy_document` writes the policy variable `${a}` as `&{a}`.
            Document::Text(it) if placeholder::is_known(it) && !it.starts_with(['*', '$', '&']) => {
                it
            }
            Document::Text(_) | Document::Unknown | Document::Null => return,
            _ => {
                let fix = "Write one string, or a flat list of strings.";
                return self.report(at, format!("is {}, not a string", element.type_name()), fix);
            }
        };
        let is = format!("is {}", self.value.quote(name));
        let needs_arn = key.ends_with("Resource") && self.policy_type == PolicyType::Identity;
        if key.ends_with("Action") && name.matches(':').count() != 1 {
            self.report(at, is, "Write SERVICE:ACTION, such as \"s3:GetObject\".");
        } else if needs_arn && !name.to_ascii_lowercase().starts_with("arn:") {
            self.report(at, is, "Write an ARN, or \"*\".");
        }
    }
}
