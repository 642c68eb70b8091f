//! The timeouts of provider calls.

use std::time::Duration;

use trueup_diagnostic::Diagnostic;

use super::Launcher;
use crate::wire::Method;

/// The timeout of calls that use the cloud little or not at all, such as validating and planning.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// The timeout of calls that read from the cloud. A data source may build a package, or invoke a
/// function that runs for 15 minutes.
const READ_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Returns the timeout of a method. An apply or an invocation has none, because giving up on it
/// would lose its result, and providers have their own limits. The callers of the schema and stop
/// methods time them.
pub(super) fn of(method: Method, launcher: &Launcher) -> Option<Duration> {
    let default = match method {
        Method::Apply | Method::Invoke => return None,
        Method::Stop | Method::Schemas | Method::IdentitySchemas => return None,
        Method::Read | Method::Import | Method::ReadData | Method::OpenEphemeral => READ_TIMEOUT,
        _ => DEFAULT_TIMEOUT,
    };
    Some(launcher.options.call_timeout.unwrap_or(default)).filter(|limit| !limit.is_zero())
}

pub(super) fn missed(launcher: &Launcher, method: &str, limit: Duration) -> Diagnostic {
    let detail = format!(
        "The provider {} did not answer {method} within {limit:?}, so it is asked nothing more.",
        launcher.source.short()
    );
    Diagnostic::error("Provider did not answer", detail).hint(
        "Check its credentials and endpoints; TF_LOG=debug shows what it was doing. If the call \
         needs longer, raise -call-timeout.",
    )
}
