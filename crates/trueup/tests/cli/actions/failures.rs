//! What follows when an action fails, is interrupted, or no longer matches its plan.

use super::{logged, logging, on, project, resource, shell};
use crate::sandbox::{APPLY, Runnable, Sandbox};

/// `a` has a trigger for the actions `bad` and `next`, and `b` depends on `a`.
fn failing(event: &str, more: &str) -> Sandbox {
    project(&[
        shell("bad", "exit 3"),
        logging("next", "next"),
        resource("a", "", &on(event, &["bad", "next"], more)),
        resource("b", "input = terraform_data.a.id", ""),
    ])
}

#[test]
fn a_failure_before_a_change_keeps_it_from_being_made() {
    let sandbox = failing("before_create", "");
    let ran = sandbox.fails(APPLY, &["action.local_command.bad (triggered by terraform_data.a)"]);
    ran.says(&["Action failed: action.local_command.bad"]).omits("left undone");
    assert!(logged(&sandbox).is_empty());
}

#[test]
fn a_failure_after_a_change_stops_its_dependents_and_names_what_will_not_run_again() {
    let sandbox = failing("after_create", "");
    let ran = sandbox.run(APPLY).exits(1);
    let all = format!("{}{}", ran.out, ran.err);
    assert!(all.contains("Actions left undone"), "{all}");
    assert!(all.contains("- action.local_command.next (triggered by terraform_data.a)"), "{all}");
    assert_eq!(logged(&sandbox), ["a"]);
    sandbox.ok(APPLY).omits("Action");
    assert_eq!(logged(&sandbox), ["b"]);
}

#[test]
fn on_failure_taints_the_new_object_or_goes_on() {
    let sandbox = failing("after_create", "on_failure = taint");
    sandbox.run(APPLY).exits(1).omits("left undone");
    sandbox.ok("plan").says(&["terraform_data.a is tainted", "Actions: 2 to invoke."]);

    let sandbox = failing("after_create", "on_failure = continue");
    sandbox.ok(APPLY).says(&["Actions: 2 invoked, 1 failed."]);
    assert_eq!(logged(&sandbox), ["a", "next", "b"]);
}

#[test]
fn a_failure_keeps_a_replaced_object_but_does_not_stop_a_destroy() {
    let sandbox = failing("before_destroy", "");
    sandbox.ok(APPLY);
    logged(&sandbox);
    sandbox.run(&format!("{APPLY} -replace=terraform_data.a")).exits(1).omits("Destroying");
    sandbox.ok("destroy -auto-approve").says(&["2 destroyed. Actions: 2 invoked, 1 failed."]);
    assert_eq!(logged(&sandbox), ["next"]);
}

#[test]
fn no_action_runs_before_a_change_that_a_precondition_forbids() {
    let check = "precondition {\n condition = terraform_data.base.output == 2\n error_message = \"Not two.\"\n}\n";
    let sandbox = project(&[
        logging("run", "run"),
        resource("base", "input = 1", ""),
        resource("a", "", &(on("before_create", &["run"], "") + check)),
    ]);
    sandbox.fails(APPLY, &["Not two."]);
    assert_eq!(logged(&sandbox), ["base"]);
}

#[test]
fn a_saved_plan_invokes_only_what_it_showed() {
    let action = logging("run", "${trimspace(file(\"word\"))}");
    let sandbox = project(&[action, resource("a", "", &on("before_create", &["run"], ""))]);
    sandbox.write("word", "planned");
    sandbox.ok("plan -out=saved");
    sandbox.write("word", "other");
    sandbox.fails("apply saved", &["Action no longer matches the plan", "\"arguments\""]);
    assert!(logged(&sandbox).is_empty());

    sandbox.write("word", "planned");
    sandbox.ok("plan -out=saved");
    sandbox.write("main.tf", "");
    sandbox.ok("apply saved");
    assert_eq!(logged(&sandbox), ["planned", "a"]);
}

#[test]
fn an_interrupt_stops_a_running_action_and_starts_no_other() {
    let sandbox = project(&[
        shell("slow", "touch started; exec sleep 600"),
        logging("next", "next"),
        resource("a", "", &on("after_create", &["slow", "next"], "")),
    ]);
    let mut apply = sandbox.trueup(APPLY).started();
    sandbox.await_file("started");
    apply.signal(libc::SIGINT).wait().exits(1).says(&["invoking action.local_command.slow"]);
    assert_eq!(logged(&sandbox), ["a"]);
    assert_eq!(sandbox.listed(), ["terraform_data.a"]);
}
