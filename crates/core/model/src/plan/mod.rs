//! A plan as plain data: its changes, and the graph of the steps that make them.
//!
//! A [`Plan`] can be shown, saved and applied later. This module does not know how a plan is made
//! or applied.

mod change;
mod graph;
mod order;

use crate::cause::{self, Explanation};
use crate::invocation::PlannedInvocation;
use crate::rules::Purpose;
use crate::state::{State, abridged};
use crate::{Action, CheckResult, InstanceAddress, Mode, ObjectAddress, ProviderAddress};
use serde::{Deserialize, Serialize};
use trueup_value::Path;

pub use crate::drift::{Finding, FindingKind, Response, Suppression, Unobserved};
pub use change::{Adjustments, Change, Drift, LeftOut, OutputChange};
pub use graph::{Edge, EdgeCause, Node, Operation, Step};
pub use order::{Cut, Dropped, Inferred, OrderChanges, OrderedStep, Widened};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub mode: Mode,
    /// Sorted by address. It also holds the unchanged instances, and the data sources that have
    /// been read.
    pub changes: Vec<Change>,
    /// The objects that the refresh found to differ from the state, sorted by address.
    pub drift: Vec<Drift>,
    /// The attributes that expressions refer to.
    pub relevant: Vec<(InstanceAddress, Path)>,
    /// Sorted by name. It also holds the unchanged outputs.
    pub outputs: Vec<OutputChange>,
    pub checks: Vec<CheckResult>,
    /// The state after moves, upgrades and the refresh. The apply starts by recording it.
    pub prior: State,
    /// The data sources in `prior` that a destroy drops without a step of their own.
    pub discarded: Vec<InstanceAddress>,
    /// The ephemeral instances that the apply may open. The plan keeps nothing else about them.
    pub ephemeral: Vec<(InstanceAddress, ProviderAddress)>,
    /// The actions that the apply invokes, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invocations: Vec<PlannedInvocation>,
    pub graph: Vec<Node>,
    /// If the program has narrowed the apply, the names of the values that it evaluates there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluated: Option<Vec<String>>,
    pub order: OrderChanges,
    /// The drift that rules found and providers do not show, whether it is repaired or not, sorted
    /// by address.
    pub findings: Vec<Finding>,
    /// The changes that providers planned and rules proved needless, sorted by address.
    pub suppressed: Vec<Suppression>,
    /// The kinds of drift that these objects could have, and that no plan can detect.
    pub unobserved: Vec<Unobserved>,
    /// What the rules' checks found.
    pub inspection: crate::Inspection,
    /// What waits for a later round, and why.
    pub waiting: Vec<crate::Waiting>,
    /// The values that were assumed for unknown provider settings. The apply has to confirm them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<crate::Assumption>,
    /// The replacements that this round calls for and a later one makes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub postponed: Vec<crate::Postponed>,
    /// The features that these instances' provisioners need and trueup lacks. Such a plan can be
    /// shown, but not applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsupported: Vec<(InstanceAddress, String)>,
    /// How long to wait after the apply for this round's grants to propagate, because the next
    /// round will not wait for them.
    #[serde(rename = "handover")]
    pub propagation_wait: std::time::Duration,
    /// Why each change is made, sorted by address. It also explains the unchanged instances that
    /// cause changes in others.
    pub causes: Vec<Explanation>,
    /// The plan was made with `-rules=off`, so it is shown exactly as OpenTofu would show it.
    #[serde(rename = "is_plain")]
    pub without_rules: bool,
    /// Planning failed. The changes are those found until then, and cannot be applied.
    pub errored: bool,
}

impl Plan {
    /// Fills in the lists of dependencies in a plan that an earlier release saved.
    pub fn fill_in_dependencies(&mut self) {
        self.prior.fill_in_dependencies();
        if self.changes.iter().any(|it| abridged::is_abridged(&it.dependencies)) {
            let changes = self.changes.iter_mut();
            let lists = changes.map(|it| (it.address.instance.block(), &mut it.dependencies));
            abridged::fill_in(lists.collect());
        }
    }

    /// Roughly how many bytes the objects and outputs take in the state after the apply, as far as
    /// they are known.
    pub fn stored_size(&self) -> u64 {
        let objects = self.changes.iter().filter(|it| !it.after.value.is_null());
        let lists = objects.clone().flat_map(|it| &*it.dependencies);
        let values = objects.map(|it| &it.after.value);
        let values = values.chain(self.outputs.iter().map(|it| &it.after));
        let extent: trueup_value::Extent = values.map(|it| it.extent()).sum();
        let listed: usize = lists.map(|it| it.as_str().len() + "\"\",".len()).sum();
        extent.text_bytes.saturating_add(extent.values).saturating_add(listed) as u64
    }

    pub fn change(&self, address: &ObjectAddress) -> Option<&Change> {
        let found = self.changes.binary_search_by(|it| it.address.cmp(address));
        found.ok().map(|at| &self.changes[at])
    }

    pub fn causes_of(&self, address: &ObjectAddress) -> &[cause::Cause] {
        let found = self.causes.binary_search_by(|it| it.address.cmp(address));
        found.map_or(&[], |at| &self.causes[at].causes)
    }

    /// The change and step of a node in the graph. Returns `None` for a barrier, for an invocation,
    /// and for a node that was added during the apply.
    pub fn step(&self, node: usize) -> Option<(&Change, Step)> {
        self.graph.get(node)?.operation.map(|it| (&self.changes[it.change], it.step))
    }

    /// The invocation that a node of the graph makes, if it makes one.
    pub fn invocation(&self, node: usize) -> Option<&PlannedInvocation> {
        self.invocations.get(self.graph.get(node)?.invocation?)
    }

    /// The invocations that are made on behalf of an instance, in their order.
    pub fn invocations_of(&self, caller: &InstanceAddress) -> &[PlannedInvocation] {
        let (all, caller) = (&self.invocations, Some(caller));
        let start = all.partition_point(|it| it.invocation.caller.as_ref() < caller);
        &all[start..all.partition_point(|it| it.invocation.caller.as_ref() <= caller)]
    }

    /// The order that an edge belongs to, if a rule inferred it.
    pub fn inferred(&self, edge: &Edge) -> Option<&Inferred> {
        if let EdgeCause::Inferred(at) = edge.cause { self.order.inferred.get(at) } else { None }
    }

    pub fn purpose_of(&self, edge: &Edge) -> Option<Purpose> {
        self.inferred(edge).map(|it| it.purpose)
    }

    /// Whether there is anything to approve, which `-detailed-exitcode` reports as 2.
    pub fn has_changes(&self) -> bool {
        self.changes.iter().any(|it| it.is_notable() || it.action == Action::Read)
            || !self.waiting.is_empty()
            || !self.invocations.is_empty()
            || self.outputs.iter().any(|output| output.action != Action::NoOp)
            || (self.mode == Mode::RefreshOnly && !self.drift.is_empty())
    }
}
