//! The language of Terraform 1.12 to 1.16 and OpenTofu 1.12. What Terraform 1.15 has is compared
//! with it, and the rest is asserted as the later releases document it.

mod data_store;
mod guards;
mod imports;
mod refusals;
mod values;

use serde_json::Value;

use crate::sandbox::{Ran, Runnable, STATE, Sandbox, tools};
use crate::twins::document;

fn terraform(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.command(tools().join("env/bin/terraform"), line).env("TF_CLI_ARGS", "-no-color").ran()
}

/// Saves a plan as `p`, and returns its JSON.
#[track_caller]
fn plan(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.ok(&format!("plan -out=p {flags}"));
    sandbox.ok("show -json p").json()
}

/// Each change as `ADDRESS ACTIONS [REASON]`, without the resource type.
#[track_caller]
fn changes(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let line = |it: &Value| {
        let actions = it["change"]["actions"].as_array().unwrap().iter();
        let words = [&it["address"], &it["deposed"]].into_iter().chain(actions);
        let words = words.chain([&it["action_reason"]]).filter_map(Value::as_str);
        words.collect::<Vec<_>>().join(" ").replace("terraform_data.", "")
    };
    let plan = plan(sandbox, flags);
    let all = plan["resource_changes"].as_array().into_iter().flatten().map(line);
    all.filter(|it| !it.ends_with("no-op")).collect()
}

/// The first object of the first resource in the state.
fn first_object(sandbox: &Sandbox) -> Value {
    document(sandbox, STATE)["resources"][0]["instances"][0].take()
}
