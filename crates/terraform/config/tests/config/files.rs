//! Which files are read, how they are saved, and how overrides combine them.

use trueup_config::Repetition;
use trueup_hcl::MAX_FILE_BYTES;
use trueup_model::Ignored;
use trueup_value::{Type, Value};

use crate::support::Project;

#[test]
fn a_tofu_file_takes_the_place_of_its_twin() {
    let names = [
        "a.tf",
        "a.tofu",
        "a.tf.json",
        "b.tf.json",
        "b.tofu.json",
        "a_override.tf",
        "c.tf",
        "d.tf/e.tf",
    ];
    let loaded =
        Project::new(&names.map(|it| (it, if it.ends_with("json") { "{}" } else { "" }))).load();
    let read = &loaded.config().root().module.files;
    assert_eq!(*read, ["a.tf.json", "a.tofu", "b.tofu.json", "c.tf", "a_override.tf"]);
}

#[test]
fn files_load_as_people_save_them() {
    let project = Project::new(&[
        (
            "größe ü.tf",
            "\u{feff}variable \"größe\" {\r\n  type = number\r\n}\r\nmodule \"m\" { source = \"./a b\" }",
        ),
        ("a b/main.tf.json", "{\r\n\"locals\": {\"a\": 1}}"),
        ("terraform.tfvars", "\u{feff}größe = 3\r\n"),
    ]);
    let loaded = project.load();
    assert_eq!(&*loaded.config().modules[1].module.dir, "a b");
    assert_eq!(loaded.values.given["größe"].value, Value::from(3));
}

#[test]
fn utf_16_is_named() {
    let wide: Vec<u8> = "\u{feff}a = 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for name in ["main.tf", "main.tf.json", "terraform.tfvars"] {
        let problems = Project::new(&[(name, &wide)]).load().problems;
        assert_eq!(problems[0].detail, format!("{name} is encoded as UTF-16 (little-endian)."));
    }
}

#[test]
fn a_huge_file_is_refused_without_reading_it_all() {
    let project = Project::new::<&str>(&[]);
    let file = std::fs::File::create(project.path().join("main.tf")).unwrap();
    file.set_len(MAX_FILE_BYTES as u64 * 1024).unwrap();
    assert_eq!(project.load().summaries(), ["File too large"]);
}

#[test]
fn a_dangling_link_is_named() {
    let project = Project::new::<&str>(&[]);
    std::os::unix::fs::symlink("gone", project.path().join("shared.tf")).unwrap();
    assert!(project.load().problems[0].detail.starts_with("Cannot read shared.tf:"));
}

#[test]
fn independent_errors_come_together_with_places_and_suggestions() {
    let loaded = Project::new(&[
        ("a.tf", "locals {\n  a = 1 +\n}"),
        ("b.tf", "\nvariable \"v\" { defualt = 1 }\noutptu \"o\" {}"),
    ])
    .load();
    let places = loaded.problems.iter().map(|it| loaded.sources.describe(it.span.unwrap()));
    assert_eq!(Vec::from_iter(places), ["a.tf:2", "b.tf:3", "b.tf:2"]);
    assert_eq!(loaded.problems[1].hint.as_deref(), Some("Did you mean \"output\"?"));
    assert_eq!(loaded.problems[2].hint.as_deref(), Some("Did you mean \"default\"?"));
}

#[test]
fn overrides_apply_in_order_one_argument_at_a_time() {
    let base = r#"
        variable "v" {
          default   = 1
          sensitive = true
        }
        resource "terraform_data" "a" {
          count            = 1
          input            = "base"
          triggers_replace = "base"
          lifecycle {
            prevent_destroy = true
            ignore_changes  = [input]
          }
        }"#;
    let first = r#"
        variable "v" { type = string }
        resource "terraform_data" "a" {
          count = 2
          input = "first"
          lifecycle { create_before_destroy = true }
        }"#;
    let last = r#"{"resource": {"terraform_data": {"a": {"input": "last", "lifecycle": {"ignore_changes": "all"}}}}}"#;
    let loaded =
        Project::new(&[("z.tf", base), ("a_override.tf", first), ("override.tf.json", last)])
            .load();
    let module = &loaded.config().root().module;
    let variable = &module.variables["v"];
    assert_eq!((variable.ty(), &variable.default), (&Type::String, &Some(Value::string("1"))));
    assert!(variable.sensitive);
    let resource = module.resources.values().next().unwrap();
    let arguments = resource.body.just_attributes(&mut Default::default());
    let values = arguments.iter().map(|it| it.expr.constant().unwrap());
    assert_eq!(Vec::from_iter(values), [Value::string("last"), Value::string("base")]);
    assert!(
        matches!(&resource.repetition, Repetition::Count(it) if it.constant().unwrap() == Value::from(2))
    );
    assert!(
        resource.prevent_destroy.as_ref().unwrap().as_bool() == Some(true)
            && matches!(resource.ignore_changes, Ignored::All)
    );
    assert_eq!(resource.create_before_destroy, Some(true));
}

#[test]
fn the_path_of_the_state_is_evaluated() {
    let text = "terraform {\nbackend \"local\" { path = \"${local.dir}/s\" }\n}\nlocals { dir = upper(\"a\") }";
    let loaded = Project::new(&[("main.tf", text)]).load();
    let arguments = loaded.config().backend.clone().unwrap().arguments.unwrap();
    assert_eq!((&*arguments[0].name, arguments[0].value.as_str()), ("path", Some("A/s")));
}
