//! Finds the `depends_on` that adds a missing order, or the reason why none can.

use std::collections::{BTreeMap, HashMap};

use trueup_config::{Config, ModuleId, ModuleNode};
use trueup_diagnostic::Span;
use trueup_eval::{DependencyGraph, VertexKind};
use trueup_model::{BlockAddress, Resource, ResourceMode};
use trueup_value::Str;

use crate::finding::DependsOnEdit;
use crate::graph::WaitGraph;
use crate::order::OrderPair;
use crate::ownership::FileOwnership;
use crate::side_effects::{NewWaits, SideEffects};
use crate::{Finding, FixKind};

const FOLLOWS: &str = "None of its own: it follows from the depends_on of other findings.";

pub(crate) struct FixPlanner<'a> {
    config: &'a Config,
    dependencies: &'a DependencyGraph,
    ownership: &'a FileOwnership<'a>,
    /// The graph as the configuration is written.
    before: &'a WaitGraph,
    /// The graph with the edits so far.
    after: WaitGraph,
    /// The graph `after`, with its edges reversed.
    waiters: WaitGraph,
    side_effects: SideEffects<'a>,
    edits: BTreeMap<Span, Vec<String>>,
}

/// A block that can have a `depends_on`, or be named in one.
#[derive(Clone, Copy)]
enum ModuleMember<'a> {
    Resource(&'a Resource),
    Call(&'a Str),
}

/// Where a `depends_on` has to go. It can name only blocks of its own module, so it goes in the
/// innermost module that contains both blocks.
struct DependsOnSite<'a> {
    module: &'a ModuleNode,
    holder: ModuleMember<'a>,
    target: ModuleMember<'a>,
}

impl<'a> FixPlanner<'a> {
    pub(crate) fn new(
        config: &'a Config,
        dependencies: &'a DependencyGraph,
        graph: &'a WaitGraph,
        ownership: &'a FileOwnership<'a>,
    ) -> Self {
        Self {
            config,
            dependencies,
            ownership,
            before: graph,
            after: graph.clone(),
            waiters: graph.reversed(),
            side_effects: SideEffects::new(dependencies),
            edits: BTreeMap::new(),
        }
    }

    /// Records a missing order, so that no fix for another one reverses it.
    pub(crate) fn protect(&mut self, pair: OrderPair) {
        self.side_effects.protect(pair);
    }

    /// Says how `then` can be made to wait for `first`. An automatic fix is recorded only if
    /// `is_wanted`, and later fixes then build on it.
    pub(crate) fn plan_fix(
        &mut self,
        then: &BlockAddress,
        first: &BlockAddress,
        is_wanted: bool,
    ) -> (FixKind, String) {
        let [waiter, awaited] = [then, first].map(|it| self.dependencies.blocks[it]);
        if let Some(chain) = self.before.chain(awaited, waiter) {
            return (FixKind::Cycle, self.true_cycle(&chain));
        }
        if self.after.waits(waiter, awaited) {
            return (FixKind::Automatic, FOLLOWS.into());
        }
        let site = self.site(then, first);
        let (holder, target) = (site.holder.span(site.module), site.target.span(site.module));
        let advice = format!("Add {} to the depends_on of {}", site.target, site.holder_address());
        let (edges, cycle) = self.connect(&site);
        let obstacle = || {
            self.ownership
                .reason_not_to_edit(site.module.id, holder, target)
                .or_else(|| self.side_effect(&site, &edges))
        };
        let answer = cycle.map(|why| (FixKind::Cycle, why)).unwrap_or_else(|| match obstacle() {
            Some(why) => (FixKind::Manual, format!("{advice}. -fix leaves it: {why}.")),
            None => (FixKind::Automatic, format!("{advice}.")),
        });
        if answer.0 == FixKind::Automatic && is_wanted {
            self.edits.entry(holder).or_default().push(site.target.to_string());
        } else {
            for &(holder, target) in &edges {
                self.after.0[holder].pop();
                self.waiters.0[target].pop();
            }
        }
        answer
    }

    /// Updates a finding that could not be fixed directly, if a later edit happens to add its
    /// order.
    pub(crate) fn reconsider(&self, pair: OrderPair, finding: Finding) -> Finding {
        match finding.fix_kind != FixKind::Automatic && self.after.waits(pair.then, pair.first) {
            true => Finding { fix_kind: FixKind::Automatic, fix: FOLLOWS.into(), ..finding },
            false => finding,
        }
    }

    pub(crate) fn into_edits(self) -> Vec<DependsOnEdit> {
        let edits = self.edits.into_iter().map(|(block, mut targets)| {
            targets.sort();
            DependsOnEdit { block, targets }
        });
        edits.collect()
    }

    fn site<'b>(&self, then: &'b BlockAddress, first: &'b BlockAddress) -> DependsOnSite<'b>
    where
        'a: 'b,
    {
        let shared = then.module.0.iter().zip(&*first.module.0).take_while(|(a, b)| a == b);
        let module =
            shared.fold(self.config.root(), |it, (name, _)| &self.config[it.children[name]]);
        let member = |block: &'b BlockAddress| match block.module.0.get(module.path.0.len()) {
            Some(name) => ModuleMember::Call(name),
            None => ModuleMember::Resource(&block.resource),
        };
        DependsOnSite { module, holder: member(then), target: member(first) }
    }

    /// Adds the edge once for each call of the site's module, since all calls share its source. It
    /// stops at an edge that would close a cycle, and explains that cycle.
    fn connect(&mut self, site: &DependsOnSite<'_>) -> (Vec<(usize, usize)>, Option<String>) {
        let (mut edges, DependencyGraph { blocks, module_starts: starts, module_ends: ends, .. }) =
            (Vec::new(), self.dependencies);
        for module in
            self.config.modules.iter().filter(|it| it.module.dir == site.module.module.dir)
        {
            let vertex = |member, calls: &HashMap<ModuleId, usize>| match member {
                ModuleMember::Call(name) => calls[&module.children[name]],
                ModuleMember::Resource(it) => {
                    blocks[&BlockAddress::new(module.path.clone(), it.clone())]
                }
            };
            let (holder, target) = (vertex(site.holder, starts), vertex(site.target, ends));
            if let Some(chain) = self.after.chain(target, holder) {
                let with_others = !self.before.waits(target, holder);
                let when = if with_others { ", with the other fixes" } else { "" };
                let why = format!(
                    "depends_on cannot help: naming {} in {} would make a cycle{when}, as {}.",
                    site.target,
                    site.holder_address(),
                    self.describe(&chain)
                );
                let is_across = matches!(site.holder, ModuleMember::Call(_))
                    || matches!(site.target, ModuleMember::Call(_));
                let way_out = if is_across { " Declare the two in one module." } else { "" };
                return (edges, Some(why + way_out));
            }
            self.after.0[holder].push(target);
            self.waiters.0[target].push(holder);
            edges.push((holder, target));
        }
        (edges, None)
    }

    /// Returns a clause that says what harm the `depends_on` would do, if any.
    fn side_effect(&self, site: &DependsOnSite<'_>, edges: &[(usize, usize)]) -> Option<String> {
        let harm = edges.iter().find_map(|&(holder, target)| {
            let waiting = self.waiters.upstream(holder).collect();
            self.side_effects
                .of(&NewWaits { waiting, awaited: self.after.upstream(target).collect() })
        });
        harm.or_else(|| self.effect_on_module(site))
    }

    fn effect_on_module(&self, site: &DependsOnSite<'_>) -> Option<String> {
        let ModuleMember::Call(name) = site.holder else { return None };
        let called = &self.config[site.module.children[name]].path;
        let inside = || self.config.modules.iter().filter(|it| it.path.0.starts_with(&called.0));
        if inside().any(|it| it.module.providers.values().any(|block| !block.is_empty)) {
            return Some("a module with its own provider block takes no depends_on, so that block must move out first".into());
        }
        let reads = |it: &Resource| it.mode != ResourceMode::Managed;
        inside().any(|it| it.module.resources.keys().any(reads)).then(|| {
            "the module's data sources would be put off until the apply, which can break a count or force a replacement".into()
        })
    }

    /// Explains a cycle. `chain` leads from the block that should go first to the block that should
    /// wait.
    fn true_cycle(&self, chain: &[usize]) -> String {
        let is_output = |it: &usize| self.dependencies.vertices[*it].kind == VertexKind::Output;
        let way_out = match chain.iter().any(is_output) {
            true => {
                "An output waits for all that it holds, so first give each object an output of its own, or declare the two in one module."
            }
            false => {
                "To break the chain, take what it passes on, such as a name, from a local value."
            }
        };
        format!(
            "depends_on cannot help: it would make a cycle, as {}. {way_out}",
            self.describe(chain)
        )
    }

    fn describe(&self, chain: &[usize]) -> String {
        let vertices = &self.dependencies.vertices;
        let name = |at: Option<&usize>| at.map_or("", |it| &vertices[*it].name);
        let between =
            chain.iter().skip(1).take(chain.len().saturating_sub(2)).map(|it| &vertices[*it]);
        let between: Vec<&str> =
            between.filter(|it| it.kind != VertexKind::Other).map(|it| &*it.name).collect();
        let through = if between.is_empty() { "" } else { " through " };
        let (from, to) = (name(chain.first()), name(chain.last()));
        format!("{from} depends on {to}{through}{}", between.join(", "))
    }
}

impl DependsOnSite<'_> {
    fn holder_address(&self) -> String {
        match self.module.path.is_root() {
            true => self.holder.to_string(),
            false => format!("{}.{}", self.module.path, self.holder),
        }
    }
}

impl ModuleMember<'_> {
    fn span(self, node: &ModuleNode) -> Span {
        match self {
            Self::Resource(resource) => node.module.resources[resource].span,
            Self::Call(name) => node.module.calls[name].span,
        }
    }
}

impl std::fmt::Display for ModuleMember<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Resource(resource) => resource.fmt(f),
            Self::Call(name) => write!(f, "module.{name}"),
        }
    }
}
