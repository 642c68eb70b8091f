//! Proofs that a planned value means what the recorded one does.

use trueup_model::Ignored;
use trueup_model::drift::{Equivalences, ExistingObject, Suppression};
use trueup_value::{Path, Step, Str, Value};

use super::content::Watch;
use super::{containers, holds, is_blank, is_ignored, leaves, text};
use crate::pack::drift::{Digest, Drift, Operator, names};
use crate::pack::{Library, Rule, Selector};
use crate::policy;

pub(crate) fn equivalences(library: &Library, case: &ExistingObject<'_>) -> Equivalences {
    let mut found = Equivalences::default();
    for (rule, operator, selector) in applicable(library, case) {
        let paths = equivalent_parts(library, case, operator, names(selector));
        let suppressions = paths.into_iter().map(|path| Suppression {
            address: case.address.clone(),
            rule: rule.id.clone(),
            reason: rule.reason.clone(),
            path,
        });
        match operator {
            Operator::IgnoredKeysOf(_) => found.results.extend(suppressions),
            _ => found.inputs.extend(suppressions.filter(|it| keeps_secrecy(case, &it.path))),
        }
    }
    found
}

/// Whether all that would make the provider upload is a zip rebuilt from the same files.
pub(super) fn is_only_rebuilt(library: &Library, case: &ExistingObject<'_>) -> bool {
    applicable(library, case).any(|(_, operator, _)| matches!(operator, Operator::Zip))
        && rebuilt(library, case).is_some()
}

fn applicable<'a>(
    library: &'a Library,
    case: &'a ExistingObject<'_>,
) -> impl Iterator<Item = (&'a Rule, &'a Operator, &'a Selector)> {
    let all = library.drift_rules().filter_map(|(rule, drift)| match drift {
        Drift::Equivalent(selectors, by, _) => Some(selectors.iter().map(move |it| (rule, by, it))),
        _ => None,
    });
    all.flatten().filter(|(.., it)| it.covers(&case.address.resource) && holds(it, case.config))
}

/// Keeping a prior value also keeps its marks, and must not expose what has become sensitive.
fn keeps_secrecy(case: &ExistingObject<'_>, path: &Path) -> bool {
    let is_secret = |object: &Value| object.at(path).is_some_and(|it| it.deep_marks().is_secret());
    is_secret(case.prior) || !is_secret(case.config)
}

fn equivalent_parts(
    library: &Library,
    case: &ExistingObject<'_>,
    by: &Operator,
    names: &[String],
) -> Vec<Path> {
    let Some(name) = names.first() else { return Vec::new() };
    let whole =
        |is_equivalent: bool| Vec::from_iter(is_equivalent.then(|| Path::attribute(name.as_str())));
    match by {
        Operator::Zip => rebuilt(library, case).unwrap_or_default(),
        Operator::IgnoredKeysOf(own) => ignored_keys(case, name, own),
        _ if is_ignored(case.ignored, name) && names.len() == 1 => Vec::new(),
        Operator::EmptyBlock => whole(
            case.prior
                .get(name)
                .zip(case.config.get(name))
                .is_some_and(|(old, new)| old != new && is_blank(&old) && is_blank(&new)),
        ),
        Operator::Default(default) => {
            let filled = leaves(case.prior, names).into_iter();
            let unset = filled.filter(|(path, old)| {
                old.as_str() == Some(default) && case.config.at(path).is_some_and(|it| it.is_null())
            });
            unset.map(|(path, _)| path).collect()
        }
        Operator::Policy => documents(case, names, policy::are_equivalent),
        Operator::Containers => {
            documents(case, names, |old, new| containers::are_equivalent(old, new, case.prior))
        }
    }
}

/// Those that the provider has not found equivalent by itself.
fn documents(
    case: &ExistingObject<'_>,
    names: &[String],
    are_equivalent: impl Fn(&str, &str) -> bool,
) -> Vec<Path> {
    let equivalent = leaves(case.prior, names).into_iter().filter(|(path, old)| {
        let new = case.config.at(path).filter(|_| case.planned.at(path).as_ref() != Some(old));
        let texts = old.as_str().zip(new.as_ref().and_then(Value::as_str));
        texts.is_some_and(|(old, new)| are_equivalent(old, new))
    });
    equivalent.map(|(path, _)| path).collect()
}

/// The keys of the map `merged` whose values change, though they are ignored in the map `own`.
/// Where all of `own` is ignored, that covers only the keys which the object has in it. A key that
/// the object lacks has no value to keep, so adding it is a real change.
fn ignored_keys(case: &ExistingObject<'_>, merged: &str, own: &str) -> Vec<Path> {
    let Ignored::Paths(paths) = case.ignored else { return Vec::new() };
    let Some(old) = case.prior.get(merged) else { return Vec::new() };
    let entry = |object: &Value, map: &str, key: &str| object.get(map)?.get(key);
    let whole = Path::attribute(own);
    let is_covered = |key: &Str| {
        paths.contains(&whole.join(Step::Key(key.clone())))
            || paths.contains(&whole) && entry(case.prior, own, key).is_some()
    };
    let keys = old.as_entries().into_iter().flat_map(|it| it.keys());
    keys.filter(|key| old.get(key) != entry(case.planned, merged, key) && is_covered(key))
        .map(|key| Path::attribute(merged).join(Step::Key(key.clone())))
        .collect()
}

/// The inputs that changed because the package was built again from the same files. A hash that is
/// not the file's is someone's way to ask for an upload, and gets one.
fn rebuilt(library: &Library, case: &ExistingObject<'_>) -> Option<Vec<Path>> {
    let watch = Watch::of(library, &case.address.resource, case.planned)?;
    let (terms, old) = (watch.terms, case.baseline?.package.as_ref()?);
    let changed = watch.changed(case.prior, case.planned);
    let (hashes, others): (Vec<&String>, Vec<_>) =
        changed.iter().partition(|name| terms.hashes.contains(name));
    // If an unknown argument caused an upload after all, it would be from the old file name.
    let is_unknown = |name: &String| {
        let values = [case.config, case.planned].map(|it| it.get(name));
        values.iter().all(|value| value.as_ref().is_some_and(|it| !it.is_wholly_known()))
    };
    if changed.is_empty()
        || others.iter().any(|name| Some(*name) != terms.file.as_ref())
        || watch.causes_of_upload().any(is_unknown)
    {
        return None;
    }
    let package = watch.package(case.planned)?.ok()?;
    let bytes = package.digest(Digest::Sha256).ok()?;
    let is_of_file =
        |hash| bytes.is(hash) || package.digest(Digest::Md5).is_ok_and(|it| it.is(hash));
    let is_rebuilt = !bytes.is(&old.bytes)
        && hashes.iter().all(|name| text(case.planned, name).is_some_and(is_of_file))
        && package.files().ok()?.is(old.files.as_ref()?);
    is_rebuilt.then(|| changed.iter().map(|name| Path::attribute(name.as_str())).collect())
}
