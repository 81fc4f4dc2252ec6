//! Idle memory and the time to be ready, with nginx's beside them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Result;
use crate::backend::Backend;
use crate::gateway::Gateway;
use crate::lab::Lab;
use crate::machine::resident;
use crate::peers::{Kind, Peer};
use crate::statistics::median;

const SETTLE: Duration = Duration::from_secs(3);

pub fn run(lab: &Lab) -> Result<()> {
    let (folder, backend) = (tempfile::tempdir()?, Backend::start()?);
    let (gateway, port) = (Gateway::new(lab, folder.path())?, backend.open_port()?);
    let start = || gateway.start(crate::machine::command(gateway.binary()));
    let first = start()?;
    gateway.publish(port.number)?;
    gateway.tokens(1)?;
    sleep(SETTLE);
    let after_set_up = resident(first.child.id())?;
    drop(first);

    let (mut times, mut memory) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    for _ in 0..lab.rounds() {
        let began = Instant::now();
        let ours = start()?;
        let between = Instant::now();
        let theirs = Peer::start(Kind::Nginx, folder.path(), &gateway.certificate_and_key(), port.number)?;
        times[0].push((between - began).as_secs_f64() * 1e3);
        times[1].push(between.elapsed().as_secs_f64() * 1e3);
        sleep(SETTLE);
        memory[0].push(resident(ours.child.id())?);
        memory[1].push(resident(theirs.process.child.id())?);
    }
    let ([our_time, their_time], [our_memory, their_memory]) = (times.map(median), memory.map(median));
    say!(lab, "Footprint with one API and all three roles");
    say!(
        lab,
        "  ready after a restart: Drawgate {our_time:.0} ms, nginx {their_time:.0} ms, ratio {:.1}",
        our_time / their_time
    );
    say!(
        lab,
        "  idle after a restart: Drawgate {our_memory:.1} MiB, nginx {their_memory:.1} MiB, ratio {:.1}",
        our_memory / their_memory
    );
    say!(
        lab,
        "  idle after the first start and signing in: Drawgate {after_set_up:.1} MiB, ratio {:.1}",
        after_set_up / their_memory
    );
    Ok(())
}
