use std::path::Path;

use trueup_diagnostic::Diagnostics;
use trueup_workflow::cannot;
use trueup_workflow::format::{Formatted, find_files, rewrite};

use crate::commands::{Command, CommandContext, Exit, Flag, Outcome};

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

async fn run(context: &CommandContext) -> Outcome {
    let (mut found_changes, mut problems) = (false, Diagnostics::new());
    let (args, here) = (&context.args, [".".to_owned()]);
    for target in if args.operands.is_empty() { &here[..] } else { &args.operands } {
        if target == "-" {
            found_changes |= problems.keep(format_input(context)) == Some(true);
            continue;
        }
        for path in find_files(target.as_ref(), args.is_on(&RECURSIVE)) {
            let changed = path.map_err(Into::into).and_then(|path| format_file(context, &path));
            found_changes |= problems.keep(changed) == Some(true);
        }
    }
    if problems.has_errors() {
        context.ui.show_errors(problems);
        return Ok(Exit::Attention);
    }
    Ok(if found_changes && args.is_on(&CHECK) { Exit::Unformatted } else { Exit::Success })
}

/// Returns whether formatting changes the input.
fn format_input(context: &CommandContext) -> Result<bool, Diagnostics> {
    let formatted = Formatted::read("<stdin>".into(), std::io::stdin(), &context.sources)?;
    if context.args.is_on(&DIFF) {
        context.ui.write(diff(&formatted));
    } else if !context.args.is_on(&CHECK) {
        print(context, &formatted.after);
    }
    Ok(formatted.before != formatted.after)
}

/// Returns whether formatting changes the file.
fn format_file(context: &CommandContext, path: &Path) -> Result<bool, Diagnostics> {
    let CommandContext { args, ui, .. } = context;
    let formatted = Formatted::read_file(path, &context.sources)?;
    let has_changed = formatted.before != formatted.after;
    if has_changed && args.is_on(&LIST) {
        ui.line(&formatted.name);
    }
    if has_changed && args.is_on(&DIFF) {
        ui.write(diff(&formatted));
    }
    if has_changed && args.is_on(&WRITE) && !args.is_on(&CHECK) {
        rewrite(path, &formatted.after).map_err(cannot("write", &formatted.name))?;
    }
    if ![WRITE, LIST, DIFF, CHECK].iter().any(|flag| args.is_on(flag)) {
        print(context, &formatted.after);
    }
    Ok(has_changed)
}

/// OpenTofu ends its printed output with a line break, although it adds none to a file.
fn print(context: &CommandContext, text: &[u8]) {
    context.ui.write([text.strip_suffix(b"\n").unwrap_or(text), b"\n"].concat());
}

fn diff(Formatted { name, before, after }: &Formatted) -> Vec<u8> {
    let hunks = crate::diff::hunks(before, after);
    let header = format!("--- old/{name}\n+++ new/{name}\n");
    if hunks.is_empty() { hunks } else { [header.into_bytes(), hunks].concat() }
}
