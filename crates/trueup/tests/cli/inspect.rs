//! The commands that only read the state or the configuration.

use crate::sandbox::{Runnable, SIMPLE, Sandbox, tofu};

const STACK: &str = r#"
terraform {
  required_providers {
    null = { source = "hashicorp/null", version = ">= 3.0" }
  }
}
variable "unset" { default = 2 }
resource "null_resource" "n" { count = 11 }
resource "terraform_data" "d" { input = { k = ["v"] } }
module "m" { source = "./m" }
output "list" { value = terraform_data.d.output.k }
output "text" { value = "two\nlines" }
output "number" { value = 1.5 }
"#;

fn stack() -> Sandbox {
    let sandbox = Sandbox::new(STACK);
    sandbox.write("m/main.tf", "resource \"random_id\" \"r\" { byte_length = 2 }");
    sandbox.ok("init");
    sandbox.ok("apply -auto-approve");
    sandbox.tofu("init").exits(0);
    sandbox
}

#[test]
fn what_scripts_read_is_what_opentofu_prints() {
    let sandbox = stack();
    for line in [
        "output",
        "output list",
        "output text",
        "output -raw text",
        "output -raw number",
        "output -raw list",
        "output -json",
        "output -json list",
        "output absent",
        "state list",
        "state ls module.m null_resource.n[3]",
        "state list null_resource.n[11]",
        "providers",
        "show",
        "validate",
    ] {
        let (ours, theirs) = (sandbox.run(line), sandbox.tofu(line));
        let sorted = |text: &str| {
            let mut lines: Vec<_> = text.split('\n').map(str::to_owned).collect();
            // OpenTofu lists in the order of the filters, and prints its tree in random order.
            if line.starts_with("state ls") || line == "providers" {
                lines.iter_mut().for_each(|it| *it = it.replace('└', "├"));
                lines.sort();
            }
            lines
        };
        assert_eq!((ours.code, sorted(&ours.out)), (theirs.code, sorted(&theirs.out)), "{line}");
    }
    for (line, key) in [
        ("show -json", "values"),
        ("show -json terraform.tfstate", "values"),
        ("show -json -config", "root_module"),
        ("validate -json", "valid"),
    ] {
        let ours = sandbox.ok(line).json();
        assert!(
            !ours[key].is_null() && ours[key] == sandbox.tofu(line).json()[key],
            "{line}: {ours}"
        );
    }
    let null = |ran: crate::sandbox::Ran| {
        ran.json()["provider_schemas"]["registry.opentofu.org/hashicorp/null"]["resource_schemas"]
            .take()
    };
    let ours = null(sandbox.ok("providers schema -json"));
    assert!(ours.is_object() && ours == null(sandbox.tofu("providers schema -json")));
}

#[test]
fn instances_are_found_by_id_and_misspelt_names_get_a_suggestion() {
    let sandbox =
        Sandbox::applied(&format!("{SIMPLE} output \"id\" {{ value = terraform_data.a.id }}"));
    let id = sandbox.ok("output -raw id").out;
    assert_eq!(sandbox.ok(&format!("state list -id={id}")).out, "terraform_data.a\n");
    sandbox.fails("state list terraform_data.b", &["Did you mean \"terraform_data.a\"?"]);
    sandbox.fails("output wrod", &["Did you mean \"word\"?"]);
}

#[test]
fn without_a_state_nothing_but_data_reaches_stdout() {
    let sandbox = Sandbox::new(SIMPLE);
    assert_eq!(sandbox.ok("output -raw word").complains(&["No outputs found"]).out, "");
    assert_eq!(sandbox.ok("output -json").out, "{}\n");
    assert_eq!(sandbox.ok("show").out, "No state.\n");
    assert_eq!(sandbox.ok("show -json").out, "{\"format_version\":\"1.0\"}\n");
    sandbox.fails("state list", &["No state file was found"]);
    sandbox.fails("show absent", &["Cannot read absent"]);
}

#[test]
fn the_console_evaluates_piped_expressions_until_an_error() {
    let sandbox = Sandbox::applied(SIMPLE);
    sandbox.write("more.tf", "variable \"unset\" {}");
    let input = "terraform_data.a.output\r\n\nlength([ # ]\n\"(\", \"${\"]\"}\",\n])\n\
                 trimspace(<<E\n [\nE\n)\nvar.word\nvar.unset\ntype([1])\nexit\n1";
    let ran = sandbox.trueup("console -var=word=two").fed(input).exits(0);
    assert_eq!(
        ran.out,
        "\"one\"\n2\n\"[\"\n\"two\"\n(known after apply)\ntuple([\n    number,\n])\n"
    );
    let ran = sandbox.trueup("console").fed("1\nvar.wrod\n2\n");
    assert_eq!(ran.fails(&["<console-input>", "Did you mean \"word\"?"]).out, "1\n");
}

#[test]
fn the_console_shows_types_as_opentofu_does() {
    let sandbox = Sandbox::empty();
    let input = "type({a=[1,{}], s=toset([{x=[]}]), n=null, l=tolist([[]]), m=tomap({a=tolist([1])}), z=[tolist([tolist([{a=1}])])]})";
    let theirs = sandbox.command(tofu(), "console").fed(input).exits(0).out;
    assert_eq!(sandbox.trueup("console").fed(input).out, theirs);
}

#[test]
fn validation_as_json_holds_every_problem() {
    let sandbox = Sandbox::new("resource \"terraform_data\" \"a\" {\n  inptu = 1\n}");
    let ran = sandbox.run("validate -json").exits(1);
    assert_eq!(ran.err, "");
    let json = ran.json();
    assert_eq!((&json["valid"], &json["error_count"]), (&false.into(), &1.into()));
    assert_eq!(json["diagnostics"][0]["range"]["start"]["line"], 2);
    sandbox.write("main.tf", "resource {");
    assert_eq!(sandbox.run("validate -json").exits(1).json()["valid"], false);
}
