//! Whether changes fail calls, and whether they leave anything behind.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use crate::backend::Backend;
use crate::gateway::{Gateway, PATH};
use crate::load::{self, Load};
use crate::machine::{resident, threads_and_descriptors};
use crate::{Options, Result};

const REDEPLOYS: usize = 200;
const APPLIES: usize = 500;
const TARGETS: usize = 300;

pub fn run(options: &Options) -> Result<()> {
    let (folder, backend) = (tempfile::tempdir()?, Backend::start()?);
    let (gateway, ports) =
        (Gateway::new(&options.drawgate, folder.path())?, [backend.open_port()?, backend.open_port()?]);
    let process = gateway.start(Command::new(gateway.binary()))?;
    gateway.publish(ports[1].number)?;
    let script = load::script(folder.path(), &load::message(options.size), &gateway.tokens(10)?)?;
    let load = Load::start(
        &format!("https://127.0.0.1:{}{PATH}", gateway.https),
        &script,
        options.connections,
        Duration::from_secs(600),
    )?;
    (0..REDEPLOYS).try_for_each(|turn| gateway.publish(ports[turn % 2].number))?;
    load.stop()?;
    println!(
        "{REDEPLOYS} redeploys between two backends under load: {} and {} calls, none failed",
        ports[0].calls(),
        ports[1].calls()
    );

    println!("An API with {TARGETS} new targets, applied {APPLIES} times");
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
            println!("  after {turn}: {memory:.1} MiB, {threads} threads, {descriptors} descriptors");
        }
    }
    Ok(())
}
