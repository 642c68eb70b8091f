//! Lists, reads, writes and deletes the pieces of a journal, with retries and many at a time.

use trueup_diagnostic::Diagnostic;

use super::retrying::RetryBudget;
use super::{BackendError, BackendResult, JournalClient, RetryingClient, StateClient};
use crate::journal::piece::Piece;

/// How many calls read or delete pieces at once.
const AT_ONCE: usize = 16;

#[derive(Clone)]
pub(crate) struct Pieces(RetryingClient);

impl Pieces {
    /// Returns `None` if the backend has no place for a journal.
    pub(crate) fn of(client: &RetryingClient) -> Option<Self> {
        client.has_journal().then(|| Self(client.clone()))
    }

    /// The names in order.
    pub(crate) fn names(&self) -> BackendResult<Vec<String>> {
        let list = || self.0.call(|remote| journal(remote)?.piece_names());
        let mut names = self.0.retry(RetryBudget::Ordinary, list)?;
        names.sort();
        Ok(names)
    }

    /// Leaves out the pieces that do not exist.
    pub(crate) fn get(&self, names: &[String]) -> BackendResult<Vec<Piece>> {
        let found = self.0.retry(RetryBudget::Ordinary, || {
            let names = names.to_vec();
            self.0.call(move |remote| in_parts(remote, &names, |it, part| it.get_pieces(part)))
        })?;
        Ok(found.into_iter().flatten().map(|(name, bytes)| Piece { name, bytes }).collect())
    }

    pub(crate) fn put(&self, piece: &Piece) -> BackendResult<()> {
        self.0.retry(RetryBudget::Persistent, || {
            let (name, bytes) = (piece.name.clone(), piece.bytes.clone());
            self.0.change(move |remote| journal(remote)?.put_piece(&name, &bytes))
        })
    }

    pub(crate) fn delete(&self, names: &[String]) -> BackendResult<()> {
        if names.is_empty() {
            return Ok(());
        }
        let deleted = self.0.retry(RetryBudget::Ordinary, || {
            let names = names.to_vec();
            self.0.change(move |remote| in_parts(remote, &names, |it, part| it.delete_pieces(part)))
        });
        deleted.map(drop)
    }

    /// Deletes a journal whose records are all in the stored snapshot. The piece with that
    /// snapshot's checkpoint goes last, so that whatever a kill leaves is known to be saved.
    pub(crate) fn delete_saved(
        &self,
        names: &[String],
        checkpoint: Option<String>,
    ) -> BackendResult<()> {
        self.delete(names)?;
        self.delete(checkpoint.as_slice())
    }
}

fn journal(remote: &dyn StateClient) -> BackendResult<&dyn JournalClient> {
    remote.journal().ok_or_else(|| failed("The backend has no place for a journal.".into()))
}

/// Splits the names among threads, and returns what `call` gave for each part.
fn in_parts<T: Send>(
    remote: &dyn StateClient,
    names: &[String],
    call: impl Fn(&dyn JournalClient, &[String]) -> BackendResult<T> + Sync,
) -> BackendResult<Vec<T>> {
    let (journal, call) = (journal(remote)?, &call);
    std::thread::scope(|scope| {
        let parts = names.chunks(names.len().div_ceil(AT_ONCE).max(1));
        let threads: Vec<_> = parts
            .map(|part| {
                std::thread::Builder::new().spawn_scoped(scope, move || call(journal, part))
            })
            .collect();
        let outcomes = threads.into_iter().map(|thread| {
            let thread = thread.map_err(|it| failed(format!("A call could not start: {it}.")))?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        outcomes.collect()
    })
}

fn failed(detail: String) -> BackendError {
    BackendError::permanent(Diagnostic::error("Backend failed", detail))
}
