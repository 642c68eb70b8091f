//! What a caller tells this crate: which binaries are installed, and how to run them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use trueup_model::ProviderSource;

use crate::Retries;

/// An installed provider.
#[derive(Clone, Debug)]
pub struct Binary {
    pub path: PathBuf,
    /// The verified hash of the provider's package. Without one, its schemas are not cached.
    pub hash: Option<String>,
}

/// Receives each line that a provider logs, on a background thread. Sensitive values that trueup
/// sent to a provider are redacted, but a line may hold other secrets.
pub type Log = Arc<dyn Fn(&ProviderSource, &str) + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    /// Schemas are cached in a folder inside this one, which need not exist or be writable.
    pub cache_dir: PathBuf,
    /// If this is `None`, providers are told to log only as much as `retries` needs.
    pub log: Option<Log>,
    /// How long a provider may take to start listening.
    pub start_timeout: Duration,
    /// Replaces the default timeouts of calls that change nothing. Zero turns those timeouts off.
    pub call_timeout: Option<Duration>,
    /// Whether a program that a provider runs, such as a credential helper, may use the terminal.
    pub may_prompt: bool,
    /// Collects the requests that providers are retrying, from their logs.
    pub retries: Retries,
    /// Makes providers log each cloud request. That costs a little time, and lets `retries` report
    /// the status and error of a request that is being retried.
    pub follows_requests: bool,
}

impl Options {
    pub fn new(cache_dir: impl Into<PathBuf>) -> Self {
        Self {
            cache_dir: cache_dir.into(),
            log: None,
            start_timeout: Duration::from_secs(60),
            call_timeout: None,
            may_prompt: false,
            retries: Retries::default(),
            follows_requests: false,
        }
    }
}
