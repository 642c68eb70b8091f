//! Finds which of the instances that a value is computed from have changed it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use trueup_model::cause::{Read, Upstream};
use trueup_model::plan::{Change, Drift};
use trueup_model::{Action, BlockAddress, InstanceAddress, ObjectAddress};
use trueup_value::{Origin, OriginPicker, Path, Shape, Value};

use super::attributes::public_part;
use super::{MAX_NAMED, PlanningFacts};
use crate::compare::{reach, same};

/// How many changed instances are examined for one value. The limit keeps the cost linear.
const MAX_EXAMINED: usize = 32;

/// An instance's value as the last apply left it, and as its readers see it now.
pub(super) struct History {
    pub(super) recorded: Value,
    pub(super) now: Value,
    /// The first attribute whose new value is known and differs from the recorded one.
    edited: Option<Path>,
}

pub(super) struct UpstreamChanges<'a> {
    facts: &'a PlanningFacts<'a>,
    drift: &'a [Drift],
    by_origin: HashMap<Origin, usize>,
    /// For each block, the entries whose action is not `NoOp`.
    acting: OnceCell<HashMap<BlockAddress, Vec<usize>>>,
    histories: Vec<OnceCell<History>>,
    /// Cached searches through sets of origins: one for instances with unknown values, and one for
    /// instances with a known change.
    pickers: RefCell<[OriginPicker; 2]>,
}

impl<'a> UpstreamChanges<'a> {
    pub(super) fn new(facts: &'a PlanningFacts<'a>, drift: &'a [Drift]) -> Self {
        let entries = facts.entries.iter().enumerate();
        let by_origin = entries.filter_map(|(at, it)| Some((it.declaration.as_ref()?.origin, at)));
        Self {
            facts,
            drift,
            by_origin: by_origin.collect(),
            acting: OnceCell::new(),
            histories: facts.entries.iter().map(|_| OnceCell::new()).collect(),
            pickers: RefCell::new([
                OriginPicker::new(MAX_EXAMINED),
                OriginPicker::new(MAX_EXAMINED),
            ]),
        }
    }

    fn change(&self, at: usize) -> &'a Change {
        self.facts.entries[at].change()
    }

    fn first_from(&self, address: &ObjectAddress) -> usize {
        self.facts.entries.partition_point(|it| it.change().address < *address)
    }

    pub(super) fn position(&self, address: &InstanceAddress) -> Option<usize> {
        let address = address.current();
        let at = self.first_from(&address);
        (self.facts.entries.get(at)?.decision.change.address == address).then_some(at)
    }

    pub(super) fn drift(&self, at: usize) -> Option<&'a Drift> {
        let found = self.drift.binary_search_by(|it| it.address.cmp(&self.change(at).address));
        found.ok().map(|it| &self.drift[it])
    }

    pub(super) fn history(&self, at: usize) -> &History {
        self.histories[at].get_or_init(|| {
            let change = self.change(at);
            let now = change.after.value.clone();
            let recorded = match self.drift(at) {
                Some(drift) => drift.before.clone(),
                None if change.address.instance.is_managed() => change.before.value.clone(),
                None => self.last_result(at).unwrap_or_else(|| now.clone()),
            };
            let differs = |path: &Path| is_known_change(&recorded, &now, path);
            let edited = now.steps().map(|(step, _)| Path(vec![step])).find(differs);
            History { recorded, now, edited }
        })
    }

    /// A data source's result in the state. Returns `None` for a new data source, since its readers
    /// must have been edited to read it.
    fn last_result(&self, at: usize) -> Option<Value> {
        let decision = &self.facts.entries[at].decision;
        let object = self.facts.recorded.object(&decision.change.address)?;
        let value = object.stored.decode(decision.schema.block.ty())?;
        Some(value.with_sensitive_paths(&object.sensitive))
    }

    /// The upstream changes that cause `value` to change. `reads` says which attributes of each
    /// block the value may be computed from.
    pub(super) fn behind(&self, value: &Value, reads: &[Read]) -> Vec<Upstream> {
        let is_known = value.is_wholly_known();
        let counts = |at: usize| match is_known {
            true => self.history(at).edited.is_some(),
            false => !self.change(at).after.value.is_wholly_known(),
        };
        let origins = self.pickers.borrow_mut()[usize::from(is_known)]
            .pick(&value.deep_marks().origins, |it| {
                self.by_origin.get(&it).is_some_and(|at| counts(*at))
            });
        let changed = origins.into_iter().filter_map(|origin| {
            let at = self.by_origin[&origin];
            let path = match value.as_unknown().map(|it| &it.shape) {
                Some(Shape::Attribute(source, path)) if *source == origin => path.clone(),
                _ => self.changed_part(at, value, reads)?,
            };
            Some(self.upstream(at, &path))
        });
        let mut changed: Vec<Upstream> = changed.collect();
        changed.sort_by(|a, b| a.address.cmp(&b.address));
        changed
    }

    /// The part of an instance that `value` reads and that has changed, if there is one.
    fn changed_part(&self, at: usize, value: &Value, reads: &[Read]) -> Option<Path> {
        let (block, History { recorded, now, .. }) =
            (self.change(at).address.instance.block(), self.history(at));
        let has_changed = |path: &Path| match value.is_wholly_known() {
            true => is_known_change(recorded, now, path),
            false => reach(now, path).is_some_and(|it| !it.is_wholly_known()),
        };
        let paths: Vec<&Path> =
            reads.iter().filter(|it| it.block == block).map(|it| &it.path).collect();
        if !paths.is_empty() && paths.iter().all(|path| !path.0.is_empty()) {
            return paths.into_iter().find(|path| has_changed(path)).cloned();
        }
        // The source text does not say which attribute is read, but the value may be a copy of one.
        let copies =
            now.steps().filter(|(_, it)| same(it, value)).map(|(step, _)| Path(vec![step]));
        let copies: Vec<Path> = copies.collect();
        match copies.is_empty() {
            true => Some(Path::root()),
            false => copies.into_iter().find(has_changed),
        }
    }

    fn upstream(&self, at: usize, path: &Path) -> Upstream {
        let change = self.change(at);
        Upstream {
            address: change.address.instance.clone(),
            path: public_part(&change.after.value, path),
        }
    }

    /// The first few instances of `target` that have an action. With `fires_only`, only a change
    /// that fires `replace_triggered_by` counts: an update or replacement that changes the target's
    /// path.
    pub(super) fn changed(
        &self,
        from: &InstanceAddress,
        target: &Read,
        fires_only: bool,
    ) -> Vec<Upstream> {
        let counts = |at: &usize| {
            let Change { action, before, after, .. } = self.change(*at);
            let (old, new) =
                (reach(&before.value, &target.path), reach(&after.value, &target.path));
            let differs =
                target.path.0.is_empty() || !old.zip(new).is_some_and(|(a, b)| same(&a, &b));
            !fires_only || (*action == Action::Update || action.is_replace()) && differs
        };
        let acting = self.acting(from, target).iter().copied().take(MAX_EXAMINED).filter(counts);
        acting.take(MAX_NAMED + 1).map(|at| self.upstream(at, &target.path)).collect()
    }

    /// The entries of `target` that have an action. If it is in the same module as `from`, only
    /// those in the same module instance count.
    fn acting(&self, from: &InstanceAddress, target: &Read) -> &[usize] {
        let by_block = self.acting.get_or_init(|| {
            let mut by_block = HashMap::<_, Vec<usize>>::new();
            for at in (0..self.histories.len()).filter(|at| self.change(*at).action != Action::NoOp)
            {
                by_block.entry(self.change(at).address.instance.block()).or_default().push(at);
            }
            by_block
        });
        let all = by_block.get(&target.block).map_or(&[][..], Vec::as_slice);
        if from.module.path() != target.block.module {
            return all;
        }
        let key = target.key.clone().unwrap_or_default();
        let first = InstanceAddress {
            module: from.module.clone(),
            resource: target.block.resource.clone(),
            key,
        };
        let start = self.first_from(&first.current());
        let rest = &all[all.partition_point(|at| *at < start)..];
        let is_meant = |it: &InstanceAddress| {
            it.module == from.module && (target.key.is_none() || it.key == first.key)
        };
        &rest[..rest.partition_point(|at| is_meant(&self.change(*at).address.instance))]
    }
}

fn is_known_change(recorded: &Value, now: &Value, path: &Path) -> bool {
    match (reach(recorded, path), reach(now, path)) {
        (_, Some(new)) if !new.is_known() => false,
        (Some(old), Some(new)) => !same(&old, &new),
        (Some(only), None) | (None, Some(only)) => !only.is_null(),
        (None, None) => false,
    }
}
