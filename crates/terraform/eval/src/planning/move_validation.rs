//! Reports `moved` blocks that contradict each other or the configuration. This runs after the
//! plan's walk, because the addresses that a block stands for depend on `count` and `for_each`.

use std::collections::HashMap;
use std::rc::Rc;

use trueup_config::{Moved, Referent};
use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{Mode, Target};

use super::moves::{moves_all_instances, within};
use crate::evaluation::{Evaluation, ModuleInstance};

/// `implied` has the source of each implied move, by the text of its destination.
pub(super) fn check(evaluation: &Evaluation, implied: &HashMap<String, Target>) -> Diagnostics {
    let (mut problems, mut ends) = (Diagnostics::new(), HashMap::new());
    // A destroy declares no instances. The plan that refreshes before it checks the rest.
    let is_destroy = evaluation.phase.mode() == Some(Mode::Destroy);
    let nodes = evaluation.graph.config.modules.iter().filter(|it| !it.module.moved.is_empty());
    for node in nodes.filter(|it| !is_destroy || it.parent.is_none()) {
        let instances = evaluation.modules.instances(node.id);
        for moved in &node.module.moved {
            if moved.from == moved.to {
                problems.extend(instances.first().map(|_| redundant(moved)));
                continue;
            }
            let mut rival = None;
            for module in &instances {
                let [from, to] =
                    [&moved.from, &moved.to].map(|end| within(&module.address, end).to_string());
                let source = implied.get(&to).filter(|_| !moves_all_instances(moved));
                problems.extend(source.map(|source| competes_with_implied(moved, source)));
                for (is_source, own, other) in [(true, &from, &to), (false, &to, &from)] {
                    let end = (is_source, moves_all_instances(moved), own.clone());
                    let earlier = ends.entry(end).or_insert_with(|| (other.clone(), moved));
                    rival = rival.or((earlier.0 != *other).then_some(earlier.1));
                }
            }
            problems.extend(rival.map(|rival| ambiguous(moved, rival)));
            if !is_destroy && instances.iter().any(|it| is_declared(evaluation, it, moved)) {
                problems.push(still_exists(moved));
            }
        }
    }
    problems
}

/// Whether the `from` address of a move in `declaring` is still declared, as far as the plan has
/// expanded the configuration.
fn is_declared(evaluation: &Evaluation, declaring: &Rc<ModuleInstance>, moved: &Moved) -> bool {
    let Evaluation { graph, modules, .. } = evaluation;
    let (mut module, any_key) = (declaring.clone(), moves_all_instances(moved));
    for (at, step) in moved.from.module.0.iter().enumerate() {
        if any_key && moved.from.resource.is_none() && at + 1 == moved.from.module.0.len() {
            let child = graph.config[module.id].children.get(&step.name);
            return child.and_then(|it| modules.call(&module, *it)?.expansion()).is_some();
        }
        let Some(child) = modules.child(&module, step) else { return false };
        module = child;
    }
    let Some((resource, key)) = &moved.from.resource else { return true };
    let id = graph.referent(module.id, &Referent::Resource(resource.clone()));
    id.and_then(|id| module.node(id).expansion()).is_some_and(|it| any_key || it.contains(key))
}

fn redundant(Moved { from, span, .. }: &Moved) -> Diagnostic {
    let detail = format!("This block moves {from} to the same address.");
    Diagnostic::error("Redundant move statement", detail).at(*span).hint("Remove the block.")
}

fn ambiguous(Moved { from, to, span }: &Moved, other: &Moved) -> Diagnostic {
    let detail = format!(
        "This moves {from} to {to}, but another block moves {} to {}.",
        other.from, other.to
    );
    Diagnostic::error("Ambiguous move statements", detail)
        .at(*span)
        .hint("Give each object one destination, and each destination one object.")
}

fn competes_with_implied(Moved { from, to, span }: &Moved, source: &Target) -> Diagnostic {
    let detail =
        format!("This moves {from} to {to}, but the change of count moves {source} there.");
    Diagnostic::error("Ambiguous move statements", detail)
        .at(*span)
        .hint(format!("Destroy {source} first, or move it elsewhere with a block of its own."))
}

fn still_exists(Moved { from, to, span }: &Moved) -> Diagnostic {
    let detail = format!("This block moves {from} to {to}, but {from} is still declared.");
    let problem = Diagnostic::error("Moved object still exists", detail).at(*span);
    problem.hint(format!("Change the configuration so that it declares {to} instead."))
}
