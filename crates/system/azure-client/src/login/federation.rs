//! Gets the OIDC token with which a CI service or Kubernetes vouches for a service principal.

use std::sync::Arc;

use trueup_http::Url;

use crate::settings::{invalid, read_text};
use crate::transport::{Call, Transport, parse_url};
use crate::{Error, Result, Settings};

const KUBERNETES_TOKEN_FILE: &str = "AZURE_FEDERATED_TOKEN_FILE";

pub(super) enum Federation {
    Token(String),
    /// The file is read for every login, because its owner replaces the token in it.
    File(String),
    GitHub(TokenService),
    AzureDevOps(TokenService),
}

pub(super) struct TokenService {
    transport: Arc<Transport>,
    url: Url,
    request_token: String,
}

/// Returns `None` unless `use_oidc` is set.
pub(super) fn oidc(settings: &Settings, transport: &Arc<Transport>) -> Result<Option<Federation>> {
    if !settings.flag("use_oidc") {
        return Ok(None);
    }
    let service = |url_variable, token_variable, parameters: &[(&str, &str)]| -> Result<_> {
        let url = settings.text_or("oidc_request_url", &[url_variable]);
        let token = settings.text_or("oidc_request_token", &[token_variable]);
        let Some((url, request_token)) = url.zip(token) else { return Ok(None) };
        let url = parse_url(&url, "\"oidc_request_url\"")?;
        let url = parameters.iter().fold(url, |url, (name, value)| url.with_parameter(name, value));
        Ok(Some(TokenService { transport: transport.clone(), url, request_token }))
    };
    let source = if let Some(token) = settings.text_or_file("oidc_token")? {
        settings.text("oidc_token_file_path").map_or(Federation::Token(token), Federation::File)
    } else if let Some(id) = service_connection(settings)
        && let parameters = [("api-version", "7.1"), ("serviceConnectionId", &id)]
        && let Some(it) = service("SYSTEM_OIDCREQUESTURI", "SYSTEM_ACCESSTOKEN", &parameters)?
    {
        Federation::AzureDevOps(it)
    } else if let parameters = [("audience", "api://AzureADTokenExchange")]
        && let Some(it) =
            service("ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", &parameters)?
    {
        Federation::GitHub(it)
    } else {
        Federation::File(settings.variable(KUBERNETES_TOKEN_FILE).ok_or_else(no_token)?)
    };
    // As in OpenTofu, a source that gives no token is passed over.
    source.id_token()?;
    Ok(Some(source))
}

fn service_connection(settings: &Settings) -> Option<String> {
    let variables =
        ["ARM_OIDC_AZURE_SERVICE_CONNECTION_ID", "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID"];
    let written = settings.text("ado_service_connection_id");
    written.or_else(|| settings.text_or("ado_pipeline_service_connection_id", &variables))
}

fn no_token() -> Error {
    invalid(
        "use_oidc",
        "is true, but there is no OIDC token. Set \"oidc_token\" or \"oidc_token_file_path\", give a \
         GitHub job the permission `id-token: write`, or give an Azure DevOps step \
         SYSTEM_ACCESSTOKEN and a service connection",
    )
}

/// Returns `None` unless `use_aks_workload_identity` is set.
pub(super) fn workload_identity(settings: &Settings) -> Result<Option<Federation>> {
    let name = "use_aks_workload_identity";
    if !settings.flag(name) {
        return Ok(None);
    }
    let file = settings.variable(KUBERNETES_TOKEN_FILE).or(settings.text("oidc_token_file_path"));
    let file = file.ok_or_else(|| {
        invalid(name, format!("is true, but Kubernetes has not set {KUBERNETES_TOKEN_FILE}"))
    })?;
    Ok(Some(Federation::File(file)))
}

impl Federation {
    pub(super) fn id_token(&self) -> Result<String> {
        match self {
            Self::Token(token) => Ok(token.trim().into()),
            Self::File(path) => read_text(path),
            Self::GitHub(service) => service.ask("The OIDC token service", "GET", "/value"),
            Self::AzureDevOps(service) => service.ask("Azure DevOps", "POST", "/oidcToken"),
        }
    }
}

impl TokenService {
    fn ask(&self, service: &str, method: &str, pointer: &str) -> Result<String> {
        let bearer = format!("Bearer {}", self.request_token);
        let call = Call {
            headers: &[
                ("authorization", &bearer),
                ("accept", "application/json"),
                ("content-type", "application/json"),
                // Without this, Azure DevOps answers a wrong token with its sign-in page.
                ("x-tfs-fedauthredirect", "Suppress"),
            ],
            secrets: &[&self.request_token],
            ..Call::new(service, method, &self.url)
        };
        call.text_at(&self.transport.json(&call)?, pointer)
    }
}
