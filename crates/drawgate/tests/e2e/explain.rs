//! Why a request does what it does, before the call and after it.

use serde_json::{Value, json};

use crate::support::*;

fn explain(server: &Server, token: &str, request: Value) -> Message {
    server.anonymous("POST /explain").bearer(token).json(request).send()
}

fn of(server: &Server, line: &str, headers: &[(&str, &str)]) -> Value {
    let (method, url) = line.split_once(' ').unwrap();
    let headers: Vec<_> = headers.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    explain(server, &server.admin, json!({"method": method, "url": url, "headers": headers})).json()
}

#[test]
fn every_phase_is_shown_and_nothing_is_spent_or_contacted() {
    let backend = Backend::echo();
    let plan = "{kind: Plan, name: Trial, limits: [{requests: 3, per: 12mo}], burst: {requests: 3, per: 1h}}\n";
    let more = format!(
        "plans: [Trial], auth: [api-key], operations: [{{method: GET, path: '/orders/{{id}}'}}], \
         backends: {{people: {{url: '{}'}}}}, policies: {{\
           request: [{{set-header: {{name: X-App, value: '${{app.name}}'}}}}, {{set-path: '/v2/${{params.id}}'}}, \
                     {{remove-header: X-App, when: 'params.id == \"0\"'}}, {{log: noted}}, {{call: {{backend: people, as: who}}}}], \
           response: [{{remove-header: Server}}]}}",
        backend.url
    );
    let target = format!("{{url: '{}/base', auth: {{header: {{name: X-Pass, value: sesame-open}}}}}}", backend.url);
    let server = Server::with(&[plan.into(), api_at("shop", &target, &more), application("app", &["shop"])].concat());
    let key = server.key("app");
    let ask = || of(&server, "GET /shop/1/orders/7?a=1", &[("ApiKey", &key)]);
    let left = |it: &Value| [0, 1].map(|index| it["limits"][index]["remaining"].clone());

    let [.., first] = [(); 5].map(|()| ask());
    assert_eq!([&first["api"]["revision"], &first["operation"]], [&json!(1), &json!("GET /orders/{id}")], "{first}");
    let credential = ["verdict", "kind", "application", "plan"].map(|it| text(&first["credential"], it));
    assert_eq!(credential, ["accepted", "api-key", "admin/app", "Trial"]);
    assert_eq!((left(&first), text(&first["outcome"], "result")), ([json!(3), json!(3)], "forwarded"));
    assert_eq!(first["backend"]["url"], format!("{}/base/v2/7?a=1", backend.url));
    let effects: Vec<_> = first["policies"].as_array().unwrap().iter().map(|it| text(it, "effect")).collect();
    let expected =
        ["x-app: app", "path /v2/7", "does not hold", "would log: noted", "to the backend people", "depends on"];
    assert!(effects.len() == 6 && effects.iter().zip(expected).all(|(it, part)| it.contains(part)), "{effects:?}");
    assert_has(&first["backend"]["headers"].to_string(), &[r#"{"name":"x-pass","value":"[hidden]"}"#]);
    assert_eq!(server.setup.ledgers(), 0);
    assert_eq!((backend.connections(), &server.json("stats")["totals"]["calls"]), (0, &json!(0)));
    assert!(server.json("app api-key list app")[0]["last_used_at"].is_null() && !server.log().contains("noted"));

    let call = || server.call("GET /shop/1/orders/7?a=1").header("ApiKey", &key).verdict();
    assert_eq!((call(), backend.last().target(), left(&ask())), ("200".into(), "/base/v2/7?a=1", [json!(2), json!(2)]));
    assert_eq!([call(), call(), call()], ["200", "200", "429 throttled"]);
    let said = server.run(&format!("explain GET /shop/1/orders/7 -H ApiKey:{key}")).ok();
    assert_has(&said, &["shop 1, revision 1", "0 left of 3 requests per 12mo", "refused 429 throttled"]);
    assert_eq!(server.json("failures").as_array().unwrap().len(), 1);
}

#[test]
fn the_verdict_is_that_of_the_real_call() {
    let backend = Backend::echo();
    let operations = "operations: [{method: GET, path: /a}, {method: GET, path: /b, scopes: [b]}, {method: GET, path: /c, auth: none}, \
        {method: GET, path: /d, auth: none, policies: {request: [{respond: {status: 418}}]}}], cache: {ttl: 1h}";
    let deny = "---\n{kind: DenyRule, name: far, addresses: [192.0.2.0/24]}\n";
    let server = Server::with(
        &[api("e", &backend, operations), application("in", &["e"]), application("out", &[]), deny.into()].concat(),
    );
    let [good, other] = ["in", "out"].map(|name| format!("Bearer {}", server.token(name)));
    for (line, credential, verdict) in [
        ("GET /e/1/a", "", json!("missing")),
        ("GET /e/1/a", "Bearer nonsense", json!("invalid")),
        ("GET /e/1/a", &other, json!("not-allowed")),
        ("GET /e/1/b", &good, json!("not-allowed")),
        ("GET /e/1/d", "", json!("not-needed")),
        ("PUT /e/1/a", &good, json!(null)),
        ("GET /e/1/../a", &good, json!(null)),
        ("GET /f", "", json!(null)),
    ] {
        let (it, real) = (
            of(&server, line, &[("Authorization", credential)]),
            server.call(line).header("Authorization", credential),
        );
        let said = format!("{} {}", it["outcome"]["status"], it["outcome"]["code"].as_str().unwrap_or_default());
        assert_eq!((said.trim(), &it["credential"]["verdict"]), (&*real.verdict(), &verdict), "{it}");
    }
    assert_eq!(of(&server, "GET /e/1/c", &[])["cached"], false);
    server.call("GET /e/1/c").send();
    let cached = of(&server, "GET http://localhost/e/1/c", &[]);
    assert_eq!((&cached["cached"], &cached["backend"], backend.calls()), (&json!(true), &json!(null), 1), "{cached}");
    assert_has(&server.run("explain GET /e/1/c --address 192.0.2.9").ok(), &["403 denied: the deny rule far"]);
    server.run("explain GET /e/1/c --environment moon").fails_with(&["moon", "none is connected"]);
    server.run("explain GET ftp://e").fails_with(&["url"]);
}

#[test]
fn a_miss_names_the_nearest_that_one_may_see() {
    let backend = Backend::echo();
    let operations = "operations: [{method: GET, path: '/orders/{id}'}, {method: GET, path: /stock}]";
    let manifests = [
        user("pat", "publisher"),
        "---\n{kind: Team, name: others}\n".into(),
        api("parcels", &backend, operations),
        api("parcel5", &backend, "team: others"),
        api("hosted", &backend, "hosts: [api.example], auth: none"),
        api("draft", &backend, "").replace("published", "created"),
    ];
    let server = Server::with(&manifests.concat());
    let pat = server.sign_in("pat");
    for (line, parts) in [
        ("GET /parcel/1/orders/7", ["/parcels/1 of parcels 1", "no-such-api"]),
        ("GET /parcels/2/orders/7", ["/parcels/1 of parcels 1", "the request has /parcels/2"]),
        ("GET /parcels/1/order/7", ["Nearest     GET /orders/{id}", "no-such-operation"]),
        ("DELETE /parcels/1/stock", ["Nearest     GET /stock", "the path fits"]),
        ("GET /hosted/1", ["only on the host api.example", "404"]),
        ("GET /draft/1/x", ["/draft/1 of draft 1", "it is created"]),
    ] {
        let said = server.run_as(&pat, &format!("explain {line}"), "").ok();
        assert_has(&said, &parts);
        assert!(!said.contains("parcel5"), "{said}");
    }
    assert_has(
        &server.run_as(&pat, "explain GET https://api.example/hosted/1", "").ok(),
        &["x-forwarded-proto: https"],
    );
    server.run_as(&pat, "explain GET /parcel5/1", "").fails_with(&["that you do not work on"]);
}

#[test]
fn secrets_are_hidden_wherever_they_have_been_copied() {
    let more = "credentials: {forward: true}, policies: {request: [\
        {set-header: {name: X-Copy, value: 'was ${request.headers.authorization}'}}, {set-query: {name: q, value: '${request.query.api_key}'}}, \
        {set-header: {name: X-Api-Key, value: written-in-a-policy}}, {set-json: {path: seen, value: true}}, \
        {log: '${body.password} ${base64Encode(request.headers.cookie)}'}]}";
    let server = Server::with(&[api("e", &Backend::echo(), more), application("app", &["e"])].concat());
    let token = server.token("app");
    let headers = [
        ("Authorization", format!("Bearer {token}")),
        ("Cookie", "id=crumb-value".into()),
        ("Content-Type", "application/json".into()),
    ];
    let headers = headers.map(|(name, value)| json!({"name": name, "value": value}));
    let request = json!({"method": "POST", "url": "/e/1?api_key=query%2Bsecret&page=2&%70wd=pin", "headers": headers, "body": r#"{"password": "in-the-body"}"#});
    let said = explain(&server, &server.admin, request).text();
    assert_has(&said, &["x-copy: was [hidden]", "page=2", r#"\"seen\":true"#, "forwarded"]);
    for secret in [
        &token[token.len() - 30..],
        "crumb-value",
        "secret",
        "written-in-a-policy",
        "in-the-body",
        "=pin",
        "aWQ9Y3J1bWI",
    ] {
        assert!(!said.contains(secret), "{secret}: {said}");
    }
    // What hides one secret is not searched for the next.
    let nested = "hidden,hidden,hidden,[[[[[[,]]]]]],".repeat(20);
    let said = of(
        &server,
        "POST /e/1",
        &[("Authorization", &format!("Bearer {token}")), ("X-Token", &nested), ("X-A", "hidden")],
    );
    assert!(said.to_string().len() < 5000);
}

#[test]
fn a_failure_is_found_by_its_id_and_a_flood_pushes_out_only_its_own() {
    let backend = Backend::answering(|_, caller| {
        caller.write("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut").and(Err(std::io::ErrorKind::Other.into()))
    });
    let server = Setup::new().set("gateway.workers=1").set("gateway.recent_failures=10").start();
    let apis =
        [api_at("dead", "{url: 'http://127.0.0.1:1'}", "team: others"), api("cut", &backend, "auth: none")].concat();
    server
        .apply(
            &[
                user("pat", "publisher"),
                "---\n{kind: Team, name: others}\n".into(),
                apis,
                application("app", &["dead"]),
            ]
            .concat(),
        )
        .ok();
    let token = server.token("app");
    let id = server.call("GET /dead/1/x?token=hush").bearer(&token).send().json()["request_id"].take();
    server.call("GET /cut/1").try_send().unwrap_err();
    (0..50).for_each(|number| drop(server.call(&format!("GET /nowhere/{number}")).send()));

    let line = format!("failures {}", id.as_str().unwrap());
    let said = server.run(&line).ok();
    assert_has(&said, &["502", "backend-unreachable", "127.0.0.1:1", "admin/app", "/dead/1/x\n"]);
    assert!(!said.contains("hush") && !said.contains(&token));
    let all = server.json("failures --limit 100");
    assert_eq!((all.as_array().unwrap().len(), text(&all[0], "path")), (10, "/nowhere/49"));
    let pat = server.sign_in("pat");
    assert_has(&server.run_as(&pat, &line, "").ok(), &["No recent failure"]);
    let own = server.run_as(&pat, "failures --json", "").json();
    assert!(own[1].is_null() && text(&own[0], "cause").contains("cut short"), "{own}");
}

#[test]
fn the_limits_on_size_hold_without_a_socket_too() {
    let server = Setup::new().set("gateway.max_head=1KiB").set("gateway.max_buffered_body=8B").start();
    server.apply(&api("e", &Backend::echo(), "auth: none, policies: {request: [{check-json: {}}]}")).ok();
    assert_has(&of(&server, "GET /e/1", &[("X-Long", &"x".repeat(1024))]).to_string(), &["over 1KiB", "431"]);
    let request = json!({"method": "POST", "url": "/e/1", "body": "[1, 2, 3, 4]"});
    assert_eq!(explain(&server, &server.admin, request).json()["outcome"]["code"], "too-large");
}
