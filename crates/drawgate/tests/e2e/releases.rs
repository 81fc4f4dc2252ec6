//! Drafts, revisions, environments and the lifecycle.

use serde_json::json;

use crate::support::*;

fn serving(backend: &Backend, path: &str, more: &str) -> String {
    api_at("echo", &format!("{{url: '{}/{path}'}}", backend.url), &format!("auth: none, {more}"))
}

#[track_caller]
fn served(server: &Server, backend: &Backend) -> String {
    assert_eq!(server.call("GET /echo/1").verdict(), "200");
    backend.last().target()[1..].to_owned()
}

#[test]
fn a_draft_is_served_only_once_deployed_and_can_be_rolled_back() {
    let backend = Backend::echo();
    let server = Server::with(&serving(&backend, "one", ""));
    let route = server.route("apis", "echo");
    let mut draft = server.rest(&format!("GET {route}")).send().json();
    draft["backend"]["url"] = json!(format!("{}/two", backend.url));
    assert_eq!(server.rest(&format!("PUT {route}")).json(draft).verdict(), "200");
    let assert_serves = |expected: &str| {
        assert_has(&server.apply(&server.run("export").ok()).ok(), &["No changes"]);
        assert_eq!(served(&server, &backend), expected);
    };
    assert_serves("one");
    server.run("api deploy echo 1").ok();
    assert_serves("two");

    server.apply(&serving(&backend, "three", "")).ok();
    assert_has(&server.run("api rollback echo 1").ok(), &["default: revision 2"]);
    server.apply(&serving(&backend, "three", "")).fails_with(&["deployed.default is now \"revision 2\""]);
    assert_serves("two");
    server.run("api rollback echo 1 --revision 1").ok();
    server.run("api rollback echo 1").fails_with(&["no such revision"]);
    assert_serves("one");
    let revisions = server.json("api revisions echo 1");
    assert_eq!((&revisions[0]["revision"], &revisions[2]["deployed_in"]), (&json!(3), &json!(["default"])));
    server.run("api undeploy echo 1").ok();
    assert_eq!(server.call("GET /echo/1").verdict(), "404 no-such-api");
}

#[test]
fn a_gateway_serves_its_own_environment_with_that_environments_backend() {
    let backend = Backend::echo();
    let server = Setup::new().set("gateway.environment=production").start();
    let environments = format!(
        "environments: {{default: {{}}, production: {{backend: {{url: '{}/live'}}, deploy: false}}}}",
        backend.url
    );
    server
        .apply(&format!("{{kind: Environment, name: production}}\n{}", serving(&backend, "test", &environments)))
        .ok();
    assert_eq!(server.call("GET /echo/1").verdict(), "404 no-such-api");
    server.run("api promote echo 1 --to production").ok();
    assert_eq!(served(&server, &backend), "live");
    server.apply(&serving(&backend, "test", &environments.replace("live", "next"))).ok();
    assert_eq!(served(&server, &backend), "live");
    server.run("api promote echo 1 --to production").ok();
    assert_eq!(served(&server, &backend), "next");
    server.run("delete environment production").fails_with(&["still in use"]);
    server.apply(&serving(&backend, "test", "")).fails_with(&["deployed.production"]);
    server.apply_with("--force", &serving(&backend, "test", "")).ok();
    assert_eq!(server.call("GET /echo/1").verdict(), "404 no-such-api");
}

#[test]
fn a_credential_bound_to_one_environment_is_refused_in_another() {
    let backend = Backend::echo();
    let manifests = [
        "{kind: Environment, name: staging}\n".into(),
        api("echo", &backend, "auth: [oauth2, api-key]"),
        application("shop", &["echo"]),
    ];
    let server = Server::with(&manifests.concat());
    for (flags, verdict) in
        [("shop --environment staging", "401 invalid-credentials"), ("shop --environment staging,default", "200")]
    {
        assert_eq!(server.call("GET /echo/1").bearer(&server.token(flags)).verdict(), verdict);
        assert_eq!(server.call("GET /echo/1").header("ApiKey", &server.key(flags)).verdict(), verdict);
    }
}

#[test]
fn the_gateway_follows_the_lifecycle() {
    let backend = Backend::echo();
    let server =
        Server::with(&[api("echo", &backend, ""), application("shop", &["echo"]), application("late", &[])].concat());
    let call = server.call("GET /echo/1").bearer(&server.token("shop"));
    for (state, verdict) in
        [("blocked", "503 api-blocked"), ("retired", "404 no-such-api"), ("published", "200"), ("Deprecated", "200")]
    {
        server.run(&format!("api state echo 1 {state}")).ok();
        let reply = call.send();
        assert_eq!((reply.verdict().as_str(), reply.header("deprecation").is_some()), (verdict, state == "Deprecated"));
    }
    server.run("app subscribe late echo 1").fails_with(&["deprecated and takes no new subscriptions"]);
}

#[test]
fn the_default_version_moves_in_one_step() {
    let backend = Backend::echo();
    let versions = |default: u32| -> String {
        let version = |n: u32| {
            serving(&backend, &format!("v{n}"), &format!("default_version: {}", n == default))
                .replace("version: 1,", &format!("version: {n},"))
        };
        version(1) + &version(2)
    };
    let server = Server::start();
    for default in [2, 1, 2] {
        server.apply(&versions(default)).ok();
        server.call("GET /echo/x").send();
        assert_eq!(backend.last().target(), format!("/v{default}/x"));
    }
    server.apply(&versions(2).replace("false", "true")).fails_with(&["default_version: both 1 and 2 of echo have it"]);
}
