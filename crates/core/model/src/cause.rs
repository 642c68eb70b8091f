//! Why a plan holds a change. None of this holds a value, so none of it is secret.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueup_value::{Path, Str};

use crate::{BlockAddress, InstanceAddress, InstanceKey, Location, ObjectAddress};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub address: ObjectAddress,
    /// Never empty. Those that force a replacement come before the other attributes.
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cause {
    pub kind: CauseKind,
    /// Empty for the object as a whole. It never enters a sensitive value.
    pub path: Path,
    pub forces_replacement: bool,
    /// The first few of the things that it follows from.
    pub upstream: Vec<Upstream>,
    pub has_more: bool,
    /// The rule, function or dependency behind it.
    pub culprit: Option<Str>,
    pub location: Option<Location>,
    /// The named values through which the attribute gets its value.
    pub trail: Arc<[Waypoint]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    New,
    Removed,
    /// The plan destroys everything.
    Destroy,
    /// An earlier replacement left the object behind.
    Deposed,
    Moved,
    /// With a path: there, the object differs from the program.
    Imported,
    Tainted,
    /// The user asked for a replacement.
    Requested,
    /// The program asks for a replacement whenever something upstream changes.
    Triggered,
    /// A data source waits for changes that it depends on.
    Deferred,
    /// A data source is read again for a check.
    Check,
    Repair,
    Edit,
    /// With no path: the object is gone.
    Drift,
    Upstream,
    /// The program makes a new value in every run.
    Volatile,
    /// A data source gives another result for the same arguments.
    Reread,
    /// The last apply asked for the same value, and the provider recorded another.
    Unmet,
    /// The provider plans a value that the program does not ask for.
    Provider,
    /// Only whether the value is sensitive changes.
    Sensitivity,
    /// Another resource owns the same setting.
    Contested,
}

impl CauseKind {
    /// Whether a change that has this cause straight after its own apply will have it for ever.
    pub fn recurs(self) -> bool {
        matches!(
            self,
            Self::Volatile
                | Self::Unmet
                | Self::Provider
                | Self::Drift
                | Self::Contested
                | Self::Repair
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upstream {
    pub address: InstanceAddress,
    /// Empty if the attribute cannot be told.
    pub path: Path,
}

/// A named place in a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waypoint {
    pub name: Str,
    pub location: Option<Location>,
}

/// What the text of a program says of where a value may come from.
#[derive(Debug, Default)]
pub struct Provenance {
    pub trail: Arc<[Waypoint]>,
    /// Of a block that is not among these, anything may be read.
    pub reads: Vec<Read>,
    /// A call whose result is not known until apply.
    pub unknown_call: Option<Waypoint>,
    /// A call whose result is known, and new in every plan.
    pub changing_call: Option<Waypoint>,
}

#[derive(Clone, Debug)]
pub struct Read {
    pub block: BlockAddress,
    /// `None` for any instance.
    pub key: Option<InstanceKey>,
    pub path: Path,
}

/// A dependency that is not a flow of values, and the blocks that it is on.
#[derive(Debug)]
pub struct Link {
    pub waypoint: Waypoint,
    pub targets: Vec<Read>,
}

impl Cause {
    pub fn new(kind: CauseKind, path: Path) -> Self {
        Self {
            kind,
            path,
            forces_replacement: false,
            upstream: Vec::new(),
            has_more: false,
            culprit: None,
            location: None,
            trail: Arc::default(),
        }
    }

    pub fn blaming(self, culprit: &Waypoint) -> Self {
        let location = culprit.location.clone().or(self.location);
        Self { culprit: Some(culprit.name.clone()), location, ..self }
    }
}
