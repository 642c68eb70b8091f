//! Checks the `assert` blocks of a test run against the plan or apply that has just ended.

use std::collections::BTreeMap;

use trueup_config::{Condition, ModuleId, Reference, Referent, Repetition, TestDialect};
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_hcl::{Failure, Scope, Traversal};
use trueup_model::state::State;
use trueup_model::{CheckStatus, InstanceAddress, InstanceKey};
use trueup_value::{Marks, Str, Type, Value};

use crate::config_graph::{NodeId, ProviderFunction};
use crate::evaluation::{
    Evaluation, Expansion, HIDDEN_MESSAGE, MessageCheck, ModuleScope, Phase, evaluate_condition,
    value_in_state,
};
use crate::selection::Selection;

/// What assertions can read besides the names of the root module.
#[derive(Clone, Copy)]
pub struct TestValues<'a> {
    pub dialect: TestDialect,
    /// These take precedence over the module's own variables.
    pub variables: &'a BTreeMap<Str, Value>,
    /// The outputs of the runs that have ended, by run. Only Terraform lets assertions read them.
    pub runs: &'a BTreeMap<Str, Value>,
}

/// The result of a run's assertions.
pub struct Verdict {
    /// `Fail` if an assertion is false, and `Error` if one cannot be evaluated.
    pub status: CheckStatus,
    /// A diagnostic for each assertion that did not pass.
    pub problems: Diagnostics,
    /// The root module's outputs, as the assertions saw them.
    pub outputs: BTreeMap<Str, Value>,
}

pub(crate) async fn check(
    evaluation: &Evaluation,
    assertions: &[Condition],
    values: TestValues<'_>,
    state: &State,
) -> Verdict {
    let mut problems = open_function_providers(evaluation, assertions).await;
    let module = evaluation.scope(evaluation.modules.root());
    let options = &evaluation.context.options;
    let targeted = (values.dialect == TestDialect::Terraform && !options.targets.is_empty())
        .then(|| Selection::new(&evaluation.graph, options, &[]));
    let scope = TestScope { evaluation, module, values, state, targeted };
    let status = assertions.iter().map(|it| scope.assert(it, &mut problems)).max();
    let names = evaluation.graph.module(ModuleId::ROOT).outputs.keys();
    let outputs = names.filter_map(|name| Some((name.clone(), scope.output(name).ok()?))).collect();
    Verdict { status: status.unwrap_or(CheckStatus::Pass), problems, outputs }
}

/// Starts the providers whose functions the assertions call, since a call cannot wait for that.
async fn open_function_providers(evaluation: &Evaluation, all: &[Condition]) -> Diagnostics {
    let mut problems = Diagnostics::new();
    let exprs = all.iter().flat_map(|it| [&it.condition, &it.error_message]);
    for name in exprs.flat_map(|expr| expr.functions()) {
        let function = ProviderFunction::parse(&evaluation.graph.config, ModuleId::ROOT, name);
        if let Ok(Some(ProviderFunction { provider, .. })) = function {
            problems.keep(evaluation.context.providers.open(&provider).await);
        }
    }
    problems
}

/// The root module's scope, extended with `output.NAME` and with the test's own values.
struct TestScope<'a> {
    evaluation: &'a Evaluation,
    module: ModuleScope<'a>,
    values: TestValues<'a>,
    state: &'a State,
    /// If set, assertions may read only what this covers.
    targeted: Option<Selection>,
}

impl TestScope<'_> {
    fn assert(&self, assertion: &Condition, problems: &mut Diagnostics) -> CheckStatus {
        let mut found = Diagnostics::new();
        let (status, mut message) =
            evaluate_condition(assertion, self, MessageCheck::Always, &mut found);
        // An earlier run's outputs have lost their sensitive marks, so look for their text instead.
        if self.evaluation.context.options.sources.conceals(assertion.span.file, &message) {
            message = HIDDEN_MESSAGE.into();
        }
        let has_errors = found.has_errors();
        problems.extend(found);
        let (status, mut problem) = match status {
            _ if has_errors => return CheckStatus::Error,
            CheckStatus::Pass | CheckStatus::Error => return status,
            CheckStatus::Fail => {
                let problem = Diagnostic::error("Test assertion failed", message);
                (status, problem.maybe_hint(self.unknown_output_hint(assertion)))
            }
            CheckStatus::Unknown => {
                let detail = "The condition depends on a value that is not known in this run.";
                let (summary, hint) = match self.values.dialect {
                    TestDialect::OpenTofu => (
                        "Unknown condition run",
                        "Use command = apply, or give the value with override_resource.",
                    ),
                    TestDialect::Terraform => (
                        "Unknown condition value",
                        "Use command = apply, or give the value in a mock or an override that has override_during = plan.",
                    ),
                };
                (CheckStatus::Error, Diagnostic::error(summary, detail).hint(hint))
            }
        };
        problem.values = assertion.condition.named_values(self);
        problems.push(problem.at(assertion.condition.span()));
        status
    }

    /// Explains a failure that may be due to an output being unknown in a plan.
    fn unknown_output_hint(&self, assertion: &Condition) -> Option<String> {
        if self.values.dialect == TestDialect::Terraform {
            return None;
        }
        let outputs = &self.evaluation.graph.module(ModuleId::ROOT).outputs;
        let read =
            assertion.condition.variables().into_iter().filter(|it| it.root.as_str() == "output");
        let is_unknown = |id: &NodeId| self.planned(*id).is_some_and(|it| !it.is_wholly_known());
        let name = read
            .filter_map(|it| it.attribute(0))
            .find(|it| outputs.get(*it).is_some_and(is_unknown))?;
        Some(format!(
            "In a plan, the unknown parts of output.{name} are null. Use command = apply."
        ))
    }

    /// The value that a plan computed for a node. After an apply this is `None`, and the caller
    /// reads the state instead.
    fn planned(&self, node: NodeId) -> Option<Value> {
        let is_plan = matches!(self.evaluation.phase, Phase::Plan(_));
        self.evaluation.modules.root().node(node).value().filter(|_| is_plan)
    }

    fn output(&self, name: &str) -> Result<Value, Diagnostic> {
        let outputs = &self.evaluation.graph.module(ModuleId::ROOT).outputs;
        let node = outputs.get(name).ok_or_else(|| {
            let detail = format!("The module under test has no output named {name:?}.");
            Diagnostic::error("Reference to undeclared output value", detail)
                .hint(format!("Declare it with output {name:?} {{ ... }}."))
                .maybe_hint(did_you_mean(name, outputs.keys()))
        })?;
        let recorded = || {
            let output = self.state.outputs.get(name)?;
            let marks = Marks { sensitive: output.sensitive, ..Marks::default() };
            Some(output.value.clone().with_marks(&marks))
        };
        if self.values.dialect == TestDialect::Terraform {
            // The state has no output that is null or ephemeral.
            let computed = || self.evaluation.modules.root().node(*node).value();
            let value = self.planned(*node).or_else(recorded).or_else(computed);
            return Ok(value.unwrap_or_else(|| Value::unknown(Type::Dynamic)));
        }
        // OpenTofu reads outputs from the planned state, where unknown values have become null.
        let value = self.planned(*node).map(|it| it.unknown_as_null()).or_else(recorded);
        Ok(value.unwrap_or_else(|| Value::null(Type::Dynamic)))
    }

    /// Terraform refuses a reference to something that the run's `target` leaves out.
    fn check_targeted(&self, traversal: &Traversal) -> Result<(), Diagnostic> {
        let Some(targeted) = &self.targeted else { return Ok(()) };
        let Ok(Reference { referent, .. }) = Reference::parse(traversal) else { return Ok(()) };
        let kind = match referent {
            Referent::Variable(_) => "variable",
            Referent::Local(_) => "local value",
            Referent::Resource(_) => "resource",
            _ => return Ok(()),
        };
        let node = self.evaluation.graph.referent(ModuleId::ROOT, &referent);
        if node.is_none_or(|id| targeted.covers(id)) {
            return Ok(());
        }
        let detail = format!("This run did not evaluate {referent}.");
        let problem = Diagnostic::error(format!("Reference to uninitialized {kind}"), detail);
        Err(problem.hint("Widen the run's target, or move the assertion to another run."))
    }

    fn earlier_run(&self, name: &str) -> Result<Value, Diagnostic> {
        if self.values.dialect == TestDialect::OpenTofu {
            let detail = "In OpenTofu, an assertion cannot read the outputs of another run.";
            let problem = Diagnostic::error("Reference to undeclared resource", detail);
            return Err(problem.hint("Pass the value in through this run's variables."));
        }
        self.values.runs.get(name).cloned().ok_or_else(|| {
            let detail = format!("No run named {name:?} has ended before this one.");
            Diagnostic::error("Reference to undeclared run block", detail)
                .hint("Name a run that is above this one in the file.")
                .maybe_hint(did_you_mean(name, self.values.runs.keys()))
        })
    }

    /// The value of a resource in the root module: as planned, or else as the state has it.
    fn resource(&self, referent: &Referent) -> Option<Value> {
        let graph = &self.evaluation.graph;
        let node = graph.referent(ModuleId::ROOT, referent)?;
        let (_, block) = graph.resource(node)?;
        if let Some(value) = self.planned(node).filter(|value| value.ty() != Type::Dynamic) {
            return Some(value);
        }
        let is_own = |it: &InstanceAddress| it.module.is_root() && it.resource == block.address;
        let instances = self.state.instances.iter().filter(|(address, _)| is_own(address));
        let values: BTreeMap<_, _> = instances
            .filter_map(|(at, instance)| Some((&at.key, value_in_state(graph, at, instance)?)))
            .collect();
        let kind = match block.repetition {
            Repetition::Enabled(_) if !values.contains_key(&InstanceKey::None) => {
                Expansion::Disabled
            }
            Repetition::Single | Repetition::Enabled(_) => Expansion::Single,
            Repetition::Count(_) => Expansion::Count(0),
            Repetition::ForEach(_) => Expansion::Each(Value::empty_object()),
        };
        let value_of = |key: &_| values.get(key).cloned().unwrap_or(Value::unknown(Type::Dynamic));
        Some(kind.reduced_to(values.keys().copied()).assemble(value_of))
    }
}

impl Scope for TestScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Failure> {
        let fatal = |problem| Failure::from(problem).fatal();
        self.check_targeted(traversal).map_err(fatal)?;
        match (traversal.root.as_str(), traversal.attribute(0)) {
            ("output", Some(name)) => return Ok((self.output(name).map_err(fatal)?, 1)),
            ("var", Some(name)) if self.values.variables.contains_key(name) => {
                return Ok((self.values.variables[name].clone(), 1));
            }
            ("run", Some(name)) => return Ok((self.earlier_run(name).map_err(fatal)?, 1)),
            ("check", Some(_)) => {
                let problem = Diagnostic::error("Invalid reference", "A check block has no value.");
                return Err(fatal(problem.hint("Name it in expect_failures.")));
            }
            _ => {}
        }
        let reference = Reference::parse(traversal).map_err(fatal)?;
        match self.resource(&reference.referent) {
            Some(value) => Ok((value, reference.steps)),
            None => self.module.resolve(traversal),
        }
    }

    fn call(&self, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
        self.module.call(name, arguments)
    }
}
