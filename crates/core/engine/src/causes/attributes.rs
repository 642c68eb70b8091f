//! Finds the cause of each attribute's change by comparing four values: the one in the state, the
//! one that the refresh found, the configured one and the planned one.

use std::collections::BTreeSet;

use trueup_model::cause::{Cause, CauseKind};
use trueup_model::{Action, Block, Ignored};
use trueup_provider_contract::{fulfils, ignore_changes, is_blank, without_write_only};
use trueup_value::{Data, Path, Shape, Step, Type, Value};

use super::{Explainer, following};
use crate::compare::{reach, same};
use crate::unmet::digest;

/// The four values of one part of an object. A value that is absent is null.
#[derive(Clone)]
struct AttributeValues {
    path: Path,
    recorded: Value,
    live: Value,
    config: Value,
    planned: Value,
}

impl Explainer<'_> {
    /// `is_explained` says that the action already has a cause which concerns the whole object.
    pub(super) fn of_attributes(&mut self, at: usize, is_explained: bool) -> Vec<Cause> {
        let change = self.facts.entries[at].change();
        let Some(whole) = self.whole(at) else { return Vec::new() };
        let (mut causes, mut results) = (Vec::new(), Vec::new());
        let unmet = self.still_unmet(at, &whole);
        for mut part in whole.clone().differences() {
            let overlaps = |it: &Path| it.starts_with(&part.path) || part.path.starts_with(it);
            let forces_replacement = change.replace_paths.iter().any(overlaps);
            if change.action.is_replace() && !forces_replacement && part.is_blank() {
                continue;
            }
            let is_restated = part.restates(&whole);
            if is_restated {
                part.recorded = part.live.clone();
            }
            let is_result = is_restated || self.is_result(at, &part);
            let is_unmet = part.path.0.first().is_some_and(|it| unmet.contains(it));
            let found = self.of_part(at, &part, is_result, is_unmet).into_iter();
            let list = if is_result && !forces_replacement { &mut results } else { &mut causes };
            list.extend(found.map(|cause| Cause { forces_replacement, ..cause }));
        }
        // Drift in a computed attribute is worth showing, unless it may only reflect drift in
        // another attribute.
        let is_drift = |it: &Cause| it.kind == CauseKind::Drift;
        if change.action.writes() && !causes.iter().any(is_drift) {
            causes.extend(results.extract_if(.., |it| is_drift(it) && whole.plans_known(&it.path)));
        }
        causes.sort_by_key(|cause| !cause.forces_replacement);
        // An object with no action may still cause changes in its readers, through any of its
        // attributes.
        if change.action == Action::NoOp && change.address.instance.is_managed() {
            causes.append(&mut results);
        }
        if causes.is_empty() && !is_explained {
            causes = self.fallback_causes(at, &whole, results);
        }
        causes
    }

    /// The four values of a whole object. If it is only read, or has only drifted, its change is
    /// from the recorded value to the new one.
    fn whole(&self, at: usize) -> Option<AttributeValues> {
        let entry = &self.facts.entries[at];
        let (change, block) = (entry.change(), &entry.decision.schema.block);
        let history = self.upstream_changes.history(at);
        let (recorded, planned) = (history.recorded.clone(), history.now.clone());
        let live = match change.action {
            Action::NoOp => recorded.clone(),
            _ => change.before.value.clone(),
        };
        let ignored = change.ignored();
        let config = without_write_only(block, &entry.declaration.as_ref()?.config);
        let config = match ignored {
            Ignored::All => live.clone(),
            _ => ignore_changes(Some(block), &ignored, &live, &config),
        };
        let planned = match change.action {
            Action::Read => config.clone(),
            // A new object gets the configured values of ignored attributes, but they are not why
            // it is replaced.
            action if action.is_replace() => ignore_changes(None, &ignored, &live, &planned),
            _ => planned,
        };
        Some(AttributeValues { path: Path::root(), recorded, live, config, planned })
    }

    /// The attributes that the last apply failed to set, and whose configuration has not changed
    /// since.
    fn still_unmet(&self, at: usize, whole: &AttributeValues) -> Vec<Step> {
        let unmet = self.facts.entries[at].decision.prior.iter().flat_map(|it| &it.unmet);
        let unchanged = unmet.filter(|(name, asked)| {
            digest(name, &whole.config, &whole.planned).as_ref() == Some(*asked)
        });
        unchanged.map(|(name, _)| Step::Attribute(name.clone())).collect()
    }

    /// Whether the provider, rather than the configuration, chose the planned value. Such a change
    /// is usually a consequence of the others.
    fn is_result(&self, at: usize, part: &AttributeValues) -> bool {
        let decision = &self.facts.entries[at].decision;
        let AttributeValues { path, live, config, planned, .. } = part;
        let is_unset = config.is_null() || config.as_items().is_some_and(<[_]>::is_empty);
        match decision.change.action {
            Action::Read => config.is_wholly_known(),
            _ if !is_unset => same(config, live),
            _ => {
                !planned.is_wholly_known() || is_providers(&decision.schema.block, &path.0, planned)
            }
        }
    }

    fn of_part(
        &mut self,
        at: usize,
        part: &AttributeValues,
        is_result: bool,
        is_unmet: bool,
    ) -> Vec<Cause> {
        let change = self.facts.entries[at].change();
        let address = &change.address.instance;
        let AttributeValues { path, recorded, live, config, planned } = part;
        let restores = fulfils(recorded, planned) && planned.is_known();
        let has_drifted = change.action.writes()
            && !same(recorded, live)
            && (restores || !fulfils(live, recorded));
        let mut cause = |kind| self.cause(kind, address, path.clone());
        let (mut causes, kind) = match change.action {
            Action::NoOp if address.is_managed() => return vec![cause(CauseKind::Drift)],
            _ if has_drifted && (restores || is_result || is_unmet) => {
                return vec![cause(CauseKind::Drift)];
            }
            _ if is_result && !address.is_managed() => return vec![cause(CauseKind::Reread)],
            _ if is_unmet && planned.is_known() => return vec![cause(CauseKind::Unmet)],
            _ if is_result => return vec![cause(CauseKind::Provider)],
            _ => (
                Vec::from_iter(has_drifted.then(|| cause(CauseKind::Drift))),
                if change.imported.is_some() { CauseKind::Imported } else { CauseKind::Edit },
            ),
        };
        let (edit, site) = (cause(kind), self.site(address, path));
        let provenance = &site.1;
        let upstream = self.upstream_changes.behind(config, &provenance.reads);
        let call = match config.is_wholly_known() {
            true => provenance.changing_call.as_ref(),
            false => provenance
                .unknown_call
                .as_ref()
                .filter(|_| upstream.is_empty() || has_own_unknown(config)),
        };
        causes
            .extend(call.map(|it| Cause { kind: CauseKind::Volatile, ..edit.clone() }.blaming(it)));
        match upstream.is_empty() {
            false => causes.push(following(Cause { kind: CauseKind::Upstream, ..edit }, upstream)),
            true if call.is_some() => {}
            true if config.is_wholly_known() => causes.push(edit),
            true => causes.push(Cause { kind: CauseKind::Volatile, ..edit }),
        }
        causes
    }

    /// The causes of a change in which no configured value differs.
    fn fallback_causes(
        &mut self,
        at: usize,
        whole: &AttributeValues,
        mut results: Vec<Cause>,
    ) -> Vec<Cause> {
        let change = self.facts.entries[at].change();
        let address = &change.address.instance;
        let is_known = |it: &Cause| whole.plans_known(&it.path);
        if results.iter().any(is_known) {
            results.retain(is_known);
        }
        let [old, new] =
            [&whole.live, &whole.planned].map(|it| BTreeSet::from_iter(it.sensitive_paths()));
        if change.action == Action::Update && !results.iter().any(is_known) && old != new {
            let public = |path| public_part(&whole.live, &public_part(&whole.planned, path));
            let paths: BTreeSet<Path> = old.symmetric_difference(&new).map(public).collect();
            return paths
                .into_iter()
                .map(|it| self.cause(CauseKind::Sensitivity, address, it))
                .collect();
        }
        if results.is_empty() && change.action != Action::NoOp {
            let path = change.replace_paths.first().map(|it| public_part(&whole.planned, it));
            results.push(self.cause(CauseKind::Provider, address, path.unwrap_or_default()));
        }
        results
    }
}

impl AttributeValues {
    /// The smallest parts in which the planned value differs from the live one.
    fn differences(self) -> Vec<AttributeValues> {
        if same(&self.live, &self.planned) {
            return Vec::new();
        }
        let steps = self.steps();
        let inner: Vec<AttributeValues> =
            steps.into_iter().flat_map(|step| self.step(step).differences()).collect();
        if inner.is_empty() && !self.path.0.is_empty() { vec![self] } else { inner }
    }

    /// The steps to the children. There are none if the live and planned children cannot be matched
    /// up, or if their keys are secret.
    fn steps(&self) -> BTreeSet<Step> {
        let Self { recorded, live, config, planned, .. } = self;
        let is_secret = [recorded, live, config, planned].iter().any(|it| it.marks().is_secret());
        let is_aligned = match (live.data(), planned.data()) {
            _ if self.path.0.is_empty() => true,
            _ if is_secret || !config.is_known() => false,
            (Data::Map(_), Data::Map(_)) | (Data::Object(_), Data::Object(_)) => true,
            (Data::Set(_), _) | (_, Data::Set(_)) => false,
            _ => live.as_items().zip(planned.as_items()).is_some_and(|(a, b)| a.len() == b.len()),
        };
        let steps = live.steps().chain(planned.steps()).map(|(step, _)| step);
        steps.filter(|_| is_aligned).collect()
    }

    fn step(&self, step: Step) -> AttributeValues {
        let inside = |value: &Value| {
            value
                .step(&step)
                .unwrap_or_else(|| Value::null(Type::Dynamic).with_marks(value.marks()))
        };
        let [recorded, live, config, planned] =
            [&self.recorded, &self.live, &self.config, &self.planned].map(inside);
        AttributeValues { path: self.path.join(step), recorded, live, config, planned }
    }

    /// Whether the refresh only copied entries into this map from another map that the provider
    /// computes. A provider that merges in defaults, such as default tags, does that when its own
    /// settings change, and it is not drift.
    fn restates(&self, whole: &AttributeValues) -> bool {
        let entries: Vec<_> = match &self.path.0[..] {
            _ if !is_blank(&self.recorded) || !is_blank(&self.config) => return false,
            [_, Step::Key(key)] => vec![(key, &self.live)],
            [_] => self.live.as_entries().into_iter().flatten().collect(),
            _ => return false,
        };
        let is_unset = |step: &Step| whole.config.step(step).is_some_and(|it| it.is_null());
        let mut maps = whole.recorded.steps().filter(|(step, _)| is_unset(step)).map(|(_, it)| it);
        let holds = |map: &Value| entries.iter().all(|(key, it)| map.get(key).as_ref() == Some(it));
        !entries.is_empty() && maps.any(holds)
    }

    fn plans_known(&self, path: &Path) -> bool {
        reach(&self.planned, path).is_none_or(|it| it.is_wholly_known())
    }

    fn is_blank(&self) -> bool {
        is_blank(&self.live) && is_blank(&self.planned)
    }
}

/// Whether the provider decides the value at `steps` when the configuration does not set it.
fn is_providers(block: &Block, steps: &[Step], planned: &Value) -> bool {
    let Some(name) = steps.first().and_then(Step::name) else { return !is_blank(planned) };
    let (attribute, nested) = (block.attributes.get(name), block.blocks.get(name));
    let inner = attribute.and_then(|it| it.nested.as_ref()).map(|it| (it.nesting, &it.block));
    match inner.or(nested.map(|it| (it.nesting, &it.block))) {
        _ if attribute.is_some_and(|it| it.computed) => true,
        Some((trueup_model::Nesting::Single | trueup_model::Nesting::Group, inner)) => {
            is_providers(inner, &steps[1..], planned)
        }
        Some((_, inner)) => is_providers(inner, steps.get(2..).unwrap_or_default(), planned),
        None => false,
    }
}

/// Whether some unknown part of the value comes from no instance, as the result of `timestamp()`
/// does.
fn has_own_unknown(value: &Value) -> bool {
    match value.as_unknown().map(|it| &it.shape) {
        None => !value.is_wholly_known() && value.children().any(has_own_unknown),
        Some(Shape::Template(parts)) => parts.iter().any(has_own_unknown),
        Some(Shape::Encoded(_, structure)) => has_own_unknown(structure),
        Some(Shape::Opaque | Shape::Attribute(..)) => value.marks().origins.is_empty(),
    }
}

/// Shortens `path` so that it does not enter a sensitive part of `value`, whose keys are secret
/// too.
pub(super) fn public_part(value: &Value, path: &Path) -> Path {
    let mut inside = Some(value.clone());
    let steps = path.0.iter().take_while(|step| {
        let is_public = !inside.as_ref().is_some_and(|it| it.marks().is_secret());
        inside = inside.as_ref().and_then(|it| it.step(step));
        is_public
    });
    Path(steps.cloned().collect())
}
