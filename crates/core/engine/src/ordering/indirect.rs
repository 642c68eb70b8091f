//! Finds the indirect dependencies that matter for ordering deletes, where a long chain's lists of
//! dependencies are abridged. See [`DependencyIndex`].

use std::collections::{HashMap, HashSet};

use trueup_model::{BlockAddress, DependencyIndex};

use crate::plan_entry::PlanEntry;

/// For each block with an abridged list, the unlisted blocks that it must also be ordered with.
pub(super) type IndirectDependencies<'a> = HashMap<BlockAddress, HashSet<&'a BlockAddress>>;

/// `late` holds the entries whose deletes are late. The early deletes keep their order among
/// themselves, and so do the late ones, so the search stops at the nearest delete of the same kind.
pub(super) fn around_deletes<'a>(
    entries: &[PlanEntry],
    late: &HashSet<usize>,
    index: &'a DependencyIndex,
) -> IndirectDependencies<'a> {
    let changes = entries.iter().map(PlanEntry::change).enumerate();
    let deletes = changes.filter(|(_, change)| change.action.deletes());
    let mut kinds = [HashSet::new(), HashSet::new()];
    for (at, change) in deletes {
        kinds[usize::from(late.contains(&at))].insert(change.address.instance.block());
    }
    let mut indirect = IndirectDependencies::new();
    for kind in &kinds {
        let is_alike = |other: &BlockAddress| kind.contains(other);
        for block in kind.iter().filter_map(|block| index.get(block)) {
            indirect.entry(block.clone()).or_default().extend(index.behind(block, is_alike));
            for dependent in index.ahead([block], is_alike) {
                indirect.entry(dependent.clone()).or_default().insert(block);
            }
        }
    }
    indirect
}
