//! Random edits, each applied with the rules on and off, and then with a failure at each step.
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

/// The account behind the provider, and all that anyone was allowed while it changed.
#[derive(Default)]
struct Remote {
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

impl Service for Remote {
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
struct Trial<'a> {
    edit: Edit,
    world: World<'a>,
    remote: Rc<Remote>,
    start: (trueup_model::state::State, Account),
}

impl<'a> Trial<'a> {
    /// `None` if the first revision cannot be applied at all.
    fn new(seed: u64) -> Option<Self> {
        let edit = Edit::random(&mut Rng::with_seed(seed));
        let (mut world, remote) = (World::new(None), Rc::new(Remote { seed, ..Remote::default() }));
        world.connect(remote.clone());
        world.is_paced = edit.is_paced;
        converge(&mut world, &edit.before)?;
        edit.add_foreign_objects(&mut remote.account.borrow_mut());
        let start = (world.state.clone(), remote.account.borrow().clone());
        Some(Self { edit, world, remote, start })
    }

    fn apply(&mut self, rules: Option<&'a dyn Rules>, failure: Option<&Failure>) -> Outcome {
        (self.world.state, *self.remote.account.borrow_mut()) = self.start.clone();
        self.world.rules = rules;
        self.remote.ever_allowed.take();
        self.remote.made.set(0);
        self.remote.failing.replace(failure.cloned());
        let outcome = self.world.apply(&self.edit.after);
        self.remote.failing.take();
        outcome
    }

    fn is_settled(&mut self) -> bool {
        !self.world.plan(&self.edit.after).has_changes()
    }

    /// Deployments are compared by their content, since their ids differ from run to run.
    fn objects(&self) -> BTreeSet<(Key, String)> {
        let objects = self.remote.account.borrow().objects.clone().into_iter();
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

/// Applies until nothing is left to do. Gives the outcomes on the way, or `None` if that never ends.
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
struct Tally {
    edits: usize,
    paced: usize,
    with_window: usize,
    safe_only_with_rules: usize,
    widened: usize,
    created_first: usize,
    with_cuts: usize,
    failures: usize,
}

/// What an edit leads to without the rules, which they must match or better.
struct Standard {
    outcome: Outcome,
    /// Whether that one apply succeeded and left nothing to do.
    settles: bool,
    /// Whether it allowed more than `granted` on the way.
    is_unsafe: bool,
    /// What exists once the edit has been applied as often as it takes.
    objects: BTreeSet<(Key, String)>,
    /// The roles, functions and queues that exist both before and after the edit.
    lasting: BTreeSet<Key>,
    /// What one revision or the other allows.
    granted: BTreeSet<Permission>,
}

impl<'a> Trial<'a> {
    /// `None` if the second revision cannot be applied at all.
    fn standard(&mut self) -> Option<Standard> {
        let outcome = self.apply(None, None);
        let settles = !outcome.diagnostics.has_errors() && self.is_settled();
        let allowed = self.remote.ever_allowed.take();
        converge(&mut self.world, &self.edit.after)?;
        let granted = &self.start.1.permissions() | &self.remote.account.borrow().permissions();
        let mut lasting = self.main_objects();
        lasting.retain(|it| self.start.1.objects.contains_key(it));
        let is_unsafe = !allowed.is_subset(&granted);
        Some(Standard { outcome, settles, is_unsafe, objects: self.objects(), lasting, granted })
    }

    fn check_permissions(&self, standard: &Standard, runs: &[&Outcome]) -> Result<(), String> {
        let excess = &*self.remote.ever_allowed.borrow() - &standard.granted;
        match excess.is_empty() || runs.iter().any(|it| admits_a_window(it)) {
            true => Ok(()),
            false => Err(format!("neither revision allows {excess:?}")),
        }
    }

    fn check_whole_run(&mut self, standard: &Standard, outcome: &Outcome) -> Result<(), String> {
        self.check_permissions(standard, &[outcome])?;
        let differences = &self.objects() ^ &standard.objects;
        match standard.settles {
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
        standard: &Standard,
        failure: &Failure,
        runs: [&Outcome; 2],
    ) -> Result<(), String> {
        let mut destroyed = &standard.lasting - &self.main_objects();
        // A paced program ends at its first failure. With or without rules, that can come before it
        // has declared again what is in a callback.
        if runs[1].unreached.iter().any(|it| it == "aws_lambda_function.hidden") {
            destroyed.remove(&account::key(&["function", "hidden"]));
        }
        let later = converge(&mut self.world, &self.edit.after).ok_or("it never converges")?;
        self.check_permissions(standard, &Vec::from_iter(runs.into_iter().chain(&later)))?;
        let mut differences = &self.objects() ^ &standard.objects;
        // With any engine, nothing redeploys once the integration has been replaced in an earlier run.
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

    fn describe(&self, fault: &str, standard: &Standard, outcome: &Outcome) -> String {
        let Edit { before, after, is_paced, .. } = &self.edit;
        let (calls, plain_calls) = (outcome.timeline(), standard.outcome.timeline());
        let problems = Vec::from_iter(outcome.diagnostics.iter().map(ToString::to_string));
        let text = format!(
            "seed {}, paced: {is_paced}: {fault}\nbefore:\n{before}after:\n{after}\
             calls: {calls:#?}\nwithout rules: {plain_calls:#?}\n{problems:#?}",
            self.remote.seed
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

fn try_edit(seed: u64, rules: &dyn Rules, tally: &mut Tally) -> Result<(), String> {
    let Some(mut trial) = Trial::new(seed) else { return Ok(()) };
    let Some(standard) = trial.standard() else { return Ok(()) };
    let whole = trial.apply(Some(rules), None);
    let verdict = trial.check_whole_run(&standard, &whole);
    verdict.map_err(|fault| trial.describe(&fault, &standard, &whole))?;
    for failure in failures(&whole) {
        let failed = trial.apply(Some(rules), Some(&failure));
        let verdict = trial.check_failed_run(&standard, &failure, [&whole, &failed]);
        verdict.map_err(|it| {
            trial.describe(&format!("after {failure:?}, {it}"), &standard, &failed)
        })?;
        tally.failures += 1;
    }

    let (order, has_window) = (&whole.plan.order, admits_a_window(&whole));
    tally.edits += 1;
    tally.paced += usize::from(trial.edit.is_paced);
    tally.with_window += usize::from(has_window);
    tally.safe_only_with_rules += usize::from(standard.is_unsafe && !has_window);
    tally.widened += usize::from(!order.widened.is_empty());
    tally.created_first += usize::from(!order.created_first.is_empty());
    tally.with_cuts += usize::from(!order.cuts.is_empty());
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
    let (rules, mut tally) = (super::embedded(), Tally::default());
    let faults: Vec<String> =
        seeds.iter().filter_map(|&seed| try_edit(seed, &rules, &mut tally).err()).collect();
    println!("{tally:?}");
    if let Some(shortest) = faults.iter().min_by_key(|it| it.lines().count()) {
        let all = Vec::from_iter(faults.iter().filter_map(|it| it.lines().next()));
        panic!("{} seeds fail:\n{}\n\nThe shortest is {shortest}", all.len(), all.join("\n"));
    }
    if seeds.len() >= USUAL_SEEDS.count() {
        let Tally { edits, paced, safe_only_with_rules, widened, created_first, with_cuts, .. } =
            tally;
        let rarest =
            [paced, safe_only_with_rules, widened, created_first, with_cuts].into_iter().min();
        assert!(rarest > Some(0) && tally.with_window < edits / 3, "{tally:?}");
    }
}
