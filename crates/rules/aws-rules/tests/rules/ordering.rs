//! Tests the cases in which OpenTofu's order is wrong or not enough, through the real engine.

use trueup_model::{Action, Event};
use trueup_testkit::{Outcome, Verb, World};

use super::{allowing, without_checks};

pub(super) fn change(before: &str, after: &str) -> Outcome {
    World::with(Some(&without_checks()), before).apply(after)
}

pub(super) fn policy(name: &str, actions: &[&str]) -> String {
    format!("aws_iam_role_policy.{name} name={name} role=r policy={}\n", allowing(actions))
}

pub(super) fn attachment(name: &str, policy: &str) -> String {
    format!("aws_iam_role_policy_attachment.{name} role=r policy_arn={policy}\n")
}

pub(super) fn function(version: u8) -> String {
    format!("aws_lambda_function.f function_name=f role=r version={version}\n")
}

pub(super) fn short(outcome: &Outcome) -> Vec<String> {
    let strip = |line: String| match line.split_once("aws_") {
        Some((start, address)) => start.to_owned() + address.split_once('.').unwrap().1,
        None => line,
    };
    outcome.timeline().into_iter().map(strip).collect()
}

#[test]
fn grants_go_first_then_the_wait_then_the_consumer_then_revocations() {
    let outcome =
        change(&(policy("old", &["a"]) + &function(1)), &(policy("new", &["b"]) + &function(2)));
    assert_eq!(short(&outcome), ["0-1 create new", "11-12 update f", "12-13 delete old"]);
}

#[test]
fn a_narrowed_policy_and_a_new_denial_go_last_if_nothing_is_granted() {
    let after = policy("p", &["a"]) + &policy("limit", &["-c"]) + &function(2);
    let outcome = change(&(policy("p", &["a", "b"]) + &function(1)), &after);
    assert_eq!(short(&outcome), ["0-1 update f", "1-2 create limit", "1-2 update p"]);
}

#[test]
fn a_lifted_denial_goes_first() {
    let outcome = change(&(policy("limit", &["-c"]) + &function(1)), &function(2));
    assert_eq!(short(&outcome), ["0-1 delete limit", "11-12 update f"]);
}

#[test]
fn a_revocation_waits_even_where_the_state_says_that_it_goes_first() {
    let before = policy("old", &["a"]) + function(1).trim() + " after=aws_iam_role_policy.old";
    let outcome = change(&before, &function(2));
    assert_eq!(short(&outcome), ["0-1 update f", "1-2 delete old"]);
    assert_eq!(outcome.plan.order.cuts.len(), 1);
}

#[test]
fn on_destroy_the_consumer_goes_first() {
    let (rules, stack) = (without_checks(), policy("p", &["a"]) + &function(1));
    assert_eq!(
        short(&World::with(Some(&rules), &stack).destroy(&stack)),
        ["0-1 delete f", "1-2 delete p"]
    );
}

#[test]
fn a_swap_is_widened_switched_and_narrowed() {
    let outcome =
        change(&(policy("p", &["a"]) + &function(1)), &(policy("p", &["b"]) + &function(2)));
    assert_eq!(short(&outcome), ["0-1 update p", "11-12 update f", "12-13 update p"]);
    let written = |call: usize| outcome.calls[call].inputs.get("policy").unwrap();
    assert_eq!(
        [written(0), written(2)],
        [&["b", "a"][..], &["b"]].map(|it| allowing(it).as_str().into())
    );
    assert_eq!(outcome.plan.order.widened[0].switched.len(), 1);
}

#[test]
fn from_any_point_of_a_swap_the_next_apply_finishes_it_in_order() {
    let rules = without_checks();
    let mut world = World::with(Some(&rules), &(policy("p", &["a"]) + &function(1)));
    let (mut state, after) = (world.state.clone(), policy("p", &["b"]) + &function(2));
    for record in world.apply(&after).journal {
        state.apply(record);
        world.state = state.clone();
        let rest = world.apply(&after);
        if let Some(switch) = rest.call(Verb::Update, "aws_lambda_function.f") {
            assert!(rest.calls.last().unwrap().start >= switch.end, "{:?}", rest.timeline());
        }
        assert!(!world.apply(&after).plan.has_changes());
    }
}

#[test]
fn a_swap_that_cannot_be_widened_goes_first_with_a_warning() {
    let long = |action: &str| action.repeat(6000);
    for (old, new) in [(vec!["a", "-c"], vec!["b", "-c"]), (vec![&long("a")], vec![&long("b")])] {
        let outcome =
            change(&(policy("p", &old) + &function(1)), &(policy("p", &new) + &function(2)));
        assert_eq!(short(&outcome), ["0-1 update p", "11-12 update f"]);
        assert_eq!(outcome.summaries(), ["Policy has no safe order"]);
    }
}

#[test]
fn the_interim_document_satisfies_written_order_and_references() {
    for link in ["after=aws_iam_role_policy.p", "x=${aws_iam_role_policy.p.name}"] {
        let consumer = |version| format!("{} {link}", function(version).trim());
        let outcome =
            change(&(policy("p", &["a"]) + &consumer(1)), &(policy("p", &["b"]) + &consumer(2)));
        assert_eq!(short(&outcome), ["0-1 update p", "11-12 update f", "12-13 update p"]);
        assert!(outcome.diagnostics.is_empty(), "{:?}", outcome.diagnostics);
    }
}

#[test]
fn a_data_source_never_reads_an_interim_document() {
    let stack = |action, version| {
        policy("p", &[action])
            + "data.aws_thing.d after=aws_iam_role_policy.p deferred\n"
            + function(version).trim()
            + " x=${data.aws_thing.d.id}"
    };
    let outcome = change(&stack("a", 1), &stack("b", 2));
    assert_eq!(short(&outcome), ["0-1 update p", "1-2 read data.d", "11-12 update f"]);
    assert_eq!(outcome.summaries(), ["Policy has no safe order"]);
}

#[test]
fn a_refused_interim_document_does_not_fail_the_run() {
    let picky = |action| policy("p", &[action]).trim().to_owned() + " refuses=old:\n";
    let rules = without_checks();
    let mut world = World::with(Some(&rules), &(policy("p", &["old:"]) + &function(1)));
    let outcome = world.apply(&(picky("new:") + &function(2)));
    assert_eq!(short(&outcome), ["0-1 update p", "1-2 update p", "12-13 update f"]);
    assert!(
        !outcome.diagnostics.has_errors() && outcome.summaries().contains(&"Policy not widened")
    );
}

#[test]
fn a_failed_consumer_names_the_revocations_left_undone() {
    let failing = function(2).trim().to_owned() + " fails=update";
    let outcome = change(&(policy("old", &["a"]) + &function(1)), &failing);
    let warning = outcome.diagnostics.iter().find(|it| it.summary == "Revocations left undone");
    assert!(warning.unwrap().detail.ends_with("- aws_iam_role_policy.old"));
}

#[test]
fn an_inferred_edge_spreads_no_create_before_destroy_and_enters_no_state() {
    let rules = without_checks();
    let stack = |n: u8| {
        format!(
            "{} generation={n}\n{} generation={n} create_first",
            attachment("a", "p").trim(),
            function(1).trim()
        )
    };
    let mut world = World::with(Some(&rules), &stack(1));
    let outcome = world.apply(&stack(2).replace("function_name=f", "function_name=g"));
    assert_eq!(
        short(&outcome),
        ["0-1 delete a", "1-2 create a", "12-13 create f", "13-14 delete f"]
    );
    let (.., attached) = world.state.objects().next().unwrap();
    assert!(!attached.create_before_destroy);
    assert!(world.state.objects().all(|(.., object)| object.dependencies.is_empty()));
}

#[test]
fn an_attachment_that_would_detach_itself_is_warned_of() {
    let stack = |n: u8| format!("{} generation={n} create_first", attachment("a", "p").trim());
    assert_eq!(
        change(&stack(1), &stack(2)).summaries(),
        ["Destroy removes an object that should stay"]
    );
}

#[test]
fn an_inferred_edge_defers_no_data_source() {
    let stack = policy("p", &["a"]) + &function(1) + "data.aws_lambda_invocation.i function_name=f";
    let plan = change("", &stack).plan;
    assert!(plan.changes.iter().all(|change| change.action != Action::Read));
}

#[test]
fn a_renamed_attachment_is_deleted_before_it_is_made_again() {
    let outcome =
        change(&(attachment("old", "p") + &function(1)), &(attachment("new", "p") + &function(2)));
    assert_eq!(short(&outcome), ["0-1 delete old", "1-2 create new", "12-13 update f"]);
}

#[test]
fn an_attachment_that_may_turn_out_to_be_the_old_one_is_treated_so() {
    let after = "other_thing.t id~p\n".to_owned()
        + &attachment("new", "${other_thing.t.id}")
        + &function(2);
    let outcome =
        change(&(attachment("old", "p").trim().to_owned() + " takes=3\n" + &function(1)), &after);
    assert_eq!(short(&outcome)[2..], ["3-4 create new", "14-15 update f"]);
}

#[test]
fn a_replaced_grant_is_created_first_if_it_is_another_object() {
    let rules = without_checks();
    let mut world = World::with(Some(&rules), &(attachment("a", "p") + &function(1)));
    let outcome = world.apply(&(attachment("a", "q") + &function(2)));
    assert_eq!(short(&outcome), ["0-1 create a", "11-12 update f", "12-13 delete a"]);
    assert_eq!(outcome.plan.order.created_first.len(), 1);
    assert!(world.state.objects().all(|(.., object)| !object.create_before_destroy));
}

#[test]
fn a_replaced_policy_and_its_attachment_are_both_created_first() {
    let stack = |name: &str, version| {
        format!(
            "aws_iam_policy.p name={name} policy={} arn~arn:aws:iam::1:policy/{name}\n",
            allowing(&["a"])
        ) + &attachment("a", "${aws_iam_policy.p.arn}")
            + &function(version)
    };
    let expected =
        ["0-1 create p", "1-2 create a", "12-13 update f", "13-14 delete a", "14-15 delete p"];
    assert_eq!(short(&change(&stack("one", 1), &stack("two", 2))), expected);
}

#[test]
fn a_full_role_keeps_the_usual_order() {
    let nine: String = (1..10).map(|n| attachment(&format!("a{n}"), &format!("p{n}"))).collect();
    let stack = |policy, version| nine.clone() + &attachment("a", policy) + &function(version);
    assert_eq!(
        short(&change(&stack("p", 1), &stack("q", 2))),
        ["0-1 delete a", "1-2 create a", "12-13 update f"]
    );
}

#[test]
fn an_object_in_use_is_removed_after_its_user_has_let_go() {
    let before =
        "aws_security_group.g\naws_instance.i vpc_security_group_ids=${aws_security_group.g.id}";
    let outcome = change(before, "aws_instance.i vpc_security_group_ids=other");
    assert_eq!(short(&outcome), ["0-1 update i", "1-2 delete g"]);
}

#[test]
fn an_exclusive_resource_is_judged_by_what_it_adds_and_removes() {
    let listing = |arns: &[&str], version| {
        let arns: String = arns.iter().map(|arn| format!(" policy_arns={arn}")).collect();
        format!("aws_iam_role_policy_attachments_exclusive.x role_name=r{arns}\n")
            + &function(version)
    };
    let (two, three) = (["a", "b"], ["a", "b", "c"]);
    assert_eq!(
        short(&change(&listing(&two, 1), &listing(&three, 2))),
        ["0-1 update x", "11-12 update f"]
    );
    assert_eq!(
        short(&change(&listing(&three, 1), &listing(&two, 2))),
        ["0-1 update f", "1-2 update x"]
    );
    assert_eq!(short(&change(&listing(&two, 1), &function(2))), ["0-1 delete x", "0-1 update f"]);
}

#[test]
fn a_route_holds_up_a_functions_trigger_and_not_the_function() {
    let stack = "aws_route_table_association.a subnet_id=s takes=9
        aws_lambda_function.f function_name=f vpc_config.subnet_ids=s
        aws_lambda_invocation.i function_name=f";
    assert_eq!(short(&change("", stack)), ["0-1 create f", "0-9 create a", "9-10 create i"]);
}

#[test]
fn waits_overlap_hold_no_slot_and_are_announced() {
    let rules = without_checks();
    let mut world = World::new(Some(&rules));
    world.parallelism = 1;
    let stack = policy("p", &["a"])
        + &function(1)
        + "aws_lambda_function.g role=r\naws_vpc.a\naws_vpc.b x=${aws_vpc.a.id}";
    let outcome = world.apply(&stack);
    assert_eq!(
        short(&outcome),
        ["0-1 create p", "1-2 create a", "2-3 create b", "11-12 create f", "12-13 create g"]
    );
    assert_eq!(outcome.events.iter().filter(|it| matches!(it, Event::Settling { .. })).count(), 2);
}

#[test]
fn only_a_grant_that_really_changes_makes_anything_wait() {
    let reworded = policy("p", &["S3:Get*", "s3:GetObject"]) + &function(2);
    let outcome = change(&(policy("p", &["s3:Get*"]) + &function(1)), &reworded);
    assert_eq!(short(&outcome), ["0-1 update p", "0-1 update f"]);
}

#[test]
fn a_true_cycle_drops_one_edge_and_holds_the_triggers_instead() {
    let stack = function(1)
        + &policy("plain", &["a"])
        + &policy("own", &["${aws_lambda_function.f.arn}"])
        + "aws_lambda_invocation.i function_name=f";
    let outcome = change("", &stack);
    assert_eq!(
        short(&outcome),
        ["0-1 create plain", "11-12 create f", "12-13 create own", "23-24 create i"]
    );
    let [dropped] = &outcome.plan.order.dropped[..] else { panic!("one edge is dropped") };
    assert_eq!((dropped.prerequisites.len(), dropped.held_triggers.len()), (1, 1));
}

#[test]
fn a_policy_that_names_an_existing_function_goes_before_its_update() {
    let after = function(2) + &policy("own", &["${aws_lambda_function.f.arn}"]);
    assert_eq!(short(&change(&function(1), &after)), ["0-1 create own", "11-12 update f"]);
}

#[test]
fn a_reference_that_carries_no_data_is_cut() {
    let stack = function(1) + policy("p", &["a"]).trim() + " mentions=aws_lambda_function.f";
    assert_eq!(short(&change("", &stack)), ["0-1 create p", "11-12 create f"]);
}

#[test]
fn an_attachment_that_moves_to_another_type_is_not_revoked_last() {
    let after = "aws_iam_policy_attachment.new roles=r policy_arn=p\n".to_owned() + &function(2);
    let outcome = change(&(attachment("old", "p") + &function(1)), &after);
    assert_eq!(short(&outcome), ["0-1 delete old", "1-2 create new", "12-13 update f"]);
}

#[test]
fn on_destroy_a_function_goes_before_what_only_names_it_unless_that_order_is_written() {
    let rules = without_checks();
    let group =
        "aws_cloudwatch_log_group.g name=/aws/lambda/${aws_lambda_function.f.function_name}\n";
    let stack = function(1) + group + &policy("p", &["${aws_cloudwatch_log_group.g.arn}"]);
    let outcome = World::with(Some(&rules), &stack).destroy(&stack);
    assert_eq!(short(&outcome), ["0-1 delete f", "1-2 delete p", "2-3 delete g"]);

    let stack = function(1) + policy("p", &["a"]).trim() + " after=aws_lambda_function.f";
    let outcome = World::with(Some(&rules), &stack).destroy(&stack);
    assert_eq!(short(&outcome), ["0-1 delete p", "1-2 delete f"]);
}
