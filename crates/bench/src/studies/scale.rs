//! A gateway with 10,000 APIs and 100,000 applications, beside one with a single API.

use std::time::Instant;

use drawgate_testbed::Engine;
use serde_json::{Value, json};

use crate::Result;
use crate::backend::{Backend, Port};
use crate::gateway::call;
use crate::lab::Lab;
use crate::load::Calls;
use crate::machine::{Core, cpu_time, peak_resident, resident};
use crate::measure::{Side, cpu_ratio};
use crate::options::Expect;
use crate::results::Aim;
use crate::site::{Member, Site};
use crate::statistics::median;

const APPLICATIONS_PER_API: usize = 10;
const CHANGES: usize = 200;
/// One apply has this many manifests.
const AT_ONCE: usize = 10_000;

struct Filled {
    site: Site,
    backend: Port,
    /// The paths that are called, each with a token.
    calls: Vec<(String, String)>,
}

fn api(name: &str, backend: u16) -> Value {
    let others =
        ["orders", "parcels", "invoices", "claims"].map(|it| json!({"method": "GET", "path": format!("/{it}/{{id}}")}));
    let operations = [&[json!({"method": "POST", "path": "/message", "scopes": ["echo"]})], &others[..]].concat();
    json!({
        "kind": "Api", "name": name, "version": "1", "context": format!("/{name}"), "state": "published",
        "backend": {"url": format!("http://127.0.0.1:{backend}")}, "plans": ["Metered"], "operations": operations,
    })
}

fn application(name: &str, api: usize) -> Value {
    json!({"kind": "Application", "name": name, "subscriptions": [{"api": format!("a{api}"), "version": "1"}]})
}

impl Filled {
    /// A tenth of the APIs are called, each by one application.
    fn start(lab: &Lab, backend: &Backend, apis: usize, applications: usize) -> Result<Self> {
        let (site, backend, mut ids) = (Site::start(lab, Engine::Postgres, 1)?, backend.open_port()?, Vec::new());
        site.apply(&[
            json!({"kind": "Plan", "name": "Metered", "limits": [{"requests": 1_000_000_000, "per": "1h"}]}),
        ])?;
        for numbers in (0..apis).collect::<Vec<_>>().chunks(AT_ONCE) {
            site.apply(&numbers.iter().map(|number| api(&format!("a{number}"), backend.number)).collect::<Vec<_>>())?;
        }
        for numbers in (0..applications).collect::<Vec<_>>().chunks(AT_ONCE) {
            ids.extend(
                site.apply(&numbers.iter().map(|it| application(&format!("c{it}"), it % apis)).collect::<Vec<_>>())?,
            );
        }
        let call = |turn: usize| {
            let number = turn * 10 % apis;
            let secret = site.post(&format!("/applications/{}/secrets", ids[number]), &json!({}))?;
            let [id, secret] = ["client_id", "client_secret"].map(|member| secret[member].as_str().unwrap_or_default());
            Ok((
                format!("/a{number}/1/message"),
                format!("grant_type=client_credentials&scope=echo&client_id={id}&client_secret={secret}"),
            ))
        };
        let clients = (0..apis.div_ceil(10)).map(call).collect::<Result<Vec<_>>>()?;
        let with_token = |(path, form): &(String, String)| {
            Ok((path.clone(), site.desk().grant(form)?["access_token"].as_str().ok_or("no token")?.to_owned()))
        };
        let calls =
            clients.iter().cycle().take(lab.tokens.unwrap_or(1000) as usize).map(with_token).collect::<Result<_>>()?;
        Ok(Self { site, backend, calls })
    }

    fn side(&self, lab: &Lab, subject: &str, Member { gateway, process, .. }: &Member) -> Result<Side> {
        let calls: Vec<_> = self
            .calls
            .iter()
            .map(|(path, token)| (path.clone(), format!("Authorization: Bearer {token}\r\n")))
            .collect();
        let scenario = lab.scenario();
        Ok(Side {
            subject: subject.into(),
            target: gateway.target([gateway.http, gateway.https], scenario.tls)?,
            script: Calls::new("localhost", &calls, scenario.size, Expect::Echo),
            scenario,
            processes: vec![process.child.id()],
            database: None,
        })
    }
}

pub fn run(lab: &Lab) -> Result<()> {
    let (backend, apis, began) = (Backend::start()?, lab.apis.unwrap_or(10_000) as usize, Instant::now());
    say!(lab, "{apis} APIs and {} applications on PostgreSQL, against one of each", apis * APPLICATIONS_PER_API);
    let sites = [Filled::start(lab, &backend, apis, apis * APPLICATIONS_PER_API)?, Filled::start(lab, &backend, 1, 1)?];
    say!(lab, "  applied in {:.0} s", began.elapsed().as_secs_f64());
    let (mut ratios, mut starts, mut memory) = (Vec::new(), [Vec::new(), Vec::new()], [0.0_f64; 3]);
    for _ in 0..lab.rounds() {
        let mut start = |index: usize| {
            let began = Instant::now();
            sites[index]
                .site
                .add_gateway(lab, 0, Some(Core::Servers))
                .inspect(|_| starts[index].push(began.elapsed().as_secs_f64()))
        };
        let edges = [start(0)?, start(1)?];
        let sides = [sites[0].side(lab, "large", &edges[0])?, sites[1].side(lab, "small", &edges[1])?];
        let [large, small] = edges.each_ref().map(|edge| edge.process.child.id());
        let at_start = peak_resident(large)?;
        ratios.push(cpu_ratio(&lab.together(sides, lab.timing((3.0, 6.0), (3.0, 6.0)))?));
        let now = [resident(large)?, peak_resident(large)?.max(at_start), resident(small)?];
        memory = std::array::from_fn(|index| memory[index].max(now[index]));
    }
    lab.figure("CPU per call among many APIs, against one", &ratios, Some(Aim::AtMost(1.15)));
    let [large, small] = starts.map(median);
    say!(lab, "  ready from control in {large:.2} s, against {small:.2} s");
    say!(lab, "  resident after the load {:.0} MiB (peak {:.0}), against {:.0} MiB", memory[0], memory[1], memory[2]);
    changes(lab, sites)
}

fn changes(lab: &Lab, sites: [Filled; 2]) -> Result<()> {
    let edges = [sites[0].site.add_gateway(lab, 0, None)?, sites[1].site.add_gateway(lab, 0, None)?];
    type Manifest = fn(usize, u16) -> Value;
    let kinds: [(&str, Manifest); 2] = [
        ("a new API", |turn, backend| api(&format!("new{turn}"), backend)),
        ("a new application with a subscription", |turn, _| application(&format!("new{turn}"), 0)),
    ];
    let cpu = |index: usize| {
        Ok::<_, crate::Error>(
            cpu_time(edges[index].process.child.id())? + cpu_time(sites[index].site.controls[0].process.child.id())?,
        )
    };
    for (what, manifest) in kinds {
        let (mut times, before) = ([Vec::new(), Vec::new()], [cpu(0)?, cpu(1)?]);
        for (turn, index) in (0..CHANGES).flat_map(|turn| [(turn, 0), (turn, 1)]) {
            let began = Instant::now();
            sites[index].site.apply(&[manifest(turn, sites[index].backend.number)])?;
            times[index].push(began.elapsed().as_secs_f64() * 1000.0);
        }
        let ([large, small], work) = (times.map(median), (cpu(0)? - before[0]).div_duration_f64(cpu(1)? - before[1]));
        say!(
            lab,
            "  {what}: {large:.1} ms against {small:.1} ms, ratio {:.2}; of CPU in control and gateway {work:.2}",
            large / small
        );
    }
    let ([Filled { site, calls, .. }, _], [mut edge, _]) = (sites, edges);
    drop(site);
    edge.process.kill();
    let (began, (path, token)) = (Instant::now(), &calls[0]);
    let process = edge.gateway.start(Core::Servers.command(edge.gateway.binary())?)?;
    say!(
        lab,
        "  ready from its copy in {:.2} s, peak {:.0} MiB",
        began.elapsed().as_secs_f64(),
        peak_resident(process.child.id())?
    );
    match call(edge.gateway.http, &format!("POST {path}"), &format!("Authorization: Bearer {token}\r\n"), "{}")? {
        (200, _) => Ok(()),
        (_, refusal) => Err(format!("the copy does not serve: {refusal}").into()),
    }
}
