//! Tests the rules with a program that declares resources while the engine applies, as a Pulumi
//! program does.

use trueup_testkit::{Outcome, Verb, World};

use super::ordering::{attachment, function, policy, short};
use super::{allowing, without_checks};

fn change(before: &str, after: &str) -> Outcome {
    let rules = without_checks();
    let mut world = World::new(None);
    world.is_paced = true;
    assert!(!world.apply(before).diagnostics.has_errors());
    world.rules = Some(&rules);
    world.apply(after)
}

fn names(outcome: &Outcome) -> Vec<String> {
    let mut calls = outcome.calls.clone();
    calls.sort_by_key(|call| call.end);
    calls.iter().map(|it| it.address.rsplit('.').next().unwrap().into()).collect()
}

#[test]
fn a_consumer_waits_for_a_grant_that_is_declared_after_it() {
    let outcome = change("", &(function(1) + &policy("p", &["a"])));
    assert_eq!(short(&outcome), ["0-1 create p", "11-12 create f"]);
}

#[test]
fn a_consumer_goes_first_if_the_program_needs_it_to_reach_the_grant() {
    let stack = function(1) + policy("p", &["a"]).trim() + " awaits=aws_lambda_function.f";
    let outcome = change("", &stack);
    assert_eq!(names(&outcome), ["f", "p"]);
    assert_eq!(outcome.summaries(), ["Inferred order not kept"]);
}

#[test]
fn an_allow_goes_first_if_the_program_reaches_its_deny_only_after_the_consumer() {
    let limit = policy("limit", &["-a"]).trim().to_owned() + " awaits=aws_lambda_function.f";
    let outcome = change("", &(policy("p", &["a"]) + &function(1) + &limit));
    assert_eq!(names(&outcome), ["p", "f", "limit"]);
    assert!(outcome.summaries().contains(&"Inferred order not kept"));
}

#[test]
fn a_leaving_holder_is_detached_before_the_policy_gains_though_deletes_come_last() {
    let shared = |actions| format!("aws_iam_policy.shared name=s policy={}\n", allowing(actions));
    let before = shared(&["a"]) + &attachment("a", "arn:aws:iam::1:policy/s");
    let outcome = change(&before, &shared(&["a", "b"]));
    assert_eq!(names(&outcome), ["a", "shared"]);
    assert!(outcome.diagnostics.is_empty(), "{:?}", outcome.diagnostics);
}

#[test]
fn an_attachment_that_the_preview_only_missed_is_not_detached() {
    let stack = |actions, generation: u8| {
        format!(
            "aws_iam_policy.shared name=s policy={}\nother_thing.t generation={generation} create_first\n{} \
             x=${{other_thing.t.id}} in_callback",
            allowing(actions),
            attachment("a", "arn:aws:iam::1:policy/s").trim()
        )
    };
    let outcome = change(&stack(&["a"], 1), &stack(&["a", "b"], 2));
    assert!(outcome.call(Verb::Delete, "aws_iam_role_policy_attachment.a").is_none());
    assert!(outcome.call(Verb::Update, "aws_iam_policy.shared").is_some());
}

#[test]
fn a_consumer_that_was_destroyed_is_made_again_though_the_program_fails_while_it_waits() {
    let consumer = |generation| format!("{} generation={generation}\n", function(1).trim());
    let after = consumer(2) + &policy("p", &["a"]) + "other_thing.t takes=5 fails=create";
    assert_eq!(names(&change(&consumer(1), &after)), ["p", "f", "t", "f"]);
}

#[test]
fn a_deny_that_was_put_last_goes_before_an_allow_that_only_the_apply_reveals() {
    let slow = function(2).trim().to_owned() + " takes=60\n";
    let late = policy("late", &["a"]).trim().to_owned() + " x=${other_thing.t.id} announced";
    let outcome =
        change(&function(1), &(slow + &policy("limit", &["-a"]) + "other_thing.t\n" + &late));
    assert_eq!(names(&outcome), ["t", "limit", "late", "f"]);
}
