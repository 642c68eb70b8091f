//! `convert`, typed outputs, `const` variables, operators and functions.

use serde_json::{Value, json};

use super::{plan, terraform};
use crate::sandbox::{APPLY, Runnable, STATE, Sandbox};
use crate::twins::document;

/// Applies the files with both engines, which must store the same outputs. trueup goes through a
/// saved plan.
#[track_caller]
fn outputs_of_both(files: &[(&str, &str)]) -> Value {
    let (ours, theirs) = (Sandbox::empty(), Sandbox::empty());
    for (name, text) in files {
        ours.write(name, text);
        theirs.write(name, text);
    }
    terraform(&theirs, "init").exits(0);
    terraform(&theirs, APPLY).exits(0);
    ours.ok("fmt -recursive");
    ours.ok("validate").omits("Warning");
    plan(&ours, "");
    ours.ok("apply p");
    let outputs = document(&ours, STATE)["outputs"].take();
    assert_eq!(outputs, document(&theirs, STATE)["outputs"]);
    outputs
}

#[test]
fn convert_and_the_operators_give_what_terraform_gives() {
    let main = r#"
terraform { required_version = ">= 1.15" }
variable "none" {
  type    = object({ on = bool })
  default = null
}
resource "terraform_data" "a" { input = 7 }
locals { secret = { a = sensitive("x"), b = "y" } }
output "set" { value = convert(["a", 1], set(string)) }
output "defaults" {
  value = convert([{ a = 1, extra = 2 }, {}], list(object({ a = optional(string, "d"), b = optional(bool) })))
}
output "others" {
  value = [
    convert(null, list(number)), convert({}, map(any)), core::convert("1", number),
    convert([1, "true"], tuple([string, bool])), convert(terraform_data.a.output, string),
    [for string in [1] : convert(string, string)], try(convert("x", number), "caught"),
    issensitive(convert(local.secret, map(string))),
  ]
}
output "short" { value = [var.none != null && var.none.on, var.none == null || var.none.on] }
output "compared" { value = issensitive(local.secret == null) }
"#;
    let in_json = r#"{"output": {"json": {"value": "${convert([1], list(string))}"}}}"#;
    let outputs = outputs_of_both(&[("main.tf", main), ("more.tf.json", in_json)]);
    assert_eq!(outputs["set"], json!({"value": ["1", "a"], "type": ["set", "string"]}));
    assert_eq!(outputs["defaults"]["value"], json!([{"a": "1", "b": null}, {"a": "d", "b": null}]));
    assert_eq!(outputs["short"]["value"], json!([false, true]));
    assert_eq!(outputs["compared"]["value"], true);
    assert_eq!(outputs["json"]["value"], json!(["1"]));
}

#[test]
fn outputs_are_converted_to_their_types() {
    let main = r#"
output "x" {
  type  = string
  value = 1
}
output "overridden" {
  type  = number
  value = "2"
}
module "counted" {
  source = "./m"
  count  = 2
}
module "keyed" {
  source   = "./m"
  for_each = toset(["k"])
}
output "modules" { value = [module.counted, module.keyed, module.counted[0].o.port] }
"#;
    let module =
        r#"{"output": {"o": {"type": "object({ port = optional(number, 80) })", "value": {}}}}"#;
    let over = r#"output "overridden" { type = string }"#;
    let outputs =
        outputs_of_both(&[("main.tf", main), ("override.tf", over), ("m/main.tf.json", module)]);
    assert_eq!(outputs["x"], json!({"value": "1", "type": "string"}));
    assert_eq!(outputs["overridden"]["value"], "2");
    let one = json!({"o": {"port": 80}});
    assert_eq!(outputs["modules"]["value"], json!([[one, one], {"k": one}, 80]));
}

#[test]
fn a_value_that_does_not_fit_is_refused_without_showing_a_secret() {
    let typed = |rest: &str| format!("output \"x\" {{\ntype = map(number)\n{rest}\n}}");
    let value = |text: &str| format!("output \"x\" {{\n\nvalue = {text}\n}}");
    let sandbox = Sandbox::new(r#"locals { s = { hunter2 = "a" } }"#);
    for (text, summary) in [
        (typed("value = [1]"), "Invalid output value"),
        (typed("value = sensitive(local.s)\nsensitive = true"), "Invalid output value"),
        (value("convert(sensitive(local.s), map(number))"), "Invalid function argument"),
        (value("convert(1, strng)"), "Invalid type specification"),
        (value("convert(1, list)"), "Invalid type specification"),
        (value("convert(1)"), "Wrong number of function arguments"),
    ] {
        sandbox.write("bad.tf", text);
        sandbox.fails("plan", &[summary, "bad.tf line 3"]).omits("hunter2");
    }
}

const CONST_MODULE: &str = r#"
variable "s" {
  type  = string
  const = true
}
module "inner" { source = "../${var.s}" }
output "o" { value = module.inner.o }
"#;

#[test]
fn const_variables_choose_modules() {
    let main = r#"
variable "s" { default = "one" }
module "m" {
  source = "./m"
  s      = var.s
}
output "o" { value = module.m.o }
"#;
    let outputs = outputs_of_both(&[
        ("main.tf", main),
        ("override.tf.json", r#"{"variable": {"s": {"const": true}}}"#),
        ("m/main.tf", CONST_MODULE),
        ("one/main.tf", r#"output "o" { value = 1 }"#),
    ]);
    assert_eq!(outputs["o"]["value"], 1);
}

#[test]
fn a_const_variable_needs_a_static_value() {
    let call = |rest| format!("module \"m\" {{\nsource = \"./m\"\n{rest}\n}}\n");
    let sandbox = Sandbox::empty();
    sandbox.write("m/main.tf", "variable \"s\" { const = true }");
    sandbox.write(
        "more.tf",
        "resource \"terraform_data\" \"a\" {}\nvariable \"v\" {\nconst = false\ndefault = \"m\"\n}",
    );
    for argument in ["s = terraform_data.a.id", "s = count.index\ncount = 1", "s = var.v"] {
        sandbox.write("main.tf", call(argument));
        sandbox.fails("validate", &["Const variables must be known", "main.tf line 3"]);
    }
    sandbox.write("main.tf", "module \"m\" { source = \"./${var.v}\" }");
    sandbox.fails("validate", &["Unable to use variable in static context", "main.tf line 1"]);
}

#[test]
fn yaml_merges_several_mappings_and_the_last_one_wins() {
    let sandbox = Sandbox::empty();
    let console = |text: &str| sandbox.trueup("console").fed(&format!("jsonencode({text})\n"));
    let anchors = r"a: &a {x: 1, z: 1}\nb: &b {w: 2, z: 2}\n";
    for merge in ["<<: [*a, *b]", "!!merge m: [*a, *b]", r"<<: *a\n  <<: [*b]"] {
        console(&format!(r#"yamldecode("{anchors}c:\n  {merge}").c"#))
            .says(&[r#""{\"w\":2,\"x\":1,\"z\":2}""#]);
    }
    console(&format!(r#"yamldecode("{anchors}c:\n  <<: [*a, 1]")"#)).fails(&["can be merged"]);
}

#[test]
fn a_language_block_must_allow_opentofu_1_12() {
    let language = |body: &str| format!("language {{\n{body}\n}}");
    let allowing = |text| language(&format!("compatible_with {{ opentofu = \"{text}\" }}"));
    let sandbox = Sandbox::new(&allowing(">= 1.12"));
    let others = r#"{"language": {"edition": "tofu2024", "experiments": [],
        "compatible_with": {"opentofu": "1.12.3", "other": "anything"}}}"#;
    sandbox.write("more.tf.json", others);
    sandbox.ok("plan").omits("Warning");
    for (text, summary) in [
        (allowing(">= 1.13"), "Unsupported language version"),
        (allowing("< 1.12"), "Unsupported language version"),
        (allowing("soon"), "Invalid version constraint"),
        (language("edition = tofu2030"), "Unsupported language edition"),
        (language("experiments = [x]"), "language experiments"),
    ] {
        sandbox.write("main.tf", text);
        sandbox.fails("validate", &[summary, "main.tf line 2"]);
    }
    sandbox.write("main.tf", "");
    sandbox.write("override.tf", allowing(">= 1.12"));
    sandbox.fails("validate", &["Unsupported override"]);
}
