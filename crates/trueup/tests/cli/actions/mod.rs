//! `action` blocks and their triggers, with the local provider's `local_command`.

mod failures;
mod mistakes;
mod selecting;
mod showing;

use crate::sandbox::{APPLY, Ran, Runnable, Sandbox, tools};

/// An action that appends `text`, which is the body of an HCL template, to the file `log`.
fn logging(name: &str, text: &str) -> String {
    shell(name, &format!("echo {text} >> log"))
}

fn shell(name: &str, script: &str) -> String {
    format!(
        "action \"local_command\" \"{name}\" {{\n config {{\n command = \"sh\"\n arguments = [\"-c\", \"{script}\"]\n }}\n}}\n"
    )
}

/// Adds a meta-argument to an action.
fn with(argument: &str, action: String) -> String {
    action.replacen('\n', &format!("\n {argument}\n"), 1)
}

/// An `action_trigger` block. `actions` holds names, and `more` any further arguments.
fn on(events: &str, actions: &[&str], more: &str) -> String {
    let actions: Vec<_> = actions.iter().map(|it| format!("action.local_command.{it}")).collect();
    format!(
        "action_trigger {{\n events = [{events}]\n actions = [{}]\n {more}\n}}\n",
        actions.join(", ")
    )
}

/// A resource that logs its creation.
fn resource(name: &str, arguments: &str, lifecycle: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n {arguments}\n provisioner \"local-exec\" {{ command = \"echo {name} >> log\" }}\n lifecycle {{\n{lifecycle}}}\n}}\n"
    )
}

const VERSION: &str = "variable \"v\" { default = 1 }\n";

fn project(parts: &[String]) -> Sandbox {
    Sandbox::initialized(&(parts.concat() + VERSION))
}

/// Returns the lines of the log, and empties it.
fn logged(sandbox: &Sandbox) -> Vec<String> {
    let text = std::fs::read_to_string(sandbox.path("log")).unwrap_or_default();
    sandbox.write("log", "");
    text.lines().map(Into::into).collect()
}

fn terraform(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.command(tools().join("env/bin/terraform"), line).env("TF_CLI_ARGS", "-no-color").ran()
}

#[test]
fn creates_updates_and_replacements_invoke_what_terraform_invokes_in_its_order() {
    let triggers = on("before_create, before_update", &["first", "second"], "")
        + &on("after_create", &["made"], "")
        + &on("after_update", &["changed"], "condition = var.v > 2");
    let parts = [
        logging("first", "first ${var.v}"),
        logging("second", "second"),
        logging("made", "made ${terraform_data.a.output}"),
        logging("changed", "changed ${terraform_data.a.output}"),
        resource("a", "input = var.v", &triggers),
    ];
    let (ours, theirs) = (project(&parts), Sandbox::new(&(parts.concat() + VERSION)));
    terraform(&theirs, "init").exits(0);
    for (flags, expected) in [
        ("", &["first 1", "second", "a", "made 1"][..]),
        ("", &[]),
        ("-var v=2", &["first 2", "second"]),
        ("-var v=3", &["first 3", "second", "changed 3"]),
        ("-var v=3 -replace=terraform_data.a", &["first 3", "second", "a", "made 3"]),
        ("-var v=4 -refresh-only", &[]),
        ("-destroy", &[]),
    ] {
        ours.ok(&format!("{APPLY} {flags}"));
        terraform(&theirs, &format!("{APPLY} {flags}")).exits(0);
        assert_eq!(logged(&ours), expected, "{flags}");
        assert_eq!(logged(&theirs), expected, "Terraform with {flags}");
    }
}

#[test]
fn instances_in_modules_invoke_their_own_instance_of_an_action() {
    let sandbox =
        Sandbox::new("module \"m\" {\n source = \"./m\"\n count = 2\n n = count.index\n}");
    let action =
        with("for_each = { x = 1, y = 2 }", logging("each", "${var.n}${each.key}${each.value}"));
    let keyed =
        resource("a", "for_each = toset([\"y\"])", &on("after_create", &["each[each.key]"], ""));
    sandbox.write("m/main.tf", format!("variable \"n\" {{}}\n{action}{keyed}"));
    sandbox.ok("init");
    sandbox.ok(APPLY).says(&[
        "Action complete: module.m[1].action.local_command.each[\"y\"] (triggered by module.m[1].terraform_data.a[\"y\"])",
        "Apply complete! Resources: 2 added, 0 changed, 0 destroyed. Actions: 2 invoked.",
    ]);
    let mut lines = logged(&sandbox);
    lines.sort();
    assert_eq!(lines, ["0y2", "1y2", "a", "a"]);
}

#[test]
fn json_syntax_overrides_and_provider_aliases_work() {
    let sandbox = Sandbox::empty();
    let config = serde_json::json!({
        "provider": {"local": {"alias": "other"}},
        "action": {"local_command": {"run": {
            "count": 1,
            "provider": "local.other",
            "config": {"command": "sh", "arguments": ["-c", "echo base >> log"]},
        }}},
        "resource": {"terraform_data": {"a": {"count": 1, "lifecycle": {"action_trigger": [{
            "events": ["after_create"],
            "actions": ["action.local_command.run[count.index]"],
            "condition": "${count.index == 0}",
            "on_failure": "continue",
        }]}}}},
    });
    sandbox.write("main.tf.json", config.to_string());
    let arguments = "arguments = [\"-c\", \"echo over ${count.index} >> log\"]";
    sandbox.write(
        "override.tf",
        format!("action \"local_command\" \"run\" {{\n config {{\n {arguments}\n }}\n}}"),
    );
    sandbox.ok("init");
    sandbox.ok(APPLY);
    assert_eq!(logged(&sandbox), ["over 0"]);
}

#[test]
fn the_caller_is_the_planned_the_new_or_the_old_object() {
    let triggers = on("before_create, before_update", &["input"], "")
        + &on("after_create, after_update, before_destroy, after_destroy", &["output"], "");
    let sandbox = project(&[
        logging("input", "input ${caller.input}"),
        logging("output", "output ${caller.output}"),
        resource("base", "input = var.v", ""),
        resource("a", "input = terraform_data.base.output", &triggers),
    ]);
    sandbox.ok(APPLY);
    assert_eq!(logged(&sandbox), ["base", "input 1", "a", "output 1"]);
    sandbox.ok(&format!("{APPLY} -var v=2 -replace=terraform_data.a"));
    assert_eq!(logged(&sandbox), ["output 1", "output 1", "input 2", "a", "output 2"]);
    sandbox.ok("destroy -auto-approve").says(&["Resources: 2 destroyed. Actions: 2 invoked."]);
    assert_eq!(logged(&sandbox), ["output 2", "output 2"]);
}

#[test]
fn an_instance_that_count_drops_invokes_its_destroy_actions() {
    let sandbox = project(&[
        logging("gone", "gone ${caller.output}"),
        resource("a", "count = var.v\n input = count.index", &on("before_destroy", &["gone"], "")),
    ]);
    sandbox.ok(&format!("{APPLY} -var v=2"));
    logged(&sandbox);
    sandbox.ok(APPLY).says(&["# action.local_command.gone (before_destroy)"]);
    assert_eq!(logged(&sandbox), ["gone 1"]);
}

#[test]
fn a_condition_that_the_plan_cannot_know_is_decided_by_the_apply() {
    let triggers = on("after_create", &["yes"], "condition = self.output == 1")
        + &on("after_create", &["no"], "condition = self.output == 2");
    let sandbox = project(&[
        logging("yes", "yes"),
        logging("no", "no"),
        resource("a", "input = 1", &triggers),
    ]);
    sandbox.ok(APPLY).says(&["only if its condition turns out true", "2 to invoke", "1 invoked"]);
    assert_eq!(logged(&sandbox), ["a", "yes"]);
}

#[test]
fn a_resource_waits_for_a_later_round_with_an_action_whose_instances_are_unknown() {
    let sandbox = project(&[
        resource("base", "input = 1", ""),
        with("count = terraform_data.base.output", logging("run", "run")),
        resource("a", "", &on("after_create", &["run[0]"], "")),
    ]);
    sandbox.ok(APPLY).says(&["Planning round 2."]);
    assert_eq!(logged(&sandbox), ["base", "a", "run"]);
}

#[test]
fn a_mock_provider_invokes_nothing_and_a_real_one_does() {
    let sandbox =
        project(&[logging("run", "run"), resource("a", "", &on("after_create", &["run"], ""))]);
    sandbox.write("a.tftest.hcl", "mock_provider \"local\" {}\nrun \"r\" {}");
    sandbox.ok("test").says(&["1 passed"]);
    assert!(!logged(&sandbox).contains(&"run".into()));
    sandbox.write("a.tftest.hcl", "run \"r\" {}");
    sandbox.ok("test").says(&["1 passed"]);
    assert!(logged(&sandbox).contains(&"run".into()));
}
