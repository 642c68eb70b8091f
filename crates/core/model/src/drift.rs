//! What rules say of drift that a provider does not plan for, and of changes that change nothing.

use serde::{Deserialize, Serialize};
use trueup_value::{Path, Str, Value};

use crate::{Ignored, InstanceAddress};

/// How an object looked while it held its declared content. A refresh never moves it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    /// The attribute that changes whenever the content does.
    pub attribute: Str,
    /// Its value.
    pub witness: String,
    /// The local file that the content came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<Fingerprint>,
    /// The version of the remote source that the content came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fingerprint {
    /// The file's size, inode and times. While they stay the same, it need not be read.
    pub stamp: String,
    /// A digest of its bytes.
    pub bytes: String,
    /// For an archive, a digest of the files in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<String>,
}

/// An object that exists and will stay, with what its provider plans for it.
#[derive(Clone, Copy)]
pub struct ExistingObject<'a> {
    pub address: &'a InstanceAddress,
    pub prior: &'a Value,
    /// The object as the state had it, if the refresh found it changed.
    pub recorded: Option<&'a Value>,
    /// As it is written, whatever is ignored.
    pub config: &'a Value,
    pub planned: &'a Value,
    pub ignored: &'a Ignored,
    pub baseline: Option<&'a Baseline>,
}

/// What the user wants done when live content is not the declared one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DriftMode {
    /// Repair it if the configuration clearly owns the content, and otherwise offer to.
    #[default]
    Auto,
    Repair,
    /// Neither repair it nor ask about it.
    Warn,
}

/// Whether the user asked for a repair of an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RepairRequest {
    #[default]
    None,
    IfDrifted,
    /// Asked for, and other objects of the plan show that it is needed.
    Certain,
}

#[derive(Debug, Default)]
pub struct Examination {
    /// A new baseline, because the live content is the declared one.
    pub baseline: Option<Baseline>,
    pub finding: Option<Finding>,
    pub repair: Option<Repair>,
    /// Inputs that an import could not learn. They are recorded as configured, with no call.
    pub adopted: Vec<Suppression>,
    /// Attributes that keep their prior values, so that the live content stays and still works.
    /// The finding names them.
    pub withheld: Vec<Path>,
}

/// How to make a provider write the declared content again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repair {
    Update {
        /// A text attribute that the provider is told had another value.
        trigger: Str,
        /// What the update changes, though the provider may not plan it.
        results: Vec<Str>,
    },
    Replace,
}

/// What a create or update does to an object's baseline.
#[derive(Debug, PartialEq, Eq)]
pub enum Upload {
    /// No rule knows.
    Unwatched,
    /// It leaves the content alone.
    Nothing,
    /// It writes the declared content. The witness is to be taken from the result.
    Content(Baseline),
}

/// A difference between the cloud and the program that a provider's plan does not show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub address: InstanceAddress,
    pub rule: Str,
    pub reason: Str,
    pub kind: FindingKind,
    /// The attribute that shows it.
    pub attribute: Str,
    /// Whole sentences, with no sensitive value.
    pub detail: String,
    /// For an addition, what was added.
    pub members: Vec<String>,
    pub response: Response,
    #[serde(default)]
    pub mode: DriftMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// The content was changed in the cloud.
    Edited,
    /// The local file has changed, and no input says so.
    PackageChanged,
    /// There is no baseline, and the live content is not known to be the declared one.
    Unverified,
    /// The remote source that it was made from, such as an image tag, now holds something else.
    SourceMoved,
    /// It holds members that the program does not declare.
    Addition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// The rule makes the plan write the declared content.
    Repaired,
    /// An ordinary change writes it anyway.
    Overwritten,
    /// It is repaired on demand.
    Offered,
    Reported,
}

impl Response {
    /// Whether the plan writes the declared content.
    pub fn writes(self) -> bool {
        matches!(self, Self::Repaired | Self::Overwritten)
    }
}

/// A part of an object that keeps its prior value, since a rule proves the planned one equivalent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suppression {
    pub address: InstanceAddress,
    pub rule: Str,
    pub reason: Str,
    pub path: Path,
}

#[derive(Debug, Default)]
pub struct Equivalences {
    /// Parts of the configuration. The provider confirms them by planning without them.
    pub inputs: Vec<Suppression>,
    /// Parts that the provider computes. They count only if nothing else changes.
    pub results: Vec<Suppression>,
}

/// A kind of drift that no plan can see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unobserved {
    pub rule: Str,
    pub reason: Str,
    pub addresses: Vec<InstanceAddress>,
}

/// What a review needs to know of a subject, besides its values.
#[derive(Clone, Copy)]
pub struct ReviewContext<'a> {
    pub ignored: &'a Ignored,
    pub baseline: Option<&'a Baseline>,
}

/// What only shows when several objects are seen together.
#[derive(Debug, Default)]
pub struct Review {
    pub findings: Vec<Finding>,
    pub unobserved: Vec<Unobserved>,
    /// For the baselines of these objects, the version of the source that they hold or will get.
    pub sources: Vec<(InstanceAddress, String)>,
}
