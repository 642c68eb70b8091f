//! Gets tokens for the managed identity of the machine or service that trueup runs on.
//!
//! `azure_identity` is not used. It takes no `msi_endpoint`, and of the hosts that OpenTofu works
//! on, it refuses Cloud Shell, Azure Arc, Azure ML and Service Fabric.

use std::path::Path;
use std::sync::Arc;

use trueup_http::{Response, Url};

use super::Token;
use crate::settings::{invalid, read_text};
use crate::transport::{Call, Transport, escaped, parse_url};
use crate::{Error, Result, Settings};

const VIRTUAL_MACHINE_ENDPOINT: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
const ARC_ENDPOINT: &str = "http://127.0.0.1:40342/metadata/identity/oauth2/token";
const ARC_AGENT: &str = "/opt/azcmagent/bin/himds";
const ARC_KEY_FOLDER: &str = "/var/opt/azcmagent/tokens";

pub(super) struct ManagedIdentity {
    transport: Arc<Transport>,
    host: Host,
    /// Its query has everything but the resource.
    url: Url,
    /// The secret that the host has given this process, if it gives one.
    secret: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Host {
    VirtualMachine,
    /// This includes Functions and Container Apps.
    AppService,
    ServiceFabric,
    MachineLearning,
    CloudShell,
    Arc,
}

impl ManagedIdentity {
    /// Returns `None` unless `use_msi` is set. It sends no request.
    pub(super) fn find(settings: &Settings, transport: &Arc<Transport>) -> Result<Option<Self>> {
        if !settings.flag("use_msi") {
            return Ok(None);
        }
        let (host, address, secret) = Host::detect(settings, Path::new(ARC_AGENT).exists());
        let (version, client_parameter) = match host {
            Host::VirtualMachine => (Some("2018-02-01"), Some("client_id")),
            Host::AppService => (Some("2019-08-01"), Some("client_id")),
            Host::MachineLearning => (Some("2017-09-01"), Some("clientid")),
            Host::ServiceFabric => (Some("2019-07-01-preview"), None),
            Host::Arc => (Some("2020-06-01"), None),
            Host::CloudShell => (None, None),
        };
        let mut url = parse_url(&address, "\"msi_endpoint\", MSI_ENDPOINT or IDENTITY_ENDPOINT")?;
        if let Some(version) = version {
            url = url.with_parameter("api-version", version);
        }
        let default_client = settings.variable("DEFAULT_IDENTITY_CLIENT_ID");
        let default_client = default_client.filter(|_| host == Host::MachineLearning);
        if let Some(client) = settings.text_or_file("client_id")?.or(default_client) {
            let only_one = || invalid("client_id", "cannot choose a managed identity on this host");
            url = url.with_parameter(client_parameter.ok_or_else(only_one)?, &client);
        }
        Ok(Some(Self { transport: transport.clone(), host, url, secret }))
    }

    pub(super) fn token(&self, audience: &str) -> Result<Token> {
        let url = self.url.with_parameter("resource", audience);
        let form = format!("resource={}", escaped(audience));
        let secrets = &[&*self.secret];
        let get = Call { secrets, ..Call::new("The managed identity service", "GET", &url) };
        let metadata = ("metadata", "true");
        let outcome = match self.host {
            Host::VirtualMachine => self.ask(&Call { headers: &[metadata], ..get }),
            Host::AppService => {
                self.ask(&Call { headers: &[("x-identity-header", &self.secret)], ..get })
            }
            Host::ServiceFabric | Host::MachineLearning => {
                self.ask(&Call { headers: &[("secret", &self.secret)], ..get })
            }
            Host::CloudShell => {
                let headers = &[metadata, ("content-type", "application/x-www-form-urlencoded")];
                let (url, body) = (&self.url, form.as_bytes());
                self.ask(&Call { method: "POST", url, headers, body, ..get })
            }
            Host::Arc => {
                let challenge = self.transport.send(&Call { headers: &[metadata], ..get });
                challenge.and_then(|it| arc_key(&it)).and_then(|key| {
                    let headers = &[metadata, ("authorization", &format!("Basic {key}"))];
                    self.ask(&Call { headers, secrets: &[&key], ..get })
                })
            }
        };
        outcome.map_err(|error| {
            error.hint(
                "Check that this machine has a managed identity, and that \"client_id\" is its.",
            )
        })
    }

    fn ask(&self, call: &Call) -> Result<Token> {
        let response = self.transport.send(call)?;
        let answer = call.json_of(&response).map_err(|mut error| {
            // A virtual machine's service answers with these while it is being updated.
            error.is_transient |=
                self.host == Host::VirtualMachine && matches!(response.status(), 404 | 410);
            error
        })?;
        Ok(Token::expiring_as_in(call.text_at(&answer, "/access_token")?, &answer))
    }
}

impl Host {
    /// The kind of host, the address of its service, and its secret.
    fn detect(settings: &Settings, has_arc_agent: bool) -> (Self, String, String) {
        let variable = |name| settings.variable(name);
        let identity_endpoint = variable("IDENTITY_ENDPOINT");
        if let Some((address, secret)) = identity_endpoint.clone().zip(variable("IDENTITY_HEADER"))
        {
            let is_fabric = variable("IDENTITY_SERVER_THUMBPRINT").is_some();
            return (
                if is_fabric { Self::ServiceFabric } else { Self::AppService },
                address,
                secret,
            );
        }
        let (host, address) = match (variable("MSI_ENDPOINT"), variable("MSI_SECRET")) {
            (Some(address), Some(secret)) => return (Self::MachineLearning, address, secret),
            (Some(address), None) => (Self::CloudShell, address),
            (None, _) => match (identity_endpoint, settings.text("msi_endpoint")) {
                (Some(address), _) if variable("IMDS_ENDPOINT").is_some() => (Self::Arc, address),
                (_, Some(address)) => (Self::VirtualMachine, address),
                (address, None) if has_arc_agent => {
                    (Self::Arc, address.unwrap_or_else(|| ARC_ENDPOINT.into()))
                }
                (_, None) => (Self::VirtualMachine, VIRTUAL_MACHINE_ENDPOINT.into()),
            },
        };
        (host, address, String::new())
    }
}

/// Azure Arc's agent names a file that only privileged users can read, and wants its content back.
fn arc_key(challenge: &Response) -> Result<String> {
    read_arc_key(challenge.header("www-authenticate").unwrap_or_default(), ARC_KEY_FOLDER.as_ref())
}

/// Only a key in `folder` is read, so that the service cannot ask for any other file.
fn read_arc_key(challenge: &str, folder: &Path) -> Result<String> {
    let is_key = |path: &&str| path.ends_with(".key") && Path::new(path).parent() == Some(folder);
    let path = challenge.strip_prefix("Basic realm=").filter(is_key).ok_or_else(|| {
        Error::login(format!("Azure Arc's agent did not name a key in {}.", folder.display()))
    })?;
    read_text(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_variables_the_host_is_a_virtual_machine_or_has_arcs_agent() {
        let settings = Settings { values: &Default::default(), env: &|_| None };
        let (host, address, _) = Host::detect(&settings, false);
        assert_eq!((host, &*address), (Host::VirtualMachine, VIRTUAL_MACHINE_ENDPOINT));
        let (host, address, _) = Host::detect(&settings, true);
        assert_eq!((host, &*address), (Host::Arc, ARC_ENDPOINT));
    }

    #[test]
    fn arc_is_sent_only_a_key_from_its_own_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("tokens");
        std::fs::create_dir(&folder).unwrap();
        for (name, is_read) in [("a.key", true), ("a.txt", false), ("../a.key", false)] {
            std::fs::write(folder.join(name), "content").unwrap();
            let key =
                read_arc_key(&format!("Basic realm={}", folder.join(name).display()), &folder);
            assert_eq!(key.ok().as_deref(), is_read.then_some("content"), "{name}");
        }
    }
}
