//! A Redis server or sentinel of one's own. `REDIS_SERVER` names another program, such as `valkey-server`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::{Process, find_program, free_port, skip, wait_for};

pub struct RedisServer {
    pub port: u16,
    pub process: Process,
    command: Command,
    _folder: TempDir,
}

impl RedisServer {
    /// `config` is further lines of its configuration. Nothing, and a report of the skip, if it is not installed.
    pub fn start(config: &str) -> io::Result<Option<Self>> {
        let Some(program) = find_program(&std::env::var("REDIS_SERVER").unwrap_or("redis-server".into())) else {
            skip("the Redis suite", "sudo apt-get install redis-server");
            return Ok(None);
        };
        let (folder, port, mut command) = (tempfile::tempdir()?, free_port()?, Command::new(program));
        let is_sentinel = config.contains("sentinel monitor");
        let saving = if is_sentinel { "" } else { "save \"\"" };
        fs::write(folder.path().join("conf"), format!("bind 127.0.0.1\nport {port}\n{saving}\n{config}\n"))?;
        command.current_dir(folder.path()).arg("conf").args(is_sentinel.then_some("--sentinel"));
        let process = Process::spawn(command.stdout(File::create(folder.path().join("log"))?))?;
        let server = Self { port, process, command, _folder: folder };
        server.await_start().map(|()| Some(server))
    }

    fn await_start(&self) -> io::Result<()> {
        let answer = wait_for(Duration::from_secs(20), || {
            self.ask("PING").ok().filter(|it| !it.is_empty() && !it.contains("LOADING"))
        });
        answer.map(drop).ok_or_else(|| io::Error::other("Redis did not start"))
    }

    /// Kills it if it runs.
    pub fn restart(&mut self) -> io::Result<()> {
        self.process.kill();
        self.process = Process::spawn(&mut self.command)?;
        self.await_start()
    }

    /// The replies to commands, one to a line, as they are on the wire.
    pub fn ask(&self, commands: &str) -> io::Result<String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        stream.write_all(format!("{commands}\r\n").as_bytes())?;
        stream.shutdown(Shutdown::Write)?;
        Ok(BufReader::new(stream).lines().collect::<io::Result<Vec<_>>>()?.join("\n"))
    }
}
