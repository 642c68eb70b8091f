//! From words to a command and its flags. A flag takes one dash or two.

use trueup_diagnostic::{Diagnostic, did_you_mean};

use super::{Arguments, Command, Flag, Invocation, Takes, boolean, flags, help, words};
use crate::commands::{ALIASES, UNSUPPORTED};
use crate::context::Exit;

type Commands = &'static [&'static Command];

pub(crate) fn read(commands: Commands) -> Result<Invocation, Diagnostic> {
    let mut words = words::of_process()?.into_iter().peekable();
    let (mut given, mut wants_help, mut wants_version) = (Vec::new(), false, false);
    while let Some(word) = words.next_if(|word| word.starts_with('-') || word == "help") {
        match split_flag(&word).unwrap_or((&word, None)) {
            ("h" | "help", None) => wants_help = true,
            ("v" | "version", None) => wants_version = true,
            ("chdir", dir) => given.push(accept(&flags::CHDIR, dir, &mut words)?),
            ("no-color", value) => given.push(accept(&flags::NO_COLOR, value, &mut words)?),
            ("json", None) if wants_version => given.push((flags::JSON.name, "true".into())),
            (name, _) => {
                let detail = format!("-{name} cannot go before the command.");
                return Err(bad_flags(detail).hint("Write the command first: trueup plan -out=p."));
            }
        }
    }
    let words: Vec<String> = if wants_version { vec!["version".into()] } else { words.collect() };
    let is_help = |word: &String| matches!(split_flag(word), Some(("h" | "help", None)));
    wants_help |= words.iter().take_while(|word| *word != "--").any(is_help);
    let Some((command, length)) = find(commands, &words)? else {
        let exit = if wants_help { Exit::Success } else { Exit::NoCommand };
        let exit = if words.is_empty() || wants_help { exit } else { Exit::Failure };
        let group = words.first().map_or("", String::as_str);
        return Ok(Invocation::Help(help::overview(commands, group), exit));
    };
    if wants_help {
        return Ok(Invocation::Help(help::page(command), Exit::Success));
    }
    let own = words.into_iter().skip(length).map(|word| (word, None));
    let mut arguments = Arguments { command, operands: Vec::new(), given };
    arguments.parse(words::of_environment(command.name)?.into_iter().chain(own))?;
    arguments.count_operands()?;
    Ok(Invocation::Run(arguments))
}

/// The command that the first words name, and how many they are. `None` if they name only a group.
fn find(
    commands: Commands,
    words: &[String],
) -> Result<Option<(&'static Command, usize)>, Diagnostic> {
    let named = words.iter().take(2).take_while(|word| !word.starts_with('-')).count();
    for length in (1..=named).rev() {
        let typed = words[..length].join(" ");
        let name = ALIASES.iter().find(|(alias, _)| *alias == typed).map_or(&*typed, |it| it.1);
        if let Some(command) = commands.iter().find(|command| command.name == name) {
            return Ok(Some((command, length)));
        }
        if UNSUPPORTED.contains(&name) {
            return Err(unsupported(format!("the command {name:?}")));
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

impl Arguments {
    fn parse(
        &mut self,
        mut words: impl Iterator<Item = (String, Option<String>)>,
    ) -> Result<(), Diagnostic> {
        while let Some((word, variable)) = words.next() {
            let mut rest = words.by_ref().map(|(word, _)| word);
            if word == "--" {
                self.operands.extend(rest);
                break;
            }
            self.take(word, &mut rest).map_err(|mut problem| {
                problem.detail.extend(variable.map(|name| format!(" It comes from {name}.")));
                problem
            })?;
        }
        Ok(())
    }

    fn take(
        &mut self,
        word: String,
        rest: &mut impl Iterator<Item = String>,
    ) -> Result<(), Diagnostic> {
        let command = self.command;
        // The id to import may start with a dash.
        let is_awaited = (1..self.required_operands()).contains(&self.operands.len());
        let Some((name, value)) = split_flag(&word) else {
            self.operands.push(word);
            return Ok(());
        };
        match command.flags().find(|flag| flag.name == name) {
            Some(flag) => self.given.push(accept(flag, value, rest)?),
            None if is_awaited => self.operands.push(word),
            None if !command.unsupported.contains(&name) => return Err(unknown(command, name)),
            None if value.and_then(boolean) == Some(false) => {}
            None => return Err(unsupported(format!("-{name} on `{}`", command.name))),
        }
        Ok(())
    }

    fn required_operands(&self) -> usize {
        self.command.operands.iter().filter(|name| !name.starts_with('[')).count()
    }

    fn count_operands(&self) -> Result<(), Diagnostic> {
        let names = self.command.operands;
        let repeats = names.iter().any(|name| name.contains("..."));
        // An extra word is not quoted, since it may be the rest of a secret that lost its quotes.
        let (summary, hint) = match self.operands.len() {
            count if count < self.required_operands() => ("Missing argument", None),
            count if count > names.len() && !repeats => (
                "Too many command line arguments",
                Some("To work in another directory, put -chdir=DIR before the command."),
            ),
            _ => return Ok(()),
        };
        Err(Diagnostic::error(summary, help::usage(self.command)).maybe_hint(hint.map(Into::into)))
    }
}

fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let text = word.strip_prefix("--").or(word.strip_prefix('-')).filter(|it| !it.is_empty())?;
    Some(text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value))))
}

fn accept(
    flag: &Flag,
    attached: Option<&str>,
    rest: &mut impl Iterator<Item = String>,
) -> Result<(&'static str, String), Diagnostic> {
    let value = match (attached, flag.takes) {
        (Some(value), _) => value.to_owned(),
        (None, Takes::Switch { .. }) => "true".into(),
        (None, _) => rest.next().ok_or_else(|| {
            bad_flags(format!("-{} needs a value.", flag.name))
                .hint(format!("Write {}.", help::spelling(flag)))
        })?,
    };
    let expected = match flag.takes {
        Takes::Switch { .. } if boolean(&value).is_none() => "true or false".into(),
        Takes::Choice(choices) if !choices.contains(&&*value) => choices.join(" or "),
        _ => return Ok((flag.name, value)),
    };
    Err(flag.invalid(format!("It must be {expected}, not {value:?}")))
}

fn bad_flags(detail: String) -> Diagnostic {
    Diagnostic::error("Failed to parse command-line flags", detail)
}

fn unknown(command: &Command, name: &str) -> Diagnostic {
    let spellings = command.flags().map(|flag| format!("-{}", flag.name));
    let misplaced = (name == flags::CHDIR.name).then(|| "Put it before the command.".into());
    bad_flags(format!("`{}` has no flag -{name}.", command.name))
        .hint(format!("Run `trueup {} -help` to see its flags.", command.name))
        .maybe_hint(misplaced.or_else(|| did_you_mean(&format!("-{name}"), spellings)))
}

fn unsupported(what: String) -> Diagnostic {
    Diagnostic::unsupported(what).hint("OpenTofu and Terraform can do that on the same state.")
}
