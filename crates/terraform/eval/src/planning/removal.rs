//! Decides what happens to instances that are in the state but were not announced: whether they
//! are deleted, forgotten or left alone, and for what reason.

use std::collections::HashSet;
use std::rc::Rc;

use trueup_config::{Repetition, ResourceBlock};
use trueup_diagnostic::Diagnostics;
use trueup_model::{
    BlockAddress, InstanceAddress, InstanceKey, Mode, Planner, Reason, Removal, RemovalAction,
};

use super::destroy_targeting::DestroyTargeting;
use super::later_round::LaterRound;
use crate::config_graph::{ConfigGraph, NodeId};
use crate::evaluation::Evaluation;
use crate::removed_blocks::removed_block;
use crate::selection::Selection;

pub(super) struct Removals {
    graph: Rc<ConfigGraph>,
    mode: Mode,
    selection: Selection,
    /// Present only in a destroy.
    destroy_targeting: Option<DestroyTargeting>,
    /// The addresses that instances have been moved to.
    moved: HashSet<InstanceAddress>,
}

impl Removals {
    /// Also widens `selection` to the providers that removals need, which the flags may leave out.
    pub(super) fn new(
        evaluation: &Evaluation,
        planner: &dyn Planner,
        selection: &mut Selection,
        prior: &[InstanceAddress],
        moved: HashSet<InstanceAddress>,
    ) -> Self {
        let (graph, mode) = (evaluation.graph.clone(), planner.mode());
        let destroy_targeting = (mode == Mode::Destroy)
            .then(|| DestroyTargeting::new(&evaluation.context.options, planner, prior));
        let removals = Self { graph, mode, selection: selection.clone(), destroy_targeting, moved };
        let providers = prior.iter().filter_map(|it| removals.provider_block(planner, it));
        selection.add_with_dependencies(&removals.graph, providers);
        Self { selection: selection.clone(), ..removals }
    }

    /// The node of the provider block that would be needed to remove an instance.
    fn provider_block(&self, planner: &dyn Planner, address: &InstanceAddress) -> Option<NodeId> {
        let (recorded, dependencies) = planner.record(address)?;
        let declared = self.graph.find(&address.block()).and_then(|id| self.graph.resource(id));
        let provider = declared.map_or(&recorded, |(resource, _)| &resource.provider.address);
        self.is_allowed(address, &dependencies).then(|| self.graph.provider(provider))?
    }

    /// Whether `-target` and `-exclude` let this run remove an instance with these dependencies.
    pub(super) fn is_allowed(&self, address: &InstanceAddress, listed: &[BlockAddress]) -> bool {
        let is_named = self.selection.flags_allow(address);
        match (&self.destroy_targeting, self.graph.find(&address.block())) {
            (Some(it), _) => {
                (is_named || it.depends_on_target(address, listed)) && !it.is_kept(address)
            }
            (None, Some(id)) => self.selection.covers_instance(id, address),
            (None, None) => is_named,
        }
    }

    pub(super) fn removal(
        &self,
        evaluation: &Evaluation,
        later: &LaterRound,
        address: &InstanceAddress,
        dependencies: &[BlockAddress],
    ) -> Removal {
        let id = self.graph.find(&address.block());
        let (info, block) = id.and_then(|id| self.graph.resource(id)).unzip();
        let node = evaluation.modules.block_of(address);
        let resource = node.as_ref().and_then(|node| evaluation.resource(node).ok());
        let prevent_destroy = block.is_some_and(|it| it.prevent_destroy);
        let reason =
            (self.mode == Mode::Normal).then(|| self.reason(address, block, node.is_some()));
        let action = match self.is_allowed(address, dependencies) {
            false => RemovalAction::Untouched,
            _ if id.is_some_and(|id| later.contains(id)) => {
                RemovalAction::Later { prevent_destroy }
            }
            _ if prevent_destroy => RemovalAction::Protected,
            _ if block.is_none() && self.is_forgotten(address) => RemovalAction::Forget(reason),
            _ => RemovalAction::Delete(reason),
        };
        // A provider key cannot be evaluated for an instance that is no longer declared, so in that
        // case the provider in the state applies.
        let provider = info.map(|it| &it.provider).filter(|it| it.key.is_none());
        Removal {
            action,
            provider: provider.map(|it| it.address.clone()),
            create_before_destroy: info.map(|it| it.create_before_destroy),
            meta: resource.and_then(|it| it.provider_meta(&mut Diagnostics::new())),
        }
    }

    /// Whether a `removed` block keeps the object. As in OpenTofu, a destroy ignores those blocks.
    fn is_forgotten(&self, address: &InstanceAddress) -> bool {
        self.mode != Mode::Destroy
            && removed_block(&self.graph.config, &address.block()).is_some_and(|it| !it.1.destroy)
    }

    fn reason(
        &self,
        at: &InstanceAddress,
        block: Option<&ResourceBlock>,
        has_module: bool,
    ) -> Reason {
        match (block.map(|block| &block.repetition), &at.key) {
            (None, _) if self.moved.contains(at) => Reason::DeleteBecauseNoMoveTarget,
            (None, _) => Reason::DeleteBecauseNoResourceConfig,
            _ if !has_module => Reason::DeleteBecauseNoModule,
            (Some(Repetition::Count(_)), InstanceKey::Index(_)) => Reason::DeleteBecauseCountIndex,
            (Some(Repetition::ForEach(_)), InstanceKey::Name(_)) => Reason::DeleteBecauseEachKey,
            (Some(Repetition::Enabled(_)), InstanceKey::None) => Reason::DeleteBecauseEnabledFalse,
            _ => Reason::DeleteBecauseWrongRepetition,
        }
    }
}
