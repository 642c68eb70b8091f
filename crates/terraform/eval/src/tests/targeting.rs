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
fn a_target_brings_what_it_needs_and_the_outputs_that_it_settles() {
    let mut world = World::new(FILES);
    world.options.targets = targets(&["toy_box.middle", "toy_box.apart[1]"]);
    assert_eq!(sorted(world.apply()), ["create apart1", "create base", "create middle-base"]);
    assert_eq!(world.warnings(), ["Applied changes may be incomplete"]);
    assert_eq!([world.output("middle"), world.output("top")], [r#""middle-base""#, "(none)"]);
}

#[test]
fn an_exclusion_takes_what_needs_it() {
    let mut world = World::new(FILES);
    world.options.excludes = targets(&["toy_box.middle", "toy_box.apart[1]"]);
    assert_eq!(sorted(world.apply()), ["create apart0", "create base"]);
}

#[test]
fn in_a_destroy_both_spread_the_other_way() {
    let mut world = World::applied(FILES);
    world.options.excludes = targets(&["toy_box.middle"]);
    let expected = ["toy_box.apart[0] Delete", "toy_box.apart[1] Delete", "toy_box.top Delete"];
    assert_eq!(world.in_mode(Mode::Destroy).plan(), expected);
    world.options.targets = std::mem::take(&mut world.options.excludes);
    assert_eq!(world.apply(), ["delete top-middle-base", "delete middle-base"]);
}

#[test]
fn an_orphan_outside_the_targets_stays() {
    let mut world = World::applied(FILES);
    world.options.targets = targets(&["toy_box.apart[0]"]);
    assert_eq!(world.write("").apply(), ["delete apart0"]);
}

#[test]
fn one_instance_of_a_module_does_not_need_the_counts_of_another() {
    let mut world = World::new(
        r#"
        module "m" {
          source = "./m"
          count  = 2
        }
        --- m/main.tf
        resource "toy_box" "a" { name = "a" }
        resource "toy_box" "b" { count = length(toy_box.a.name) }"#,
    );
    world.options.targets = targets(&["module.m[1]"]);
    assert_eq!(world.plan(), ["module.m[1].toy_box.a Create", "module.m[1].toy_box.b[0] Create"]);
}
