//! One Postgres session, behind blocking calls that have a time limit.

use std::error::Error as _;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};
use tokio_postgres::{Client, Config, Error, Row};
use tokio_postgres_rustls::MakeRustlsConnect;
use trueup_diagnostic::Diagnostic;
use trueup_store::{BackendError, BackendResult};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
const STATE_TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);
/// A session that holds a lock may be idle for hours, and servers and proxies end idle ones.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// A value for a statement's `$1`, `$2` and so on.
pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(super) struct Connection {
    client: Arc<Client>,
    socket: AbortHandle,
    server: String,
}

/// Why a statement failed.
pub(super) enum QueryError {
    Postgres(Error),
    Timeout(Duration),
}

impl Connection {
    pub(super) fn open(
        server: &str,
        config: &Config,
        tls: MakeRustlsConnect,
    ) -> BackendResult<Self> {
        let timeout = config.get_connect_timeout().copied().unwrap_or(STATEMENT_TIMEOUT);
        let opened = wait(timeout, async {
            let (client, socket) = config.connect(tls).await?;
            let (client, socket) = (Arc::new(client), tokio::spawn(socket).abort_handle());
            tokio::spawn(send_heartbeats(Arc::downgrade(&client)));
            Ok(Self { client, socket, server: server.into() })
        });
        opened.map_err(|failure| {
            failure.into_backend_error(&format!("Could not connect to {server}"))
        })
    }

    /// A closed session holds no lock, and is never opened again.
    pub(super) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// Ends the session without waiting for a statement that is under way.
    pub(super) fn abandon(self) {
        self.socket.abort();
    }

    pub(super) fn attempt(
        &self,
        query: &str,
        values: &[Parameter],
    ) -> Result<Vec<Row>, QueryError> {
        wait(STATEMENT_TIMEOUT, self.client.query_typed(query, values))
    }

    pub(super) fn rows(&self, query: &str, values: &[Parameter]) -> BackendResult<Vec<Row>> {
        self.attempt(query, values).map_err(|failure| self.backend_error(failure))
    }

    /// Runs a statement that reads or writes a whole state, and returns its row if there is one.
    pub(super) fn transfer(&self, query: &str, values: &[Parameter]) -> BackendResult<Option<Row>> {
        let rows = self.attempt_transfer(query, values);
        Ok(rows.map_err(|failure| self.backend_error(failure))?.pop())
    }

    /// Like [`Self::attempt`], with the time limit of a transfer.
    pub(super) fn attempt_transfer(
        &self,
        query: &str,
        values: &[Parameter],
    ) -> Result<Vec<Row>, QueryError> {
        wait(STATE_TRANSFER_TIMEOUT, self.client.query_typed(query, values))
    }

    /// Runs a query, and returns the first column of each row.
    pub(super) fn column<T: FromSqlOwned>(
        &self,
        query: &str,
        values: &[Parameter],
    ) -> BackendResult<Vec<T>> {
        self.rows(query, values)?.iter().map(|row| self.cell(row, 0)).collect()
    }

    pub(super) fn is_true(&self, query: &str, values: &[Parameter]) -> BackendResult<bool> {
        Ok(self.column::<bool>(query, values)? == [true])
    }

    pub(super) fn cell<T: FromSqlOwned>(&self, row: &Row, index: usize) -> BackendResult<T> {
        row.try_get(index).map_err(|error| self.backend_error(QueryError::Postgres(error)))
    }

    pub(super) fn backend_error(&self, failure: QueryError) -> BackendError {
        failure.into_backend_error(&format!("A statement failed on {}", self.server))
    }
}

async fn send_heartbeats(client: Weak<Client>) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        let Some(client) = client.upgrade() else { return };
        if client.batch_execute("SELECT 1").await.is_err() && client.is_closed() {
            return;
        }
    }
}

fn wait<T: Send>(
    timeout: Duration,
    work: impl Future<Output = Result<T, Error>> + Send,
) -> Result<T, QueryError> {
    let outcome = trueup_http::block_on(async { tokio::time::timeout(timeout, work).await });
    outcome.map_err(|_| QueryError::Timeout(timeout))?.map_err(QueryError::Postgres)
}

impl QueryError {
    pub(super) fn code(&self) -> Option<&SqlState> {
        match self {
            Self::Postgres(error) => error.code(),
            Self::Timeout(_) => None,
        }
    }

    fn into_backend_error(self, context: &str) -> BackendError {
        let code = self.code().map_or("", SqlState::code).to_owned();
        let (why, is_transient) = match self {
            Self::Postgres(error) => (explain(&error), is_transient(&error)),
            Self::Timeout(time) => (format!("no answer came in {} s", time.as_secs()), true),
        };
        let hint = match code.as_str() {
            "28000" | "28P01" => {
                "Check the user and password in conn_str, or PGUSER and PGPASSWORD."
            }
            "3D000" => "Create the database first, as with createdb.",
            "3F000" | "42P01" => "Create the schema and table, or unset the skip_ settings.",
            "42501" => "Grant the user this right, or have an administrator do the work.",
            _ if why.contains("does not support TLS") => {
                "TLS is the default. For a server without it, set sslmode=disable."
            }
            _ => "Check conn_str, the PG variables, the server and the network.",
        };
        let detail = format!("{context}: {}.", why.replace(char::is_control, " "));
        BackendError { diagnostic: error(detail).hint(hint), is_transient }
    }
}

pub(super) fn error(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Postgres backend error", detail)
}

/// The server's DETAIL field is left out, since it may quote a whole row of state.
fn explain(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn is_transient(error: &Error) -> bool {
    let Some(code) = error.code().map(SqlState::code) else {
        let cause = error.source().and_then(|it| it.downcast_ref::<io::Error>());
        // TLS reports an untrusted certificate as `InvalidData`, which no retry will cure.
        return error.is_closed()
            || cause.is_some_and(|it| it.kind() != io::ErrorKind::InvalidData);
    };
    // These SQLSTATE classes are connection errors, transaction rollbacks, insufficient resources,
    // an unavailable lock, operator intervention and system errors.
    ["08", "40", "53", "55P03", "57", "58"].iter().any(|class| code.starts_with(class))
}
