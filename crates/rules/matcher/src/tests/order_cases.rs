//! For every rule on order, a stack that it acts on and a near miss. `order_cases.txt` has them.

use std::collections::BTreeSet;

use trueup_testkit::{Outcome, World};

use super::embedded;
use crate::Rulebook;
use crate::pack::Body;

#[derive(Clone, Default)]
struct Case {
    rule: String,
    /// Applied first, with no rules.
    before: String,
    stack: String,
    /// Replacing the first text by the second, in both stacks, makes the near miss.
    miss: (String, String),
}

fn cases() -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for line in include_str!("order_cases.txt").lines().filter(|it| !it.starts_with('#')) {
        if let Some(rule) = line.strip_prefix("== ") {
            cases.push(Case { rule: rule.into(), ..Case::default() });
        } else if let Some(case) = cases.last_mut() {
            let miss = line.strip_prefix("miss ").and_then(|it| it.split_once(" -> "));
            match (miss, line.strip_prefix("was "), line.strip_prefix("still ")) {
                (Some((old, new)), ..) => case.miss = (old.into(), new.into()),
                (_, Some(line), _) => case.before += &format!("{line}\n"),
                (.., Some(line)) => {
                    case.before += &format!("{line}\n");
                    case.stack += &format!("{line}\n");
                }
                _ => case.stack += &format!("{line}\n"),
            }
        }
    }
    cases
}

impl Case {
    fn run(&self, rules: &Rulebook) -> Outcome {
        let outcome = World::with(Some(rules), &self.before).apply(&self.stack);
        assert!(!outcome.diagnostics.has_errors(), "{}: {:?}", self.rule, outcome.diagnostics);
        outcome
    }

    fn near_miss(&self) -> Self {
        let (old, new) = &self.miss;
        assert!(
            !old.is_empty() && (self.before.clone() + &self.stack).contains(old),
            "{}",
            self.rule
        );
        Self {
            before: self.before.replace(old, new),
            stack: self.stack.replace(old, new),
            ..self.clone()
        }
    }

    fn has_acted(&self, outcome: &Outcome) -> bool {
        let order = &outcome.plan.order;
        let cites = |text: &str| text.contains(&format!("{})", self.rule));
        order.inferred.iter().any(|it| *it.rule == self.rule)
            || order.cuts.iter().flat_map(|cut| &cut.targets).any(|(_, why)| cites(why))
            || outcome.diagnostics.iter().any(|it| cites(&it.detail))
    }
}

#[test]
fn each_rule_acts_on_its_case_and_not_on_its_near_miss() {
    let rules = embedded();
    let mut wrong = Vec::new();
    for case in cases() {
        let outcome = case.run(&rules);
        if !case.has_acted(&outcome) || !outcome.plan.order.dropped.is_empty() {
            wrong.push(format!("{} misses:\n{}", case.rule, case.stack));
        }
        if case.has_acted(&case.near_miss().run(&rules)) {
            wrong.push(format!("{} hits:\n{}", case.rule, case.near_miss().stack));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_rule_has_a_case() {
    let rules = embedded();
    let on_order = rules.library.rules.iter().filter(|rule| {
        matches!(
            rule.body,
            Body::Order(_)
                | Body::NameOnly { .. }
                | Body::SameObject { .. }
                | Body::LostOnReplace { .. }
                | Body::Permissions(_)
                | Body::Settings { .. }
        )
    });
    let ids: BTreeSet<String> = on_order.map(|rule| rule.id.to_string()).collect();
    assert_eq!(ids, cases().into_iter().map(|case| case.rule).collect());
}
