//! Generated configuration and shell completions.

use crate::sandbox::{Runnable, Sandbox, TRUEUP};
use crate::twins::Twins;

const IMPORTS: &str = r#"
provider "random" { alias = "other" }
locals { id = "abc" }
import {
  to       = random_string.s
  id       = local.id
  provider = random.other
}
"#;

#[test]
fn generated_configuration_is_that_of_opentofu_and_applies() {
    let twins = Twins::new(IMPORTS);
    twins.run("init", 0);
    twins.run("plan -generate-config-out=new.tf -out=p", 0).0.says(&["1 to import, 0 to add"]);
    assert_eq!(
        twins.ours.read("new.tf"),
        twins.theirs.read("new.tf").replace("OpenTofu", "trueup")
    );
    twins.refuse("plan -generate-config-out=new.tf", "Target generated file already exists");
    twins.ours.ok("apply p").says(&["1 imported"]);
    twins.ours.ok("plan -detailed-exitcode -generate-config-out=none.tf");
    assert!(!twins.ours.path("none.tf").exists());
}

#[test]
fn several_blocks_can_go_to_another_folder_but_none_with_a_key() {
    let import = |to: &str| format!("import {{\nto = {to}\nid = \"x\"\n}}\n");
    let main = import("terraform_data.a") + &import("terraform_data.b");
    let sandbox = Sandbox::new(&(main + "resource \"terraform_data\" \"c\" {}"));
    sandbox.write("review/.keep", "");
    sandbox.ok("plan -generate-config-out=review/new.tf").says(&["2 to import, 1 to add"]);
    assert_eq!(sandbox.read("review/new.tf").matches("resource \"").count(), 2);
    sandbox.write("main.tf", import("terraform_data.a[0]"));
    sandbox.fails("plan -generate-config-out=new.tf", &["Cannot generate", "main.tf line 2"]);
    assert!(!sandbox.path("new.tf").exists());
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let sandbox = Sandbox::empty();
    let script = r#"source <("$0" completion bash); COMP_WORDBREAKS=' ='
        COMP_LINE=$1 COMP_POINT=${#1}; _trueup; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [
        ("trueup wo", "workspace"),
        ("trueup -chdir=x state pu", "pull push"),
        ("trueup state mv a.b -d", "-dry-run"),
        ("trueup plan -gen", "-generate-config-out="),
        ("trueup plan -rules=of", "off"),
        ("trueup plan -out=", ""),
        ("trueup apply ", ""),
    ] {
        let ran = sandbox.command("bash", "-c").args([script, TRUEUP, typed]).ran().exits(0);
        assert_eq!(ran.out.trim(), offered, "{typed}");
    }
    sandbox.fails("completion csh", &["bash, zsh or fish"]);
}
