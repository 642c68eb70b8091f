//! The module registry protocol.

use serde::Deserialize;
use trueup_config::{FetchRequest, Package, RemoteSource};
use trueup_diagnostic::Diagnostic;
use trueup_http::{Document, Error};
use trueup_model::Version;

use crate::{ModuleInstaller, shown, web};

/// Servers that are written in Go send `null` for an empty list.
#[derive(Deserialize)]
struct Listing {
    modules: Option<Vec<Module>>,
}

#[derive(Deserialize)]
struct Module {
    versions: Option<Vec<Listed>>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
}

#[derive(Deserialize)]
struct Download {
    location: String,
}

impl ModuleInstaller {
    /// The newest that is allowed. `None` for a module that is not from a registry.
    pub(crate) fn select_version(
        &mut self,
        wanted: &FetchRequest,
    ) -> Result<Option<Version>, Diagnostic> {
        let package @ Package::Registry { .. } = &wanted.source.package else { return Ok(None) };
        let name = shown(wanted.source);
        if !self.listed.contains_key(package) {
            let versions = self.list(wanted).map_err(|error| {
                let summary = if error.is_not_found() {
                    "Module not found"
                } else {
                    "Error accessing remote module registry"
                };
                Diagnostic::error(
                    summary,
                    format!("Could not list the versions of {name}: {error}."),
                )
                .hint(error.hint().unwrap_or("Check the source, the network and any proxy."))
            })?;
            self.listed.insert(package.clone(), versions);
        }
        let (listed, allowed) =
            (&self.listed[package], wanted.versions.cloned().unwrap_or_default());
        let unmet = match (
            listed.iter().filter(|it| allowed.matches(it)).max(),
            listed.iter().max(),
        ) {
            (Some(best), _) => return Ok(Some(best.clone())),
            (None, Some(newest)) => Diagnostic::error(
                "Unresolvable module version constraint",
                format!(
                    "No release of {name} matches \"{allowed}\". The newest version is {newest}."
                ),
            ),
            (None, None) => {
                Diagnostic::error("Module has no versions", format!("{name} has no versions."))
            }
        };
        Err(unmet.hint("Check the source and the version. A prerelease must be asked for exactly."))
    }

    fn list(&self, wanted: &FetchRequest) -> Result<Vec<Version>, Error> {
        let Listing { modules } = self.ask(wanted, "versions")?.json()?;
        let listed = modules.into_iter().flatten().next().and_then(|it| it.versions);
        Ok(listed.into_iter().flatten().filter_map(|it| parse_version(&it.version)).collect())
    }

    /// Where the registry says that a version's package is.
    pub(crate) fn locate(
        &self,
        wanted: &FetchRequest,
        version: &Version,
    ) -> Result<RemoteSource, Error> {
        let document = self.ask(wanted, &format!("{version}/download"))?;
        let in_body =
            document.json::<Download>().ok().map(|it| it.location).filter(|it| !it.is_empty());
        let text = in_body.as_deref().or(document.header("x-terraform-get"));
        web::location(
            &document.asked,
            text.ok_or_else(|| Error::new("the registry gave no location"))?,
        )
    }

    fn ask(&self, wanted: &FetchRequest, question: &str) -> Result<Document, Error> {
        let Package::Registry { host, path } = &wanted.source.package else {
            return Err(Error::new("it is not from a registry"));
        };
        let watch = self.watcher(wanted.key);
        let service = self.client.discover(host, "modules.v1", &watch)?;
        self.client.ask(&service, &format!("{path}/{question}"), &watch)
    }
}

fn parse_version(text: &str) -> Option<Version> {
    text.strip_prefix('v').unwrap_or(text).parse().ok()
}
