//! The orders that the rules ask for, and the engine in use does not keep.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use trueup_matcher::Rulebook;
use trueup_model::rules::{RuleSubject, SubjectStep};
use trueup_value::Str;

use crate::graph::Graph;

/// Two vertices of the graph.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pair {
    pub then: usize,
    pub first: usize,
}

pub(crate) struct Wish {
    pub rule: Str,
    pub reason: Str,
}

/// Each subject belongs to the vertex at its position in `vertices`. A pair that several rules ask
/// for is listed under the first.
pub(crate) fn missing(
    rules: &Rulebook,
    subjects: &[RuleSubject<'_>],
    vertices: &[usize],
    graph: &Graph,
) -> BTreeMap<Pair, Wish> {
    let written = |acts: &[SubjectStep]| -> BTreeSet<usize> {
        let vertex = |act: &SubjectStep| {
            if let SubjectStep::Write(at) = act { Some(vertices[*at]) } else { None }
        };
        acts.iter().filter_map(vertex).collect()
    };
    let (mut missing, mut awaited) = (BTreeMap::new(), HashMap::<usize, HashSet<usize>>::new());
    for order in rules.prerequisites(subjects) {
        let firsts = written(&order.first);
        for then in written(&order.then) {
            let awaited = awaited.entry(then).or_insert_with(|| graph.upstream(then).collect());
            for &first in firsts.iter().filter(|it| !awaited.contains(it)) {
                let wish = || Wish { rule: order.rule.clone(), reason: order.reason.clone() };
                missing.entry(Pair { then, first }).or_insert_with(wish);
            }
        }
    }
    missing
}
