//! Finds the resources whose pending changes defer reading a data source, or opening an ephemeral
//! resource, until the apply. They are the same as in OpenTofu:
//!
//! | The block | Is deferred by |
//! |---|---|
//! | Has conditions | Everything that it depends on, directly or not |
//! | Refers to a managed resource, or names any resource in `depends_on` | That resource |
//! | Names anything else in `depends_on` | Everything that this depends on |
//! | Is in a module whose call has `depends_on` | What that names, and everything that those depend on |
//!
//! An entry of `depends_on` that has an instance key counts only as a reference. A data source never
//! defers another, and neither does an ephemeral resource.

use trueup_config::{Reference, ResourceBlock};
use trueup_hcl::Traversal;
use trueup_model::{InstanceKey, ResourceMode};

use super::reference::named_output;
use super::{ConfigGraph, NodeId, NodeKind};

/// Returns the resources, sorted, and the nodes of which every dependency counts. `upstream` gives
/// the resources among a node and all that it depends on.
pub(super) fn causes(
    graph: &ConfigGraph,
    id: NodeId,
    block: &ResourceBlock,
    upstream: &dyn Fn(NodeId) -> Vec<NodeId>,
) -> (Vec<NodeId>, Vec<NodeId>) {
    if block.address.mode == ResourceMode::Managed {
        return Default::default();
    }
    let referenced = graph.nodes[id].edges.iter().map(|edge| edge.to);
    let (mut found, mut followed): (Vec<NodeId>, Vec<NodeId>) =
        without_keys(graph, id, &block.depends_on).partition(|it| graph.is_resource(*it));
    if block.preconditions.is_empty() && block.postconditions.is_empty() {
        let is_managed = |it: &NodeId| graph.resource_mode(*it) == Some(ResourceMode::Managed);
        found.extend(referenced.filter(is_managed));
        for start in graph.with_enclosing_calls(id) {
            let NodeKind::Expand(module) = graph.nodes[start].kind else { continue };
            let calls = graph.config.call(module).into_iter();
            followed.extend(calls.flat_map(|call| without_keys(graph, start, &call.depends_on)));
        }
    } else {
        followed = referenced.collect();
    }
    found.extend(followed.iter().flat_map(|it| upstream(*it)));
    found.sort_unstable();
    found.dedup();
    found.retain(|it| graph.resource_mode(*it) != Some(block.address.mode));
    (found, followed)
}

/// The nodes that the `depends_on` of `owner` names without an instance key.
fn without_keys<'a>(
    graph: &'a ConfigGraph,
    owner: NodeId,
    depends_on: &'a [Traversal],
) -> impl Iterator<Item = NodeId> + 'a {
    depends_on.iter().filter_map(move |traversal| {
        let reference =
            Reference::parse(traversal).ok().filter(|it| it.key == InstanceKey::None)?;
        let target = graph.referent(graph.nodes[owner].module, &reference.referent)?;
        match named_output(graph, target, &reference) {
            Some((child, output)) => graph.module(child).exports.get(output).copied(),
            None => Some(target),
        }
    })
}
