//! Checks our load generator against wrk, where the server is the bottleneck.

use std::process::Stdio;

use drawgate_testbed::{Process, find_program};

use crate::Result;
use crate::backend::Backend;
use crate::gateway::path_of;
use crate::lab::Lab;
use crate::load::message;
use crate::machine::Core;
use crate::results::Scenario;
use crate::rig::{Design, Rig};

/// Both load one server at the same moment. It serves its connections in turn, so each should get half.
pub fn run(lab: &Lab) -> Result<()> {
    let (wrk, backend) = (find_program("wrk").ok_or("wrk is not on PATH")?, Backend::start()?);
    // Without a cache each call costs the server a signature check, and the load nothing more.
    let rig = Rig::start(
        lab,
        &backend,
        &Design { tokens: 1, ..Design::usual(lab, "Drawgate") }.with(&["validation.gateway_cache=0"]),
    )?;
    // Without TLS, since wrk counts the time of its handshakes and we do not.
    let (scenario, timing) =
        (Scenario { rate: None, tls: false, ..lab.scenario() }, lab.timing((0.0, 5.0), (0.0, 20.0)));
    let script = rig.gateway.folder().join("load.lua");
    let [body, _] = message(scenario.size);
    std::fs::write(
        &script,
        format!("wrk.method = 'POST'\nwrk.body = '{body}'\nwrk.headers.Authorization = 'Bearer {}'\n", rig.tokens[0]),
    )?;
    let port = rig.gateway.http;
    lab.plan(lab.rounds() as usize);
    let round = |_| {
        let mut command = Core::Load.command(&wrk)?;
        command.args([
            "-t1",
            &format!("-c{}", scenario.users),
            &format!("-d{}s", (timing.warm_up + timing.length).as_secs().max(1)),
            "-s",
        ]);
        let mut theirs = Process::spawn(
            command.arg(&script).arg(format!("http://127.0.0.1:{port}{}", path_of("echo"))).stdout(Stdio::piped()),
        )?;
        let ours = lab.alone(rig.side(&scenario)?, timing)?;
        let said = std::io::read_to_string(theirs.child.stdout.take().ok_or("wrk has no output")?)?;
        let rate =
            said.lines().find_map(|line| line.strip_prefix("Requests/sec:")).filter(|_| !said.contains("Non-2xx"));
        Ok(ours.throughput / rate.ok_or(format!("wrk said:\n{said}"))?.trim().parse::<f64>()?)
    };
    lab.figure("Our throughput against wrk's", &(0..lab.rounds()).map(round).collect::<Result<Vec<_>>>()?, None);
    Ok(())
}
