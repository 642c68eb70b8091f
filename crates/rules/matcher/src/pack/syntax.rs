//! A pack as it is written. The pages in `docs/custom-rules` explain the
//! keys.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use crate::definitions::Grant;
use crate::rule::ConsumerEvent;
use crate::rule::check::Severity;
use crate::rule::drift::UploadSettings;

pub(super) type Text = Spanned<String>;
pub(super) type List = Spanned<Vec<Text>>;
/// A value whose shape depends on the clouds, and so is decoded after the file has been parsed.
pub(super) type Undecoded = Spanned<toml::Value>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Pack {
    pub format: Option<Spanned<u32>>,
    /// A scope's name gives a list of selectors, and `NAME_pattern` gives a regular expression.
    pub places: BTreeMap<Text, Undecoded>,
    pub kinds: BTreeMap<Text, Kind>,
    pub links: BTreeMap<Text, Link>,
    pub groups: BTreeMap<Text, Vec<Text>>,
    pub grants: BTreeMap<String, Grant>,
    pub quota: Vec<Quota>,
    pub inert: Inert,
    pub order: Vec<Order>,
    pub permissions: Vec<Permissions>,
    pub settings: Vec<Settings>,
    pub check: Vec<Check>,
    pub recovery: Vec<Recovery>,
    pub name_only: Vec<NameOnly>,
    pub same_object: Vec<SameObject>,
    pub lost_on_replace: Vec<LostOnReplace>,
    pub content: Vec<Content>,
    pub equivalent: Vec<Equivalent>,
    pub addition: Vec<Addition>,
    pub source: Vec<Source>,
    pub unobserved: Vec<OfTypes>,
    pub recheck: Vec<OfTypes>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Kind {
    pub scope: Option<Text>,
    pub ignore_case: bool,
    pub patterns: Vec<Text>,
    pub defined_by: Vec<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Link {
    pub from: Text,
    pub to: Text,
    pub through: Vec<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Quota {
    pub id: Option<Text>,
    pub reason: Option<Text>,
    pub r#match: Text,
    pub holders: Vec<Text>,
    pub listed_by: Option<Text>,
    pub count: Option<usize>,
    pub size: Option<usize>,
    pub overhead: Option<usize>,
    pub measured: Option<Vec<Text>>,
    pub refusal: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Inert {
    pub arguments: Vec<Text>,
}

/// Lists of `HOLDER -> DOCUMENT`, by the kind of the holder.
pub(super) type Documents = BTreeMap<Text, Vec<Text>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SettingPair {
    pub r#match: Option<Text>,
    pub owners: Vec<Text>,
    pub parts: List,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "settle must be true, false or a number of seconds up to 3600")]
pub(super) enum Settle {
    ByDefault(bool),
    For(Seconds),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let wait = (0.0..=3600.0).contains(&seconds).then(|| Duration::from_secs_f64(seconds));
        wait.map(Self).ok_or("a wait must be between 0 and 3600 seconds")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Test {
    pub values: List,
    pub used_by: Option<List>,
    pub r#match: Option<Text>,
    pub must: Undecoded,
    pub severity: Option<Severity>,
}

/// Declares the tables that are rules. Each also has an `id` and a `reason`, and no other keys.
/// `#[serde(flatten)]` cannot share those two fields, because it loses spans and unknown keys.
macro_rules! rule_tables {
    ($(struct $name:ident { $($fields:tt)* })*) => {$(
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name { pub id: Text, pub reason: Text, $($fields)* }
    )*};
}

rule_tables! {
    struct Permissions {
        pub identity_policies: Documents,
        #[serde(default)]
        pub resource_policies: Documents,
        #[serde(default)]
        pub trust_policies: Documents,
        #[serde(default)]
        pub attachments: Vec<Text>,
        #[serde(default)]
        pub boundaries: Vec<Text>,
    }

    struct Settings {
        pub pairs: Vec<SettingPair>,
    }

    struct Order {
        pub r#match: Option<Text>,
        pub first: List,
        pub then: List,
        pub on: Option<Vec<ConsumerEvent>>,
        pub settle: Option<Settle>,
        pub as_grants: Option<bool>,
    }

    struct NameOnly {
        pub readers: List,
        pub targets: List,
    }

    struct SameObject {
        pub identities: List,
        #[serde(default)]
        pub across_types: bool,
    }

    struct LostOnReplace {
        pub r#match: Option<Text>,
        pub owners: List,
        pub parts: List,
    }

    struct Recovery {
        pub ids: Option<List>,
        pub labels: Option<List>,
        pub generated: Option<List>,
    }

    struct Check {
        pub summary: Option<String>,
        pub fix: String,
        pub severity: Option<Severity>,
        #[serde(default)]
        pub standing: bool,
        pub test: Vec<Test>,
    }

    struct Content {
        pub witness: List,
        #[serde(default)]
        pub opaque: Vec<Text>,
        #[serde(default)]
        pub confidential: Vec<Text>,
        pub upload: Spanned<UploadSettings>,
    }

    struct Equivalent {
        pub attributes: List,
        pub by: Undecoded,
        pub recurs_in: Option<List>,
    }

    struct Addition {
        pub r#match: Option<Text>,
        pub listed_by: Text,
        pub declared_by: Vec<Text>,
        #[serde(default)]
        pub exclusive: Vec<Text>,
        pub members: Option<Undecoded>,
    }

    struct Source {
        pub r#match: Option<Text>,
        pub users: List,
        pub sources: List,
        pub digest: Option<String>,
        pub version: Option<String>,
        pub modified: Option<String>,
    }

    struct OfTypes {
        pub types: List,
    }
}
