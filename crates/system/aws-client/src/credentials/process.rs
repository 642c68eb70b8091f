//! Runs a profile's `credential_process`.
//!
//! The runner in `aws-config` is not used. It captures standard error, so the user never sees a
//! prompt such as "touch your key", and it leaves the program running after a timeout.

use std::process::{Command, Stdio};

use aws_credential_types::Credentials;
use serde_json::Value;

use super::keys_in_json;

/// The error never quotes the command or its output, since either may hold a secret.
pub(crate) async fn run(line: &str) -> Result<Credentials, String> {
    let mut command = Command::new("sh");
    command.args(["-c", line]).stdout(Stdio::piped());
    let spawned = trueup_os::spawn(command, trueup_os::ChildKind::InteractiveTool);
    let (child, _watchdog) = spawned.map_err(|it| it.to_string())?;
    let output = child.wait_with_output().await;
    match output.map_err(|it| it.to_string())? {
        output if output.status.success() => parse(&output.stdout).ok_or_else(|| {
            "its output is not JSON of version 1 with AccessKeyId and SecretAccessKey".into()
        }),
        output => Err(format!("it ended with {}", output.status)),
    }
}

fn parse(output: &[u8]) -> Option<Credentials> {
    let answer = serde_json::from_slice::<Value>(output).ok().filter(|it| it["Version"] == 1)?;
    keys_in_json(&answer, "SessionToken")
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::parse;

    #[test]
    fn an_expiry_is_read_with_its_offset_and_never_dropped() {
        let with = |more: &str| {
            parse(format!(r#"{{"AccessKeyId": "a", "SecretAccessKey": "s", {more}}}"#).as_bytes())
        };
        let keys = with(r#""Version": 1, "Expiration": "1970-01-01T02:00:05+02:00""#).unwrap();
        assert_eq!(keys.expiry(), Some(UNIX_EPOCH + Duration::from_secs(5)));
        assert_eq!(with(r#""Version": 1"#).unwrap().expiry(), None);
        assert!(with(r#""Version": 1, "Expiration": "soon""#).is_none());
        assert!(with(r#""Version": 1, "SessionToken": "a\nb""#).is_none());
        assert!(with(r#""Version": 2"#).is_none());
    }
}
