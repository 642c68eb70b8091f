//! How the state remembers a replacement that one round calls for and a later round makes.
//!
//! The object is tainted, so that OpenTofu would replace it too. A memo beside the taint says why
//! it is to be replaced, and that it is intact. If the memo is lost, an ordinary taint remains.

use std::sync::Arc;

use trueup_model::Reason;
use trueup_model::provider::Json;
use trueup_model::state::Object;

const MEMOS: [(Reason, &str); 2] = [
    (Reason::ReplaceByTriggers, r#"{"postponed":"replace_by_triggers"}"#),
    (Reason::ReplaceByRequest, r#"{"postponed":"replace_by_request"}"#),
];

/// Why the object is to be replaced, if it is marked.
pub(crate) fn reason(object: &Object) -> Option<Reason> {
    let memo = object.memo.as_ref().filter(|_| object.tainted)?;
    MEMOS.iter().find(|(_, text)| *text == memo.text()).map(|(reason, _)| *reason)
}

/// Marks an object for replacement. Does nothing if the object is tainted already, or if the reason
/// is one that every plan finds by itself.
pub(crate) fn mark(object: &mut Arc<Object>, reason: Reason) {
    if let Some((_, text)) = MEMOS.iter().find(|(it, _)| *it == reason && !object.tainted) {
        let object = Arc::make_mut(object);
        (object.tainted, object.memo) = (true, Json::new((*text).into()).ok());
    }
}

/// Removes the mark, and returns its reason.
pub(crate) fn unmark(object: &mut Arc<Object>) -> Option<Reason> {
    let reason = reason(object)?;
    let object = Arc::make_mut(object);
    (object.tainted, object.memo) = (false, None);
    Some(reason)
}
