//! The graph of a plan: OpenTofu's order, then the order that rules infer.

mod inferred;
mod recorded;
mod references;

use trueup_diagnostic::Diagnostic;
use trueup_graph::{Graph, Hold, Pace};
use trueup_model::{Action, Rules, Waits};
use trueup_plan::{Cause, Edge, Node, Operation, Order, OrderedStep, Step};

use crate::planning::Entry;

pub(crate) struct Ordered {
    pub(crate) graph: Vec<Node>,
    pub(crate) order: Order,
    pub(crate) warnings: Vec<Diagnostic>,
}

/// `entries` are sorted by address, so the same input always gives the same choices.
pub(crate) fn order(
    entries: &[Entry],
    junctions: &[Waits],
    rules: Option<&dyn Rules>,
) -> Result<Ordered, Diagnostic> {
    let mut layout = Layout::new(entries);
    layout.add_references(junctions);
    layout.add_recorded();
    let warnings = layout.give_up_recorded_cycles()?;
    let order = match rules {
        Some(rules) => layout.add_inferred(rules)?,
        None => Order::default(),
    };
    let Layout { graph, operations, .. } = layout;
    let nodes = graph.into_edges().enumerate().map(|(node, edges)| Node {
        operation: operations.get(node).copied(),
        after: edges.into_iter().map(|(from, link)| Edge { from, cause: link.cause }).collect(),
    });
    Ok(Ordered { graph: nodes.collect(), order, warnings })
}

/// The graph as it is built. Its first nodes are the operations, and the rest are barriers.
struct Layout<'a> {
    entries: &'a [Entry],
    operations: Vec<Operation>,
    /// For each entry, the nodes of its operations.
    nodes: Vec<Halves>,
    graph: Graph<Link>,
}

#[derive(Clone, Copy, Default)]
struct Halves {
    /// The node that readers of the instance wait for.
    value: Option<usize>,
    removal: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    cause: Cause,
    /// It may be cut for an inferred edge. What a reader needs across it gets an edge of its own.
    may_be_idle: bool,
    /// It keeps one delete before another.
    between_deletes: bool,
}

impl Link {
    const GATHERED: Link = Link::firm(Cause::Gathered);

    const fn firm(cause: Cause) -> Self {
        Self { cause, may_be_idle: false, between_deletes: false }
    }
}

impl<'a> Layout<'a> {
    fn new(entries: &'a [Entry]) -> Self {
        let mut operations = Vec::new();
        let mut nodes = Vec::new();
        for (change, entry) in entries.iter().enumerate() {
            let (value, removal) = match entry.decision.change.action {
                Action::NoOp => (entry.wanted.as_ref().map(|_| Step::Keep), None),
                Action::Read => (Some(Step::Read), None),
                Action::Create => (Some(Step::Create), None),
                Action::Update => (Some(Step::Update), None),
                Action::DeleteThenCreate | Action::CreateThenDelete => {
                    (Some(Step::Create), Some(Step::Delete))
                }
                Action::Delete => (None, Some(Step::Delete)),
                Action::Forget => (None, Some(Step::Forget)),
            };
            let mut add = |step| {
                operations.push(Operation { change, step });
                operations.len() - 1
            };
            nodes.push(Halves { value: value.map(&mut add), removal: removal.map(&mut add) });
        }
        Self { entries, graph: Graph::new(operations.len()), operations, nodes }
    }

    /// The node that creates or updates an entry's object, if one does.
    fn write_of(&self, entry: usize) -> Option<usize> {
        self.nodes[entry].value.filter(|_| self.entries[entry].decision.change.action.writes())
    }

    fn delete_of(&self, entry: usize) -> Option<usize> {
        self.nodes[entry].removal.filter(|_| self.entries[entry].decision.change.action.deletes())
    }

    fn describe(&self, node: usize) -> OrderedStep {
        let Operation { change, step } = self.operations[node];
        OrderedStep { address: self.entries[change].decision.change.address.clone(), step }
    }

    fn untangle(
        &mut self,
        pace: Pace,
        hold: impl Fn(&Link) -> Hold,
    ) -> Result<Vec<trueup_graph::Loosened<Link>>, Diagnostic> {
        self.graph.untangle(hold, pace, Link::GATHERED).map_err(|stuck| {
            let members = stuck.into_iter().filter(|&node| node < self.operations.len());
            let list: String = members.map(|node| format!("\n  - {}", self.name(node))).collect();
            Diagnostic::error(
                "Cycle",
                format!("Each of these steps has to wait for another of them:{list}"),
            )
            .hint("Make the change in two applies, using -target for the first.")
        })
    }

    fn name(&self, node: usize) -> String {
        let OrderedStep { address, step } = self.describe(node);
        if step == Step::Delete { format!("{address} (destroy)") } else { address.to_string() }
    }
}
