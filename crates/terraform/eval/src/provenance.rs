//! What an attribute is made from, and what makes a block wait, read from the text alone.

use std::collections::HashSet;

use trueup_config::{Config, ModuleId, Reference, Referent, Trigger};
use trueup_diagnostic::{Position, Span};
use trueup_hcl::{DynamicStep, Expr, Key, StepKind, Traversal};
use trueup_model::cause::{Link, Provenance, Read, Waypoint};
use trueup_model::{BlockAddress, InstanceAddress, InstanceKey, Location, ResourceMode};
use trueup_value::{Path, Step};

use crate::outline::{Cause, NodeId, Outline, path_of};
use crate::program::Shared;
use crate::trace::Trail;

/// These bound the cost for each attribute, however large the configuration is.
const MOST_EXPRESSIONS: usize = 200;
const MOST_WAYPOINTS: usize = 8;

const UNKNOWN_UNTIL_APPLY: [&str; 3] = ["timestamp", "uuid", "bcrypt"];
const NEW_IN_EVERY_PLAN: &str = "plantimestamp";

pub(crate) struct Reader<'a> {
    pub shared: &'a Shared,
    pub outline: &'a Outline,
}

/// A search from one attribute back through named values. It stops at other resources.
struct Search<'a> {
    reader: &'a Reader<'a>,
    config: &'a Config,
    /// Each with the `for_each` that `each` stands for in it.
    pending: Vec<(Trail, Option<&'a Expr>)>,
    seen: HashSet<(usize, Span, Vec<Step>)>,
    trail: Vec<Waypoint>,
    found: Provenance,
}

impl Reader<'_> {
    pub(crate) fn provenance(&self, address: &InstanceAddress, path: &Path) -> Option<Provenance> {
        let id = self.outline.find(&address.block())?;
        let ((node, block), module) = (self.outline.resource(id)?, self.outline.nodes[id].module);
        let mut written = Vec::new();
        node.bound.as_ref().filter(|_| !path.0.is_empty())?.form.expressions(&path.0, &mut written);
        let start = |(expr, steps): (&Expr, &[Step])| {
            (Trail { module, expr: expr.clone(), steps: steps.to_vec() }, block.repetition.expr())
        };
        let pending = written.into_iter().rev().map(start).collect();
        let (seen, trail, found) = Default::default();
        Some(
            Search { reader: self, config: &self.shared.config, pending, seen, trail, found }.run(),
        )
    }

    pub(crate) fn links(&self, address: &InstanceAddress) -> Option<Vec<Link>> {
        let id = self.outline.find(&address.block())?;
        let (_, block) = self.outline.resource(id)?;
        Some(match address.resource.mode {
            ResourceMode::Managed => {
                block.replace_triggered_by.iter().map(|it| self.trigger(address, it)).collect()
            }
            _ => self.deferrals(id)?,
        })
    }

    fn trigger(&self, from: &InstanceAddress, trigger: &Trigger) -> Link {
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
        let steps = steps.iter().map_while(|step| match step {
            DynamicStep::Static(step) => Some(step.clone()),
            DynamicStep::Index(_) => None,
        });
        let block = BlockAddress { module: from.module.path(), resource: trigger.resource.clone() };
        let targets = vec![Read { block, key, path: path_of(&steps.collect::<Vec<_>>()) }];
        Link { waypoint: self.waypoint("replace_triggered_by", trigger.span), targets }
    }

    /// One link for the block's own `depends_on`, one for each module's around it, one for the rest.
    fn deferrals(&self, id: NodeId) -> Option<Vec<Link>> {
        let (outline, (node, block)) = (self.outline, self.outline.resource(id)?);
        let (mut rest, mut links) = (node.deferred_by.clone(), Vec::new());
        let mut link = |name: &str, span, nodes: Vec<NodeId>| {
            let blocks =
                nodes.into_iter().filter_map(|it| Some(outline.resource(it)?.0.address.clone()));
            let targets =
                blocks.map(|block| Read { block, key: None, path: Path::root() }).collect();
            links.push(Link { waypoint: self.waypoint(name, span), targets });
        };
        let mut holder = Some((id, "its depends_on".to_owned(), &block.depends_on));
        while let Some((at, name, written)) = holder {
            if let Some(first) = written.first() {
                let edges = outline.nodes[at].edges.iter().filter(|it| it.cause == Cause::Written);
                let behind = outline.upstream(edges.map(|edge| edge.to));
                link(&name, first.span(), rest.extract_if(.., |it| behind[*it]).collect());
            }
            let module = outline.nodes[at].module;
            holder =
                outline.names(module).expand.zip(outline.config.call(module)).map(|(at, call)| {
                    (at, format!("the depends_on of {}", outline.name(at)), &call.depends_on)
                });
        }
        link("a reference", block.span, rest);
        Some(links)
    }

    fn waypoint(&self, name: &str, span: Span) -> Waypoint {
        Waypoint { name: name.into(), location: self.shared.location(span) }
    }
}

impl Shared {
    pub(crate) fn location(&self, span: Span) -> Option<Location> {
        let file = self.options.sources.get(span.file)?;
        let Position { line, column } = file.position(span.start);
        Some(Location { file: file.name.clone(), line, column })
    }
}

impl<'a> Search<'a> {
    fn run(mut self) -> Provenance {
        while let Some((trail, each)) = self.pending.pop() {
            if self.seen.len() == MOST_EXPRESSIONS {
                // Some of what is read would be missing, and so seem not to be read.
                self.found.reads.clear();
                break;
            }
            if self.seen.insert((trail.module.0, trail.expr.span(), trail.steps.clone())) {
                self.visit(trail, each);
            }
        }
        Provenance { trail: self.trail.into(), ..self.found }
    }

    fn visit(&mut self, trail: Trail, each: Option<&'a Expr>) {
        if let Ok(reference) = trail.expr.as_traversal() {
            return self.follow(&trail, &reference, each);
        }
        // Inside `merge` and `concat` the way may lead into another module, which needs its name noted.
        if let Some(part) = trail.next(self.config, 0).filter(|it| it.module == trail.module) {
            return self.pending.push((part, each));
        }
        for function in trail.expr.functions() {
            let call = || self.reader.waypoint(&format!("{}()", function.text), function.span);
            match function.as_str() {
                NEW_IN_EVERY_PLAN => _ = self.found.changing_call.get_or_insert_with(call),
                name if UNKNOWN_UNTIL_APPLY.contains(&name) => {
                    _ = self.found.unknown_call.get_or_insert_with(call)
                }
                name if name.starts_with("file") || name == "templatefile" => self.note(call()),
                _ => {}
            }
        }
        let whole = Trail { steps: Vec::new(), ..trail.clone() };
        trail.expr.variables().into_iter().for_each(|it| self.follow(&whole, it, each));
    }

    fn follow(&mut self, from: &Trail, traversal: &Traversal, each: Option<&'a Expr>) {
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
                let block = BlockAddress { module: node.path.clone(), resource: resource.clone() };
                self.found.reads.push(Read { block, key: None, path });
            }
            (Referent::EachKey | Referent::EachValue, _) => {
                self.pending.extend(each.map(|expr| (whole(from.module, expr), None)));
            }
            (Referent::Variable(name), None) => self.note_input(from.module, name),
            (Referent::ModuleCall(name), None) => {
                let child = node.children.get(name).map(|it| &self.config[*it]);
                let outputs = child.into_iter().flat_map(|it| {
                    it.module.outputs.values().map(|output| whole(it.id, &output.value))
                });
                self.pending.extend(outputs.map(|it| (it, None)));
            }
            (referent, Some(next)) => {
                let call = self
                    .config
                    .call(from.module)
                    .filter(|_| matches!(referent, Referent::Variable(_)));
                let output =
                    reference.output.as_ref().map(|it| format!(".{it}")).unwrap_or_default();
                self.note(self.reader.waypoint(&format!("{referent}{output}"), next.expr.span()));
                self.pending.push((next, call.and_then(|it| it.repetition.expr())));
            }
            _ => {}
        }
    }

    /// A variable that no module call sets.
    fn note_input(&mut self, module: ModuleId, name: &str) {
        let Some(variable) = self.config[module].module.variables.get(name) else { return };
        let given = self.reader.shared.values.given.get(name).filter(|_| module == ModuleId::ROOT);
        let label = match given {
            Some(given) if given.span.is_some() => format!("var.{name}"),
            Some(given) => format!("var.{name}, set by {}", given.origin),
            None => format!("the default of var.{name}"),
        };
        self.note(
            self.reader.waypoint(&label, given.and_then(|it| it.span).unwrap_or(variable.span)),
        );
    }

    fn note(&mut self, waypoint: Waypoint) {
        if self.trail.len() < MOST_WAYPOINTS && !self.trail.contains(&waypoint) {
            self.trail.push(waypoint);
        }
    }
}

fn whole(module: ModuleId, expr: &Expr) -> Trail {
    Trail { module, expr: expr.clone(), steps: Vec::new() }
}
