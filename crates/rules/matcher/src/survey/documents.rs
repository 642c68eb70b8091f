//! Policy documents, also those whose `aws_iam_policy_document` is not read until the apply.

use std::collections::HashSet;

use serde_json::{Map, Value as Json, json};
use trueup_value::{Origins, Value};

use super::{Survey, View, read, text};
use crate::pack::AttributePath;
use crate::policy::{self, Policy};

/// The arguments by which the data source takes in other documents.
pub(crate) const MERGED: [&str; 4] =
    ["source_policy_documents", "override_policy_documents", "source_json", "override_json"];
/// The arguments of its `statement` block that go into the document as they are.
pub(crate) const COPIED: [(&str, &str); 6] = [
    ("sid", "Sid"),
    ("effect", "Effect"),
    ("actions", "Action"),
    ("not_actions", "NotAction"),
    ("resources", "Resource"),
    ("not_resources", "NotResource"),
];

impl Survey<'_> {
    /// The documents at `path` of a subject, with `None` for each one that cannot be read.
    pub(crate) fn policies(
        &self,
        path: &AttributePath,
        at: usize,
        view: View,
    ) -> Vec<Option<Policy>> {
        let documents = read::values(&self.subjects[at], view, path);
        documents.iter().map(|it| self.policy(it, &mut HashSet::new())).collect()
    }

    /// `seen` holds the data sources whose statements have been taken already.
    fn policy(&self, document: &Value, seen: &mut HashSet<usize>) -> Option<Policy> {
        if let Some(policy) = Policy::parse(document) {
            return Some(policy);
        }
        let origins = text::origins(&text::render(document, &Origins::default())?);
        let sources = origins.iter().filter_map(|origin| self.by_origin.get(origin).copied());
        let mut found = None;
        for at in sources {
            let source = &self.subjects[at];
            if *source.address.resource.type_name != *"aws_iam_policy_document" {
                continue;
            }
            let all = found.get_or_insert(Policy::EMPTY);
            if !seen.insert(at) {
                continue;
            }
            all.merge(rendered(source.config));
            for name in MERGED {
                let path = AttributePath::Own(vec![name.into()]);
                for inner in read::values(source, View::Planned, &path) {
                    all.merge(self.policy(&inner, seen).unwrap_or_else(Policy::unreadable));
                }
            }
        }
        found
    }
}

/// The document that the data source will make of its own `statement` blocks.
fn rendered(config: &Value) -> Policy {
    let config = policy::to_json(config, &Origins::default());
    let mut all = Policy::EMPTY;
    for block in blocks(&config["statement"]) {
        let document = json!({"Version": "2012-10-17", "Statement": statement(block)});
        all.merge(Policy::of_json(document).unwrap_or_else(Policy::unreadable));
    }
    all
}

/// `None` if the block is wholly unknown.
fn statement(block: &Json) -> Option<Map<String, Json>> {
    block.as_object()?;
    let mut statement = Map::from_iter([("Effect".to_owned(), "Allow".into())]);
    for (name, key) in COPIED {
        if !blocks(&block[name]).is_empty() {
            statement.insert(key.into(), block[name].clone());
        }
    }
    for (name, key) in [("principals", "Principal"), ("not_principals", "NotPrincipal")] {
        if !blocks(&block[name]).is_empty() {
            statement.insert(key.into(), principals(blocks(&block[name])));
        }
    }
    for condition in blocks(&block["condition"]) {
        let [test, variable] = ["test", "variable"].map(|it| condition[it].as_str().unwrap_or(""));
        let conditions = statement.entry("Condition").or_insert(Json::Null);
        conditions[test][variable] = condition["values"].clone();
    }
    Some(statement)
}

fn principals(written: &[Json]) -> Json {
    let mut by_type = std::collections::BTreeMap::<&str, Vec<&Json>>::new();
    for block in written {
        // A block that is unknown is one placeholder, which stands for all that it names.
        let identifiers = block.get("identifiers").unwrap_or(block);
        let sort = block["type"].as_str().unwrap_or("AWS");
        by_type.entry(sort).or_default().extend(blocks(identifiers));
    }
    if by_type.contains_key("*") { "*".into() } else { json!(by_type) }
}

/// The elements of a list, or else the value itself if it is set.
fn blocks(json: &Json) -> &[Json] {
    match json {
        Json::Null => &[],
        Json::Array(items) => items,
        other => std::slice::from_ref(other),
    }
}
