//! Rules about drift and phantom changes in their loaded form. `docs/custom-rules/drift-rules.md`
//! explains the fields.

use serde::Deserialize;
use trueup_value::Value;

use crate::package::Digest;
use crate::selector::Selector;

/// Says whether an old and a new document mean the same. It also gets the resource's prior value.
pub(crate) type DocumentEquivalence = fn(&str, &str, &Value) -> bool;

/// Turns one member of an object's list into texts that are equal for equal members, however a
/// resource groups and spells them. It also gets the name of the object.
pub(crate) type MemberNormalizer = fn(&Value, &str) -> Vec<String>;

pub(crate) enum DriftRule {
    Content(ContentRule),
    /// `recurs_in` holds the attributes for which an audit warns of a change in every plan.
    Equivalent {
        attributes: Vec<Selector>,
        by: Equivalence,
        recurs_in: Vec<Selector>,
    },
    Addition(AdditionRule),
    Source(SourceRule),
    /// These resources can drift in a way that no plan can see.
    Unobserved(Vec<Selector>),
    /// A replacement of these resources is skipped if its unknown inputs turn out unchanged.
    Recheck(Vec<Selector>),
}

/// Describes content, such as a function's code, that a provider uploads but never compares.
pub(crate) struct ContentRule {
    /// A witness is an attribute that changes whenever the live content does.
    pub witnesses: Vec<Selector>,
    /// The objects whose witness is not a digest of their content.
    pub opaque: Vec<Selector>,
    /// The objects that reveal no digest of their content. The state must not keep one either.
    pub confidential: Vec<Selector>,
    pub upload: UploadSettings,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct UploadSettings {
    /// The arguments that say what the content is. A repair works through the first that is set.
    pub inputs: Vec<String>,
    /// The arguments that only tell the provider that the content has changed.
    pub hashes: Vec<String>,
    /// Other arguments whose change makes the provider upload.
    pub also_on: Vec<String>,
    /// The attributes that an upload changes, besides the witness.
    pub results: Vec<String>,
    /// The attribute that holds the size of the live content in bytes.
    pub size: Option<String>,
    /// The arguments that must suit the content. An import does not change them without an upload.
    pub settings: Vec<String>,
    /// The input that is the path of a local file.
    pub file: Option<String>,
    /// The local file must be a zip archive.
    pub zip: bool,
    /// The input that holds the content itself.
    pub text: Option<String>,
    /// The algorithm with which the cloud computes the witness from the content.
    pub digest: Option<Digest>,
    /// A text that the witness holds while the content is the declared one. With a label, no
    /// baseline is needed.
    pub label: Option<String>,
    pub repair: AutoRepair,
    /// The first plan after an import uploads only if one of `settings` changes.
    pub adopt: bool,
    /// A repair must replace the object, because an existing one cannot be given new content.
    pub replace: bool,
}

impl UploadSettings {
    /// The arguments that declare the content.
    pub(crate) fn declaring(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain(&self.hashes)
    }
}

/// When drift is repaired in the drift mode `auto`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AutoRepair {
    Always,
    /// Only if a configured hash pins the content, and the declared package is not a stub.
    Pinned,
    #[default]
    OnDemand,
}

/// A way to prove that a configured value means the same as the recorded one.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Equivalence {
    /// An empty block is the same as no block.
    EmptyBlock,
    /// The cloud fills in this value if none is given.
    Default(String),
    /// The map includes the keys of this other map, some of which are in `ignore_changes`.
    IgnoredKeysOf(String),
    /// The cloud's policy dialect finds the two documents equivalent.
    Policy,
    /// The zip archive was built again from the same files.
    Zip,
    #[serde(skip)]
    OfCloud(DocumentEquivalence),
}

/// Describes an object that lists its members, of which the configuration may declare only some.
pub(crate) struct AdditionRule {
    pub kind: String,
    pub listed_by: MemberList,
    pub declared_by: Vec<MemberList>,
    /// The resources that remove every member which they do not declare.
    pub exclusive: Vec<Selector>,
    pub members: MemberFormat,
}

pub(crate) struct MemberList {
    /// This reads the object that the members belong to.
    pub holder: Selector,
    /// The path to the members. If it is empty, the resource itself is a member.
    pub members: Vec<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MemberFormat {
    Names,
    #[serde(skip)]
    OfCloud(MemberNormalizer),
}

/// Describes content that was copied once from a remote source, such as an image tag, which can
/// change while its name stays the same.
pub(crate) struct SourceRule {
    pub kind: String,
    pub users: Vec<Selector>,
    pub sources: Vec<Selector>,
    /// The source's attribute that holds a SHA-256 of its content.
    pub digest: Option<String>,
    /// The source's attribute that changes whenever its content does.
    pub version: Option<String>,
    /// The attribute, in both the user and the source, that holds the time of the last change.
    pub modified: Option<String>,
}
