//! Release 0.1.0 abridged the dependencies in long chains. These tests rewrite a state and a plan
//! in that way, since samples would take hundreds of kilobytes.

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::sandbox::{APPLY, STATE, Sandbox};

const LINKS: usize = 150;

fn chain() -> Sandbox {
    let link = |at| {
        let input = format!("input = terraform_data.c{}.id", at - 1);
        format!("resource \"terraform_data\" \"c{at}\" {{ {input} }}\n")
    };
    let links: String = (1..LINKS).map(link).collect();
    Sandbox::new(&(links + "resource \"terraform_data\" \"c0\" {}"))
}

fn abridged(json: &str) -> String {
    let list = |links: std::ops::Range<usize>| {
        let mut names: Vec<_> = links.map(|at| format!("\"terraform_data.c{at}\"")).collect();
        names.sort();
        names.join(",")
    };
    (129..LINKS).fold(json.to_owned(), |json, at| {
        let whole = format!("[{}]", list(0..at));
        assert!(json.contains(&whole));
        json.replace(&whole, &format!("[\"data.trueup_chain.continued\",{}]", list(at - 8..at)))
    })
}

fn resources(json: &str) -> Value {
    serde_json::from_str::<Value>(json).unwrap()["resources"].take()
}

#[test]
fn an_abridged_plan_and_state_are_stored_in_full() {
    let sandbox = chain();
    sandbox.ok("plan -out=saved");
    let body = abridged(sandbox.read("saved").split_once('\n').unwrap().1);
    let checksum = hex::encode(Sha256::digest(&body));
    sandbox.write("saved", format!("trueup-plan 2 0.1.0 {checksum}\n{body}"));
    sandbox.ok("apply saved");

    let whole = sandbox.read(STATE);
    sandbox.write("old", abridged(&whole));
    for line in ["apply -auto-approve -refresh=false", "state push -force old"] {
        sandbox.write(STATE, sandbox.read("old"));
        assert_eq!(resources(&sandbox.ok("state pull").out), resources(&whole));
        sandbox.ok(line);
        assert_eq!(resources(&sandbox.read(STATE)), resources(&whole), "{line}");
    }
}

#[test]
fn a_chain_that_lost_its_middle_while_abridged_is_deleted_in_order() {
    let sandbox = chain();
    sandbox.ok(APPLY);
    let mut state: Value = serde_json::from_str(&abridged(&sandbox.read(STATE))).unwrap();
    let is_kept = |it: &Value| (135..147).all(|at| it["name"] != format!("c{at}"));
    state["resources"].as_array_mut().unwrap().retain(is_kept);
    sandbox.write(STATE, state.to_string());
    sandbox.write("main.tf", "");
    let output = sandbox.ok(APPLY).out;
    let deleted = output.lines().filter_map(|line| {
        line.split_once(": Destroying")?.0.strip_prefix("terraform_data.c")?.parse::<usize>().ok()
    });
    assert_eq!(Vec::from_iter(deleted), Vec::from_iter((0..135).chain(147..LINKS).rev()));
}
