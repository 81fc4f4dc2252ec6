//! Connections to whichever database is in use.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use drawgate_model::{Clock, Secret};
use sqlx::pool::PoolOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, MySql, MySqlConnection, MySqlPool, PgPool, Postgres, Sqlite,
    SqliteConnection, SqlitePool,
};
use tokio::sync::watch;

use crate::queue::Queue;
use crate::{Error, Result, Tx};

const PATIENCE: Duration = Duration::from_secs(30);

/// A server rolls back a writer that has been silent for this many seconds, so that a process which is paused or
/// gone keeps no lock.
const SILENCE_SECONDS: u32 = 8;
/// A process has this many connections to a server for reading, and as many for writing.
const CONNECTIONS: u32 = 8;

pub enum Location {
    File(PathBuf),
    Url(Secret),
}

impl Location {
    /// The file beside an embedded database that holds the ledgers of its quotas.
    pub fn ledger_file(database: &Path) -> PathBuf {
        database.with_extension("quotas.db")
    }
}

// When a caller is cancelled within `begin`, sqlx returns the MySQL connection to its pool with the transaction open.
// Every later `SET TRANSACTION` on it would fail, so each transaction first ends whatever is there.
const MYSQL_BEGIN_READ: &str = "ROLLBACK; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION READ ONLY";
const MYSQL_BEGIN_WRITE: &str = "ROLLBACK; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; START TRANSACTION";

#[derive(Clone)]
pub struct Database {
    pools: Pools,
    pub clock: Clock,
    /// The newest change that this process has committed or heard of.
    committed: Arc<watch::Sender<i64>>,
    pub(crate) queue: Arc<Queue>,
}

#[derive(Clone)]
enum Pools {
    /// SQLite takes one writer at a time; queueing for a single connection is fairer than its busy loop.
    Sqlite {
        writer: SqlitePool,
        readers: SqlitePool,
        /// The ledgers of quotas have a file of their own, so that no call waits for a large change to be written.
        ledgers: SqlitePool,
    },
    /// Readers have connections of their own, so that writers who wait for a lock cannot take them all.
    Postgres {
        writers: PgPool,
        readers: PgPool,
    },
    MySql {
        writers: MySqlPool,
        readers: MySqlPool,
    },
}

impl Database {
    /// Connects without looking at the schema; see [`crate::migrate`].
    pub async fn connect(location: &Location, clock: Clock) -> Result<Self> {
        let pools = match location {
            Location::File(path) => {
                let options = SqliteConnectOptions::new().filename(path).busy_timeout(PATIENCE).foreign_keys(true);
                let writing = options.clone().create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
                let writing = writing.synchronous(SqliteSynchronous::Full);
                let ledgers = ledger_pool().connect_lazy_with(writing.clone().filename(Location::ledger_file(path)));
                // A large change is written more quickly if its pages stay in memory until the commit.
                let writer = lasting_pool().connect_with(writing.pragma("cache_spill", "off")).await?;
                Pools::Sqlite {
                    writer,
                    ledgers,
                    readers: pool(4).connect_lazy_with(options.pragma("query_only", "on")),
                }
            }
            Location::Url(url) => match url.expose().split_once("://") {
                Some(("postgres" | "postgresql", _)) => {
                    // No column holds a float, and PgBouncer refuses a connection that sets their precision.
                    let options =
                        reachable::<Postgres>(PgConnectOptions::from_str(url.expose())?.extra_float_digits(None))
                            .await?;
                    let [writers, readers] = [(); 2].map(|()| pool(CONNECTIONS).connect_lazy_with(options.clone()));
                    Pools::Postgres { writers, readers }
                }
                Some(("mysql" | "mariadb", _)) => {
                    let options = reachable::<MySql>(url.expose().parse()?).await?;
                    let writers = impatient_pool().connect_lazy_with(options.clone());
                    Pools::MySql { writers, readers: pool(CONNECTIONS).connect_lazy_with(options) }
                }
                _ => return Err(Error::Unusable("the URL must start with postgres:// or mysql://".into())),
            },
        };
        Ok(Self { pools, clock, committed: Arc::new(watch::Sender::new(0)), queue: Arc::default() })
    }

    /// A transaction that sees the database as it was at one moment.
    pub async fn read(&self) -> Result<Tx> {
        Ok(match &self.pools {
            Pools::Sqlite { readers, .. } => Tx::Sqlite(readers.begin().await?),
            Pools::Postgres { readers, .. } => {
                Tx::Postgres(readers.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?)
            }
            Pools::MySql { readers, .. } => Tx::MySql(readers.begin_with(MYSQL_BEGIN_READ).await?),
        })
    }

    /// A transaction for what no node replicates and nobody audits. The rest goes through [`Database::change`].
    pub async fn write(&self) -> Result<Tx> {
        Ok(match &self.pools {
            Pools::Sqlite { writer, .. } => Tx::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await?),
            Pools::Postgres { writers, .. } => {
                let begin = format!(
                    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '{SILENCE_SECONDS}s'"
                );
                Tx::Postgres(writers.begin_with(AssertSqlSafe(begin)).await?)
            }
            Pools::MySql { writers, .. } => Tx::MySql(writers.begin_with(MYSQL_BEGIN_WRITE).await?),
        })
    }

    /// A transaction for the ledgers of quotas, which waits for no change.
    pub async fn write_ledgers(&self) -> Result<Tx> {
        match &self.pools {
            Pools::Sqlite { ledgers, .. } => Ok(Tx::Sqlite(ledgers.begin_with("BEGIN IMMEDIATE").await?)),
            _ => self.write().await,
        }
    }

    pub async fn read_ledgers(&self) -> Result<Tx> {
        match &self.pools {
            Pools::Sqlite { ledgers, .. } => Ok(Tx::Sqlite(ledgers.begin().await?)),
            _ => self.read().await,
        }
    }

    /// Whether other processes may serve from it too.
    pub fn is_shared(&self) -> bool {
        !matches!(self.pools, Pools::Sqlite { .. })
    }

    pub fn note_change(&self, change: i64) {
        self.committed.send_if_modified(|newest| std::mem::replace(newest, change.max(*newest)) < change);
    }

    pub fn committed(&self) -> watch::Receiver<i64> {
        self.committed.subscribe()
    }

    /// Copies the embedded database to a file that is empty or absent, also while it is being written to.
    pub async fn copy_to(&self, file: &str) -> Result<()> {
        let Pools::Sqlite { writer, .. } = &self.pools else {
            return Err(Error::Unusable("only the embedded database can be copied".into()));
        };
        Ok(sqlx::query("VACUUM INTO ?").bind(file).execute(writer).await.map(drop)?)
    }

    pub fn is_closed(&self) -> bool {
        match &self.pools {
            Pools::Sqlite { readers, .. } => readers.is_closed(),
            Pools::Postgres { readers, .. } => readers.is_closed(),
            Pools::MySql { readers, .. } => readers.is_closed(),
        }
    }

    pub async fn close(&self) {
        match &self.pools {
            Pools::Sqlite { writer, readers, ledgers } => {
                ledgers.close().await;
                readers.close().await;
                writer.close().await;
            }
            Pools::Postgres { writers, readers } => {
                tokio::join!(readers.close(), writers.close());
            }
            Pools::MySql { writers, readers } => {
                tokio::join!(readers.close(), writers.close());
            }
        }
    }
}

fn pool<D: sqlx::Database>(connections: u32) -> PoolOptions<D> {
    PoolOptions::new().max_connections(connections).acquire_timeout(PATIENCE).idle_timeout(Duration::from_secs(60))
}

/// SQLite deletes its working files with the last connection, and could not make them again on a full disk.
fn lasting_pool() -> PoolOptions<Sqlite> {
    pool(1).idle_timeout(None).max_lifetime(None)
}

fn ledger_pool() -> PoolOptions<Sqlite> {
    let create = "CREATE TABLE IF NOT EXISTS quota_ledgers \
        (counter_key TEXT NOT NULL PRIMARY KEY, ledger TEXT NOT NULL, ends_at BIGINT NOT NULL); \
        CREATE INDEX IF NOT EXISTS quota_ledgers_by_end ON quota_ledgers (ends_at)";
    lasting_pool().after_connect(move |connection: &mut SqliteConnection, _| {
        Box::pin(async move { sqlx::query(create).execute(connection).await.map(drop) })
    })
}

/// MySQL has one timeout for all silence, so this pool closes an idle connection before the server would.
fn impatient_pool() -> PoolOptions<MySql> {
    pool(CONNECTIONS).idle_timeout(Duration::from_secs(3)).after_connect(|connection: &mut MySqlConnection, _| {
        let set = format!("SET SESSION wait_timeout = {SILENCE_SECONDS}, net_write_timeout = {SILENCE_SECONDS}");
        Box::pin(async { sqlx::query(AssertSqlSafe(set)).execute(connection).await.map(drop) })
    })
}

type Options<D> = <<D as sqlx::Database>::Connection as Connection>::Options;

/// The options of a server that has been seen to answer.
async fn reachable<D: sqlx::Database>(options: Options<D>) -> Result<Options<D>> {
    // A pool would retry in silence and then report only that time ran out.
    let first = tokio::time::timeout(Duration::from_secs(10), options.connect()).await;
    first.map_err(|_| Error::Unusable("the server did not answer within 10s".into()))??.close().await?;
    Ok(options)
}
