//! The lock: a lease on the state's blob whose id is the lock's, with the lock info in the blob's
//! metadata.
//!
//! Azure never reveals a lease's id, so a lease without lock info cannot be released by
//! `force-unlock`. The info is therefore written before the lease is taken, and removed after it is
//! released. Lock info without a lease means nothing to any engine.

use base64::prelude::{BASE64_STANDARD, Engine};
use trueup_azure_client::{Conditions, Container, Error, ErrorKind, Metadata, Properties};
use trueup_diagnostic::Diagnostic;
use trueup_store::{BackendError, BackendResult, LockInfo, LockOutcome};

use super::backend_error;

const INFO: &str = "terraformlockid";
/// How often to try for the lease while the blob keeps changing.
const ATTEMPTS: usize = 4;

pub(super) struct Lease<'a> {
    pub(super) container: &'a Container,
    pub(super) blob: &'a str,
}

impl Lease<'_> {
    pub(super) fn take(&self, info: &LockInfo) -> Result<LockOutcome, Error> {
        let info = LockInfo { path: self.container.address_of(self.blob), ..info.clone() };
        for _ in 0..ATTEMPTS {
            match self.try_to_take(&info) {
                Err(error) if is_overtaken(&error) => {}
                outcome => return outcome,
            }
        }
        Ok(LockOutcome::HeldBy(None))
    }

    fn try_to_take(&self, info: &LockInfo) -> Result<LockOutcome, Error> {
        let Self { container, blob } = self;
        let text = BASE64_STANDARD.encode(serde_json::to_vec(info).unwrap_or_default());
        let etag = match self.properties()? {
            None => {
                let is_new = Conditions { is_new: true, ..Conditions::default() };
                container.put(blob, &[], &Metadata::from([(INFO.into(), text)]), is_new)?
            }
            Some(Properties { is_leased: false, etag, mut metadata, .. }) => {
                metadata.insert(INFO.into(), text);
                container.set_metadata(blob, &metadata, unchanged_since(&etag))?
            }
            Some(leased) => {
                return Ok(match info_in(&leased) {
                    // An earlier attempt wrote this. Either it took the lease too, and only the
                    // response was lost, or OpenTofu took the lease and has yet to write its info.
                    Some(found) if found.id == info.id => match self.has_id(&info.id)? {
                        true => LockOutcome::Taken,
                        false => LockOutcome::HeldBy(None),
                    },
                    holder => LockOutcome::HeldBy(holder),
                });
            }
        };
        container.acquire_lease(blob, &info.id, unchanged_since(&etag))?;
        Ok(LockOutcome::Taken)
    }

    pub(super) fn has_id(&self, id: &str) -> Result<bool, Error> {
        if !is_uuid(id) {
            return Ok(false);
        }
        let conditions = Conditions { lease: Some(id), ..Conditions::default() };
        match self.container.properties(self.blob, conditions) {
            Err(error) if error.kind == ErrorKind::WrongLease => Ok(false),
            found => Ok(found?.is_some_and(|it| it.is_leased)),
        }
    }

    pub(super) fn release(&self, id: &str) -> BackendResult<()> {
        let address = self.container.address_of(self.blob);
        let refusal = |detail: String| Diagnostic::error("Failed to unlock state", detail);
        let Some(mut found) = self.properties().map_err(backend_error)?.filter(|it| it.is_leased)
        else {
            return Err(BackendError::permanent(refusal(format!("{address} is not locked."))));
        };
        match is_uuid(id).then(|| self.container.release_lease(self.blob, id)) {
            Some(Ok(())) => {
                found.metadata.remove(INFO);
                // This fails if another run has asked for the lock since, and replaced the info.
                let unchanged = unchanged_since(&found.etag);
                _ = self.container.set_metadata(self.blob, &found.metadata, unchanged);
                Ok(())
            }
            Some(Err(error)) if !is_overtaken(&error) => Err(backend_error(error)),
            _ => Err(BackendError::permanent(match info_in(&found).filter(|it| it.id != id) {
                Some(LockInfo { id: other, who, .. }) => {
                    refusal(format!("The lock has the ID {other:?}, not {id:?}. {who:?} holds it."))
                }
                None => refusal(format!("{address} has a lease whose ID is not recorded.")).hint(
                    "If no run is using the state, end the lease with `az storage blob lease break`.",
                ),
            })),
        }
    }

    fn properties(&self) -> Result<Option<Properties>, Error> {
        self.container.properties(self.blob, Conditions::default())
    }
}

fn unchanged_since(etag: &str) -> Conditions<'_> {
    Conditions { etag: Some(etag), ..Conditions::default() }
}

/// Whether a call failed because another run has changed, leased or deleted the blob.
fn is_overtaken(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Changed | ErrorKind::WrongLease | ErrorKind::NoSuchBlob)
}

fn info_in(blob: &Properties) -> Option<LockInfo> {
    serde_json::from_slice(&BASE64_STANDARD.decode(blob.metadata.get(INFO)?).ok()?).ok()
}

/// Azure answers any other lease id with an error about the request's syntax.
fn is_uuid(id: &str) -> bool {
    uuid::Uuid::try_parse(id).is_ok()
}
