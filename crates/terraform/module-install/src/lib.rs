//! Fetches modules from registries, git, archives and S3.
//!
//! [`ModuleInstaller`] is the [`Fetcher`] that `init` and `get` give to the configuration's loader, which
//! decides what is needed and keeps the manifest.

mod folder;
mod git;
mod registry;
mod s3;
mod web;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use trueup_config::{FetchRequest, FetchedPackage, Fetcher, Package, RemoteSource};
use trueup_diagnostic::Diagnostic;
use trueup_http::archive::Format;
use trueup_http::{Client, Error, Transfer, Url};
use trueup_model::Version;
use trueup_os::StagedFolder;

const FAILED: &str = "Failed to download module";
/// How often one address may point to another.
const MAX_REFERRALS: usize = 10;

pub struct ModuleInstaller {
    client: Client,
    /// Whether git may ask for a password.
    may_prompt: bool,
    report: Box<dyn Fn(Progress)>,
    /// What each registry module has on offer.
    listed: BTreeMap<Package, Vec<Version>>,
    /// What this run has fetched: its folder, and the module's place in it.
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
        let mut what = shown(wanted.source);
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
    pub fn new(client: Client, may_prompt: bool, report: impl Fn(Progress) + 'static) -> Self {
        let (listed, fetched) = Default::default();
        Self { client, may_prompt, report: Box::new(report), listed, fetched }
    }

    fn watcher(&self, key: &str) -> impl Fn(Transfer) {
        move |transfer| (self.report)(Progress::Transfer(key.into(), transfer))
    }

    /// Returns the module's place in the package.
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
                self.bring(wanted.key, wanted.source, &staging.path(), 0)?;
                ".".into()
            }
            (None, Some(version)) => {
                let location = self.locate(wanted, version)?;
                self.bring(wanted.key, &location, &staging.path(), 0)?;
                location.subdirectory
            }
        };
        let subdirectory =
            folder::find(&staging.path(), &format!("{inner}/{}", wanted.source.subdirectory))?;
        staging.commit()?;
        self.fetched.insert(identity, (wanted.folder.into(), inner));
        Ok(subdirectory)
    }

    /// Creates `target`.
    fn bring(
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
            "s3" => s3::bring(url, &source.arguments(), format_of(url, source)?, target)?,
            "file" => bring_local(url, source, target)?,
            "http" | "https" => {
                let address = Url::parse(&format!("{url}{}", web::own_query(query)))?;
                if let Some(format) = format_of(url, source)? {
                    let file = self.client.download(&address, &self.watcher(key))?;
                    format.unpack(&file, target).map_err(unreadable)?;
                } else if referrals == MAX_REFERRALS {
                    return Err(Error::new("its addresses refer to each other without end"));
                } else {
                    let next = web::referral(&self.client, &address, &self.watcher(key))?;
                    // Of a package that a page names, OpenTofu keeps only the subdirectory.
                    let whole = StagedFolder::beside(target)?;
                    self.bring(key, &next, &whole.path(), referrals + 1)?;
                    let part = folder::find(&whole.path(), &next.subdirectory)?;
                    std::fs::rename(whole.path().join(part).components().as_path(), target)?;
                }
            }
            other => {
                return Err(Error::new(format!(
                    "trueup does not support {other:?} module sources"
                )));
            }
        }
        Ok(())
    }
}

fn bring_local(url: &str, source: &RemoteSource, target: &Path) -> Result<(), Error> {
    let path = url.strip_prefix("file://").unwrap_or(url);
    match format_of(url, source)? {
        Some(format) => format.unpack(&File::open(path)?, target).map_err(unreadable),
        None if Path::new(path).is_dir() => {
            Ok(trueup_os::symlink(std::path::absolute(path)?, target)?)
        }
        None => Err(Error::new("there is no such directory")),
    }
}

fn format_of(url: &str, source: &RemoteSource) -> Result<Option<Format>, Error> {
    let mut format = Format::of_file(url);
    for (name, value) in source.arguments() {
        let unsupported = || Error::new(format!("trueup does not support {name}={value} here"));
        match name.as_str() {
            "archive" if value == "false" => format = None,
            "archive" => {
                format = Some(Format::of_file(&format!(".{value}")).ok_or_else(unsupported)?)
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
    error.hint().unwrap_or(
        "Check the source. It may be a registry module, a git repository, an archive over HTTP \
         or a place in S3; `tofu get` can install other kinds for trueup to use.",
    )
}

/// The package, without its login and without any argument that could be a secret.
fn shown(source: &RemoteSource) -> String {
    let mut package = source.package.clone();
    if let Package::Url { url, query, .. } = &mut package {
        *url = without_logins(url);
        *query = query.split('&').filter(|it| it.starts_with("ref=")).collect();
    }
    RemoteSource { package, subdirectory: ".".into() }.to_string()
}

/// Removes `NAME:PASSWORD@` from each URL in a text. A name alone may be a token.
fn without_logins(text: &str) -> String {
    let pieces = text.split("://").enumerate().map(|(index, piece)| {
        let authority = piece.split(['/', ' ', '\n']).next().unwrap_or_default();
        match authority.rsplit_once('@') {
            Some((login, _)) if index > 0 && login != "git" => &piece[login.len() + 1..],
            _ => piece,
        }
    });
    pieces.collect::<Vec<_>>().join("://")
}
