//! Judging the assertions of a test against the plan or apply that has just run.

use std::collections::BTreeMap;
use std::rc::Rc;

use trueup_config::{Condition, ModuleId, Reference, Referent, Repetition};
use trueup_diagnostic::{Diagnostic, Diagnostics, did_you_mean};
use trueup_hcl::{Failure, Scope, Traversal};
use trueup_model::state::State;
use trueup_model::{CheckStatus, InstanceKey};
use trueup_value::{Marks, Str, Type, Value};

use crate::Terraform;
use crate::applying::Applying;
use crate::console::decode;
use crate::evaluation::{Evaluation, ModuleScope, Stage, WITHHELD, judge};
use crate::outline::{NodeId, ProviderFunction};
use crate::planning::Planning;

/// The phase that ran last, which still holds its values.
#[derive(Clone)]
pub(crate) enum LastPhase {
    Plan(Rc<Planning>),
    Apply(Rc<Applying>),
}

impl Terraform {
    /// `Fail` if an assertion is false, and `Error` if one cannot be judged. It takes
    /// [`crate::Options::keeps_values`]. `state` is the apply's result, or what the plan found.
    pub async fn assert(
        &self,
        assertions: &[Condition],
        variables: &BTreeMap<Str, Value>,
        state: &State,
    ) -> (CheckStatus, Diagnostics) {
        let last = self.last.borrow().clone();
        let evaluation = match &last {
            Some(LastPhase::Plan(planning)) => &planning.evaluation,
            Some(LastPhase::Apply(applying)) => applying.evaluation().await,
            None => {
                let detail = "The configuration is not valid, so there is no plan to look at.";
                return (CheckStatus::Error, Diagnostic::error("Nothing to assert", detail).into());
            }
        };
        let mut problems = open_function_providers(evaluation, assertions).await;
        let module = evaluation.scope(&evaluation.root);
        let scope = TestScope { evaluation, module, variables, state };
        let verdicts = assertions.iter().map(|it| scope.assert(it, &mut problems));
        let status = verdicts.max().unwrap_or(CheckStatus::Pass);
        (status, problems)
    }
}

/// A call cannot wait for its provider to start.
async fn open_function_providers(evaluation: &Evaluation, all: &[Condition]) -> Diagnostics {
    let mut problems = Diagnostics::new();
    let exprs = all.iter().flat_map(|it| [&it.condition, &it.error_message]);
    for name in exprs.flat_map(|expr| expr.functions()) {
        let function = ProviderFunction::parse(&evaluation.outline.config, ModuleId::ROOT, name);
        if let Ok(Some(ProviderFunction { provider, .. })) = function {
            problems.keep(evaluation.shared.registry.open(&provider).await);
        }
    }
    problems
}

/// The root module's scope, with `output`, and with the test's own variables.
struct TestScope<'a> {
    evaluation: &'a Evaluation,
    module: ModuleScope<'a>,
    variables: &'a BTreeMap<Str, Value>,
    state: &'a State,
}

impl TestScope<'_> {
    fn assert(&self, assertion: &Condition, problems: &mut Diagnostics) -> CheckStatus {
        let mut found = Diagnostics::new();
        let (status, mut message) = judge(assertion, self, &mut found);
        // The output of an earlier run comes without its mark.
        if self.evaluation.shared.options.sources.conceals(assertion.span.file, &message) {
            message = WITHHELD.into();
        }
        let is_broken = found.has_errors();
        problems.extend(found);
        let (status, mut problem) = match status {
            _ if is_broken => return CheckStatus::Error,
            CheckStatus::Pass | CheckStatus::Error => return status,
            CheckStatus::Fail => {
                let problem = Diagnostic::error("Test assertion failed", message);
                (status, problem.maybe_hint(self.unknown_output(assertion)))
            }
            CheckStatus::Unknown => {
                let detail = "The condition depends on a value that is not known in this run.";
                let hint = "Use command = apply, or give the value with override_resource.";
                (CheckStatus::Error, Diagnostic::error("Unknown condition run", detail).hint(hint))
            }
        };
        problem.values = assertion.condition.named_values(self);
        problems.push(problem.at(assertion.condition.span()));
        status
    }

    fn unknown_output(&self, assertion: &Condition) -> Option<String> {
        let outputs = &self.evaluation.outline.names(ModuleId::ROOT).outputs;
        let read =
            assertion.condition.variables().into_iter().filter(|it| it.root.as_str() == "output");
        let name = read.filter_map(|it| it.attribute(0)).find(|name| {
            outputs
                .get(*name)
                .and_then(|node| self.planned(*node))
                .is_some_and(|it| !it.is_wholly_known())
        })?;
        Some(format!("In a plan, what is not known of output.{name} is null. Use command = apply."))
    }

    /// What a plan gave a node. An apply's results, and what a plan left out, are in the state.
    fn planned(&self, node: NodeId) -> Option<Value> {
        let is_plan = matches!(self.evaluation.stage, Stage::Plan(_));
        self.evaluation.root.spot(node).held().filter(|_| is_plan)?.ok().map(|(value, _)| value)
    }

    fn output(&self, name: &str) -> Result<Value, Diagnostic> {
        let outputs = &self.evaluation.outline.names(ModuleId::ROOT).outputs;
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
        // OpenTofu reads an output from the state that the plan would leave, which has no unknowns.
        let value = self.planned(*node).map(|it| it.unknown_as_null()).or_else(recorded);
        Ok(value.unwrap_or_else(|| Value::null(Type::Dynamic)))
    }

    fn resource(&self, referent: &Referent) -> Option<Value> {
        let outline = &self.evaluation.outline;
        let node = outline.referent(ModuleId::ROOT, referent)?;
        let (_, block) = outline.resource(node)?;
        if let Some(value) = self.planned(node).filter(|value| value.ty() != Type::Dynamic) {
            return Some(value);
        }
        let recorded = self.state.instances.iter().filter_map(|(address, instance)| {
            let is_own = address.module.is_root() && address.resource == block.address;
            let object = instance.current.as_ref().filter(|_| is_own)?;
            Some((&address.key, decode(outline, address, object)?))
        });
        let mut recorded: BTreeMap<_, _> = recorded.collect();
        let unknown = || Value::unknown(Type::Dynamic);
        Some(match block.repetition {
            Repetition::Single => recorded.remove(&InstanceKey::None).unwrap_or_else(unknown),
            Repetition::Enabled(_) => {
                recorded.remove(&InstanceKey::None).unwrap_or_else(|| Value::null(Type::Dynamic))
            }
            Repetition::Count(_) => {
                let end =
                    |key: &&InstanceKey| if let InstanceKey::Index(at) = key { at + 1 } else { 0 };
                let keys = (0..recorded.keys().map(end).max().unwrap_or(0)).map(InstanceKey::Index);
                Value::tuple(keys.map(|key| recorded.get(&key).cloned().unwrap_or_else(unknown)))
            }
            Repetition::ForEach(_) => {
                Value::object(recorded.into_iter().filter_map(|(key, value)| {
                    if let InstanceKey::Name(name) = key {
                        Some((name.clone(), value))
                    } else {
                        None
                    }
                }))
            }
        })
    }
}

impl Scope for TestScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Failure> {
        let fatal = |problem| Failure::from(problem).fatal();
        match (traversal.root.as_str(), traversal.attribute(0)) {
            ("output", Some(name)) => return Ok((self.output(name).map_err(fatal)?, 1)),
            ("var", Some(name)) if self.variables.contains_key(name) => {
                return Ok((self.variables[name].clone(), 1));
            }
            ("run", Some(_)) => {
                let detail = "An assertion cannot read the outputs of another run.";
                let problem = Diagnostic::error("Reference to undeclared resource", detail);
                return Err(fatal(problem.hint("Pass the value in through this run's variables.")));
            }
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
