//! What rules say about drift that a provider does not notice, such as function code that was
//! edited in the console, and about planned changes that would change nothing.
//!
//! An object's *content* is what its provider uploads and never compares. Its *witness* is an
//! attribute that changes whenever the content does, such as `code_sha256`.

use serde::{Deserialize, Serialize};
use trueup_value::{Path, Str, Value};

use crate::{Ignored, InstanceAddress};

/// An object's witness at a time when it held the declared content. A refresh never changes the
/// baseline, so a witness that differs from it shows drift.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    /// The name of the witness attribute.
    pub attribute: Str,
    /// The value that the witness attribute had.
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
    /// The file's size, inode and times. While they stay the same, the file need not be read again.
    pub stamp: String,
    /// A digest of the file's bytes.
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
    /// The object as the state had it before the refresh, if the refresh found it changed.
    pub recorded: Option<&'a Value>,
    /// The configuration as it is written, before `ignore_changes` is applied.
    pub config: &'a Value,
    pub planned: &'a Value,
    pub ignored: &'a Ignored,
    pub baseline: Option<&'a Baseline>,
}

/// What the user wants done when live content is not the declared one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DriftMode {
    /// Repair the drift if the configuration clearly owns the content. Otherwise offer to repair
    /// it.
    #[default]
    Auto,
    Repair,
    /// Warn of the drift, but neither repair it nor ask about it.
    Warn,
}

/// Whether the user has asked for an object to be repaired, with `-repair` or at the prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RepairRequest {
    #[default]
    None,
    IfDrifted,
    /// The user has asked for a repair, and other objects in the plan show that it is needed.
    Certain,
}

/// What the rules have found in one existing object.
#[derive(Debug, Default)]
pub struct Examination {
    /// A new baseline, because the live content is the declared one.
    pub baseline: Option<Baseline>,
    pub finding: Option<Finding>,
    pub repair: Option<Repair>,
    /// Inputs that an import could not learn. The state takes their configured values without a
    /// provider call.
    pub adopted: Vec<Suppression>,
    /// Attributes that must keep their prior values, so that the live content stays and still
    /// works. The finding names them.
    pub withheld: Vec<Path>,
}

/// How to make a provider write the declared content again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repair {
    Update {
        /// A string attribute. The provider is told that it had another value, so that it sees a
        /// change.
        trigger: Str,
        /// The computed attributes that the update changes, though the provider may not plan that.
        results: Vec<Str>,
    },
    Replace,
}

/// What a create or update does to an object's baseline.
#[derive(Debug, PartialEq, Eq)]
pub enum Upload {
    /// No rule watches this object's content.
    Unwatched,
    /// The call leaves the content alone.
    Nothing,
    /// The call writes the declared content. The engine fills in the witness from the call's
    /// result.
    Content(Baseline),
}

/// A difference between the cloud and the program that a provider's plan does not show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub address: InstanceAddress,
    pub rule: Str,
    pub reason: Str,
    pub kind: FindingKind,
    /// The attribute that shows the difference.
    pub attribute: Str,
    /// A description in whole sentences, with no sensitive value in it.
    pub detail: String,
    /// For an `Addition`, the members that were added.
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
    /// The local file has changed, but no input reflects that, so the provider will not upload it.
    PackageChanged,
    /// There is no baseline, and the live content is not known to be the declared one.
    Unverified,
    /// The remote source of the content, such as an image tag, now refers to something else.
    SourceMoved,
    /// The object has members that the program does not declare.
    Addition,
}

/// What the plan does about a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// The rule makes the plan write the declared content.
    Repaired,
    /// An ordinary change in the plan writes the declared content anyway.
    Overwritten,
    /// The drift is repaired only if the user asks for that.
    Offered,
    /// The drift cannot be repaired, and is only reported.
    Reported,
}

impl Response {
    /// Whether the plan writes the declared content.
    pub fn writes(self) -> bool {
        matches!(self, Self::Repaired | Self::Overwritten)
    }
}

/// A part of an object that keeps its prior value, because a rule proves that the planned one means
/// the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suppression {
    pub address: InstanceAddress,
    pub rule: Str,
    pub reason: Str,
    pub path: Path,
}

/// The parts of a planned change that a rule proves to be no change at all.
#[derive(Debug, Default)]
pub struct Equivalences {
    /// Parts of the configuration. They are suppressed only if the provider, planning with their
    /// prior values, agrees.
    pub inputs: Vec<Suppression>,
    /// Parts that the provider computes. They are suppressed only if nothing else changes.
    pub results: Vec<Suppression>,
}

/// A kind of drift that no plan can detect, and the instances that could have it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unobserved {
    pub rule: Str,
    pub reason: Str,
    pub addresses: Vec<InstanceAddress>,
}

/// What `Rules::review` needs to know about a subject, besides its values.
#[derive(Clone, Copy)]
pub struct ReviewContext<'a> {
    pub ignored: &'a Ignored,
    pub baseline: Option<&'a Baseline>,
}

/// The drift that shows only when several objects are compared.
#[derive(Debug, Default)]
pub struct Review {
    pub findings: Vec<Finding>,
    pub unobserved: Vec<Unobserved>,
    /// For each of these instances, the version of the remote source that it holds or will get. The
    /// engine stores it in the baseline.
    pub sources: Vec<(InstanceAddress, String)>,
}
