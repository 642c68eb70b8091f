//! A rule may order a resource before something that it refers to, provided that no data flows
//! along that reference. The engine then cuts the dependency, and the resource sees provisional
//! values.

use trueup_model::Resource;
use trueup_model::rules::{Advice, Order, Purpose, RuleSubject, SubjectStep};
use trueup_value::{Str, Value};

use super::*;

struct GrantFirst;

impl Rules for GrantFirst {
    fn advise(&self, subjects: &[RuleSubject<'_>]) -> Advice {
        let named = |name: &str| {
            let found =
                subjects.iter().enumerate().filter(|(_, it)| &*it.address.resource.name == name);
            found.map(|(at, _)| SubjectStep::Write(at)).collect()
        };
        let (rule, reason, settle) = Default::default();
        let (first, then) = (named("grant"), named("function"));
        let order = Order { rule, reason, purpose: Purpose::Prerequisite, first, then, settle };
        Advice { orders: vec![order], ..Advice::default() }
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

fn project() -> Project {
    let mut project = Project::new(
        r#"
        module "m" { source = "./m" }
        resource "toy_box" "grant" { name = "grant-${module.m.both.role}" }
        resource "toy_box" "reader" { name = "reader-${module.m.both.function}" }
        output "o" { value = module.m.both.function }
        --- m/main.tf
        resource "toy_box" "role" { name = "role" }
        resource "toy_box" "function" { name = "function" }
        output "both" {
          value = { role = toy_box.role.id, function = toy_box.function.id }
          precondition {
            condition     = toy_box.function.id == "id-function"
            error_message = "No."
          }
        }"#,
    );
    project.rules = Some(Rc::new(GrantFirst));
    project
}

#[test]
fn a_provisional_value_serves_the_early_reader_and_no_later_one() {
    let mut project = project();
    let expected =
        ["create role", "create grant-id-role", "create function", "create reader-id-function"];
    assert_eq!(project.apply(), expected);
    assert_eq!(
        (project.output("o"), project.problems),
        (r#""id-function""#.into(), Diagnostics::new())
    );
}

#[test]
fn the_conditions_of_a_provisional_value_are_checked_later() {
    let mut project = project();
    assert_eq!(project.edit(r#"== "id-function""#, r#"== "other""#).apply().len(), 3);
    assert_eq!(project.errors(), ["Module output value precondition failed"]);
}

#[test]
fn a_written_dependency_is_never_cut() {
    let mut project = project();
    project
        .edit("both.role}\" }", "both.role}\"\ndepends_on = [module.m]\n}")
        .edit("{ name = \"grant", "{\nname = \"grant");
    assert!(project.apply()[2..].contains(&"create grant-id-role".into()));
}
