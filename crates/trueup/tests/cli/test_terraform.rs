//! Test files that were written for Terraform. Each must get the same results from trueup as from
//! the real `terraform`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::sandbox::{Ran, Runnable, Sandbox, tools};

const PET: &str = r#"
variable "n" { default = "a" }
resource "random_pet" "a" { prefix = var.n }
output "id" { value = random_pet.a.id }
output "n" { value = var.n }
"#;

/// A test file's name without its ending, its text, and the statuses of its runs. A line of the
/// text that starts with `?` is short for an `assert` block with that condition.
pub(crate) type File<'a> = (&'a str, &'a str, &'a str);

pub(crate) fn with_files(main: &str, files: &[File]) -> Sandbox {
    let sandbox = Sandbox::new(main);
    for (name, text, _) in files {
        let lines = text.lines().map(|line| match line.trim_start().strip_prefix('?') {
            Some(it) => format!("assert {{\ncondition = {it}\nerror_message = \"No.\"\n}}\n"),
            None => format!("{line}\n"),
        });
        sandbox.write(&format!("{name}.tftest.hcl"), lines.collect::<String>());
    }
    sandbox
}

/// Checks the statuses in the output of `test -json`.
#[track_caller]
pub(crate) fn assert_statuses(ran: &Ran, files: &[File]) {
    let messages: Vec<Value> = ran.out.lines().flat_map(serde_json::from_str).collect();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let runs = messages.iter().map(|it| &it["test_run"]).filter(|it| it["status"].is_string());
    let statuses: BTreeMap<_, _> =
        runs.map(|it| ((text(&it["path"]), text(&it["run"])), text(&it["status"]))).collect();
    let listed = messages.iter().map(|it| &it["test_abstract"]).find(|it| it.is_object());
    let listed = listed.unwrap_or_else(|| panic!("{}{}", ran.out, ran.err));
    for (name, _, expected) in files {
        let path = format!("{name}.tftest.hcl");
        let runs = listed[&path].as_array().unwrap().iter();
        let status = |run| statuses.get(&(path.clone(), text(run))).map_or("skip", |it| &**it);
        let diagnostics = messages.iter().filter(|it| it["@testfile"] == *path);
        let details: Vec<_> = diagnostics.map(|it| &it["diagnostic"]["detail"]).collect();
        assert_eq!(
            runs.map(status).collect::<Vec<_>>().join(" "),
            *expected,
            "{name}: {details:?}"
        );
    }
}

pub(crate) fn terraform(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.command(tools().join("env/bin/terraform"), line).ran()
}

#[track_caller]
fn agree(sandbox: &Sandbox, flags: &str, code: i32, files: &[File]) -> Ran {
    let line = format!("test -json {flags}");
    terraform(sandbox, "init").exits(0);
    let theirs = terraform(sandbox, &line);
    assert_statuses(&theirs, files);
    theirs.exits(code);
    let ours = sandbox.run(&line);
    assert_statuses(&ours, files);
    ours.exits(code)
}

#[test]
fn mocked_values_are_unknown_in_a_plan_unless_overridden_during_it() {
    let files = [
        (
            "of_provider",
            r#"mock_provider "random" {
  override_during = plan
  mock_resource "random_pet" { defaults = { id = "x" } }
}
run "a" {
  command = plan
  ? output.id == "x" && random_pet.a.length == 0 && length(random_pet.a.separator) == 8
}"#,
            "pass",
        ),
        (
            "of_type",
            r#"mock_provider "random" {
  override_during = plan
  mock_resource "random_pet" {
    override_during = apply
    defaults        = { id = "x" }
  }
}
run "applied" {
  state_key = "other"
  ? output.id == "x"
}
run "planned" {
  command = plan
  ? output.id == "x"
}"#,
            "pass error",
        ),
        (
            "of_override",
            r#"run "a" {
  command = plan
  override_resource {
    target          = random_pet.a
    override_during = plan
    values          = { id = upper("x") }
  }
  ? output.id == "X"
}
run "b" {
  command = plan
  override_resource {
    target = random_pet.a
    values = { id = "x" }
  }
  ? output.id == "x"
}"#,
            "pass error",
        ),
    ];
    agree(&with_files(PET, &files), "", 1, &files).says(&["Unknown condition value"]);
}

#[test]
fn a_made_up_value_does_not_reach_a_provider_that_validates_it() {
    let main = r#"
resource "aws_iam_policy" "p" { policy = "{}" }
resource "aws_iam_role_policy_attachment" "a" {
  role       = "r"
  policy_arn = aws_iam_policy.p.arn
}"#;
    let sandbox =
        with_files(main, &[("a", "mock_provider \"aws\" {}\nrun \"a\" { command = plan }", "")]);
    sandbox.ok("init");
    sandbox.ok("test").says(&["1 passed", "a.tftest.hcl ran with Terraform's behaviour"]);
    sandbox.write("a.tofutest.hcl", sandbox.read("a.tftest.hcl"));
    sandbox.fails("test", &["invalid ARN"]);
}

#[test]
fn mocks_fill_in_only_what_is_missing() {
    let main = r#"
variable "n" { default = "a" }
resource "random_pet" "a" {
  count     = 2
  prefix    = var.n
  separator = "+"
}
resource "kubernetes_config_map_v1" "m" {
  metadata { name = "m" }
}
data "tls_certificate" "c" { content = "x" }
output "id" { value = random_pet.a[0].id }"#;
    let files = [
        (
            "lenient",
            r#"mock_provider "random" {
  mock_resource "random_pet" { defaults = { separator = "-", prefix = "p", colour = "red" } }
}
mock_provider "kubernetes" {
  mock_resource "kubernetes_config_map_v1" { defaults = { metadata = { uid = "given" } } }
}
mock_provider "tls" {
  mock_data "tls_certificate" { defaults = { certificates = [{ issuer = jsonencode({}) }] } }
}
run "a" {
  ? random_pet.a[0].separator == "+" && random_pet.a[0].prefix == "a"
  ? random_pet.a[0].id != random_pet.a[1].id && can(regex("^[a-z0-9]{8}$", output.id))
  ? kubernetes_config_map_v1.m.metadata[0].uid == "given"
  ? data.tls_certificate.c.certificates[0].issuer == "{}" && !data.tls_certificate.c.certificates[0].is_ca
}
run "updated" {
  variables { n = "b" }
  ? output.id == run.a.id && random_pet.a[0].prefix == "b"
}
run "replaced" {
  plan_options { replace = [random_pet.a[0]] }
  ? output.id != run.a.id
}"#,
            "pass pass pass",
        ),
        (
            "wrong_type",
            r#"test {}
mock_provider "random" {
  mock_resource "random_pet" { defaults = { length = "long" } }
}
mock_provider "kubernetes" {}
mock_provider "tls" {}
run "planned" { command = plan }
run "applied" {}"#,
            "pass error",
        ),
    ];
    agree(&with_files(main, &files), "", 1, &files).says(&["Failed to compute attribute"]);
}

#[test]
fn mock_data_files_yield_to_the_test_file() {
    let main = r#"
resource "random_pet" "a" {}
resource "random_pet" "b" {}
resource "random_uuid" "c" {}"#;
    let text = r#"mock_provider "random" {
  source          = "./mocks"
  override_during = plan
  mock_resource "random_uuid" { defaults = { id = "inline" } }
}
run "a" {
  command = plan
  ? [random_pet.a.id, random_pet.b.id, random_uuid.c.id] == ["hcl", "json", "inline"]
}"#;
    let files = [("tests/a", text, "pass")];
    let sandbox = with_files(main, &files);
    let shared = r#"
mock_resource "random_pet" { defaults = { id = lower("HCL") } }
mock_resource "random_uuid" { defaults = { id = "hcl" } }
override_resource { target = random_pet.of_another_module }"#;
    sandbox.write("mocks/a.tfmock.hcl", shared);
    let json = r#"{"override_resource": {"target": "random_pet.b", "values": {"id": "json"}}}"#;
    sandbox.write("mocks/b.tfmock.json", json);
    sandbox.write("mocks/.hidden.tfmock.hcl", "not read");
    agree(&sandbox, "", 0, &files).omits("Invalid override target");

    sandbox.write("mocks/c.tfmock.hcl", "mock_resource   \"random_pet\"   {}\n");
    sandbox.fails("test", &["Duplicated `mock_resource` block", "mocks/c.tfmock.hcl line 1"]);
    sandbox.run("fmt -check mocks").exits(3).says(&["c.tfmock.hcl"]);
    std::fs::remove_dir_all(sandbox.path("mocks")).unwrap();
    sandbox.fails("test", &["Failed to read mock data directory", "a.tftest.hcl line 2"]);
}

#[test]
fn overrides_name_instances_and_stand_in_for_imports() {
    let main = r#"
resource "terraform_data" "a" { count = 2 }
resource "random_uuid" "imported" {}
import {
  to = random_uuid.imported
  id = "not a UUID"
}
module "m" {
  source   = "./m"
  for_each = toset(["x", "y", "z"])
}"#;
    let module = r#"
resource "terraform_data" "a" {}
module "inner" { source = "./inner" }
locals { id = terraform_data.a.id }
output "id" { value = local.id }
output "inner" { value = module.inner.id }"#;
    let files = [
        (
            "keys",
            r#"override_resource {
  target = random_uuid.imported
  values = { result = "imported" }
}
override_resource {
  target = terraform_data.a[1]
  values = { id = "one" }
}
override_module {
  target  = module.m["x"]
  outputs = { id = "x" }
}
override_resource {
  target = module.m["y"].terraform_data.a
  values = { id = "y" }
}
run "a" {
  override_resource {
    target = terraform_data.a
    values = { id = "all" }
  }
  override_resource { target = terraform_data.missing }
  ? terraform_data.a[*].id == ["all", "one"] && random_uuid.imported.result == "imported"
  ? module.m["x"].id == "x" && module.m["x"].inner == null
  ? module.m["y"].id == "y" && length(module.m["z"].id) == 36
}"#,
            "pass",
        ),
        ("no_override", "test {}\nmock_provider \"random\" {}\nrun \"a\" {}", "error"),
    ];
    let sandbox = with_files(main, &files);
    sandbox.write("m/main.tf", module);
    let inner =
        "resource \"terraform_data\" \"a\" {}\noutput \"id\" { value = terraform_data.a.id }";
    sandbox.write("m/inner/main.tf", inner);
    agree(&sandbox, "", 1, &files).says(&["Invalid override target", "Invalid import request"]);
}

#[test]
fn variables_refer_to_each_other_and_to_runs() {
    let files = [
        (
            "each_other",
            r#"variables {
  n    = "${var.stem}-y"
  stem = "x"
  once = uuid()
}
run "a" {
  command = plan
  ? output.n == "x-y"
}
run "b" {
  command = plan
  variables { n = var.once }
}
run "c" {
  command = plan
  variables { n = "${var.n}-z" }
  ? output.n == "x-y-z" && run.b.n == var.once
}"#,
            "pass pass pass",
        ),
        (
            "runs",
            r#"variables { first = run.a.id }
run "a" {}
run "b" {
  variables { n = "b" }
}
run "c" {
  command = plan
  variables { n = var.first }
  ? run.a.id != run.b.id && output.n == run.a.id
}
run "unknown" {
  variables { n = run.c.id }
}
run "skipped" {}"#,
            "pass pass pass error skip",
        ),
        (
            "declared",
            r#"variable "z" { default = "q" }
variable "sizes" { type = list(number) }
run "a" {
  variables { n = "${var.z}${sum(var.sizes)}${var.undeclared[0]}" }
  ? output.n == "q34"
}"#,
            "pass",
        ),
        ("tests/inside", "test {}\nrun \"a\" {\n? output.n == \"tests\"\n}", "pass"),
        ("outside", "run \"a\" {\n? output.n == \"a\"\n}", "pass"),
        ("unset", "variable \"n\" {}\nrun \"a\" {}", "skip"),
        ("missing", "test {}\nrun \"a\" {\nvariables { n = var.missing }\n}", "error"),
    ];
    let sandbox = with_files(PET, &files);
    sandbox.write("tests/terraform.tfvars", "n = \"tests\"");
    let errors =
        ["Reference to unknown value", "Required variable not set", "unavailable variable"];
    agree(&sandbox, "-var sizes=[1,2] -var undeclared=[4]", 1, &files).says(&errors);
}

#[test]
fn an_error_outside_the_runs_fails_the_file() {
    let files = [("a", "test {}\nvariables { unused = 1 + \"a\" }\nrun \"a\" {}", "pass")];
    agree(&with_files("", &files), "", 1, &files).says(&["Invalid operand"]);
    let files = [("a", "variables {\na = var.b\nb = var.a\n}\ntest {}\nrun \"a\" {}", "skip")];
    agree(&with_files("", &files), "", 1, &files).says(&["themselves: var.a, var.b"]);
}

#[test]
fn assertions_and_later_runs_see_values_as_the_module_does() {
    let main = r#"
variable "list" { type = list(string) }
variable "token" { ephemeral = true }
output "secret" {
  value     = "hunter2"
  sensitive = true
}
output "token" {
  value     = var.token
  ephemeral = true
}
output "none" { value = null }"#;
    let text = r#"variables {
  list  = [1]
  token = "t"
}
run "a" {
  ? var.list == tolist(["1"]) && output.token == "t" && output.none == null
}
run "b" {
  variables {
    token = "${run.a.token}!"
    copy  = run.a.secret
  }
  ? output.token == "t!" && issensitive(var.copy) && run.a.none == null
}
run "ephemeral" {
  variables { list = [run.a.token] }
}"#;
    let files = [("a", text, "pass pass error")];
    agree(&with_files(main, &files), "", 1, &files).says(&["Ephemeral value not allowed"]);
}

#[test]
fn a_provider_block_reads_the_variables_of_the_file() {
    let main = r#"
variable "url" { default = "module" }
resource "tls_private_key" "a" { algorithm = "ED25519" }"#;
    let text = r#"variables { url = "http://127.0.0.1:9" }
provider "tls" {
  proxy { url = var.url }
}
run "a" {
  variables { url = "not a URL" }
}"#;
    let files = [("a", text, "pass")];
    agree(&with_files(main, &files), "", 0, &files);
}

#[test]
fn what_is_not_targeted_or_is_overridden_is_not_evaluated() {
    let main = r#"
variable "n" { default = 1 }
resource "terraform_data" "a" { input = var.n }
resource "terraform_data" "b" { count = 0 }
module "m" {
  source = "./m"
  count  = 1
  n      = var.n
}"#;
    let module = r#"
variable "n" {
  validation {
    condition     = var.n > 1
    error_message = "No."
  }
}"#;
    let targeted = r#"test {}
run "applied" {
  plan_options { target = [terraform_data.a] }
  ? terraform_data.a.output == var.n
}
run "planned" {
  command = plan
  plan_options { target = [terraform_data.a] }
  ? terraform_data.a.output == var.n
}
run "left_out" {
  plan_options { target = [terraform_data.a] }
  ? length(terraform_data.b) == 0
}"#;
    let files = [
        ("targeted", targeted, "pass pass error"),
        ("whole", "override_module { target = module.m }\nrun \"a\" {}", "pass"),
        ("instance", "override_module { target = module.m[0] }\nrun \"a\" {}", "pass"),
    ];
    let sandbox = with_files(main, &files);
    sandbox.write("m/main.tf", module);
    agree(&sandbox, "", 1, &files).says(&["Reference to uninitialized resource"]);
}

#[test]
fn parallel_runs_configure_one_provider_differently() {
    let main = r#"
variable "region" {}
variable "other" {}
provider "aws" {
  region                      = var.region
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}
data "aws_region" "before" {}
resource "terraform_data" "both_configured" {
  input = data.aws_region.before.region
  provisioner "local-exec" {
    command = "touch ${var.region}; until test -e ${var.other}; do sleep 0.05; done"
  }
}
data "aws_partition" "after" { depends_on = [terraform_data.both_configured] }"#;
    let run = |name, region, other| {
        format!(
            r#"run "{name}" {{
  state_key = "{name}"
  parallel  = true
  variables {{
    region = "{region}"
    other  = "{other}"
  }}
  ? data.aws_region.before.region == var.region && data.aws_partition.after.partition == "{name}"
}}
"#
        )
    };
    let text = run("aws", "eu-west-1", "cn-north-1") + &run("aws-cn", "cn-north-1", "eu-west-1");
    let sandbox = with_files(main, &[("a", &text, "")]);
    sandbox.ok("init");
    sandbox.ok("test").says(&["2 passed"]);
}

#[test]
fn a_missing_failure_stops_the_file_only_after_a_plan() {
    let main = r#"
variable "n" { default = 1 }
check "c" {
  assert {
    condition     = var.n > 0
    error_message = "No."
  }
}"#;
    let text = r#"test {}
run "expected" {
  variables { n = 0 }
  expect_failures = [check.c]
}
run "applied" { expect_failures = [check.c] }
run "planned" {
  command         = plan
  expect_failures = [check.c]
}
run "skipped" {}"#;
    let files = [("a", text, "pass fail error skip")];
    agree(&with_files(main, &files), "", 1, &files);
}

#[test]
fn state_keys_separate_and_share_states() {
    let main = r#"
variable "n" {}
resource "terraform_data" "a" {
  input = var.n
  provisioner "local-exec" {
    when    = destroy
    command = "echo ${self.input} >> log"
  }
  lifecycle { prevent_destroy = true }
}
output "id" { value = terraform_data.a.id }"#;
    let text = r#"run "setup" {
  state_key = ""
  module { source = "./setup" }
}
run "main" {
  variables { n = "main" }
  ? output.id == run.setup.id
}
run "other" {
  state_key = "x"
  variables { n = "other" }
  ? output.id != run.main.id
}"#;
    let files = [("a", text, "pass pass pass")];
    let sandbox = with_files(main, &files);
    let setup =
        "resource \"terraform_data\" \"a\" {}\noutput \"id\" { value = terraform_data.a.id }";
    sandbox.write("setup/main.tf", setup);
    agree(&sandbox, "", 0, &files);
    assert_eq!(sandbox.read("log"), "other\nmain\n".repeat(2));
}

#[test]
fn objects_that_are_left_fail_the_suite() {
    let main = r#"
resource "terraform_data" "a" {
  provisioner "local-exec" {
    when    = destroy
    command = "false"
  }
}"#;
    let files = [("a", "test {}\nrun \"a\" {}", "pass")];
    agree(&with_files(main, &files), "", 1, &files).says(&["errored_test.tfstate"]);
}

#[test]
fn parallel_runs_overlap_and_wait_for_what_they_need() {
    let main = r#"
variable "command" {}
resource "terraform_data" "a" {
  triggers_replace = var.command
  provisioner "local-exec" { command = var.command }
}
output "command" { value = var.command }"#;
    let text = r#"test { parallel = true }
run "left" {
  state_key = "left"
  variables { command = "touch left; until test -e right; do sleep 0.05; done" }
}
run "right" {
  state_key = "right"
  variables { command = "until test -e left; do sleep 0.05; done; touch right" }
}
run "alone" {
  parallel = false
  variables { command = "rm left right" }
}
run "reads_below" {
  state_key = "a"
  variables { command = "rm below # ${run.below.command}" }
}
run "broken" {
  state_key = "b"
  variables { command = "false" }
}
run "same_state" {
  state_key = "b"
  variables { command = "true" }
}
run "below" {
  state_key = "c"
  variables { command = "touch below" }
}
run "after_all" {
  parallel = false
  variables { command = "true" }
}"#;
    let files = [("a", text, "pass pass pass pass error skip pass skip")];
    agree(&with_files(main, &files), "", 1, &files);
}

#[test]
fn what_no_engine_accepts_is_named() {
    let cases = [
        ("run \"a\" { skip_cleanup = true }", "trueup does not support skip_cleanup"),
        ("test {}\nrun \"a\" {\nbackend \"local\" {}\n}", "trueup does not support backend"),
        ("mock_provider \"a\" { override_during = never }", "either apply or plan"),
        ("test {}\nrun \"a\" {}\nrun \"a\" {}", "Duplicate run block"),
        ("variable \"a\" {}\nvariables { a = 1 }", "Duplicate variable block"),
        ("test {}\nprovider \"a\" {\nalias = \"a\"\nfor_each = {}\n}", "mixes two dialects"),
        ("test {}\noverride_data { target = terraform_data.a }", "Invalid override target"),
        ("run \"a\" {\noverride_module {\ntarget = module.m\noutputs = var.a\n}\n}", "cannot read"),
    ];
    for (text, words) in cases {
        let sandbox = with_files("module \"m\" { source = \"./m\" }", &[("a", text, "")]);
        sandbox.write("m/main.tf", "");
        sandbox.fails("test", &[words, "a.tftest.hcl line"]);
    }
}
