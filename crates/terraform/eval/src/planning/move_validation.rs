//! Reports `moved` blocks that contradict each other or the configuration. This runs after the
//! plan's walk, because whether an address is still declared depends on `count` and `for_each`.

use std::collections::HashMap;
use std::rc::Rc;

use trueup_config::{Moved, Referent};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_graph::Graph;
use trueup_model::Target;

use super::moves::moves_all_instances;
use crate::config_graph::ConfigGraph;
use crate::evaluation::{ModuleInstance, ModuleTree};

pub(super) fn check(graph: &ConfigGraph, tree: &ModuleTree) -> Diagnostics {
    let mut problems = Diagnostics::new();
    for node in graph.config.modules.iter().filter(|node| !node.module.moved.is_empty()) {
        let (moves, instances) = (&node.module.moved, tree.instances(node.id));
        let mut contradictions = contradictions(moves);
        if contradictions.is_empty() {
            let still_declared =
                |moved: &&Moved| instances.iter().any(|it| is_declared(graph, tree, it, moved));
            contradictions.extend(moves.iter().filter(still_declared).map(still_exists));
        }
        problems.extend(contradictions);
    }
    problems
}

/// Finds redundant, ambiguous and cyclic moves among the blocks of one module.
fn contradictions(moves: &[Moved]) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    let (mut by_source, mut by_destination) = (HashMap::new(), HashMap::new());
    let name = |moved: &Moved, end: &Target| (moves_all_instances(moved), end.to_string());
    for (at, moved) in moves.iter().enumerate() {
        let Moved { from, to, span } = moved;
        let earlier =
            [by_source.insert(name(moved, from), at), by_destination.insert(name(moved, to), at)];
        let mut earlier = earlier.into_iter().flatten().map(|at| &moves[at]);
        if from == to {
            let detail = format!("This block moves {from} to the same address.");
            let problem = Diagnostic::error("Redundant move statement", detail);
            problems.push(problem.at(*span).hint("Remove the block."));
        } else if let Some(other) = earlier.find(|it| it.from != *from || it.to != *to) {
            let detail = format!(
                "This moves {from} to {to}, but another block moves {} to {}.",
                other.from, other.to
            );
            let problem = Diagnostic::error("Ambiguous move statements", detail).at(*span);
            problems.push(
                problem.hint("Give each object one destination, and each destination one object."),
            );
        }
    }
    let mut chains = Graph::new(moves.len());
    for (at, moved) in moves.iter().enumerate().filter(|(_, it)| it.from != it.to) {
        if let Some(next) = by_source.get(&name(moved, &moved.to)) {
            chains.connect(at, *next, ());
        }
    }
    problems.extend(chains.cycles().iter().filter_map(|cycle| cycle.first()).map(|at| {
        let detail = format!("A chain of moves leads from {} back to it.", moves[*at].from);
        let problem = Diagnostic::error("Cyclic dependency in move statements", detail);
        problem.at(moves[*at].span).hint("Keep only the moves that lead to the present address.")
    }));
    problems
}

/// Whether the `from` address of a move in `declaring` is still declared, as far as the plan has
/// expanded the configuration.
fn is_declared(
    graph: &ConfigGraph,
    tree: &ModuleTree,
    declaring: &Rc<ModuleInstance>,
    moved: &Moved,
) -> bool {
    let (mut module, any_key) = (declaring.clone(), moves_all_instances(moved));
    for (at, step) in moved.from.module.0.iter().enumerate() {
        if any_key && moved.from.resource.is_none() && at + 1 == moved.from.module.0.len() {
            return graph.config[module.id].children.contains_key(&step.name);
        }
        let Some(child) = tree.child(&module, step) else { return false };
        module = child;
    }
    let Some((resource, key)) = &moved.from.resource else { return true };
    let id = graph.referent(module.id, &Referent::Resource(resource.clone()));
    id.is_some_and(|id| any_key || module.node(id).expansion().is_some_and(|it| it.contains(key)))
}

fn still_exists(Moved { from, to, span }: &Moved) -> Diagnostic {
    let detail = format!("This block moves {from} to {to}, but {from} is still declared.");
    let problem = Diagnostic::error("Moved object still exists", detail).at(*span);
    problem.hint(format!("Change the configuration so that it declares {to} instead."))
}
