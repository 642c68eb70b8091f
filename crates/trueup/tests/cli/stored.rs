//! Files as a release wrote them, which every later release must open. Never record these again.
//!
//! The pieces of a journal need a backend, so tests/acceptance/team/tests/test_journal.py opens them.

use crate::sandbox::{APPLY, STATE, Sandbox};

#[test]
fn a_saved_plan_of_format_1_applies() {
    let sandbox = Sandbox::empty();
    sandbox.write("saved", include_bytes!("stored/format-1/saved.plan"));
    sandbox.ok("show saved").says(&["(sensitive value)", "Plan: 2 to add"]);
    sandbox.ok("apply saved").says(&["2 added", "size = 1.5"]);
}

#[test]
fn a_saved_plan_of_format_2_applies_and_keeps_its_postponed_replacement() {
    let sandbox = Sandbox::new(include_str!("stored/format-2/main.tf"));
    sandbox.write(STATE, include_bytes!("stored/format-2/state"));
    sandbox.write("saved", include_bytes!("stored/format-2/saved.plan"));
    sandbox.run("apply saved").exits(2).says(&["Work is left"]);
    sandbox.ok("plan -var=release=2").says(&["terraform_data.user[0] will be replaced"]);
}

#[test]
fn a_journal_and_settings_of_format_1_are_read() {
    let sandbox = Sandbox::new(include_str!("stored/format-1/main.tf"));
    sandbox.write("trueup.toml", include_bytes!("stored/format-1/trueup.toml"));
    sandbox.write(STATE, "");
    sandbox.write("terraform.tfstate.journal", include_bytes!("stored/format-1/journal"));
    sandbox.ok(APPLY).says(&["second[\"a\"] is tainted", "1 added, 0 changed, 1 destroyed"]);
    sandbox.ok("rules aws.routes").says(&["off in trueup.toml"]);
}

#[test]
fn an_encrypted_plan_of_format_1_applies() {
    let sandbox = Sandbox::new(include_str!("stored/encrypted/main.tf"));
    sandbox.write("saved", include_bytes!("stored/encrypted/saved.plan"));
    sandbox.ok("apply saved").says(&["2 added", "size = 1.5"]);
}

#[test]
fn a_journal_of_format_2_is_read() {
    let sandbox = Sandbox::new(include_str!("stored/encrypted/main.tf"));
    sandbox.write(STATE, "");
    sandbox.write("terraform.tfstate.journal", include_bytes!("stored/encrypted/journal"));
    sandbox.ok(APPLY).says(&["second[\"a\"] is tainted", "1 added, 0 changed, 1 destroyed"]);
}
