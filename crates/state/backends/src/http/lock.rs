//! The server's lock.
//!
//! The protocol cannot ask who holds a lock, and many servers take a write from anyone. But a
//! refused request for the lock names its holder, so asking again is how a lost lock is noticed.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value};
use trueup_diagnostic::Diagnostic;
use trueup_http::{Error, Failure, Head};
use trueup_store::{BackendError, LockInfo, LockOutcome};

use super::endpoint::Endpoint;
use super::transport::{Reply, Transport, stop};
use crate::Settings;

pub(super) struct Lock {
    lock: Option<Endpoint>,
    unlock: Option<Endpoint>,
    standing: Mutex<Standing>,
}

#[derive(Clone)]
enum Standing {
    Free,
    /// A request got no clear answer, so it may have taken the lock.
    Unsure,
    Held(LockInfo),
    Lost(LockInfo),
}

/// What a request for the lock came to.
enum Verdict {
    Granted,
    Refused(Option<LockInfo>),
    Unclear(Head),
}

impl Lock {
    pub(super) fn new(settings: &Settings) -> Result<Self, Diagnostic> {
        Ok(Self {
            lock: Endpoint::read(settings, "lock_address", "lock_method", "LOCK")?,
            unlock: Endpoint::read(settings, "unlock_address", "unlock_method", "UNLOCK")?,
            standing: Mutex::new(Standing::Free),
        })
    }

    fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Of the lock that this process took, even if it has since been lost.
    pub(super) fn id(&self) -> Option<String> {
        match &*self.standing() {
            Standing::Held(info) | Standing::Lost(info) => Some(info.id.clone()),
            Standing::Free | Standing::Unsure => None,
        }
    }

    pub(super) fn is_lost(&self) -> bool {
        matches!(*self.standing(), Standing::Lost(_))
    }

    pub(super) fn take(
        &self,
        transport: &Transport,
        info: &LockInfo,
    ) -> Result<LockOutcome, BackendError> {
        let Some(endpoint) = &self.lock else { return Ok(LockOutcome::Unsupported) };
        let mut standing = self.standing();
        let mut is_refusal_clear = false;
        let taken = transport.retrying("take the lock", |_| {
            is_refusal_clear = false;
            let may_be_ours = !matches!(*standing, Standing::Free);
            *standing = Standing::Unsure;
            let locking = match ask(transport, endpoint, info)? {
                Verdict::Granted => LockOutcome::Taken,
                // A server that merely echoes the request has not given it the lock.
                Verdict::Refused(Some(holder)) if holder.id == info.id => {
                    if may_be_ours {
                        LockOutcome::Taken
                    } else {
                        LockOutcome::HeldBy(None)
                    }
                }
                Verdict::Refused(holder) => LockOutcome::HeldBy(holder),
                Verdict::Unclear(head) => {
                    // A gateway does not know what became of the request.
                    is_refusal_clear = !matches!(head.status(), 502 | 504);
                    return Err(head.refusal());
                }
            };
            let is_taken = locking == LockOutcome::Taken;
            *standing = if is_taken { Standing::Held(info.clone()) } else { Standing::Free };
            Ok(locking)
        });
        // The store cleans up only after a passing fault.
        taken.map_err(|fault| BackendError {
            is_transient: fault.is_transient && !is_refusal_clear,
            ..fault
        })
    }

    /// True where the server's answers do not tell.
    pub(super) fn is_held_once(&self, transport: &Transport) -> Result<bool, Failure> {
        let mut standing = self.standing();
        let (Standing::Held(info), Some(endpoint)) = (standing.clone(), &self.lock) else {
            return Ok(false);
        };
        let is_held = match ask(transport, endpoint, &info)? {
            Verdict::Refused(holder) => holder.is_none_or(|it| it.id == info.id),
            Verdict::Unclear(_) => true,
            // Either the server always grants its holder's request, or the lock was free.
            Verdict::Granted => match ask(transport, endpoint, &info)? {
                Verdict::Granted | Verdict::Unclear(_) => true,
                Verdict::Refused(holder) => {
                    if holder.is_none_or(|it| it.id == info.id) {
                        self.give_back(transport, &info)?;
                    }
                    false
                }
            },
        };
        if !is_held {
            *standing = Standing::Lost(info);
        }
        Ok(is_held)
    }

    pub(super) fn release(&self, transport: &Transport, id: &str) -> Result<(), BackendError> {
        let standing = self.standing().clone();
        transport.retrying("release the lock", |is_repeat| match &standing {
            Standing::Held(_) if self.unlock.is_none() => Ok(()),
            // Many servers would remove the lock of whoever has it now.
            Standing::Held(info) | Standing::Lost(info) if info.id == id => {
                match self.is_held_once(transport) {
                    Ok(false) if is_repeat => Ok(()),
                    Ok(false) => stop("it was lost"),
                    Ok(true) | Err(_) => self.give_back(transport, info),
                }
            }
            _ if self.unlock.is_none() => stop("the backend has no unlock_address"),
            other => self.force(transport, id, matches!(other, Standing::Unsure)),
        })?;
        *self.standing() = Standing::Free;
        Ok(())
    }

    /// Releases a lock that this process does not know to be its own, unless the server shows that
    /// it has another id. With `needs_proof`, the server must show that it has this one.
    fn force(&self, transport: &Transport, id: &str, needs_proof: bool) -> Result<(), Failure> {
        let own = LockInfo::new("force-unlock", "");
        let holder = match self.lock.as_ref().map(|it| ask(transport, it, &own)).transpose()? {
            Some(Verdict::Granted) => {
                self.give_back(transport, &own)?;
                return stop("the state is not locked");
            }
            Some(Verdict::Refused(holder)) => holder.filter(|it| it.id != own.id),
            Some(Verdict::Unclear(_)) | None => None,
        };
        match holder {
            Some(holder) if holder.id != id => {
                stop(format!("its id is {:?}, not {id:?}", holder.id))
            }
            None if needs_proof => stop("the server does not say who holds it"),
            // A server that is written in Go needs a time here.
            _ => self.give_back(
                transport,
                &LockInfo { id: id.into(), created: own.created, ..LockInfo::default() },
            ),
        }
    }

    fn give_back(&self, transport: &Transport, info: &LockInfo) -> Result<(), Failure> {
        let Some(endpoint) = &self.unlock else { return Ok(()) };
        let head = send(transport, endpoint, info)?.head;
        if matches!(head.status(), 200 | 204) { Ok(()) } else { Err(head.refusal()) }
    }
}

fn ask(transport: &Transport, endpoint: &Endpoint, info: &LockInfo) -> Result<Verdict, Failure> {
    let Reply { head, body } = send(transport, endpoint, info)?;
    Ok(match head.status() {
        200 => Verdict::Granted,
        409 | 423 => Verdict::Refused(holder_in(&body)),
        _ => Verdict::Unclear(head),
    })
}

fn send(transport: &Transport, endpoint: &Endpoint, info: &LockInfo) -> Result<Reply, Failure> {
    let body = serde_json::to_vec(info).map_err(|error| Failure::Lasting(Error::new(error)))?;
    transport.send(&endpoint.method, &endpoint.url, &body)
}

/// Go matches names in any case and takes null for nothing, and servers rely on both.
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
