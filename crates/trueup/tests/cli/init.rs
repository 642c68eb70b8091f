use std::fs;

use crate::sandbox::{APPLY, LOCK_FILE, Runnable, SIMPLE, STATE, Sandbox, tools};

const NULL: &str = "resource \"null_resource\" \"a\" {}\n";

#[test]
fn init_locks_what_opentofu_would_and_is_safe_to_repeat() {
    let (ours, theirs) = (Sandbox::new(NULL), Sandbox::new(NULL));
    ours.fails("init -lockfile=readonly", &["lock"]);
    ours.ok("init").says(&["Installing hashicorp/null", "successfully initialized"]);
    theirs.tofu("init").exits(0);
    let blocks =
        |sandbox: &Sandbox| sandbox.read(LOCK_FILE).split_once("\nprovider").unwrap().1.to_owned();
    assert_eq!(blocks(&ours), blocks(&theirs));
    let lock = ours.read(LOCK_FILE);
    for line in ["init", "init -upgrade", "init -lockfile=readonly -input=false -backend=false"] {
        ours.ok(line);
        assert_eq!(ours.read(LOCK_FILE), lock);
    }
    ours.tofu(APPLY).exits(0);
    theirs.ok(APPLY);
    Sandbox::empty().ok("init").says(&["empty directory"]);
}

#[test]
fn a_plugin_dir_is_the_only_place_looked_in() {
    let sandbox = Sandbox::new(NULL);
    fs::create_dir(sandbox.path("none")).unwrap();
    sandbox.fails("init -plugin-dir=none", &["hashicorp/null"]);
    sandbox
        .trueup("init -plugin-dir=none -plugin-dir")
        .arg(tools().join("env/plugins"))
        .ran()
        .exits(0);
    sandbox.ok("plan");
}

#[test]
fn the_data_directory_can_be_moved() {
    let sandbox = Sandbox::new(NULL);
    for line in ["init", APPLY] {
        sandbox.trueup(line).env("TF_DATA_DIR", "elsewhere").ran().exits(0);
    }
    assert!(sandbox.path("elsewhere/providers").exists() && !sandbox.path(".terraform").exists());
    sandbox.fails("plan", &["hashicorp/null", "trueup init"]);
}

#[test]
fn a_provider_that_only_the_state_needs_is_installed() {
    let sandbox = Sandbox::applied(NULL);
    sandbox.write("main.tf", SIMPLE);
    fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
    fs::remove_file(sandbox.path(LOCK_FILE)).unwrap();
    sandbox.ok("init");
    sandbox.ok(APPLY).says(&["1 added, 0 changed, 1 destroyed"]);
}

#[test]
fn state_and_lock_files_keep_the_registry_host_that_they_had() {
    let hosts = ["registry.terraform.io", "registry.opentofu.org"];
    for (engine, host, other) in [("terraform", hosts[0], hosts[1]), ("tofu", hosts[1], hosts[0])] {
        let sandbox = Sandbox::new(NULL);
        let theirs =
            |line| sandbox.command(tools().join("env/bin").join(engine), line).ran().exits(0);
        theirs("init");
        theirs(APPLY);
        let lock = sandbox.read(LOCK_FILE);
        sandbox.write("more.tf", NULL.replace("\"a\"", "\"b\""));
        sandbox.ok(APPLY).says(&["1 added"]);
        fs::remove_dir_all(sandbox.path(".terraform")).unwrap();
        sandbox.ok("init");
        assert_eq!(sandbox.read(LOCK_FILE), lock);
        let state = sandbox.read(STATE);
        assert!(state.matches(host).count() == 2 && !state.contains(other), "{state}");
        theirs("plan -detailed-exitcode");
    }
}

fn with_backend(path: &str) -> String {
    format!("{SIMPLE} terraform {{\n backend \"local\" {{ path = \"{path}\" }}\n}}")
}

#[test]
fn a_local_backend_names_the_state_for_both_engines() {
    let sandbox = Sandbox::applied(&with_backend("states/prod"));
    assert!(sandbox.path("states/prod").exists() && !sandbox.path(STATE).exists());
    assert_eq!(sandbox.ok("output -raw word").out, "one");
    sandbox.tofu("plan -detailed-exitcode").exits(0);
}

#[test]
fn a_changed_backend_never_starts_from_an_empty_state() {
    let sandbox = Sandbox::applied(SIMPLE);
    sandbox.write("main.tf", with_backend("first"));
    sandbox.fails("plan", &["Backend initialization required"]);
    sandbox.fails("init -input=false", &["needs approval", STATE, "first"]);
    sandbox.ok("init -force-copy");
    sandbox.write("main.tf", with_backend("second"));
    for line in ["init", "plan", "state list"] {
        sandbox.fails(line, &["Backend configuration changed", "first", "second"]);
    }
    fs::rename(sandbox.path("first"), sandbox.path("second")).unwrap();
    sandbox.ok("init -reconfigure");
    sandbox.ok("plan -detailed-exitcode");
    sandbox.write("main.tf", SIMPLE);
    sandbox.fails("plan", &["was kept in second"]);
    sandbox.write(".terraform/terraform.tfstate", r#"{"version": 3, "backend": {"type": "s3"}}"#);
    sandbox.fails(APPLY, &["\"s3\" backend"]);
}

#[test]
fn a_path_that_opentofu_was_given_at_init_is_followed() {
    let sandbox = Sandbox::new(&format!("{SIMPLE} terraform {{\n backend \"local\" {{}}\n}}"));
    sandbox.tofu("init -backend-config=path=given").exits(0);
    sandbox.tofu(APPLY).exits(0);
    sandbox.ok("init");
    sandbox.ok("plan -detailed-exitcode");
}
