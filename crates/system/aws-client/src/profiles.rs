//! Loads the shared configuration and credentials files, from the paths that OpenTofu would use.

use aws_config::profile::ProfileSet;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use trueup_http::{block_on, describe_causes};

use crate::profile_text::{escaped_name, normalized};
use crate::settings::Settings;
use crate::{Error, Result};

pub(crate) struct Profiles {
    pub(crate) files: EnvConfigFiles,

    /// The files' paths, as error messages list them.
    paths: String,
    all: ProfileSet,
    selected: String,
}

#[derive(Clone, Copy)]
pub(crate) struct Profile<'a> {
    pub(crate) name: &'a str,
    values: &'a aws_config::profile::Profile,
}

impl<'a> Profile<'a> {
    /// An empty value counts as unset.
    pub(crate) fn get(&self, key: &str) -> Option<&'a str> {
        self.values.get(key).filter(|it| !it.is_empty())
    }

    /// `why` follows the profile's name, as in "has no credentials".
    pub(crate) fn invalid(&self, why: &str) -> Error {
        Error::credentials(format!("The profile {:?} {why}.", self.name))
    }
}

impl Profiles {
    pub(crate) fn load(settings: &Settings) -> Result<Self> {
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

        // The SDK requires at least one file.
        let mut files = EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, "");
        let kinds =
            [(EnvConfigFileKind::Config, &config), (EnvConfigFileKind::Credentials, &credentials)];
        for (kind, paths) in kinds {
            for path in paths {
                let text = contents(&settings.expand_path(path))?;
                files = files.with_contents(kind, normalized(&text, kind));
            }
        }
        let (files, paths) = (files.build(), [config, credentials].concat().join(", "));
        let named = settings.text_or("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"])?;
        let selected = named.clone().unwrap_or_else(|| "default".into());
        let name = escaped_name(&selected).into();
        let (disk, env) = Default::default();
        let all = block_on(aws_config::profile::load(&disk, &env, &files, Some(name)));
        let all = all.map_err(|error| {
            let why = describe_causes(&error).split_whitespace().collect::<Vec<_>>().join(" ");
            Error::setting(format!("One of {paths} is malformed: {why}."))
        })?;
        let profiles = Self { files, paths, all, selected };
        if let Some(name) = named {
            profiles.named(&name)?;
        }
        Ok(profiles)
    }

    /// Reads one value of the selected profile.
    pub(crate) fn get(&self, key: &str) -> Option<String> {
        self.selected()?.get(key).map(Into::into)
    }

    pub(crate) fn of_sso_session(&self, session: &str, key: &str) -> Option<&str> {
        self.all.sso_session(&escaped_name(session))?.get(key).filter(|it| !it.is_empty())
    }

    /// The name that the selected profile has in `files`.
    pub(crate) fn selected_name(&self) -> &str {
        self.all.selected_profile()
    }

    /// Returns `None` if no profile was named and there is no default one.
    pub(crate) fn selected(&self) -> Option<Profile<'_>> {
        self.named(&self.selected).ok()
    }

    pub(crate) fn named<'a>(&'a self, name: &'a str) -> Result<Profile<'a>> {
        let values = self.all.get_profile(&escaped_name(name));
        values.map(|values| Profile { name, values }).ok_or_else(|| {
            Error::credentials(format!("There is no profile {name:?} in {}.", self.paths))
                .hint("Check `profile` and AWS_PROFILE, or run `aws configure`.")
        })
    }
}

/// A missing file counts as empty, so that one list of paths works on laptops and in pipelines.
fn contents(path: &str) -> Result<String> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()),
        Err(_) if std::fs::metadata(path).is_err() => Ok(String::new()),
        Err(error) => Err(Error::setting(format!("Cannot read {path}: {error}."))),
    }
}
