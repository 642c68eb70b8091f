//! A plan as plain data: changes and their graph of operations.
//!
//! A [`Plan`] can be shown, saved and applied later, and applying it adds no decisions. This module
//! does not know how a plan is made or run.

mod change;
mod graph;
mod order;

use crate::cause::{self, Explanation};
use crate::rules::Purpose;
use crate::state::State;
use crate::{Action, CheckResult, InstanceAddress, Mode, ObjectAddress, ProviderAddress};
use serde::{Deserialize, Serialize};
use trueup_value::Path;

pub use crate::drift::{Finding, FindingKind, Response, Suppression, Unobserved};
pub use change::{Adjustments, Change, Drift, OutputChange};
pub use graph::{Edge, EdgeCause, Node, Operation, Step};
pub use order::{Cut, Dropped, Inferred, OrderChanges, OrderedStep, Widened};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub mode: Mode,
    /// By address. It holds unchanged instances too, and data sources that were read already.
    pub changes: Vec<Change>,
    /// What the refresh found to differ from the state, by address.
    pub drift: Vec<Drift>,
    /// The attributes that expressions refer to.
    pub relevant: Vec<(InstanceAddress, Path)>,
    /// By name, unchanged ones included.
    pub outputs: Vec<OutputChange>,
    pub checks: Vec<CheckResult>,
    /// The state after moves, upgrades and the refresh. Apply starts by recording it.
    pub prior: State,
    /// The data sources in `prior` that a destroy drops without a step of their own.
    pub discarded: Vec<InstanceAddress>,
    /// The ephemeral instances that apply may open. Nothing else is kept of them.
    pub ephemeral: Vec<(InstanceAddress, ProviderAddress)>,
    pub graph: Vec<Node>,
    pub order: OrderChanges,
    /// The drift that rules found and providers do not show, repaired or not, by address.
    pub findings: Vec<Finding>,
    /// What providers planned and rules proved needless, by address.
    pub suppressed: Vec<Suppression>,
    /// The kinds of drift in these objects that no plan can see.
    pub unobserved: Vec<Unobserved>,
    /// What the rules' checks found.
    pub inspection: crate::Inspection,
    /// What waits for a later round, and why.
    pub waiting: Vec<crate::Waiting>,
    /// The provider settings that were not known, which the apply has to confirm.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<crate::Assumption>,
    /// The replacements that this round calls for and a later one makes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub postponed: Vec<crate::Postponed>,
    /// How long this round's changes need to take effect before the next may use them.
    #[serde(rename = "handover")]
    pub propagation_wait: std::time::Duration,
    /// Why each change is made, by address. It also covers what only passes a change on.
    pub causes: Vec<Explanation>,
    /// It was made with no rules, so its text is OpenTofu's.
    #[serde(rename = "is_plain")]
    pub without_rules: bool,
    /// Planning failed. The changes are those found until then, and cannot be applied.
    pub errored: bool,
}

impl Plan {
    pub fn change(&self, address: &ObjectAddress) -> Option<&Change> {
        let found = self.changes.binary_search_by(|it| it.address.cmp(address));
        found.ok().map(|at| &self.changes[at])
    }

    pub fn causes_of(&self, address: &ObjectAddress) -> &[cause::Cause] {
        let found = self.causes.binary_search_by(|it| it.address.cmp(address));
        found.map_or(&[], |at| &self.causes[at].causes)
    }

    /// What an edge is for, if a rule inferred it.
    pub fn purpose_of(&self, edge: &Edge) -> Option<Purpose> {
        match edge.cause {
            EdgeCause::Inferred(at) => Some(self.order.inferred.get(at)?.purpose),
            _ => None,
        }
    }

    /// Whether there is anything to approve, which `-detailed-exitcode` reports as 2.
    pub fn has_changes(&self) -> bool {
        self.changes.iter().any(|it| it.is_notable() || it.action == Action::Read)
            || !self.waiting.is_empty()
            || self.outputs.iter().any(|output| output.action != Action::NoOp)
            || (self.mode == Mode::RefreshOnly && !self.drift.is_empty())
    }
}
