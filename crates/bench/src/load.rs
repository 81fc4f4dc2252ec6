//! Load from `wrk`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use drawgate_testbed::{Process, find_program};

use crate::Result;
use crate::machine::Core;

/// A message of exactly `size` bytes.
pub fn message(size: u32) -> String {
    let start = format!("{{\"size\":\"{size}B\",\"payload\":\"");
    format!("{start}{}\"}}", "x".repeat(size as usize - start.len() - 2))
}

/// A script that posts the message with each token in turn.
pub fn script(folder: &Path, message: &str, tokens: &[String]) -> Result<PathBuf> {
    let tokens: String = tokens.iter().map(|token| format!("'{token}',\n")).collect();
    let script = format!(
        "local tokens, requests, turn = {{{tokens}}}, {{}}, 0
function init()
  for index, token in ipairs(tokens) do
    requests[index] = wrk.format('POST', nil, {{Authorization = 'Bearer ' .. token, ['Content-Type'] = 'application/json'}}, '{message}')
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
"
    );
    std::fs::write(folder.join("load.lua"), script)?;
    Ok(folder.join("load.lua"))
}

pub struct Load(Process);

impl Load {
    pub fn start(url: &str, script: &Path, connections: u32, length: Duration) -> Result<Self> {
        let mut command = Core::Load.command(find_program("wrk").ok_or("wrk is not on PATH; Debian has it")?)?;
        command.args(["-t1", "--timeout=30s", &format!("-c{connections}"), &format!("-d{}s", length.as_secs()), "-s"]);
        Ok(Self(Process::spawn(command.arg(script).arg(url).stdout(Stdio::piped()))?))
    }

    /// Ends the load now. `wrk` still reports.
    pub fn stop(mut self) -> Result<()> {
        if self.0.child.try_wait()?.is_some() {
            return Err("the load ended too early".into());
        }
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0.child), rustix::process::Signal::INT)?;
        self.finish()
    }

    /// Waits for the end. Any failed call is an error.
    pub fn finish(mut self) -> Result<()> {
        let mut report = String::new();
        self.0.child.stdout.take().ok_or("no output")?.read_to_string(&mut report)?;
        let clean = report.contains("Requests/sec") && !report.contains("Non-2xx") && !report.contains("Socket errors");
        if clean { Ok(()) } else { Err(format!("calls failed:\n{report}").into()) }
    }
}
