//! IAM's policy dialect: what a change of a document gives and takes away, and the union of two.

pub(crate) mod data_source;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use serde_json::Value as Json;
use trueup_matcher::policy::{Access, Policy, PolicyDialect, PolicyDiff, Statement, SubjectLookup};
use trueup_matcher::{placeholder, wildcard_matches};
use trueup_value::Value;

/// The condition that marks the statement of an unreadable policy.
const UNREADABLE: &str = "unreadable";

pub(crate) struct Iam;

impl PolicyDialect for Iam {
    fn parse(&self, document: &Value) -> Option<Policy> {
        let mut document = placeholder::parse_json(document)?;
        let statements = statements_mut(&mut document)?.iter_mut();
        let statements = statements.map(|it| it.as_object_mut().map(std::mem::take));
        let statements = statements.collect::<Option<_>>()?;
        Some(Policy { version: document.get("Version").cloned(), statements })
    }

    fn predict(&self, document: &Value, subjects: SubjectLookup<'_>) -> Option<Policy> {
        data_source::predict_policy(document, subjects, &mut HashSet::new())
    }

    fn unreadable(&self) -> Policy {
        // Because of its own condition, this never seems to cover a statement of another policy.
        let terms =
            [("Effect", "Allow"), ("Action", "*"), ("Resource", "*"), ("Condition", UNREADABLE)];
        let statement = Statement::from_iter(terms.map(|(key, it)| (key.into(), it.into())));
        Policy { version: None, statements: vec![statement] }
    }

    fn compare(&self, old: &Policy, new: &Policy) -> PolicyDiff {
        let added = |old: &Policy, new: &Policy, denies: bool| {
            let statements = new.statements.iter().filter(|it| is_denial(it) == denies);
            statements.filter_map(|it| uncovered_access(old, it)).collect()
        };
        PolicyDiff {
            allows_added: added(old, new, false),
            allows_removed: added(new, old, false),
            denials_added: added(old, new, true),
            denials_removed: added(new, old, true),
        }
    }

    fn are_equivalent(&self, old: &str, new: &str) -> bool {
        let normalized = |text| {
            let mut document: Json = serde_json::from_str(text).ok()?;
            for statement in statements_mut(&mut document)? {
                statement.as_object_mut()?.retain(|key, value| key != "Sid" || value != "");
            }
            Some(canonical(&document))
        };
        normalized(old).is_some_and(|old| Some(old) == normalized(new))
    }

    /// The union is the new document, followed by the old statements that it does not cover.
    fn union(&self, mut old: Policy, mut new: Policy) -> Result<Policy, &'static str> {
        if old.statements.iter().chain(&new.statements).any(is_denial) {
            return Err("it has a Deny statement");
        }
        old.statements.retain(|it| !uncovered_actions(&new, it).is_empty());
        // `${...}` is a variable in one version of the grammar, and plain text in the other.
        let mut terms = old.statements.iter().flat_map(|it| it.values());
        if old.version != new.version && terms.any(|it| it.to_string().contains("${")) {
            return Err("the old statements would mean something else under the new Version");
        }
        new.merge(old);
        // IAM refuses a document that repeats a `Sid`.
        let mut sids = HashSet::new();
        for statement in &mut new.statements {
            statement.retain(|key, value| key != "Sid" || sids.insert(value.to_string()));
        }
        Ok(new)
    }

    fn to_json(&self, policy: Policy) -> Json {
        let version = policy.version.map(|version| ("Version", version));
        Json::from_iter(version.into_iter().chain([("Statement", policy.statements.into())]))
    }

    fn allowed_principals(&self, policy: &Policy) -> Vec<String> {
        let allowing = policy.statements.iter().filter(|it| !is_denial(it));
        allowing.filter_map(|it| it.get("Principal")).flat_map(strings).map(String::from).collect()
    }

    fn may_apply_to(&self, statement: &Statement, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        let is_account =
            |it: &str| it.ends_with(":root") || it.bytes().all(|it| it.is_ascii_digit());
        let may_be_wanted = |it: &str| it == "*" || is_account(it) || is_wanted(it);
        statement.get("Principal").is_none_or(|it| strings(it).into_iter().any(may_be_wanted))
    }

    fn is_only_for_services(&self, statement: &Statement) -> bool {
        let principals = statement.get("Principal").and_then(Json::as_object);
        principals.is_some_and(|it| it.keys().all(|key| key == "Service"))
    }

    fn service<'a>(&self, action: &'a str) -> &'a str {
        action.split(':').next().unwrap_or(action)
    }
}

/// A single statement may be written without its list.
fn statements_mut(document: &mut Json) -> Option<&mut [Json]> {
    Some(match document.get_mut("Statement")? {
        Json::Array(statements) => &mut statements[..],
        statement => std::slice::from_mut(statement),
    })
}

/// A statement whose effect is unknown or malformed is treated as an Allow.
fn is_denial(statement: &Statement) -> bool {
    statement.get("Effect").and_then(Json::as_str) == Some("Deny")
}

/// The access in `statement` that `policy` does not already have, if there is any.
fn uncovered_access(policy: &Policy, statement: &Statement) -> Option<Access> {
    let actions = uncovered_actions(policy, statement).into_iter();
    let actions =
        Vec::from_iter(actions.map(|it| placeholder::fill(&as_pattern(it), "*").to_lowercase()));
    let is_assumed = statement.get("Condition").is_some_and(|it| it == UNREADABLE);
    let resources = || listed(statement, "Resource").into_iter().map(as_pattern).collect();
    (!actions.is_empty()).then(|| Access { actions, resources: resources(), is_assumed })
}

/// The actions of `wanted` that `policy` does not have for all of `wanted`'s resources.
fn uncovered_actions<'w>(policy: &Policy, wanted: &'w Statement) -> Vec<&'w str> {
    let alike: Vec<_> =
        policy.statements.iter().filter(|it| applies_as_widely(it, wanted)).collect();
    let mut actions = listed(wanted, "Action");
    actions.retain(|action| {
        let action = action.to_lowercase();
        let has_action = |it: &&&Statement| {
            listed(it, "Action").iter().any(|own| wildcard_matches(&own.to_lowercase(), &action))
        };
        let resources =
            Vec::from_iter(alike.iter().filter(has_action).flat_map(|it| listed(it, "Resource")));
        let is_covered = |resource| resources.iter().any(|it| wildcard_matches(it, resource));
        !listed(wanted, "Resource").into_iter().all(is_covered)
    });
    actions
}

/// Whether `own` applies at least wherever `wanted` does, leaving aside `Action` and `Resource`.
fn applies_as_widely(own: &Statement, wanted: &Statement) -> bool {
    let same = |key: &str| own.get(key).map(canonical) == wanted.get(key).map(canonical);
    is_denial(own) == is_denial(wanted)
        && ["Principal", "NotPrincipal", "NotAction", "NotResource"].into_iter().all(same)
        && (same("Condition") || !own.contains_key("Condition"))
}

/// Replaces each policy variable, such as `${aws:username}`, with a wildcard. The empty text that
/// [`listed`] gives for a missing key matches everything.
fn as_pattern(text: &str) -> String {
    let mut pieces = if text.is_empty() { "*" } else { text }.split("${");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |all, rest| all + "*" + rest.split_once('}').map_or("", |it| it.1))
}

/// In a policy, a list is a set, a list of one may be written as its element, and booleans and
/// numbers may be written as strings.
fn canonical(json: &Json) -> Json {
    match json {
        Json::Array(items) => {
            let mut items: Vec<Json> = items.iter().map(canonical).collect();
            items.sort_by_cached_key(Json::to_string);
            items.dedup();
            if items.len() == 1 { items.remove(0) } else { Json::Array(items) }
        }
        Json::Object(all) => all.iter().map(|(key, it)| (key.clone(), canonical(it))).collect(),
        Json::Bool(_) | Json::Number(_) => Json::String(json.to_string()),
        _ => json.clone(),
    }
}

/// The strings under `key`. A statement that lacks the key, as one with `NotAction` does, gives one
/// empty text, so that it is compared by its other terms alone.
fn listed<'a>(statement: &'a Statement, key: &str) -> Vec<&'a str> {
    statement.get(key).map_or(vec![""], strings)
}

fn strings(json: &Json) -> Vec<&str> {
    match json {
        Json::String(text) => vec![text],
        Json::Array(items) => items.iter().flat_map(strings).collect(),
        Json::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
