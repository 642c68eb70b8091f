//! Tests the order of deletes, reads and writes, and what a failure holds back. OpenTofu 1.11 does
//! the same in each case.

use trueup_model::Resource;
use trueup_model::rules::{Advice, RuleSubject};
use trueup_value::{Str, Value};

use super::*;

const CREATE_FIRST: &str = "lifecycle { create_before_destroy = true }";

fn object<'a>(project: &'a Project, address: &str) -> &'a trueup_model::state::Object {
    project.state.instances[&address.parse().unwrap()].current.as_ref().unwrap()
}

#[test]
fn a_read_waits_for_the_early_delete_of_what_depended_on_it() {
    let mut project = Project::applied(
        r#"
        resource "toy_box" "a" { name = "a1" }
        data "toy_look" "d" { name = toy_box.a.name }
        resource "toy_box" "b" { name = "b-${data.toy_look.d.name}" }"#,
    );
    let expected = ["delete b-a1", "delete a1", "create a2", "read a2", "create b-a2"];
    assert_eq!(project.edit("a1", "a2").apply(), expected);
}

#[test]
fn a_leftover_deposed_object_outlives_a_failed_create_of_its_instance() {
    let mut project = Project::applied(&format!(
        r#"
        resource "toy_box" "a" {{
          name = "first"
          {CREATE_FIRST}
        }}"#
    ));
    let instance = project.state.instances.values_mut().next().unwrap();
    instance.deposed.insert("00000001".into(), instance.current.take().unwrap());
    project.edit("first", "broken").apply();
    assert_eq!(project.addresses(), ["toy_box.a"]);
    assert_eq!(project.edit("broken", "second").apply(), ["create second", "delete first"]);
}

#[test]
fn a_failed_instance_holds_back_only_the_readers_that_can_see_it() {
    let mut project = Project::new(
        r#"
        resource "toy_box" "a" {
          count = 2
          name  = ["sound", "broken"][count.index]
        }
        locals { first = toy_box.a[0].id }
        resource "toy_box" "one" { name = local.first }
        resource "toy_box" "all" { name = join("+", toy_box.a[*].id) }"#,
    );
    project.apply();
    assert_eq!(project.addresses(), ["toy_box.a[0]", "toy_box.one"]);
}

#[test]
fn create_before_destroy_is_stored_only_where_it_spreads_from_a_change() {
    let mut project = Project::applied(&format!(
        r#"
        resource "toy_box" "a" {{ note = 1 }}
        resource "toy_box" "b" {{
          depends_on = [toy_box.a]
          {CREATE_FIRST}
        }}"#
    ));
    assert!(object(&project, "toy_box.a").create_before_destroy);
    project.edit("note = 1", "note = 2").apply();
    assert!(!object(&project, "toy_box.a").create_before_destroy);
    project.apply();
    assert!(object(&project, "toy_box.a").create_before_destroy);
}

#[test]
fn an_early_delete_under_a_late_one_is_refused() {
    let mut project = Project::applied(
        r#"
        resource "toy_box" "a" { name = "a" }
        resource "toy_box" "b" { name = toy_box.a.id }"#,
    );
    project.write(&format!("resource \"toy_box\" \"b\" {{\n name = \"new\"\n {CREATE_FIRST}\n}}"));
    assert_eq!(project.refusal(), ["Cycle"]);
}

#[test]
fn a_destroy_follows_a_dependency_that_was_reversed_without_a_change() {
    let files = |of_a, of_b| {
        let block = |name, after| {
            format!(
                "resource \"toy_box\" \"{name}\" {{\n name = \"{name}\"\n depends_on = [{after}]\n}}\n"
            )
        };
        block("a", of_a) + &block("b", of_b)
    };
    let mut project = Project::applied(&files("", "toy_box.a"));
    project.write(&files("toy_box.b", "")).in_mode(Mode::Destroy);
    assert_eq!(project.apply(), ["delete a", "delete b"]);
}

const MODULE_WITH_ORPHAN: &str = r#"
    module "m" { source = "./m" }
    data "toy_look" "d" { depends_on = [module.m] }
    resource "toy_box" "user" {
      name       = "user1"
      depends_on = [module.m]
    }
    --- m/main.tf
    resource "toy_box" "kept" {}
    resource "toy_box" "old" { name = "old" }"#;

#[test]
fn what_depends_on_a_module_depends_on_its_orphans() {
    let mut project = Project::applied(MODULE_WITH_ORPHAN);
    project.edit(r#"resource "toy_box" "old" { name = "old" }"#, "");
    assert_eq!(project.plan()[0], "data.toy_look.d Read ReadBecauseDependencyPending");
    project.apply();
    let listed = |project: &Project| object(project, "toy_box.user").dependencies.len();
    assert_eq!(listed(&project), 2);
    project.apply();
    assert_eq!(listed(&project), 1);
}

#[test]
fn a_keyed_depends_on_of_a_module_defers_no_read() {
    let mut project = Project::new(
        r#"
        resource "toy_box" "a" { count = 1 }
        module "m" {
          source     = "./m"
          depends_on = [toy_box.a[0]]
        }
        --- m/main.tf
        data "toy_look" "d" {}"#,
    );
    assert_eq!(project.plan(), ["toy_box.a[0] Create"]);
    assert_eq!(project.edit("a[0]]", "a]").plan().len(), 2);
}

#[test]
fn a_read_that_depends_on_an_ephemeral_resource_is_deferred() {
    let mut project = Project::new(
        r#"
        ephemeral "toy_key" "k" { name = "k" }
        data "toy_look" "d" { depends_on = [ephemeral.toy_key.k] }"#,
    );
    assert_eq!(project.plan(), ["data.toy_look.d Read ReadBecauseDependencyPending"]);
}

#[test]
fn order_passes_through_a_module_call_without_instances() {
    let mut project = Project::new(
        r#"
        resource "toy_box" "a" { name = "broken" }
        module "m" {
          source = "./m"
          count  = 0
          id     = toy_box.a.id
        }
        resource "toy_box" "b" { name = length(module.m[*].id) }
        --- m/main.tf
        variable "id" {}
        output "id" { value = var.id }"#,
    );
    assert_eq!(project.apply(), ["create broken"]);
}

#[test]
fn a_failed_destroy_keeps_the_data_sources_that_what_is_left_depends_on() {
    let mut project = Project::applied(
        r#"
        data "toy_look" "needed" { name = "needed" }
        data "toy_look" "other" { name = "other" }
        resource "toy_box" "a" {
          name = data.toy_look.needed.id
          provisioner "local-exec" {
            when    = destroy
            command = "false"
          }
        }"#,
    );
    project.in_mode(Mode::Destroy).apply();
    assert_eq!(project.addresses(), ["data.toy_look.needed", "toy_box.a"]);
}

/// Advises that the plan's first object be created before it is destroyed.
struct CreateFirst;

impl Rules for CreateFirst {
    fn advise(&self, _: &[RuleSubject<'_>]) -> Advice {
        Advice { create_first: vec![(0, "test".into())], ..Advice::default() }
    }

    fn is_grant(&self, _: &Resource) -> bool {
        false
    }

    fn takes_only_name(&self, _: &Resource, _: &Resource) -> Option<Str> {
        None
    }

    fn widen(&self, _: &Resource, _: &Value, _: &Value) -> Option<Value> {
        None
    }
}

#[test]
fn a_rule_that_delays_another_delete_does_not_hide_an_impossible_order() {
    let mut project = Project::applied(
        r#"
        resource "toy_box" "a" { name = "a1" }
        resource "toy_box" "b" { name = "b" }
        resource "toy_box" "c" { name = toy_box.b.id }"#,
    );
    project.rules = Some(Rc::new(CreateFirst));
    assert_eq!(project.edit("a1", "a2").apply(), ["create a2", "delete a1"]);
    project.edit("a2", "a3").edit("toy_box.b.id", "\"c\"").edit("= \"b\"", "= toy_box.c.id");
    assert_eq!(project.refusal(), ["Cycle"]);
}
