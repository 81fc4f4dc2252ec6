//! Cores, and what `/proc` says of a process.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::Result;

/// Servers run on one core, and the load with its backend on another.
#[derive(Clone, Copy)]
pub enum Core {
    Servers,
    Load,
}

/// It is out of the terminal's reach, so that Ctrl-C stops the study first, and reads none of the user's settings.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    std::env::vars_os()
        .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"DRAWGATE_"))
        .for_each(|(name, _)| _ = command.env_remove(name));
    command.process_group(0).stdin(std::process::Stdio::null());
    command
}

impl Core {
    /// On a machine with one core they are the same.
    pub fn number(self) -> Result<usize> {
        let allowed = sched_getaffinity(Some(rustix::process::getpid()))?;
        Ok((0..CpuSet::MAX_CPU)
            .filter(|core| allowed.is_set(*core))
            .take(self as usize + 1)
            .last()
            .ok_or("there is no core")?)
    }

    /// Moves this thread to it.
    pub fn take(self) {
        let mut cores = CpuSet::new();
        self.number().into_iter().for_each(|core| cores.set(core));
        sched_setaffinity(None, &cores).unwrap_or_default();
    }

    pub fn command(self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command =
            command(drawgate_testbed::find_program("taskset").ok_or("taskset is not on PATH; util-linux has it")?);
        command.args(["-c", &self.number()?.to_string()]).arg(program);
        Ok(command)
    }
}

pub fn describe() -> String {
    let value = |file: &str, name: &str| {
        let text = fs::read_to_string(file).unwrap_or_default();
        text.lines()
            .find(|line| line.starts_with(name))
            .and_then(|line| Some(line.split_once(':')?.1.trim().to_owned()))
            .unwrap_or_default()
    };
    let memory =
        value("/proc/meminfo", "MemTotal").trim_end_matches(" kB").parse::<f64>().unwrap_or(0.0) / f64::from(1 << 20);
    let (cores, kernel) = (std::thread::available_parallelism().map_or(1, usize::from), rustix::system::uname());
    format!(
        "{cores} cores of {}, {memory:.0} GiB, Linux {}",
        value("/proc/cpuinfo", "model name"),
        kernel.release().to_string_lossy()
    )
}

pub fn allow_many_connections() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
}

/// The sum of some of the times in a `stat` file: user and system, and then those of the children that have ended.
pub fn times(place: &str, count: usize) -> Result<Duration> {
    let stat = fs::read_to_string(format!("{place}/stat"))?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: u64 = fields.skip(11).take(count).map(str::parse::<u64>).sum::<std::result::Result<_, _>>()?;
    Ok(Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64))
}

/// User plus system, over all its threads.
pub fn cpu_time(process: u32) -> Result<Duration> {
    times(&format!("/proc/{process}"), 2)
}

pub fn threads_and_descriptors(process: u32) -> Result<[usize; 2]> {
    Ok([fs::read_dir(format!("/proc/{process}/task"))?.count(), fs::read_dir(format!("/proc/{process}/fd"))?.count()])
}

/// In MiB.
pub fn resident(process: u32) -> Result<f64> {
    mebibytes(process, "VmRSS:")
}

pub fn peak_resident(process: u32) -> Result<f64> {
    mebibytes(process, "VmHWM:")
}

/// Where the kernel does not allow it, the peak is that of the process's whole life.
pub fn forget_peak(process: u32) {
    fs::write(format!("/proc/{process}/clear_refs"), "5").ok();
}

fn mebibytes(process: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("no memory is reported")?;
    Ok(line.trim().trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
