//! Keeps the pieces of a journal as the objects `KEY.journal/NAME`. Only an object whose key ends in
//! the state's key counts as a workspace, so no engine lists them.

use trueup_aws_client::{ErrorKind, Precondition};
use trueup_store::{BackendResult, JournalClient};

use super::backend_error;
use super::state::S3State;

impl S3State {
    fn piece_key(&self, name: &str) -> String {
        format!("{}.journal/{name}", self.key)
    }
}

impl JournalClient for S3State {
    fn piece_names(&self) -> BackendResult<Vec<String>> {
        let prefix = self.piece_key("");
        let keys = self.storage.bucket.list(&prefix).map_err(backend_error)?;
        Ok(keys.iter().filter_map(|key| key.strip_prefix(&prefix)).map(String::from).collect())
    }

    fn get_piece(&self, name: &str) -> BackendResult<Option<Vec<u8>>> {
        let found = self.storage.bucket.get(&self.piece_key(name)).map_err(backend_error)?;
        Ok(found.map(|it| it.bytes))
    }

    fn put_piece(&self, name: &str, bytes: &[u8]) -> BackendResult<()> {
        let (key, tags) = (self.piece_key(name), &self.storage.state_tags);
        let put = self.storage.bucket.put(&key, bytes, tags, Precondition::Anything);
        put.map(drop).map_err(backend_error)
    }

    /// Each piece takes a call of its own, since some S3-compatible stores lack `DeleteObjects`.
    fn delete_pieces(&self, names: &[String]) -> BackendResult<()> {
        names.iter().try_for_each(|name| {
            match self.storage.bucket.delete(&self.piece_key(name), None) {
                Err(error) if error.kind != ErrorKind::NoSuchObject => Err(backend_error(error)),
                _ => Ok(()),
            }
        })
    }
}
