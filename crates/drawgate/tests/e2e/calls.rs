//! What the gateway lets through, and how it refuses the rest.

use std::time::Duration;

use crate::support::*;

#[test]
fn a_secured_call_passes_over_http_and_https_without_its_credentials() {
    let backend = Backend::echo();
    let server = Server::with(&(api("echo", &backend, "auth: [oauth2, api-key]") + &application("shop", &["echo"])));
    let request = server.call("POST /echo/1/orders").header("X-Forwarded-For", "203.0.113.9").body("one order");
    let requests = [request.clone().bearer(&server.token("shop")), request.header("ApiKey", &server.key("shop"))];
    for (mut connection, scheme) in [(server.connect(), "http"), (server.connect_tls(), "https")] {
        for request in &requests {
            let (reply, seen) = (connection.send(request), backend.last());
            assert_eq!(reply.text(), "one order");
            assert_eq!([seen.header("authorization"), seen.header("apikey")], [None, None]);
            assert_eq!(
                [seen.header("x-forwarded-for"), seen.header("x-forwarded-proto")],
                [Some("127.0.0.1"), Some(scheme)]
            );
            assert_eq!(seen.header("x-request-id").unwrap(), reply.header("x-request-id").unwrap());
        }
    }
    eventually("the key's use is noted", || server.json("app api-key list shop")[0]["last_used_at"].is_string());
    assert!(backend.connections() <= 2, "connections to the backend are reused");
}

#[test]
fn each_refusal_has_its_status_its_code_and_a_line_in_the_log() {
    let (backend, rude, silent) =
        (Backend::echo(), Backend::answering(|_, to| to.write("not HTTP\r\n\r\n")), Backend::answering(|_, _| Ok(())));
    let server = Server::with(
        &[
            api("echo", &backend, "operations: [{method: GET, path: /a}, {method: PUT, path: /a, scopes: [write]}]"),
            api("other", &backend, ""),
            api("blocked", &backend, "auth: none").replace("published", "blocked"),
            api("created", &backend, "auth: none").replace("state: published,", ""),
            api_at("dead", "{url: 'http://127.0.0.1:1'}", "auth: none"),
            api("rude", &rude, "auth: none"),
            api_at("silent", &format!("{{url: '{}', timeout: 100ms}}", silent.url), "auth: none"),
            application("shop", &["echo"]),
        ]
        .concat(),
    );
    let token = server.token("shop");
    let challenge = |more: &str| Some(("www-authenticate", format!("Bearer realm=\"drawgate\"{more}")));
    for (request, verdict, header) in [
        (server.call("GET /echo/1/%zz"), "400 invalid-request", None),
        (server.call("GET /echo/1/a").bearer(&token).bearer("second"), "400 invalid-request", None),
        (server.call("GET /echo/1/a?secret=in-the-query"), "401 missing-credentials", challenge("")),
        (server.call("GET /echo/1/a").header("ApiKey", &server.key("shop")), "401 missing-credentials", challenge("")),
        (
            server.call("GET /echo/1/a").bearer("nonsense"),
            "401 invalid-credentials",
            challenge(", error=\"invalid_token\""),
        ),
        (server.call("GET /other/1").bearer(&token), "403 not-subscribed", None),
        (
            server.call("PUT /echo/1/a").bearer(&token),
            "403 insufficient-scope",
            challenge(", error=\"insufficient_scope\", scope=\"write\""),
        ),
        (server.call("GET /echo/1/a").bearer(&server.token("shop --sandbox")), "403 denied", None),
        (server.call("GET /created/1"), "404 no-such-api", None),
        (server.call("GET /echo/1/b"), "404 no-such-operation", None),
        (server.call("POST /echo/1/a"), "405 method-not-allowed", Some(("allow", "GET, HEAD, PUT".into()))),
        (server.call("GET /dead/1"), "502 backend-unreachable", None),
        (server.call("GET /rude/1"), "502 backend-invalid", None),
        (server.call("GET /blocked/1"), "503 api-blocked", None),
        (server.call("GET /silent/1"), "504 backend-timeout", None),
    ] {
        let reply = request.send();
        assert_eq!(
            (reply.verdict().as_str(), reply.header("content-type")),
            (verdict, Some("application/problem+json"))
        );
        header.inspect(|(name, value)| assert_eq!(reply.header(name), Some(value.as_str())));
        assert!(!reply.text().contains("127.0.0.1"), "{}", reply.text());
        eventually("the request id is logged", || server.log().contains(reply.json()["request_id"].as_str().unwrap()));
    }
    assert_eq!(backend.calls(), 0);
    assert!(!server.log().contains(&token) && !server.log().contains("in-the-query"));
}

#[test]
fn sandbox_credentials_reach_only_the_sandbox() {
    let (production, sandbox) = (Backend::echo(), Backend::echo());
    let more = format!("auth: [oauth2, api-key], sandbox_backend: {{url: '{}'}}", sandbox.url);
    let server = Server::with(&(api("echo", &production, &more) + &application("shop", &["echo"])));
    for (flags, calls) in [("shop --sandbox", (0, 2)), ("shop", (2, 2))] {
        server.call("GET /echo/1").bearer(&server.token(flags)).send();
        server.call("GET /echo/1").header("ApiKey", &server.key(flags)).send();
        assert_eq!((production.calls(), sandbox.calls()), calls);
    }
    let mut crossed = server.secret("shop --sandbox");
    crossed["client_id"] = server.secret("shop")["client_id"].clone();
    assert_eq!(server.oauth("token", &crossed, "grant_type=client_credentials").verdict(), "401 invalid_client");
}

#[test]
fn an_api_may_rename_its_credential_headers_or_pass_them_on() {
    let backend = Backend::echo();
    let renamed = api(
        "renamed",
        &backend,
        "auth: [oauth2, api-key], credentials: {token_header: X-Token, api_key_header: X-Key}",
    );
    let server = Server::with(
        &[
            renamed,
            api("passing", &backend, "credentials: {forward: true}"),
            application("shop", &["renamed", "passing"]),
        ]
        .concat(),
    );
    let token = server.token("shop");
    for (name, value) in
        [("X-Token", token.clone()), ("X-Token", format!("bearer {token}")), ("X-Key", server.key("shop"))]
    {
        assert_eq!(
            server.call("GET /renamed/1").header(name, &value).header("Authorization", "the backend's own").verdict(),
            "200"
        );
        assert_eq!(
            (backend.last().header(name), backend.last().header("authorization")),
            (None, Some("the backend's own"))
        );
    }
    server.call("GET /passing/1").bearer(&token).send();
    assert_eq!(backend.last().header("authorization"), Some(&*format!("Bearer {token}")));
}

#[test]
fn bodies_stream_in_both_directions() {
    let backend = Backend::streaming(|_, connection| {
        connection.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")?;
        loop {
            let chunk = String::from_utf8(connection.read_chunk()?).unwrap();
            connection.write(format!("{:x}\r\n{chunk}\r\n", chunk.len()))?;
        }
    });
    let server = Server::with(&api("pipe", &backend, "auth: none"));
    let mut call = server.call("POST /pipe/1").header("Transfer-Encoding", "chunked").start();
    assert_eq!(call.read_head().unwrap().status(), 200);
    // Each piece comes back before the next is sent, so neither direction can be buffered.
    for piece in ["first", "second", "third"] {
        call.write(format!("{:x}\r\n{piece}\r\n", piece.len())).unwrap();
        assert_eq!(call.read_chunk().unwrap(), piece.as_bytes());
    }
}

#[test]
fn a_silence_is_blamed_on_the_side_that_stalled() {
    let (backend, stalling) =
        (Backend::echo(), Backend::answering(|_, to| to.write("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")));
    let server = Setup::new().set("gateway.body_timeout=3s").set("gateway.head_timeout=2s").start();
    let quick =
        |name, backend: &Backend| api_at(name, &format!("{{url: '{}', timeout: 500ms}}", backend.url), "auth: none");
    server.apply(&(quick("echo", &backend) + &quick("stalling", &stalling))).ok();
    let upload = || server.call("POST /echo/1").header("Content-Length", "4").start();
    let (mut idle, mut slow, mut stalled) = (server.connect(), upload(), upload());
    for piece in ["ab", "cd"] {
        std::thread::sleep(Duration::from_millis(700));
        slow.write(piece).unwrap();
    }
    assert_eq!(slow.read().unwrap().text(), "abcd");
    assert_eq!(stalled.read().unwrap().verdict(), "400 invalid-request");
    assert_eq!(server.call("GET /stalling/1").try_send().unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
    assert!(idle.is_closed());
}

#[test]
fn a_backend_over_tls_is_verified() {
    let (known, unknown, misnamed) = (self_signed("127.0.0.1"), self_signed("127.0.0.1"), self_signed("other.test"));
    let setup = Setup::new().variable("SSL_CERT_FILE", "roots.pem");
    setup.write("roots.pem", format!("{}{}", known.0, misnamed.0));
    let server = setup.start();
    for (identity, verdict) in
        [(known, "200"), (unknown, "502 backend-unreachable"), (misnamed, "502 backend-unreachable")]
    {
        let backend = Backend::echo_over_tls(&identity);
        server.apply(&api("tls", &backend, "auth: none")).ok();
        assert_eq!(server.call("GET /tls/1").verdict(), verdict);
    }
}

#[test]
fn only_a_trusted_proxy_may_speak_for_the_caller() {
    let backend = Backend::echo();
    for (proxies, chain, others) in
        [("10.0.0.0/8", "127.0.0.1", None), ("10.0.0.0/8, 127.0.0.1", "203.0.113.9, 127.0.0.1", Some("203.0.113.9"))]
    {
        let server = Setup::new().set(&format!("gateway.trusted_proxies={proxies}")).start();
        server.apply(&api("echo", &backend, "auth: none")).ok();
        let names = ["X-Forwarded-For", "X_Forwarded_For", "X-Real-IP", "Forwarded"];
        names.iter().fold(server.call("GET /echo/1"), |request, name| request.header(name, "203.0.113.9")).send();
        let seen = backend.last();
        assert_eq!(names.map(|name| seen.header(name)), [Some(chain), others, others, others]);
    }
}
