use super::*;

const MODULE: &str = r#"
--- m/main.tf
variable "name" { type = string }
resource "toy_box" "b" { name = var.name }
output "id" { value = toy_box.b.id }
"#;

#[test]
fn values_flow_through_locals_modules_and_repetition() {
    let mut project = Project::new(&format!(
        r#"
        resource "toy_box" "a" {{
          count = 2
          name  = "a${{count.index}}"
        }}
        locals {{ ids = {{ for at, it in toy_box.a : "k${{at}}" => it.id }} }}
        module "m" {{
          source   = "./m"
          for_each = local.ids
          name     = each.value
        }}
        output "one" {{ value = module.m["k1"].id }}
        output "all" {{ value = module.m }}
        {MODULE}"#
    ));
    assert_eq!(project.apply(), ["create a0", "create a1", "create id-a0", "create id-a1"]);
    assert_eq!(project.output("one"), r#""id-id-a1""#);
    assert_eq!(project.output("all"), r#"{"k0": {"id": "id-id-a0"}, "k1": {"id": "id-id-a1"}}"#);
    assert_eq!(project.plan(), [""; 0]);
    assert_eq!(
        project.edit("count = 2", "count = 1").edit("k1", "k0").plan(),
        [
            "toy_box.a[1] Delete DeleteBecauseCountIndex",
            "module.m[\"k1\"].toy_box.b Delete DeleteBecauseNoModule"
        ]
    );
    assert_eq!(project.in_mode(Mode::Destroy).apply().len(), 4);
    assert!(project.state.instances.is_empty() && project.state.outputs.is_empty());
}

#[test]
fn what_is_not_enabled_is_null() {
    let mut project = Project::applied(&format!(
        r#"
        resource "toy_box" "a" {{
          lifecycle {{ enabled = true }}
        }}
        module "m" {{
          source = "./m"
          name   = "m"
          lifecycle {{ enabled = true }}
        }}
        output "o" {{ value = [toy_box.a == null, module.m == null, try(module.m.id, "none")] }}
        {MODULE}"#
    ));
    assert_eq!(project.output("o"), r#"[false, false, "id-m"]"#);
    assert_eq!(
        project.edit("true", "false").plan()[0],
        "toy_box.a Delete DeleteBecauseEnabledFalse"
    );
    project.apply();
    assert_eq!(project.output("o"), r#"[true, true, "none"]"#);
}

#[test]
fn dynamic_blocks_join_written_ones() {
    let project = Project::applied(
        r#"
        resource "toy_box" "a" {
          tag { key = "first" }
          dynamic "tag" {
            for_each = { x = 1, y = 2 }
            content { key = "${tag.key}${tag.value}" }
          }
        }
        output "o" { value = toy_box.a.tag[*].key }"#,
    );
    assert_eq!(project.output("o"), r#"list["first", "x1", "y2"]"#);
}

#[test]
fn an_attribute_written_as_blocks_is_null_if_there_are_none() {
    let project = Project::applied(
        r#"
        resource "toy_box" "a" {
          count = 2
          dynamic "rule" {
            for_each = range(count.index)
            content { port = rule.value }
          }
        }
        output "o" { value = toy_box.a[*].rule }"#,
    );
    assert_eq!(project.output("o"), r#"[null, list[{"port": 0}]]"#);
}

#[test]
fn order_passes_through_a_block_with_no_instances_and_into_the_state() {
    let mut project = Project::new(&format!(
        r#"
        resource "toy_box" "z" {{ name = "z" }}
        resource "toy_box" "none" {{
          count      = 0
          depends_on = [toy_box.z]
        }}
        module "m" {{
          source     = "./m"
          name       = "inner"
          depends_on = [toy_box.none]
        }}
        resource "toy_box" "a" {{
          name       = "a"
          depends_on = [module.m]
        }}
        {MODULE}"#
    ));
    assert_eq!(project.apply(), ["create z", "create inner", "create a"]);
    let a = project.state.instances[&"toy_box.a".parse().unwrap()].current.clone().unwrap();
    assert_eq!(format!("{:?}", a.dependencies), "[module.m.toy_box.b, toy_box.none, toy_box.z]");
    assert_eq!(project.write("").apply(), ["delete a", "delete inner", "delete z"]);
}

#[test]
fn a_data_source_waits_only_for_pending_changes_that_it_names() {
    let mut project = Project::new(
        r#"
        resource "toy_box" "a" { name = "a" }
        locals { name = toy_box.a.name }
        data "toy_look" "direct" { name = toy_box.a.name }
        data "toy_look" "indirect" { name = local.name }
        data "toy_look" "unknown" { name = toy_box.a.id }"#,
    );
    let expected = [
        "data.toy_look.direct Read ReadBecauseDependencyPending",
        "data.toy_look.unknown Read ReadBecauseConfigUnknown",
        "toy_box.a Create",
    ];
    assert_eq!(project.plan(), expected);
    assert_eq!(project.apply(), ["create a", "read a", "read id-a"]);
    assert_eq!(project.plan(), [""; 0]);
}

#[test]
fn create_before_destroy_spreads_to_dependencies() {
    let mut project = Project::applied(
        r#"
        resource "toy_box" "a" { name = "old" }
        resource "toy_box" "b" {
          name = toy_box.a.id
          lifecycle { create_before_destroy = true }
        }"#,
    );
    let calls = project.edit("old", "new").apply();
    assert_eq!(calls, ["create new", "create id-new", "delete id-old", "delete old"]);
}

#[test]
fn a_trigger_fires_for_its_own_instance_and_attribute() {
    let mut project = Project::applied(
        r#"
        resource "toy_box" "a" {
          count = 2
          note  = ["same", "old"][count.index]
        }
        resource "toy_box" "by_index" {
          count = 2
          lifecycle { replace_triggered_by = [toy_box.a[count.index].note] }
        }
        resource "toy_box" "by_name" {
          lifecycle { replace_triggered_by = [toy_box.a[1].name] }
        }
        resource "toy_box" "whole" {
          lifecycle { replace_triggered_by = [toy_box.a] }
        }"#,
    );
    let expected = [
        "toy_box.a[1] Update",
        "toy_box.by_index[1] DeleteThenCreate ReplaceByTriggers",
        "toy_box.whole DeleteThenCreate ReplaceByTriggers",
    ];
    assert_eq!(project.edit("old", "new").plan(), expected);
}

#[test]
fn prevent_destroy_also_guards_an_instance_that_count_drops() {
    let mut project = Project::applied(
        r#"
        resource "toy_box" "a" {
          count = 1
          lifecycle { prevent_destroy = true }
        }"#,
    );
    assert_eq!(project.edit("= 1", "= 0").refusal(), ["Instance cannot be destroyed"]);
}

#[test]
fn a_failure_leaves_the_outputs_that_depend_on_it() {
    let mut project = Project::applied(
        r#"
        resource "toy_box" "a" { name = "fine" }
        output "a" { value = toy_box.a.id }
        output "other" { value = "fine" }"#,
    );
    project.edit("fine", "broken").apply();
    assert_eq!(project.errors(), ["Toy refuses"]);
    assert_eq!([project.output("a"), project.output("other")], [r#""id-fine""#, r#""broken""#]);
}

#[test]
fn an_output_that_the_plan_knew_is_recorded_as_it_was_shown() {
    let mut project = Project::new(r#"output "o" { value = file("text") }"#);
    std::fs::write(project.dir.path().join("text"), "planned").unwrap();
    let plan = project.make_plan();
    std::fs::write(project.dir.path().join("text"), "later").unwrap();
    project.apply_with(&project.program(), &plan);
    assert_eq!(project.output("o"), r#""planned""#);
}

#[test]
fn a_destroy_gets_past_a_count_that_only_a_missing_object_could_tell() {
    let mut project = Project::applied(r#"resource "toy_box" "b" { name = "b" }"#);
    project.write(
        r#"
        resource "toy_box" "a" {}
        resource "toy_box" "b" { count = length(toy_box.a.id) }"#,
    );
    assert_eq!(project.in_mode(Mode::Destroy).apply(), ["delete b"]);
}

#[test]
fn readers_of_a_wide_block_cost_edges_and_evaluations_in_proportion() {
    let mut project = Project::new(
        r#"
        terraform {
          required_providers { toy = { source = "hashicorp/toy" } }
        }
        resource "toy_box" "a" { count = 200 }
        locals { all = [toy_box.a, provider::toy::shout("once")][0] }
        resource "toy_box" "b" {
          count = 200
          name  = local.all[count.index].id
        }"#,
    );
    let edges: usize = project.make_plan().graph.iter().map(|node| node.after.len()).sum();
    assert!(edges <= 2 * 400, "{edges}");
    assert_eq!(project.apply().iter().filter(|call| *call == "shout once").count(), 1);
}

#[test]
fn a_long_chain_of_values_needs_no_deep_stack() {
    let links: String = (1..=5000).map(|at| format!("v{at} = local.v{}\n", at - 1)).collect();
    let mut project = Project::new(&format!(
        r#"
        resource "toy_box" "a" {{ name = "a" }}
        locals {{
          v0 = toy_box.a.id
          {links}
        }}
        resource "toy_box" "b" {{ name = local.v5000 }}"#
    ));
    assert_eq!(project.apply(), ["create a", "create id-a"]);
}

#[test]
fn the_console_reads_the_state_and_knows_nothing_else() {
    let mut project = Project::applied(r#"resource "toy_box" "a" { name = "a" }"#);
    project.files +=
        "\nresource \"toy_box\" \"b\" {}\nlocals {\n id = toy_box.a.id\n bad = 1 + \"x\"\n}";
    let console = block_on(project.program().console(&project.state)).unwrap();
    let evaluate = |text: &str| {
        let expr =
            trueup_hcl::parse_expression(&project.options.sources.add("input", text)).unwrap();
        console.evaluate(&expr).map_or_else(|it| it[0].summary.clone(), |it| format!("{it:?}"))
    };
    assert_eq!(evaluate("[local.id, toy_box.b.id]"), r#"["id-a", (unknown string)]"#);
    assert_eq!([evaluate("local.bad"), evaluate("local.bad")], ["Invalid operand"; 2]);
    assert_eq!(evaluate("local.other"), "Reference to undeclared local value");
}

#[test]
fn an_ignored_argument_that_only_becomes_sensitive_changes_nothing() {
    let mut project = Project::applied(
        r#"
        resource "toy_box" "a" {
          note = "same"
          lifecycle { ignore_changes = [note] }
        }"#,
    );
    assert_eq!(project.edit("\"same\"", "sensitive(\"same\")").plan(), [""; 0]);
}
