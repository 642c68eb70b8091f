//! Gets the token that an external account exchanges for Google's, from a file or a program.
//!
//! The library's own readers are not used. They keep a file's final newline, do not give a program
//! the variables that Google documents, and leave it running after a timeout or after trueup.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use google_cloud_auth::credentials::subject_token::{Builder, SubjectToken, SubjectTokenProvider};
use google_cloud_auth::errors::CredentialsError;
use serde_json::Value;
use trueup_os::ChildKind;

const ALLOW_PROGRAMS: &str = "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES";

pub(super) enum LocalSubjectToken {
    /// `field` names the token's place in a file of JSON. Without it, the file is the token.
    File {
        path: String,
        field: Option<String>,
    },
    Program(Program),
}

pub(super) struct Program {
    command: String,
    time_limit: Duration,
    /// Where the program keeps its last answer, which serves until it expires.
    output_file: Option<String>,
    variables: Vec<(String, String)>,
}

impl LocalSubjectToken {
    /// Returns `None` if the external account gets its token in another way.
    pub(super) fn of(account: &Value, impersonated: Option<&str>) -> Option<Self> {
        let text = |value: &Value| value.as_str().filter(|it| !it.is_empty()).map(String::from);
        let source = &account["credential_source"];
        if let Some(path) = text(&source["file"]) {
            let is_json = source["format"]["type"] == "json";
            let field = text(&source["format"]["subject_token_field_name"]).unwrap_or_default();
            return Some(Self::File { path, field: is_json.then_some(field) });
        }
        let program = source.get("executable")?;
        let output_file = text(&program["output_file"]);
        let variables = [
            ("AUDIENCE", text(&account["audience"])),
            ("TOKEN_TYPE", text(&account["subject_token_type"])),
            ("INTERACTIVE", Some("0".into())),
            ("IMPERSONATED_EMAIL", impersonated.map(String::from)),
            ("OUTPUT_FILE", output_file.clone()),
        ];
        let variables = variables
            .into_iter()
            .filter_map(|(name, value)| Some((format!("GOOGLE_EXTERNAL_ACCOUNT_{name}"), value?)));
        Some(Self::Program(Program {
            command: text(&program["command"]).unwrap_or_default(),
            time_limit: program_time_limit(program),
            output_file,
            variables: variables.collect(),
        }))
    }
}

pub(super) fn program_time_limit(program: &Value) -> Duration {
    let given = program["timeout_millis"].as_u64().filter(|it| *it > 0);
    Duration::from_millis(given.unwrap_or(30_000).min(120_000))
}

/// A program's command line may hold a secret.
impl std::fmt::Debug for LocalSubjectToken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("LocalSubjectToken")
    }
}

impl SubjectTokenProvider for LocalSubjectToken {
    type Error = CredentialsError;

    async fn subject_token(&self) -> Result<SubjectToken, CredentialsError> {
        let token = match self {
            Self::File { path, field } => {
                let (path, field) = (path.clone(), field.clone());
                // A named pipe may block, and this thread serves every connection.
                let read = tokio::task::spawn_blocking(move || in_file(&path, field.as_deref()));
                read.await.unwrap_or_else(|error| Err(error.to_string()))
            }
            Self::Program(program) => program
                .token()
                .await
                .map_err(|why| format!("the program in credential_source gave no token: {why}")),
        };
        Ok(Builder::new(token.map_err(|why| CredentialsError::from_msg(false, why))?).build())
    }
}

fn in_file(path: &str, field: Option<&str>) -> Result<String, String> {
    let text = fs::read_to_string(path).map_err(|it| format!("{path} cannot be read: {it}"))?;
    let Some(field) = field else { return Ok(text.trim().into()) };
    let json = serde_json::from_str::<Value>(&text).unwrap_or_default();
    let token = json[field].as_str().map(String::from);
    token.ok_or_else(|| format!("{path} is not a JSON object with the string {field:?}"))
}

impl Program {
    async fn token(&self) -> Result<String, String> {
        let kept = self
            .output_file
            .as_ref()
            .and_then(|path| fs::read(trueup_diagnostic::not_special(path.as_ref()).ok()?).ok());
        if let Some(Ok(token)) = kept.map(|it| in_answer(&it, true)) {
            return Ok(token);
        }
        if !std::env::var(ALLOW_PROGRAMS).is_ok_and(|it| it == "1") {
            return Err(format!("it is only run if {ALLOW_PROGRAMS} is 1"));
        }
        let mut words = self.command.split_whitespace();
        let mut command = Command::new(words.next().ok_or("it has no command")?);
        command.args(words).envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C must not reach it, since an interrupted run still needs a token to save its state.
        let spawned = trueup_os::spawn(command, ChildKind::InteractiveServer);
        let (child, _watchdog) = spawned.map_err(|it| format!("it cannot be started: {it}"))?;
        let output = tokio::time::timeout(self.time_limit, child.wait_with_output()).await;
        let output = output.map_err(|_| format!("it ran for {:?}", self.time_limit))?;
        let output = output.map_err(|it| it.to_string())?;
        let is_silent = output.stdout.trim_ascii().is_empty();
        let answer = if is_silent { &output.stderr } else { &output.stdout };
        match (in_answer(answer, self.output_file.is_some()), output.status) {
            (answer, status) if status.success() => answer,
            (Ok(_), status) => Err(format!("it ended with {status}")),
            (Err(why), status) => Err(format!("it ended with {status}, and {why}")),
        }
    }
}

/// The error quotes nothing of the answer but its explanation of a failure.
fn in_answer(answer: &[u8], must_expire: bool) -> Result<String, String> {
    let answer = serde_json::from_slice::<Value>(answer).unwrap_or_default();
    let text = |name: &str| answer[name].as_str().filter(|it| !it.is_empty());
    if answer["success"] == false {
        let (code, message) = (text("code").unwrap_or_default(), text("message"));
        return Err(format!("it reports the error {code}: {}", message.unwrap_or_default()));
    } else if answer["version"] != 1 || answer["success"] != true {
        return Err("its answer is not JSON of version 1 that reports a success".into());
    }
    match answer["expiration_time"].as_i64().filter(|it| *it != 0) {
        None if must_expire => return Err("its answer lacks \"expiration_time\"".into()),
        Some(end) if end < jiff::Timestamp::now().as_second() => {
            return Err("its token has expired".into());
        }
        _ => {}
    }
    let is_saml = text("token_type") == Some("urn:ietf:params:oauth:token-type:saml2");
    let field = if is_saml { "saml_response" } else { "id_token" };
    text(field).map(String::from).ok_or_else(|| format!("its answer lacks {field:?}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_gives_its_token_only_while_that_is_valid() {
        let read = |changes: Value, must_expire| {
            let mut answer = json!({"version": 1, "success": true, "id_token": "secret"});
            answer.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            in_answer(answer.to_string().as_bytes(), must_expire)
        };
        assert_eq!(read(json!({}), false).unwrap(), "secret");
        assert_eq!(read(json!({"expiration_time": 1_u64 << 40}), true).unwrap(), "secret");
        let saml = "urn:ietf:params:oauth:token-type:saml2";
        assert_eq!(read(json!({"token_type": saml, "saml_response": "s"}), false).unwrap(), "s");
        for (changes, must_expire, why) in [
            (json!({}), true, "lacks \"expiration_time\""),
            (json!({"expiration_time": 1}), false, "has expired"),
            (json!({"version": 2}), false, "version 1"),
            (json!({"token_type": saml}), false, "lacks \"saml_response\""),
            (json!({"success": false, "code": "401", "message": "Log in"}), false, "401: Log in"),
        ] {
            let error = read(changes, must_expire).unwrap_err();
            assert!(error.contains(why) && !error.contains("secret"), "{error}");
        }
    }
}
