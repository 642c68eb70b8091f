use trueup_model::Import;

use super::*;

fn moved(from: &str, to: &str) -> String {
    format!("moved {{\n from = {from}\n to = {to}\n}}\n")
}

#[test]
fn adding_or_removing_count_implies_a_move() {
    let mut project = Project::applied(r#"resource "toy_box" "a" {}"#);
    assert_eq!(project.edit("{}", "{ count = 1 }").plan(), ["toy_box.a[0] from toy_box.a"]);
    project.apply();
    assert_eq!(project.edit("count = 1", "").plan(), ["toy_box.a from toy_box.a[0]"]);
}

#[test]
fn moves_chain_and_nest_whatever_their_order() {
    let mut project = Project::applied(
        r#"
        module "old" { source = "./m" }
        --- m/main.tf
        resource "toy_box" "a" { count = 1 }"#,
    );
    let (outer, inner) = (
        moved("module.mid", "module.new[0]") + &moved("module.old", "module.mid"),
        moved("toy_box.a", "toy_box.b"),
    );
    project.write(&format!(
        r#"{outer}
        module "new" {{
          source = "./m"
          count  = 1
        }}
        --- m/main.tf
        {inner}
        resource "toy_box" "b" {{ count = 1 }}"#
    ));
    assert_eq!(project.plan(), ["module.new[0].toy_box.b[0] from module.old.toy_box.a[0]"]);
}

#[test]
fn a_move_to_an_address_in_use_is_given_up_with_a_warning() {
    let b = r#"resource "toy_box" "b" {}"#;
    let mut project = Project::applied(&format!("resource \"toy_box\" \"a\" {{}}\n{b}"));
    project.write(&(moved("toy_box.a", "toy_box.b") + b));
    assert_eq!(project.plan(), ["toy_box.a Delete DeleteBecauseNoResourceConfig"]);
    assert_eq!(project.warnings(), ["Unresolved resource instance address changes"]);
}

#[test]
fn moves_that_contradict_the_configuration_or_each_other_are_refused() {
    for (moves, summary) in [
        (vec![("a", "x")], "Moved object still exists"),
        (vec![("x", "x")], "Redundant move statement"),
        (vec![("x", "a"), ("x", "y")], "Ambiguous move statements"),
        (vec![("x", "a"), ("y", "a")], "Ambiguous move statements"),
        (vec![("x", "y"), ("y", "x")], "Cyclic dependency in move statements"),
    ] {
        let blocks = moves
            .iter()
            .map(|(from, to)| moved(&format!("toy_box.{from}"), &format!("toy_box.{to}")));
        let mut project =
            Project::new(&(blocks.collect::<String>() + r#"resource "toy_box" "a" {}"#));
        assert_eq!(project.refusal(), [summary]);
    }
}

#[test]
fn a_removed_block_forgets_or_destroys() {
    let mut project = Project::applied(r#"resource "toy_box" "a" {}"#);
    project.write("removed {\n from = toy_box.a\n lifecycle { destroy = true }\n}");
    assert_eq!(project.plan(), ["toy_box.a Delete DeleteBecauseNoResourceConfig"]);
    assert_eq!(project.edit("true", "false").apply(), [""; 0]);
    assert!(project.state.instances.is_empty());
}

#[test]
fn import_blocks_repeat_and_need_their_instances() {
    let mut project = Project::new(
        r#"
        import {
          for_each = ["x", "y"]
          to       = toy_box.a[each.key]
          id       = each.value
        }
        resource "toy_box" "a" {
          count = 2
          name  = ["x", "y"][count.index]
        }"#,
    );
    assert_eq!(project.plan(), ["toy_box.a[0] imported", "toy_box.a[1] imported"]);
    assert_eq!(
        project.edit("= 2", "= 1").refusal(),
        ["Configuration for import target does not exist"]
    );
    assert_eq!(
        project.edit("each.value", "sensitive(each.value)").refusal(),
        ["Invalid import id argument"]
    );
}

#[test]
fn the_import_command_adopts_one_object_whatever_its_block_says() {
    let mut project =
        Project::new("resource \"toy_box\" \"a\" { name = [] }\nresource \"toy_box\" \"b\" {}");
    project.options.import = Some(("toy_box.a".parse().unwrap(), Import::Id("x".into())));
    project.state = project.in_mode(Mode::RefreshOnly).make_plan().prior;
    assert_eq!((project.errors(), project.addresses()), (vec![], vec!["toy_box.a".into()]));
    assert_eq!(project.refusal(), ["Resource already managed"]);
}

#[test]
fn a_move_out_of_a_module_keeps_that_module_from_moving_with_count() {
    let module = "--- m/main.tf\nresource \"toy_box\" \"a\" {}";
    let mut project = Project::applied(&format!("module \"m\" {{ source = \"./m\" }}\n{module}"));
    project.write(
        r#"
        module "m" {
          source = "./m"
          count  = 1
        }
        resource "toy_box" "b" {}
        moved {
          from = module.m.toy_box.a
          to   = toy_box.b
        }
        --- m/main.tf
        "#,
    );
    assert_eq!(project.plan(), ["toy_box.b from module.m.toy_box.a"]);
}
