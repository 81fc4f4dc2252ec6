//! Policies on the head of a message, and those that steer a flow.

use serde_json::json;

use crate::support::*;

/// The open API `p`, with these policies.
pub fn mediated(backend: &Backend, policies: &str) -> Server {
    Server::with(&api("p", backend, &format!("auth: none, policies: {{{policies}}}")))
}

#[test]
fn headers_query_path_method_and_status_are_rewritten_in_order() {
    let backend = Backend::answering(|_, connection| connection.write(ok("Server: old\r\nX-Inner: 1\r\n", "hi")));
    let server = mediated(
        &backend,
        "request: [{set-header: {name: X-A, value: '${request.query.x}'}}, {add-header: {name: X-A, value: two}}, {remove-header: X-Gone}, \
           {rename-header: {from: X-Old, to: X-New}}, {rename-query: {from: t, to: tag}}, {remove-query: drop}, {set-query: {name: v, value: 2}}, \
           {replace-path: {pattern: '^/old/(.*)', with: '/new/$1'}}, {set-method: PUT}], \
         response: [{remove-header: Server}, {rename-header: {from: X-Inner, to: X-Outer}}, {set-status: 202}]",
    );
    let reply = server
        .call("POST /p/1/old/a%20b?t=a&x=1&drop=&t=b")
        .header("X-A", "mine")
        .header("X-Gone", "1")
        .header("X-Old", "o")
        .body("b")
        .send();
    let seen = backend.last();
    assert_eq!(seen.line, "PUT /new/a%20b?tag=a&x=1&tag=b&v=2 HTTP/1.1");
    assert_eq!(
        (seen.all("x-a"), seen.header("x-gone"), seen.header("x-new"), &*seen.text()),
        (vec!["1", "two"], None, Some("o"), "b")
    );
    assert_eq!(
        (reply.status(), reply.header("server"), reply.header("x-outer"), &*reply.text()),
        (202, None, Some("1"), "hi")
    );
}

#[test]
fn a_callers_text_stays_text() {
    let backend = Backend::echo();
    let server = mediated(
        &backend,
        "request: [{set-path: '/users/${request.query.q}/card'}, {set-query: {name: r, value: '${request.query.q}'}}, {log: 'saw ${request.query.q}'}, \
           {set-header: {name: X-Q, value: '${request.query.q}'}}, {build-xml: '<a b=\"${request.query.q}\">${request.query.q}</a>'}, {remove-query: q}]",
    );
    assert_eq!(server.call("POST /p/1?q=%22%3E%26x%3D%3F%23%0D%0AEvil:1").verdict(), "200");
    let seen = backend.last();
    assert_eq!(seen.target(), "/users/%22%3E%26x%3D%3F%23%0D%0AEvil%3A1/card?r=%22%3E%26x%3D%3F%23%0D%0AEvil%3A1");
    assert_eq!(seen.header("evil"), None);
    assert_eq!((seen.text().matches('"').count(), seen.text().matches('>').count()), (2, 2), "{}", seen.text());
    eventually("the line is logged", || server.log().contains("saw "));
    assert!(!server.log().contains("\nEvil"));
    assert_eq!((server.call("POST /p/1?q=..").verdict(), backend.calls()), ("400 invalid-request".into(), 1));
    assert_eq!(server.call("POST /p/1?q=Zo%C3%AB").verdict(), "200");
    assert_eq!(backend.last().header("x-q"), Some("Zoë"));
}

#[test]
fn expressions_see_the_caller_and_choose_a_backend_or_an_answer() {
    let (usual, big) = (Backend::echo(), Backend::echo());
    let more = format!(
        "backends: {{big: {{url: '{}'}}}}, policies: {{request: [{{set-var: {{name: n, value: '${{int(params.id)}}'}}}}]}}, \
         operations: [{{method: GET, path: '/orders/{{id}}', policies: {{request: [{{choose: [\
           {{when: 'vars.n == 0', then: [{{respond: {{status: 201, headers: {{X-Mock: yes}}, json: {{app: '${{app.name}}', api: '${{api.name}}', signed: '${{has(claims.exp)}}'}}}}}}]}}, \
           {{when: 'vars.n > 99', then: [{{use-backend: big}}]}}]}}]}}}}]",
        big.url
    );
    let server = Server::with(&(api("p", &usual, &more) + &application("shop", &["p"])));
    let token = server.token("shop");
    let get = |id| server.call(&format!("GET /p/1/orders/{id}")).bearer(&token).send();
    let mock = get("0");
    assert_eq!(
        (mock.status(), mock.header("x-mock"), mock.json()),
        (201, Some("yes"), json!({"app": "shop", "api": "p", "signed": true}))
    );
    assert_eq!([get("7").status(), get("100").status(), get("x").status()], [200, 200, 400]);
    assert_eq!((usual.calls(), usual.last().target(), big.last().target()), (1, "/orders/7", "/orders/100"));
}

#[test]
fn later_policies_read_a_call_out_and_a_fault_flow_words_the_errors() {
    let (backend, people) =
        (Backend::echo(), Backend::answering(|_, connection| connection.write(ok("", r#"{"tier":"gold"}"#))));
    let more = format!(
        "auth: none, backends: {{people: {{url: '{}'}}}}, policies: {{\
           request: [{{call: {{backend: people, as: who, path: '/people/${{request.query.id}}'}}}}, {{set-header: {{name: X-Tier, value: '${{calls.who.body.tier}}'}}}}], \
           fault: [{{build-json: {{oops: '${{error.code}}'}}}}, {{set-status: 503}}]}}",
        people.url
    );
    let server = Server::with(&api("p", &backend, &more));
    let call = server.call("GET /p/1?id=7").header("Cookie", "private");
    assert_eq!(call.verdict(), "200");
    assert_eq!(
        (people.last().target(), people.last().header("cookie"), backend.last().header("x-tier")),
        ("/people/7", None, Some("gold"))
    );
    server.apply(&api("p", &backend, &more.replace(&people.url, "http://127.0.0.1:1"))).ok();
    let reply = call.send();
    assert_eq!((reply.status(), reply.json(), backend.calls()), (503, json!({"oops": "backend-unreachable"}), 1));
}

#[test]
fn apis_share_a_sequence_that_is_checked_when_either_is_saved() {
    let backend = Backend::echo();
    let sequence = |header| {
        format!(
            "---\n{{kind: Sequence, name: stamp, parameters: {{by: us}}, policies: [{{set-header: {{name: {header}, value: '${{args.by}}'}}}}]}}\n"
        )
    };
    let using = |name, policy| api(name, &backend, &format!("auth: none, policies: {{request: [{policy}]}}"));
    let server = Server::with(
        &[using("a", "{sequence: stamp}"), using("b", "{sequence: {name: stamp, with: {by: them}}}"), sequence("X-By")]
            .concat(),
    );
    for (name, by) in [("a", "us"), ("b", "them")] {
        server.call(&format!("GET /{name}/1")).send();
        assert_eq!(backend.last().header("x-by"), Some(by));
    }
    for (policy, cause) in [
        ("{sequence: missing}", "missing"),
        ("{sequence: {name: stamp, with: {nope: 1}}}", "nope"),
        ("{log: '${request.nope}'}", "nope"),
        ("{log: '${1 +}'}", "log"),
        ("{use-backend: nowhere}", "nowhere"),
        ("{set-haeder: {}}", "set-haeder"),
    ] {
        server.apply(&using("c", policy)).fails_with(&[cause]);
    }
    server.apply(&sequence("X-By").replace("args.by", "args.nope")).fails_with(&["nope"]);
    assert_eq!(server.rest(&format!("DELETE {}", server.route("sequences", "stamp"))).send().status(), 409);
}

#[test]
fn a_cached_reply_is_mediated_for_each_caller() {
    let backend =
        Backend::answering(|_, connection| connection.write(ok("Cache-Control: max-age=60\r\n", r#"{"a":1}"#)));
    let more = "auth: none, cache: {ttl: 1m, ignore_headers: [Who]}, \
                policies: {response: [{set-json: {path: for, value: '${request.headers.who}'}}]}";
    let server = Server::with(&api("p", &backend, more));
    for who in ["ada", "bob"] {
        assert_eq!(server.call("GET /p/1").header("Who", who).send().json(), json!({"a": 1, "for": who}));
    }
    assert_eq!(backend.calls(), 1);
}

#[test]
fn a_flow_runs_on_a_sample_with_no_server() {
    let setup = Setup::new();
    let policies = "policies: {request: [{set-path: /x}], response: [{remove-json: cost}, {set-header: {name: X-Q, value: '${request.query.q}'}}]}";
    setup.write("api.yaml", api_at("p", "{url: 'http://127.0.0.1:1'}", policies));
    let test = |more: &[&str], body: &[u8]| {
        Ran::of(
            setup
                .program(env!("CARGO_BIN_EXE_drawgate"))
                .args(["policy", "test", "api.yaml", "--request", "GET /p/1/a?q=1", "--body", "-"])
                .args(more),
            body,
        )
    };
    assert!(test(&[], b"").ok().starts_with("GET /x?q=1\n"));
    for sample in [&br#"{"id":1,"cost":9}"#[..], b"\xef\xbb\xbf{\"id\":1,\"cost\":9}\r\n"] {
        let shown = test(&["--flow", "response", "--json"], sample).json();
        assert_eq!((text(&shown, "body").trim(), text(&shown["headers"], "x-q")), (r#"{"id":1}"#, "1"));
    }
    test(&["--flow", "response"], b"{oops").fails_with(&["remove-json", "502"]);
}

#[test]
fn cookies_stay_on_lines_of_their_own() {
    let backend = Backend::answering(|_, connection| {
        connection.write(ok("Set-Cookie: a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT\r\nSet-Cookie: b=2\r\n", ""))
    });
    let securing =
        r#"response: [{set-header: {name: Set-Cookie, value: "${response.headers['set-cookie']}; Secure"}}]"#;
    let reply = mediated(&backend, securing).call("GET /p/1").send();
    assert_eq!(reply.all("set-cookie"), ["a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT; Secure", "b=2; Secure"]);
}

#[test]
fn what_is_removed_from_a_request_is_removed_in_every_letter_case() {
    let backend = Backend::answering(|_, connection| connection.write(ok("", r#"{"role":1,"Role":2}"#)));
    let server = mediated(
        &backend,
        "request: [{remove-json: role}, {set-json: {path: user.id, value: 7}}, {remove-query: admin}], response: [{remove-json: role}]",
    );
    let body = r#"{"role":1,"Role":2,"\u0052OLE":3,"user":{"id":1,"ID":2}}"#;
    let reply = server.call("POST /p/1?Admin=1&admin=1&a=1").body(body).send();
    let sent = backend.last();
    assert_eq!(sent.target(), "/?a=1");
    assert_eq!(sent.json().as_object().unwrap().len(), 1, "{}", sent.text());
    assert!(sent.json()["user"].as_object().unwrap().values().all(|id| id == 7), "{}", sent.text());
    assert_eq!(reply.json(), json!({"Role": 2}));
}

#[test]
fn a_replacement_may_use_only_the_groups_that_its_pattern_has() {
    let (backend, server) = (Backend::echo(), Server::start());
    let replacing = |with: &str| {
        let policy = format!("{{replace-path: {{pattern: '^/(?P<first>a)/(b)', with: '{with}'}}}}");
        server.apply(&api("p", &backend, &format!("policies: {{request: [{policy}]}}")))
    };
    for with in ["/$3", "/$1x", "/${second}"] {
        replacing(with).fails_with(&["the pattern has no group"]);
    }
    replacing("/${1}x/$2/${first}/$$3").ok();
}

#[test]
fn a_trailer_says_nothing_that_a_header_could_not() {
    let backend = Backend::echo();
    let server = mediated(&backend, "request: [{set-header: {name: X-User, value: ada}}]");
    let names = ["X-Forwarded-For", "X_Forwarded_Host", "Forwarded", "X-Real-IP", "X-User", "Sum"];
    let head = format!("Host: a\r\nTrailer: {}\r\nTransfer-Encoding: chunked", names.join(", "));
    let trailers = names.map(|name| format!("{name}: 1\r\n")).concat();
    let mut connection = server.connect();
    connection.write(format!("POST /p/1 HTTP/1.1\r\n{head}\r\n\r\n1\r\na\r\n0\r\n{trailers}\r\n")).unwrap();
    assert_eq!(connection.read().unwrap().status(), 200);
    assert_eq!(backend.last().trailers.iter().map(|(name, _)| name.to_lowercase()).collect::<Vec<_>>(), ["sum"]);
}
