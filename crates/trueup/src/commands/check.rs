use std::path::Path;

use trueup_audit::{Audit, FixKind, Patch, Severity, path_from};
use trueup_diagnostic::{Diagnostic, Diagnostics, counted};
use trueup_report::printable;
use trueup_workflow::analysis::{audit_configuration, load_rulebook};

use crate::args::flags::{JSON, VAR, VAR_FILE, WARNINGS};
use crate::commands::{Arguments, Command, CommandContext, Exit, Flag, Outcome, Takes};
use crate::diff;

pub(super) const COMMAND: Command = Command {
    name: "check",
    summary: "Find races and other hazards, with no credentials or state.",
    details: "It audits a root or a reusable module once `init` has run. A variable that is not given\n\
              is unknown, whatever its default. The exit code is 2 if a warning or an error is found.",
    operands: &[],
    flags: &[&[FIX, DIFF, JSON, SARIF, FAIL_ON, PULUMI_EXPORT, VAR, VAR_FILE], WARNINGS],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

const FIX: Flag = Flag::switch("fix", "Write the missing depends_on into the files.");
const DIFF: Flag = Flag::switch("diff", "Show what -fix would write, and write nothing.");
const SARIF: Flag = Flag::switch("sarif", "Print SARIF, for code scanning.");
const FAIL_ON: Flag = Flag::new(
    "fail-on",
    Takes::Choice(&["error", "warning", "note", "never"]),
    "The lowest severity that gives exit code 2. The default is warning.",
);
const PULUMI_EXPORT: Flag =
    Flag::new("pulumi-export", Takes::Path, "Audit the order of this Pulumi stack export.");

async fn run(context: &CommandContext) -> Outcome {
    let CommandContext { args, ui, .. } = context;
    refuse_conflicts(args)?;
    let rules = load_rulebook(context)?;
    let mut audit = match args.value(&PULUMI_EXPORT) {
        Some(file) => trueup_audit::audit_export(file.as_ref(), &rules)?,
        None => audit_configuration(context, &rules).await.map_err(without_backend)?,
    };
    let (previews, writes) = (args.is_on(&DIFF), args.is_on(&FIX) && !args.is_on(&DIFF));
    let patches = if previews || writes { audit.patches(&ui.sources)? } else { Vec::new() };
    if writes && !patches.is_empty() {
        trueup_audit::write_all(&patches)?;
        // Audit again, because the fixes have moved the remaining findings to other lines.
        context.take_warnings();
        audit = audit_configuration(context, &rules).await?;
    }
    audit.warnings.extend(context.take_warnings());
    if args.is_on(&JSON) {
        ui.line(&printable(&audit.json(&patches, &ui.sources)));
    } else if args.is_on(&SARIF) {
        ui.line(&printable(&audit.sarif(&rules, &base(context))));
    } else {
        show(context, &audit, &patches)?;
    }
    let least = args.value(&FAIL_ON).unwrap_or(Severity::Warning.name());
    let least = [Severity::Note, Severity::Warning, Severity::Error]
        .into_iter()
        .find(|it| it.name() == least);
    let fails = least.is_some_and(|least| audit.unsuppressed().any(|it| it.severity >= least));
    Ok(if fails { Exit::Attention } else { Exit::Success })
}

fn refuse_conflicts(args: &Arguments) -> Result<(), Diagnostic> {
    let is_given = |flag: &Flag| match flag.takes {
        Takes::Path | Takes::Text(_) => args.value(flag).is_some(),
        _ => args.is_on(flag),
    };
    let with_export = [FIX, DIFF, VAR, VAR_FILE].map(|flag| (PULUMI_EXPORT, flag));
    for (first, second) in [(JSON, SARIF), (DIFF, JSON), (DIFF, SARIF)].iter().chain(&with_export) {
        let [a, b] = [first, second].map(|flag| format!("-{}", flag.name));
        Arguments::exclusive(is_given(first) && is_given(second), &a, &b)?;
    }
    Ok(())
}

/// Makes hints recommend `init -backend=false`. A plain `init` would need the backend's
/// credentials, which an audit does not.
fn without_backend(problems: Diagnostics) -> Diagnostics {
    let reworded = problems.into_iter().map(|mut problem| {
        let reword = |hint: String| hint.replace("`trueup init`", "`trueup init -backend=false`");
        problem.hint = problem.hint.take().map(reword);
        problem
    });
    reworded.collect()
}

fn show(context: &CommandContext, audit: &Audit, patches: &[Patch]) -> Result<(), Diagnostics> {
    let (ui, previews) = (&context.ui, context.args.is_on(&DIFF));
    // The `patch` program does not accept absolute paths.
    let base = Some(base(context)).filter(|it| it.is_relative()).unwrap_or_default();
    for patch in patches.iter().filter(|_| previews) {
        ui.raw(diff::header(&path_from(&base, &patch.file).to_string_lossy()));
        ui.raw(diff::hunks(&patch.before, &patch.after));
    }
    context.check(audit.warnings.clone())?;
    let is_crowded = !audit.warnings.is_empty() || previews && !patches.is_empty();
    context.show_warnings();
    let findings = audit.text(|it| !previews || it.fix_kind != FixKind::Automatic);
    ui.write(printable(&format!("{}{findings}", if is_crowded { "\n" } else { "" })));
    for Patch { file, blocks, .. } in patches.iter().filter(|_| !previews) {
        let blocks = counted(*blocks, "block");
        ui.line(&printable(&format!("Fixed {file}: added to the depends_on of {blocks}.")));
    }
    ui.line(&ui.bold(&audit.summary()));
    Ok(())
}

/// The root module's path from the directory where the command was started, before `-chdir`. Code
/// scanning and `patch` need paths relative to that directory.
fn base(context: &CommandContext) -> std::path::PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    here.strip_prefix(&context.options.launch_dir).map_or(here.clone(), Path::to_path_buf)
}
