//! What `moved` blocks may not say. Some of it shows only once the instances are known.

use std::collections::HashMap;
use std::rc::Rc;

use trueup_config::{ModuleId, Moved, Referent};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_graph::Graph;
use trueup_model::{InstanceKey, Target};

use super::moves::is_whole;
use crate::evaluation::{Evaluation, Place};

pub(super) fn check(evaluation: &Evaluation) -> Diagnostics {
    let mut problems = Diagnostics::new();
    for node in
        evaluation.outline.config.modules.iter().filter(|node| !node.module.moved.is_empty())
    {
        let (moves, places) = (&node.module.moved, evaluation.places(node.id));
        let mut contradictions = contradictions(moves);
        if contradictions.is_empty() {
            let still_declared =
                |moved: &&Moved| places.iter().any(|place| is_declared(evaluation, place, moved));
            contradictions.extend(moves.iter().filter(still_declared).map(still_exists));
        }
        problems.extend(contradictions);
    }
    problems
}

fn contradictions(moves: &[Moved]) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    let (mut by_source, mut by_destination) = (HashMap::new(), HashMap::new());
    let name = |moved: &Moved, end: &Target| (is_whole(moved), end.to_string());
    for (at, moved) in moves.iter().enumerate() {
        let Moved { from, to, span } = moved;
        let rivals =
            [by_source.insert(name(moved, from), at), by_destination.insert(name(moved, to), at)];
        let rival = rivals
            .into_iter()
            .flatten()
            .map(|at| &moves[at])
            .find(|it| it.from != *from || it.to != *to);
        if from == to {
            let problem = Diagnostic::error(
                "Redundant move statement",
                format!("This moves {from} to where it is."),
            );
            problems.push(problem.at(*span).hint("Remove the block."));
        } else if let Some(rival) = rival {
            let detail = format!(
                "This moves {from} to {to}, but another block moves {} to {}.",
                rival.from, rival.to
            );
            let problem = Diagnostic::error("Ambiguous move statements", detail).at(*span);
            problems.push(
                problem.hint("Give each object one destination, and each destination one object."),
            );
        }
    }
    let mut chains = Graph::new(moves.len());
    for (at, moved) in moves.iter().enumerate().filter(|(_, it)| it.from != it.to) {
        by_source
            .get(&name(moved, &moved.to))
            .into_iter()
            .for_each(|next| chains.connect(at, *next, ()));
    }
    problems.extend(chains.cycles().iter().filter_map(|cycle| cycle.first()).map(|at| {
        let detail = format!("A chain of moves leads from {} back to it.", moves[*at].from);
        let problem = Diagnostic::error("Cyclic dependency in move statements", detail);
        problem.at(moves[*at].span).hint("Keep only the moves that lead to the present address.")
    }));
    problems
}

/// Whether the source of a move is still in the configuration, as far as the plan has seen.
fn is_declared(evaluation: &Evaluation, holder: &Rc<Place>, moved: &Moved) -> bool {
    let (outline, whole) = (&evaluation.outline, is_whole(moved));
    let child = |place: &Place, name| -> Option<ModuleId> {
        outline.config[place.module].children.get(name).copied()
    };
    let mut place = holder.clone();
    for (at, step) in moved.from.module.0.iter().enumerate() {
        let Some(module) = child(&place, &step.name) else { return false };
        if whole && moved.from.resource.is_none() && at + 1 == moved.from.module.0.len() {
            return true;
        }
        let Some(inner) = evaluation.children(&place, module).get(&step.key).cloned() else {
            return false;
        };
        place = inner;
    }
    let Some((resource, key)) = &moved.from.resource else { return true };
    let has = |node, key: &InstanceKey| {
        evaluation.expansion_so_far(&place.spot(node)).is_some_and(|it| it.contains(key))
    };
    outline
        .referent(place.module, &Referent::Resource(resource.clone()))
        .is_some_and(|node| whole || has(node, key))
}

fn still_exists(Moved { from, to, span }: &Moved) -> Diagnostic {
    let detail = format!("This block moves {from} to {to}, but {from} is still declared.");
    let problem = Diagnostic::error("Moved object still exists", detail).at(*span);
    problem.hint(format!("Change the configuration so that it declares {to} instead."))
}
