//! The pg backend: a row for each workspace, under Postgres's advisory locks.

mod connection;
mod journal;
mod lock;
mod parameters;
mod schema;
mod server;
mod state;
mod table;

use std::sync::Arc;

use trueup_diagnostic::Diagnostic;
use trueup_store::{BackendResult, RemoteBackend, StateClient};

use crate::Settings;
pub(crate) use schema::schema;
use server::Server;
use state::PgState;
use table::Table;

pub(crate) fn configure(settings: &Settings) -> Result<Arc<dyn RemoteBackend>, Diagnostic> {
    let (server, table) = (Server::new(settings)?, Table::new(settings)?);
    server.with_connection(|connection| table.create(connection, settings))?;
    Ok(Arc::new(PgBackend { server: Arc::new(server), table }))
}

struct PgBackend {
    server: Arc<Server>,
    table: Table,
}

impl RemoteBackend for PgBackend {
    fn state(&self, workspace: &str) -> Result<Arc<dyn StateClient>, Diagnostic> {
        Ok(Arc::new(PgState::new(self.server.clone(), self.table.clone(), workspace)))
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        let query =
            format!("SELECT name FROM {} WHERE name <> 'default' ORDER BY name", self.table);
        self.server.with_connection(|connection| connection.column(&query, &[]))
    }
}
