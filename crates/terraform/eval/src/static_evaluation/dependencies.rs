//! OpenTofu's own graph of a configuration, as plain data.

use std::collections::HashMap;

use trueup_config::ModuleId;
use trueup_model::{BlockAddress, ResourceMode};

use crate::outline::{Cause, Kind, Outline};

pub struct DependencyGraph {
    pub vertices: Vec<Vertex>,
    /// Each vertex after all that it needs.
    pub order: Vec<usize>,
    pub blocks: HashMap<BlockAddress, usize>,
    /// For each module that is called, the vertex that all in it wait for.
    pub module_starts: HashMap<ModuleId, usize>,
    /// And the one that waits for all in it.
    pub module_ends: HashMap<ModuleId, usize>,
    pub reads: Vec<DeferrableRead>,
}

/// A data source or an ephemeral resource, which is read at plan only if nothing puts that off.
pub struct DeferrableRead {
    pub vertex: usize,
    /// The managed resources whose pending changes put it off, sorted.
    pub deferred_by: Vec<usize>,
    /// Any managed resource that one of these comes to wait for would put it off too.
    pub watched: Vec<usize>,
}

/// A block or a named value, without instances.
pub struct Vertex {
    pub name: String,
    pub kind: VertexKind,
    pub needs: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VertexKind {
    /// With whether it has `create_before_destroy`, of its own or from a dependent.
    Managed {
        create_before_destroy: bool,
    },
    Data,
    Output,
    Other,
}

impl DependencyGraph {
    pub(super) fn of(outline: &Outline) -> Self {
        let (vertices, blocks, module_starts, module_ends) = Default::default();
        let reads =
            (0..outline.nodes.len()).filter_map(|id| DeferrableRead::of(outline, id)).collect();
        let mut all = Self {
            vertices,
            order: outline.order.clone(),
            blocks,
            module_starts,
            module_ends,
            reads,
        };
        for (id, node) in outline.nodes.iter().enumerate() {
            let mut kind = VertexKind::Other;
            match &node.kind {
                Kind::Resource(it) => {
                    all.blocks.insert(it.address.clone(), id);
                    kind = match it.address.resource.mode == ResourceMode::Managed {
                        true => {
                            VertexKind::Managed { create_before_destroy: it.create_before_destroy }
                        }
                        false => VertexKind::Data,
                    };
                }
                Kind::Output(_) => kind = VertexKind::Output,
                Kind::Expand(module) => _ = all.module_starts.insert(*module, id),
                Kind::Close(module) => _ = all.module_ends.insert(*module, id),
                _ => {}
            }
            let needs = node.edges.iter().map(|edge| edge.to).collect();
            all.vertices.push(Vertex { name: outline.name(id), kind, needs });
        }
        all
    }
}

impl DeferrableRead {
    /// OpenTofu looks behind an entry of `depends_on` that is no resource, also in the module calls
    /// around the block. With conditions, it looks behind everything that the block needs.
    fn of(outline: &Outline, id: usize) -> Option<Self> {
        let (resource, block) =
            outline.resource(id).filter(|(_, it)| it.address.mode != ResourceMode::Managed)?;
        let around = |id: &usize| outline.names(outline.nodes[*id].module).expand;
        let edges = std::iter::successors(Some(id), around).flat_map(|it| &outline.nodes[it].edges);
        let written = edges.filter(|it| it.cause == Cause::Written).map(|it| it.to);
        let watched = match block.preconditions.is_empty() && block.postconditions.is_empty() {
            true => written.filter(|it| outline.resource(*it).is_none()).collect(),
            false => vec![id],
        };
        Some(Self { vertex: id, deferred_by: resource.deferred_by.clone(), watched })
    }
}
