//! Explanations of why a plan holds each change. They contain no values, so they are never secret.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueup_value::{Path, Str};

use crate::{BlockAddress, InstanceAddress, InstanceKey, Location, ObjectAddress};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub address: ObjectAddress,
    /// Never empty. Among the causes that concern attributes, those that force a replacement come
    /// first.
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cause {
    pub kind: CauseKind,
    /// The attribute concerned, or the empty path for the object as a whole. It never enters a
    /// sensitive value.
    pub path: Path,
    pub forces_replacement: bool,
    /// The first few of the changes in other instances that lead to this one.
    pub upstream: Vec<Upstream>,
    /// There are more upstream changes than those listed.
    pub has_more: bool,
    /// The name of the rule, function or dependency that is responsible.
    pub culprit: Option<Str>,
    pub location: Option<Location>,
    /// The variables, locals and outputs through which the attribute gets its value.
    pub trail: Arc<[Waypoint]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    New,
    Removed,
    /// The plan destroys everything.
    Destroy,
    /// The object is deposed: an earlier replacement left it behind.
    Deposed,
    Moved,
    /// The object is imported. With a path, it differs from the configuration there.
    Imported,
    Tainted,
    /// The user asked for a replacement.
    Requested,
    /// `replace_triggered_by` names something that changes.
    Triggered,
    /// A data source waits for changes that it depends on.
    Deferred,
    /// A data source is read again for a `check` block.
    Check,
    /// A rule repairs drift that the provider does not see.
    Repair,
    /// The configuration has changed.
    Edit,
    /// The object was changed outside trueup. With no path, it no longer exists.
    Drift,
    /// The value is computed from another instance that changes.
    Upstream,
    /// The program computes a new value in every run, as with `timestamp()`.
    Volatile,
    /// A data source gives another result for the same arguments.
    Reread,
    /// The last apply asked for the same value, and the provider recorded another.
    Unmet,
    /// The provider plans a value that the program does not ask for.
    Provider,
    /// Only whether the value is sensitive changes.
    Sensitivity,
    /// Another resource manages the same setting, and the two overwrite each other.
    Contested,
}

impl CauseKind {
    /// Whether a change that has this cause straight after its own apply will come back in every
    /// plan.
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
    /// The attribute that changes, or the empty path if that is not known.
    pub path: Path,
}

/// Something with a name in a program's source, such as a local value or a function call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waypoint {
    pub name: Str,
    pub location: Option<Location>,
}

/// What a program's source text says about where a value may come from.
#[derive(Debug, Default)]
pub struct Provenance {
    pub trail: Arc<[Waypoint]>,
    /// The attributes that the value refers to. If it depends on a block that is not listed, it may
    /// read any attribute of that block.
    pub reads: Vec<Read>,
    /// A function call whose result is not known until the apply, such as `timestamp()`.
    pub unknown_call: Option<Waypoint>,
    /// A function call whose result is known but differs in every plan, such as `plantimestamp()`.
    pub changing_call: Option<Waypoint>,
}

/// A reference to an attribute of a block's instances.
#[derive(Clone, Debug)]
pub struct Read {
    pub block: BlockAddress,
    /// `None` if any instance may be meant.
    pub key: Option<InstanceKey>,
    pub path: Path,
}

/// A dependency along which no value flows, such as `depends_on` or `replace_triggered_by`, and
/// what it names.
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

    /// Names `culprit` as responsible, and uses its location if it has one.
    pub fn blaming(self, culprit: &Waypoint) -> Self {
        let location = culprit.location.clone().or(self.location);
        Self { culprit: Some(culprit.name.clone()), location, ..self }
    }
}
