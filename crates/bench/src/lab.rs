//! One study's options and its results so far.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use drawgate_model::Clock;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::options::{Options, Study};
use crate::results::{Aim, Figure, Results, Run};
use crate::{Result, machine, statistics};

/// A signal is the whole process's.
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn interrupt() {
    INTERRUPTED.store(true, Relaxed);
}

pub fn go_on() -> Result<()> {
    if INTERRUPTED.load(Relaxed) { Err("interrupted".into()) } else { Ok(()) }
}

pub fn pause(length: Duration) -> Result<()> {
    let end = Instant::now() + length;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        go_on()?;
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
    go_on()
}

pub struct Lab {
    options: Options,
    pub drawgate: PathBuf,
    /// The authorities to trust for `--target`.
    pub ca: Option<Vec<u8>>,
    folder: PathBuf,
    results: RefCell<Results>,
    bar: ProgressBar,
}

impl std::ops::Deref for Lab {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.options
    }
}

impl Lab {
    pub fn open(study: &Study, options: Options, ca: Option<PathBuf>) -> Result<Self> {
        let is_for_a_target = !options.header.is_empty() || options.token_file.is_some();
        let misplaced = [
            (
                options.target.is_some() && !matches!(study, Study::Proxy | Study::Latency),
                "--target is for `proxy` and `latency`",
            ),
            (options.target.is_none() && is_for_a_target, "--header and --token-file go with --target"),
            (
                options.target.is_some() && !options.delays.is_empty(),
                "--delays is for our own backend, and --target has another",
            ),
            (
                options.database.is_some() && !matches!(study, Study::Tokens | Study::Apply { .. }),
                "--database is for `tokens` and `apply`",
            ),
        ];
        if let Some((_, why)) = misplaced.into_iter().find(|(holds, _)| *holds) {
            return Err(why.into());
        }
        let (name, started_at) = (study.name(), Clock::system().now());
        let stamp: String = format!("{:.19}", started_at.to_string()).replace(['-', ':'], "");
        let folder = options.out.clone().unwrap_or_else(|| format!("bench-{name}-{stamp}").into());
        // Better now than after an hour.
        let is_new = !folder.exists();
        let probe = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        probe.map_err(|error| format!("cannot write in {}: {error}", folder.display()))?;
        if is_new {
            std::fs::remove_dir(&folder)?;
        }
        machine::allow_many_connections();

        let shown =
            if std::io::stderr().is_terminal() { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let bar = ProgressBar::with_draw_target(Some(0), shown)
            .with_style(ProgressStyle::with_template("{elapsed} {bar:24} {pos}/{len} {wide_msg}")?);
        bar.enable_steady_tick(Duration::from_millis(500));
        let mut results = Results::new(name, started_at, machine::describe());
        if cfg!(debug_assertions) {
            results.notes.push("This is a debug build, which is many times slower than a release.".into());
        }
        Ok(Self {
            drawgate: options.binary.clone().map_or_else(std::env::current_exe, Ok)?,
            ca: ca
                .map(|path| std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display())))
                .transpose()?,
            options,
            folder,
            results: RefCell::new(results),
            bar,
        })
    }

    pub fn close(self) -> (Results, PathBuf) {
        self.bar.finish_and_clear();
        (Results { interrupted: go_on().is_err(), ..self.results.into_inner() }, self.folder)
    }

    /// Adds to the runs that the progress bar counts.
    pub fn plan(&self, runs: usize) {
        self.bar.inc_length(runs as u64);
    }

    pub fn doing(&self, what: String) {
        self.bar.set_message(what);
    }

    fn show(&self, line: &str) {
        use std::io::Write;
        self.bar.suspend(|| writeln!(std::io::stderr(), "{line}").ok());
    }

    pub fn say(&self, line: String) {
        self.show(&line);
        self.results.borrow_mut().lines.push(line);
    }

    pub fn note(&self, note: impl Into<String>) {
        let (note, notes) = (note.into(), &mut self.results.borrow_mut().notes);
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn version(&self, program: &str, version: String) {
        self.results.borrow_mut().versions.insert(program.into(), version);
    }

    pub fn record(&self, run: Run) {
        self.bar.inc(1);
        self.show(&format!(
            "[{}/{}] {}",
            self.bar.position(),
            self.bar.length().unwrap_or(0).max(self.bar.position()),
            run.line()
        ));
        self.adopt(run);
    }

    /// A run that was measured elsewhere.
    pub fn adopt(&self, run: Run) {
        self.results.borrow_mut().runs.push(run);
    }

    /// The median of the values.
    pub fn figure(&self, name: impl Into<String>, values: &[f64], aim: Option<Aim>) {
        let mut values: Vec<_> = values.iter().copied().filter(|value| value.is_finite()).collect();
        values.sort_by(f64::total_cmp);
        let (Some(least), Some(most)) = (values.first().copied(), values.last().copied()) else { return };
        let (range, value) = ((values.len() > 1).then_some((least, most)), statistics::median(values));
        self.results.borrow_mut().figures.push(Figure {
            name: name.into(),
            value,
            range,
            aim,
            met: aim.map(|aim| aim.is_met(value)),
        });
    }
}
