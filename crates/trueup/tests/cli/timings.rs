//! What `-timings` names and counts. How long anything took is not asserted.

use libc::SIGINT;
use serde_json::Value;

use crate::interrupts::SLOW;
use crate::sandbox::{APPLY, Ran, Runnable, SIMPLE, Sandbox};

const CHAIN: &str = r#"
variable "word" { default = "planted" }
resource "terraform_data" "first" { input = var.word }
locals { passed_on = terraform_data.first.output }
resource "time_static" "second" { triggers = { word = local.passed_on } }
resource "terraform_data" "third" {
  depends_on = [time_static.second]
  provisioner "local-exec" { command = "true" }
}
"#;

/// Returns the only message of the given type.
fn timings(stream: &str) -> Value {
    let messages = stream.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let found: Vec<_> = messages.filter(|it| it["type"] == "timings").collect();
    assert_eq!(found.len(), 1, "{stream}");
    found[0]["timings"].clone()
}

fn instances_on(path: &Value) -> Vec<&str> {
    let subjects = path["steps"].as_array().unwrap().iter().filter_map(|it| it["subject"].as_str());
    let mut instances: Vec<_> = subjects.filter(|it| !it.contains('/')).collect();
    instances.dedup();
    instances
}

#[test]
fn the_paths_of_a_chain_follow_it_in_plan_and_apply_and_backwards_in_destroy() {
    let sandbox = Sandbox::initialized(CHAIN);
    let mut chain = ["terraform_data.first", "time_static.second", "terraform_data.third"];
    let made = timings(&sandbox.ok("apply -auto-approve -json -timings").out);
    assert!(!made.to_string().contains("planted"));
    assert_eq!(instances_on(&made["critical_paths"][0]), chain);
    assert_eq!(instances_on(&made["critical_paths"][1]), chain);
    for (call, count) in [("create", 3), ("provision", 1), ("schemas", 2)] {
        assert_eq!(made["calls"][call]["count"], count, "{call}");
    }
    let phases = made["phases"].as_object().unwrap();
    for phase in ["configuration", "state", "providers", "plan", "rules", "apply", "save"] {
        assert!(phases.contains_key(phase), "{phase}");
    }
    let sum: f64 = phases.values().map(|it| it.as_f64().unwrap()).sum();
    assert!((sum - made["seconds"].as_f64().unwrap()).abs() < 1e-4);

    let refreshed = timings(&sandbox.ok("refresh -json -timings").out);
    assert_eq!(refreshed["calls"]["refresh"]["count"], 3);
    let removed = timings(&sandbox.ok("destroy -auto-approve -json -timings").out);
    chain.reverse();
    assert_eq!(instances_on(&removed["critical_paths"][1]), chain);
    assert_eq!(removed["calls"]["delete"]["count"], 3);
}

#[test]
fn the_standard_output_stays_as_it_is() {
    let sandbox = Sandbox::applied(SIMPLE);
    for line in ["plan -var=word=planted", "drift", "validate", "drift -json", "validate -json"] {
        let (plain, timed) = (sandbox.ok(line), sandbox.ok(&format!("{line} -timings")));
        assert_eq!((plain.out, &*plain.err), (timed.out, ""));
        assert!(timed.err.contains("Timings: ") && !timed.err.contains("planted"), "{line}");
        if line.ends_with("-json") {
            assert_eq!(timings(&timed.err)["format_version"], "1.0");
        }
    }
}

#[test]
fn a_run_that_fails_or_is_interrupted_is_reported_too() {
    Sandbox::new("resource {").fails("plan -timings", &["Timings: ", "Error: "]);
    let sandbox = Sandbox::initialized(SLOW);
    let mut apply = sandbox.trueup("apply -auto-approve -json -timings").started();
    let Ran { out, .. } = apply.until("slow: Creating").signal(SIGINT).wait().exits(1);
    let path = &timings(&out)["critical_paths"][1];
    assert_eq!(instances_on(path), ["terraform_data.first", "time_sleep.slow"]);
}

#[test]
fn the_wait_for_a_lock_is_told_from_the_reading_of_the_state() {
    let sandbox = Sandbox::new(SIMPLE);
    let waits = |ran: Ran| timings(&ran.out)["waits"].clone();
    assert!(waits(sandbox.ok(&format!("{APPLY} -json -timings")))["lock"].is_null());
    let mut holder = sandbox.trueup("apply -var=word=two").started();
    holder.until("Only 'yes'");
    let refused = sandbox.run("plan -json -timings -lock-timeout=300ms").exits(1);
    assert_eq!(waits(refused)["lock"]["count"], 1);
    let mut patient = sandbox.trueup("plan -timings -lock-timeout=1h").started();
    patient.until("Acquiring state lock").signal(SIGINT).wait().fails(&["Timings: "]);
}
