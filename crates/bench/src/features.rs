//! What limits, mediation and statistics add to a call: two Drawgates at the same moment on the same core, one without them.

use std::thread::sleep;
use std::time::Duration;

use drawgate_testbed::{Process, RedisServer};
use tempfile::TempDir;

use crate::backend::Backend;
use crate::echo::{Contender, load_length, measure, report};
use crate::gateway::{Gateway, PATH, QUOTA, call};
use crate::load::{self, Load};
use crate::machine::{Core, resident};
use crate::{Options, Result};

const SWAP: &str = "{response: [{build-json: {payload: '${body.payload}', size: '${body.size}'}}]}";

/// A plan, policies and settings.
type Setup<'s> = (&'s str, &'s str, &'s [&'s str]);

struct Side {
    _process: Process,
    folder: TempDir,
    gateway: Gateway,
    contender: Contender,
    tokens: Vec<String>,
}

impl Side {
    fn start(options: &Options, backend: &Backend, (plan, policies, settings): Setup<'_>) -> Result<Self> {
        let (folder, port) = (tempfile::tempdir()?, backend.open_port()?);
        let gateway = Gateway::new(&options.drawgate, folder.path())?.with(settings);
        let process = gateway.start(Core::Servers.command(gateway.binary())?)?;
        gateway.publish_with(port.number, plan, policies)?;
        let (contender, tokens) =
            (Contender { process: process.child.id(), backend: port }, gateway.tokens(options.tokens as usize)?);
        Ok(Self { _process: process, folder, gateway, contender, tokens })
    }

    fn answer(&self, message: &str) -> Result<String> {
        Ok(call(
            self.gateway.http,
            &format!("POST {PATH}"),
            &format!("Authorization: Bearer {}\r\n", self.tokens[0]),
            message,
        )?
        .1)
    }

    fn load(&self, options: &Options, message: &str) -> Result<Load> {
        let (scheme, port) = if options.http { ("http", self.gateway.http) } else { ("https", self.gateway.https) };
        let length = load_length(options, 1);
        Load::start(
            &format!("{scheme}://127.0.0.1:{port}{PATH}"),
            &load::script(self.folder.path(), message, &self.tokens)?,
            options.connections,
            length,
        )
    }
}

/// Two like processes can differ by several percent for as long as they live, so each round has new ones, and they
/// take turns at starting first. `answer` is what the first must make of `message`.
fn race(options: &Options, setups: [Setup<'_>; 2], message: &str, answer: &str) -> Result<()> {
    let (backend, mut ratios) = (Backend::start()?, Vec::new());
    for round in 0..options.rounds as usize {
        let order = [round % 2, 1 - round % 2];
        let start = |index: usize| Side::start(options, &backend, setups[index]);
        let sides = [start(order[0])?, start(order[1])?];
        let [with, without] = order.map(|index| &sides[index]);
        if with.answer(message)? != answer || without.answer(message)? != message {
            return Err("the APIs do not behave as the study needs".into());
        }
        let loads = sides.iter().map(|side| side.load(options, message)).collect::<Result<_>>()?;
        ratios.extend(measure(options, 1, [("with", &with.contender), ("without", &without.contender)], loads)?);
    }
    report(ratios);
    Ok(())
}

pub fn limits(options: &Options) -> Result<()> {
    let (plan, message) = (format!("{QUOTA}, burst: {{requests: 1000000, per: 1s}}"), load::message(options.size));
    println!("A quota and a burst rate, against a plan with no limit: {} B", options.size);
    race(options, [(&plan, "{}", &[]), ("limits: []", "{}", &[])], &message, &message)
}

/// The window is short enough for a lone server to count it in memory.
pub fn leases(options: &Options) -> Result<()> {
    let (redis, message) = (RedisServer::start("")?.ok_or("Redis is not installed")?, load::message(options.size));
    let (plan, url) = (QUOTA.replace("1h", "1m"), format!("counters.url=redis://127.0.0.1:{}", redis.port));
    println!("A quota leased from Redis, against one that is counted in memory: {} B", options.size);
    race(options, [(&plan, "{}", &[&url, "counters.unreachable=refuse"]), (&plan, "{}", &[])], &message, &message)
}

/// They are saved more often than usual, so that a round's cost includes a save.
pub fn statistics(options: &Options) -> Result<()> {
    let (message, interval) = (load::message(options.size), format!("statistics.interval={}s", options.seconds));
    println!("Statistics on, against off: {} B", options.size);
    race(options, [(QUOTA, "{}", &[&interval]), (QUOTA, "{}", &["statistics.enabled=false"])], &message, &message)
}

pub fn mediation(options: &Options) -> Result<()> {
    [1 << 10, 10 << 10, 100 << 10].into_iter().try_for_each(|size| {
        let message = load::message(size);
        let (first, second) = message[1..message.len() - 1].split_once(',').ok_or("the message has one member")?;
        println!("Mediation against Echo: {size} B");
        race(options, [(QUOTA, SWAP, &[]), (QUOTA, "{}", &[])], &message, &format!("{{{second},{first}}}"))
    })
}

/// Every call brings a new key to each of ten limits.
pub fn keys(options: &Options) -> Result<()> {
    const LIMITS: u64 = 10;
    let (folder, backend) = (tempfile::tempdir()?, Backend::start()?);
    let (gateway, port) = (Gateway::new(&options.drawgate, folder.path())?, backend.open_port()?);
    let process = gateway.start(Core::Servers.command(gateway.binary())?)?;
    let limits: String = (0..LIMITS)
        .map(|number| format!("{{name: k{number}, requests: 1000000000, per: 1m, key: 'request.id + \"{number}\"'}}, "))
        .collect();
    gateway.apply(&format!(
        "{{kind: Api, name: echo, version: 1.0.0, context: /echo, state: published, auth: none, backend: {{url: 'http://127.0.0.1:{}'}}, limits: [{limits}]}}",
        port.number
    ))?;
    // All the keys must fall into one window.
    sleep(Duration::from_secs(60 - std::time::UNIX_EPOCH.elapsed()?.as_secs() % 60));
    let (script, before) = (load::script(folder.path(), "{}", &["none".into()])?, resident(process.child.id())?);
    let load = Load::start(&format!("http://127.0.0.1:{}{PATH}", gateway.http), &script, 10, Duration::from_secs(58))?;
    println!("Distinct keys");
    for keys in [1_000_000, 2_000_000, 3_000_000] {
        drawgate_testbed::wait_for(Duration::from_secs(19), || (port.calls() * LIMITS >= keys).then_some(()))
            .ok_or("the load is too slow")?;
        println!("  {} keys: {:+.1} MiB", port.calls() * LIMITS, resident(process.child.id())? - before);
    }
    load.stop()
}
