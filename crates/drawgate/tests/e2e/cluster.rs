//! Several processes on one database.

use drawgate_testbed::{DatabaseServer, Engine};
use drawgate_tokens::SealingKey;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

/// Each with its name and its roles.
pub fn cluster<const N: usize>(database: &DatabaseServer, members: [(&str, &str); N]) -> [Server; N] {
    let key = SealingKey::generate().unwrap();
    members.map(|(name, roles)| {
        let setup = Setup::new().argument("--roles").argument(roles).set(&format!("server.name={name}"));
        let setup = setup.set(&format!("database.url={}", database.url)).set("control.url=http://drawgate.example");
        setup.set(&format!("database.master_key={}", key.expose())).set("gateway.url=http://gateway.example").start()
    })
}

fn names(status: &Value) -> Vec<&str> {
    let mut all: Vec<_> = status["nodes"].as_array().unwrap().iter().map(|node| text(node, "name")).collect();
    all.sort_unstable();
    all
}

fn work_as_one(engine: Engine) {
    let Some(database) = DatabaseServer::start(engine).unwrap() else { return };
    let [desk, a, b] =
        cluster(&database, [("desk", "control"), ("a", "control,gateway,keys"), ("b", "control,gateway")]);
    let all = ["a/control", "a/gateway", "a/keys", "b/control", "b/gateway", "desk/control"];
    assert_eq!([names(&desk.json("status")), names(&b.json("status"))], [all; 2]);

    // Nothing here waits: what has been acknowledged holds everywhere.
    let backend = Backend::echo();
    desk.apply(&[api("echo", &backend, ""), application("shop", &["echo"])].concat()).ok();
    let secret = desk.secret("shop");
    for _ in 0..10 {
        let token = a.token_for(&secret, "");
        assert_eq!([a.verdict(&token), b.verdict(&token)], ["200"; 2]);
        assert_eq!(a.oauth("revoke", &secret, &format!("token={token}")).verdict(), "200");
        assert_eq!([b.verdict(&token), a.verdict(&token)], [REFUSED; 2]);
    }
    std::thread::scope(|threads| {
        for (writer, reader, prefix) in [(&desk, &a, "d"), (&a, &b, "a"), (&b, &a, "b")] {
            let backend = &backend;
            threads.spawn(move || {
                for name in (0..5).map(|number| format!("{prefix}{number}")) {
                    writer.apply(&open_api(&name, backend, "")).ok();
                    assert_eq!(reader.call(&format!("GET /{name}/1")).verdict(), "200");
                }
            });
        }
    });
    eventually("statistics merge", || desk.json("stats")["totals"]["calls"] == 55);

    // A process with no gateway and no key manager has others do its errands.
    let token = desk.json("app test-token shop")["access_token"].take();
    let request = json!({"method": "GET", "url": "/echo/1", "headers": [{"name": "Authorization", "value": format!("Bearer {}", token.as_str().unwrap())}]});
    assert_eq!(desk.rest("POST /explain").json(request).send().json()["outcome"]["result"], "forwarded");
    assert_eq!(desk.json("api try d0 1 GET /")["status"], 200);
    let id = b.call("GET /nowhere").send().json()["request_id"].take();
    assert_eq!(desk.json(&format!("failures {}", id.as_str().unwrap()))[0]["node"], "b/gateway");
    assert_eq!(desk.json("log-level debug --node b")["changed"], json!(["b/control", "b/gateway"]));
    eventually("no errand is left", || run_sql(&database.url, "SELECT COUNT(*) FROM cluster_errands") == Some(0));

    b.stop();
    assert_eq!(names(&desk.json("status")), ["a/control", "a/gateway", "a/keys", "desk/control"]);
}

#[test]
fn processes_on_postgresql_work_as_one() {
    work_as_one(Engine::Postgres);
}

#[test]
fn processes_on_mariadb_work_as_one() {
    work_as_one(Engine::MariaDb);
}

#[test]
fn a_node_that_hangs_is_named_and_one_that_is_killed_is_given_up() {
    let Some(database) = DatabaseServer::start(Engine::Postgres).unwrap() else { return };
    let (backend, [a, b]) = (Backend::echo(), cluster(&database, [("a", "control,gateway"), ("b", "control,gateway")]));
    let signal = |signal| kill_process(Pid::from_child(&b.process.child), signal).unwrap();
    signal(Signal::STOP);
    let ran = a.apply_with("--wait 200ms", &open_api("one", &backend, ""));
    signal(Signal::CONT);
    assert!(ran.status == 4 && ran.err.ends_with("confirmed it: b/gateway\n"), "{ran:?}");
    eventually("it catches up", || b.call("GET /one/1").verdict() == "200");

    let setup = b.kill();
    a.apply(&open_api("two", &backend, "")).ok();
    assert_eq!(names(&a.json("status")), ["a/control", "a/gateway"]);
    assert_eq!(setup.start().call("GET /two/1").verdict(), "200");
}
