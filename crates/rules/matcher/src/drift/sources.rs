//! Finds content that was copied from a remote source, where the plan shows that the source has
//! changed since. An example is a function whose image tag now points to another image.

use std::collections::HashMap;

use trueup_model::Action;
use trueup_model::drift::{Finding, FindingKind, Response, Review, ReviewContext};
use trueup_model::rules::RuleSubject;

use super::content::TrackedContent;
use super::{finding, is_kept};
use crate::attribute::View;
use crate::index::{ObjectId, ResourceIndex};
use crate::package::{Checksum, Digest};
use crate::rule::drift::SourceRule;
use crate::rule::{Rule, RuleSet};
use crate::values::string_at;

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

pub(super) fn review(
    rules: &RuleSet,
    index: &ResourceIndex<'_>,
    (rule, body): (&Rule, &SourceRule),
    contexts: &[ReviewContext<'_>],
    review: &mut Review,
) {
    let mut sources = HashMap::<ObjectId, Vec<&RuleSubject<'_>>>::new();
    for reference in index.select(&body.sources, &body.kind, View::Planned, |_| true) {
        sources.entry(reference.object).or_default().push(&index.subjects[reference.subject]);
    }
    for reference in index.select(&body.users, &body.kind, View::Planned, |_| true) {
        let (user, context) = (&index.subjects[reference.subject], contexts[reference.subject]);
        let content = TrackedContent::of(rules, &user.address.resource, user.planned);
        let content = content.filter(|it| !it.is_owned_elsewhere(context.ignored));
        let Some((content, sources)) = content.zip(sources.get(&reference.object)) else {
            continue;
        };
        let will_deploy = !is_kept(user)
            || !content.changed(user.prior, user.planned).is_empty()
            || content.is_redeclared(user.prior, user.planned)
            // The witness of a kept object is unknown only if a repair is planned.
            || string_at(user.planned, content.witness).is_none();
        let deployed = context.baseline.and_then(|it| it.source.as_deref());
        let detail = sources.iter().filter(|_| !will_deploy).find_map(|source| {
            let evidence = evidence_of_change(rules, body, &content, (user, deployed), source)?;
            Some(format!("Its source {} {evidence}.", source.address))
        });
        if let Some(detail) = detail {
            let found = finding(rule, user.address, FindingKind::SourceMoved, content.witness);
            review.findings.push(Finding { detail, response: Response::Offered, ..found });
        } else if sources.iter().all(|it| it.action == Action::NoOp) {
            let version = sources.iter().find_map(|it| version(body, it));
            review.sources.extend(version.map(|it| (user.address.clone(), it.into())));
        }
    }
}

fn version<'s>(rule: &SourceRule, source: &RuleSubject<'s>) -> Option<&'s str> {
    string_at(source.prior, rule.version.as_ref()?)
}

/// Tries the kinds of evidence from the most reliable to the least, and lets the first that is
/// available decide. `deployed` is the version of the source that the user's baseline records.
fn evidence_of_change(
    rules: &RuleSet,
    rule: &SourceRule,
    content: &TrackedContent<'_>,
    (user, deployed): (&RuleSubject<'_>, Option<&str>),
    source: &RuleSubject<'_>,
) -> Option<&'static str> {
    const DIFFERS: &str = "no longer holds what is deployed";
    let live = string_at(user.prior, content.witness)?;
    let of_source = TrackedContent::of(rules, &source.address.resource, source.planned);
    let is_redeclared = |it: &TrackedContent<'_>| it.is_redeclared(source.prior, source.planned);
    if source.action == Action::Update && of_source.as_ref().is_some_and(is_redeclared) {
        return Some("gets new content in this plan, which will not be deployed");
    }
    let digest = rule.digest.as_ref().and_then(|name| string_at(source.planned, name));
    if let Some(checksum) = digest.and_then(Checksum::parse_sha256) {
        return (!checksum.is(live)).then_some(DIFFERS);
    }
    if let Some((deployed, current)) = deployed.zip(version(rule, source)) {
        return (deployed != current).then_some(DIFFERS);
    }
    let unhashed = of_source.filter(|_| content.configured_hash(user.config).is_none());
    if let Some(checksum) = unhashed.and_then(|it| checksum_of_uploaded_file(&it, source)) {
        return (!checksum.is(live)).then_some(DIFFERS);
    }
    let modified =
        |it: &RuleSubject<'_>| sortable_time(string_at(it.prior, rule.modified.as_ref()?)?);
    (modified(source)? > modified(user)?).then_some("was written after the last deployment")
}

/// The SHA-256 of a source's local file, provided that the source really holds that file.
fn checksum_of_uploaded_file(
    content: &TrackedContent<'_>,
    source: &RuleSubject<'_>,
) -> Option<Checksum> {
    let package = content.package(source.planned)?.ok()?;
    let live = string_at(source.prior, content.witness)?;
    let is_uploaded = package.digest(content.upload.digest?).ok()?.is(live);
    is_uploaded.then(|| package.digest(Digest::Sha256).ok())?
}

/// Rewrites `2026-01-02T03:04:05.678+0000` or `Fri, 02 Jan 2026 03:04:05 GMT` as a text that sorts
/// by time, to the second. A time in any zone other than UTC gives `None`.
fn sortable_time(text: &str) -> Option<String> {
    match text.split(' ').collect::<Vec<_>>()[..] {
        [_, day, month, year, time, "GMT" | "UTC" | "+0000"] => {
            let month = MONTHS.iter().position(|it| *it == month)? + 1;
            Some(format!("{year}-{month:02}-{day}T{time}"))
        }
        [iso] if iso.ends_with('Z') || iso.ends_with("+0000") => iso.get(..19).map(String::from),
        _ => None,
    }
}
