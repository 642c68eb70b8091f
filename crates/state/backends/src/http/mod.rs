//! The http backend: one state at one address, with a lock if the server has one.

mod endpoint;
mod lock;
mod schema;
#[cfg(test)]
mod tests;
mod transport;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use md5::{Digest, Md5};
use trueup_diagnostic::Diagnostic;
use trueup_http::{Error, Failure, Url};
use trueup_store::{
    BackendError, LockInfo, LockOutcome, RemoteBackend, StateClient, StoredState, is_same_state,
};

use crate::Settings;
use endpoint::Endpoint;
use lock::Lock;
pub(crate) use schema::schema;
use transport::{Reply, Transport, checksum, stop};

pub(crate) fn configure(settings: &Settings) -> Result<Arc<dyn RemoteBackend>, Diagnostic> {
    let update = Endpoint::read(settings, "address", "update_method", "POST")?;
    let update = update.ok_or_else(|| settings.invalid("address", "must not be empty"))?;
    let (lock, transport) = (Lock::new(settings)?, Transport::new(settings)?);
    let state = State { update, lock, transport, has_written: AtomicBool::new(false) };
    Ok(Arc::new(Backend(Arc::new(state))))
}

struct Backend(Arc<State>);

impl RemoteBackend for Backend {
    fn state(&self, workspace: &str) -> Result<Arc<dyn StateClient>, Diagnostic> {
        if workspace == "default" { Ok(self.0.clone()) } else { Err(no_workspaces()) }
    }

    fn workspaces(&self) -> Result<Vec<String>, BackendError> {
        Err(BackendError::permanent(no_workspaces()))
    }
}

/// Tools look for OpenTofu's words.
fn no_workspaces() -> Diagnostic {
    let detail = "The http backend keeps one state at its address: workspaces not supported.";
    Diagnostic::error("Workspaces not supported", detail)
        .hint("Use the default workspace, and give each environment an address of its own.")
}

struct State {
    update: Endpoint,
    lock: Lock,
    transport: Transport,
    has_written: AtomicBool,
}

impl State {
    fn read_once(&self) -> Result<Option<Vec<u8>>, Failure> {
        let Reply { head, body } = self.transport.send("GET", &self.update.url, &[])?;
        // Some servers send a digest in hexadecimal, or one of the packed bytes.
        let digest = head.header("content-md5").filter(|it| it.len() == 24);
        let digest = digest.filter(|_| head.header("content-encoding").is_none());
        match head.status() {
            200 if digest.is_some_and(|it| it != checksum(&body)) => {
                let why = format!("what {} sent does not match its Content-MD5", head.url);
                Err(Failure::Passing(Error::new(why), None))
            }
            200 if is_page(&body) => Err(page_from(&head.url)),
            200 => Ok(Some(body).filter(|it| !it.is_empty())),
            204 | 404 => Ok(None),
            _ => Err(head.refusal()),
        }
    }

    fn write_once(&self, url: &Url, bytes: &[u8]) -> Result<(), Failure> {
        let Reply { head, body } = self.transport.send(&self.update.method, url, bytes)?;
        // A page or a redirect does not say whether the state was taken.
        let has_landed =
            || Ok::<_, Failure>(self.read_once()?.is_some_and(|it| is_same_state(&it, bytes)));
        match head.status() {
            200 | 201 if is_page(&body) && !has_landed()? => Err(page_from(&head.url)),
            200 | 201 | 204 => Ok(()),
            301..=303 if has_landed()? => Ok(()),
            _ => Err(head.refusal()),
        }
    }

    /// The protocol has no conditional write, and the pause gave others time to act.
    fn write_again(
        &self,
        url: &Url,
        bytes: &[u8],
        over: Option<&StoredState>,
    ) -> Result<(), Failure> {
        let found = self.read_once()?;
        if found.as_ref().is_some_and(|it| is_same_state(it, bytes)) {
            Ok(())
        } else if found.as_ref() != over.map(|it| &it.bytes) {
            stop("someone else has written it meanwhile")
        } else if self.lock.id().is_some() && !self.lock.is_held_once(&self.transport)? {
            stop("the lock was lost")
        } else {
            self.write_once(url, bytes)
        }
    }
}

/// Gateways send their login and maintenance pages with status 200.
fn is_page(body: &[u8]) -> bool {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii_start().starts_with(b"<")
}

fn page_from(url: &Url) -> Failure {
    Failure::Passing(Error::new(format!("{url} answered with a web page")), None)
}

impl StateClient for State {
    fn place(&self) -> String {
        let url = &self.update.url;
        // A query may tell states apart, and may hold a token.
        match url.query() {
            Some(query) => format!("{url} (query {})", hex::encode(&Md5::digest(query)[..4])),
            None => url.to_string(),
        }
    }

    fn get(&self) -> Result<Option<StoredState>, BackendError> {
        let bytes = self.transport.retrying("read the state", |_| self.read_once());
        // Only where results may depend on it is the store asked to go on beyond `retry_max`.
        let matters = self.lock.id().is_some() || self.has_written.load(Ordering::Relaxed);
        let bytes = bytes.map_err(|fault| BackendError {
            is_transient: fault.is_transient && matters,
            ..fault
        })?;
        Ok(bytes.map(|bytes| StoredState { bytes, tag: None }))
    }

    fn put(
        &self,
        bytes: &[u8],
        over: Option<&StoredState>,
    ) -> Result<Option<String>, BackendError> {
        self.has_written.store(true, Ordering::Relaxed);
        let url = &self.update.url;
        let url = self.lock.id().map_or_else(|| url.clone(), |id| url.with_parameter("ID", &id));
        self.transport.retrying("write the state", |is_repeat| match is_repeat {
            _ if self.lock.is_lost() => stop("the lock was lost"),
            false => self.write_once(&url, bytes),
            true => self.write_again(&url, bytes, over),
        })?;
        Ok(None)
    }

    fn delete(&self) -> Result<(), BackendError> {
        self.transport.retrying("delete the state", |_| {
            let head = self.transport.send("DELETE", &self.update.url, &[])?.head;
            if matches!(head.status(), 200 | 204 | 404) { Ok(()) } else { Err(head.refusal()) }
        })
    }

    fn lock(&self, info: &LockInfo) -> Result<LockOutcome, BackendError> {
        self.lock.take(&self.transport, info)
    }

    fn holds(&self, id: &str) -> Result<bool, BackendError> {
        if self.lock.id().as_deref() != Some(id) {
            return Ok(false);
        }
        self.transport.retrying("check the lock", |_| self.lock.is_held_once(&self.transport))
    }

    fn unlock(&self, id: &str) -> Result<(), BackendError> {
        self.lock.release(&self.transport, id)
    }
}
