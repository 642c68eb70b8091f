//! A configuration as an audit sees it: evaluated with no state, and with only providers' schemas.
//!
//! A variable that was not given is unknown, and so is all that a provider would compute or read.
//! A block whose instances are then not known has one *stand-in* for them.

mod dependencies;
mod identities;
mod results;
mod scope;
mod stand_ins;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use trueup_config::ModuleId;
use trueup_diagnostic::{Diagnostics, Severity};
use trueup_hcl::{Expr, Memo};
use trueup_model::{InstanceAddress, InstanceKey, Mode, ProviderAddress, ResourceMode};
use trueup_provider_contract::{as_seen_by_readers, mark_sensitive, planned_data};
use trueup_value::{Marks, Origin, Step, Str, Type, Value};

pub use dependencies::{DeferrableRead, DependencyGraph, Vertex, VertexKind};

use crate::evaluation::{Certainty, Evaluation, Iteration, Place, Spot, Stage, Subject};
use crate::outline::{Kind, ProviderNode};
use crate::program::Shared;
use crate::validation::Validation;
use identities::Identities;
use results::Results;
use stand_ins::Doubt;

/// These do not stop an audit. In a fresh checkout, they come from packages that are not built yet.
const FAILED_CALLS: [&str; 2] = ["Invalid function argument", "Error in function call"];

/// What becomes of a block that is known to have no instance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EmptyBlocks {
    Omit,
    AddPlaceholder,
}

pub struct StaticEvaluation {
    /// Of managed resources and data sources.
    pub instances: Vec<StaticInstance>,
    pub dependencies: DependencyGraph,
    pub has_empty_blocks: bool,
    /// Also of the values that could not be evaluated, which count as unknown.
    pub warnings: Diagnostics,
}

pub struct StaticInstance {
    pub address: InstanceAddress,
    pub provider: ProviderAddress,
    pub settings: Option<Value>,
    pub origin: Origin,
    pub config: Value,
    pub planned: Value,
    /// `config` and `planned` with one block for each `dynamic` block whose `for_each` is unknown.
    /// Such a block may not exist, so it tells what is used, and not what is wrong.
    pub with_placeholder_blocks: Option<(Value, Value)>,
    /// It exists whatever the unknown values turn out to be.
    pub surely_exists: bool,
}

pub(crate) async fn sketch(
    shared: &Rc<Shared>,
    empty: EmptyBlocks,
) -> Result<StaticEvaluation, Diagnostics> {
    let (_, problems) = Validation::run(shared).await;
    let (failed_calls, mut warnings): (Vec<_>, Vec<_>) =
        problems.into_iter().partition(|it| FAILED_CALLS.contains(&&*it.summary));
    if warnings.iter().any(|it| it.is_error()) {
        return Err(warnings.into_iter().chain(failed_calls).collect());
    }
    let (outline, _) = shared.outline().await;
    let identities = Identities::default();
    let sketcher = Sketcher {
        evaluation: Evaluation::new(shared, outline, Stage::Plan(Mode::Normal)),
        empty,
        workspace: identities.input(Type::String),
        identities,
        results: Results::default(),
        memo: Memo::new(trueup_functions::is_pure),
        doubts: RefCell::default(),
        doubtful: RefCell::default(),
        settings: RefCell::default(),
        instances: RefCell::default(),
        expanded: Cell::new(0),
        has_empty_blocks: Cell::new(false),
        failures: RefCell::default(),
    };
    for spot in outline.order.iter().flat_map(|id| sketcher.evaluation.spots(*id)) {
        let value = sketcher.value(&spot)?;
        spot.hold(Ok((value, Certainty::Final)));
    }
    sketcher.note_failures(failed_calls.into_iter().collect(), true);
    let mut places = HashSet::new();
    warnings.extend(sketcher.failures.take().into_iter().filter(|it| places.insert(it.span)));
    Ok(StaticEvaluation {
        instances: sketcher.instances.take(),
        dependencies: DependencyGraph::of(outline),
        has_empty_blocks: sketcher.has_empty_blocks.get(),
        warnings: warnings.into_iter().collect(),
    })
}

struct Sketcher {
    evaluation: Evaluation,
    empty: EmptyBlocks,
    identities: Identities,
    results: Results,
    /// Apart from the evaluation's, since here an unknown result has an identity.
    memo: Memo,
    workspace: Value,
    /// The resources and module calls whose instances are not sure.
    doubts: RefCell<HashMap<Spot, Doubt>>,
    /// The origins that the values of those carry.
    doubtful: RefCell<HashSet<Origin>>,
    settings: RefCell<HashMap<ProviderAddress, Value>>,
    instances: RefCell<Vec<StaticInstance>>,
    /// How many instances of resources and modules there are so far.
    expanded: Cell<usize>,
    has_empty_blocks: Cell<bool>,
    failures: RefCell<Diagnostics>,
}

impl Sketcher {
    /// All that the node has edges to is held already. Conditions are not judged.
    fn value(&self, spot: &Spot) -> Result<Value, Diagnostics> {
        let (evaluation, place) = (&self.evaluation, &spot.place);
        let module = &evaluation.outline.config[place.module].module;
        let evaluate = |expr| self.evaluate(expr, place, Iteration::None);
        Ok(match &evaluation.outline.nodes[spot.node].kind {
            Kind::Variable(name) => self.variable(spot, name)?,
            Kind::Local(name) => evaluate(&module.locals[name].expr),
            Kind::Output(name) => {
                let output = &module.outputs[name];
                let (sensitive, ephemeral) = (output.sensitive, output.ephemeral);
                evaluate(&output.value).with_marks(&Marks {
                    sensitive,
                    ephemeral,
                    ..Marks::default()
                })
            }
            Kind::Resource(_) => self.block(spot)?,
            Kind::Provider(node) => {
                self.provider(spot, node);
                Value::null(Type::Dynamic)
            }
            Kind::Expand(_) => {
                self.expand(spot)?;
                evaluation.value(spot)
            }
            Kind::Export(child, _) | Kind::Close(child) => self.call(spot, *child),
            Kind::Check(_) | Kind::Import(_) => Value::null(Type::Dynamic),
        })
    }

    fn variable(&self, spot: &Spot, name: &Str) -> Result<Value, Diagnostics> {
        let (evaluation, place) = (&self.evaluation, &spot.place);
        let config = &evaluation.outline.config;
        let variable = &config[place.module].module.variables[name];
        let unknown = || self.identities.input(variable.ty().without_optional());
        let given = match &place.parent {
            None if evaluation.shared.values.given.contains_key(name) => {
                let (value, problems) = (evaluation.value(spot), evaluation.take_problems());
                return if problems.has_errors() { Err(problems) } else { Ok(value) };
            }
            None => Some(unknown()),
            Some(parent) => {
                let argument = config.call(place.module).and_then(|it| it.arguments.get(name));
                argument.zip(evaluation.call_of(parent, place.module)).map(|(it, call)| {
                    self.evaluate(&it.expr, parent, self.iteration(&call, place.key()))
                })
            }
        };
        let marks = given.as_ref().map(Value::deep_marks).unwrap_or_default();
        let value = evaluation.arguments.prepare(variable, given).unwrap_or_else(|_| {
            let sensitive = marks.sensitive || variable.sensitive;
            Value::unknown(Type::Dynamic).with_marks(&Marks { sensitive, ..marks })
        });
        Ok(self.identities.named(&value))
    }

    fn provider(&self, spot: &Spot, node: &ProviderNode) {
        let Some(form) = &node.form else { return };
        let scope = self.scope(&spot.place, Iteration::unknown_each());
        let settings = form.evaluate(&scope, &mut Diagnostics::new());
        self.settings.borrow_mut().insert(node.address.clone(), settings);
    }

    fn call(&self, spot: &Spot, child: ModuleId) -> Value {
        let call = self.evaluation.call_of(&spot.place, child);
        let marks = call.map(|call| self.doubt_marks(&call)).unwrap_or_default();
        self.evaluation.value(spot).with_marks(&marks)
    }

    fn block(&self, spot: &Spot) -> Result<Value, Diagnostics> {
        let expansion = self.expand(spot)?;
        let Ok(subject) = self.evaluation.subject(spot) else {
            return Ok(Value::unknown(Type::Dynamic));
        };
        let value = subject.assemble(&expansion, |key| self.instance(&subject, key));
        Ok(value.with_marks(&self.doubt_marks(spot)))
    }

    fn instance(&self, subject: &Subject<'_>, key: &InstanceKey) -> Value {
        let (spot, schema) = (&subject.spot, &subject.bound.schema.block);
        let iteration = self.iteration(spot, key);
        let is_sure = self.is_sure(&spot.place) && !self.doubts.borrow().contains_key(spot);
        let mut problems = Diagnostics::new();
        let scope = self.scope(&spot.place, iteration.clone());
        let config = self.identities.named(&subject.bound.form.evaluate(&scope, &mut problems));
        self.note_failures(scope.real(problems), is_sure);

        let origin = self.identities.instance(&config);
        let plan = |config: &Value| {
            let planned = planned_data(schema, &config.unmarked_deep());
            let planned =
                mark_sensitive(schema, &planned.with_sensitive_paths(&config.sensitive_paths()));
            as_seen_by_readers(&planned, Some(config), origin)
        };
        let planned = plan(&config);
        let unfolded = scope.unfolding().map(|scope| {
            let anew = subject.bound.form.evaluate(&scope, &mut Diagnostics::new());
            // Arguments keep the identities that their readers see.
            let config = config.map_children(|step, folded| match step {
                Step::Attribute(name) if !schema.attributes.contains_key(&*name) => {
                    self.identities.named(&anew.get(&name).unwrap_or_else(|| folded.clone()))
                }
                _ => folded.clone(),
            });
            let planned = plan(&config);
            (config, planned)
        });
        if subject.block.address.mode == ResourceMode::Ephemeral {
            return planned.with_marks(&Marks::ephemeral());
        }
        let unkeyed = &subject.node.provider.address;
        let provider =
            subject.provider(&self.evaluation.scope(&spot.place).with_iteration(iteration));
        self.instances.borrow_mut().push(StaticInstance {
            address: subject.address(key),
            provider: provider.unwrap_or_else(|_| unkeyed.clone()),
            settings: self.settings.borrow().get(unkeyed).cloned(),
            origin,
            config,
            planned: planned.clone(),
            with_placeholder_blocks: unfolded,
            surely_exists: is_sure,
        });
        planned
    }

    /// What cannot be evaluated is unknown, and may be made from all that it mentions.
    fn evaluate(&self, expr: &Expr, place: &Rc<Place>, iteration: Iteration) -> Value {
        let scope = self.scope(place, iteration);
        let value = expr.evaluate(&scope).unwrap_or_else(|problems| {
            self.note_failures(scope.real(problems), self.is_sure(place));
            Value::unknown(Type::Dynamic).with_marks(&scope.mentioned(expr))
        });
        self.identities.named(&value)
    }

    /// A stand-in may be given values that no real instance is, so its failures mean nothing.
    fn note_failures(&self, problems: Diagnostics, is_sure: bool) {
        let warnings = problems.into_iter().filter(|_| is_sure).map(|mut problem| {
            problem.severity = Severity::Warning;
            problem.detail += "\n\nThe audit takes this value as unknown. A plan may fail here.";
            problem
        });
        self.failures.borrow_mut().extend(warnings);
    }
}
