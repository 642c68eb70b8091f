//! Tracks the requests that providers keep retrying, by reading their logs.
//!
//! A log line names a call only by its resource type and by an id that the provider makes up. A
//! retry can therefore be tied to a type, but not to one of several calls of that type.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value as Json;
use trueup_model::provider_log::{LogFormat, RequestEvent};

const LONGEST_TEXT: usize = 240;

/// Clones share one table, which the providers' logs fill and the progress display reads.
#[derive(Clone, Default)]
pub struct Retries {
    formats: Vec<&'static dyn LogFormat>,
    by_type: Arc<Mutex<HashMap<String, Failures>>>,
}

/// The failing requests of one resource type, by the id of the call and the name of the operation.
type Failures = HashMap<(String, String), Failure>;

#[derive(Default)]
struct Failure {
    attempts: u64,
    error: Option<String>,
}

impl Retries {
    /// Without a format, only the errors that any provider can log are noticed.
    pub fn new(formats: Vec<&'static dyn LogFormat>) -> Self {
        Self { formats, ..Self::default() }
    }

    /// Describes the request that a call of this type has tried most often. The empty name stands
    /// for the configuration of the provider itself. A single failure is not reported, because
    /// providers expect many, for example when they look for a policy that is not set.
    pub fn of(&self, type_name: &str) -> Option<String> {
        let all = self.all();
        let repeated = all.get(type_name)?.iter().filter(|(_, failure)| failure.attempts > 1);
        let ((_, request), failure) = repeated.max_by_key(|(key, it)| (it.attempts, *key))?;
        let error = failure.error.as_deref().unwrap_or("no response");
        Some(format!("{request}, attempt {}: {error}", failure.attempts))
    }

    /// Clears a type when any of its calls ends. A call that is still retrying soon logs again.
    pub(crate) fn forget(&self, type_name: &str) {
        self.all().remove(type_name);
    }

    /// Takes in one line of a provider's log. `hide` removes secrets from the text that is kept.
    pub(crate) fn read_line(&self, line: &str, hide: impl Fn(&str) -> String) {
        let may_matter = |format: &&dyn LogFormat| {
            format.may_report_failure(line)
                || format.may_report_success(line) && !self.all().is_empty()
        };
        if !line.contains("\"error\":") && !self.formats.iter().any(may_matter) {
            return;
        }
        let Ok(entry) = serde_json::from_str::<Json>(line) else { return };
        let event = self.formats.iter().find_map(|format| format.event(&entry));
        let Some(event) = event.or_else(|| logged_error(&entry)) else { return };
        let field = |names: &[&str]| names.iter().find_map(|&name| entry[name].as_str());
        let types = ["tf_resource_type", "tf_data_source_type", "tf_ephemeral_resource_type"];
        let operation = self.formats.iter().find_map(|format| format.operation(&entry));
        let operation = shortened(&hide(operation.unwrap_or("a request")));
        let key = (field(&["tf_req_id"]).unwrap_or_default().into(), operation);
        let mut all = self.all();
        let failures = all.entry(field(&types).unwrap_or_default().into()).or_default();
        match event {
            RequestEvent::Succeeded => _ = failures.remove(&key),
            RequestEvent::Attempt(number) => {
                let failure = failures.entry(key).or_default();
                // Once a request has had an error response, its responses are counted instead.
                failure.attempts = if failure.error.is_some() { failure.attempts } else { number };
            }
            RequestEvent::Failed(error) => {
                let failure = failures.entry(key).or_default();
                failure.attempts += 1;
                failure.error = Some(shortened(&hide(&error)));
            }
        }
        all.retain(|_, failures| !failures.is_empty());
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Failures>> {
        self.by_type.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reads the `error` field of a warning or an error, which is the same in every provider's log.
fn logged_error(entry: &Json) -> Option<RequestEvent> {
    let is_serious = matches!(entry["@level"].as_str()?, "error" | "warn");
    entry["error"].as_str().filter(|_| is_serious).map(|error| RequestEvent::Failed(error.into()))
}

fn shortened(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let end = line.floor_char_boundary(LONGEST_TEXT);
    format!("{}{}", &line[..end], if end < line.len() { "..." } else { "" })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The log of an invented cloud, whose entries have the field `done` or `try`.
    struct Acme;

    impl LogFormat for Acme {
        fn may_report_failure(&self, line: &str) -> bool {
            line.contains("\"try\"")
        }

        fn may_report_success(&self, line: &str) -> bool {
            line.contains("\"done\"")
        }

        fn operation<'a>(&self, entry: &'a Json) -> Option<&'a str> {
            entry["operation"].as_str()
        }

        fn event(&self, entry: &Json) -> Option<RequestEvent> {
            let success = entry.get("done").map(|_| RequestEvent::Succeeded);
            success.or(entry["try"].as_u64().map(RequestEvent::Attempt))
        }
    }

    fn log(retries: &Retries, mut entry: Json) {
        let common = [("tf_resource_type", "t"), ("operation", "CreateUser"), ("@level", "warn")];
        common.into_iter().for_each(|(name, text)| entry[name] = text.into());
        retries.read_line(&entry.to_string(), |text| text.replace("hunter2", "(hidden)"));
    }

    #[test]
    fn a_repeated_error_is_reported_until_its_request_succeeds() {
        let (retries, failure) = (Retries::new(vec![&Acme]), json!({"error": "no\n hunter2"}));
        log(&retries, failure.clone());
        assert_eq!(retries.of("t"), None);
        log(&retries, json!({"try": 2}));
        log(&retries, failure);
        let expected = "CreateUser, attempt 2: no (hidden)";
        assert_eq!((retries.of("t").as_deref(), retries.of("other")), (Some(expected), None));
        log(&retries, json!({"done": true}));
        assert_eq!(retries.of("t"), None);
    }

    #[test]
    fn a_request_that_is_never_answered_is_reported_too() {
        let retries = Retries::new(vec![&Acme]);
        log(&retries, json!({"try": 7}));
        assert_eq!(retries.of("t").unwrap(), "CreateUser, attempt 7: no response");
    }
}
