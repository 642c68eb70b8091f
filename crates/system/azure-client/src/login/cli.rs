//! Gets tokens from the Azure CLI.
//!
//! The runner in `azure_identity` is not used. It refuses releases of the CLI before 2.54, which
//! OpenTofu accepts, and it has no time limit and leaves the program running if trueup is killed.

use std::io;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use trueup_os::ChildKind;

use super::Token;
use crate::transport::quotable;
use crate::{Error, Result, Settings};

pub(super) struct Cli {
    /// The option that chooses among the accounts that the CLI is logged in to.
    account: Option<[String; 2]>,
    timeout: Duration,
}

impl Cli {
    pub(super) fn unless_disabled(settings: &Settings, timeout: Duration) -> Option<Self> {
        let option = |flag: &str, name| Some([flag.into(), settings.text(name)?]);
        // The CLI refuses to be given both, and a subscription belongs to one tenant.
        let account =
            option("--subscription", "subscription_id").or(option("--tenant", "tenant_id"));
        let is_disabled = settings.values.get("use_cli") == Some(&Value::Bool(false));
        (!is_disabled).then_some(Self { account, timeout })
    }

    pub(super) fn token(&self, audience: &str) -> Result<Token> {
        let mut arguments = vec!["get-access-token", "--resource", audience];
        arguments.extend(self.account.iter().flatten().map(String::as_str));
        let answer = self.run(&arguments)?;
        let secret = answer["accessToken"].as_str();
        let secret =
            secret.ok_or_else(|| Error::login("The Azure CLI printed no access token."))?;
        Ok(Token::expiring_as_in(secret.into(), &answer))
    }

    pub(super) fn default_subscription(&self) -> Result<Option<String>> {
        Ok(self.run(&["show"])?["id"].as_str().map(Into::into))
    }

    /// Runs a command of `az account`. The error never quotes its standard output.
    fn run(&self, arguments: &[&str]) -> Result<Value> {
        let mut command = Command::new("az");
        command.arg("account").args(arguments).args(["-o", "json"]);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let limited = async { tokio::time::timeout(self.timeout, output_of(command)).await };
        let why = match trueup_http::block_on(limited) {
            Ok(Ok(output)) if output.status.success() => {
                return Ok(serde_json::from_slice(&output.stdout).unwrap_or_default());
            }
            Ok(Ok(Output { status, stderr, .. })) => {
                format!("ended with {status}. {}", quotable(&String::from_utf8_lossy(&stderr), &[]))
            }
            Ok(Err(error)) if error.kind() == io::ErrorKind::NotFound => "is not on PATH.".into(),
            Ok(Err(error)) => format!("cannot be run: {error}."),
            Err(_) => format!("did not answer within {:?}.", self.timeout),
        };
        Err(Error::login(format!("The Azure CLI (az) {why}")))
    }
}

/// Dropping the future kills the program and all that it has started.
async fn output_of(command: Command) -> io::Result<Output> {
    let (child, _watchdog) = trueup_os::spawn(command, ChildKind::Detached)?;
    child.wait_with_output().await
}
