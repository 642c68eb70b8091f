//! How plans and applies show actions, beside the real Terraform.

use serde_json::Value;

use super::{VERSION, logging, on, project, resource, shell, terraform, with};
use crate::sandbox::{APPLY, Ran, Sandbox};

/// The same project for trueup and for Terraform.
fn twins() -> (Sandbox, Sandbox) {
    let triggers = on("before_create", &["hello"], "") + &on("after_create", &["many[1]"], "");
    let parts = [
        shell("hello", "echo hello"),
        with("count = 2", logging("many", "${terraform_data.a.id}")),
        resource("a", "", &triggers),
    ];
    let theirs = Sandbox::new(&(parts.concat() + VERSION));
    terraform(&theirs, "init").exits(0);
    (project(&parts), theirs)
}

fn json(ran: Ran) -> Value {
    let text = ran.exits(0).out.replace("registry.terraform.io", "registry.opentofu.org");
    serde_json::from_str(&text).unwrap()
}

/// The stream's messages about actions, without the members that name the engine or the time.
fn action_messages(ran: Ran) -> Vec<Value> {
    let messages = ran.exits(0).out;
    let messages = messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut messages: Vec<_> =
        messages.filter(|it| it["type"].as_str().unwrap().contains("action")).collect();
    for message in messages.iter_mut().filter_map(Value::as_object_mut) {
        message.retain(|name, _| !["@module", "@timestamp"].contains(&&**name));
    }
    messages
}

#[test]
fn a_plan_shows_its_actions_in_every_form() {
    let (ours, theirs) = twins();
    let block = r#"# Actions to be invoked before this change in order:
        action "local_command" "hello" { config { arguments = [ "-c", "echo hello", ] command = "sh" } }"#;
    let totals = "Plan: 1 to add, 0 to change, 0 to destroy. Actions: 2 to invoke.";
    ours.ok("plan -out=saved").says(&[block, totals, "(known after apply),"]);
    terraform(&theirs, "plan -out=saved").exits(0).says(&[block, totals]);

    let [mine, oracle] =
        [ours.run("show -json saved"), terraform(&theirs, "show -json saved")].map(json);
    assert_eq!(mine["action_invocations"].as_array().unwrap().len(), 2);
    assert_eq!(mine["action_invocations"], oracle["action_invocations"]);
    let declared = |plan: &Value| plan["configuration"]["root_module"]["actions"].clone();
    assert_eq!(declared(&mine), declared(&oracle));

    for form in ["-html", "-markdown"] {
        ours.ok(&format!("show {form} saved")).says(&[
            "Actions to invoke",
            "echo hello",
            "2 to invoke",
        ]);
    }
    ours.ok("graph").says(&["invoke action.local_command.many[1]"]);
}

#[test]
fn the_stream_and_the_schemas_are_those_of_terraform() {
    let (ours, theirs) = twins();
    for line in
        [format!("{APPLY} -json"), format!("{APPLY} -json -invoke=action.local_command.hello")]
    {
        let [mut mine, mut oracle] =
            [ours.run(&line), terraform(&theirs, &line)].map(action_messages);
        [&mut mine, &mut oracle].into_iter().for_each(|all| all.sort_by_key(Value::to_string));
        assert!(mine.iter().any(|it| it["type"] == "action_progress"));
        assert_eq!(mine, oracle);
    }
    let line = "providers schema -json";
    let [mine, oracle] = [ours.run(line), terraform(&theirs, line)].map(|ran| {
        json(ran)["provider_schemas"]["registry.opentofu.org/hashicorp/local"]["action_schemas"]
            .take()
    });
    assert!(mine["local_command"].is_object());
    assert_eq!(mine, oracle);
}

#[test]
fn a_secret_that_an_action_prints_or_fails_with_is_hidden() {
    let secret = "variable \"s\" {\n sensitive = true\n default = \"hunter2hunter2\"\n}\n";
    let sandbox = project(&[
        secret.into(),
        shell("prints", "echo ${var.s}"),
        shell("fails", "export KEY=${var.s}; echo $KEY >&2; false"),
        resource("a", "", &on("after_create", &["prints", "fails"], "on_failure = continue")),
    ]);
    sandbox.ok("plan -out=saved").omits("hunter2").says(&["(sensitive value)"]);
    sandbox.ok("show -html saved").omits("hunter2");
    sandbox.ok("show -markdown saved").omits("hunter2");
    let shown = ["output suppressed due to sensitive value", "Command Error: (sensitive value)"];
    sandbox.ok("apply saved").omits("hunter2").says(&shown);
    sandbox.ok(&format!("{APPLY} -json -replace=terraform_data.a")).omits("hunter2");
}

#[test]
fn each_line_that_an_action_prints_starts_with_its_address() {
    let sandbox = project(&[shell("run", "echo one; echo Apply complete!")]);
    let prefix = "Action action.local_command.run (triggered by CLI):";
    let lines = format!("{prefix} one\n{prefix} Apply complete!\n");
    sandbox.ok(&format!("{APPLY} -invoke=action.local_command.run")).says(&[&lines]);
}
