//! Which steps get a slot first: those with the longest chain of work behind them.

use trueup_model::plan::{EdgeCause, Plan, Step};

/// For each node, the length of the longest chain that starts with it. A call counts as a second,
/// since nothing says how long it takes, and a settling wait as its own length.
pub(super) fn of_nodes(plan: &Plan) -> Vec<u64> {
    let graph = &plan.graph;
    let mut waiters = vec![0_usize; graph.len()];
    graph.iter().flat_map(|node| &node.after).for_each(|edge| waiters[edge.from] += 1);

    let mut lengths = vec![0_u64; graph.len()];
    let mut measurable: Vec<usize> = (0..graph.len()).filter(|&at| waiters[at] == 0).collect();
    while let Some(at) = measurable.pop() {
        let step = graph[at].operation.map(|it| it.step);
        let calls = step.is_some_and(|it| !matches!(it, Step::Keep | Step::Forget));
        lengths[at] = lengths[at].saturating_add(calls.into());
        for edge in &graph[at].after {
            let wait = match edge.cause {
                EdgeCause::Inferred(it) => {
                    plan.order.inferred.get(it).map(|it| it.settle.as_secs())
                }
                _ => None,
            };
            lengths[edge.from] =
                lengths[edge.from].max(lengths[at].saturating_add(wait.unwrap_or(0)));
            waiters[edge.from] -= 1;
            measurable.extend((waiters[edge.from] == 0).then_some(edge.from));
        }
    }
    lengths
}
