//! The phantom changes and the unseen drift that a configuration alone shows an object to be open to.

use std::collections::HashSet;
use std::slice::from_ref;

use trueup_model::Ignored;
use trueup_model::rules::RuleSubject;
use trueup_value::{Data, Path, Step, Str, Value};

use super::{holds, is_blank, is_ignored, is_set, leaves};
use crate::pack::Selector;
use crate::pack::drift::{Addition, Content, Drift, Operator, names};
use crate::survey::{Survey, View};

pub struct Hazard {
    pub rule: Str,
    pub reason: Str,
    pub kind: HazardKind,
    pub subject: usize,
    /// The argument that it concerns, if one does.
    pub path: Path,
    pub fix: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HazardKind {
    /// Every plan shows a change that changes nothing.
    Phantom,
    /// A plan does for some inputs, or once something else has touched the object.
    PossiblePhantom,
    UnseenDrift,
}

type Found = (HazardKind, usize, Path, String);

/// Each subject has what its block ignores, at the same position.
pub(crate) fn hazards(survey: &Survey<'_>, ignored: &[&Ignored]) -> Vec<Hazard> {
    let mut all = Vec::new();
    for (rule, drift) in survey.library.drift_rules() {
        let found: Vec<Found> = match drift {
            Drift::Equivalent(_, by, selectors) => covered(survey, selectors)
                .filter_map(|(it, at)| {
                    let (kind, path, fix) =
                        phantom(&survey.subjects[at], ignored[at], by, names(it))?;
                    Some((kind, at, path, fix))
                })
                .collect(),
            Drift::Content(content) => covered(survey, &content.witnesses)
                .filter_map(|(it, at)| {
                    let fix =
                        unwatched(&survey.subjects[at], ignored[at], content, names(it).first()?)?;
                    Some((HazardKind::UnseenDrift, at, Path::root(), fix))
                })
                .collect(),
            Drift::Addition(addition) => open_lists(survey, ignored, addition),
            Drift::Unobserved(types) => {
                let fix = "No plan shows this, trueup's included. Watch for it in another way.";
                let found = |(_, at)| (HazardKind::UnseenDrift, at, Path::root(), fix.into());
                covered(survey, types).map(found).collect()
            }
            Drift::Source(_) | Drift::Recheck(_) => Vec::new(),
        };
        all.extend(found.into_iter().map(|(kind, subject, path, fix)| Hazard {
            rule: rule.id.clone(),
            reason: rule.reason.clone(),
            kind,
            subject,
            path,
            fix,
        }));
    }
    all
}

fn covered<'s>(
    survey: &'s Survey<'_>,
    selectors: &'s [Selector],
) -> impl Iterator<Item = (&'s Selector, usize)> {
    survey.each_covered(selectors).filter(|(it, at)| holds(it, survey.subjects[*at].config))
}

fn phantom(
    subject: &RuleSubject<'_>,
    ignored: &Ignored,
    by: &Operator,
    names: &[String],
) -> Option<(HazardKind, Path, String)> {
    let name = names.first().filter(|name| !is_ignored(ignored, name))?;
    let path = Path::attribute(name.as_str());
    match by {
        Operator::EmptyBlock => {
            let blocks = subject.config.get(name)?;
            let fix = format!(
                "Write the {name} block only when it holds something, with a dynamic block."
            );
            let kind =
                if is_blank(&blocks) { HazardKind::Phantom } else { HazardKind::PossiblePhantom };
            (blocks.children().next().is_some() && may_be_blank(&blocks))
                .then_some((kind, path, fix))
        }
        Operator::Default(default) => {
            let (at, _) = leaves(subject.config, names).into_iter().find(|(_, it)| it.is_null())?;
            let fix = format!("Set {} to {default:?}.", names.join("."));
            (!covers(ignored, &at)).then_some((HazardKind::Phantom, path, fix))
        }
        Operator::IgnoredKeysOf(own) => {
            let Ignored::Paths(paths) = ignored else { return None };
            let fix = format!("In ignore_changes, list {name} in the same way as {own}.");
            let is_own =
                |it: &Path| it.0.first().and_then(Step::name).is_some_and(|it| **it == **own);
            let applies = subject.config.get(name).is_some() && paths.iter().any(is_own);
            applies.then_some((HazardKind::PossiblePhantom, Path::root(), fix))
        }
        // These depend on what the cloud gives back, or on how a package is built.
        Operator::Policy | Operator::Containers | Operator::Zip => None,
    }
}

/// A collection that comes from outside of the configuration may be empty.
fn may_be_blank(value: &Value) -> bool {
    match value.data() {
        Data::Unknown(it) => it.ty.element().is_some() && value.marks().origins.is_empty(),
        Data::List(_) | Data::Object(_) => value.children().all(may_be_blank),
        _ => is_blank(value),
    }
}

fn covers(ignored: &Ignored, path: &Path) -> bool {
    matches!(ignored, Ignored::Paths(paths) if paths.iter().any(|it| path.starts_with(it)))
}

/// What to do about content that the provider uploads and never compares.
fn unwatched(
    subject: &RuleSubject<'_>,
    ignored: &Ignored,
    content: &Content,
    witness: &str,
) -> Option<String> {
    let (terms, is_given) = (&content.terms, |name: &String| is_set(subject.config, name));
    let is_ceded = terms.inputs.iter().chain(&terms.hashes).any(|it| is_ignored(ignored, it));
    if is_ceded || is_set(subject.config, witness) || !terms.inputs.iter().any(is_given) {
        return None;
    }
    let fix = "Run `trueup drift`, which reads the same state and looks for this.";
    let lacks_hash = terms.file.iter().any(is_given) && !terms.hashes.iter().any(is_given);
    Some(match terms.hashes.first().filter(|_| lacks_hash) {
        Some(hash) => {
            format!("{fix} Also set {hash}, or a change of the local file is missed too.")
        }
        None => fix.into(),
    })
}

fn open_lists(survey: &Survey<'_>, ignored: &[&Ignored], addition: &Addition) -> Vec<Found> {
    let Addition { kind, listed_by, exclusive, .. } = addition;
    let Some(list) = listed_by.members.first() else { return Vec::new() };
    let is_open = |subject: &RuleSubject<'_>| !is_set(subject.config, list);
    let holders = survey.select(from_ref(&listed_by.holder), kind, View::Planned, is_open);
    let enforced = survey.select(exclusive, kind, View::Planned, |_| true);
    let enforced: HashSet<_> = enforced.iter().map(|it| it.object).collect();
    let mut fix = String::from("Run `trueup drift`, which lists what was added.");
    fix.extend(exclusive.first().map(|it| format!(" To have it removed, declare {}.", it.types)));
    let open = holders.iter().filter(|it| !enforced.contains(&it.object));
    open.filter(|it| !is_ignored(ignored[it.subject], list))
        .map(|it| (HazardKind::UnseenDrift, it.subject, Path::root(), fix.clone()))
        .collect()
}
