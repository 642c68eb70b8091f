use std::fmt;

use trueup_value::{Path, Step};

/// One way in which a provider's answer breaks the contract. It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    /// Stops at a secret, whose keys are secret too.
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

/// The breaches found so far, and the place that is being checked.
#[derive(Default)]
pub(crate) struct Findings {
    at: Vec<Step>,
    pub(crate) breaches: Vec<Breach>,
}

impl Findings {
    pub(crate) fn report(&mut self, message: impl Into<String>) {
        self.breaches.push(Breach { path: Path(self.at.clone()), message: message.into() });
    }

    /// Checks one step further in. All that is wrong inside a secret is told as one breach.
    pub(crate) fn within(&mut self, step: Step, secret: bool, check: impl FnOnce(&mut Self)) {
        let before = self.breaches.len();
        self.at.push(step);
        check(self);
        if secret && self.breaches[before..].iter().any(|it| it.path.0.len() > self.at.len()) {
            self.breaches.truncate(before);
            self.report("differs somewhere inside its sensitive value");
        }
        self.at.pop();
    }

    pub(crate) fn passes(check: impl FnOnce(&mut Self)) -> bool {
        let mut findings = Self::default();
        check(&mut findings);
        findings.breaches.is_empty()
    }
}
