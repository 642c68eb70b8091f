//! Validations, preconditions, postconditions and assertions, and how they came out.

use std::cell::RefCell;
use std::collections::BTreeMap;

use trueup_config::{Condition, ModuleId, Referent};
use trueup_diagnostic::{Diagnostic, Diagnostics, Severity, Span};
use trueup_hcl::Scope;
use trueup_model::{
    CheckKind, CheckObject, CheckResult, CheckStatus, InstanceKey, Mode, ModuleAddress,
};
use trueup_value::{Str, Type};

use super::{Certainty, Evaluation, ModuleScope, Spot, Stage};
use crate::outline::{Kind, NodeId, within};

pub(crate) const WITHHELD: &str =
    "The error message holds a sensitive or ephemeral value, so it is not shown.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    /// With the place where a module call gives the value.
    Validation(Option<Span>),
    Precondition,
    Postcondition,
    OutputPrecondition,
    Assertion,
}

/// For each node whose instances are known, the verdicts on each of them.
pub(super) type Verdicts =
    RefCell<BTreeMap<NodeId, BTreeMap<(ModuleAddress, InstanceKey), Verdict>>>;

/// The second part is for postconditions, which are judged later than the rest.
pub(super) type Verdict = [(CheckStatus, Vec<String>); 2];

impl Evaluation {
    /// Judges conditions and records the verdict. Warnings are reported here, and errors returned.
    pub(crate) fn enforce(
        &self,
        spot: &Spot,
        key: &InstanceKey,
        rule: Rule,
        conditions: &[Condition],
        scope: &ModuleScope,
    ) -> Result<CheckStatus, Diagnostics> {
        let is_validation = matches!(rule, Rule::Validation(_));
        if conditions.is_empty() || self.mode() == Some(Mode::Destroy) && !is_validation {
            return Ok(CheckStatus::Pass);
        }
        if scope.certainty == Certainty::Provisional {
            return Ok(CheckStatus::Unknown);
        }
        let (mut problems, mut status, mut failures) =
            (Diagnostics::new(), CheckStatus::Pass, Vec::new());
        for condition in conditions {
            let (outcome, message) = judge(condition, scope, &mut problems);
            status = status.max(outcome);
            if outcome == CheckStatus::Fail {
                let problem = self.failure(rule, condition, &message);
                problems.extend(problem.map(|mut it| {
                    it.values = condition.condition.named_values(scope);
                    it.about(self.object_name(spot, key))
                }));
                failures.extend(Some(message).filter(|it| it != WITHHELD));
            } else if outcome == CheckStatus::Unknown && rule == Rule::Assertion {
                problems.extend(self.assertion_put_off(condition));
            }
        }
        self.record(spot, key, |it| {
            it[usize::from(rule == Rule::Postcondition)] = (status, failures)
        });
        if problems.has_errors() {
            return Err(problems);
        }
        _ = self.report(problems);
        Ok(status)
    }

    fn failure(&self, rule: Rule, condition: &Condition, message: &str) -> Option<Diagnostic> {
        let severity = match (rule, &self.stage) {
            (Rule::Validation(_), _) => Severity::Error,
            (_, Stage::Validate | Stage::Console(_)) => return None,
            (Rule::Assertion, _) => Severity::Warning,
            _ if self.mode() == Some(Mode::RefreshOnly) => Severity::Warning,
            _ => Severity::Error,
        };
        let summary = match rule {
            Rule::Validation(_) => "Invalid value for variable",
            Rule::Precondition => "Resource precondition failed",
            Rule::Postcondition => "Resource postcondition failed",
            Rule::OutputPrecondition => "Module output value precondition failed",
            Rule::Assertion => "Check block assertion failed",
        };
        let problem = Diagnostic::new(severity, summary, message);
        Some(match rule {
            Rule::Validation(Some(given_at)) => {
                let place = self.shared.options.sources.describe(condition.span);
                problem.at(given_at).hint(format!("The rule is at {place}."))
            }
            _ => problem.at(condition.condition.span()),
        })
    }

    fn assertion_put_off(&self, condition: &Condition) -> Option<Diagnostic> {
        let detail =
            "The condition depends on values that are not known yet, so apply will judge it.";
        let problem = Diagnostic::warning("Check block assertion known after apply", detail);
        matches!(self.stage, Stage::Plan(_)).then(|| problem.at(condition.condition.span()))
    }

    pub(super) fn check(
        &self,
        spot: &Spot,
        name: &Str,
        scope: &ModuleScope,
    ) -> Result<(), Diagnostics> {
        let assertions = &scope.module().checks[name].assertions;
        self.enforce(spot, &InstanceKey::None, Rule::Assertion, assertions, scope).map(drop)
    }

    /// Records that a check fails if its data source could not be read.
    pub(crate) fn note_unread_data(&self, spot: &Spot) {
        let Kind::Check(name) = &self.outline.nodes[spot.node].kind else { return };
        let data = self.outline.config[spot.place.module].module.checks[name].data.clone();
        let data =
            data.and_then(|it| self.outline.referent(spot.place.module, &Referent::Resource(it)));
        if let Some(data) = data.map(|node| spot.place.spot(node))
            && matches!(data.held(), Some(Err(_)))
            && self.standing(&data).is_ok()
        {
            let message = format!("{} could not be read.", self.outline.local_name(data.node));
            self.record(spot, &InstanceKey::None, |it| it[0] = (CheckStatus::Fail, vec![message]));
        }
    }

    /// Notes which objects a node has, so that those whose conditions are never judged are listed.
    pub(crate) fn expect_verdicts(&self, node: NodeId) {
        if self.conditions_of(node).is_none() {
            return;
        }
        self.verdicts.borrow_mut().entry(node).or_default();
        for spot in self.spots(node) {
            let keys = match (self.outline.resource(node), spot.slot().expansion.clone()) {
                (None, _) => vec![InstanceKey::None],
                (Some(_), Some(Ok((expansion, _)))) => expansion.keys(),
                (Some(_), _) => Vec::new(),
            };
            keys.iter().for_each(|key| self.record(&spot, key, |_| {}));
        }
    }

    fn record(&self, spot: &Spot, key: &InstanceKey, update: impl FnOnce(&mut Verdict)) {
        let Some((_, expected)) = self.conditions_of(spot.node) else { return };
        let open =
            |has: bool| (if has { CheckStatus::Unknown } else { CheckStatus::Pass }, Vec::new());
        let mut verdicts = self.verdicts.borrow_mut();
        let verdict =
            verdicts.entry(spot.node).or_default().entry((spot.place.address.clone(), key.clone()));
        update(verdict.or_insert_with(|| expected.map(open)));
    }

    /// If a node has conditions: its kind, and which parts of a verdict it has.
    fn conditions_of(&self, id: NodeId) -> Option<(CheckKind, [bool; 2])> {
        let node = &self.outline.nodes[id];
        let module = &self.outline.config[node.module].module;
        let (kind, first, second): (_, &[_], &[_]) = match &node.kind {
            Kind::Variable(name) => (CheckKind::Variable, &module.variables[name].validations, &[]),
            Kind::Output(name) => (CheckKind::Output, &module.outputs[name].preconditions, &[]),
            Kind::Check(name) => (CheckKind::Check, &module.checks[name].assertions, &[]),
            _ => {
                let (_, block) = self.outline.resource(id)?;
                (CheckKind::Resource, &block.preconditions, &block.postconditions)
            }
        };
        let parts = [!first.is_empty(), !second.is_empty()];
        parts.contains(&true).then_some((kind, parts))
    }

    fn object_name(&self, spot: &Spot, key: &InstanceKey) -> String {
        within(&spot.place.address, format!("{}{key}", self.outline.local_name(spot.node)))
    }

    pub(super) fn check_results(&self) -> Vec<CheckResult> {
        let verdicts = self.verdicts.borrow();
        let results = (0..self.outline.nodes.len()).filter_map(|id| {
            let (kind, _) = self.conditions_of(id)?;
            let name = self.outline.local_name(id);
            let object =
                |((module, key), [first, second]): (&(_, InstanceKey), &Verdict)| CheckObject {
                    address: within(module, format!("{name}{key}")),
                    status: first.0.max(second.0),
                    failures: [&first.1[..], &second.1[..]].concat(),
                };
            // A destroy judges only variables, and leaves no verdict in the state. It still lists
            // the root's outputs.
            let is_judged = match self.stage {
                _ if kind == CheckKind::Output
                    && self.outline.nodes[id].module == ModuleId::ROOT =>
                {
                    true
                }
                Stage::Plan(Mode::Destroy) => kind == CheckKind::Variable,
                Stage::Apply(Mode::Destroy, _) => false,
                _ => true,
            };
            let objects: Option<Vec<_>> =
                verdicts.get(&id).filter(|_| is_judged).map(|all| all.iter().map(object).collect());
            let status = objects.as_ref().map_or(CheckStatus::Unknown, |all| {
                all.iter().map(|it| it.status).max().unwrap_or(CheckStatus::Pass)
            });
            Some(CheckResult { kind, address: self.outline.name(id), status, objects })
        });
        let mut results: Vec<_> = results.collect();
        results.sort_by(|a, b| a.address.cmp(&b.address));
        results
    }
}

/// The outcome of one condition, and its message.
pub(crate) fn judge(
    condition: &Condition,
    scope: &dyn Scope,
    problems: &mut Diagnostics,
) -> (CheckStatus, String) {
    let result = problems.keep(condition.condition.evaluate(scope));
    let message = problems.keep(message(condition, scope));
    if message.as_deref() == Some(WITHHELD) {
        let warning = Diagnostic::warning("Error message refers to sensitive values", WITHHELD);
        problems
            .push(warning.at(condition.error_message.span()).hint("Leave the value out of it."));
    }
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
    (status, message.unwrap_or_else(|| "The error message could not be evaluated.".into()))
}

fn message(condition: &Condition, scope: &dyn Scope) -> Result<String, Diagnostics> {
    let value = condition.error_message.evaluate(scope)?;
    let text =
        value.convert(&Type::String).ok().filter(|text| !text.is_null()).ok_or_else(|| {
            Diagnostic::error("Invalid error message", "An error message must be a string.")
                .at(condition.error_message.span())
                .hint("Say in a sentence what the condition requires.")
        })?;
    Ok(match text.as_str() {
        _ if text.marks().is_secret() => WITHHELD,
        Some(text) => text.trim(),
        None => "The error message depends on a value that is not known yet.",
    }
    .into())
}
