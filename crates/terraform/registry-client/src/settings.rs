//! The user's settings for registries, and the lookup of a host's token in them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use trueup_http::{Error, normalize_host};

/// What the environment and the CLI configuration say about registries. Hosts are in the form that
/// [`normalize_host`] gives. `Debug` prints none of it, because it holds tokens.
#[derive(Clone, Default)]
pub struct NetworkSettings {
    /// The process's environment variables.
    pub variables: BTreeMap<String, String>,
    /// The tokens from `credentials` blocks, by host.
    pub tokens: BTreeMap<String, String>,
    pub helper: Option<CredentialsHelper>,
    /// The services from `host` blocks, by host. They replace that host's discovery document.
    pub services: BTreeMap<String, BTreeMap<String, String>>,
    /// From `registry_protocols`. `TF_REGISTRY_DISCOVERY_RETRY` overrides it.
    pub retries: Option<u32>,
    /// From `registry_protocols`. `TF_REGISTRY_CLIENT_TIMEOUT` overrides it.
    pub timeout_seconds: Option<u32>,
}

/// The program that a `credentials_helper` block names.
#[derive(Clone)]
pub struct CredentialsHelper {
    pub program: PathBuf,
    pub arguments: Vec<String>,
}

impl NetworkSettings {
    /// An empty variable counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).filter(|it| !it.is_empty()).cloned()
    }

    pub(crate) fn number(&self, variable: &str) -> Option<u32> {
        self.variable(variable)?.parse().ok()
    }

    /// Looks in the `TF_TOKEN_` variables, then in `credentials` blocks, and then asks the helper.
    pub(crate) fn token(&self, host: &str) -> Result<Option<String>, Error> {
        let host = normalize_host(host);
        let from_environment = self.variables.iter().find_map(|(name, token)| {
            let name = name.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
            (normalize_host(&name) == host && !token.is_empty()).then_some(token)
        });
        match (from_environment.or_else(|| self.tokens.get(&host)), &self.helper) {
            (None, Some(helper)) => helper.token(&host),
            (token, _) => Ok(token.map(|it| it.trim().into())),
        }
    }
}

impl fmt::Debug for NetworkSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NetworkSettings").finish_non_exhaustive()
    }
}

impl CredentialsHelper {
    fn token(&self, host: &str) -> Result<Option<String>, Error> {
        #[derive(serde::Deserialize)]
        struct HelperOutput {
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
        let parsed = serde_json::from_slice::<HelperOutput>(&output.stdout);
        Ok(parsed.map_err(|_| failed("its output is not a JSON object"))?.token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_belongs_to_one_host_and_port() {
        let arguments = ["-c", r#"echo "{\"token\": \"$0 $1\"}""#].map(Into::into).into();
        let settings = NetworkSettings {
            variables: [("TF_TOKEN_my__host_test".into(), "variable\n".into())].into(),
            tokens: ["my-host.test", "b.test"].map(|host| (host.into(), "block".into())).into(),
            helper: Some(CredentialsHelper { program: "sh".into(), arguments }),
            ..NetworkSettings::default()
        };
        let token = |host| settings.token(host).unwrap().unwrap();
        assert_eq!(token("My-Host.test:443"), "variable");
        assert_eq!(token("b.test"), "block");
        assert_eq!(token("BÜcher.test:1"), "get xn--bcher-kva.test:1");
        assert_eq!(token("b.test:8443"), "get b.test:8443");
    }
}
