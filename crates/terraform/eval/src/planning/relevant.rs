//! Finds a plan's relevant attributes: those that its changes read, directly or indirectly. The
//! plan shows drift only in these, since drift elsewhere did not affect it.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use trueup_config::ModuleId;
use trueup_model::{InstanceAddress, Mode, Planner, ProgramOutcome};
use trueup_value::Path;

use crate::config_graph::{NodeKind, inputs_of_attribute};
use crate::evaluation::{Evaluation, NodeInstance};
use crate::selection::Selection;

/// Follows references back from the `changing` resources and outputs.
pub(super) fn attributes(
    evaluation: &Evaluation,
    changing: Vec<NodeInstance>,
) -> Vec<(InstanceAddress, Path)> {
    let (graph, whole) = (&evaluation.graph, |node| (node, Path::default()));
    let mut pending: Vec<_> = changing.into_iter().map(whole).collect();
    let (mut seen, mut found) = (HashSet::new(), BTreeSet::new());
    while let Some((node, path)) = pending.pop() {
        if !seen.insert((Rc::as_ptr(&node.module), node.id, path.clone())) {
            continue;
        }
        let visible = |id: usize| Some(node.module.enclosing(graph.nodes[id].module)?.node(id));
        let inputs = match path.0.is_empty() {
            true => graph.nodes[node.id].inputs.clone(),
            false => inputs_of_attribute(graph, node.id, &path),
        };
        for (id, key, path) in inputs.attributes {
            let Some(read) = visible(id) else { continue };
            found.extend(evaluation.resource(&read).map(|it| (it.address(&key), path.clone())));
            pending.push((read, path));
        }
        let named = inputs.named_values.into_iter().filter_map(visible);
        pending.extend(named.chain(module_outputs(evaluation, &node)).map(whole));
    }
    found.into_iter().collect()
}

/// If `node` gathers the outputs of a module call, returns those outputs in each of its instances.
fn module_outputs(evaluation: &Evaluation, node: &NodeInstance) -> Vec<NodeInstance> {
    let graph = &evaluation.graph;
    let (module, outputs): (_, Vec<_>) = match &graph.nodes[node.id].kind {
        NodeKind::Export(module, name) => (*module, vec![&graph.module(*module).outputs[name]]),
        NodeKind::Close(module) => (*module, graph.module(*module).outputs.values().collect()),
        _ => return Vec::new(),
    };
    let children = evaluation.modules.children(&node.module, module);
    children.values().flat_map(|child| outputs.iter().map(|id| child.node(**id))).collect()
}

/// The outputs that the plan changes. The state has no outputs of child modules to compare with,
/// so a plan treats each of those as changing unless it is null.
pub(super) fn changing_outputs(
    evaluation: &Evaluation,
    planner: &dyn Planner,
    selection: &Selection,
    outcome: &ProgramOutcome,
) -> Vec<NodeInstance> {
    let (mut changing, is_destroy) = (Vec::new(), planner.mode() == Mode::Destroy);
    let has_objects = is_destroy && !planner.recorded().is_empty();
    for module in evaluation.graph.config.modules.iter().map(|it| it.id) {
        let is_root = module == ModuleId::ROOT;
        for (name, id) in &evaluation.graph.module(module).outputs {
            let differs =
                || outcome.outputs.get(name).is_some_and(|it| planner.changes_output(name, it));
            let changes = match is_root {
                true if is_destroy => !selection.is_partial() && has_objects,
                true => differs(),
                false => !is_destroy,
            };
            if changes && selection.covers(*id) {
                let nodes = evaluation.modules.nodes(*id).into_iter();
                changing.extend(
                    nodes.filter(|it| is_root || !it.value().is_some_and(|it| it.is_null())),
                );
            }
        }
    }
    changing
}
