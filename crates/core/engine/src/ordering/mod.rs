//! The graph of a plan: OpenTofu's order, then the order that rules infer.

mod advice;
mod description;
mod distant;
mod idle;
mod inferred;
mod recheck;
mod recorded;
mod references;

use std::collections::HashSet;

use trueup_diagnostic::Diagnostic;
use trueup_graph::{Graph, Hold, Pace};
use trueup_model::plan::{Edge, EdgeCause, Node, Operation, OrderChanges, Step};
use trueup_model::rules::Advice;
use trueup_model::{Action, BarrierEdges};

use crate::planning::Entry;
use crate::session::Session;

pub(crate) use advice::ask;

pub(crate) struct Ordered {
    pub(crate) graph: Vec<Node>,
    pub(crate) order: OrderChanges,
    pub(crate) warnings: Vec<Diagnostic>,
}

/// `entries` are sorted by address, so the same input always gives the same choices.
pub(crate) fn order(
    entries: &mut [Entry],
    barriers: &[BarrierEdges],
    session: &Session<'_>,
) -> Result<Ordered, Diagnostic> {
    let mut advice = advice::ask(entries, session);
    let created_first = advice::create_first(entries, &advice);
    recheck::choose(entries, &advice, session);
    let mut warnings = advice::take_warnings(entries, &mut advice, session);
    loop {
        let mut layout = Layout::new(entries, &advice);
        layout.add_references(barriers);
        layout.add_recorded(&advice, session);
        let given_up = layout.give_up_recorded_cycles()?;
        let order = match session.rules {
            Some(rules) => layout.add_inferred(&advice, rules)?,
            None => OrderChanges::default(),
        };
        let was_held = layout.stop_holding_overtaken_restrictions(&mut advice, &order);
        let mut futile = layout.futile_widenings(&advice, &order);
        futile.extend(
            advice.widenings.iter().map(|it| it.subject).filter(|it| was_held.contains(it)),
        );
        if futile.is_empty() && was_held.is_empty() {
            warnings.extend(given_up);
            let order = OrderChanges { created_first, ..order };
            return Ok(Ordered { graph: layout.into_nodes(), order, warnings });
        }
        warnings.extend(futile.iter().map(|&entry| advice::cannot_widen(&entries[entry], session)));
        advice.widenings.retain(|it| !futile.contains(&it.subject));
    }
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
    /// The interim write of a widened update.
    widening: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    cause: EdgeCause,
    /// It may be cut for an inferred edge. What a reader needs across it gets an edge of its own.
    may_be_idle: bool,
    /// It keeps one delete before another.
    between_deletes: bool,
    /// Only the new configuration suggests it, so it yields to what the state recorded.
    is_presumed: bool,
}

impl Link {
    const GATHERED: Link = Link::firm(EdgeCause::Gathered);

    const fn firm(cause: EdgeCause) -> Self {
        Self { cause, may_be_idle: false, between_deletes: false, is_presumed: false }
    }
}

impl<'a> Layout<'a> {
    fn new(entries: &'a [Entry], advice: &Advice) -> Self {
        let widened: HashSet<usize> = advice.widenings.iter().map(|it| it.subject).collect();
        let mut operations = Vec::new();
        let mut nodes = Vec::new();
        for (change, entry) in entries.iter().enumerate() {
            let (value, removal) = match entry.decision.change.action {
                Action::NoOp => (entry.wanted.as_ref().map(|_| Step::Keep), None),
                Action::Read => (Some(Step::Read), None),
                Action::Create => (Some(Step::Create), None),
                Action::Update => (Some(Step::Update), None),
                Action::CreateThenDelete
                    if entry.wanted.as_ref().is_some_and(|it| it.keeps_old) =>
                {
                    (Some(Step::Create), None)
                }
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
            let widens = value == Some(Step::Update) && widened.contains(&change);
            let widening = widens.then(|| add(Step::Widen));
            nodes.push(Halves { widening, value: value.map(&mut add), removal: removal.map(add) });
        }
        Self { entries, graph: Graph::new(operations.len()), operations, nodes }
    }

    fn into_nodes(self) -> Vec<Node> {
        let nodes = self.graph.into_edges().enumerate().map(|(node, edges)| Node {
            operation: self.operations.get(node).copied(),
            after: edges.into_iter().map(|(from, link)| Edge { from, cause: link.cause }).collect(),
        });
        nodes.collect()
    }

    /// The node that creates or updates an entry's object, if one does.
    fn write_of(&self, entry: usize) -> Option<usize> {
        self.nodes[entry].value.filter(|_| self.entries[entry].decision.change.action.writes())
    }

    fn delete_of(&self, entry: usize) -> Option<usize> {
        self.nodes[entry].removal.filter(|_| self.entries[entry].decision.change.action.deletes())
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
}
