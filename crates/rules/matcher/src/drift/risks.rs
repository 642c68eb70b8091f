//! Tells from a configuration alone which resources risk phantom changes, or drift that OpenTofu's
//! plan would not show. The audit reports these.

use std::slice::from_ref;

use trueup_model::Ignored;
use trueup_model::rules::RuleSubject;
use trueup_value::{Data, Path, Str, Value};

use super::additions::exclusive_objects;
use crate::attribute::View;
use crate::index::ResourceIndex;
use crate::rule::RuleSet;
use crate::rule::drift::{AdditionRule, DriftRule, Equivalence, UploadSettings};
use crate::values::{elements_at, is_ignored, is_set, is_zero_value};

pub struct DriftRisk {
    pub rule: Str,
    pub reason: Str,
    pub kind: DriftRiskKind,
    pub subject: usize,
    /// The argument at fault. The path is empty if the risk concerns the whole resource.
    pub path: Path,
    pub fix: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DriftRiskKind {
    /// Every plan shows a change that changes nothing.
    Phantom,
    /// A plan shows such a change for some inputs, or after something else has touched the object.
    PossiblePhantom,
    UnseenDrift,
}

/// `ignored` holds the `ignore_changes` of each subject, at the subject's position.
pub(crate) fn risks(
    rules: &RuleSet,
    index: &ResourceIndex<'_>,
    ignored: &[&Ignored],
) -> Vec<DriftRisk> {
    let mut all = Vec::new();
    let matching = |selectors| {
        let covered = index.each_covered(selectors).map(|(it, at)| (it, at, &index.subjects[at]));
        covered.filter(|(it, _, subject)| it.matches(&subject.address.resource, subject.config))
    };
    for (rule, drift) in rules.drift_rules() {
        let risk = |subject, (kind, path, fix)| DriftRisk {
            rule: rule.id.clone(),
            reason: rule.reason.clone(),
            kind,
            subject,
            path,
            fix,
        };
        let unseen = |at, fix| risk(at, (DriftRiskKind::UnseenDrift, Path::root(), fix));
        match drift {
            DriftRule::Equivalent { by, recurs_in, .. } => {
                for (selector, at, subject) in matching(recurs_in) {
                    let found = phantom(subject, ignored[at], by, selector.own_path());
                    all.extend(found.map(|it| risk(at, it)));
                }
            }
            DriftRule::Content(content) => {
                for (selector, at, subject) in matching(&content.witnesses) {
                    let fix = untracked_content(
                        subject,
                        ignored[at],
                        &content.upload,
                        &selector.own_path()[0],
                    );
                    all.extend(fix.map(|fix| unseen(at, fix)));
                }
            }
            DriftRule::Addition(addition) => {
                let mut fix = String::from("Run `trueup drift`, which lists what was added.");
                let exclusive = addition.exclusive.first();
                fix.extend(
                    exclusive.map(|it| format!(" To have it removed, declare {}.", it.types)),
                );
                let subjects = unguarded_lists(index, ignored, addition).into_iter();
                all.extend(subjects.map(|at| unseen(at, fix.clone())));
            }
            DriftRule::Unobserved(types) => {
                let fix = "No plan shows this, trueup's included. Watch for it in another way.";
                all.extend(matching(types).map(|(_, at, _)| unseen(at, fix.into())));
            }
            DriftRule::Source(_) | DriftRule::Recheck(_) => {}
        }
    }
    all
}

/// The kind, the argument and the fix of a phantom change that the subject's configuration invites.
fn phantom(
    subject: &RuleSubject<'_>,
    ignored: &Ignored,
    by: &Equivalence,
    names: &[String],
) -> Option<(DriftRiskKind, Path, String)> {
    use DriftRiskKind::{Phantom, PossiblePhantom};
    let name = names.first().filter(|name| !is_ignored(ignored, name))?;
    let path = Path::attribute(name.as_str());
    match by {
        Equivalence::EmptyBlock => {
            let blocks = subject.config.get(name).filter(|it| it.children().next().is_some())?;
            let fix = format!(
                "Write the {name} block only when it holds something, with a dynamic block."
            );
            let kind = if is_zero_value(&blocks) { Phantom } else { PossiblePhantom };
            may_be_zero_value(&blocks).then_some((kind, path, fix))
        }
        Equivalence::Default(default) => {
            // The check of `ignore_changes` above has already covered every path inside `name`.
            elements_at(subject.config, names).iter().find(|(_, it)| it.is_null())?;
            Some((Phantom, path, format!("Set {} to {default:?}.", names.join("."))))
        }
        Equivalence::IgnoredKeysOf(own) => {
            let fix = format!("In ignore_changes, list {name} in the same way as {own}.");
            let applies = subject.config.get(name).is_some() && is_ignored(ignored, own);
            applies.then_some((PossiblePhantom, Path::root(), fix))
        }
        // These depend on what the cloud returns, or on how a package is built.
        Equivalence::Policy | Equivalence::Zip | Equivalence::OfCloud(_) => None,
    }
}

/// An unknown collection with no origins comes from a variable, so it may be empty.
fn may_be_zero_value(value: &Value) -> bool {
    match value.data() {
        Data::Unknown(it) => it.ty.element().is_some() && value.marks().origins.is_empty(),
        Data::List(_) | Data::Object(_) => value.children().all(may_be_zero_value),
        _ => is_zero_value(value),
    }
}

/// Returns advice if the subject declares content that its provider uploads but never compares.
fn untracked_content(
    subject: &RuleSubject<'_>,
    ignored: &Ignored,
    upload: &UploadSettings,
    witness: &str,
) -> Option<String> {
    let is_given = |name: &String| is_set(subject.config, name);
    let is_owned_elsewhere = upload.declaring().any(|it| is_ignored(ignored, it));
    if is_owned_elsewhere || is_set(subject.config, witness) || !upload.inputs.iter().any(is_given)
    {
        return None;
    }
    let mut fix =
        String::from("Run `trueup drift`, which reads the same state and looks for this.");
    let lacks_hash = upload.file.iter().any(is_given) && !upload.hashes.iter().any(is_given);
    let hash = upload.hashes.first().filter(|_| lacks_hash);
    fix.extend(
        hash.map(|it| format!(" Also set {it}, or a change of the local file is missed too.")),
    );
    Some(fix)
}

/// The subjects to whose list of members anything can be added without a plan showing it.
fn unguarded_lists(
    index: &ResourceIndex<'_>,
    ignored: &[&Ignored],
    rule: &AdditionRule,
) -> Vec<usize> {
    let (holder, list) = (from_ref(&rule.listed_by.holder), &rule.listed_by.members[0]);
    let holders = index.select(holder, &rule.kind, View::Planned, |it| !is_set(it.config, list));
    let exclusive = exclusive_objects(index, rule);
    let unguarded = holders.iter().filter(|it| !exclusive.contains(&it.object));
    unguarded.map(|it| it.subject).filter(|&at| !is_ignored(ignored[at], list)).collect()
}
