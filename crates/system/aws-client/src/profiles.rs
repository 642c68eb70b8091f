//! The shared configuration and credentials files, and the credentials that a profile stands for.

use aws_config::profile::{Profile, ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};

use crate::Error;
use crate::credentials::{Source, Surroundings, keys};
use crate::error::causes;
use crate::fields::Fields;
use crate::roles::{Role, Token};

pub(crate) struct Profiles {
    pub(crate) files: EnvConfigFiles,
    pub(crate) selected: String,
    /// For messages.
    paths: String,
    all: ProfileSet,
}

impl Profiles {
    pub(crate) fn load(settings: &Fields) -> Result<Self, Error> {
        settings.at_most_one("shared_credentials_file", "shared_credentials_files")?;
        let or_else = |paths: Vec<String>, variables: &[&str], usual: &str| match paths[..] {
            [] => vec![settings.variable(variables).unwrap_or_else(|| usual.into())],
            _ => paths,
        };
        let mut credentials = settings.list("shared_credentials_files")?;
        credentials.extend(settings.text("shared_credentials_file")?);
        let credentials =
            or_else(credentials, &["AWS_SHARED_CREDENTIALS_FILE"], "~/.aws/credentials");
        let variables = ["AWS_SHARED_CONFIG_FILE", "AWS_CONFIG_FILE"];
        let config = or_else(settings.list("shared_config_files")?, &variables, "~/.aws/config");

        // The SDK wants at least one file.
        let mut files = EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, "");
        let kinds =
            [(EnvConfigFileKind::Config, &config), (EnvConfigFileKind::Credentials, &credentials)];
        for (kind, paths) in kinds {
            for path in paths {
                files = files.with_contents(kind, contents(&settings.expanded(path))?);
            }
        }
        let (files, paths) = (files.build(), [config, credentials].concat().join(", "));
        let named = settings.text_or("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"])?;
        let selected = named.clone().unwrap_or_else(|| "default".into());
        let (disk, env, name) = (Default::default(), Default::default(), selected.clone().into());
        let all = crate::wait(aws_config::profile::load(&disk, &env, &files, Some(name)));
        let all = all.map_err(|error| {
            let why = causes(&error).split_whitespace().collect::<Vec<_>>().join(" ");
            Error::setting(format!("One of {paths} is malformed: {why}."))
        })?;
        let profiles = Self { files, selected, paths, all };
        if let Some(name) = named {
            profiles.named(&name)?;
        }
        Ok(profiles)
    }

    /// A value of the selected profile.
    pub(crate) fn get(&self, key: &str) -> Option<String> {
        self.all.get(key).map(Into::into)
    }

    fn named(&self, name: &str) -> Result<&Profile, Error> {
        self.all.get_profile(name).ok_or_else(|| {
            Error::credentials(format!("There is no profile {name:?} in {}.", self.paths))
                .hint("Check `profile` and AWS_PROFILE, or run `aws configure`.")
        })
    }

    /// The SDK could follow roles itself, but would not ask the STS endpoint of the settings.
    pub(crate) fn source(&self, around: &Surroundings) -> Result<Option<Source>, Error> {
        let profile = self.all.get_profile(&self.selected);
        profile.map_or(Ok(None), |it| self.follow(it, &mut Vec::new(), around))
    }

    fn follow<'a>(
        &'a self,
        profile: &'a Profile,
        seen: &mut Vec<&'a str>,
        around: &Surroundings,
    ) -> Result<Option<Source>, Error> {
        let name = profile.name();
        let wrong = |why: &str| Error::credentials(format!("The profile {name:?} {why}."));
        let is_keyed_source = !seen.is_empty() && profile.get("aws_access_key_id").is_some();
        let Some(arn) = profile.get("role_arn").filter(|_| !is_keyed_source) else {
            return self.own_source(profile, &around.sdk);
        };
        if seen.contains(&name) {
            return Err(wrong("leads back to itself through `source_profile`"));
        } else if profile.get("mfa_serial").is_some() {
            return Err(wrong("sets `mfa_serial`, and trueup cannot ask for a code")
                .hint("Export a session's credentials, or use `credential_process`."));
        }
        seen.push(name);
        let role = Role {
            arn: arn.into(),
            session_name: profile.get("role_session_name").map(Into::into),
            external_id: profile.get("external_id").map(Into::into),
            seconds: (profile.get("duration_seconds").map(str::parse).transpose())
                .map_err(|_| wrong("has a `duration_seconds` that is no number"))?,
            ..Role::default()
        };
        let base = match (profile.get("source_profile"), profile.get("credential_source")) {
            (Some(_), Some(_)) => {
                return Err(wrong("sets both `source_profile` and `credential_source`"));
            }
            (Some(source), _) => self.follow(self.named(source)?, seen, around)?,
            (_, Some("Environment")) => around.environment()?,
            (_, Some("EcsContainer")) => around.container(),
            (_, Some("Ec2InstanceMetadata")) => around.instance()?,
            (_, Some(_)) => return Err(wrong("has an unknown `credential_source`")),
            (None, None) => match profile.get("web_identity_token_file") {
                Some(path) => return Ok(Some(Source::WebIdentity(role, Token::File(path.into())))),
                None => self.plain_source(profile)?,
            },
        };
        let base = base.ok_or_else(|| wrong("has no credentials to assume its role with"))?;
        Ok(Some(Source::Role(role, Box::new(base))))
    }

    fn own_source(&self, profile: &Profile, sdk: &ProviderConfig) -> Result<Option<Source>, Error> {
        let signs_on = ["sso_session", "sso_start_url"].iter().any(|it| profile.get(it).is_some());
        if !signs_on || profile.get("aws_access_key_id").is_some() {
            return self.plain_source(profile);
        }
        let name = profile.name();
        let provider = ProfileFileCredentialsProvider::builder().configure(sdk);
        let provider = provider.profile_files(self.files.clone()).profile_name(name).build();
        let hint = format!("Run `aws sso login --profile {name}`.");
        Ok(Some(Source::provider(format!("Single sign-on for {name:?}"), hint, provider)))
    }

    /// Keys, or a program that prints them.
    fn plain_source(&self, profile: &Profile) -> Result<Option<Source>, Error> {
        let name = profile.name();
        let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
        let found = keys(names, names.map(|key| profile.get(key).map(Into::into)))?;
        if found.is_none() && profile.get("login_session").is_some() {
            let detail = format!("trueup does not support `login_session`, which {name:?} sets.");
            return Err(Error::credentials(detail).hint("Run `aws configure export-credentials`."));
        }
        let program = |line: &str| Source::Program { profile: name.into(), line: line.into() };
        Ok(found.or(profile.get("credential_process").map(program)))
    }
}

/// A file that cannot be found counts as empty, so that one list serves people and pipelines.
fn contents(path: &str) -> Result<String, Error> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()),
        Err(_) if std::fs::metadata(path).is_err() => Ok(String::new()),
        Err(error) => Err(Error::setting(format!("Cannot read {path}: {error}."))),
    }
}
