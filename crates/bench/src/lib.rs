//! `drawgate bench`: load studies on loopback, and their reports. `docs/bench.md` has the method.

/// A line of a study's own, for the terminal and the report.
macro_rules! say {
    ($lab:expr, $($words:tt)*) => { $lab.say(format!($($words)*)) };
}

mod backend;
mod database;
mod gateway;
mod lab;
mod load;
mod machine;
mod measure;
mod options;
mod peers;
mod raw_signing;
mod report;
mod results;
mod rig;
mod site;
mod statistics;
mod studies;
mod wire;

use std::path::PathBuf;

pub use lab::interrupt;
pub use options::{Bench, Study};
pub use results::Results;

use lab::Lab;

pub type Error = Box<dyn std::error::Error + Send + Sync>;
type Result<T> = std::result::Result<T, Error>;

pub struct Outcome {
    pub results: Results,
    /// For the terminal.
    pub summary: String,
    pub files: Vec<PathBuf>,
    /// Why the figures are incomplete, or not to be trusted.
    pub failure: Option<String>,
    pub fails_check: bool,
}

/// Runs a study to its end, or until [`interrupt`], and writes what it has measured. It blocks.
pub fn run(bench: Bench, ca: Option<PathBuf>) -> Result<Outcome> {
    let Bench { study, options } = bench;
    let lab = Lab::open(&study, options, ca)?;
    let ended = studies::run(&lab, &study);
    let (mut results, folder) = lab.close();
    if let Err(error) = &ended
        && results.is_empty()
    {
        return Err(if results.interrupted {
            "interrupted before anything was measured".into()
        } else {
            error.to_string().into()
        });
    }
    if matches!(study, Study::Compare { .. }) {
        results.comparisons = studies::compare::comparisons(&results.runs);
    }
    results.fits = statistics::fits(&results.runs);
    let failed: u64 = results.runs.iter().map(|run| run.errors).sum();
    let first = results.runs.iter().find_map(|run| run.first_error.as_ref());
    let failure = match ended {
        _ if results.interrupted => Some("interrupted; what was measured until then is kept".into()),
        Err(error) => Some(error.to_string()),
        Ok(()) => first.map(|first| format!("{failed} calls failed, the first with: {first}")),
    };
    results.notes.extend(failure.iter().map(|why| format!("Incomplete or unsound: {why}")));
    let is_worse = results.comparisons.iter().any(|it| it.verdict == results::Verdict::Worse);
    Ok(Outcome {
        files: report::write(&results, &folder)?,
        summary: report::summary(&results),
        fails_check: is_worse && matches!(study, Study::Compare { check: true, .. }),
        results,
        failure,
    })
}
