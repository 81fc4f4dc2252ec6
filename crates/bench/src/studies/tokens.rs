//! The token endpoint.

use std::sync::Arc;
use std::time::Duration;

use drawgate_model::snapshot::Algorithm;
use drawgate_testbed::Process;
use drawgate_tokens::SealingKey;
use tempfile::TempDir;

use crate::Result;
use crate::backend::Backend;
use crate::database::{Probe, Scratch};
use crate::gateway::{Gateway, PASSWORD};
use crate::lab::Lab;
use crate::load::{Load, Script, Target};
use crate::machine::Core;
use crate::measure::{Side, cpu_ratio};
use crate::raw_signing::RawSigning;
use crate::results::{Aim, Scenario};
use crate::rig::{Design, form_request};

const APPLICATIONS: usize = 10;
const GRANTS: [&str; 3] = ["client_credentials", "password", "refresh_token"];

/// Each request has a `device_` scope of its own. A refresh token is used as soon as it comes.
struct Grants {
    grant: &'static str,
    clients: Vec<String>,
}

impl Script for Grants {
    fn write(&self, turn: u64, kept: &str, request: &mut Vec<u8>) {
        let number = turn as usize % APPLICATIONS;
        let client = &self.clients[if self.grant == "refresh_token" { 0 } else { number }];
        let form = match self.grant {
            "client_credentials" => format!("{client}&grant_type=client_credentials&scope=device_{turn}"),
            _ if kept.is_empty() => {
                format!("{client}&grant_type=password&username=user{number}&password={PASSWORD}&scope=device_{turn}")
            }
            _ => format!("{client}&grant_type=refresh_token&refresh_token={kept}"),
        };
        request.extend_from_slice(form_request(&form).as_bytes());
    }

    fn check(&self, status: u16, body: &[u8], kept: &mut String) -> Result<()> {
        let text = std::str::from_utf8(body)?;
        let member =
            |name: &str| text.split_once(name).and_then(|(_, rest)| rest.split('"').next()).filter(|_| status == 200);
        kept.clear();
        member("\"access_token\":\"")
            .filter(|token| token.split('.').count() == 3)
            .ok_or_else(|| <dyn Script>::refusal(status, body))?;
        if self.grant == "refresh_token" {
            kept.push_str(member("\"refresh_token\":\"").ok_or("there is no refresh token in the reply")?);
        }
        Ok(())
    }
}

struct KeyManager {
    process: Process,
    gateway: Gateway,
    clients: Vec<String>,
    database: Option<Scratch>,
    subject: String,
    _folder: TempDir,
}

/// Gives the clients, as parts of a form.
fn enrol(gateway: &Gateway) -> Result<Vec<String>> {
    let pair = |number| {
        format!(
            "- {{kind: Application, name: app{number}, grants: [{}]}}\n- {{kind: User, name: user{number}, password: {PASSWORD}}}\n",
            GRANTS.join(", ")
        )
    };
    gateway.apply(&(0..APPLICATIONS).map(pair).collect::<String>())?;
    (0..APPLICATIONS).map(|number| gateway.client(&format!("app{number}"))).collect()
}

impl KeyManager {
    fn start(lab: &Lab, subject: &str, settings: &[&str]) -> Result<Self> {
        lab.doing(format!("{subject}: starting"));
        let (folder, database) = (tempfile::tempdir()?, Scratch::make(lab.database.as_deref())?);
        let mut gateway = Gateway::new(lab, folder.path())?.with(settings);
        if let Some(database) = &database {
            let (key, url) = (
                format!("database.master_key={}", SealingKey::generate()?.expose()),
                format!("control.url=http://127.0.0.1:{}", gateway.control),
            );
            gateway = gateway.with(&[&key, &url]).with_database(&database.url);
        }
        let process = gateway.start(Core::Servers.command(gateway.binary())?)?;
        lab.version("Drawgate", gateway.version()?);
        Ok(Self { process, clients: enrol(&gateway)?, gateway, database, subject: subject.into(), _folder: folder })
    }

    fn side(&self, grant: &'static str, users: u32, rate: Option<u32>) -> Result<Side> {
        let (process, target) = (self.process.child.id(), Target::local(self.gateway.control, None)?);
        // So that the first sign-ins, which all hash their passwords, are not in the run.
        for number in (0..APPLICATIONS).filter(|_| grant != "client_credentials") {
            self.gateway
                .grant(&format!("{}&grant_type=password&username=user{number}&password={PASSWORD}", self.clients[0]))?;
        }
        Ok(Side {
            subject: self.subject.clone(),
            scenario: Scenario { call: grant.into(), users, rate, ..Scenario::default() },
            target,
            script: Arc::new(Grants { grant, clients: self.clients.clone() }),
            processes: vec![process],
            database: self.database.as_ref().map_or(Some(Probe::Within(process)), |database| database.probe),
        })
    }
}

pub fn run(lab: &Lab) -> Result<()> {
    let (timing, users, repeats) =
        (lab.timing((1.0, 3.0), (30.0, 120.0)), lab.user_counts(&[100], &[100]), lab.repeats.unwrap_or(1));
    let rates = [None, Some(lab.rate.unwrap_or(100))];
    lab.plan(2 * GRANTS.len() * rates.len() * users.len() * repeats as usize);
    lab.note(
        "A password is hashed once in `passwords.remember`; `--set passwords.remember=0` hashes it for every token.",
    );
    for (subject, persist) in [("persistence on", "tokens.persist=true"), ("persistence off", "tokens.persist=false")] {
        let manager = KeyManager::start(lab, subject, &[persist])?;
        match &manager.database {
            None => lab.note("SQLite runs inside the server, so its CPU is also in the server's."),
            Some(Scratch { probe: None, .. }) => lab.note(
                "The database's process is not on this machine, or was not found, so its CPU and I/O are not recorded.",
            ),
            Some(_) => {}
        }
        for (grant, rate) in (0..repeats).flat_map(|_| GRANTS).flat_map(|grant| rates.map(|rate| (grant, rate))) {
            users.iter().try_for_each(|users| {
                // At a low rate, each user's first call would be a sign-in and no refresh.
                let users = if rate.is_some() && grant == "refresh_token" { (*users).min(10) } else { *users };
                lab.alone(manager.side(grant, users, rate)?, timing).map(drop)
            })?;
        }
    }
    Ok(())
}

pub fn signing(lab: &Lab) -> Result<()> {
    lab.plan(2 * lab.rounds() as usize);
    for (algorithm, aim) in [(Algorithm::ES256, 0.45), (Algorithm::RS256, 0.85)] {
        let manager = KeyManager::start(lab, &format!("{algorithm:?}"), &[&format!("tokens.algorithm={algorithm:?}")])?;
        let round = |_| {
            let (side, signing) = (manager.side(GRANTS[0], lab.connections(), None)?, RawSigning::start(algorithm)?);
            let (run, raw) = (lab.alone(side, lab.timing((1.0, 3.0), (2.0, 6.0))), signing.finish()?);
            Ok(1e6 / run?.cpu_us_per_request.unwrap_or(f64::NAN) / raw)
        };
        let ratios = (0..lab.rounds()).map(round).collect::<Result<Vec<_>>>()?;
        lab.figure(
            format!("{algorithm:?}: tokens against raw signatures, for each second of CPU"),
            &ratios,
            Some(Aim::AtLeast(aim)),
        );
    }
    Ok(())
}

pub fn persistence(lab: &Lab) -> Result<()> {
    let cases = [
        ("password", "0", 4),
        ("password", "1m", lab.connections()),
        (GRANTS[0], "1m", lab.connections()),
        (GRANTS[2], "1m", lab.connections()),
    ];
    lab.plan(2 * cases.len() * lab.rounds() as usize);
    for (grant, remember, users) in cases {
        let start =
            |subject, persist| KeyManager::start(lab, subject, &[persist, &format!("passwords.remember={remember}")]);
        let (on, off) =
            (start("persistence on", "tokens.persist=true")?, start("persistence off", "tokens.persist=false")?);
        let round = |_| {
            Ok(cpu_ratio(&lab.together(
                [on.side(grant, users, None)?, off.side(grant, users, None)?],
                lab.timing((0.5, 2.0), (2.0, 6.0)),
            )?))
        };
        let name = format!(
            "CPU with persistence against without: {grant}{}",
            if remember == "0" { ", hashed each time" } else { "" }
        );
        lab.figure(name, &(0..lab.rounds()).map(round).collect::<Result<Vec<_>>>()?, None);
    }
    Ok(())
}

pub fn flood(lab: &Lab) -> Result<()> {
    let (backend, scenario) = (Backend::start()?, lab.scenario());
    let [flooded, calm] = lab.pair(
        &backend,
        &["flooded", "calm"].map(|subject| Design::usual(lab, subject).with(&["passwords.remember=0"])),
        0,
    )?;
    let sign_ins = Arc::new(Grants { grant: "password", clients: enrol(&flooded.gateway)? });
    let flood =
        Load::start(&Target::local(flooded.gateway.control, None)?, sign_ins, lab.connections(), None, Duration::ZERO)?;
    lab.plan(2 * lab.rounds() as usize);
    let round = |_| lab.together([flooded.side(&scenario)?, calm.side(&scenario)?], lab.timing((1.0, 4.0), (2.0, 6.0)));
    let pairs = (0..lab.rounds()).map(round).collect::<Result<Vec<_>>>()?;
    // Many sign-ins are turned away as too many, which is how the gateway is spared.
    let answered = flood.take()?;
    if answered.latency.len() + answered.errors == 0 {
        return Err("no sign-in was answered".into());
    }
    let (calls, slowest): (Vec<_>, Vec<_>) = pairs
        .iter()
        .map(|[with, without]| (with.throughput / without.throughput, with.latency.p99 / without.latency.p99))
        .unzip();
    lab.figure("Calls during a flood of sign-ins, against none", &calls, None);
    lab.figure("p99 during a flood of sign-ins, against none", &slowest, None);
    Ok(())
}
