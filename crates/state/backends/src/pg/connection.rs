//! One session with the server, behind calls that block and time out.

use std::error::Error as _;
use std::io;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};
use tokio_postgres::{Client, Config, Error, Row};
use tokio_postgres_rustls::MakeRustlsConnect;
use trueup_diagnostic::Diagnostic;
use trueup_store::BackendError;

/// How long one statement may take.
const PATIENCE: Duration = Duration::from_secs(30);
const PATIENCE_WITH_STATE: Duration = Duration::from_secs(120);
/// A session that holds a lock may be idle for hours, and servers and proxies end idle ones.
const HEARTBEAT: Duration = Duration::from_secs(15);

static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

/// A value for a statement's `$1`, `$2` and so on.
pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(super) struct Connection {
    client: Arc<Client>,
    socket: AbortHandle,
    server: String,
}

/// Why a statement failed.
pub(super) enum Trouble {
    Postgres(Error),
    Silence(Duration),
    Local(String),
}

impl Connection {
    pub(super) fn open(
        server: &str,
        config: &Config,
        tls: MakeRustlsConnect,
    ) -> Result<Self, BackendError> {
        let patience = config.get_connect_timeout().copied().unwrap_or(PATIENCE);
        let opened = wait(patience, async {
            let (client, socket) = config.connect(tls).await?;
            let (client, socket) = (Arc::new(client), tokio::spawn(socket).abort_handle());
            tokio::spawn(beat(Arc::downgrade(&client)));
            Ok(Self { client, socket, server: server.into() })
        });
        opened.map_err(|trouble| trouble.into_fault(&format!("Could not connect to {server}")))
    }

    /// A closed session holds no lock, and is never opened again.
    pub(super) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// Ends the session without waiting for a statement that is under way.
    pub(super) fn abandon(self) {
        self.socket.abort();
    }

    pub(super) fn attempt(&self, query: &str, values: &[Parameter]) -> Result<Vec<Row>, Trouble> {
        wait(PATIENCE, self.client.query_typed(query, values))
    }

    pub(super) fn rows(&self, query: &str, values: &[Parameter]) -> Result<Vec<Row>, BackendError> {
        self.attempt(query, values).map_err(|trouble| self.fault(trouble))
    }

    /// Runs a statement that reads or writes a whole state, and gives its one row.
    pub(super) fn transfer(
        &self,
        query: &str,
        values: &[Parameter],
    ) -> Result<Option<Row>, BackendError> {
        let rows = wait(PATIENCE_WITH_STATE, self.client.query_typed(query, values));
        Ok(rows.map_err(|trouble| self.fault(trouble))?.pop())
    }

    /// The first value of each row.
    pub(super) fn column<T: FromSqlOwned>(
        &self,
        query: &str,
        values: &[Parameter],
    ) -> Result<Vec<T>, BackendError> {
        self.rows(query, values)?.iter().map(|row| self.cell(row, 0)).collect()
    }

    pub(super) fn is_true(&self, query: &str, values: &[Parameter]) -> Result<bool, BackendError> {
        Ok(self.column::<bool>(query, values)? == [true])
    }

    pub(super) fn cell<T: FromSqlOwned>(&self, row: &Row, index: usize) -> Result<T, BackendError> {
        row.try_get(index).map_err(|error| self.fault(Trouble::Postgres(error)))
    }

    pub(super) fn fault(&self, trouble: Trouble) -> BackendError {
        trouble.into_fault(&format!("A statement failed on {}", self.server))
    }
}

async fn beat(client: Weak<Client>) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        let Some(client) = client.upgrade() else { return };
        if client.batch_execute("SELECT 1").await.is_err() && client.is_closed() {
            return;
        }
    }
}

/// It waits on a thread of its own, since the caller's may belong to another runtime.
fn wait<T: Send>(
    patience: Duration,
    work: impl Future<Output = Result<T, Error>> + Send,
) -> Result<T, Trouble> {
    let runtime = RUNTIME.as_ref().map_err(|error| Trouble::Local(error.to_string()))?;
    let limited = async { tokio::time::timeout(patience, work).await };
    match std::thread::scope(|scope| scope.spawn(|| runtime.block_on(limited)).join()) {
        Ok(Ok(result)) => result.map_err(Trouble::Postgres),
        Ok(Err(_)) => Err(Trouble::Silence(patience)),
        Err(panic) => std::panic::resume_unwind(panic),
    }
}

impl Trouble {
    pub(super) fn code(&self) -> Option<&SqlState> {
        match self {
            Self::Postgres(error) => error.code(),
            Self::Silence(_) | Self::Local(_) => None,
        }
    }

    fn into_fault(self, lead: &str) -> BackendError {
        let code = self.code().map_or("", SqlState::code).to_owned();
        let (why, is_transient) = match self {
            Self::Postgres(error) => (explain(&error), is_passing(&error)),
            Self::Silence(time) => (format!("no answer came in {} s", time.as_secs()), true),
            Self::Local(why) => (why, false),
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
        let detail = format!("{lead}: {}.", why.replace(char::is_control, " "));
        BackendError { diagnostic: error(detail).hint(hint), is_transient }
    }
}

pub(super) fn error(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Postgres backend error", detail)
}

/// The server's detail is left out, since it may quote a whole row.
fn explain(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn is_passing(error: &Error) -> bool {
    let Some(code) = error.code().map(SqlState::code) else {
        let cause = error.source().and_then(|it| it.downcast_ref::<io::Error>());
        // This kind is how TLS reports a certificate that is not trusted.
        return error.is_closed()
            || cause.is_some_and(|it| it.kind() != io::ErrorKind::InvalidData);
    };
    // The connection, a clash of transactions, resources, a busy object, or an operator.
    ["08", "40", "53", "55P03", "57", "58"].iter().any(|class| code.starts_with(class))
}
