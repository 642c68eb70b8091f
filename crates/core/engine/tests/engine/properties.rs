//! Random stacks under random rules. The test provider itself refuses an unknown input.

use std::cell::RefCell;
use std::time::Duration;

use fastrand::Rng;
use trueup_model::cause::Upstream;
use trueup_model::rules::{Advice, Order, Purpose, RuleSubject, SubjectStep, Widening};
use trueup_model::{Resource, Rules};
use trueup_testkit::{Outcome, Verb, World};
use trueup_value::{Str, Value};

/// Rules that give arbitrary advice. Even that must do no harm.
struct RandomRules(RefCell<Rng>);

impl Rules for RandomRules {
    fn advise(&self, subjects: &[RuleSubject<'_>]) -> Advice {
        let rng = &mut *self.0.borrow_mut();
        let acts = |rng: &mut Rng| -> Vec<SubjectStep> {
            let kinds = [
                SubjectStep::Write,
                SubjectStep::Write,
                SubjectStep::Narrow,
                SubjectStep::Delete,
                SubjectStep::Retire,
            ];
            (0..rng.usize(1..4))
                .map(|_| kinds[rng.usize(..5)](rng.usize(..subjects.len())))
                .collect()
        };
        let purposes = [Purpose::SameObject, Purpose::Prerequisite, Purpose::Withdrawal];
        let orders = (0..rng.usize(..10)).map(|_| Order {
            rule: "whim".into(),
            reason: "None.".into(),
            purpose: purposes[rng.usize(..3)],
            first: acts(rng),
            then: acts(rng),
            settle: Duration::from_secs(rng.u64(..3)),
        });
        let orders = orders.collect();
        let [creates_first, subject] = [(); 2].map(|()| rng.usize(..subjects.len()));
        let widening =
            Widening { subject, rule: "whim".into(), attribute: "v".into(), interim: "".into() };
        let create_first = vec![(creates_first, "whim".into())];
        Advice { orders, create_first, widenings: vec![widening], ..Advice::default() }
    }

    fn is_grant(&self, _: &Resource) -> bool {
        self.0.borrow_mut().bool()
    }

    fn takes_only_name(&self, _: &Resource, _: &Resource) -> Option<Str> {
        self.0.borrow_mut().bool().then(|| "whim".into())
    }

    fn widen(&self, _: &Resource, _: &Value, config: &Value) -> Option<Value> {
        Some(config.clone()).filter(|_| self.0.borrow_mut().bool())
    }
}

/// Returns the text of a stack, and the pairs of resources that it orders with `after`.
fn random_stack(rng: &mut Rng) -> (String, Vec<(String, String)>) {
    let (mut text, mut written, mut names) = (String::new(), Vec::new(), Vec::<String>::new());
    for number in (0..8).filter(|_| rng.u8(..5) > 0).collect::<Vec<_>>() {
        let name = format!("t.r{number}");
        text +=
            &format!("\n{name} name=n{} v={} takes={}", rng.u8(..6) / 5, rng.u8(..2), rng.u8(1..3));
        for (slot, earlier) in names.iter().enumerate() {
            text += &match rng.u8(..12) {
                0 => format!(" in{slot}=${{{earlier}.id}}"),
                1 => format!(" in{slot}=${{{earlier}.name}}"),
                2 => format!(" mentions={earlier}"),
                3 => {
                    written.push((earlier.clone(), name.clone()));
                    format!(" after={earlier}")
                }
                _ => continue,
            };
        }
        names.push(name);
    }
    (text, written)
}

fn keeps_written_order(outcome: &Outcome, (first, then): &(String, String)) -> bool {
    let writes = |address: &str| {
        let calls =
            outcome.calls.iter().filter(|it| it.address == address && it.verb != Verb::Delete);
        calls.map(|it| (it.start, it.end)).collect::<Vec<_>>()
    };
    writes(first).iter().all(|(_, end)| writes(then).iter().all(|(start, _)| end <= start))
}

#[test]
fn no_rule_hangs_or_fails_a_run_drops_written_order_or_lets_an_unknown_through() {
    let (mut cuts, mut drops) = (0, 0);
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let rules = RandomRules(RefCell::new(rng.fork()));
        let mut world = World::new(Some(&rules));
        world.parallelism = rng.usize(1..4);
        for _ in 0..3 {
            let (stack, written) = random_stack(&mut rng);
            let outcome = world.apply(&stack);
            assert!(
                !outcome.diagnostics.has_errors(),
                "seed {seed}: {:?}{stack}",
                outcome.diagnostics
            );
            assert!(
                written.iter().all(|edge| keeps_written_order(&outcome, edge)),
                "seed {seed}{stack}"
            );
            assert!(
                !outcome.summaries().contains(&"Inferred order not kept"),
                "seed {seed}{stack}"
            );
            for change in &outcome.plan.changes {
                let causes = outcome.plan.causes_of(&change.address);
                assert_eq!(change.is_notable(), !causes.is_empty(), "seed {seed}{stack}");
                let mut upstream = causes.iter().flat_map(|cause| &cause.upstream);
                let is_explained =
                    |it: &Upstream| !outcome.plan.causes_of(&it.address.current()).is_empty();
                assert!(upstream.all(is_explained), "seed {seed}{stack}");
            }
            assert!(!world.apply(&stack).plan.has_changes(), "seed {seed}{stack}");
            cuts += outcome.plan.order.cuts.len();
            drops += outcome.plan.order.dropped.len();
        }
        assert!(!world.destroy("").diagnostics.has_errors(), "seed {seed}");
        assert!(world.state.instances.is_empty(), "seed {seed}");
    }
    assert!(cuts > 25 && drops > 25, "too few hard cases: {cuts} cuts and {drops} drops");
}

#[test]
fn the_same_input_gives_the_same_choices() {
    for seed in 0..30 {
        let [first, second] = [(); 2].map(|()| {
            let mut rng = Rng::with_seed(seed);
            let rules = RandomRules(RefCell::new(rng.fork()));
            let mut world = World::with(Some(&rules), &random_stack(&mut rng).0);
            let plan = world.apply(&random_stack(&mut rng).0).plan;
            format!("{:?}{:?}", plan.order, plan.graph)
        });
        assert_eq!(first, second, "seed {seed}");
    }
}
