//! The server's lock.
//!
//! The protocol has no way to ask who holds a lock, and many servers accept a write from anyone.
//! But the refusal of a lock request names the holder, so trueup notices a lost lock by requesting
//! it again. In the same way it finds out whether a request that got a web page has had an effect.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value};
use trueup_diagnostic::Diagnostic;
use trueup_http::{Error, Response};
use trueup_store::{BackendError, BackendResult, LockInfo, LockOutcome};

use super::endpoint::Endpoint;
use super::transport::{Transport, is_web_page, permanent_error, web_page_error};
use crate::Settings;

/// The operation of a lock that is requested only to see whether it is free.
const CHECK: &str = "check-lock";

pub(super) struct HttpLock {
    lock: Option<Endpoint>,
    unlock: Option<Endpoint>,
    status: Mutex<LockStatus>,
}

#[derive(Clone)]
enum LockStatus {
    Free,
    /// A request got no clear answer, so it may have taken the lock.
    Unknown,
    Held(LockInfo),
    Lost(LockInfo),
}

/// The server's response to a request for the lock.
enum LockResponse {
    Granted,
    Refused(Option<LockInfo>),
    Unclear(Error),
}

impl HttpLock {
    pub(super) fn new(settings: &Settings) -> Result<Self, Diagnostic> {
        Ok(Self {
            lock: Endpoint::read(settings, "lock_address", "lock_method", "LOCK")?,
            unlock: Endpoint::read(settings, "unlock_address", "unlock_method", "UNLOCK")?,
            status: Mutex::new(LockStatus::Free),
        })
    }

    fn status(&self) -> MutexGuard<'_, LockStatus> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The id of the lock that this process took, even if that lock has since been lost.
    pub(super) fn id(&self) -> Option<String> {
        match &*self.status() {
            LockStatus::Held(info) | LockStatus::Lost(info) => Some(info.id.clone()),
            LockStatus::Free | LockStatus::Unknown => None,
        }
    }

    pub(super) fn is_lost(&self) -> bool {
        matches!(*self.status(), LockStatus::Lost(_))
    }

    pub(super) fn take(
        &self,
        transport: &Transport,
        info: &LockInfo,
    ) -> BackendResult<LockOutcome> {
        let Some(endpoint) = &self.lock else { return Ok(LockOutcome::Unsupported) };
        let mut status = self.status();
        let mut is_refusal_clear = false;
        let taken = transport.retrying("take the lock", |_| {
            is_refusal_clear = false;
            let may_be_ours = !matches!(*status, LockStatus::Free);
            *status = LockStatus::Unknown;
            let locking = match self.request(transport, endpoint, info)? {
                LockResponse::Granted => LockOutcome::Taken,
                // A refusal that names our own id means that an earlier attempt took the lock. If
                // there was no such attempt, the server is only echoing the request.
                LockResponse::Refused(Some(it)) if it.id == info.id && may_be_ours => {
                    LockOutcome::Taken
                }
                LockResponse::Refused(Some(it)) if it.id == info.id => LockOutcome::HeldBy(None),
                LockResponse::Refused(holder) => LockOutcome::HeldBy(holder),
                LockResponse::Unclear(error) => {
                    // A gateway's error does not say whether the server behind it took the lock.
                    is_refusal_clear = !matches!(error.status, None | Some(502 | 504));
                    return Err(error);
                }
            };
            let is_taken = locking == LockOutcome::Taken;
            *status = if is_taken { LockStatus::Held(info.clone()) } else { LockStatus::Free };
            Ok(locking)
        });
        // The store tries to release the lock after a transient error, which a clear refusal does
        // not call for.
        taken.map_err(|error| BackendError {
            is_transient: error.is_transient && !is_refusal_clear,
            ..error
        })
    }

    /// Makes one attempt to check the lock. Returns true if the server's responses do not tell.
    pub(super) fn is_held_once(&self, transport: &Transport) -> Result<bool, Error> {
        let mut status = self.status();
        let (LockStatus::Held(info), Some(endpoint)) = (status.clone(), &self.lock) else {
            return Ok(false);
        };
        let is_held = match self.request(transport, endpoint, &info)? {
            LockResponse::Refused(holder) => holder.is_none_or(|it| it.id == info.id),
            LockResponse::Unclear(_) => true,
            // Either this server always grants a request from the holder, or the lock was free. A
            // second request tells which.
            LockResponse::Granted => match self.request(transport, endpoint, &info)? {
                LockResponse::Granted | LockResponse::Unclear(_) => true,
                LockResponse::Refused(holder) => {
                    if holder.is_none_or(|it| it.id == info.id) {
                        self.send_unlock(transport, &info)?;
                    }
                    false
                }
            },
        };
        if !is_held {
            *status = LockStatus::Lost(info);
        }
        Ok(is_held)
    }

    pub(super) fn release(&self, transport: &Transport, id: &str) -> BackendResult<()> {
        let status = self.status().clone();
        transport.retrying("release the lock", |is_retry| match &status {
            LockStatus::Held(_) if self.unlock.is_none() => Ok(()),
            // Check first, because many servers remove the lock whoever holds it now.
            LockStatus::Held(info) | LockStatus::Lost(info) if info.id == id => {
                match self.is_held_once(transport) {
                    Ok(false) if is_retry => Ok(()),
                    Ok(false) => permanent_error("it was lost"),
                    Ok(true) | Err(_) => self.send_unlock(transport, info),
                }
            }
            _ if self.unlock.is_none() => permanent_error("the backend has no unlock_address"),
            other => self.force(transport, id, matches!(other, LockStatus::Unknown)),
        })?;
        *self.status() = LockStatus::Free;
        Ok(())
    }

    /// Releases a lock that this process does not know to be its own, unless the server shows that
    /// the lock has another id. With `needs_proof`, the server must show that it has this id.
    fn force(&self, transport: &Transport, id: &str, needs_proof: bool) -> Result<(), Error> {
        let own = LockInfo::new("force-unlock", "");
        let holder =
            match self.lock.as_ref().map(|it| self.request(transport, it, &own)).transpose()? {
                Some(LockResponse::Granted) => {
                    self.send_unlock(transport, &own)?;
                    return permanent_error("the state is not locked");
                }
                Some(LockResponse::Refused(holder)) => holder.filter(|it| it.id != own.id),
                Some(LockResponse::Unclear(_)) | None => None,
            };
        match holder {
            Some(holder) if holder.id != id => {
                permanent_error(format!("its id is {:?}, not {id:?}", holder.id))
            }
            None if needs_proof => permanent_error("the server does not say who holds it"),
            // A server written in Go fails to parse the body unless it has a valid time.
            _ => self.send_unlock(
                transport,
                &LockInfo { id: id.into(), created: own.created, ..LockInfo::default() },
            ),
        }
    }

    /// Requests the lock. A web page with status 200 may come from a gateway, or from a server that
    /// grants locks that way. Only the server would then refuse the lock to someone else.
    fn request(
        &self,
        transport: &Transport,
        endpoint: &Endpoint,
        info: &LockInfo,
    ) -> Result<LockResponse, Error> {
        if let Some(response) = request_once(transport, endpoint, info)? {
            return Ok(response);
        }
        let other = LockInfo::new(CHECK, "");
        match request_once(transport, endpoint, &other)? {
            Some(LockResponse::Refused(Some(it))) if it.id != info.id && it.id != other.id => {
                return Ok(LockResponse::Refused(Some(it)));
            }
            Some(LockResponse::Refused(_)) => return Ok(LockResponse::Granted),
            Some(LockResponse::Granted) => _ = self.unlock_once(transport, &other)?,
            Some(LockResponse::Unclear(_)) | None => {}
        }
        Ok(LockResponse::Unclear(web_page_error(&endpoint.url)))
    }

    /// An unlock that gets a web page has worked only if someone else can then have the lock.
    fn send_unlock(&self, transport: &Transport, info: &LockInfo) -> Result<(), Error> {
        let Some(doubt) = self.unlock_once(transport, info)? else { return Ok(()) };
        let other = LockInfo::new(CHECK, "");
        match self.lock.as_ref().map(|it| self.request(transport, it, &other)).transpose()? {
            Some(LockResponse::Granted) => self.unlock_once(transport, &other).map(drop),
            Some(LockResponse::Refused(Some(it))) if it.id != info.id && it.id != other.id => {
                Ok(())
            }
            _ => Err(doubt),
        }
    }

    /// If the answer is a web page, returns the error for the case that it had no effect.
    fn unlock_once(&self, transport: &Transport, info: &LockInfo) -> Result<Option<Error>, Error> {
        let Some(endpoint) = &self.unlock else { return Ok(None) };
        let response = send(transport, endpoint, info)?;
        match response.status() {
            200 | 204 => Ok(is_web_page(&response.body).then(|| web_page_error(&response.url))),
            _ => Err(response.status_error()),
        }
    }
}

/// Returns `None` for a web page with status 200.
fn request_once(
    transport: &Transport,
    endpoint: &Endpoint,
    info: &LockInfo,
) -> Result<Option<LockResponse>, Error> {
    let response = send(transport, endpoint, info)?;
    Ok(Some(match response.status() {
        200 if is_web_page(&response.body) => return Ok(None),
        200 => LockResponse::Granted,
        409 | 423 => LockResponse::Refused(holder_in(&response.body)),
        _ => LockResponse::Unclear(response.status_error()),
    }))
}

fn send(transport: &Transport, endpoint: &Endpoint, info: &LockInfo) -> Result<Response, Error> {
    let body = serde_json::to_vec(info).map_err(Error::new)?;
    transport.send(&endpoint.method, &endpoint.url, &body)
}

/// Reads the holder from a refusal. Go matches JSON keys in any case and reads null as an empty
/// string, and servers rely on both.
fn holder_in(body: &[u8]) -> Option<LockInfo> {
    let fields: Map<String, Value> = serde_json::from_slice(body).ok()?;
    let field = |name: &str| {
        let found = fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.and_then(|(_, value)| value.as_str()).unwrap_or_default().to_owned()
    };
    Some(LockInfo {
        id: Some(field("id")).filter(|id| !id.is_empty())?,
        operation: field("operation"),
        info: field("info"),
        who: field("who"),
        version: field("version"),
        created: field("created"),
        path: field("path"),
    })
}
