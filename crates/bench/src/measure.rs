//! Times loads, and reads what their servers use meanwhile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::database::{Probe, Usage};
use crate::lab::{Lab, pause};
use crate::load::{Load, Script, Tally, Target};
use crate::machine::{cpu_time, forget_peak, peak_resident};
use crate::results::{Moment, Run, Scenario};
use crate::{Result, statistics};

/// A core that is busier has nothing more to give.
const SATURATED: f64 = 0.9;

/// One server under one load.
pub struct Side {
    pub subject: String,
    pub scenario: Scenario,
    pub target: Target,
    pub script: Arc<dyn Script>,
    /// None of them for a server that is not ours.
    pub processes: Vec<u32>,
    pub database: Option<Probe>,
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub warm_up: Duration,
    pub length: Duration,
}

struct Reading {
    at: Instant,
    cpu: Option<Duration>,
    database: Option<Usage>,
}

impl Side {
    fn read(&self) -> Result<Reading> {
        let cpu = self.processes.iter().map(|process| cpu_time(*process)).sum::<Result<Duration>>()?;
        Ok(Reading {
            at: Instant::now(),
            cpu: (!self.processes.is_empty()).then_some(cpu),
            database: self.database.as_ref().map(Probe::read),
        })
    }
}

/// One run while it is being timed.
struct Watch {
    first: Reading,
    last: Reading,
    tally: Tally,
    timeline: Vec<Moment>,
}

impl Watch {
    fn tick(&mut self, side: &Side, load: &Load) -> Result<()> {
        let (ended, now) = (load.take()?, side.read()?);
        let seconds = (now.at - self.last.at).as_secs_f64();
        let of_database = |of: fn(&Usage) -> Option<f64>| {
            Some((of(now.database.as_ref()?)? - of(self.last.database.as_ref()?)?).max(0.0) / seconds)
        };
        self.timeline.push(Moment {
            second: (now.at - self.first.at).as_secs_f64(),
            throughput: ended.latency.len() as f64 / seconds,
            mean: ended.latency.mean() / 1e3,
            p99: ended.latency.value_at_quantile(0.99) as f64 / 1e3,
            server_cpu: now.cpu.zip(self.last.cpu).map(|(now, last)| (now - last).as_secs_f64() / seconds),
            database_cpu: of_database(|it| Some(it.cpu)),
            database_read: of_database(|it| Some(it.disk?.0)),
            database_written: of_database(|it| Some(it.disk?.1)),
        });
        self.last = now;
        self.tally.add(&ended)
    }

    fn cpu(&self) -> Option<f64> {
        Some((self.last.cpu? - self.first.cpu?).as_secs_f64())
    }

    fn seconds(&self) -> f64 {
        (self.last.at - self.first.at).as_secs_f64()
    }

    fn into_run(self, side: &Side) -> Run {
        let (requests, seconds) = (self.tally.latency.len(), self.seconds());
        let peaks: Option<f64> = side.processes.iter().map(|process| peak_resident(*process).ok()).sum();
        Run {
            subject: side.subject.clone(),
            scenario: side.scenario.clone(),
            seconds,
            requests,
            errors: self.tally.errors,
            throughput: requests as f64 / seconds,
            latency: statistics::latency(&self.tally.latency),
            cpu_us_per_request: self.cpu().filter(|_| requests > 0).map(|cpu| cpu * 1e6 / requests as f64),
            peak_mib: peaks.filter(|_| !side.processes.is_empty()),
            first_error: self.tally.first_error,
            timeline: self.timeline,
            ..Run::default()
        }
    }
}

/// The server had time to spare, or we cannot see it, while the load had none.
fn is_generator_bound(generator_busy: f64, server_busy: Option<f64>) -> bool {
    generator_busy > SATURATED && server_busy.is_none_or(|busy| busy < SATURATED && busy < generator_busy)
}

impl Lab {
    /// Each pair is the warm-up and the length, in seconds.
    pub fn timing(&self, quick: (f64, f64), full: (f64, f64)) -> Timing {
        let (warm_up, length) = self.pick(quick, full);
        Timing {
            warm_up: self.warm_up.unwrap_or(Duration::from_secs_f64(warm_up)),
            length: self.duration.unwrap_or(Duration::from_secs_f64(length)),
        }
    }

    pub fn alone(&self, side: Side, timing: Timing) -> Result<Run> {
        let [run] = self.together([side], timing)?;
        Ok(run)
    }

    /// Loads them all at the same moment. If that is interrupted, what was measured of it is recorded.
    pub fn together<const N: usize>(&self, sides: [Side; N], timing: Timing) -> Result<[Run; N]> {
        self.doing(format!("{}: {}", sides.each_ref().map(|side| &*side.subject).join(" and "), sides[0].scenario));
        let delay = Duration::from_millis(sides[0].scenario.delay_ms.into());
        let start = |side: &Side| {
            Load::start(&side.target, side.script.clone(), side.scenario.users, side.scenario.rate, delay)
        };
        let loads = sides.iter().map(start).collect::<Result<Vec<_>>>()?;
        // The last user has begun after one delay, and has its reply after two.
        pause(timing.warm_up + delay * 2)?;
        let mut watches = Vec::new();
        for (side, load) in sides.iter().zip(&loads) {
            side.processes.iter().copied().for_each(forget_peak);
            // A call that failed while warming up has failed all the same.
            let tally = Tally { latency: Tally::new()?.latency, ..load.take()? };
            watches.push(Watch { first: side.read()?, last: side.read()?, tally, timeline: Vec::new() });
        }
        let (began, own_before) = (Instant::now(), cpu_time(std::process::id())?);
        let ticks = ((timing.length.as_secs_f64() * 4.0) as u32).clamp(1, 120);
        let ended = (1..=ticks).try_for_each(|tick| {
            pause((began + timing.length * tick / ticks).saturating_duration_since(Instant::now()))?;
            watches.iter_mut().zip(&sides).zip(&loads).try_for_each(|((watch, side), load)| watch.tick(side, load))
        });
        let own = (cpu_time(std::process::id())? - own_before).div_duration_f64(began.elapsed());
        drop(loads);
        let generator_busy = (own / sides[0].target.threads() as f64).min(1.0);
        let server_busy = watches.iter().map(|watch| Some(watch.cpu()? / watch.seconds())).sum();
        let mut runs = Vec::new();
        for (watch, side) in watches.into_iter().zip(&sides).filter(|(watch, _)| !watch.timeline.is_empty()) {
            let generator_bound = is_generator_bound(generator_busy, server_busy);
            let mut run = Run { side_by_side: N > 1, generator_busy, generator_bound, ..watch.into_run(side) };
            if run.requests + run.errors == 0 && ended.is_ok() {
                (run.errors, run.first_error) = (1, Some("no call ended within the run".into()));
            }
            if generator_bound {
                self.note("In the runs that are marked so, the load generator was the bottleneck, and the server can do more.");
            }
            if run.scenario.rate.is_some_and(|rate| run.throughput < f64::from(rate) * 0.95) {
                self.note(format!(
                    "{} fell behind its rate, so its latency grows with the length of the run.",
                    run.label()
                ));
            }
            self.record(run.clone());
            runs.push(run);
        }
        ended?;
        runs.try_into().map_err(|_| "a run has no result".into())
    }
}

/// The first one's CPU for a request, against the second's.
pub fn cpu_ratio([one, other]: &[Run; 2]) -> f64 {
    one.cpu_us_per_request.zip(other.cpu_us_per_request).map_or(f64::NAN, |(one, other)| one / other)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_generator_is_the_bottleneck_when_it_alone_is_saturated() {
        let cases = [(0.99, Some(0.6)), (0.99, None), (0.99, Some(0.98)), (0.5, Some(0.1)), (0.5, None)];
        assert_eq!(
            cases.map(|(own, server)| super::is_generator_bound(own, server)),
            [true, true, false, false, false]
        );
    }
}
