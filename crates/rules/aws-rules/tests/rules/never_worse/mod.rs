//! Tests that the rules never make an apply worse. Each random edit is applied with the rules on
//! and off, and then again with a failure at each step.
//!
//! `TRUEUP_SEEDS`, such as `0..5000` or `7,31`, chooses other seeds than the usual few.

mod account;
mod edits;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use trueup_model::Rules;
use trueup_model::rules::Purpose;
use trueup_testkit::{Call, Outcome, Service, Verb, World};
use trueup_value::Value;

use account::{Account, Key, Permission};
use edits::Edit;

const USUAL_SEEDS: std::ops::Range<u64> = 0..120;
/// Without rules some edits take several applies, since calls race.
const MOST_APPLIES: usize = 5;

/// The account behind the provider, and every permission that anyone held while it changed.
#[derive(Default)]
struct SimulatedCloud {
    account: RefCell<Account>,
    ever_allowed: RefCell<BTreeSet<Permission>>,
    /// Decides how long each call takes.
    seed: u64,
    failing: RefCell<Option<Failure>>,
    /// How many calls of the failing kind have been made.
    made: Cell<usize>,
}

/// The `nth` call with this verb for this address fails.
#[derive(Clone, Debug)]
struct Failure {
    verb: Verb,
    address: String,
    nth: usize,
}

impl Service for SimulatedCloud {
    fn replaces(&self, type_name: &str, input: &str) -> bool {
        Account::replaces(type_name, input)
    }

    fn duration(&self, verb: Verb, address: &str) -> Duration {
        let mix = |seed: u64, byte: u8| Rng::with_seed(seed ^ u64::from(byte)).u64(..);
        Duration::from_millis(500 + address.bytes().chain([verb as u8]).fold(self.seed, mix) % 4000)
    }

    fn change(
        &self,
        call: (Verb, &str),
        type_name: &str,
        prior: &Value,
        new: &Value,
    ) -> Result<(), String> {
        if let Some(failure) = &*self.failing.borrow()
            && (failure.verb, &*failure.address) == call
            && self.made.replace(self.made.get() + 1) == failure.nth
        {
            return Err("An injected failure.".into());
        }
        let mut account = self.account.borrow_mut();
        account.change(type_name, prior, new)?;
        if type_name.starts_with("aws_iam_") || type_name.starts_with("aws_sqs_") {
            self.ever_allowed.borrow_mut().extend(account.permissions());
        }
        Ok(())
    }

    fn read(&self, type_name: &str, recorded: &Value) -> Option<Value> {
        self.account.borrow().read(type_name, recorded)
    }
}

/// One edit, which can be applied again and again from the same starting point.
struct EditUnderTest<'a> {
    edit: Edit,
    world: World<'a>,
    cloud: Rc<SimulatedCloud>,
    start: (trueup_model::state::State, Account),
}

impl<'a> EditUnderTest<'a> {
    /// Returns `None` if the first revision cannot be applied at all.
    fn new(seed: u64) -> Option<Self> {
        let edit = Edit::random(&mut Rng::with_seed(seed));
        let (mut world, cloud) =
            (World::new(None), Rc::new(SimulatedCloud { seed, ..SimulatedCloud::default() }));
        world.connect(cloud.clone());
        world.is_paced = edit.is_paced;
        converge(&mut world, &edit.before)?;
        edit.add_foreign_objects(&mut cloud.account.borrow_mut());
        let start = (world.state.clone(), cloud.account.borrow().clone());
        Some(Self { edit, world, cloud, start })
    }

    fn apply(&mut self, rules: Option<&'a dyn Rules>, failure: Option<&Failure>) -> Outcome {
        (self.world.state, *self.cloud.account.borrow_mut()) = self.start.clone();
        self.world.rules = rules;
        self.cloud.ever_allowed.take();
        self.cloud.made.set(0);
        self.cloud.failing.replace(failure.cloned());
        let outcome = self.world.apply(&self.edit.after);
        self.cloud.failing.take();
        outcome
    }

    fn is_settled(&mut self) -> bool {
        !self.world.plan(&self.edit.after).has_changes()
    }

    /// Deployments are compared by their content, since their ids differ from run to run.
    fn objects(&self) -> BTreeSet<(Key, String)> {
        let objects = self.cloud.account.borrow().objects.clone().into_iter();
        let without_id = |at: Key| if at[0] == "deployment" { at[..1].to_vec() } else { at };
        objects.map(|(at, content)| (without_id(at), account::normal(&content))).collect()
    }

    /// The roles, functions and queues. An object that only gives access may be held back.
    fn main_objects(&self) -> BTreeSet<Key> {
        let keys = self.objects().into_iter().map(|it| it.0);
        keys.filter(|at| at.len() == 2 && ["role", "function", "queue"].contains(&&*at[0]))
            .collect()
    }
}

/// Applies until nothing is left to do. Returns the outcome of each apply, or `None` if that never
/// happens.
fn converge(world: &mut World<'_>, stack: &str) -> Option<Vec<Outcome>> {
    let applies = (0..MOST_APPLIES).map(|_| world.apply(stack));
    let outcomes: Vec<Outcome> = applies.take_while(|it| it.plan.has_changes()).collect();
    (outcomes.len() < MOST_APPLIES).then_some(outcomes)
}

/// Whether the run said that a restriction could not go first. No order is safe then.
fn admits_a_window(outcome: &Outcome) -> bool {
    let order = &outcome.plan.order;
    order.dropped.iter().any(|it| order.inferred[it.inferred].purpose == Purpose::Restriction)
        || outcome.summaries().contains(&"Inferred order not kept")
}

/// How many edits took each path, to show that the test has something to find.
#[derive(Debug, Default)]
struct Coverage {
    edits: usize,
    paced: usize,
    with_window: usize,
    safe_only_with_rules: usize,
    widened: usize,
    created_first: usize,
    with_cuts: usize,
    failures: usize,
}

/// The result of an edit without the rules. With the rules, it must be at least as good.
struct ResultWithoutRules {
    outcome: Outcome,
    /// Whether the first apply succeeded and left nothing to do.
    settles: bool,
    /// Whether that apply allowed more than `granted` at any moment.
    is_unsafe: bool,
    /// What exists once the edit has been applied as often as it takes.
    objects: BTreeSet<(Key, String)>,
    /// The roles, functions and queues that exist both before and after the edit.
    lasting: BTreeSet<Key>,
    /// What one revision or the other allows.
    granted: BTreeSet<Permission>,
}

impl<'a> EditUnderTest<'a> {
    /// Returns `None` if the second revision cannot be applied at all.
    fn without_rules(&mut self) -> Option<ResultWithoutRules> {
        let outcome = self.apply(None, None);
        let settles = !outcome.diagnostics.has_errors() && self.is_settled();
        let allowed = self.cloud.ever_allowed.take();
        converge(&mut self.world, &self.edit.after)?;
        let granted = &self.start.1.permissions() | &self.cloud.account.borrow().permissions();
        let mut lasting = self.main_objects();
        lasting.retain(|it| self.start.1.objects.contains_key(it));
        let is_unsafe = !allowed.is_subset(&granted);
        Some(ResultWithoutRules {
            outcome,
            settles,
            is_unsafe,
            objects: self.objects(),
            lasting,
            granted,
        })
    }

    fn check_permissions(
        &self,
        without_rules: &ResultWithoutRules,
        runs: &[&Outcome],
    ) -> Result<(), String> {
        let excess = &*self.cloud.ever_allowed.borrow() - &without_rules.granted;
        match excess.is_empty() || runs.iter().any(|it| admits_a_window(it)) {
            true => Ok(()),
            false => Err(format!("neither revision allows {excess:?}")),
        }
    }

    fn check_whole_run(
        &mut self,
        without_rules: &ResultWithoutRules,
        outcome: &Outcome,
    ) -> Result<(), String> {
        self.check_permissions(without_rules, &[outcome])?;
        let differences = &self.objects() ^ &without_rules.objects;
        match without_rules.settles {
            true if outcome.diagnostics.has_errors() => Err("it fails only with the rules".into()),
            true if !differences.is_empty() => {
                Err(format!("the objects differ in {differences:?}"))
            }
            true if !self.is_settled() => Err("the next plan is not empty".into()),
            _ => Ok(()),
        }
    }

    fn check_failed_run(
        &mut self,
        without_rules: &ResultWithoutRules,
        failure: &Failure,
        runs: [&Outcome; 2],
    ) -> Result<(), String> {
        let mut destroyed = &without_rules.lasting - &self.main_objects();
        // An imperative program ends at its first failure. With or without rules, that can happen
        // before it has declared the resources in its callbacks again.
        if runs[1].unreached.iter().any(|it| it == "aws_lambda_function.hidden") {
            destroyed.remove(&account::key(&["function", "hidden"]));
        }
        let later = converge(&mut self.world, &self.edit.after).ok_or("it never converges")?;
        self.check_permissions(without_rules, &Vec::from_iter(runs.into_iter().chain(&later)))?;
        let mut differences = &self.objects() ^ &without_rules.objects;
        // With any engine, nothing redeploys once the integration has been replaced in an earlier
        // run.
        differences.retain(|(at, _)| at[0] != "deployment");
        if !differences.is_empty() {
            return Err(format!("applying again leaves differences in {differences:?}"));
        }
        if !destroyed.is_empty() {
            self.apply(None, Some(failure));
            if !self.main_objects().is_disjoint(&destroyed) {
                return Err(format!("only the rules leave {destroyed:?} destroyed"));
            }
        }
        Ok(())
    }

    fn describe(
        &self,
        fault: &str,
        without_rules: &ResultWithoutRules,
        outcome: &Outcome,
    ) -> String {
        let Edit { before, after, is_paced, .. } = &self.edit;
        let (calls, plain_calls) = (outcome.timeline(), without_rules.outcome.timeline());
        let problems = Vec::from_iter(outcome.diagnostics.iter().map(ToString::to_string));
        let text = format!(
            "seed {}, paced: {is_paced}: {fault}\nbefore:\n{before}after:\n{after}\
             calls: {calls:#?}\nwithout rules: {plain_calls:#?}\n{problems:#?}",
            self.cloud.seed
        );
        text.replace(&edits::long_source(), "...")
    }
}

/// One failure for each changing call of a run.
fn failures(outcome: &Outcome) -> Vec<Failure> {
    let mut all = Vec::<Failure>::new();
    for Call { verb, address, .. } in outcome.calls.iter().filter(|it| it.verb != Verb::Read) {
        let nth = all.iter().filter(|it| it.verb == *verb && it.address == *address).count();
        all.push(Failure { verb: *verb, address: address.clone(), nth });
    }
    all
}

fn try_edit(seed: u64, rules: &dyn Rules, coverage: &mut Coverage) -> Result<(), String> {
    let Some(mut under_test) = EditUnderTest::new(seed) else { return Ok(()) };
    let Some(without_rules) = under_test.without_rules() else { return Ok(()) };
    let whole = under_test.apply(Some(rules), None);
    let verdict = under_test.check_whole_run(&without_rules, &whole);
    verdict.map_err(|fault| under_test.describe(&fault, &without_rules, &whole))?;
    for failure in failures(&whole) {
        let failed = under_test.apply(Some(rules), Some(&failure));
        let verdict = under_test.check_failed_run(&without_rules, &failure, [&whole, &failed]);
        verdict.map_err(|it| {
            under_test.describe(&format!("after {failure:?}, {it}"), &without_rules, &failed)
        })?;
        coverage.failures += 1;
    }

    let (order, has_window) = (&whole.plan.order, admits_a_window(&whole));
    coverage.edits += 1;
    coverage.paced += usize::from(under_test.edit.is_paced);
    coverage.with_window += usize::from(has_window);
    coverage.safe_only_with_rules += usize::from(without_rules.is_unsafe && !has_window);
    coverage.widened += usize::from(!order.widened.is_empty());
    coverage.created_first += usize::from(!order.created_first.is_empty());
    coverage.with_cuts += usize::from(!order.cuts.is_empty());
    Ok(())
}

fn seed_range(text: &str) -> std::ops::Range<u64> {
    let number = |it: &str| it.parse().expect("TRUEUP_SEEDS holds numbers and ranges");
    text.split_once("..")
        .map_or_else(|| number(text)..number(text) + 1, |(first, end)| number(first)..number(end))
}

#[test]
fn no_edit_goes_worse_with_the_rules_than_without() {
    let seeds: Vec<u64> = match std::env::var("TRUEUP_SEEDS") {
        Ok(text) => text.split(',').flat_map(seed_range).collect(),
        Err(_) => USUAL_SEEDS.collect(),
    };
    let (rules, mut coverage) = (super::without_checks(), Coverage::default());
    let faults: Vec<String> =
        seeds.iter().filter_map(|&seed| try_edit(seed, &rules, &mut coverage).err()).collect();
    println!("{coverage:?}");
    if let Some(shortest) = faults.iter().min_by_key(|it| it.lines().count()) {
        let all = Vec::from_iter(faults.iter().filter_map(|it| it.lines().next()));
        panic!("{} seeds fail:\n{}\n\nThe shortest is {shortest}", all.len(), all.join("\n"));
    }
    if seeds.len() >= USUAL_SEEDS.count() {
        let Coverage {
            edits, paced, safe_only_with_rules, widened, created_first, with_cuts, ..
        } = coverage;
        let rarest =
            [paced, safe_only_with_rules, widened, created_first, with_cuts].into_iter().min();
        assert!(rarest > Some(0) && coverage.with_window < edits / 3, "{coverage:?}");
    }
}
