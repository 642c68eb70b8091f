//! Giving recorded instances their new addresses, as `moved` blocks say or a new `count` implies.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use trueup_config::{Config, Moved, Repetition};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{
    InstanceAddress, InstanceKey, ModuleAddress, ModulePath, ModuleStep, Planner, Resource,
    ResourceMode, Target,
};

/// What one end of a move names, without keys and from the root.
type Subject = (ModulePath, Option<Resource>);

struct Statement<'a> {
    moved: &'a Moved,
    /// How many module calls lead to the module that holds it.
    depth: usize,
}

struct Statements<'a> {
    config: &'a Config,
    all: Vec<Statement<'a>>,
    /// Under the last key of the source, or `None` for those that move every key.
    by_source: HashMap<(Subject, Option<InstanceKey>), Vec<usize>>,
    /// What some block names, for which no move is implied.
    mentioned: HashSet<Subject>,
}

struct Hop {
    to: InstanceAddress,
    /// If a whole resource or module moves: the statement, and the place that must be vacant.
    whole: Option<(usize, Target)>,
}

/// Returns the addresses that instances were brought to.
pub(super) fn carry_out(
    config: &Config,
    planner: &dyn Planner,
    problems: &mut Diagnostics,
) -> HashSet<InstanceAddress> {
    let (statements, recorded) = (Statements::new(config), planner.recorded());
    let routes = recorded.iter().map(|address| (address.clone(), statements.route(address)));
    let mut routes: Vec<_> = routes.filter(|(_, hops)| !hops.is_empty()).collect();
    // What is further back in a chain of moves has its turn first, as in OpenTofu.
    routes.sort_by_key(|(_, hops)| Reverse(hops.len()));
    let mut present: BTreeSet<InstanceAddress> = recorded.into_iter().collect();
    let (mut vacancies, mut arrived, mut blocked) = (HashMap::new(), HashSet::new(), String::new());
    for (mut at, hops) in routes {
        for Hop { to, whole } in hops {
            let is_vacant = whole.is_none_or(|(statement, place)| {
                *vacancies
                    .entry((statement, place.to_string()))
                    .or_insert_with(|| is_vacant(&present, &place))
            });
            if !is_vacant || !planner.relocate(&at, &to) {
                blocked += &format!("\n  - {at} could not move to {to}");
                break;
            }
            present.remove(&at);
            present.insert(to.clone());
            arrived.remove(&at);
            arrived.insert(to.clone());
            at = to;
        }
    }
    if !blocked.is_empty() {
        let detail = format!("The state already has objects at some new addresses:{blocked}");
        let hint = "What could not move is planned for destruction. To keep it, move or remove the other object first.";
        problems.push(
            Diagnostic::warning("Unresolved resource instance address changes", detail).hint(hint),
        );
    }
    arrived
}

fn is_vacant(present: &BTreeSet<InstanceAddress>, place: &Target) -> bool {
    let least = Resource { mode: ResourceMode::Data, type_name: "".into(), name: "".into() };
    let resource = place.resource.clone().map_or(least, |(resource, _)| resource);
    let first = InstanceAddress { module: place.module.clone(), resource, key: InstanceKey::None };
    !present.range(first..).next().is_some_and(|address| place.contains(address))
}

/// The key of the last thing that an end of a move names.
fn last_key(end: &Target) -> &InstanceKey {
    let of_module = end.module.0.last().map_or(&InstanceKey::None, |step| &step.key);
    end.resource.as_ref().map_or(of_module, |(_, key)| key)
}

/// Whether a move is of every instance of a block, each keeping its key.
pub(super) fn is_whole(moved: &Moved) -> bool {
    *last_key(&moved.from) == InstanceKey::None && *last_key(&moved.to) == InstanceKey::None
}

impl<'a> Statements<'a> {
    fn new(config: &'a Config) -> Self {
        let (all, by_source, mentioned) = Default::default();
        let mut statements = Self { config, all, by_source, mentioned };
        for node in &config.modules {
            let subject = |end: &Target| {
                let path = ModulePath([&node.path.0[..], &end.module.path().0[..]].concat().into());
                (path, end.resource.clone().map(|(resource, _)| resource))
            };
            for moved in &node.module.moved {
                statements.mentioned.extend([subject(&moved.from), subject(&moved.to)]);
                let key = (!is_whole(moved)).then(|| last_key(&moved.from).clone());
                statements
                    .by_source
                    .entry((subject(&moved.from), key))
                    .or_default()
                    .push(statements.all.len());
                statements.all.push(Statement { moved, depth: node.path.0.len() });
            }
        }
        statements
    }

    /// Each statement is followed at most once, and the most specific first.
    fn route(&self, start: &InstanceAddress) -> Vec<Hop> {
        let mut hops = Vec::from_iter(self.implied(start).map(|to| Hop { to, whole: None }));
        let mut followed = HashSet::new();
        while !self.all.is_empty() {
            let at = hops.last().map_or(start, |hop| &hop.to);
            let path = at.module.path();
            let paths = std::iter::successors(Some(path.clone()), ModulePath::parent);
            let modules =
                paths.zip(at.module.0.iter().rev()).map(|(it, step)| ((it, None), &step.key));
            let subjects =
                [((path, Some(at.resource.clone())), &at.key)].into_iter().chain(modules);
            let sources =
                subjects.flat_map(|(it, key)| [(it.clone(), Some(key.clone())), (it, None)]);
            let next = (sources.filter_map(|source| self.by_source.get(&source)).flatten())
                .filter(|id| !followed.contains(*id))
                .find_map(|id| Some((*id, self.all[*id].follow(*id, at)?)));
            let Some((id, hop)) = next else { break };
            followed.insert(id);
            hops.push(hop);
        }
        hops
    }

    /// Adding `count` to a block keeps its instance as the first, and removing it keeps the first.
    fn implied(&self, address: &InstanceAddress) -> Option<InstanceAddress> {
        let (mut node, mut steps) = (self.config.root(), Vec::new());
        let rekeyed = |subject: Subject, repetition: &Repetition, key: &InstanceKey| match (
            repetition, key,
        ) {
            (Repetition::Count(_), InstanceKey::None) if !self.mentioned.contains(&subject) => {
                InstanceKey::Index(0)
            }
            (Repetition::Single | Repetition::Enabled(_), InstanceKey::Index(0))
                if !self.mentioned.contains(&subject) =>
            {
                InstanceKey::None
            }
            _ => key.clone(),
        };
        for ModuleStep { name, key } in address.module.0.iter() {
            let call = node.module.calls.get(name)?;
            node = &self.config[*node.children.get(name)?];
            let key = rekeyed((node.path.clone(), None), &call.repetition, key);
            steps.push(ModuleStep { name: name.clone(), key });
        }
        let subject = (node.path.clone(), Some(address.resource.clone()));
        let block = node.module.resources.get(&address.resource);
        let key =
            block.map_or(address.key.clone(), |it| rekeyed(subject, &it.repetition, &address.key));
        let implied =
            InstanceAddress { module: ModuleAddress(steps.into()), key, ..address.clone() };
        (implied != *address).then_some(implied)
    }
}

impl Statement<'_> {
    /// Where this takes an instance whose address has the names, if not the keys, of its source.
    fn follow(&self, id: usize, at: &InstanceAddress) -> Option<Hop> {
        let (Moved { from, to, .. }, whole) = (self.moved, is_whole(self.moved));
        let (holder, inside) = at.module.0.split_at(self.depth);
        let (named, deeper) = inside.split_at(from.module.0.len());
        let mut module = [holder, &to.module.0[..]].concat();
        let place =
            Target { module: ModuleAddress(module.clone().into()), resource: to.resource.clone() };
        let (mut resource, mut key) = (at.resource.clone(), at.key.clone());
        match &to.resource {
            Some((new, new_key))
                if *named == *from.module.0 && (whole || key == *last_key(from)) =>
            {
                resource = new.clone();
                key = if whole { key } else { new_key.clone() };
            }
            None if whole && named.split_last()?.1 == from.module.0.split_last()?.1 => {
                module.last_mut()?.key = named.last()?.key.clone();
            }
            None if *named == *from.module.0 => {}
            _ => return None,
        }
        module.extend_from_slice(deeper);
        let to = InstanceAddress { module: ModuleAddress(module.into()), resource, key };
        (to != *at).then(|| Hop { to, whole: whole.then_some((id, place)) })
    }
}
