use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use crate::sandbox::{APPLY, Runnable, SIMPLE, STATE, Sandbox, TRUEUP};

#[test]
fn the_version_starts_with_the_language_level() {
    let sandbox = Sandbox::initialized(r#"resource "null_resource" "a" {}"#);
    for line in ["version", "-version", "--version", "-v"] {
        let ran = sandbox.ok(line).says(&[env!("CARGO_PKG_VERSION"), "hashicorp/null v3."]);
        assert_eq!(ran.out.lines().next(), Some("trueup v1.11.0"));
    }
    for line in ["version -json", "-version -json"] {
        let (ours, theirs) = (sandbox.ok(line).json(), sandbox.tofu("version -json").json());
        assert_eq!(ours["terraform_version"], "1.11.0");
        assert_eq!(ours["platform"], theirs["platform"]);
        assert_eq!(ours["provider_selections"], theirs["provider_selections"]);
    }
}

/// The first column of the rows that follow `heading`.
fn terms(help: &str, heading: &str) -> Vec<String> {
    let rows = help.split_once(heading).unwrap().1.lines().skip(1).take_while(|it| !it.is_empty());
    let rows = rows.filter(|row| !row.starts_with("   "));
    rows.map(|row| row.trim().split("  ").next().unwrap().to_owned()).collect()
}

fn flags(help: &str) -> Vec<String> {
    let rows = help.lines().filter(|row| row.starts_with("  -"));
    rows.map(|row| row.trim().split([' ', '=', ',']).next().unwrap().to_owned()).collect()
}

#[test]
fn every_command_and_flag_is_documented() {
    let (sandbox, manual) =
        (Sandbox::empty(), include_str!("../../../../docs/reference/commands.md"));
    let overview = sandbox.ok("-help").out;
    assert_eq!(sandbox.run("").exits(127).out, overview);
    for command in terms(&overview, "Commands:") {
        assert!(manual.contains(&format!("`{command}")), "{command}");
        let page =
            sandbox.ok(&format!("{command} -help")).says(&[&format!("] {command} [options]")]).out;
        assert_eq!(sandbox.ok(&format!("help {command}")).out, page);
        for flag in flags(&page) {
            assert!(manual.contains(&format!("`{flag}")), "{command} {flag}");
        }
    }
}

#[test]
fn every_command_and_flag_of_opentofu_works_or_is_refused_by_name() {
    let sandbox = Sandbox::empty();
    let (ours, theirs) = (terms(&sandbox.ok("-help").out, "Commands:"), sandbox.tofu("-help").out);
    for command in terms(&theirs, "All other commands:") {
        if !ours.iter().any(|it| it.starts_with(&command)) {
            sandbox.fails(&command, &[&format!("does not support the command \"{command}\"")]);
        }
    }
    let (mut refused, help) = (0, |command: &str| format!("{command} -help"));
    for command in &ours {
        let known = flags(&sandbox.ok(&help(command)).out);
        for flag in flags(&sandbox.tofu(&help(command)).out).iter().filter(|it| !known.contains(it))
        {
            sandbox.fails(&format!("{command} {flag}"), &[&format!("does not support {flag}")]);
            refused += 1;
        }
    }
    assert!(refused > 0);
}

#[test]
fn misuse_is_explained_before_anything_runs() {
    let sandbox = Sandbox::new(SIMPLE);
    for (line, words) in [
        ("plna", "Did you mean \"plan\"?"),
        ("state lits", "Did you mean \"state list\"?"),
        ("login", "does not support the command \"login\""),
        ("apply -auto-aprove", "Did you mean \"-auto-approve\"?"),
        ("-auto-approve apply", "cannot go before the command"),
        ("plan -chdir=x", "Put it before the command"),
        ("-chdir=nowhere plan", "Cannot change to nowhere"),
        ("plan -out", "-out needs a value"),
        ("plan -refresh=maybe", "true or false"),
        ("plan -rules=of", "on or off"),
        ("apply -parallelism=-1", "not a whole number"),
        ("apply -lock-timeout=5", "such as 30s"),
        ("plan somewhere", "-chdir=DIR"),
        ("apply .", "-chdir=DIR"),
        ("import a.b", "ADDRESS ID"),
        ("plan -target=a.b[x]", "Invalid address"),
        ("plan -target=a.b -exclude=a.c", "-target cannot be used with -exclude"),
        ("plan -destroy -refresh-only", "cannot be used with"),
        ("plan -refresh-only -refresh=false", "cannot be used with"),
        ("plan -destroy -replace=a.b", "cannot be used with"),
        ("plan -replace=data.a.b", "not a managed resource"),
        ("output -raw", "Output name required"),
        ("output -raw -json word", "cannot be used with"),
        ("providers schema", "Add -json"),
    ] {
        assert_eq!(sandbox.fails(line, &[words]).out, "", "{line}");
    }
    sandbox.trueup("plan").arg(OsStr::from_bytes(b"\xff")).ran().fails(&["not UTF-8"]);
    sandbox.fails("plan -var word=my secret", &["Too many"]).omits("secret");
    assert!(!sandbox.path(STATE).exists());
}

#[test]
fn flags_take_either_dash_and_either_form_of_value() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.ok("apply --auto-approve=1 --var word=a=b -no-color -parallelism 1 -json=false");
    assert_eq!(sandbox.ok("output word --raw").out, "a=b");
    sandbox.ok("plan -detailed-exitcode -detailed-exitcode=false");
}

#[test]
fn the_environment_adds_arguments_that_the_command_line_overrides() {
    let sandbox = Sandbox::new(SIMPLE);
    let apply = |line: &str| {
        let mut command = sandbox.trueup(line);
        command.env("TF_CLI_ARGS_apply", "-var 'word=two words'").env("TF_CLI_ARGS_plan", "-bad");
        command.env("TF_CLI_ARGS", "-auto-approve").ran().exits(0)
    };
    apply("apply").says(&["word = \"two words\""]);
    apply("apply -var=word=mine").says(&["word = \"mine\""]);
    let list =
        |extra: &str| sandbox.trueup("state list").env("TF_CLI_ARGS_state_list", extra).ran();
    assert_eq!(list("-id=none").exits(0).out, "");
    list("-bad").fails(&["It comes from TF_CLI_ARGS_state_list"]);
    list("'open").fails(&["TF_CLI_ARGS_state_list has a quote"]);
}

#[test]
fn chdir_moves_everything_but_path_cwd() {
    let sandbox = Sandbox::empty();
    sandbox.write("sub/main.tf", "output \"at\" { value = [basename(path.cwd), file(\"f\")] }");
    sandbox.write("sub/f", "inside");
    sandbox.ok("-chdir=sub plan -out=p");
    sandbox.ok("-chdir=sub apply p").says(&["\"mön projekt\"", "\"inside\""]);
    assert!(sandbox.path("sub/terraform.tfstate").exists() && !sandbox.path(STATE).exists());
}

#[test]
fn the_log_follows_its_level_and_path_and_holds_no_values() {
    let sandbox = Sandbox::initialized(&format!("{SIMPLE} resource \"null_resource\" \"n\" {{}}"));
    let plan = |level: &str| sandbox.trueup("plan").env("TF_LOG", level).ran().exits(0);
    assert_eq!(plan("off").err, "");
    plan("info").complains(&["[INFO] trueup:"]).omits("[DEBUG]");
    plan("1").complains(&["[DEBUG] trueup:", "[TRACE] provider.null:"]);
    assert!(
        plan("json").err.lines().all(|it| serde_json::from_str::<serde_json::Value>(it).is_ok())
    );
    let mut apply = sandbox.trueup("apply -auto-approve -var=word=hunter2");
    assert_eq!(apply.env("TF_LOG", "trace").env("TF_LOG_PATH", "log").ran().exits(0).err, "");
    let log = sandbox.read("log");
    assert!(log.contains("creating terraform_data.a") && !log.contains("hunter2"), "{log}");
}

#[test]
fn automation_gets_no_advice_on_what_to_type() {
    let sandbox = Sandbox::new(SIMPLE);
    sandbox.ok("plan -out=$p").says(&["trueup apply '$p'"]);
    sandbox.trueup("plan -out=p").env("TF_IN_AUTOMATION", "1").ran().exits(0).omits("trueup apply");
}

#[test]
fn a_closed_pipe_does_not_stop_an_apply_but_a_full_disk_is_an_error() {
    let sandbox = Sandbox::new(SIMPLE);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(sandbox.command(TRUEUP, APPLY).stdout(writer).ran().exits(0).err, "");
    assert_eq!(sandbox.listed(), ["terraform_data.a"]);
    // macOS has no /dev/full.
    if cfg!(target_os = "linux") {
        let full = File::options().write(true).open("/dev/full").unwrap();
        sandbox.trueup("show -json").stdout(full).ran().fails(&["Cannot write the output"]);
    }
}
