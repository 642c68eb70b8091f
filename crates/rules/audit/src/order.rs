//! Finds the orders that the rules require, but that OpenTofu or Pulumi would not keep.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use trueup_matcher::Rulebook;
use trueup_model::rules::{RuleSubject, SubjectStep};
use trueup_value::Str;

use crate::graph::WaitGraph;

/// Two vertices of the graph, of which `then` should wait for `first`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OrderPair {
    pub then: usize,
    pub first: usize,
}

pub(crate) struct OrderReason {
    pub rule: Str,
    pub reason: Str,
}

/// `vertices` holds the vertex of each subject, at the subject's position. If several rules require
/// the same pair, the first of them is given as the reason.
pub(crate) fn missing(
    rules: &Rulebook,
    subjects: &[RuleSubject<'_>],
    vertices: &[usize],
    graph: &WaitGraph,
) -> BTreeMap<OrderPair, OrderReason> {
    let written = |steps: &[SubjectStep]| -> BTreeSet<usize> {
        let vertex = |step: &SubjectStep| {
            if let SubjectStep::Write(at) = step { Some(vertices[*at]) } else { None }
        };
        steps.iter().filter_map(vertex).collect()
    };
    let (mut missing, mut awaited) = (BTreeMap::new(), HashMap::<usize, HashSet<usize>>::new());
    for order in rules.prerequisites(subjects) {
        let firsts = written(&order.first);
        for then in written(&order.then) {
            let awaited = awaited.entry(then).or_insert_with(|| graph.upstream(then).collect());
            for &first in firsts.iter().filter(|it| !awaited.contains(it)) {
                let why = || OrderReason { rule: order.rule.clone(), reason: order.reason.clone() };
                missing.entry(OrderPair { then, first }).or_insert_with(why);
            }
        }
    }
    missing
}
