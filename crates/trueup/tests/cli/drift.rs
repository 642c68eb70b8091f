//! Drift modes, and the question that `apply` asks about drift on a terminal.

use serde_json::{Value, json};

use crate::sandbox::{APPLY, Sandbox};
use crate::terminal::Terminal;

const QUESTION: &str = "Restore the declared content of";
const APPROVAL: &str = "Do you want to perform these actions?";

/// Makes trueup treat the input of a `terraform_data` as the path of a file that was uploaded.
const PACK: &str = r#"
    [[content]]
    id = "own.file"
    reason = "The file is read only once."
    witness = ["terraform_data.id"]
    upload = { inputs = ["input"], file = "input" }
"#;

/// Three resources whose file has changed since they were created.
fn drifted() -> Sandbox {
    let resource =
        |name| format!("resource \"terraform_data\" \"{name}\" {{ input = \"file\" }}\n");
    let sandbox = Sandbox::new(&["a", "b", "c"].map(resource).concat());
    sandbox.write("pack.toml", PACK);
    configure(&sandbox, "");
    sandbox.write("file", "old");
    sandbox.ok(APPLY);
    sandbox.write("file", "longer");
    sandbox
}

fn configure(sandbox: &Sandbox, settings: &str) {
    sandbox.write("trueup.toml", format!("packs = ['pack.toml']\n{settings}"));
}

/// The plan's response to each drifted resource.
fn responses(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.ok(&format!("plan -out=saved {flags}"));
    let plan = sandbox.ok("show -json saved").json();
    let findings = plan["trueup"]["findings"].as_array().unwrap();
    findings.iter().map(|it| it["response"].clone()).collect()
}

#[test]
fn the_mode_comes_from_the_settings_and_the_flags() {
    let sandbox = drifted();
    sandbox.ok("plan -detailed-exitcode").says(&["-drift=ADDRESS=MODE", "[drift] in trueup.toml"]);
    configure(&sandbox, "[drift]\ndefault = 'repair'\n'terraform_data.b' = 'warn'");
    assert_eq!(responses(&sandbox, "-drift=warn"), json!(["offered", "offered", "offered"]));
    assert_eq!(responses(&sandbox, ""), json!(["repaired", "offered", "repaired"]));
    let flags = "-drift=terraform_data.a=warn -drift=terraform_data.b=repair";
    assert_eq!(responses(&sandbox, flags), json!(["offered", "repaired", "repaired"]));
    sandbox.ok("apply saved").says(&["2 changed"]);
    assert_eq!(responses(&sandbox, "-drift=auto"), json!(["offered"]));
}

#[test]
fn a_mistake_in_a_mode_is_pointed_out() {
    let sandbox = drifted();
    sandbox.fails("plan -drift=never", &["-drift", "auto, repair and warn"]);
    sandbox.fails("plan -drift=a=warn", &["-drift", "not the address"]);
    let mistyped = sandbox.ok("plan -drift=module.gone=warn -drift=terraform_data.a=warn");
    let said = mistyped.out + &mistyped.err;
    assert_eq!(said.matches("A drift mode is set for").count(), 1, "{said}");
    assert!(said.contains("set for module.gone"), "{said}");
    configure(&sandbox, "[drift]\nmodule.app = 'warn'");
    sandbox.fails("plan", &["trueup.toml line 3", "in quotes"]);
}

#[test]
fn a_person_at_a_terminal_chooses_what_is_restored() {
    let sandbox = drifted();
    let mut terminal = Terminal::run(&sandbox, "apply -no-color");
    for (name, answer) in [("a", "yes\n"), ("b", "restore\n"), ("c", "keep\n")] {
        terminal.until(&format!("{QUESTION} terraform_data.{name}"));
        terminal.press(answer);
    }
    let shown = terminal.until(APPROVAL);
    assert!(shown.contains("terraform_data.b will get its new package"), "{shown}");
    assert_eq!(shown.matches(QUESTION).count(), 3, "{shown}");
    terminal.press("yes\n");
    terminal.until("1 changed");
    terminal.running.wait().exits(0);
    assert_eq!(responses(&sandbox, ""), json!(["offered", "offered"]));

    let mut terminal = Terminal::run(&sandbox, "apply -no-color");
    terminal.press("keep all\n");
    assert_eq!(terminal.until("0 changed").matches(QUESTION).count(), 1);
}

#[test]
fn nothing_is_asked_in_automation_or_in_the_mode_warn() {
    let sandbox = drifted();
    for flag in ["-auto-approve", "-input=false", "-drift=warn"] {
        let mut terminal = Terminal::run(&sandbox, &format!("apply -no-color {flag}"));
        terminal.press("keep all\n");
        assert!(!terminal.until("0 changed").contains(QUESTION), "{flag}");
        terminal.running.wait().exits(0);
    }
    sandbox.ok("apply").omits(QUESTION);
}
