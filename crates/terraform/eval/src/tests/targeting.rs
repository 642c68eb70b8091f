use super::*;

const FILES: &str = r#"
    resource "toy_box" "base" { name = "base" }
    resource "toy_box" "middle" { name = "middle-${toy_box.base.name}" }
    resource "toy_box" "top" { name = "top-${toy_box.middle.name}" }
    resource "toy_box" "apart" {
      count = 2
      name  = "apart${count.index}"
    }
    output "middle" { value = toy_box.middle.name }
    output "top" { value = toy_box.top.name }
    output "apart" { value = toy_box.apart[*].name }"#;

fn sorted(mut calls: Vec<String>) -> Vec<String> {
    calls.sort();
    calls
}

#[test]
fn a_target_includes_its_dependencies_and_the_outputs_that_read_only_those() {
    let mut project = Project::new(FILES);
    project.options.targets = targets(&["toy_box.middle", "toy_box.apart[1]"]);
    assert_eq!(sorted(project.apply()), ["create apart1", "create base", "create middle-base"]);
    assert_eq!(project.warnings(), ["Applied changes may be incomplete"]);
    assert_eq!([project.output("middle"), project.output("top")], [r#""middle-base""#, "(none)"]);
}

#[test]
fn an_exclusion_also_excludes_its_dependents() {
    let mut project = Project::new(FILES);
    project.options.excludes = targets(&["toy_box.middle", "toy_box.apart[1]"]);
    assert_eq!(sorted(project.apply()), ["create apart0", "create base"]);
}

#[test]
fn in_a_destroy_targets_and_exclusions_follow_dependencies_in_reverse() {
    let mut project = Project::applied(FILES);
    project.options.excludes = targets(&["toy_box.middle"]);
    let expected = ["toy_box.apart[0] Delete", "toy_box.apart[1] Delete", "toy_box.top Delete"];
    assert_eq!(project.in_mode(Mode::Destroy).plan(), expected);
    project.options.targets = std::mem::take(&mut project.options.excludes);
    assert_eq!(project.apply(), ["delete top-middle-base", "delete middle-base"]);
}

#[test]
fn an_orphan_outside_the_targets_stays() {
    let mut project = Project::applied(FILES);
    project.options.targets = targets(&["toy_box.apart[0]"]);
    assert_eq!(project.write("").apply(), ["delete apart0"]);
}

#[test]
fn one_instance_of_a_module_does_not_need_the_counts_of_another() {
    let mut project = Project::new(
        r#"
        module "m" {
          source = "./m"
          count  = 2
        }
        --- m/main.tf
        resource "toy_box" "a" { name = "a" }
        resource "toy_box" "b" { count = length(toy_box.a.name) }"#,
    );
    project.options.targets = targets(&["module.m[1]"]);
    assert_eq!(project.plan(), ["module.m[1].toy_box.a Create", "module.m[1].toy_box.b[0] Create"]);
}
