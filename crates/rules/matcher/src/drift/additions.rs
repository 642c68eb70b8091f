//! Finds members that an object lists, but that no resource of the configuration declares.

use std::collections::{BTreeSet, HashSet};
use std::slice::from_ref;

use trueup_model::drift::{Finding, FindingKind, ReviewContext};

use super::{finding, is_kept};
use crate::attribute::View;
use crate::index::{ObjectId, ResourceIndex};
use crate::rule::Rule;
use crate::rule::drift::{AdditionRule, MemberFormat, MemberList};
use crate::values::{elements_at, is_ignored, is_set};

/// A finding's text names at most this many members.
const MOST_NAMED: usize = 10;

pub(super) fn find(
    index: &ResourceIndex<'_>,
    rule: &Rule,
    addition: &AdditionRule,
    contexts: &[ReviewContext<'_>],
) -> Vec<Finding> {
    let AdditionRule { kind, listed_by, .. } = addition;
    let attribute = &listed_by.members[0];
    let mut holders = index.select(from_ref(&listed_by.holder), kind, View::Prior, |subject| {
        // If the list is configured, the provider itself removes what is not on it.
        is_kept(subject) && is_set(subject.prior, attribute) && !is_set(subject.config, attribute)
    });
    if holders.is_empty() {
        return Vec::new();
    }
    let (declared, exclusive) = (declared(index, addition), exclusive_objects(index, addition));
    holders.retain(|it| {
        !exclusive.contains(&it.object) && !is_ignored(contexts[it.subject].ignored, attribute)
    });
    let found = holders.iter().filter_map(|holder| {
        let listed = |view| members(index, addition.members, listed_by, holder.subject, view);
        let mut extra = &listed(View::Prior) & &listed(View::Planned);
        extra.retain(|member| !declared.contains(&(holder.object, member.to_lowercase())));
        let subject = &index.subjects[holder.subject];
        let is_secret = subject.prior.get(attribute)?.deep_marks().is_secret();
        let shown = |member| if is_secret { "(sensitive value)".into() } else { member };
        let members: Vec<String> = extra.into_iter().map(shown).collect();
        (!members.is_empty()).then(|| Finding {
            detail: describe(attribute, &members),
            members,
            ..finding(rule, subject.address, FindingKind::Addition, attribute)
        })
    });
    found.collect()
}

/// The objects for which an exclusive resource already removes undeclared members.
pub(super) fn exclusive_objects(
    index: &ResourceIndex<'_>,
    rule: &AdditionRule,
) -> HashSet<ObjectId> {
    let references = index.select(&rule.exclusive, &rule.kind, View::Planned, |_| true);
    references.iter().map(|it| it.object).collect()
}

/// Both views are read, so that a member which the plan adds or removes counts as declared.
fn declared(index: &ResourceIndex<'_>, addition: &AdditionRule) -> HashSet<(ObjectId, String)> {
    let mut declared = HashSet::new();
    for (list, view) in addition.declared_by.iter().flat_map(|it| View::BOTH.map(|view| (it, view)))
    {
        for reference in index.select_all(&list.holder, &addition.kind, view) {
            let members = members(index, addition.members, list, reference.subject, view);
            declared.extend(members.iter().map(|it| (reference.object, it.to_lowercase())));
        }
    }
    declared
}

fn members(
    index: &ResourceIndex<'_>,
    format: MemberFormat,
    list: &MemberList,
    at: usize,
    view: View,
) -> BTreeSet<String> {
    let found = elements_at(view.of(&index.subjects[at]), &list.members);
    let values = found.iter().map(|(_, value)| value);
    match format {
        MemberFormat::Names => {
            let names = values.filter_map(|it| it.as_str());
            names.filter(|it| !it.is_empty()).map(Into::into).collect()
        }
        MemberFormat::OfCloud(normalize) => {
            let holder = index.texts(&list.holder.extractor, at, view).concat();
            values.flat_map(|member| normalize(member, &holder)).collect()
        }
    }
}

fn describe(attribute: &str, members: &[String]) -> String {
    let (named, rest) = members.split_at(members.len().min(MOST_NAMED));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    let named = named.join(", ");
    format!("Its {attribute} holds what this configuration does not declare: {named}{more}.")
}
