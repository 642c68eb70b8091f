//! What CloudFront and SQS ask of a function.

use super::case::{Case, Objection};
use super::leaves::{self, Leaf};
use super::plain::number;
use crate::survey::text;

pub(super) const FUNCTION: &str = "aws_lambda_function";
const EDGE_REGION: &str = "us-east-1";
/// AWS's defaults in seconds, which the provider also plans.
const DEFAULT_TIMEOUT: f64 = 3.0;
const DEFAULT_VISIBILITY: f64 = 30.0;

/// The case's value is the ARN that a distribution is given.
pub(super) fn edge_version(case: &mut Case<'_>) {
    let (scene, Some(arn)) = (case.scene(), case.leaf.text()) else { return };
    if let Some((at, attribute)) = scene.source_of(&arn) {
        let source = scene.subject(at);
        let is_unpublished = source.action.creates()
            && leaves::single(source, "publish")
                .is_none_or(|it| it.text().as_deref() == Some("false"));
        let problem = match (&*source.address.resource.type_name, attribute) {
            ("aws_lambda_alias", "arn") => "is the ARN of the alias",
            (FUNCTION, "arn") => "is the ARN, without a version, of",
            (FUNCTION, "qualified_arn") if is_unpublished => {
                "names $LATEST, since publish is off in"
            }
            _ => return,
        };
        let problem = format!("{problem} {}", source.address);
        return case.object(Objection { related: vec![at], ..Objection::new(problem) });
    }
    let parts: Vec<&str> = arn.split(':').collect();
    let ["arn", _, "lambda", region, _, "function", name, qualifier @ ..] = &parts[..] else {
        return;
    };
    let is = format!("is {}", case.quote(&arn));
    let is_numbered = match qualifier {
        [] => !text::is_known(name),
        [version, ..] => text::filled(version, "1").chars().all(|c| c.is_ascii_digit()),
    };
    if !is_numbered {
        case.fail(is + ", which names no numbered version");
    } else if text::is_known(region) && *region != EDGE_REGION {
        let objection = Objection::new(format!("{is}, which is not in {EDGE_REGION}"));
        case.object(objection.fix(format!("Create the function in {EDGE_REGION}.")));
    }
}

/// The case's value is the source of a mapping. The finding is about the queue.
pub(super) fn visibility(case: &mut Case<'_>) {
    let (scene, mapping) = (case.scene(), case.at);
    let queue = scene.find(mapping, "event_source_arn", "queue", "aws_sqs_queue");
    let Some((mut queue, function)) =
        queue.zip(scene.find(mapping, "function_name", "function", FUNCTION))
    else {
        return;
    };
    let seconds = |at, name: &str, default| match leaves::single(scene.subject(at), name) {
        Some(leaf) => (number(&leaf), leaf),
        None => {
            let path = trueup_value::Path::attribute(name);
            (Some(default), Leaf { path, value: "".into(), is_new: false })
        }
    };
    let (visibility, leaf) =
        seconds(queue.target, "visibility_timeout_seconds", DEFAULT_VISIBILITY);
    let (timeout, other) = seconds(function.target, "timeout", DEFAULT_TIMEOUT);
    let Some((visibility, timeout)) = visibility.zip(timeout) else {
        return scene.await_values(mapping, &[queue.target, function.target]);
    };
    if visibility >= timeout {
        return;
    }
    // AWS compares them only when the mapping is made, and an older version has its own timeout.
    queue.is_sure &= function.is_sure && case.subject().action.creates();
    queue.via.push(function.target);
    let mut about_queue = Case::new(case.trial, queue.target, leaf, Some(queue));
    about_queue.is_secret |= other.value.marks().is_secret();
    let (visibility, timeout) = (about_queue.show(visibility), about_queue.show(timeout));
    let function = scene.subject(function.target).address;
    about_queue.fail(format!("is {visibility}, and the timeout of {function} is {timeout}"));
    case.violations.append(&mut about_queue.violations);
}
