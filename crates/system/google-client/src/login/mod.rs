//! Chooses the credentials as Google's Go libraries do, and keeps a valid token at hand.

mod failure;
mod file;
mod subject_token;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use google_cloud_auth::credentials::{
    CacheableResource, Credentials, CredentialsProvider, EntityTag, impersonated, mds,
};
use google_cloud_auth::errors::CredentialsError;
use http::header::AUTHORIZATION;
use http::{Extensions, HeaderMap, HeaderValue};
use trueup_http::block_on;

use crate::{Environment, Error, Result};
use file::CredentialsFile;

pub(crate) const DEFAULT_UNIVERSE: &str = "googleapis.com";
const STORAGE_SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_write";
const QUOTA_PROJECT_HEADER: &str = "x-goog-user-project";
/// Go uses this address and not its name, which a container's own DNS may not know.
/// `GCE_METADATA_HOST` overrides it.
const METADATA_SERVER: &str = "http://169.254.169.254";
/// How long it may take to get a token. The library sets no limit of its own.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// Outside Google Cloud, nothing may answer at the metadata server's address.
const METADATA_TIME_LIMIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Login {
    pub identity: Identity,
    pub impersonation: Option<Impersonation>,
}

#[derive(Default)]
pub enum Identity {
    /// The file that `GOOGLE_APPLICATION_CREDENTIALS` names, or else gcloud's, or else the
    /// metadata server.
    #[default]
    ApplicationDefault,
    AccessToken(String),
    /// The text of a credentials file, such as a service account's key.
    Credentials(String),
}

/// A service account to act as, and the accounts through which that right is passed on.
pub struct Impersonation {
    pub service_account: String,
    pub delegates: Vec<String>,
}

pub(crate) struct TokenSource {
    source: Source,
    impersonation: Option<Impersonation>,
    universe: String,
    quota_project: Option<String>,
    /// The library's credentials, which renew their token before it expires. They never recover
    /// from a refusal or from a request that hangs, so they are made again after any failure.
    credentials: Mutex<Option<Credentials>>,
    has_worked: AtomicBool,
}

enum Source {
    Token(FixedToken),
    File(CredentialsFile),
    MetadataServer,
}

impl TokenSource {
    pub(crate) fn new(login: Login, universe: &str, env: Environment) -> Result<Self> {
        let source = match login.identity {
            Identity::AccessToken(token) => Source::Token(FixedToken::new(&token)?),
            Identity::Credentials(text) => {
                Source::File(CredentialsFile::parse(&text, "the given credentials", universe)?)
            }
            Identity::ApplicationDefault => CredentialsFile::application_default(universe, env)?
                .map_or(Source::MetadataServer, Source::File),
        };
        Ok(Self {
            source,
            impersonation: login.impersonation,
            universe: universe.into(),
            quota_project: env("GOOGLE_CLOUD_QUOTA_PROJECT"),
            credentials: Mutex::default(),
            has_worked: AtomicBool::new(false),
        })
    }

    /// The headers that authorize a request.
    pub(crate) fn headers(&self) -> Result<Vec<(&'static str, String)>> {
        let given = block_on(self.fetch()).inspect_err(|_| self.forget())?;
        self.has_worked.store(true, Ordering::Relaxed);
        let text = |name: &str| Some(given.get(name)?.to_str().ok()?.to_owned());
        let project = self.quota_project.clone().or_else(|| text(QUOTA_PROJECT_HEADER));
        let headers = [("authorization", text("authorization")), (QUOTA_PROJECT_HEADER, project)];
        Ok(headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }

    pub(crate) fn can_renew(&self) -> bool {
        self.impersonation.is_some() || !matches!(self.source, Source::Token(_))
    }

    /// Makes the next request log in again.
    pub(crate) fn forget(&self) {
        *self.current() = None;
    }

    fn current(&self) -> MutexGuard<'_, Option<Credentials>> {
        self.credentials.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn fetch(&self) -> Result<HeaderMap> {
        let credentials = self.credentials()?;
        let is_guess = matches!(self.source, Source::MetadataServer)
            && !self.has_worked.load(Ordering::Relaxed);
        let limit = match &self.source {
            Source::MetadataServer if is_guess && self.impersonation.is_none() => {
                METADATA_TIME_LIMIT
            }
            Source::File(file) => TIME_LIMIT + file.time_for_program(),
            _ => TIME_LIMIT,
        };
        let answer = tokio::time::timeout(limit, credentials.headers(Extensions::new())).await;
        let failure = match answer {
            Ok(Ok(CacheableResource::New { data, .. })) => return Ok(data),
            Ok(Ok(CacheableResource::NotModified)) => unreachable!("no cached version was named"),
            Ok(Err(error)) => failure::Failure::of(&error),
            Err(_) => failure::Failure::timed_out(limit),
        };
        Err(match is_guess && failure.suggests_no_metadata_server(self.impersonation.is_some()) {
            true => failure.without_credentials(),
            false => failure.into_error(&self.to_string(), self.hint()),
        })
    }

    fn credentials(&self) -> Result<Credentials> {
        let mut current = self.current();
        if let Some(credentials) = &*current {
            return Ok(credentials.clone());
        }
        let built = self.build().map_err(|why| {
            Error::invalid(format!("Could not log in with {self}: {why}."), self.hint())
        })?;
        Ok(current.insert(built).clone())
    }

    fn build(&self) -> Result<Credentials, String> {
        // The library takes its cryptography from this global, and panics if it is not set.
        #[allow(deprecated, reason = "the post-quantum provider is a large C library to build")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let own = match &self.source {
            Source::Token(token) => token.clone().into(),
            Source::File(file) => file.credentials(self.quota_project.as_deref())?,
            Source::MetadataServer => {
                // The library panics if it cannot make a client, as where no CA is installed.
                reqwest::Client::builder()
                    .build()
                    .map_err(|it| trueup_http::describe_causes(&it))?;
                let builder = mds::Builder::default().with_endpoint(METADATA_SERVER);
                builder.build().map_err(|it| it.to_string())?
            }
        };
        let Some(Impersonation { service_account, delegates }) = &self.impersonation else {
            return Ok(own);
        };
        let delegates = delegates.iter().map(|it| format!("projects/-/serviceAccounts/{it}"));
        let builder = impersonated::Builder::from_source_credentials(own)
            .with_target_principal(service_account)
            .with_delegates(delegates)
            .with_scopes([STORAGE_SCOPE])
            .with_universe_domain(&self.universe);
        builder.build().map_err(|it| it.to_string())
    }

    fn hint(&self) -> &'static str {
        match &self.source {
            _ if self.impersonation.is_some() => {
                "Check the credentials. Each account in the chain also needs \
                 roles/iam.serviceAccountTokenCreator on the next one."
            }
            Source::Token(_) => "Give a new access token.",
            Source::File(file) => file.hint(),
            Source::MetadataServer => "Check that this machine or workload has a service account.",
        }
    }
}

/// Completes the phrase "Could not log in with".
impl fmt::Display for TokenSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.source {
            Source::Token(_) => "the access token",
            Source::File(file) => &file.origin,
            Source::MetadataServer => "the metadata server",
        })?;
        self.impersonation.iter().try_for_each(|it| write!(f, " as {}", it.service_account))
    }
}

/// A token that the user gave. Its header is marked as sensitive, which hides it from `Debug`.
#[derive(Clone, Debug)]
struct FixedToken(HeaderValue);

impl FixedToken {
    fn new(token: &str) -> Result<Self> {
        let header = HeaderValue::try_from(format!("Bearer {}", token.trim())).ok();
        let mut header = header.filter(|it| it.to_str().is_ok()).ok_or_else(|| {
            let hint = "Give what `gcloud auth print-access-token` prints.";
            Error::invalid("The access token is not one line of ASCII text.", hint)
        })?;
        header.set_sensitive(true);
        Ok(Self(header))
    }
}

impl CredentialsProvider for FixedToken {
    async fn headers(
        &self,
        _: Extensions,
    ) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        let data = HeaderMap::from_iter([(AUTHORIZATION, self.0.clone())]);
        Ok(CacheableResource::New { entity_tag: EntityTag::new(), data })
    }
}
