//! How long a call may take.

use std::time::Duration;

use trueup_diagnostic::Diagnostic;

use super::Launcher;
use crate::wire::Method;

/// For calls that need the cloud little or not at all.
const TO_THINK: Duration = Duration::from_secs(10 * 60);
/// A data source may build a package, or invoke a function that runs for a quarter of an hour.
const TO_READ: Duration = Duration::from_secs(30 * 60);

/// A change has none: giving up on it would lose its result, and providers have their own limits.
/// Schemas and a stop are timed by their callers.
pub(super) fn of(call: Method, launcher: &Launcher) -> Option<Duration> {
    let usual = match call {
        Method::Apply | Method::Stop | Method::Schemas | Method::IdentitySchemas => return None,
        Method::Read | Method::Import | Method::ReadData | Method::OpenEphemeral => TO_READ,
        _ => TO_THINK,
    };
    Some(launcher.options.call_timeout.unwrap_or(usual)).filter(|limit| !limit.is_zero())
}

pub(super) fn missed(launcher: &Launcher, call: &str, limit: Duration) -> Diagnostic {
    let detail = format!(
        "The provider {} did not answer {call} within {limit:?}, so it is asked nothing more.",
        launcher.source.short()
    );
    Diagnostic::error("Provider did not answer", detail).hint(
        "Check its credentials and endpoints; TF_LOG=debug shows what it was doing. If the call \
         needs longer, raise -call-timeout.",
    )
}
