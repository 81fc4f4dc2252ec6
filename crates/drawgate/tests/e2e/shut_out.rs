//! Whoever has been locked, blocked, denied or revoked finds no way round it.

use serde_json::{Value, json};

use crate::backup::local;
use crate::support::*;

fn owned(name: &str, owner: &str, apis: &[&str]) -> String {
    application(name, apis).replace("subscriptions", &format!("owner: {owner}, subscriptions"))
}

fn with_sue(backend: &Backend, more: &str) -> Server {
    Server::with(&[&api("echo", backend, "auth: [oauth2, api-key]"), &user("sue", "subscriber"), more].concat())
}

fn key_verdict(server: &Server, key: &str) -> String {
    server.call("GET /echo/1").header("ApiKey", key).verdict()
}

#[test]
fn a_lock_stops_the_users_own_applications_and_not_their_teams() {
    let backend = Backend::echo();
    let team = "---\n{kind: Team, name: sales, members: [sue]}\n";
    let server =
        with_sue(&backend, &[team, &owned("own", "sue", &["echo"]), &owned("shared", "sales", &["echo"])].concat());
    let secret = server.secret("own");
    let (key, token, teams) = (server.key("own"), server.token_for(&secret, ""), server.key("shared"));
    let verdicts = |server: &Server| {
        let asked = server.oauth("token", &secret, "grant_type=client_credentials").verdict();
        [key_verdict(server, &key), server.verdict(&token), asked, key_verdict(server, &teams)]
    };
    assert_eq!(verdicts(&server), ["200"; 4]);
    server.run("user lock sue").ok();
    assert_eq!(verdicts(&server), [REFUSED, REFUSED, "401 invalid_client", "200"]);
    let server = server.stop().start();
    assert_eq!(verdicts(&server), [REFUSED, REFUSED, "401 invalid_client", "200"]);
    server.run("user unlock sue").ok();
    assert_eq!(verdicts(&server), ["200"; 4]);
}

#[test]
fn a_blocked_consumers_next_application_waits_for_approval() {
    let backend = Backend::echo();
    let second_version = api("echo", &backend, "").replace("version: 1", "version: 2");
    let server =
        with_sue(&backend, &[owned("first", "sue", &["echo"]), user("bob", "subscriber"), second_version].concat());
    let subscribe = |user: &str, name: &str, version: u32| {
        let token = server.sign_in(user);
        server.run_as(&token, "apply -", &application(name, &[])).ok();
        server.run_as(&token, &format!("app subscribe {name} echo {version} --json"), "").json()["status"].take()
    };
    server.run("api block echo 1 sue/first").ok();
    assert_eq!([subscribe("sue", "second", 1), subscribe("sue", "second", 2)], ["pending"; 2]);
    assert_eq!(key_verdict(&server, &server.key("sue/second")), "403 not-subscribed");
    assert_eq!(subscribe("bob", "his", 1), "active");
    server.run("delete application sue/first").ok();
    assert_eq!(subscribe("sue", "first", 1), "pending");

    let queue = server.json("approval list");
    let request = queue.as_array().unwrap().iter().find(|it| it["subject"] == "sue/first").unwrap();
    server.run(&format!("approval approve {}", text(request, "id"))).ok();
    assert_eq!(subscribe("sue", "third", 1), "active");
}

#[test]
fn a_deny_rule_holds_for_whatever_has_the_name_that_it_shows() {
    let backend = Backend::echo();
    let rule = "---\n{kind: DenyRule, name: no, application: sue/tmp, api: echo}\n";
    let server = with_sue(&backend, &[&owned("tmp", "sue", &["echo"]), rule].concat());
    assert_eq!(key_verdict(&server, &server.key("sue/tmp")), "403 denied");
    server.run("delete application sue/tmp").ok();
    server.apply(&api("echo", &backend, "auth: [api-key]").replace("version: 1", "version: 2")).ok();
    server.run_as(&server.sign_in("sue"), "apply -", &application("tmp", &["echo"])).ok();
    server.run("app subscribe sue/tmp echo 2").ok();
    let key = server.key("sue/tmp");
    for version in [1, 2] {
        assert_eq!(server.call(&format!("GET /echo/{version}")).header("ApiKey", &key).verdict(), "403 denied");
    }
    server.run("delete deny-rule no").ok();
    assert_eq!(key_verdict(&server, &key), "200");
}

#[test]
fn a_rule_by_address_guards_the_oauth_endpoints() {
    let backend = Backend::echo();
    let (server, secret) = shop_with_users(Setup::new().set("control.trusted_proxies=127.0.0.1"), &backend);
    server.apply("[{kind: DenyRule, name: all, addresses: [203.0.113.0/24]}, {kind: DenyRule, name: one, addresses: [192.0.2.0/24], api: echo}]").ok();
    let status = |line: &str, from: &str| {
        let request = server.control(line).basic(text(&secret, "client_id"), text(&secret, "client_secret"));
        request.header("X-Forwarded-For", from).form("grant_type=client_credentials&token=x").send().status()
    };
    for endpoint in ["token", "introspect", "revoke", "device_authorize", "userinfo"] {
        assert_eq!(status(&format!("POST /oauth2/{endpoint}"), "203.0.113.9"), 403, "{endpoint}");
    }
    assert_eq!(status("GET /oauth2/authorize", "203.0.113.9"), 403);
    assert_eq!([status("POST /oauth2/token", "192.0.2.1"), status("GET /oauth2/jwks", "203.0.113.9")], [200; 2]);
}

#[test]
fn a_restore_keeps_what_was_revoked_locked_blocked_and_denied_since_the_backup() {
    let backend = Backend::echo();
    let applications = ["revoked", "blocked", "denied", "kept"].map(|name| application(name, &["echo"])).concat();
    let server = with_sue(&backend, &(applications + &owned("locked", "sue", &["echo"])));
    let keys = ["revoked", "blocked", "denied", "locked", "kept"].map(|name| server.key(name));
    let secret = server.secret("revoked");
    local(&server.setup, "backup before.gz").ok();
    for kind in ["api-key", "secret"] {
        let listed = server.json(&format!("app {kind} list revoked"));
        server.run(&format!("app {kind} revoke revoked {}", text(&listed[0], "id"))).ok();
    }
    server.run("api block echo 1 blocked").ok();
    server.run("user lock sue").ok();
    server.apply("[{kind: DenyRule, name: no, application: denied}, {kind: Scope, name: later}]").ok();

    let mut setup = server.stop();
    // The second restore shows that the first one has not forgotten them either.
    for _ in 0..2 {
        assert_has(&local(&setup, "restore before.gz --force").ok(), &["revoked, locked or blocked since stays so"]);
        let server = setup.start();
        let verdicts = keys.each_ref().map(|key| key_verdict(&server, key));
        assert_eq!(verdicts, [REFUSED, "403 not-subscribed", "403 denied", REFUSED, "200"]);
        assert_eq!(server.oauth("token", &secret, "grant_type=client_credentials").status(), 401);
        assert_eq!(server.json("list scope"), json!([]));
        assert_eq!(server.json("audit --kind Backup")[0]["action"], "restore");
        setup = server.stop();
    }
}

#[test]
fn a_restore_keeps_the_blocks_and_rules_of_applications_that_were_deleted_since() {
    let backend = Backend::echo();
    let server = with_sue(&backend, &["blocked", "denied"].map(|name| owned(name, "sue", &["echo"])).concat());
    let keys = ["blocked", "denied"].map(|name| server.key(name));
    local(&server.setup, "backup before.gz").ok();
    server.run("api block echo 1 sue/blocked").ok();
    server.apply("{kind: DenyRule, name: no, application: sue/denied}").ok();
    ["blocked", "denied"].iter().for_each(|name| drop(server.run(&format!("delete application sue/{name}")).ok()));
    server.apply(&owned("denied", "sue", &[])).ok();
    let setup = server.stop();
    local(&setup, "restore before.gz --force").ok();
    let server = setup.start();
    assert_eq!(keys.map(|key| key_verdict(&server, &key)), ["403 not-subscribed", "403 denied"]);
}

#[test]
fn renaming_one_version_takes_none_out_of_a_deny_rule() {
    let backend = Backend::echo();
    let version =
        |name: &str, version: u32| open_api(name, &backend, "").replace("version: 1", &format!("version: {version}"));
    let server =
        Server::with(&[&version("a", 1), &version("a", 2), "---\n{kind: DenyRule, name: no, api: a}"].concat());
    let route = server.route("apis", "a");
    let mut draft = server.rest(&format!("GET {route}")).send().json();
    draft["name"] = "b".into();
    assert_eq!(server.rest(&format!("PUT {route}")).json(draft).verdict(), "200");
    server.apply(&[version("a", 3), version("b", 4), version("c", 1)].concat()).ok();
    let statuses = ["a/1", "a/2", "a/3", "b/4", "c/1"].map(|path| server.call(&format!("GET /{path}")).send().status());
    assert_eq!(statuses, [403, 403, 403, 403, 200]);
}

#[test]
fn a_manifest_does_not_bring_a_revoked_credential_back() {
    let secret = json!({"client_id": "old-client", "client_secret": "a-secret-from-another-server"});
    let manifest = json!({"kind": "Application", "name": "shop", "credentials": [secret]}).to_string();
    let server = Server::with(&manifest);
    let status = || server.oauth("token", &secret, "grant_type=client_credentials").status();
    assert_eq!(status(), 200);
    let listed: Value = server.json("app secret list shop");
    server.run(&format!("app secret revoke shop {}", text(&listed[0], "id"))).ok();
    server.apply_with("--force", &manifest).ok();
    assert_eq!(status(), 401);
    server.run("delete application shop").ok();
    server.apply(&manifest).ok();
    assert_eq!(status(), 401);
}
