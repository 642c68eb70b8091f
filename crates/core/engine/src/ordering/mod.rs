//! Builds the graph of a plan: first the order that OpenTofu would use, and then the order that
//! rules infer.
//!
//! An edge is *written* (`depends_on`), *referenced*, *recorded* (the state's dependencies) or
//! *inferred* by a rule. A referenced or recorded edge is *idle* if the later step does not really
//! need the earlier one, and only an idle edge may be *cut* to make room for an inferred one.

mod advice;
mod description;
mod idle;
mod inferred;
mod invocations;
mod late_deletes;
mod recheck;
mod recorded;
mod references;

use std::collections::HashSet;

use trueup_diagnostic::Diagnostic;
use trueup_graph::{Batching, Graph, Strength};
use trueup_model::plan::{Change, Edge, EdgeCause, Node, Operation, OrderChanges, Step};
use trueup_model::rules::Advice;
use trueup_model::{Action, BarrierEdges, Mode};

use crate::phase::Phase;
use crate::plan_entry::PlanEntry;
use crate::session::Session;

pub(crate) use advice::ask;

/// What to do if the dependencies in the state ask for an impossible order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strictness {
    /// Refuse the plan, as OpenTofu does.
    Exact,
    /// Delay deletes, or else give up a part of that order with a warning. This is for runs that
    /// OpenTofu could not make, so that its order is no guide.
    Lenient,
}

/// Returns the graph, and how rules have changed it. `entries` must be sorted by address, so that
/// the same input always gives the same choices. If some advice turns out not to fit, it is
/// withdrawn and the graph is built again.
pub(crate) fn order(
    entries: &mut [PlanEntry],
    barriers: &[BarrierEdges],
    strictness: Strictness,
    mode: Mode,
    phase: &Phase<'_>,
) -> Result<(Vec<Node>, OrderChanges), Diagnostic> {
    let session = phase.session;
    let mut advice = advice::ask(entries, phase);
    // Once a rule has delayed a delete, a cycle may be that rule's doing, and is not an error.
    let may_delay = !advice.create_first.is_empty() || recheck::has_candidates(entries, session);
    if may_delay && strictness == Strictness::Exact {
        GraphBuilder::without_rules(entries, barriers, session).break_recorded_cycles()?;
    }
    let created_first = advice::create_first(entries, &advice);
    recheck::choose(entries, &advice, session);
    let mut warnings = advice::take_warnings(entries, &mut advice, session);
    loop {
        let mut builder = GraphBuilder::new(entries, &advice);
        builder.binds_across_providers = mode == Mode::Destroy;
        builder.add_references(barriers);
        builder.add_recorded(&advice, strictness, session);
        let chains = builder.add_chains();
        let dropped = builder.break_recorded_cycles()?;
        builder.await_chains(&chains)?;
        let order = match session.rules {
            Some(rules) => builder.add_inferred(&advice, rules)?,
            None => OrderChanges::default(),
        };
        let was_held = builder.stop_holding_overtaken_restrictions(&mut advice, &order);
        let mut useless = builder.useless_widenings(&advice, &order);
        let widened = advice.widenings.iter().map(|it| it.subject);
        useless.extend(widened.filter(|it| was_held.contains(it)));
        if useless.is_empty() && was_held.is_empty() {
            warnings.into_iter().chain(dropped).for_each(|warning| phase.warn(warning));
            return Ok((builder.into_nodes(|_| true), OrderChanges { created_first, ..order }));
        }
        warnings
            .extend(useless.iter().map(|&entry| advice::cannot_widen(&entries[entry], session)));
        advice.widenings.retain(|it| !useless.contains(&it.subject));
    }
}

/// Returns OpenTofu's graph, with only the edges that order deletes against other steps.
pub(crate) fn order_of_deletes(
    entries: &[PlanEntry],
    barriers: &[BarrierEdges],
    session: &Session<'_>,
) -> Vec<Node> {
    let mut builder = GraphBuilder::without_rules(entries, barriers, session);
    // A cycle is an error only if it remains among the steps that the apply makes.
    _ = builder.break_recorded_cycles();
    builder.into_nodes(|label| match label.cause {
        EdgeCause::Recorded => !label.is_presumed,
        cause => matches!(cause, EdgeCause::Replacement | EdgeCause::Gathered),
    })
}

/// The graph while it is built. Its first nodes are the operations, and the rest are barriers.
struct GraphBuilder<'a> {
    entries: &'a [PlanEntry],
    operations: Vec<Operation>,
    /// For each entry, the nodes of its operations.
    nodes: Vec<EntryNodes>,
    graph: Graph<EdgeLabel>,
    /// Whether the state's dependencies bind even between providers, as they do in a destroy.
    binds_across_providers: bool,
}

#[derive(Clone, Copy, Default)]
struct EntryNodes {
    /// The node that readers of the instance wait for.
    value: Option<usize>,
    removal: Option<usize>,
    /// The first write of a widened update.
    widening: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
struct EdgeLabel {
    cause: EdgeCause,
    /// The edge may be cut to make room for an inferred one. Whatever the reader really needs
    /// across it gets a firm edge of its own.
    may_be_idle: bool,
    /// The edge puts one delete before another.
    between_deletes: bool,
    /// The edge is only a precaution, so it gives way to any other without a warning.
    is_presumed: bool,
    /// The edge is recorded, and a cycle that it is on is an error.
    is_binding: bool,
    /// The edge waits for the actions that follow a step, and gives way if they need the waiting node.
    awaits_chain: bool,
}

impl EdgeLabel {
    const GATHERED: EdgeLabel = EdgeLabel::firm(EdgeCause::Gathered);

    const fn new(cause: EdgeCause, may_be_idle: bool) -> Self {
        Self {
            cause,
            may_be_idle,
            between_deletes: false,
            is_presumed: false,
            is_binding: false,
            awaits_chain: false,
        }
    }

    const fn firm(cause: EdgeCause) -> Self {
        Self::new(cause, false)
    }
}

impl<'a> GraphBuilder<'a> {
    fn new(entries: &'a [PlanEntry], advice: &Advice) -> Self {
        let widened: HashSet<usize> = advice.widenings.iter().map(|it| it.subject).collect();
        let mut operations = Vec::new();
        let mut nodes = Vec::new();
        for (change, entry) in entries.iter().enumerate() {
            let keeps_old = entry.declaration.as_ref().is_some_and(|it| it.keeps_old);
            let (value, removal) = match entry.change().action {
                _ if entry.invocation.is_some() => (Some(Step::Invoke), None),
                Action::NoOp => (entry.declaration.as_ref().map(|_| Step::Keep), None),
                Action::Read => (Some(Step::Read), None),
                Action::Create | Action::ForgetThenCreate => (Some(Step::Create), None),
                Action::Update => (Some(Step::Update), None),
                Action::CreateThenDelete if keeps_old => (Some(Step::Create), None),
                Action::DeleteThenCreate | Action::CreateThenDelete => {
                    (Some(Step::Create), Some(Step::Delete))
                }
                Action::Delete => (None, Some(Step::Delete)),
                Action::Forget => (None, Some(Step::Forget)),
            };
            let left_out = entry.change().left_out;
            let (value, removal) =
                (value.filter(|_| !left_out.value), removal.filter(|_| !left_out.removal));
            let mut add = |step| {
                operations.push(Operation { change, step });
                operations.len() - 1
            };
            let widens = value == Some(Step::Update) && widened.contains(&change);
            let widening = widens.then(|| add(Step::Widen));
            nodes.push(EntryNodes {
                widening,
                value: value.map(&mut add),
                removal: removal.map(add),
            });
        }
        let graph = Graph::new(operations.len());
        Self { entries, graph, operations, nodes, binds_across_providers: false }
    }

    /// OpenTofu's graph, which may still have cycles.
    fn without_rules(
        entries: &'a [PlanEntry],
        barriers: &[BarrierEdges],
        session: &Session<'_>,
    ) -> Self {
        let advice = Advice::default();
        let mut builder = Self::new(entries, &advice);
        builder.add_references(barriers);
        builder.add_recorded(&advice, Strictness::Exact, session);
        builder
    }

    fn into_nodes(self, keeps: impl Fn(&EdgeLabel) -> bool) -> Vec<Node> {
        let objects = self.entries.partition_point(|it| it.invocation.is_none());
        let nodes = self.graph.into_edges().enumerate().map(|(node, edges)| Node {
            operation: self.operations.get(node).copied().filter(|it| it.change < objects),
            invocation: self.operations.get(node).and_then(|it| it.change.checked_sub(objects)),
            after: edges
                .into_iter()
                .filter(|(_, label)| keeps(label))
                .map(|(from, label)| Edge { from, cause: label.cause })
                .collect(),
        });
        nodes.collect()
    }

    /// The node that creates or updates an entry's object, if one does.
    fn write_of(&self, entry: usize) -> Option<usize> {
        self.nodes[entry].value.filter(|_| self.entries[entry].change().action.writes())
    }

    fn delete_of(&self, entry: usize) -> Option<usize> {
        self.nodes[entry].removal.filter(|_| self.entries[entry].change().action.deletes())
    }

    fn change_at(&self, node: usize) -> &'a Change {
        self.entries[self.operations[node].change].change()
    }

    /// Returns a node that waits for all of `nodes`, adding a barrier if there are several.
    fn gather(&mut self, mut nodes: Vec<usize>) -> Option<usize> {
        nodes.sort_unstable();
        nodes.dedup();
        if nodes.len() < 2 {
            return nodes.pop();
        }
        Some(self.graph.add_barrier(nodes.into_iter().map(|node| (node, EdgeLabel::GATHERED))))
    }

    fn connect(&mut self, from: Option<usize>, to: usize, label: EdgeLabel) {
        from.into_iter().for_each(|from| self.graph.connect(from, to, label));
    }

    /// Makes each of `then` wait for all of `first`.
    fn connect_all(&mut self, first: Vec<usize>, then: Vec<usize>, label: EdgeLabel) {
        let from = if then.is_empty() { None } else { self.gather(first) };
        then.into_iter().for_each(|to| self.connect(from, to, label));
    }

    fn break_cycles(
        &mut self,
        batching: Batching,
        strength: impl Fn(&EdgeLabel) -> Strength,
    ) -> Result<Vec<trueup_graph::DroppedEdge<EdgeLabel>>, Diagnostic> {
        self.graph.break_cycles(strength, batching, EdgeLabel::GATHERED).map_err(|stuck| {
            let members = stuck.into_iter().filter(|&node| node < self.operations.len());
            let list: String = members.map(|node| format!("\n  - {}", self.name(node))).collect();
            let detail = format!("Each of these steps has to wait for another of them:{list}");
            Diagnostic::error("Cycle", detail)
                .hint("Make the change in two applies, using -target for the first.")
        })
    }
}
