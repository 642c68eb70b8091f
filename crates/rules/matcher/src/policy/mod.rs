//! Access policies in any cloud's grammar.
//!
//! The matcher holds a [`Policy`] as a list of statements that it cannot read. A cloud's
//! [`PolicyDialect`] reads them, and reports each change as a [`PolicyDiff`], from which the
//! matcher works out a safe order.

mod access;

use serde_json::{Map, Value as Json};
use trueup_model::rules::RuleSubject;
use trueup_value::{Origin, Value};

use crate::placeholder;
pub(crate) use access::AccessIndex;
pub use access::{Access, PolicyDiff};

/// The number of characters that an unknown part is assumed to have. Few identifiers are longer.
pub(crate) const UNKNOWN_SIZE: usize = 128;

/// One statement, binding or rule of a policy. Its unknown parts are [`placeholder`]s.
pub type Statement = Map<String, Json>;

/// Returns the resource of the plan that has the given origin.
pub type SubjectLookup<'a> = &'a dyn Fn(Origin) -> Option<&'a RuleSubject<'a>>;

/// A policy with no statements allows and denies nothing.
#[derive(Clone, Default)]
pub struct Policy {
    /// The version of the grammar, if the document states one.
    pub version: Option<Json>,
    pub statements: Vec<Statement>,
}

/// The grammar and the meaning of one cloud's policy documents.
pub trait PolicyDialect: Sync {
    /// Returns `None` if the document is malformed, or if too little of it is known.
    fn parse(&self, document: &Value) -> Option<Policy>;

    /// Works out an unknown document from the arguments of the data source that will render it.
    fn predict(&self, _document: &Value, _subjects: SubjectLookup<'_>) -> Option<Policy> {
        None
    }

    /// A stand-in for a policy whose text is not available. It should allow everything.
    fn unreadable(&self) -> Policy;

    fn compare(&self, old: &Policy, new: &Policy) -> PolicyDiff;

    /// Whether two known documents mean the same, whatever their order and spelling.
    fn are_equivalent(&self, old: &str, new: &str) -> bool;

    /// A policy that allows exactly what either one allows. If there is none, the error is a clause
    /// that says why, such as "it has a Deny statement".
    fn union(&self, old: Policy, new: Policy) -> Result<Policy, &'static str>;

    /// The document that would be sent to the cloud for this policy.
    fn to_json(&self, policy: Policy) -> Json;

    /// The principals that the policy allows something.
    fn allowed_principals(&self, policy: &Policy) -> Vec<String>;

    /// Whether a statement may apply to a principal for which `is_wanted` holds.
    fn may_apply_to(&self, statement: &Statement, is_wanted: &dyn Fn(&str) -> bool) -> bool;

    /// Whether a statement applies only to the cloud's own services, and so to no role or user.
    fn is_only_for_services(&self, statement: &Statement) -> bool;

    /// The part of an action pattern that names its service.
    fn service<'a>(&self, action: &'a str) -> &'a str;
}

impl Policy {
    pub const EMPTY: Self = Self { version: None, statements: Vec::new() };

    /// Adds the statements of another policy.
    pub fn merge(&mut self, other: Policy) {
        self.statements.extend(other.statements);
    }
}

/// The size of a document as quotas count it, which is its characters other than white space.
pub(crate) fn size(document: &Json) -> usize {
    let text = placeholder::fill_json(&document.to_string(), &"x".repeat(UNKNOWN_SIZE));
    text.chars().filter(|c| !c.is_whitespace()).count()
}

/// The interim document, which allows what the old and the new one allow. If there is none with at
/// most `limit` characters, the error is a clause that says why.
pub(crate) fn interim_document(
    dialect: Option<&dyn PolicyDialect>,
    documents: [Option<Value>; 2],
    limit: usize,
) -> Result<Json, &'static str> {
    let [old, new] = documents.map(|document| dialect?.parse(&document?));
    let (dialect, (old, new)) = dialect.zip(old.zip(new)).ok_or("it cannot be parsed")?;
    let union = dialect.to_json(dialect.union(old, new)?);
    if size(&union) > limit { Err("the two together would be too large") } else { Ok(union) }
}
