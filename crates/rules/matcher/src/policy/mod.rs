//! Policy documents in IAM's grammar: what a change gives, what it takes away, and their union.

mod access;

use std::collections::HashSet;

use serde_json::{Map, Value as Json};
use trueup_value::{Data, Encoding, Origins, Shape, Value};

use crate::pack::fits;
use crate::survey::text;
pub(crate) use access::{Access, AccessIndex, Difference};

/// What an unknown part is taken to add to a document's size. Few ARNs are longer.
pub(crate) const UNKNOWN_SIZE: usize = 128;

/// The condition of the statement that stands for a policy whose text is not available.
const UNREADABLE: &str = "unreadable";

#[derive(Clone, Default)]
pub(crate) struct Policy {
    version: Option<Json>,
    statements: Vec<Map<String, Json>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shift {
    pub gains: bool,
    pub loses: bool,
}

impl Policy {
    pub(crate) const EMPTY: Policy = Policy { version: None, statements: Vec::new() };

    /// Stands for a policy whose text is not available. It may allow anything.
    pub(crate) fn unreadable() -> Self {
        let everything = [("Effect", "Allow"), ("Action", "*"), ("Resource", "*")];
        let mut statement = Map::from_iter(everything.map(|(key, it)| (key.into(), it.into())));
        // With a condition of its own, it is never taken to cover a statement of another policy.
        statement.insert("Condition".into(), UNREADABLE.into());
        Self { version: None, statements: vec![statement] }
    }

    /// Unknown parts become placeholders. `None` if it is malformed, or too little is known.
    pub(crate) fn parse(document: &Value) -> Option<Self> {
        Self::of_json(structure(document)?)
    }

    pub(crate) fn of_json(document: Json) -> Option<Self> {
        let Json::Object(mut top) = document else { return None };
        let statements = match top.remove("Statement")? {
            Json::Array(statements) => statements,
            statement => vec![statement],
        };
        let statements = statements.into_iter().map(|statement| match statement {
            Json::Object(statement) => Some(statement),
            _ => None,
        });
        Some(Self {
            version: top.remove("Version"),
            statements: statements.collect::<Option<_>>()?,
        })
    }

    /// Adds the statements of another policy.
    pub(crate) fn merge(&mut self, other: Policy) {
        self.statements.extend(other.statements);
    }

    /// Leaves out the statements that apply only to services, and so to no role or user.
    pub(crate) fn without_services(mut self) -> Self {
        self.statements.retain(|statement| {
            let principals = statement.get("Principal").and_then(Json::as_object);
            principals.is_none_or(|it| it.keys().any(|sort| sort != "Service"))
        });
        self
    }

    /// Leaves out the statements that list their principals, and none for which `may_be` holds.
    pub(crate) fn only_for(mut self, may_be: impl Fn(&str) -> bool) -> Self {
        self.statements.retain(|statement| {
            statement.get("Principal").is_none_or(|named| strings(named).into_iter().any(&may_be))
        });
        self
    }

    pub(crate) fn shift_to(&self, new: &Policy) -> Shift {
        let difference = self.difference_to(new);
        Shift { gains: difference.gains(), loses: difference.loses() }
    }

    pub(crate) fn difference_to(&self, new: &Policy) -> Difference {
        let added = |old: &Policy, new: &Policy, effect| {
            let statements = new.with_effect(effect).filter_map(|statement| {
                let actions = old.uncovered_actions(statement);
                let mut access = Access::new(&actions, &listed(statement, "Resource"));
                access.is_guess = statement.get("Condition").is_some_and(|it| it == UNREADABLE);
                (!actions.is_empty()).then_some(access)
            });
            statements.collect()
        };
        Difference {
            allows_added: added(self, new, "Allow"),
            allows_removed: added(new, self, "Allow"),
            denials_added: added(self, new, "Deny"),
            denials_removed: added(new, self, "Deny"),
        }
    }

    /// Whom it allows something.
    pub(crate) fn principals(&self) -> Vec<String> {
        let named = self.with_effect("Allow").filter_map(|statement| statement.get("Principal"));
        named.flat_map(strings).map(String::from).collect()
    }

    /// Its characters other than white space, which is what quotas count.
    pub(crate) fn size(&self) -> usize {
        size_of_json(&document(self.version.clone(), self.statements.clone()))
    }

    /// A statement whose effect is not plainly a denial counts as an allowance.
    fn with_effect(&self, effect: &str) -> impl Iterator<Item = &Map<String, Json>> {
        let denies = effect == "Deny";
        self.statements.iter().filter(move |it| is_denial(it) == denies)
    }

    /// The actions of `wanted` that no statement here has for all of `wanted`'s resources.
    fn uncovered_actions<'w>(&self, wanted: &'w Map<String, Json>) -> Vec<&'w str> {
        let alike: Vec<_> = self.statements.iter().filter(|it| has_terms_of(it, wanted)).collect();
        let holds = |patterns: &[&str], text: &str| patterns.iter().any(|it| fits(it, text));
        let mut actions = listed(wanted, "Action");
        actions.retain(|action| {
            let action = action.to_lowercase();
            let has_action = |it: &&&Map<String, Json>| {
                listed(it, "Action").iter().any(|own| fits(&own.to_lowercase(), &action))
            };
            let resources: Vec<&str> =
                alike.iter().filter(has_action).flat_map(|it| listed(it, "Resource")).collect();
            !listed(wanted, "Resource").iter().all(|resource| holds(&resources, resource))
        });
        actions
    }
}

fn document(version: Option<Json>, statements: Vec<Map<String, Json>>) -> Json {
    let version = version.map(|version| ("Version".to_owned(), version));
    Json::from_iter(version.into_iter().chain([("Statement".into(), statements.into())]))
}

/// Whether a principal stands for everyone, or for a whole account.
pub(crate) fn is_many_principals(principal: &str) -> bool {
    principal == "*"
        || principal.ends_with(":root")
        || principal.bytes().all(|it| it.is_ascii_digit())
}

fn is_denial(statement: &Map<String, Json>) -> bool {
    statement.get("Effect").and_then(Json::as_str) == Some("Deny")
}

/// Whether `own` applies at least wherever `wanted` does, but for actions and resources.
fn has_terms_of(own: &Map<String, Json>, wanted: &Map<String, Json>) -> bool {
    let same = |key: &str| own.get(key).map(canonical) == wanted.get(key).map(canonical);
    is_denial(own) == is_denial(wanted)
        && ["Principal", "NotPrincipal", "NotAction", "NotResource"].into_iter().all(same)
        && (same("Condition") || !own.contains_key("Condition"))
}

/// Whether two documents have the same statements, whatever their order and spelling.
pub(crate) fn are_equivalent(old: &str, new: &str) -> bool {
    let normal = |text| {
        let mut json: Json = serde_json::from_str(text).ok()?;
        let statements = match json.get_mut("Statement")? {
            Json::Array(statements) => &mut statements[..],
            statement => std::slice::from_mut(statement),
        };
        for statement in statements {
            statement.as_object_mut()?.retain(|key, value| key != "Sid" || value != "");
        }
        Some(canonical(&json))
    };
    normal(old).is_some_and(|old| Some(old) == normal(new))
}

/// Lists are sets in a policy, and one of a single element may be written as that element.
fn canonical(json: &Json) -> Json {
    match json {
        Json::Array(items) => {
            let mut items: Vec<Json> = items.iter().map(canonical).collect();
            items.sort_by_cached_key(Json::to_string);
            items.dedup();
            if items.len() == 1 { items.remove(0) } else { Json::Array(items) }
        }
        Json::Object(entries) => {
            entries.iter().map(|(key, it)| (key.clone(), canonical(it))).collect()
        }
        Json::Bool(_) | Json::Number(_) => Json::String(json.to_string()),
        _ => json.clone(),
    }
}

/// A statement that lacks the key is compared by its other terms alone.
fn listed<'a>(statement: &'a Map<String, Json>, key: &str) -> Vec<&'a str> {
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

fn structure(document: &Value) -> Option<Json> {
    if let Some(Shape::Encoded(Encoding::Json, inner)) = document.as_unknown().map(|it| &it.shape) {
        return Some(to_json(inner, &Origins::default()));
    }
    let text = text::render(document, &Origins::default())?;
    serde_json::from_str(&text::escaped_for_json(&text)).ok()
}

/// `around` are the origins of the collections that hold `value`.
pub(crate) fn to_json(value: &Value, around: &Origins) -> Json {
    let inside = around.union(&value.marks().origins);
    match value.data() {
        Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
            items.iter().map(|item| to_json(item, &inside)).collect()
        }
        Data::Map(entries) | Data::Object(entries) => {
            entries.iter().map(|(key, it)| (key.to_string(), to_json(it, &inside))).collect()
        }
        Data::Bool(flag) => Json::Bool(*flag),
        _ => text::render(value, around).map_or(Json::Null, Json::String),
    }
}

pub(crate) fn size_of_json(json: &Json) -> usize {
    let text = text::filled_json(&json.to_string(), &"x".repeat(UNKNOWN_SIZE));
    text.chars().filter(|c| !c.is_whitespace()).count()
}

/// The new document with the old statements that it lacks, or why there can be none.
pub(crate) fn union(old: &Value, new: &Value, limit: usize) -> Result<Json, &'static str> {
    let (old, new) = Policy::parse(old).zip(Policy::parse(new)).ok_or("it cannot be parsed")?;
    if old.statements.iter().chain(&new.statements).any(is_denial) {
        return Err("it has a Deny statement");
    }
    let kept = old.statements.iter().filter(|it| !new.uncovered_actions(it).is_empty());
    // `${...}` is a variable in one version of the grammar, and plain text in the other.
    let has_variable = |it: &Map<String, Json>| it.values().any(|it| it.to_string().contains("${"));
    if old.version != new.version && kept.clone().any(has_variable) {
        return Err("the old statements would mean something else under the new Version");
    }
    let mut all: Vec<Map<String, Json>> = new.statements.iter().chain(kept).cloned().collect();
    let mut sids = HashSet::new();
    for statement in &mut all {
        if statement.get("Sid").is_some_and(|sid| !sids.insert(sid.to_string())) {
            statement.remove("Sid");
        }
    }
    let union = document(new.version, all);
    if size_of_json(&union) > limit {
        Err("the two together would be too large")
    } else {
        Ok(union)
    }
}

/// A document for people to read.
pub(crate) fn shown(json: &Json) -> String {
    text::filled_json(&format!("{json:#}"), "(known after apply)")
}
