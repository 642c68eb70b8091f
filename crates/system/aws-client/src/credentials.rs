//! Where credentials come from, in OpenTofu's order, and their renewal.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_sdk_sts::config::Region;

use crate::error::causes;
use crate::fields::Fields;
use crate::profiles::Profiles;
use crate::roles::{Role, Token};
use crate::{Error, program};

/// Long enough for a `credential_process` that waits for a hardware key.
const PROVIDER_TIMEOUT: Duration = Duration::from_secs(60);
/// Off EC2, nothing ever answers.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);
const RENEW_AHEAD: Duration = Duration::from_secs(300);
const WHERE_TO_PUT_THEM: &str =
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile in AWS_PROFILE.";

pub(crate) enum Source {
    Keys(Credentials),
    Provider { name: String, hint: String, provider: SharedCredentialsProvider },
    Program { profile: String, line: String },
    Role(Role, Box<Source>),
    WebIdentity(Role, Token),
}

/// The sources that need no profile.
pub(crate) struct Surroundings<'a> {
    pub(crate) settings: &'a Fields<'a>,
    pub(crate) profiles: &'a Profiles,
    pub(crate) sdk: ProviderConfig,
}

impl Surroundings<'_> {
    pub(crate) fn source(&self) -> Result<Source, Error> {
        let role = Role::configured(self.settings)?;
        let none = || Error::credentials("No credentials were found.").hint(WHERE_TO_PUT_THEM);
        let base = self.base()?.ok_or_else(none)?;
        Ok(match role {
            Some(role) => Source::Role(role, Box::new(base)),
            None => base,
        })
    }

    /// The first source that is set up is the only one tried: a failure never changes who acts.
    fn base(&self) -> Result<Option<Source>, Error> {
        let Self { settings, profiles, .. } = self;
        let web_identity = |members: &Fields| {
            Role::of_web_identity(members).map(|(role, it)| Some(Source::WebIdentity(role, it)))
        };
        if let Some(members) = settings.nested("assume_role_with_web_identity")? {
            return web_identity(&members);
        }
        let names = ["access_key", "secret_key", "token"];
        let [id, secret, token] = names.map(|it| settings.text(it));
        if let found @ Some(_) = keys(names, [id?, secret?, token?])? {
            return Ok(found);
        }
        if !settings.has("profile") {
            if let found @ Some(_) = self.environment()? {
                return Ok(found);
            } else if settings.variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"]).is_some() {
                let env = |name: &str| settings.variable(&[name]);
                return web_identity(&Fields::new(&Default::default(), &env));
            }
        }
        match profiles.source(self)?.or_else(|| self.container()) {
            None => self.instance(),
            found => Ok(found),
        }
    }

    pub(crate) fn environment(&self) -> Result<Option<Source>, Error> {
        let id = self.settings.variable(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"]);
        let secret = self.settings.variable(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"]);
        // AWS's own tools pass over half a pair in the environment.
        if id.is_none() || secret.is_none() {
            return Ok(None);
        }
        let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        keys(names, [id, secret, self.settings.variable(&names[2..])])
    }

    pub(crate) fn container(&self) -> Option<Source> {
        let names =
            ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
        self.settings.variable(&names)?;
        let provider = EcsCredentialsProvider::builder().configure(&self.sdk).build();
        Some(Source::provider("The container's agent", "Check the task's or pod's role.", provider))
    }

    pub(crate) fn instance(&self) -> Result<Option<Source>, Error> {
        let disabled = self.settings.variable(&["AWS_EC2_METADATA_DISABLED"]).unwrap_or_default();
        if self.settings.flag("skip_metadata_api_check")? || disabled.eq_ignore_ascii_case("true") {
            return Ok(None);
        }
        let find = |name: &str| {
            let found = self.settings.text_or(name, &[&format!("AWS_{}", name.to_uppercase())])?;
            Ok::<_, Error>(found.or_else(|| self.profiles.get(name)))
        };
        let (address, mode) =
            ("ec2_metadata_service_endpoint", "ec2_metadata_service_endpoint_mode");
        let mut client = aws_config::imds::Client::builder().configure(&self.sdk).max_attempts(2);
        client = client.operation_attempt_timeout(METADATA_TIMEOUT);
        if let Some(text) = find(mode)? {
            let invalid = |_| self.settings.invalid(mode, "must be \"IPv4\" or \"IPv6\"");
            client = client.endpoint_mode(text.parse().map_err(invalid)?);
        }
        if let Some(text) = find(address)? {
            let invalid = |_| self.settings.invalid(address, "must be a URL");
            client = client.endpoint(text).map_err(invalid)?;
        }
        let provider = ImdsCredentialsProvider::builder().configure(&self.sdk);
        let name = "No credentials are set, and the instance metadata service";
        Ok(Some(Source::provider(
            name,
            WHERE_TO_PUT_THEM,
            provider.imds_client(client.build()).build(),
        )))
    }
}

/// A key's id, its secret and a session token, under these `names`.
pub(crate) fn keys(names: [&str; 3], found: [Option<String>; 3]) -> Result<Option<Source>, Error> {
    let found = found.map(|it| it.map(|text| String::from(text.trim())));
    // The id and the token go in headers.
    let is_malformed = |text: &String| !text.bytes().all(|it| it.is_ascii_graphic());
    if let Some(index) = [0, 2].into_iter().find(|it| found[*it].iter().any(is_malformed)) {
        return Err(Error::credentials(format!("`{}` is malformed.", names[index])));
    }
    match found {
        [None, None, None] => Ok(None),
        [Some(id), Some(secret), token] => {
            Ok(Some(Source::Keys(Credentials::new(id, secret, token, None, "keys"))))
        }
        _ => Err(Error::credentials(format!("Both `{}` and `{}` are needed.", names[0], names[1]))),
    }
}

impl Source {
    pub(crate) fn provider(
        name: impl Into<String>,
        hint: impl Into<String>,
        provider: impl ProvideCredentials + 'static,
    ) -> Self {
        let provider = SharedCredentialsProvider::new(provider);
        Self::Provider { name: name.into(), hint: hint.into(), provider }
    }

    async fn fetch(&self, sts: &Sts) -> Result<Credentials, Error> {
        match self {
            Self::Keys(keys) => Ok(keys.clone()),
            Self::Role(role, base) => {
                role.assume(sts.client(Some(Box::pin(base.fetch(sts)).await?))).await
            }
            Self::WebIdentity(role, token) => role.assume_with(token, sts.client(None)).await,
            Self::Provider { name, hint, provider } => {
                let ask = async { provider.provide_credentials().await.map_err(|it| causes(&it)) };
                in_time(name, hint, ask).await
            }
            Self::Program { profile, line } => {
                let name = format!("The `credential_process` of {profile:?}");
                in_time(&name, "Run it yourself to see what it needs.", program::run(line)).await
            }
        }
    }
}

async fn in_time(
    name: &str,
    hint: &str,
    ask: impl Future<Output = Result<Credentials, String>>,
) -> Result<Credentials, Error> {
    let answer = tokio::time::timeout(PROVIDER_TIMEOUT, ask).await;
    answer.unwrap_or_else(|_| Err("no answer came in time".into())).map_err(|why| {
        let detail = format!("{name} failed: {}.", why.trim_end_matches('.'));
        Error { is_transient: true, ..Error::credentials(detail).hint(hint) }
    })
}

pub(crate) struct Sts {
    pub(crate) config: SdkConfig,
    pub(crate) endpoint: Option<String>,
    pub(crate) region: Option<String>,
}

impl Sts {
    pub(crate) fn client(&self, caller: Option<Credentials>) -> aws_sdk_sts::Client {
        let mut config = aws_sdk_sts::config::Builder::from(&self.config);
        if let Some(caller) = caller {
            config = config.credentials_provider(caller);
        }
        if let Some(region) = &self.region {
            config = config.region(Region::new(region.clone()));
        }
        if let Some(endpoint) = &self.endpoint {
            config = config.endpoint_url(endpoint).use_fips(false).use_dual_stack(false);
        }
        aws_sdk_sts::Client::from_conf(config.build())
    }
}

/// The credentials in use, and when to renew them. They are renewed before a call and not inside
/// it, so that a failure keeps its own message.
#[derive(Clone, Debug, Default)]
pub(crate) struct Current(Arc<Mutex<Option<Held>>>);

type Held = (Credentials, Option<SystemTime>);

impl Current {
    pub(crate) async fn renewed(&self, source: &Source, sts: &Sts) -> Result<Credentials, Error> {
        let now = SystemTime::now();
        let held = match self.held() {
            Some((keys, due)) if due.is_none_or(|due| now < due) => return Ok(keys),
            held => held.map(|it| it.0),
        };
        let keys = match source.fetch(sts).await {
            Ok(keys) => keys,
            Err(error) => held.filter(|it| it.expiry() > Some(SystemTime::now())).ok_or(error)?,
        };
        let ahead =
            |end: SystemTime| RENEW_AHEAD.min(end.duration_since(now).unwrap_or_default() / 2);
        let due = keys.expiry().map(|end| end - ahead(end));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((keys.clone(), due));
        Ok(keys)
    }

    fn held(&self) -> Option<Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl ProvideCredentials for Current {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        let keys = self.held().map(|it| it.0);
        future::ProvideCredentials::ready(keys.ok_or_else(CredentialsError::not_loaded_no_source))
    }
}
