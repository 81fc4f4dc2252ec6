//! A plan's request quota.

use crate::support::*;

/// A year, so that no test meets the end of a window.
pub fn metered(backend: &Backend, requests: u32) -> String {
    let plan = format!("{{kind: Plan, name: Trial, limits: [{{requests: {requests}, per: 12mo}}]}}\n");
    [
        plan,
        api("echo", backend, "plans: [Trial], auth: [oauth2, api-key]"),
        application("shop", &["echo"]),
        application("other", &["echo"]),
    ]
    .concat()
}

pub fn passed(server: &Server, token: &str, calls: usize) -> usize {
    let (mut connection, request) = (server.connect(), server.call("GET /echo/1").bearer(token));
    (0..calls)
        .map(|_| connection.send(&request).status())
        .inspect(|status| assert!([200, 429].contains(status)))
        .filter(|status| *status == 200)
        .count()
}

#[test]
fn exactly_the_quota_passes_across_workers() {
    let backend = Backend::echo();
    let server = Setup::new().set("gateway.workers=4").start();
    server.apply(&metered(&backend, 500)).ok();
    let token = server.token("shop");
    let total: usize = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| passed(&server, &token, 100))).map(|it| it.join().unwrap()).iter().sum()
    });
    assert_eq!((total, backend.calls()), (500, 500));

    let reply = server.call("GET /echo/1").header("ApiKey", &server.key("shop")).send();
    assert_eq!(reply.verdict(), "429 throttled");
    assert_eq!(
        reply.json()["limit"],
        serde_json::json!({"name": "plan-12mo", "level": "plan", "plan": "Trial", "requests": 500, "per": "12mo"})
    );
    assert!(reply.header("retry-after").unwrap().parse::<u32>().unwrap() > 0);
    assert_eq!(passed(&server, &server.token("other"), 3), 3);
}

#[test]
fn a_count_outlives_changes_restarts_and_crashes() {
    let backend = Backend::echo();
    let server = Server::with(&metered(&backend, 10));
    let token = server.token("shop");
    assert_eq!(passed(&server, &token, 4), 4);
    server.run("app unsubscribe shop echo 1").ok();
    server.run("app subscribe shop echo 1").ok();
    server.apply(&metered(&backend, 10).replace("auth:", "description: redeployed, auth:")).ok();
    assert_eq!(passed(&server, &token, 1), 1);
    let server = server.stop().start();
    assert_eq!(passed(&server, &token, 20), 5);
    server.apply(&metered(&backend, 60)).ok();
    assert_eq!(passed(&server, &token, 10), 10);
    // A crash forfeits the block that was leased, and no more.
    assert!((25..=40).contains(&passed(&server.kill().start(), &token, 100)));
}

#[test]
fn a_spent_quota_returns_with_the_next_window() {
    let backend = Backend::echo();
    let server = Server::with(&metered(&backend, 2).replace("12mo", "1s"));
    let call = server.call("GET /echo/1").bearer(&server.token("shop"));
    eventually("a call is refused", || call.send().header("retry-after") == Some("1"));
    eventually("a call passes again", || call.verdict() == "200");
}

#[test]
fn twelve_pass_on_three_processes_however_sixty_calls_are_spread() {
    let Some(database) = drawgate_testbed::DatabaseServer::start(drawgate_testbed::Engine::Postgres).unwrap() else {
        return;
    };
    let (backend, nodes) = (
        Backend::echo(),
        crate::cluster::cluster(&database, ["a", "b", "c"].map(|name| (name, "gateway,keys,control"))),
    );
    nodes[0].apply(&metered(&backend, 12)).ok();
    let [spread, bunched] = ["shop", "other"].map(|name| nodes[0].token(name));

    assert_eq!((0..60).map(|turn| passed(&nodes[turn % 3], &spread, 1)).sum::<usize>(), 12);
    assert_eq!(passed(&nodes[1], &bunched, 60), 12);
}

/// It counts by the seconds that the calls really took, so a slow machine changes nothing.
#[test]
fn of_nine_calls_a_second_four_pass_in_every_second() {
    let backend = Backend::echo();
    let server = Server::with(&metered(&backend, 4).replace("12mo", "1s"));
    let (token, mut calls) = (server.token("shop"), Vec::new());
    for _ in 0..90 {
        calls.push((now(), passed(&server, &token, 1), now()));
        std::thread::sleep(std::time::Duration::from_millis(111));
    }
    for second in calls[0].0..=now() {
        let count = |is_in: &dyn Fn(i64, i64) -> bool| {
            let within = calls.iter().filter(|(began, _, ended)| is_in(*began, *ended));
            within.fold((0, 0), |(offered, passed), call| (offered + 1, passed + call.1))
        };
        let (surely, perhaps) = (
            count(&|began, ended| [began, ended] == [second; 2]),
            count(&|began, ended| (began..=ended).contains(&second)),
        );
        assert!(surely.1 <= 4 && perhaps.1 >= surely.0.min(4), "{second}: {calls:?}");
    }
}

#[test]
fn sandbox_calls_have_a_quota_of_their_own() {
    let backend = Backend::echo();
    let sandbox = format!("sandbox_backend: {{url: '{}'}}, limits: [{{requests: 6, per: 12mo}}], plans", backend.url);
    let server = Server::with(&metered(&backend, 5).replace("plans", &sandbox));
    assert_eq!(passed(&server, &server.token("shop --sandbox"), 8), 5);
    assert_eq!(passed(&server, &server.token("shop"), 8), 5);
    assert_has(&server.run("app quotas shop").ok(), &["(sandbox)"]);
}
