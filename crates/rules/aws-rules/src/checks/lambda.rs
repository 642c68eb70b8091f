//! Checks what Lambda, CloudFront and SQS require of a function.

use trueup_matcher::check_operator::{Leaf, Problem, TestedValue, leaves};
use trueup_matcher::placeholder;
use trueup_value::Path;

pub(super) const FUNCTION: &str = "aws_lambda_function";
const EDGE_REGION: &str = "us-east-1";
/// These are AWS's defaults in seconds, which the provider also plans.
const DEFAULT_TIMEOUT: f64 = 3.0;
const DEFAULT_VISIBILITY: f64 = 30.0;

/// `function_name` may also hold an ARN or a part of one, and then the limit does not apply.
pub(super) fn check_name_length(value: &mut TestedValue<'_>, &limit: &usize) {
    let Some(name) = value.leaf.text() else { return };
    if !name.contains(':') && !placeholder::attributes(&name).any(|it| it.ends_with("arn")) {
        value.check_length(limit);
    }
}

/// The tested value is the function ARN that a distribution is given. It must name a numbered
/// version in us-east-1.
pub(super) fn check_edge_version(value: &mut TestedValue<'_>) {
    let (context, Some(arn)) = (value.context, value.leaf.text()) else { return };
    if let Some((at, attribute)) = context.source_of(&arn) {
        let source = context.subject(at);
        let publish = leaves::single(source, "publish");
        let is_unpublished = source.action.creates()
            && publish.is_none_or(|it| it.text().as_deref() == Some("false"));
        let problem = match (&*source.address.resource.type_name, attribute) {
            ("aws_lambda_alias", "arn") => "is the ARN of the alias",
            (FUNCTION, "arn") => "is the ARN, without a version, of",
            (FUNCTION, "qualified_arn") if is_unpublished => {
                "names $LATEST, since publish is off in"
            }
            _ => return,
        };
        return value.report(Problem::new(format!("{problem} {}", source.address)).related(at));
    }
    let parts: Vec<&str> = arn.split(':').collect();
    let ["arn", _, "lambda", region, _, "function", name, qualifier @ ..] = &parts[..] else {
        return;
    };
    let is = format!("is {}", value.quote(&arn));
    let may_be_numbered = match qualifier {
        [] => !placeholder::is_known(name),
        [version, ..] => placeholder::fill(version, "1").chars().all(|c| c.is_ascii_digit()),
    };
    if !may_be_numbered {
        value.fail(is + ", which names no numbered version");
    } else if placeholder::is_known(region) && *region != EDGE_REGION {
        let problem = Problem::new(format!("{is}, which is not in {EDGE_REGION}"));
        value.report(problem.fix(format!("Create the function in {EDGE_REGION}.")));
    }
}

/// The tested value is the source of an event source mapping. The problem is reported on the queue,
/// whose visibility timeout must be at least the function's timeout.
pub(super) fn check_visibility_timeout(value: &mut TestedValue<'_>) {
    let (context, mapping) = (value.context, value.at);
    let queue = context.find(mapping, "event_source_arn", "queue", "aws_sqs_queue");
    let function = context.find(mapping, "function_name", "function", FUNCTION);
    let Some((mut queue, function)) = queue.zip(function) else { return };
    let seconds = |at, name: &str, default| match leaves::single(context.subject(at), name) {
        Some(leaf) => (leaf.number(), leaf),
        None => {
            (Some(default), Leaf { path: Path::attribute(name), value: "".into(), is_new: false })
        }
    };
    let (visibility, of_queue) =
        seconds(queue.target, "visibility_timeout_seconds", DEFAULT_VISIBILITY);
    let (timeout, of_function) = seconds(function.target, "timeout", DEFAULT_TIMEOUT);
    let Some((visibility, timeout)) = visibility.zip(timeout) else {
        return context.await_values(mapping, &[queue.target, function.target]);
    };
    if visibility >= timeout {
        return;
    }
    // AWS compares the two only when the mapping is created. A mapping to an older version of the
    // function is not certain to fail either, since that version has its own timeout.
    queue.is_certain &= function.is_certain && value.subject().action.creates();
    queue.via.push(function.target);
    let mut at_fault = value.of_target(queue, of_queue);
    at_fault.is_secret |= of_function.value.marks().is_secret();
    let (visibility, timeout) = (at_fault.show(visibility), at_fault.show(timeout));
    let function = context.subject(function.target).address;
    at_fault.fail(format!("is {visibility}, and the timeout of {function} is {timeout}"));
}
