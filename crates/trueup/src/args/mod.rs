//! Commands and flags as data. One definition gives both parsing and help.

pub(crate) mod flags;
mod help;
pub(crate) mod manual;
mod parse;
mod words;

use std::str::FromStr;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use trueup_diagnostic::Diagnostic;

use crate::context::{Context, Exit, Outcome};
pub(crate) use parse::read;

pub(crate) struct Command {
    /// One word or several, such as `state list`.
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    /// Help that follows the summary.
    pub(crate) details: &'static str,
    /// As in `[ADDRESS...]`: brackets mean that it may be left out, and dots that it may repeat.
    pub(crate) operands: &'static [&'static str],
    pub(crate) flags: &'static [&'static [Flag]],
    /// Flags that this command has in OpenTofu, which are refused by name.
    pub(crate) unsupported: &'static [&'static str],
    pub(crate) run: fn(&Context) -> LocalBoxFuture<'_, Outcome>,
}

impl Command {
    pub(crate) fn flags(&self) -> impl Iterator<Item = &'static Flag> {
        self.flags.iter().copied().flatten().chain([&flags::NO_COLOR])
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Flag {
    pub(crate) name: &'static str,
    pub(crate) takes: Takes,
    pub(crate) help: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum Takes {
    /// Nothing, or `=true` or `=false`.
    Switch {
        default: bool,
    },
    /// Any text, which help calls by this word.
    Text(&'static str),
    Path,
    Choice(&'static [&'static str]),
}

impl Flag {
    pub(crate) const fn new(name: &'static str, takes: Takes, help: &'static str) -> Self {
        Self { name, takes, help }
    }

    /// A switch that is off unless it is given.
    pub(crate) const fn switch(name: &'static str, help: &'static str) -> Self {
        Self::new(name, Takes::Switch { default: false }, help)
    }

    /// A switch that is on, with help that says what turning it off does.
    pub(crate) const fn opt_out(name: &'static str, help: &'static str) -> Self {
        Self::new(name, Takes::Switch { default: true }, help)
    }

    pub(crate) fn invalid(&self, reason: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(format!("Invalid value for -{}", self.name), format!("{reason}."))
    }
}

pub(crate) enum Invocation {
    Run(Arguments),
    Help(String, Exit),
}

pub(crate) struct Arguments {
    pub(crate) command: &'static Command,
    pub(crate) operands: Vec<String>,
    /// Flags by name with their values, in the order given.
    given: Vec<(&'static str, String)>,
}

impl Arguments {
    pub(crate) fn given(&self) -> impl Iterator<Item = (&str, &str)> {
        self.given.iter().map(|(name, value)| (*name, value.as_str()))
    }

    pub(crate) fn values(&self, flag: &Flag) -> impl Iterator<Item = &str> + use<'_> {
        let wanted = flag.name;
        self.given().filter(move |(name, _)| *name == wanted).map(|(_, value)| value)
    }

    /// The last one wins.
    pub(crate) fn value(&self, flag: &Flag) -> Option<&str> {
        self.values(flag).last()
    }

    pub(crate) fn is_on(&self, flag: &Flag) -> bool {
        let default = matches!(flag.takes, Takes::Switch { default: true });
        self.value(flag).and_then(boolean).unwrap_or(default)
    }

    pub(crate) fn number<T: FromStr>(&self, flag: &Flag) -> Result<Option<T>, Diagnostic> {
        let parse = |text: &str| {
            text.parse().map_err(|_| flag.invalid(format!("{text:?} is not a whole number")))
        };
        self.value(flag).map(parse).transpose()
    }

    pub(crate) fn duration(&self, flag: &Flag) -> Result<Duration, Diagnostic> {
        let Some(text) = self.value(flag).filter(|text| *text != "0") else {
            return Ok(Duration::ZERO);
        };
        trueup_model::parse_duration(text).ok_or_else(|| {
            flag.invalid(format!("{text:?} is not a duration"))
                .hint("Give a number and a unit, such as 30s, 5m or 1h30m.")
        })
    }

    /// Refuses flags that contradict each other, if both are `present`.
    pub(crate) fn exclusive(present: bool, first: &str, second: &str) -> Result<(), Diagnostic> {
        if !present {
            return Ok(());
        }
        let detail = format!("{first} cannot be used with {second}.");
        Err(Diagnostic::error("Invalid combination of arguments", detail).hint("Leave one out."))
    }
}

/// The spellings that Go accepts.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}
