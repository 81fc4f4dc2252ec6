//! A PostgreSQL, MariaDB or MySQL server of one's own, with an empty database.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use tempfile::{NamedTempFile, TempDir};

use crate::{Process, find_program, free_port, skip, wait_for};

/// Neither server runs as root.
const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug)]
pub enum Engine {
    Postgres,
    MariaDb,
    /// Debian has none. `MYSQLD` names the program.
    MySql,
}

impl Engine {
    /// The one that `TEST_DATABASE` asks the tests to run on.
    pub fn chosen() -> Option<Self> {
        match std::env::var("TEST_DATABASE").unwrap_or_default().as_str() {
            "" | "sqlite" => None,
            "postgres" => Some(Self::Postgres),
            "mariadb" => Some(Self::MariaDb),
            "mysql" => Some(Self::MySql),
            other => panic!("TEST_DATABASE is `{other}`; expected sqlite, postgres, mariadb or mysql"),
        }
    }
}

pub struct DatabaseServer {
    pub url: String,
    pub port: u16,
    engine: Engine,
    serve: Command,
    // Dropped in this order: the server first, then its files.
    process: Option<Process>,
    folder: TempDir,
    log: NamedTempFile,
}

impl DatabaseServer {
    /// Nothing, and a report of the skip, if the server is not installed.
    pub fn start(engine: Engine) -> io::Result<Option<Self>> {
        Self::start_in(engine, &std::env::temp_dir())
    }

    pub fn start_in(engine: Engine, parent: &Path) -> io::Result<Option<Self>> {
        let mysqld = std::env::var("MYSQLD").unwrap_or("mysqld".into());
        let (programs, package) = match engine {
            Engine::Postgres => (["initdb", "postgres"], "postgresql"),
            Engine::MariaDb => (["mariadb-install-db", "mariadbd"], "mariadb-server"),
            Engine::MySql => ([&*mysqld; 2], "mysql-server"),
        };
        let [Some(set_up), Some(serve)] = programs.map(find_program) else {
            skip(&format!("the {engine:?} suite"), &format!("sudo apt-get install {package}"));
            return Ok(None);
        };
        // The log is elsewhere, since `parent` may fill up.
        let (folder, log, port) = (tempfile::tempdir_in(parent)?, NamedTempFile::new()?, free_port()?);
        let home = folder.path();
        let (mut set_up, mut serve) = (command(&set_up, home, log.path())?, command(&serve, home, log.path())?);
        let url = match engine {
            Engine::Postgres => {
                set_up.args(["-D", "data", "-U", "drawgate", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale"]);
                serve.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
                format!("postgres://drawgate@127.0.0.1:{port}/postgres")
            }
            Engine::MariaDb => {
                let options = [
                    "--no-defaults".into(),
                    format!("--datadir={}/data", home.display()),
                    "--innodb-log-file-size=16M".into(),
                    // One that starts deletes the temporary tables that it finds.
                    format!("--tmpdir={}", home.display()),
                ];
                set_up.args(&options).arg("--auth-root-authentication-method=normal");
                serve.args(&options).args(["--bind-address=127.0.0.1", "--socket=socket", &format!("--port={port}")]);
                format!("mysql://root@127.0.0.1:{port}/test")
            }
            Engine::MySql => {
                fs::write(home.join("first.sql"), "CREATE DATABASE IF NOT EXISTS test;")?;
                let [data, temporary] =
                    [format!("--datadir={}/data", home.display()), format!("--tmpdir={}", home.display())];
                let options = ["--no-defaults".into(), data, temporary];
                set_up.args(&options).arg("--initialize-insecure");
                serve.args(&options).args(["--bind-address=127.0.0.1", "--socket=socket", "--mysqlx=off"]);
                serve.args([format!("--port={port}"), format!("--init-file={}/first.sql", home.display())]);
                format!("mysql://root@127.0.0.1:{port}/test")
            }
        };
        let is_set_up = set_up.status()?.success();
        let mut server = Self { url, port, engine, serve, process: None, folder, log };
        if is_set_up { server.restart().map(|()| Some(server)) } else { Err(server.failure()) }
    }

    fn failure(&self) -> io::Error {
        let (log, home) = (fs::read_to_string(self.log.path()).unwrap_or_default(), self.folder.path().display());
        io::Error::other(format!("{:?} did not start in {home}:\n{log}", self.engine))
    }

    /// The ids of its processes, with the main one first. PostgreSQL has one for each connection.
    pub fn process_ids(&self) -> io::Result<Vec<u32>> {
        let Some(main) = self.process.as_ref().map(|process| process.child.id()) else { return Ok(Vec::new()) };
        let children = fs::read_to_string(format!("/proc/{main}/task/{main}/children"))?;
        Ok([main].into_iter().chain(children.split_whitespace().filter_map(|id| id.parse().ok())).collect())
    }

    /// Ends it at once, so that the next start has to recover.
    pub fn crash(&mut self) {
        // PostgreSQL's own way, since its other processes would outlive a kill.
        let signal = if matches!(self.engine, Engine::Postgres) { Signal::QUIT } else { Signal::KILL };
        if let Some(mut process) = self.process.take() {
            process.stop = signal;
        }
    }

    /// Crashes it if it runs.
    pub fn restart(&mut self) -> io::Result<()> {
        self.crash();
        self.log.as_file().set_len(0)?;
        let (ready, stop) = match self.engine {
            Engine::Postgres => ("ready to accept connections", Signal::INT),
            Engine::MariaDb | Engine::MySql => ("ready for connections", Signal::TERM),
        };
        self.process = Some(Process::spawn_stopped_by(&mut self.serve, stop)?);
        let is_ready = || fs::read_to_string(self.log.path()).ok().filter(|log| log.contains(ready));
        wait_for(Duration::from_secs(60), is_ready).map(drop).ok_or_else(|| self.failure())
    }
}

fn command(program: &Path, home: &Path, log: &Path) -> io::Result<Command> {
    let log = File::options().append(true).open(log)?;
    let mut command = Command::new(program);
    command.current_dir(home).env("LC_ALL", "C").stdout(log.try_clone()?).stderr(log);
    if rustix::process::geteuid().is_root() {
        chown(home, Some(NOBODY), Some(NOBODY))?;
        command.uid(NOBODY).gid(NOBODY);
    }
    Ok(command)
}
