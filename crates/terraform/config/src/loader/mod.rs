//! Follows module calls from the root, reading each directory once.

mod test_search;
mod test_trees;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, Span};
use trueup_hcl::Expr;
use trueup_model::ModulePath;
use trueup_value::Str;

use crate::files::{join, parse_directory};
use crate::installer::{Fetcher, Installer};
use crate::source::{Package, Source};
use crate::static_scope::{StaticInputs, StaticScope};
use crate::{
    Backend, Config, Module, ModuleCall, ModuleId, ModuleNode, RootValues, Snapshot, decode,
    verify, versions,
};
pub use test_search::TestSearch;

/// How deep module calls may nest.
pub const MAX_MODULE_DEPTH: usize = 64;
/// How many module calls a tree may hold. Their instances are not counted.
pub const MAX_MODULE_CALLS: usize = 100_000;

/// Loads a configuration in two steps: [`Loader::root`], and then [`Loader::load`]. Module sources
/// may depend on the root module's variables, whose values are gathered in between.
pub struct Loader {
    snapshot: Snapshot,
    sources: Sources,
    installer: Option<Installer>,
    test_search: Option<TestSearch>,
    /// The decoded modules, by directory. `None` marks one whose errors have already been reported.
    modules: HashMap<String, Option<Arc<Module>>>,
}

impl Loader {
    pub fn new(snapshot: Snapshot, sources: &Sources) -> Self {
        let (installer, test_search, modules) = Default::default();
        Self { snapshot, sources: sources.clone(), installer, test_search, modules }
    }

    /// Makes the loader install remote modules that are missing or out of date. With `upgrade`, it
    /// reinstalls all of them.
    pub fn fetch_with(&mut self, fetcher: Box<dyn Fetcher>, upgrade: bool) {
        self.installer = Some(Installer::new(fetcher, upgrade));
    }

    /// Loads only the root module. Returns `None` if it has errors, which are reported on the first
    /// call only.
    pub fn root(&mut self, problems: &mut Diagnostics) -> Option<Arc<Module>> {
        self.module(".", None, problems)
    }

    /// Loads the whole tree, or returns `None` if it has errors. A variable needs a value only if
    /// loading uses it.
    pub fn load(
        &mut self,
        values: &RootValues,
        workspace: &str,
        problems: &mut Diagnostics,
    ) -> Option<Config> {
        let module = self.root(problems)?;
        let (tests, module) = self.read_tests(module, problems)?;
        let inputs = self.inputs(values, workspace);
        let scope = StaticScope::root(&module, &inputs);
        let backend = module.backend.as_ref().map(|block| block.evaluate(&scope));
        let root = Callee { source: Str::default(), version: None, module: module.clone() };
        let mut found = Diagnostics::new();
        let nodes = self.walk(ModulePath::default(), root, &scope, &mut found);
        let config = nodes.map(|nodes| verify::tree(nodes, backend, &mut found));
        let config = config.filter(|_| !found.has_errors());
        problems.extend(found.deduplicated());
        self.attach_tests(config?, tests, &inputs, problems)
    }

    /// Evaluates the root module's backend. This works before any other module is installed.
    pub fn backend(&self, root: &Module, values: &RootValues, workspace: &str) -> Option<Backend> {
        let inputs = self.inputs(values, workspace);
        Some(root.backend.as_ref()?.evaluate(&StaticScope::root(root, &inputs)))
    }

    fn inputs<'a>(&self, values: &'a RootValues, workspace: &'a str) -> StaticInputs<'a> {
        StaticInputs::new(values, workspace, &self.snapshot.base_dir(), &self.sources)
    }

    /// Loads all the modules below `root`. Returns `None` if any of them could not be loaded.
    fn walk(
        &mut self,
        path: ModulePath,
        root: Callee,
        scope: &StaticScope,
        problems: &mut Diagnostics,
    ) -> Option<Vec<ModuleNode>> {
        let mut walk = Walk { loader: self, nodes: Vec::new(), problems, is_complete: true };
        let root = walk.add(None, path, root);
        walk.visit(root, scope);
        walk.is_complete.then_some(walk.nodes)
    }

    /// Returns the snapshot, which now holds everything that was read.
    pub fn into_snapshot(self) -> Snapshot {
        self.snapshot
    }

    /// Finds the directory of the module at `path`, installing it if needed. `from` is the
    /// directory of the calling module.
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
            (Some((text, span)), Source::Remote(remote))
                if matches!(remote.package, Package::Registry { .. }) =>
            {
                Some(versions::lenient(text).map_err(|it| it.at(span))?)
            }
            (Some((_, span)), _) => {
                let detail = "Only a module from a registry has versions.";
                let problem = Diagnostic::error("Invalid registry module source address", detail);
                return Err(problem.at(span).hint("Remove the version argument."));
            }
        };
        let dir = match (source, &mut self.installer) {
            (Source::Local(relative), installer) => {
                let dir = join(from, &relative);
                let checked =
                    installer.as_ref().map_or(Ok(()), |it| it.check_enclosed(path, from, &dir));
                checked.map(|()| self.snapshot.resolve(&dir))
            }
            (Source::Remote(remote), None) => {
                self.snapshot.installed()?.directory(path, &remote, wanted.as_ref())
            }
            // Hide the source line, because the address may contain a password.
            (Source::Remote(remote), Some(installer)) => installer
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
    problems: &'a mut Diagnostics,
    /// Whether every call so far was loaded successfully.
    is_complete: bool,
}

/// A called module, with the evaluated `source` and `version` of its call.
struct Callee {
    source: Str,
    version: Option<Str>,
    module: Arc<Module>,
}

/// Stops the walk when the tree exceeds a size limit, since continuing could take very long.
struct LimitExceeded;

impl Walk<'_> {
    fn add(&mut self, parent: Option<ModuleId>, path: ModulePath, callee: Callee) -> ModuleId {
        let Callee { source, version, module } = callee;
        let (id, children) = (ModuleId(self.nodes.len()), BTreeMap::new());
        self.nodes.push(ModuleNode { id, path, parent, source, version, module, children });
        id
    }

    fn visit(&mut self, id: ModuleId, scope: &StaticScope) -> Option<LimitExceeded> {
        for for_each in scope.module.providers.values().filter_map(|it| it.for_each.as_ref()) {
            self.problems.keep(scope.check_static(for_each));
        }
        for call in scope.module.calls.values() {
            let path = self.nodes[id.0].path.child(call.name.clone());
            if let Some(problem) = self.limit_error(&path) {
                self.problems.push(problem.at(call.span));
                self.is_complete = false;
                return Some(LimitExceeded);
            }
            let Some(callee) = self.callee(&path, call, scope) else {
                self.is_complete = false;
                continue;
            };
            let module = callee.module.clone();
            verify::arguments(call, &module, self.problems);
            self.problems.extend(scope.check_const_arguments(call, &module));
            let child = self.add(Some(id), path, callee);
            self.nodes[id.0].children.insert(call.name.clone(), child);
            if let Some(exceeded) = self.visit(child, &scope.child(call, &module)) {
                return Some(exceeded);
            }
        }
        None
    }

    fn limit_error(&self, path: &ModulePath) -> Option<Diagnostic> {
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
        let source = self.static_argument(scope, &call.source, &format!("The source of {path}"))?;
        let source = source.unwrap_or_default();
        let version = match &call.version {
            Some(expr) => self.static_argument(scope, expr, &format!("The version of {path}"))?,
            None => None,
        };
        let written = version.as_deref().zip(call.version.as_ref().map(Expr::span));
        let dir = self.loader.locate(path, &scope.module.dir, (&source, span), written);
        let dir = self.problems.keep(dir)?;
        if scope.ancestors().any(|outer| *outer.module.dir == dir) {
            let detail = format!("{path} calls {dir}, which it is already inside of.");
            let problem = Diagnostic::error("Module calls itself", detail).at(span);
            self.problems.push(problem.hint("Point source at another directory."));
            return None;
        }
        let module = self.loader.module(&dir, Some(span), self.problems)?;
        Some(Callee { source, version, module })
    }

    /// Evaluates the `source` or `version` of a call. A computed result is stored in the snapshot,
    /// so that a saved plan loads the same modules later. The outer `None` means an error, and the
    /// inner one null.
    fn static_argument(
        &mut self,
        scope: &StaticScope,
        expr: &Expr,
        what: &str,
    ) -> Option<Option<Str>> {
        let recorded = &mut self.loader.snapshot.static_results;
        if let Some(text) = recorded.get(what) {
            return Some(Some(text.clone()));
        }
        let text = self.problems.keep(scope.text(expr, what))?;
        if let Some(text) =
            text.clone().filter(|_| !expr.functions().is_empty() || !expr.variables().is_empty())
        {
            recorded.insert(what.into(), text);
        }
        Some(text)
    }
}
