//! Fetches modules from registries, git, archives, S3 and Google Cloud Storage.
//!
//! [`ModuleInstaller`] is the [`Fetcher`] that `init` and `get` give to the configuration's loader.
//! The loader decides which modules are needed and keeps the manifest; this crate never reads a
//! module's files.

mod folder;
mod gcs;
mod git;
mod object_store;
mod registry;
mod s3;
mod web;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use percent_encoding::percent_decode_str;
use trueup_archive::ArchiveFormat;
use trueup_config::{FetchRequest, FetchedPackage, Fetcher, Package, RemoteSource};
use trueup_diagnostic::{Diagnostic, logins, without_logins};
use trueup_http::{Error, Transfer, Url};
use trueup_model::Version;
use trueup_os::StagedFolder;
use trueup_registry_client::{RegistryClient, credentials_hint};

const FAILED: &str = "Failed to download module";
/// How many web pages in a row may each refer to another source.
const MAX_REFERRALS: usize = 10;

pub struct ModuleInstaller {
    client: RegistryClient,
    /// Whether git may ask for a password.
    may_prompt: bool,
    report: Box<dyn Fn(Progress)>,
    /// The versions of each registry module that has been listed.
    listed: BTreeMap<Package, Vec<Version>>,
    /// For each package that this run has fetched, its folder and the subdirectory that the
    /// registry named in it. A second call of the same module is copied from there.
    fetched: BTreeMap<(Package, Option<Version>), (PathBuf, String)>,
}

/// A step of an installation. Each displays as one line, and shows no secret.
pub enum Progress {
    Downloading { what: String, key: String },
    Transfer(String, Transfer),
    Installed { key: String, dir: PathBuf },
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Downloading { what, key } => write!(f, "Downloading {what} for {key}..."),
            Self::Transfer(key, transfer) => write!(f, "- {key}: {transfer}"),
            Self::Installed { key, dir } => write!(f, "- {key} in {}", dir.display()),
        }
    }
}

impl Fetcher for ModuleInstaller {
    fn fetch(&mut self, wanted: &FetchRequest) -> Result<FetchedPackage, Diagnostic> {
        let version = self.select_version(wanted)?;
        let mut what = redacted(wanted.source);
        what.extend(version.iter().map(|version| format!(" {version}")));
        (self.report)(Progress::Downloading { what: what.clone(), key: wanted.key.into() });
        let subdirectory = self.install(wanted, &version).map_err(|error| {
            let detail =
                format!("Could not download module {:?} from {what}: {error}.", wanted.key);
            Diagnostic::error(FAILED, detail).hint(hint(&error))
        })?;
        let dir = wanted.folder.join(&subdirectory);
        let dir = dir.strip_prefix(".").unwrap_or(&dir).components().collect();
        (self.report)(Progress::Installed { key: wanted.key.into(), dir });
        Ok(FetchedPackage { version, subdirectory })
    }
}

impl ModuleInstaller {
    pub fn new(
        client: RegistryClient,
        may_prompt: bool,
        report: impl Fn(Progress) + 'static,
    ) -> Self {
        let (listed, fetched) = Default::default();
        Self { client, may_prompt, report: Box::new(report), listed, fetched }
    }

    fn on_transfer(&self, key: &str) -> impl Fn(Transfer) {
        move |transfer| (self.report)(Progress::Transfer(key.into(), transfer))
    }

    /// Installs the package, and returns the module's subdirectory in it.
    fn install(
        &mut self,
        wanted: &FetchRequest,
        version: &Option<Version>,
    ) -> Result<String, Error> {
        let staging = StagedFolder::beside(wanted.folder)?;
        let identity = (wanted.source.package.clone(), version.clone());
        let inner = match (self.fetched.get(&identity), version) {
            (Some((earlier, inner)), _) => {
                folder::copy(earlier, &staging.path()).map(|()| inner.clone())?
            }
            (None, None) => {
                self.download(wanted.key, wanted.source, &staging.path(), 0)?;
                ".".into()
            }
            (None, Some(version)) => {
                let location = self.locate(wanted, version)?;
                self.download(wanted.key, &location, &staging.path(), 0)?;
                location.subdirectory
            }
        };
        let subdirectory =
            folder::find(&staging.path(), &format!("{inner}/{}", wanted.source.subdirectory))?;
        staging.commit()?;
        self.fetched.insert(identity, (wanted.folder.into(), inner));
        Ok(subdirectory)
    }

    /// Fetches a package into `target`, which must not exist yet.
    fn download(
        &self,
        key: &str,
        source: &RemoteSource,
        target: &Path,
        referrals: usize,
    ) -> Result<(), Error> {
        let fetched = self.download_by_kind(key, source, target, referrals);
        fetched.map_err(|error| hiding_logins(source, error))
    }

    fn download_by_kind(
        &self,
        key: &str,
        source: &RemoteSource,
        target: &Path,
        referrals: usize,
    ) -> Result<(), Error> {
        let Package::Url { getter, url, query } = &source.package else {
            return Err(Error::new("the server named a registry module in place of a package"));
        };
        let scheme = url.split_once("://").unwrap_or_default().0.to_lowercase();
        match if getter.is_empty() { &scheme } else { getter }.as_str() {
            "git" => git::clone(url, &source.arguments(), target, self.may_prompt)?,
            "s3" => s3::download(url, &source.arguments(), format_of(url, source)?, target)?,
            "gcs" => gcs::download(source, target, &self.on_transfer(key))?,
            "file" => link_or_unpack(url, source, target)?,
            "http" | "https" => {
                let address = Url::parse(&format!("{url}{}", web::server_query(query)))?;
                if let Some(format) = format_of(url, source)? {
                    let file = self.client.download(&address, None, &self.on_transfer(key))?;
                    format.unpack(&file, target).map_err(unreadable)?;
                } else if referrals == MAX_REFERRALS {
                    return Err(Error::new("its addresses refer to each other without end"));
                } else {
                    let next = web::referral(&self.client, &address, &self.on_transfer(key))?;
                    // When a web page names the package, OpenTofu keeps only the subdirectory that
                    // it names.
                    let whole = StagedFolder::beside(target)?;
                    self.download(key, &next, &whole.path(), referrals + 1)?;
                    let part = folder::find(&whole.path(), &next.subdirectory)?;
                    std::fs::rename(whole.path().join(part).components().as_path(), target)?;
                }
            }
            other => Err(Error::new(format!("trueup does not support {other:?} module sources")))?,
        }
        Ok(())
    }
}

fn link_or_unpack(url: &str, source: &RemoteSource, target: &Path) -> Result<(), Error> {
    let path = url.strip_prefix("file://").unwrap_or(url);
    match format_of(url, source)? {
        Some(format) => format.unpack(&File::open(path)?, target).map_err(unreadable),
        None if Path::new(path).is_dir() => {
            Ok(trueup_os::symlink(std::path::absolute(path)?, target)?)
        }
        None => Err(Error::new("there is no such directory")),
    }
}

fn format_of(url: &str, source: &RemoteSource) -> Result<Option<ArchiveFormat>, Error> {
    let mut format = ArchiveFormat::of_file(url);
    for (name, value) in source.arguments() {
        let unsupported = || Error::new(format!("trueup does not support {name}={value} here"));
        match name.as_str() {
            "archive" if value == "false" => format = None,
            "archive" => {
                format = Some(ArchiveFormat::of_file(&format!(".{value}")).ok_or_else(unsupported)?)
            }
            "checksum" => return Err(unsupported()),
            _ => {}
        }
    }
    Ok(format)
}

fn unreadable(error: io::Error) -> Error {
    Error::new(format!("the archive cannot be unpacked: {error}"))
}

fn hint(error: &Error) -> &'static str {
    credentials_hint(error).unwrap_or(
        "Check the source. It may be a registry module, a git repository, an archive over HTTP \
         or a place in S3 or Google Cloud Storage; `tofu get` can install other kinds for trueup \
         to use.",
    )
}

/// Describes the package for messages, without its login or any argument that could be a secret.
fn redacted(source: &RemoteSource) -> String {
    let mut package = source.package.clone();
    if let Package::Url { url, query, .. } = &mut package {
        *url = without_logins(url);
        *query = query.split('&').filter(|it| it.starts_with("ref=")).collect();
    }
    RemoteSource { package, subdirectory: ".".into() }.to_string()
}

/// Removes the source's logins from an error, in which git, ssh or a server may have repeated them.
fn hiding_logins(source: &RemoteSource, error: Error) -> Error {
    /// A shorter login occurs in a message by chance, and hiding it there would reveal it.
    const SHORTEST: usize = 4;
    let (address, mut message) = (source.to_string(), without_logins(&error.to_string()));
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut secrets: Vec<_> = logins(&address).flat_map(|it| [it.into(), decoded(it)]).collect();
    secrets.sort_by_key(|it| std::cmp::Reverse(it.len()));
    for secret in secrets.iter().filter(|it| it.len() >= SHORTEST) {
        message = message.replace(secret, "(sensitive value)");
    }
    error.reworded(message)
}
