//! One provider under two public hosts.

use super::*;

#[test]
fn terraforms_lock_file_keeps_its_spelling_and_header() {
    let mut world = World::new();
    world.unpacked("mirror", TERRAFORM_TOY, "1.0.0");
    world.init(TOY).unwrap();
    let terraforms = world.lock().replace("tofu init", "terraform init");
    assert!(terraforms.contains(TERRAFORM_TOY));
    world.set_lock(&terraforms);

    for source in [TOFU_TOY, TERRAFORM_TOY] {
        world.unpacked("mirror", source, "2.0.0");
        world.write(&format!("mirror/{source}2/1.0.0/{}/{BINARY}2", platform()), "");
    }
    world.remove("work/.terraform");
    assert_eq!(world.init(TOY), Ok(LockChange::Unchanged));
    assert_eq!(world.resolve(TOY).unwrap()[0].source.to_string(), TERRAFORM_TOY);

    world.options.upgrade = true;
    assert_eq!(world.init(&[TOY[0], ("acme/toy2", "")]), Ok(LockChange::Updated));
    assert!(!world.lock().contains("tofu") && world.lock().contains("2.0.0"), "{}", world.lock());
}

#[test]
fn a_locked_package_is_found_under_the_other_host() {
    let world = World::new();
    world.unpacked("mirror", TOFU_TOY, "1.0.0");
    world.init(TOY).unwrap();
    world.set_lock(&world.lock().replace(TOFU_TOY, TERRAFORM_TOY));
    world.resolve(TOY).unwrap();

    world.unpacked("mirror", TERRAFORM_TOY, "1.0.0");
    assert_eq!(world.init(TOY), Ok(LockChange::Unchanged));
    assert!(world.path("work/.terraform/providers").join(TERRAFORM_TOY).is_dir());
    assert!(first_line(&world.resolve(TOY).unwrap()[0].path).contains(TOFU_TOY));
}

#[test]
fn a_written_host_is_kept_and_its_own_packages_go_first() {
    let world = World::new();
    world.unpacked("mirror", TOFU_TOY, "2.0.0");
    assert!(world.selects(&[(TERRAFORM_TOY, "")]).ends_with("2.0.0"));
    assert!(world.lock().contains(TERRAFORM_TOY));
    world.unpacked("mirror", TERRAFORM_TOY, "1.0.0");
    assert!(world.selects(&[(TERRAFORM_TOY, "")]).ends_with("1.0.0"));
}
