//! The grammar of IAM policy documents.

use std::collections::HashSet;

use trueup_diagnostic::closest;
use trueup_value::{Path, Step};

use super::case::{Case, Objection};
use super::documents;
use super::tree::{Malformed, Node};
use crate::pack::check::PolicyUse;
use crate::survey::text;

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

pub(super) fn policy(case: &mut Case<'_>, used_as: PolicyUse) {
    match documents::of_case(case) {
        Ok(document) => Grammar { case, used_as, sids: HashSet::new() }.document(&document),
        Err(Malformed(line)) => {
            let objection = Objection::new(format!("is not valid JSON at its line {line}"));
            case.object(objection.fix("Build it with jsonencode.").doubtful());
        }
    }
}

struct Grammar<'c, 'a> {
    case: &'c mut Case<'a>,
    used_as: PolicyUse,
    sids: HashSet<String>,
}

fn member(of: &Path, key: &str) -> Path {
    of.join(Step::Attribute(key.into()))
}

/// A single element may be written without its list.
fn elements<'n>(node: &'n Node, at: &Path) -> Vec<(&'n Node, Path)> {
    let Node::List(items) = node else { return vec![(node, at.clone())] };
    items.iter().enumerate().map(|(index, item)| (item, at.join(Step::Index(index)))).collect()
}

impl Grammar<'_, '_> {
    fn refuse(&mut self, at: &Path, problem: impl Into<String>, fix: impl Into<String>) {
        self.case.object(Objection::at(at, problem).fix(fix));
    }

    fn document(&mut self, document: &Node) {
        let root = Path::root();
        if !self.is_object(document, &root, DOCUMENT_KEYS) {
            return;
        }
        self.one_of(document, &root, "Version", &["2012-10-17", "2008-10-17"]);
        match document.get("Statement").filter(|it| !it.each().is_empty()) {
            Some(all) => {
                for (statement, at) in elements(all, &member(&root, "Statement")) {
                    self.statement(statement, &at);
                }
            }
            None => {
                self.refuse(&root, "has no statements", "Add one, or do not create the policy.")
            }
        }
    }

    /// Whether it is an object with only these keys, so that a missing one is no misspelling.
    fn is_object(&mut self, node: &Node, at: &Path, keys: &[&str]) -> bool {
        let Node::Map(entries) = node else {
            if *node != Node::Any {
                let fix = format!("Write an object with keys from {}.", keys.join(", "));
                self.refuse(at, format!("is {}, not an object", node.sort()), fix);
            }
            return false;
        };
        let strangers: Vec<_> =
            entries.keys().filter(|key| !keys.contains(&key.as_str())).collect();
        for key in strangers.iter().filter(|key| text::is_known(key)) {
            let other_case = keys.iter().find(|it| it.eq_ignore_ascii_case(key));
            let fix = match other_case.or_else(|| closest(key, keys)) {
                Some(meant) => format!("Write {meant}."),
                None => format!("Use only {}.", keys.join(", ")),
            };
            let problem =
                if self.case.is_secret { "has an unknown key" } else { "is not a known key" };
            self.refuse(&self.case.key_path(at, key), problem, fix);
        }
        strangers.is_empty()
    }

    fn one_of(&mut self, object: &Node, at: &Path, key: &str, allowed: &[&str]) {
        let value = object.get(key).and_then(Node::known_text);
        if let Some(value) = value.filter(|it| !allowed.contains(it)) {
            let fix = format!("Write \"{}\".", allowed.join("\" or \""));
            self.refuse(&member(at, key), format!("is {}", self.case.quote(value)), fix);
        }
    }

    fn statement(&mut self, statement: &Node, at: &Path) {
        if *statement == Node::Null || !self.is_object(statement, at, STATEMENT_KEYS) {
            return;
        }
        if statement.get("Effect").is_none() {
            self.refuse(at, "has no Effect", "Add Effect = \"Allow\" or \"Deny\".");
        }
        self.one_of(statement, at, "Effect", &["Allow", "Deny"]);
        self.required(statement, at, "Action");
        match self.used_as {
            PolicyUse::Identity => {
                self.required(statement, at, "Resource");
                self.forbidden(statement, at, "Principal", "an identity policy");
                self.sid(statement, at);
            }
            PolicyUse::Trust => {
                self.required(statement, at, "Principal");
                self.forbidden(statement, at, "Resource", "a trust policy");
            }
            PolicyUse::Resource => self.required(statement, at, "Principal"),
        }
        for key in ["Action", "NotAction", "Resource", "NotResource"] {
            let all = statement.get(key).map(|it| elements(it, &member(at, key)));
            all.into_iter().flatten().for_each(|(node, at)| self.name(node, &at, key));
        }
        if let Some(principal) = statement.get("Principal") {
            self.principal(principal, &member(at, "Principal"));
        }
    }

    /// Exactly one of `key` and its negation.
    fn required(&mut self, statement: &Node, at: &Path, key: &str) {
        let negation = format!("Not{key}");
        let filled = |key| statement.get(key).filter(|it| !it.each().is_empty());
        match (filled(key), filled(&negation)) {
            (None, None) => {
                let fix = format!("Give it at least one {key}, or leave the statement out.");
                self.refuse(at, format!("has no {key}"), fix);
            }
            (Some(one), Some(other)) if *one != Node::Any && *other != Node::Any => {
                self.refuse(at, format!("has both {key} and {negation}"), "Keep one of them.");
            }
            _ => {}
        }
    }

    fn forbidden(&mut self, statement: &Node, at: &Path, key: &str, policy: &str) {
        for key in [key.to_owned(), format!("Not{key}")] {
            if statement.get(&key).is_some_and(|it| *it != Node::Any && !it.is_empty()) {
                self.refuse(&member(at, &key), format!("is not allowed in {policy}"), "Remove it.");
            }
        }
    }

    fn sid(&mut self, statement: &Node, at: &Path) {
        let sid = statement.get("Sid").and_then(Node::text).filter(|it| !it.is_empty());
        let Some(sid) = sid else { return };
        let (at, is) = (member(at, "Sid"), format!("is {}", self.case.quote(sid)));
        if !text::filled(sid, "").chars().all(|c| c.is_ascii_alphanumeric()) {
            self.refuse(&at, is, "Use only letters and digits.");
        } else if text::is_known(sid) && !self.sids.insert(sid.into()) {
            self.refuse(&at, is + ", like an earlier one", "Give each statement its own Sid.");
        }
    }

    fn name(&mut self, node: &Node, at: &Path, key: &str) {
        let name = match node {
            Node::Any | Node::Null => return,
            Node::Text(name) => name,
            _ => {
                let fix = "Write one string, or a flat list of strings.";
                return self.refuse(at, format!("is {}, not a string", node.sort()), fix);
            }
        };
        let is = format!("is {}", self.case.quote(name));
        // An `aws_iam_policy_document` writes the variable `${a}` as `&{a}`.
        if !text::is_known(name) || name.starts_with(['*', '$', '&']) {
        } else if key.ends_with("Action") && name.matches(':').count() != 1 {
            self.refuse(at, is, "Write SERVICE:ACTION, such as \"s3:GetObject\".");
        } else if key.ends_with("Resource")
            && self.used_as == PolicyUse::Identity
            && !name.to_ascii_lowercase().starts_with("arn:")
        {
            self.refuse(at, is, "Write an ARN, or \"*\".");
        }
    }

    fn principal(&mut self, principal: &Node, at: &Path) {
        match principal {
            Node::Text(name) if name == "*" || !text::is_known(name) => {}
            Node::Map(entries) if entries.contains_key("*") => {}
            _ => _ = self.is_object(principal, at, PRINCIPAL_KEYS),
        }
    }
}
