//! The plan's graph as data for the page's script, which describes its form.

use std::collections::HashMap;

use trueup_model::plan::{Edge, EdgeCause, Node, OrderedStep, Plan, Step};

use crate::escape::one_line;
use crate::json::{array, object, string};
use crate::order_text::{step_text, verb};
use crate::review::rules;

pub(super) fn json(plan: &Plan) -> String {
    let rules = rules(&plan.order);
    let inferred = plan.order.inferred.iter();
    let rule_of: Vec<usize> =
        inferred.map(|it| rules.binary_search(&(&*it.rule, &*it.reason)).unwrap_or(0)).collect();
    let edge = |Edge { from, cause }: &Edge| match cause {
        EdgeCause::Inferred(at) => format!("[{from},{}]", rule_of.get(*at).unwrap_or(&0)),
        _ => format!("[{from}]"),
    };
    let node = |node: &Node| {
        let members = object().raw("after", array(node.after.iter().map(edge)));
        let Some(step) = step_of(plan, node) else { return members };
        if step.step == Step::Keep {
            return members.flag("idle", true);
        }
        let members = members.text("verb", verb(step.step));
        let members = members.text("block", one_line(step.address.instance.block()));
        members.text("address", one_line(&step.address))
    };
    let rules = rules.iter().map(|(rule, reason)| string(one_line(format!("{rule}: {reason}"))));
    let members = object().raw("nodes", array(plan.graph.iter().map(node)));
    members.raw("rules", array(rules)).raw("unmet", unmet(plan)).to_string()
}

/// The waits that are not in the graph, since they were cut or dropped.
fn unmet(plan: &Plan) -> String {
    let nodes = plan.graph.iter().enumerate();
    let position: HashMap<_, _> =
        nodes.filter_map(|(at, node)| Some((step_text(&step_of(plan, node)?), at))).collect();
    let cuts = plan.order.cuts.iter();
    let cuts = cuts.flat_map(|it| it.targets.iter().map(|(from, _)| (from, &it.reader, "cut")));
    let dropped = plan.order.dropped.iter();
    let dropped =
        dropped.flat_map(|it| it.prerequisites.iter().map(|from| (from, &it.consumer, "dropped")));
    array(cuts.chain(dropped).filter_map(|(from, to, kind)| {
        let (from, to) = (position.get(&step_text(from))?, position.get(&step_text(to))?);
        Some(object().raw("from", from).raw("to", to).text("kind", kind))
    }))
}

fn step_of(plan: &Plan, node: &Node) -> Option<OrderedStep> {
    let operation = node.operation?;
    let address = plan.changes.get(operation.change)?.address.clone();
    Some(OrderedStep { address, step: operation.step })
}
