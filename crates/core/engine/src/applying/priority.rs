//! Which steps get a parallelism slot first: those that the longest chain of work is waiting for.

use trueup_model::plan::Plan;

/// For each node, the length in seconds of the longest chain that starts with it. A provider call
/// counts as one second, since nothing says how long it takes, and a settling wait counts in full.
pub(super) fn of_nodes(plan: &Plan) -> Vec<u64> {
    let graph = &plan.graph;
    let mut dependents = vec![0_usize; graph.len()];
    graph.iter().flat_map(|node| &node.after).for_each(|edge| dependents[edge.from] += 1);

    // A node is measured once all of its dependents have been.
    let mut lengths = vec![0_u64; graph.len()];
    let mut measurable: Vec<usize> = (0..graph.len()).filter(|&at| dependents[at] == 0).collect();
    while let Some(at) = measurable.pop() {
        lengths[at] = lengths[at].saturating_add(graph[at].calls_provider().into());
        for edge in &graph[at].after {
            let wait = plan.inferred(edge).map_or(0, |it| it.settle.as_secs());
            lengths[edge.from] = lengths[edge.from].max(lengths[at].saturating_add(wait));
            dependents[edge.from] -= 1;
            measurable.extend((dependents[edge.from] == 0).then_some(edge.from));
        }
    }
    lengths
}
