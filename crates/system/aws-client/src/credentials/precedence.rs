//! Chooses the source of credentials, in OpenTofu's order of precedence.
//!
//! `aws-config` parses the profiles and fetches credentials from `aws login` and from
//! containers. Its default chain cannot be used, because the identity must be the one that OpenTofu
//! would act as. That chain passes over a source that is missing or incomplete, orders the sources
//! differently, and assumes a profile's role without its `duration_seconds` and without the
//! backend's `endpoints.sts`.

use aws_config::SdkConfig;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::login::LoginCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;

use super::instance::InstanceMetadata;
use super::role::{Role, WebIdentityToken};
use super::sso::SingleSignOn;
use super::{SET_CREDENTIALS, Source, fits_in_header};
use crate::profiles::{Profile, Profiles};
use crate::settings::Settings;
use crate::{Error, Result};

/// The settings of a profile that say how its role is assumed.
const ROLE_SOURCES: [&str; 3] = ["source_profile", "credential_source", "web_identity_token_file"];
/// STS refuses a shorter session.
const LEAST_SECONDS: i32 = 900;

/// Each method returns `None` if its kind of source is not set up.
pub(crate) struct SourceSelector<'a> {
    pub(crate) settings: &'a Settings<'a>,
    pub(crate) profiles: &'a Profiles,
    pub(crate) sdk: ProviderConfig,
    pub(crate) config: &'a SdkConfig,
    pub(crate) sso_endpoint: Option<&'a String>,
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
        profile?.map_or_else(|| self.machine(), |it| Ok(Some(it)))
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
    fn profile(&self, profile: Profile, visited: &mut Vec<String>) -> Selected {
        // A profile may be its own source, and then supplies the credentials for its own role.
        if visited.iter().any(|it| it == profile.name) {
            let circular = || profile.invalid("leads back to itself through `source_profile`");
            return self.own_credentials(profile)?.ok_or_else(circular).map(Some);
        }
        let Some(role) = role_of(profile)? else { return self.own_credentials(profile) };
        let is_source = !visited.is_empty();
        visited.push(profile.name.into());
        let base = match (keys_of(profile)?, ROLE_SOURCES.map(|it| profile.get(it))) {
            // The first profile's `source_profile` goes before its keys. Nothing else does.
            (Some(keys), [source, ..]) if is_source || source.is_none() => Some(keys),
            (_, [Some(_), Some(_), _]) => {
                return Err(profile.invalid("sets both `source_profile` and `credential_source`"));
            }
            (_, [Some(source), ..]) => self.profile(self.profiles.named(source)?, visited)?,
            (_, [_, Some("Environment"), _]) => self.environment()?,
            (_, [_, Some("EcsContainer"), _]) => self.container(),
            (_, [_, Some("Ec2InstanceMetadata"), _]) => self.instance()?,
            (_, [_, Some(_), _]) => {
                return Err(profile.invalid("has an unknown `credential_source`"));
            }
            (_, [.., Some(path)]) => {
                // The Go SDK ignores `duration_seconds` here, so the role may not allow it.
                let role = Role { seconds: None, ..role };
                return Ok(Some(Source::WebIdentity(role, WebIdentityToken::File(path.into()))));
            }
            (_, [None, None, None]) => match self.own_credentials(profile)? {
                None if !is_source => self.machine()?,
                found => found,
            },
        };
        let lacking = || profile.invalid("has no credentials to assume its role with");
        Ok(Some(Source::Role(role, Box::new(base.ok_or_else(lacking)?))))
    }

    /// The credentials that a profile has without assuming its role.
    fn own_credentials(&self, profile: Profile) -> Selected {
        let name = profile.name;
        Ok(if let keys @ Some(_) = keys_of(profile)? {
            keys
        } else if SingleSignOn::is_set_up(profile) {
            let client = SingleSignOn::new(profile, self.profiles, self.config, self.sso_endpoint)?;
            Some(Source::SingleSignOn { profile: name.into(), client })
        } else if let Some(session) = profile.get("login_session") {
            let provider = LoginCredentialsProvider::builder(session).configure(&self.sdk).build();
            let hint = format!("Run `aws login --profile {name}`.");
            Some(Source::provider(&format!("The login of {name:?}"), &hint, provider))
        } else {
            let command = profile.get("credential_process");
            command.map(|it| Source::Process { profile: name.into(), command: it.into() })
        })
    }

    /// The role of the container, or else that of the instance.
    fn machine(&self) -> Selected {
        self.container().map_or_else(|| self.instance(), |it| Ok(Some(it)))
    }

    fn container(&self) -> Option<Source> {
        let names =
            ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
        self.settings.variable(&names)?;
        let provider = EcsCredentialsProvider::builder().configure(&self.sdk).build();
        Some(Source::provider("The container's agent", "Check the task's or pod's role.", provider))
    }

    fn instance(&self) -> Selected {
        Ok(InstanceMetadata::new(self.settings, self.profiles)?.map(Source::Instance))
    }
}

fn role_of(profile: Profile) -> Result<Option<Role>> {
    let Some(arn) = profile.get("role_arn") else {
        return match ROLE_SOURCES.iter().find(|it| profile.get(it).is_some()) {
            Some(source) => Err(profile.invalid(&format!("sets `{source}`, but no `role_arn`"))),
            None => Ok(None),
        };
    };
    if profile.get("mfa_serial").is_some() {
        return Err((profile.invalid("sets `mfa_serial`, and trueup cannot ask for a code"))
            .hint("Export a session's credentials, or use `credential_process`."));
    }
    // As in the Go SDK, a duration that cannot be used is ignored.
    let seconds = profile.get("duration_seconds").and_then(|it| it.parse().ok());
    Ok(Some(Role {
        arn: arn.into(),
        session_name: profile.get("role_session_name").map(Into::into),
        external_id: profile.get("external_id").map(Into::into),
        seconds: seconds.filter(|it| *it >= LEAST_SECONDS),
        ..Role::default()
    }))
}

fn keys_of(profile: Profile) -> Selected {
    let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
    match names.map(|key| profile.get(key).map(String::from)) {
        [None, None, _] => Ok(None),
        values => static_keys(names, values),
    }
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
