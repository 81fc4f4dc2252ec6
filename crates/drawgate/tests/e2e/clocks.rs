//! Clocks that are set back and ahead while Drawgate runs.

use std::time::Duration;

use crate::edges::{desk, publish};
use crate::support::*;

/// Has libfaketime shift the process's clock by what `set_clock` says.
pub fn with_a_settable_clock(setup: Setup) -> Option<Setup> {
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    if !std::path::Path::new(&library).exists() {
        drawgate_testbed::skip("the tests of clocks", "sudo apt-get install libfaketime");
        return None;
    }
    set_clock(&setup, "+0");
    let file = setup.path("clock").display().to_string();
    let setup = setup.variable("LD_PRELOAD", &library).variable("FAKETIME_TIMESTAMP_FILE", &file);
    Some(setup.variable("FAKETIME_NO_CACHE", "1").variable("FAKETIME_DONT_FAKE_MONOTONIC", "1"))
}

pub fn set_clock(setup: &Setup, shift: &str) {
    setup.write("clock.new", shift);
    std::fs::rename(setup.path("clock.new"), setup.path("clock")).unwrap();
}

#[test]
fn a_limit_opens_again_after_the_clock_is_set_back() {
    let backend = Backend::echo();
    // With a cluster secret, even a short window is counted in the ledger.
    for setup in [Setup::embedded(), Setup::embedded().set(&format!("cluster.secret={CLUSTER_SECRET}"))] {
        let Some(setup) = with_a_settable_clock(setup) else { return };
        let limits = [("window", "requests: 2, per: 3s"), ("rate", "burst: {requests: 2, per: 3s}")];
        let server = setup.serving(
            &limits.map(|(name, limit)| api(name, &backend, &format!("auth: none, limits: [{{{limit}}}]"))).concat(),
        );
        let each_comes_to = |status: u16| {
            for (name, _) in limits {
                eventually(&format!("{name} answers {status}"), || {
                    server.call(&format!("GET /{name}/1")).send().status() == status
                });
            }
        };
        each_comes_to(429);
        set_clock(&server.setup, "-1h");
        [429, 200, 429, 200].into_iter().for_each(each_comes_to);
    }
}

#[test]
fn setting_the_clock_back_does_not_keep_a_lost_gateway_fresh() {
    let (desk, backend) = (desk().start(), Backend::echo());
    publish(&desk, &backend);
    let Some(edge) = with_a_settable_clock(gateway("edge", &[desk.url()]).set("cluster.max_stale=3s")) else { return };
    let (token, edge) = (desk.token("shop"), edge.start_without_signing_in());
    desk.kill();
    eventually("the link is gone", || edge.log().contains("no link to a control node"));
    set_clock(&edge.setup, "-1h");
    eventually("it is stale", || edge.verdict(&token) == "503 dependency-unavailable");
}

#[test]
fn a_clock_that_runs_ahead_for_a_while_purges_no_revocation() {
    let Some(setup) = with_a_settable_clock(Setup::embedded().set("database.purge_interval=1s")) else { return };
    let (server, secret) = shop_with_users(setup, &Backend::echo());
    let token = server.token_for(&secret, "");
    assert_eq!(server.oauth("revoke", &secret, &format!("token={token}")).verdict(), "200");
    set_clock(&server.setup, "+3h");
    std::thread::sleep(Duration::from_secs(3));
    set_clock(&server.setup, "+0");
    assert_eq!(server.verdict(&token), REFUSED);
}

#[test]
fn a_clock_that_is_ahead_from_the_start_purges_no_revocation() {
    let Some(setup) = with_a_settable_clock(Setup::embedded().set("database.purge_interval=1s")) else { return };
    let (server, secret) = shop_with_users(setup.on_lasting_ports(), &Backend::echo());
    let token = server.token_for(&secret, "");
    assert_eq!(server.oauth("revoke", &secret, &format!("token={token}")).verdict(), "200");
    let setup = server.stop();
    set_clock(&setup, "+3h");
    let server = setup.start_without_signing_in();
    std::thread::sleep(Duration::from_secs(3));
    set_clock(&server.setup, "+0");
    assert_eq!(server.verdict(&token), REFUSED);
}

#[test]
fn a_token_that_is_revoked_while_the_clock_is_ahead_stays_revoked() {
    let Some(setup) = with_a_settable_clock(Setup::embedded()) else { return };
    let backend = Backend::echo();
    let (server, secret) = shop_with_users(setup, &backend);
    let [kept, revoked] = [(); 2].map(|()| server.token_for(&secret, ""));
    set_clock(&server.setup, "+3h");
    assert_eq!(server.oauth("revoke", &secret, &format!("token={revoked}")).verdict(), "200");
    set_clock(&server.setup, "+0");
    assert_eq!([server.verdict(&kept), server.verdict(&revoked)], ["200", REFUSED]);
}

#[test]
fn a_clock_that_is_stepped_does_not_hide_a_lost_gateway() {
    let Some(desk) = with_a_settable_clock(desk()) else { return };
    let desk = desk.start();
    // Its earlier run, which stopped cleanly, must not be taken for its successor.
    let edge = gateway("edge", &[desk.url()]).start_without_signing_in().stop().start_without_signing_in();
    set_clock(&desk.setup, "-1h");
    edge.kill();
    let names_it = |scope: &str| {
        let reply = desk.rest("POST /apply").json(serde_json::json!({"manifests": [{"kind": "Scope", "name": scope}]}));
        reply.send().all("drawgate-lost-nodes") == ["edge/gateway"]
    };
    assert!(names_it("before"));
    set_clock(&desk.setup, "+3h");
    assert!(names_it("after"));
}
