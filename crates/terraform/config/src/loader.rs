//! Follows module calls from the root, reading each directory once.

mod test_trees;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span};
use trueup_functions::{Context, Phase};
use trueup_hcl::Expr;
use trueup_model::ModulePath;
use trueup_value::Str;

use crate::fetching::{Fetcher, Fetching};
use crate::files::{join, parse_directory};
use crate::source::{Package, Remote, Source};
use crate::static_scope::{StaticScope, Surroundings};
use crate::{
    Backend, Config, Module, ModuleCall, ModuleId, ModuleNode, RootValues, Snapshot, decode,
    verify, versions,
};

/// How deep module calls may nest.
pub const MAX_MODULE_DEPTH: usize = 64;
/// How many module calls a tree may hold. Their instances are not counted.
pub const MAX_MODULE_CALLS: usize = 100_000;

/// Loads in two steps, because module sources may depend on the root module's variables.
pub struct Loader {
    snapshot: Snapshot,
    sources: Sources,
    fetching: Option<Fetching>,
    test_search: Option<crate::TestSearch>,
    /// By directory. `None` for one whose errors have been reported.
    modules: HashMap<String, Option<Arc<Module>>>,
}

impl Loader {
    pub fn new(snapshot: Snapshot, sources: &Sources) -> Self {
        let (fetching, test_search, modules) = Default::default();
        Self { snapshot, sources: sources.clone(), fetching, test_search, modules }
    }

    /// Installs the remote modules that are missing or stale as it meets them, or all with `upgrade`.
    pub fn fetch_with(&mut self, fetcher: Box<dyn Fetcher>, upgrade: bool) {
        self.fetching = Some(Fetching::new(fetcher, upgrade));
    }

    /// The root module alone, or `None` if it has errors. Its problems are reported only once.
    pub fn root(&mut self, problems: &mut Diagnostics) -> Option<Arc<Module>> {
        self.module(".", None, problems)
    }

    /// The whole tree, or `None` if it has errors. Only variables that are used need a value.
    pub fn load(
        &mut self,
        values: &RootValues,
        workspace: &str,
        problems: &mut Diagnostics,
    ) -> Option<Config> {
        let module = self.root(problems)?;
        let (tests, module) = self.read_tests(module, problems)?;
        let surroundings = self.surroundings(values, workspace);
        let scope = StaticScope::root(&module, &surroundings);
        let mut walk =
            Walk { loader: self, nodes: Vec::new(), problems: Diagnostics::new(), is_whole: true };
        let backend = module.backend.as_ref().map(|block| block.evaluate(&scope));
        let root = walk.add(
            None,
            ModulePath::default(),
            Callee { source: Str::default(), version: None, module: module.clone() },
        );
        walk.visit(root, &scope);
        let Walk { nodes, problems: mut found, is_whole, .. } = walk;
        let config = is_whole.then(|| verify::tree(nodes, backend, &mut found));
        let config = config.filter(|_| !found.has_errors());
        problems.extend(found.deduplicated());
        self.attach_tests(config?, tests, &surroundings, problems)
    }

    /// The root module's backend, for which no other module need be installed.
    pub fn backend(&self, root: &Module, values: &RootValues, workspace: &str) -> Option<Backend> {
        let surroundings = self.surroundings(values, workspace);
        Some(root.backend.as_ref()?.evaluate(&StaticScope::root(root, &surroundings)))
    }

    fn surroundings<'a>(&self, values: &'a RootValues, workspace: &'a str) -> Surroundings<'a> {
        let base_dir = self.snapshot.base_dir();
        Surroundings {
            values,
            workspace,
            cwd: std::path::absolute(&base_dir).unwrap_or_default().to_string_lossy().into(),
            functions: Context::new(base_dir, self.sources.clone(), Phase::Plan),
            depth: Default::default(),
        }
    }

    /// All that has been read.
    pub fn into_snapshot(self) -> Snapshot {
        self.snapshot
    }

    /// The directory of the module at `path`, which is called from the directory `from`.
    fn locate(
        &mut self,
        path: &ModulePath,
        from: &str,
        (source, span): (&str, Span),
        version: Option<(&str, Span)>,
    ) -> Result<String, Diagnostic> {
        let source = Source::parse(source).ok_or_else(|| {
            let detail = "This is neither a local path nor the address of a remote module.";
            Diagnostic::error("Invalid module source address", detail)
                .at(span)
                .hint("Start a local path with \"./\" or \"../\".")
        })?;
        let wanted = match (version, &source) {
            (None, _) => None,
            (
                Some((text, span)),
                Source::Remote(Remote { package: Package::Registry { .. }, .. }),
            ) => Some(versions::lenient(text).map_err(|it| it.at(span))?),
            (Some((_, span)), _) => {
                let detail = "Only a module from a registry has versions.";
                let problem = Diagnostic::error("Invalid registry module source address", detail);
                return Err(problem.at(span).hint("Remove the version argument."));
            }
        };
        let dir = match (source, &mut self.fetching) {
            (Source::Local(relative), fetching) => {
                let dir = join(from, &relative);
                let checked =
                    fetching.as_ref().map_or(Ok(()), |it| it.check_enclosed(path, from, &dir));
                checked.map(|()| self.snapshot.resolve(&dir))
            }
            (Source::Remote(remote), None) => {
                self.snapshot.installed()?.directory(path, &remote, wanted.as_ref())
            }
            // The address may hold a password.
            (Source::Remote(remote), Some(fetching)) => fetching
                .install(&mut self.snapshot, path, &remote, wanted.as_ref())
                .map_err(Diagnostic::hiding_source),
        };
        dir.map_err(|it| it.at(span))
    }

    fn module(
        &mut self,
        dir: &str,
        call: Option<Span>,
        problems: &mut Diagnostics,
    ) -> Option<Arc<Module>> {
        if let Some(known) = self.modules.get(dir) {
            return known.clone();
        }
        let mut found = Diagnostics::new();
        let directory = found.keep(self.snapshot.directory(dir).map_err(|reason| {
            Diagnostic::error("Unreadable module directory", format!("Cannot read {reason}."))
                .at(call)
                .hint("Check the path. A module's source starts from the directory that calls it.")
        }));
        let files = directory.map(|it| parse_directory(dir, it, &self.sources, &mut found));
        let module = files.map(|files| decode::module(dir, &files, &self.sources, &mut found));
        let module = module.filter(|_| !found.has_errors()).map(Arc::new);
        problems.extend(found);
        self.modules.insert(dir.into(), module.clone());
        module
    }
}

struct Walk<'a> {
    loader: &'a mut Loader,
    nodes: Vec<ModuleNode>,
    problems: Diagnostics,
    /// Every call so far has led to a module.
    is_whole: bool,
}

/// What a call leads to.
struct Callee {
    source: Str,
    version: Option<Str>,
    module: Arc<Module>,
}

/// A limit was passed, so that going on could take very long.
struct Abandoned;

impl Walk<'_> {
    fn add(&mut self, parent: Option<ModuleId>, path: ModulePath, callee: Callee) -> ModuleId {
        let Callee { source, version, module } = callee;
        let (id, children) = (ModuleId(self.nodes.len()), BTreeMap::new());
        self.nodes.push(ModuleNode { id, path, parent, source, version, module, children });
        id
    }

    fn visit(&mut self, id: ModuleId, scope: &StaticScope) -> Option<Abandoned> {
        for for_each in scope.module.providers.values().filter_map(|it| it.for_each.as_ref()) {
            self.problems.keep(scope.check_static(for_each));
        }
        for call in scope.module.calls.values() {
            let path = self.nodes[id.0].path.child(call.name.clone());
            if let Some(problem) = self.past_limit(&path) {
                self.problems.push(problem.at(call.span));
                self.is_whole = false;
                return Some(Abandoned);
            }
            let Some(callee) = self.callee(&path, call, scope) else {
                self.is_whole = false;
                continue;
            };
            let module = callee.module.clone();
            verify::arguments(call, &module, &mut self.problems);
            let child = self.add(Some(id), path, callee);
            self.nodes[id.0].children.insert(call.name.clone(), child);
            if let Some(abandoned) = self.visit(child, &scope.child(call, &module)) {
                return Some(abandoned);
            }
        }
        None
    }

    fn past_limit(&self, path: &ModulePath) -> Option<Diagnostic> {
        let detail = if path.0.len() > MAX_MODULE_DEPTH {
            format!("Module calls are nested more than {MAX_MODULE_DEPTH} deep.")
        } else if self.nodes.len() > MAX_MODULE_CALLS {
            format!("The configuration has more than {MAX_MODULE_CALLS} module calls.")
        } else {
            return None;
        };
        Some(Diagnostic::error("Too many modules", detail).hint("Split the configuration."))
    }

    fn callee(
        &mut self,
        path: &ModulePath,
        call: &ModuleCall,
        scope: &StaticScope,
    ) -> Option<Callee> {
        let span = call.source.span();
        let source = self.settle(scope, &call.source, &format!("The source of {path}"))?;
        let source = source.unwrap_or_default();
        let version = match &call.version {
            Some(expr) => self.settle(scope, expr, &format!("The version of {path}"))?,
            None => None,
        };
        let written = version.as_deref().zip(call.version.as_ref().map(Expr::span));
        let dir = self.loader.locate(path, &scope.module.dir, (&source, span), written);
        let dir = self.problems.keep(dir)?;
        if scope.outwards().any(|outer| *outer.module.dir == dir) {
            let detail = format!("{path} calls {dir}, which it is already inside of.");
            let problem = Diagnostic::error("Module calls itself", detail).at(span);
            self.problems.push(problem.hint("Point source at another directory."));
            return None;
        }
        let module = self.loader.module(&dir, Some(span), &mut self.problems)?;
        Some(Callee { source, version, module })
    }

    /// Evaluates a static argument once for a snapshot. The inner `None` is for null.
    fn settle(&mut self, scope: &StaticScope, expr: &Expr, what: &str) -> Option<Option<Str>> {
        let settled = &mut self.loader.snapshot.settled;
        if let Some(text) = settled.get(what) {
            return Some(Some(text.clone()));
        }
        let text = self.problems.keep(scope.text(expr, what))?;
        if let Some(text) =
            text.clone().filter(|_| !expr.functions().is_empty() || !expr.variables().is_empty())
        {
            settled.insert(what.into(), text);
        }
        Some(text)
    }
}
