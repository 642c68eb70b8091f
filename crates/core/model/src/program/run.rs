//! A program during an apply, and what it can see of the engine's work.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use async_trait::async_trait;
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_value::{Path, Str, Value};

use super::outcome::ProgramOutcome;
use crate::imperative::ImperativeRun;
use crate::invocation::Invocation;
use crate::plan::{Change, Plan};
use crate::state::Instance;
use crate::{Action, Inputs, InstanceAddress, Mode, ObjectAddress, Provider, ProviderAddress};

/// A program during an apply. An error with no diagnostics means that its cause has been reported.
#[async_trait(?Send)]
pub trait ProgramRun {
    /// Returns a provider that is configured with final values. The engine asks once for each address.
    async fn provider(&self, address: &ProviderAddress) -> Result<Rc<dyn Provider>, Diagnostics>;

    /// Evaluates a provider's settings as far as they are known now, without configuring it.
    async fn settings(&self, _address: &ProviderAddress) -> Option<Value> {
        None
    }

    /// Checks the preconditions of an instance that is about to be created, updated or read, and
    /// returns its final inputs. If some of them are still unknown, the engine asks again later.
    async fn inputs(&self, address: &InstanceAddress) -> Result<Inputs, Diagnostics>;

    /// Returns the final arguments of an invocation, or `None` if the condition of its trigger has
    /// turned out false. If the result is not wholly known, the engine asks again later. It does not
    /// ask for an invocation that a delete triggers.
    async fn arguments(&self, _invocation: &Invocation) -> Result<Option<Value>, Diagnostics> {
        Err(Diagnostic::unsupported("actions in this kind of program").into())
    }

    /// Runs the provisioners of a new object. An error leaves the object tainted.
    async fn provision(&self, _address: &InstanceAddress, _value: &Value) -> Diagnostics {
        Diagnostics::new()
    }

    /// Runs before the engine deletes an object that is neither deposed nor tainted, as destroy-time
    /// provisioners do. An error keeps the object.
    async fn before_delete(&self, _object: &ObjectAddress, _prior: &Value) -> Diagnostics {
        Diagnostics::new()
    }

    /// Tells the program an instance's final value, whether or not it changed. An error, such as a
    /// failed postcondition, stops everything that depends on the instance.
    async fn done(&self, address: &InstanceAddress, action: Action, value: &Value) -> Diagnostics;

    /// Tells the program that an instance will get no value, so that it stops waiting for one.
    fn failed(&self, address: &InstanceAddress);

    /// Returns `Some` if the program is running beside the engine during this apply.
    fn imperative(&self) -> Option<&dyn ImperativeRun> {
        None
    }

    /// The engine calls this before `finish` if some steps of `plan` have failed or were skipped.
    async fn note_failures(&self, _plan: &Plan) {}

    /// The engine calls this at the end of every apply, failed or not.
    async fn finish(&self) -> ProgramOutcome;
}

/// What a program can read during an apply: the value of each instance so far, which the engine
/// keeps up to date, and a few facts from the plan.
#[derive(Default)]
pub struct ApplyResults {
    statuses: RefCell<HashMap<InstanceAddress, InstanceStatus>>,
    /// The instances that the plan replaces, deleting their old objects.
    pub destroyed: HashSet<InstanceAddress>,
    /// The addresses of the blocks that wait for a later round.
    pub waiting: HashSet<String>,
    /// The instances in the state that the apply does not touch, and that have no status.
    pub untouched: Vec<(InstanceAddress, Instance)>,
    /// A copy of [`Plan::evaluated`].
    pub evaluated: Option<HashSet<String>>,
    /// The root outputs whose planned values are wholly known.
    pub known_outputs: HashMap<Str, Value>,
    /// For each provider with unknown settings, the values that the plan assumed for them.
    pub assumed_settings: HashMap<ProviderAddress, Vec<(Path, Value)>>,
}

impl ApplyResults {
    /// What a program can read before the first step of a plan's apply.
    pub fn initial(plan: &Plan) -> Self {
        let mut results = Self::default();
        let is_removal = |it: &Change| matches!(it.action, Action::Delete | Action::Forget);
        for change in plan.changes.iter().filter(|change| change.address.deposed.is_none()) {
            let (address, before) = (&change.address.instance, &change.before.value);
            let is_done = plan.mode == Mode::Destroy || change.action == Action::NoOp;
            if is_done && !before.is_null() {
                results.set(address, InstanceStatus::Done(before.clone()));
            } else if !is_done && !is_removal(change) && !change.left_out.value {
                results.set(address, InstanceStatus::Pending(change.after.value.clone()));
            }
            if change.action.is_replace() && change.action.deletes() && !change.lifecycle.retains {
                results.destroyed.insert(address.clone());
            }
        }
        let untouched = plan.prior.instances.iter().filter(|(address, instance)| {
            instance.current.is_some()
                && results.get(address).is_none()
                && !plan.change(&address.current()).is_some_and(is_removal)
        });
        results.untouched = untouched.map(|(at, it)| (at.clone(), it.clone())).collect();
        results.evaluated = plan.evaluated.as_ref().map(|all| all.iter().cloned().collect());
        results.waiting = plan.waiting.iter().map(|it| it.subject.clone()).collect();
        let known = plan.outputs.iter().filter(|output| output.after.is_wholly_known());
        results.known_outputs = known.map(|it| (it.name.clone(), it.after.clone())).collect();
        results.assumed_settings =
            plan.assumptions.iter().map(|it| (it.provider.clone(), it.values.clone())).collect();
        results
    }

    /// Results in which these instances are done, for evaluating expressions outside an apply.
    pub fn of_values(values: impl IntoIterator<Item = (InstanceAddress, Value)>) -> Self {
        let statuses = values.into_iter().map(|(at, value)| (at, InstanceStatus::Done(value)));
        Self { statuses: RefCell::new(statuses.collect()), ..Self::default() }
    }

    /// Returns `None` for an instance that the plan does not hold, or only removes. In
    /// `Mode::Destroy` every instance is `Done`, with the value that it had before.
    pub fn get(&self, address: &InstanceAddress) -> Option<InstanceStatus> {
        self.statuses.borrow().get(address).cloned()
    }

    /// The instances that have a status, in no particular order.
    pub fn addresses(&self) -> Vec<InstanceAddress> {
        self.statuses.borrow().keys().cloned().collect()
    }

    pub fn set(&self, address: &InstanceAddress, status: InstanceStatus) {
        self.statuses.borrow_mut().insert(address.clone(), status);
    }
}

#[derive(Clone, Debug)]
pub enum InstanceStatus {
    /// The instance has not been applied yet, and this is its planned value. A reader sees it only
    /// if its dependency on the instance was cut. Nothing that is computed from it may be cached.
    Pending(Value),
    Done(Value),
    /// The instance failed, or something that it depends on did.
    Failed,
}
