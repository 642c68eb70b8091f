use crate::sandbox::{APPLY, Runnable, SIMPLE, STATE, Sandbox};

const CHAIN: &str = r#"
resource "terraform_data" "a" {}
resource "terraform_data" "b" { input = terraform_data.a.id }
resource "terraform_data" "c" { for_each = toset(["x y"]) }
"#;
const FILE: &str = "resource \"local_file\" \"f\" {\n filename = \"made\"\n content = \"text\"\n}";

#[test]
fn a_resource_is_created_updated_and_destroyed() {
    let sandbox = Sandbox::initialized(SIMPLE);
    sandbox.ok("plan").says(&["terraform_data.a will be created", "Plan: 1 to add"]);
    sandbox.run("plan -detailed-exitcode").exits(2);
    assert!(!sandbox.path(STATE).exists());
    sandbox.ok(APPLY).omits("\x1b").says(&[
        "terraform_data.a: Creating...",
        "terraform_data.a: Creation complete after",
        "Apply complete! Resources: 1 added, 0 changed, 0 destroyed. Outputs: word = \"one\"",
    ]);
    sandbox.ok("plan -detailed-exitcode").says(&["Refreshing state...", "No changes."]);
    sandbox.tofu("plan -detailed-exitcode").exits(0);
    sandbox.ok("apply").says(&["0 added, 0 changed, 0 destroyed"]).omits("Enter a value");
    let before = sandbox.read(STATE);
    sandbox
        .ok("apply -auto-approve -var=word=two -concise")
        .says(&["1 changed"])
        .omits("Modifying");
    assert_eq!(sandbox.read("terraform.tfstate.backup"), before);
    sandbox.run("plan -destroy -detailed-exitcode").exits(2).says(&["1 to destroy"]);
    sandbox.ok("destroy -auto-approve").says(&["Destroy complete! Resources: 1 destroyed."]);
    assert!(sandbox.listed().is_empty());
}

#[test]
fn only_yes_approves() {
    let sandbox = Sandbox::new(SIMPLE);
    for answer in ["y\n", "YES\n", "\n", "yes please\n"] {
        sandbox.trueup("apply").fed(answer).exits(1).says(&["Only 'yes'", "Apply cancelled."]);
    }
    sandbox.fails("apply", &["No approval", "-auto-approve"]).omits("Creating");
    sandbox.trueup("apply").fed("yes\r\n").exits(0).says(&["1 added"]);
    sandbox.trueup("destroy").fed("no\n").exits(1).says(&["really want", "Destroy cancelled."]);
    assert_eq!(sandbox.listed().len(), 1);
    sandbox.trueup("apply -destroy").fed("yes").exits(0).says(&["1 destroyed"]);
}

#[test]
fn drift_is_found_unless_refresh_is_off_and_recorded_only_on_request() {
    let sandbox = Sandbox::applied(FILE);
    for record in ["refresh", "apply -refresh-only -auto-approve"] {
        std::fs::remove_file(sandbox.path("made")).unwrap();
        sandbox.ok("plan -refresh=false -detailed-exitcode");
        sandbox.run("plan -refresh-only -detailed-exitcode").exits(2).says(&["has been deleted"]);
        assert_eq!(sandbox.listed(), ["local_file.f"]);
        sandbox.ok(record);
        assert!(sandbox.listed().is_empty() && !sandbox.path("made").exists());
        sandbox.ok("apply -auto-approve -rules=off");
    }
}

#[test]
fn targets_excludes_and_replacements_narrow_a_run() {
    let sandbox = Sandbox::new(CHAIN);
    sandbox.ok("plan -exclude=terraform_data.a").says(&["Plan: 1 to add"]);
    sandbox.write("list", "\u{feff}# all\r\n\r\n  terraform_data.c[\"x y\"] \r\n");
    sandbox.ok("plan -target-file=list").says(&["Plan: 1 to add"]);
    sandbox.ok("plan -exclude-file=list").says(&["Plan: 2 to add"]);
    sandbox.write("list", "# old\rterraform_data.a\r");
    sandbox.ok("plan -exclude-file=list").says(&["Plan: 1 to add"]);
    sandbox.write("list", "# nothing\n");
    sandbox.fails("plan -target-file=list", &["holds no address"]);
    sandbox.write("list", "terraform_data.a\nnot an address");
    sandbox.fails("plan -target-file=list", &["on list line 2"]);
    sandbox.ok("apply -auto-approve -target=terraform_data.b").says(&["targeting is in effect"]);
    assert_eq!(sandbox.listed(), ["terraform_data.a", "terraform_data.b"]);
    let replace = "apply -auto-approve -replace=terraform_data.a";
    sandbox.ok(replace).says(&["as requested", "2 added, 1 changed, 1 destroyed"]);
}

#[test]
fn a_failure_stops_only_what_depends_on_it() {
    let failing = "\"a\" {\n provisioner \"local-exec\" { command = \"exit 7\" }\n}";
    let sandbox = Sandbox::new(&CHAIN.replace("\"a\" {}", failing));
    sandbox.fails(APPLY, &["local-exec provisioner error"]).omits("Apply complete");
    assert_eq!(sandbox.listed(), ["terraform_data.a", "terraform_data.c[\"x y\"]"]);
    sandbox.ok("plan").says(&["terraform_data.a is tainted"]);
}

#[test]
fn an_object_is_imported_into_an_empty_block() {
    let sandbox = Sandbox::initialized("resource \"random_id\" \"r\" {}\n");
    sandbox.fails("import random_id.other p-9", &["random_id.other"]);
    sandbox.fails("import random_id.r !", &["Error"]).omits("successful");
    sandbox.ok("import random_id.r -_8").says(&["Import successful!"]);
    sandbox.fails("import random_id.r p-9", &["already managed"]);
    sandbox.write("main.tf", "resource \"random_id\" \"r\" { byte_length = 2 }");
    sandbox.tofu("plan -detailed-exitcode").exits(0).says(&["[id=-_8]"]);
}

#[test]
fn the_state_can_be_read_from_one_file_and_written_to_another() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.ok("apply -auto-approve -state=old");
    sandbox.ok("apply -auto-approve -state=old -state-out=new -backup=kept -var=word=two");
    for (file, word) in [("old", "one"), ("kept", "one"), ("new", "two")] {
        assert_eq!(sandbox.ok(&format!("output -raw -state={file} word")).out, word);
    }
    sandbox.ok("apply -auto-approve -state=new -backup=-");
    assert!(!sandbox.path("new.backup").exists() && !sandbox.path(STATE).exists());
}

#[test]
fn an_empty_directory_destroys_only_when_told_to() {
    let sandbox = Sandbox::applied(SIMPLE);
    std::fs::remove_file(sandbox.path("main.tf")).unwrap();
    for line in ["plan", APPLY, "providers"] {
        sandbox.fails(line, &["No configuration files"]);
    }
    sandbox.ok("destroy -auto-approve").says(&["1 destroyed"]);
}

#[test]
fn another_state_s_outputs_can_be_read() {
    let sandbox = Sandbox::applied(SIMPLE);
    let reader = r#"data "terraform_remote_state" "s" {
      backend = "local"
      config  = { path = "../terraform.tfstate" }
    }
    output "theirs" { value = data.terraform_remote_state.s.outputs.word }"#;
    sandbox.write("reader/main.tf", reader);
    sandbox.ok("-chdir=reader apply -auto-approve").says(&["theirs = \"one\""]);
}

#[test]
fn warnings_follow_the_plan_and_can_be_compact() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.write("terraform.tfvars", "wrod = 1");
    let out = sandbox.ok("plan").says(&["Did you mean \"word\"?"]).out;
    assert!(out.find("Plan: 1 to add").unwrap() < out.find("Warning:").unwrap());
    sandbox
        .ok("plan -compact-warnings")
        .says(&["- Value for undeclared variable"])
        .omits("Did you");
}
