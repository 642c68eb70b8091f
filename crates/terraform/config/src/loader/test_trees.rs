//! Loads test files, and the modules that their runs name.

use std::collections::HashMap;
use std::sync::Arc;

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{Constraints, ModulePath};

use super::{Callee, Loader};
use crate::static_scope::{StaticInputs, StaticScope};
use crate::test_overrides::with_test_aliases;
use crate::{Config, Module, Requirement, TestFile, TestRun, TestSearch, verify};

impl Loader {
    /// Makes [`Loader::load`] also read the test files, and add the providers that they need to the
    /// requirements.
    pub fn include_tests(&mut self, search: TestSearch) {
        self.test_search = Some(search);
    }

    /// Reads the test files. Returns them with the root module, adjusted to accept the provider
    /// aliases that the tests supply.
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
        let root = with_test_aliases(root, supplied);
        let is_valid = !found.has_errors();
        problems.extend(found);
        is_valid.then_some((files, root))
    }

    pub(super) fn attach_tests(
        &mut self,
        mut config: Config,
        mut files: Vec<TestFile>,
        inputs: &StaticInputs,
        problems: &mut Diagnostics,
    ) -> Option<Config> {
        let (root, mut found, mut is_complete) =
            (config.root().module.clone(), Diagnostics::new(), true);
        for file in &mut files {
            for at in 0..file.runs.len() {
                let tree = self.test_tree(file, &file.runs[at], inputs, &mut found);
                if let Some(module) = &mut file.runs[at].module {
                    is_complete &= tree.is_some();
                    module.tree = tree.map(Arc::new);
                }
            }
            found.extend(mismatched_providers(file, &root));
            let of_blocks = file.providers.values().map(|block| {
                let constraints = block.version.clone().unwrap_or_default();
                let source = root.provider_source(&block.name.local_name);
                (
                    source,
                    Requirement {
                        constraints,
                        span: block.span,
                        uses_store: false,
                        names_host: false,
                    },
                )
            });
            let trees = file.runs.iter().filter_map(TestRun::tree);
            for (source, more) in of_blocks.chain(trees.flat_map(|it| it.requirements.clone())) {
                let first = Requirement { constraints: Constraints::default(), ..more };
                let requirement = config.requirements.entry(source).or_insert(first);
                requirement.uses_store |= more.uses_store;
                requirement.constraints.merge(&more.constraints);
            }
        }
        config.tests = files;
        let is_valid = is_complete && !found.has_errors();
        problems.extend(found.deduplicated());
        is_valid.then_some(config)
    }

    fn test_tree(
        &mut self,
        file: &TestFile,
        run: &TestRun,
        inputs: &StaticInputs,
        problems: &mut Diagnostics,
    ) -> Option<Config> {
        let (call, path) = (run.module.as_ref()?, file.install_path(run));
        let (source, span) = call.source.clone();
        let version = call.version.as_ref().map(|(text, span)| (&**text, *span));
        let dir = problems.keep(self.locate(&path, ".", (&source, span), version))?;
        let module =
            with_test_aliases(self.module(&dir, Some(span), problems)?, file.supplied(run));
        let version = version.map(|(text, _)| text.into());
        let root = Callee { source, version, module: module.clone() };
        let scope = StaticScope::root(&module, inputs);
        let mut nodes = self.walk(path.clone(), root, &scope, problems)?;
        // The module is installed under a path like a called module, but runs as a root, so remove
        // that prefix.
        for node in &mut nodes {
            node.path = ModulePath(node.path.0[path.0.len()..].into());
        }
        Some(verify::tree(nodes, None, problems))
    }
}

/// Checks that each `provider` block of a test file is used as the same provider by all the modules
/// that receive it.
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
