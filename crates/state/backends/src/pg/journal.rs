//! Keeps the pieces of a journal in a table beside that of the states, where every row of the
//! latter would count as a workspace. The first run that writes a piece creates the table.

use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use trueup_store::{BackendError, BackendResult, JournalClient};

use super::connection::{Connection, Parameter, error};
use super::state::PgState;

impl PgState {
    /// Runs a statement whose `$1` is the workspace. Returns `None` if the table does not exist.
    fn on_journal(
        &self,
        connection: &Connection,
        statement: &str,
        values: &[Parameter],
    ) -> BackendResult<Option<Vec<Row>>> {
        let workspace: Parameter = (&self.workspace, Type::TEXT);
        match connection.attempt_transfer(statement, &[&[workspace], values].concat()) {
            Err(failure) if failure.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(None),
            rows => rows.map(Some).map_err(|failure| connection.backend_error(failure)),
        }
    }
}

/// Pieces need no lock, so the results of running calls still get there after the lock's session
/// has ended.
impl JournalClient for PgState {
    fn piece_names(&self) -> BackendResult<Vec<String>> {
        let query = format!("SELECT name FROM {} WHERE workspace = $1", self.table.journal());
        self.with_any_session(|connection| {
            let rows = self.on_journal(connection, &query, &[])?;
            rows.iter().flatten().map(|row| connection.cell(row, 0)).collect()
        })
    }

    fn get_piece(&self, name: &str) -> BackendResult<Option<Vec<u8>>> {
        Ok(self.get_pieces(&[name.into()])?.pop().map(|(_, bytes)| bytes))
    }

    fn get_pieces(&self, names: &[String]) -> BackendResult<Vec<(String, Vec<u8>)>> {
        let query = format!(
            "SELECT name, data FROM {} WHERE workspace = $1 AND name = ANY($2)
            ORDER BY array_position($2, name)",
            self.table.journal()
        );
        self.with_any_session(|connection| {
            let rows = self.on_journal(connection, &query, &[(&names, Type::TEXT_ARRAY)])?;
            let piece = |row: &Row| -> BackendResult<_> {
                Ok((connection.cell(row, 0)?, connection.cell::<String>(row, 1)?.into_bytes()))
            };
            rows.iter().flatten().map(piece).collect()
        })
    }

    fn put_piece(&self, name: &str, bytes: &[u8]) -> BackendResult<()> {
        let text = str::from_utf8(bytes)
            .map_err(|_| BackendError::permanent(error("The journal is not text.")))?;
        let table = self.table.journal();
        let statement = format!(
            "INSERT INTO {table} (workspace, name, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
        );
        self.with_any_session(|connection| {
            let values: [Parameter; 2] = [(&name, Type::TEXT), (&text, Type::TEXT)];
            if self.on_journal(connection, &statement, &values)?.is_some() {
                return Ok(());
            }
            self.table.create_journal(connection)?;
            let gone = || BackendError::transient(error(format!("{table} has been dropped.")));
            self.on_journal(connection, &statement, &values)?.map(drop).ok_or_else(gone)
        })
    }

    fn delete_pieces(&self, names: &[String]) -> BackendResult<()> {
        let table = self.table.journal();
        let statement = format!("DELETE FROM {table} WHERE workspace = $1 AND name = ANY($2)");
        self.with_any_session(|connection| {
            self.on_journal(connection, &statement, &[(&names, Type::TEXT_ARRAY)]).map(drop)
        })
    }
}
