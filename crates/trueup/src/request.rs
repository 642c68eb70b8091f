//! Reading addresses, state files and what to plan from flags and operands.

use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use trueup_diagnostic::{Diagnostic, Diagnostics, Span};
use trueup_model::plan::Plan;
use trueup_model::{AddressError, InstanceAddress, Mode, Target};
use trueup_store::Access;
use trueup_workflow::{RunRequest, Scope, Workflow, cannot};

use crate::args::{Arguments, Flag, flags};
use crate::context::CommandContext;

/// Plans without showing the plan, for the commands that print a report about it.
pub(crate) async fn plan_from_flags(
    context: &CommandContext,
    mode: Option<Mode>,
) -> Result<(Plan, Diagnostics), Diagnostics> {
    let request = request(context, mode)?;
    Ok(Workflow::open(context, &request, Access::Plan).await?.plan_and_finish(&request).await)
}

/// Reads what to plan from the flags. `mode` is set by commands that always plan in one mode.
pub(crate) fn request(
    context: &CommandContext,
    mode: Option<Mode>,
) -> Result<RunRequest, Diagnostics> {
    let args = &context.args;
    let (destroy, refresh_only) = (args.is_on(&flags::DESTROY), args.is_on(&flags::REFRESH_ONLY));
    let (refresh, replace) =
        (args.is_on(&flags::REFRESH), addresses(args.values(&flags::REPLACE))?);
    Arguments::exclusive(destroy && refresh_only, "-destroy", "-refresh-only")?;
    Arguments::exclusive(refresh_only && !refresh, "-refresh-only", "-refresh=false")?;
    if (destroy || refresh_only) && !replace.is_empty() {
        let detail = "-replace cannot be used with -destroy or -refresh-only.";
        let problem = Diagnostic::error("Unsupported plan mode", detail);
        return Err(problem.hint("Leave one out.").into());
    }
    if let Some(address) = replace.iter().find(|it: &&InstanceAddress| !it.is_managed()) {
        return Err(flags::REPLACE.invalid(format!("{address} is not a managed resource")).into());
    }
    let repair: Vec<InstanceAddress> = addresses(args.values(&flags::REPAIR))?;
    Arguments::exclusive(destroy && !repair.is_empty(), "-destroy", "-repair")?;
    Arguments::exclusive(refresh_only && !repair.is_empty(), "-refresh-only", "-repair")?;
    let scope = scope(context)?;
    let invokes = scope.invoke.is_some();
    Arguments::exclusive(invokes && destroy, "-invoke", "-destroy")?;
    Arguments::exclusive(invokes && !replace.is_empty(), "-invoke", "-replace")?;
    Arguments::exclusive(invokes && !repair.is_empty(), "-invoke", "-repair")?;
    let changes_nothing = (refresh_only || invokes).then_some(Mode::RefreshOnly);
    let mode = mode.or(destroy.then_some(Mode::Destroy)).or(changes_nothing).unwrap_or_default();
    Ok(RunRequest { mode, refresh, replace, repair, scope })
}

fn invoked_action(args: &Arguments) -> Result<Option<Target>, Diagnostics> {
    let problem = match &addresses::<Target>(args.values(&flags::INVOKE))?[..] {
        [] => return Ok(None),
        [action] if action.is_action() => return Ok(Some(action.clone())),
        [other] => flags::INVOKE
            .invalid(format!("{other} is not an action"))
            .hint("Write its address as action.TYPE.NAME."),
        _ => flags::INVOKE
            .invalid("Only one action can be invoked at a time")
            .hint("Run the command once for each."),
    };
    Err(problem.into())
}

fn scope(context: &CommandContext) -> Result<Scope, Diagnostics> {
    let targets = named(context, &flags::TARGET, &flags::TARGET_FILE)?;
    let excludes = named(context, &flags::EXCLUDE, &flags::EXCLUDE_FILE)?;
    // An empty file is an error, so that a script that found nothing to target does not plan
    // everything.
    if let Some(path) = context.args.value(&flags::TARGET_FILE).filter(|_| targets.is_empty()) {
        let problem = flags::TARGET_FILE.invalid(format!("{path} holds no address"));
        return Err(problem.hint("To plan everything, leave the flag out.").into());
    }
    Arguments::exclusive(!targets.is_empty() && !excludes.is_empty(), "-target", "-exclude")?;
    for (flag, named) in [(&flags::TARGET, &targets), (&flags::EXCLUDE, &excludes)] {
        if let Some(action) = named.iter().find(|it| it.is_action()) {
            let problem = flag.invalid(format!("{action} is an action"));
            return Err(problem.hint("Name a resource that triggers it, or use -invoke.").into());
        }
    }
    let invoke = invoked_action(&context.args)?;
    Arguments::exclusive(invoke.is_some() && !excludes.is_empty(), "-invoke", "-exclude")?;
    Ok(Scope { targets, excludes, invoke, ..Scope::default() })
}

pub(crate) fn addresses<T: FromStr<Err = AddressError>>(
    texts: impl IntoIterator<Item: AsRef<str>>,
) -> Result<Vec<T>, Diagnostics> {
    let mut problems = Diagnostics::new();
    let parsed =
        texts.into_iter().filter_map(|text| problems.keep(address(text.as_ref()))).collect();
    if problems.is_empty() { Ok(parsed) } else { Err(problems) }
}

pub(crate) fn address<T: FromStr<Err = AddressError>>(text: &str) -> Result<T, Diagnostic> {
    let hint =
        "Quote a key so that the shell keeps its quotes: 'module.app.aws_sqs_queue.q[\"a\"]'.";
    text.parse().map_err(|why| Diagnostic::error("Invalid address", format!("{why}.")).hint(hint))
}

fn named(
    context: &CommandContext,
    flag: &Flag,
    file_flag: &Flag,
) -> Result<Vec<Target>, Diagnostics> {
    let mut targets = addresses(context.args.values(flag))?;
    for path in context.args.values(file_flag) {
        targets.extend(listed_in(context, path)?);
    }
    Ok(targets)
}

fn listed_in(context: &CommandContext, path: &str) -> Result<Vec<Target>, Diagnostics> {
    let bytes = std::fs::read(path).map_err(cannot("read", path))?;
    let file = trueup_hcl::decode_source(&context.sources, path, &bytes)?;
    let (mut targets, mut problems) = (Vec::new(), Diagnostics::new());
    let mut start = 0;
    for line in file.text.split(['\r', '\n']) {
        let span = Span::new(file.id, start, start + line.len());
        start += line.len() + 1;
        let text = line.trim_start_matches('\u{feff}').trim();
        if !text.is_empty() && !text.starts_with('#') {
            let placed = |it: Diagnostic| it.at(span).hint("Write one address on each line.");
            targets.extend(problems.keep(address::<Target>(text).map_err(placed)));
        }
    }
    if problems.is_empty() { Ok(targets) } else { Err(problems) }
}

/// Reads a state file, or the standard input for `-`. Also returns a name for it to use in errors.
pub(crate) fn read_state_file(path: &str) -> Result<(&Path, Vec<u8>), Diagnostic> {
    let mut bytes = Vec::new();
    let (name, read) = match path {
        "-" => ("the standard input", std::io::stdin().read_to_end(&mut bytes).map(drop)),
        _ => (path, std::fs::read(path).map(|read| bytes = read)),
    };
    read.map_err(cannot("read", name)).map(|()| (Path::new(name), bytes))
}
