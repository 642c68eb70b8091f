//! How a command ends.

use trueup_diagnostic::Diagnostics;

pub(crate) type Outcome = Result<Exit, Diagnostics>;

/// The exit codes, which are the same as OpenTofu's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    Failure = 1,
    /// There is something to act on: changes under `plan -detailed-exitcode`, drift, audit
    /// findings, or work left after an apply. `fmt` also uses this code for errors.
    Attention = 2,
    Unformatted = 3,
    Crash = 11,
    NoCommand = 127,
}
