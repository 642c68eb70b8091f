//! Tells the edges that a reader really needs from the idle ones, which may be cut.

use std::collections::{HashMap, HashSet};

use trueup_model::plan::{EdgeCause, Step};
use trueup_model::{Action, BlockAddress, ResourceMode, Rules};
use trueup_value::{Origin, Str};

use super::{EdgeLabel, GraphBuilder};
use crate::session::Session;

/// The edges that are idle even though data flows along them, each as its reader and target nodes,
/// with the reason.
pub(super) type IdleDespiteData = HashMap<(usize, usize), Str>;

impl GraphBuilder<'_> {
    /// Gives each reader on a cycle a firm edge from every instance on that cycle whose data it
    /// needs, so that cutting its other edges is safe.
    pub(super) fn pin_needed_edges(&mut self, rules: &dyn Rules) -> IdleDespiteData {
        let entries = self.entries;
        let origins = entries.iter().enumerate();
        let entry_of: HashMap<Origin, usize> = origins
            .filter_map(|(at, entry)| Some((entry.declaration.as_ref()?.origin, at)))
            .collect();
        let mut idle = HashMap::new();
        for cycle in self.graph.cycles() {
            let members: HashSet<usize> = cycle.iter().copied().collect();
            self.pin_settings(&cycle, rules);
            for node in cycle {
                let Some(reader) = self.reader_at(node) else { continue };
                let Some(declaration) = &entries[reader].declaration else { continue };
                let awaited = declaration.config.awaited_origins().to_set();
                for origin in declaration.config.deep_marks().origins.to_set() {
                    let Some(&target) = entry_of.get(&origin) else { continue };
                    let from = self.nodes[target].value.filter(|it| members.contains(it));
                    let from = from.filter(|_| !self.is_invoked_before(node, target));
                    let Some(from) = from else { continue };
                    let takes_known = !awaited.contains(&origin);
                    if let Some(why) = self.why_idle(reader, target, rules).filter(|_| takes_known)
                    {
                        idle.insert((node, from), why);
                        continue;
                    }
                    // The known attributes of a widened policy already hold after its first write.
                    let is_read = self.operations[node].step == Step::Read;
                    let interim = self.nodes[target].widening.filter(|_| takes_known && !is_read);
                    let label = EdgeLabel::firm(EdgeCause::Referenced);
                    self.graph.connect(interim.unwrap_or(from), node, label);
                }
            }
        }
        idle
    }

    /// Some resources are a setting of another object, as a queue's policy is. This keeps each such
    /// resource on a cycle after the write of its object, even if it refers to that object only
    /// indirectly.
    fn pin_settings(&mut self, cycle: &[usize], rules: &dyn Rules) {
        let entries = self.entries;
        let writer = |node: usize| {
            let entry = self.reader_at(node).filter(|&at| self.write_of(at).is_some())?;
            Some((node, entry))
        };
        let writers: Vec<_> = cycle.iter().filter_map(|&node| writer(node)).collect();
        let mut by_block = HashMap::<BlockAddress, Vec<usize>>::new();
        for &(node, at) in &writers {
            by_block.entry(entries[at].block()).or_default().push(node);
        }
        let mut barriers = HashMap::<&BlockAddress, Option<usize>>::new();
        for (node, at) in writers {
            let change = entries[at].change();
            for (owner, nodes) in
                change.dependencies.iter().filter_map(|it| by_block.get_key_value(it))
            {
                if rules.is_setting_of(&change.address.instance.resource, &owner.resource) {
                    let from = *barriers.entry(owner).or_insert_with(|| self.gather(nodes.clone()));
                    self.connect(from, node, EdgeLabel::firm(EdgeCause::Referenced));
                }
            }
        }
    }

    /// The entry whose inputs a node evaluates, if it does.
    fn reader_at(&self, node: usize) -> Option<usize> {
        let operation = self.operations.get(node)?;
        let reads = operation.step.writes() || matches!(operation.step, Step::Read | Step::Invoke);
        reads.then_some(operation.change)
    }

    /// If a reader that takes only known values from a target need not wait for it, returns the
    /// reason.
    fn why_idle(&self, reader: usize, target: usize, rules: &dyn Rules) -> Option<Str> {
        let [reader, target] = [reader, target].map(|at| self.entries[at].change());
        let resource = &reader.address.instance.resource;
        if target.action == Action::NoOp {
            return Some("what it reads there does not change".into());
        }
        if rules.is_setting_of(resource, &target.address.instance.resource) {
            return None;
        }
        if let Some(rule) = rules.takes_only_name(resource, &target.address.instance.resource) {
            return Some(format!("it takes only a name, which is known already ({rule})").into());
        }
        (target.action == Action::Update && rules.is_grant(resource))
            .then(|| "it is a grant, and what it names exists already".into())
    }
}

/// Tells whether a dependency in the state exists only because one block uses another's name. It
/// caches the answers of the rules and the program.
pub(super) struct NameOnlyDependencies<'a> {
    session: &'a Session<'a>,
    by_types: HashMap<(Str, Str), bool>,
    written: HashMap<BlockAddress, Option<HashSet<BlockAddress>>>,
}

impl<'a> NameOnlyDependencies<'a> {
    pub(super) fn new(session: &'a Session<'a>) -> Self {
        Self { session, by_types: HashMap::new(), written: HashMap::new() }
    }

    pub(super) fn contains(&mut self, reader: &BlockAddress, target: &BlockAddress) -> bool {
        let Session { rules, program, .. } = self.session;
        let (from, to) = (&reader.resource, &target.resource);
        let ask_rules = || rules.is_some_and(|it| it.takes_only_name(from, to).is_some());
        let types = (from.type_name.clone(), to.type_name.clone());
        if to.mode != ResourceMode::Managed
            || !*self.by_types.entry(types).or_insert_with(ask_rules)
        {
            return false;
        }
        let ask_program = || program.written_before(reader).map(HashSet::from_iter);
        let written = self.written.entry(reader.clone()).or_insert_with(ask_program);
        written.as_ref().is_some_and(|blocks| !blocks.contains(target))
    }
}
