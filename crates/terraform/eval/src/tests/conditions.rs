use super::*;

fn checks(project: &Project) -> Vec<String> {
    project.state.checks.iter().map(|it| format!("{} {:?}", it.address, it.status)).collect()
}

#[test]
fn a_validation_reads_other_variables_and_waits_for_apply_if_it_must() {
    let mut project = Project::new(
        r#"
        resource "toy_box" "a" { name = "a" }
        module "m" {
          source = "./m"
          given  = toy_box.a.id
        }
        --- m/main.tf
        variable "wanted" { default = "id-other" }
        variable "given" {
          validation {
            condition     = var.given == var.wanted
            error_message = "Not ${var.given}."
          }
        }
        resource "toy_box" "b" { name = var.given }"#,
    );
    assert_eq!(project.apply(), ["create a"]);
    assert_eq!(project.problems[0].to_string(), "Invalid value for variable: Not id-a.");
    assert_eq!(project.refusal(), ["Invalid value for variable"]);
    assert_eq!(project.edit("id-other", "id-a").apply(), ["create id-a"]);
    assert_eq!(checks(&project), ["module.m.var.given Pass"]);
}

#[test]
fn a_failed_postcondition_keeps_the_object_and_stops_its_readers() {
    let mut project = Project::new(
        r#"
        resource "toy_box" "a" {
          name = "a"
          lifecycle {
            postcondition {
              condition     = self.id == "other"
              error_message = "It is ${sensitive("hunter2")}."
            }
          }
        }
        resource "toy_box" "b" { name = toy_box.a.id }
        output "o" { value = toy_box.a.id }"#,
    );
    assert_eq!(project.apply(), ["create a"]);
    assert_eq!(project.errors(), ["Resource postcondition failed"]);
    assert_eq!(
        (project.output("o"), checks(&project)),
        ("(none)".into(), vec!["toy_box.a Fail".into()])
    );
    assert!(!format!("{:?}{:?}", project.problems, project.state.checks).contains("hunter2"));
    assert_eq!(project.in_mode(Mode::RefreshOnly).refusal(), [""; 0]);
    assert_eq!(project.in_mode(Mode::Destroy).apply(), ["delete a"]);
}

#[test]
fn a_precondition_is_checked_before_the_call() {
    let mut project = Project::new(
        r#"
        resource "toy_box" "a" { name = "a" }
        resource "toy_box" "b" {
          lifecycle {
            precondition {
              condition     = toy_box.a.id == "other"
              error_message = "No."
            }
          }
        }"#,
    );
    assert_eq!(project.apply(), ["create a"]);
    assert_eq!(project.errors(), ["Resource precondition failed"]);
}

#[test]
fn a_check_block_comes_last_and_only_warns() {
    let mut project = Project::new(
        r#"
        resource "toy_box" "a" { name = "a" }
        check "c" {
          data "toy_look" "l" { name = "seen" }
          assert {
            condition     = data.toy_look.l.id == "id-wanted"
            error_message = "No."
          }
        }"#,
    );
    assert_eq!(project.apply(), ["create a", "read seen"]);
    assert_eq!(
        (project.errors(), project.warnings()),
        (vec![], vec!["Check block assertion failed"])
    );
    project.edit("seen", "wanted").apply();
    assert_eq!(checks(&project), ["check.c Pass"]);
    project
        .edit(r#""a" }"#, r#""b" }"#)
        .edit(r#""wanted""#, r#"toy_box.a.id == "" ? "" : "broken""#)
        .apply();
    assert_eq!((project.errors(), project.warnings()), (vec![], vec!["Toy refuses"]));
    assert_eq!(checks(&project), ["check.c Fail"]);
}
