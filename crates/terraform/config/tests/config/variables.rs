use serde_json::{Value as Json, json};
use trueup_diagnostic::Sources;
use trueup_value::json::encode_plain;

use crate::support::Project;

/// The root variables as expressions see them, after checking that OpenTofu agrees.
fn values(project: &Project) -> Json {
    let loaded = project.load();
    let variables = &loaded.config().root().module.variables;
    let ours = Json::from_iter(variables.iter().map(|(name, variable)| {
        let value = variable.prepare(loaded.values.given.get(name).map(|it| it.value.clone()));
        (&**name, encode_plain(&value.unwrap()).unwrap().parse::<Json>().unwrap())
    }));
    let all: String = variables.keys().map(|name| format!("{name} = var.{name},")).collect();
    project.write("outputs.tf", format!("output \"all\" {{ value = {{ {all} }} }}"));
    let options = project.arguments.iter().map(String::as_str);
    project.tofu(&Vec::from_iter(["apply", "-auto-approve"].into_iter().chain(options)));
    assert_eq!(ours, project.tofu(&["output", "-json", "all"]).parse::<Json>().unwrap());
    ours
}

#[test]
fn later_sources_win() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];
    let native = |from: usize| {
        names[from..].iter().map(|it| format!("{it} = \"{from}\"\n")).collect::<String>()
    };
    let json = |from: usize| {
        Json::from_iter(names[from..].iter().map(|it| (*it, from.to_string()))).to_string()
    };
    let mut project = Project::new(&[
        ("main.tf", names.map(|it| format!("variable \"{it}\" {{ default = \"0\" }}\n")).concat()),
        ("terraform.tfvars", native(2)),
        ("terraform.tfvars.json", json(3)),
        ("a.auto.tfvars.json", json(4)),
        ("b.auto.tfvars", native(5)),
        ("named.tfvars", native(7)),
        ("unused.tfvars", native(0).replace('0', "unused")),
    ]);
    project.environment =
        names[1..].iter().map(|it| (format!("TF_VAR_{it}"), "1".into())).collect();
    project.arguments =
        ["-var=g=6", "-var=h=6", "-var-file=named.tfvars", "-var=i=8"].map(String::from).into();
    assert_eq!(
        values(&project),
        Json::from_iter(names.iter().zip(0..).map(|(it, at)| (*it, at.to_string())))
    );
}

#[test]
fn text_is_parsed_and_completed_by_the_declared_type() {
    let mut project = Project::new(&[(
        "main.tf",
        r#"
        variable "untyped" {}
        variable "text" { type = string }
        variable "number" { type = number }
        variable "anything" { type = any }
        variable "objects" {
          type = list(object({ a = optional(string, "x"), b = optional(object({ c = optional(number, 1) }), {}) }))
        }
        variable "firm" {
          type     = list(string)
          nullable = false
          default  = [1]
        }
        variable "loose" {
          type    = list(string)
          default = []
        }"#,
    )]);
    let given = [
        "untyped=[1]",
        "text=\"a\"=b",
        "number=1.50",
        "anything=[1]",
        "objects=[{ a = null }]",
        "firm=null",
        "loose=null",
    ];
    project.arguments = given.map(|it| format!("-var={it}")).into();
    project.environment = vec![("TF_VAR_undeclared".into(), "[".into())];
    let expected = json!({
        "untyped": "[1]", "text": "\"a\"=b", "number": 1.5, "anything": [1],
        "objects": [{ "a": "x", "b": { "c": 1 } }], "firm": ["1"], "loose": null,
    });
    assert_eq!(values(&project), expected);
}

#[test]
fn a_prompt_fills_what_is_missing() {
    let mut loaded = Project::new(&[("main.tf", "variable \"n\" { type = number }")]).load();
    let root = loaded.config.take().unwrap().root().module.clone();
    let variable = loaded.values.missing(&root)[0];
    assert!(loaded.values.answer(variable, "many", &Sources::default()).is_err());
    loaded.values.answer(variable, "3", &Sources::default()).unwrap();
    assert!(loaded.values.missing(&root).is_empty());
}

#[test]
fn no_error_shows_a_secret() {
    let declaration = "variable \"v\" {\ntype = map(number)\nsensitive = true\n}";
    for value in
        ["hunter2", "{ hunter2 = \"hunter2\" }", "{ a = 1 hunter2 }", "\"hunter2", "hunter2()"]
    {
        let in_file = Project::new(&[
            ("main.tf", declaration),
            ("terraform.tfvars", &format!("v = {value}")),
        ]);
        let mut in_option = Project::new(&[("main.tf", declaration)]);
        in_option.arguments.push(format!("-var=v={value}"));
        for loaded in [in_file.load(), in_option.load()] {
            assert!(loaded.problems.has_errors());
            for problem in loaded.problems.iter() {
                assert!(!format!("{problem:?}").contains("hunter2"), "{problem:?}");
                let file = loaded.sources.get(problem.span.unwrap().file).unwrap();
                assert!(problem.hides_source || !file.text.contains("hunter2"), "{problem:?}");
            }
        }
    }
}
