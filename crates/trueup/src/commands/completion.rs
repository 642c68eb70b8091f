//! Scripts that let a shell complete commands and flags, made from their definitions.

use std::collections::{BTreeMap, BTreeSet};

use trueup_diagnostic::Diagnostic;

use crate::args::{Flag, Takes, flags};
use crate::command_line::Command;
use crate::context::{CommandContext, Exit, Outcome};

pub(super) const COMMAND: Command = Command {
    name: "completion",
    summary: "Print a script that completes commands and flags in a shell.",
    details: "SHELL is bash, zsh or fish. In ~/.bashrc, write: source <(trueup completion bash)",
    operands: &["SHELL"],
    flags: &[],
    unsupported: &[],
    run: |context| Box::pin(run(context)),
};

async fn run(context: &CommandContext) -> Outcome {
    let (template, case): (_, fn(&str, &str) -> String) = match &*context.args.operands[0] {
        "bash" => (include_str!("completion/bash"), posix_case),
        "zsh" => (include_str!("completion/zsh"), posix_case),
        "fish" => (include_str!("completion/fish"), fish_case),
        other => {
            let problem = Diagnostic::unsupported(format!("completions for the shell {other:?}"));
            return Err(problem.hint("Name bash, zsh or fish.").into());
        }
    };
    let cases =
        followers().into_iter().map(|(at, words)| case(at, &Vec::from_iter(words).join(" ")));
    context.ui.write(template.replace("@CASES@\n", &cases.collect::<String>()));
    Ok(Exit::Success)
}

/// What may follow each command, each group of commands, and the program's own name.
fn followers() -> BTreeMap<&'static str, BTreeSet<String>> {
    let global = spellings(&flags::CHDIR).into_iter().chain(["-help".into(), "-version".into()]);
    let mut all = BTreeMap::from([("", global.collect::<BTreeSet<_>>())]);
    for command in super::ALL {
        let own = command.flags().flat_map(spellings).chain(["-help".into()]);
        all.entry(command.name).or_default().extend(own);
        let (first, second) = command.name.split_once(' ').unzip();
        all.entry("").or_default().insert(first.unwrap_or(command.name).into());
        all.entry(first.unwrap_or_default()).or_default().extend(second.map(Into::into));
    }
    all
}

fn spellings(Flag { name, takes, .. }: &Flag) -> Vec<String> {
    match takes {
        Takes::Switch { default: false } => vec![format!("-{name}")],
        Takes::Switch { default: true } => vec![format!("-{name}=false")],
        Takes::Text(_) | Takes::Path => vec![format!("-{name}=")],
        Takes::Choice(choices) => choices.iter().map(|it| format!("-{name}={it}")).collect(),
    }
}

fn posix_case(at: &str, words: &str) -> String {
    format!("    '{at}') echo '{words}' ;;\n")
}

fn fish_case(at: &str, words: &str) -> String {
    format!("        case '{at}'\n            printf '%s\\n' {words}\n")
}
