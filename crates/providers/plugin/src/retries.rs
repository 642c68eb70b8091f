//! What providers keep retrying, as far as their logs tell.
//!
//! A log line names a call only by its type and an id of the provider's own making, so a retry can
//! be tied to a type, but not to one of several calls of that type.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value as Json;

const LONGEST_TEXT: usize = 240;

/// Shared between the providers' logs and whoever shows progress.
#[derive(Clone, Default)]
pub struct Retries(Arc<Mutex<HashMap<String, Failures>>>);

/// Of one type, by the id of a call and the request that it made.
type Failures = HashMap<(String, String), Failure>;

#[derive(Default)]
struct Failure {
    attempts: u64,
    error: Option<String>,
}

enum News {
    Succeeded,
    Failed(String),
    /// The request is being made for this time.
    Attempt(u64),
}

impl Retries {
    /// What a call of this type has tried most often. The empty name stands for the provider's own
    /// configuration. One failure is no retry: providers expect many, such as a missing policy.
    pub fn of(&self, type_name: &str) -> Option<String> {
        let all = self.all();
        let repeated = all.get(type_name)?.iter().filter(|(_, failure)| failure.attempts > 1);
        let ((_, request), failure) = repeated.max_by_key(|(key, it)| (it.attempts, *key))?;
        let error = failure.error.as_deref().unwrap_or("no response");
        Some(format!("{request}, attempt {}: {error}", failure.attempts))
    }

    /// Called when any call of the type ends. One that still retries soon says so again.
    pub(crate) fn forget(&self, type_name: &str) {
        self.all().remove(type_name);
    }

    /// `hide` takes the secrets out of what is kept.
    pub(crate) fn hear(&self, line: &str, hide: impl Fn(&str) -> String) {
        let may_matter =
            ["\"error\":", "retrying request ", "\"http.status_code\":4", "\"http.status_code\":5"];
        let may_settle = || line.contains("\"http.status_code\":") && !self.all().is_empty();
        if !may_matter.iter().any(|words| line.contains(words)) && !may_settle() {
            return;
        }
        let Ok(entry) = serde_json::from_str::<Json>(line) else { return };
        let Some(news) = news(&entry) else { return };
        let field = |names: &[&str]| names.iter().find_map(|&name| entry[name].as_str());
        let types = ["tf_resource_type", "tf_data_source_type", "tf_ephemeral_resource_type"];
        let request = field(&["rpc.method"]).unwrap_or("a request");
        let key = (field(&["tf_req_id"]).unwrap_or_default().into(), brief(&hide(request)));
        let mut all = self.all();
        let failures = all.entry(field(&types).unwrap_or_default().into()).or_default();
        match news {
            News::Succeeded => _ = failures.remove(&key),
            News::Attempt(number) => {
                let failure = failures.entry(key).or_default();
                // A request that was answered is counted when its answer comes.
                failure.attempts = if failure.error.is_some() { failure.attempts } else { number };
            }
            News::Failed(error) => {
                let failure = failures.entry(key).or_default();
                failure.attempts += 1;
                failure.error = Some(brief(&hide(&error)));
            }
        }
        all.retain(|_, failures| !failures.is_empty());
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Failures>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn news(entry: &Json) -> Option<News> {
    if let Some(status) = entry["http.status_code"].as_u64() {
        return Some(if status < 400 {
            News::Succeeded
        } else {
            News::Failed(refusal(status, entry))
        });
    }
    if let ("error" | "warn", Some(error)) = (entry["@level"].as_str()?, entry["error"].as_str()) {
        return Some(News::Failed(error.into()));
    }
    let retried = entry["@message"].as_str()?.strip_prefix("retrying request ")?;
    retried.rsplit_once("attempt ")?.1.parse().ok().map(News::Attempt)
}

/// Only the code and message of an error's body are taken, since the rest may echo the request.
fn refusal(status: u64, entry: &Json) -> String {
    let body = entry["http.response.body"].as_str().unwrap_or_default();
    let json = serde_json::from_str::<Json>(body).unwrap_or_default();
    let field = |names: &[&str]| {
        names.iter().find_map(|&name| {
            let in_xml = || Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
            json[name].as_str().or_else(in_xml)
        })
    };
    let header = entry["http.response.header.x_amzn_errortype"].as_str();
    let code = header.or_else(|| field(&["__type", "Code", "code"]));
    let code = code.and_then(|it| it.split(':').next()?.rsplit('#').next());
    let parts = [code, field(&["message", "Message"])].into_iter().flatten();
    parts.fold(format!("HTTP {status}"), |text, part| format!("{text}: {part}"))
}

fn brief(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let end = line.floor_char_boundary(LONGEST_TEXT);
    format!("{}{}", &line[..end], if end < line.len() { "..." } else { "" })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hear(retries: &Retries, mut entry: Json) {
        let common =
            [("tf_resource_type", "t"), ("rpc.method", "IAM/CreateUser"), ("@level", "debug")];
        common.into_iter().for_each(|(name, text)| entry[name] = text.into());
        retries.hear(&entry.to_string(), |text| text.replace("hunter2", "(hidden)"));
    }

    #[test]
    fn a_repeated_error_is_told_until_its_request_succeeds() {
        for body in [
            "<Error><Code>Throttling</Code><Message>no\n hunter2</Message><Echo>x</Echo></Error>",
            r#"{"__type":"com.amazon#Throttling","message":"no hunter2","echo":"x"}"#,
        ] {
            let retries = Retries::default();
            let refusal = json!({"http.status_code": 400, "http.response.body": body});
            hear(&retries, refusal.clone());
            assert_eq!(retries.of("t"), None);
            hear(&retries, json!({"@message": "retrying request IAM/CreateUser, attempt 2"}));
            hear(&retries, refusal);
            let told = "IAM/CreateUser, attempt 2: HTTP 400: Throttling: no (hidden)";
            assert_eq!((retries.of("t").as_deref(), retries.of("other")), (Some(told), None));
            hear(&retries, json!({"http.status_code": 200}));
            assert_eq!(retries.of("t"), None);
        }
    }

    #[test]
    fn a_request_that_is_never_answered_is_told_too() {
        let retries = Retries::default();
        hear(&retries, json!({"@message": "retrying request IAM/CreateUser, attempt 7"}));
        assert_eq!(retries.of("t").unwrap(), "IAM/CreateUser, attempt 7: no response");
    }
}
