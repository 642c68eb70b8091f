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

#[test]
fn an_unchanged_target_applies_none_of_its_dependencies_and_the_plan_says_so() {
    let mut project = Project::applied(FILES);
    project.options.targets = targets(&["toy_box.top"]);
    project.edit(r#"{ name = "base" }"#, "{\n name = \"base\"\n note = 1\n}");
    assert_eq!(project.plan(), ["toy_box.base Update"]);
    assert!(project.problems.iter().any(|it| it.detail.contains("toy_box.base is not updated")));
    assert_eq!(project.apply(), [""; 0]);
}

#[test]
fn a_named_block_keeps_to_its_named_instances_and_the_rest_come_from_the_state() {
    let reader = r#"resource "toy_box" "reader" { name = join("+", toy_box.apart[*].name) }"#;
    let mut project = Project::applied(FILES);
    project.write(&format!("{FILES}\n{reader}")).edit("\"apart$", "\"new$");
    project.options.targets = targets(&["toy_box.apart[1]", "toy_box.reader"]);
    assert_eq!(project.apply(), ["delete apart1", "create new1", "create apart0+new1"]);
}

#[test]
fn a_deposed_object_is_selected_only_by_its_own_address() {
    let mut project = Project::applied(FILES);
    let instance = project.state.instances.get_mut(&"toy_box.base".parse().unwrap()).unwrap();
    instance.deposed.insert("00000001".into(), instance.current.clone().unwrap());
    project.options.targets = targets(&["toy_box.top"]);
    assert_eq!(project.plan(), [""; 0]);
    project.options.targets = targets(&["toy_box.base"]);
    assert_eq!(project.apply(), ["delete base"]);
}

#[test]
fn an_orphan_is_selected_through_a_dependency_on_its_module() {
    let mut project = Project::applied(
        r#"
        module "m" { source = "./m" }
        resource "toy_box" "user" {
          note       = 1
          name       = "user"
          depends_on = [module.m]
        }
        --- m/main.tf
        resource "toy_box" "old" { name = "old" }"#,
    );
    project.edit(r#"resource "toy_box" "old" { name = "old" }"#, "").edit("= 1", "= 2");
    project.options.excludes = targets(&["module.m.toy_box.old"]);
    assert_eq!(project.plan(), [""; 0]);
    (project.options.excludes, project.options.targets) = (Vec::new(), targets(&["toy_box.user"]));
    assert_eq!(project.apply(), ["delete old", "update user"]);
}

#[test]
fn a_move_that_no_flag_names_is_recorded_even_if_its_instance_is_left_out() {
    let mut project = Project::applied(FILES);
    project.edit(r#""toy_box" "top""#, r#""toy_box" "peak""#).edit("toy_box.top.", "toy_box.peak.");
    project.files += "\nmoved {\n from = toy_box.top\n to = toy_box.peak\n}";
    project.options.excludes = targets(&["toy_box.top"]);
    assert_eq!(project.refusal(), ["Moved resource instances excluded by targeting"]);
    project.options.excludes = targets(&["toy_box.middle"]);
    assert_eq!(project.apply(), [""; 0]);
    assert!(project.addresses().contains(&"toy_box.peak".into()));
}

#[test]
fn a_count_that_reads_an_instance_which_stays_uncreated_is_refused() {
    let mut project = Project::new(FILES);
    project.files += "\nresource \"toy_box\" \"b\" { count = length(toy_box.apart[0].id) }";
    project.options.targets = targets(&["toy_box.apart[1]", "toy_box.b"]);
    assert_eq!(project.refusal(), ["Invalid count argument"]);
}
