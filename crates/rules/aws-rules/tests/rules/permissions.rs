//! Tests that nobody ever holds a permission that neither revision gives them, and that a
//! revocation waits only for changes that could need it.

use trueup_testkit::{Outcome, Verb};

use super::allowing;
use super::ordering::{attachment, change, function, policy, short};

const FULL_ACCESS: &str = "arn:aws:iam::aws:policy/AmazonS3FullAccess";
const SHARED: &str = "${aws_iam_policy.shared.arn}";

fn shared(actions: &[&str]) -> String {
    let document = allowing(actions);
    format!(
        "aws_iam_policy.shared name=shared policy={document} arn~arn:aws:iam::1:policy/shared\n"
    )
}

fn contractor() -> String {
    format!("aws_iam_user_policy_attachment.contractor user=u policy_arn={SHARED}\n")
}

fn with(line: String, words: &str) -> String {
    format!("{} {words}\n", line.trim())
}

fn has_call(outcome: &Outcome, name: &str) -> bool {
    outcome.calls.iter().any(|it| it.verb != Verb::Read && it.address.ends_with(name))
}

#[test]
fn a_new_allow_waits_for_its_deny_and_the_deny_for_no_consumer() {
    let after = policy("limit", &["-s3:Put*"]) + &attachment("s3", FULL_ACCESS) + &function(2);
    let outcome = change(&function(1), &after);
    assert_eq!(short(&outcome), ["0-1 create limit", "1-2 create s3", "12-13 update f"]);
    assert!(outcome.plan.order.dropped.is_empty());
}

#[test]
fn an_allow_is_not_made_if_its_deny_fails() {
    let after = with(policy("limit", &["-s3:Put*"]), "fails=create") + &policy("s3", &["s3:*"]);
    assert_eq!(short(&change("", &after)), ["0-1 create limit"]);
}

#[test]
fn an_allow_does_not_wait_for_a_deny_of_something_else() {
    let after = policy("limit", &["-iam:*"]) + &policy("s3", &["s3:*"]) + &function(2);
    assert_eq!(
        short(&change(&function(1), &after)),
        ["0-1 create s3", "11-12 update f", "12-13 create limit"]
    );
}

#[test]
fn a_deny_is_seen_in_a_managed_policy_a_resource_policy_and_an_unread_document() {
    let bucket = format!("aws_s3_bucket_policy.limit bucket=b policy={}\n", allowing(&["-s3:*"]));
    let unread = "data.aws_iam_policy_document.d deferred json~text \
                    statement.effect=Deny statement.actions=s3:* statement.resources=*
        aws_iam_role_policy.limit name=limit role=r policy=${data.aws_iam_policy_document.d.json}\n";
    for denial in [shared(&["-s3:*"]) + &attachment("limit", SHARED), bucket, unread.into()] {
        let outcome = change(&function(1), &(denial + &policy("s3", &["s3:Get"]) + &function(2)));
        let timeline = short(&outcome);
        let call = |name| outcome.calls.iter().find(|it| it.address.ends_with(name)).unwrap();
        assert!(call(".limit").end <= call(".s3").start, "{timeline:?}");
    }
}

#[test]
fn a_policy_of_unknown_text_waits_for_the_deny_of_a_bucket_only_if_that_exists_already() {
    let bucket = "aws_s3_bucket.b bucket=b\n";
    let denial = format!("aws_s3_bucket_policy.limit bucket=b policy={}\n", allowing(&["-s3:*"]));
    let after = bucket.to_owned() + &denial + &attachment("s3", FULL_ACCESS);
    assert_eq!(short(&change(bucket, &after)), ["0-1 create limit", "1-2 create s3"]);
    assert!(change("", &after).plan.order.inferred.is_empty());
}

#[test]
fn an_allow_is_never_forced_after_its_consumer_by_a_deny_that_needs_the_consumer() {
    let denial = with(policy("limit", &["-s3:*"]), "x=${aws_lambda_function.f.arn}");
    let outcome = change("", &(policy("s3", &["s3:Get"]) + &function(1) + &denial));
    assert_eq!(short(&outcome), ["0-1 create s3", "11-12 create f", "12-13 create limit"]);
    let order = &outcome.plan.order;
    assert!(
        order
            .dropped
            .iter()
            .any(|it| &*order.inferred[it.inferred].rule == "aws.restrictions-first")
    );
}

#[test]
fn a_deny_is_lifted_only_after_the_allow_that_it_limited_is_gone() {
    let before = policy("limit", &["-s3:Put*"]) + &attachment("s3", FULL_ACCESS) + &function(1);
    assert_eq!(
        short(&change(&before, &function(2))),
        ["0-1 delete s3", "1-2 delete limit", "12-13 update f"]
    );
}

#[test]
fn a_deny_that_moves_is_in_force_throughout() {
    let outcome = change(&policy("old", &["-s3:*"]), &policy("new", &["-s3:*"]));
    assert_eq!(short(&outcome), ["0-1 create new", "1-2 delete old"]);
}

#[test]
fn a_new_holder_gets_neither_the_old_nor_the_interim_document() {
    let stack = |actions, version| shared(actions) + &attachment("a", SHARED) + &function(version);
    let outcome = change(&stack(&["iam:*"], 1), &(stack(&["s3:*"], 2) + &contractor()));
    assert_eq!(
        short(&outcome),
        ["0-1 update shared", "11-12 update f", "12-13 update shared", "13-14 create contractor"]
    );
    let failing = with(stack(&["s3:*"], 2), "fails=update") + &contractor();
    assert!(!has_call(&change(&stack(&["iam:*"], 1), &failing), "contractor"));
}

#[test]
fn a_holder_that_leaves_never_gets_the_new_document() {
    let before = shared(&["a"]) + &attachment("a", SHARED) + &function(1);
    let outcome = change(&before, &(shared(&["a", "iam:*"]) + &function(2)));
    assert_eq!(short(&outcome), ["0-1 update f", "1-2 delete a", "2-3 update shared"]);
}

#[test]
fn a_new_member_of_a_group_is_a_new_holder() {
    let group = |actions| format!("aws_iam_group_policy.p group=g policy={}\n", allowing(actions));
    let after = group(&["a"]) + "aws_iam_user_group_membership.m user=u groups=g";
    assert_eq!(short(&change(&group(&["a", "b"]), &after)), ["0-1 update p", "1-2 create m"]);
}

#[test]
fn a_role_that_trusts_someone_new_loses_its_permissions_at_once() {
    let stack = |trusted: &[&str], actions, version| {
        let trust = allowing(trusted);
        format!("aws_iam_role.r name=r assume_role_policy={trust}\n")
            + &policy("p", actions).replace("role=r", "role=${aws_iam_role.r.name}")
            + &function(version)
    };
    let after = with(stack(&["x", "y"], &["a"], 2), "fails=update");
    let outcome = change(&stack(&["x"], &["a", "b"], 1), &after);
    assert_eq!(short(&outcome), ["0-1 update r", "1-2 update p", "1-2 update f"]);
}

#[test]
fn a_boundary_counts_as_a_deny_of_all_that_it_does_not_allow() {
    let stack = |boundary, own, version| {
        shared(boundary)
            + &format!("aws_iam_role.r name=r permissions_boundary={SHARED}\n")
            + &policy("p", own)
            + &function(version)
    };
    let outcome = change(&stack(&["a", "b"], &["a"], 1), &stack(&["a"], &["a", "b"], 2));
    assert_eq!(short(&outcome), ["0-1 update shared", "1-2 update p", "12-13 update f"]);
    let outcome = change(&stack(&["a"], &["a", "b"], 1), &stack(&["a", "b"], &["a"], 2));
    assert_eq!(short(&outcome), ["0-1 update p", "1-2 update shared", "12-13 update f"]);
}

#[test]
fn a_revocation_does_not_wait_for_an_update_that_cannot_need_it() {
    for (argument, waits) in [("tags.a", false), ("memory_size", false), ("environment.a", true)] {
        let consumer = |value| with(function(1), &format!("{argument}={value} fails=update"));
        let outcome = change(
            &(policy("p", &["a", "b"]) + &consumer(1)),
            &(policy("p", &["a"]) + &consumer(2)),
        );
        assert_eq!(has_call(&outcome, ".p"), !waits, "{argument}");
    }
}

#[test]
fn what_a_resource_policy_takes_from_someone_else_does_not_wait_for_the_roles_consumers() {
    let stack = |principals: &[&str], version| {
        let statement = |it: &&str| format!(r#"{{"Action":"a","Principal":{{"AWS":"{it}"}}}}"#);
        let statements = Vec::from_iter(principals.iter().map(statement)).join(",");
        format!("aws_s3_bucket_policy.p bucket=b policy={{\"Statement\":[{statements}]}}\n")
            + &with(function(version), "fails=update")
    };
    for (removed, waits) in [("arn:aws:iam::2:role/contractor", false), ("*", true)] {
        let outcome = change(&stack(&["r", removed], 1), &stack(&["r"], 2));
        assert_eq!(has_call(&outcome, ".p"), !waits, "{removed}");
    }
}
