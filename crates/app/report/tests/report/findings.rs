//! What rules found and suppressed.

use trueup_model::plan::{Finding, FindingKind, Plan, Response, Suppression};
use trueup_report::{Color, PlanContext, Schemas, plan_json, plan_text};
use trueup_value::Path;

fn plan() -> Plan {
    let finding = Finding {
        address: "a.role".parse().unwrap(),
        rule: "a.added".into(),
        reason: "Why.".into(),
        kind: FindingKind::Addition,
        attribute: "policies".into(),
        detail: "It holds \x1b[2Jadmin.".into(),
        members: vec!["admin".into()],
        response: Response::Reported,
        mode: Default::default(),
    };
    let suppressed = (0..11).flat_map(|at| {
        ["x", "y"].map(|name| Suppression {
            address: format!("a.f[{at}]").parse().unwrap(),
            rule: "a.same".into(),
            reason: "Equal.".into(),
            path: Path::attribute(name),
        })
    });
    Plan { findings: vec![finding], suppressed: suppressed.collect(), ..Plan::default() }
}

#[test]
fn a_plan_with_no_changes_still_tells_of_drift_and_suppressions() {
    let text = plan_text(&plan(), &Schemas::new(), Color::Off).unwrap();
    let wanted = [
        "# a.role is left as it is (a.added)",
        "Suppressed 11 changes",
        "# a.f[9]\n    x, y (a.same): Equal.",
        "lists the rest",
        "No changes. The drift above is left as it is.",
    ];
    wanted.iter().for_each(|part| assert!(text.contains(part), "{part} is not in {text}"));
    assert!(!text.contains("a.f[10]") && !text.contains('\x1b'), "{text}");
}

#[test]
fn a_finding_that_was_saved_without_a_mode_has_the_default() {
    let mut saved = serde_json::to_value(&plan().findings).unwrap();
    saved[0].as_object_mut().unwrap().remove("mode").unwrap();
    assert_eq!(serde_json::from_value::<Vec<Finding>>(saved).unwrap(), plan().findings);
}

#[test]
fn the_json_lists_everything() {
    let text = plan_json(&plan(), &Schemas::new(), &PlanContext::default()).unwrap();
    let json: serde_json::Value = serde_json::from_str(&text).unwrap();
    let finding = &json["trueup"]["findings"][0];
    assert_eq!([&finding["kind"], &finding["response"]], ["addition", "reported"]);
    assert_eq!(json["trueup"]["suppressed"][21]["path"][0], "y");
}
