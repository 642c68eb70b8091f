//! Decides which engines could load a test file, and explains why one of them could not.

use std::collections::HashMap;

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources};
use trueup_hcl::{Body, Content};

use super::Decoder;
use super::provider::name_of;
use super::test_doubles::ReadMockFiles;
use crate::source::Source;
use crate::{Module, Package, TestDialect, TestFile};

/// The arguments and blocks that only Terraform's test files have.
const TERRAFORM_ONLY: [&str; 6] =
    ["override_during", "parallel", "source", "state_key", "test", "variable"];

/// The arguments and blocks that no release of either engine accepts.
const EXPERIMENTAL: [&str; 2] = ["backend", "skip_cleanup"];

/// Decodes a test file in each dialect that its name allows. If it is valid in none, reports the
/// errors of the dialect that it seems to be written in.
pub(crate) fn test_file(
    path: &str,
    body: &Body,
    read_mock_files: ReadMockFiles,
    sources: &Sources,
    problems: &mut Diagnostics,
) -> TestFile {
    let decode = |dialect| {
        let mut found = Diagnostics::new();
        let mut decoder = Decoder::new(Module::default(), sources, &mut found);
        let file = decoder.test_file(path, body, dialect, read_mock_files);
        (file, found)
    };
    let errors = |found: &Diagnostics| found.iter().filter(|it| it.is_error()).count();
    let is_for_opentofu = path.ends_with(".tofutest.hcl") || path.ends_with(".tofutest.json");
    let (mut file, mut found) = decode(TestDialect::OpenTofu);
    if !is_for_opentofu {
        let terraform = decode(TestDialect::Terraform);
        let uses_addition = found.iter().any(|problem| {
            unsupported_name(problem, &TERRAFORM_ONLY, sources).is_some()
                && !terraform.1.iter().any(|it| it.span == problem.span)
        });
        if uses_addition || errors(&terraform.1) < errors(&found) {
            (file, found) = terraform;
        } else if !terraform.1.has_errors() {
            file.dialects.push(TestDialect::Terraform);
        }
    }
    problems.extend(found.into_iter().map(|problem| {
        let hint = dialect_hint(&problem, is_for_opentofu, sources);
        problem.maybe_hint(hint)
    }));
    file
}

fn dialect_hint(problem: &Diagnostic, is_for_opentofu: bool, sources: &Sources) -> Option<String> {
    if let Some(name) = unsupported_name(problem, &EXPERIMENTAL, sources) {
        return Some(format!(
            "trueup does not support {name}, which only experimental builds of Terraform have. Remove it."
        ));
    }
    let name = unsupported_name(problem, &TERRAFORM_ONLY, sources).filter(|_| is_for_opentofu)?;
    Some(format!(
        "Only Terraform's test files have {name}. Remove it, or rename this file to end in .tftest.hcl."
    ))
}

/// If the problem is an unsupported argument or block with one of these names, returns that name.
fn unsupported_name<'a>(
    problem: &Diagnostic,
    names: &[&'a str],
    sources: &Sources,
) -> Option<&'a str> {
    let span = problem.span.filter(|_| problem.summary.starts_with("Unsupported "))?;
    let file = sources.get(span.file)?;
    names.iter().copied().find(|name| *name == file.slice(span).trim_matches('"'))
}

impl Decoder<'_> {
    /// Reports what OpenTofu accepts in a test file and Terraform does not.
    pub(super) fn check_for_terraform(&mut self, content: &Content, file: &TestFile) {
        let mut seen = HashMap::new();
        for block in &content.blocks {
            let (what, name) = match block.kind.as_str() {
                "run" => ("run block", block.labels[0].text.to_string()),
                "variable" => ("variable block", block.labels[0].text.to_string()),
                "provider" | "mock_provider" => ("provider block", name_of(block).to_string()),
                _ => continue,
            };
            if let Some(first) = seen.insert((what, name.clone()), block.header) {
                self.duplicate(what, &name, first, block.header);
            }
        }
        for (name, expr) in &file.variables {
            if let Some(declared) = file.declared.get(name) {
                self.duplicate("variable block", name, declared.span, expr.span());
            }
        }
        let of_providers = file.providers.values().flat_map(|it| {
            let for_each = it.for_each.as_ref().map(|expr| ("for_each in a provider", expr.span()));
            for_each
                .into_iter()
                .chain(it.version.as_ref().map(|_| ("a provider's version", it.span)))
        });
        let modules = file.runs.iter().filter_map(|run| run.module.as_ref());
        let of_modules = modules.filter_map(|module| match Source::parse(&module.source.0)? {
            Source::Remote(it) if !matches!(it.package, Package::Registry { .. }) => {
                Some(("a module that is neither local nor in a registry", module.source.1))
            }
            _ => None,
        });
        for (what, span) in of_providers.chain(of_modules) {
            let detail = format!(
                "Only OpenTofu's test files allow {what}, but this file also uses what only Terraform's have."
            );
            self.error(span, "Test file mixes two dialects", detail, "Split it into two files.");
        }
    }
}
