//! A pack as it is written.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::drift_file;

pub(super) type Text = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PackFile {
    pub format: Option<Spanned<u32>>,
    pub places: Places,
    pub kinds: BTreeMap<Text, Kind>,
    pub links: BTreeMap<Text, Link>,
    pub groups: BTreeMap<Text, Vec<Text>>,
    pub grants: BTreeMap<Text, Grant>,
    pub quota: Vec<Quota>,
    pub inert: Inert,
    pub order: Vec<Order>,
    pub permissions: Vec<Permissions>,
    pub settings: Vec<Settings>,
    pub check: Vec<super::load::checks::WrittenCheck>,
    pub recovery: Vec<Recovery>,
    pub name_only: Vec<NameOnly>,
    pub same_object: Vec<SameObject>,
    pub lost_on_replace: Vec<LostOnReplace>,
    pub content: Vec<drift_file::Content>,
    pub equivalent: Vec<drift_file::Equivalent>,
    pub addition: Vec<drift_file::Addition>,
    pub source: Vec<drift_file::Source>,
    pub unobserved: Vec<drift_file::OfTypes>,
    pub recheck: Vec<drift_file::OfTypes>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Places {
    pub account: Vec<Text>,
    pub account_pattern: Option<Text>,
    pub region: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Kind {
    pub scope: Scope,
    pub ignore_case: bool,
    pub patterns: Vec<Text>,
    pub defined_by: Vec<Text>,
}

/// Where a name is unique.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scope {
    #[default]
    Global,
    Account,
    /// In one region of one account.
    Region,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Link {
    pub from: Text,
    pub to: Text,
    pub through: Vec<Text>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Grant {
    /// The attribute that holds a policy document.
    pub document: Option<String>,
    /// Attributes whose elements each give something.
    pub members: Vec<String>,
    /// It removes whatever it does not list, and deleting it changes nothing.
    pub exclusive: Option<Exclusive>,
    /// An interim document may be written, if it has at most this many characters.
    pub widen_up_to: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Exclusive {
    OnlyRemoves,
    AlsoAdds,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Quota {
    pub id: Option<Text>,
    pub reason: Option<Text>,
    #[serde(rename = "match")]
    pub kind: Text,
    pub holders: Vec<Text>,
    pub listed_by: Option<Text>,
    pub count: Option<usize>,
    pub size: Option<usize>,
    #[serde(default)]
    pub overhead: usize,
    #[serde(default)]
    pub measured: Vec<Text>,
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
pub(super) struct Permissions {
    pub id: Text,
    pub reason: Text,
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    pub id: Text,
    pub reason: Text,
    pub pairs: Vec<SettingPair>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SettingPair {
    #[serde(rename = "match")]
    pub kind: Option<Text>,
    pub owners: Vec<Text>,
    pub parts: Spanned<Vec<Text>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Order {
    pub id: Text,
    pub reason: Text,
    #[serde(rename = "match")]
    pub kind: Option<Text>,
    pub first: Spanned<Vec<Text>>,
    pub then: Spanned<Vec<Text>>,
    pub on: Option<Vec<Occasion>>,
    pub settle: Option<Settle>,
    pub as_grants: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Occasion {
    Create,
    Update,
    Destroy,
    /// The consumer is updated to stop using something that is being removed.
    Release,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "settle must be true, false or a number of seconds up to 3600")]
pub(crate) enum Settle {
    ByDefault(bool),
    For(Seconds),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let is_sane = (0.0..=3600.0).contains(&seconds);
        let wait = is_sane.then(|| Self(Duration::from_secs_f64(seconds)));
        wait.ok_or("a wait must be between 0 and 3600 seconds")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NameOnly {
    pub id: Text,
    pub reason: Text,
    pub readers: Spanned<Vec<Text>>,
    pub targets: Spanned<Vec<Text>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SameObject {
    pub id: Text,
    pub reason: Text,
    pub identities: Spanned<Vec<Text>>,
    #[serde(default)]
    pub across_types: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LostOnReplace {
    pub id: Text,
    pub reason: Text,
    #[serde(rename = "match")]
    pub kind: Option<Text>,
    pub owners: Spanned<Vec<Text>>,
    pub parts: Spanned<Vec<Text>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Recovery {
    pub id: Text,
    pub reason: Text,
    pub ids: Option<drift_file::List>,
    pub labels: Option<drift_file::List>,
    pub generated: Option<drift_file::List>,
}
