//! Whether a function's role may read the source of an event source mapping.

use std::rc::Rc;

use super::case::{Case, Objection};
use super::documents::{self, may_allow, may_hold};
use super::lambda::FUNCTION;
use super::leaves::{self, Leaf};
use super::scene::Scene;
use super::tree::Node;
use crate::pack::fits;
use crate::survey::text;

/// By the service's name in an ARN, and by the type of its resource.
const NEEDS: [(&str, &str, &[&str]); 3] = [
    ("sqs", "aws_sqs_queue", &["ReceiveMessage", "DeleteMessage", "GetQueueAttributes"]),
    ("kinesis", "aws_kinesis_stream", &["GetRecords", "GetShardIterator"]),
    ("dynamodb", "aws_dynamodb_table", &["GetRecords", "GetShardIterator", "DescribeStream"]),
];
/// AWS's own policies that are usual on a function's role and allow none of the above.
const UNRELATED: [&str; 5] = [
    "AWSLambdaBasicExecutionRole",
    "AWSLambdaVPCAccessExecutionRole",
    "AWSLambdaENIManagementAccess",
    "AWSXRayDaemonWriteAccess",
    "CloudWatchLambdaInsightsExecutionRolePolicy",
];
/// More than fit into a role's quotas. It bounds the cost of each mapping.
const MAX_STATEMENTS: usize = 1000;

/// The statements of a role's policies. `Any` stands for a policy that cannot be read.
pub(super) type Grants = Vec<Node>;

/// The case's value is the source of a mapping.
pub(super) fn readable(case: &mut Case<'_>) {
    let (scene, Some(source)) = (case.scene(), case.leaf.text()) else { return };
    let maker = scene.source_of(&source).map(|(at, _)| at);
    let needs = NEEDS.iter().find(|(service, type_name, _)| {
        source.split(':').nth(2) == Some(service)
            || maker.is_some_and(|at| scene.has_type(at, type_name))
    });
    let function = scene.find(case.at, "function_name", "function", FUNCTION);
    let role = function.and_then(|it| scene.find(it.target, "role", "role", "aws_iam_role"));
    let Some(((service, _, actions), role)) = needs.zip(role) else { return };
    let known = scene.grants.borrow().get(&role.target).cloned();
    let own = known.unwrap_or_else(|| Rc::new(grants(scene, role.target)));
    scene.grants.borrow_mut().insert(role.target, own.clone());
    let given = source_policies(scene, case.at, &source);
    let is_lacking = |action: &String| {
        !own.iter().any(|it| allows(it, action) && covers(it, &source))
            && !given.iter().any(|it| allows(it, action))
    };
    let lacking: Vec<String> =
        actions.iter().map(|it| format!("{service}:{it}")).filter(is_lacking).collect();
    if !lacking.is_empty() {
        let (name, lacking) = (scene.subject(role.target).address, lacking.join(", "));
        let problem =
            format!("names a source on which no policy in this plan allows {name} {lacking}");
        case.object(Objection { related: vec![role.target], ..Objection::new(problem) });
    }
}

fn allows(statement: &Node, action: &str) -> bool {
    let actions = statement.get("Action");
    let names = |pattern: &str| fits(&pattern.to_lowercase(), &action.to_lowercase());
    may_allow(statement) && (actions.is_none() || may_hold(actions, names))
}

fn covers(statement: &Node, source: &str) -> bool {
    let may_be_source =
        |resource: &str| match (text::sole_origin(resource), text::sole_origin(source)) {
            (Some(one), Some(other)) => one == other,
            _ => !text::is_known(resource) || !text::is_known(source) || fits(resource, source),
        };
    let resources = statement.get("Resource").map_or(&[Node::Any][..], Node::each);
    resources.iter().any(|it| it.text().is_none_or(may_be_source))
}

fn statements(scene: &Scene<'_>, documents: Vec<Leaf>) -> Grants {
    let read = documents.iter().map(|leaf| documents::read(scene, leaf).unwrap_or(Node::Any));
    read.flat_map(|document| documents::statements(&document).to_vec()).collect()
}

/// What the provider will fill in for an attribute that is not set is no policy.
fn written(scene: &Scene<'_>, at: usize, path: &str) -> Vec<Leaf> {
    let (subject, outer) = (scene.subject(at), path.split('.').next().unwrap_or(path));
    let is_set =
        subject.config.get(outer).is_some_and(|it| !it.is_null() && it.as_items() != Some(&[]));
    let all = leaves::planned(subject, &leaves::own(path)).into_iter();
    all.filter(|leaf| is_set || leaf.value.is_known()).collect()
}

fn grants(scene: &Scene<'_>, role: usize) -> Grants {
    let name = leaves::single(scene.subject(role), "name").and_then(|it| it.text());
    let Some(object) = name.map(|it| scene.survey.resolve("role", &it, role)) else {
        return vec![Node::Any];
    };
    let holders = |type_name, attribute| {
        scene.naming(type_name, attribute, "role").get(&object).cloned().unwrap_or_default()
    };
    let mut all = statements(scene, written(scene, role, "inline_policy.policy"));
    for at in holders("aws_iam_role_policy", "role") {
        all.extend(statements(scene, written(scene, at, "policy")));
    }
    let attachments = [
        (vec![role], "managed_policy_arns"),
        (holders("aws_iam_role_policy_attachment", "role"), "policy_arn"),
        (holders("aws_iam_policy_attachment", "roles"), "policy_arn"),
        (holders("aws_iam_role_policy_attachments_exclusive", "role_name"), "policy_arns"),
    ];
    for (at, attribute) in
        attachments.iter().flat_map(|(all, name)| all.iter().map(move |at| (*at, name)))
    {
        let arns = written(scene, at, attribute).into_iter().filter_map(|it| it.text());
        all.extend(arns.flat_map(|arn| attached(scene, at, &arn)));
    }
    if all.len() > MAX_STATEMENTS { vec![Node::Any] } else { all }
}

fn attached(scene: &Scene<'_>, user: usize, arn: &str) -> Grants {
    if arn.contains(":aws:policy/") && UNRELATED.iter().any(|name| arn.ends_with(name)) {
        return Vec::new();
    }
    let policies = scene.naming("aws_iam_policy", "name", "policy");
    match policies.get(&scene.survey.resolve("policy", arn, user)).and_then(|all| all.first()) {
        Some(&policy) => statements(scene, written(scene, policy, "policy")),
        None => vec![Node::Any],
    }
}

/// A queue's own policy can allow as much as the role's.
fn source_policies(scene: &Scene<'_>, mapping: usize, source: &str) -> Grants {
    let policies = scene.naming("aws_sqs_queue_policy", "queue_url", "queue");
    let apart = policies.get(&scene.survey.resolve("queue", source, mapping)).into_iter().flatten();
    let queue = scene.find(mapping, "event_source_arn", "queue", "aws_sqs_queue");
    let holders = apart.copied().chain(queue.map(|it| it.target));
    holders.flat_map(|at| statements(scene, written(scene, at, "policy"))).collect()
}
