//! `action` blocks, and the `action_trigger` blocks with which resources invoke them.

use trueup_diagnostic::Span;
use trueup_hcl::{Body, DynamicStep, Expr};
use trueup_model::Resource;
use trueup_model::invocation::{OnFailure, TriggerEvent};

use super::{ProviderRef, Repetition};

#[derive(Clone, Debug)]
pub struct ActionBlock {
    pub address: Resource,
    pub span: Span,
    /// The body of the `config` block, to decode with the provider's schema. It is empty if there is
    /// no such block.
    pub body: Body,
    pub repetition: Repetition,
    /// The `provider` argument, or else the provider that the prefix of the type name implies.
    pub provider: ProviderRef,
}

#[derive(Clone, Debug)]
pub struct ActionTrigger {
    pub span: Span,
    pub events: Vec<TriggerEvent>,
    pub condition: Option<Expr>,
    pub actions: Vec<ActionReference>,
    pub on_failure: OnFailure,
}

/// An element of a trigger's `actions`.
#[derive(Clone, Debug)]
pub struct ActionReference {
    pub span: Span,
    /// The action, which is in the same module as the trigger.
    pub action: Resource,
    /// The instance key. An expression may refer only to `count` and `each`.
    pub key: Option<DynamicStep>,
}
