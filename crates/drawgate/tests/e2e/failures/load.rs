//! Callers and writers that go on while parts of a cluster fail, and note every promise that is broken.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, RwLock};
use std::thread::{JoinHandle, sleep};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

pub struct Targets {
    pub controls: Vec<u16>,
    pub keys: Vec<u16>,
    /// The one at index 0 is `g0/gateway`.
    pub gateways: Vec<u16>,
    pub admin: String,
    pub secret: Value,
    pub token: String,
    pub backend: String,
}

#[derive(Default)]
pub struct Tally {
    pub calls: usize,
    /// The APIs whose change was acknowledged, each with the token that was revoked before it.
    pub changes: Vec<(String, Option<String>)>,
    pub refused_changes: usize,
    pub broken: Vec<String>,
}

struct Shared {
    targets: Targets,
    tally: Mutex<Tally>,
    /// Whether each gateway is meant to answer.
    is_up: Vec<RwLock<bool>>,
    made: AtomicUsize,
    is_over: AtomicBool,
}

pub struct Load(Arc<Shared>, Vec<JoinHandle<()>>);

impl Load {
    /// A caller for each gateway, and a writer for each control node.
    pub fn start(targets: Targets) -> Self {
        let (is_up, counts) =
            (targets.gateways.iter().map(|_| true.into()).collect(), [targets.gateways.len(), targets.controls.len()]);
        let shared =
            Arc::new(Shared { targets, tally: Mutex::default(), is_up, made: 0.into(), is_over: false.into() });
        let repeat = |work: fn(&Shared, usize), index, pause| {
            let shared = shared.clone();
            std::thread::spawn(move || {
                while !shared.is_over.load(SeqCst) {
                    work(&shared, index);
                    sleep(Duration::from_millis(pause));
                }
            })
        };
        let callers = (0..counts[0]).map(|index| repeat(Shared::call, index, 10));
        let threads = callers.chain((0..counts[1]).map(|index| repeat(Shared::write, index, 100))).collect();
        Self(shared, threads)
    }

    /// As a load balancer is told before a gateway is taken down.
    pub fn set_up(&self, gateway: usize, is_up: bool) {
        *self.0.is_up[gateway].write().unwrap() = is_up;
    }

    pub fn wait_for(&self, what: &str, count: usize, of: fn(&Tally) -> usize) {
        let read = || of(&self.0.tally.lock().unwrap());
        let goal = read() + count;
        let reached = drawgate_testbed::wait_for(Duration::from_secs(90), || (read() >= goal).then_some(()));
        assert!(reached.is_some(), "never happened: {what}");
    }

    pub fn wait_for_calls(&self) {
        self.wait_for("more calls", 150, |tally| tally.calls);
    }

    pub fn wait_for_changes(&self) {
        self.wait_for("more changes", 4, |tally| tally.changes.len());
    }

    /// Checks that every gateway has every change that was acknowledged since the last time, and prints a table's row.
    pub fn settle(&self, failure: &str) {
        self.wait_for_changes();
        let Tally { calls, changes, refused_changes, broken } = std::mem::take(&mut *self.0.tally.lock().unwrap());
        assert_eq!(broken, [""; 0], "{failure}");
        for (gateway, change) in (0..self.0.is_up.len()).flat_map(|gateway| changes.iter().map(move |it| (gateway, it)))
        {
            eventually(&format!("{failure}: g{gateway} has {}", change.0), || self.0.lacks(gateway, change).is_none());
        }
        let revoked = changes.iter().filter(|(_, token)| token.is_some()).count();
        println!("| {failure} | {calls} | {} | {revoked} | {refused_changes} |", changes.len());
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
        let ended = self.1.drain(..).all(|thread| thread.join().is_ok());
        assert!(ended || std::thread::panicking());
    }
}

impl Shared {
    fn status(&self, gateway: usize, line: &str, token: &str) -> Result<u16, String> {
        let request = Request::new(self.targets.gateways[gateway], line).bearer(token);
        request.try_send().map(|reply| reply.status()).map_err(|error| error.to_string())
    }

    fn call(&self, gateway: usize) {
        let is_up = self.is_up[gateway].read().unwrap();
        if *is_up {
            let (status, mut tally) =
                (self.status(gateway, "GET /echo/1", &self.targets.token), self.tally.lock().unwrap());
            tally.calls += 1;
            tally.broken.extend((status != Ok(200)).then(|| format!("a call to g{gateway} got {status:?}")));
        }
    }

    fn lacks(&self, gateway: usize, (api, revoked): &(String, Option<String>)) -> Option<String> {
        let served = self.status(gateway, &format!("GET /{api}/1"), "");
        let admitted = revoked.as_ref().map_or(Ok(401), |token| self.status(gateway, "GET /echo/1", token));
        ((&served, &admitted) != (&Ok(200), &Ok(401)))
            .then(|| format!("g{gateway} confirmed {api}: {served:?}, {admitted:?}"))
    }

    fn revoke(&self, turn: usize) -> Option<String> {
        let (Targets { keys, secret, .. }, count) = (&self.targets, self.targets.keys.len());
        let post = |node: usize, endpoint: &str, form: &str| {
            let request = Request::new(keys[node % count], &format!("POST /oauth2/{endpoint}")).form(form);
            request
                .basic(text(secret, "client_id"), text(secret, "client_secret"))
                .try_send()
                .ok()
                .filter(|it| it.status() == 200)
        };
        let token = text(&post(turn, "token", "grant_type=client_credentials")?.json(), "access_token").to_owned();
        post(turn + 1, "revoke", &format!("token={token}")).map(|_| token)
    }

    /// A revocation and then a new API. A gateway that the reply does not name has confirmed both.
    fn write(&self, control: usize) {
        let (Targets { controls, admin, backend, .. }, turn) = (&self.targets, self.made.fetch_add(1, SeqCst));
        let (revoked, name) = (self.revoke(turn), format!("a{turn}"));
        let api = json!({
            "kind": "Api", "name": name, "version": "1", "context": format!("/{name}"), "state": "published",
            "auth": ["none"], "backend": {"url": backend},
        });
        let request =
            Request::new(controls[control], "POST /api/v1/apply").bearer(admin).json(json!({"manifests": [api]}));
        let Some(reply) = request.try_send().ok().filter(|reply| reply.status() == 200) else {
            return self.tally.lock().unwrap().refused_changes += 1;
        };
        let (named, change) =
            ([reply.all("drawgate-unconfirmed"), reply.all("drawgate-lost-nodes")].concat().concat(), (name, revoked));
        for (gateway, is_up) in self.is_up.iter().enumerate() {
            let is_up = is_up.read().unwrap();
            if *is_up && !named.contains(&format!("g{gateway}/")) && !named.contains("other processes") {
                let lack = self.lacks(gateway, &change);
                self.tally.lock().unwrap().broken.extend(lack);
            }
        }
        self.tally.lock().unwrap().changes.push(change);
    }
}
