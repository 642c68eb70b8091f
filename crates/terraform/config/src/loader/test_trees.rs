//! Loads test files, and the modules that their runs name.

use std::collections::HashMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{Constraints, ModulePath};

use super::{Callee, Loader, Walk};
use crate::static_scope::{StaticScope, Surroundings};
use crate::testing::expecting_providers;
use crate::{Config, Module, Requirement, TestFile, TestRun, TestSearch, verify};

impl Loader {
    /// Has [`Loader::load`] read the test files too, and require what they need.
    pub fn include_tests(&mut self, search: TestSearch) {
        self.test_search = Some(search);
    }

    /// The test files, and the root module as they need it.
    pub(super) fn read_tests(
        &self,
        root: Arc<Module>,
        problems: &mut Diagnostics,
    ) -> Option<(Vec<TestFile>, Arc<Module>)> {
        let Some(search) = &self.test_search else { return Some((Vec::new(), root)) };
        let mut found = Diagnostics::new();
        let files = search.read(&self.snapshot.base_dir(), &self.sources, &mut found);
        let supplied = files.iter().flat_map(|file| {
            file.runs.iter().filter(|run| run.module.is_none()).flat_map(|run| file.supplied(run))
        });
        let root = expecting_providers(root, supplied);
        let is_sound = !found.has_errors();
        problems.extend(found);
        is_sound.then_some((files, root))
    }

    pub(super) fn attach_tests(
        &mut self,
        mut config: Config,
        mut files: Vec<TestFile>,
        surroundings: &Surroundings,
        problems: &mut Diagnostics,
    ) -> Option<Config> {
        let (root, mut found, mut is_whole) =
            (config.root().module.clone(), Diagnostics::new(), true);
        for file in &mut files {
            for at in 0..file.runs.len() {
                let tree = self.test_tree(file, &file.runs[at], surroundings, &mut found);
                if let Some(module) = &mut file.runs[at].module {
                    is_whole &= tree.is_some();
                    module.tree = tree.map(Arc::new);
                }
            }
            found.extend(mismatched_providers(file, &root));
            let of_blocks = file.providers.values().map(|block| {
                let constraints = block.version.clone().unwrap_or_default();
                let source = root.provider_source(&block.name.local_name);
                (source, Requirement { constraints, span: block.span })
            });
            let trees = file.runs.iter().filter_map(TestRun::tree);
            for (source, more) in of_blocks.chain(trees.flat_map(|it| it.requirements.clone())) {
                let first = Requirement { constraints: Constraints::default(), span: more.span };
                config
                    .requirements
                    .entry(source)
                    .or_insert(first)
                    .constraints
                    .merge(&more.constraints);
            }
        }
        config.tests = files;
        let is_sound = is_whole && !found.has_errors();
        problems.extend(found.deduplicated());
        is_sound.then_some(config)
    }

    fn test_tree(
        &mut self,
        file: &TestFile,
        run: &TestRun,
        surroundings: &Surroundings,
        problems: &mut Diagnostics,
    ) -> Option<Config> {
        let (call, path) = (run.module.as_ref()?, file.install_path(run));
        let (source, span) = call.source.clone();
        let version = call.version.as_ref().map(|(text, span)| (&**text, *span));
        let dir = problems.keep(self.locate(&path, ".", (&source, span), version))?;
        let module =
            expecting_providers(self.module(&dir, Some(span), problems)?, file.supplied(run));
        let mut walk =
            Walk { loader: self, nodes: Vec::new(), problems: Diagnostics::new(), is_whole: true };
        let version = version.map(|(text, _)| text.into());
        let root = walk.add(None, path.clone(), Callee { source, version, module: module.clone() });
        walk.visit(root, &StaticScope::root(&module, surroundings));
        let Walk { mut nodes, problems: found, is_whole, .. } = walk;
        problems.extend(found);
        // It is installed like a called module, but runs as a root.
        for node in &mut nodes {
            node.path = ModulePath(node.path.0[path.0.len()..].into());
        }
        is_whole.then(|| verify::tree(nodes, None, problems))
    }
}

/// A `provider` block holds the settings of one provider, whichever module it is given to.
fn mismatched_providers(file: &TestFile, root: &Module) -> Vec<Diagnostic> {
    let (mut first_uses, mut problems) = (HashMap::new(), Vec::new());
    for run in file.runs.iter().filter(|run| run.module.is_none() || run.tree().is_some()) {
        let module = run.tree().map_or(root, |tree| &tree.root().module);
        let passed =
            run.providers.iter().filter(|it| file.providers.contains_key(&it.in_parent.name));
        let passed = passed.map(|it| (&it.in_parent.name, &it.in_child.name, it.in_parent.span));
        let by_name = file.providers.values().filter(|block| {
            let is_declared = module.required_providers.contains_key(&block.name.local_name)
                || module.providers.contains_key(&block.name);
            is_declared && run.providers.is_empty()
        });
        for (name, in_module, span) in passed.chain(by_name.map(|it| (&it.name, &it.name, it.span)))
        {
            let source = module.provider_source(&in_module.local_name);
            let first = first_uses.entry(&name.local_name).or_insert_with(|| source.clone());
            if *first != source {
                let (first, source, run) = (first.short(), source.short(), &run.name);
                let detail = format!("{name} is {first}, but the run {run:?} uses it as {source}.");
                let hint =
                    "Give each provider a block with a name of its own, and pass it in providers.";
                problems
                    .push(Diagnostic::error("Provider type mismatch", detail).at(span).hint(hint));
            }
        }
    }
    problems
}
