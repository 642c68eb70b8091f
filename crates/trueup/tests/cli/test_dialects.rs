//! How `test` chooses between OpenTofu's and Terraform's behaviour for a file that both can load.

use crate::sandbox::Sandbox;
use crate::test_terraform::{File, assert_statuses, terraform, with_files};

/// Logs each create and destroy, so that a repeated one shows.
const LOGGED: &str = r#"
variable "n" { default = "default" }
variable "list" {
  type    = list(string)
  default = []
}
resource "terraform_data" "a" {
  input            = var.n
  triggers_replace = var.n
  provisioner "local-exec" { command = "echo create ${self.input} >> log" }
  provisioner "local-exec" {
    when    = destroy
    command = "echo destroy ${self.input} >> log"
  }
}
output "n" { value = var.n }
"#;

const MOCKED: &str = r#"
resource "random_pet" "a" { count = 2 }
"#;

const KNOWN_IN_PLAN: &str = "command = plan\n? random_pet.a[0].id != \"\"";
const IDS_DIFFER: &str = "? random_pet.a[0].id != random_pet.a[1].id";

fn logged(text: &str) -> Sandbox {
    with_files(LOGGED, &[("a", text, "")])
}

#[test]
fn a_file_passes_only_if_one_engine_passes_all_of_it() {
    let mock = "mock_provider \"random\" {}";
    let (known, differ) =
        (format!("run \"a\" {{\n{KNOWN_IN_PLAN}\n}}"), format!("run \"b\" {{\n{IDS_DIFFER}\n}}"));
    let texts = [[mock, &known, ""], [mock, &differ, ""], [mock, &known, &differ]];
    let [opentofu, for_terraform, neither] = texts.map(|it| it.join("\n"));
    let files: [File; 3] = [
        ("opentofu", &opentofu, "pass"),
        ("terraform", &for_terraform, "pass"),
        ("neither", &neither, "pass fail"),
    ];
    let sandbox = with_files(MOCKED, &files);
    terraform(&sandbox, "init").exits(0);
    terraform(&sandbox, "test -filter=neither.tftest.hcl").exits(1);
    assert_statuses(&sandbox.run("test -json").exits(1), &files);
    sandbox.tofu("init").exits(0);
    sandbox.tofu("test -filter=neither.tftest.hcl").exits(1);

    sandbox.write("terraform.tofutest.hcl", sandbox.read("terraform.tftest.hcl"));
    sandbox.fails("test -filter=terraform.tofutest.hcl", &["Test assertion failed"]);
}

#[test]
fn a_real_apply_serves_both_engines() {
    let sandbox = logged(
        r#"run "a" {}
run "b" {
  variables { list = ["x"] }
  ? var.list == tolist(["x"])
}
run "c" {
  variables { n = "c" }
}"#,
    );
    sandbox.ok("test").says(&["3 passed", "ran with Terraform's behaviour"]);
    assert_eq!(sandbox.read("log"), "create default\ndestroy default\ncreate c\ndestroy c\n");
}

#[test]
fn a_real_setup_is_kept_when_the_mocked_runs_are_tried_again() {
    let text = format!(
        r#"mock_provider "random" {{}}
run "setup" {{
  module {{ source = "./setup" }}
}}
run "mocked" {{
  {IDS_DIFFER}
}}
run "real_again" {{
  module {{ source = "./setup" }}
  variables {{ n = "again" }}
}}"#
    );
    let sandbox = with_files(MOCKED, &[("a", &text, "")]);
    sandbox.write("setup/main.tf", LOGGED);
    sandbox.ok("init");
    sandbox.ok("test").says(&["3 passed"]);
    let log = "create default\ndestroy default\ncreate again\ndestroy again\n";
    assert_eq!(sandbox.read("log"), log);
}

#[test]
fn a_run_with_mocks_and_side_effects_is_not_tried_again() {
    let text = format!("mock_provider \"random\" {{}}\nrun \"a\" {{\n{IDS_DIFFER}\n}}");
    let real = "resource \"local_file\" \"a\" {\nfilename = \"made\"\ncontent = \"\"\n}";
    for effect in [LOGGED, real] {
        let sandbox = with_files(&format!("{MOCKED}{effect}"), &[("a", &text, "")]);
        sandbox.ok("init");
        sandbox.run("test").exits(1).says(&["would have repeated real changes", "test {}"]);
        assert!(!sandbox.path("made").exists());
        assert!(effect != LOGGED || sandbox.read("log") == "create default\ndestroy default\n");

        sandbox.write("a.tftest.hcl", sandbox.read("a.tftest.hcl") + "test {}");
        sandbox.ok("test").omits("behaviour");
    }
}

#[test]
fn a_reference_that_only_terraform_resolves_decides_before_any_change() {
    let text = format!(
        "mock_provider \"random\" {{}}\nrun \"a\" {{\n{IDS_DIFFER}\n}}\nrun \"b\" {{\n? run.a.n == var.n\n}}"
    );
    let sandbox = with_files(&format!("{MOCKED}{LOGGED}"), &[("a", &text, "")]);
    sandbox.ok("init");
    sandbox.ok("test").says(&["2 passed"]);
    assert_eq!(sandbox.read("log"), "create default\ndestroy default\n");
}

#[test]
fn the_plan_shows_which_value_of_a_variable_is_meant() {
    for meant in ["default", "file"] {
        let sandbox = logged(&format!(
            r#"variables {{ n = "file" }}
run "a" {{
  variables {{ n = "${{var.n}}!" }}
  ? output.n == "{meant}!"
}}"#
        ));
        sandbox.ok("test");
        assert_eq!(sandbox.read("log"), format!("create {meant}!\ndestroy {meant}!\n"));
    }
}

#[test]
fn a_file_that_fails_on_both_engines_shows_the_closer_result() {
    let text = format!(
        "mock_provider \"random\" {{}}\nrun \"a\" {{\n{IDS_DIFFER}\n}}\nrun \"b\" {{\n? length(random_pet.a) == 3\n}}"
    );
    let files = [("a", &*text, "pass fail")];
    let sandbox = with_files(MOCKED, &files);
    sandbox.ok("init");
    assert_statuses(&sandbox.run("test -json").exits(1), &files);
}

#[test]
fn an_override_covers_every_instance_in_both_dialects() {
    let text = "test {}\noverride_resource { target = module.m.local_file.a }\nrun \"a\" {\n? !fileexists(\"made\") && length(module.m) == 2\n}";
    let sandbox = with_files("module \"m\" {\nsource = \"./m\"\ncount = 2\n}", &[("a", text, "")]);
    sandbox.write(
        "m/main.tf",
        "resource \"local_file\" \"a\" {\nfilename = \"made\"\ncontent = \"\"\n}",
    );
    sandbox.ok("init");
    sandbox.ok("test").says(&["1 passed"]);
}
