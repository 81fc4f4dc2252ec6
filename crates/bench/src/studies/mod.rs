//! The studies.

mod apply;
mod catalog;
pub mod compare;
mod costs;
mod footprint;
mod import;
mod keys;
mod latency;
mod propagation;
mod proxy;
mod redeploys;
mod scale;
mod stalls;
mod statistics;
mod streams;
mod target;
mod tokens;
mod validation;
mod wrk;

use std::time::Duration;

use crate::Result;
use crate::lab::Lab;
use crate::options::Study;
use crate::results::Scenario;

const KIB: u32 = 1024;
const SLOW: Duration = Duration::from_millis(500);

pub fn run(lab: &Lab, study: &Study) -> Result<()> {
    match study {
        _ if let Some(url) = &lab.target => target::run(lab, url),
        Study::Proxy => proxy::run(lab),
        Study::Latency => latency::run(lab),
        Study::Validation => validation::run(lab),
        Study::Tokens => tokens::run(lab),
        Study::Compare { baseline, candidate, .. } => compare::run(lab, [baseline, candidate]),
        Study::Echo => proxy::echo(lab),
        Study::Assertion => costs::assertion(lab),
        Study::ManyTokens => costs::many_tokens(lab),
        Study::Limits => costs::limits(lab),
        Study::Mediation => costs::mediation(lab),
        Study::Statistics => costs::statistics(lab),
        Study::Leases => costs::leases(lab),
        Study::Keys => keys::run(lab),
        Study::Footprint => footprint::run(lab),
        Study::Streams => streams::run(lab),
        Study::Redeploys => redeploys::run(lab),
        Study::Signing => tokens::signing(lab),
        Study::Persistence => tokens::persistence(lab),
        Study::Flood => tokens::flood(lab),
        Study::Catalog => catalog::run(lab),
        Study::Churn => statistics::churn(lab),
        Study::Dashboard => statistics::dashboard(lab),
        Study::Propagation => propagation::run(lab),
        Study::Scale => scale::run(lab),
        Study::Import => import::run(lab),
        Study::Apply { baseline } => apply::run(lab, baseline.as_deref()),
        Study::Stalls { baseline } => stalls::run(lab, baseline.as_deref()),
        Study::Wrk => wrk::run(lab),
    }
}

/// Every combination, with the users changing fastest.
fn matrix(lab: &Lab, calls: &[&str], delays: &[Duration], sizes: &[u32], users: &[u32]) -> Vec<Scenario> {
    let mut all = Vec::new();
    for (call, delay) in calls.iter().flat_map(|call| delays.iter().map(move |delay| (call, delay))) {
        for (size, users) in sizes.iter().flat_map(|size| users.iter().map(move |users| (*size, *users))) {
            all.push(Scenario {
                call: (*call).into(),
                size,
                users,
                delay_ms: delay.as_millis() as u32,
                ..lab.scenario()
            });
        }
    }
    all
}

/// The scenarios, all of them again for each repeat.
fn repeated(lab: &Lab, scenarios: Vec<Scenario>) -> Vec<Scenario> {
    (0..lab.repeats.unwrap_or(1)).flat_map(|_| scenarios.clone()).collect()
}
