//! Policies that read or change a body.

use std::io::Write;

use serde_json::json;

use crate::policies::mediated;
use crate::support::*;

/// Answers with the request's body and its encoding.
fn mirror() -> Backend {
    Backend::answering(|request, connection| {
        let coding =
            request.header("content-encoding").map(|it| format!("Content-Encoding: {it}\r\n")).unwrap_or_default();
        connection.write(format!(
            "HTTP/1.1 200 OK\r\n{coding}ETag: \"1\"\r\nContent-Length: {}\r\n\r\n",
            request.body.len()
        ))?;
        connection.write(&request.body)
    })
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn what_no_policy_names_keeps_its_text_and_order() {
    let backend = mirror();
    let server = Server::start();
    for (policy, sent, wanted) in [
        ("set-json: {path: d, value: 1}", r#"{"a":[],"b":{},"c":null}"#, r#"{"a":[],"b":{},"c":null,"d":1}"#),
        (
            "build-json: {data: '${body}'}",
            r#"{"zip":"01234","n":"42","t":"true"}"#,
            r#"{"data":{"zip":"01234","n":"42","t":"true"}}"#,
        ),
        (
            "rename-json: {from: a, to: z}",
            r#"{"a": 1.10, "b": 12345678901234567890123}"#,
            r#"{"z": 1.10, "b": 12345678901234567890123}"#,
        ),
        ("build-json: {b: '${body.b}', a: 'is ${body.a}'}", r#"{"a":"\"","b":1e2}"#, r#"{"b":1e2,"a":"is \""}"#),
        ("build-text: 'n=${body.n}'", r#"{"n":4}"#, "n=4"),
    ] {
        for flow in ["request", "response"] {
            server.apply(&api("p", &backend, &format!("auth: none, policies: {{{flow}: [{{{policy}}}]}}"))).ok();
            assert_eq!(server.call("POST /p/1").body(sent).send().text(), wanted, "{flow}: {policy}");
        }
    }
}

#[test]
fn a_compressed_reply_is_decoded_and_an_unreadable_one_never_passes() {
    let backend = mirror();
    let server = mediated(&backend, "response: [{remove-json: cost}]");
    let post = |coding, body| server.call("POST /p/1").header("Content-Encoding", coding).body(body).send();
    let reply = post("gzip", gzip(r#"{"id":1,"cost":9}"#));
    assert_eq!((&*reply.text(), reply.header("content-encoding")), (r#"{"id":1}"#, None));
    assert_ne!(reply.header("etag"), Some("\"1\""));
    // Each has an `id` and a `cost`, compressed by Node's zlib.
    for (coding, body) in [
        (
            "br",
            vec![
                27, 52, 0, 248, 157, 7, 182, 141, 108, 251, 66, 148, 140, 173, 250, 78, 172, 69, 114, 200, 246, 166,
                78, 90, 95, 197, 108, 21, 75, 87, 214, 33, 137, 46, 193, 203, 175, 129, 48, 76, 58,
            ],
        ),
        (
            "deflate",
            vec![
                120, 156, 171, 86, 202, 76, 81, 178, 50, 212, 81, 74, 206, 47, 46, 81, 178, 178, 172, 5, 0, 44, 174, 5,
                17,
            ],
        ),
    ] {
        assert_eq!(post(coding, body).text(), r#"{"id":1}"#, "{coding}");
    }
    let bomb = gzip(&format!(r#"{{"cost":9{}}}"#, " ".repeat(9 << 20)));
    for (coding, body) in [
        ("compress", br#"{"cost":9}"#.to_vec()),
        ("gzip", b"cost".to_vec()),
        ("identity", br#"{"cost":9"#.to_vec()),
        ("gzip", bomb),
    ] {
        let reply = post(coding, body);
        assert_eq!((&*reply.verdict(), reply.text().contains("cost")), ("502 backend-invalid", false), "{coding}");
    }
}

#[test]
fn a_request_that_is_unreadable_or_out_of_bounds_reaches_no_backend() {
    let backend = mirror();
    let server = Setup::new().set("gateway.max_buffered_body=1KiB").start();
    let checked = |name, policy| api(name, &backend, &format!("auth: none, policies: {{request: [{{{policy}}}]}}"));
    server
        .apply(
            &[
                checked("json", "check-json: {depth: 2, items: 2}"),
                checked("xml", "check-xml: {depth: 2}"),
                checked("head", "remove-header: X"),
            ]
            .concat(),
        )
        .ok();
    let large = format!("\"{}\"", "x".repeat(2000));
    for (name, body, status) in [
        ("json", "[[1,2]]", 200),
        ("json", "[[[1]]]", 400),
        ("json", "[1,2,3]", 400),
        ("json", "{'a':1}", 400),
        ("json", &large, 413),
        ("xml", "<a><b/></a>", 200),
        ("xml", "<a><b><c/></b></a>", 400),
        ("xml", "<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>", 400),
        ("xml", "\u{feff}<?xml version='1.0' encoding='UTF-7'?><a/>", 400),
        ("xml", &format!("<a xmlns='{}'/>", "u".repeat(600)), 400),
        // No policy reads it, so it is not buffered.
        ("head", &large, 200),
    ] {
        assert_eq!(server.call(&format!("POST /{name}/1")).body(body).send().status(), status, "{body}");
    }
    assert_eq!(
        server.call("POST /json/1").header("Content-Encoding", "gzip").body(gzip(&large)).verdict(),
        "413 too-large"
    );
    assert_eq!(backend.calls(), 3);
}

#[test]
fn a_rebuilt_body_keeps_only_a_media_type_that_fits_it() {
    let backend = mirror();
    let server = mediated(&backend, "request: [{build-json: {a: 1}}]");
    for (sent, wanted) in [
        ("application/vnd.shop+json", "application/vnd.shop+json"),
        ("application/x-www-form-urlencoded,json", "application/json"),
    ] {
        server.call("POST /p/1").header("Content-Type", sent).body("{}").send();
        assert_eq!(backend.last().all("content-type"), [wanted]);
    }
}

#[test]
fn chunked_bodies_are_changed_and_no_range_gets_around_a_policy() {
    let backend = Backend::answering(|request, connection| {
        connection.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")?;
        if request.line.starts_with("HEAD") {
            Ok(())
        } else {
            connection.write("8\r\n{\"id\":1,\r\n9\r\n\"cost\":9}\r\n0\r\n\r\n")
        }
    });
    let server = mediated(&backend, "request: [{remove-json: role}], response: [{remove-json: cost}]");
    let mut connection = server.connect();
    let head = "POST /p/1 HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\nRange: bytes=15-15\r\nAccept-Encoding: zstd\r\nExpect: 100-continue\r\n\r\n";
    connection.write(head).unwrap();
    assert_eq!(connection.read_head().unwrap().status(), 100);
    connection.write("4\r\n{\"ro\r\nc\r\nle\":1,\"a\":2}\r\n0\r\n\r\n").unwrap();
    assert_eq!(connection.read().unwrap().text(), r#"{"id":1}"#);
    let seen = backend.last();
    assert_eq!((&*seen.text(), seen.header("content-length"), seen.header("range")), (r#"{"a":2}"#, Some("7"), None));
    assert_ne!(seen.header("accept-encoding"), Some("zstd"));
    assert_eq!(server.call("HEAD /p/1").start().read_head().unwrap().status(), 200);
    assert_eq!(server.call("GET /p/1").send().text(), r#"{"id":1}"#);
}

#[test]
fn a_reply_that_has_no_body_gets_none() {
    let backend = Backend::answering(|request, connection| {
        connection.write(format!("HTTP/1.1 {} X\r\n\r\n", &request.target()[1..]))
    });
    let server =
        mediated(&backend, "response: [{build-json: {data: '${body}'}}, {set-header: {name: X-Seen, value: 1}}]");
    let mut connection = server.connect();
    for status in [204, 304, 204] {
        let reply = connection.send(&server.call(&format!("GET /p/1/{status}")));
        assert_eq!((reply.status(), reply.header("x-seen"), reply.body.len()), (status, Some("1"), 0));
    }
}

#[test]
fn a_soap_service_gets_a_rest_face() {
    let envelope = r#"<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><m:Quote xmlns:m="urn:q"><m:price>1.50</m:price><m:tag>a &amp; b</m:tag></m:Quote></s:Body></s:Envelope>"#;
    let backend = Backend::answering(move |_, connection| connection.write(ok("Content-Type: text/xml\r\n", envelope)));
    let server = mediated(
        &backend,
        r#"request: [{json-to-xml: {root: Get, namespace: 'urn:q'}}],
           response: [{set-header: {name: X-Price, value: '${xpath("//price")}'}}, {xml-to-json: {select: //Quote, arrays: [tag]}}]"#,
    );
    let reply = server.call("POST /p/1").json(json!({"symbol": "A<B", "at": [1, 2]})).send();
    assert_has(&backend.last().text(), &[r#"<Get xmlns="urn:q">"#, "<symbol>A&lt;B</symbol>", "<at>1</at><at>2</at>"]);
    assert_eq!((reply.header("x-price"), reply.header("content-type")), (Some("1.50"), Some("application/json")));
    assert_eq!(reply.json(), json!({"price": "1.50", "tag": ["a & b"]}));
}
