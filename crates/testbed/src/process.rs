//! Child processes that end with their owner, and the programs they run.

use std::io::{self, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Stopped when dropped: asked first, then killed.
pub struct Process {
    pub child: Child,
    stop: Signal,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Self::spawn_stopped_by(command, Signal::TERM)
    }

    pub(crate) fn spawn_stopped_by(command: &mut Command, stop: Signal) -> io::Result<Self> {
        Ok(Self { child: command.spawn()?, stop })
    }

    /// Asks it to stop, and does not wait.
    pub fn terminate(&mut self) {
        // Once it has been waited for, its id may be another process's.
        if matches!(self.child.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&self.child), self.stop).ok();
        }
    }

    pub fn kill(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }

    pub fn wait(&mut self, patience: Duration) -> Option<ExitStatus> {
        wait_for(patience, || self.child.try_wait().ok().flatten())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.terminate();
        if self.wait(Duration::from_secs(10)).is_none() {
            self.kill();
        }
    }
}

/// Asks until there is an answer or time is up.
pub fn wait_for<T>(patience: Duration, mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match ask() {
            None if start.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(2).max(start.elapsed() / 50))
            }
            answer => return answer,
        }
    }
}

/// For servers that cannot choose a port themselves.
pub fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// Looks where Debian keeps server programs, then on `PATH`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = versions
        .map(|version| version.path().join("bin"))
        .chain(std::env::split_paths(&path))
        .chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join(name)).find(|program| program.is_file())
}

/// Reports that a suite cannot run, and what would let it. With `CI=true` that is a failure.
pub fn skip(suite: &str, remedy: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{suite} cannot run; to enable it: {remedy}");
    // Written past the test runner, which hides what passing tests print.
    writeln!(io::stderr(), "SKIPPED {suite}; to enable it: {remedy}").ok();
}
