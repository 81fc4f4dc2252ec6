//! Cores, and what Linux knows about a process.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::Result;

/// The servers under test share the first core that we may use. Everything else runs on the second.
#[derive(Clone, Copy)]
pub enum Core {
    Servers,
    Load,
}

impl Core {
    pub fn number(self) -> Result<usize> {
        let allowed = rustix::thread::sched_getaffinity(Some(rustix::process::getpid()))?;
        let mut cores = (0..rustix::thread::CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core));
        Ok(cores.nth(self as usize).ok_or("the benchmark needs two cores")?)
    }

    pub fn command(self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = Command::new("taskset");
        command.args(["-c", &self.number()?.to_string()]).arg(program);
        Ok(command)
    }
}

/// User plus system time, of all threads.
pub fn cpu_time(process: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: u64 = fields.skip(11).take(2).map(str::parse::<u64>).sum::<std::result::Result<_, _>>()?;
    Ok(Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64))
}

/// How many threads and how many descriptors it has.
pub fn threads_and_descriptors(process: u32) -> Result<[usize; 2]> {
    Ok([fs::read_dir(format!("/proc/{process}/task"))?.count(), fs::read_dir(format!("/proc/{process}/fd"))?.count()])
}

/// Resident memory in MiB.
pub fn resident(process: u32) -> Result<f64> {
    mebibytes(process, "VmRSS:")
}

/// The most that it has been.
pub fn peak_resident(process: u32) -> Result<f64> {
    mebibytes(process, "VmHWM:")
}

fn mebibytes(process: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("no memory is reported")?;
    Ok(line.trim().trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
