//! Groups planned changes by their root cause.

use std::collections::{BTreeMap, HashMap};

use trueup_model::ObjectAddress;
use trueup_model::cause::CauseKind;
use trueup_model::plan::{Change, Plan};

use super::why::upstream_of;
use super::words::{full_phrase, hint, located_phrase};

pub(crate) struct Group<'a> {
    pub title: String,
    /// If one cause explains all the changes, the block where it is and a description of it.
    pub source: Option<String>,
    pub changes: Vec<&'a Change>,
}

/// Groups `changes` by root cause. A single cause that explains several changes, such as one edit,
/// gets a group of its own. The other changes are grouped by the kind of their cause.
pub(crate) fn by_cause<'a>(plan: &'a Plan, changes: &[&'a Change]) -> Vec<Group<'a>> {
    let mut roots = HashMap::new();
    let mut exact = BTreeMap::<_, Vec<&Change>>::new();
    for change in changes {
        let root = root_of(plan, &change.address, &mut roots);
        let cause = plan.causes_of(&root).first();
        let place = cause.filter(|it| !it.path.0.is_empty());
        let place = place.map(|it| (root.instance.block().to_string(), located_phrase(it)));
        exact.entry((kind_title(cause.map(|it| it.kind)), place)).or_default().push(change);
    }
    let mut groups = BTreeMap::<_, Vec<&Change>>::new();
    for ((kind, place), changes) in exact {
        groups.entry((kind, place.filter(|_| changes.len() > 1))).or_default().extend(changes);
    }
    let group = |((kind, place), changes): ((&str, Option<(String, String)>), _)| Group {
        title: kind.into(),
        source: place.map(|(block, cause)| format!("{block}: {cause}")),
        changes,
    };
    groups.into_iter().map(group).collect()
}

/// Returns a phrase for each cause of a change, and the hints for those causes.
pub(crate) fn cause_lines(
    plan: &Plan,
    address: &ObjectAddress,
) -> (Vec<String>, Vec<&'static str>) {
    let causes = plan.causes_of(address);
    let contested = causes.iter().find(|it| it.kind == CauseKind::Contested);
    let mut hints: Vec<_> = causes.iter().filter_map(|it| hint(contested.unwrap_or(it))).collect();
    hints.sort_unstable();
    hints.dedup();
    (causes.iter().map(full_phrase).collect(), hints)
}

/// Follows the first cause of each change upstream, to the object where the chain starts. `roots`
/// caches the results, so that a long chain is walked only once.
fn root_of(
    plan: &Plan,
    start: &ObjectAddress,
    roots: &mut HashMap<ObjectAddress, ObjectAddress>,
) -> ObjectAddress {
    let (mut at, mut walked) = (start.clone(), Vec::new());
    let root = loop {
        if let Some(known) = roots.get(&at) {
            break known.clone();
        }
        // Recording the object now also ends the walk if the causes form a cycle.
        roots.insert(at.clone(), at.clone());
        walked.push(at.clone());
        let is_passed_on = plan.causes_of(&at).first().is_some_and(|it| !it.upstream.is_empty());
        let next = upstream_of(plan, &at).find(|it| is_passed_on && !plan.causes_of(it).is_empty());
        match next {
            Some(next) => at = next,
            None => break at,
        }
    };
    roots.extend(walked.into_iter().map(|address| (address, root.clone())));
    root
}

fn kind_title(kind: Option<CauseKind>) -> &'static str {
    let Some(kind) = kind else { return "Other changes" };
    match kind {
        CauseKind::New => "Added to the configuration",
        CauseKind::Removed => "Removed from the configuration",
        CauseKind::Destroy => "A destroy was asked for",
        CauseKind::Deposed => "Left behind by an earlier replacement",
        CauseKind::Moved => "Moved to another address",
        CauseKind::Imported => "Imported",
        CauseKind::Tainted => "Tainted",
        CauseKind::Requested => "A replacement was asked for",
        CauseKind::Triggered => "Replaced by a trigger",
        CauseKind::Deferred | CauseKind::Check => "Read during the apply",
        CauseKind::Repair => "Repaired",
        CauseKind::Edit => "Edited in the configuration",
        CauseKind::Drift => "Changed outside of trueup",
        CauseKind::Upstream => "Caused by a change to another resource",
        CauseKind::Volatile => "Given a new value in every run",
        CauseKind::Reread => "A data source returns a new result",
        CauseKind::Unmet => "Set by the last apply, but not kept",
        CauseKind::Provider => "Planned by the provider",
        CauseKind::Sensitivity => "Changed in sensitivity",
        CauseKind::Contested => "Owned by two resources",
    }
}
