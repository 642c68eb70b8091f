//! The table of states, laid out as OpenTofu does, and the table of their journals.

use std::fmt;

use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use trueup_diagnostic::Diagnostic;
use trueup_store::{BackendError, BackendResult};

use super::connection::{Connection, error};
use crate::Settings;

/// Advisory locks belong to the database, so all its tables draw their ids from one sequence.
const SEQUENCE: &str = "global_states_id_seq";

/// The table's names. It displays as a quoted name that is ready for use in SQL.
#[derive(Clone)]
pub(super) struct Table {
    schema: String,
    name: String,
    index: String,
    may_create_tables: bool,
}

impl Table {
    pub(super) fn new(settings: &Settings) -> Result<Self, Diagnostic> {
        let name = |setting, usual| match settings.values.get(setting).and_then(|it| it.as_str()) {
            Some(name) if name.is_empty() || name.contains('\0') => {
                Err(settings.invalid(setting, "must not be empty or hold a NUL"))
            }
            name => Ok(name.unwrap_or(usual).to_owned()),
        };
        Ok(Self {
            schema: name("schema_name", "terraform_remote_state")?,
            name: name("table_name", "states")?,
            index: name("index_name", "states_by_name")?,
            may_create_tables: !settings.flag("skip_table_creation"),
        })
    }

    /// The key of the advisory lock for rows that do not exist yet. It must equal OpenTofu's, which
    /// is the negated FNV-1 hash of the schema and table names.
    pub(super) fn creation_key(&self) -> i64 {
        let bytes = self.schema.bytes().chain([0]).chain(self.name.bytes());
        let step = |hash: u32, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(byte);
        -i64::from(bytes.fold(0x811c_9dc5, step))
    }

    /// Whether Terraform may be using this table too. Its table is always named `states`.
    pub(super) fn has_terraforms_name(&self) -> bool {
        self.name == "states"
    }

    /// Creates the schema, table and index. Each is looked for first, since even `IF NOT EXISTS`
    /// needs the privilege to create.
    pub(super) fn create(&self, connection: &Connection, settings: &Settings) -> BackendResult<()> {
        let lacks = |schema, relation| exists(connection, schema, relation).map(|found| !found);
        let schema = &self.schema[..];
        if !settings.flag("skip_schema_creation") && lacks(schema, None)? {
            create(connection, &format!("SCHEMA IF NOT EXISTS {}", quoted(schema)))?;
        }
        if self.may_create_tables && lacks(schema, Some(&self.name))? {
            if lacks("public", Some(SEQUENCE))? {
                create(connection, &format!("SEQUENCE IF NOT EXISTS public.{SEQUENCE} AS bigint"))?;
            }
            let id = format!("id bigint NOT NULL DEFAULT nextval('public.{SEQUENCE}') PRIMARY KEY");
            let table = format!("TABLE IF NOT EXISTS {self} ({id}, name text UNIQUE, data text)");
            create(connection, &table)?;
        }
        if !settings.flag("skip_index_creation") && lacks(schema, Some(&self.index))? {
            let index = quoted(&self.index);
            create(connection, &format!("UNIQUE INDEX IF NOT EXISTS {index} ON {self} (name)"))?;
        }
        Ok(())
    }

    /// The quoted name of the journals' table. Postgres cuts a name off after 63 bytes, so a long
    /// one is replaced by its hash.
    pub(super) fn journal(&self) -> String {
        let name = match format!("{}_trueup_journal", self.name) {
            name if name.len() <= 63 => name,
            _ => format!("trueup_journal_{}", self.creation_key().unsigned_abs()),
        };
        format!("{}.{}", quoted(&self.schema), quoted(&name))
    }

    /// Creates the journals' table. A role that may read the states may read it too, and one that
    /// may update them may write it.
    pub(super) fn create_journal(&self, connection: &Connection) -> BackendResult<()> {
        let (journal, states) = (self.journal(), self.to_string());
        let refuse = |why| {
            let detail = format!("The table {journal} does not exist, and {why}.");
            Err(BackendError::permanent(error(detail)))
        };
        let has_policies =
            "SELECT relrowsecurity FROM pg_catalog.pg_class WHERE oid = $1::regclass";
        if !self.may_create_tables {
            return refuse("skip_table_creation is set");
        } else if connection.is_true(has_policies, &[(&states, Type::TEXT)])? {
            return refuse("would lack the row-level security of the states");
        }
        let columns =
            "workspace text, name text, data text NOT NULL, PRIMARY KEY (workspace, name)";
        create(connection, &format!("TABLE IF NOT EXISTS {journal} ({columns})"))?;
        let grants = "SELECT format('GRANT %s ON %s TO %s',
                CASE privilege_type WHEN 'SELECT' THEN 'SELECT' ELSE 'INSERT, DELETE' END, $2,
                CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
            FROM pg_catalog.pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
            WHERE oid = $1::regclass AND privilege_type IN ('SELECT', 'UPDATE')";
        let grants = connection.column(grants, &[(&states, Type::TEXT), (&journal, Type::TEXT)])?;
        grants.iter().try_for_each(|grant: &String| connection.rows(grant, &[]).map(drop))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", quoted(&self.schema), quoted(&self.name))
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The casts to `name` truncate a long name, as Postgres does when it creates the object.
fn exists(connection: &Connection, schema: &str, relation: Option<&str>) -> BackendResult<bool> {
    let query = "SELECT true FROM pg_catalog.pg_namespace n WHERE nspname = $1::name
        AND ($2 IS NULL OR EXISTS (
            SELECT FROM pg_catalog.pg_class WHERE relnamespace = n.oid AND relname = $2::name))";
    connection.is_true(query, &[(&schema, Type::TEXT), (&relation, Type::TEXT)])
}

/// `IF NOT EXISTS` fails when another session creates the same object at the same time. By then
/// that session has committed, so a second try finds the object.
fn create(connection: &Connection, what: &str) -> BackendResult<()> {
    const RACES: [SqlState; 4] = [
        SqlState::UNIQUE_VIOLATION,
        SqlState::DUPLICATE_SCHEMA,
        SqlState::DUPLICATE_TABLE,
        SqlState::DUPLICATE_OBJECT,
    ];
    let statement = format!("CREATE {what}");
    match connection.attempt(&statement, &[]) {
        Err(failure) if failure.code().is_some_and(|it| RACES.contains(it)) => {
            connection.rows(&statement, &[]).map(drop)
        }
        result => result.map(drop).map_err(|failure| connection.backend_error(failure)),
    }
}
