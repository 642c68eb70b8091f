use trueup_diagnostic::{Diagnostic, did_you_mean};
use trueup_report::{output_json, output_raw, outputs_json, outputs_text, value_text};
use trueup_workflow::Backend;

use crate::args::flags::{JSON, STATE, VARIABLES};
use crate::commands::{Arguments, Command, CommandContext, Exit, Flag, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "output",
    summary: "Show the root module's outputs, from the state.",
    details: "A sensitive output is shown if it is asked for by name, or as JSON.",
    operands: &["[NAME]"],
    flags: &[&[JSON, RAW, SHOW_SENSITIVE, STATE], VARIABLES],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

const RAW: Flag = Flag::switch("raw", "Print one string, number or bool as it is.");
const SHOW_SENSITIVE: Flag = Flag::switch("show-sensitive", "List sensitive values too.");

async fn run(context: &CommandContext) -> Outcome {
    let CommandContext { args, ui, .. } = context;
    let (name, json, raw) = (args.operands.first(), args.is_on(&JSON), args.is_on(&RAW));
    Arguments::exclusive(json && raw, "-json", "-raw")?;
    if raw && name.is_none() {
        let problem = Diagnostic::error("Output name required", "-raw prints a single output.");
        return Err(problem.hint("Write `trueup output -raw NAME`.").into());
    }
    let mut outputs = Backend::find(context)?.read(context)?.state.outputs;
    if args.is_on(&SHOW_SENSITIVE) && !json {
        outputs.values_mut().for_each(|output| output.sensitive = false);
    }
    let hint = "An output is recorded in the state by `trueup apply`.";
    match name.map(|name| (name, outputs.get(&**name))) {
        None if json => ui.line(&outputs_json(&outputs)?),
        _ if outputs.is_empty() && !json => {
            context.check(
                Diagnostic::warning("No outputs found", "The state contains no outputs.")
                    .hint(hint),
            )?;
        }
        None => ui.line(&outputs_text(&outputs)),
        Some((_, Some(output))) if json => ui.line(&output_json(&output.value)?),
        Some((name, Some(output))) if raw => ui.raw(output_raw(name, &output.value)?),
        Some((_, Some(output))) => ui.line(&value_text(&output.value)),
        Some((name, None)) => {
            let problem = Diagnostic::error(
                format!("Output {name:?} not found"),
                "The state has no such output.",
            );
            return Err(problem.hint(hint).maybe_hint(did_you_mean(name, outputs.keys())).into());
        }
    }
    Ok(Exit::Success)
}
