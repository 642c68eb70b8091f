//! What trueup leaves out of the newer releases is refused by name, with the release that has it.

use crate::sandbox::{SIMPLE, Sandbox};

#[test]
fn commands_and_flags_name_their_release() {
    let sandbox = Sandbox::new(SIMPLE);
    for (line, name, release) in [
        ("query", "\"query\"", "Terraform 1.14"),
        ("stacks validate", "\"stacks\"", "Terraform 1.13"),
        ("state identities -json", "\"state identities\"", "Terraform 1.12"),
        ("validate -query", "-query", "Terraform 1.14"),
        ("console -scope=module.m", "-scope", "Terraform 1.16"),
        ("state show -json a.b", "-json", "Terraform 1.16"),
        ("state list -json", "-json", "OpenTofu 1.12"),
        ("plan -json-into=x", "-json-into", "OpenTofu 1.12"),
    ] {
        sandbox.fails(line, &["Unsupported feature", name, release]);
    }
    sandbox.ok("console -lock=false -lock-timeout=1s");
}

#[test]
fn blocks_and_files_name_their_release() {
    let list = "list   \"aws_instance\" \"all\" {}\n";
    for (file, text, words) in [
        ("main.tf", list, ["list block", "Terraform 1.14"]),
        ("main.tf", "terraform {\nbackend \"oci\" {}\n}", ["\"oci\" backend", "Terraform 1.12"]),
        ("main.tf", "terraform {\nstate_store \"s\" {}\n}", ["state_store", "experiment"]),
        ("all.tfquery.hcl", list, ["all.tfquery.hcl", "Terraform 1.14"]),
        ("app.tfcomponent.hcl", "", ["stacks", "Terraform 1.13"]),
    ] {
        let sandbox = Sandbox::empty();
        sandbox.write(file, text);
        sandbox.fails("plan", &words);
    }
    // As in Terraform, only `query` reads a query file that lies beside a configuration.
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.write("all.tfquery.hcl", list);
    sandbox.ok("plan").says(&["1 to add"]);
    sandbox.ok("fmt");
    assert_eq!(sandbox.read("all.tfquery.hcl"), "list \"aws_instance\" \"all\" {}\n");
}
