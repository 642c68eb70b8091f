//! Plans that the recorded cases cannot cover.

use serde_json::{Value as Json, json};
use trueup_model::plan::{OutputChange, Plan};
use trueup_model::{Action, CheckKind, CheckObject, CheckResult, CheckStatus};
use trueup_report::{Color, PlanContext, Schemas, plan_json, plan_text};
use trueup_value::Value;

use crate::support::{change, schemas};

/// An update of one resource, whose schema is `block`.
pub(crate) fn update(block: Json, mut details: Json) -> (Plan, Schemas) {
    let schemas = schemas(&json!({"a/a": {"resource_schemas": {"a": {"block": block}}}}));
    details["actions"] = json!(["update"]);
    let change =
        change(&json!({"address": "a.b", "provider_name": "a/a", "change": details}), &schemas);
    (Plan { changes: vec![change], ..Plan::default() }, schemas)
}

fn diff(block: Json, details: Json) -> String {
    let (plan, schemas) = update(block, details);
    let text = plan_text(&plan, &schemas, Color::Off).unwrap();
    text.split_once("\"b\" {").unwrap().1.rsplit_once("    }\n\nPlan:").unwrap().0.to_owned()
}

fn as_json(plan: &Plan, schemas: &Schemas) -> Json {
    serde_json::from_str(&plan_json(plan, schemas, &PlanContext::default()).unwrap()).unwrap()
}

fn leaf() -> Json {
    json!({"v": {"type": "dynamic"}})
}

#[test]
fn nested_attributes_follow_their_schema() {
    let nested = |mode| json!({"nested_type": {"nesting_mode": mode, "attributes": {"v": {"type": "number"}}}});
    let block = json!({"attributes": {"list": nested("list"), "map": nested("map"), "one": nested("single"), "set": nested("set")}});
    let details = json!({
        "before": {"list": [{"v": 1}, {"v": 2}], "map": {"k": {"v": 1}}, "one": {"v": 1}, "set": [{"v": 1}]},
        "after": {"list": [{"v": 1}, {}], "map": {}, "set": [{"v": 1}, {"v": 2}]},
        "after_unknown": {"one": true},
        "replace_paths": [["set"]]
    });
    let expected = r#"
      ~ list = [
          ~ {
              - v = 2 -> null
            },
            # (1 unchanged element hidden)
        ]
      ~ map  = {
          - "k" = {
              - v = 1 -> null
            },
        }
      ~ one  = {
          ~ v = 1 -> (known after apply)
        } -> (known after apply)
      ~ set  = [
          + { # forces replacement
              + v = 2
            },
            # (1 unchanged element hidden)
        ]
"#;
    assert_eq!(diff(block, details), expected);
}

#[test]
fn unknown_blocks_come_before_those_that_they_displace() {
    let block =
        json!({"block_types": {"rule": {"nesting_mode": "list", "block": {"attributes": leaf()}}}});
    let details =
        json!({"before": {"rule": [{"v": 1}]}, "after": {}, "after_unknown": {"rule": true}});
    let expected = "\n      ~ rule (known after apply)\n      - rule {\n          - v = 1 -> null\n        }\n";
    assert_eq!(diff(block, details), expected);
}

#[test]
fn a_dynamic_attribute_says_that_it_forces_replacement() {
    let details = json!({"before": {"v": 1}, "after": {"v": "1"}, "replace_paths": [["v"]]});
    assert_eq!(
        diff(json!({"attributes": leaf()}), details),
        "\n      ~ v = 1 -> \"1\" # forces replacement\n"
    );
}

#[test]
fn a_secret_stays_hidden_at_any_depth_and_on_either_side() {
    let block =
        json!({"block_types": {"rule": {"nesting_mode": "map", "block": {"attributes": leaf()}}}});
    let value = |text: &str| json!({"rule": {"k": {"v": [{"a": text}]}}});
    let steps = ["rule", "k", "v", "[0]", "a"];
    for depth in 1..=steps.len() {
        let wrap =
            |mask, step: &&str| if *step == "[0]" { json!([mask]) } else { json!({*step: mask}) };
        let mask = steps[..depth].iter().rev().fold(json!(true), wrap);
        for side in ["before_sensitive", "after_sensitive"] {
            let text = diff(
                block.clone(),
                json!({"before": value("hunter2"), "after": value("hunter3"), side: mask}),
            );
            assert!(text.contains("sensitive") && !text.contains("hunter"), "{text}");
        }
        let details = json!({"before": value("hunter2"), "before_sensitive": mask, "after": {}, "after_unknown": {"rule": true}});
        assert!(!diff(block.clone(), details).contains("hunter"));
    }
}

#[test]
fn control_characters_reach_neither_text_nor_json() {
    let noisy = "\x1b\u{9b}\r\u{202e}";
    let value = json!({noisy: [noisy, format!("a\n{noisy}b"), json!({noisy: noisy}).to_string()]});
    let (plan, schemas) =
        update(json!({"attributes": leaf()}), json!({"before": {}, "after": {"v": value}}));
    let text = plan_text(&plan, &schemas, Color::Off).unwrap();
    assert_eq!(text.matches(r"\x1b\u009b\r\u202e").count(), 5, "{text}");
    let json = plan_json(&plan, &schemas, &PlanContext::default()).unwrap();
    assert!(json.chars().all(|it| it.is_ascii() && !it.is_control()));
}

#[test]
fn huge_lists_sets_and_strings_show_only_what_changed() {
    let ty = |kind| json!({"type": [kind, "string"]});
    let block =
        json!({"attributes": {"list": ty("list"), "set": ty("set"), "text": {"type": "string"}}});
    let side = |skipped| {
        let lines =
            Vec::from_iter((0..10_000).filter(|it| it % 1000 != skipped).map(|it| it.to_string()));
        json!({"list": lines, "set": lines, "text": lines.join("\n")})
    };
    let text = diff(block, json!({"before": side(1), "after": side(998)}));
    assert_eq!((text.matches(" + ").count(), text.matches(" - ").count()), (30, 30));
}

#[test]
fn an_output_that_only_becomes_sensitive_is_shown() {
    let (before, after) = (Value::from("x"), Value::from("x"));
    let output =
        OutputChange { name: "a".into(), action: Action::Update, sensitive: true, before, after };
    let text =
        plan_text(&Plan { outputs: vec![output], ..Plan::default() }, &Schemas::new(), Color::Off);
    assert!(text.unwrap().starts_with("\nChanges to Outputs:\n  ~ a = (sensitive value)\n"));
}

#[test]
fn a_failed_plan_never_says_that_nothing_changes() {
    let plan = Plan { errored: true, ..Plan::default() };
    assert!(
        plan_text(&plan, &Schemas::new(), Color::Off).unwrap().starts_with("\nPlanning failed.")
    );
    assert_eq!(as_json(&plan, &Schemas::new())["trueup"]["applyable"], false);
}

#[test]
fn identities_are_among_the_additions() {
    let (mut plan, schemas) = update(json!({}), json!({"before": {}, "after": {}}));
    plan.changes[0].after.identity = Some(Value::object([("name", "x".into())]));
    let additions = &as_json(&plan, &schemas)["trueup"];
    assert_eq!(additions["identities"], json!([{"address": "a.b", "after": {"name": "x"}}]));
    assert_eq!(additions["applyable"], true);
}

#[test]
fn checks_have_their_addresses_in_parts() {
    let (address, status) = ("module.m[0].data.a.b[\"k\"]", CheckStatus::Fail);
    let objects =
        Some(vec![CheckObject { address: address.into(), status, failures: vec!["No.".into()] }]);
    let check = CheckResult {
        kind: CheckKind::Resource,
        address: "module.m.data.a.b".into(),
        status,
        objects,
    };
    let expected = json!([{
        "address": {"kind": "resource", "mode": "data", "module": "module.m", "type": "a", "name": "b", "to_display": "module.m.data.a.b"},
        "status": "fail",
        "instances": [{
            "address": {"module": "module.m[0]", "instance_key": "k", "to_display": address},
            "status": "fail", "problems": [{"message": "No."}]
        }]
    }]);
    assert_eq!(
        as_json(&Plan { checks: vec![check], ..Plan::default() }, &Schemas::new())["checks"],
        expected
    );
}
