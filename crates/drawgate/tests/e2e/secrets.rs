//! A secret in a policy reaches the backend, and nobody else.

use crate::support::*;

#[test]
fn a_policys_value_from_the_environment_or_a_file_is_saved_as_a_secret() {
    let (backend, server) = (Backend::echo(), Setup::embedded().set("log.level=debug").start());
    server.setup.write("key.txt", "hush-file-${x}\n");
    let policies = "auth: none, policies: {request: [{set-header: {name: X-Partner, value: {env: KEY}}}, \
                    {choose: [{then: [{set-query: {name: k, value: {file: key.txt}}}]}]}, {sequence: signed}]}";
    let sequence = "{kind: Sequence, name: signed, policies: [{add-header: {name: X-Other, value: {env: KEY}}}]}\n";
    let manifests = [sequence, &api("p", &backend, policies)].concat();
    let apply = |key: &str| {
        Ran::of(server.command("apply -").env("DRAWGATE_TOKEN", &server.admin).env("KEY", key), manifests.as_bytes())
            .ok()
    };
    let earlier = "policies: {request: [{set-header: {name: X-Partner-Key, value: hush-earlier}}]}";
    server.apply(&api("q", &backend, earlier)).ok();
    let mut seen = server.apply(&api("q", &backend, &earlier.replace("hush-earlier", "{secret_value: hush-now}"))).ok();
    seen += &server.run("api compare q 1 --from 1 --to 2").ok();
    assert!(!seen.contains("hush"), "{seen}");
    seen += &apply("hush-variable");
    assert_has(&apply("hush-variable"), &["No changes"]);
    assert_eq!(server.call("GET /p/1").verdict(), "200");
    let sent = backend.last();
    assert_eq!([sent.header("x-partner"), sent.header("x-other")], [Some("hush-variable"); 2]);
    assert_eq!(sent.target(), "/?k=hush-file-%24%7Bx%7D");
    assert_eq!(server.call("TRACE /p/1").verdict(), "403 denied");

    seen += &apply("hush-next");
    assert_has(&server.apply(&server.run("export").ok()).ok(), &["No changes"]);
    for line in
        ["export", "audit --json", "api revisions p 1 --json", "explain GET /p/1 --json", "list sequence --json"]
    {
        seen += &server.run(line).ok();
    }
    let setup = server.stop();
    seen += &(setup.read("log")
        + &String::from_utf8_lossy(&std::fs::read(setup.path("drawgate-data/drawgate.db")).unwrap()));
    // The first revision of `q` is stored as it was written.
    assert!(!seen.replace("hush-earlier", "").contains("hush"));
}

#[test]
fn a_named_secret_in_a_policy_is_rotated_at_once() {
    let backend = Backend::echo();
    let policies = "auth: none, policies: {request: [{set-header: {name: X-Api-Key, value: {secret: partner}}}]}";
    let server = Server::with(&["{kind: Secret, name: partner, value: one}\n", &api("p", &backend, policies)].concat());
    server.apply("{kind: Secret, name: partner, value: two}").ok();
    assert_eq!((server.call("GET /p/1").verdict(), backend.last().header("x-api-key")), ("200".into(), Some("two")));
    server.run("delete secret partner").fails_with(&["APIs that use it"]);
}

#[test]
fn the_audit_trail_hides_credential_headers_and_a_webhooks_path() {
    let backend = Backend::echo();
    let policies = "policies: {request: [{set-header: {name: Authorization, value: Bearer hush}}, \
                    {set-query: {name: api_key, value: hush}}, {set-header: {name: X-Color, value: teal}}]}";
    let hook = format!(
        "---\n{{kind: Webhook, name: chat, url: '{}/hush?t=hush', secret: '{PASSWORD}{PASSWORD}'}}",
        backend.url
    );
    let server = Server::with(&(api("p", &backend, policies) + &hook));
    server.run("delete api p 1").ok();
    for line in ["audit --json", "audit --export csv", "audit --export jsonl"] {
        let trail = server.run(line).ok();
        assert_has(&trail, &["teal", &format!("{}/(hidden)", backend.url)]);
        assert!(!trail.contains("hush"), "{trail}");
    }
    assert_eq!(server.setup.sql("SELECT COUNT(*) FROM audit_trail WHERE changes LIKE '%hush%'"), Some(0));
}
