//! Tests that creating first and removing last never exceed a quota that OpenTofu's order respects.

use trueup_model::Action;
use trueup_testkit::{Outcome, Verb};

use super::allowing;
use super::ordering::{attachment, change, function, policy, short};

fn permissions(count: usize, api: &str) -> String {
    let line = |at| {
        format!(
            "aws_lambda_permission.p{at} function_name=f statement_id={api}{at} \
             source_arn=arn:aws:execute-api:us-east-1:123456789012:{api}/*/GET/v1/resource-{at}\n"
        )
    };
    (0..count).map(line).collect()
}

fn creates_first(outcome: &Outcome) -> bool {
    outcome.plan.changes.iter().any(|it| it.action == Action::CreateThenDelete)
}

#[test]
fn permissions_are_created_first_only_while_old_and_new_fit_in_the_functions_policy() {
    assert!(creates_first(&change(&permissions(20, "old"), &permissions(20, "new"))));
    assert!(!creates_first(&change(&permissions(40, "old"), &permissions(40, "new"))));
}

#[test]
fn permissions_that_do_not_fit_beside_the_old_ones_wait_for_their_removal() {
    let renamed = permissions(40, "new").replace(".p", ".q");
    let calls = change(&permissions(40, "old"), &renamed).calls;
    let of = |verb| calls.iter().filter(move |it| it.verb == verb);
    let last_delete = of(Verb::Delete).map(|it| it.end).max().unwrap();
    assert_eq!(of(Verb::Create).map(|it| it.start).min(), Some(last_delete));
}

#[test]
fn a_full_role_is_given_room_first() {
    let nine: String = (1..10).map(|n| attachment(&format!("a{n}"), &format!("p{n}"))).collect();
    let stack = |name, version| nine.clone() + &attachment(name, name) + &function(version);
    assert_eq!(
        short(&change(&stack("old", 1), &stack("new", 2))),
        ["0-1 delete old", "1-2 create new", "12-13 update f"]
    );
}

#[test]
fn inline_policies_of_other_configurations_count_against_the_roles_size() {
    let [long, longer] = [3000, 6000].map(|length| "a".repeat(length));
    let role = format!("aws_iam_role.r name=r inline_policy.policy={}\n", allowing(&[&longer]));
    let stack = |name| policy("p", &[&long]).replace("name=p", name);
    assert!(creates_first(&change(&stack("name=old"), &stack("name=new"))));
    let full = role.replace(&longer, &(longer.clone() + &long));
    assert!(!creates_first(&change(
        &(full.clone() + &stack("name=old")),
        &(full + &stack("name=new"))
    )));
}

#[test]
fn a_document_of_unknown_size_is_not_created_first() {
    let after = "other_thing.t\naws_iam_role_policy.p name=new role=r policy=${other_thing.t.id}";
    assert!(!creates_first(&change(&policy("p", &["a"]), after)));
}
