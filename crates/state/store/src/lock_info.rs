//! Who holds a lock, in OpenTofu's form.

use serde::{Deserialize, Serialize};
use trueup_diagnostic::Diagnostic;

use crate::format::LANGUAGE_LEVEL;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LockInfo {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub info: String,
    pub who: String,
    pub version: String,
    /// In RFC 3339.
    pub created: String,
    pub path: String,
}

impl LockInfo {
    /// For this process, from now on, with a new id.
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

    /// Lines to follow a sentence. Scripts look for OpenTofu's labels.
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

/// Another machine wrote the text, and it goes to a terminal.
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
