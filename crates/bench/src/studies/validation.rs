//! Every call's token is checked by a key manager in another process.

use crate::Result;
use crate::backend::Backend;
use crate::lab::Lab;
use crate::measure::cpu_ratio;
use crate::results::{Aim, Scenario};
use crate::rig::{Design, Rig};

pub fn run(lab: &Lab) -> Result<()> {
    let remote = |subject: &str, settings: &[&str]| {
        Design { is_split: true, ..Design::usual(lab, subject) }
            .with(&["validation.mode=remote", "validation.gateway_cache=0"])
            .with(settings)
    };
    let pooled = |most: &str| {
        remote(
            &format!("http1, max_idle {most}"),
            &["validation.transport=http1", &format!("validation.max_idle={most}")],
        )
    };
    let fixed: Vec<_> =
        lab.pick(&["25", "200"][..], &["25", "50", "100", "200", "400"]).iter().map(|most| pooled(most)).collect();
    let (auto, multiplexed, local) = (pooled("auto"), remote("http2", &[]), Design::usual(lab, "local"));
    let (backend, timing) = (Backend::start()?, lab.timing((0.5, 1.5), (10.0, 30.0)));
    let scenarios = super::repeated(
        lab,
        lab.user_counts(&[100, 200], &[100, 200])
            .into_iter()
            .map(|users| Scenario { users, ..lab.scenario() })
            .collect(),
    );
    let (most_users, rounds) =
        (scenarios.iter().max().ok_or("there are no users")?, lab.repeats.unwrap_or(lab.pick(2, 8)));
    lab.plan((fixed.len() + 3) * scenarios.len() + 4 * rounds as usize);

    // Gives the throughput under the most users.
    let sweep = |design: &Design| -> Result<f64> {
        let (rig, mut throughput) = (Rig::start(lab, &backend, design)?, 0.0);
        for scenario in &scenarios {
            let run = lab.alone(rig.side(scenario)?, timing)?;
            throughput += if scenario == most_users { run.throughput } else { 0.0 };
        }
        Ok(throughput)
    };
    let side_by_side = |designs: [Design; 2]| {
        let round = |round| {
            let [one, other] = lab.pair(&backend, &designs, round)?;
            lab.together([one.side(most_users)?, other.side(most_users)?], timing)
        };
        (0..rounds).map(round).collect::<Result<Vec<_>>>()
    };
    let swept = fixed.iter().map(|design| Ok((design, sweep(design)?))).collect::<Result<Vec<_>>>()?;
    let (best, _) = swept.into_iter().max_by(|one, other| one.1.total_cmp(&other.1)).ok_or("there is no pool size")?;
    [&auto, &multiplexed, &local].into_iter().try_for_each(|design| sweep(design).map(drop))?;
    let pairs = side_by_side([auto, best.clone()])?;
    let ratios: Vec<_> = pairs.iter().map(|[auto, fixed]| auto.throughput / fixed.throughput).collect();
    lab.figure(
        format!("Throughput with max_idle auto, against the best fixed one ({})", pairs[0][1].subject),
        &ratios,
        Some(Aim::AtLeast(0.95)),
    );

    let ratios: Vec<_> = side_by_side([multiplexed, local])?.iter().map(cpu_ratio).collect();
    lab.figure("CPU of gateway and key manager on http2, against local validation", &ratios, Some(Aim::AtMost(2.5)));
    Ok(())
}
