//! OpenTofu's own graph of a configuration, as plain data.

use std::collections::HashMap;

use trueup_config::ModuleId;
use trueup_model::BlockAddress;

use crate::outline::{Kind, Outline};

pub struct Dependencies {
    pub vertices: Vec<Vertex>,
    /// Each vertex after all that it needs.
    pub order: Vec<usize>,
    pub blocks: HashMap<BlockAddress, usize>,
    /// For each module that is called, the vertex that all in it wait for.
    pub starts: HashMap<ModuleId, usize>,
    /// And the one that waits for all in it.
    pub ends: HashMap<ModuleId, usize>,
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
        creates_first: bool,
    },
    Data,
    Output,
    Other,
}

impl Dependencies {
    pub(super) fn of(outline: &Outline) -> Self {
        let (blocks, starts, ends) = Default::default();
        let mut all =
            Self { vertices: Vec::new(), order: outline.order.clone(), blocks, starts, ends };
        for (id, node) in outline.nodes.iter().enumerate() {
            let mut kind = VertexKind::Other;
            match &node.kind {
                Kind::Resource(it) => {
                    all.blocks.insert(it.address.clone(), id);
                    kind = match it.address.resource.mode == trueup_model::ResourceMode::Managed {
                        true => VertexKind::Managed { creates_first: it.create_before_destroy },
                        false => VertexKind::Data,
                    };
                }
                Kind::Output(_) => kind = VertexKind::Output,
                Kind::Expand(module) => _ = all.starts.insert(*module, id),
                Kind::Close(module) => _ = all.ends.insert(*module, id),
                _ => {}
            }
            let needs = node.edges.iter().map(|edge| edge.to).collect();
            all.vertices.push(Vertex { name: outline.name(id), kind, needs });
        }
        all
    }
}
