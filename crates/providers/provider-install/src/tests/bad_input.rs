use super::*;

#[test]
fn a_tampered_binary_is_caught_though_its_size_and_time_are_kept() {
    let world = World::new();
    let binary = world.unpacked("mirror", TOFU_TOY, "1.0.0");
    world.selects(TOY);
    let (lock, modified) = (world.lock(), binary.metadata().unwrap().modified().unwrap());
    let mut file = fs::File::options().write(true).open(&binary).unwrap();
    file.write_all(b"X").unwrap();
    file.set_modified(modified).unwrap();
    assert_refused(world.resolve(TOY), "does not match any of the checksums");
    assert_refused(world.init(TOY), "does not match any of the checksums");
    assert_eq!(world.lock(), lock);
}

#[test]
fn init_repairs_an_altered_package_but_takes_no_altered_zip() {
    let world = World::new();
    world.zipped("1.0.0", &[BINARY]);
    world.init(TOY).unwrap();
    let binary = world.resolve(TOY).unwrap().remove(0).path;
    fs::write(binary.with_file_name("extra"), "").unwrap();
    assert_refused(world.resolve(TOY), "does not match");
    world.init(TOY).unwrap();
    world.resolve(TOY).unwrap();

    world.zipped("1.0.0", &[BINARY, "extra"]);
    world.remove("work/.terraform");
    assert_refused(world.init(TOY), "does not match");
    world.lock_hash("zh:00");
    assert_refused(world.init(TOY), "does not match");
    assert!(!binary.exists());
}

#[test]
fn the_hash_cache_is_used_but_may_be_damaged_or_unwritable() {
    let world = World::new();
    world.unpacked("mirror", TOFU_TOY, "1.0.0");
    world.init(TOY).unwrap();
    let record =
        fs::read_dir(world.path("cache/hashes-v2")).unwrap().next().unwrap().unwrap().path();
    let text = fs::read_to_string(&record).unwrap();
    let (stamp, checksum) = (&text[..text.len() - 129], &text[text.len() - 64..]);
    let other = format!("{stamp}{}", "0".repeat(64));
    let sound = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&other));
    fs::write(&record, format!("{other} {sound}")).unwrap();
    assert_refused(world.resolve(TOY), "does not match");

    let stale = format!("9{text}");
    for damaged in [&format!("{other} {checksum}"), &stale, &text[..text.len() - 1], stamp, ""] {
        fs::write(&record, damaged).unwrap();
        world.resolve(TOY).unwrap();
        assert_eq!(fs::read_to_string(&record).unwrap(), text);
    }

    world.remove("cache");
    world.write("cache", "a file, so that nothing can be made inside");
    world.resolve(TOY).unwrap();
}

#[test]
fn a_bad_zip_leaves_nothing_behind() {
    let world = World::new();
    let outside = world.path("escaped");
    for name in ["../../../../../../../../../escaped", "a/../../escaped", outside.to_str().unwrap()]
    {
        world.zipped("1.0.0", &[BINARY, name]);
        assert_refused(world.init(TOY), "outside the package");
    }
    let zip = world.zipped("1.0.0", &["README"]);
    assert_refused(world.init(TOY), "no file whose name starts with");
    fs::write(zip, "not a zip").unwrap();
    assert_refused(world.init(TOY), ".zip");

    let folder = world.path("work/.terraform/providers").join(TOFU_TOY).join("1.0.0");
    assert_eq!(crate::layout::names_in(&folder).unwrap(), [format!("{}.lock", platform())]);
    assert!(!outside.exists() && !world.lock_path().exists());
}

#[test]
fn a_corrupt_lock_file_is_located_and_left_alone() {
    let world = World::new();
    world.unpacked("mirror", TOFU_TOY, "1.0.0");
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
        world.set_lock(&text);
        assert!(assert_refused(world.init(TOY), words).span.is_some(), "{text}");
        assert_refused(world.resolve(TOY), words);
        assert_eq!(world.lock(), text);
    }
    world.set_lock(&format!("\u{feff}{}", good.replace('\n', "\r\n")));
    assert_eq!(world.init(TOY), Ok(LockChange::Updated));
}

#[test]
fn a_broken_configuration_is_located_without_showing_its_text() {
    let world = World::new();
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
        world.write(".tofurc", text);
        let error = assert_refused(world.init(TOY), words);
        assert!(error.span.is_some() && error.hides_source && !error.detail.contains("hunter2"));
    }
}

#[test]
fn unmet_requirements_say_what_to_do() {
    let world = World::new();
    world.unpacked("mirror", TOFU_TOY, "1.0.0");
    let newer: Needs = &[("acme/toy", ">= 2")];
    assert_refused(world.resolve(TOY), "selects no version");
    assert_refused(world.init(newer), "Available versions: 1.0.0.");
    assert_refused(world.init(&[("terraform.io/builtin/other", "")]), "does not exist");
    assert_refused(world.init(&[("terraform.io/builtin/terraform", "1")]), "has no versions");
    world.init(TOY).unwrap();
    assert_refused(world.init(newer), "locked at 1.0.0");
    assert_refused(world.resolve(newer), "locked at 1.0.0");
    world.remove("mirror");
    assert_refused(world.resolve(TOY), "There is no package");
    assert_refused(world.init(TOY), "which the lock file selects");

    world.unpacked("mirror", TOFU_TOY, "1.0.0");
    world.remove("work/.terraform");
    world.write("work/.terraform", "a file in the way");
    assert_refused(world.init(TOY), "Failed to install provider");
}
