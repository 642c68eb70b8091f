//! The `state` commands, compared with OpenTofu's.

use serde_json::json;

use crate::sandbox::{Runnable, SIMPLE, STATE, Sandbox};
use crate::twins::{Twins, document};

const WHOLE: &[&str] = &["serial", "lineage", "resources", "outputs"];
const MANY: &str = r#"
resource "terraform_data" "a" { input = sensitive("hunter2") }
resource "terraform_data" "b" {
  count      = 2
  depends_on = [terraform_data.a]
}
resource "terraform_data" "c" { depends_on = [terraform_data.b, terraform_data.d] }
resource "terraform_data" "d" { for_each = toset(["x", "y"]) }
"#;

#[test]
fn edits_print_and_store_what_opentofu_does() {
    let twins = Twins::applied(MANY);
    for line in [
        "state show terraform_data.b[1]",
        "state mv -dry-run terraform_data.a terraform_data.z",
        "state mv terraform_data.b[0] module.m.terraform_data.e",
        "state mv terraform_data.d module.m.terraform_data.d",
        "state mv terraform_data.a terraform_data.b[5]",
        "state mv module.m module.n[\"k\"].module.o",
        "state mv module.n[\"k\"] module.p",
        "taint terraform_data.b[1]",
        "state show terraform_data.b[1]",
        "untaint terraform_data.b[1]",
        "state rm -dry-run module.p",
        "state rm -dry-run a.b",
        "state rm module.p.module.o.terraform_data.d[\"x\"] a.b",
        "state replace-provider -auto-approve a/b c/d",
        "state rm module.p",
        // OpenTofu lists the resources of the next command in random order, so one is left.
        "state rm terraform_data.c",
        "state replace-provider -auto-approve terraform.io/builtin/terraform example.com/a/b",
    ] {
        twins.agree(line);
        twins.hold_the_same(STATE, WHOLE);
    }
}

#[test]
fn impossible_edits_are_refused_as_by_opentofu() {
    let twins = Twins::applied(MANY);
    for (line, words) in [
        ("state mv terraform_data.q terraform_data.r", "Invalid source address"),
        ("state mv module.q module.r", "Invalid source address"),
        ("state mv terraform_data.a terraform_data.c", "already a resource instance"),
        ("state mv terraform_data.b terraform_data.d", "already a resource at"),
        ("state mv terraform_data.b terraform_data.e[0]", "whole resource"),
        ("state mv terraform_data.b module.m", "Invalid target address"),
        ("state mv terraform_data.a null_resource.a", "resource types don't match"),
        ("state mv terraform_data.a data.terraform_data.a", "Invalid state move request"),
        ("state rm terraform_data.q", "No matching objects found"),
        ("state rm -state=none a.b", "No state file was found"),
        ("state show terraform_data.q", "No instance found"),
        ("state replace-provider a//b c/d", "Invalid \"from\" provider"),
        ("taint terraform_data.b", "No such resource instance"),
        ("taint data.a.b", "cannot be tainted"),
        ("untaint terraform_data.a", "is not tainted"),
        ("force-unlock -force 1", "Failed to unlock state"),
    ] {
        if line.starts_with("state show") {
            twins.run(line, 1).0.complains(&[words]);
        } else {
            twins.refuse(line, words);
        }
    }
    twins.run("taint -allow-missing a.b", 0).0.says(&["Warning: No such resource instance"]);
    twins.ours.ok("state show terraform_data.a").says(&["input = (sensitive value)"]);
    assert!(!twins.ours.path("none").exists());
}

#[test]
fn a_move_can_cross_states_and_every_edit_keeps_its_own_backup() {
    let twins = Twins::applied(MANY);
    let mut earlier = vec![twins.ours.read(STATE)];
    twins.agree("state mv -dry-run -state-out=other terraform_data.d terraform_data.d");
    assert!(!twins.ours.path("other").exists());
    twins.agree("state mv -state-out=other terraform_data.d terraform_data.d");
    twins.hold_the_same(STATE, WHOLE);
    twins.hold_the_same("other", &["serial", "resources"]);
    earlier.push(twins.ours.read(STATE));
    twins.ours.ok("state rm -backup=- terraform_data.a");
    let names = std::fs::read_dir(&twins.ours.dir).unwrap().map(|it| it.unwrap().file_name());
    let mut names: Vec<_> = names.filter_map(|it| it.into_string().ok()).collect();
    names.retain(|name| name.ends_with(".backup"));
    names.sort();
    assert_eq!(names.iter().map(|name| twins.ours.read(name)).collect::<Vec<_>>(), earlier);
}

#[test]
fn only_a_later_version_is_pushed_without_force() {
    let twins = Twins::applied(SIMPLE);
    let (ours, theirs) = twins.run("state pull", 0);
    let mut pulled = ours.json();
    assert_eq!(pulled["resources"], theirs.json()["resources"]);
    twins.write(STATE, &pulled.to_string());
    let mut offer = |member: &str, value| {
        pulled[member] = value;
        twins.write("new", &pulled.to_string());
    };
    // For new content, trueup raises the serial by one and OpenTofu by two.
    let push = |line, serial: u64| {
        twins.agree(line);
        twins.hold_the_same(STATE, &WHOLE[1..]);
        assert_eq!(document(&twins.ours, STATE)["serial"], serial);
    };
    offer("serial", json!(50));
    push("state push new", 50);
    push("state push new", 50);
    offer("outputs", json!({}));
    twins.refuse("state push new", "same serial");
    offer("serial", json!(7));
    twins.refuse("state push new", "over newer state with serial 50");
    offer("serial", json!(60));
    push("state push new", 61);
    twins.hold_the_same("terraform.tfstate.backup", &["serial", "outputs"]);
    offer("lineage", json!("another"));
    twins.refuse("state push new", "over unrelated state");
    push("state push -force new", 60);
    for damaged in ["", "{\"version\":4,"] {
        twins.write("new", damaged);
        twins.run("state push -force new", 1);
        twins.hold_the_same(STATE, &WHOLE[1..]);
    }
    let fresh = Sandbox::empty();
    assert_eq!(fresh.ok("state pull").out, "");
    fresh.trueup("state push -").fed(&twins.ours.read(STATE)).exits(0);
    assert_eq!(fresh.listed(), ["terraform_data.a"]);
}

#[test]
fn what_only_trueup_knows_follows_its_object() {
    let sandbox = Sandbox::applied(SIMPLE);
    let extra = |address: &str| {
        json!({
            "version": 1,
            "in_flight": [{"address": address, "action": "update"}],
            "memos": [{"address": address, "memo": {"kept": true}}],
            "unmet": {address: {"input": "digest"}},
        })
    };
    let mut state = document(&sandbox, STATE);
    state["trueup"] = extra("terraform_data.a");
    sandbox.write(STATE, state.to_string());
    sandbox.ok("taint terraform_data.a");
    let before = document(&sandbox, STATE)["trueup"].to_string();
    assert!(["kept", "digest", "update"].iter().all(|word| before.contains(word)), "{before}");
    sandbox.ok("state mv terraform_data.a terraform_data.b");
    sandbox.ok("state mv -state-out=other terraform_data.b terraform_data.c");
    let after = document(&sandbox, "other")["trueup"].to_string();
    assert_eq!(after, before.replace("terraform_data.a", "terraform_data.c"));
    sandbox.ok("state rm -state=other terraform_data.c");
    assert!([STATE, "other"].iter().all(|file| document(&sandbox, file)["trueup"].is_null()));
}

#[test]
fn no_edit_passes_a_lock() {
    let sandbox = Sandbox::applied(SIMPLE);
    sandbox.write("copy", sandbox.read(STATE));
    let mut holding = sandbox.command(crate::sandbox::tofu(), "apply -var=word=two").started();
    holding.until("Only 'yes'");
    for line in [
        "state mv terraform_data.a terraform_data.b",
        "state rm terraform_data.a",
        "state push -force copy",
        "state replace-provider -auto-approve a/b c/d",
        "taint terraform_data.a",
    ] {
        sandbox.fails(line, &["Error acquiring the state lock"]);
    }
    sandbox.fails("force-unlock -force 1", &["cannot be unlocked by another process"]);
    sandbox.ok("state pull").says(&["terraform_data"]);
}

#[test]
fn a_provider_can_move_between_the_public_hosts_once_approved() {
    let sandbox = Sandbox::applied(SIMPLE);
    let old = "registry.terraform.io/hashicorp/null";
    sandbox.write(STATE, sandbox.read(STATE).replace("terraform.io/builtin/terraform", old));
    let line = format!("state replace-provider {old} hashicorp/null");
    sandbox.trueup(&line).fed("no\n").exits(0).says(&["Cancelled"]);
    assert!(sandbox.read(STATE).contains(old));
    sandbox.trueup(&line).fed("yes\n").exits(0);
    assert!(sandbox.read(STATE).contains("registry.opentofu.org/hashicorp/null"));
}
