use super::*;

/// Each line is a configuration, with `;` for a line end, and the error that stops its plan.
const CASES: &str = r#"
resource "toy_bax" "a" {}                                   => Invalid resource type
resource "toy_box" "a" { nme = 1 }                          => Unsupported argument
resource "toy_box" "a" { name = [] }                        => Incorrect attribute value type
resource "toy_box" "a" { name = var.x }                     => Reference to undeclared input variable
resource "toy_box" "a" { name = try(var.x, 1) }             => Reference to undeclared input variable
resource "toy_box" "a" { name = toy_box.a.id }              => Self-referential block
resource "toy_box" "a" { name = count.index }               => Reference to "count" in non-counted context
resource "toy_box" "a" { name = self.id }                   => Invalid "self" reference
resource "toy_box" "a" { count = -1 }                       => Invalid count argument
resource "toy_box" "a" { count = null }                     => Invalid count argument
resource "toy_box" "a" { count = 0.5 }                      => Invalid count argument
resource "toy_box" "a" { count = 1e30 }                     => Too many instances
resource "toy_box" "a" { count = length(timestamp()) }      => Invalid count argument
resource "toy_box" "a" { for_each = ["x"] }                 => Invalid for_each argument
resource "toy_box" "a" { for_each = sensitive({ x = 1 }) }  => Invalid for_each argument
resource "toy_box" "a" { for_each = toset([uuid()]) }       => Invalid for_each argument
resource "toy_box" "a" { for_each = toset([1]) }            => Invalid for_each argument
resource "toy_box" "a" { for_each = toset(["x", null]) }    => Invalid for_each argument
resource "toy_box" "a" {; count = 0; name = []; }           => Incorrect attribute value type
resource "toy_box" "a" {; count = 0; name = "invalid"; }    => Toy refuses
resource "toy_box" "a" {; tag {}; tag {}; tag {}; tag {}; } => Too many tag blocks
resource "toy_box" "a" {; count = 1; depends_on = [count.index]; } => Invalid depends_on reference
resource "toy_box" "a" {; count = 0; lifecycle {; postcondition {; condition = self.nme; error_message = "No."; }; }; } => Unsupported attribute
provider "toy" {; alias = "unused"; for_each = ["x"]; }     => Invalid for_each argument
locals { a = local.a }                                      => Cycle
locals {; a = local.b; b = local.a; }                       => Cycle
output "o" { value = toy_box.known.nme }                    => Unsupported attribute
output "o" { value = toy_box.known[0] }                     => Unexpected resource instance key
output "o" { value = [sensitive(1)] }                       => Output refers to sensitive values
output "o" { value = terraform.applying }                   => Output does not allow ephemeral value
output "o" { value = { a = [1 / 0] } }                      => Output cannot be stored
variable "v" {}                                             => No value for required variable
"#;

#[test]
fn a_bad_configuration_gets_one_error_with_a_place_and_a_hint() {
    for case in CASES.trim().lines() {
        let (text, summary) = case.split_once(" => ").unwrap();
        let known = r#"resource "toy_box" "known" {}"#;
        let mut project = Project::new(&format!("{known}\n{}", text.replace(';', "\n")));
        assert_eq!(project.refusal(), [summary], "{case}");
        let problem = &project.problems[0];
        assert!(
            problem.span.is_some() && (problem.hint.is_some() || summary == "Toy refuses"),
            "{case}"
        );
    }
}

#[test]
fn validation_reports_independent_errors_together_whatever_the_variables() {
    let project = Project::new(
        r#"
        variable "n" { type = number }
        resource "toy_box" "a" {
          count = var.n
          name  = "invalid"
        }
        resource "toy_box" "b" { note = var.n.missing }
        module "m" { source = "./m" }
        output "o" { value = module.m.absent }
        --- m/main.tf
        output "present" { value = 1 }"#,
    );
    let problems = block_on(project.program().validate());
    let mut summaries: Vec<&str> = problems.iter().map(|it| it.summary.as_str()).collect();
    summaries.sort();
    assert_eq!(summaries, ["Toy refuses", "Unsupported attribute", "Unsupported attribute"]);
}

#[test]
fn a_block_without_instances_need_not_suit_the_values_that_switch_it_off() {
    let mut project = Project::new(
        r#"
        module "m" { source = "./m" }
        --- m/main.tf
        variable "name" { default = null }
        resource "toy_box" "a" {
          count = var.name == null ? 0 : 1
          name  = "${var.name}-box"
        }"#,
    );
    assert_eq!(project.plan(), [""; 0]);
}
