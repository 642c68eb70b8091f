//! Works out why each change is in the plan, for the plan's text and for `trueup why`.

mod attributes;
mod upstream;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use trueup_model::cause::{Cause, CauseKind, Explanation, Link, Provenance, Upstream};
use trueup_model::plan::{Plan, Response};
use trueup_model::state::State;
use trueup_model::{Action, BlockAddress, InstanceAddress, Location, Mode, Program, Reason};
use trueup_value::Path;

use crate::plan_entry::PlanEntry;
use upstream::UpstreamChanges;

/// How many upstream changes a cause names.
const MAX_NAMED: usize = 5;

/// The suffix in the id of a check that finds resources which overwrite each other's settings.
const TWO_OWNERS: &str = "two-owners";

/// What planning knew and the plan does not keep. `entries` are sorted by address.
pub(crate) struct PlanningFacts<'a> {
    pub(crate) program: &'a dyn Program,
    pub(crate) entries: &'a [PlanEntry],
    /// The state before the refresh.
    pub(crate) recorded: &'a State,
    /// The instances that the user asked to have replaced.
    pub(crate) requested: &'a [InstanceAddress],
}

/// Explains every change. It also explains the data sources and drifted objects that have no change
/// of their own, but cause one elsewhere.
pub(crate) fn explain(facts: &PlanningFacts<'_>, plan: &Plan) -> Vec<Explanation> {
    let entries = facts.entries;
    let acts = |at: &usize| {
        let change = entries[*at].change();
        change.is_notable() || change.action == Action::Read
    };
    let mut pending: Vec<usize> = (0..entries.len()).filter(acts).collect();
    if pending.is_empty() {
        return Vec::new();
    }
    let mut seen: HashSet<usize> = pending.iter().copied().collect();
    let (mut explainer, mut found) = (Explainer::new(facts, plan), Vec::new());
    while let Some(at) = pending.pop() {
        let causes = explainer.causes(at);
        let upstream = causes.iter().flat_map(|cause| &cause.upstream);
        let upstream = upstream.filter_map(|it| explainer.upstream_changes.position(&it.address));
        pending.extend(upstream.filter(|at| seen.insert(*at)));
        let address = entries[at].change().address.clone();
        found.extend((!causes.is_empty()).then_some(Explanation { address, causes }));
    }
    found.sort_by(|a, b| a.address.cmp(&b.address));
    found
}

/// Where an attribute of a block is written, and what it is computed from.
type AttributeSource = Rc<(Option<Location>, Provenance)>;

struct Explainer<'a> {
    facts: &'a PlanningFacts<'a>,
    plan: &'a Plan,
    upstream_changes: UpstreamChanges<'a>,
    sites: HashMap<(BlockAddress, Path), AttributeSource>,
    /// Why the reads of each data block are deferred, by its address without a key.
    deferrals: HashMap<InstanceAddress, Vec<Cause>>,
    /// For each instance whose settings another resource also manages, the cause that says so.
    other_owners: HashMap<&'a InstanceAddress, Cause>,
}

impl<'a> Explainer<'a> {
    fn new(facts: &'a PlanningFacts<'a>, plan: &'a Plan) -> Self {
        let (sites, deferrals) = Default::default();
        let upstream_changes = UpstreamChanges::new(facts, &plan.drift);
        Self { facts, plan, upstream_changes, sites, deferrals, other_owners: other_owners(plan) }
    }

    fn causes(&mut self, at: usize) -> Vec<Cause> {
        let change = self.facts.entries[at].change();
        let address = &change.address.instance;
        let mut causes = self.of_whole_object(at);
        let is_compared = match change.action {
            Action::Update
            | Action::DeleteThenCreate
            | Action::CreateThenDelete
            | Action::ForgetThenCreate => true,
            Action::Read => change.reason == Some(Reason::ReadBecauseConfigUnknown),
            Action::NoOp => !change.is_notable(),
            Action::Create | Action::Delete | Action::Forget => false,
        };
        if is_compared {
            let explains_action =
                |it: &Cause| !matches!(it.kind, CauseKind::Moved | CauseKind::Imported);
            causes.extend(self.of_attributes(at, causes.iter().any(explains_action)));
        }
        let is_undone = |it: &Cause| matches!(it.kind, CauseKind::Drift | CauseKind::Unmet);
        if let Some(other_owner) =
            self.other_owners.get(address).filter(|_| causes.iter().any(is_undone))
        {
            causes.insert(0, other_owner.clone());
        }
        causes.shrink_to_fit();
        causes
    }

    fn of_whole_object(&mut self, at: usize) -> Vec<Cause> {
        let change = self.facts.entries[at].change();
        let address = &change.address.instance;
        let repair = self.repair(address).filter(|_| change.action.writes());
        let kind = match (change.action, change.reason) {
            (Action::Delete | Action::Forget, _) if change.address.deposed.is_some() => {
                Some(CauseKind::Deposed)
            }
            (Action::Delete | Action::Forget, _) if self.plan.mode == Mode::Destroy => {
                Some(CauseKind::Destroy)
            }
            (Action::Delete | Action::Forget, _) => Some(CauseKind::Removed),
            (Action::Create, _) if self.upstream_changes.drift(at).is_some() => {
                Some(CauseKind::Drift)
            }
            (Action::Create, _) => Some(CauseKind::New),
            (_, Some(Reason::ReplaceBecauseTainted)) => Some(CauseKind::Tainted),
            (_, Some(Reason::ReplaceByRequest)) => {
                let is_asked = repair.is_none() || self.facts.requested.contains(address);
                is_asked.then_some(CauseKind::Requested)
            }
            (_, Some(Reason::ReadBecauseCheckNested)) => Some(CauseKind::Check),
            _ => None,
        };
        let kinds = [
            kind,
            change.imported.as_ref().map(|_| CauseKind::Imported),
            change.moved_from.as_ref().map(|_| CauseKind::Moved),
        ];
        let mut causes = match change.reason {
            Some(Reason::ReplaceByTriggers) if change.action.is_replace() => {
                self.linked(address, CauseKind::Triggered)
            }
            Some(Reason::ReadBecauseDependencyPending) => self.deferred(address),
            _ => Vec::new(),
        };
        causes.extend(repair);
        causes.extend(kinds.into_iter().flatten().map(|it| self.cause(it, address, Path::root())));
        causes
    }

    fn repair(&mut self, address: &InstanceAddress) -> Option<Cause> {
        let findings = &self.plan.findings;
        let own = &findings[findings.partition_point(|it| it.address < *address)..];
        let mut own = own.iter().take_while(|it| it.address == *address);
        let finding = own.find(|it| it.response == Response::Repaired)?;
        let cause =
            self.cause(CauseKind::Repair, address, Path::attribute(finding.attribute.clone()));
        Some(Cause { culprit: Some(finding.rule.clone()), ..cause })
    }

    fn deferred(&mut self, address: &InstanceAddress) -> Vec<Cause> {
        let block = InstanceAddress { key: Default::default(), ..address.clone() };
        if !self.deferrals.contains_key(&block) {
            let causes = self.linked(&block, CauseKind::Deferred);
            self.deferrals.insert(block.clone(), causes);
        }
        self.deferrals[&block].clone()
    }

    /// Returns a cause for each of the instance's links that leads to a change. If none does,
    /// returns one cause that names no change.
    fn linked(&mut self, address: &InstanceAddress, kind: CauseKind) -> Vec<Cause> {
        let plain = self.cause(kind, address, Path::root());
        let follow = |Link { waypoint, targets }: &Link| {
            let fires_only = kind == CauseKind::Triggered;
            let changed = targets
                .iter()
                .flat_map(|it| self.upstream_changes.changed(address, it, fires_only));
            let cause = following(plain.clone().blaming(waypoint), changed);
            (!cause.upstream.is_empty()).then_some(cause)
        };
        let causes: Vec<Cause> =
            self.facts.program.links(address).iter().filter_map(follow).collect();
        if causes.is_empty() { vec![plain] } else { causes }
    }

    fn cause(&mut self, kind: CauseKind, address: &InstanceAddress, path: Path) -> Cause {
        let (location, provenance) = &*self.site(address, &path);
        Cause {
            location: location.clone(),
            trail: provenance.trail.clone(),
            ..Cause::new(kind, path)
        }
    }

    fn site(&mut self, address: &InstanceAddress, path: &Path) -> AttributeSource {
        let program = self.facts.program;
        let look = || Rc::new((program.trace(address, path).1, program.provenance(address, path)));
        self.sites.entry((address.block(), path.clone())).or_insert_with(look).clone()
    }
}

/// Adds upstream changes to a cause, up to the limit.
fn following(mut cause: Cause, upstream: impl IntoIterator<Item = Upstream>) -> Cause {
    let mut upstream = upstream.into_iter();
    cause.upstream.extend(upstream.by_ref().take(MAX_NAMED - cause.upstream.len()));
    cause.has_more |= upstream.next().is_some();
    cause
}

fn other_owners(plan: &Plan) -> HashMap<&InstanceAddress, Cause> {
    let mut other_owners = HashMap::new();
    for violation in plan.inspection.violations.iter().filter(|it| it.rule.ends_with(TWO_OWNERS)) {
        let pairs = violation.related.iter().map(|other| (&violation.address, other));
        for (owner, other_owner) in pairs.flat_map(|(a, b)| [(a, b), (b, a)]) {
            let cause = other_owners.remove(owner).unwrap_or_else(|| Cause {
                culprit: Some(violation.rule.clone()),
                location: violation.location.clone(),
                ..Cause::new(CauseKind::Contested, Path::root())
            });
            let other_owner = Upstream { address: other_owner.clone(), path: Path::root() };
            let is_new = !cause.upstream.contains(&other_owner);
            other_owners.insert(owner, following(cause, is_new.then_some(other_owner)));
        }
    }
    other_owners
}
