//! CORS, also on the gateway's own errors.

use crate::support::*;

const APP: &str = "https://app.test";

#[test]
fn the_gateways_policy_replaces_the_backends() {
    let backend = Backend::answering(|_, to| {
        to.write(ok("Access-Control-Allow-Origin: *\r\nAccess-Control-Allow-Credentials: true\r\nVary: Accept\r\n", ""))
    });
    let cors = "auth: none, cors: {origins: ['HTTPS://App.test:443/', 'https://*.shop.test'], expose: [X-Total]}";
    let server = Server::with(&(api("a", &backend, cors) + &open_api("untouched", &backend, "")));
    for (origin, allowed) in [
        (APP, true),
        ("https://a.b.shop.test", true),
        ("https://shop.test", false),
        ("https://evilshop.test", false),
        ("http://app.test", false),
        ("https://app.test.evil.test", false),
        ("null", false),
    ] {
        let reply = server.call("GET /a/1").header("Origin", origin).send();
        assert_eq!(reply.header("access-control-allow-origin"), allowed.then_some(origin));
        assert_eq!(
            reply
                .header("access-control-expose-headers")
                .is_some_and(|names| ["X-Total", "Sunset"].iter().all(|name| names.contains(name))),
            allowed
        );
        assert_eq!(
            (reply.all("vary"), reply.header("access-control-allow-credentials")),
            (vec!["Accept", "Origin"], None)
        );
    }
    assert_eq!(
        server.call("GET /untouched/1").header("Origin", APP).send().header("access-control-allow-origin"),
        Some("*")
    );
    server
        .apply(&api("a", &backend, "cors: {origins: '*', credentials: true}"))
        .fails_with(&["cors.credentials", "any site"]);
}

#[test]
fn a_preflight_needs_no_key_and_refusals_can_be_read_by_the_page() {
    let more = format!(
        "auth: api-key, plans: [One], operations: [{{method: PUT, path: /x}}], cors: {{origins: ['{APP}'], methods: [put], credentials: true}}"
    );
    let plan = "{kind: Plan, name: One, limits: [{requests: 1, per: 12mo}]}\n".to_owned();
    let server = Server::with(
        &[
            plan,
            api_at("a", "{url: 'http://127.0.0.1:1'}", &more),
            api_at("plain", "{url: 'http://127.0.0.1:1'}", ""),
            application("shop", &["a"]),
        ]
        .concat(),
    );
    let preflight = |path: &str, origin: &str, method: &str| {
        let request = server
            .call(&format!("OPTIONS {path}"))
            .header("Origin", origin)
            .header("Access-Control-Request-Method", method);
        request.header("Access-Control-Request-Headers", "apikey").send()
    };
    let reply = preflight("/a/1/x", APP, "PUT");
    let allowed = ["origin", "methods", "headers", "credentials"]
        .map(|what| reply.header(&format!("access-control-allow-{what}")).unwrap());
    assert_eq!((reply.status(), allowed), (204, [APP, "PUT", "apikey", "true"]));
    assert_eq!(
        [preflight("/a/1/x", "https://other.test", "PUT").verdict(), preflight("/a/1/x", APP, "DELETE").verdict()],
        ["403 denied"; 2]
    );
    assert_eq!(preflight("/plain/1", APP, "PUT").verdict(), "401 missing-credentials");

    let (key, expired) = (server.key("shop"), server.key("shop --expires-in 1ms"));
    for (line, key, status) in [
        ("PUT /a/1/x", &expired, 401),
        ("PUT /a/1/x", &key, 502),
        ("PUT /a/1/x", &key, 429),
        ("PUT /a/1/y", &key, 404),
        ("GET /a/1/x", &key, 405),
        ("PUT /a/1/..", &key, 400),
    ] {
        let reply = server.call(line).header("Origin", APP).header("ApiKey", key).send();
        assert_eq!(
            (reply.status(), reply.header("access-control-allow-origin"), reply.header("vary")),
            (status, Some(APP), Some("Origin"))
        );
    }
}
