use std::time::Duration;

use serde_json::{Value as Json, json};
use trueup_model::InstanceAddress;
use trueup_model::plan::{Inferred, OrderedStep, Step};
use trueup_model::rules::Purpose;
use trueup_report::{Color, PlanContext, plan_json, plan_text};

use crate::plans::update;

fn steps(name: &str, count: usize) -> Vec<OrderedStep> {
    let address = |at| format!("a.{name}[{at}]").parse::<InstanceAddress>().unwrap().current();
    (0..count).map(|at| OrderedStep { address: address(at), step: Step::Create }).collect()
}

#[test]
fn the_text_of_a_large_order_is_short_and_its_json_is_whole() {
    let (mut plan, schemas) = update(json!({}), json!({"before": {}, "after": {}}));
    assert!(!plan_text(&plan, &schemas, Color::Off).unwrap().contains("Order"));
    let group = Inferred {
        rule: "some-rule".into(),
        reason: "It needs that.".into(),
        purpose: Purpose::Prerequisite,
        first: steps("grant", 1),
        then: steps("consumer", 50),
        settle: Duration::from_secs(10),
    };
    plan.order.inferred = vec![group; 100];

    let text = plan_text(&plan, &schemas, Color::Off).unwrap();
    let section = text.split_once("\nOrder").unwrap().1.split_once("\nPlan:").unwrap().0;
    for part in ["some-rule", "It needs that.", "a.grant[0]", "10s", "a.consumer[0]"] {
        assert!(section.contains(part), "{part} is not in {section}");
    }
    assert!(section.lines().count() < 120, "{section}");

    let json = plan_json(&plan, &schemas, &PlanContext::default()).unwrap();
    let json: Json = serde_json::from_str(&json).unwrap();
    assert_eq!(json["trueup"]["order"]["inferred"][99]["then"][49]["address"], "a.consumer[49]");
}
