//! Exchanges the token that `aws sso login` has cached for a role's credentials.
//!
//! `aws-config` reads and renews the token. Its provider of credentials is not used, because that
//! cannot be given the backend's `endpoints.sso`.

use aws_config::sso::SsoTokenProvider;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::token::ProvideToken;
use aws_sdk_s3::primitives::DateTime;
use trueup_http::{block_on, describe_causes};

use crate::Result;
use crate::error::Operation;
use crate::profiles::{Profile, Profiles};

const SETTINGS: [&str; 5] =
    ["sso_session", "sso_start_url", "sso_region", "sso_account_id", "sso_role_name"];

pub(crate) struct SingleSignOn {
    tokens: SsoTokenProvider,
    client: aws_sdk_sso::Client,
    account: String,
    role: String,
}

impl SingleSignOn {
    pub(super) fn is_set_up(profile: Profile) -> bool {
        SETTINGS.iter().any(|it| profile.get(it).is_some())
    }

    pub(super) fn new(
        profile: Profile,
        profiles: &Profiles,
        config: &SdkConfig,
        endpoint: Option<&String>,
    ) -> Result<Self> {
        let session = profile.get("sso_session");
        let own = |key: &str| {
            let lacking = || profile.invalid(&format!("uses single sign-on, but has no `{key}`"));
            profile.get(key).ok_or_else(lacking)
        };
        // A profile may repeat the settings of its session, as tools that write profiles often do.
        let shared = |key: &str| {
            let Some(session) = session else { return own(key) };
            let section = format!("[sso-session {session}]");
            match (profiles.of_sso_session(session, key), profile.get(key)) {
                (None, _) => Err(profile.invalid(&format!("needs a {section} with `{key}`"))),
                (Some(theirs), Some(own)) if theirs != own => {
                    Err(profile.invalid(&format!("has another `{key}` than its {section}")))
                }
                (Some(theirs), _) => Ok(theirs),
            }
        };
        let (start_url, region) = (shared("sso_start_url")?, shared("sso_region")?);
        let (account, role) = (own("sso_account_id")?.into(), own("sso_role_name")?.into());
        let region = Region::new(region.to_owned());

        // Without a session, the token is cached under its start URL.
        let tokens = (SsoTokenProvider::builder().configure(config).region(region.clone()))
            .start_url(start_url)
            .session_name(session.unwrap_or(start_url));
        let mut config = aws_sdk_sso::config::Builder::from(config).region(region);
        if let Some(endpoint) = endpoint {
            config = config.endpoint_url(endpoint).use_fips(false).use_dual_stack(false);
        }
        let client = aws_sdk_sso::Client::from_conf(config.build());
        Ok(Self { tokens: block_on(tokens.build()), client, account, role })
    }

    /// The error is a phrase.
    pub(super) async fn fetch(&self) -> Result<Credentials, String> {
        let Self { account, role, .. } = self;
        let token = self.tokens.provide_token().await.map_err(|it| describe_causes(&it))?;
        let resource = format!("the role {role} of {account}");
        let operation = Operation { action: "sso:GetRoleCredentials", resource };
        let request = self.client.get_role_credentials().account_id(account).role_name(role);
        let response = request.access_token(token.token()).send().await.map_err(|error| {
            operation.error(error).redacting(token.token()).diagnostic.detail.clone()
        })?;
        let keys = response.role_credentials.and_then(|it| {
            let expiry = Some(it.expiration).filter(|it| *it > 0).map(DateTime::from_millis);
            let expiry = expiry.and_then(|it| it.try_into().ok());
            let (id, secret) = (it.access_key_id?, it.secret_access_key?);
            Some(Credentials::new(id, secret, it.session_token, expiry, "SSO"))
        });
        keys.ok_or_else(|| "the answer holds no credentials".into())
    }
}
