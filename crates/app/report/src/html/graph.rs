//! The plan's graph as JSON for the page's script. `graph.js` documents the format.

use trueup_model::plan::{Edge, EdgeCause, Node, Plan, Step};

use crate::escape::one_line;
use crate::json::{array, object, string};
use crate::order_graph::{omitted_edges, step_of};
use crate::order_text::verb;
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
    let omitted = omitted_edges(plan).into_iter().map(|(from, to, group)| {
        let kind = if group.is_some() { "dropped" } else { "cut" };
        object().raw("from", from).raw("to", to).text("kind", kind)
    });
    members.raw("rules", array(rules)).raw("unmet", array(omitted)).to_string()
}
