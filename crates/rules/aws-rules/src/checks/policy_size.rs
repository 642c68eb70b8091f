//! Checks policy documents against IAM's size quotas.

use std::collections::HashMap;

use trueup_matcher::check_operator::{CheckContext, Document, TestedValue, leaves};
use trueup_matcher::placeholder;

use super::policy_documents;

pub(super) fn check_document(value: &mut TestedValue<'_>, &limit: &usize) {
    let size = policy_documents::read_tested(value).map_or(0, |document| least_size(&document));
    if size > limit {
        let size = value.show(size);
        value.fail(format!(
            "has at least {size} characters besides white space, and the limit is {limit}"
        ));
    }
}

/// Checks the total of a role's inline policies. A document that is too large by itself is left to
/// [`check_document`].
pub(super) fn check_role_total(value: &mut TestedValue<'_>, &limit: &usize) {
    let context = value.context;
    let totals = context.cached("inline policy sizes", || totals_by_role(context));
    let total = role_of(context, value.at).and_then(|role| totals.get(&role)).copied().unwrap_or(0);
    let own = policy_documents::read_tested(value).map_or(0, |document| least_size(&document));
    if total > limit && own <= limit {
        value.fail(format!("brings its role's inline policies to more than {limit} characters"));
    }
}

/// The number of the provider configuration and the role's name, for an inline policy.
fn role_of(context: &CheckContext<'_>, at: usize) -> Option<(usize, String)> {
    let role = leaves::single(context.subject(at), "role")?.text()?;
    placeholder::is_exact(&role).then(|| (context.index.placement(at).provider, role))
}

/// Two policies with one name overwrite each other, so only the last of them counts.
fn totals_by_role(context: &CheckContext<'_>) -> HashMap<(usize, String), usize> {
    let (mut by_name, mut totals) = (HashMap::new(), HashMap::new());
    for at in
        (0..context.index.subjects.len()).filter(|&at| context.has_type(at, "aws_iam_role_policy"))
    {
        let leaf = |name| leaves::single(context.subject(at), name);
        let document = leaf("policy").and_then(|it| policy_documents::read(context, &it).ok());
        if let Some((role, document)) = role_of(context, at).zip(document) {
            by_name.insert((role, leaf("name").and_then(|it| it.text())), least_size(&document));
        }
    }
    by_name.into_iter().for_each(|((role, _), size)| *totals.entry(role).or_default() += size);
    totals
}

/// A lower bound on the size. Unknown parts are not counted, and IAM does not count white space.
fn least_size(document: &Document) -> usize {
    let quoted =
        |it: &str| placeholder::fill(it, "").chars().filter(|c| !c.is_whitespace()).count() + 2;
    let bracketed = |sizes: Vec<usize>| sizes.iter().sum::<usize>() + sizes.len().max(1) + 1;
    match document {
        Document::Unknown | Document::Number => 1,
        Document::Null | Document::Boolean => 4,
        Document::Text(text) => quoted(text),
        Document::List(items) => bracketed(items.iter().map(least_size).collect()),
        Document::Map(entries) => {
            bracketed(entries.iter().map(|(key, it)| quoted(key) + 1 + least_size(it)).collect())
        }
    }
}
