//! The token study's database, and what it uses.

use std::fs;

use drawgate_testbed::{DatabaseServer, Engine, find_program};
use sqlx::{AssertSqlSafe, Connection};

use crate::Result;
use crate::machine::times;

/// In seconds and bytes, since the database started.
pub struct Usage {
    pub cpu: f64,
    /// Read and written. None if its processes are another user's.
    pub disk: Option<(f64, f64)>,
}

#[derive(Clone, Copy)]
pub enum Probe {
    /// SQLite runs on threads of its own, in this process.
    Within(u32),
    /// This process, and its children.
    Server(u32),
}

fn numbered(folder: &str) -> impl Iterator<Item = u32> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn text(path: String) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn parent(process: u32) -> Option<u32> {
    text(format!("/proc/{process}/stat")).rsplit(')').next()?.split_whitespace().nth(1)?.parse().ok()
}

impl Probe {
    pub fn read(&self) -> Usage {
        let (places, counted): (Vec<_>, _) = match *self {
            Self::Within(process) => {
                let threads =
                    numbered(&format!("/proc/{process}/task")).map(|thread| format!("/proc/{process}/task/{thread}"));
                (threads.filter(|place| text(format!("{place}/comm")).starts_with("sqlx-sqlite")).collect(), 2)
            }
            Self::Server(main) => (
                numbered("/proc")
                    .filter(|it| *it == main || parent(*it) == Some(main))
                    .map(|it| format!("/proc/{it}"))
                    .collect(),
                4,
            ),
        };
        let bytes = |name: &str| {
            let of = |place: &String| {
                text(format!("{place}/io")).lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok())
            };
            places.iter().filter_map(of).reduce(|sum, more| sum + more)
        };
        let cpu = places.iter().filter_map(|place| times(place, counted).ok()).map(|time| time.as_secs_f64()).sum();
        Usage { cpu, disk: bytes("read_bytes:").zip(bytes("write_bytes:")) }
    }

    /// The process that listens on this port, or else the only database server that runs here.
    fn listening(port: u16) -> Option<Self> {
        let tables = text("/proc/net/tcp".into()) + &text("/proc/net/tcp6".into());
        let rows = tables.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let listens = |row: &Vec<&str>| row.len() > 9 && row[1].ends_with(&format!(":{port:04X}")) && row[3] == "0A";
        let sockets: Vec<_> = rows.filter(listens).map(|row| format!("socket:[{}]", row[9])).collect();
        let is_server =
            |process: &u32| ["postgres", "mariadbd", "mysqld"].contains(&text(format!("/proc/{process}/comm")).trim());
        let servers: Vec<_> =
            numbered("/proc").filter(|it| is_server(it) && !parent(*it).is_some_and(|it| is_server(&it))).collect();
        let holds = |process: &&u32| {
            let link = |descriptor| fs::read_link(format!("/proc/{process}/fd/{descriptor}")).ok();
            numbered(&format!("/proc/{process}/fd"))
                .filter_map(link)
                .any(|link| sockets.iter().any(|socket| link.as_os_str() == &**socket))
        };
        servers
            .iter()
            .find(holds)
            .or(servers.first().filter(|_| servers.len() == 1 && !sockets.is_empty()))
            .copied()
            .map(Self::Server)
    }
}

/// A database of its own on some server, so that nothing of the user's is touched. It is dropped at the end.
pub struct Scratch {
    pub url: String,
    pub probe: Option<Probe>,
    server_url: String,
    name: String,
    _started: Option<DatabaseServer>,
}

fn run_sql(url: &str, statement: String) -> Result<()> {
    macro_rules! on {
        ($connection:ty) => {
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut <$connection>::connect(url).await?).await.map(drop)
        };
    }
    let done = async { if url.starts_with("postgres") { on!(sqlx::PgConnection) } else { on!(sqlx::MySqlConnection) } };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(async { tokio::time::timeout(std::time::Duration::from_secs(30), done).await })??)
}

pub fn start_server(engine: Engine) -> Result<DatabaseServer> {
    let program = if matches!(engine, Engine::Postgres) { "postgres" } else { "mariadbd" };
    let missing = || format!("{program} is not installed");
    find_program(program).ok_or_else(missing)?;
    Ok(DatabaseServer::start(engine)?.ok_or_else(missing)?)
}

impl Scratch {
    /// None for SQLite.
    pub fn make(named: Option<&str>) -> Result<Option<Self>> {
        let started = match named.unwrap_or("sqlite") {
            sqlite if sqlite == "sqlite" || sqlite.starts_with("sqlite:") => return Ok(None),
            "postgres" => Some(start_server(Engine::Postgres)?),
            "mariadb" => Some(start_server(Engine::MariaDb)?),
            _ => None,
        };
        let server_url = started.as_ref().map_or(named.unwrap_or_default(), |server| &server.url).to_owned();
        let known = server_url
            .split_once("://")
            .filter(|(scheme, _)| ["postgres", "postgresql", "mysql", "mariadb"].contains(scheme));
        let (scheme, rest) =
            known.ok_or("--database takes sqlite, postgres, mariadb, or a postgres:// or mysql:// URL")?;
        let (place, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let authority = place.split('/').next().unwrap_or_default();
        let name = drawgate_tokens::random_text("drawgate_bench_", 10)?.to_lowercase();
        run_sql(&server_url, format!("CREATE DATABASE {name}"))
            .map_err(|why| format!("--database: cannot make a database for the study: {why}"))?;

        let address = authority.rsplit('@').next().unwrap_or_default();
        let usual = (address, if scheme.starts_with("postgres") { 5432 } else { 3306 });
        let (host, port) =
            address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?))).unwrap_or(usual);
        let probe = ["localhost", "127.0.0.1", "[::1]"].contains(&host).then(|| Probe::listening(port)).flatten();
        Ok(Some(Self {
            url: format!("{scheme}://{authority}/{name}{query}"),
            probe,
            server_url,
            name,
            _started: started,
        }))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(why) = run_sql(&self.server_url, format!("DROP DATABASE {}", self.name)) {
            eprintln!("warning: the database {} is left behind: {why}", self.name);
        }
    }
}
