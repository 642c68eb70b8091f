use std::fmt;

use trueup_value::{Path, Step};

/// One way in which a provider's answer breaks the contract. It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    /// The path never enters a sensitive value, because the keys inside one are secret too.
    pub path: Path,
    pub message: String,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.0.is_empty() {
            write!(f, "the object {}", self.message)
        } else {
            write!(f, "{} {}", self.path, self.message)
        }
    }
}

/// The breaches that have been found so far, and the path that is being checked.
#[derive(Default)]
pub(crate) struct Breaches {
    at: Vec<Step>,
    pub(crate) list: Vec<Breach>,
}

impl Breaches {
    pub(crate) fn report(&mut self, message: impl Into<String>) {
        self.list.push(Breach { path: Path(self.at.clone()), message: message.into() });
    }

    /// Runs `check` one step further in. If the value there is secret, all the breaches inside it
    /// are reported as one.
    pub(crate) fn within(&mut self, step: Step, secret: bool, check: impl FnOnce(&mut Self)) {
        let before = self.list.len();
        self.at.push(step);
        check(self);
        if secret && self.list[before..].iter().any(|it| it.path.0.len() > self.at.len()) {
            self.list.truncate(before);
            self.report("differs somewhere inside its sensitive value");
        }
        self.at.pop();
    }

    pub(crate) fn passes(check: impl FnOnce(&mut Self)) -> bool {
        let mut found = Self::default();
        check(&mut found);
        found.list.is_empty()
    }
}
