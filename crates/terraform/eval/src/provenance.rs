//! Explains where an attribute's value comes from, so that a plan can say why it changes. This
//! reads only the configuration's text, and evaluates nothing.

use std::collections::HashSet;

use trueup_config::{Config, ModuleId, Reference, Referent};
use trueup_diagnostic::Span;
use trueup_hcl::{Expr, Traversal};
use trueup_model::cause::{Provenance, Read, Waypoint};
use trueup_model::{BlockAddress, InstanceAddress, InstanceKey};
use trueup_value::{Path, Step};

use crate::config_graph::path_of;
use crate::context::CommandContext;
use crate::trace::ValueSource;

/// These limits keep the cost per attribute constant, however large the configuration is.
const MAX_EXPRESSIONS: usize = 200;
const MAX_WAYPOINTS: usize = 8;

const UNKNOWN_UNTIL_APPLY: [&str; 3] = ["timestamp", "uuid", "bcrypt"];
const NEW_IN_EVERY_PLAN: &str = "plantimestamp";

/// Finds the resources, named values, files and functions that the attribute at `path` reads.
pub(crate) fn find(
    context: &CommandContext,
    address: &InstanceAddress,
    path: &Path,
) -> Option<Provenance> {
    let (config, graph) = (&context.config, context.built_graph()?);
    let id = graph.find(&address.block())?;
    let ((node, block), module) = (graph.resource(id)?, graph.nodes[id].module);
    let mut written = Vec::new();
    node.bound.as_ref().filter(|_| !path.0.is_empty())?.body.expressions(&path.0, &mut written);
    let start = |(expr, steps): (&Expr, &[Step])| {
        (ValueSource { module, expr: expr.clone(), steps: steps.to_vec() }, block.repetition.expr())
    };
    let pending = written.into_iter().rev().map(start).collect();
    let (seen, waypoints, found) = Default::default();
    Some(ProvenanceSearch { context, config, pending, seen, waypoints, found }.run())
}

pub(crate) fn waypoint(context: &CommandContext, name: &str, span: Span) -> Waypoint {
    Waypoint { name: name.into(), location: context.location(span) }
}

/// A search from one attribute back through named values. It stops at other resources.
struct ProvenanceSearch<'a> {
    context: &'a CommandContext,
    config: &'a Config,
    /// The expressions still to visit, each with the `for_each` that its `each` refers to.
    pending: Vec<(ValueSource, Option<&'a Expr>)>,
    seen: HashSet<(usize, Span, Vec<Step>)>,
    /// The named values and file reads that the search has passed, to be shown to the user.
    waypoints: Vec<Waypoint>,
    found: Provenance,
}

impl<'a> ProvenanceSearch<'a> {
    fn run(mut self) -> Provenance {
        while let Some((source, each)) = self.pending.pop() {
            if self.seen.len() == MAX_EXPRESSIONS {
                // An incomplete list would wrongly suggest that the missing attributes are not
                // read.
                self.found.reads.clear();
                break;
            }
            if self.seen.insert((source.module.0, source.expr.span(), source.steps.clone())) {
                self.visit(source, each);
            }
        }
        Provenance { trail: self.waypoints.into(), ..self.found }
    }

    fn visit(&mut self, source: ValueSource, each: Option<&'a Expr>) {
        if let Ok(reference) = source.expr.as_traversal() {
            return self.follow(&source, &reference, each);
        }
        // A step through `merge` or `concat` may land in another module. It is not taken then,
        // because the variable or output on the way has to be recorded as a waypoint.
        if let Some(inner) = source.next(self.config, 0).filter(|it| it.module == source.module) {
            return self.pending.push((inner, each));
        }
        for function in source.expr.functions() {
            let call = || waypoint(self.context, &format!("{}()", function.text), function.span);
            match function.as_str() {
                NEW_IN_EVERY_PLAN => _ = self.found.changing_call.get_or_insert_with(call),
                name if UNKNOWN_UNTIL_APPLY.contains(&name) => {
                    _ = self.found.unknown_call.get_or_insert_with(call)
                }
                name if name.starts_with("file") || name == "templatefile" => {
                    self.add_waypoint(&format!("{name}()"), function.span)
                }
                _ => {}
            }
        }
        let whole = ValueSource { steps: Vec::new(), ..source.clone() };
        source.expr.variables().into_iter().for_each(|it| self.follow(&whole, it, each));
    }

    fn follow(&mut self, from: &ValueSource, traversal: &Traversal, each: Option<&'a Expr>) {
        let (Ok(reference), node) = (Reference::parse(traversal), &self.config[from.module]) else {
            return;
        };
        let named = from.through_name(traversal, self.config);
        match (&reference.referent, named) {
            (Referent::Resource(resource), _) if node.module.resources.contains_key(resource) => {
                let skipped = reference.steps + usize::from(reference.key != InstanceKey::None);
                let mut path = path_of(&traversal.steps[skipped..]);
                path.0
                    .extend(from.steps.iter().filter(|_| skipped < traversal.steps.len()).cloned());
                let block = BlockAddress::new(node.path.clone(), resource.clone());
                self.found.reads.push(Read { block, key: None, path });
            }
            (Referent::EachKey | Referent::EachValue, _) => {
                self.pending.extend(each.map(|expr| (whole(from.module, expr), None)));
            }
            (Referent::Variable(name), None) => self.add_root_input(from.module, name),
            (Referent::ModuleCall(name), None) => {
                let child = node.children.get(name).map(|it| &self.config[*it]);
                let outputs = child.into_iter().flat_map(|it| {
                    it.module.outputs.values().map(|output| whole(it.id, &output.value))
                });
                self.pending.extend(outputs.map(|it| (it, None)));
            }
            (referent, Some(next)) => {
                let is_variable = matches!(referent, Referent::Variable(_));
                let call = self.config.call(from.module).filter(|_| is_variable);
                let output =
                    reference.output.as_ref().map(|it| format!(".{it}")).unwrap_or_default();
                self.add_waypoint(&format!("{referent}{output}"), next.expr.span());
                self.pending.push((next, call.and_then(|it| it.repetition.expr())));
            }
            _ => {}
        }
    }

    /// Records a variable that no module call sets, so that its value is the user's or a default.
    fn add_root_input(&mut self, module: ModuleId, name: &str) {
        let Some(variable) = self.config[module].module.variables.get(name) else { return };
        let given = self.context.values.given.get(name).filter(|_| module == ModuleId::ROOT);
        let label = match given {
            Some(given) if given.span.is_some() => format!("var.{name}"),
            Some(given) => format!("var.{name}, set by {}", given.origin),
            None => format!("the default of var.{name}"),
        };
        self.add_waypoint(&label, given.and_then(|it| it.span).unwrap_or(variable.span));
    }

    fn add_waypoint(&mut self, name: &str, span: Span) {
        let waypoint = waypoint(self.context, name, span);
        if self.waypoints.len() < MAX_WAYPOINTS && !self.waypoints.contains(&waypoint) {
            self.waypoints.push(waypoint);
        }
    }
}

fn whole(module: ModuleId, expr: &Expr) -> ValueSource {
    ValueSource { module, expr: expr.clone(), steps: Vec::new() }
}
