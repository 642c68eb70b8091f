//! Tests providers whose settings are not known until the apply.

use super::*;

/// The region is the id of a data source, which is read after `login` has changed.
fn stack(region: &str) -> Project {
    Project::applied(&format!(
        r#"
        resource "toy_box" "login" {{
          name = "login"
          note = "first"
        }}
        data "toy_look" "region" {{
          name       = "{region}"
          depends_on = [toy_box.login]
        }}
        provider "toy" {{
          alias  = "far"
          region = data.toy_look.region.id
        }}
        resource "toy_box" "app" {{
          provider = toy.far
          name     = "app"
          note     = "v1"
        }}"#
    ))
}

const READER: &str = r#"
    resource "toy_box" "reader" {
      name = "reader"
      note = toy_box.app.note
    }"#;

#[test]
fn last_known_settings_give_one_round_and_no_second_read() {
    let mut project = stack("east");
    let plan = project.edit("first", "second").edit("v1", "v2").make_plan();
    assert_eq!(project.log.take(), ["refresh app @id-east"]);
    assert!(plan.waiting.is_empty());
    assert_eq!(project.apply(), ["update login", "read east", "update app @id-east"]);
    assert_eq!(project.plan(), [""; 0]);
}

#[test]
fn a_change_goes_ahead_if_other_settings_find_the_same_object() {
    let mut project = stack("east");
    project.edit("first", "second").edit("east", "west").edit("v1", "v2");
    assert_eq!(project.apply()[2..], ["refresh app @id-west", "update app @id-west"]);
    assert!(project.stopped.is_empty());
}

#[test]
fn a_change_and_its_dependents_stop_if_other_settings_do_not_find_the_object() {
    let mut project = stack("east");
    project.files += READER;
    project.edit("first", "second").edit("east", "empty").edit("v1", "v2");
    assert_eq!(project.apply(), ["update login", "read empty"]);
    assert_eq!((&project.stopped[..], project.errors()), (&["toy_box.app".to_owned()][..], vec![]));
    assert_eq!(project.plan(), ["toy_box.app Create", "toy_box.reader Create"]);
}

#[test]
fn an_object_with_no_change_is_confirmed_too() {
    let mut project = stack("east");
    project.edit("first", "second").edit("east", "empty").apply();
    assert_eq!(project.stopped, ["toy_box.app"]);
}

#[test]
fn an_object_that_only_the_old_settings_miss_is_neither_forgotten_nor_made_again() {
    let mut project = stack("empty");
    project.edit("first", "second").edit("empty", "east");
    assert!(project.plan().contains(&"toy_box.app Create".into()));
    assert_eq!(project.apply(), ["update login", "read east", "refresh app @id-east"]);
    assert_eq!(project.stopped, ["toy_box.app"]);
    assert_eq!(project.plan(), [""; 0]);
}

#[test]
fn an_object_that_is_gone_is_made_again_once_the_settings_are_confirmed() {
    let mut project = stack("empty");
    assert_eq!(project.edit("first", "second").apply()[2..], ["create app @id-empty"]);
}

#[test]
fn settings_that_no_longer_work_give_a_plan_from_the_state() {
    let mut project = stack("expired");
    project.edit("first", "second").edit("expired", "fresh").edit("v1", "v2");
    assert_eq!(project.apply()[2..], ["refresh app @id-fresh", "update app @id-fresh"]);
}

#[test]
fn a_provider_reads_nothing_in_a_plan_that_has_no_last_settings_for_it() {
    let mut project = stack("east");
    project.edit("first", "second").edit("v1", "v2");
    project.edit(r#""toy_look" "region""#, r#""toy_look" "new""#).edit(".region.id", ".new.id");
    assert!(!project.make_plan().assumptions[0].was_read);
    assert_eq!(project.apply()[2..], ["refresh app @id-east", "update app @id-east"]);
}

#[test]
fn a_data_source_is_read_without_the_settings_if_an_object_would_else_be_replaced() {
    let mut project = stack("east");
    project.files += r#"
        data "toy_look" "account" {
          provider = toy.far
          name     = "account"
        }
        resource "toy_box" "bucket" { name = data.toy_look.account.id }"#;
    project.apply();
    project.edit("first", "second");
    project.edit(r#""toy_look" "region""#, r#""toy_look" "new""#).edit(".region.id", ".new.id");
    let plan = project.make_plan();
    assert!(plan.waiting.is_empty());
    assert_eq!(
        project.log.take().iter().filter(|call| call.starts_with("read account")).count(),
        1
    );
    assert!(!project.apply().iter().any(|call| call.starts_with("delete")));
    assert_eq!(project.plan(), [""; 0]);
}

/// A stack that has not been applied, with a block whose instances come from a data source.
fn counted_by(zone: &str) -> Project {
    Project::new(&format!(
        r#"
        resource "toy_box" "login" {{ name = "login" }}
        provider "toy" {{
          alias  = "far"
          region = toy_box.login.id
        }}
        data "toy_look" "zone" {{
          provider = toy.far
          name     = "{zone}"
        }}
        resource "toy_box" "app" {{
          provider = toy.far
          for_each = toset([data.toy_look.zone.id])
          name     = "app"
        }}"#
    ))
}

#[test]
fn instances_that_come_from_a_data_source_need_no_second_round() {
    let mut project = counted_by("zone");
    assert!(project.make_plan().waiting.is_empty());
    assert_eq!(project.log.take(), ["read zone"]);
    assert_eq!(project.apply(), ["create login", "read zone @id-login", "create app @id-login"]);
}

#[test]
fn instances_wait_for_a_later_round_if_the_read_without_the_settings_fails() {
    let mut project = counted_by("broken");
    assert_eq!(project.make_plan().waiting[0].subject, "toy_box.app");
    assert_eq!(project.log.take(), ["read broken"]);
}

#[test]
fn without_last_settings_a_destroy_must_find_each_object_again() {
    let mut project = stack("east");
    project.files += "\nresource \"toy_box\" \"absent\" {}";
    project.edit("data.toy_look.region.id", "toy_box.absent.id").in_mode(Mode::Destroy);
    let intact = project.state.clone();
    assert_eq!(project.apply(), ["delete app", "delete login"]);

    project.state = intact;
    project.refresh = false;
    assert_eq!(project.refusal(), ["Provider settings are not known"]);
}

#[test]
fn prevent_destroy_holds_under_assumed_settings() {
    let mut project = stack("east");
    let protected = "\"renamed\"\nlifecycle { prevent_destroy = true }";
    project.edit("first", "second").edit(r#"= "app""#, &format!("= {protected}"));
    assert_eq!(project.refusal(), ["Instance cannot be destroyed"]);
}

#[test]
fn a_destroy_goes_on_with_the_last_known_settings() {
    let mut project = stack("east");
    project.edit("depends_on", "note = timestamp()\ndepends_on");
    let calls = project.in_mode(Mode::Destroy).apply();
    assert_eq!(calls, ["delete app @id-east", "delete login"]);
}
