//! One provider under two public hosts.

use super::*;

#[test]
fn terraforms_lock_file_keeps_its_spelling_and_header() {
    let mut fixture = Fixture::new();
    fixture.unpacked("mirror", TERRAFORM_TOY, "1.0.0");
    fixture.init(TOY).unwrap();
    let terraforms = fixture.lock().replace("tofu init", "terraform init");
    assert!(terraforms.contains(TERRAFORM_TOY));
    fixture.set_lock(&terraforms);

    for source in [TOFU_TOY, TERRAFORM_TOY] {
        fixture.unpacked("mirror", source, "2.0.0");
        fixture.write(&format!("mirror/{source}2/1.0.0/{}/{BINARY}2", platform()), "");
    }
    fixture.remove("work/.terraform");
    assert_eq!(fixture.init(TOY), Ok(LockChange::Unchanged));
    assert_eq!(fixture.resolve(TOY).unwrap()[0].source.to_string(), TERRAFORM_TOY);

    fixture.options.upgrade = true;
    assert_eq!(fixture.init(&[TOY[0], ("acme/toy2", "")]), Ok(LockChange::Updated));
    assert!(
        !fixture.lock().contains("tofu") && fixture.lock().contains("2.0.0"),
        "{}",
        fixture.lock()
    );
}

#[test]
fn a_locked_package_is_found_under_the_other_host() {
    let fixture = Fixture::new();
    fixture.unpacked("mirror", TOFU_TOY, "1.0.0");
    fixture.init(TOY).unwrap();
    fixture.set_lock(&fixture.lock().replace(TOFU_TOY, TERRAFORM_TOY));
    fixture.resolve(TOY).unwrap();

    fixture.unpacked("mirror", TERRAFORM_TOY, "1.0.0");
    assert_eq!(fixture.init(TOY), Ok(LockChange::Unchanged));
    assert!(fixture.path("work/.terraform/providers").join(TERRAFORM_TOY).is_dir());
    assert!(first_line(&fixture.resolve(TOY).unwrap()[0].path).contains(TOFU_TOY));
}

#[test]
fn a_written_host_is_kept_and_its_own_packages_go_first() {
    let fixture = Fixture::new();
    fixture.unpacked("mirror", TOFU_TOY, "2.0.0");
    assert!(fixture.selects(&[(TERRAFORM_TOY, "")]).ends_with("2.0.0"));
    assert!(fixture.lock().contains(TERRAFORM_TOY));
    fixture.unpacked("mirror", TERRAFORM_TOY, "1.0.0");
    assert!(fixture.selects(&[(TERRAFORM_TOY, "")]).ends_with("1.0.0"));
}
