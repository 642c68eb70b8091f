//! What a caller tells this crate: which binaries are installed, and how to run them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use trueup_model::ProviderSource;

use crate::Retries;

#[derive(Clone, Debug)]
pub struct Binary {
    pub path: PathBuf,
    /// The verified hash of its package. Without one, its schemas are not cached.
    pub hash: Option<String>,
}

/// Receives each line that a provider logs, on a background thread. The secrets that providers
/// were given are hidden, but a line may hold others.
pub type Log = Arc<dyn Fn(&ProviderSource, &str) + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    /// Schemas are kept in a folder inside this one, which need not exist or be writable.
    pub cache_dir: PathBuf,
    /// Without it, providers are told to log no more than `retries` needs.
    pub log: Option<Log>,
    /// How long a provider may take to start listening.
    pub start_timeout: Duration,
    /// Replaces the usual deadlines of calls that change nothing. Zero lifts them.
    pub call_timeout: Option<Duration>,
    /// Whether a program that a provider runs may ask its questions on the terminal.
    pub may_prompt: bool,
    pub retries: Retries,
    /// Has providers log their requests, which takes a little time and tells `retries` far more.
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
