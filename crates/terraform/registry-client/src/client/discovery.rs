//! Remote service discovery: finds a host's services, and decides which token each one gets.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use serde_json::Value;
use trueup_http::{Error, OnProgress, Url, normalize_host};

use super::{RegistryClient, Service, parse_json};

/// The services that one host offers.
#[derive(Clone)]
pub(super) struct HostServices {
    /// The well-known URL of the host's discovery document.
    requested: Url,
    /// The URL that served the document, after any redirects.
    answered: Url,
    /// The URL of each service, by service id. It may be relative to `answered`.
    services: BTreeMap<String, String>,
    token: Option<String>,
}

impl RegistryClient {
    /// Finds one service of a host, by an id such as `providers.v1`.
    pub fn discover(
        &self,
        host: &str,
        id: &str,
        on_progress: OnProgress,
    ) -> Result<Service, Error> {
        let host = normalize_host(host);
        // The lock is held during the request, so that parallel installs ask each host only once.
        let mut known = self.discovered.lock().unwrap_or_else(PoisonError::into_inner);
        let found =
            known.entry(host.clone()).or_insert_with(|| self.services_of(&host, on_progress));
        let HostServices { requested, answered, services, token } = found.clone()?;
        let missing = || Error::new(format!("the host {host} does not offer the service {id}"));
        let base = answered.join(services.get(id).ok_or_else(missing)?)?;
        // A host may pass its token on to an API elsewhere, and so may the user's `host` block. A
        // document on another host, which a redirect led to, may not.
        let is_delegated = self.settings.services.contains_key(&host)
            || answered.has_origin_of(&requested) && (base.is_https() || base.is_loopback());
        match is_delegated || base.has_origin_of(&requested) {
            true => Ok(Service { base, token }),
            false => self.service_at(base),
        }
    }

    /// A service whose URL is already known, such as a network mirror. It gets its own host's token.
    pub fn service_at(&self, base: Url) -> Result<Service, Error> {
        let token = if base.is_https() { self.settings.token(base.host_and_port())? } else { None };
        Ok(Service { base, token })
    }

    fn services_of(&self, host: &str, on_progress: OnProgress) -> Result<HostServices, Error> {
        let well_known = self.service_at(Url::parse(&format!("https://{host}/.well-known/"))?)?;
        let requested = well_known.base.below("terraform.json");
        let (answered, services) = match self.settings.services.get(host) {
            Some(configured) => (requested.clone(), configured.clone()),
            None => match self.query(&well_known, "terraform.json", on_progress) {
                Err(error) if error.is_not_found() => (requested.clone(), BTreeMap::new()),
                response => {
                    // Some services, such as `login.v1`, are objects. trueup uses none of those.
                    let response = response?;
                    let all = parse_json::<BTreeMap<String, Value>>(&response)?.into_iter();
                    let urls = all.filter_map(|(id, it)| Some((id, it.as_str()?.into())));
                    (response.url, urls.collect())
                }
            },
        };
        Ok(HostServices { requested, answered, services, token: well_known.token })
    }
}
