//! The `s3` backend: a state is an object, locked by a file beside it, a DynamoDB item, or both.

mod journal;
mod layout;
mod locks;
mod schema;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use base64::prelude::{BASE64_STANDARD, Engine};
use trueup_aws_client::{Bucket, BucketEncryption, BucketOptions, ErrorKind, Session, Table};
use trueup_diagnostic::Diagnostic;
use trueup_store::{BackendError, BackendResult, RemoteBackend, StateClient};

use crate::settings::Settings;
use layout::Layout;
pub(crate) use schema::schema;
use state::S3State;

struct S3Backend {
    layout: Layout,
    storage: Arc<Storage>,
}

/// The bucket, table and settings that all workspaces share.
struct Storage {
    bucket: Bucket,
    table: Option<Table>,
    uses_lock_file: bool,
    /// Whether the store has refused a conditional write, and then taken it without the condition.
    refuses_conditions: AtomicBool,
    state_tags: BTreeMap<String, String>,
    lock_tags: BTreeMap<String, String>,
}

pub(crate) fn configure(settings: &Settings) -> Result<Arc<dyn RemoteBackend>, Diagnostic> {
    let empty = || settings.invalid("bucket", "must not be empty");
    let (bucket, layout) = (settings.text("bucket").ok_or_else(empty)?, Layout::read(settings)?);
    if ["force_path_style", "use_path_style"].iter().all(|it| settings.values.contains_key(*it)) {
        return Err(settings.invalid("force_path_style", "cannot be set beside \"use_path_style\""));
    }
    let options = BucketOptions {
        path_style: settings.flag("use_path_style") || settings.flag("force_path_style"),
        skip_checksum: settings.flag("skip_s3_checksum"),
        acl: settings.text("acl").map(Into::into),
        encryption: encryption(settings)?,
    };
    let session = Session::new(&settings.values, settings.env)?;
    let storage = Storage {
        bucket: session.bucket(bucket, options),
        table: settings.text("dynamodb_table").map(|name| session.table(name)),
        uses_lock_file: settings.flag("use_lockfile"),
        refuses_conditions: AtomicBool::new(false),
        state_tags: settings.map("state_tags"),
        lock_tags: settings.map("lock_tags"),
    };
    Ok(Arc::new(S3Backend { layout, storage: Arc::new(storage) }))
}

fn encryption(settings: &Settings) -> Result<BucketEncryption, Diagnostic> {
    let (name, variable) = ("sse_customer_key", "AWS_SSE_CUSTOMER_KEY");
    let invalid = |complaint| settings.invalid(name, format!("or {variable} {complaint}"));
    let own_key = settings.text(name).map(String::from).or_else(|| settings.variable(variable));
    let chosen = match (settings.text("kms_key_id"), own_key) {
        (Some(_), Some(_)) => return Err(invalid("cannot be set beside \"kms_key_id\"")),
        (Some(id), None) => BucketEncryption::Kms(id.into()),
        (None, Some(text)) => {
            let key = BASE64_STANDARD.decode(text).ok().and_then(|it| it.try_into().ok());
            BucketEncryption::CustomerKey(
                key.ok_or_else(|| invalid("must be 32 bytes in base 64"))?,
            )
        }
        (None, None) => BucketEncryption::S3Managed,
    };
    // OpenTofu ignores both keys unless `encrypt` is set, and it must be able to read what trueup
    // writes.
    Ok(if settings.flag("encrypt") { chosen } else { BucketEncryption::BucketDefault })
}

impl RemoteBackend for S3Backend {
    fn state(&self, workspace: &str) -> Result<Arc<dyn StateClient>, Diagnostic> {
        Ok(Arc::new(S3State { storage: self.storage.clone(), key: self.layout.key_of(workspace)? }))
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        self.list_workspaces().map_err(backend_error)
    }

    fn workspaces_if_allowed(&self) -> BackendResult<Option<Vec<String>>> {
        match self.list_workspaces() {
            Err(error) if error.kind == ErrorKind::Denied => Ok(None),
            listed => listed.map(Some).map_err(backend_error),
        }
    }
}

impl S3Backend {
    fn list_workspaces(&self) -> Result<Vec<String>, trueup_aws_client::Error> {
        let keys = self.storage.bucket.list(&self.layout.workspace_prefix)?;
        let names = keys.iter().filter_map(|key| self.layout.workspace_at(key));
        let mut names: Vec<_> = names.map(String::from).collect();
        names.sort();
        Ok(names)
    }
}

fn backend_error(error: trueup_aws_client::Error) -> BackendError {
    BackendError { diagnostic: error.diagnostic, is_transient: error.is_transient }
}
