//! What trueup lacks stops only the commands that need it, and those before any change.

use crate::sandbox::{APPLY, Runnable, SIMPLE, Sandbox};

const READING: [&str; 6] =
    ["output", "state list", "state pull", "show", "workspace list", "workspace show"];
const CHECKING: [&str; 4] = ["init", "get", "providers", "validate"];

/// `SIMPLE`, applied, after which `addition` is added to it.
fn applied_before(addition: &str) -> Sandbox {
    let sandbox = Sandbox::applied(SIMPLE);
    sandbox.write("added.tf", addition);
    sandbox
}

#[track_caller]
fn all_work(sandbox: &Sandbox, commands: &[&str]) {
    commands.iter().for_each(|command| _ = sandbox.ok(command));
}

fn over_winrm(kind: &str, when: &str) -> String {
    format!(
        r#"resource "terraform_data" "w" {{
          input = "winrm"
          connection {{
            host = ""
            type = {kind}
          }}
          provisioner "remote-exec" {{
            when       = {when}
            on_failure = continue
            inline     = ["dir"]
          }}
        }}"#
    )
}

#[test]
fn winrm_is_refused_before_any_change_and_only_if_it_would_run() {
    let sandbox = applied_before(&over_winrm("self.input", "create"));
    all_work(&sandbox, &[&READING[..], &CHECKING].concat());
    sandbox.ok("plan -var=word=two -out=saved").says(&["Plan cannot be applied", "WinRM"]);
    for command in ["apply saved", "apply -auto-approve -var=word=two"] {
        sandbox.fails(command, &["does not support WinRM", "added.tf line 1"]).omits("Modifying");
    }
    sandbox.ok("apply -auto-approve -var=word=two -exclude=terraform_data.w").omits("WinRM");

    // Once the object exists, its creation-time provisioner has no more to do.
    sandbox.write("added.tf", r#"resource "terraform_data" "w" { input = "winrm" }"#);
    sandbox.ok(APPLY);
    sandbox.write("added.tf", over_winrm("self.input", "create"));
    for command in ["plan", "apply -auto-approve -var=word=three", "destroy -auto-approve"] {
        sandbox.ok(command).omits("WinRM");
    }
}

#[test]
fn winrm_on_destroy_stops_only_the_deletes_that_would_run_it() {
    let sandbox = Sandbox::applied(&format!("{SIMPLE}{}", over_winrm("\"winrm\"", "destroy")));
    for command in ["destroy -auto-approve", "apply -auto-approve -replace=terraform_data.w"] {
        sandbox.fails(command, &["does not support WinRM"]).omits("Destroying");
    }
    sandbox.ok("taint terraform_data.w");
    sandbox.ok("destroy -auto-approve");
}

#[test]
fn winrm_that_only_the_apply_reveals_is_refused_even_if_the_provisioner_may_fail() {
    let sandbox = Sandbox::new(&over_winrm("self.output", "create"));
    sandbox.ok("plan").omits("WinRM");
    sandbox.fails(APPLY, &["does not support WinRM"]).says(&["Creating"]);
}

#[test]
fn a_provisioner_plugin_stops_validation_but_not_reading() {
    let plugin = "provisioner \"ansible\" {\nwhen = destroy\nplays = []\n}";
    let sandbox = applied_before(&format!("resource \"terraform_data\" \"b\" {{\n{plugin}\n}}"));
    all_work(&sandbox, &[&READING[..], &["init", "providers"]].concat());
    for command in ["validate", APPLY] {
        sandbox.fails(command, &["does not support the \"ansible\" provisioner"]).omits("Creating");
    }

    let removed = "from = terraform_data.a\nlifecycle { destroy = true }";
    sandbox.write("main.tf", "");
    sandbox.write("added.tf", format!("removed {{\n{removed}\n{plugin}\n}}"));
    sandbox.fails(APPLY, &["the provisioner plugin \"ansible\""]).omits("Destroying");
    sandbox.ok("state rm terraform_data.a");
    sandbox.ok(APPLY);
}

#[test]
fn a_remote_state_in_another_backend_is_refused_only_if_it_would_be_read() {
    let sandbox = applied_before(
        r#"variable "n" { default = 0 }
        data "terraform_remote_state" "other" {
          count      = var.n
          backend    = "consul"
          config     = { path = "states" }
          depends_on = [terraform_data.a]
        }"#,
    );
    all_work(&sandbox, &[&READING[..], &CHECKING, &[APPLY]].concat());
    let deferred = "apply -auto-approve -var=n=1 -var=word=two";
    sandbox.fails(deferred, &["does not support the \"consul\" backend"]).omits("Modifying");
    sandbox.ok(&format!("{deferred} -target=terraform_data.a"));

    let stand_in = "override_data { target = data.terraform_remote_state.other }";
    sandbox.write("a.tftest.hcl", format!("variables {{ n = 1 }}\n{stand_in}\nrun \"a\" {{}}"));
    sandbox.ok("test");
}

#[test]
fn another_backend_stops_only_the_commands_that_open_the_state() {
    let sandbox = Sandbox::new(&format!("{SIMPLE}terraform {{\nbackend \"consul\" {{}}\n}}"));
    sandbox.write("a.tftest.hcl", "run \"a\" {}");
    all_work(&sandbox, &["init -backend=false", "get", "validate", "test", "workspace show"]);
    for command in ["init", "output", "plan"] {
        sandbox.fails(command, &["does not support the \"consul\" backend"]);
    }
}

#[test]
fn another_key_provider_stops_only_the_commands_that_need_its_key() {
    let sandbox = applied_before(
        r#"terraform {
          encryption {
            key_provider "openbao" "k" { key_name = "plans" }
            method "aes_gcm" "m" { keys = key_provider.openbao.k }
            plan { method = method.aes_gcm.m }
          }
        }"#,
    );
    all_work(&sandbox, &[&READING[..], &CHECKING, &["plan", APPLY]].concat());
    sandbox.fails("plan -out=saved", &["does not support the \"openbao\" key provider"]);
    assert!(!sandbox.path("saved").exists());
}

#[test]
fn reattaching_is_refused_only_where_that_provider_is_needed() {
    let sandbox = Sandbox::applied(&format!("{SIMPLE}resource \"null_resource\" \"n\" {{}}"));
    let run = |command, provider| {
        let named = format!(r#"{{"registry.terraform.io/hashicorp/{provider}": {{}}}}"#);
        sandbox.trueup(command).env("TF_REATTACH_PROVIDERS", named).ran()
    };
    ["init", "show", APPLY].into_iter().for_each(|command| _ = run(command, "tls").exits(0));
    ["get", "output", "state list"].into_iter().for_each(|it| _ = run(it, "null").exits(0));
    for command in ["init", APPLY] {
        run(command, "null").fails(&["does not support TF_REATTACH_PROVIDERS"]);
    }
}

#[test]
fn the_flag_for_remote_backends_has_no_effect() {
    let sandbox = Sandbox::applied(SIMPLE);
    for command in ["init", "taint terraform_data.a", "state rm terraform_data.a"] {
        sandbox.ok(&format!("{command} -ignore-remote-version"));
    }
    assert!(sandbox.listed().is_empty());
}
