//! Decides what happens to instances that are in the state but were not announced: whether they
//! are deleted, forgotten or left alone, and for what reason.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use trueup_config::{ModuleId, Repetition, ResourceBlock};
use trueup_diagnostic::Diagnostics;
use trueup_model::state::Instance;
use trueup_model::{InstanceAddress, InstanceKey, Mode, Reason, Removal, RemovalAction};

use super::later_round::LaterRound;
use crate::config_graph::ConfigGraph;
use crate::evaluation::{Evaluation, Expansion};
use crate::protection;
use crate::removed_blocks::removed_block;
use crate::selection::{Leftover, Selection};

pub(super) struct Removals {
    graph: Rc<ConfigGraph>,
    mode: Mode,
    selection: Selection,
    /// In a destroy with `-target` or `-exclude`, the instances whose current objects it removes.
    destroyed: RefCell<HashSet<InstanceAddress>>,
    /// The addresses that instances have been moved to.
    moved: HashSet<InstanceAddress>,
}

/// Whether a plan, even one that has failed, has shown that an instance is no longer declared.
pub(super) fn is_undeclared(evaluation: &Evaluation, address: &InstanceAddress) -> bool {
    let Evaluation { graph, modules, .. } = evaluation;
    let Some(id) = graph.find(&address.block()) else { return true };
    let lacks = |expansion: Option<Expansion>, key: &InstanceKey| {
        expansion.is_some_and(|it| !matches!(it, Expansion::Unknown) && !it.contains(key))
    };
    let mut module = modules.root().clone();
    for step in address.module.0.iter() {
        let call = modules.call(&module, graph.config[module.id].children[&step.name]);
        match modules.child(&module, step) {
            Some(child) => module = child,
            None => return lacks(call.and_then(|it| it.expansion()), &step.key),
        }
    }
    lacks(module.node(id).expansion(), &address.key)
}

impl Removals {
    /// In a destroy, this also widens `selection` to the providers of the objects to be removed.
    pub(super) fn new(
        evaluation: &Evaluation,
        mode: Mode,
        selection: &mut Selection,
        state: &[(InstanceAddress, Instance)],
        moved: HashSet<InstanceAddress>,
    ) -> Self {
        let (graph, destroyed) = (evaluation.graph.clone(), RefCell::default());
        let removals = Self { graph, mode, selection: selection.clone(), destroyed, moved };
        if mode == Mode::Destroy && selection.is_partial() {
            removals.select_destroyed(state);
            let (graph, destroyed) = (&removals.graph, removals.destroyed.borrow());
            let removed = state.iter().filter(|(at, _)| destroyed.contains(at));
            let providers =
                removed.filter_map(|(at, it)| graph.provider_for_removal(at, &it.provider));
            selection.add_with_dependencies(graph, providers);
        }
        removals
    }

    /// Follows the flags of a destroy through the dependencies in `state`.
    pub(super) fn select_destroyed(&self, state: &[(InstanceAddress, Instance)]) {
        self.destroyed.replace(self.selection.destroyed(state));
    }

    /// Whether `-target` and `-exclude` let this run remove an instance's current object, or its
    /// deposed ones.
    fn is_allowed(
        &self,
        evaluation: &Evaluation,
        address: &InstanceAddress,
        is_deposed: bool,
    ) -> bool {
        let selection = &self.selection;
        match self.mode {
            _ if !selection.is_partial() => true,
            Mode::Destroy if is_deposed => selection.flags_allow(address),
            Mode::Destroy => self.destroyed.borrow().contains(address),
            _ if is_deposed => selection.covers_leftover(address, Leftover::Deposed),
            _ => self.is_refreshed(evaluation, address),
        }
    }

    /// Whether the selection of a normal plan covers an instance in the state.
    fn is_refreshed(&self, evaluation: &Evaluation, address: &InstanceAddress) -> bool {
        // OpenTofu plans the objects of a module instance that is gone whenever it plans their
        // block, whichever instances the flags name.
        let has_lost_module = evaluation.context.options.has_targeting()
            && evaluation.modules.find(&address.module).is_none();
        match self.graph.find(&address.block()) {
            Some(id) if has_lost_module => self.selection.covers(id),
            Some(id) => self.selection.covers_instance(id, address),
            None => self.selection.covers_leftover(address, Leftover::Orphan),
        }
    }

    /// The modules in which a `removed` block keeps an object.
    pub(super) fn forgetting(
        &self,
        evaluation: &Evaluation,
        state: &[(InstanceAddress, Instance)],
    ) -> HashSet<ModuleId> {
        let forgotten = state.iter().map(|(address, _)| address).filter(|it| {
            !it.module.is_root()
                && it.is_managed()
                && self.graph.find(&it.block()).is_none()
                && self.is_forgotten(it)
                && self.is_allowed(evaluation, it, false)
        });
        forgotten.filter_map(|it| Some(self.graph.config.node(&it.module.path())?.id)).collect()
    }

    pub(super) fn removal(
        &self,
        evaluation: &Evaluation,
        later: &LaterRound,
        address: &InstanceAddress,
        is_deposed: bool,
    ) -> Removal {
        let id = self.graph.find(&address.block());
        let (info, block) = id.and_then(|id| self.graph.resource(id)).unzip();
        let node = evaluation.modules.block_of(address);
        let resource = node.as_ref().and_then(|node| evaluation.resource(node).ok());
        let skip_destroy = self.skip_destroy(address, block);
        let prevent_destroy = || {
            skip_destroy != Some(true)
                && protection::of_instance(evaluation, address).unwrap_or(true)
        };
        let reason =
            (self.mode == Mode::Normal).then(|| self.reason(address, block, node.is_some()));
        let action = match self.is_allowed(evaluation, address, is_deposed) {
            false => RemovalAction::Untouched,
            _ if id.is_some_and(|id| later.contains(id)) => {
                RemovalAction::Later { prevent_destroy: prevent_destroy() }
            }
            _ if prevent_destroy() => RemovalAction::Protected,
            _ if block.is_none() && self.is_forgotten(address) => RemovalAction::Forget(reason),
            _ => RemovalAction::Delete(reason),
        };
        // A provider key cannot be evaluated for an instance that is no longer declared, so in that
        // case the provider in the state applies.
        let provider = info.map(|it| &it.provider).filter(|it| it.key.is_none());
        Removal {
            action,
            provider: provider.map(|it| it.address.clone()),
            // As in OpenTofu, the state decides this even if the block still exists.
            create_before_destroy: None,
            skip_destroy,
            meta: resource.and_then(|it| it.provider_meta(&mut Diagnostics::new())),
        }
    }

    /// What the configuration says about `destroy = false`. Once the state has that mark, only a
    /// `removed` block that asks for a destroy overrules it.
    fn skip_destroy(
        &self,
        address: &InstanceAddress,
        block: Option<&ResourceBlock>,
    ) -> Option<bool> {
        match block {
            Some(block) => block.skip_destroy.then_some(true),
            None if self.mode == Mode::Destroy => None,
            None => removed_block(&self.graph.config, &address.block())?.1.destroy.then_some(false),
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
