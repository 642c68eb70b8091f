//! Keeps each piece of the journal as a blob: `KEY.journal/NAME` for the default workspace, and
//! `KEY.journalenv:WORKSPACE/NAME` for another.
//!
//! No piece's name starts with `KEYenv:`. An account with a hierarchical namespace lists a folder as
//! a blob of its own, so OpenTofu would take `KEYenv:WORKSPACE.journal` for a workspace.

use std::sync::Arc;

use trueup_azure_client::{Conditions, Container, Metadata};
use trueup_store::{BackendResult, JournalClient};

use super::backend_error;

pub(super) struct BlobJournal {
    container: Arc<Container>,
    /// It ends in a slash.
    folder: String,
}

impl BlobJournal {
    /// `suffix` is what follows the key in the name of the state's blob.
    ///
    /// Returns `None` for a key that Azure may store under another spelling. A listing would not
    /// find the pieces then, and their results would be passed over.
    pub(super) fn beside(container: &Arc<Container>, key: &str, suffix: &str) -> Option<Self> {
        let folder = format!("{key}.journal{suffix}");
        is_stored_as_written(&folder)
            .then(|| Self { container: container.clone(), folder: folder + "/" })
    }

    fn piece(&self, name: &str) -> String {
        format!("{}{name}", self.folder)
    }
}

/// Azure's naming rules warn against these spellings.
fn is_stored_as_written(path: &str) -> bool {
    !path.contains('\\') && path.split('/').all(|part| !part.is_empty() && !part.ends_with('.'))
}

impl JournalClient for BlobJournal {
    fn piece_names(&self) -> BackendResult<Vec<String>> {
        self.container.list(&self.folder).map_err(backend_error)
    }

    fn get_piece(&self, name: &str) -> BackendResult<Option<Vec<u8>>> {
        Ok(self.container.get(&self.piece(name)).map_err(backend_error)?.map(|it| it.bytes))
    }

    fn put_piece(&self, name: &str, bytes: &[u8]) -> BackendResult<()> {
        let (piece, always) = (self.piece(name), Conditions::default());
        self.container.put(&piece, bytes, &Metadata::new(), always).map(drop).map_err(backend_error)
    }

    fn delete_pieces(&self, names: &[String]) -> BackendResult<()> {
        names.iter().try_for_each(|name| {
            self.container.delete(&self.piece(name), Conditions::default()).map_err(backend_error)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::is_stored_as_written;

    #[test]
    fn a_journal_is_kept_only_where_a_listing_will_find_it() {
        assert!(is_stored_as_written("team/.app.tfstate.journalenv:dev"));
        for path in ["./a.journal", "/a.journal", "a//b.journal", r"a\b.journal", "a.journalenv:b."]
        {
            assert!(!is_stored_as_written(path), "{path}");
        }
    }
}
