//! Sorts the config graph topologically, and reports its cycles.

use std::collections::HashMap;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_graph::{Graph, Turn};

use super::{ConfigGraph, NodeId, NodeKind};

/// Lists each node after its dependencies. Nodes in or after a cycle are left out.
pub(super) fn sort(
    graph: &ConfigGraph,
    files: &Sources,
    problems: &mut Diagnostics,
) -> Vec<NodeId> {
    let (mut schedule, mut order) = (graph.schedule(), Vec::new());
    while let Some(Turn::Run(id)) = schedule.next_turn() {
        order.push(id);
        schedule.end(id, true);
    }
    if order.len() < graph.nodes.len() {
        let mut plain = Graph::new(graph.nodes.len());
        for (id, node) in graph.nodes.iter().enumerate() {
            node.edges.iter().for_each(|edge| plain.connect(edge.to, id, ()));
        }
        problems.extend(plain.cycles().iter().map(|it| describe_cycle(graph, it, files)));
    }
    order
}

/// Describes one cycle within a strongly connected component, whose nodes must be sorted.
fn describe_cycle(graph: &ConfigGraph, component: &[NodeId], files: &Sources) -> Diagnostic {
    let (mut path, mut positions) = (Vec::new(), HashMap::new());
    let mut next = component.first().copied();
    while let Some(id) = next.filter(|id| !positions.contains_key(id)) {
        positions.insert(id, path.len());
        path.push(id);
        let mut targets = graph.nodes[id].edges.iter().map(|edge| edge.to);
        next = targets.find(|to| component.binary_search(to).is_ok());
    }
    let mut members = path.split_off(next.map_or(0, |id| positions[&id]));
    members.retain(|id| !matches!(graph.nodes[*id].kind, NodeKind::Export(..)));
    let line = |&id| format!("\n  {} ({})", graph.name(id), files.describe(graph.nodes[id].span));
    let lines: String = members.iter().map(line).collect();
    let detail = format!("Each of these needs the next, and the last needs the first:{lines}");
    Diagnostic::error("Cycle", detail)
        .at(members.first().map(|id| graph.nodes[*id].span))
        .hint("Remove one of these references or depends_on entries.")
}
