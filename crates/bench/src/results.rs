//! What a study has measured. `compare` reads these files, so a field may be added but never changed.

use std::collections::BTreeMap;
use std::fmt;

use drawgate_model::{Size, Timestamp};
use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Results {
    pub format: u32,
    pub study: String,
    pub started_at: Timestamp,
    pub machine: String,
    pub versions: BTreeMap<String, String>,
    pub interrupted: bool,
    pub figures: Vec<Figure>,
    pub comparisons: Vec<Comparison>,
    pub fits: Vec<Fit>,
    /// Of studies that say their findings in words.
    pub lines: Vec<String>,
    pub notes: Vec<String>,
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Scenario {
    /// What is called: `echo`, `mediation`, or a grant.
    pub call: String,
    pub tls: bool,
    /// In bytes. 0 where there is no message.
    pub size: u32,
    pub delay_ms: u32,
    /// None for a closed loop.
    pub rate: Option<u32>,
    pub users: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub subject: String,
    pub scenario: Scenario,
    /// It shared its core with another server, so only its ratio to that one means something.
    pub side_by_side: bool,
    pub seconds: f64,
    /// Those with the right reply. Only they count towards throughput and latency.
    pub requests: u64,
    pub errors: u64,
    pub first_error: Option<String>,
    pub throughput: f64,
    pub latency: Latency,
    pub cpu_us_per_request: Option<f64>,
    pub peak_mib: Option<f64>,
    /// How busy the load's own cores were, from 0 to 1.
    pub generator_busy: f64,
    pub generator_bound: bool,
    pub timeline: Vec<Moment>,
}

/// In milliseconds, but for the skew.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Latency {
    pub mean: f64,
    pub deviation: f64,
    pub skew: f64,
    pub p50: f64,
    pub p90: f64,
    pub p95: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
    /// Each a share from 0 to 1, and its latency.
    pub percentiles: Vec<(f64, f64)>,
    /// The calls in bins of this width, from 0 to `p999`.
    pub bin_width: f64,
    pub bins: Vec<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Moment {
    pub second: f64,
    pub throughput: f64,
    pub mean: f64,
    pub p99: f64,
    /// In cores.
    pub server_cpu: Option<f64>,
    pub database_cpu: Option<f64>,
    /// To and from the disk, in bytes a second.
    pub database_read: Option<f64>,
    pub database_written: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Figure {
    pub name: String,
    pub value: f64,
    pub range: Option<(f64, f64)>,
    pub aim: Option<Aim>,
    pub met: Option<bool>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    AtMost(f64),
    AtLeast(f64),
}

/// A straight line through a measure of latency against users.
#[derive(Serialize, Deserialize)]
pub struct Fit {
    pub series: String,
    pub measure: String,
    pub intercept: f64,
    pub slope: f64,
    pub r_squared: f64,
    pub points: Vec<(f64, f64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Comparison {
    pub scenario: Scenario,
    /// Which server, if the files have several.
    pub subject: String,
    pub repeats: usize,
    pub throughput: Change,
    pub cpu_per_request: Option<Change>,
    pub verdict: Verdict,
}

/// The candidate against the baseline, in percent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Change {
    pub percent: f64,
    /// At 95%. None without repeats.
    pub interval: Option<(f64, f64)>,
    pub verdict: Verdict,
}

/// From the least to the most in need of attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Insignificant,
    Undecided,
    Better,
    Worse,
}

impl Results {
    pub(crate) fn new(study: String, started_at: Timestamp, machine: String) -> Self {
        Self { format: FORMAT, study, started_at, machine, ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.figures.is_empty() && self.lines.len() < 2
    }
}

impl Aim {
    pub fn is_met(self, value: f64) -> bool {
        match self {
            Self::AtMost(most) => value <= most,
            Self::AtLeast(least) => value >= least,
        }
    }
}

impl Run {
    pub fn label(&self) -> String {
        format!("{}, {}", self.subject, self.scenario)
    }

    pub fn line(&self) -> String {
        let cpu = self.cpu_us_per_request.map(|it| format!(", {it:.1} us of CPU each")).unwrap_or_default();
        let errors = if self.errors > 0 { format!(", {} errors", self.errors) } else { String::new() };
        let bound = if self.generator_bound { "; the load generator was the bottleneck" } else { "" };
        let Latency { mean, p99, .. } = self.latency;
        format!("{}: {:.0}/s, mean {mean:.2} ms, p99 {p99:.2} ms{cpu}{errors}{bound}", self.label(), self.throughput)
    }
}

/// It leaves out what is zero, so a scenario without its users names a series.
impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            Some(format!("{} over {}", self.call, if self.tls { "HTTPS" } else { "HTTP" })),
            (self.size > 0).then(|| Size(self.size.into()).to_string()),
            (self.delay_ms > 0).then(|| format!("{} ms backend", self.delay_ms)),
            self.rate.map(|rate| format!("at {rate}/s")),
            (self.users > 0).then(|| format!("{} users", self.users)),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Aim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(most) => write!(f, "at most {most}"),
            Self::AtLeast(least) => write!(f, "at least {least}"),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:+.1}%", self.percent)
            .and(self.interval.map_or(Ok(()), |(low, high)| write!(f, " ({low:+.1} to {high:+.1})")))
    }
}
