//! Fetches the credentials of an EC2 instance's role from the instance metadata service.
//!
//! The client in `aws-config` is not used, because it has only version 2 of the protocol. That
//! starts with a token, which does not reach a container on an instance whose hop limit is 1. The Go
//! SDK then falls back to version 1, which needs no token, and so does this.

use std::time::Duration;

use aws_credential_types::Credentials;
use serde_json::Value;
use trueup_http::{ClientSettings, HttpClient, Request, Url};

use super::{SET_CREDENTIALS, keys_in_json};
use crate::profiles::Profiles;
use crate::settings::Settings;
use crate::{Error, Result};

/// Outside EC2 the service never answers, so the wait must be short.
const TIMEOUT: Duration = Duration::from_secs(2);
const ATTEMPTS: usize = 3;
const PAUSE: Duration = Duration::from_millis(200);
const MAX_BYTES: u64 = 1 << 20;
const ROLES: &str = "latest/meta-data/iam/security-credentials/";
const RAISE_HOP_LIMIT: &str = "In a container on EC2, the token of IMDSv2 arrives only if the \
    instance's hop limit is 2 or more. Raise it with `aws ec2 modify-instance-metadata-options \
    --http-put-response-hop-limit 2`.";

pub(crate) struct InstanceMetadata {
    client: HttpClient,
    /// It ends in a slash.
    address: String,
    allows_version_1: bool,
}

struct Failure {
    cause: trueup_http::Error,
    /// Whether the service needed a token, and the request for one got no answer.
    lacks_token: bool,
}

impl InstanceMetadata {
    /// Returns `None` if the service is switched off.
    pub(super) fn new(settings: &Settings, profiles: &Profiles) -> Result<Option<Self>> {
        let is_true = |text: Option<String>| text.is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let is_off = match settings.has("skip_metadata_api_check") {
            true => settings.flag("skip_metadata_api_check")?,
            false => is_true(settings.variable(&["AWS_EC2_METADATA_DISABLED"])),
        };
        if is_off {
            return Ok(None);
        }
        let find = |name: &str, variables: &[&str]| {
            Ok::<_, Error>(settings.text_or(name, variables)?.or_else(|| profiles.get(name)))
        };
        let name = "ec2_metadata_service_endpoint_mode";
        let mode = find(name, &["AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"])?;
        let usual = match mode.map(|it| it.trim().to_lowercase()).as_deref() {
            None | Some("ipv4") => "http://169.254.169.254",
            Some("ipv6") => "http://[fd00:ec2::254]",
            Some(_) => return Err(settings.invalid(name, "must be \"IPv4\" or \"IPv6\"")),
        };
        let name = "ec2_metadata_service_endpoint";
        let address = find(name, &["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_URL"])?;
        // As in the Go SDK, a path in the address is ignored.
        let address = Url::parse(address.as_deref().unwrap_or(usual)).and_then(|it| it.join("/"));
        let address = address.map_err(|_| settings.invalid(name, "must be a URL"))?.to_string();
        let allows_version_1 =
            !is_true(find("ec2_metadata_v1_disabled", &["AWS_EC2_METADATA_V1_DISABLED"])?);
        let client = HttpClient::new(ClientSettings::default());
        let client = client.map_err(|why| Error::credentials(format!("{why}.")))?;
        Ok(Some(Self { client, address, allows_version_1 }))
    }

    /// Blocks, for a limited time.
    pub(super) fn fetch(&self) -> Result<Credentials> {
        let mut outcome = self.attempt();
        for _ in 1..ATTEMPTS {
            // A 401 means that the token was needed after all, and it may arrive next time.
            if outcome.as_ref().is_err_and(|it| matches!(it.cause.status, Some(401 | 429 | 500..)))
            {
                std::thread::sleep(PAUSE);
                outcome = self.attempt();
            }
        }
        outcome.map_err(|Failure { cause, lacks_token }| {
            let detail = format!(
                "No credentials are set, and the instance metadata service failed: {cause}."
            );
            let hint = match lacks_token {
                true => format!("{RAISE_HOP_LIMIT} {SET_CREDENTIALS}"),
                false => SET_CREDENTIALS.into(),
            };
            Error { is_transient: true, ..Error::credentials(detail).hint(hint) }
        })
    }

    fn attempt(&self) -> Result<Credentials, Failure> {
        let lifetime = [("x-aws-ec2-metadata-token-ttl-seconds", "300")];
        match self.send("PUT", "latest/api/token", &lifetime) {
            Ok(token) => (self.credentials(&[("x-aws-ec2-metadata-token", token.trim())]))
                .map_err(|cause| Failure { cause, lacks_token: false }),
            Err(cause) if !self.allows_version_1 || cause.status == Some(400) => {
                Err(Failure { lacks_token: cause.status.is_none(), cause })
            }
            Err(refusal) => self.credentials(&[]).map_err(|cause| Failure {
                lacks_token: refusal.status.is_none() && cause.status == Some(401),
                cause,
            }),
        }
    }

    fn credentials(&self, token: &[(&str, &str)]) -> Result<Credentials, trueup_http::Error> {
        let roles = self.send("GET", ROLES, token)?;
        let role = roles.split_whitespace().next();
        let role = role.ok_or_else(|| trueup_http::Error::new("the instance has no role"))?;
        let answer =
            serde_json::from_str::<Value>(&self.send("GET", &format!("{ROLES}{role}"), token)?);
        let keys = answer.ok().and_then(|it| keys_in_json(&it, "Token"));
        keys.ok_or_else(|| trueup_http::Error::new("its answer holds no credentials"))
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        credentials: &[(&str, &str)],
    ) -> Result<String, trueup_http::Error> {
        let url = &Url::parse(&format!("{}{path}", self.address))?;
        // Some servers refuse a PUT that does not state its length.
        let headers = &[("content-length", "0")];
        let request = Request { method, url, headers, credentials, body: &[], timeout: TIMEOUT };
        let response = self.client.send(request, MAX_BYTES)?.successful()?;
        Ok(String::from_utf8_lossy(&response.body).into())
    }
}
