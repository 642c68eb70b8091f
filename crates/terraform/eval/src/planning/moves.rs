//! Moves instances in the prior state to new addresses, as `moved` blocks say, or as adding or
//! removing `count` implies.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use trueup_config::{Config, Moved, Repetition};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{
    InstanceAddress, InstanceKey, ModuleAddress, ModulePath, ModuleStep, Planner, Resource,
    ResourceMode, Target,
};

use crate::selection::Selection;

/// The module or resource that a `from` or `to` names, relative to the root and without keys.
type Endpoint = (ModulePath, Option<Resource>);

struct MoveStatement<'a> {
    moved: &'a Moved,
    /// The nesting depth of the module that declares the block.
    depth: usize,
}

/// Every `moved` block in the configuration, indexed so that finding an instance's moves does not
/// take a search through all of them.
struct MoveIndex<'a> {
    config: &'a Config,
    all: Vec<MoveStatement<'a>>,
    /// Positions in `all`, by what their `from` names and by its last key. The key is `None` for a
    /// block that moves every instance.
    by_source: HashMap<(Endpoint, Option<InstanceKey>), Vec<usize>>,
    /// Every module instance and resource that some `moved` block names, or names a resource in. No
    /// move is implied for these. Each has the keys of its module's address, where `None` is any.
    mentioned: HashSet<(Endpoint, Vec<Option<InstanceKey>>)>,
}

/// One move on an instance's way to its final address.
struct MoveStep {
    to: InstanceAddress,
    /// If a whole resource or module moves, its destination must hold no objects at all. This holds
    /// the position of the `moved` block and that destination.
    vacancy: Option<(usize, Target)>,
}

/// Carries out the moves. Returns the first address of each moved instance by its last one, and a
/// warning if some could not move.
pub(super) fn apply_moves(
    config: &Config,
    planner: &dyn Planner,
) -> (HashMap<InstanceAddress, InstanceAddress>, Diagnostics) {
    let (index, recorded) = (MoveIndex::new(config), planner.recorded());
    let routes = recorded.iter().map(|address| (address.clone(), index.route(address)));
    let mut routes: Vec<_> = routes.filter(|(_, steps)| !steps.is_empty()).collect();
    // As in OpenTofu, an instance with a longer chain of moves ahead of it goes first.
    routes.sort_by_key(|(_, steps)| Reverse(steps.len()));
    let mut present: BTreeSet<InstanceAddress> = recorded.into_iter().collect();
    let (mut vacant, mut destinations, mut blocked) =
        (HashMap::new(), HashMap::new(), String::new());
    for (mut at, steps) in routes {
        for MoveStep { to, vacancy } in steps {
            let is_vacant = vacancy.is_none_or(|(statement, destination)| {
                *vacant
                    .entry((statement, destination.to_string()))
                    .or_insert_with(|| is_vacant(&present, &destination))
            });
            if !is_vacant || !planner.relocate(&at, &to) {
                blocked += &format!("\n  - {at} could not move to {to}");
                break;
            }
            present.remove(&at);
            present.insert(to.clone());
            let first = destinations.remove(&at).unwrap_or(at);
            destinations.insert(to.clone(), first);
            at = to;
        }
    }
    let warning = (!blocked.is_empty()).then(|| {
        let detail = format!("The state already has objects at some new addresses:{blocked}");
        let hint = "What could not move is planned for destruction. To keep it, move or remove the other object first.";
        Diagnostic::warning("Unresolved resource instance address changes", detail).hint(hint)
    });
    (destinations, warning.into_iter().collect())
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

/// Whether no instance is at or inside `destination`.
fn is_vacant(present: &BTreeSet<InstanceAddress>, destination: &Target) -> bool {
    let least = Resource { mode: ResourceMode::Data, type_name: "".into(), name: "".into() };
    let resource = destination.resource.clone().map_or(least, |(resource, _)| resource);
    let first =
        InstanceAddress { module: destination.module.clone(), resource, key: InstanceKey::None };
    !present.range(first..).next().is_some_and(|address| destination.contains(address))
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

impl<'a> MoveIndex<'a> {
    fn new(config: &'a Config) -> Self {
        let (all, by_source, mentioned) = Default::default();
        let mut index = Self { config, all, by_source, mentioned };
        for node in &config.modules {
            let endpoint = |end: &Target| {
                let path = ModulePath([&node.path.0[..], &end.module.path().0[..]].concat().into());
                (path, end.resource.clone().map(|(resource, _)| resource))
            };
            for moved in &node.module.moved {
                for end in [&moved.from, &moved.to] {
                    let mut keys = vec![None; node.path.0.len()];
                    keys.extend(end.module.0.iter().map(|step| Some(step.key.clone())));
                    if end.resource.is_none() && moves_all_instances(moved) {
                        keys.last_mut().into_iter().for_each(|key| *key = None);
                    }
                    let (path, resource) = endpoint(end);
                    index.mentioned.insert(((path.clone(), None), keys.clone()));
                    index.mentioned.insert(((path, resource), keys));
                }
                let key = (!moves_all_instances(moved)).then(|| last_key(&moved.from).clone());
                let source = (endpoint(&moved.from), key);
                index.by_source.entry(source).or_default().push(index.all.len());
                index.all.push(MoveStatement { moved, depth: node.path.0.len() });
            }
        }
        index
    }

    /// Lists the moves of one instance in order. Each `moved` block is followed at most once, and
    /// where several apply, the most specific one is chosen.
    fn route(&self, start: &InstanceAddress) -> Vec<MoveStep> {
        let mut steps =
            Vec::from_iter(self.implied(start).map(|to| MoveStep { to, vacancy: None }));
        let mut followed = HashSet::new();
        while !self.all.is_empty() {
            let at = steps.last().map_or(start, |step| &step.to);
            let path = at.module.path();
            let paths = std::iter::successors(Some(path.clone()), ModulePath::parent);
            let modules =
                paths.zip(at.module.0.iter().rev()).map(|(it, step)| ((it, None), &step.key));
            let endpoints =
                [((path, Some(at.resource.clone())), &at.key)].into_iter().chain(modules);
            let sources =
                endpoints.flat_map(|(it, key)| [(it.clone(), Some(key.clone())), (it, None)]);
            let next = (sources.filter_map(|source| self.by_source.get(&source)).flatten())
                .filter(|id| !followed.contains(*id))
                .find_map(|id| Some((*id, self.all[*id].follow(*id, at)?)));
            let Some((id, step)) = next else { break };
            followed.insert(id);
            steps.push(step);
        }
        steps
    }

    /// Whether a `moved` block names `endpoint` in the module instances that lead to `module`.
    fn is_mentioned(&self, endpoint: Endpoint, module: &ModuleAddress) -> bool {
        let steps = &module.0[..endpoint.0.0.len()];
        let mut patterns = (0..=steps.len()).flat_map(|declared_at| {
            [0, 1].map(|any_last| -> Vec<_> {
                let written = declared_at..steps.len().saturating_sub(any_last);
                let keys = steps.iter().enumerate();
                keys.map(|(at, step)| written.contains(&at).then(|| step.key.clone())).collect()
            })
        });
        patterns.any(|keys| self.mentioned.contains(&(endpoint.clone(), keys)))
    }

    /// The move that needs no `moved` block: adding `count` turns the only instance into instance
    /// 0, and removing `count` does the reverse.
    fn implied(&self, address: &InstanceAddress) -> Option<InstanceAddress> {
        let (mut node, mut steps) = (self.config.root(), Vec::new());
        let rekeyed = |endpoint: Endpoint, repetition: &Repetition, key: &InstanceKey| {
            let implied = match (repetition, key) {
                (Repetition::Count(_), InstanceKey::None) => InstanceKey::Index(0),
                (Repetition::Single | Repetition::Enabled(_), InstanceKey::Index(0)) => {
                    InstanceKey::None
                }
                _ => return key.clone(),
            };
            if self.is_mentioned(endpoint, &address.module) { key.clone() } else { implied }
        };
        for ModuleStep { name, key } in address.module.0.iter() {
            // What is no longer declared keeps its keys, but moves with the modules around it.
            let Some(call) = node.module.calls.get(name) else { break };
            node = &self.config[*node.children.get(name)?];
            let key = rekeyed((node.path.clone(), None), &call.repetition, key);
            steps.push(ModuleStep { name: name.clone(), key });
        }
        let endpoint = (node.path.clone(), Some(address.resource.clone()));
        let is_declared = steps.len() == address.module.0.len();
        steps.extend(address.module.0[steps.len()..].iter().cloned());
        let block = node.module.resources.get(&address.resource).filter(|_| is_declared);
        let key =
            block.map_or(address.key.clone(), |it| rekeyed(endpoint, &it.repetition, &address.key));
        let implied =
            InstanceAddress { module: ModuleAddress(steps.into()), key, ..address.clone() };
        (implied != *address).then_some(implied)
    }
}

impl MoveStatement<'_> {
    /// Applies this move to an instance whose address has the same names as `from`. Returns `None`
    /// if the keys do not match, or if the address would not change.
    fn follow(&self, id: usize, at: &InstanceAddress) -> Option<MoveStep> {
        let (Moved { from, to, .. }, any_key) = (self.moved, moves_all_instances(self.moved));
        let (declaring, inside) = at.module.0.split_at(self.depth);
        let (named, deeper) = inside.split_at(from.module.0.len());
        let mut module = [declaring, &to.module.0[..]].concat();
        let destination =
            Target { module: ModuleAddress(module.clone().into()), resource: to.resource.clone() };
        let (mut resource, mut key) = (at.resource.clone(), at.key.clone());
        match &to.resource {
            Some((new, new_key))
                if *named == *from.module.0 && (any_key || key == *last_key(from)) =>
            {
                resource = new.clone();
                key = if any_key { key } else { new_key.clone() };
            }
            None if any_key && named.split_last()?.1 == from.module.0.split_last()?.1 => {
                module.last_mut()?.key = named.last()?.key.clone();
            }
            None if *named == *from.module.0 => {}
            _ => return None,
        }
        module.extend_from_slice(deeper);
        let to = InstanceAddress { module: ModuleAddress(module.into()), resource, key };
        (to != *at).then(|| MoveStep { to, vacancy: any_key.then_some((id, destination)) })
    }
}
