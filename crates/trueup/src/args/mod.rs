//! Flags as data, and the parsed arguments of a command.

pub(crate) mod flags;

use std::str::FromStr;
use std::time::Duration;

use trueup_diagnostic::Diagnostic;

#[derive(Clone, Copy)]
pub(crate) struct Flag {
    pub(crate) name: &'static str,
    pub(crate) takes: Takes,
    pub(crate) help: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum Takes {
    /// The flag needs no value, and accepts `=true` or `=false`.
    Switch {
        default: bool,
    },
    /// The flag takes any text. The help shows this word in its place.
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

    /// A switch that is on by default. Its help says what turning it off does.
    pub(crate) const fn opt_out(name: &'static str, help: &'static str) -> Self {
        Self::new(name, Takes::Switch { default: true }, help)
    }

    pub(crate) fn invalid(&self, reason: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(format!("Invalid value for -{}", self.name), format!("{reason}."))
    }
}

pub(crate) struct Arguments {
    /// The command's name, such as `state list`.
    pub(crate) command: &'static str,
    /// Every flag that the command accepts.
    pub(crate) flags: Vec<Flag>,
    pub(crate) operands: Vec<String>,
    /// The name and value of each flag that was given, in order.
    pub(crate) given: Vec<(&'static str, String)>,
}

impl Arguments {
    pub(crate) fn accepts(&self, flag: &Flag) -> bool {
        self.flags.iter().any(|it| it.name == flag.name)
    }

    pub(crate) fn given(&self) -> impl Iterator<Item = (&str, &str)> {
        self.given.iter().map(|(name, value)| (*name, value.as_str()))
    }

    pub(crate) fn values(&self, flag: &Flag) -> impl Iterator<Item = &str> + use<'_> {
        let wanted = flag.name;
        self.given().filter(move |(name, _)| *name == wanted).map(|(_, value)| value)
    }

    /// The flag's value. If it was given more than once, the last one counts.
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

    /// Refuses two flags that contradict each other, if `present` says that both were given.
    pub(crate) fn exclusive(present: bool, first: &str, second: &str) -> Result<(), Diagnostic> {
        if !present {
            return Ok(());
        }
        let detail = format!("{first} cannot be used with {second}.");
        Err(Diagnostic::error("Invalid combination of arguments", detail).hint("Leave one out."))
    }
}

/// The spellings of the two truth values that OpenTofu accepts.
pub(crate) const TRUE: [&str; 6] = ["1", "t", "T", "true", "TRUE", "True"];
pub(crate) const FALSE: [&str; 6] = ["0", "f", "F", "false", "FALSE", "False"];

pub(crate) fn boolean(text: &str) -> Option<bool> {
    (TRUE.contains(&text) || FALSE.contains(&text)).then(|| TRUE.contains(&text))
}
