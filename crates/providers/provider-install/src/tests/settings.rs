use super::*;

fn mirror_named(name: &str) -> String {
    format!("provider_installation {{ filesystem_mirror {{ path = \"../{name}\" }} }}")
}

#[test]
fn configuration_files_and_flags_have_their_precedence() {
    let mut fixture = Fixture::new();
    fixture.remove(".tofurc");
    fixture.set("XDG_CONFIG_HOME", "xdg");
    let files = ["xdg/opentofu/tofurc", ".terraformrc", ".tofurc", "named"];
    for (file, mirror) in files.into_iter().zip(["a", "b", "c", "d"]) {
        fixture.unpacked(mirror, TOFU_TOY, "1.0.0");
        fixture.write(file, mirror_named(mirror));
        if file == "named" {
            fixture.set("TF_CLI_CONFIG_FILE", file);
        }
        assert!(fixture.selects(TOY).starts_with(mirror), "{file}");
    }
    fixture.options.plugin_dirs = vec!["absent".into(), "../a".into()];
    assert!(fixture.selects(TOY).starts_with('a'));
}

#[test]
fn implied_mirrors_serve_without_any_configuration() {
    for mirror in ["work/terraform.d/plugins", ".terraform.d/plugins", "data/opentofu/plugins"] {
        let mut fixture = Fixture::new();
        fixture.set("XDG_DATA_HOME", "data");
        // This leaves the registry without a service, so that it is never asked.
        fixture.write(".tofurc", r#"host "registry.opentofu.org" { services = {} }"#);
        assert_refused(fixture.init(TOY), "does not offer the service providers.v1");
        fixture.unpacked(mirror, TOFU_TOY, "1.0.0");
        assert!(fixture.selects(TOY).starts_with(mirror));
    }
}

#[test]
fn patterns_decide_which_mirror_serves() {
    let fixture = Fixture::new();
    fixture.unpacked("a", TOFU_TOY, "2.0.0");
    fixture.unpacked("b", TOFU_TOY, "1.0.0");
    for (patterns, expected) in [
        ("", 'a'),
        (r#"include = ["Acme/*"]"#, 'a'),
        (r#"include = ["example.com/*/*", "acme/other",]"#, 'b'),
        (r#"include = ["*/*/*"], exclude = ["acme/toy"]"#, 'b'),
        (r#"exclude = ["registry.opentofu.org/*/*"]"#, 'b'),
    ] {
        let second = r#"filesystem_mirror { path = "../b" }"#;
        fixture
            .use_methods(&format!("filesystem_mirror {{ path = \"../a\" {patterns} }}\n{second}"));
        assert!(fixture.selects(TOY).starts_with(expected), "{patterns}");
    }
}

#[test]
fn files_are_read_as_people_write_them() {
    let fixture = Fixture::new();
    fixture.remove(".tofurc");
    fixture.zipped("1.0.0", &[BINARY]);
    let json = r#"{"provider_installation": [{"filesystem_mirror": [{"path": "../mirror"}]}]}"#;
    fixture.write(".terraform.d/mirror.tfrc.json", json);
    fixture.write(
        ".terraformrc",
        "\u{feff}# a\r\ndisable_checkpoint = true // b\r\ncredentials \"example.com\" {\r\n\
         token = <<T\r\n}\r\nT\r\n}\r\n/* c */ plugin_cache_dir = \"${HOME}/shared$UNSET\"",
    );
    assert_eq!(fixture.selects(TOY), BINARY);
    assert!(fixture.path("shared").join(TOFU_TOY).is_dir());
}

#[test]
fn a_cached_package_is_taken_on_trust_only_when_that_is_allowed() {
    let mut fixture = Fixture::new();
    fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    fixture.set("TF_PLUGIN_CACHE_DIR", "shared");
    for (setting, expected) in [("true", "shared"), ("false", "mirror")] {
        fixture.unpacked("shared", TOFU_TOY, "1.0.0");
        let opt_in = format!("plugin_cache_may_break_dependency_lock_file = {setting}");
        fixture.write(".tofurc", format!("{opt_in}\n{}", mirror_named("mirror")));
        assert!(fixture.selects(TOY).starts_with(expected), "{setting}");
    }
}

#[test]
fn a_setting_that_cannot_be_honoured_is_named() {
    let fixture = Fixture::new();
    for (text, words) in [
        ("registry_protocols { retry_count = -1 }", "\"retry_count\" must be a whole number"),
        (
            "provider_installation { direct { download_retry_count = [] } }",
            "must be a whole number",
        ),
        ("plugin_cache_may_break_dependency_lock_file = \"yes\"", "must be true or false"),
        ("credentials_helper \"a\" {}\ncredentials_helper \"b\" {}", "only one credentials_helper"),
    ] {
        fixture.write(".tofurc", text);
        assert_refused(fixture.init(TOY), words);
    }
}

#[test]
fn an_oci_mirror_is_refused_by_name() {
    let fixture = Fixture::new();
    fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    let remote = r#"oci_mirror { repository_template = "mirror.invalid/x" }"#;
    fixture.use_methods(remote);
    assert_refused(fixture.init(TOY), "does not support installing providers from an oci_mirror");

    fixture.use_methods(&format!(r#"filesystem_mirror {{ path = "../mirror" }} {remote}"#));
    let (_, warnings) = fixture.init_with_warnings(TOY);
    assert_eq!(warnings[0].summary, "Provider selected without asking every mirror");

    // What is installed and locked needs no source.
    fixture.use_methods(remote);
    assert_eq!(fixture.init(TOY), Ok(LockChange::Unchanged));
}

#[test]
fn a_development_override_needs_no_release() {
    let fixture = Fixture::new();
    fixture.use_methods(r#"dev_overrides { "acme/toy" = "../bin" }"#);
    let (change, warnings) = fixture.init_with_warnings(TOY);
    assert_eq!(change, Some(LockChange::Unchanged));
    assert_eq!(warnings[0].summary, "Provider development overrides are in effect");
    fixture.write("bin/terraform-provider-toybox", "another provider");
    assert_refused(fixture.resolve(TOY), "no file whose name starts with");
    fixture.write(&format!("bin/{BINARY}"), "local build");
    let found = &fixture.resolve(TOY).unwrap()[0];
    assert_eq!((&*first_line(&found.path), &found.hash), ("local build", &None));
}

#[test]
fn a_read_only_lock_file_is_never_written() {
    let mut fixture = Fixture::new();
    fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    fixture.options.readonly_lock = true;
    assert_refused(fixture.init(TOY), "Provider dependency changes detected");
    assert!(!fixture.lock_path().exists());
    fixture.lock_hash("zh:00");
    assert_eq!(fixture.init_with_warnings(TOY).1[0].summary, "Provider lock file not updated");
    assert!(!fixture.lock().contains("h1:"));
    fixture.options.upgrade = true;
    assert_refused(fixture.init(TOY), "conflicts with");
}

#[test]
fn installing_a_folder_onto_itself_keeps_it() {
    let mut fixture = Fixture::new();
    fixture.unpacked("work/.terraform/providers", TOFU_TOY, "1.0.0");
    fixture.options.plugin_dirs = vec![".terraform/providers".into()];
    assert!(fixture.selects(TOY).ends_with("1.0.0"));
    fixture.set("TF_PLUGIN_CACHE_DIR", "shared");
    assert!(fixture.selects(TOY).ends_with("1.0.0"));
}
