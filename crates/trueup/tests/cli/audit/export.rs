//! `check -pulumi-export`, in a folder with no project, provider or passphrase.

use serde_json::{Value, json};

use super::listed;
use crate::sandbox::Sandbox;

const ROLE: &str = "aws:iam/role:Role::role";
const POLICY: &str = "aws:iam/rolePolicy:RolePolicy";
const FUNCTION: &str = "aws:lambda/function:Function";
const ROLE_ARN: &str = "arn:aws:iam::123456789012:role/role-1a2b";

fn urn(rest: &str) -> String {
    format!("urn:pulumi:dev::app::{rest}")
}

fn resource(rest: &str, inputs: Value, needs: &[&str]) -> Value {
    let dependencies: Vec<String> = needs.iter().map(|it| urn(it)).collect();
    json!({ "urn": urn(rest), "custom": true, "id": rest, "inputs": inputs, "dependencies": dependencies })
}

fn secret(form: &str, text: &str) -> Value {
    json!({ "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", form: text })
}

#[test]
fn a_stack_export_gets_the_ordering_audit() {
    let [policy, late] = ["policy", "late"].map(|name| format!("{POLICY}::{name}"));
    let [racy, careful] = ["racy", "careful"].map(|name| format!("{FUNCTION}::{name}"));
    let function = |name| json!({ "name": name, "role": ROLE_ARN });
    let mut mapping = resource(
        "aws:lambda/eventSourceMapping:EventSourceMapping::mapping",
        json!({ "functionName": "careful-1" }),
        &[&careful],
    );
    mapping["sourcePosition"] = "project:///src/index.ts#12,5".into();
    let resources = [
        resource(ROLE, json!({ "name": "role-1a2b" }), &[]),
        resource(
            &policy,
            json!({ "role": secret("plaintext", "\"role-1a2b\""), "policy": secret("ciphertext", "hunter2") }),
            &[ROLE],
        ),
        resource(&racy, function("racy-1"), &[ROLE]),
        resource(&careful, function("careful-1"), &[ROLE, &policy]),
        resource(&late, json!({ "role": "role-1a2b", "policy": "{}" }), &[&racy]),
        mapping,
        resource("aws:sqs/queue:Queue::tagged", json!({ "tags": { "role": ROLE_ARN } }), &[]),
        resource("acme:index:Thing::thing", json!({}), &[]),
    ];
    let sandbox = Sandbox::empty();
    sandbox.write(
        "stack.json",
        format!("{:#}", json!({ "version": 3, "deployment": { "resources": resources } })),
    );
    let report =
        sandbox.run("check -json -pulumi-export stack.json").exits(2).omits("hunter2").json();
    let short = |line: &String| {
        Vec::from_iter(line.split(' ').filter_map(|it| it.rsplit("::").next())).join(" ")
    };
    let expected = [
        "warning mapping < late manual",
        "warning careful < late manual",
        "warning racy < late cycle",
        "warning racy < policy manual",
    ];
    assert_eq!(Vec::from_iter(listed(&report).iter().map(short)), expected);
    sandbox.run("check -pulumi-export stack.json").says(&[
        "src/index.ts:12: warning",
        "Add RolePolicy \"policy\" to the dependsOn option of Function \"racy\".",
        "does not know these types: acme:index:Thing",
    ]);
    sandbox.write("stack.json", "{");
    sandbox.fails("check -pulumi-export stack.json", &["not JSON", "pulumi stack export"]);
    sandbox.write("Pulumi.yaml", "name: app\nruntime: nodejs\n");
    sandbox.fails("check", &["trueup check -pulumi-export stack.json"]);
}

/// A component with a policy, a policy under that one, and a library's function that waits for them.
fn components() -> Value {
    let [grants, library] = ["acme:index:Grants::grants", "acme:index:Worker::worker"];
    let [direct, nested, apart] = ["direct", "nested", "apart"].map(|it| format!("{POLICY}::{it}"));
    let policy = |name: &str| resource(name, json!({ "role": "role-1a2b", "policy": "{}" }), &[]);
    let with = |mut resource: Value, more: Value| {
        resource.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        resource
    };
    let stack = urn("pulumi:pulumi:Stack::app-dev");
    json!({ "resources": [
        { "urn": stack },
        { "urn": urn(grants), "parent": stack },
        with(policy(&direct), json!({ "parent": urn(grants) })),
        with(policy(&nested), json!({ "parent": urn(&direct) })),
        policy(&apart),
        policy(&format!("{POLICY}::forgotten")),
        with(policy(&format!("{POLICY}::read")), json!({ "external": true })),
        with(policy(&format!("{POLICY}::replaced")), json!({ "delete": true })),
        { "urn": urn(library), "parent": stack, "sourcePosition": "project:///index.ts#7,1" },
        with(resource(&format!("{FUNCTION}::f"), json!({ "role": ROLE_ARN }), &[grants]), json!({
            "parent": urn(library),
            "propertyDependencies": { "description": [urn(&apart)], "role": null },
            "sourcePosition": "project:///node_modules/acme/worker.js#90,3",
        })),
    ] })
}

#[test]
fn components_are_awaited_as_pulumi_does_in_every_form_of_the_file() {
    let export = format!("{:#}", json!({ "version": 3, "deployment": components() }));
    let marked = format!("\u{feff}{}", export.replace('\n', "\r\n"));
    let wide = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    let checkpoint = json!({ "version": 3, "checkpoint": { "latest": components() } }).to_string();
    let (little, big) = (wide(u16::to_le_bytes), wide(u16::to_be_bytes));
    let sandbox = Sandbox::empty();
    for file in [export.as_bytes(), marked.as_bytes(), &little, &big, checkpoint.as_bytes()] {
        sandbox.write("stack.json", file);
        sandbox.run("check -pulumi-export stack.json").exits(2).says(&[
            "index.ts:7: warning",
            "Add RolePolicy \"forgotten\"",
            "The library behind Worker \"worker\" declares Function \"f\"",
            "Found 1 warning.",
        ]);
    }
}

#[test]
fn another_tools_state_is_not_an_empty_stack() {
    let sandbox = Sandbox::new("");
    sandbox.write("terraform.tfstate", r#"{"version": 4, "serial": 1, "resources": []}"#);
    sandbox.fails("check -pulumi-export terraform.tfstate", &["not a stack export"]);
}
