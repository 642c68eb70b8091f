use std::fs::{self, File};
use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_hcl::MAX_FILE_BYTES;
use trueup_os::StagedFile;

use crate::args::{Command, Flag};
use crate::context::{Context, Exit, Outcome, cannot};

pub(super) const COMMAND: Command = Command {
    name: "fmt",
    summary: "Rewrite configuration files in the standard layout.",
    details: "Each TARGET is a file or a directory, by default this one. With -, it formats the\n\
              standard input. The exit code is 2 after an error.",
    operands: &["[TARGET...]"],
    flags: &[&[CHECK, DIFF, RECURSIVE, LIST, WRITE]],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

const CHECK: Flag =
    Flag::switch("check", "Change nothing, and exit with 3 if a file would change.");
const DIFF: Flag = Flag::switch("diff", "Show the changes.");
const RECURSIVE: Flag = Flag::switch("recursive", "Go into subdirectories too.");
const LIST: Flag = Flag::opt_out("list", "Do not name the files that change.");
const WRITE: Flag = Flag::opt_out("write", "Do not rewrite files.");

const ENDINGS: [&str; 5] = [".tf", ".tofu", ".tfvars", ".tftest.hcl", ".tofutest.hcl"];

struct Formatter<'a> {
    context: &'a Context,
    found_changes: bool,
    problems: Diagnostics,
}

async fn run(context: &Context) -> Outcome {
    let mut formatter = Formatter { context, found_changes: false, problems: Diagnostics::new() };
    let (operands, here) = (&context.args.operands, [".".to_owned()]);
    for target in if operands.is_empty() { &here[..] } else { operands } {
        let result =
            if target == "-" { formatter.input() } else { formatter.target(target.as_ref()) };
        formatter.problems.keep(result);
    }
    if formatter.problems.has_errors() {
        context.ui.show_errors(formatter.problems);
        return Ok(Exit::Attention);
    }
    Ok(if formatter.found_changes && context.args.is_on(&CHECK) {
        Exit::Unformatted
    } else {
        Exit::Success
    })
}

impl Formatter<'_> {
    fn input(&mut self) -> Result<(), Diagnostics> {
        let Context { args, ui, .. } = self.context;
        let (before, after) = self.format("<stdin>", io::stdin())?;
        match (args.is_on(&CHECK), args.is_on(&DIFF)) {
            (_, true) => ui.write(diff("<stdin>", &before, &after)),
            (false, false) => self.print(&after),
            (true, false) => {}
        }
        Ok(())
    }

    fn target(&mut self, path: &Path) -> Result<(), Diagnostics> {
        if fs::metadata(path).map_err(cannot("read", path))?.is_dir() {
            return self.directory(path);
        }
        if !has_known_ending(path) {
            let detail = format!("{} is not a file that fmt knows.", path.display());
            let hint = format!("Name files that end in one of {}.", ENDINGS.join(", "));
            return Err(Diagnostic::error("Cannot format file", detail).hint(hint).into());
        }
        self.file(path)
    }

    fn directory(&mut self, dir: &Path) -> Result<(), Diagnostics> {
        let entries = fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut entries = entries.map_err(cannot("read", dir))?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            // A link to a directory is not followed, so the walk ends.
            let (path, is_dir) = (entry.path(), entry.file_type().is_ok_and(|it| it.is_dir()));
            let result = match is_dir {
                true if self.context.args.is_on(&RECURSIVE) => self.directory(&path),
                false if has_known_ending(&path) && !path.is_dir() => self.file(&path),
                _ => Ok(()),
            };
            self.problems.keep(result);
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<(), Diagnostics> {
        let Context { args, ui, .. } = self.context;
        let name = shown(path).display().to_string();
        let (before, after) =
            self.format(&name, open_regular(path).map_err(cannot("read", &name))?)?;
        let writes = args.is_on(&WRITE) && !args.is_on(&CHECK);
        if before != after {
            if args.is_on(&LIST) {
                ui.line(&name);
            }
            if args.is_on(&DIFF) {
                ui.write(diff(&name, &before, &after));
            }
            if writes {
                rewrite(path, &after).map_err(cannot("write", &name))?;
            }
        }
        if ![WRITE, LIST, DIFF, CHECK].iter().any(|flag| args.is_on(flag)) {
            self.print(&after);
        }
        Ok(())
    }

    /// OpenTofu ends what it prints with a line break, though it adds none to a file.
    fn print(&self, text: &[u8]) {
        self.context.ui.write([text.strip_suffix(b"\n").unwrap_or(text), b"\n"].concat());
    }

    fn format(&mut self, name: &str, input: impl Read) -> Result<(Vec<u8>, Vec<u8>), Diagnostics> {
        let mut before = Vec::new();
        // One byte past the limit is enough for the parser to refuse it.
        input
            .take(MAX_FILE_BYTES as u64 + 1)
            .read_to_end(&mut before)
            .map_err(cannot("read", name))?;
        let after = trueup_hcl::format(&self.context.ui.sources, name, &before)?;
        self.found_changes |= before != after;
        Ok((before, after))
    }
}

fn has_known_ending(path: &Path) -> bool {
    ENDINGS.iter().any(|ending| path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()))
}

/// Opening a named pipe would wait for ever.
fn open_regular(path: &Path) -> io::Result<File> {
    match fs::metadata(path)?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("It is not a regular file")),
    }
}

/// Relative to the working directory if it lies inside it.
fn shown(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let parts = path.strip_prefix(here).unwrap_or(path).components();
    parts.filter(|part| *part != Component::CurDir).collect()
}

/// Replaces the file in one step, so that a full disk cannot leave it empty. Where a new file
/// could not stand in for the old one, it is written in place.
fn rewrite(path: &Path, content: &[u8]) -> io::Result<()> {
    match StagedFile::like(path) {
        Ok(draft) if draft.keeps_owner_and_links() => draft.fill(content)?.commit(),
        Err(error) if !matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem) => Err(error),
        _ => fs::write(path, content),
    }
}

fn diff(name: &str, before: &[u8], after: &[u8]) -> Vec<u8> {
    let hunks = super::diff::hunks(before, after);
    let header = format!("--- old/{name}\n+++ new/{name}\n");
    if hunks.is_empty() { hunks } else { [header.into_bytes(), hunks].concat() }
}
