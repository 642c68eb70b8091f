//! Parses flags and operands with clap, after turning OpenTofu's `-flag` into `--flag`.
//!
//! clap's errors are worded again, because they spell flags with two dashes and quote a stray word,
//! which may be part of a secret that lost its quotes.

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches};
use trueup_diagnostic::{Diagnostic, did_you_mean};

use super::{Command, help, newer, words};
use crate::args::{Arguments, FALSE, Flag, TRUE, Takes, boolean, flags};

/// What comes before the command's name.
pub(super) struct Global {
    pub(super) flags: Vec<(&'static str, String)>,
    pub(super) wants_help: bool,
    /// The command's name and everything after it.
    pub(super) words: Vec<String>,
}

pub(super) fn global(mut words: Vec<String>) -> Result<Global, Diagnostic> {
    let flags = [flags::CHDIR, flags::NO_COLOR, flags::JSON];
    let switch = |name, short| Arg::new(name).long(name).alias(short).action(ArgAction::Count);
    let parser = parser(&flags).args([switch("help", "h"), switch("version", "v")]);
    let parser = parser.arg(Arg::new("words").num_args(1..).trailing_var_arg(true));
    let misplaced = |name: &str| {
        bad_flags(format!("-{name} cannot go before the command."))
            .hint("Write the command first: trueup plan -out=p.")
    };
    add_dashes(&mut words, &flags, |operands| operands > 0, true);
    let matches = parser.try_get_matches_from(words).map_err(|error| {
        bad_value(&error, &flags).unwrap_or_else(|| misplaced(&flag_in(&error).unwrap_or_default()))
    })?;
    let words = match matches.get_count("version") {
        0 if matches.contains_id(flags::JSON.name) => return Err(misplaced(flags::JSON.name)),
        0 => values(&matches, "words").collect(),
        _ => vec!["version".into()],
    };
    Ok(Global { flags: given(&matches, &flags), wants_help: matches.get_count("help") > 0, words })
}

/// Parses what follows a command's name. The `extra` words go first, so the command line wins.
pub(super) fn arguments(
    command: &Command,
    extra: &[words::Variable],
    own: &[String],
) -> Result<Arguments, Diagnostic> {
    let flags: Vec<_> = command.flags().copied().collect();
    let mut words: Vec<_> = extra.iter().flat_map(|it| &it.words).chain(own).cloned().collect();
    // Switching off a feature that trueup lacks asks for nothing.
    words.retain(|word| {
        !matches!(split_flag(word), Some((name, Some(value)))
            if command.unsupported.contains(&name) && boolean(value) == Some(false))
    });
    let required = command.operands.iter().filter(|name| !name.starts_with('[')).count();
    add_dashes(&mut words, &flags, |operands| (1..required).contains(&operands), false);
    let parser = parser(&flags).args(command.operands.iter().enumerate().map(operand));
    let matches = parser.try_get_matches_from(words).map_err(|error| {
        let mut problem = bad_value(&error, &flags).unwrap_or_else(|| misuse(&error, command));
        let name = flag_in(&error);
        let names_it =
            |word: &String| split_flag(word).is_some_and(|it| Some(it.0) == name.as_deref());
        let source = extra.iter().find(|variable| variable.words.iter().any(names_it));
        problem.detail.extend(source.map(|variable| format!(" It comes from {}.", variable.name)));
        problem
    })?;
    let operands = command.operands.iter().flat_map(|name| values(&matches, name)).collect();
    Ok(Arguments { command: command.name, given: given(&matches, &flags), flags, operands })
}

pub(super) fn is_help(word: &str) -> bool {
    matches!(split_flag(word), Some(("h" | "help", None)))
}

pub(super) fn unsupported(what: String) -> Diagnostic {
    Diagnostic::unsupported(what).hint("OpenTofu and Terraform can do that on the same state.")
}

/// Gives each flag two dashes. A flag's value is left as it is, and so is an unknown flag wherever
/// `may_be_operand` holds for the number of operands before it.
fn add_dashes(
    words: &mut [String],
    flags: &[Flag],
    may_be_operand: impl Fn(usize) -> bool,
    stops_at_operand: bool,
) {
    let (mut words, mut operands) = (words.iter_mut().take_while(|word| *word != "--"), 0);
    while let Some(word) = words.next().filter(|_| !stops_at_operand || operands == 0) {
        let (name, value) = split_flag(word).unzip();
        let flag = flags.iter().find(|flag| Some(flag.name) == name);
        if name.is_none() || (flag.is_none() && may_be_operand(operands)) {
            operands += 1;
            continue;
        }
        if value == Some(None) && flag.is_some_and(|it| !matches!(it.takes, Takes::Switch { .. })) {
            words.next();
        }
        if !word.starts_with("--") {
            word.insert(0, '-');
        }
    }
}

fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let text = word.strip_prefix("--").or(word.strip_prefix('-')).filter(|it| !it.is_empty())?;
    Some(text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value))))
}

fn parser(flags: &[Flag]) -> clap::Command {
    let option = |flag: &Flag| {
        let option = Arg::new(flag.name).long(flag.name).action(ArgAction::Append);
        match flag.takes {
            Takes::Switch { .. } => option
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true")
                .value_parser([TRUE, FALSE].concat()),
            Takes::Choice(choices) => option.value_parser(choices.to_vec()),
            Takes::Text(_) | Takes::Path => option.allow_hyphen_values(true),
        }
    };
    let parser = clap::Command::new("trueup").no_binary_name(true).disable_help_flag(true);
    parser.args(flags.iter().map(option))
}

/// A required operand after the first may start with a dash, as the id of an object to import can.
fn operand((index, name): (usize, &&'static str)) -> Arg {
    let is_required = !name.starts_with('[');
    let action = if name.contains("...") { ArgAction::Append } else { ArgAction::Set };
    Arg::new(name)
        .action(action)
        .required(is_required)
        .allow_hyphen_values(is_required && index > 0)
}

fn values<'a>(matches: &'a ArgMatches, id: &str) -> impl Iterator<Item = String> + use<'a> {
    matches.get_many::<String>(id).into_iter().flatten().cloned()
}

/// Each flag with its value, in the order given. A later `-var` overrides an earlier `-var-file`.
fn given(matches: &ArgMatches, flags: &[Flag]) -> Vec<(&'static str, String)> {
    let mut all = std::collections::BTreeMap::new();
    for Flag { name, .. } in flags {
        let indices = matches.indices_of(name).into_iter().flatten();
        all.extend(indices.zip(values(matches, name).map(|value| (*name, value))));
    }
    all.into_values().collect()
}

/// The name of the flag that an error is about, if it is about one.
fn flag_in(error: &clap::Error) -> Option<String> {
    let shown = error.get(ContextKind::InvalidArg)?.to_string();
    shown.strip_prefix("--")?.split([' ', '[', '=']).next().map(Into::into)
}

fn bad_value(error: &clap::Error, flags: &[Flag]) -> Option<Diagnostic> {
    let (name, value) = (flag_in(error)?, error.get(ContextKind::InvalidValue)?.to_string());
    let flag = flags.iter().find(|flag| flag.name == name)?;
    Some(match flag.takes {
        Takes::Switch { .. } => flag.invalid(format!("It must be true or false, not {value:?}")),
        Takes::Choice(choices) if !value.is_empty() => {
            flag.invalid(format!("It must be {}, not {value:?}", choices.join(" or ")))
        }
        _ => bad_flags(format!("-{name} needs a value."))
            .hint(format!("Write {}.", help::spelling(flag))),
    })
}

fn misuse(error: &clap::Error, command: &Command) -> Diagnostic {
    if error.kind() == ErrorKind::MissingRequiredArgument {
        return Diagnostic::error("Missing argument", help::usage(command));
    }
    let Some(name) = flag_in(error) else {
        return Diagnostic::error("Too many command line arguments", help::usage(command))
            .hint("To work in another directory, put -chdir=DIR before the command.");
    };
    if command.unsupported.contains(&&*name) {
        return unsupported(format!("-{name} on `{}`", command.name));
    }
    if let Some(problem) = newer::flag(command.name, &name) {
        return problem;
    }
    let spellings = command.flags().map(|flag| format!("-{}", flag.name));
    let misplaced = (name == flags::CHDIR.name).then(|| "Put it before the command.".into());
    bad_flags(format!("`{}` has no flag -{name}.", command.name))
        .hint(format!("Run `trueup {} -help` to see its flags.", command.name))
        .maybe_hint(misplaced.or_else(|| did_you_mean(&format!("-{name}"), spellings)))
}

fn bad_flags(detail: String) -> Diagnostic {
    Diagnostic::error("Failed to parse command-line flags", detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str, line: &str) -> Result<Arguments, Diagnostic> {
        let command = crate::commands::ALL.iter().find(|command| command.name == name).unwrap();
        arguments(command, &[], &line.split_whitespace().map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn every_command_accepts_each_of_its_flags() {
        for command in crate::commands::ALL {
            let operands = vec!["x"; command.operands.len()].join(" ");
            for flag in command.flags() {
                let value = if let Takes::Choice(choices) = flag.takes { choices[0] } else { "1" };
                let parsed = parse(command.name, &format!("-{}={value} {operands}", flag.name));
                assert_eq!(parsed.unwrap().given, [(flag.name, value.into())], "{}", command.name);
            }
        }
    }

    #[test]
    fn flags_keep_their_order_and_values_keep_their_dashes() {
        let parsed =
            parse("plan", "-var a=1 -json -var-file -x --var=a==2 -out= -state -").unwrap();
        let given: Vec<_> = parsed.given().map(|(name, value)| format!("{name} {value}")).collect();
        assert_eq!(given, ["var a=1", "json true", "var-file -x", "var a==2", "out ", "state -"]);
    }

    #[test]
    fn operands_may_start_with_a_dash_only_where_a_flag_would_make_no_sense() {
        let operands =
            |name, line| parse(name, line).map(|it| it.operands).map_err(|it| it.detail.clone());
        assert_eq!(operands("import", "a.b -lock=false -123").unwrap(), ["a.b", "-123"]);
        assert_eq!(operands("state rm", "a.b -dry-run a.c -- -d").unwrap(), ["a.b", "a.c", "-d"]);
        assert_eq!(operands("fmt", "-").unwrap(), ["-"]);
        for line in ["-123 a.b", "a.b id -123"] {
            assert_eq!(operands("import", line).unwrap_err(), "`import` has no flag -123.");
        }
    }

    #[test]
    fn an_unsupported_flag_may_be_switched_off() {
        assert!(parse("plan", "-show-sensitive=false").unwrap().given.is_empty());
        assert!(parse("plan", "-show-sensitive=true").is_err());
    }
}
