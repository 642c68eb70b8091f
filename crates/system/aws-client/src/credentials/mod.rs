//! Fetches credentials from their source, and renews them before they expire.

mod instance;
mod precedence;
mod process;
mod role;
mod sso;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};
use serde_json::Value;
use trueup_http::describe_causes;

use crate::{Error, Result};
use instance::InstanceMetadata;
pub(crate) use precedence::SourceSelector;
use role::{Role, WebIdentityToken};
use sso::SingleSignOn;

/// This is long enough for a `credential_process` that waits for a hardware key.
const PROVIDER_TIMEOUT: Duration = Duration::from_secs(60);
const RENEW_AHEAD: Duration = Duration::from_secs(300);
const SET_CREDENTIALS: &str =
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile in AWS_PROFILE.";

/// Where credentials come from.
pub(crate) enum Source {
    Keys(Credentials),
    /// One of `aws-config`'s providers, with the name and hint to show if it fails.
    Provider {
        name: String,
        hint: String,
        provider: SharedCredentialsProvider,
    },
    Process {
        profile: String,
        command: String,
    },
    SingleSignOn {
        profile: String,
        client: SingleSignOn,
    },
    Instance(InstanceMetadata),
    /// A role, and the source of the credentials that assume it.
    Role(Role, Box<Source>),
    WebIdentity(Role, WebIdentityToken),
}

impl Source {
    fn provider(name: &str, hint: &str, provider: impl ProvideCredentials + 'static) -> Self {
        let provider = SharedCredentialsProvider::new(provider);
        Self::Provider { name: name.into(), hint: hint.into(), provider }
    }

    async fn fetch(&self, sts: &aws_sdk_sts::Client) -> Result<Credentials> {
        match self {
            Self::Keys(keys) => Ok(keys.clone()),
            Self::Role(role, base) => role.assume(Box::pin(base.fetch(sts)).await?, sts).await,
            Self::WebIdentity(role, token) => role.assume_with_web_identity(token, sts).await,
            Self::Provider { name, hint, provider } => {
                let fetch = async {
                    provider.provide_credentials().await.map_err(|it| describe_causes(&it))
                };
                with_timeout(name, hint, fetch).await
            }
            Self::Instance(metadata) => metadata.fetch(),
            Self::SingleSignOn { profile, client } => {
                let hint = format!("Run `aws sso login --profile {profile}`.");
                let fetch = Box::pin(client.fetch());
                with_timeout(&format!("Single sign-on for {profile:?}"), &hint, fetch).await
            }
            Self::Process { profile, command } => {
                let name = format!("The `credential_process` of {profile:?}");
                let hint = "Run it yourself to see what it needs.";
                with_timeout(&name, hint, process::run(command)).await
            }
        }
    }
}

async fn with_timeout(
    name: &str,
    hint: &str,
    fetch: impl Future<Output = Result<Credentials, String>>,
) -> Result<Credentials> {
    let outcome = tokio::time::timeout(PROVIDER_TIMEOUT, fetch).await;
    outcome.unwrap_or_else(|_| Err("no answer came in time".into())).map_err(|why| {
        let detail = format!("{name} failed: {}.", why.trim_end_matches('.'));
        Error { is_transient: true, ..Error::credentials(detail).hint(hint) }
    })
}

/// Reads the JSON in which programs and the metadata service give credentials. They differ in
/// `token_name`, the name of the session token.
fn keys_in_json(answer: &Value, token_name: &str) -> Option<Credentials> {
    let text = |name: &str| answer[name].as_str().filter(|it| !it.is_empty());
    let expiry = match text("Expiration") {
        Some(time) => Some(
            DateTime::from_str(time, DateTimeFormat::DateTimeWithOffset).ok()?.try_into().ok()?,
        ),
        None => None,
    };
    let (id, secret) = (text("AccessKeyId")?, text("SecretAccessKey")?);
    let token = text(token_name).map(String::from);
    (fits_in_header(Some(id)) && fits_in_header(token.as_deref()))
        .then(|| Credentials::new(id, secret, token, expiry, "JSON"))
}

/// An access key id and a session token are sent in headers, which allow only printable ASCII.
fn fits_in_header(text: Option<&str>) -> bool {
    text.unwrap_or_default().bytes().all(|it| it.is_ascii_graphic())
}

/// The credentials in use. They are renewed before a request, and not by the SDK's own cache during
/// it, so that a failure to get them is not reported as a failure of that request.
#[derive(Clone, Debug, Default)]
pub(crate) struct CredentialsCache(Arc<Mutex<Option<Cached>>>);

/// Credentials, and the time to renew them if they expire.
type Cached = (Credentials, Option<SystemTime>);

impl CredentialsCache {
    /// If renewal fails, the old credentials are used for as long as they are valid.
    pub(crate) async fn fresh(
        &self,
        source: &Source,
        sts: &aws_sdk_sts::Client,
    ) -> Result<Credentials> {
        let now = SystemTime::now();
        let old = match self.cached() {
            Some((keys, due)) if due.is_none_or(|due| now < due) => return Ok(keys),
            cached => cached.map(|it| it.0),
        };
        let still_valid =
            |error| old.filter(|it| it.expiry() > Some(SystemTime::now())).ok_or(error);
        let keys = source.fetch(sts).await.or_else(still_valid)?;
        let ahead =
            |end: SystemTime| RENEW_AHEAD.min(end.duration_since(now).unwrap_or_default() / 2);
        let due = keys.expiry().map(|end| end - ahead(end));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((keys.clone(), due));
        Ok(keys)
    }

    fn cached(&self) -> Option<Cached> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl ProvideCredentials for CredentialsCache {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        let keys = self.cached().map(|it| it.0);
        future::ProvideCredentials::ready(keys.ok_or_else(CredentialsError::not_loaded_no_source))
    }
}
