//! What survives `kill -9`, and what a database's own state rules out.

use std::time::Duration;

use serde_json::json;
use sqlx::Connection as _;

use crate::support::*;

#[test]
fn every_acknowledged_change_is_there_and_whole_after_a_kill() {
    let (mut server, mut acknowledged) = (Server::start(), Vec::new());
    for round in 0..8 {
        // On a shared database, the process that was killed would be waited for.
        let apply = server.rest("POST /apply?wait=1ms");
        let writers = [0, 1, 2].map(|writer| {
            let apply = apply.clone();
            std::thread::spawn(move || {
                let save = |name: &String| {
                    let manifests = json!([{"kind": "Plan", "name": name}, {"kind": "Scope", "name": name}]);
                    apply
                        .clone()
                        .json(json!({"manifests": manifests}))
                        .try_send()
                        .inspect(|reply| assert_eq!(reply.status(), 200))
                        .is_ok()
                };
                (0..10_000).map(|number| format!("r{round}w{writer}n{number}")).take_while(save).collect::<Vec<_>>()
            })
        });
        std::thread::sleep(Duration::from_millis(60 + 37 * round));
        let setup = server.kill();
        acknowledged.extend(writers.into_iter().flat_map(|writer| writer.join().unwrap()));
        server = setup.start();
    }
    let names = |kind: &str| {
        server
            .json(&format!("list {kind}"))
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let (plans, scopes) = (names("plans"), names("scopes"));
    assert!(!acknowledged.is_empty() && acknowledged.iter().all(|name| scopes.contains(name)));
    assert_eq!(plans[4..], scopes);
    assert_eq!(server.json("audit")[0]["number"], 7 + 2 * scopes.len());
}

#[test]
fn a_first_start_that_is_killed_is_finished_by_the_next() {
    for pause in [2, 10, 25, 50, 90] {
        let setup = Setup::new();
        let mut first = setup.spawn();
        std::thread::sleep(Duration::from_millis(pause));
        first.kill();
        assert_eq!(setup.start().json("list plans").as_array().unwrap().len(), 4);
    }
}

#[test]
fn a_new_epoch_ends_the_tokens_of_the_old_one() {
    let backend = Backend::echo();
    let server = Server::with(&(api("echo", &backend, "") + &application("shop", &["echo"])));
    let call = server.call("GET /echo/1").bearer(&server.token("shop"));
    assert_eq!(call.verdict(), "200");
    server.setup.sql("UPDATE log_head SET epoch = '00000000-0000-7000-8000-000000000001'");
    eventually("the gateway takes a new snapshot", || call.verdict() == "401 invalid-credentials");
    eventually("new tokens work", || server.call("GET /echo/1").bearer(&server.token("shop")).verdict() == "200");
}

#[test]
fn a_change_that_a_node_cannot_take_is_reported_as_unconfirmed() {
    let server = Setup::new().set("server.name=one").start();
    // A damaged entry in the log keeps the nodes from following it.
    server.setup.sql("UPDATE log_head SET last_change = last_change + 1; INSERT INTO change_log SELECT last_change, 'damaged' FROM log_head",
    );
    let ran = server.apply_with("--wait 200ms", "{kind: Plan, name: Saved}");
    assert_eq!(ran.status, 4);
    assert_has(&ran.err, &["saved", "one/gateway", "one/keys"]);
    assert_has(&server.run("list plans").ok(), &["Saved"]);
}

#[test]
fn a_database_of_a_later_release_opens_only_if_that_release_allows_it() {
    let server = Setup::embedded().start();
    assert_has(&server.run("migrate --check").ok(), &["up to date"]);
    let setup = server.stop();
    setup.sql("INSERT INTO schema_migrations VALUES (900, 1, 'only adds', 0)");
    let setup = setup.start().stop();
    setup.sql("INSERT INTO schema_migrations VALUES (901, 901, 'reshapes', 0)");
    let before = std::fs::read(setup.path("drawgate-data/drawgate.db")).unwrap();
    setup.refused().fails_with(&["drawgate.db", "schema version 901", "upgrade Drawgate"]);
    assert!(std::fs::read(setup.path("drawgate-data/drawgate.db")).unwrap() == before);
}

#[test]
fn a_clean_stop_waits_until_the_last_reports_are_stored() {
    let backend = Backend::echo();
    let limits = "auth: [api-key], limits: [{name: fair, requests: 1, per: 12mo, soft: true}]";
    let mut server = Setup::embedded().serving(&(api("echo", &backend, limits) + &application("shop", &["echo"])));
    let (secret, call) = (server.secret("shop"), server.call("GET /echo/1").header("ApiKey", &server.key("shop")));
    assert_eq!([call.verdict(), call.verdict()], ["200"; 2]);

    let (runtime, file) = (tokio::runtime::Runtime::new().unwrap(), server.setup.path("drawgate-data/drawgate.db"));
    let mut writer = runtime.block_on(sqlx::SqliteConnection::connect(file.to_str().unwrap())).unwrap();
    let busy = runtime.block_on(writer.begin_with("BEGIN IMMEDIATE")).unwrap();
    assert_eq!(call.verdict(), "200");
    server.token_for(&secret, "");
    server.process.terminate();
    eventually("it is stopping", || server.log().contains("draining"));
    runtime.block_on(busy.rollback()).unwrap();
    assert!(server.process.wait(Duration::from_secs(60)).unwrap().success());

    let server = server.setup.start();
    assert_eq!(server.json("api excess echo 1")[0]["calls"], 2);
    for kind in ["api-key", "secret"] {
        assert!(server.json(&format!("app {kind} list shop"))[0]["last_used_at"].is_string(), "{kind}");
    }
}
