//! The parts of `test` that `tests/parity/` cannot compare: signals, secrets, rules and messages.

use libc::SIGINT;

use crate::sandbox::{Runnable, Running, SIMPLE, Sandbox};

/// The creation of `gated` does not finish until the file `go` appears.
const GATED: &str = r#"
resource "terraform_data" "first" {
  provisioner "local-exec" {
    when    = destroy
    command = "touch destroyed"
  }
}
resource "terraform_data" "gated" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "touch waiting; until test -e go; do sleep 0.05; done" }
}
"#;

const UNDESTROYABLE: &str = r#"
resource "terraform_data" "kept" {
  lifecycle { prevent_destroy = true }
}
"#;

fn with_test(main: &str, test: &str) -> Sandbox {
    let sandbox = Sandbox::new(main);
    sandbox.write("tests/a.tftest.hcl", test);
    sandbox
}

fn interrupted(line: &str) -> (Sandbox, Running) {
    let sandbox = with_test(GATED, "run \"a\" {}\nrun \"b\" {}");
    sandbox.write("tests/later.tftest.hcl", "run \"c\" {}");
    let mut test = sandbox.trueup(line).started();
    sandbox.await_file("waiting");
    test.signal(SIGINT).until("Interrupt received.");
    (sandbox, test)
}

#[test]
fn a_signal_lets_the_run_end_skips_the_rest_and_destroys() {
    let (sandbox, mut test) = interrupted("test");
    sandbox.write("go", "");
    test.wait().exits(0).says(&["\"a\"... pass", "\"b\"... skip", "\"c\"... skip", "2 skipped"]);
    assert!(sandbox.path("destroyed").exists());
    assert!(!sandbox.path("errored_test.tfstate").exists());
}

#[test]
fn a_second_signal_names_and_saves_what_is_left() {
    let (sandbox, mut test) = interrupted("test");
    let ran = test.signal(SIGINT).wait();
    ran.fails(&["errored_test.tfstate", "- terraform_data.first", "- terraform_data.gated"]);
    sandbox.tofu("destroy -auto-approve -state=errored_test.tfstate").says(&["2 destroyed"]);
    assert!(sandbox.path("destroyed").exists());

    let (_sandbox, mut test) = interrupted("test -json");
    let left = r#""test_interrupt":{"state":[{"instance":"terraform_data.first"}"#;
    test.signal(SIGINT).wait().exits(1).says(&[left]);
}

#[test]
fn leftovers_never_take_the_place_of_earlier_ones() {
    let sandbox = with_test(UNDESTROYABLE, "run \"a\" {}");
    sandbox.write("tests/b.tftest.hcl", "run \"b\" {}");
    let files = ["errored_test.tfstate", "errored_test.2.tfstate"];
    sandbox.ok("test").complains(&["Instance cannot be destroyed"]).complains(&files);
    for file in files {
        sandbox.tofu(&format!("state list -state={file}")).says(&["terraform_data.kept"]);
    }
    assert_ne!(sandbox.read(files[0]), sandbox.read(files[1]));
}

#[test]
fn a_failed_assertion_shows_values_but_no_secret() {
    let main = r#"
variable "token" { sensitive = true }
resource "terraform_data" "a" { input = { token = var.token, name = "plain" } }
output "token" {
  value     = "${var.token}!"
  sensitive = true
}"#;
    let test = r#"
run "a" {
  assert {
    condition     = terraform_data.a.input.token == terraform_data.a.input.name
    error_message = "It is ${var.token}."
  }
  assert {
    condition     = output.token == var.token
    error_message = "They differ."
  }
}
run "passed_on" {
  variables { copy = run.a.token }
  assert {
    condition     = var.copy == ""
    error_message = "It is ${var.copy}."
  }
}"#;
    let sandbox = with_test(main, test);
    let shown = ["output.token has a sensitive value", "input.name is \"plain\"", "They differ."];
    sandbox.fails("test -var token=hunter2", &shown).omits("hunter2");
    sandbox.run("test -json -var token=hunter2").says(&["\"failed\":2"]).omits("hunter2");
}

#[test]
fn rules_neither_wait_for_nor_judge_what_is_made_up() {
    let main = r#"
resource "aws_iam_role" "r" {
  name               = "r"
  assume_role_policy = "{}"
}
resource "aws_iam_role_policy" "p" {
  role   = aws_iam_role.r.name
  policy = jsonencode({ Statement = [{ Effect = "Allow", Action = "sqs:*", Resource = "*" }] })
}
resource "aws_lambda_function" "f" {
  function_name = "f"
  role          = aws_iam_role.r.arn
  filename      = "missing.zip"
  handler       = "index.handler"
  runtime       = "python3.12"
}"#;
    let test = r#"
mock_provider "aws" {
  mock_resource "aws_iam_role" { defaults = { arn = "arn:aws:iam::123456789012:role/r" } }
}
run "a" {}"#;
    let sandbox = with_test(main, test);
    sandbox.write("trueup.toml", "[waits]\ndefault = 600\n");
    sandbox.ok("init");
    sandbox.ok("test").says(&["Success! 1 passed"]).omits("Warning");
}

#[test]
fn a_run_that_is_real_has_the_rules() {
    let main = r#"
resource "random_pet" "member" {
  prefix = "team"
  provisioner "local-exec" { command = "sleep 1; touch member" }
}
resource "terraform_data" "job" {
  input = "team"
  provisioner "local-exec" { command = "test -e member" }
}"#;
    let pack = r#"
[[order]]
id = "team.member-first"
reason = "A job needs its team's members."
first = ["random_pet.prefix"]
then = ["terraform_data.input"]"#;
    let sandbox = with_test(main, "run \"a\" {}");
    sandbox.write("trueup.toml", "packs = [\"team.toml\"]");
    sandbox.write("team.toml", pack);
    sandbox.ok("init");
    sandbox.ok("test").says(&["1 passed"]);
}

#[test]
fn a_remote_module_of_a_test_is_installed_where_opentofu_looks() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.write("repo/main.tf", "module \"inner\" { source = \"./inner\" }");
    sandbox.write("repo/inner/main.tf", "resource \"random_pet\" \"a\" {}");
    for line in ["init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm a"] {
        sandbox.command("git", &format!("-C repo {line}")).ran().exits(0);
    }
    let url = sandbox.path("repo").display().to_string().replace(' ', "%20");
    let test = format!("run \"a\" {{\n  module {{ source = \"git::file://{url}\" }}\n}}");
    sandbox.write("checks/a.tftest.hcl", test);
    sandbox.fails("test -test-directory=checks", &["Module not installed", "trueup init"]);
    sandbox.ok("init -test-directory=checks");
    assert!(sandbox.path(".terraform/modules/test.checks.a.a/main.tf").exists());
    sandbox.ok("test -test-directory=checks").says(&["1 passed"]);
    sandbox.tofu("test -test-directory=checks").exits(0).says(&["1 passed"]);
}

#[test]
fn terraforms_syntax_in_a_file_for_opentofu_is_named_and_stops_no_plan() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.write("tests/a.tofutest.hcl", "run \"a\" {\n  state_key = \"k\"\n}");
    let refusal = ["a.tofutest.hcl line 2", "Only Terraform's test files have state_key"];
    sandbox.fails("test", &refusal);
    sandbox.fails("validate", &refusal);
    sandbox.ok("validate -no-tests");
    sandbox.ok("init").says(&["Test file left out", "state_key"]);
    sandbox.ok("plan").omits("tofutest");
}

#[test]
fn a_mock_refuses_an_import() {
    let main = "resource \"random_uuid\" \"a\" {}\nimport {\n  to = random_uuid.a\n  id = \"x\"\n}";
    let sandbox = with_test(main, "mock_provider \"random\" {}\nrun \"a\" {}");
    sandbox.ok("init");
    sandbox.fails("test", &["import blocks with a mock"]).says(&["\"a\"... fail"]);
}

#[test]
fn only_opentofus_mocks_open_ephemeral_resources() {
    let main = r#"
ephemeral "random_password" "a" {
  length = 99
  lifecycle {
    postcondition {
      condition     = length(self.result) < 99
      error_message = "A real password was made."
    }
  }
}"#;
    let test = "mock_provider \"random\" {}\nrun \"a\" {}";
    let sandbox = with_test(main, test);
    sandbox.ok("init");
    sandbox.ok("test").says(&["1 passed"]);
    sandbox.write("tests/a.tftest.hcl", format!("test {{}}\n{test}"));
    sandbox.fails("test", &["ephemeral resources with a mock"]);
}

#[test]
fn odd_files_load_and_a_wrong_filter_is_named() {
    let sandbox = with_test(SIMPLE, "\u{feff}run \"a\" {\r\n  command = plan\r\n}\r\n");
    sandbox.ok("test -filter=./tests/a.tftest.hcl -verbose").says(&["1 to add", "1 passed"]);
    sandbox.ok("test -filter=test/a.tftest.hcl").says(&["Did you mean \"tests/a.tftest.hcl\""]);
    sandbox.write("b.tftest.hcl", [0xff, 0xfe, 0xfd]);
    sandbox.fails("test", &["b.tftest.hcl"]);
}

#[test]
fn a_mock_covers_its_provider_under_any_name_and_in_any_module() {
    let main = r#"
terraform {
  required_providers {
    keys = { source = "hashicorp/tls" }
  }
}
module "m" { source = "./m" }
resource "tls_private_key" "a" {
  provider  = keys
  algorithm = "ED25519"
}"#;
    let module = r#"
provider "tls" {
  proxy { from_env = false }
}
resource "tls_private_key" "a" { algorithm = "ED25519" }
output "id" { value = tls_private_key.a.id }"#;
    let test = r#"
mock_provider "keys" {
  mock_resource "tls_private_key" { defaults = { id = "mock" } }
}
run "a" {
  assert {
    condition     = tls_private_key.a.id == "mock" && module.m.id == "mock"
    error_message = "A real key was made."
  }
}"#;
    let sandbox = with_test(main, test);
    sandbox.write("m/main.tf", module);
    sandbox.ok("init");
    sandbox.ok("test").says(&["1 passed"]);
}
