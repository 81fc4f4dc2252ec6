//! A private copy of the resources, in memory, on which a slow change is worked out while other changes go on.
//!
//! The copy is an SQLite database with the real schema, so the same statements and rules run on it whichever database is
//! in use. It is called directly and not through sqlx, which would cross two threads for each statement.

mod difference;

use std::collections::HashSet;

use drawgate_model::Id;
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};

pub(crate) use difference::Difference;

use crate::column::{Cell, Row};
use crate::migrate::{MIGRATIONS, SQLITE_TYPES, with_types};
use crate::tables::{Table, tables};
use crate::transaction::placeholders;
use crate::{Database, Error, Result, Tx};

/// No change to a resource has to do with these tables. The copy lacks them, so a statement that names one fails.
const LEFT_OUT: [&str; 21] = [
    "api_usage",
    "application_usage",
    "audit_trail",
    "change_log",
    "cluster_errands",
    "cluster_processes",
    "comments",
    "consents",
    "device_requests",
    "issued_tokens",
    "limit_excess",
    "log_head",
    "management_tokens",
    "quota_ledgers",
    "ratings",
    "service_keys",
    "signups",
    "token_families",
    "usage_losses",
    "usage_reporters",
    "used_assertions",
];
/// These tables start empty, because a change is right without their rows. What it adds to them is saved.
const STARTING_EMPTY: [&str; 3] = ["departed", "outbox", "revocations"];
/// These columns are copied as empty text. They are large, and a change compares their digests.
const BLANKED: [(&str, &str); 3] =
    [("definitions", "content"), ("api_documents", "content"), ("api_logos", "data_url")];

pub struct Scratch {
    /// Only one task uses it. The mutex lets that task move between threads.
    connection: Mutex<Connection>,
    pub(crate) source: Database,
    copied: Vec<Copied>,
    /// The ids that the change relies on. They include every id that a statement has been given.
    pub(crate) mentioned: HashSet<Id>,
    put_off: Vec<(&'static str, Vec<Cell>)>,
}

/// A table with the rows that it had when it was copied.
struct Copied {
    table: Table,
    rows: Vec<Vec<Cell>>,
}

impl ToSql for Cell {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Text(text) => text.to_sql(),
            Self::Integer(integer) => integer.to_sql(),
        }
    }
}

fn is_blanked(table: &Table, column: &str) -> bool {
    BLANKED.contains(&(&*table.name, column))
}

fn select(table: &Table, api: Option<Id>) -> String {
    let column = |name| if is_blanked(table, name) { "''" } else { name };
    let columns: Vec<_> = table.column_names().into_iter().map(column).collect();
    let condition = match &*table.name {
        "revisions" => format!(
            "WHERE api_id = '{}' OR id IN (SELECT revision_id FROM deployments) \
            OR revision_number = (SELECT MAX(revision_number) FROM revisions newest WHERE newest.api_id = revisions.api_id)",
            api.unwrap_or_default()
        ),
        _ => String::new(),
    };
    format!("SELECT {} FROM {} {condition}", columns.join(", "), table.name)
}

fn load(copied: &[Copied]) -> Result<Connection> {
    let connection = Connection::open_in_memory()?;
    connection.set_prepared_statement_cache_capacity(256);
    // Otherwise SQLite plans some statements anew for each set of arguments, which takes longer than running them.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA temp_store = MEMORY; BEGIN")?;
    for statement in MIGRATIONS.iter().flat_map(|migration| migration.statements()) {
        connection.execute_batch(&with_types(&statement, SQLITE_TYPES))?;
    }
    for table in LEFT_OUT {
        connection.execute_batch(&format!("DROP TABLE {table}"))?;
    }
    for Copied { table, rows } in copied {
        let values = placeholders(table.columns.len(), table.columns.len());
        let mut insert = connection.prepare(&format!("INSERT INTO {} VALUES {values}", table.name))?;
        for row in rows {
            insert.execute(params_from_iter(row))?;
        }
    }
    // The change runs in one transaction that never ends, which is quicker than one for each statement.
    connection.execute_batch("COMMIT; PRAGMA foreign_keys = ON; BEGIN")?;
    Ok(connection)
}

fn query(connection: &Connection, sql: &str, arguments: &[Cell]) -> Result<Vec<Row>> {
    let mut statement = connection.prepare_cached(sql)?;
    let columns = statement.column_count();
    let cell = |value: ValueRef<'_>| match value {
        ValueRef::Integer(integer) => Cell::Integer(Some(integer)),
        other => Cell::Text(other.as_str().ok().map(String::from)),
    };
    let rows = statement.query_map(params_from_iter(arguments), |row| {
        (0..columns).map(|index| row.get_ref(index).map(cell)).collect::<rusqlite::Result<_>>().map(Row::Scratch)
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Unusable(error.to_string()))?
}

impl Scratch {
    /// Copies the resources as the transaction `source` sees them.
    pub(crate) async fn copy(database: &Database, mut source: Tx, api: Option<Id>) -> Result<Self> {
        let mut copied = Vec::new();
        for table in tables(i64::MAX).into_iter().filter(|table| !LEFT_OUT.contains(&&*table.name)) {
            let mut rows = Vec::new();
            if !STARTING_EMPTY.contains(&&*table.name) {
                source.each(&select(&table, api), |row| row.cells(&table).map(|cells| rows.push(cells))).await?;
            }
            copied.push(Copied { table, rows });
        }
        drop(source);
        let (connection, copied) = off_thread(move || Ok((load(&copied)?, copied))).await?;
        Ok(Self {
            connection: Mutex::new(connection),
            source: database.clone(),
            copied,
            mentioned: HashSet::new(),
            put_off: Vec::new(),
        })
    }

    async fn before_statement(&mut self, arguments: &[Cell]) {
        // No statement waits for anything, so other tasks would otherwise never get this thread.
        tokio::task::coop::consume_budget().await;
        self.mentioned.extend(arguments.iter().filter_map(id_in));
    }

    pub(crate) async fn execute(&mut self, sql: &str, arguments: &[Cell]) -> Result<u64> {
        self.before_statement(arguments).await;
        let mut statement = self.connection.get_mut().prepare_cached(sql)?;
        Ok(statement.execute(params_from_iter(arguments))? as u64)
    }

    pub(crate) async fn rows(&mut self, sql: &str, arguments: &[Cell]) -> Result<Vec<Row>> {
        self.before_statement(arguments).await;
        query(self.connection.get_mut(), sql, arguments)
    }

    pub(crate) fn put_off(&mut self, sql: &'static str, arguments: Vec<Cell>) {
        self.put_off.push((sql, arguments));
    }
}

fn id_in(cell: &Cell) -> Option<Id> {
    const ID_LENGTH: usize = 36;
    match cell {
        Cell::Text(Some(text)) if text.len() == ID_LENGTH => text.parse().ok(),
        _ => None,
    }
}
