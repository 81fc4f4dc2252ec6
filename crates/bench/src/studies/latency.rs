//! The distribution of latency, by users: a backend JWT, a token cache, and the key manager in another process.

use super::{KIB, matrix, repeated};
use crate::Result;
use crate::backend::Backend;
use crate::lab::Lab;
use crate::rig::{Design, Rig};

pub fn run(lab: &Lab) -> Result<()> {
    let design = Design {
        is_split: true,
        has_assertion: true,
        tokens: lab.tokens.unwrap_or(5000) as usize,
        ..Design::usual(lab, "Drawgate")
    };
    let (backend, timing) = (Backend::start()?, lab.timing((2.0, 8.0), (600.0, 600.0)));
    let rig = Rig::start(lab, &backend, &design.with(&["validation.mode=remote", "validation.gateway_cache=10000"]))?;
    let users = lab.user_counts(&[50, 100, 200, 400, 800], &[50, 100, 200, 400, 800, 1600]);
    let scenarios = repeated(
        lab,
        matrix(lab, &["echo"], &lab.backend_delays(&[Default::default()]), &lab.message_sizes(&[KIB], &[KIB]), &users),
    );
    lab.plan(scenarios.len());
    scenarios.iter().try_for_each(|scenario| lab.alone(rig.side(scenario)?, timing).map(drop))
}
