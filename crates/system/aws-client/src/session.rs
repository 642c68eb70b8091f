//! A session: one identity in one region, built from the settings that OpenTofu's `s3` backend and
//! `aws_kms` key provider share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{AppName, BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use serde_json::{Map, Value};
use trueup_http::block_on;

use crate::credentials::{CredentialsCache, Source, SourceSelector};
use crate::error::Operation;
use crate::profiles::Profiles;
use crate::settings::{Env, Settings};
use crate::{Error, Result, transport};

/// How long one attempt may go without an answer.
pub(crate) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_RETRIES: u32 = 5;

/// Each service, and the deprecated setting for its endpoint.
const SERVICES: [(&str, &str); 6] = [
    ("s3", "endpoint"),
    ("dynamodb", "dynamodb_endpoint"),
    ("sts", "sts_endpoint"),
    ("iam", "iam_endpoint"),
    ("kms", ""),
    ("sso", ""),
];

#[derive(Clone)]
pub struct Session(Arc<SessionState>);

struct SessionState {
    config: SdkConfig,
    endpoints: BTreeMap<&'static str, String>,
    source: Source,
    cache: CredentialsCache,
    sts: aws_sdk_sts::Client,
}

impl Session {
    /// Fetches credentials, and checks them and their account unless the settings say to skip that.
    /// Settings that belong to one service, such as `bucket`, are ignored.
    pub fn new(settings: &Map<String, Value>, env: Env) -> Result<Self> {
        let settings = Settings::new(settings, env);
        settings.at_most_one("allowed_account_ids", "forbidden_account_ids")?;
        let (region, endpoints) = (Region::new(region(&settings)?), endpoints(&settings)?);
        let profiles = Profiles::load(&settings)?;
        let (http, cache) = (transport::client(&settings, &profiles)?, CredentialsCache::default());
        let (retries, timeouts) = (retries(&settings)?, timeouts(Duration::ZERO));

        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .region(region.clone())
            .profile_files(profiles.files.clone())
            .profile_name(profiles.selected_name())
            .http_client(http.clone())
            .retry_config(retries)
            .timeout_config(timeouts.clone())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .credentials_provider(cache.clone())
            .identity_cache(IdentityCache::no_cache());
        if let Ok(name) = AppName::new("trueup") {
            loader = loader.app_name(name);
        }
        // When these two are not set, the SDK takes them from the environment and the profile.
        if settings.flag("use_fips_endpoint")? {
            loader = loader.use_fips(true);
        }
        if settings.flag("use_dualstack_endpoint")? {
            loader = loader.use_dual_stack(true);
        }
        let config = block_on(loader.load());

        let sdk = (ProviderConfig::without_region().with_region(Some(region)))
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_http_client(http)
            .with_timeout_config(timeouts);
        let (settings, profiles, sso_endpoint) = (&settings, &profiles, endpoints.get("sso"));
        let source =
            SourceSelector { settings, profiles, sdk, config: &config, sso_endpoint }.select()?;
        let sts = sts_client(&config, endpoints.get("sts"), settings.text("sts_region")?);
        let session = Self(Arc::new(SessionState { config, endpoints, source, cache, sts }));
        session.run(async { Ok(()) })?;
        session.check_account(settings)?;
        Ok(session)
    }

    fn check_account(&self, settings: &Settings) -> Result<()> {
        let allowed = settings.list("allowed_account_ids")?;
        let forbidden = settings.list("forbidden_account_ids")?;
        let list = if allowed.is_empty() { "forbidden_account_ids" } else { "allowed_account_ids" };
        if settings.flag("skip_credentials_validation")? {
            if !settings.has(list) {
                return Ok(());
            } else if settings.flag("skip_requesting_account_id")? {
                let why = "cannot be checked while `skip_requesting_account_id` is set";
                return Err(settings.invalid(list, why));
            }
        }
        let operation =
            Operation { action: "sts:GetCallerIdentity", resource: "the credentials".into() };
        let identity = self.send(&operation, self.0.sts.get_caller_identity().send())?;
        let account =
            identity.account.ok_or_else(|| operation.failed("the answer names no account"))?;
        if forbidden.contains(&account) || !(allowed.is_empty() || allowed.contains(&account)) {
            let detail = format!("The credentials belong to {account}, which `{list}` rules out.");
            return Err(Error::new("Wrong AWS account", detail).hint("Check the profile or role."));
        }
        Ok(())
    }

    pub(crate) fn config(&self) -> &SdkConfig {
        &self.0.config
    }

    pub(crate) fn endpoint(&self, service: &str) -> Option<&String> {
        self.0.endpoints.get(service)
    }

    /// Sends one of the SDK's requests, and waits for its response.
    pub(crate) fn send<T: Send, E: ProvideErrorMetadata + std::error::Error + 'static>(
        &self,
        operation: &Operation,
        request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>> + Send,
    ) -> Result<T> {
        self.run(async { request.await.map_err(|it| operation.error(it)) })
    }

    /// Renews the credentials if they are about to expire, and then waits for `work`.
    pub(crate) fn run<T: Send>(&self, work: impl Future<Output = Result<T>> + Send) -> Result<T> {
        let SessionState { source, cache, sts, .. } = &*self.0;
        block_on(async {
            let keys = cache.fresh(source, sts).await?;
            work.await.map_err(|it| it.redacting(keys.session_token().unwrap_or_default()))
        })
    }
}

fn sts_client(
    config: &SdkConfig,
    endpoint: Option<&String>,
    region: Option<String>,
) -> aws_sdk_sts::Client {
    let mut config = aws_sdk_sts::config::Builder::from(config);
    if let Some(region) = region {
        config = config.region(Region::new(region));
    }
    if let Some(endpoint) = endpoint {
        config = config.endpoint_url(endpoint).use_fips(false).use_dual_stack(false);
    }
    aws_sdk_sts::Client::from_conf(config.build())
}

/// `extra` is the additional time that is allowed for sending a large body.
pub(crate) fn timeouts(extra: Duration) -> TimeoutConfig {
    TimeoutConfig::builder()
        .connect_timeout(transport::CONNECT_TIMEOUT)
        .disable_read_timeout()
        .operation_attempt_timeout(ATTEMPT_TIMEOUT + extra)
        .operation_timeout(2 * (ATTEMPT_TIMEOUT + extra))
        .build()
}

fn region(settings: &Settings) -> Result<String> {
    let region = settings.text_or("region", &["AWS_REGION", "AWS_DEFAULT_REGION"])?;
    let region = region.ok_or_else(|| settings.invalid("region", "or AWS_REGION must be set"))?;
    // Only the form of the name is checked, since a fixed list would refuse new regions.
    let is_word = |it: &&str| !it.is_empty() && it.bytes().all(|c| c.is_ascii_lowercase());
    let is_usual = match region.split('-').collect::<Vec<_>>()[..] {
        ["aws", .., "global"] => true,
        [ref words @ .., number] => {
            words.len() > 1 && words.iter().all(is_word) && number.parse::<u8>().is_ok()
        }
        [] => false,
    };
    if !is_usual && settings.has("region") && !settings.flag("skip_region_validation")? {
        return Err(Error::setting(format!("`region` is {region:?}, which is not an AWS region."))
            .hint("For an S3-compatible store, set `skip_region_validation = true`."));
    }
    Ok(region)
}

/// Finds each service's custom endpoint. For a service without one, the SDK itself looks at
/// `AWS_ENDPOINT_URL` and the profile.
fn endpoints(settings: &Settings) -> Result<BTreeMap<&'static str, String>> {
    let (nested, mut found) = (settings.nested("endpoints")?, BTreeMap::new());
    for (service, deprecated) in SERVICES {
        let name = format!("endpoints.{service}");
        let current = nested.as_ref().map(|it| it.text(service)).transpose()?.flatten();
        if current.is_some() && settings.has(deprecated) {
            return Err(settings.invalid(deprecated, &format!("cannot be set beside `{name}`")));
        }
        let upper = service.to_uppercase();
        let variables = [&*format!("AWS_ENDPOINT_URL_{upper}"), &format!("AWS_{upper}_ENDPOINT")];
        let Some(url) = current.or(settings.text_or(deprecated, &variables)?) else { continue };
        let url = if url.contains("://") { url } else { format!("https://{url}") };
        let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
        if rest.is_none_or(|it| it.is_empty() || it.contains(['@', '?', ' '])) {
            let must = "must be an http or https URL, without a login or a query";
            return Err(settings.invalid(&name, must));
        }
        found.insert(service, url);
    }
    Ok(found)
}

fn retries(settings: &Settings) -> Result<RetryConfig> {
    let config = match settings.text_or("retry_mode", &["AWS_RETRY_MODE"])?.as_deref() {
        Some("adaptive") => RetryConfig::adaptive(),
        Some("standard") | None => RetryConfig::standard(),
        // The AWS CLI has a third mode, `legacy`, which the environment may name for its sake.
        Some(_) if !settings.has("retry_mode") => RetryConfig::standard(),
        Some(_) => {
            return Err(settings.invalid("retry_mode", "must be \"standard\" or \"adaptive\""));
        }
    };
    Ok(config
        .with_max_attempts(
            settings.count("max_retries")?.unwrap_or(DEFAULT_RETRIES).saturating_add(1),
        )
        .with_initial_backoff(Duration::from_millis(250))
        .with_max_backoff(Duration::from_secs(10)))
}
