//! What one feature costs: a Drawgate with it beside one without.

use drawgate_testbed::{RedisServer, find_program};

use super::KIB;
use crate::Result;
use crate::backend::Backend;
use crate::gateway::QUOTA;
use crate::lab::Lab;
use crate::measure::cpu_ratio;
use crate::results::{Aim, Scenario};
use crate::rig::Design;

/// `with` is what the first is called in, and the second gets Echo of the same size.
fn race(lab: &Lab, name: &str, designs: [Design; 2], with: &Scenario, aim: f64) -> Result<()> {
    let (backend, without) = (Backend::start()?, Scenario { call: "echo".into(), ..with.clone() });
    lab.plan(2 * lab.rounds() as usize);
    let round = |round| {
        let [one, other] = lab.pair(&backend, &designs, round)?;
        Ok(cpu_ratio(&lab.together([one.side(with)?, other.side(&without)?], lab.timing((1.0, 4.0), (3.0, 6.0)))?))
    };
    lab.figure(
        format!("CPU per call: {name}"),
        &(0..lab.rounds()).map(round).collect::<Result<Vec<_>>>()?,
        Some(Aim::AtMost(aim)),
    );
    Ok(())
}

fn twins(lab: &Lab) -> [Design; 2] {
    ["with", "without"].map(|subject| Design::usual(lab, subject))
}

pub fn assertion(lab: &Lab) -> Result<()> {
    let [with, without] = twins(lab);
    race(lab, "a backend JWT, against none", [Design { has_assertion: true, ..with }, without], &lab.scenario(), 1.15)
}

pub fn many_tokens(lab: &Lab) -> Result<()> {
    let [with, without] = twins(lab);
    let name = format!("100000 tokens, against {}", without.tokens);
    race(lab, &name, [Design { tokens: 100_000, ..with }, without], &lab.scenario(), 1.15)
}

pub fn limits(lab: &Lab) -> Result<()> {
    let [with, without] = twins(lab);
    let plan = format!("{QUOTA}, burst: {{requests: 1000000, per: 1s}}");
    let designs = [Design { plan, ..with }, Design { plan: "limits: []".into(), ..without }];
    race(lab, "a quota and a burst rate, against no limit", designs, &lab.scenario(), 1.03)
}

pub fn leases(lab: &Lab) -> Result<()> {
    find_program("redis-server").ok_or("Redis is not installed")?;
    let redis = RedisServer::start("")?.ok_or("Redis is not installed")?;
    let [with, without] = twins(lab).map(|design| Design { plan: QUOTA.replace("1h", "1m"), ..design });
    let with = with.with(&[&format!("counters.url=redis://127.0.0.1:{}", redis.port), "counters.unreachable=refuse"]);
    race(lab, "a quota leased from Redis, against one in memory", [with, without], &lab.scenario(), 1.05)
}

pub fn statistics(lab: &Lab) -> Result<()> {
    let [with, without] = twins(lab);
    // They are saved in every run.
    let designs = [with.with(&["statistics.interval=4s"]), without.with(&["statistics.enabled=false"])];
    race(lab, "statistics on, against off", designs, &lab.scenario(), 1.05)
}

pub fn mediation(lab: &Lab) -> Result<()> {
    lab.message_sizes(&[KIB], &[KIB, 10 * KIB, 100 * KIB]).into_iter().try_for_each(|size| {
        let scenario = Scenario { call: "mediation".into(), size, ..lab.scenario() };
        race(
            lab,
            &format!("Mediation against Echo, at {size} B"),
            twins(lab),
            &scenario,
            if size <= KIB { 1.15 } else { 1.4 },
        )
    })
}
