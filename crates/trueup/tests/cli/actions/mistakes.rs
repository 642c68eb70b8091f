//! Each mistake in an action or a trigger gets an error that says where it is.

use super::{VERSION, logging, on, project, resource, with};

#[test]
fn validate_finds_mistakes() {
    let trigger =
        |events: &str, actions: &[&str], more: &str| resource("a", "", &on(events, actions, more));
    let listing = |actions: &str| {
        resource(
            "a",
            "",
            &format!("action_trigger {{\n events = [after_create]\n actions = [{actions}]\n}}\n"),
        )
    };
    let action = |body: &str| format!("action \"local_command\" \"other\" {{\n{body}\n}}\n");
    let ephemeral = "variable \"e\" {\n ephemeral = true\n default = \"x\"\n}\n";
    let cases = [
        (trigger("after_craete", &["run"], ""), "Did you mean \"after_create\""),
        (trigger("after_create, after_create", &["run"], ""), "Duplicate \"after_create\" event"),
        (trigger("", &["run"], ""), "No events specified"),
        (trigger("after_create", &[], ""), "No actions specified"),
        (trigger("after_create", &["rnu"], ""), "Did you mean \"action.local_command.run\""),
        (trigger("after_create", &["run[0]"], ""), "takes no key"),
        (trigger("after_create", &["many"], ""), "Write action.local_command.many[0]."),
        (trigger("after_create", &["many[var.v]"], ""), "var.v cannot be used in the key"),
        (trigger("after_create", &["many[\"x\"]"], ""), "must be a whole number"),
        (trigger("after_create", &["many[count.index]"], ""), "non-counted context"),
        (trigger("after_create", &["run"], "on_failure = stop"), "halt, taint or continue"),
        (trigger("after_create", &["run"], "condition = []"), "must be true or false"),
        (trigger("after_create", &["run"], "condition = var.none"), "undeclared input variable"),
        (trigger("before_create", &["run"], "condition = self.id != \"\""), "Reference to self"),
        (trigger("after_destroy", &["run"], "condition = true"), "Condition on destroy action"),
        (listing("module.m.action.local_command.run"), "outside this module"),
        (listing("action.local_command.run.id"), "the address of one action"),
        (
            trigger("after_create", &["c"], "") + &logging("c", "${caller.none}"),
            "Unsupported attribute",
        ),
        (logging("run", "again"), "Duplicate action block"),
        (action(""), "\"command\" is required"),
        (action("command = \"true\""), "Unsupported argument"),
        (action("config {}\nconfig {}"), "Duplicate config block"),
        (with("count = 1\n for_each = {}", logging("both", "")), "Invalid combination"),
        (logging("secret", "${var.e}") + ephemeral, "Ephemeral value used"),
        ("action \"local_comand\" \"x\" {}\n".into(), "Did you mean \"local_command\""),
        ("output \"o\" { value = action.local_command.run }\n".into(), "An action has no value"),
        (
            resource("a", "depends_on = [action.local_command.run]", ""),
            "Nothing can depend on an action",
        ),
        (
            format!(
                "data \"local_file\" \"d\" {{\n filename = \"x\"\n lifecycle {{\n{}}}\n}}\n",
                on("after_create", &["run"], "")
            ),
            "Only a resource block has action_trigger",
        ),
    ];
    let declared = logging("run", "run") + &with("count = 1", logging("many", "many"));
    let sandbox = project(std::slice::from_ref(&declared));
    for (mistake, words) in cases {
        sandbox.write("main.tf", format!("{declared}{mistake}{VERSION}"));
        sandbox.fails("validate", &[words, "main.tf"]);
    }
}

#[test]
fn a_plan_refuses_an_invocation_that_could_not_be_made() {
    let sandbox = project(&[logging("run", "run")]);
    for (action, trigger, words) in [
        (
            with("count = var.v", logging("run", "")),
            on("after_create", &["run[1]"], ""),
            "does not exist",
        ),
        (
            logging("run", "${caller.id}"),
            on("before_create", &["run"], ""),
            "only this change gives",
        ),
        (
            logging("run", "${terraform_data.a.id}"),
            on("before_create", &["run"], ""),
            "only this change",
        ),
    ] {
        sandbox.write("main.tf", action + &resource("a", "", &trigger) + VERSION);
        sandbox.fails("plan", &[words, "main.tf"]);
    }
}
