//! Which of the instances that a value comes from have changed it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use trueup_model::cause::{Read, Upstream};
use trueup_model::plan::{Change, Drift};
use trueup_model::provider::StoredAttributes;
use trueup_model::{Action, BlockAddress, InstanceAddress, ObjectAddress};
use trueup_value::{Origin, OriginPicker, Path, Shape, Value, json};

use super::attributes::{public_part, reach};
use super::{Evidence, MOST_NAMED};
use crate::instance::same;

/// Of the changed origins of one value, only so many are looked at.
const MOST_EXAMINED: usize = 32;

/// An instance as the last apply left it, and as its readers see it now.
pub(super) struct History {
    pub(super) recorded: Value,
    pub(super) now: Value,
    /// The first attribute whose new value is known, and differs.
    edited: Option<Path>,
}

pub(super) struct Sources<'a> {
    evidence: &'a Evidence<'a>,
    drift: &'a [Drift],
    by_origin: HashMap<Origin, usize>,
    /// The entries of each block that have an action.
    acting: OnceCell<HashMap<BlockAddress, Vec<usize>>>,
    histories: Vec<OnceCell<History>>,
    /// For origins that are not wholly known, and for those with a known change.
    pickers: RefCell<[OriginPicker; 2]>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(evidence: &'a Evidence<'a>, drift: &'a [Drift]) -> Self {
        let entries = evidence.entries.iter().enumerate();
        let by_origin = entries.filter_map(|(at, it)| Some((it.wanted.as_ref()?.origin, at)));
        Self {
            evidence,
            drift,
            by_origin: by_origin.collect(),
            acting: OnceCell::new(),
            histories: evidence.entries.iter().map(|_| OnceCell::new()).collect(),
            pickers: RefCell::new([
                OriginPicker::new(MOST_EXAMINED),
                OriginPicker::new(MOST_EXAMINED),
            ]),
        }
    }

    fn change(&self, at: usize) -> &'a Change {
        &self.evidence.entries[at].decision.change
    }

    fn first_from(&self, address: &ObjectAddress) -> usize {
        self.evidence.entries.partition_point(|it| it.decision.change.address < *address)
    }

    pub(super) fn position(&self, address: &InstanceAddress) -> Option<usize> {
        let address = address.current();
        let at = self.first_from(&address);
        (self.evidence.entries.get(at)?.decision.change.address == address).then_some(at)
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

    /// `None` for a new data source, whose readers must have been edited to read it.
    fn last_result(&self, at: usize) -> Option<Value> {
        let decision = &self.evidence.entries[at].decision;
        let object = self.evidence.recorded.object(&decision.change.address)?;
        let StoredAttributes::Json(stored) = &object.stored.attributes else { return None };
        let value = json::decode(stored.text(), decision.schema.block.ty()).ok()?;
        Some(value.with_sensitive_paths(&object.sensitive))
    }

    /// The changes that `value` follows from. `reads` narrows what counts of each block.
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
        // The text does not say which attribute is read, but the value may be a copy of one.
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

    /// The first few instances of `target` with an action. With `fires_only`, a create or a delete
    /// does not count, nor a change of another attribute.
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
        let acting = self.acting(from, target).iter().copied().take(MOST_EXAMINED).filter(counts);
        acting.take(MOST_NAMED + 1).map(|at| self.upstream(at, &target.path)).collect()
    }

    /// Within one module, only the same instance of it counts.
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
