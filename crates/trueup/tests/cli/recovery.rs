//! What the next command does about the calls that a run left in flight.

use std::sync::{Arc, Mutex};

use libc::{SIGINT, SIGKILL};
use serde_json::json;

use crate::interrupts::{SLOW, in_flight};
use crate::sandbox::{APPLY, Runnable, STATE, Sandbox};
use crate::server::Server;

const MAP: &str = "kubernetes_config_map_v1.m";
const FRESH: &str = "app-${random_id.suffix.hex}";

/// A cluster with room for one config map, whose first create was carried out but never answered.
struct Cluster {
    sandbox: Sandbox,
    stored: Arc<Mutex<Option<String>>>,
}

impl Cluster {
    fn after_a_kill(name: &str, before: Option<&str>) -> Self {
        let stored = Arc::<Mutex<Option<String>>>::default();
        let (held, mut has_hung) = (stored.clone(), false);
        let server = Server::start(move |line, body| {
            let refusal = |code: u16, reason: &str| {
                let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": reason});
                Some((code, status.to_string()))
            };
            match (&mut *held.lock().unwrap(), line.starts_with("POST")) {
                (Some(object), false) => Some((200, object.clone())),
                (Some(_), true) => refusal(409, "AlreadyExists"),
                (None, false) => refusal(404, "NotFound"),
                (vacant, true) => {
                    let body = config_map(&body);
                    *vacant = Some(body.clone());
                    std::mem::replace(&mut has_hung, true).then_some((201, body))
                }
            }
        });
        let url = &server.url;
        let sandbox = Sandbox::initialized(&format!(
            r#"provider "kubernetes" {{ host = "{url}" }}
            resource "random_id" "suffix" {{ byte_length = 4 }}
            resource "kubernetes_config_map_v1" "m" {{
              metadata {{ name = "{name}" }}
            }}"#
        ));
        before.map(|line| sandbox.ok(line));
        let mut apply = sandbox.trueup(APPLY).started();
        server.await_requests(1);
        apply.signal(SIGKILL).wait();
        Self { sandbox, stored }
    }
}

/// The request is in protobuf, where the name is followed by a control character.
fn config_map(request: &str) -> String {
    let name = request[request.find("app").unwrap()..].split(char::is_control).next();
    let metadata = json!({"name": name, "namespace": "default"});
    json!({"kind": "ConfigMap", "apiVersion": "v1", "metadata": metadata}).to_string()
}

#[test]
fn an_object_named_by_the_same_run_is_adopted_and_the_plan_shows_it() {
    let Cluster { sandbox, .. } = Cluster::after_a_kill(FRESH, None);
    sandbox.ok("plan -rules=off").says(&["1 to add", "orphan"]).omits("imported");
    let words = ["will be imported", "1 to import, 0 to add", "random_id.suffix generated"];
    sandbox.ok("plan -out=p").says(&words).omits("orphan");
    sandbox.ok("apply p").says(&["1 imported, 0 added"]);
    sandbox.ok("plan -detailed-exitcode").omits("Interrupted");
}

#[test]
fn an_object_that_never_came_to_be_is_created() {
    let Cluster { sandbox, stored } = Cluster::after_a_kill(FRESH, None);
    stored.lock().unwrap().take();
    sandbox.ok(APPLY).says(&["orphan", "1 added"]);
    sandbox.ok("plan -detailed-exitcode").omits("Interrupted");
}

#[test]
fn a_name_from_an_earlier_run_is_no_proof() {
    let before = "apply -auto-approve -target=random_id.suffix";
    let Cluster { sandbox, .. } = Cluster::after_a_kill(FRESH, Some(before));
    sandbox.ok("plan").says(&["1 to add", "orphan"]).omits("to import");
}

#[test]
fn a_possible_orphan_is_named_until_it_is_imported() {
    let Cluster { sandbox, .. } = Cluster::after_a_kill("app", None);
    let import = format!("import {MAP} default/app");
    sandbox.ok("state list").complains(&["Changes in flight", MAP]);
    sandbox.ok("refresh");
    sandbox.ok("apply -auto-approve -target=random_id.suffix");
    sandbox.fails(APPLY, &["AlreadyExists"]).says(&[&import]);
    sandbox.ok("plan").says(&[&format!("trueup {import}")]).omits("to import");
    sandbox.ok(&import).omits("orphan");
    sandbox.ok("plan -detailed-exitcode").omits("Interrupted");
}

#[test]
fn a_create_that_a_signal_cut_short_may_have_left_an_orphan_too() {
    let sandbox = Sandbox::initialized(SLOW);
    in_flight(&sandbox).0.signal(SIGINT).wait().exits(1);
    sandbox.ok("plan").says(&["orphan", "trueup import time_sleep.slow ID"]);
    sandbox.write("main.tf", "");
    sandbox.ok(APPLY).says(&["orphan"]);
    sandbox.ok("plan").omits("orphan");
}

#[test]
fn only_a_refresh_settles_an_interrupted_delete() {
    let sandbox = Sandbox::applied(r#"resource "time_sleep" "a" { destroy_duration = "10m" }"#);
    let mut destroy = sandbox.trueup("destroy -auto-approve").started();
    crate::sandbox::eventually("the intent", || sandbox.read(STATE).contains("in_flight"));
    destroy.signal(SIGKILL).wait();
    sandbox.ok("apply -refresh=false").says(&["was being destroyed", "not read again"]);
    sandbox.ok("apply").says(&["was being destroyed", "It was read again"]);
    sandbox.ok("plan").omits("Interrupted");
}
