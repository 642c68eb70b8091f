//! Where a host's secret comes from.

use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::url::unescaped;
use crate::{Error, Helper, Settings, Url, host_key};

impl Settings {
    /// The environment goes first, then the CLI configuration, then the helper.
    pub(crate) fn token(&self, host: &str) -> Result<Option<String>, Error> {
        let host = host_key(host);
        let from_environment = self.variables.iter().find_map(|(name, token)| {
            let name = name.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
            (host_key(&name) == host && !token.is_empty()).then_some(token)
        });
        match (from_environment.or_else(|| self.tokens.get(&host)), &self.helper) {
            (None, Some(helper)) => helper.ask(&host),
            (token, _) => Ok(token.map(|it| it.trim().into())),
        }
    }

    /// The header for the login that `.netrc` holds for this host.
    pub(crate) fn netrc_login(&self, url: &Url) -> Option<String> {
        let usual = || Some(PathBuf::from(self.variable("HOME")?).join(".netrc"));
        let text = std::fs::read_to_string(self.variable("NETRC").map(Into::into).or_else(usual)?);
        let text = text.ok()?;
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
        let mut entries = words.split(|word| ["machine", "default"].contains(word));
        let entry =
            entries.find(|it| it.first().is_some_and(|it| host_key(it) == url.authority))?;
        let field =
            |name| entry[1..].chunks_exact(2).find(|it| it[0] == name).map_or("", |it| it[1]);
        Some(basic(format!("{}:{}", field("login"), field("password")).as_bytes()))
    }
}

impl Url {
    /// The header for a login that is written in the address.
    pub fn written_login(&self) -> Option<String> {
        let login = self.login.as_ref()?;
        Some(basic(&unescaped(&format!("{login}{}", if login.contains(':') { "" } else { ":" }))))
    }
}

/// The header for `user:password`.
pub fn basic(login: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

impl Helper {
    fn ask(&self, host: &str) -> Result<Option<String>, Error> {
        #[derive(serde::Deserialize)]
        struct Answer {
            token: Option<String>,
        }
        let failed = |why: &str| {
            Error::new(format!("the credentials helper {} failed: {why}", self.program.display()))
        };
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).args(["get", host]);
        let output = trueup_os::output(command).map_err(|error| failed(&error.to_string()))?;
        if !output.status.success() {
            return Err(failed(String::from_utf8_lossy(&output.stderr).trim()));
        }
        let answer = serde_json::from_slice::<Answer>(&output.stdout);
        Ok(answer.map_err(|_| failed("its answer is not a JSON object"))?.token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_belongs_to_one_host_and_port() {
        let arguments = ["-c", r#"echo "{\"token\": \"$0 $1\"}""#].map(Into::into).into();
        let settings = Settings {
            variables: [("TF_TOKEN_my__host_test".into(), "variable\n".into())].into(),
            tokens: ["my-host.test", "b.test"].map(|host| (host.into(), "block".into())).into(),
            helper: Some(Helper { program: "sh".into(), arguments }),
            ..Settings::default()
        };
        let token = |host| settings.token(host).unwrap().unwrap();
        assert_eq!(token("My-Host.test:443"), "variable");
        assert_eq!(token("b.test"), "block");
        assert_eq!(token("BÜcher.test:1"), "get xn--bcher-kva.test:1");
        assert_eq!(token("b.test:8443"), "get b.test:8443");
    }
}
