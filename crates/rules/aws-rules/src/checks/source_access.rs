//! Checks that a function's role may read the source of an event source mapping.

use trueup_matcher::check_operator::{CheckContext, Document, Leaf, Problem, TestedValue, leaves};
use trueup_matcher::values::non_null;
use trueup_matcher::{placeholder, wildcard_matches};

use super::lambda::FUNCTION;
use super::policy_documents::{self, may_allow_action};

/// Each kind of source: its service as an ARN names it, its resource type, and the actions needed.
const SOURCES: [(&str, &str, &[&str]); 3] = [
    ("sqs", "aws_sqs_queue", &["ReceiveMessage", "DeleteMessage", "GetQueueAttributes"]),
    ("kinesis", "aws_kinesis_stream", &["GetRecords", "GetShardIterator"]),
    ("dynamodb", "aws_dynamodb_table", &["GetRecords", "GetShardIterator", "DescribeStream"]),
];
/// AWS-managed policies that are common on a function's role, and allow none of those actions.
const UNRELATED_POLICIES: [&str; 5] = [
    "AWSLambdaBasicExecutionRole",
    "AWSLambdaVPCAccessExecutionRole",
    "AWSLambdaENIManagementAccess",
    "AWSXRayDaemonWriteAccess",
    "CloudWatchLambdaInsightsExecutionRolePolicy",
];
/// This is more than a role's quotas allow. The limit bounds the cost of checking each mapping.
const MAX_STATEMENTS: usize = 1000;

/// An unknown statement stands for a policy that cannot be read.
type Statements = Vec<Document>;

/// The tested value is the ARN of the mapping's source.
pub(super) fn check(value: &mut TestedValue<'_>) {
    let (context, Some(source)) = (value.context, value.leaf.text()) else { return };
    let resource = context.source_of(&source).map(|(at, _)| at);
    let needs = SOURCES.iter().find(|(service, type_name, _)| {
        source.split(':').nth(2) == Some(service)
            || resource.is_some_and(|at| context.has_type(at, type_name))
    });
    let function = context.find(value.at, "function_name", "function", FUNCTION);
    let role = function.and_then(|it| context.find(it.target, "role", "role", "aws_iam_role"));
    let Some(((service, _, actions), role)) = needs.zip(role.map(|it| it.target)) else { return };
    let of_role =
        context.cached(format_args!("statements of {role}"), || role_statements(context, role));
    let of_queue = queue_statements(context, value.at, &source);
    let is_missing = |action: &String| {
        !of_role.iter().any(|it| may_allow_action(it, action) && may_cover(it, &source))
            && !of_queue.iter().any(|it| may_allow_action(it, action))
    };
    let missing =
        Vec::from_iter(actions.iter().map(|it| format!("{service}:{it}")).filter(is_missing));
    if !missing.is_empty() {
        let (name, missing) = (context.subject(role).address, missing.join(", "));
        let problem =
            format!("names a source on which no policy in this plan allows {name} {missing}");
        value.report(Problem::new(problem).related(role));
    }
}

/// Whether the statement's resources may include the source.
fn may_cover(statement: &Document, source: &str) -> bool {
    let may_be_source = |resource: &str| match [resource, source].map(placeholder::sole_origin) {
        [Some(one), Some(other)] => one == other,
        _ => {
            [resource, source].iter().any(|it| !placeholder::is_known(it))
                || wildcard_matches(resource, source)
        }
    };
    let resources = statement.get("Resource").map(Document::elements);
    resources.is_none_or(|all| all.iter().any(|it| it.text().is_none_or(may_be_source)))
}

/// The statements of the policies at a path of one subject.
fn statements_at(context: &CheckContext<'_>, at: usize, path: &str) -> Statements {
    let read = |leaf: Leaf| policy_documents::read(context, &leaf).unwrap_or(Document::Unknown);
    let documents = set_values(context, at, path).into_iter().map(read);
    documents.flat_map(|document| policy_documents::statements(&document).to_vec()).collect()
}

/// The values at `path`, without the unknown that the provider plans for an unset argument.
fn set_values(context: &CheckContext<'_>, at: usize, path: &str) -> Vec<Leaf> {
    let (subject, argument) = (context.subject(at), path.split('.').next().unwrap_or(path));
    let is_set = non_null(subject.config, argument).is_some_and(|it| it.as_items() != Some(&[]));
    leaves::all(subject, path).into_iter().filter(|leaf| is_set || leaf.value.is_known()).collect()
}

fn role_statements(context: &CheckContext<'_>, role: usize) -> Statements {
    let name = leaves::single(context.subject(role), "name").and_then(|it| it.text());
    let Some(name) = name else { return vec![Document::Unknown] };
    let object = context.index.resolve("role", &name, role);
    let referring =
        |selector| context.referring(selector, "role").get(&object).cloned().unwrap_or_default();
    let mut all = statements_at(context, role, "inline_policy.policy");
    for at in referring("aws_iam_role_policy.role") {
        all.extend(statements_at(context, at, "policy"));
    }
    let attachments = [
        (vec![role], "managed_policy_arns"),
        (referring("aws_iam_role_policy_attachment.role"), "policy_arn"),
        (referring("aws_iam_policy_attachment.roles"), "policy_arn"),
        (referring("aws_iam_role_policy_attachments_exclusive.role_name"), "policy_arns"),
    ];
    for (subjects, attribute) in attachments {
        for at in subjects {
            let arns = set_values(context, at, attribute).into_iter().filter_map(|it| it.text());
            all.extend(arns.flat_map(|arn| managed_policy_statements(context, at, &arn)));
        }
    }
    if all.len() > MAX_STATEMENTS { vec![Document::Unknown] } else { all }
}

fn managed_policy_statements(context: &CheckContext<'_>, user: usize, arn: &str) -> Statements {
    if arn.contains(":aws:policy/") && UNRELATED_POLICIES.iter().any(|name| arn.ends_with(name)) {
        return Vec::new();
    }
    let policies = context.referring("aws_iam_policy.name", "policy");
    let policy =
        policies.get(&context.index.resolve("policy", arn, user)).and_then(|it| it.first());
    policy.map_or(vec![Document::Unknown], |&at| statements_at(context, at, "policy"))
}

/// A queue's own policy can give the access too.
fn queue_statements(context: &CheckContext<'_>, mapping: usize, source: &str) -> Statements {
    let policies = context.referring("aws_sqs_queue_policy.queue_url", "queue");
    let separate = policies.get(&context.index.resolve("queue", source, mapping));
    let queue = context.find(mapping, "event_source_arn", "queue", "aws_sqs_queue");
    let subjects = separate.into_iter().flatten().copied().chain(queue.map(|it| it.target));
    subjects.flat_map(|at| statements_at(context, at, "policy")).collect()
}
