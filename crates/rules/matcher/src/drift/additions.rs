//! Members that an object lists and no resource of the configuration declares.

use std::collections::{BTreeSet, HashSet};
use std::slice::from_ref;

use trueup_model::drift::{Finding, FindingKind, ReviewContext};
use trueup_value::Value;

use super::{finding, firewall, is_ignored, is_set, leaves, stays};
use crate::pack::Rule;
use crate::pack::drift::{Addition, Listing, Members};
use crate::survey::{Id, Survey, View};

/// The most members that a sentence names.
const MOST_NAMED: usize = 10;

pub(super) fn find(
    survey: &Survey<'_>,
    rule: &Rule,
    addition: &Addition,
    backgrounds: &[ReviewContext<'_>],
) -> Vec<Finding> {
    let Addition { kind, listed_by, exclusive, .. } = addition;
    let attribute = &listed_by.members[0];
    let holders = survey.select(from_ref(&listed_by.holder), kind, View::Prior, |subject| {
        // Where the list is configured, the provider itself removes what is not on it.
        stays(subject) && is_set(subject.prior, attribute) && !is_set(subject.config, attribute)
    });
    if holders.is_empty() {
        return Vec::new();
    }
    let declared = declared(survey, addition);
    let enforced = survey.select(exclusive, kind, View::Planned, |_| true);
    let enforced: HashSet<Id> = enforced.iter().map(|it| it.object).collect();
    let found = holders.iter().filter_map(|holder| {
        if enforced.contains(&holder.object)
            || is_ignored(backgrounds[holder.subject].ignored, attribute)
        {
            return None;
        }
        let listed = |view| members(survey, addition.members, listed_by, holder.subject, view);
        let mut extra = &listed(View::Prior) & &listed(View::Planned);
        extra.retain(|member| !declared.contains(&(holder.object, member.to_lowercase())));
        let subject = &survey.subjects[holder.subject];
        let is_secret = subject.prior.get(attribute)?.deep_marks().is_secret();
        let shown =
            extra.into_iter().map(|it| if is_secret { "(sensitive value)".into() } else { it });
        let members: Vec<String> = shown.collect();
        (!members.is_empty()).then(|| Finding {
            detail: describe(attribute, &members),
            members,
            ..finding(rule, subject.address, FindingKind::Addition, attribute)
        })
    });
    found.collect()
}

/// What is being removed or added counts too, so both views do.
fn declared(survey: &Survey<'_>, addition: &Addition) -> HashSet<(Id, String)> {
    let mut declared = HashSet::new();
    for listing in &addition.declared_by {
        for view in [View::Prior, View::Planned] {
            for named in survey.select(from_ref(&listing.holder), &addition.kind, view, |_| true) {
                let members = members(survey, addition.members, listing, named.subject, view);
                declared.extend(members.iter().map(|it| (named.object, it.to_lowercase())));
            }
        }
    }
    declared
}

fn members(
    survey: &Survey<'_>,
    form: Members,
    listing: &Listing,
    subject: usize,
    view: View,
) -> BTreeSet<String> {
    let values = leaves(view.of(&survey.subjects[subject]), &listing.members);
    let values = values.iter().map(|(_, value)| value);
    match form {
        Members::Names => {
            values.filter_map(Value::as_str).filter(|it| !it.is_empty()).map(Into::into).collect()
        }
        Members::FirewallRules => {
            let group = survey.texts(&listing.holder.reading, subject, view).concat();
            values.flat_map(|rule| firewall::permissions(rule, &group)).collect()
        }
    }
}

fn describe(attribute: &str, members: &[String]) -> String {
    let (named, rest) = members.split_at(members.len().min(MOST_NAMED));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    format!(
        "Its {attribute} holds what this configuration does not declare: {}{more}.",
        named.join(", ")
    )
}
