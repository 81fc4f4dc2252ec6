//! A Drawgate with the secured APIs `echo` and `mediation`, and tokens that have each been used once.

use std::path::PathBuf;
use std::sync::Arc;

use drawgate_testbed::Process;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::Result;
use crate::backend::{Backend, Port};
use crate::gateway::{Gateway, QUOTA, path_of};
use crate::lab::Lab;
use crate::load::{Calls, Load, Script, Target, post};
use crate::machine::Core;
use crate::measure::Side;
use crate::options::Expect;
use crate::peers::{Kind, Peer};
use crate::results::Scenario;

pub const SECRET: &str = "cluster.secret=only-for-this-benchmark";

#[derive(Clone)]
pub struct Design {
    pub subject: String,
    pub binary: PathBuf,
    pub config: Option<PathBuf>,
    pub settings: Vec<String>,
    pub plan: String,
    pub has_assertion: bool,
    /// The gateway has a process of its own, and the key manager is in the other.
    pub is_split: bool,
    pub tokens: usize,
}

impl Design {
    pub fn usual(lab: &Lab, subject: &str) -> Self {
        let (binary, tokens) = (lab.drawgate.clone(), lab.token_count());
        Self {
            subject: subject.into(),
            binary,
            config: None,
            settings: Vec::new(),
            plan: QUOTA.into(),
            has_assertion: false,
            is_split: false,
            tokens,
        }
    }

    pub fn with(mut self, settings: &[&str]) -> Self {
        self.settings.extend(settings.iter().map(|setting| setting.to_string()));
        self
    }
}

pub struct Rig {
    /// The gateway's first, so that it stops before its control.
    processes: Vec<Process>,
    pub gateway: Gateway,
    pub backend: Port,
    pub tokens: Vec<String>,
    subject: String,
    _folder: TempDir,
}

/// Asks for tokens, and keeps them.
struct Minting {
    request: String,
    tokens: Mutex<Vec<String>>,
}

impl Script for Minting {
    fn write(&self, _: u64, _: &str, request: &mut Vec<u8>) {
        request.extend_from_slice(self.request.as_bytes());
    }

    fn check(&self, status: u16, body: &[u8], _: &mut String) -> Result<()> {
        let reply: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        self.tokens
            .lock()
            .push(reply["access_token"].as_str().ok_or_else(|| <dyn Script>::refusal(status, body))?.into());
        Ok(())
    }
}

pub fn form_request(form: &str) -> String {
    post("localhost", "/oauth2/token", "", "application/x-www-form-urlencoded", form.len()) + form
}

pub fn mint(gateway: &Gateway, count: usize) -> Result<Vec<String>> {
    let request = form_request(&format!("grant_type=client_credentials&scope=echo&{}", gateway.client("load")?));
    let minting = Arc::new(Minting { request, tokens: Mutex::default() });
    Load::once(&Target::local(gateway.control, None)?, minting.clone(), count)?;
    Ok(std::mem::take(&mut minting.tokens.lock()))
}

impl Rig {
    pub fn start(lab: &Lab, backend: &Backend, design: &Design) -> Result<Self> {
        lab.doing(format!("{}: starting, with {} tokens", design.subject, design.tokens));
        let (folder, port) = (tempfile::tempdir()?, backend.open_port()?);
        let start = |name: &str, roles: &str, more: &[&str]| -> Result<_> {
            std::fs::create_dir(folder.path().join(name))?;
            let settings: Vec<_> = design.settings.iter().map(String::as_str).chain(more.iter().copied()).collect();
            let gateway =
                Gateway::of(lab, &design.binary, &folder.path().join(name))?.with_config(design.config.as_deref())?;
            let gateway = gateway.with(&["tokens.lifetime=1d"]).with(&settings).with_roles(roles);
            Ok((gateway.start(Core::Servers.command(gateway.binary())?)?, gateway))
        };
        let (process, desk) = if design.is_split {
            start("core", "control,keys", &[SECRET])?
        } else {
            start("all", "gateway,keys,control", &[])?
        };
        lab.version(if design.binary == lab.drawgate { "Drawgate" } else { &design.subject }, desk.version()?);
        desk.publish_with(port.number, &design.plan, design.has_assertion)?;
        let (tokens, control) =
            (mint(&desk, design.tokens)?, format!("cluster.control=http://127.0.0.1:{}", desk.control));
        let (processes, gateway) = match design.is_split {
            true => {
                start("edge", "gateway", &[SECRET, &control]).map(|(edge, gateway)| (vec![edge, process], gateway))?
            }
            false => (vec![process], desk),
        };
        let (target, echo) = (Target::local(gateway.http, None)?, path_of("echo"));
        if Load::once(&target, Calls::with_tokens(&echo, &["forged".into()], 50, Expect::Echo), 1).is_ok() {
            return Err("the gateway lets a forged token pass".into());
        }
        Load::once(&target, Calls::with_tokens(&echo, &tokens, 50, Expect::Echo), tokens.len())?;
        Ok(Self { processes, gateway, backend: port, tokens, subject: design.subject.clone(), _folder: folder })
    }

    pub fn side(&self, scenario: &Scenario) -> Result<Side> {
        self.side_at(scenario, &self.subject, [self.gateway.http, self.gateway.https], self.processes.iter())
    }

    /// In front of the same backend, with the same certificate.
    pub fn start_peer(&self, kind: Kind) -> Result<Peer> {
        Peer::start(kind, self.gateway.folder(), &self.gateway.certificate_and_key(), self.backend.number)
    }

    /// It gets the same requests, tokens and all.
    pub fn side_of(&self, peer: &Peer, scenario: &Scenario) -> Result<Side> {
        self.side_at(scenario, peer.kind.name(), [peer.http, peer.https], [&peer.process].into_iter())
    }

    fn side_at<'p>(
        &self,
        scenario: &Scenario,
        subject: &str,
        ports: [u16; 2],
        processes: impl Iterator<Item = &'p Process>,
    ) -> Result<Side> {
        self.backend.delay(scenario.delay_ms);
        let expect = if scenario.call == "mediation" { Expect::Mediation } else { Expect::Echo };
        Ok(Side {
            subject: subject.into(),
            scenario: scenario.clone(),
            target: self.gateway.target(ports, scenario.tls)?,
            script: Calls::with_tokens(&path_of(&scenario.call), &self.tokens, scenario.size, expect),
            processes: processes.map(|process| process.child.id()).collect(),
            database: None,
        })
    }
}

impl Lab {
    /// Echo with the first users, size and delay that are given.
    pub fn scenario(&self) -> Scenario {
        Scenario {
            call: "echo".into(),
            tls: !self.http,
            size: self.sizes.first().copied().unwrap_or(1024),
            delay_ms: self.delays.first().map_or(0, |delay| delay.as_millis() as u32),
            rate: self.rate,
            users: self.connections(),
        }
    }

    /// Starts two, in an order that alternates: twins differ by some percent for as long as they run.
    pub fn pair(&self, backend: &Backend, designs: &[Design; 2], round: u32) -> Result<[Rig; 2]> {
        let first = round as usize % 2;
        let mut rigs = [Rig::start(self, backend, &designs[first])?, Rig::start(self, backend, &designs[1 - first])?];
        rigs.rotate_left(first);
        Ok(rigs)
    }
}
