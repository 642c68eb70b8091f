//! `-invoke`, `-target` and `-exclude`.

use super::{logged, logging, on, project, resource, with};
use crate::sandbox::APPLY;

const INVOKE: &str = "apply -auto-approve -invoke=action.local_command";

#[test]
fn invoke_runs_an_action_on_the_objects_as_they_are() {
    let sandbox = project(&[
        resource("a", "input = var.v", ""),
        with("count = 2", logging("run", "${count.index} ${terraform_data.a.output}")),
    ]);
    sandbox.fails(&format!("{INVOKE}.run"), &["Partially applied configuration"]);
    sandbox.ok(APPLY);
    logged(&sandbox);
    sandbox.ok(&format!("{INVOKE}.run[1] -var v=2")).omits("targeting").omits("incomplete").says(
        &[
            "# action.local_command.run[1] will be invoked",
            "Action started: action.local_command.run[1] (triggered by CLI)",
            "0 added, 0 changed, 0 destroyed. Actions: 1 invoked.",
        ],
    );
    assert_eq!(logged(&sandbox), ["1 1"]);

    sandbox.run("plan -invoke=action.local_command.run -out=saved -detailed-exitcode").exits(2);
    assert!(logged(&sandbox).is_empty());
    sandbox.ok("apply -parallelism=1 saved");
    assert_eq!(logged(&sandbox).len(), 2);
    sandbox.run("plan -detailed-exitcode").exits(0);

    for (flags, words) in [
        ("-invoke=action.local_command.rnu", "Did you mean \"action.local_command.run\""),
        ("-invoke=action.local_command.run[2]", "has no action.local_command.run[2]"),
        ("-invoke=terraform_data.a", "is not an action"),
        ("-invoke=action.a.b -invoke=action.a.c", "Only one action"),
        ("-invoke=action.a.b -destroy", "cannot be used with -destroy"),
        ("-target=action.local_command.run", "use -invoke"),
    ] {
        sandbox.fails(&format!("plan {flags}"), &[words]);
    }
}

#[test]
fn invoke_runs_an_action_that_reads_its_caller_once_for_each_targeted_caller() {
    let sandbox = project(&[
        logging("run", "${caller.output}"),
        resource("a", "count = 2\n input = count.index", &on("after_update", &["run"], "")),
    ]);
    sandbox.fails(&format!("{INVOKE}.run"), &["Caller not found"]);
    sandbox.ok(APPLY);
    logged(&sandbox);
    sandbox.ok(&format!("{INVOKE}.run -target=terraform_data.a[1]"));
    assert_eq!(logged(&sandbox), ["1"]);
    sandbox.ok(&format!("{INVOKE}.run")).says(&["(called from terraform_data.a[0])", "2 invoked"]);
}

#[test]
fn a_target_brings_its_actions_and_what_they_need() {
    let sandbox = project(&[
        resource("needed", "", ""),
        resource("unrelated", "", &on("after_create", &["run"], "")),
        "locals { first = terraform_data.a[0].output }\n".into(),
        logging("run", "run ${local.first} ${length(terraform_data.needed.id)}"),
        resource("a", "count = 2\n input = count.index", &on("after_create", &["run"], "")),
    ]);
    sandbox.ok("plan -exclude=terraform_data.needed").says(&["No changes."]);
    sandbox.ok(&format!("{APPLY} -target=terraform_data.a[0]"));
    assert_eq!(logged(&sandbox), ["needed", "a", "run 0 36"]);
}

#[test]
fn an_action_may_need_a_resource_that_depends_on_its_trigger() {
    let sandbox = project(&[
        resource("a", "input = 1", &on("after_create", &["run"], "")),
        resource("b", "input = terraform_data.a.output", ""),
        logging("run", "run ${terraform_data.b.output}"),
    ]);
    sandbox.fails("plan -exclude=terraform_data.b", &["this run leaves out"]);
    sandbox.ok(&format!("{APPLY} -target=terraform_data.a"));
    assert_eq!(logged(&sandbox), ["a", "b", "run 1"]);
}
