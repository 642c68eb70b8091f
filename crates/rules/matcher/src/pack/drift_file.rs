//! Rules about drift as they are written. `docs/drift.md` explains each field.

use serde::Deserialize;
use toml::Spanned;

use super::drift::{Members, Operator, Terms};
use super::file::Text;

pub(super) type List = Spanned<Vec<Text>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Content {
    pub id: Text,
    pub reason: Text,
    pub witness: List,
    #[serde(default)]
    pub opaque: Vec<Text>,
    #[serde(default)]
    pub confidential: Vec<Text>,
    #[serde(rename = "upload")]
    pub terms: Spanned<Terms>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Equivalent {
    pub id: Text,
    pub reason: Text,
    pub attributes: List,
    pub by: Operator,
    pub recurs_in: Option<List>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Addition {
    pub id: Text,
    pub reason: Text,
    #[serde(rename = "match")]
    pub kind: Option<Text>,
    pub listed_by: Text,
    pub declared_by: Vec<Text>,
    #[serde(default)]
    pub exclusive: Vec<Text>,
    #[serde(default)]
    pub members: Members,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Source {
    pub id: Text,
    pub reason: Text,
    #[serde(rename = "match")]
    pub kind: Option<Text>,
    pub users: List,
    pub sources: List,
    pub digest: Option<String>,
    pub version: Option<String>,
    pub modified: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OfTypes {
    pub id: Text,
    pub reason: Text,
    pub types: List,
}
