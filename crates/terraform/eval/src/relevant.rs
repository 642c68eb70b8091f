//! Finds a plan's relevant attributes: those that its changes read, directly or indirectly. The
//! plan shows drift only in these, since drift elsewhere did not affect it.
//!
//! As in OpenTofu, references are followed as they are written. So a reference to a module call that
//! has no literal key leads to the call's address without a key, whichever instances exist.

use std::collections::{BTreeSet, HashSet};

use trueup_config::ModuleId;
use trueup_model::{InstanceAddress, ModuleAddress};
use trueup_value::Path;

use crate::config_graph::{ConfigGraph, NodeId, NodeKind, inputs_of_attribute};

/// Follows references back from the `changing` resources and outputs, each in one module instance.
pub(crate) fn attributes(
    graph: &ConfigGraph,
    changing: impl IntoIterator<Item = (ModuleAddress, NodeId)>,
) -> Vec<(InstanceAddress, Path)> {
    let whole = |(module, id): (ModuleAddress, NodeId)| (module, id, Path::default());
    let mut pending: Vec<_> = changing.into_iter().map(whole).collect();
    let (mut seen, mut found) = (HashSet::new(), BTreeSet::new());
    while let Some((module, id, path)) = pending.pop() {
        if !seen.insert((module.clone(), id, path.clone())) {
            continue;
        }
        // The argument of a module's variable reads from the module around it.
        let module_of = |read: NodeId| {
            let depth = graph.config[graph.nodes[read].module].path.0.len();
            ModuleAddress(module.0[..depth].into())
        };
        let inputs = match path.0.is_empty() {
            true => graph.nodes[id].inputs.clone(),
            false => inputs_of_attribute(graph, id, &path),
        };
        for (read, key, path) in inputs.attributes {
            let Some((_, block)) = graph.resource(read) else { continue };
            let (module, resource) = (module_of(read), block.address.clone());
            found.insert((InstanceAddress { module: module.clone(), resource, key }, path.clone()));
            pending.push((module, read, path));
        }
        for (read, key) in inputs.named_values {
            let Some((child, outputs)) = gathered_outputs(graph, read) else {
                pending.push(whole((module_of(read), read)));
                continue;
            };
            let name = graph.config[child].path.0.last().cloned().unwrap_or_default();
            let callee = module_of(read).child(name, key);
            pending.extend(outputs.into_iter().map(|output| whole((callee.clone(), output))));
        }
    }
    found.into_iter().collect()
}

/// If a node gathers outputs of a module call, returns that module and those outputs.
fn gathered_outputs(graph: &ConfigGraph, id: NodeId) -> Option<(ModuleId, Vec<NodeId>)> {
    match &graph.nodes[id].kind {
        NodeKind::Export(module, name) => {
            Some((*module, vec![graph.module(*module).outputs[name]]))
        }
        NodeKind::Close(module) => {
            Some((*module, graph.module(*module).outputs.values().copied().collect()))
        }
        _ => None,
    }
}
