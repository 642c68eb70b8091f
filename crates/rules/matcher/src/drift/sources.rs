//! Content that was copied from a remote source, where the plan shows that the source has changed.

use std::collections::HashMap;

use trueup_model::Action;
use trueup_model::drift::{Finding, FindingKind, Response, Review, ReviewContext};
use trueup_model::rules::RuleSubject;

use super::content::Watch;
use super::package::Sum;
use super::{finding, is_set, stays, text};
use crate::pack::drift::{Digest, Source};
use crate::pack::{Library, Rule};
use crate::survey::{Id, Survey, View};

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

pub(super) fn review(
    survey: &Survey<'_>,
    rule: &Rule,
    terms: &Source,
    backgrounds: &[ReviewContext<'_>],
    review: &mut Review,
) {
    let mut sources = HashMap::<Id, Vec<&RuleSubject<'_>>>::new();
    for named in survey.select(&terms.sources, &terms.kind, View::Planned, |_| true) {
        sources.entry(named.object).or_default().push(&survey.subjects[named.subject]);
    }
    for named in survey.select(&terms.users, &terms.kind, View::Planned, |_| true) {
        let (user, background) = (&survey.subjects[named.subject], backgrounds[named.subject]);
        let watch = Watch::of(survey.library, &user.address.resource, user.planned);
        let Some((watch, sources)) = watch.zip(sources.get(&named.object)) else { continue };
        if watch.is_ceded(background.ignored) {
            continue;
        }
        // Only a repair makes the witness of an object that stays unknown.
        let is_deployed = !stays(user)
            || watch.uploads(user.prior, user.planned)
            || watch.is_redeclared(user.prior, user.planned)
            || text(user.planned, watch.witness).is_none();
        let deployed = background.baseline.and_then(|it| it.source.as_deref());
        let detail = sources.iter().filter(|_| !is_deployed).find_map(|source| {
            let sign = sign_of_change(survey.library, terms, &watch, (user, deployed), source)?;
            Some(format!("Its source {} {sign}.", source.address))
        });
        if let Some(detail) = detail {
            let found = finding(rule, user.address, FindingKind::SourceMoved, watch.witness);
            review.findings.push(Finding { detail, response: Response::Offered, ..found });
        } else if sources.iter().all(|it| it.action == Action::NoOp) {
            let version = sources.iter().find_map(|it| version(terms, it));
            review.sources.extend(version.map(|it| (user.address.clone(), it.into())));
        }
    }
}

fn version<'s>(terms: &Source, source: &RuleSubject<'s>) -> Option<&'s str> {
    text(source.prior, terms.version.as_ref()?)
}

/// The surest sign that is there decides.
fn sign_of_change(
    library: &Library,
    terms: &Source,
    watch: &Watch<'_>,
    (user, deployed): (&RuleSubject<'_>, Option<&str>),
    source: &RuleSubject<'_>,
) -> Option<&'static str> {
    const DIFFERS: &str = "no longer holds what is deployed";
    let live = text(user.prior, watch.witness)?;
    let own = Watch::of(library, &source.address.resource, source.planned);
    let is_redeclared = |it: &Watch<'_>| it.is_redeclared(source.prior, source.planned);
    if source.action == Action::Update && own.as_ref().is_some_and(is_redeclared) {
        return Some("gets new content in this plan, which will not be deployed");
    }
    let stated = terms.digest.as_ref().and_then(|name| text(source.planned, name));
    if let Some(sum) = stated.and_then(Sum::parse_sha256) {
        return (!sum.is(live)).then_some(DIFFERS);
    }
    if let Some((deployed, current)) = deployed.zip(version(terms, source)) {
        return (deployed != current).then_some(DIFFERS);
    }
    let is_hashed = watch.terms.hashes.iter().any(|name| is_set(user.config, name));
    if let Some(sum) = own.filter(|_| !is_hashed).and_then(|it| sum_of_uploaded_file(&it, source)) {
        return (!sum.is(live)).then_some(DIFFERS);
    }
    let modified = |it: &RuleSubject<'_>| moment(text(it.prior, terms.modified.as_ref()?)?);
    (modified(source)? > modified(user)?).then_some("was written after the last deployment")
}

/// The SHA-256 of a source's local file, if that file is what the source holds.
fn sum_of_uploaded_file(watch: &Watch<'_>, source: &RuleSubject<'_>) -> Option<Sum> {
    let (package, live) =
        (watch.package(source.planned)?.ok()?, text(source.prior, watch.witness)?);
    package
        .digest(watch.terms.digest?)
        .ok()?
        .is(live)
        .then(|| package.digest(Digest::Sha256).ok())?
}

/// A time in UTC, from `2026-01-02T03:04:05.678+0000` or `Fri, 02 Jan 2026 03:04:05 GMT`.
fn moment(text: &str) -> Option<String> {
    match text.split(' ').collect::<Vec<_>>()[..] {
        [_, day, month, year, time, "GMT" | "UTC" | "+0000"] => {
            let month = MONTHS.iter().position(|it| *it == month)? + 1;
            Some(format!("{year}-{month:02}-{day}T{time}"))
        }
        [iso] if iso.ends_with('Z') || iso.ends_with("+0000") => iso.get(..19).map(String::from),
        _ => None,
    }
}
