//! The module registry protocol.

use serde::Deserialize;
use trueup_config::{FetchRequest, Package, RemoteSource};
use trueup_diagnostic::Diagnostic;
use trueup_http::{Error, Response, Url};
use trueup_model::Version;
use trueup_registry_client::{credentials_hint, parse_json};

use crate::{ModuleInstaller, redacted, web};

/// The lists are optional because servers written in Go send `null` for an empty one.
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
    /// Selects the newest version that the constraint allows. Returns `None` for a module that is
    /// not from a registry.
    pub(crate) fn select_version(
        &mut self,
        wanted: &FetchRequest,
    ) -> Result<Option<Version>, Diagnostic> {
        let package @ Package::Registry { .. } = &wanted.source.package else { return Ok(None) };
        let name = redacted(wanted.source);
        if !self.listed.contains_key(package) {
            let versions = self.list(wanted).map_err(|error| {
                let summary = match error.is_not_found() {
                    true => "Module not found",
                    false => "Error accessing remote module registry",
                };
                let detail = format!("Could not list the versions of {name}: {error}.");
                let otherwise = "Check the source, the network and any proxy.";
                Diagnostic::error(summary, detail)
                    .hint(credentials_hint(&error).unwrap_or(otherwise))
            })?;
            self.listed.insert(package.clone(), versions);
        }
        let allowed = wanted.versions.cloned().unwrap_or_default();
        if let Some(best) = self.listed[package].iter().filter(|it| allowed.matches(it)).max() {
            return Ok(Some(best.clone()));
        }
        let unmet = match self.listed[package].iter().max() {
            Some(newest) => Diagnostic::error(
                "Unresolvable module version constraint",
                format!(
                    "No release of {name} matches \"{allowed}\". The newest version is {newest}."
                ),
            ),
            None => Diagnostic::error("Module has no versions", format!("{name} has no versions.")),
        };
        Err(unmet.hint("Check the source and the version. A prerelease must be asked for exactly."))
    }

    fn list(&self, wanted: &FetchRequest) -> Result<Vec<Version>, Error> {
        let Listing { modules } = parse_json(&self.query(wanted, "versions")?.1)?;
        let listed = modules.into_iter().flatten().next().and_then(|it| it.versions);
        Ok(listed.into_iter().flatten().filter_map(|it| parse_version(&it.version)).collect())
    }

    /// Asks the registry for the source of one version's package.
    pub(crate) fn locate(
        &self,
        wanted: &FetchRequest,
        version: &Version,
    ) -> Result<RemoteSource, Error> {
        let (url, response) = self.query(wanted, &format!("{version}/download"))?;
        let in_body = parse_json::<Download>(&response).ok().map(|it| it.location);
        let text = in_body.as_deref().filter(|it| !it.is_empty());
        let text = text.or(response.header("x-terraform-get"));
        web::location(&url, text.ok_or_else(|| Error::new("the registry gave no location"))?)
    }

    /// Also returns the URL that was requested. OpenTofu resolves a relative location against that,
    /// and not against the URL that a redirect led to.
    fn query(&self, wanted: &FetchRequest, endpoint: &str) -> Result<(Url, Response), Error> {
        let Package::Registry { host, path } = &wanted.source.package else {
            return Err(Error::new("it is not from a registry"));
        };
        let on_progress = self.on_transfer(wanted.key);
        let service = self.client.discover(host, "modules.v1", &on_progress)?;
        let path = format!("{path}/{endpoint}");
        Ok((service.base.below(&path), self.client.query(&service, &path, &on_progress)?))
    }
}

fn parse_version(text: &str) -> Option<Version> {
    text.strip_prefix('v').unwrap_or(text).parse().ok()
}
