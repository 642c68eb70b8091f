//! The dependencies that an abridged list leaves out, and that the order of a delete needs.

use std::collections::{HashMap, HashSet};

use trueup_model::{BlockAddress, DependencyIndex};

use crate::planning::Entry;

/// For each block with an abridged list, what else it must be ordered with.
pub(super) type Distant<'a> = HashMap<BlockAddress, HashSet<&'a BlockAddress>>;

/// Deletes of one kind keep their order among themselves, so only the nearest are looked for.
/// `late` holds the entries whose delete is late.
pub(super) fn around_deletes<'a>(
    entries: &[Entry],
    late: &HashSet<usize>,
    ancestry: &'a DependencyIndex,
) -> Distant<'a> {
    let changes = entries.iter().map(|entry| &entry.decision.change).enumerate();
    let deletes = changes.filter(|(_, change)| change.action.deletes());
    let mut kinds = [HashSet::new(), HashSet::new()];
    for (at, change) in deletes {
        kinds[usize::from(late.contains(&at))].insert(change.address.instance.block());
    }
    let mut distant = Distant::new();
    for kind in &kinds {
        let is_alike = |other: &BlockAddress| kind.contains(other);
        for block in kind.iter().filter_map(|block| ancestry.get(block)) {
            distant.entry(block.clone()).or_default().extend(ancestry.behind(block, is_alike));
            for dependent in ancestry.ahead([block], is_alike) {
                distant.entry(dependent.clone()).or_default().insert(block);
            }
        }
    }
    distant
}
