//! Runs each ordering rule on a stack that it must act on, and on a near miss. The stacks are in
//! `order_cases.txt`.

use trueup_matcher::Rulebook;
use trueup_testkit::{Outcome, World};

use super::{ids_of_rules_with, without_checks};

#[derive(Clone, Default)]
struct Case {
    rule: String,
    /// This stack is applied first, without rules.
    before: String,
    stack: String,
    /// Replacing the first text with the second, in both stacks, gives the near miss.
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
    let rules = without_checks();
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
    let ids = ids_of_rules_with(&["first", "readers", "identities", "owners", "policies", "pairs"]);
    assert_eq!(ids, cases().into_iter().map(|case| case.rule).collect());
}
