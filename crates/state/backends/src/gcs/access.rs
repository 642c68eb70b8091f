//! Reads the login, the endpoint and the encryption key from the backend's settings.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use trueup_diagnostic::Diagnostic;
use trueup_google_client::{Encryption, Identity, Impersonation, Login, Settings as Client};

use crate::Settings;

pub(super) fn client_settings(settings: &Settings) -> Result<Client, Diagnostic> {
    Ok(Client {
        login: Login { identity: identity(settings)?, impersonation: impersonation(settings)? },
        endpoint: shared(settings, "storage_custom_endpoint", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"),
        universe_domain: settings.text("universe_domain").map(Into::into),
    })
}

/// A token wins over credentials, even where the token is from the environment.
fn identity(settings: &Settings) -> Result<Identity, Diagnostic> {
    if let Some(token) = settings.text("access_token") {
        return Ok(Identity::AccessToken(token.into()));
    }
    let name = "credentials";
    let written = settings.text(name).map(|it| (it.to_owned(), String::new()));
    let inherited = ["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS"]
        .into_iter()
        .find_map(|it| Some((settings.variable(it)?, format!("or {it} "))));
    let Some((given, or_variable)) = written.or(inherited) else {
        return Ok(Identity::ApplicationDefault);
    };
    let text = file_or_itself(settings, name, &given)?;
    if serde_json::from_str::<serde_json::Value>(&text).is_err() {
        let complaint = format!("{or_variable}is neither JSON nor the path of a file of JSON");
        let hint = "Give a service account's key, or another credentials file that gcloud wrote.";
        return Err(settings.invalid(name, complaint).hint(hint));
    }
    Ok(Identity::Credentials(text))
}

fn impersonation(settings: &Settings) -> Result<Option<Impersonation>, Diagnostic> {
    let account =
        shared(settings, "impersonate_service_account", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT");
    let Some(service_account) = account else { return Ok(None) };
    let name = "impersonate_service_account_delegates";
    let listed = settings.values.get(name).and_then(|it| it.as_array()).into_iter().flatten();
    let delegates = listed.map(|it| it.as_str().map(String::from)).collect::<Option<_>>();
    let delegates = delegates.ok_or_else(|| settings.invalid(name, "must hold only strings"))?;
    Ok(Some(Impersonation { service_account, delegates }))
}

pub(super) fn encryption(settings: &Settings) -> Result<Encryption, Diagnostic> {
    let name = "encryption_key";
    let invalid = |why| settings.invalid(name, format!("or GOOGLE_ENCRYPTION_KEY {why}"));
    match (settings.text(name), settings.text("kms_encryption_key")) {
        (Some(_), Some(_)) => {
            Err(invalid("cannot be set beside \"kms_encryption_key\" or GOOGLE_KMS_ENCRYPTION_KEY")
                .hint("Remove one of them."))
        }
        (Some(given), None) => {
            let text = file_or_itself(settings, name, given)?.replace(['\r', '\n'], "");
            let key = BASE64_STANDARD.decode(text).ok().and_then(|it| it.try_into().ok());
            key.map(Encryption::CustomerKey).ok_or_else(|| {
                invalid("must be 32 bytes in base 64, or the path of a file that holds that")
            })
        }
        (None, Some(key)) => Ok(Encryption::Kms(key.into())),
        (None, None) => Ok(Encryption::BucketDefault),
    }
}

/// A setting, or else the variable that it shares with the Google provider. An empty string in the
/// block overrides the variable.
fn shared(settings: &Settings, name: &str, variable: &str) -> Option<String> {
    match settings.values.contains_key(name) {
        true => settings.text(name).map(Into::into),
        false => settings.variable(variable),
    }
}

/// The content of the file that `given` names, or `given` itself if there is no such file.
fn file_or_itself(settings: &Settings, name: &str, given: &str) -> Result<String, Diagnostic> {
    let path = shellexpand::tilde_with_context(given, || settings.variable("HOME"));
    match Path::new(&*path).exists() {
        true => std::fs::read_to_string(&*path).map_err(|error| {
            settings.invalid(name, format!("names {path}, which cannot be read: {error}"))
        }),
        false => Ok(given.into()),
    }
}
