//! Finds and reads a credentials file, and hands each type to its builder in the library.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use google_cloud_auth::build_errors::Error as BuildError;
use google_cloud_auth::credentials::{
    Credentials, external_account, external_account_authorized_user, impersonated, service_account,
    user_account,
};
use serde_json::Value;

use super::subject_token::{LocalSubjectToken, program_time_limit};
use crate::error::one_line;
use crate::{Environment, Error, Result};

const PATH_VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const GCLOUD_FILE: &str = ".config/gcloud/application_default_credentials.json";
const EXPECTED: &str = "Give a file that `gcloud auth application-default login`, `gcloud iam \
    service-accounts keys create` or `gcloud iam workload-identity-pools create-cred-config` wrote.";

pub(super) struct CredentialsFile {
    /// Names the file in messages.
    pub(super) origin: String,
    json: Value,
}

impl CredentialsFile {
    /// Returns `None` if no file is named, and gcloud has stored none.
    pub(super) fn application_default(universe: &str, env: Environment) -> Result<Option<Self>> {
        let named = env(PATH_VARIABLE);
        let stored = || Some(PathBuf::from(env("HOME")?).join(GCLOUD_FILE));
        let Some(path) = named.as_ref().map(PathBuf::from).or_else(stored) else { return Ok(None) };
        // The variable's value is not shown, because people put the key itself there by mistake.
        let origin = match named {
            Some(_) => format!("the file that {PATH_VARIABLE} names"),
            None => path.display().to_string(),
        };
        match fs::read_to_string(&path) {
            Ok(text) => Self::parse(&text, &origin, universe).map(Some),
            Err(error) if named.is_none() && error.kind() != io::ErrorKind::InvalidData => Ok(None),
            Err(error) => {
                Err(Error::invalid(format!("Could not read {origin}: {error}."), EXPECTED))
            }
        }
    }

    pub(super) fn parse(text: &str, origin: &str, universe: &str) -> Result<Self> {
        let json = serde_json::from_str(text).ok().filter(Value::is_object);
        let mut json = json.ok_or_else(|| {
            Error::invalid(format!("Could not read {origin}: it is not a JSON object."), EXPECTED)
        })?;
        // A token must not be sent to another cloud than the one that it is for.
        if let Some(own) = text_in(&json, "universe_domain").filter(|it| *it != universe) {
            let detail = format!("The universe domain is {universe:?}, but {own:?} in {origin}.");
            let hint = "Set universe_domain or GOOGLE_CLOUD_UNIVERSE_DOMAIN to match.";
            return Err(Error::invalid(detail, hint));
        }
        if json["type"] == "external_account" && text_in(&json, "token_url").is_none() {
            json["token_url"] = format!("https://sts.{universe}/v1/token").into();
        }
        Ok(Self { origin: origin.into(), json })
    }

    /// How long the file's program may run, if it has one.
    pub(super) fn time_for_program(&self) -> Duration {
        let program = self.json["credential_source"].get("executable");
        program.map(program_time_limit).unwrap_or_default()
    }

    pub(super) fn hint(&self) -> &'static str {
        match text_in(&self.json, "type") {
            Some("service_account") => "Check the key, or create a new one.",
            Some("external_account") => {
                "Check the file's credential_source, the pool provider's audience and conditions, \
                 and roles/iam.workloadIdentityUser on any service account that the file names."
            }
            Some(
                "authorized_user"
                | "external_account_authorized_user"
                | "impersonated_service_account",
            ) => "Run `gcloud auth application-default login` again.",
            _ => EXPECTED,
        }
    }

    /// The error is a phrase that can end a sentence.
    pub(super) fn credentials(&self, quota_project: Option<&str>) -> Result<Credentials, String> {
        let quota_project = quota_project.or(text_in(&self.json, "quota_project_id"));
        // The builders have these methods in common, but no trait.
        macro_rules! build {
            ($builder:expr) => {
                quota_project.iter().fold($builder, |it, id| it.with_quota_project_id(*id)).build()
            };
        }
        let json = self.json.clone();
        let built: Result<_, BuildError> = match text_in(&self.json, "type").unwrap_or_default() {
            "service_account" => build!(service_account::Builder::new(json)),
            "authorized_user" => build!(user_account::Builder::new(json)),
            "impersonated_service_account" => build!(impersonated::Builder::new(json)),
            "external_account_authorized_user" => {
                build!(external_account_authorized_user::Builder::new(json))
            }
            "external_account" if json["credential_source"].get("certificate").is_some() => {
                return Err("trueup does not support federation with an X.509 certificate".into());
            }
            "external_account" => match self.local_federation() {
                Some(builder) => build!(builder),
                None => build!(external_account::Builder::new(json)),
            },
            "" => return Err("the file has no \"type\"".into()),
            other => return Err(format!("trueup does not support the type {other:?}")),
        };
        built.map_err(|error| one_line(&error.to_string()))
    }

    /// The builder for an external account whose subject token comes from a file or a program. It
    /// can only impersonate at the IAM service's usual address, so other accounts get `None`.
    fn local_federation(&self) -> Option<external_account::ProgrammaticBuilder> {
        use external_account::ProgrammaticBuilder as Builder;
        type Setter = fn(Builder, String) -> Builder;
        let target = match text_in(&self.json, "service_account_impersonation_url") {
            Some(url) => Some(impersonation_target(url)?),
            None => None,
        };
        let subject = LocalSubjectToken::of(&self.json, target.map(|(_, account)| account))?;
        let mut builder = Builder::new(Arc::new(subject));
        if let Some((universe, account)) = target {
            builder = builder.with_universe_domain(universe).with_target_principal(account);
        }
        let setters: [(&str, Setter); 6] = [
            ("audience", Builder::with_audience),
            ("subject_token_type", Builder::with_subject_token_type),
            ("token_url", Builder::with_token_url),
            ("client_id", Builder::with_client_id),
            ("client_secret", Builder::with_client_secret),
            ("workforce_pool_user_project", Builder::with_workforce_pool_user_project),
        ];
        let given =
            setters.iter().filter_map(|(name, set)| Some((set, text_in(&self.json, name)?)));
        Some(given.fold(builder, |builder, (set, value)| set(builder, value.into())))
    }
}

fn text_in<'a>(json: &'a Value, name: &str) -> Option<&'a str> {
    json[name].as_str().filter(|it| !it.is_empty())
}

/// The universe domain and the service account in the usual URL for impersonation.
fn impersonation_target(url: &str) -> Option<(&str, &str)> {
    let rest = url.strip_prefix("https://iamcredentials.")?.strip_suffix(":generateAccessToken")?;
    rest.split_once("/v1/projects/-/serviceAccounts/")
}
