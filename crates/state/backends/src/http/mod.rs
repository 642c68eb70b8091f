//! The http backend: one state at one address, with a lock if the server has one.

mod endpoint;
mod lock;
mod schema;
#[cfg(test)]
mod tests;
mod transport;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use trueup_diagnostic::Diagnostic;
use trueup_http::{Error, Url};
use trueup_store::{
    BackendError, BackendResult, LockInfo, LockOutcome, RemoteBackend, StateClient, StoredState,
    is_same_state,
};

use crate::Settings;
use endpoint::Endpoint;
use lock::HttpLock;
pub(crate) use schema::schema;
use transport::{Transport, content_md5, is_web_page, permanent_error, web_page_error};

pub(crate) fn configure(settings: &Settings) -> Result<Arc<dyn RemoteBackend>, Diagnostic> {
    let update = Endpoint::read(settings, "address", "update_method", "POST")?;
    let update = update.ok_or_else(|| settings.invalid("address", "must not be empty"))?;
    let (lock, transport) = (HttpLock::new(settings)?, Transport::new(settings)?);
    let state = HttpState { update, lock, transport, has_written: AtomicBool::new(false) };
    Ok(Arc::new(HttpBackend(Arc::new(state))))
}

struct HttpBackend(Arc<HttpState>);

impl RemoteBackend for HttpBackend {
    fn state(&self, workspace: &str) -> Result<Arc<dyn StateClient>, Diagnostic> {
        if workspace == "default" { Ok(self.0.clone()) } else { Err(no_workspaces()) }
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        Err(BackendError::permanent(no_workspaces()))
    }
}

/// Other tools look for OpenTofu's words, "workspaces not supported", in this message.
fn no_workspaces() -> Diagnostic {
    let detail = "The http backend keeps one state at its address: workspaces not supported.";
    Diagnostic::error("Workspaces not supported", detail)
        .hint("Use the default workspace, and give each environment an address of its own.")
}

struct HttpState {
    update: Endpoint,
    lock: HttpLock,
    transport: Transport,
    has_written: AtomicBool,
}

impl HttpState {
    fn read_once(&self) -> Result<Option<Vec<u8>>, Error> {
        let response = self.transport.send("GET", &self.update.url, &[])?;
        // The digest is not checked if it is in hexadecimal, or if it may be that of the compressed
        // body. Some servers send those.
        let digest = response.header("content-md5").filter(|it| it.len() == 24);
        let digest = digest.filter(|_| response.header("content-encoding").is_none());
        match response.status() {
            200 if digest.is_some_and(|it| it != content_md5(&response.body)) => {
                let why = format!("what {} sent does not match its Content-MD5", response.url);
                Err(Error::transient(why))
            }
            200 if is_web_page(&response.body) => Err(web_page_error(&response.url)),
            200 => Ok(Some(response.body).filter(|it| !it.is_empty())),
            204 | 404 => Ok(None),
            _ => Err(response.status_error()),
        }
    }

    fn write_once(&self, url: &Url, bytes: &[u8]) -> Result<(), Error> {
        let response = self.transport.send(&self.update.method, url, bytes)?;
        // A redirect does not say whether the state was stored, and a body may be a gateway's
        // refusal. After either, the state is read back.
        let was_stored =
            || Ok::<_, Error>(self.read_once()?.is_some_and(|it| is_same_state(&it, bytes)));
        match response.status() {
            200 | 201 if !response.body.trim_ascii().is_empty() && !was_stored()? => {
                Err(match is_web_page(&response.body) {
                    true => web_page_error(&response.url),
                    false => Error::transient(format!("{} did not store it", response.url)),
                })
            }
            200 | 201 | 204 => Ok(()),
            301..=303 if was_stored()? => Ok(()),
            _ => Err(response.status_error()),
        }
    }

    /// Retries a write. The protocol has no conditional write, and others may have acted during the
    /// delay, so the state and the lock are checked again first.
    fn write_again(
        &self,
        url: &Url,
        bytes: &[u8],
        expected: Option<&StoredState>,
    ) -> Result<(), Error> {
        let found = self.read_once()?;
        if found.as_ref().is_some_and(|it| is_same_state(it, bytes)) {
            Ok(())
        } else if found.as_ref() != expected.map(|it| &it.bytes) {
            permanent_error("someone else has written it meanwhile")
        } else if self.lock.id().is_some() && !self.lock.is_held_once(&self.transport)? {
            permanent_error("the lock was lost")
        } else {
            self.write_once(url, bytes)
        }
    }
}

impl StateClient for HttpState {
    fn display_name(&self) -> String {
        self.update.display_name.clone()
    }

    fn name_without_token(&self) -> Option<String> {
        Some(self.update.without_token())
    }

    fn get(&self) -> BackendResult<Option<StoredState>> {
        let bytes = self.transport.retrying("read the state", |_| self.read_once());
        // The store retries a transient error beyond `retry_max`. That is wanted only once this run
        // holds the lock or has written.
        let results_depend_on_it =
            self.lock.id().is_some() || self.has_written.load(Ordering::Relaxed);
        let bytes = bytes.map_err(|error| BackendError {
            is_transient: error.is_transient && results_depend_on_it,
            ..error
        })?;
        Ok(bytes.map(|bytes| StoredState { bytes, tag: None }))
    }

    fn put(&self, bytes: &[u8], expected: Option<&StoredState>) -> BackendResult<Option<String>> {
        self.has_written.store(true, Ordering::Relaxed);
        let url = &self.update.url;
        let url = self.lock.id().map_or_else(|| url.clone(), |id| url.with_parameter("ID", &id));
        self.transport.retrying("write the state", |is_retry| match is_retry {
            _ if self.lock.is_lost() => permanent_error("the lock was lost"),
            false => self.write_once(&url, bytes),
            true => self.write_again(&url, bytes, expected),
        })?;
        Ok(None)
    }

    fn delete(&self) -> BackendResult<()> {
        self.transport.retrying("delete the state", |_| {
            let response = self.transport.send("DELETE", &self.update.url, &[])?;
            match response.status() {
                200 if is_web_page(&response.body) && self.read_once()?.is_some() => {
                    Err(web_page_error(&response.url))
                }
                200 | 204 | 404 => Ok(()),
                _ => Err(response.status_error()),
            }
        })
    }

    fn lock(&self, info: &LockInfo) -> BackendResult<LockOutcome> {
        self.lock.take(&self.transport, info)
    }

    fn holds_lock(&self, id: &str) -> BackendResult<bool> {
        if self.lock.id().as_deref() != Some(id) {
            return Ok(false);
        }
        self.transport.retrying("check the lock", |_| self.lock.is_held_once(&self.transport))
    }

    fn unlock(&self, id: &str) -> BackendResult<()> {
        self.lock.release(&self.transport, id)
    }
}
