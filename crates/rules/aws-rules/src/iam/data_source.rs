//! Predicts the policy that an `aws_iam_policy_document` will render once it is read at apply.
//!
//! There are two predictions, because ordering and checks must err in opposite directions.
//! [`predict_policy`] is for ordering. It keeps each unknown as a placeholder and follows merged
//! documents, so that it misses no permission. [`predict_document`] is for checks. It reports
//! whatever is in doubt as unknown, so that no valid document is refused.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value as Json, json};
use trueup_matcher::attribute::{self, View};
use trueup_matcher::check_operator::Document;
use trueup_matcher::policy::{Policy, PolicyDialect, Statement, SubjectLookup};
use trueup_matcher::{AttributePath, placeholder};
use trueup_model::rules::RuleSubject;
use trueup_value::{Origin, Origins, Value};

use super::Iam;

/// The arguments with which the data source merges in other documents.
const MERGING_ARGUMENTS: [&str; 4] =
    ["source_policy_documents", "override_policy_documents", "source_json", "override_json"];

/// Each argument of a `statement` block, with the key that it becomes in the document.
const STATEMENT_KEYS: [(&str, &str); 9] = [
    ("sid", "Sid"),
    ("effect", "Effect"),
    ("actions", "Action"),
    ("not_actions", "NotAction"),
    ("resources", "Resource"),
    ("not_resources", "NotResource"),
    ("principals", "Principal"),
    ("not_principals", "NotPrincipal"),
    ("condition", "Condition"),
];

pub(crate) fn is_policy_document(subject: &RuleSubject<'_>) -> bool {
    *subject.address.resource.type_name == *"aws_iam_policy_document"
}

/// The keys of one statement. `convert` gets each argument with its key, and returns `None` for an
/// argument that is not set. The effect defaults to Allow.
fn statement_entries<T>(
    allow: T,
    convert: impl Fn(&str, &str) -> Option<T>,
) -> impl Iterator<Item = (String, T)> {
    let set = STATEMENT_KEYS
        .into_iter()
        .filter_map(move |(name, key)| Some((key.to_owned(), convert(name, key)?)));
    [("Effect".to_owned(), allow)].into_iter().chain(set)
}

/// The statements of every data source that an unknown `document` comes from, or `None` if it comes
/// from none. `seen` holds the data sources whose statements have already been taken.
pub(super) fn predict_policy(
    document: &Value,
    subjects: SubjectLookup<'_>,
    seen: &mut HashSet<Origin>,
) -> Option<Policy> {
    let mut predicted = None;
    for origin in placeholder::origins(&placeholder::render(document)?) {
        let Some(source) = subjects(origin).filter(|it| is_policy_document(it)) else { continue };
        let policy = predicted.get_or_insert(Policy::EMPTY);
        if !seen.insert(origin) {
            continue;
        }
        for block in
            elements(&placeholder::to_json(source.config, &Origins::default())["statement"])
        {
            match block.is_object() {
                true => policy.statements.push(policy_statement(block)),
                false => policy.merge(Iam.unreadable()),
            }
        }
        let merged = |name| attribute::values(source, View::Planned, &AttributePath::own(name));
        for inner in MERGING_ARGUMENTS.into_iter().flat_map(merged) {
            let inner = Iam.parse(&inner).or_else(|| predict_policy(&inner, subjects, seen));
            policy.merge(inner.unwrap_or_else(|| Iam.unreadable()));
        }
    }
    predicted
}

fn policy_statement(block: &Json) -> Statement {
    let entries =
        statement_entries("Allow".into(), |name, key| match (elements(&block[name]), key) {
            ([], _) => None,
            (blocks, "Principal" | "NotPrincipal") => Some(policy_principals(blocks)),
            (blocks, "Condition") => Some(blocks.iter().fold(Json::Null, |mut all, block| {
                let [test, variable] =
                    ["test", "variable"].map(|it| block[it].as_str().unwrap_or(""));
                all[test][variable] = block["values"].clone();
                all
            })),
            _ => Some(block[name].clone()),
        });
    entries.collect()
}

fn policy_principals(blocks: &[Json]) -> Json {
    let mut by_type = BTreeMap::<&str, Vec<&Json>>::new();
    for block in blocks {
        // An unknown block is a single placeholder, which stands for all its identifiers.
        let identifiers = elements(block.get("identifiers").unwrap_or(block));
        by_type.entry(block["type"].as_str().unwrap_or("AWS")).or_default().extend(identifiers);
    }
    if by_type.contains_key("*") { "*".into() } else { json!(by_type) }
}

/// The elements of a list. A null has none, and anything else counts as a list of one.
fn elements(json: &Json) -> &[Json] {
    match json {
        Json::Null => &[],
        Json::Array(items) => items,
        other => std::slice::from_ref(other),
    }
}

/// The document that a data source with this configuration renders, as far as that is certain.
pub(crate) fn predict_document(config: &Value) -> Document {
    let config = Document::of(config);
    if MERGING_ARGUMENTS.iter().any(|name| argument(&config, name).is_some()) {
        return Document::Unknown;
    }
    let statements = argument(&config, "statement").map(|all| match all {
        Document::Unknown => Document::Unknown,
        _ => Document::List(all.elements().iter().map(document_statement).collect()),
    });
    Document::Map(BTreeMap::from_iter(statements.map(|it| ("Statement".into(), it))))
}

fn argument<'a>(block: &'a Document, name: &str) -> Option<&'a Document> {
    block.get(name).filter(|it| !it.elements().is_empty() && it.text() != Some(""))
}

fn document_statement(block: &Document) -> Document {
    let entries = statement_entries(Document::Text("Allow".into()), |name, key| {
        argument(block, name).map(|value| match key {
            "Principal" | "NotPrincipal" => document_principals(value.elements()),
            "Condition" => Document::Unknown,
            _ => shortest_form(value.elements().to_vec()),
        })
    });
    if *block == Document::Unknown { Document::Unknown } else { Document::Map(entries.collect()) }
}

fn document_principals(blocks: &[Document]) -> Document {
    let mut by_type = BTreeMap::<String, Vec<Document>>::new();
    for block in blocks {
        let key = block.get("type").and_then(Document::known_text).filter(|it| *it != "*");
        let Some((key, names)) = key.zip(block.get("identifiers")) else {
            return Document::Unknown;
        };
        by_type.entry(key.into()).or_default().extend_from_slice(names.elements());
    }
    Document::Map(by_type.into_iter().map(|(key, names)| (key, shortest_form(names))).collect())
}

/// The provider writes a list of one as its element, which matters for the document's size.
fn shortest_form(mut elements: Vec<Document>) -> Document {
    if elements.len() == 1 { elements.remove(0) } else { Document::List(elements) }
}
