//! The values of one phase: each node of the outline, in each instance of its module.
//!
//! A node is evaluated once all that it has edges to is held, so an expression only looks values
//! up, and a chain of any length needs no recursion.

mod arguments;
mod conditions;
mod demand;
mod ephemeral;
mod expansion;
mod named;
mod place;
mod provider_function;
mod providers;
mod resource;
mod scope;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use trueup_config::ModuleId;
use trueup_diagnostic::Diagnostics;
use trueup_functions::{Context, Phase};
use trueup_hcl::Memo;
use trueup_model::{
    ApplyResults, Halted, InstanceAddress, InstanceKey, Mode, Output, ProgramOutcome, Provider,
    ProviderAddress,
};
use trueup_value::Value;

pub(crate) use conditions::{Rule, WITHHELD, judge};
pub use expansion::MAX_INSTANCES;
pub(crate) use expansion::{Expansion, Iteration, check_for_each};
pub(crate) use place::{Certainty, Place, Spot};
pub(crate) use resource::Subject;
pub(crate) use scope::ModuleScope;

use crate::outline::{NodeId, Outline, Selection};
use crate::program::Shared;
use crate::registry::Once;

type Children = Rc<BTreeMap<InstanceKey, Rc<Place>>>;

pub(crate) struct Evaluation {
    pub shared: Rc<Shared>,
    pub outline: Rc<Outline>,
    pub stage: Stage,
    pub root: Rc<Place>,
    functions: Context,
    /// For provisional values. `uuid()` must give one value in a run, so here it is unknown.
    tentative_functions: Context,
    memo: Memo,
    pub arguments: arguments::Arguments,
    /// The nodes whose needs are all held and final, so that no instance looks at them again.
    prepared: RefCell<HashSet<Spot>>,
    /// The instances of each module so far, by [`ModuleId`].
    places: RefCell<Vec<Vec<Rc<Place>>>>,
    /// The instances that the node of a call has made.
    children: RefCell<HashMap<Spot, Children>>,
    /// What was made from each provisional value.
    readers: RefCell<HashMap<Spot, Vec<Spot>>>,
    instance_count: Cell<usize>,
    /// Instances that are done, but broke a postcondition.
    pub rejected: RefCell<HashSet<InstanceAddress>>,
    verdicts: conditions::Verdicts,
    configured: Once<ProviderAddress, Result<Rc<dyn Provider>, Halted>>,
    /// What a plan gives each provider whose settings are known only during the apply.
    pub provisional_settings: RefCell<HashMap<ProviderAddress, Value>>,
    ephemerals: ephemeral::Ephemerals,
    problems: RefCell<Diagnostics>,
}

#[derive(Clone)]
pub(crate) enum Stage {
    /// Variables and resources are unknown, and every block has one instance.
    Validate,
    Plan(Mode),
    Apply(Mode, Rc<ApplyResults>),
    Console(Rc<ApplyResults>),
}

impl Evaluation {
    pub(crate) fn new(shared: &Rc<Shared>, outline: &Rc<Outline>, stage: Stage) -> Self {
        let options = &shared.options;
        let mut tentative_functions =
            Context::new(&options.working_dir, options.sources.clone(), Phase::Plan);
        if !matches!(stage, Stage::Validate) {
            tentative_functions.plan_timestamp = options.plan_timestamp.clone();
        }
        let mut functions = tentative_functions.clone();
        if matches!(stage, Stage::Apply(..) | Stage::Console(_)) {
            functions.phase = Phase::Apply;
        }
        let root = Place::new(outline, ModuleId::ROOT, Default::default(), None);
        let mut places = vec![Vec::new(); outline.config.modules.len()];
        places[ModuleId::ROOT.0].push(root.clone());
        Self {
            shared: shared.clone(),
            outline: outline.clone(),
            stage,
            root,
            functions,
            tentative_functions,
            memo: Memo::new(trueup_functions::is_pure),
            arguments: Default::default(),
            prepared: RefCell::default(),
            places: RefCell::new(places),
            children: RefCell::default(),
            readers: RefCell::default(),
            instance_count: Cell::new(0),
            rejected: RefCell::default(),
            verdicts: Default::default(),
            configured: Once::default(),
            provisional_settings: RefCell::default(),
            ephemerals: Default::default(),
            problems: RefCell::default(),
        }
    }

    /// Makes `timestamp()` and the like unknown, whatever the stage.
    pub(crate) fn with_functions_of_a_plan(self) -> Self {
        Self { functions: self.tentative_functions.clone(), ..self }
    }

    pub(crate) fn places(&self, module: ModuleId) -> Vec<Rc<Place>> {
        self.places.borrow()[module.0].clone()
    }

    /// The node in each instance of its module that has been made.
    pub(crate) fn spots(&self, node: NodeId) -> Vec<Spot> {
        let places = &self.places.borrow()[self.outline.nodes[node].module.0];
        places.iter().map(|place| place.spot(node)).collect()
    }

    /// Keeps the problems, and halts if one is an error.
    pub(crate) fn report(&self, problems: impl Into<Diagnostics>) -> Result<(), Halted> {
        let problems = problems.into();
        let failed = problems.has_errors();
        self.problems.borrow_mut().extend(problems);
        if failed { Err(Halted) } else { Ok(()) }
    }

    pub(crate) fn halt(&self, problems: impl Into<Diagnostics>) -> Halted {
        self.problems.borrow_mut().extend(problems.into());
        Halted
    }

    pub(crate) fn take_problems(&self) -> Diagnostics {
        self.problems.take().deduplicated()
    }

    /// Closes what is open, and gives the problems that have not been taken.
    pub(crate) async fn end(&self) -> Diagnostics {
        self.close_ephemerals().await;
        self.take_problems()
    }

    /// The root's outputs and the checks, as far as they have been evaluated.
    pub(crate) fn outcome(&self, selection: &Selection) -> ProgramOutcome {
        let mut outcome =
            ProgramOutcome { checks: self.check_results(), ..ProgramOutcome::default() };
        outcome.is_partial = selection.is_partial();
        let is_destroy = self.mode() == Some(Mode::Destroy);
        for (name, output) in &self.outline.config.root().module.outputs {
            let node = self.outline.names(ModuleId::ROOT).outputs[name];
            match self.settled_value(&self.root.spot(node)) {
                // As in OpenTofu, destroying a part leaves every output as it is.
                _ if !selection.covers(node) || is_destroy && selection.is_partial() => {
                    outcome.untouched_outputs.push(name.clone())
                }
                _ if is_destroy && matches!(self.stage, Stage::Apply(..)) => {}
                None if is_destroy => {}
                Some(value) => {
                    let output = Output { value, sensitive: output.sensitive };
                    outcome.outputs.insert(name.clone(), output);
                }
                None => outcome.untouched_outputs.push(name.clone()),
            }
        }
        outcome
    }

    /// A value that this phase will not improve on, and that lacks nothing which the run left out.
    fn settled_value(&self, spot: &Spot) -> Option<Value> {
        match spot.held()?.ok()? {
            (value, Certainty::Final) => Some(value),
            (value, Certainty::Partial) => Some(value).filter(Value::is_wholly_known),
            (_, Certainty::Provisional) => None,
        }
    }
}
