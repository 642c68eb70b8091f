//! Finds phantom changes, in which a planned value provably means the same as the recorded one.

use trueup_model::Ignored;
use trueup_model::drift::{Equivalences, ExistingObject, Suppression};
use trueup_value::{Path, Step, Str, Value};

use super::content::TrackedContent;
use crate::package::Digest;
use crate::rule::drift::{DriftRule, Equivalence};
use crate::rule::{Rule, RuleSet};
use crate::selector::Selector;
use crate::values::{elements_at, is_ignored, is_zero_value, string_at};

pub(crate) fn equivalences(rules: &RuleSet, object: &ExistingObject<'_>) -> Equivalences {
    let mut found = Equivalences::default();
    for (rule, by, selector) in applicable(rules, object) {
        let paths = equivalent_parts(rules, object, by, selector.own_path());
        let suppressions = paths.into_iter().map(|path| Suppression {
            address: object.address.clone(),
            rule: rule.id.clone(),
            reason: rule.reason.clone(),
            path,
        });
        match by {
            Equivalence::IgnoredKeysOf(_) => found.results.extend(suppressions),
            _ => found.inputs.extend(suppressions.filter(|it| keeps_secrecy(object, &it.path))),
        }
    }
    found
}

/// Whether the only reason for an upload is a zip that was built again from the same files.
pub(super) fn is_only_rebuilt(rules: &RuleSet, object: &ExistingObject<'_>) -> bool {
    applicable(rules, object).any(|(_, by, _)| matches!(by, Equivalence::Zip))
        && rebuilt_inputs(rules, object).is_some()
}

fn applicable<'a>(
    rules: &'a RuleSet,
    object: &'a ExistingObject<'_>,
) -> impl Iterator<Item = (&'a Rule, &'a Equivalence, &'a Selector)> {
    let all = rules.drift_rules().filter_map(|(rule, drift)| {
        let DriftRule::Equivalent { attributes, by, .. } = drift else { return None };
        Some(attributes.iter().map(move |selector| (rule, by, selector)))
    });
    all.flatten().filter(|(.., it)| it.matches(&object.address.resource, object.config))
}

/// Keeping a prior value also keeps its marks, which must not expose a value that became sensitive.
fn keeps_secrecy(object: &ExistingObject<'_>, path: &Path) -> bool {
    let is_secret = |value: &Value| value.at(path).is_some_and(|it| it.deep_marks().is_secret());
    is_secret(object.prior) || !is_secret(object.config)
}

fn equivalent_parts(
    rules: &RuleSet,
    object: &ExistingObject<'_>,
    by: &Equivalence,
    names: &[String],
) -> Vec<Path> {
    let Some(name) = names.first() else { return Vec::new() };
    match by {
        Equivalence::Zip => rebuilt_inputs(rules, object).unwrap_or_default(),
        Equivalence::IgnoredKeysOf(own) => ignored_keys(object, name, own),
        _ if is_ignored(object.ignored, name) && names.len() == 1 => Vec::new(),
        Equivalence::EmptyBlock => {
            let values = object.prior.get(name).zip(object.config.get(name));
            let empty =
                values.filter(|(old, new)| old != new && is_zero_value(old) && is_zero_value(new));
            Vec::from_iter(empty.map(|_| Path::attribute(name.as_str())))
        }
        Equivalence::Default(default) => {
            let unset = elements_at(object.prior, names).into_iter().filter(|(path, old)| {
                old.as_str() == Some(default)
                    && object.config.at(path).is_some_and(|it| it.is_null())
            });
            unset.map(|(path, _)| path).collect()
        }
        Equivalence::Policy => {
            let dialect = rules.definitions.dialect(&object.address.resource.type_name);
            documents(object, names, |old, new| {
                dialect.is_some_and(|it| it.are_equivalent(old, new))
            })
        }
        Equivalence::OfCloud(test) => {
            documents(object, names, |old, new| test(old, new, object.prior))
        }
    }
}

/// The equivalent documents, other than those that the provider has already left unchanged.
fn documents(
    object: &ExistingObject<'_>,
    names: &[String],
    are_equivalent: impl Fn(&str, &str) -> bool,
) -> Vec<Path> {
    let equivalent = elements_at(object.prior, names).into_iter().filter(|(path, old)| {
        let new = object.config.at(path).filter(|_| object.planned.at(path).as_ref() != Some(old));
        let texts = old.as_str().zip(new.as_ref().and_then(Value::as_str));
        texts.is_some_and(|(old, new)| are_equivalent(old, new))
    });
    equivalent.map(|(path, _)| path).collect()
}

/// The keys of the map `merged` whose values change, although they are ignored in the map `own`.
///
/// Ignoring all of `own` covers only the keys that the object has in it. A key that the object
/// lacks has no value to keep, so adding it is a real change.
fn ignored_keys(object: &ExistingObject<'_>, merged: &str, own: &str) -> Vec<Path> {
    let Ignored::Paths(paths) = object.ignored else { return Vec::new() };
    let Some(old) = object.prior.get(merged) else { return Vec::new() };
    let entry = |value: &Value, map: &str, key: &str| value.get(map)?.get(key);
    let whole = Path::attribute(own);
    let is_covered = |key: &Str| {
        paths.contains(&whole.join(Step::Key(key.clone())))
            || paths.contains(&whole) && entry(object.prior, own, key).is_some()
    };
    let keys = old.as_entries().into_iter().flat_map(|it| it.keys());
    keys.filter(|key| old.get(key) != entry(object.planned, merged, key) && is_covered(key))
        .map(|key| Path::attribute(merged).join(Step::Key(key.clone())))
        .collect()
}

/// The inputs that changed only because the package was built again from the same files. A changed
/// hash that is not the file's digest is the user's way to force an upload, so it is respected.
fn rebuilt_inputs(rules: &RuleSet, object: &ExistingObject<'_>) -> Option<Vec<Path>> {
    let content = TrackedContent::of(rules, &object.address.resource, object.planned)?;
    let (upload, old) = (content.upload, object.baseline?.package.as_ref()?);
    let changed = content.changed(object.prior, object.planned);
    let (hashes, others): (Vec<&String>, Vec<_>) =
        changed.iter().partition(|name| upload.hashes.contains(name));
    // If an unknown argument caused an upload after all, that upload would use the old file name.
    let is_unknown = |name: &String| {
        let values = [object.config, object.planned].map(|it| it.get(name));
        values.iter().all(|value| value.as_ref().is_some_and(|it| !it.is_wholly_known()))
    };
    let has_other_change = others.iter().any(|name| Some(*name) != upload.file.as_ref());
    if changed.is_empty() || has_other_change || content.triggers().any(is_unknown) {
        return None;
    }
    let package = content.package(object.planned)?.ok()?;
    let bytes = package.digest(Digest::Sha256).ok()?;
    let is_of_file =
        |hash| bytes.is(hash) || package.digest(Digest::Md5).is_ok_and(|it| it.is(hash));
    let is_rebuilt = !bytes.is(&old.bytes)
        && hashes.iter().all(|name| string_at(object.planned, name).is_some_and(is_of_file))
        && package.files().ok()?.is(old.files.as_ref()?);
    is_rebuilt.then(|| changed.iter().map(|name| Path::attribute(name.as_str())).collect())
}
