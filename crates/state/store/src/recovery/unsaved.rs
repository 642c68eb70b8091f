//! Describes what a journal holds and the state lacks, for a journal that cannot be replayed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use trueup_model::Action;
use trueup_model::provider::StoredAttributes;
use trueup_model::state::{Edit, Object, Record, State};

/// Returns a line for each object that is not in `state` as the records leave it, and for each
/// create that they leave in flight.
pub(super) fn unsaved<'a>(records: impl Iterator<Item = &'a Record>, state: &State) -> Vec<String> {
    let (mut results, mut creating) = (BTreeMap::new(), BTreeSet::new());
    for edit in records.flatten() {
        match edit {
            Edit::Begin { address, action: Action::Create, .. } => _ = creating.insert(address),
            Edit::End { address } => _ = creating.remove(address),
            Edit::Put { address, object, .. } => _ = results.insert(address, Some(object)),
            Edit::Remove { address } => _ = results.insert(address, None),
            Edit::Begin { .. } | Edit::Outputs(_) | Edit::Checks(_) => {}
        }
    }
    let mut lines = BTreeMap::new();
    for (address, result) in results {
        let line = match (result, state.object(address)) {
            (None, None) => continue,
            (Some(ours), Some(stored)) if same_attributes(ours, stored) => continue,
            (None, Some(_)) => format!("{address}, which was destroyed"),
            (Some(ours), _) => match shown_id(ours) {
                Some(id) => format!("{address}, with the id {id:?}"),
                None => address.to_string(),
            },
        };
        lines.insert(address, line);
    }
    for address in creating.into_iter().filter(|it| state.call(it).is_none()) {
        lines.insert(address, format!("{address}, whose create may have left an orphan"));
    }
    lines.into_values().collect()
}

/// Compares attributes by value, since another program may have formatted the same JSON
/// differently.
fn same_attributes(a: &Object, b: &Object) -> bool {
    a.stored.attributes == b.stored.attributes
        || attributes(a).is_some_and(|a| Some(a) == attributes(b))
}

/// Providers often build an id from an input, so it is shown only if nothing is sensitive.
fn shown_id(object: &Object) -> Option<String> {
    let attributes = attributes(object).filter(|_| object.sensitive.is_empty())?;
    attributes.get("id")?.as_str().map(Into::into)
}

fn attributes(object: &Object) -> Option<Value> {
    let StoredAttributes::Json(json) = &object.stored.attributes else { return None };
    trueup_value::json::parse(json.text()).ok()
}
