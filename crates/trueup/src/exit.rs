//! How a command ends.

use trueup_diagnostic::Diagnostics;

pub(crate) type Outcome = Result<Exit, Diagnostics>;

/// OpenTofu's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    Failure = 1,
    /// From `plan -detailed-exitcode` if there are changes, from a saved plan that leaves work for
    /// another round, and from `fmt` for any error.
    Attention = 2,
    Unformatted = 3,
    Crash = 11,
    NoCommand = 127,
}
