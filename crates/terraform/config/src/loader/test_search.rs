//! Finding and reading test files, and the mock data files that they name.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, not_special};
use trueup_hcl::{Body, decode_source};

use crate::files::{Extensions, FileKind, join, parse, read_bounded};
use crate::{TestFile, decode};

/// Each test file extension, with the extension of the file that takes precedence over it.
const EXTENSIONS: Extensions = [
    (".tftest.hcl", Some(".tofutest.hcl")),
    (".tftest.json", Some(".tofutest.json")),
    (".tofutest.hcl", None),
    (".tofutest.json", None),
];

const MOCK_EXTENSIONS: [&str; 2] = [".tfmock.hcl", ".tfmock.json"];

/// Where to look for test files: in the root module's directory, and in `directory`.
#[derive(Clone)]
pub struct TestSearch {
    pub directory: String,
    /// Whether to skip a file that has errors with a warning, so that a broken test does not stop
    /// anyone from planning.
    pub skips_broken: bool,
}

impl TestSearch {
    pub const DEFAULT_DIRECTORY: &str = "tests";

    /// Reads and decodes all test files, in order of path.
    pub(crate) fn read(
        &self,
        root: &Path,
        sources: &Sources,
        problems: &mut Diagnostics,
    ) -> Vec<TestFile> {
        let mut paths = BTreeSet::new();
        for dir in [join(".", &self.directory), ".".into()] {
            match test_files(&root.join(&dir)) {
                Ok(names) => paths.extend(names.iter().map(|name| join(&dir, name))),
                Err(error) => problems.extend(unreadable(&dir, &error)),
            }
        }
        let files = paths.iter().filter_map(|path| {
            let mut found = Diagnostics::new();
            let file = read_file(root, path, sources, &mut found).filter(|_| !found.has_errors());
            match found.iter().find(|it| it.is_error()) {
                Some(error) if self.skips_broken => problems.push(skipped_warning(path, error)),
                _ => problems.extend(found),
            }
            file
        });
        files.collect()
    }
}

fn file_names(dir: &Path) -> io::Result<BTreeSet<String>> {
    let entries = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
    let files = entries.iter().filter(|entry| !entry.path().is_dir());
    Ok(files.map(|entry| entry.file_name().to_string_lossy().into()).collect())
}

fn test_files(dir: &Path) -> io::Result<Vec<String>> {
    let names = file_names(dir)?;
    let is_used = |name: &&String| {
        let kind = FileKind::of(name, &EXTENSIONS);
        kind.is_some_and(|kind| kind.hidden_by.is_none_or(|other| !names.contains(&other)))
    };
    Ok(names.iter().filter(is_used).cloned().collect())
}

fn read_file(
    root: &Path,
    path: &str,
    sources: &Sources,
    problems: &mut Diagnostics,
) -> Option<TestFile> {
    let body = read_body(root, path, sources, problems)?;
    let read_mocks = |dir: &str| read_mock_files(root, dir, sources);
    Some(decode::test_file(path, &body, &read_mocks, sources, problems))
}

fn read_mock_files(root: &Path, dir: &str, sources: &Sources) -> Result<Vec<Body>, Diagnostics> {
    let names = file_names(&root.join(dir)).map_err(|error| {
        Diagnostic::error("Failed to read mock data directory", format!("{dir}: {error}."))
            .hint("Name a folder of .tfmock.hcl files, by its path from the root module.")
    })?;
    let is_used = |name: &&String| {
        !name.starts_with('.') && MOCK_EXTENSIONS.iter().any(|it| name.ends_with(it))
    };
    let mut problems = Diagnostics::new();
    let paths = names.iter().filter(is_used).map(|name| join(dir, name));
    let bodies = paths.filter_map(|path| read_body(root, &path, sources, &mut problems)).collect();
    if problems.has_errors() { Err(problems) } else { Ok(bodies) }
}

fn read_body(
    root: &Path,
    path: &str,
    sources: &Sources,
    problems: &mut Diagnostics,
) -> Option<Body> {
    let bytes = not_special(&root.join(path)).and_then(read_bounded);
    let bytes = problems.keep(bytes.map_err(|error| {
        Diagnostic::error("Failed to read file", format!("{path}: {error}."))
            .hint("Check the file and its permissions.")
    }))?;
    let source = problems.keep(decode_source(sources, path, &bytes))?;
    Some(parse(&source, path.ends_with(".json"), problems))
}

fn unreadable(dir: &str, error: &io::Error) -> Option<Diagnostic> {
    let hint = "Name the folder of the test files with -test-directory.";
    match error.kind() {
        // The default directory need not exist, and a project may have a file of that name for
        // another purpose.
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            if dir == TestSearch::DEFAULT_DIRECTORY =>
        {
            None
        }
        io::ErrorKind::NotFound => {
            let detail = format!("There is no folder {dir}.");
            Some(Diagnostic::warning("Test directory does not exist", detail).hint(hint))
        }
        _ => {
            let detail = format!("{dir}: {error}.");
            Some(Diagnostic::error("Failed to read test directory", detail).hint(hint))
        }
    }
}

fn skipped_warning(path: &str, error: &Diagnostic) -> Diagnostic {
    let detail = format!("Nothing is installed for {path}, which has errors. {error}");
    let mut warning = Diagnostic::warning("Test file left out", detail).at(error.span);
    warning.hides_source = error.hides_source;
    warning.hint("`trueup validate` lists them all.")
}
