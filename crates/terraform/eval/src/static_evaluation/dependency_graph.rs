//! Exports the config graph as plain data. It has the same edges as OpenTofu's graph, so an audit
//! can tell from it which order OpenTofu guarantees.

use std::collections::HashMap;

use trueup_config::ModuleId;
use trueup_model::{BlockAddress, ResourceMode};

use crate::config_graph::{ConfigGraph, NodeKind};

pub struct DependencyGraph {
    pub vertices: Vec<Vertex>,
    /// The indexes of the vertices, each after all of its dependencies.
    pub order: Vec<usize>,
    /// The vertex of each resource block.
    pub blocks: HashMap<BlockAddress, usize>,
    /// For each called module, the vertex that everything in the module depends on.
    pub module_starts: HashMap<ModuleId, usize>,
    /// For each called module, the vertex that depends on everything in the module.
    pub module_ends: HashMap<ModuleId, usize>,
    pub reads: Vec<DeferrableRead>,
}

/// A data source or ephemeral resource. It is read during the plan unless a pending change defers
/// it until the apply.
pub struct DeferrableRead {
    pub vertex: usize,
    /// The resources whose pending changes defer the read. The list is sorted.
    pub deferred_by: Vec<usize>,
    /// If one of these vertices gained a dependency on a managed resource, that resource would
    /// defer the read too.
    pub watched: Vec<usize>,
}

/// A block or a named value, without instances.
pub struct Vertex {
    pub name: String,
    pub kind: VertexKind,
    /// The vertices that this one depends on directly.
    pub needs: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VertexKind {
    /// The flag is also set if the resource inherits it from one of its dependents.
    Managed {
        create_before_destroy: bool,
    },
    Data,
    Output,
    Other,
}

impl DependencyGraph {
    pub(super) fn of(graph: &ConfigGraph) -> Self {
        let (vertices, blocks, module_starts, module_ends) = Default::default();
        let reads = (0..graph.nodes.len()).filter_map(|id| DeferrableRead::of(graph, id)).collect();
        let mut all = Self {
            vertices,
            order: graph.order.clone(),
            blocks,
            module_starts,
            module_ends,
            reads,
        };
        for (id, node) in graph.nodes.iter().enumerate() {
            let mut kind = VertexKind::Other;
            match &node.kind {
                NodeKind::Resource(it) => {
                    all.blocks.insert(it.address.clone(), id);
                    kind = match it.address.resource.mode == ResourceMode::Managed {
                        true => {
                            VertexKind::Managed { create_before_destroy: it.create_before_destroy }
                        }
                        false => VertexKind::Data,
                    };
                }
                NodeKind::Output(_) => kind = VertexKind::Output,
                NodeKind::Expand(module) => _ = all.module_starts.insert(*module, id),
                NodeKind::Close(module) => _ = all.module_ends.insert(*module, id),
                _ => {}
            }
            let needs = node.edges.iter().map(|edge| edge.to).collect();
            all.vertices.push(Vertex { name: graph.name(id), kind, needs });
        }
        all
    }
}

impl DeferrableRead {
    /// If the block has conditions, a new dependency of the block itself counts too.
    fn of(graph: &ConfigGraph, id: usize) -> Option<Self> {
        let (resource, block) =
            graph.resource(id).filter(|(_, it)| it.address.mode != ResourceMode::Managed)?;
        let watched = match block.preconditions.is_empty() && block.postconditions.is_empty() {
            true => resource.deferred_through.clone(),
            false => vec![id],
        };
        Some(Self { vertex: id, deferred_by: resource.deferred_by.clone(), watched })
    }
}
