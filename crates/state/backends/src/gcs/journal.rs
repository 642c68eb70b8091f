//! Keeps each piece of the journal as `STATE.journal/NAME`. OpenTofu lists only the objects that
//! are directly in the prefix, so it does not see them.

use trueup_google_client::Precondition;
use trueup_store::{BackendResult, JournalClient};

use super::backend_error;
use super::state::GcsState;

impl GcsState {
    fn piece(&self, name: &str) -> String {
        format!("{}.journal/{name}", self.object)
    }
}

impl JournalClient for GcsState {
    fn piece_names(&self) -> BackendResult<Vec<String>> {
        let folder = self.piece("");
        let objects = self.storage.bucket.list_folder(&folder).map_err(backend_error)?;
        let names = objects.iter().filter_map(|it| it.strip_prefix(&folder));
        Ok(names.filter(|it| !it.is_empty()).map(String::from).collect())
    }

    fn get_piece(&self, name: &str) -> BackendResult<Option<Vec<u8>>> {
        let found = self.storage.bucket.get(&self.piece(name), &self.storage.encryption);
        Ok(found.map_err(backend_error)?.map(|it| it.bytes))
    }

    fn put_piece(&self, name: &str, bytes: &[u8]) -> BackendResult<()> {
        let (object, encryption) = (self.piece(name), &self.storage.encryption);
        let stored = self.storage.bucket.put(&object, bytes, encryption, Precondition::Anything);
        stored.map(drop).map_err(backend_error)
    }

    fn delete_pieces(&self, names: &[String]) -> BackendResult<()> {
        let delete =
            |name: &String| self.storage.bucket.delete(&self.piece(name), Precondition::Anything);
        names.iter().try_for_each(delete).map_err(backend_error)
    }
}
