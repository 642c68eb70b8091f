//! Moves instances in the prior state to new addresses, as `moved` blocks say, or as adding or
//! removing `count` implies.

use std::collections::{BTreeSet, HashMap};

use trueup_config::{Config, Moved, Repetition};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{
    InstanceAddress, InstanceKey, ModuleAddress, ModulePath, Planner, Resource, ResourceMode,
    Target,
};

use super::move_order::{Move, MoveTree};
use crate::selection::Selection;

/// The addresses in the state while moves are made.
#[derive(Default)]
struct Addresses {
    instances: BTreeSet<InstanceAddress>,
    /// The module instances that have held an object at some point, directly or in a module below.
    modules: HashMap<ModulePath, BTreeSet<ModuleAddress>>,
}

/// What became of a plan's moves.
#[derive(Default)]
pub(super) struct Moves {
    /// The first address of each moved instance, by its last one.
    pub sources: HashMap<InstanceAddress, InstanceAddress>,
    /// The source of each implied move, by the text of its destination.
    pub implied: HashMap<String, Target>,
    /// A warning if some instances could not move, or an error if the moves form a cycle.
    pub problems: Diagnostics,
}

/// Carries out the moves, unless they form a cycle.
pub(super) fn apply_moves(config: &Config, planner: &dyn Planner) -> Moves {
    let (mut present, mut tree, mut blocks) = (Addresses::default(), MoveTree::new(), Vec::new());
    planner.recorded().into_iter().for_each(|address| present.insert(address));
    for node in &config.modules {
        for moved in &node.module.moved {
            let (from, to) = (moved.from.clone(), moved.to.clone());
            let (scope, is_whole) = (node.path.clone(), moves_all_instances(moved));
            tree.add(Move { scope, from, to, is_whole });
            blocks.push(moved);
        }
    }
    let unwritten = implied_moves(config, &present, &tree);
    let implied = unwritten.iter().map(|it| (it.to.to_string(), it.from.clone())).collect();
    unwritten.into_iter().for_each(|it| tree.add(it));
    let (mut sources, mut blocked) = (HashMap::new(), String::new());
    let order = match tree.sorted() {
        Ok(order) => order,
        Err(cycles) => {
            let problems = cycles.into_iter().map(|at| cycle(blocks.get(at).copied())).collect();
            return Moves { sources, implied, problems };
        }
    };
    for next in order {
        for (from, to, is_free) in present.affected_by(next) {
            if !is_free || !planner.relocate(&from, &to) {
                blocked += &format!("\n  - {from} could not move to {to}");
                continue;
            }
            present.instances.remove(&from);
            present.insert(to.clone());
            let first = sources.remove(&from).unwrap_or(from);
            sources.insert(to, first);
        }
    }
    let warning = (!blocked.is_empty()).then(|| {
        let detail = format!("The state already has objects at some new addresses:{blocked}");
        let hint = "What could not move is planned for destruction. To keep it, move or remove the other object first.";
        Diagnostic::warning("Unresolved resource instance address changes", detail).hint(hint)
    });
    Moves { sources, implied, problems: warning.into_iter().collect() }
}

fn cycle(moved: Option<&Moved>) -> Diagnostic {
    let start = moved.map_or("an address".into(), |it| it.from.to_string());
    let detail = format!("A chain of moves leads from {start} back to it.");
    Diagnostic::error("Cyclic dependency in move statements", detail)
        .at(moved.map(|it| it.span))
        .hint("Keep only the moves that lead to the present address.")
}

/// Fails if `-target` or `-exclude` leaves out the old or the new address of a moved instance. It
/// is not enough that a target depends on the instance.
pub(super) fn check_targeting(
    moved: &HashMap<InstanceAddress, InstanceAddress>,
    selection: &Selection,
) -> Result<(), Diagnostic> {
    let left_out = moved
        .iter()
        .filter(|(to, from)| !selection.flags_allow(to) || !selection.flags_allow(from))
        .map(|(to, from)| format!("\n  - {from} to {to}"));
    let list: String = BTreeSet::from_iter(left_out).into_iter().collect();
    if list.is_empty() {
        return Ok(());
    }
    let detail = format!("These instances have moved, but are left out of this plan:{list}");
    Err(Diagnostic::error("Moved resource instances excluded by targeting", detail)
        .hint("Name both addresses of each with -target, or neither with -exclude."))
}

/// The instance key at the end of a `from` or `to` address.
fn last_key(end: &Target) -> &InstanceKey {
    let of_module = end.module.0.last().map_or(&InstanceKey::None, |step| &step.key);
    end.resource.as_ref().map_or(of_module, |(_, key)| key)
}

/// Whether a block moves every instance of a resource or module, each keeping its key.
pub(super) fn moves_all_instances(moved: &Moved) -> bool {
    *last_key(&moved.from) == InstanceKey::None && *last_key(&moved.to) == InstanceKey::None
}

/// A `from` or `to` address in one instance of the module that declares it.
pub(super) fn within(scope: &ModuleAddress, end: &Target) -> Target {
    let module = ModuleAddress([&scope.0[..], &end.module.0[..]].concat().into());
    Target { module, resource: end.resource.clone() }
}

/// The moves that need no `moved` block: adding `count` turns the only instance into instance 0,
/// and removing `count` does the reverse. None is implied for what a `written` move names.
fn implied_moves(config: &Config, present: &Addresses, written: &MoveTree) -> Vec<Move> {
    let new_key = |repetition: &Repetition, key: &InstanceKey| match (repetition, key) {
        (Repetition::Count(_), InstanceKey::None) => Some(InstanceKey::Index(0)),
        (Repetition::Single | Repetition::Enabled(_), InstanceKey::Index(0)) => {
            Some(InstanceKey::None)
        }
        _ => None,
    };
    let of_module = |module: &ModuleAddress| {
        let (call, step) = (config.call(config.node(&module.path())?.id)?, module.0.last()?);
        let moved =
            module.parent()?.child(step.name.clone(), new_key(&call.repetition, &step.key)?);
        let ends = [module.clone(), moved].map(|module| Target { module, resource: None });
        (!written.mentions(module, None)).then_some(ends)
    };
    let of_instance = |address: &InstanceAddress| {
        let InstanceAddress { module, resource, key } = address;
        let keys = [key.clone(), new_key(&config.resource(&address.block())?.repetition, key)?];
        let ends = keys
            .map(|key| Target { module: module.clone(), resource: Some((resource.clone(), key)) });
        (!written.mentions(module, Some(resource))).then_some(ends)
    };
    let modules: BTreeSet<&ModuleAddress> = present.modules.values().flatten().collect();
    (modules.into_iter().filter_map(of_module))
        .chain(present.instances.iter().filter_map(of_instance))
        .map(|[from, to]| Move { scope: ModulePath::default(), from, to, is_whole: false })
        .collect()
}

impl Addresses {
    fn insert(&mut self, address: InstanceAddress) {
        for module in std::iter::successors(Some(address.module.clone()), ModuleAddress::parent) {
            if !self.modules.entry(module.path()).or_default().insert(module) {
                break;
            }
        }
        self.instances.insert(address);
    }

    /// The instances that a move applies to, each with its new address and whether that is free.
    fn affected_by(&self, moving: &Move) -> Vec<(InstanceAddress, InstanceAddress, bool)> {
        let mut found = Vec::new();
        for scope in self.modules.get(&moving.scope).into_iter().flatten() {
            let (from, to) = (within(scope, &moving.from), within(scope, &moving.to));
            let inside = self.starting_at(&from).map_while(|address| {
                let moved = destination(address, &from, &to, moving.is_whole)?;
                let is_free = self.is_free(&moved, moving);
                Some((address.clone(), moved, is_free))
            });
            found.extend(inside);
        }
        found
    }

    /// Objects move into a module instance, or into a whole resource, only if that holds none yet.
    fn is_free(&self, address: &InstanceAddress, moving: &Move) -> bool {
        let resource = moving.to.resource.clone();
        let target = Target { module: address.module.clone(), resource };
        !self.starting_at(&target).next().is_some_and(|next| match target.resource {
            None => next.module == address.module,
            Some(_) if moving.is_whole => next.is_sibling_of(address),
            Some(_) => next == address,
        })
    }

    /// The instances in order, from the first that could be at or inside `target`.
    fn starting_at(&self, target: &Target) -> impl Iterator<Item = &InstanceAddress> + use<'_> {
        let least = Resource { mode: ResourceMode::Data, type_name: "".into(), name: "".into() };
        let (resource, key) = target.resource.clone().unwrap_or((least, InstanceKey::None));
        self.instances.range(InstanceAddress { module: target.module.clone(), resource, key }..)
    }
}

/// Where a move takes an instance. Returns `None` if the instance is not at or inside `from`.
fn destination(
    address: &InstanceAddress,
    from: &Target,
    to: &Target,
    is_whole: bool,
) -> Option<InstanceAddress> {
    let (named, deeper) = address.module.0.split_at_checked(from.module.0.len())?;
    let own_key = if from.resource.is_some() { &address.key } else { &named.last()?.key };
    if !from.contains(address) || !is_whole && own_key != last_key(from) {
        return None;
    }
    let key = if is_whole { own_key } else { last_key(to) }.clone();
    if let Some((resource, _)) = to.resource.clone() {
        return Some(InstanceAddress { module: to.module.clone(), resource, key });
    }
    let mut steps = to.module.0.to_vec();
    steps.last_mut()?.key = key;
    steps.extend_from_slice(deeper);
    Some(InstanceAddress { module: ModuleAddress(steps.into()), ..address.clone() })
}
