//! Tests that the rules order an action as they order a resource that makes the same call.

use super::ordering::{change, function, policy, short};

const INVOKE: &str = "action.aws_lambda_invoke.run function_name=f";

#[test]
fn an_action_waits_for_the_grants_of_its_function_and_for_them_to_settle() {
    let stack = function(1) + &policy("p", &["a"]) + "aws_thing.t\n" + INVOKE;
    let outcome = change(&function(1), &(stack + " after_create=aws_thing.t"));
    assert_eq!(short(&outcome), ["0-1 create p", "0-1 create t", "11-12 invoke action.run"]);
}

#[test]
fn a_grant_that_needs_the_function_goes_before_the_action_that_the_function_triggers() {
    let grant = "aws_iam_role_policy.p role=r policy=${aws_lambda_function.f.arn}\n";
    let outcome =
        change("", &(function(1) + grant + INVOKE + " after_create=aws_lambda_function.f"));
    assert_eq!(short(&outcome), ["0-1 create f", "1-2 create p", "12-13 invoke action.run"]);
}

#[test]
fn a_failed_grant_keeps_only_an_action_whose_change_can_be_planned_again() {
    let grant = "aws_iam_role_policy.p role=r policy=text fails=create\naws_thing.t\n";
    let run = |event| {
        change(&function(1), &format!("{}{grant}{INVOKE} {event}=aws_thing.t", function(1)))
    };
    assert_eq!(short(&run("before_create")), ["0-1 create p"]);
    assert_eq!(
        short(&run("after_create")),
        ["0-1 create p", "0-1 create t", "1-2 invoke action.run"]
    );
}
