//! Whatever trueup stores, it reads again, and so does OpenTofu.

use crate::sandbox::{APPLY, Runnable, STATE, Sandbox};

const MAIN: &str = r#"
locals { deep = jsondecode(file("deep.json")) }
resource "terraform_data" "a" { input = local.deep }
resource "terraform_data" "b" {
  input = terraform_data.a.output
  provisioner "local-exec" { command = "touch reached; [ -e open ] || sleep 600" }
}
output "deep" { value = terraform_data.b.output }
"#;

fn nested(depth: usize) -> Sandbox {
    let sandbox = Sandbox::new(MAIN);
    sandbox.write("deep.json", r#"{"a":["#.repeat(depth / 2) + "1" + &"]}".repeat(depth / 2));
    sandbox
}

#[test]
fn a_deep_value_passes_through_a_saved_plan_the_state_and_a_push() {
    let sandbox = nested(300);
    sandbox.write("open", "");
    for line in ["plan -out=saved", "show saved", "show -json saved", "apply saved", "show"] {
        sandbox.ok(line);
    }
    sandbox.ok("plan -detailed-exitcode");
    assert_eq!(sandbox.ok("output -json deep").out.trim(), sandbox.read("deep.json"));
    assert_eq!(sandbox.tofu("output -json deep").out.trim(), sandbox.read("deep.json"));
    sandbox.write("pulled", sandbox.ok("state pull").out);
    std::fs::remove_file(sandbox.path(STATE)).unwrap();
    sandbox.ok("state push pulled");
    sandbox.ok("destroy -auto-approve").says(&["2 destroyed"]);
}

#[test]
fn a_deep_value_is_recovered_after_a_kill() {
    let sandbox = nested(300);
    let mut apply = sandbox.trueup(APPLY).started();
    sandbox.await_file("reached");
    apply.signal(libc::SIGKILL).wait();
    sandbox.ok("plan").says(&["terraform_data.b is tainted", "1 to add"]);
}

#[test]
fn a_state_that_is_too_deep_for_opentofu_is_not_pushed() {
    let sandbox = Sandbox::applied(r#"resource "terraform_data" "a" { input = "here" }"#);
    let before = sandbox.read(STATE);
    sandbox.write("deep", before.replace(r#""here""#, &("[".repeat(10_000) + &"]".repeat(10_000))));
    sandbox.fails("state push -force deep", &["nested more than"]);
    assert_eq!(sandbox.read(STATE), before);
}

#[test]
fn a_key_that_the_json_library_reserves_is_stored_like_any_other() {
    let input = r#"input = { "$serde_json::private::Number" = "x" }"#;
    let sandbox = Sandbox::applied(&format!("resource \"terraform_data\" \"a\" {{\n{input}\n}}"));
    sandbox.ok("plan -detailed-exitcode");
}

#[test]
fn a_number_with_more_digits_than_any_exponent_gives_is_read_again() {
    let sandbox = Sandbox::applied(r#"output "large" { value = 1e30000 * 1e10 }"#);
    assert_eq!(sandbox.ok("output -raw large").out.len(), 30_011);
}
