use crate::sandbox::{APPLY, Runnable, Sandbox};

const ASKED: &str = r#"
variable "name" { description = "What to call it" }
variable "sizes" { type = list(number) }
output "all" { value = "${var.name}:${sum(var.sizes)}" }
"#;

#[test]
fn missing_values_are_asked_for_in_order_and_then_approval() {
    let sandbox = Sandbox::new(ASKED);
    let ran = sandbox.trueup("apply").fed("my web\r\n[1, 2]\nyes\n").exits(0);
    ran.says(&["var.name What to call it Enter a value:", "all = \"my web:3\""]);
    sandbox.trueup("plan").fed("web\n[true]\n").fails(&["Invalid value", "var.sizes"]);
    sandbox.trueup("plan").fed("web\n").fails(&["No value for required variable", "\"sizes\""]);
}

#[test]
fn without_input_every_missing_value_is_an_error() {
    let sandbox = Sandbox::new(ASKED);
    let (mut by_flag, mut by_setting) =
        (sandbox.trueup("plan -input=false"), sandbox.trueup("plan"));
    for command in [&mut by_flag, by_setting.env("TF_INPUT", "0")] {
        command
            .fed("web\n[1]\n")
            .fails(&["\"name\"", "\"sizes\"", "main.tf line 2"])
            .omits("Enter");
    }
    for line in ["init", "validate", "providers"] {
        sandbox.ok(line).omits("Enter");
    }
}

#[test]
fn later_sources_win() {
    let sandbox = Sandbox::new("variable \"v\" {}\noutput \"v\" { value = var.v }");
    let wins = |flags: &str, winner: &str| {
        let ran = sandbox.trueup(&format!("plan {flags}")).env("TF_VAR_v", "environment").ran();
        ran.exits(0).says(&[&format!("v = \"{winner}\"")]);
    };
    wins("", "environment");
    sandbox.write("terraform.tfvars", "v = \"default file\"");
    wins("", "default file");
    sandbox.write("a.auto.tfvars.json", "{\"v\": \"automatic\"}");
    wins("", "automatic");
    sandbox.write("named", "v = \"named\"");
    wins("-var v=flag -var-file named", "named");
    wins("-var-file named -var v=flag", "flag");
    sandbox.fails("init -var-file=absent", &["absent"]);
}

#[test]
fn a_secret_is_shown_only_when_asked_for() {
    let sandbox = Sandbox::new(
        r#"variable "key" { sensitive = true }
        resource "terraform_data" "a" { triggers_replace = var.key }
        output "key" {
          value     = var.key
          sensitive = true
        }"#,
    );
    sandbox.write("terraform.tfvars", "key = \"hunter2\"");
    for line in ["plan -out=p", "show p", APPLY, "show", "output", "refresh", "plan -destroy"] {
        sandbox.ok(line).says(&["sensitive"]).omits("hunter2");
    }
    sandbox.trueup("console").fed("var.key").exits(0).says(&["(sensitive value)"]);
    for line in ["output key", "output -raw key", "output -json", "output -show-sensitive"] {
        sandbox.ok(line).says(&["hunter2"]);
    }
}
