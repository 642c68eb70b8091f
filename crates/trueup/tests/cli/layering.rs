//! Dependencies between crates go one way, and general code knows no cloud.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// The core's crates. Each may use only those before it.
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

/// The folders under `crates` whose code must serve any cloud.
const CLOUD_NEUTRAL: [&str; 7] = [
    "core",
    "rules/matcher",
    "rules/audit",
    "providers/plugin",
    "terraform/eval",
    "app/report",
    "app/workflow",
];
/// Words that belong to one cloud.
const CLOUD_WORDS: [&str; 9] =
    ["aws", "amazonaws", "arn", "iam", "lambda", "azure", "azurerm", "gcp", "googleapis"];

/// The names of the packages that each package needs to build. Its tests may use more.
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

#[test]
fn a_clouds_rules_are_reached_only_through_the_list_of_built_in_rules() {
    let graph = dependencies();
    let users = graph.iter().filter(|(_, used)| used.contains("trueup-aws-rules"));
    assert_eq!(Vec::from_iter(users.map(|(name, _)| name)), ["trueup-builtin-rules"]);
    for name in ["trueup-matcher", "trueup-plugin", "trueup-eval", "trueup-report"] {
        let clouds = reached(&graph, name).into_iter().filter(|it| cloud_word(it).is_some());
        assert_eq!(Vec::from_iter(clouds), [""; 0], "{name}");
    }
}

/// The first word of `code` that belongs to a cloud. Words end at `_` and before a capital.
fn cloud_word(code: &str) -> Option<String> {
    let mut spaced = String::new();
    for (before, it) in " ".chars().chain(code.chars()).zip(code.chars()) {
        spaced.extend((before.is_lowercase() && it.is_uppercase()).then_some(' '));
        spaced.push(it.to_ascii_lowercase());
    }
    let mut words = spaced.split(|it: char| !it.is_ascii_alphabetic());
    words.find(|word| CLOUD_WORDS.contains(word)).map(Into::into)
}

/// The Rust files under `folder` that are not tests.
fn product_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_test =
        |path: &PathBuf| ["tests", "testkit"].iter().any(|it| path.file_stem().unwrap() == *it);
    let within = |path: PathBuf| if path.is_dir() { product_files(&path) } else { vec![path] };
    let files = paths.filter(|path| !is_test(path)).flat_map(within);
    files.filter(|path| path.extension().is_some_and(|it| it == "rs")).collect()
}

/// Each line under a folder of `crates` that names a cloud. Comments may give examples.
fn lines_naming_a_cloud(folder: &str) -> Vec<String> {
    let mut found = Vec::new();
    for file in product_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder)) {
        let text = fs::read_to_string(&file).unwrap();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code = product.lines().filter(|line| !line.trim_start().starts_with("//"));
        // Any module's source may have this parameter, and every message must know it is no secret.
        let naming = code.filter(|line| cloud_word(&line.replace("\"aws_profile\"", "")).is_some());
        found.extend(naming.map(|line| format!("{}: {line}", file.display())));
    }
    found
}

#[test]
fn the_matcher_and_other_general_code_name_no_cloud() {
    for folder in CLOUD_NEUTRAL {
        assert_eq!(lines_naming_a_cloud(folder), [""; 0]);
    }
    assert!(!lines_naming_a_cloud("rules/aws-rules").is_empty());
    assert_eq!(cloud_word("fn warn(role: RoleArn)").as_deref(), Some("arn"));
}
