use super::*;

#[test]
fn a_tampered_binary_is_caught_though_its_size_and_time_are_kept() {
    let fixture = Fixture::new();
    let binary = fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    fixture.selects(TOY);
    let (lock, modified) = (fixture.lock(), binary.metadata().unwrap().modified().unwrap());
    let mut file = fs::File::options().write(true).open(&binary).unwrap();
    file.write_all(b"X").unwrap();
    file.set_modified(modified).unwrap();
    assert_refused(fixture.resolve(TOY), "does not match any of the checksums");
    assert_refused(fixture.init(TOY), "does not match any of the checksums");
    assert_eq!(fixture.lock(), lock);
}

#[test]
fn init_repairs_an_altered_package_but_takes_no_altered_zip() {
    let fixture = Fixture::new();
    fixture.zipped("1.0.0", &[BINARY]);
    fixture.init(TOY).unwrap();
    let binary = fixture.resolve(TOY).unwrap().remove(0).path;
    fs::write(binary.with_file_name("extra"), "").unwrap();
    assert_refused(fixture.resolve(TOY), "does not match");
    fixture.init(TOY).unwrap();
    fixture.resolve(TOY).unwrap();

    fixture.zipped("1.0.0", &[BINARY, "extra"]);
    fixture.remove("work/.terraform");
    assert_refused(fixture.init(TOY), "does not match");
    fixture.lock_hash("zh:00");
    assert_refused(fixture.init(TOY), "does not match");
    assert!(!binary.exists());
}

#[test]
fn the_hash_cache_is_used_but_may_be_damaged_or_unwritable() {
    let fixture = Fixture::new();
    fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    fixture.init(TOY).unwrap();
    let record =
        fs::read_dir(fixture.path("cache/hashes-v2")).unwrap().next().unwrap().unwrap().path();
    let text = fs::read_to_string(&record).unwrap();
    let (stamp, checksum) = (&text[..text.len() - 129], &text[text.len() - 64..]);
    let other = format!("{stamp}{}", "0".repeat(64));
    let sound = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&other));
    fs::write(&record, format!("{other} {sound}")).unwrap();
    assert_refused(fixture.resolve(TOY), "does not match");

    let stale = format!("9{text}");
    for damaged in [&format!("{other} {checksum}"), &stale, &text[..text.len() - 1], stamp, ""] {
        fs::write(&record, damaged).unwrap();
        fixture.resolve(TOY).unwrap();
        assert_eq!(fs::read_to_string(&record).unwrap(), text);
    }

    fixture.remove("cache");
    fixture.write("cache", "a file, so that nothing can be made inside");
    fixture.resolve(TOY).unwrap();
}

#[test]
fn a_bad_zip_leaves_nothing_behind() {
    let fixture = Fixture::new();
    let outside = fixture.path("escaped");
    for name in ["../../../../../../../../../escaped", "a/../../escaped", outside.to_str().unwrap()]
    {
        fixture.zipped("1.0.0", &[BINARY, name]);
        assert_refused(fixture.init(TOY), "outside the package");
    }
    let zip = fixture.zipped("1.0.0", &["README"]);
    assert_refused(fixture.init(TOY), "no file whose name starts with");
    fs::write(zip, "not a zip").unwrap();
    assert_refused(fixture.init(TOY), ".zip");

    let folder = fixture.path("work/.terraform/providers").join(TOFU_TOY).join("1.0.0");
    assert_eq!(crate::layout::names_in(&folder).unwrap(), [format!("{}.lock", platform())]);
    assert!(!outside.exists() && !fixture.lock_path().exists());
}

#[test]
fn a_corrupt_lock_file_is_located_and_left_alone() {
    let fixture = Fixture::new();
    fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    let entry = |body: &str| format!("provider {TOFU_TOY:?} {{\n{body}\n}}\n");
    let good = entry("version = \"1.0.0\"");
    for (text, words) in [
        (format!("<<<<<<< HEAD\n{good}"), ""),
        (good.repeat(2), "Duplicate provider lock"),
        (good.replace(TOFU_TOY, "acme/toy"), "Invalid provider source address"),
        (good.replace("acme", ".."), "Invalid provider source address"),
        (entry(""), "Missing required argument"),
        (entry("version = \"../1\""), "Invalid provider version number"),
        (entry("version = null"), "Invalid provider version number"),
        (
            entry("version = \"1.0.0\"\nconstraints = \"^1\""),
            "Invalid provider version constraints",
        ),
        (entry("version = \"1.0.0\"\nhashes = [\"abc\"]"), "Invalid provider hash string"),
    ] {
        fixture.set_lock(&text);
        assert!(assert_refused(fixture.init(TOY), words).span.is_some(), "{text}");
        assert_refused(fixture.resolve(TOY), words);
        assert_eq!(fixture.lock(), text);
    }
    fixture.set_lock(&format!("\u{feff}{}", good.replace('\n', "\r\n")));
    assert_eq!(fixture.init(TOY), Ok(LockChange::Updated));
}

#[test]
fn a_broken_configuration_is_located_without_showing_its_text() {
    let fixture = Fixture::new();
    let methods = |text: &str| format!("provider_installation {{ {text} }}");
    for (text, words) in [
        ("credentials \"h\" { token = \"hunter2 }".into(), "Expected a string"),
        ("a = 1 }".into(), "Expected a name"),
        ("a /* b".into(), "Expected \"=\""),
        (format!("a = {}", "[".repeat(100_000)), "less nesting"),
        ("a ".repeat(100_000), "less nesting"),
        (methods("").repeat(2), "only one"),
        (methods("filesystem_miror {}"), "no installation method"),
        (methods("network_mirror { url = \"http://127.0.0.1:1/\" }"), "must use https"),
        ("credentials \"h\" { token = [\"hunter2\"] }".into(), "must be a string"),
        (methods("filesystem_mirror {}"), "needs a \"path\""),
        (methods("direct { include = [\"*/toy\"] }"), "list of patterns"),
        (methods("dev_overrides { \"a/b/c/d\" = \"x\" }"), "provider source"),
    ] {
        fixture.write(".tofurc", text);
        let error = assert_refused(fixture.init(TOY), words);
        assert!(error.span.is_some() && error.hides_source && !error.detail.contains("hunter2"));
    }
}

#[test]
fn unmet_requirements_say_what_to_do() {
    let fixture = Fixture::new();
    fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    let newer: Needs = &[("acme/toy", ">= 2")];
    assert_refused(fixture.resolve(TOY), "selects no version");
    assert_refused(fixture.init(newer), "Available versions: 1.0.0.");
    assert_refused(fixture.init(&[("terraform.io/builtin/other", "")]), "does not exist");
    assert_refused(fixture.init(&[("terraform.io/builtin/terraform", "1")]), "has no versions");
    fixture.init(TOY).unwrap();
    assert_refused(fixture.init(newer), "locked at 1.0.0");
    assert_refused(fixture.resolve(newer), "locked at 1.0.0");
    fixture.remove("mirror");
    assert_refused(fixture.resolve(TOY), "There is no package");
    assert_refused(fixture.init(TOY), "which the lock file selects");

    fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    fixture.remove("work/.terraform");
    fixture.write("work/.terraform", "a file in the way");
    assert_refused(fixture.init(TOY), "Failed to install provider");
}
