//! Gets a service principal's tokens from Microsoft Entra ID, through `azure_identity`.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use azure_core::Bytes;
use azure_core::cloud::CustomConfiguration;
use azure_core::credentials::TokenCredential;
use azure_core::error::ErrorKind;
use azure_core::http::headers::Headers;
use azure_core::http::{
    AsyncRawResponse, ClientMethodOptions, ClientOptions, HttpClient, Request, RetryOptions,
    StatusCode,
};
use azure_identity::{
    ClientAssertion, ClientAssertionCredential, ClientAssertionCredentialOptions,
    ClientSecretCredential, ClientSecretCredentialOptions,
};
use percent_encoding::percent_decode_str;

use super::Token;
use super::certificate::Certificate;
use super::federation::Federation;
use crate::cloud::Cloud;
use crate::settings::invalid;
use crate::transport::{Call, Transport, parse_url};
use crate::{Error, Result, Settings};

const SERVICE: &str = "Microsoft Entra ID";

pub(super) struct ServicePrincipal(Arc<dyn TokenCredential>);

/// What a service principal proves its identity with.
pub(super) enum Proof {
    Secret(String),
    Certificate(Box<Certificate>),
    Oidc(Federation),
    /// Kubernetes gives the pod its tenant and client in variables of their own.
    WorkloadIdentity(Federation),
}

impl ServicePrincipal {
    pub(super) fn new(
        settings: &Settings,
        proof: Proof,
        transport: &Arc<Transport>,
        cloud: &Cloud,
    ) -> Result<Self> {
        let (tenant, client) = identity(settings, &proof)?;
        let client_options = client_options(transport, cloud);
        let assertion: Box<dyn Fn() -> Result<String> + Send + Sync> = match proof {
            Proof::Secret(secret) => {
                let options = Some(ClientSecretCredentialOptions { client_options });
                let credential =
                    ClientSecretCredential::new(&tenant, client, secret.into(), options);
                return Ok(Self(credential.map_err(own_error)?));
            }
            Proof::Certificate(certificate) => {
                let audience = cloud.authority.below(&format!("{tenant}/oauth2/v2.0/token"));
                let client = client.clone();
                Box::new(move || certificate.assertion(&client, &audience.to_string()))
            }
            Proof::Oidc(source) | Proof::WorkloadIdentity(source) => {
                Box::new(move || source.id_token())
            }
        };
        let options = Some(ClientAssertionCredentialOptions { client_options });
        let credential =
            ClientAssertionCredential::new(tenant, client, Assertion(assertion), options);
        Ok(Self(credential.map_err(own_error)?))
    }

    pub(super) fn token(&self, audience: &str) -> Result<Token> {
        let scope = format!("{audience}/.default");
        let token = trueup_http::block_on(self.0.get_token(&[&scope], None)).map_err(own_error)?;
        Ok(Token::new(token.token.secret().into(), token.expires_on.into()))
    }
}

/// The ids of the tenant and the client.
fn identity(settings: &Settings, proof: &Proof) -> Result<(String, String)> {
    let (mut tenant, mut client) =
        (settings.text("tenant_id"), settings.text_or_file("client_id")?);
    let means = match proof {
        Proof::Secret(_) => "a client secret",
        Proof::Certificate(_) => "a client certificate",
        Proof::Oidc(_) => "OIDC",
        Proof::WorkloadIdentity(_) => {
            tenant = settings.variable("AZURE_TENANT_ID").or(tenant);
            client = settings.variable("AZURE_CLIENT_ID").or(client);
            "a workload identity"
        }
    };
    let missing = |name| invalid(name, format!("is required to log in with {means}"));
    Ok((tenant.ok_or_else(|| missing("tenant_id"))?, client.ok_or_else(|| missing("client_id"))?))
}

fn client_options(transport: &Arc<Transport>, cloud: &Cloud) -> ClientOptions {
    let mut custom = CustomConfiguration::default();
    custom.authority_host = cloud.authority.to_string();
    ClientOptions {
        transport: Some(azure_core::http::Transport::new(Arc::new(Entra(transport.clone())))),
        retry: RetryOptions::none(),
        cloud: Some(Arc::new(custom.into())),
        ..ClientOptions::default()
    }
}

/// Finds the error that this crate passed up through the library, or else describes the library's.
fn own_error(error: azure_core::Error) -> Error {
    let first: &(dyn StdError + 'static) = &error;
    let causes = Vec::from_iter(std::iter::successors(Some(first), |&it| it.source()));
    let own = causes.iter().find_map(|it| it.downcast_ref::<Error>()).cloned();
    own.unwrap_or_else(|| {
        let cause = causes.last().unwrap_or(&first);
        Error::login(format!("The service principal cannot log in: {cause}."))
    })
}

fn library_error(error: Error) -> azure_core::Error {
    azure_core::Error::new(ErrorKind::Credential, error)
}

/// Makes a new assertion for every token, since assertions expire within minutes.
struct Assertion(Box<dyn Fn() -> Result<String> + Send + Sync>);

#[async_trait]
impl ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        self.0().map_err(library_error)
    }
}

impl fmt::Debug for Assertion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Assertion")
    }
}

/// The library's HTTP client. It may block, because each login is polled on a thread of its own.
///
/// Refusals are explained here. The library cannot read a description with a line break in it, and
/// does not say whether a failure is worth another attempt.
#[derive(Debug)]
struct Entra(Arc<Transport>);

#[async_trait]
impl HttpClient for Entra {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let body = self.exchange(request).map_err(library_error)?;
        Ok(AsyncRawResponse::from_bytes(StatusCode::Ok, Headers::new(), body))
    }
}

impl Entra {
    fn exchange(&self, request: &Request) -> Result<Vec<u8>> {
        let url = parse_url(request.url().as_str(), "the cloud's description")?;
        let body = Bytes::from(request.body());
        let form = String::from_utf8_lossy(&body);
        let sent = form.split('&').find_map(|pair| {
            pair.strip_prefix("client_secret=").or_else(|| pair.strip_prefix("client_assertion="))
        });
        let sent = sent.unwrap_or_default();
        let decoded = percent_decode_str(&sent.replace('+', " ")).decode_utf8_lossy().into_owned();
        let call = Call {
            headers: &[("content-type", "application/x-www-form-urlencoded")],
            body: &body,
            secrets: &[sent, &decoded],
            ..Call::new(SERVICE, request.method().as_str(), &url)
        };
        let answer = self.0.json(&call).map_err(|error| {
            error.hint("Check \"tenant_id\", \"client_id\" and the application's credentials.")
        })?;
        // The library takes a missing token for an empty one, and panics on a huge lifetime.
        let token = call.text_at(&answer, "/access_token")?;
        let seconds =
            Token::seconds(&answer["expires_in"]).unwrap_or_default().min(u32::MAX.into());
        Ok(serde_json::json!({"access_token": token, "expires_in": seconds}).to_string().into())
    }
}
