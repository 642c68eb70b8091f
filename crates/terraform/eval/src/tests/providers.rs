use super::*;

#[test]
fn settings_get_final_values_and_a_module_gets_the_alias_that_it_is_passed() {
    let mut project = Project::new(
        r#"
        resource "toy_box" "a" { name = "a" }
        provider "toy" {
          alias  = "far"
          region = toy_box.a.id
        }
        module "m" {
          source    = "./m"
          providers = { toy = toy.far }
        }
        --- m/main.tf
        terraform {
          required_providers { toy = { source = "hashicorp/toy" } }
          provider_meta "toy" { owner = "me" }
        }
        resource "toy_box" "b" { name = "b" }"#,
    );
    assert_eq!(project.apply(), ["create a", "create b me @id-a"]);
    project.options.targets = targets(&["module.m"]);
    assert_eq!(project.in_mode(Mode::Destroy).apply(), ["delete b me @id-a"]);
}

#[test]
fn an_empty_block_in_a_module_has_no_settings_and_warns_when_it_takes_over_objects() {
    let mut project = Project::applied(
        r#"
        provider "toy" { region = "far" }
        module "m" { source = "./m" }
        --- m/main.tf
        # No block.
        resource "toy_box" "a" { name = "a" }"#,
    );
    let warns = |project: &mut Project| {
        project.make_plan();
        project.problems.iter().any(|it| it.summary == "Empty provider block takes over objects")
    };
    assert!(!warns(&mut project));
    project.edit("# No block.", "provider \"toy\" {}\nresource \"toy_box\" \"b\" { name = \"b\" }");
    assert!(warns(&mut project));
    assert_eq!(project.apply(), ["create b"]);
    assert!(!warns(&mut project));
}

#[test]
fn an_orphan_needs_the_provider_instance_that_made_it() {
    let mut project = Project::new(
        r#"
        provider "toy" {
          alias    = "by"
          for_each = toset(["east", "west"])
          region   = each.key
        }
        resource "toy_box" "a" {
          for_each = { east = 1, west = 2 }
          provider = toy.by[each.key]
          name     = each.value
        }"#,
    );
    assert_eq!(project.apply(), ["create 1 @east", "create 2 @west"]);
    let both = project.files.clone();
    project.edit(", west = 2", "").edit(r#", "west""#, "");
    assert_eq!(project.refusal(), ["Provider instance not present"]);
    assert_eq!(project.write("").refusal(), ["Provider configuration not present"; 2]);
    assert_eq!(project.write(&both).edit(", west = 2", "").apply(), ["delete 2 @west"]);
}

#[test]
fn a_provider_function_converts_its_argument_and_keeps_marks_and_unknowns() {
    let mut project = Project::applied(
        r#"
        terraform {
          required_providers { toy = { source = "hashicorp/toy" } }
        }
        resource "toy_box" "a" { name = "a" }
        output "o" {
          value = [
            provider::toy::shout(true),
            provider::toy::shout(toy_box.a.id),
            issensitive(provider::toy::shout(sensitive("x"))),
          ]
        }"#,
    );
    assert_eq!(project.output("o"), r#"["TRUE", "ID-A", true]"#);
    assert_eq!(project.edit("(true)", "(null)").refusal(), ["Invalid function argument"]);
    assert_eq!(
        project.edit("shout(null)", "shoot(1)").refusal(),
        ["Function not found in provider"]
    );
}
