//! Finding and reading test files.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use trueup_diagnostic::{Diagnostic, Diagnostics, Sources, not_special};
use trueup_hcl::decode_source;

use crate::files::{join, parse};
use crate::snapshot::read_bounded;
use crate::{TestFile, decode};

/// Each ending, and the one whose file takes its place.
const ENDINGS: [(&str, Option<&str>); 4] = [
    (".tftest.hcl", Some(".tofutest.hcl")),
    (".tftest.json", Some(".tofutest.json")),
    (".tofutest.hcl", None),
    (".tofutest.json", None),
];

/// Test files are those beside the root module's own, and those in one more directory.
#[derive(Clone)]
pub struct TestSearch {
    pub directory: String,
    /// A file with errors is left out with a warning, so that it keeps nobody from planning.
    pub skips_broken: bool,
}

impl TestSearch {
    pub const DEFAULT_DIRECTORY: &str = "tests";

    /// In order of path.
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
                Some(error) if self.skips_broken => problems.push(left_out(path, error)),
                _ => problems.extend(found),
            }
            file
        });
        files.collect()
    }
}

fn test_files(dir: &Path) -> io::Result<Vec<String>> {
    let entries = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
    let files = entries.iter().filter(|entry| !entry.path().is_dir());
    let names: BTreeSet<String> =
        files.map(|entry| entry.file_name().to_string_lossy().into()).collect();
    let counts = |name: &&String| {
        let kind = ENDINGS.iter().find_map(|(it, twin)| Some((name.strip_suffix(it)?, twin)));
        kind.is_some_and(|(stem, twin)| {
            twin.is_none_or(|it| !names.contains(&format!("{stem}{it}")))
        })
    };
    Ok(names.iter().filter(|name| !name.starts_with('.')).filter(counts).cloned().collect())
}

fn read_file(
    root: &Path,
    path: &str,
    sources: &Sources,
    problems: &mut Diagnostics,
) -> Option<TestFile> {
    let bytes = not_special(&root.join(path)).and_then(read_bounded);
    let bytes = problems.keep(bytes.map_err(|error| {
        Diagnostic::error("Failed to read file", format!("{path}: {error}."))
            .hint("Check the file and its permissions.")
    }))?;
    let source = problems.keep(decode_source(sources, path, &bytes))?;
    let body = parse(&source, path.ends_with(".json"), problems);
    Some(decode::test_file(path, &body, sources, problems))
}

fn unreadable(dir: &str, error: &io::Error) -> Option<Diagnostic> {
    let hint = "Name the folder of the test files with -test-directory.";
    match error.kind() {
        // A project may have a file of this name for other purposes.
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

fn left_out(path: &str, error: &Diagnostic) -> Diagnostic {
    let detail = format!("Nothing is installed for {path}, which has errors. {error}");
    let mut warning = Diagnostic::warning("Test file left out", detail).at(error.span);
    warning.hides_source = error.hides_source;
    warning.hint("`trueup validate` lists them all.")
}
