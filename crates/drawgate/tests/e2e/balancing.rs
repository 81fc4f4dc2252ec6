//! Several targets: shares, failover, health and retries.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

const DEAD: &str = "'http://127.0.0.1:1'";

fn balanced(targets: &str, more: &str) -> String {
    api_at("a", &format!("{{targets: [{targets}], {more}}}"), "auth: none")
}

fn calls(server: &Server, line: &str, count: usize) -> Vec<u16> {
    let (mut connection, request) = (server.connect(), server.call(line).body(""));
    (0..count).map(|_| connection.send(&request).status()).collect()
}

/// Answers 200 while the gate is open, and 503 while it is not.
fn moody(gate: &Gate) -> Backend {
    let gate = gate.clone();
    Backend::answering(move |_, to| {
        to.write(if gate.is_open() { ok("", "") } else { ok("", "").replace("200", "503") })
    })
}

fn count(backend: &Backend, path: &str) -> usize {
    backend.seen().iter().filter(|request| request.target() == path).count()
}

#[test]
fn round_robin_follows_the_weights_and_a_backup_waits_its_turn() {
    let [a, b, spare] = [(); 3].map(|()| Backend::echo());
    let server = Server::with(&balanced(
        &format!(
            "{{url: '{}', weight: 300}}, {{url: '{}', weight: 100}}, {{url: '{}', backup: true}}",
            a.url, b.url, spare.url
        ),
        "",
    ));
    calls(&server, "GET /a/1", 40);
    assert_eq!([a.calls(), b.calls(), spare.calls()], [30, 10, 0]);
    drop((a, b));
    eventually("the backup takes over", || server.call("GET /a/1").verdict() == "200");
    assert_eq!((calls(&server, "POST /a/1", 10), spare.calls()), (vec![200; 10], 11));
}

#[test]
fn least_requests_avoids_a_target_that_is_busy() {
    let gate = Gate::default();
    let (slow, quick) = (gate.backend(""), Backend::echo());
    let server = Server::with(&balanced(&format!("'{}', '{}'", slow.url, quick.url), "balance: least-requests"));
    let mut held = server.call("GET /a/1").start();
    eventually("the first call arrives", || slow.calls() == 1);
    assert_eq!((calls(&server, "GET /a/1", 20), slow.calls()), (vec![200; 20], 1));
    gate.set(true);
    assert_eq!(held.read().unwrap().status(), 200);
}

#[test]
fn any_request_moves_on_from_a_target_that_cannot_be_reached() {
    let (first, second) = (Backend::echo(), Backend::echo());
    let server =
        Server::with(&balanced(&format!("{DEAD}, '{}', '{}'", first.url, second.url), "balance: failover, retries: 0"));
    assert_eq!(server.call("POST /a/1").body("whole").send().text(), "whole");
    assert_eq!((calls(&server, "POST /a/1", 30), second.calls()), (vec![200; 30], 0));
    eventually("status names the target", || server.run("status").ok().contains("takes http://127.0.0.1:1 to be down"));
    server.apply(&balanced(&format!("{DEAD}, 'http://127.0.0.1:2'"), "")).ok();
    assert_eq!(server.call("GET /a/1").verdict(), "502 backend-unreachable");
}

#[test]
fn failed_calls_take_a_target_out_for_a_while() {
    let gate = Gate::default();
    let (sick, well) = (moody(&gate), Backend::echo());
    let targets = format!("'{}', '{}'", sick.url, well.url);
    let server = Server::with(&balanced(&targets, "health: {failures: 2, eject_for: 4s}"));
    assert_eq!(calls(&server, "GET /a/1", 8), [503, 200, 503, 200, 200, 200, 200, 200]);
    gate.set(true);
    eventually("it is tried again", || calls(&server, "GET /a/1", 1) == [200] && sick.calls() > 2);
}

#[test]
fn a_caller_that_claims_grpc_cannot_take_targets_out() {
    if !has("nghttp", "nghttp2-client") {
        return;
    }
    let refusing = |_: &Message, _: &mut Connection| Err(ErrorKind::InvalidData.into());
    let (main, spare) = (
        Backend::answering(
            move |it, to| if it.line.starts_with("PRI") { refusing(it, to) } else { to.write(ok("", "main")) },
        ),
        Backend::echo(),
    );
    let server = Server::with(&balanced(
        &format!("'{}', {{url: '{}', backup: true}}", main.url, spare.url),
        "retries: 0, timeout: 1s",
    ));
    let url = format!("http://127.0.0.1:{}/a/1", server.port("gateway.http"));
    for _ in 0..4 {
        assert_has(
            &Ran::of(server.setup.program("nghttp").args(["-v", "-H", "content-type: application/grpc", &url]), b"")
                .ok(),
            &["grpc-status"],
        );
    }
    assert_eq!(server.call("GET /a/1").send().text(), "main");
}

#[test]
fn probes_decide_and_a_redeploy_keeps_what_they_found() {
    let (gate, health) = (Gate::default(), |interval: &str| {
        format!("health: {{path: /up, interval: {interval}, failures: 2, eject_for: 0}}")
    });
    let (a, b, c) = (moody(&gate), Backend::echo(), Backend::echo());
    let server = Server::with(&balanced(&format!("'{}', '{}'", a.url, b.url), &health("100ms")));
    eventually("A is found to be down", || server.run("status").ok().contains("its probes fail"));
    assert_eq!((calls(&server, "GET /a/1/x", 10), count(&a, "/x")), (vec![200; 10], 0));

    // No probe of A is due under the new interval, so only its old state can keep it out.
    server.apply(&balanced(&format!("'{}', '{}'", a.url, c.url), &health("1h"))).ok();
    assert_eq!((calls(&server, "GET /a/1/x", 10), count(&a, "/x")), (vec![200; 10], 0));
    server.apply(&balanced(&format!("'{}', '{}'", a.url, c.url), &health("100ms"))).ok();
    let (of_b, of_c) = (count(&b, "/up"), count(&c, "/up"));
    gate.set(true);
    eventually("A is back", || {
        calls(&server, "GET /a/1/x", 1) == [200] && count(&a, "/x") > 0 && count(&c, "/up") > of_c + 3
    });
    assert_eq!(count(&b, "/up"), of_b);
}

#[test]
fn only_what_is_safe_is_sent_twice() {
    let seen = AtomicUsize::new(0);
    let backend = Backend::answering(move |request, to| match request.target() {
        "/fine" => to.write(ok("", "")),
        "/once" if seen.fetch_add(1, Ordering::SeqCst) > 0 => to.write(ok("", "")),
        "/silent" => Ok(()),
        _ => Err(ErrorKind::ConnectionAborted.into()),
    });
    let server = Setup::new().set("gateway.workers=1").start();
    server.apply(&open_api("a", &backend, "retries: 3, timeout: 1s")).ok();
    assert_eq!(server.call("GET /a/1/once").verdict(), "200");
    // On a fresh connection and on a pooled one alike.
    for (method, path, body) in [
        ("POST", "/post", "pay"),
        ("POST", "/empty", ""),
        ("PUT", "/streamed", &*"x".repeat(40_000)),
        ("PATCH", "/patch", "x"),
    ] {
        for round in [1, 2] {
            assert_eq!(server.call(&format!("{method} /a/1{path}")).body(body).verdict(), "502 backend-invalid");
            assert_eq!(count(&backend, path), round);
            if round == 1 {
                server.call("GET /a/1/fine").send();
            }
        }
    }
    assert_eq!(
        (server.call("GET /a/1/silent").verdict().as_str(), count(&backend, "/silent")),
        ("504 backend-timeout", 1)
    );
}

#[test]
fn retries_stay_within_their_budget() {
    let backend = moody(&Gate::default());
    let server =
        Server::with(&(open_api("a", &backend, "retries: 5, retry_on: [503]") + &open_api("plain", &backend, "")));
    assert_eq!((calls(&server, "GET /plain/1/plain", 3), count(&backend, "/plain")), (vec![503; 3], 3));
    assert_eq!((calls(&server, "GET /a/1/first", 1), count(&backend, "/first")), (vec![503], 6));
    calls(&server, "GET /a/1/many", 200);
    assert!((230..=250).contains(&count(&backend, "/many")), "{}", count(&backend, "/many"));
}

#[test]
fn a_backend_that_never_finishes_its_handshake_times_out() {
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server::with(&api_at(
        "a",
        &format!("{{url: 'https://{}', connect_timeout: 200ms, timeout: 1h}}", mute.local_addr().unwrap()),
        "auth: none",
    ));
    assert_eq!(server.call("GET /a/1").verdict(), "504 backend-timeout");
}
