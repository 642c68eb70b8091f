//! Asks each installation method which packages it has of a provider.

use trueup_diagnostic::Diagnostic;
use trueup_model::{ProviderSource, Version};

use super::Installer;
use crate::errors::{QUERY_FAILED, file_error, network_hint};
use crate::method::MethodKind;
use crate::package::{Package, PackageLocation, Server};
use crate::{Result, layout};

/// The packages of one provider that all the installation methods have between them.
#[derive(Default)]
pub(crate) struct Candidates {
    /// These are in the order of the methods.
    pub(crate) packages: Vec<Package>,
    /// The folders and servers that were searched, for error messages.
    pub(crate) searched: Vec<String>,
    /// Whether an `oci_mirror`, which trueup cannot search, also applies to the provider.
    pub(crate) skips_oci: bool,
}

impl Installer<'_> {
    /// If only one `version` will do, no further server is asked once it has been found.
    pub(crate) fn find_candidates(
        &mut self,
        wanted: &ProviderSource,
        version: Option<&Version>,
    ) -> Result<Candidates> {
        let mut candidates = Candidates::default();
        let is_wanted =
            |it: &Package| Some(&it.version) == version && it.source.host == wanted.host;
        for method in self.job.methods {
            let mut aliases = layout::host_aliases(wanted);
            aliases.retain(|alias| method.serves(wanted, alias));
            let (name, found) = match &method.kind {
                _ if aliases.is_empty() => continue,
                MethodKind::Folder(folder) => {
                    let base = self.job.setup.root.join(folder);
                    let found =
                        aliases.iter().map(|it| layout::packages(&base, it, &self.platform));
                    let found = found.collect::<Result<Vec<_>, _>>();
                    let found = found.map_err(|error| file_error(QUERY_FAILED, folder, error))?;
                    (folder.display().to_string(), found.concat())
                }
                _ if candidates.packages.iter().any(is_wanted) => continue,
                MethodKind::ImpliedRegistry if !candidates.packages.is_empty() => continue,
                // One public registry is never asked in place of the other.
                MethodKind::ImpliedRegistry | MethodKind::Server(Server::Registry) => {
                    self.job.terms.note(&aliases[0]);
                    let found =
                        self.list_server(&Server::Registry, method.retries, &aliases[..1])?;
                    (format!("the registry {}", aliases[0].host), found)
                }
                MethodKind::Server(server @ Server::Mirror(base)) => {
                    (base.to_string(), self.list_server(server, method.retries, &aliases)?)
                }
                MethodKind::OciMirror => {
                    candidates.skips_oci = true;
                    continue;
                }
            };
            candidates.searched.push(name);
            candidates.packages.extend(found);
        }
        Ok(candidates)
    }

    /// Lists the server's packages under the first of these addresses that it has any for.
    fn list_server(
        &mut self,
        server: &Server,
        retries: Option<u32>,
        aliases: &[ProviderSource],
    ) -> Result<Vec<Package>> {
        for source in aliases {
            let name = source.short();
            let listing = self.downloader(source).list(server).map_err(|error| {
                let detail = format!("Could not list the versions of {name}: {error}.");
                Diagnostic::error(QUERY_FAILED, detail).hint(network_hint(&error))
            })?;
            self.problems.extend(listing.warnings.iter().map(|text| {
                let text = text.replace(|c: char| c.is_control() && c != '\n', " ");
                let detail = format!("The registry says of {name}: {text}");
                Diagnostic::warning("Additional provider information from registry", detail)
            }));
            let package = |version| Package {
                source: source.clone(),
                version,
                platform: self.platform.clone(),
                location: PackageLocation::Server(server.clone()),
                retries,
            };
            if !listing.versions.is_empty() {
                return Ok(listing.versions.into_iter().map(package).collect());
            }
        }
        Ok(Vec::new())
    }
}
