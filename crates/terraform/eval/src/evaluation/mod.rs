//! The values of one phase: one for each node of the config graph, in each instance of its module.
//!
//! [`Evaluation`] evaluates a node on request, after its dependencies, and caches the result. It is
//! synchronous: the steps that wait for a provider are in [`crate::async_evaluator`].
//!
//! Its state is divided among parts that do not know about [`Evaluation`] itself:
//!
//! | File | Owns |
//! |---|---|
//! | `node_instance` | The cached value and expansion of each node |
//! | `module_tree` | The instances of modules |
//! | `expansion` | The meaning of `count`, `for_each` and `enabled`, and the limit on instances |
//! | `existing` | The instances that exist in the apply of a refresh, or under `-target` or `-exclude` |
//! | `invalidation` | Which cached values to discard as an apply proceeds |
//! | `conditions` | The results of validations, preconditions, postconditions and assertions |
//! | `functions` | Function calls, and the memo of pure subexpressions |
//!
//! `scope` resolves names for expressions. `variables`, `outputs`, `resource` and `action` each
//! evaluate one kind of block.

mod action;
mod conditions;
mod existing;
mod expansion;
mod functions;
mod invalidation;
mod module_tree;
mod node_instance;
mod outputs;
mod phase;
mod resource;
mod scope;
mod variables;

use std::cell::RefCell;
use std::rc::Rc;

use trueup_config::{ModuleId, Repetition};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::Expr;
use trueup_model::{Halted, InstanceAddress, InstanceKey, Mode, ResourceMode};
use trueup_value::{Origins, Type, Value};

pub(crate) use action::{ModuleAction, trigger_condition};
pub(crate) use conditions::{HIDDEN_MESSAGE, MessageCheck, evaluate_condition};
pub(crate) use existing::value_in_state;
pub(crate) use expansion::{Expansion, Iteration, check_for_each};
pub(crate) use module_tree::ModuleTree;
pub(crate) use node_instance::{Certainty, Evaluated, ModuleInstance, NodeInstance};
pub(crate) use outputs::program_outcome;
pub(crate) use phase::Phase;
pub(crate) use resource::ModuleResource;
pub(crate) use scope::ModuleScope;

use crate::config_graph::{ConfigGraph, NodeKind, ResourceNode};
use crate::context::CommandContext;
use crate::selection::skips_block;
use conditions::{ConditionKind, Conditions};
use existing::ExistingInstances;
use expansion::InstanceCounter;
use functions::Functions;
use invalidation::Invalidation;
use variables::VariableConversions;

pub(crate) struct Evaluation {
    pub context: Rc<CommandContext>,
    pub graph: Rc<ConfigGraph>,
    pub phase: Phase,
    pub modules: ModuleTree,
    pub conditions: Conditions,
    pub conversions: VariableConversions,
    pub instance_counter: InstanceCounter,
    existing: Option<ExistingInstances>,
    functions: Functions,
    invalidation: Invalidation,
    problems: RefCell<Diagnostics>,
}

/// The reason why a node has no value.
pub(crate) enum Blocked {
    /// The node or one of its dependencies failed, and that has been reported.
    Failed,
    /// The caller must open this ephemeral resource, store its value, and try again.
    OnEphemeral(NodeInstance),
}

impl Evaluation {
    pub(crate) fn new(context: &Rc<CommandContext>, graph: &Rc<ConfigGraph>, phase: Phase) -> Self {
        let is_refresh = phase.mode() == Some(Mode::RefreshOnly) && context.options.is_ordinary();
        let results =
            phase.apply_results().filter(|_| context.options.has_targeting() || is_refresh);
        Self {
            existing: results.map(|results| ExistingInstances::new(graph, results)),
            context: context.clone(),
            graph: graph.clone(),
            modules: ModuleTree::new(graph, phase.apply_results().cloned()),
            conditions: Conditions::new(graph, &phase, &context.options.sources),
            functions: Functions::new(context, &phase),
            phase,
            conversions: VariableConversions::default(),
            invalidation: Invalidation::default(),
            instance_counter: InstanceCounter::default(),
            problems: RefCell::default(),
        }
    }

    /// Makes `timestamp()` and similar functions return unknowns, as they do in a plan.
    pub(crate) fn with_plan_functions(self) -> Self {
        Self { functions: Functions::new(&self.context, &Phase::Plan(Mode::Normal)), ..self }
    }

    /// Keeps the problems for the end of the phase, and fails if any of them is an error.
    pub(crate) fn report(&self, problems: Diagnostics) -> Result<(), Halted> {
        let failed = problems.has_errors();
        self.problems.borrow_mut().extend(problems);
        if failed { Err(Halted) } else { Ok(()) }
    }

    /// Keeps an error for the end of the phase.
    pub(crate) fn halt(&self, problems: impl Into<Diagnostics>) -> Halted {
        self.problems.borrow_mut().extend(problems.into());
        Halted
    }

    pub(crate) fn take_problems(&self) -> Diagnostics {
        self.problems.take().deduplicated()
    }

    pub(crate) fn scope(&self, module: &Rc<ModuleInstance>) -> ModuleScope<'_> {
        ModuleScope::new(self, module.clone())
    }

    /// The scope of the call that made `module`, with that instance's `count` or `each`.
    fn caller_scope(&self, module: &ModuleInstance) -> Option<ModuleScope<'_>> {
        let call = self.modules.call(module.parent.as_ref()?, module.id)?;
        Some(self.scope(&call.module).with_iteration(self.iteration(&call, module.key())))
    }

    pub(crate) fn resource(&self, node: &NodeInstance) -> Result<ModuleResource<'_>, Halted> {
        ModuleResource::new(self, node)
    }

    /// Evaluates a node if necessary. The result is unknown if the node failed or is blocked.
    pub(crate) fn value(&self, node: &NodeInstance) -> Value {
        _ = self.evaluate(node);
        node.value().unwrap_or_else(|| Value::unknown(Type::Dynamic))
    }

    /// Makes sure that the node has a cached value.
    pub(crate) fn evaluate(&self, node: &NodeInstance) -> Result<(), Blocked> {
        if !node.is_evaluated() {
            self.evaluate_all(vec![node.clone()])?;
        }
        node.certainty().map(drop).map_err(|Halted| Blocked::Failed)
    }

    /// Makes sure that a node's dependencies have cached values, so that its expressions can be
    /// evaluated. In an apply, that is only guaranteed until the caller next awaits something.
    pub(crate) fn evaluate_dependencies(&self, node: &NodeInstance) -> Result<(), Blocked> {
        if !self.invalidation.is_ready(node) {
            self.evaluate_all(self.unevaluated_dependencies(node))?;
            match self.modules.dependency_certainty(node) {
                Ok(Certainty::Final) => self.invalidation.mark_ready(node),
                Ok(Certainty::Partial | Certainty::Provisional) => {}
                Err(Halted) => return Err(Blocked::Failed),
            }
        }
        Ok(())
    }

    /// Uses an explicit stack, so that a long chain of references cannot overflow the real one.
    fn evaluate_all(&self, mut stack: Vec<NodeInstance>) -> Result<(), Blocked> {
        while let Some(node) = stack.pop() {
            if node.is_evaluated() {
                continue;
            }
            if let Some(value) = resource::value_of_existing(self, &node) {
                node.store(value);
                continue;
            }
            let missing = self.unevaluated_dependencies(&node);
            let mode = self.graph.resource_mode(node.id);
            if !missing.is_empty() {
                stack.push(node);
                stack.extend(missing);
            } else if mode == Some(ResourceMode::Ephemeral) && self.phase.is_apply() {
                return Err(Blocked::OnEphemeral(node));
            } else {
                node.store(self.compute(&node));
            }
        }
        Ok(())
    }

    fn unevaluated_dependencies(&self, node: &NodeInstance) -> Vec<NodeInstance> {
        let all = self.modules.dependencies(node).into_iter();
        all.map(|(dependency, _)| dependency).filter(|it| !it.is_evaluated()).collect()
    }

    /// Computes the value of a node whose dependencies have all been evaluated. A node that
    /// expressions cannot refer to has the value null.
    fn compute(&self, node: &NodeInstance) -> Evaluated<Value> {
        if self.graph.is_resource(node.id) {
            return resource::block_value(self, node);
        }
        let certainty = self.track_dependencies(node)?;
        if let Some(value) = outputs::overridden_value(self, node) {
            return Ok((value, certainty));
        }
        let scope = self.scope(&node.module).with_certainty(certainty);
        let null = Value::null(Type::Dynamic);
        let call = |child, only| Ok(outputs::module_call_value(self, &node.module, child, only));
        let result = match &self.graph.nodes[node.id].kind {
            NodeKind::Variable(name) => variables::evaluate(self, node, name, certainty),
            NodeKind::Local(name) => scope.module().locals[name].expr.evaluate(&scope),
            NodeKind::Output(name) => outputs::evaluate(node, name, &scope),
            NodeKind::Expand(child) => Ok(self.expand_call(node, *child).map(|()| null)?),
            NodeKind::Export(child, name) => call(*child, Some(name)),
            NodeKind::Close(child) => call(*child, None),
            NodeKind::Check(name) => {
                let (object, check) = ((node, &InstanceKey::None), &scope.module().checks[name]);
                scope.check(object, ConditionKind::Assertion, &check.assertions).map(|_| null)
            }
            NodeKind::Action(_) => Ok(self.expansion(node).map(|_| null)?),
            NodeKind::TriggerCondition(..) => Ok(null),
            NodeKind::Provider(_) | NodeKind::Import(_) | NodeKind::Resource(_) => Ok(null),
        };
        self.report_failure(result, certainty, || Value::unknown(Type::Dynamic))
    }

    /// A provisional failure is not reported, since the node will be evaluated again with final
    /// values. It yields `unknown`, as does any failure in validation, which goes on to find more.
    fn report_failure<T>(
        &self,
        result: Result<T, Diagnostics>,
        certainty: Certainty,
        unknown: impl FnOnce() -> T,
    ) -> Evaluated<T> {
        match result {
            Ok(value) => Ok((value, certainty)),
            Err(_) if certainty == Certainty::Provisional => Ok((unknown(), certainty)),
            Err(problems) => match (self.halt(problems), &self.phase) {
                (_, Phase::Validate) => Ok((unknown(), certainty)),
                (halted, _) => Err(halted),
            },
        }
    }

    /// Call this before caching a result that is made from a node's dependencies. It returns their
    /// combined certainty, and arranges for a provisional result to be discarded in time.
    pub(crate) fn track_dependencies(&self, node: &NodeInstance) -> Result<Certainty, Halted> {
        self.invalidation.track(node, &self.modules)
    }

    /// Discards what was computed from an instance's earlier value, after the engine changed it.
    pub(crate) fn invalidate(&self, address: &InstanceAddress) {
        self.modules.block_of(address).into_iter().for_each(|it| self.invalidation.invalidate(it));
    }

    fn expand_call(&self, call: &NodeInstance, module: ModuleId) -> Result<(), Halted> {
        match self.expansion(call)? {
            _ if self.phase.is_validate() => self.modules.expand(call, module, &Expansion::Single),
            Expansion::Unknown => {}
            expansion => self.modules.expand(call, module, &expansion),
        }
        Ok(())
    }

    /// The instances of a resource, module call or provider block whose dependencies are evaluated.
    pub(crate) fn expansion(&self, node: &NodeInstance) -> Result<Expansion, Halted> {
        node.expansion_or_init(|| {
            let certainty = self.track_dependencies(node)?;
            if self.context.options.overridden_outputs(&node.module.address).is_some() {
                return Ok((Expansion::Disabled, certainty));
            }
            let repetition = self.graph.repetition(node.id);
            let scope = self.scope(&node.module).with_certainty(certainty);
            let expansion = Expansion::evaluate(&repetition, &scope).and_then(|expansion| {
                let checked = self.check_expansion(node, expansion, &repetition, certainty);
                Ok(checked.map_err(|problem| problem.at(repetition.expr().map(Expr::span)))?)
            });
            self.report_failure(expansion, certainty, || Expansion::Unknown)
        })
    }

    fn check_expansion(
        &self,
        node: &NodeInstance,
        expansion: Expansion,
        repetition: &Repetition,
        certainty: Certainty,
    ) -> Result<Expansion, Diagnostic> {
        let is_skipped = |(resource, _): (&ResourceNode, _)| {
            skips_block(&self.context.options, &resource.address, &node.module.address)
        };
        match (&self.phase, &expansion) {
            (Phase::Validate, _) if repetition.expr().is_some() => Ok(Expansion::Unknown),
            // Unknown instances can wait for a later round only if an apply will make them known.
            (Phase::Plan(Mode::Normal), Expansion::Unknown)
                if certainty == Certainty::Final
                    && self.awaited_by_expansion(node).is_none()
                    && !self.graph.resource(node.id).is_some_and(is_skipped) =>
            {
                Err(expansion::never_known(repetition))
            }
            // The plan counted these instances, and an apply may evaluate a block more than once.
            (Phase::Apply(..), _) => Ok(expansion),
            _ => self.instance_counter.add(&expansion).map(|()| expansion),
        }
    }

    /// If a block's `count`, `for_each` or `enabled` is unknown until some instances are applied,
    /// returns the name of that argument and those instances.
    pub(crate) fn awaited_by_expansion(&self, node: &NodeInstance) -> Option<(&str, Origins)> {
        let (repetition, scope) = (self.graph.repetition(node.id), self.scope(&node.module));
        let awaited = repetition.expr()?.evaluate(&scope).ok()?.awaited_origins();
        (!awaited.is_empty()).then(|| (expansion::argument_name(&repetition), awaited))
    }

    /// The values of `count` and `each` in one instance of a block.
    pub(crate) fn iteration(&self, node: &NodeInstance, key: &InstanceKey) -> Iteration {
        match (self.expansion(node), key) {
            (Ok(Expansion::Each(all)), InstanceKey::Name(name)) => {
                let key = Value::string(name.clone()).with_marks(all.marks());
                Iteration::Each(key.clone(), Some(all.get(name).unwrap_or(key)))
            }
            (_, InstanceKey::Index(_)) => Iteration::of_key(key),
            _ => Iteration::unknown(&self.graph.repetition(node.id)),
        }
    }

    /// Evaluates one instance of a provider block. Returns `None` if the block is empty.
    pub(crate) fn provider_settings(
        &self,
        node: &NodeInstance,
        key: &InstanceKey,
    ) -> Result<Option<Value>, Diagnostics> {
        let NodeKind::Provider(provider) = &self.graph.nodes[node.id].kind else { return Ok(None) };
        let Some(body) = &provider.body else { return Ok(None) };
        let mut problems = provider.schema_errors.clone();
        let scope = self.scope(&node.module).with_iteration(self.iteration(node, key));
        let settings = body.evaluate(&scope, &mut problems);
        if problems.has_errors() { Err(problems) } else { Ok(Some(settings)) }
    }
}
