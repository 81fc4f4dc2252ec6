//! Echo and Mediation by users, size and delay, and a secured call against a bare proxy's.

use std::time::Duration;

use super::{KIB, SLOW, matrix, repeated};
use crate::Result;
use crate::backend::Backend;
use crate::lab::Lab;
use crate::measure::{Timing, cpu_ratio};
use crate::peers::{Kind, Peer};
use crate::results::{Aim, Run, Scenario};
use crate::rig::{Design, Rig};
use crate::statistics::median;

const SIZES: [u32; 4] = [50, KIB, 10 * KIB, 100 * KIB];

fn start(lab: &Lab, backend: &Backend) -> Result<(Rig, Vec<Peer>)> {
    let rig = Rig::start(lab, backend, &Design::usual(lab, "Drawgate"))?;
    let peers = Kind::installed(lab).into_iter().map(|kind| rig.start_peer(kind)).collect::<Result<_>>()?;
    Ok((rig, peers))
}

pub fn run(lab: &Lab) -> Result<()> {
    let (backend, timing) = (Backend::start()?, lab.timing((0.5, 1.5), (10.0, 30.0)));
    let (rig, peers) = start(lab, &backend)?;
    let (sizes, users) =
        (lab.message_sizes(&[KIB, 10 * KIB], &SIZES), lab.user_counts(&[100, 2000], &[100, 200, 300, 1000, 2000]));
    let mut scenarios =
        matrix(lab, &["echo", "mediation"], &lab.backend_delays(&[Duration::ZERO, SLOW]), &sizes, &users);
    if !lab.full && lab.delays.is_empty() && lab.users.is_empty() {
        scenarios.push(Scenario { users: 2000, delay_ms: 500, ..lab.scenario() });
    }
    // A smaller message or fewer users first, so that a peak of memory is not an earlier run's.
    scenarios.sort_by_key(|it| u64::from(it.size) * u64::from(it.users));
    let usual = Scenario { delay_ms: 0, rate: None, ..lab.scenario() };
    let is_for_peers = |it: &Scenario| it.call == "echo" && (lab.full || *it == usual);
    let (scenarios, compared) = (repeated(lab, scenarios), compared(lab, &[KIB]));
    let rounds = lab.repeats.unwrap_or(lab.pick(3, 7));
    let has_nginx = peers.iter().any(|peer| peer.kind == Kind::Nginx) && scenarios.contains(&usual);
    let of_peers = scenarios.iter().filter(|it| is_for_peers(it)).count() + 2 * compared.len() * rounds as usize;
    lab.plan(scenarios.len() + peers.len() * of_peers + if has_nginx { 2 * lab.pick(1, rounds) as usize } else { 0 });

    let mut runs = Vec::new();
    for scenario in &scenarios {
        runs.push(lab.alone(rig.side(scenario)?, timing)?);
        for peer in peers.iter().filter(|_| is_for_peers(scenario)) {
            runs.push(lab.alone(rig.side_of(peer, scenario)?, timing)?);
        }
    }
    let of = |subject: &str, scenario: Scenario, what: fn(&Run) -> f64| -> Vec<f64> {
        runs.iter().filter(|run| run.subject == subject && run.scenario == scenario).map(what).collect()
    };
    let ours = |users, delay_ms, what| of("Drawgate", Scenario { users, delay_ms, size: KIB, ..usual.clone() }, what);
    let kept: Vec<_> = ours(2000, 0, |it| it.throughput)
        .iter()
        .zip(ours(100, 0, |it| it.throughput))
        .map(|(many, few)| many / few)
        .collect();
    lab.figure("Echo at 1 KiB: throughput at 2,000 users against 100", &kept, Some(Aim::AtLeast(0.85)));
    lab.figure(
        "Echo at 1 KiB: peak MiB at 2,000 users",
        &ours(2000, 0, |it| it.peak_mib.unwrap_or(f64::NAN)),
        Some(Aim::AtMost(150.0)),
    );
    lab.figure(
        "Requests a second of 2,000 users on a 500 ms backend",
        &ours(2000, 500, |it| it.throughput),
        Some(Aim::AtLeast(3900.0)),
    );

    if let Some(nginx) = peers.iter().find(|peer| peer.kind == Kind::Nginx).filter(|_| has_nginx) {
        let paced = Scenario {
            rate: Some((median(of("nginx", usual.clone(), |it| it.throughput)) / 2.0).max(1.0) as u32),
            ..usual.clone()
        };
        let ratio = |_| {
            Ok(lab.alone(rig.side(&paced)?, timing)?.latency.p99
                / lab.alone(rig.side_of(nginx, &paced)?, timing)?.latency.p99)
        };
        let ratios = (0..lab.pick(1, rounds)).map(ratio).collect::<Result<Vec<_>>>()?;
        lab.figure("p99 at half of nginx's peak rate, against nginx", &ratios, Some(Aim::AtMost(1.0)));
    }
    against_peers(lab, &rig, &peers, &compared, rounds, lab.timing((0.3, 1.5), (2.0, 6.0)))
}

pub fn echo(lab: &Lab) -> Result<()> {
    let backend = Backend::start()?;
    let (rig, peers) = start(lab, &backend)?;
    if peers.is_empty() {
        return Err("this study needs nginx 1.31 or later, or HAProxy, on PATH".into());
    }
    let compared = compared(lab, &[KIB]);
    lab.plan(2 * peers.len() * compared.len() * lab.rounds() as usize);
    against_peers(lab, &rig, &peers, &compared, lab.rounds(), lab.timing((1.0, 3.0), (2.0, 6.0)))
}

fn compared(lab: &Lab, quick: &[u32]) -> Vec<Scenario> {
    let usual = Scenario { delay_ms: 0, rate: None, ..lab.scenario() };
    let plain = (lab.full && usual.tls).then(|| Scenario { tls: false, size: KIB, ..usual.clone() });
    lab.message_sizes(quick, &SIZES).into_iter().map(|size| Scenario { size, ..usual.clone() }).chain(plain).collect()
}

/// The better peer is the one against which our ratio is higher.
fn against_peers(
    lab: &Lab,
    rig: &Rig,
    peers: &[Peer],
    scenarios: &[Scenario],
    rounds: u32,
    timing: Timing,
) -> Result<()> {
    for scenario in scenarios {
        let mut all = Vec::new();
        for peer in peers {
            let round = |_| Ok(cpu_ratio(&lab.together([rig.side(scenario)?, rig.side_of(peer, scenario)?], timing)?));
            all.push((peer.kind, (0..rounds).map(round).collect::<Result<Vec<_>>>()?));
        }
        all.sort_by(|one, other| median(other.1.clone()).total_cmp(&median(one.1.clone())));
        let aim = match (scenario.tls, scenario.size) {
            (false, size) => (size == KIB).then_some(1.1),
            (true, ..=KIB) => Some(0.95),
            (true, _) => Some(1.0),
        };
        for (index, (kind, ratios)) in all.iter().enumerate() {
            let name = format!(
                "CPU per secured call against bare {}: {}",
                kind.name(),
                Scenario { users: 0, ..scenario.clone() }
            );
            lab.figure(name, ratios, aim.filter(|_| index == 0).map(Aim::AtMost));
        }
    }
    Ok(())
}
