//! Turns the process's arguments into a command to run, or into help to print.
//!
//! Each command is described once, as a [`Command`]. Parsing, help, the man page and shell
//! completions are all made from that description.

mod help;
pub(crate) mod manual;
mod newer;
mod parse;
mod words;

use futures_util::future::LocalBoxFuture;
use trueup_diagnostic::{Diagnostic, did_you_mean};

use crate::args::{Arguments, Flag, flags};
use crate::context::{CommandContext, Exit, Outcome};

pub(crate) struct Command {
    /// One word or two, such as `state list`.
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    /// The help text that follows the summary.
    pub(crate) details: &'static str,
    /// The operands' names, as in `[ADDRESS...]`. Brackets mark an optional operand, and dots one
    /// that may be repeated.
    pub(crate) operands: &'static [&'static str],
    pub(crate) flags: &'static [&'static [Flag]],
    /// Flags that this command has in OpenTofu and not in trueup. The error for one names it.
    pub(crate) unsupported: &'static [&'static str],
    pub(crate) run: fn(&CommandContext) -> LocalBoxFuture<'_, Outcome>,
}

impl Command {
    pub(crate) fn flags(&self) -> impl Iterator<Item = &'static Flag> + use<> {
        self.flags.iter().copied().flatten().chain([&flags::NO_COLOR])
    }
}

pub(crate) enum Invocation {
    Run(&'static Command, Arguments),
    Help(String, Exit),
}

/// Other names for commands, each with the command's own name.
const ALIASES: &[(&str, &str)] = &[
    ("preview", "plan"),
    ("state ls", "state list"),
    ("state move", "state mv"),
    ("state remove", "state rm"),
    ("up", "apply"),
];

/// Commands that OpenTofu or Terraform has and trueup does not. The error for one names it.
const UNSUPPORTED: &[&str] = &["env", "login", "logout", "metadata", "modules"];

pub(crate) fn read(commands: &[&'static Command]) -> Result<Invocation, Diagnostic> {
    let parse::Global { flags: mut given, mut wants_help, mut words } =
        parse::global(words::of_process()?)?;
    if words.first().is_some_and(|word| word == "help") {
        wants_help = true;
        words.remove(0);
    }
    wants_help |= words.iter().take_while(|word| *word != "--").any(|word| parse::is_help(word));
    let Some((command, length)) = find(commands, &words)? else {
        let exit = match (wants_help, words.is_empty()) {
            (true, _) => Exit::Success,
            (false, true) => Exit::NoCommand,
            (false, false) => Exit::Failure,
        };
        let group = words.first().map_or("", String::as_str);
        return Ok(Invocation::Help(help::overview(commands, group), exit));
    };
    if wants_help {
        return Ok(Invocation::Help(help::page(command), Exit::Success));
    }
    let extra = words::of_environment(command.name)?;
    let mut arguments = parse::arguments(command, &extra, &words[length..])?;
    given.append(&mut arguments.given);
    Ok(Invocation::Run(command, Arguments { given, ..arguments }))
}

/// Finds the command that the first words name, and says how many words that took. Returns `None`
/// if there are no words, or they name only a group of commands, such as `state`.
fn find(
    commands: &[&'static Command],
    words: &[String],
) -> Result<Option<(&'static Command, usize)>, Diagnostic> {
    let named = words.iter().take(2).take_while(|word| !word.starts_with('-')).count();
    for length in (1..=named).rev() {
        let typed = words[..length].join(" ");
        let name = ALIASES.iter().find(|(alias, _)| *alias == typed).map_or(&*typed, |it| it.1);
        if let Some(command) = commands.iter().find(|command| command.name == name) {
            return Ok(Some((command, length)));
        }
        if let Some(problem) = newer::command(name) {
            return Err(problem);
        }
        if UNSUPPORTED.contains(&name) {
            return Err(parse::unsupported(format!("the command {name:?}")));
        }
    }
    let Some(first) = words.first() else { return Ok(None) };
    let is_group = commands.iter().any(|command| command.name.starts_with(&format!("{first} ")));
    if is_group && named == 1 {
        return Ok(None);
    }
    let typed = words[..if is_group { named } else { 1 }].join(" ");
    let names = commands.iter().map(|command| command.name);
    let grouped = names.clone().filter(|name| name.ends_with(&format!(" {typed}")));
    let grouped: Vec<_> = grouped.map(|name| format!("{name:?}")).collect();
    let guess = match grouped.is_empty() {
        true => did_you_mean(&typed, names),
        false => Some(format!("Did you mean {}?", grouped.join(" or "))),
    };
    let group = if is_group { format!("{first} ") } else { String::new() };
    Err(Diagnostic::error("Unknown command", format!("trueup has no command named {typed:?}."))
        .hint(format!("Run `trueup {group}-help` to see the commands."))
        .maybe_hint(guess))
}
