//! A PostgreSQL or MariaDB server of one's own, with an empty database.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::{Process, find_program, free_port, skip, wait_for};

/// Neither server runs as root.
const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug)]
pub enum Engine {
    Postgres,
    MariaDb,
}

pub struct DatabaseServer {
    pub url: String,
    // Dropped in this order: the server first, then its files.
    _process: Process,
    _folder: TempDir,
}

impl DatabaseServer {
    /// Nothing, and a report of the skip, if the server is not installed.
    pub fn start(engine: Engine) -> io::Result<Option<Self>> {
        let (programs, package) = match engine {
            Engine::Postgres => (["initdb", "postgres"], "postgresql"),
            Engine::MariaDb => (["mariadb-install-db", "mariadbd"], "mariadb-server"),
        };
        let [Some(set_up), Some(serve)] = programs.map(find_program) else {
            skip(&format!("the {engine:?} suite"), &format!("sudo apt-get install {package}"));
            return Ok(None);
        };
        let (folder, port) = (tempfile::tempdir()?, free_port()?);
        let (home, log) = (folder.path(), folder.path().join("log"));
        let (mut set_up, mut serve) = (command(&set_up, home)?, command(&serve, home)?);
        let (url, ready, stop) = match engine {
            Engine::Postgres => {
                set_up.args(["-D", "data", "-U", "drawgate", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale"]);
                serve.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
                (format!("postgres://drawgate@127.0.0.1:{port}/postgres"), "ready to accept connections", Signal::INT)
            }
            Engine::MariaDb => {
                let options = [
                    "--no-defaults".into(),
                    format!("--datadir={}/data", home.display()),
                    "--innodb-log-file-size=16M".into(),
                ];
                set_up.args(&options).arg("--auth-root-authentication-method=normal");
                serve.args(&options).args(["--bind-address=127.0.0.1", "--socket=socket", &format!("--port={port}")]);
                (format!("mysql://root@127.0.0.1:{port}/test"), "ready for connections", Signal::TERM)
            }
        };
        let failure =
            || io::Error::other(format!("{engine:?} did not start:\n{}", fs::read_to_string(&log).unwrap_or_default()));
        if !set_up.status()?.success() {
            return Err(failure());
        }
        let process = Process::spawn_stopped_by(&mut serve, stop)?;
        wait_for(Duration::from_secs(60), || fs::read_to_string(&log).ok().filter(|log| log.contains(ready)))
            .ok_or_else(failure)?;
        Ok(Some(Self { url, _process: process, _folder: folder }))
    }
}

fn command(program: &Path, home: &Path) -> io::Result<Command> {
    let log = File::options().create(true).append(true).open(home.join("log"))?;
    let mut command = Command::new(program);
    command.current_dir(home).env("LC_ALL", "C").stdout(log.try_clone()?).stderr(log);
    if rustix::process::geteuid().is_root() {
        chown(home, Some(NOBODY), Some(NOBODY))?;
        command.uid(NOBODY).gid(NOBODY);
    }
    Ok(command)
}
