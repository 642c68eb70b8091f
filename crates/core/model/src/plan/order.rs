use std::time::Duration;

use crate::ObjectAddress;
use crate::rules::Purpose;
use serde::{Deserialize, Serialize};
use trueup_value::{Str, Value};

use super::Step;

/// How rules have made the graph differ from OpenTofu's. The plan shows this in its Order section.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OrderChanges {
    pub inferred: Vec<Inferred>,
    pub cuts: Vec<Cut>,
    pub dropped: Vec<Dropped>,
    pub widened: Vec<Widened>,
    /// The replacements that were switched to create-before-destroy, each with the id of the rule
    /// that asked for it.
    pub created_first: Vec<(ObjectAddress, Str)>,
}

/// An order that a rule inferred: each of `then` waits for each of `first`, except as listed in
/// `OrderChanges::dropped`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inferred {
    pub rule: Str,
    pub reason: Str,
    pub purpose: Purpose,
    pub first: Vec<OrderedStep>,
    pub then: Vec<OrderedStep>,
    /// How long `then` waits after a change among `first`, for that change to propagate.
    pub settle: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderedStep {
    pub address: ObjectAddress,
    pub step: Step,
}

/// A step that no longer waits for some things that it refers to, because that made room for an
/// inferred edge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cut {
    pub reader: OrderedStep,
    /// The first few of the steps that it does not wait for, each with the reason why it does not
    /// need to.
    pub targets: Vec<(OrderedStep, Str)>,
    pub has_more: bool,
}

/// The inferred edges into one consumer that were dropped, because they formed a cycle with edges
/// that are really needed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dropped {
    /// A position in `OrderChanges::inferred`.
    pub inferred: usize,
    pub consumer: OrderedStep,
    /// The first few of the steps that the consumer does not wait for.
    pub prerequisites: Vec<OrderedStep>,
    pub has_more: bool,
    /// The resources that invoke the consumer, such as an event source mapping, and that wait in
    /// its place.
    pub held_triggers: Vec<OrderedStep>,
    /// The consumer's triggers that cannot wait either.
    pub free_triggers: Vec<OrderedStep>,
}

/// A policy update that is made in two writes. The first writes an interim document with both the
/// old and the new statements. The second, after the consumers have changed, writes the planned
/// document.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Widened {
    pub address: ObjectAddress,
    pub rule: Str,
    pub attribute: Str,
    /// The text of the interim document. It may be sensitive.
    pub interim: Value,
    /// The consumers' steps, which run between the two writes.
    pub switched: Vec<OrderedStep>,
}
