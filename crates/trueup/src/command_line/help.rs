//! The text that `-help` prints. clap's own help is not used, since it spells flags with two dashes.

use super::Command;
use crate::args::{Flag, Takes, flags};

const FIRST_STEPS: &str = "\
trueup runs Terraform and OpenTofu configurations, and Pulumi programs.
Start with `init`. After it, `check` and `plan` change nothing.

";
/// The width to which paragraphs are wrapped, not counting their indentation.
const WIDTH: usize = 78;

/// The commands whose names start with the word `group`, or all of them if it is empty.
pub(super) fn overview(commands: &[&Command], group: &str) -> String {
    let listed = commands.iter().filter(|command| command.name.starts_with(group));
    let commands = table(listed.map(|command| (command.name.into(), command.summary)));
    let options = table(global_options());
    let start = if group.is_empty() { FIRST_STEPS } else { "" };
    format!(
        "Usage: trueup [global options] COMMAND [options]\n\n\
         {start}Commands:\n{commands}\nGlobal options:\n{options}"
    )
}

pub(super) fn global_options() -> [(String, &'static str); 3] {
    [
        (spelling(&flags::CHDIR), flags::CHDIR.help),
        ("-help".into(), "Show this help, or that of a command."),
        ("-version".into(), "Run the version command."),
    ]
}

pub(super) fn page(command: &Command) -> String {
    let about = format!("{}\n\n{}", command.summary, command.details);
    let about: Vec<_> = about.trim_end().split("\n\n").map(paragraph).collect();
    let options = table(command.flags().map(|flag| (spelling(flag), flag.help)));
    format!("{}\n\n{}\n\nOptions:\n{options}", usage(command), about.join("\n\n"))
}

pub(super) fn usage(command: &Command) -> String {
    let (name, operands) = (command.name, command.operands.join(" "));
    format!("Usage: trueup [global options] {name} [options] {operands}").trim_end().into()
}

pub(super) fn spelling(Flag { name, takes, .. }: &Flag) -> String {
    match takes {
        Takes::Switch { default: false } => format!("-{name}"),
        Takes::Switch { default: true } => format!("-{name}=false"),
        Takes::Text(word) if word.contains('=') => format!("-{name} {word}"),
        Takes::Text(word) => format!("-{name}={word}"),
        Takes::Path => format!("-{name}=PATH"),
        Takes::Choice(choices) => format!("-{name}={}", choices.join("|")),
    }
}

/// Indents and wraps a paragraph. A paragraph with indented lines is an example, and is not wrapped.
fn paragraph(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    if text.lines().any(|line| line.starts_with(' ')) {
        lines.extend(text.lines().map(Into::into));
    } else {
        for word in text.split_whitespace() {
            match lines.last_mut().filter(|line| line.len() + 1 + word.len() <= WIDTH) {
                Some(line) => line.extend([" ", word]),
                None => lines.push(word.into()),
            }
        }
    }
    format!("  {}", lines.join("\n  "))
}

fn table<'a>(rows: impl IntoIterator<Item = (String, &'a str)>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = rows.iter().map(|(term, _)| term.len()).max().unwrap_or(0);
    rows.iter().map(|(term, meaning)| format!("  {term:width$}  {meaning}\n")).collect()
}
