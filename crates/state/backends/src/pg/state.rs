//! Reads, writes and locks one workspace's row.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_postgres::types::Type;
use trueup_store::{
    BackendError, BackendResult, JournalClient, LockInfo, LockOutcome, StateClient, StoredState,
};

use super::connection::{Connection, Parameter, error};
use super::lock::{AdvisoryLock, LockAttempt};
use super::server::Server;
use super::table::Table;

pub(super) struct PgState {
    server: Arc<Server>,
    pub(super) table: Table,
    pub(super) workspace: String,
    held: Mutex<Option<SessionLock>>,
}

/// A lock that this process holds. It lasts as long as the session that took it, so every write
/// goes through that session.
struct SessionLock {
    connection: Connection,
    key: i64,
    id: String,
}

impl PgState {
    pub(super) fn new(server: Arc<Server>, table: Table, workspace: &str) -> Self {
        Self { server, table, workspace: workspace.into(), held: Mutex::default() }
    }

    fn held(&self) -> MutexGuard<'_, Option<SessionLock>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_on<'a>(&'a self, connection: &'a Connection) -> AdvisoryLock<'a> {
        AdvisoryLock { connection, table: &self.table, workspace: &self.workspace }
    }

    fn write_with<T>(
        &self,
        work: impl FnOnce(&Connection) -> BackendResult<T>,
    ) -> BackendResult<T> {
        match &*self.held() {
            Some(held) if held.connection.is_closed() => {
                let server = &self.server.name;
                let detail = format!("The connection to {server} ended, and the lock with it.");
                Err(BackendError::permanent(error(detail).hint("Run the command again.")))
            }
            Some(held) => work(&held.connection),
            None => self.server.with_connection(work),
        }
    }

    /// For work that needs no lock, and so uses another connection if the lock's session has ended.
    pub(super) fn with_any_session<T>(
        &self,
        work: impl FnOnce(&Connection) -> BackendResult<T>,
    ) -> BackendResult<T> {
        match self.held().as_ref().filter(|it| !it.connection.is_closed()) {
            Some(held) => work(&held.connection),
            None => self.server.with_connection(work),
        }
    }

    fn read(&self, connection: &Connection) -> BackendResult<Option<StoredState>> {
        // `xmin` is the id of the transaction that last wrote the row, which serves as its version.
        let table = &self.table;
        let query = format!("SELECT data, xmin::text FROM {table} WHERE name = $1 AND data <> ''");
        let Some(row) = connection.transfer(&query, &[(&self.workspace, Type::TEXT)])? else {
            return Ok(None);
        };
        let text: String = connection.cell(&row, 0)?;
        Ok(Some(StoredState { bytes: text.into(), tag: connection.cell(&row, 1)? }))
    }
}

impl StateClient for PgState {
    fn display_name(&self) -> String {
        format!("{}/{}/{}", self.server.name, self.table, self.workspace)
    }

    fn get(&self) -> BackendResult<Option<StoredState>> {
        self.with_any_session(|connection| self.read(connection))
    }

    fn tag(&self) -> BackendResult<Option<String>> {
        let query = format!("SELECT xmin::text FROM {} WHERE name = $1", self.table);
        self.with_any_session(|it| Ok(it.column(&query, &[(&self.workspace, Type::TEXT)])?.pop()))
    }

    fn put(&self, bytes: &[u8], expected: Option<&StoredState>) -> BackendResult<Option<String>> {
        let text = str::from_utf8(bytes)
            .map_err(|_| BackendError::permanent(error("The state is not text.")))?;
        let (table, tag) = (&self.table, expected.and_then(|it| it.tag.as_deref()));
        let mut values: Vec<Parameter> = vec![(&self.workspace, Type::TEXT), (&text, Type::TEXT)];
        let statement = match &tag {
            Some(tag) => {
                values.push((tag, Type::TEXT));
                format!("UPDATE {table} SET data = $2 WHERE name = $1 AND xmin::text = $3")
            }
            None => format!(
                "INSERT INTO {table} AS present (name, data) VALUES ($1, $2) ON CONFLICT (name)
                DO UPDATE SET data = $2 WHERE coalesce(present.data, '') = ''"
            ),
        };
        let statement = format!("{statement} RETURNING xmin::text");
        let changed = || {
            BackendError::transient(error(format!(
                "Someone else has written {} meanwhile.",
                self.display_name()
            )))
        };
        self.write_with(|connection| {
            connection.cell(&connection.transfer(&statement, &values)?.ok_or_else(changed)?, 0)
        })
    }

    fn delete(&self) -> BackendResult<()> {
        let statement = format!("DELETE FROM {} WHERE name = $1", self.table);
        self.write_with(|it| it.rows(&statement, &[(&self.workspace, Type::TEXT)])).map(drop)
    }

    fn lock(&self, info: &LockInfo) -> BackendResult<LockOutcome> {
        let mut held = self.held();
        if held.as_ref().is_some_and(|it| it.id == info.id && !it.connection.is_closed()) {
            return Ok(LockOutcome::Taken);
        }
        let connection = self.server.connection()?;
        let lock = self.lock_on(&connection);
        let labelled = if self.server.has_application_name { Ok(()) } else { lock.label(info) };
        match labelled.and_then(|()| lock.take()) {
            Ok(LockAttempt::Taken(key)) => {
                *held = Some(SessionLock { connection, key, id: info.id.clone() });
                Ok(LockOutcome::Taken)
            }
            Ok(LockAttempt::HeldBy(holder)) => {
                self.server.return_connection(connection);
                Ok(LockOutcome::HeldBy(holder.map(|it| it.info)))
            }
            Err(error) => {
                // A statement that timed out may still take the lock, so its session must end.
                connection.abandon();
                Err(error)
            }
        }
    }

    fn holds_lock(&self, id: &str) -> BackendResult<bool> {
        let held = self.held();
        let Some(held) = held.as_ref().filter(|it| it.id == id) else { return Ok(false) };
        let answer = self.lock_on(&held.connection).is_held(held.key);
        if held.connection.is_closed() { Ok(false) } else { answer }
    }

    fn unlock(&self, id: &str) -> BackendResult<()> {
        let Some(SessionLock { connection, .. }) = self.held().take_if(|it| it.id == id) else {
            return self.server.with_connection(|connection| self.lock_on(connection).force(id));
        };
        match self.lock_on(&connection).release() {
            Ok(()) => self.server.return_connection(connection),
            // The end of the session frees the lock too.
            Err(_) => connection.abandon(),
        }
        Ok(())
    }

    fn journal(&self) -> Option<&dyn JournalClient> {
        Some(self)
    }
}
