//! Chooses the source of credentials, in OpenTofu's order of precedence.
//!
//! `aws-config` parses the profiles and fetches credentials from single sign-on, containers and
//! instances. Its default chain cannot be used, because the identity must be the one that OpenTofu
//! would act as. That chain passes over a source that is missing or incomplete, orders the sources
//! differently, and assumes a profile's role without its `duration_seconds` and without the
//! backend's `endpoints.sts`.

use std::time::Duration;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::{Profile, ProfileFileCredentialsProvider};
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;

use super::role::{Role, WebIdentityToken};
use super::{Source, fits_in_header};
use crate::profiles::Profiles;
use crate::settings::Settings;
use crate::{Error, Result};

/// Outside EC2 the metadata service never answers, so the wait must be short.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);
const SET_CREDENTIALS: &str =
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile in AWS_PROFILE.";

/// Each method returns `None` if its kind of source is not set up.
pub(crate) struct SourceSelector<'a> {
    pub(crate) settings: &'a Settings<'a>,
    pub(crate) profiles: &'a Profiles,
    pub(crate) sdk: ProviderConfig,
}

type Selected = Result<Option<Source>>;

impl SourceSelector<'_> {
    pub(crate) fn select(&self) -> Result<Source> {
        let role = Role::from_settings(self.settings)?;
        let none = || Error::credentials("No credentials were found.").hint(SET_CREDENTIALS);
        let base = self.base()?.ok_or_else(none)?;
        Ok(role.into_iter().fold(base, |base, role| Source::Role(role, Box::new(base))))
    }

    /// Only the first source that is set up is tried, so a failure never changes the identity.
    fn base(&self) -> Selected {
        let Self { settings, profiles, .. } = self;
        let web_identity = |members: &Settings| {
            Role::for_web_identity(members).map(|(role, it)| Some(Source::WebIdentity(role, it)))
        };
        if let Some(members) = settings.nested("assume_role_with_web_identity")? {
            return web_identity(&members);
        }
        let names = ["access_key", "secret_key", "token"];
        let [id, secret, token] = names.map(|it| settings.text(it));
        if let found @ Some(_) = static_keys(names, [id?, secret?, token?])? {
            return Ok(found);
        }
        if !settings.has("profile") {
            if let found @ Some(_) = self.environment()? {
                return Ok(found);
            } else if settings.variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"]).is_some() {
                return web_identity(&Settings::new(&Default::default(), settings.env));
            }
        }
        let profile = profiles.selected().map_or(Ok(None), |it| self.profile(it, &mut Vec::new()));
        profile?.or_else(|| self.container()).map_or_else(|| self.instance(), |it| Ok(Some(it)))
    }

    fn environment(&self) -> Selected {
        let id = self.settings.variable(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"]);
        let secret = self.settings.variable(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"]);
        // AWS's own tools ignore half a key pair in the environment.
        if id.is_none() || secret.is_none() {
            return Ok(None);
        }
        let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        static_keys(names, [id, secret, self.settings.variable(&names[2..])])
    }

    /// Follows a profile's chain of roles. `visited` holds the profiles that led to this one.
    fn profile(&self, profile: &Profile, visited: &mut Vec<String>) -> Selected {
        let name = profile.name();
        let invalid = |why: &str| Error::credentials(format!("The profile {name:?} {why}."));
        // A source profile that has keys supplies them, even if it also names a role.
        let supplies_keys = !visited.is_empty() && profile.get("aws_access_key_id").is_some();
        let Some(arn) = profile.get("role_arn").filter(|_| !supplies_keys) else {
            return self
                .single_sign_on(profile)
                .map_or_else(|| keys_or_process(profile), |it| Ok(Some(it)));
        };
        if visited.iter().any(|it| it == name) {
            return Err(invalid("leads back to itself through `source_profile`"));
        } else if profile.get("mfa_serial").is_some() {
            return Err(invalid("sets `mfa_serial`, and trueup cannot ask for a code")
                .hint("Export a session's credentials, or use `credential_process`."));
        }
        visited.push(name.into());
        let role = Role {
            arn: arn.into(),
            session_name: profile.get("role_session_name").map(Into::into),
            external_id: profile.get("external_id").map(Into::into),
            seconds: (profile.get("duration_seconds").map(str::parse).transpose())
                .map_err(|_| invalid("has a `duration_seconds` that is not a number"))?,
            ..Role::default()
        };
        let base = match (profile.get("source_profile"), profile.get("credential_source")) {
            (Some(_), Some(_)) => {
                Err(invalid("sets both `source_profile` and `credential_source`"))
            }
            (Some(source), _) => self.profile(self.profiles.named(source)?, visited),
            (_, Some("Environment")) => self.environment(),
            (_, Some("EcsContainer")) => Ok(self.container()),
            (_, Some("Ec2InstanceMetadata")) => self.instance(),
            (_, Some(_)) => Err(invalid("has an unknown `credential_source`")),
            (None, None) => match profile.get("web_identity_token_file").map(String::from) {
                Some(path) => {
                    return Ok(Some(Source::WebIdentity(role, WebIdentityToken::File(path))));
                }
                None => keys_or_process(profile),
            },
        };
        let base = base?.ok_or_else(|| invalid("has no credentials to assume its role with"))?;
        Ok(Some(Source::Role(role, Box::new(base))))
    }

    /// Keys in the same profile take precedence over single sign-on.
    fn single_sign_on(&self, profile: &Profile) -> Option<Source> {
        let is_set_up = profile.get("sso_session").or(profile.get("sso_start_url")).is_some();
        (is_set_up && profile.get("aws_access_key_id").is_none()).then(|| {
            let name = profile.name();
            let provider = ProfileFileCredentialsProvider::builder().configure(&self.sdk);
            let provider = provider.profile_files(self.profiles.files.clone()).profile_name(name);
            let hint = format!("Run `aws sso login --profile {name}`.");
            Source::provider(&format!("Single sign-on for {name:?}"), &hint, provider.build())
        })
    }

    fn container(&self) -> Option<Source> {
        let names =
            ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
        self.settings.variable(&names)?;
        let provider = EcsCredentialsProvider::builder().configure(&self.sdk).build();
        Some(Source::provider("The container's agent", "Check the task's or pod's role.", provider))
    }

    fn instance(&self) -> Selected {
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
            SET_CREDENTIALS,
            provider.imds_client(client.build()).build(),
        )))
    }
}

/// A profile's own keys, or else its `credential_process`.
fn keys_or_process(profile: &Profile) -> Selected {
    let name = profile.name();
    let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
    let keys = static_keys(names, names.map(|key| profile.get(key).map(Into::into)))?;
    if keys.is_none() && profile.get("login_session").is_some() {
        let detail = format!(
            "trueup does not support `login_session`, which {name:?} sets. It came with Terraform 1.15 and OpenTofu 1.12."
        );
        return Err(Error::credentials(detail).hint("Run `aws configure export-credentials`."));
    }
    let process = |command: &str| Source::Process { profile: name.into(), command: command.into() };
    Ok(keys.or(profile.get("credential_process").map(process)))
}

/// `values` are an access key id, its secret and a session token. `names` name them in errors.
fn static_keys(names: [&str; 3], values: [Option<String>; 3]) -> Selected {
    let values = values.map(|it| it.map(|text| String::from(text.trim())));
    if let Some(index) = [0, 2].into_iter().find(|it| !fits_in_header(values[*it].as_deref())) {
        return Err(Error::credentials(format!("`{}` is malformed.", names[index])));
    }
    match values {
        [None, None, None] => Ok(None),
        [Some(id), Some(secret), token] => {
            Ok(Some(Source::Keys(Credentials::new(id, secret, token, None, "keys"))))
        }
        _ => Err(Error::credentials(format!("Both `{}` and `{}` are needed.", names[0], names[1]))),
    }
}
