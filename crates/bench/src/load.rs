//! Load from `wrk`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use drawgate_testbed::{Process, find_program};

use crate::Result;
use crate::gateway::PATH;
use crate::machine::Core;

/// A message of exactly `size` bytes.
pub fn message(size: u32) -> String {
    let start = format!("{{\"size\":\"{size}B\",\"payload\":\"");
    format!("{start}{}\"}}", "x".repeat(size as usize - start.len() - 2))
}

/// A script that posts the message with each token in turn.
pub fn script(folder: &Path, message: &str, tokens: &[String]) -> Result<PathBuf> {
    script_for(folder, message, &tokens.iter().map(|token| (PATH.to_owned(), token.clone())).collect::<Vec<_>>())
}

/// The same, with a path for each token.
pub fn script_for(folder: &Path, message: &str, calls: &[(String, String)]) -> Result<PathBuf> {
    let calls: String = calls.iter().map(|(path, token)| format!("{{'{path}', '{token}'}},\n")).collect();
    let script = format!(
        "local calls, requests, turn = {{{calls}}}, {{}}, 0
function init()
  for index, call in ipairs(calls) do
    requests[index] = wrk.format('POST', call[1], {{Authorization = 'Bearer ' .. call[2], ['Content-Type'] = 'application/json'}}, '{message}')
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

pub struct Report {
    pub calls: f64,
    pub per_second: f64,
    pub p99: Duration,
    text: String,
}

impl Load {
    pub fn start(url: &str, script: &Path, connections: u32, length: Duration) -> Result<Self> {
        let mut command = Core::Load.command(find_program("wrk").ok_or("wrk is not on PATH; Debian has it")?)?;
        command.args([
            "-t1",
            "--latency",
            "--timeout=30s",
            &format!("-c{connections}"),
            &format!("-d{}s", length.as_secs()),
            "-s",
        ]);
        Ok(Self(Process::spawn(command.arg(script).arg(url).stdout(Stdio::piped()))?))
    }

    /// Ends the load now. `wrk` still reports.
    pub fn stop(mut self) -> Result<()> {
        if self.0.child.try_wait()?.is_some() {
            return Err("the load ended too early".into());
        }
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0.child), rustix::process::Signal::INT)?;
        self.finish().map(drop)
    }

    /// Waits for the end. Any failed call is an error.
    pub fn finish(self) -> Result<Report> {
        let report = self.report()?;
        let failed = report.text.contains("Non-2xx") || report.text.contains("Socket errors");
        if failed { Err(format!("calls failed:\n{}", report.text).into()) } else { Ok(report) }
    }

    pub fn report(mut self) -> Result<Report> {
        let mut text = String::new();
        self.0.child.stdout.take().ok_or("no output")?.read_to_string(&mut text)?;
        let word = |line: &str, index: usize| {
            let found = text.lines().find(|own| own.contains(line)).and_then(|own| own.split_whitespace().nth(index));
            found.ok_or_else(|| format!("wrk did not report:\n{text}"))
        };
        let (number, unit) =
            word(" 99%", 1).map(|p99| p99.split_at(p99.trim_end_matches(char::is_alphabetic).len()))?;
        let seconds = number.parse::<f64>()?
            * match unit {
                "us" => 1e-6,
                "ms" => 1e-3,
                "s" => 1.0,
                _ => 60.0,
            };
        let (calls, per_second) = (word("requests in", 0)?.parse()?, word("Requests/sec", 1)?.parse()?);
        Ok(Report { calls, per_second, p99: Duration::from_secs_f64(seconds), text })
    }
}
