//! Explains why a plan replaces a resource or defers a data source, by finding the
//! `replace_triggered_by` entry, `depends_on` or reference that is responsible.

use trueup_config::Trigger;
use trueup_diagnostic::Span;
use trueup_hcl::{DynamicStep, Key, StepKind};
use trueup_model::cause::{Link, Read};
use trueup_model::{BlockAddress, InstanceAddress, InstanceKey};
use trueup_value::Path;

use crate::config_graph::{ConfigGraph, NodeId, path_of, static_prefix};
use crate::context::CommandContext;
use crate::provenance::waypoint;

pub(crate) fn find(context: &CommandContext, address: &InstanceAddress) -> Option<Vec<Link>> {
    let graph = context.built_graph()?;
    let id = graph.find(&address.block())?;
    if !address.is_managed() {
        return deferral_links(context, graph, id);
    }
    let link = |trigger: &Trigger| Link {
        waypoint: waypoint(context, "replace_triggered_by", trigger.span),
        targets: vec![trigger_target(address, trigger)],
    };
    Some(graph.resource(id)?.1.replace_triggered_by.iter().map(link).collect())
}

/// The attribute that a trigger of the instance `from` names. An index that is a reference can only
/// be `count.index` or `each.key`, so it is that instance's own key.
fn trigger_target(from: &InstanceAddress, trigger: &Trigger) -> Read {
    let (key, steps) = match trigger.steps.split_first() {
        Some((DynamicStep::Index(expr), rest)) => {
            (expr.as_traversal().ok().map(|_| from.key.clone()), rest)
        }
        Some((DynamicStep::Static(step), rest)) => match &step.kind {
            StepKind::Index(Key::Int(at)) => (Some(InstanceKey::Index(*at as usize)), rest),
            StepKind::Index(Key::String(name)) => (Some(InstanceKey::Name(name.clone())), rest),
            StepKind::Attribute(_) => (None, &trigger.steps[..]),
        },
        None => (None, &[][..]),
    };
    let block = BlockAddress::new(from.module.path(), trigger.resource.clone());
    Read { block, key, path: path_of(&static_prefix(steps)) }
}

/// Divides the resources that can defer a read by how they are reached: through the block's own
/// `depends_on`, through that of each module call around it, or else through a reference.
fn deferral_links(context: &CommandContext, graph: &ConfigGraph, id: NodeId) -> Option<Vec<Link>> {
    let (node, block) = graph.resource(id)?;
    let (mut rest, mut links) = (node.deferred_by.clone(), Vec::new());
    let mut link = |name: &str, span: Span, nodes: Vec<NodeId>| {
        let blocks = nodes.into_iter().filter_map(|it| Some(graph.resource(it)?.0.address.clone()));
        let targets = blocks.map(|block| Read { block, key: None, path: Path::root() }).collect();
        links.push(Link { waypoint: waypoint(context, name, span), targets });
    };
    let mut next = Some((id, "its depends_on".to_owned(), &block.depends_on));
    while let Some((owner, name, depends_on)) = next {
        if let Some(first) = depends_on.first() {
            let upstream = graph.upstream(graph.depends_on(owner));
            link(&name, first.span(), rest.extract_if(.., |it| upstream[*it]).collect());
        }
        let module = graph.nodes[owner].module;
        next = (graph.module(module).expand.zip(graph.config.call(module))).map(|(id, call)| {
            (id, format!("the depends_on of {}", graph.name(id)), &call.depends_on)
        });
    }
    link("a reference", block.span, rest);
    Some(links)
}
