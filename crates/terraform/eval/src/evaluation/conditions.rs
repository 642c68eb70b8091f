//! Checks variable validations, preconditions, postconditions and the assertions of `check`
//! blocks, and keeps the results that the plan and the state list.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use trueup_config::{Condition, ModuleId, Referent};
use trueup_diagnostic::{Diagnostic, Diagnostics, Severity, Sources, Span};
use trueup_hcl::Scope;
use trueup_model::{
    CheckKind, CheckObject, CheckResult, CheckStatus, InstanceKey, Mode, ModuleAddress,
};
use trueup_value::{Type, Value};

use super::module_tree::ModuleTree;
use super::node_instance::NodeInstance;
use super::phase::Phase;
use crate::config_graph::{ConfigGraph, NodeId, NodeKind, qualified_name};

pub(crate) const HIDDEN_MESSAGE: &str =
    "The error message holds a sensitive or ephemeral value, so it is not shown.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ConditionKind {
    /// Holds the span of the argument that sets the variable, if a module call sets it.
    Validation(Option<Span>),
    Precondition,
    Postcondition,
    OutputPrecondition,
    Assertion,
}

/// The status and failure messages of one object's conditions. The second element is for
/// postconditions, which are checked later, and the first is for every other kind.
type ObjectResult = [(CheckStatus, Vec<String>); 2];

type ObjectResults = BTreeMap<(ModuleAddress, InstanceKey), ObjectResult>;

pub(crate) struct Conditions {
    graph: Rc<ConfigGraph>,
    phase: Phase,
    sources: Sources,
    /// Whether a failed precondition or postcondition is only a warning.
    pub only_warns: Cell<bool>,
    /// A node has an entry once its instances are known, even if it has none.
    results: RefCell<BTreeMap<NodeId, ObjectResults>>,
}

impl Conditions {
    pub(super) fn new(graph: &Rc<ConfigGraph>, phase: &Phase, sources: &Sources) -> Self {
        Self {
            graph: graph.clone(),
            phase: phase.clone(),
            sources: sources.clone(),
            only_warns: Cell::new(phase.mode() == Some(Mode::RefreshOnly)),
            results: RefCell::default(),
        }
    }

    /// Checks the conditions of one object, records the result, and returns it with any failures.
    pub(super) fn check(
        &self,
        (node, key): (&NodeInstance, &InstanceKey),
        kind: ConditionKind,
        conditions: &[Condition],
        scope: &dyn Scope,
    ) -> (CheckStatus, Diagnostics) {
        let (mut problems, mut failures) = (Diagnostics::new(), Vec::new());
        let mut status = CheckStatus::Pass;
        let message_check = match kind {
            ConditionKind::Validation(_) => MessageCheck::OnFailure,
            ConditionKind::OutputPrecondition => MessageCheck::Always,
            _ if self.phase.is_validate() => MessageCheck::OnFailure,
            _ => MessageCheck::Always,
        };
        for condition in conditions {
            let (outcome, message) =
                evaluate_condition(condition, scope, message_check, &mut problems);
            status = status.max(outcome);
            if outcome == CheckStatus::Fail {
                problems.extend(self.failure(kind, condition, &message).map(|mut it| {
                    it.values = condition.condition.named_values(scope);
                    it.about(self.object_address(node.id, &node.module.address, key))
                }));
                failures.extend(Some(message).filter(|it| it != HIDDEN_MESSAGE));
            } else if outcome == CheckStatus::Unknown
                && kind == ConditionKind::Assertion
                && matches!(self.phase, Phase::Plan(_))
            {
                let detail = "The condition depends on values that are not known yet, so it will be checked during the apply.";
                let problem =
                    Diagnostic::warning("Check block assertion known after apply", detail);
                problems.push(problem.at(condition.condition.span()));
            }
        }
        let position = usize::from(kind == ConditionKind::Postcondition);
        self.record(node, key, |it| it[position] = (status, failures));
        (status, problems)
    }

    /// Describes a false condition. Returns `None` if the phase does not enforce this kind.
    fn failure(&self, kind: ConditionKind, rule: &Condition, message: &str) -> Option<Diagnostic> {
        let severity = match (kind, self.phase.mode()) {
            (ConditionKind::Validation(_), _) => Severity::Error,
            (ConditionKind::OutputPrecondition, _) if self.phase.is_validate() => Severity::Error,
            (_, None) => return None,
            _ if kind == ConditionKind::Assertion || self.only_warns.get() => Severity::Warning,
            _ => Severity::Error,
        };
        let summary = match kind {
            ConditionKind::Validation(_) => "Invalid value for variable",
            ConditionKind::Precondition => "Resource precondition failed",
            ConditionKind::Postcondition => "Resource postcondition failed",
            ConditionKind::OutputPrecondition => "Module output value precondition failed",
            ConditionKind::Assertion => "Check block assertion failed",
        };
        let problem = Diagnostic::new(severity, summary, message);
        Some(match kind {
            ConditionKind::Validation(Some(argument)) => {
                let location = self.sources.describe(rule.span);
                problem.at(argument).hint(format!("The rule is at {location}."))
            }
            _ => problem.at(rule.condition.span()),
        })
    }

    /// Completes the results of a node that has been visited in every instance of its module. An
    /// object whose conditions were never reached is listed as unknown.
    pub(crate) fn complete(&self, id: NodeId, tree: &ModuleTree) {
        if self.declared_conditions(id).is_none() {
            return;
        }
        self.results.borrow_mut().entry(id).or_default();
        for node in tree.nodes(id) {
            let keys = match self.graph.is_resource(id) {
                true => node.expansion().map(|it| it.keys()).unwrap_or_default(),
                false => vec![InstanceKey::None],
            };
            keys.iter().for_each(|key| self.record(&node, key, |_| {}));
            self.fail_if_data_is_unread(&node, tree);
        }
    }

    /// A `check` block fails if its data source could not be read, unless that is only because one
    /// of the data source's dependencies failed.
    fn fail_if_data_is_unread(&self, node: &NodeInstance, tree: &ModuleTree) {
        let NodeKind::Check(name) = &self.graph.nodes[node.id].kind else { return };
        let data = self.graph.config[node.module.id].module.checks[name].data.clone();
        let data = data.and_then(|it| self.graph.referent(node.module.id, &Referent::Resource(it)));
        if let Some(data) = data.map(|id| node.module.node(id))
            && data.is_evaluated()
            && data.value().is_none()
            && tree.dependency_certainty(&data).is_ok()
        {
            let message = format!("{} could not be read.", self.graph.local_name(data.id));
            self.record(node, &InstanceKey::None, |it| it[0] = (CheckStatus::Fail, vec![message]));
        }
    }

    fn record(&self, node: &NodeInstance, key: &InstanceKey, edit: impl FnOnce(&mut ObjectResult)) {
        let Some((_, declared)) = self.declared_conditions(node.id) else { return };
        let unchecked =
            |has: bool| (if has { CheckStatus::Unknown } else { CheckStatus::Pass }, Vec::new());
        let (mut results, object) = (self.results.borrow_mut(), node.module.address.clone());
        let entry = results.entry(node.id).or_default().entry((object, key.clone()));
        edit(entry.or_insert_with(|| declared.map(unchecked)));
    }

    /// If a node has conditions, returns its kind and which parts of an [`ObjectResult`] apply.
    fn declared_conditions(&self, id: NodeId) -> Option<(CheckKind, [bool; 2])> {
        let node = &self.graph.nodes[id];
        let module = &self.graph.config[node.module].module;
        let (kind, before, after): (_, &[_], &[_]) = match &node.kind {
            NodeKind::Variable(it) => (CheckKind::Variable, &module.variables[it].validations, &[]),
            NodeKind::Output(name) => (CheckKind::Output, &module.outputs[name].preconditions, &[]),
            NodeKind::Check(name) => (CheckKind::Check, &module.checks[name].assertions, &[]),
            _ => {
                let (_, block) = self.graph.resource(id)?;
                (CheckKind::Resource, &block.preconditions, &block.postconditions)
            }
        };
        let parts = [!before.is_empty(), !after.is_empty()];
        parts.contains(&true).then_some((kind, parts))
    }

    fn object_address(&self, id: NodeId, module: &ModuleAddress, key: &InstanceKey) -> String {
        qualified_name(module, format!("{}{key}", self.graph.local_name(id)))
    }

    /// Lists a result for every node that has conditions, sorted by address.
    pub(super) fn results(&self) -> Vec<CheckResult> {
        let recorded = self.results.borrow();
        let results = (0..self.graph.nodes.len()).filter_map(|id| {
            let (kind, _) = self.declared_conditions(id)?;
            let object = |((module, key), [before, after]): (&(_, InstanceKey), &ObjectResult)| {
                CheckObject {
                    address: self.object_address(id, module, key),
                    status: before.0.max(after.0),
                    failures: [&before.1[..], &after.1[..]].concat(),
                }
            };
            // A destroy plan checks only variables, and a destroy leaves no results in the state.
            // Both still list the objects of the root module's outputs.
            let is_root = self.graph.nodes[id].module == ModuleId::ROOT;
            let is_listed = match self.phase {
                _ if kind == CheckKind::Output && is_root => true,
                Phase::Plan(Mode::Destroy) => kind == CheckKind::Variable,
                Phase::Apply(Mode::Destroy, _) => false,
                _ => true,
            };
            let objects: Option<Vec<_>> =
                recorded.get(&id).filter(|_| is_listed).map(|all| all.iter().map(object).collect());
            let status = objects.as_ref().map_or(CheckStatus::Unknown, |all| {
                all.iter().map(|it| it.status).max().unwrap_or(CheckStatus::Pass)
            });
            Some(CheckResult { kind, address: self.graph.name(id), status, objects })
        });
        let mut results: Vec<_> = results.collect();
        results.sort_by(|a, b| a.address.cmp(&b.address));
        results
    }
}

/// When an `error_message` must be a string without secrets. It is evaluated in either case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MessageCheck {
    Always,
    OnFailure,
}

/// Evaluates one condition, and returns its status and its error message.
pub(crate) fn evaluate_condition(
    condition: &Condition,
    scope: &dyn Scope,
    message_check: MessageCheck,
    problems: &mut Diagnostics,
) -> (CheckStatus, String) {
    let result = problems.keep(condition.condition.evaluate(scope));
    let message = problems.keep(condition.error_message.evaluate(scope));
    let flag = result.and_then(|result| {
        let flag = result.convert(&Type::Bool).ok().filter(|flag| !flag.is_null());
        problems.keep(flag.ok_or_else(|| {
            Diagnostic::error("Invalid condition result", "A condition must be true or false.")
                .at(condition.condition.span())
                .hint("Compare the value with something, or wrap it in can().")
        }))
    });
    let status = match flag.map(|flag| flag.as_bool()) {
        None => CheckStatus::Error,
        Some(None) => CheckStatus::Unknown,
        Some(Some(true)) => CheckStatus::Pass,
        Some(Some(false)) => CheckStatus::Fail,
    };
    let message = message
        .filter(|_| status == CheckStatus::Fail || message_check == MessageCheck::Always)
        .and_then(|value| message_text(&value, condition.error_message.span(), problems));
    (status, message.unwrap_or("The error message could not be evaluated.".into()))
}

fn message_text(value: &Value, span: Span, problems: &mut Diagnostics) -> Option<String> {
    let text = value.convert(&Type::String).ok().filter(|text| !text.is_null());
    let text = problems.keep(text.ok_or_else(|| {
        Diagnostic::error("Invalid error message", "An error message must be a string.")
            .at(span)
            .hint("Say in a sentence what the condition requires.")
    }))?;
    if text.marks().is_secret() {
        let warning =
            Diagnostic::warning("Error message refers to sensitive values", HIDDEN_MESSAGE);
        problems.push(warning.at(span).hint("Leave the value out of the message."));
        return Some(HIDDEN_MESSAGE.into());
    }
    let unknown = "The error message depends on a value that is not known yet.";
    Some(text.as_str().map_or(unknown, str::trim).into())
}
