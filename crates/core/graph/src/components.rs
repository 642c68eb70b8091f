//! Finds strongly connected components with Tarjan's algorithm. It uses no recursion, so that a
//! long chain cannot overflow the stack.

use std::collections::HashMap;

#[derive(Clone, Copy)]
struct Visit {
    order: usize,
    lowest: usize,
    on_stack: bool,
}

/// Returns the components among `nodes`. Each is sorted, and comes after those that it waits for.
/// Edges that lead outside `nodes` are ignored.
pub(crate) fn of<I: Iterator<Item = usize>>(
    nodes: &[usize],
    after: impl Fn(usize) -> I,
) -> Vec<Vec<usize>> {
    let position: HashMap<usize, usize> =
        nodes.iter().enumerate().map(|(at, &node)| (node, at)).collect();
    let mut visits: Vec<Option<Visit>> = vec![None; nodes.len()];
    let (mut found, mut open, mut count) = (Vec::new(), Vec::new(), 0);
    for root in 0..nodes.len() {
        let mut path: Vec<(usize, I)> = Vec::new();
        let mut entering = visits[root].is_none().then_some(root);
        loop {
            if let Some(at) = entering.take() {
                visits[at] = Some(Visit { order: count, lowest: count, on_stack: true });
                count += 1;
                open.push(at);
                path.push((at, after(nodes[at])));
            }
            let Some((at, edges)) = path.last_mut() else { break };
            let at = *at;
            if let Some(&next) = edges.find_map(|node| position.get(&node)) {
                match visits[next] {
                    None => entering = Some(next),
                    Some(seen) if seen.on_stack => lower(&mut visits[at], seen.order),
                    Some(_) => {}
                }
                continue;
            }
            path.pop();
            let Some(visit) = visits[at] else { continue };
            if let Some((parent, _)) = path.last() {
                lower(&mut visits[*parent], visit.lowest);
            }
            if visit.lowest == visit.order {
                let members = open.split_off(open.iter().rposition(|&it| it == at).unwrap_or(0));
                members
                    .iter()
                    .for_each(|&it| visits[it] = Some(Visit { on_stack: false, ..visit }));
                let mut group: Vec<usize> = members.into_iter().map(|it| nodes[it]).collect();
                group.sort_unstable();
                found.push(group);
            }
        }
    }
    found
}

fn lower(visit: &mut Option<Visit>, to: usize) {
    if let Some(visit) = visit {
        visit.lowest = visit.lowest.min(to);
    }
}
