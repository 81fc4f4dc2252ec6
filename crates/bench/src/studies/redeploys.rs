//! Whether changes fail calls, and whether they leave anything behind.

use std::thread::sleep;
use std::time::Duration;

use crate::Result;
use crate::backend::Backend;
use crate::gateway::{Gateway, PATH};
use crate::lab::Lab;
use crate::load::{Calls, Load};
use crate::machine::{resident, threads_and_descriptors};
use crate::options::Expect;

const REDEPLOYS: usize = 200;
const APPLIES: usize = 500;
const TARGETS: usize = 300;

pub fn run(lab: &Lab) -> Result<()> {
    let (folder, backend) = (tempfile::tempdir()?, Backend::start()?);
    let (gateway, ports) = (Gateway::new(lab, folder.path())?, [backend.open_port()?, backend.open_port()?]);
    let process = gateway.start(crate::machine::command(gateway.binary()))?;
    gateway.publish(ports[1].number)?;
    let script = Calls::with_tokens(PATH, &gateway.tokens(10)?, lab.scenario().size, Expect::Echo);
    let load = Load::start(
        &gateway.target([gateway.http, gateway.https], !lab.http)?,
        script,
        lab.connections(),
        None,
        Duration::ZERO,
    )?;
    (0..REDEPLOYS).try_for_each(|turn| gateway.publish(ports[turn % 2].number))?;
    load.finish()?;
    say!(
        lab,
        "{REDEPLOYS} redeploys between two backends under load: {} and {} calls, none failed",
        ports[0].calls(),
        ports[1].calls()
    );

    say!(lab, "An API with {TARGETS} new targets, applied {APPLIES} times");
    for turn in 1..=APPLIES {
        let targets: String =
            (0..TARGETS).map(|number| format!("'http://127.0.0.1:{}/{turn}/{number}', ", ports[0].number)).collect();
        gateway.apply(&format!(
            "{{kind: Api, name: many, version: 1, context: /many, state: published, backend: {{targets: [{targets}]}}}}"
        ))?;
        if [APPLIES / 5, APPLIES].contains(&turn) {
            sleep(Duration::from_secs(3));
            let (memory, [threads, descriptors]) =
                (resident(process.child.id())?, threads_and_descriptors(process.child.id())?);
            say!(lab, "  after {turn}: {memory:.1} MiB, {threads} threads, {descriptors} descriptors");
        }
    }
    Ok(())
}
