//! Checks that costs grow linearly, by counting evaluations and allocated bytes instead of time.

use std::collections::BTreeMap;

use trueup_testkit::Counting;

use super::*;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Each expression of interest calls a provider function, and the provider logs every call.
const COUNTED_CALLS: &str = r#"
    terraform {
      required_providers { toy = { source = "hashicorp/toy" } }
    }
    locals { shared = provider::toy::shout("local") }
    resource "toy_box" "a" {
      for_each = toset([for i in range(length(provider::toy::shout("for_each")) / 8 * SIZE) : "k${i}"])
      name     = "${each.key}${local.shared}${provider::toy::shout("argument")}"
    }
    locals { ids = [provider::toy::shout("derived"), { for k, a in toy_box.a : k => a.id }] }
    module "m" {
      source   = "./m"
      for_each = toy_box.a
      name     = "${local.ids[1][each.key]}${provider::toy::shout("variable")}"
    }
    output "o" { value = [provider::toy::shout("output"), module.m] }
--- m/main.tf
    variable "name" {}
    resource "toy_box" "b" {
      count = 3
      name  = "${var.name}${count.index}"
    }"#;

fn evaluations(calls: Vec<String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for name in calls.iter().filter_map(|call| call.strip_prefix("shout ")) {
        *counts.entry(name.into()).or_default() += 1;
    }
    counts
}

#[test]
fn an_expression_is_evaluated_once_in_a_phase_for_each_instance_that_it_is_written_in() {
    for size in [5, 50] {
        // A plan validates first, with one instance of everything.
        let expected = |more: usize| {
            let once = ["local", "for_each", "derived", "output"].map(|it| (it.into(), 1 + more));
            let each = ["argument", "variable"].map(|it| (it.into(), size + more));
            BTreeMap::<String, usize>::from_iter(once.into_iter().chain(each))
        };
        let mut project = Project::new(&COUNTED_CALLS.replace("SIZE", &size.to_string()));
        assert_eq!(evaluations(project.apply()), expected(0));
        assert_eq!(project.plan(), [""; 0]);
        assert_eq!(evaluations(project.log.take()), expected(1));
    }
}

/// Work that is quadratic nearly always copies something, so it shows in what is allocated.
#[track_caller]
fn assert_linear(files: impl Fn(usize) -> String) {
    assert_linear_with_targets(&[], files);
}

#[track_caller]
fn assert_linear_with_targets(addresses: &[&str], files: impl Fn(usize) -> String) {
    let [small, large] = [100, 1000].map(|size| allocated(size, addresses, &files(size)));
    let growth = [0, 1, 2].map(|at| large[at] / small[at]);
    assert!(growth.iter().all(|it| *it <= 12.0), "create, no change and destroy grew {growth:?}");
}

/// The bytes that it takes to create `size` objects, to apply no change, and to destroy them.
#[track_caller]
fn allocated(size: usize, addresses: &[&str], files: &str) -> [f64; 3] {
    let mut project = Project::new(files);
    project.options.targets = targets(addresses);
    let costs = [Mode::Normal, Mode::Normal, Mode::Destroy].map(|mode| {
        let before = ALLOCATOR.allocated();
        let calls = project.in_mode(mode).apply().len();
        (calls, ALLOCATOR.allocated() - before)
    });
    assert_eq!(costs.map(|(calls, _)| calls), [size, 0, size]);
    costs.map(|(_, bytes)| bytes as f64)
}

#[test]
fn instances_that_read_others_by_index_cost_linearly() {
    assert_linear(|size| readers(size, "toy_box.a[count.index].id"));
}

#[test]
fn a_run_with_targets_costs_linearly() {
    let files = |size| readers(size, "toy_box.a[0].id");
    assert_linear_with_targets(&["toy_box.a", "toy_box.b"], files);
}

#[test]
fn a_wide_for_each_that_another_reads_costs_linearly() {
    assert_linear(|size| {
        let text = r#"
            resource "toy_box" "a" {
              for_each = toset([for i in range(HALF) : "k${i}"])
              name     = each.key
            }
            resource "toy_box" "b" {
              for_each = toy_box.a
              name     = "${each.value.id}${toy_box.a[each.key].id}"
            }"#;
        text.replace("HALF", &(size / 2).to_string())
    });
}

#[test]
fn module_instances_that_read_others_cost_linearly() {
    assert_linear(|size| {
        let call = |name, text| {
            format!(
                "module \"{name}\" {{\n source = \"./m\"\n count = {}\n x = {text}\n}}\n",
                size / 2
            )
        };
        let module = r#"--- m/main.tf
            variable "x" {}
            resource "toy_box" "a" { name = var.x }
            output "id" { value = toy_box.a.id }"#;
        call("m", "count.index") + &call("n", "module.m[count.index].id") + module
    });
}

/// Each link's `dependencies` name every link before it, so their number is quadratic.
#[test]
fn a_long_chain_costs_linearly_apart_from_a_fixed_cost_for_each_dependency() {
    let link = |at| {
        format!("resource \"toy_box\" \"c{at}\" {{ name = length(toy_box.c{}.id) }}\n", at - 1)
    };
    let [small, large] = [100, 1000].map(|size| {
        let links: String = (1..size).map(link).collect();
        allocated(size, &[], &format!("resource \"toy_box\" \"c0\" {{}}\n{links}"))
    });
    let dependencies = 1000.0 * 999.0 / 2.0;
    let each = [0, 1, 2].map(|at| (large[at] - 10.0 * small[at]) / dependencies);
    let is_cheap = each[0] <= 64.0 && each[1] <= 64.0 && each[2] <= 640.0;
    assert!(is_cheap, "create, no change and destroy took {each:?} bytes for each dependency");
}

/// Two blocks that each have half of the instances. `name` is the second block's name expression.
fn readers(size: usize, name: &str) -> String {
    let text = r#"
        locals { names = [for i in range(HALF) : "n${i}"] }
        resource "toy_box" "a" {
          count = HALF
          name  = count.index
        }
        resource "toy_box" "b" {
          count = HALF
          name  = NAME
        }"#;
    text.replace("HALF", &(size / 2).to_string()).replace("NAME", name)
}

#[test]
fn instances_that_pick_from_a_computed_list_cost_linearly() {
    for name in [
        r#"element(concat(toy_box.a[*].id, [""]), count.index)"#,
        "toy_box.a.*.id[count.index]",
        "[for it in toy_box.a : it.id][count.index]",
        "tolist(toset(local.names))[count.index]",
    ] {
        assert_linear(|size| readers(size, name));
    }
}

#[test]
fn module_instances_that_are_all_given_one_list_cost_linearly() {
    let text = r#"
        locals { names = [for i in range(SIZE) : "n${i}"] }
        module "m" {
          source = "./m"
          count  = SIZE
          all    = local.names
          at     = count.index
        }
--- m/main.tf
        variable "at" {}
        variable "all" {
          type = list(string)
          validation {
            condition     = alltrue([for it in var.all : it != ""])
            error_message = "A name is empty."
          }
        }
        resource "toy_box" "a" { name = var.all[var.at] }"#;
    assert_linear(|size| text.replace("SIZE", &size.to_string()));
}

#[test]
fn many_instances_of_a_block_with_many_references_cost_linearly() {
    assert_linear(|size| {
        let locals: String = (0..size).map(|at| format!("l{at} = {at}\n")).collect();
        let all: String = (0..size).map(|at| format!("local.l{at}, ")).collect();
        format!("locals {{\n{locals}}}\nresource \"toy_box\" \"a\" {{ count = length([{all}]) }}")
    });
}

#[test]
fn a_move_for_each_key_costs_linearly() {
    assert_linear(|size| {
        let moved =
            |at| format!("moved {{\n from = toy_box.a[\"k{at}\"]\n to = toy_box.a[{at}]\n}}\n");
        format!("resource \"toy_box\" \"a\" {{ count = {size} }}\n")
            + &(0..size).map(moved).collect::<String>()
    });
}
