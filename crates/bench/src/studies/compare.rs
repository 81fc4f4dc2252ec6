//! Two binaries or configurations, side by side, or two result files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::{KIB, SLOW, matrix};
use crate::Result;
use crate::backend::Backend;
use crate::lab::Lab;
use crate::results::{Comparison, FORMAT, Results, Run, Verdict};
use crate::rig::Design;
use crate::statistics::change;

const SIDES: [&str; 2] = ["baseline", "candidate"];
const LARGEST_FILE: u64 = 256 << 20;

pub fn run(lab: &Lab, paths: [&PathBuf; 2]) -> Result<()> {
    let is = |path: &PathBuf, end: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(end));
    let paths = paths.map(|path| if path.is_dir() { path.join("results.json") } else { path.clone() });
    for (side, path) in SIDES.iter().zip(&paths) {
        path.metadata().map_err(|error| format!("{}: {error}", path.display()))?;
        lab.note(format!("The {side} is {}.", path.display()));
    }
    match paths.each_ref().map(|path| is(path, "json")) {
        [true, true] => return of_files(lab, &paths),
        [false, false] => {}
        _ => return Err("a result file is compared with another; run the same study on the binary first".into()),
    }
    let designs = [0, 1].map(|index| {
        let usual = Design {
            tokens: lab.tokens.unwrap_or(lab.pick(2000, 10_100)) as usize,
            ..Design::usual(lab, SIDES[index])
        };
        let path = paths[index].clone();
        if is(&path, "toml") { Design { config: Some(path), ..usual } } else { Design { binary: path, ..usual } }
    });
    let (sizes, users) =
        (lab.message_sizes(&[KIB], &[50, KIB, 10 * KIB]), lab.user_counts(&[100], &[50, 100, 200, 300, 500]));
    let scenarios = matrix(lab, &["echo", "mediation"], &lab.backend_delays(&[Duration::ZERO, SLOW]), &sizes, &users);
    let (backend, repeats, timing) = (Backend::start()?, lab.repeats.unwrap_or(10), lab.timing((0.5, 2.0), (2.0, 6.0)));
    lab.plan(2 * scenarios.len() * repeats as usize);
    for repeat in 0..repeats {
        let [baseline, candidate] = lab.pair(&backend, &designs, repeat)?;
        for scenario in &scenarios {
            let mut sides = [baseline.side(scenario)?, candidate.side(scenario)?];
            sides.rotate_left(repeat as usize % 2);
            lab.together(sides, timing)?;
        }
    }
    Ok(())
}

fn read(path: &PathBuf) -> Result<Results> {
    if path.metadata()?.len() > LARGEST_FILE {
        return Err("it is larger than 256 MiB".into());
    }
    let results: Results = serde_json::from_str(&drawgate_document::decode(&std::fs::read(path)?)?)?;
    match results.format {
        FORMAT if !results.runs.is_empty() => Ok(results),
        FORMAT => Err("it has no runs".into()),
        0 => Err("it is no result of `drawgate bench`".into()),
        _ => Err("a later release has written it".into()),
    }
}

fn of_files(lab: &Lab, paths: &[PathBuf; 2]) -> Result<()> {
    let [baseline, candidate] =
        paths.each_ref().map(|path| read(path).map_err(|why| format!("{}: {why}", path.display())));
    let files = [baseline?, candidate?];
    lab.note("Files are measured at different times, so a drift of the machine counts as a change. Runs that shared a core are left out.");
    if files[0].machine != files[1].machine {
        lab.note(format!("They are from different machines: {}; and {}.", files[0].machine, files[1].machine));
    }
    let mut runs = Vec::new();
    for (side, file) in SIDES.iter().zip(files) {
        runs.extend(
            file.runs
                .into_iter()
                .filter(|run| !run.side_by_side)
                .map(|run| Run { subject: format!("{side} {}", run.subject), ..run }),
        );
    }
    let compared = comparisons(&runs);
    if compared.is_empty() {
        return Err("the files have no scenario in common that had a core to itself".into());
    }
    if compared.iter().any(|it| it.repeats < 2) {
        lab.note("Without repeats there is no interval, and so no change is called better or worse. Measure with --repeats 5.");
    }
    let left_out = runs.iter().filter(|run| compared.iter().all(|it| it.scenario != run.scenario)).count();
    if left_out > 0 {
        lab.note(format!("{left_out} runs are of scenarios that only one file has."));
    }
    runs.into_iter().for_each(|run| lab.adopt(run));
    Ok(())
}

/// A run's subject begins with its side.
pub fn comparisons(runs: &[Run]) -> Vec<Comparison> {
    let mut groups = BTreeMap::<_, [Vec<&Run>; 2]>::new();
    for run in runs {
        let (side, subject) = run.subject.split_once(' ').unwrap_or((&run.subject, ""));
        groups.entry((subject, &run.scenario)).or_default()[usize::from(side == SIDES[1])].push(run);
    }
    let compare = |((subject, scenario), [before, after]): ((&str, &crate::results::Scenario), [Vec<&Run>; 2])| {
        let are_paired = before.len() == after.len() && before.first()?.side_by_side;
        let of = |what: fn(&Run) -> Option<f64>, more_is_better| {
            let values = |runs: &[&Run]| {
                runs.iter().map(|run| what(run).filter(|value| *value > 0.0)).collect::<Option<Vec<_>>>()
            };
            Some(change(
                &values(&before).filter(|it| !it.is_empty())?,
                &values(&after).filter(|it| !it.is_empty())?,
                are_paired,
                more_is_better,
            ))
        };
        // A server that answers nothing rightly has lost all its throughput.
        let throughput = of(|run| Some(run.throughput.max(1e-9)), true)?;
        let cpu_per_request = of(|run| run.cpu_us_per_request, false);
        let fails = |runs: &[&Run]| runs.iter().any(|run| run.errors > 0);
        let verdict = cpu_per_request.map_or(throughput.verdict, |cpu| cpu.verdict.max(throughput.verdict));
        let verdict = if fails(&after) && !fails(&before) { Verdict::Worse } else { verdict };
        Some(Comparison {
            scenario: scenario.clone(),
            subject: subject.into(),
            repeats: before.len().min(after.len()),
            throughput,
            cpu_per_request,
            verdict,
        })
    };
    groups.into_iter().filter_map(compare).collect()
}
