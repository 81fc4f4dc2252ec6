//! The clients of the soak test: a caller for each gateway, and a writer and a revoker for each control node.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread::{JoinHandle, sleep};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::cluster::{CONTROLS, Cluster, GATEWAYS, Node};
use super::history::{Apply, Call, History, Target};
use crate::support::*;

pub const QUOTA: usize = 30;

/// The threads stop when this is dropped.
pub struct Clients {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    history: History,
    controls: Vec<u16>,
    gateways: Vec<u16>,
    admin: String,
    backend: String,
    secret: Value,
    api_key: String,
    tokens: Mutex<Vec<String>>,
    is_over: AtomicBool,
}

/// The manifests of a writer's two APIs.
fn pair(control: usize, turn: u64, backend: &str) -> [Value; 2] {
    ["a", "b"].map(|half| {
        json!({
            "kind": "Api", "name": format!("{half}{control}"), "version": "1", "context": format!("/{half}{control}"),
            "state": "published", "auth": ["none"], "backend": {"url": backend},
            "policies": {"request": [{"respond": {"status": 200, "json": {"turn": turn}}}]},
        })
    })
}

impl Clients {
    pub fn start(cluster: &Cluster, history: &History, seed: u64) -> Self {
        let (first, backend) = (cluster.controls[0].server(), &cluster.backend);
        let quota = format!("auth: none, limits: [{{requests: {QUOTA}, per: 12mo, key: request.path}}]");
        let reads_body = "auth: none, operations: [{method: GET, path: /large}, \
            {method: POST, path: /, policies: {request: [{remove-json: a}]}}]";
        let manifests = [
            api("secured", backend, "auth: [oauth2, api-key]"),
            api("metered", backend, &quota),
            api("stalled", backend, reads_body),
            application("shop", &["secured"]),
        ];
        first.apply(&manifests.concat()).ok();
        for control in 0..CONTROLS {
            first.apply(&json!(pair(control, 0, &backend.url)).to_string()).ok();
        }
        let ports = |nodes: &[Node], listener| nodes.iter().map(|node| node.server().port(listener)).collect();
        let secret = first.secret("shop");
        let shared = Arc::new(Shared {
            history: history.clone(),
            controls: ports(&cluster.controls, "control.http"),
            gateways: ports(&cluster.gateways, "gateway.http"),
            admin: cluster.admin.clone(),
            backend: backend.url.clone(),
            tokens: Mutex::new(vec![first.token_for(&secret, "")]),
            api_key: first.key("shop"),
            secret,
            is_over: false.into(),
        });
        let mut random = Rng::with_seed(seed);
        let mut spawn = |work: fn(&Shared, usize, Rng), index| {
            let (shared, random) = (shared.clone(), random.fork());
            std::thread::spawn(move || work(&shared, index, random))
        };
        let mut threads: Vec<_> = (0..GATEWAYS).map(|gateway| spawn(Shared::call, gateway)).collect();
        for control in 0..CONTROLS {
            threads.extend([spawn(Shared::write, control), spawn(Shared::revoke, control)]);
        }
        Self { shared, threads }
    }
}

impl Drop for Clients {
    fn drop(&mut self) {
        self.shared.is_over.store(true, SeqCst);
        let failed = self.threads.drain(..).filter_map(|thread| thread.join().err()).count();
        assert!(failed == 0 || std::thread::panicking());
    }
}

impl Shared {
    fn goes_on_after(&self, milliseconds: u64) -> bool {
        sleep(Duration::from_millis(milliseconds));
        !self.is_over.load(SeqCst)
    }

    fn requests(&self, port: u16, random: &mut Rng) -> Vec<(Target, Request)> {
        let get = |path: &str| Request::new(port, &format!("GET {path}"));
        let quota = self.history.now().as_secs() / 3;
        let mut requests = vec![
            (Target::Secured, get("/secured/1").header("ApiKey", &self.api_key)),
            (Target::Metered(quota), get(&format!("/metered/1/{quota}"))),
        ];
        let last_revoked = self.history.lock().revocations.last().map_or(0, |it| it.what);
        let tokens = self.tokens.lock().unwrap();
        for number in [last_revoked, tokens.len() - 1, random.usize(..tokens.len())] {
            requests.push((Target::Token(number), get("/secured/1").bearer(&tokens[number])));
        }
        let control = random.usize(..CONTROLS);
        requests.extend(["a", "b"].map(|half| (Target::Turn { control }, get(&format!("/{half}{control}/1")))));
        requests
    }

    fn call(&self, gateway: usize, mut random: Rng) {
        let port = self.gateways[gateway];
        while self.goes_on_after(50) {
            let mut connection = None;
            for (target, request) in self.requests(port, &mut random) {
                let began = self.history.now();
                connection = connection.or_else(|| Connection::try_open(port).ok());
                let reply = connection.as_mut().and_then(|it| it.try_send(&request).ok());
                connection.take_if(|_| reply.is_none());
                let status = reply.as_ref().map(Message::status);
                let turn = reply.and_then(|it| serde_json::from_slice::<Value>(&it.body).ok()?["turn"].as_u64());
                let call = self.history.timed(began, Call { target, status, turn });
                self.history.lock().calls[gateway].push(call);
            }
        }
    }

    fn write(&self, control: usize, mut random: Rng) {
        for turn in (1..).take_while(|_| self.goes_on_after(200)) {
            let mut manifests = pair(control, turn, &self.backend).to_vec();
            // So many manifests are worked out on a scratch copy.
            if random.u8(..15) == 0 {
                manifests.extend((0..100).map(|number| {
                    json!({"kind": "Application", "name": format!("c{control}-{number}"), "description": turn.to_string()})
                }));
            }
            let request = Request::new(self.controls[control], "POST /api/v1/apply?wait=2s").bearer(&self.admin);
            let began = self.history.now();
            let Ok(reply) = request.json(json!({"manifests": manifests})).try_send() else { continue };
            assert!([200, 503].contains(&reply.status()), "c{control} answered {}", reply.text());
            if reply.status() == 200 {
                let named = [reply.all("drawgate-unconfirmed"), reply.all("drawgate-lost-nodes")].concat().concat();
                let confirmed_by =
                    std::array::from_fn(|it| !named.contains(&format!("g{it}/")) && !named.contains("other processes"));
                let mut events = self.history.lock();
                events.applies.push(self.history.timed(began, Apply { control, turn, confirmed_by }));
            }
        }
    }

    /// Gets tokens from one node, and revokes them at the next.
    fn revoke(&self, control: usize, _: Rng) {
        let post = |control: usize, endpoint: &str, form: &str| {
            let request = Request::new(self.controls[control % CONTROLS], &format!("POST /oauth2/{endpoint}"));
            let request = request.basic(text(&self.secret, "client_id"), text(&self.secret, "client_secret"));
            request.form(form).try_send().ok().filter(|reply| reply.status() == 200)
        };
        while self.goes_on_after(100) {
            let Some(reply) = post(control, "token", "grant_type=client_credentials") else { continue };
            let token = text(&reply.json(), "access_token").to_owned();
            let number = {
                let mut tokens = self.tokens.lock().unwrap();
                tokens.push(token.clone());
                tokens.len() - 1
            };
            // Meanwhile the callers use it, which puts it in the gateways' caches.
            sleep(Duration::from_millis(200));
            let began = self.history.now();
            if post(control + 1, "revoke", &format!("token={token}")).is_some() {
                let mut events = self.history.lock();
                events.revocations.push(self.history.timed(began, number));
            }
        }
    }
}
