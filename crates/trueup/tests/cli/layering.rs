//! Dependencies go one way, and the engine knows no language, wire protocol or cloud.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::Value;

/// Each may use only those before it.
const CORE: [&str; 6] = ["diagnostic", "value", "graph", "model", "provider-contract", "engine"];
/// Words in the names of crates that the core must not reach.
const FOREIGN: [&str; 14] = [
    "hcl",
    "terraform",
    "pulumi",
    "tonic",
    "prost",
    "grpc",
    "grpcio",
    "protobuf",
    "hyper",
    "aws",
    "azure",
    "google",
    "kube",
    "k8s",
];

/// What each package needs to build, by name. Tests may use more.
fn dependencies() -> BTreeMap<String, BTreeSet<String>> {
    let platform = "--filter-platform=host-tuple";
    let mut cargo = Command::new(env!("CARGO"));
    let ran =
        cargo.args(["metadata", "--format-version=1", "--offline", platform]).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let metadata: Value = serde_json::from_slice(&ran.stdout).unwrap();
    let each = |list: &Value| list.as_array().unwrap().clone();
    let packages = each(&metadata["packages"]);
    let name = |id: &Value| {
        packages.iter().find(|it| it["id"] == *id).unwrap()["name"].as_str().unwrap().to_owned()
    };
    let mut graph = BTreeMap::<_, BTreeSet<_>>::new();
    for node in each(&metadata["resolve"]["nodes"]) {
        let is_built = |edge: &Value| each(&edge["dep_kinds"]).iter().any(|it| it["kind"] != "dev");
        let used = each(&node["deps"]).into_iter().filter(is_built).map(|edge| name(&edge["pkg"]));
        graph.entry(name(&node["id"])).or_default().extend(used);
    }
    graph
}

fn reached(graph: &BTreeMap<String, BTreeSet<String>>, from: &str) -> BTreeSet<String> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![from]);
    while let Some(name) = pending.pop() {
        pending.extend(
            graph[name].iter().filter(|it| found.insert((*it).clone())).map(String::as_str),
        );
    }
    found
}

fn is_foreign(name: &str) -> bool {
    name.split(['-', '_']).any(|word| FOREIGN.contains(&word))
}

#[test]
fn the_core_reaches_only_lower_layers_and_nothing_foreign() {
    let graph = dependencies();
    for (level, layer) in CORE.iter().enumerate() {
        for name in reached(&graph, &format!("trueup-{layer}")) {
            let is_above =
                name.strip_prefix("trueup-").is_some_and(|it| !CORE[..level].contains(&it));
            assert!(!is_above && !is_foreign(&name), "trueup-{layer} depends on {name}");
        }
    }
    let of_binary = reached(&graph, "trueup");
    assert!(["trueup-hcl", "prost"].iter().all(|it| of_binary.contains(*it) && is_foreign(it)));
    for name in graph.keys().filter(|name| name.starts_with("trueup-") && of_binary.contains(*name))
    {
        assert!(
            !graph[name].contains("trueup-engine")
                || ["trueup-workflow", "trueup-test-runner"].contains(&&**name),
            "only the application layer runs the engine, not {name}"
        );
    }
}
