//! `action` blocks, and the `action_trigger` blocks in a resource's `lifecycle`.

use trueup_diagnostic::did_you_mean;
use trueup_hcl::{Block, Body, DynamicStep, Expr, FixedSchema, Step, StepKind};
use trueup_model::invocation::{OnFailure, TriggerEvent};
use trueup_model::{Resource, ResourceMode};

use super::Decoder;
use super::condition::references_to;
use super::layers::{Declaration, Layers};
use crate::{ActionBlock, ActionReference, ActionTrigger, ProviderRef, Reference, Referent};

const ACTION: FixedSchema = FixedSchema {
    required: &[],
    optional: &["count", "for_each", "provider"],
    blocks: &[("config", &[])],
};

const TRIGGER: FixedSchema = FixedSchema {
    required: &["events", "actions"],
    optional: &["condition", "on_failure"],
    blocks: &[],
};

impl Decoder<'_> {
    pub(super) fn action(&mut self, declaration: &Declaration) {
        let (labels, span) = (&declaration.base.labels, declaration.base.header);
        let type_name = self.name(&labels[0], "action type name");
        let name = self.name(&labels[1], "action name");
        let address = Resource { mode: ResourceMode::Action, type_name, name };
        let layers = self.layers(declaration, &ACTION);
        let bodies = layers.0.iter().filter_map(|it| self.at_most_one(it.blocks_of("config")));
        let body = bodies.map(|it| it.body.clone()).reduce(|base, over| base.overridden_by(&over));
        let provider = layers.expr("provider").and_then(|expr| self.provider_ref(expr));
        let action = ActionBlock {
            address: address.clone(),
            span,
            body: body.unwrap_or_else(|| Body::empty(span)),
            repetition: self.repetition(&layers, &Layers(vec![Default::default()])),
            provider: provider.unwrap_or_else(|| ProviderRef::implied(&address, labels[0].span)),
        };
        self.module.actions.insert(address, action);
    }

    pub(super) fn action_triggers(
        &mut self,
        own: &Resource,
        lifecycle: &Layers,
    ) -> Vec<ActionTrigger> {
        lifecycle.blocks("action_trigger").map(|it| self.action_trigger(own, it)).collect()
    }

    fn action_trigger(&mut self, own: &Resource, block: &Block) -> ActionTrigger {
        let content = block.body.content(&TRIGGER, self.problems);
        for (name, example) in [("events", "after_create"), ("actions", "action.TYPE.NAME")] {
            let Some(expr) = content.expr(name) else { continue };
            if expr.as_list().is_ok_and(|it| it.is_empty()) {
                let detail = format!("An action_trigger block needs at least one of its {name}.");
                let hint = format!("Write {name} = [{example}], or remove the block.");
                self.error(expr.span(), format!("No {name} specified"), detail, hint);
            }
        }
        let actions = self.list(content.expr("actions")).iter();
        let trigger = ActionTrigger {
            span: block.header,
            actions: actions.filter_map(|expr| self.action_reference(expr)).collect(),
            events: self.events(content.expr("events")),
            condition: content.expr("condition").cloned(),
            on_failure: content
                .expr("on_failure")
                .map(|it| self.on_failure(it))
                .unwrap_or_default(),
        };
        if let Some(condition) = &trigger.condition {
            self.check_trigger_condition(own, condition, &trigger.events);
        }
        trigger
    }

    fn events(&mut self, list: Option<&Expr>) -> Vec<TriggerEvent> {
        let mut events = Vec::new();
        for expr in self.list(list) {
            let written = expr.as_keyword().unwrap_or_default();
            match TriggerEvent::ALL.into_iter().find(|it| it.keyword() == &*written) {
                Some(event) if events.contains(&event) => {
                    let summary = format!("Duplicate {written:?} event");
                    let detail = "The list already has this event.";
                    self.error(expr.span(), summary, detail, "Remove it.");
                }
                Some(event) => events.push(event),
                None => {
                    let keywords = TriggerEvent::ALL.map(TriggerEvent::keyword);
                    let detail = format!("The events are {}.", keywords.join(", "));
                    let hint = did_you_mean(&written, keywords);
                    let hint = hint.unwrap_or_else(|| "Write one of them, without quotes.".into());
                    self.error(expr.span(), "Invalid \"event\" value", detail, hint);
                }
            }
        }
        events
    }

    fn on_failure(&mut self, expr: &Expr) -> OnFailure {
        let written = expr.as_keyword().unwrap_or_default();
        OnFailure::ALL.into_iter().find(|it| it.keyword() == &*written).unwrap_or_else(|| {
            let detail = "on_failure is halt, taint or continue, without quotes.";
            let hint = "Write one of them, or remove the argument.";
            self.error(expr.span(), "Invalid \"on_failure\" keyword", detail, hint);
            OnFailure::default()
        })
    }

    fn check_trigger_condition(&mut self, own: &Resource, expr: &Expr, events: &[TriggerEvent]) {
        if events.iter().any(|it| it.is_destroy()) {
            let detail = "What a condition refers to may be gone when the object is destroyed.";
            let hint = "Give the destroy events an action_trigger block without a condition.";
            self.error(expr.span(), "Condition on destroy action", detail, hint);
        }
        if events.contains(&TriggerEvent::BeforeCreate) {
            for reference in references_to(expr, &Referent::SelfObject) {
                let summary = "Reference to self in before_create condition";
                let detail = format!("{own} does not exist when this condition is evaluated.");
                let hint = "Refer to the values that its arguments come from.";
                self.error(reference.span, summary, detail, hint);
            }
        }
    }

    fn action_reference(&mut self, expr: &Expr) -> Option<ActionReference> {
        let Some(reference) = as_action_reference(expr) else {
            let is_in_module =
                expr.as_dynamic_traversal().is_some_and(|it| &*it.0.text == "module");
            let (summary, detail) = match is_in_module {
                true => (
                    "Invalid reference to action outside this module",
                    "A trigger can invoke only the actions of its own module.",
                ),
                false => (
                    "Invalid action argument inside action_triggers",
                    "Each element of actions must be the address of one action.",
                ),
            };
            let hint = "Write action.TYPE.NAME, with a key if the action has count or for_each.";
            self.error(expr.span(), summary, detail, hint);
            return None;
        };
        let Some(DynamicStep::Index(key)) = &reference.key else { return Some(reference) };
        for traversal in key.variables() {
            use Referent::{CountIndex, EachKey, EachValue};
            let referent = Reference::parse(traversal).map(|it| it.referent);
            if !matches!(referent, Ok(CountIndex | EachKey | EachValue)) {
                let summary = "Invalid action argument inside action_triggers";
                let detail = format!("{traversal} cannot be used in the key of an action.");
                self.error(traversal.span(), summary, detail, "Use count.index or each.key.");
            }
        }
        Some(reference)
    }
}

fn as_action_reference(expr: &Expr) -> Option<ActionReference> {
    let name = |step: &DynamicStep| match step {
        DynamicStep::Static(Step { kind: StepKind::Attribute(name), .. }) => Some(name.clone()),
        _ => None,
    };
    let (root, steps) = expr.as_dynamic_traversal()?;
    let ("action", [first, second, key @ ..]) = (root.as_str(), &steps[..]) else { return None };
    let key = match key {
        [] => None,
        [key] if name(key).is_none() => Some(key.clone()),
        _ => return None,
    };
    let (type_name, name) = (name(first)?, name(second)?);
    let action = Resource { mode: ResourceMode::Action, type_name, name };
    Some(ActionReference { span: expr.span(), action, key })
}
