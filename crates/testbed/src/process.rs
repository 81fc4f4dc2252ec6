//! Child processes that end with their owner, and the programs they run.

use std::io::{self, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Stopped when dropped: asked first, then killed.
pub struct Process {
    pub child: Child,
    pub(crate) stop: Signal,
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

/// For servers that cannot choose a port themselves, or must come back on the same one. It is below the ports that
/// the system hands out, so no connection takes it meanwhile.
pub fn free_port() -> io::Result<u16> {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = |_| 12_000 + ((std::process::id() % 100 * 200 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    (0..1000).map(next).find(is_free).ok_or_else(|| io::Error::other("no port is free"))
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
