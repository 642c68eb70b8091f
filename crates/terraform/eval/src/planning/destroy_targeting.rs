//! Works out what `-target` and `-exclude` mean in a destroy, where dependencies count in reverse.
//!
//! Destroying a target also destroys whatever depends on it, and excluding an instance also keeps
//! whatever it depends on. Both follow the dependencies in the state, not the configuration.

use std::collections::{HashMap, HashSet};

use trueup_model::{BlockAddress, DependencyIndex, InstanceAddress, ModuleAddress, Planner};

use crate::Options;

type BlocksByModule = HashMap<BlockAddress, HashSet<ModuleAddress>>;

#[derive(Default)]
pub(super) struct DestroyTargeting {
    /// The targeted blocks, each with the module instances in which it is targeted.
    targeted: BlocksByModule,
    /// The blocks that excluded instances depend on, with the module instances of those dependents.
    kept: BlocksByModule,
    /// The dependents of targets, including those whose abridged lists do not name the target.
    distant_dependents: HashSet<BlockAddress>,
    /// The dependencies of excluded instances that their abridged lists leave out.
    distantly_kept: HashSet<BlockAddress>,
}

impl DestroyTargeting {
    pub(super) fn new(options: &Options, planner: &dyn Planner, prior: &[InstanceAddress]) -> Self {
        let (mut targeted, mut kept) = (BlocksByModule::new(), BlocksByModule::new());
        for address in prior {
            if options.targets.iter().any(|it| it.contains(address)) {
                targeted.entry(address.block()).or_default().insert(address.module.clone());
            }
            if options.excludes.iter().any(|it| it.contains(address)) {
                for block in planner.record(address).into_iter().flat_map(|(_, all)| all) {
                    kept.entry(block).or_default().insert(address.module.clone());
                }
            }
        }
        let mut targeting = Self { targeted, kept, ..Self::default() };
        if !targeting.targeted.is_empty() || !targeting.kept.is_empty() {
            targeting.follow_abridged_lists(planner, prior);
        }
        targeting
    }

    /// Objects far down a long chain list only their nearest dependencies. This finds the rest.
    fn follow_abridged_lists(&mut self, planner: &dyn Planner, prior: &[InstanceAddress]) {
        let lists: Vec<_> =
            prior.iter().filter_map(|it| Some((it, planner.record(it)?.1))).collect();
        let lists = lists.iter().map(|(address, list)| (*address, &list[..]));
        let Some(index) = DependencyIndex::new(lists) else { return };
        self.distant_dependents = index.ahead(self.targeted.keys(), |_| false).cloned().collect();
        self.distantly_kept = self.kept.keys().cloned().collect();
        index.complete(&mut self.distantly_kept);
        self.distantly_kept.retain(|block| !self.kept.contains_key(block));
    }

    /// Whether an instance with these dependencies must be destroyed because a target is.
    pub(super) fn depends_on_target(&self, at: &InstanceAddress, listed: &[BlockAddress]) -> bool {
        // If the list names a target, that entry decides, since it may be in another module
        // instance.
        match listed.iter().any(|it| self.targeted.contains_key(it)) {
            true => listed.iter().any(|it| applies_to(&self.targeted, it, &at.module)),
            false => self.distant_dependents.contains(&at.block()),
        }
    }

    /// Whether an instance must stay because an excluded instance depends on it.
    pub(super) fn is_kept(&self, address: &InstanceAddress) -> bool {
        let block = address.block();
        applies_to(&self.kept, &block, &address.module) || self.distantly_kept.contains(&block)
    }
}

/// Whether `blocks` has an entry for `block` that affects the module instance `module`. Different
/// instances of one module do not affect each other.
fn applies_to(blocks: &BlocksByModule, block: &BlockAddress, module: &ModuleAddress) -> bool {
    let is_other_module = |other: &ModuleAddress| other.path() != module.path();
    blocks.get(block).is_some_and(|all| all.contains(module) || all.iter().any(is_other_module))
}
