//! What local and remote locks have in common: the request, and OpenTofu's record of who holds a
//! lock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;

use crate::format::LANGUAGE_LEVEL;
use crate::threads::locked;

/// What a command asks for when it locks a local or remote state.
pub(crate) struct LockRequest {
    /// The operation as OpenTofu names it in lock info.
    pub(crate) operation: &'static str,
    /// How long to wait if someone else holds the lock.
    pub(crate) timeout: Duration,
    pub(crate) waited: LockWait,
}

/// How long a command has waited for the lock. It can be read even if opening the state fails or
/// is cancelled.
#[derive(Clone, Default)]
pub struct LockWait(Arc<Mutex<Duration>>);

impl LockWait {
    pub fn so_far(&self) -> Duration {
        *locked(&self.0)
    }

    pub(crate) fn set(&self, waited: Duration) {
        *locked(&self.0) = waited;
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LockInfo {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub info: String,
    pub who: String,
    pub version: String,
    /// The time in RFC 3339 format.
    pub created: String,
    pub path: String,
}

impl LockInfo {
    /// Describes a lock that this process takes now, with a new id.
    pub fn new(operation: &str, path: impl Into<String>) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            operation: operation.into(),
            info: format!("trueup, process {}", std::process::id()),
            who: format!("{}@{}", trueup_os::user_name(), trueup_os::host_name()),
            version: LANGUAGE_LEVEL.into(),
            created: jiff::Timestamp::now().to_string(),
            path: path.into(),
        }
    }

    /// Formats the lock info as lines to append to a message. Scripts look for these labels, which
    /// are OpenTofu's.
    pub(crate) fn describe(&self, now: jiff::Timestamp) -> String {
        let created = self.created.parse::<jiff::Timestamp>().ok();
        let age = created.map(|it| age(now.duration_since(it).as_secs())).unwrap_or_default();
        let mut text = String::from("\nLock Info:");
        for (label, value) in [
            ("ID:", &self.id),
            ("Path:", &self.path),
            ("Operation:", &self.operation),
            ("Who:", &self.who),
            ("Version:", &self.version),
            ("Created:", &self.created),
            ("Age:", &age),
            ("Info:", &self.info),
        ] {
            text.push_str(format!("\n  {label:<10} {}", printable(value)).trim_end());
        }
        text
    }
}

/// Replaces control characters, for text that another machine wrote and a terminal will show.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn age(seconds: i64) -> String {
    // The holder's clock may be ahead of ours.
    let seconds = seconds.max(0);
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86400);
    match (days, hours, minutes) {
        (0, 0, 0) => format!("{seconds}s"),
        (0, 0, _) => format!("{minutes}m {}s", seconds % 60),
        (0, _, _) => format!("{hours}h {}m", minutes % 60),
        _ => format!("{days}d {}h", hours % 24),
    }
}

pub(crate) fn lock_error(detail: String) -> Diagnostic {
    Diagnostic::error("Error acquiring the state lock", detail)
}
