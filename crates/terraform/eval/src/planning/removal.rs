//! What becomes of recorded instances that the configuration does not ask for.

use std::collections::{HashMap, HashSet};

use trueup_config::{Config, ModuleId, Removed, Repetition, ResourceBlock};
use trueup_diagnostic::Diagnostics;
use trueup_model::{
    BlockAddress, DependencyIndex, InstanceAddress, InstanceKey, Mode, ModuleAddress, ModulePath,
    Planner, Reason, Removal, RemovalAction,
};

use super::Planning;
use crate::Options;

/// For each block, some instances of its module.
type Blocks = HashMap<BlockAddress, HashSet<ModuleAddress>>;

/// How `-target` and `-exclude` spread in a destroy, which is against the direction of references.
#[derive(Default)]
pub(super) struct Teardown {
    /// The targets, whose dependents must go too.
    targeted: Blocks,
    /// What the excluded instances depend on, and where those instances are.
    needed: Blocks,
    /// The same two, where an abridged list hides the link.
    distant_followers: HashSet<BlockAddress>,
    distantly_needed: HashSet<BlockAddress>,
}

impl Teardown {
    pub(super) fn new(
        options: &Options,
        planner: &dyn Planner,
        recorded: &[InstanceAddress],
    ) -> Self {
        let mut teardown = Self::default();
        for address in recorded.iter().filter(|_| planner.mode() == Mode::Destroy) {
            if options.targets.iter().any(|it| it.contains(address)) {
                teardown
                    .targeted
                    .entry(address.block())
                    .or_default()
                    .insert(address.module.clone());
            }
            if options.excludes.iter().any(|it| it.contains(address)) {
                for block in planner.record(address).iter().flat_map(|(_, all)| all.iter()) {
                    teardown
                        .needed
                        .entry(block.clone())
                        .or_default()
                        .insert(address.module.clone());
                }
            }
        }
        if !teardown.targeted.is_empty() || !teardown.needed.is_empty() {
            teardown.follow_long_chains(planner, recorded);
        }
        teardown
    }

    fn follow_long_chains(&mut self, planner: &dyn Planner, recorded: &[InstanceAddress]) {
        let lists = recorded.iter().filter_map(|it| Some((it, planner.record(it)?.1)));
        let lists: Vec<_> = lists.collect();
        let lists = lists.iter().map(|(address, list)| (*address, &list[..]));
        let Some(ancestry) = DependencyIndex::new(lists) else { return };
        self.distant_followers = ancestry.ahead(self.targeted.keys(), |_| false).cloned().collect();
        self.distantly_needed = self.needed.keys().cloned().collect();
        ancestry.complete(&mut self.distantly_needed);
        self.distantly_needed.retain(|block| !self.needed.contains_key(block));
    }
}

/// Whether `blocks` holds `block` for something other than a sibling of the instance `module`.
fn concerns(blocks: &Blocks, block: &BlockAddress, module: &ModuleAddress) -> bool {
    let relevant = |other: &ModuleAddress| other == module || other.path() != module.path();
    blocks
        .get(block)
        .is_some_and(|modules| modules.contains(module) || modules.iter().any(relevant))
}

impl Planning {
    /// A removal needs its provider, even if nothing that the flags select does.
    pub(super) fn cover_providers_of_removals(
        &mut self,
        planner: &dyn Planner,
        recorded: &[InstanceAddress],
    ) {
        let outline = self.evaluation.outline.clone();
        let providers =
            recorded.iter().filter(|_| self.selection.is_partial()).filter_map(|address| {
                let (provider, dependencies) = planner.record(address)?;
                let declared = outline.find(&address.block()).and_then(|id| outline.resource(id));
                let provider =
                    declared.map_or(&provider, |(resource, _)| &resource.provider.address);
                self.may_remove(address, &dependencies).then(|| outline.provider(provider))?
            });
        let providers: Vec<_> = providers.collect();
        self.selection.widen(&outline, providers);
    }

    pub(super) fn may_remove(
        &self,
        address: &InstanceAddress,
        dependencies: &[BlockAddress],
    ) -> bool {
        let (selection, Teardown { targeted, needed, distant_followers, distantly_needed }) =
            (&self.selection, &self.teardown);
        if self.mode == Mode::Destroy {
            let block = address.block();
            // A target that is listed may be in another instance of the same module.
            let is_distant = || {
                distant_followers.contains(&block)
                    && !dependencies.iter().any(|it| targeted.contains_key(it))
            };
            let follows_target = || {
                dependencies.iter().any(|it| concerns(targeted, it, &address.module))
                    || is_distant()
            };
            return (selection.names(address) || follows_target())
                && !concerns(needed, &block, &address.module)
                && !distantly_needed.contains(&block);
        }
        match self.evaluation.outline.find(&address.block()) {
            Some(id) => selection.covers_instance(id, address),
            None => selection.names(address),
        }
    }

    pub(crate) fn removal(
        &self,
        address: &InstanceAddress,
        dependencies: &[BlockAddress],
    ) -> Removal {
        let (evaluation, outline) = (&self.evaluation, &self.evaluation.outline);
        let id = outline.find(&address.block());
        let declared = id.and_then(|id| outline.resource(id));
        let spot = id.zip(evaluation.place(&address.module)).map(|(id, place)| place.spot(id));
        let subject = spot.and_then(|spot| evaluation.subject(&spot).ok());
        let provider = declared.map(|(resource, _)| &resource.provider);
        Removal {
            action: match self.may_remove(address, dependencies) {
                true if id.is_some_and(|id| self.is_waiting(id)) => RemovalAction::Later {
                    prevent_destroy: declared.is_some_and(|(_, block)| block.prevent_destroy),
                },
                true => self.fate(address, declared.map(|(_, block)| block)),
                false => RemovalAction::Untouched,
            },
            // The expression for a key cannot be evaluated for an instance that is gone.
            provider: provider.filter(|it| it.key.is_none()).map(|it| it.address.clone()),
            create_before_destroy: declared.map(|(resource, _)| resource.create_before_destroy),
            meta: subject.and_then(|subject| subject.meta(&mut Diagnostics::new())),
        }
    }

    fn fate(&self, address: &InstanceAddress, block: Option<&ResourceBlock>) -> RemovalAction {
        let reason = (self.mode == Mode::Normal).then(|| self.reason(address, block));
        let removed = removed_block(&self.evaluation.outline.config, &address.block());
        match (block, removed) {
            (Some(block), _) if block.prevent_destroy => RemovalAction::Protected,
            // As in OpenTofu, a destroy takes no notice of `removed` blocks.
            (None, Some((_, removed))) if !removed.destroy && self.mode != Mode::Destroy => {
                RemovalAction::Forget(reason)
            }
            _ => RemovalAction::Delete(reason),
        }
    }

    fn reason(&self, address: &InstanceAddress, block: Option<&ResourceBlock>) -> Reason {
        match (block.map(|block| &block.repetition), &address.key) {
            (None, _) if self.moved.contains(address) => Reason::DeleteBecauseNoMoveTarget,
            (None, _) => Reason::DeleteBecauseNoResourceConfig,
            _ if self.evaluation.place(&address.module).is_none() => Reason::DeleteBecauseNoModule,
            (Some(Repetition::Count(_)), InstanceKey::Index(_)) => Reason::DeleteBecauseCountIndex,
            (Some(Repetition::ForEach(_)), InstanceKey::Name(_)) => Reason::DeleteBecauseEachKey,
            (Some(Repetition::Enabled(_)), InstanceKey::None) => Reason::DeleteBecauseEnabledFalse,
            _ => Reason::DeleteBecauseWrongRepetition,
        }
    }
}

/// The `removed` block that speaks most narrowly of a resource, and the module that holds it.
pub(crate) fn removed_block<'a>(
    config: &'a Config,
    address: &BlockAddress,
) -> Option<(ModuleId, &'a Removed)> {
    let holders = std::iter::successors(Some(address.module.clone()), ModulePath::parent);
    let candidates = holders.filter_map(|path| config.node(&path)).flat_map(|node| {
        let inside = &address.module.0[node.path.0.len()..];
        let applies = move |removed: &&Removed| match &removed.resource {
            Some(resource) => *resource == address.resource && *removed.module.0 == *inside,
            None => inside.starts_with(&removed.module.0),
        };
        node.module.removed.iter().filter(applies).map(move |removed| (node, removed))
    });
    let narrowest = candidates
        .max_by_key(|(node, it)| (it.resource.is_some(), node.path.0.len() + it.module.0.len()));
    narrowest.map(|(node, removed)| (node.id, removed))
}
