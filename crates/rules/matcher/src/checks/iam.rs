//! The size of a policy, and whom a role trusts.

use std::collections::HashMap;

use super::case::{Case, Objection};
use super::documents::{self, may_allow, may_hold};
use super::leaves;
use super::scene::Scene;
use super::tree::Node;
use crate::pack::fits;
use crate::survey::text;

pub(super) fn size(case: &mut Case<'_>, limit: usize) {
    let size = documents::of_case(case).map_or(0, |document| least_size(&document));
    if size > limit {
        let size = case.show(size);
        case.fail(format!(
            "has at least {size} characters besides white space, and the limit is {limit}"
        ));
    }
}

/// A document that is too large by itself is left to `size`.
pub(super) fn size_in_role(case: &mut Case<'_>, limit: usize) {
    let scene = case.scene();
    let totals = scene.inline_sizes.get_or_init(|| inline_sizes(scene));
    let total = holder(scene, case.at).and_then(|role| totals.get(&role)).copied().unwrap_or(0);
    let own = documents::of_case(case).map_or(0, |document| least_size(&document));
    if total > limit && own <= limit {
        case.fail(format!("brings its role's inline policies to more than {limit} characters"));
    }
}

/// The provider configuration and the text of the role that an inline policy is for.
fn holder(scene: &Scene<'_>, at: usize) -> Option<(usize, String)> {
    let role = leaves::single(scene.subject(at), "role")?
        .text()
        .filter(|it| super::names::is_exact(it))?;
    Some((scene.survey.place(at).provider, role))
}

fn inline_sizes(scene: &Scene<'_>) -> HashMap<(usize, String), usize> {
    let mut by_name = HashMap::new();
    for at in scene.of_type("aws_iam_role_policy") {
        let leaf = |name| leaves::single(scene.subject(at), name);
        let document = leaf("policy").and_then(|it| documents::read(scene, &it).ok());
        let name = leaf("name").and_then(|it| it.text());
        by_name.extend(
            holder(scene, at).zip(document).map(|(role, it)| ((role, name), least_size(&it))),
        );
    }
    let mut totals = HashMap::new();
    by_name.into_iter().for_each(|((role, _), size)| *totals.entry(role).or_default() += size);
    totals
}

/// Unknown parts count for nothing, and so does white space, as in IAM's quotas.
fn least_size(node: &Node) -> usize {
    let quoted = |it: &str| text::filled(it, "").chars().filter(|c| !c.is_whitespace()).count() + 2;
    let enclosed = |sizes: Vec<usize>| sizes.iter().sum::<usize>() + sizes.len().max(1) + 1;
    match node {
        Node::Any | Node::Number => 1,
        Node::Null | Node::Boolean => 4,
        Node::Text(text) => quoted(text),
        Node::List(items) => enclosed(items.iter().map(least_size).collect()),
        Node::Map(entries) => {
            enclosed(entries.iter().map(|(key, it)| quoted(key) + 1 + least_size(it)).collect())
        }
    }
}

pub(super) fn trust(case: &mut Case<'_>, service: &str) {
    let Ok(document) = documents::of_case(case) else { return };
    if !documents::statements(&document).iter().any(|it| may_trust(it, service)) {
        let principal = format!("{service}.amazonaws.com");
        let fix = format!(
            "Add a statement that allows \"sts:AssumeRole\" to Principal = {{ Service = \"{principal}\" }}."
        );
        case.object(Objection::new(format!("does not let {principal} assume the role")).fix(fix));
    }
}

/// Whatever is unknown or malformed may.
fn may_trust(statement: &Node, service: &str) -> bool {
    let Some(principal) = statement.get("Principal") else { return may_allow(statement) };
    // A principal may have a region before or after the service's name.
    let is_service = |name: &str| {
        let name = name.to_ascii_lowercase();
        name == "*" || name.split('.').any(|label| label == service)
    };
    let Node::Map(sorts) = principal else { return may_allow(statement) };
    let is_named = sorts.keys().any(|sort| sort == "*" || !text::is_known(sort))
        || may_hold(principal.get("Service"), is_service)
        || principal.get("AWS").is_some_and(|it| it.each().iter().any(may_be_everyone));
    let assumes = |action: &str| fits(&action.to_ascii_lowercase(), "sts:assumerole");
    let action = statement.get("Action");
    may_allow(statement) && is_named && (action.is_none() || may_hold(action, assumes))
}

fn may_be_everyone(principal: &Node) -> bool {
    *principal == Node::Any || principal.text() == Some("*")
}
