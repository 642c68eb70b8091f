//! Chooses a login in OpenTofu's order, and gets tokens with it.

mod certificate;
mod cli;
mod federation;
mod managed_identity;
mod service_principal;
mod tokens;

use std::sync::Arc;

use crate::cloud::Cloud;
use crate::transport::Transport;
use crate::{Error, Result, Settings};
use cli::Cli;
use managed_identity::ManagedIdentity;
use service_principal::{Proof, ServicePrincipal};
use tokens::Token;
pub(crate) use tokens::Tokens;

const HINT: &str = "Run `az login`, or set up another login, such as ARM_ACCESS_KEY, or \
    ARM_TENANT_ID and ARM_CLIENT_ID with ARM_CLIENT_SECRET or ARM_USE_OIDC.";

pub(crate) struct Login {
    method: Method,
    /// Why each login that was set up, and comes before this one, could not be used.
    passed_over: Vec<String>,
}

enum Method {
    ServicePrincipal(ServicePrincipal),
    ManagedIdentity(ManagedIdentity),
    Cli(Cli),
}

impl Login {
    /// Like OpenTofu, this passes over a login whose settings are incomplete or unreadable, but not
    /// over one that Azure refuses.
    pub(crate) fn choose(
        settings: &Settings,
        transport: &Arc<Transport>,
        cloud: &Cloud,
    ) -> Result<Self> {
        let principal = |proof: Option<Proof>| -> Result<Option<Method>> {
            let Some(proof) = proof else { return Ok(None) };
            let principal = ServicePrincipal::new(settings, proof, transport, cloud)?;
            Ok(Some(Method::ServicePrincipal(principal)))
        };
        let candidates: [&dyn Fn() -> Result<Option<Method>>; 6] = [
            &|| principal(certificate::read(settings)?.map(Box::new).map(Proof::Certificate)),
            &|| principal(settings.text_or_file("client_secret")?.map(Proof::Secret)),
            &|| principal(federation::oidc(settings, transport)?.map(Proof::Oidc)),
            &|| Ok(ManagedIdentity::find(settings, transport)?.map(Method::ManagedIdentity)),
            &|| principal(federation::workload_identity(settings)?.map(Proof::WorkloadIdentity)),
            &|| Ok(Cli::unless_disabled(settings, transport.timeout).map(Method::Cli)),
        ];
        let mut passed_over = Vec::new();
        for candidate in candidates {
            match candidate() {
                Ok(Some(method)) => return Ok(Self { method, passed_over }),
                Ok(None) => {}
                Err(error) if error.is_transient => return Err(error),
                Err(error) => passed_over.push(error.to_string()),
            }
        }
        passed_over.push("No other login is set up, and \"use_cli\" is false.".into());
        Err(Error::login(passed_over.join("\n")).hint(HINT))
    }

    /// Gets a token for the resource `audience`. This call blocks.
    pub(crate) fn token(&self, audience: &str) -> Result<Token> {
        let token = match &self.method {
            Method::ServicePrincipal(principal) => principal.token(audience),
            Method::ManagedIdentity(identity) => identity.token(audience),
            Method::Cli(cli) => cli.token(audience).map_err(|it| it.hint(HINT)),
        };
        token.map_err(|mut error| {
            let reasons = [&self.passed_over[..], &[error.to_string()]].concat();
            error.diagnostic.detail = reasons.join("\n");
            error
        })
    }

    /// Only the Azure CLI has a default subscription.
    pub(crate) fn default_subscription(&self) -> Result<Option<String>> {
        match &self.method {
            Method::Cli(cli) => cli.default_subscription(),
            Method::ServicePrincipal(_) | Method::ManagedIdentity(_) => Ok(None),
        }
    }
}
