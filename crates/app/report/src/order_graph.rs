//! A plan's graph in DOT or Mermaid notation. An arrow leads from a step to a step that waits for
//! it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use trueup_model::plan::{EdgeCause, Node, OrderedStep, Plan, Step};

use crate::escape::one_line;
use crate::order_text::step_text;

/// A barrier is a node that only joins other nodes. It is normally replaced by direct arrows, but
/// one that joins more nodes than this is drawn as a dot, to keep the number of arrows linear.
const MOST_INLINED: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Dot,
    Mermaid,
}

/// The kind of an arrow. If two arrows join the same nodes, the later variant is drawn.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Arrow {
    Plain,
    Written,
    Inferred(String),
    Cut,
    Dropped(String),
}

struct Drawing {
    /// The label of each node, or `None` for a barrier.
    nodes: BTreeMap<usize, Option<String>>,
    arrows: BTreeMap<(usize, usize), Arrow>,
}

pub fn graph_text(plan: &Plan, notation: Notation) -> String {
    let drawing = Drawing::of(plan);
    match notation {
        Notation::Dot => drawing.dot(),
        Notation::Mermaid => drawing.mermaid(),
    }
}

impl Drawing {
    fn of(plan: &Plan) -> Self {
        let mut drawing = Self { nodes: BTreeMap::new(), arrows: BTreeMap::new() };

        // A barrier waits only for earlier nodes, so one pass finds the nodes that each stands for.
        let mut stands_for: Vec<BTreeSet<usize>> = Vec::new();
        for (at, node) in plan.graph.iter().enumerate() {
            let gathered: BTreeSet<usize> = match step_of(plan, node) {
                Some(step) => {
                    let label = if step.step == Step::Keep {
                        one_line(&step.address)
                    } else {
                        step_text(&step)
                    };
                    drawing.nodes.insert(at, Some(label));

                    [at].into()
                }
                None => {
                    let sources = node.after.iter().filter_map(|it| stands_for.get(it.from));
                    sources.flatten().copied().collect()
                }
            };
            if gathered.len() > MOST_INLINED {
                drawing.nodes.insert(at, None);
                gathered.iter().for_each(|&from| drawing.draw(from, at, Arrow::Plain));
                stands_for.push([at].into());
            } else {
                stands_for.push(gathered);
            }
        }
        let rule = |at: usize| {
            plan.order.inferred.get(at).map(|it| one_line(&it.rule)).unwrap_or_default()
        };
        for (to, node) in plan.graph.iter().enumerate().filter(|(_, it)| !it.is_barrier()) {
            for edge in &node.after {
                let arrow = match edge.cause {
                    EdgeCause::Inferred(at) => Arrow::Inferred(rule(at)),
                    EdgeCause::Written => Arrow::Written,
                    _ => Arrow::Plain,
                };
                let sources = stands_for.get(edge.from).into_iter().flatten();
                sources.for_each(|&from| drawing.draw(from, to, arrow.clone()));
            }
        }
        for (from, to, group) in omitted_edges(plan) {
            drawing.draw(from, to, group.map_or(Arrow::Cut, |at| Arrow::Dropped(rule(at))));
        }
        drawing
    }

    fn draw(&mut self, from: usize, to: usize, arrow: Arrow) {
        let drawn = self.arrows.entry((from, to)).or_insert(Arrow::Plain);
        *drawn = arrow.max(drawn.clone());
    }

    fn dot(&self) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
        };
        let mut out = String::from("digraph {\n  rankdir = LR\n  node [shape = box]\n");
        for (at, label) in &self.nodes {
            let attributes = label
                .as_ref()
                .map_or("shape = point".into(), |it| format!("label = {}", quoted(it)));
            out += &format!("  n{at} [{attributes}]\n");
        }
        for ((from, to), arrow) in &self.arrows {
            let style = match arrow {
                Arrow::Plain | Arrow::Written => "",
                Arrow::Inferred(_) => ", color = blue, style = bold",
                Arrow::Cut => ", color = gray, style = dashed, constraint = false",
                Arrow::Dropped(_) => ", color = red, style = dotted, constraint = false",
            };
            let attributes = arrow.label().map(|it| format!(" [label = {}{style}]", quoted(&it)));
            out += &format!("  n{from} -> n{to}{}\n", attributes.unwrap_or_default());
        }
        out + "}\n"
    }

    fn mermaid(&self) -> String {
        // Mermaid reads markup inside labels, so all but plain characters are given by number.
        let quoted = |text: &str| {
            let is_plain = |c: char| c.is_alphanumeric() || " ._-".contains(c);
            let escaped = text
                .chars()
                .map(|c| if is_plain(c) { c.into() } else { format!("#{};", c as u32) });
            format!("\"{}\"", escaped.collect::<String>())
        };
        let mut out = String::from("flowchart LR\n");
        for (at, label) in &self.nodes {
            let attributes =
                label.as_ref().map_or("((\" \"))".into(), |it| format!("[{}]", quoted(it)));
            out += &format!("  n{at}{attributes}\n");
        }
        for ((from, to), arrow) in &self.arrows {
            let line = match arrow {
                Arrow::Plain | Arrow::Written => "-->",
                Arrow::Inferred(_) => "==>",
                Arrow::Cut | Arrow::Dropped(_) => "-.->",
            };
            let label = arrow.label().map(|it| format!("|{}|", quoted(&it)));
            out += &format!("  n{from} {line}{} n{to}\n", label.unwrap_or_default());
        }
        out
    }
}

impl Arrow {
    fn label(&self) -> Option<String> {
        match self {
            Self::Plain => None,
            Self::Written => Some("written".into()),
            Self::Inferred(rule) => Some(format!("inferred by {rule}")),
            Self::Cut => Some("cut".into()),
            Self::Dropped(rule) => Some(format!("dropped from {rule}")),
        }
    }
}

pub(crate) fn step_of(plan: &Plan, node: &Node) -> Option<OrderedStep> {
    if let Some(planned) = node.invocation.and_then(|at| plan.invocations.get(at)) {
        return Some(OrderedStep {
            address: planned.invocation.action.current(),
            step: Step::Invoke,
        });
    }
    let operation = node.operation?;
    let address = plan.changes.get(operation.change)?.address.clone();
    Some(OrderedStep { address, step: operation.step })
}

/// The edges that are missing from the graph because they were cut or dropped, as pairs of node
/// positions. A dropped edge also has the position of its group in the inferred order.
pub(crate) fn omitted_edges(plan: &Plan) -> Vec<(usize, usize, Option<usize>)> {
    let nodes = plan.graph.iter().enumerate();
    let positions: HashMap<_, _> =
        nodes.filter_map(|(at, node)| Some((step_text(&step_of(plan, node)?), at))).collect();
    let position = |step| positions.get(&step_text(step)).copied();
    let cuts = plan.order.cuts.iter();
    let cuts = cuts.flat_map(|it| it.targets.iter().map(|(from, _)| (from, &it.reader, None)));
    let dropped = plan.order.dropped.iter().flat_map(|it| {
        let (to, group) = (&it.consumer, Some(it.inferred));
        it.prerequisites.iter().map(move |from| (from, to, group))
    });
    let edges = cuts.chain(dropped);
    edges.filter_map(|(from, to, group)| Some((position(from)?, position(to)?, group))).collect()
}
