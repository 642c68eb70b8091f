//! The tree of calls: local and installed modules, their limits, and their providers.

use serde_json::json;
use trueup_config::{Config, Loader, MAX_MODULE_DEPTH, ProviderKey, RootValues, Snapshot};
use trueup_diagnostic::{Diagnostics, Sources};

use crate::support::Project;

fn dirs(config: &Config) -> Vec<&str> {
    config.modules.iter().map(|node| &*node.module.dir).collect()
}

fn call(name: &str, source: &str) -> String {
    format!("module \"{name}\" {{ source = \"{source}\" }}\n")
}

fn load(snapshot: Snapshot) -> Result<Config, Diagnostics> {
    let mut problems = Diagnostics::new();
    let mut loader = Loader::new(snapshot, &Sources::default());
    loader.load(&RootValues::default(), "default", &mut problems).ok_or(problems)
}

/// A call with these arguments, and a manifest that records its module at version 5.2.0.
fn installed(source: &str, version: Option<&str>, recorded: &str) -> Project {
    let record = json!({ "Key": "m", "Source": recorded, "Version": "5.2.0", "Dir": ".terraform/modules/m" });
    let main = json!({ "module": { "m": { "source": source, "version": version } } });
    Project::new(&[
        ("main.tf.json", main.to_string()),
        (".terraform/modules/modules.json", json!({ "Modules": [record] }).to_string()),
        (".terraform/modules/m/main.tf", String::new()),
    ])
}

#[test]
fn what_opentofu_installed_loads_and_outlives_the_files() {
    let package =
        Project::new(&[("main.tf", call("i", "./inner")), ("inner/main.tf", String::new())]);
    let package_dir = package.path().to_str().unwrap();
    let mut project =
        Project::new(&[("main.tf", call("l", "./l")), ("l/main.tf", call("m", package_dir))]);
    assert_eq!(project.load().summaries(), ["Module not installed"]);
    project.environment.push(("TF_DATA_DIR".into(), "data".into()));
    project.tofu(&["get"]);
    let loaded = project.load();
    let expected =
        [".", "l", "data/modules/l.m", &format!("{package_dir}/inner")].map(String::from);
    assert_eq!(dirs(loaded.config()), expected);

    let saved = serde_json::to_string(&loaded.snapshot).unwrap();
    drop((project, package));
    assert_eq!(dirs(&load(serde_json::from_str(&saved).unwrap()).unwrap()), expected);
}

#[test]
fn a_shorthand_matches_the_address_that_init_records() {
    for (source, recorded) in [
        ("acme/vpc/aws", "registry.opentofu.org/acme/vpc/aws"),
        ("acme/vpc/aws//modules/a/", "registry.terraform.io/acme/vpc/aws//modules/a"),
        ("Example.com/acme/vpc/aws", "example.com/acme/vpc/aws"),
        ("github.com/acme/vpc?ref=v1", "git::https://github.com/acme/vpc.git?ref=v1"),
        ("github.com/acme/vpc/a//b", "git::https://github.com/acme/vpc.git//a/b"),
        (
            "git@example.com:acme/vpc.git//a?ref=f/x&depth=1",
            "git::ssh://git@example.com/acme/vpc.git//a?depth=1&ref=f%2Fx",
        ),
        ("git::git@example.com:acme/vpc.git", "git::ssh://git@example.com/acme/vpc.git"),
        ("https://example.com/vpc.zip//*", "https://example.com/vpc.zip//*"),
        (
            "b.s3-eu-west-1.amazonaws.com/vpc.zip",
            "s3::https://s3-eu-west-1.amazonaws.com/b/vpc.zip",
        ),
        (
            "www.googleapis.com/storage/v1/b/vpc.zip",
            "gcs::https://www.googleapis.com/storage/v1/b/vpc.zip",
        ),
    ] {
        let loaded = installed(source, None, recorded).load();
        assert_eq!(loaded.summaries(), [""; 0], "{source}");
        assert_eq!(dirs(loaded.config()), [".", ".terraform/modules/m"]);
    }
}

#[test]
fn a_module_that_was_installed_from_elsewhere_is_refused() {
    for (source, recorded) in [
        ("acme/vpc/aws", "example.com/acme/vpc/aws"),
        ("acme/vpc/aws//a", "registry.opentofu.org/acme/vpc/aws"),
        (
            "git::https://u:hunter2@example.com/a.git?ref=v2",
            "git::https://u:hunter2@example.com/a.git?ref=v1",
        ),
        ("acme/vpc/aws", "./vpc"),
    ] {
        let loaded = installed(source, None, recorded).load();
        assert_eq!(loaded.summaries(), ["Module source has changed"]);
        assert!(!loaded.problems[0].detail.contains("hunter2"));
    }
}

#[test]
fn the_installed_version_must_be_admitted() {
    let with = |version| installed("acme/vpc/aws", Some(version), "acme/vpc/aws").load();
    for version in ["5.2.0", "v5.2.0", "~> 5.0", "~> 4", ">= 5, < 6"] {
        assert_eq!(with(version).config().modules[1].version.as_deref(), Some(version));
    }
    assert_eq!(with("~> 5.1.0").summaries(), ["Module version requirements have changed"]);
}

#[test]
fn a_corrupt_manifest_matters_only_to_remote_modules() {
    let project = Project::new(&[("m/main.tf", ""), (".terraform/modules/modules.json", "{")]);
    project.write("main.tf", call("m", "./m"));
    assert_eq!(dirs(project.load().config()), [".", "m"]);
    project.write("main.tf", call("m", "acme/vpc/aws"));
    assert_eq!(project.load().summaries(), ["Failed to read the module manifest"]);
}

#[test]
fn a_source_starts_from_where_a_link_leads() {
    let project = Project::new(&[
        ("main.tf", call("m", "./link")),
        ("deep/m/main.tf", call("n", "../n")),
        ("deep/n/main.tf", String::new()),
    ]);
    std::os::unix::fs::symlink("deep/m", project.path().join("link")).unwrap();
    assert_eq!(dirs(project.load().config()), [".", "deep/m", "deep/n"]);
}

#[test]
fn a_source_may_come_from_the_caller() {
    let config = load(Snapshot::of_files([
        ("main.tf", "module \"m\" {\nsource = \"./m\"\nv = \"n\"\nw = a.b.id\n}"),
        (
            "m/main.tf",
            "variable \"v\" {}\nvariable \"w\" {}\nmodule \"n\" { source = \"../${var.v}\" }",
        ),
        ("n/main.tf", ""),
    ]));
    assert_eq!(dirs(&config.unwrap()), [".", "m", "n"]);
}

#[test]
fn endless_trees_are_refused() {
    let refusal = |files: Vec<(String, String)>| {
        load(Snapshot::of_files(files)).unwrap_err()[0].summary.clone()
    };
    let chain = |length: usize, names: &[&str]| {
        let links = (0..length).map(|at| {
            let calls = names.iter().map(|name| call(name, &format!("../{}", at + 1)));
            (format!("{at}/main.tf"), calls.collect())
        });
        let ends =
            [("main.tf".into(), call("m", "./0")), (format!("{length}/main.tf"), String::new())];
        links.chain(ends).collect()
    };
    assert_eq!(refusal(vec![("main.tf".into(), call("m", "./"))]), "Module calls itself");
    assert_eq!(refusal(chain(MAX_MODULE_DEPTH, &["a"])), "Too many modules");
    assert_eq!(refusal(chain(6, &["a", "b", "c", "d", "e", "f", "g", "h"])), "Too many modules");
}

#[test]
fn providers_are_inherited_passed_and_keyed() {
    let root = r#"
        provider "null" { alias = "one" }
        provider "null" {
          alias    = "many"
          for_each = { a = 1 }
        }
        resource "null_resource" "keyed" { provider = null.many["a"] }
        module "m" {
          source    = "./m"
          providers = { null = null.one, null.x = null.many["a"] }
        }"#;
    let child = r#"
        terraform {
          required_providers {
            null = { configuration_aliases = [null.x], version = ">= 3" }
          }
        }
        provider "tls" { a = 1 }
        resource "null_resource" "passed" { provider = null.x }
        module "n" { source = "./n" }"#;
    let inner = ["null_resource", "random_id", "tls_key"]
        .map(|it| format!("resource \"{it}\" \"a\" {{}}\n"))
        .concat();
    let config = load(Snapshot::of_files([
        ("main.tf", root),
        ("m/main.tf", child),
        ("m/n/main.tf", &inner),
    ]))
    .unwrap();
    let mut found = Vec::new();
    for node in &config.modules {
        for resource in node.module.resources.values() {
            let resolved = config.resolve_provider(node.id, &resource.provider).unwrap();
            let key = match resolved.key {
                None => "",
                Some(ProviderKey::OfResource(_)) => " by resource",
                Some(ProviderKey::OfCall { .. }) => " by call",
            };
            found.push(
                format!("{}{key}", resolved.address)
                    .replace("registry.opentofu.org/hashicorp/", ""),
            );
        }
    }
    let expected = [
        r#"provider["null"].many by resource"#,
        r#"provider["null"].many by call"#,
        r#"provider["null"].one"#,
        r#"provider["random"]"#,
        r#"module.m.provider["tls"]"#,
    ];
    assert_eq!(found, expected);
    let required = config
        .requirements
        .iter()
        .map(|(source, it)| format!("{} {}", source.name, it.constraints));
    assert_eq!(Vec::from_iter(required), ["null >= 3.0.0", "random ", "tls "]);
}
