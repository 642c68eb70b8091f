//! Side by side with the real OpenTofu, which sees only mirrors on disk.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::*;

fn tools() -> PathBuf {
    std::env::var_os("TRUEUP_TOOLS").expect("TRUEUP_TOOLS must name the installed tools").into()
}

impl Fixture {
    fn tofu(&self, needs: Needs, arguments: &[&str]) {
        let lines = needs.iter().enumerate().map(|(index, (source, constraint))| {
            let version = if constraint.is_empty() {
                "".into()
            } else {
                format!(", version = {constraint:?}")
            };
            format!("p{index} = {{ source = {source:?}{version} }}\n")
        });
        let lines: String = lines.collect();
        self.write("work/main.tf", format!("terraform {{\nrequired_providers {{\n{lines}}}\n}}\n"));
        let mut command = Command::new(tools().join("env/bin/tofu"));
        command.args(arguments).current_dir(self.path("work"));
        let output = command.env_clear().envs(&self.environment.variables).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Both engines start from the present lock file, and must leave the same one.
    #[track_caller]
    fn init_both(&self, needs: Needs) -> LockChange {
        let before = fs::read_to_string(self.lock_path()).unwrap_or_default();
        self.tofu(needs, if self.options.upgrade { &["init", "-upgrade"] } else { &["init"] });
        let theirs = self.lock();
        self.resolve(needs).unwrap();
        self.remove("work/.terraform");
        self.set_lock(&before);
        let change = self.init(needs).unwrap();
        assert_eq!(self.lock(), theirs);
        change
    }
}

#[test]
fn each_engine_runs_real_providers_after_the_others_init() {
    let fixture = Fixture::new();
    fixture
        .use_methods(&format!("filesystem_mirror {{ path = {:?} }}", tools().join("env/plugins")));
    let needs: Needs = &[
        ("registry.terraform.io/hashicorp/null", "< 4, >= 3"),
        ("hashicorp/random", ""),
        ("terraform.io/builtin/terraform", ""),
    ];
    assert_eq!(fixture.init_both(needs), LockChange::Created);
    fixture.tofu(needs, &["plan"]);
}

#[test]
fn the_lock_file_changes_as_in_opentofu() {
    let mut fixture = Fixture::new();
    for version in ["1.2.0", "1.10.0", "2.0.0", "3.0.0-rc1"] {
        fixture.unpacked("mirror", TOFU_TOY, version);
    }
    fixture.unpacked("mirror", "example.com/acme/toy", "0.1.0");
    fixture.unpacked("mirror", "example.com/acme-labs/toy", "0.1.0");
    let others = [("example.com/acme/toy", ""), ("example.com/acme-labs/toy", "0.1")];
    assert_eq!(
        fixture.init_both(&[("acme/toy", "~> 1.2"), others[0], others[1]]),
        LockChange::Created
    );
    assert!(fixture.lock().contains("\"1.10.0\""));
    assert_eq!(fixture.init_both(&[("acme/toy", ">= 1"), others[0]]), LockChange::Updated);
    assert_eq!(fixture.init_both(&[("acme/toy", ">= 1.1"), others[0]]), LockChange::Unchanged);
    fixture.options.upgrade = true;
    fixture.init_both(TOY);
    assert!(fixture.lock().contains("\"2.0.0\""));
    fixture.init_both(&[("acme/toy", "3.0.0-rc1")]);
    assert!(fixture.lock().contains("\"3.0.0-rc1\""));
}

#[test]
fn a_zip_is_unpacked_and_hashed_as_in_opentofu() {
    let fixture = Fixture::new();
    let zip = fixture.zipped("1.0.0", &["docs/a", "docs.txt", "LICENSE", BINARY]);
    fixture.init_both(TOY);
    let binary = &fixture.resolve(TOY).unwrap()[0].path;
    assert_ne!(binary.metadata().unwrap().permissions().mode() & 0o100, 0);

    fixture.remove("work/.terraform");
    fixture.lock_hash(&crate::hash::of_zip(&std::fs::File::open(zip).unwrap()).unwrap());
    assert_eq!(fixture.init_both(TOY), LockChange::Updated);
    assert!(fixture.lock().contains("\"h1:") && fixture.lock().contains("\"zh:"));
}

#[test]
fn a_folder_passes_a_lock_that_knows_only_zips() {
    let fixture = Fixture::new();
    fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    fixture.lock_hash("zh:00");
    assert_eq!(fixture.init_both(TOY), LockChange::Updated);
}

#[test]
fn the_plugin_cache_is_shared_with_opentofu_and_outlives_the_mirror() {
    let mut fixture = Fixture::new();
    fixture.set("TF_PLUGIN_CACHE_DIR", "shared");
    fixture.zipped("1.0.0", &[BINARY]);
    fixture.init(TOY).unwrap();
    fixture.init_both(TOY);
    fixture.remove("mirror");
    fixture.remove("work/.terraform");
    assert_eq!(fixture.init(TOY), Ok(LockChange::Unchanged));
    let binary = fixture.resolve(TOY).unwrap()[0].path.canonicalize().unwrap();
    assert!(binary.starts_with(fixture.path("shared").canonicalize().unwrap()));
}

#[test]
fn a_provider_locked_under_both_hosts_keeps_both_entries() {
    let fixture = Fixture::new();
    fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    fixture.unpacked("mirror", TERRAFORM_TOY, "2.0.0");
    fixture.tofu(&[(TOFU_TOY, ""), (TERRAFORM_TOY, "")], &["init"]);
    fixture.remove("work/.terraform");
    assert_eq!(fixture.init(TOY), Ok(LockChange::Unchanged));
    for (source, version) in [(TOFU_TOY, "1.0.0"), (TERRAFORM_TOY, "2.0.0")] {
        assert!(first_line(&fixture.resolve(&[(source, "")]).unwrap()[0].path).ends_with(version));
    }
}
