use std::time::Duration;

use crate::ObjectAddress;
use crate::rules::Purpose;
use serde::{Deserialize, Serialize};
use trueup_value::{Str, Value};

use super::Step;

/// How rules made the graph differ from OpenTofu's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OrderChanges {
    pub inferred: Vec<Inferred>,
    pub cuts: Vec<Cut>,
    pub dropped: Vec<Dropped>,
    pub widened: Vec<Widened>,
    /// Replacements that create first because of the named rule.
    pub created_first: Vec<(ObjectAddress, Str)>,
}

/// An edge from each of `first` to each of `then`, less those in `Order::dropped`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inferred {
    pub rule: Str,
    pub reason: Str,
    pub purpose: Purpose,
    pub first: Vec<OrderedStep>,
    pub then: Vec<OrderedStep>,
    pub settle: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderedStep {
    pub address: ObjectAddress,
    pub step: Step,
}

/// A reader that no longer waits for things it refers to, to make room for an inferred edge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cut {
    pub reader: OrderedStep,
    /// The first few, each with the reason why its edge is idle.
    pub targets: Vec<(OrderedStep, Str)>,
    pub has_more: bool,
}

/// Inferred edges into one consumer that would have closed a true cycle.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dropped {
    /// A position in `Order::inferred`.
    pub inferred: usize,
    pub consumer: OrderedStep,
    /// The first few of those that the consumer does not wait for.
    pub prerequisites: Vec<OrderedStep>,
    pub has_more: bool,
    /// The consumer's triggers that wait in its place.
    pub held_triggers: Vec<OrderedStep>,
    /// Those that cannot wait either.
    pub free_triggers: Vec<OrderedStep>,
}

/// An update made in two writes: first to an interim document, and after its consumers have
/// changed, to the planned one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Widened {
    pub address: ObjectAddress,
    pub rule: Str,
    pub attribute: Str,
    /// The text of the interim document. It may be sensitive.
    pub interim: Value,
    /// The steps between the two writes.
    pub switched: Vec<OrderedStep>,
}
