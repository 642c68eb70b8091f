//! The entries that the AWS provider logs about its HTTP requests and their retries.

use serde_json::Value as Json;
use trueup_model::provider_log::{LogFormat, RequestEvent};

pub(crate) struct SdkLog;

impl LogFormat for SdkLog {
    fn may_report_failure(&self, line: &str) -> bool {
        let signs = ["retrying request ", "\"http.status_code\":4", "\"http.status_code\":5"];
        signs.iter().any(|sign| line.contains(sign))
    }

    fn may_report_success(&self, line: &str) -> bool {
        line.contains("\"http.status_code\":")
    }

    fn operation<'a>(&self, entry: &'a Json) -> Option<&'a str> {
        entry["rpc.method"].as_str()
    }

    fn event(&self, entry: &Json) -> Option<RequestEvent> {
        match entry["http.status_code"].as_u64() {
            Some(..400) => Some(RequestEvent::Succeeded),
            Some(status) => Some(RequestEvent::Failed(describe_error(status, entry))),
            None => {
                let retried = entry["@message"].as_str()?.strip_prefix("retrying request ")?;
                retried.rsplit_once("attempt ")?.1.parse().ok().map(RequestEvent::Attempt)
            }
        }
    }
}

/// Takes only the code and the message from the JSON or XML body of an error, because the rest may
/// echo the request and its secrets.
fn describe_error(status: u64, entry: &Json) -> String {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_code_and_the_message_of_an_error_are_kept() {
        for body in [
            "<Error><Code>Throttling</Code><Message>no</Message><Echo>x</Echo></Error>",
            r#"{"__type":"com.amazon#Throttling","message":"no","echo":"x"}"#,
        ] {
            let entry = json!({"http.status_code": 400, "http.response.body": body});
            assert!(SdkLog.may_report_failure(&entry.to_string()));
            let failure = RequestEvent::Failed("HTTP 400: Throttling: no".into());
            assert_eq!(SdkLog.event(&entry), Some(failure));
        }
    }

    #[test]
    fn retries_and_successes_are_recognised() {
        let message = "retrying request IAM/CreateUser, attempt 7";
        let retry = json!({"@message": message, "rpc.method": "IAM/CreateUser"});
        assert!(SdkLog.may_report_failure(&retry.to_string()));
        assert_eq!(SdkLog.operation(&retry), Some("IAM/CreateUser"));
        assert_eq!(SdkLog.event(&retry), Some(RequestEvent::Attempt(7)));
        let success = json!({"http.status_code": 200});
        assert!(SdkLog.may_report_success(&success.to_string()));
        assert_eq!(SdkLog.event(&success), Some(RequestEvent::Succeeded));
    }
}
