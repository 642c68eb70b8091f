//! OpenTofu's advisory locks.
//!
//! A row is locked by its id. If the row does not exist yet, a run takes the table's creation lock
//! instead, and keeps it after it has inserted the row. A row's lock therefore counts only while
//! nobody holds the creation lock.

use std::time::Duration;

use tokio_postgres::types::Type;
use trueup_store::{BackendError, BackendResult, LockInfo};

use super::connection::{Connection, error};
use super::table::Table;

/// The creation lock of Terraform, and of OpenTofu before 1.10. There is one for the whole
/// database, so trueup takes it in shared mode, which keeps those engines out but not other runs of
/// trueup.
const OLD_CREATION_KEY: i64 = -1;
/// Other engines take the creation lock for an instant whenever they lock any row, so finding it
/// held is worth a few more tries.
const TRIES: u32 = 8;
const PAUSE: Duration = Duration::from_millis(50);
const LABEL: &str = "trueup ";

/// An SQL condition for the exclusive locks on the keys in `$1`. `pg_locks` shows a 64-bit key in
/// two halves.
const LOCKS: &str = "locktype = 'advisory' AND granted AND mode = 'ExclusiveLock' AND objsubid = 1
    AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
    AND ((classid::bigint << 32) | objid::bigint) = ANY($1)";

/// The lock on one workspace, as one session sees it.
pub(super) struct AdvisoryLock<'a> {
    pub(super) connection: &'a Connection,
    pub(super) table: &'a Table,
    pub(super) workspace: &'a str,
}

pub(super) enum LockAttempt {
    /// The session now holds the lock with this key.
    Taken(i64),
    HeldBy(Option<Holder>),
}

pub(super) struct Holder {
    pid: i32,
    pub(super) info: LockInfo,
}

impl AdvisoryLock<'_> {
    pub(super) fn take(&self) -> BackendResult<LockAttempt> {
        let mut holder = None;
        for _ in 0..TRIES {
            let row = self.row_id()?;
            let key = row.unwrap_or(self.table.creation_key());
            let is_taken = self.try_lock(key, row.is_none())?;
            if !is_taken && row.is_some() {
                return Ok(LockAttempt::HeldBy(self.holder_of(vec![key])?));
            }
            holder = self.holder_of(self.creation_keys())?;
            // The row may have been inserted or deleted since it was looked up.
            if is_taken && holder.is_none() && self.row_id()? == row {
                return Ok(LockAttempt::Taken(key));
            }
            self.release()?;
            std::thread::sleep(PAUSE);
        }
        Ok(LockAttempt::HeldBy(holder))
    }

    fn try_lock(&self, key: i64, is_creation: bool) -> BackendResult<bool> {
        let mut query = String::from("SELECT pg_try_advisory_lock($1)");
        if is_creation && self.table.has_terraforms_name() {
            query += &format!(" AND pg_try_advisory_lock_shared({OLD_CREATION_KEY})");
        }
        self.connection.is_true(&query, &[(&key, Type::INT8)])
    }

    /// Whether the session still holds `key`, and that key is still the workspace's lock.
    pub(super) fn is_held(&self, key: i64) -> BackendResult<bool> {
        let query = format!(
            "SELECT true FROM pg_catalog.pg_locks WHERE {LOCKS} AND pid = pg_backend_pid()"
        );
        Ok(self.connection.is_true(&query, &[(&vec![key], Type::INT8_ARRAY)])?
            && (key == self.table.creation_key() || self.row_id()? == Some(key)))
    }

    pub(super) fn release(&self) -> BackendResult<()> {
        self.connection.rows("SELECT pg_advisory_unlock_all()", &[]).map(drop)
    }

    /// An advisory lock cannot carry lock info, so it goes in `application_name`, which other
    /// sessions can see.
    pub(super) fn label(&self, info: &LockInfo) -> BackendResult<()> {
        let label = format!("{LABEL}{} {}", info.operation, info.who);
        let query = "SELECT set_config('application_name', $1, false)";
        self.connection.rows(query, &[(&label, Type::TEXT)]).map(drop)
    }

    /// Ends the session that holds the lock, which is the only way to free it.
    pub(super) fn force(&self, id: &str) -> BackendResult<()> {
        let refuse = |why: String| {
            let problem = error(format!("Could not release the lock: {why}."));
            Err(BackendError::permanent(
                problem.hint("Postgres frees a lock when its session ends."),
            ))
        };
        let keys = [self.creation_keys(), Vec::from_iter(self.row_id()?)].concat();
        let pid = match self.holder_of(keys.clone())? {
            Some(holder) if holder.info.id == id => holder.pid,
            Some(holder) => return refuse(format!("its id is {:?}, not {id:?}", holder.info.id)),
            None => return refuse("the state is not locked".into()),
        };
        self.connection.rows("SELECT pg_terminate_backend($1)", &[(&pid, Type::INT4)])?;
        for _ in 0..200 {
            if self.holder_of(keys.clone())?.is_none_or(|it| it.pid != pid) {
                return Ok(());
            }
            std::thread::sleep(PAUSE);
        }
        refuse(format!("session {pid} was told to end, and has not"))
    }

    fn row_id(&self) -> BackendResult<Option<i64>> {
        let query = format!("SELECT id::bigint FROM {} WHERE name = $1", self.table);
        Ok(self.connection.column(&query, &[(&self.workspace, Type::TEXT)])?.pop())
    }

    fn creation_keys(&self) -> Vec<i64> {
        let old = self.table.has_terraforms_name().then_some(OLD_CREATION_KEY);
        old.into_iter().chain([self.table.creation_key()]).collect()
    }

    /// Finds another session that holds one of `keys`. Postgres hides its address and age from
    /// other roles.
    fn holder_of(&self, keys: Vec<i64>) -> BackendResult<Option<Holder>> {
        let query = format!(
            "SELECT coalesce(l.pid, 0), classid::bigint >= 2147483648,
                coalesce(application_name, ''), concat_ws('@', usename, host(client_addr)),
                concat(to_char(backend_start AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"'))
            FROM pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_stat_activity a ON a.pid = l.pid
            WHERE {LOCKS} AND l.pid IS DISTINCT FROM pg_backend_pid() ORDER BY 2 LIMIT 1"
        );
        let connection = self.connection;
        let Some(row) = connection.rows(&query, &[(&keys, Type::INT8_ARRAY)])?.pop() else {
            return Ok(None);
        };
        let (pid, is_creation): (i32, bool) =
            (connection.cell(&row, 0)?, connection.cell(&row, 1)?);
        let (label, login): (String, String) =
            (connection.cell(&row, 2)?, connection.cell(&row, 3)?);
        let own = label.strip_prefix(LABEL).and_then(|it| it.rsplit_once(' '));
        let (operation, who) = own.unwrap_or(("", &login));
        let mut note = format!("Postgres session {pid} of {login}");
        if own.is_none() && !label.is_empty() {
            note += &format!(", named {label:?}");
        }
        if is_creation {
            note += ", which is creating a workspace";
        }
        let info = LockInfo {
            id: format!("pid-{pid}"),
            operation: operation.into(),
            who: who.into(),
            info: note,
            created: connection.cell(&row, 4)?,
            path: format!("{}/{}", self.table, self.workspace),
            version: String::new(),
        };
        Ok(Some(Holder { pid, info }))
    }
}
