//! How the requests that a provider makes to its cloud can be followed in the provider's log.

use serde_json::Value as Json;

/// Reads the log entries that one cloud's SDK writes about its requests. trueup uses them to say
/// what a slow or failed call has been retrying.
pub trait LogFormat: Sync {
    /// Whether a line may report a failure or a retry. Every line of every provider is tested, so
    /// this must be much faster than parsing the line.
    fn may_report_failure(&self, line: &str) -> bool;

    /// Whether a line may report a successful request. This must be just as fast.
    fn may_report_success(&self, line: &str) -> bool;

    /// The name of the API operation that an entry is about.
    fn operation<'a>(&self, entry: &'a Json) -> Option<&'a str>;

    fn event(&self, entry: &Json) -> Option<RequestEvent>;
}

/// What a log entry says about one request to a cloud.
#[derive(Debug, PartialEq, Eq)]
pub enum RequestEvent {
    Succeeded,
    /// The request failed with this error, which may hold secrets.
    Failed(String),
    /// The request is being sent again. The first attempt has the number 1.
    Attempt(u64),
}
