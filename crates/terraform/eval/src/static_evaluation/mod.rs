//! Evaluates a configuration for `trueup check`, with no state and only the providers' schemas.
//!
//! A variable that was not given is unknown, and so is everything that a provider would compute or
//! read. Unlike a plan, this carries on after errors, does not check conditions, and gives a block
//! with unknown instances one placeholder instance.

mod call_identities;
mod dependency_graph;
mod identities;
mod scope;
mod uncertain_blocks;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use trueup_diagnostic::{Diagnostic, Diagnostics, Severity};
use trueup_hcl::Expr;
use trueup_model::{InstanceAddress, InstanceKey, Mode, ProviderAddress, ResourceMode};
use trueup_provider_contract::as_seen_by_readers;
use trueup_value::{Marks, Origin, Step, Str, Type, Value};

pub use dependency_graph::{DeferrableRead, DependencyGraph, Vertex, VertexKind};
pub use uncertain_blocks::EmptyBlocks;

use crate::config_graph::NodeKind;
use crate::context::CommandContext;
use crate::evaluation::{
    Certainty, Evaluation, Expansion, Iteration, ModuleInstance, ModuleResource, NodeInstance,
    Phase,
};
use crate::validation::Validation;
use scope::{StaticScope, StaticScopes};
use uncertain_blocks::UncertainBlocks;

/// Validation errors with these summaries become warnings. In a fresh checkout, calls such as
/// `filebase64sha256` fail only because a deployment package has not been built yet.
const FAILED_CALLS: [&str; 2] = ["Invalid function argument", "Error in function call"];

pub struct StaticEvaluation {
    /// The instances of managed resources and data sources.
    pub instances: Vec<StaticInstance>,
    pub dependencies: DependencyGraph,
    /// Whether some block is known to have no instances, so that [`EmptyBlocks`] made a difference.
    pub has_empty_blocks: bool,
    /// These include a warning for each value that failed to evaluate and was treated as unknown.
    pub warnings: Diagnostics,
}

pub struct StaticInstance {
    pub address: InstanceAddress,
    pub provider: ProviderAddress,
    /// The value of the provider's block, if it has a block that is not empty.
    pub settings: Option<Value>,
    /// The origin that marks the values which are computed from this instance.
    pub origin: Origin,
    pub config: Value,
    /// The configuration, with every computed attribute that it does not set as an unknown.
    pub planned: Value,
    /// If a `dynamic` block has an unknown `for_each`, this is `config` and `planned` with one
    /// placeholder for its blocks. The placeholder may not exist, so use it to find what the
    /// instance refers to, and not to find errors.
    pub with_placeholder_blocks: Option<(Value, Value)>,
    /// Whether the instance exists whatever the unknown values turn out to be.
    pub surely_exists: bool,
}

pub(crate) async fn evaluate(
    context: &Rc<CommandContext>,
    empty: EmptyBlocks,
) -> Result<StaticEvaluation, Diagnostics> {
    let (_, problems) = Validation::run(context).await;
    let (failed_calls, mut warnings): (Vec<_>, Vec<_>) =
        problems.into_iter().partition(|it| FAILED_CALLS.contains(&&*it.summary));
    if warnings.iter().any(|it| it.is_error()) {
        return Err(warnings.into_iter().chain(failed_calls).collect());
    }
    let (graph, _) = context.graph().await;
    let evaluator = StaticEvaluator {
        evaluation: Evaluation::new(context, graph, Phase::Plan(Mode::Normal)),
        scopes: StaticScopes::new(UncertainBlocks::new(empty)),
        provider_settings: RefCell::default(),
        instances: RefCell::default(),
        failures: RefCell::default(),
    };
    for node in graph.order.iter().flat_map(|id| evaluator.evaluation.modules.nodes(*id)) {
        node.store(Ok((evaluator.compute(&node)?, Certainty::Final)));
    }
    let (failures, mut spans) = (evaluator.failures.take(), HashSet::new());
    let failures = failures.into_iter().chain(failed_calls).filter(|it| spans.insert(it.span));
    warnings.extend(failures.map(as_warning));
    Ok(StaticEvaluation {
        instances: evaluator.instances.take(),
        dependencies: DependencyGraph::of(graph),
        has_empty_blocks: evaluator.scopes.uncertain.saw_empty_block(),
        warnings: warnings.into_iter().collect(),
    })
}

fn as_warning(mut failure: Diagnostic) -> Diagnostic {
    failure.severity = Severity::Warning;
    failure.detail += "\n\nThe audit takes this value as unknown. A plan may fail here.";
    failure
}

/// Computes the value of each node in dependency order, and stores it in an ordinary evaluation,
/// whose scopes then find it.
struct StaticEvaluator {
    evaluation: Evaluation,
    scopes: StaticScopes,
    provider_settings: RefCell<HashMap<ProviderAddress, Value>>,
    instances: RefCell<Vec<StaticInstance>>,
    /// The errors of values that were treated as unknown instead.
    failures: RefCell<Diagnostics>,
}

impl StaticEvaluator {
    fn compute(&self, node: &NodeInstance) -> Result<Value, Diagnostics> {
        let (evaluation, null) = (&self.evaluation, Value::null(Type::Dynamic));
        let module = &evaluation.graph.config[node.module.id].module;
        let evaluate = |expr| self.evaluate(expr, &node.module, Iteration::None);
        Ok(match &evaluation.graph.nodes[node.id].kind {
            NodeKind::Variable(name) => self.variable(node, name)?,
            NodeKind::Local(name) => evaluate(&module.locals[name].expr),
            NodeKind::Output(name) => {
                let output = &module.outputs[name];
                let (sensitive, ephemeral) = (output.sensitive, output.ephemeral);
                let marks = Marks { sensitive, ephemeral, ..Marks::default() };
                let value = evaluate(&output.value);
                let converted = output.constraint.as_ref().and_then(|it| it.convert(&value).ok());
                converted.unwrap_or(value).with_marks(&marks)
            }
            NodeKind::Resource(_) => self.resource(node)?,
            NodeKind::Provider(provider) => {
                let scope = self.scope(&node.module, Iteration::unknown_each());
                if let Some(body) = &provider.body {
                    let settings = body.evaluate(&scope, &mut Diagnostics::new());
                    self.provider_settings.borrow_mut().insert(provider.address.clone(), settings);
                }
                null
            }
            NodeKind::Expand(_) => self.expand(node).map(|_| evaluation.value(node))?,
            NodeKind::Export(child, _) | NodeKind::Close(child) => {
                let call = evaluation.modules.call(&node.module, *child);
                let marks = call.map(|call| self.scopes.uncertain.marks(&call)).unwrap_or_default();
                evaluation.value(node).with_marks(&marks)
            }
            NodeKind::Check(_) | NodeKind::Import(_) => null,
            NodeKind::Action(_) | NodeKind::TriggerCondition(..) => null,
        })
    }

    /// A root variable that was not given is unknown even if it has a default, because a later run
    /// may give it any value. An invalid value that was given is an error.
    fn variable(&self, node: &NodeInstance, name: &Str) -> Result<Value, Diagnostics> {
        let (evaluation, module) = (&self.evaluation, &node.module);
        let (config, identities) = (&evaluation.graph.config, &self.scopes.identities);
        let variable = &config[module.id].module.variables[name];
        let given = match &module.parent {
            None if evaluation.context.values.given.contains_key(name) => {
                let (value, problems) = (evaluation.value(node), evaluation.take_problems());
                return if problems.has_errors() { Err(problems) } else { Ok(value) };
            }
            None => Some(identities.new_input(variable.ty().without_optional())),
            Some(parent) => {
                let argument = config.call(module.id).and_then(|it| it.arguments.get(name));
                argument.zip(evaluation.modules.call(parent, module.id)).map(|(it, call)| {
                    self.evaluate(&it.expr, parent, self.iteration(&call, module.key()))
                })
            }
        };
        let marks = given.as_ref().map(Value::deep_marks).unwrap_or_default();
        let value = evaluation.conversions.convert(variable, given).unwrap_or_else(|_| {
            let sensitive = marks.sensitive || variable.sensitive;
            Value::unknown(Type::Dynamic).with_marks(&Marks { sensitive, ..marks })
        });
        Ok(identities.identify(&value))
    }

    /// Chooses the instances of a resource or module call, and stores them in the node.
    fn expand(&self, node: &NodeInstance) -> Result<Expansion, Diagnostic> {
        let StaticScopes { uncertain, identities, .. } = &self.scopes;
        let Evaluation { graph, instance_counter, .. } = &self.evaluation;
        let repetition = graph.repetition(node.id);
        let expansion = repetition.expr().map_or(Expansion::Single, |expr| {
            let value = self.evaluate(expr, &node.module, Iteration::None);
            let written = Expansion::of(&repetition, value.clone()).unwrap_or_else(|problem| {
                self.add_failures(&node.module, problem.at(expr.span()).into());
                Expansion::Unknown
            });
            uncertain.choose_instances(node, (&repetition, &value), written, identities)
        });
        instance_counter.add(&expansion).map_err(|it| it.at(graph.nodes[node.id].span))?;
        _ = node.expansion_or_init(|| Ok((expansion.clone(), Certainty::Final)));
        Ok(expansion)
    }

    fn resource(&self, node: &NodeInstance) -> Result<Value, Diagnostic> {
        let expansion = self.expand(node)?;
        let Ok(resource) = self.evaluation.resource(node) else {
            return Ok(Value::unknown(Type::Dynamic));
        };
        let value = resource.assemble(&expansion, |key| self.instance(&resource, key));
        Ok(value.with_marks(&self.scopes.uncertain.marks(node)))
    }

    /// Evaluates and records one instance, and returns the value that its readers see.
    fn instance(&self, resource: &ModuleResource<'_>, key: &InstanceKey) -> Value {
        let ModuleResource { evaluation, node, bound, .. } = resource;
        let StaticScopes { uncertain, identities, .. } = &self.scopes;
        let (iteration, mut problems) = (self.iteration(node, key), Diagnostics::new());
        let scope = self.scope(&node.module, iteration.clone());
        let config = identities.identify(&bound.body.evaluate(&scope, &mut problems));
        let is_uncertain = uncertain.contains(node);
        if !is_uncertain {
            self.add_failures(&node.module, scope.certain_failures(problems));
        }

        let origin = identities.new_instance(&config);
        let plan =
            |it: &Value| as_seen_by_readers(&resource.value_from_config(it), Some(it), origin);
        let planned = plan(&config);
        let with_placeholder_blocks = scope.with_placeholder_blocks().map(|scope| {
            let expanded = bound.body.evaluate(&scope, &mut Diagnostics::new());
            // Only nested blocks are replaced. Arguments keep the identities that readers see.
            let config = config.map_children(|step, first| match step {
                Step::Attribute(name) if !bound.schema.block.attributes.contains_key(&*name) => {
                    identities.identify(&expanded.get(&name).unwrap_or_else(|| first.clone()))
                }
                _ => first.clone(),
            });
            (config.clone(), plan(&config))
        });
        if resource.block.address.mode == ResourceMode::Ephemeral {
            return planned.with_marks(&Marks::ephemeral());
        }
        let unkeyed = &resource.info.provider.address;
        let provider = resource.provider(&evaluation.scope(&node.module).with_iteration(iteration));
        self.instances.borrow_mut().push(StaticInstance {
            address: resource.address(key),
            provider: provider.unwrap_or_else(|_| unkeyed.clone()),
            settings: self.provider_settings.borrow().get(unkeyed).cloned(),
            origin,
            config,
            planned: planned.clone(),
            with_placeholder_blocks,
            surely_exists: !is_uncertain
                && uncertain.surely_exists(&node.module, &evaluation.modules),
        });
        planned
    }

    fn scope(&self, module: &Rc<ModuleInstance>, iteration: Iteration) -> StaticScope<'_> {
        self.scopes.wrap(self.evaluation.scope(module).with_iteration(iteration))
    }

    fn iteration(&self, node: &NodeInstance, key: &InstanceKey) -> Iteration {
        let usual = self.evaluation.iteration(node, key);
        self.scopes.uncertain.iteration(node, usual, &self.scopes.identities)
    }

    /// An expression that fails yields an unknown, with the marks of everything it refers to.
    fn evaluate(&self, expr: &Expr, module: &Rc<ModuleInstance>, iteration: Iteration) -> Value {
        let scope = self.scope(module, iteration);
        let value = expr.evaluate(&scope).unwrap_or_else(|problems| {
            self.add_failures(module, scope.certain_failures(problems));
            Value::unknown(Type::Dynamic).with_marks(&scope.referenced_marks(expr))
        });
        self.scopes.identities.identify(&value)
    }

    /// Failures inside a placeholder are dropped, as it may get values that no real instance does.
    fn add_failures(&self, module: &ModuleInstance, problems: Diagnostics) {
        if self.scopes.uncertain.surely_exists(module, &self.evaluation.modules) {
            self.failures.borrow_mut().extend(problems);
        }
    }
}
