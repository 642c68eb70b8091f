//! Finds a host's services, and decides which token each may see.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use serde_json::Value;

use crate::{Client, Document, Error, Url, Watcher, host_key};

/// A registry may choose what it offers by the client's version. Some send HTML unless asked.
const HEADERS: [(&str, &str); 2] =
    [("accept", "application/json, */*;q=0.1"), ("x-terraform-version", "1.11.0")];

/// The base address of an API, with the token that goes to it.
#[derive(Clone)]
pub struct Service {
    base: Url,
    token: Option<String>,
}

/// What a host offers.
#[derive(Clone)]
pub(crate) struct Directory {
    /// The document that was asked for, and the one that answered after redirects.
    asked: Url,
    found: Url,
    services: BTreeMap<String, String>,
    token: Option<String>,
    is_configured: bool,
}

impl Client {
    /// `id` is such as `providers.v1`.
    pub fn discover(&self, host: &str, id: &str, watch: Watcher) -> Result<Service, Error> {
        let host = host_key(host);
        // The lock is held while a host is asked, so that it is asked once.
        let mut known = self.directories.lock().unwrap_or_else(PoisonError::into_inner);
        let directory = known.entry(host.clone()).or_insert_with(|| self.directory(&host, watch));
        let Directory { asked, found, services, token, is_configured } = directory.clone()?;
        let missing = || Error::new(format!("the host {host} does not offer the service {id}"));
        let base = found.join(services.get(id).ok_or_else(missing)?)?;
        // A host may name another as its API. One that a redirect led to has no such say.
        let is_delegated = found.has_origin_of(&asked) && (base.is_secure() || base.is_loopback());
        match is_configured || is_delegated || base.has_origin_of(&asked) {
            true => Ok(Service { base, token }),
            false => self.service_at(base),
        }
    }

    /// A service that needs no discovery, with the token of its own host.
    pub fn service_at(&self, base: Url) -> Result<Service, Error> {
        let token = if base.is_secure() { self.settings.token(&base.authority)? } else { None };
        Ok(Service { base, token })
    }

    pub fn ask(&self, service: &Service, path: &str, watch: Watcher) -> Result<Document, Error> {
        let authorization = service.token.as_ref().map(|token| format!("Bearer {token}"));
        self.document_as(&service.base.below(path), &HEADERS, authorization.as_deref(), watch)
    }

    fn directory(&self, host: &str, watch: Watcher) -> Result<Directory, Error> {
        let root = Service {
            base: Url::parse(&format!("https://{host}/.well-known/"))?,
            token: self.settings.token(host)?,
        };
        let asked = root.base.below("terraform.json");
        let configured = self.settings.services.get(host);
        let (found, services) = match configured {
            Some(services) => (asked.clone(), services.clone()),
            None => match self.ask(&root, "terraform.json", watch) {
                Err(error) if error.is_not_found() => (asked.clone(), BTreeMap::new()),
                document => services_in(document?)?,
            },
        };
        Ok(Directory {
            asked,
            found,
            services,
            token: root.token,
            is_configured: configured.is_some(),
        })
    }
}

/// Some services are described by an object, and none of those is of use here.
fn services_in(document: Document) -> Result<(Url, BTreeMap<String, String>), Error> {
    let entries = document.json::<BTreeMap<String, Value>>()?.into_iter();
    Ok((document.url, entries.filter_map(|(id, it)| Some((id, it.as_str()?.into()))).collect()))
}
