//! A backend's HTTP/1 answer is read the same way however it is cut into packets, and whatever the request was.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::support::*;

const HEADS: &[&str] = &[
    "HTTP/1.1 200 OK\r\n",
    "HTTP/1.1 200 OK\r\nX-A: 1\r\nX-Empty:\r\nx-a:  caf\u{e9} \r\n",
    "HTTP/1.1 404 Gone Fishing\r\nConnection: close\r\n",
    "HTTP/1.0 200 OK\r\n",
    "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 201 Created\r\n",
    "HTTP/1.1 204 No Content\r\nConnection: close\r\n",
    "HTTP/1.1 200 OK\r\nBad Name: 1\r\n",
    "HTTP/1.1 200 OK\r\nX-Folded: a\r\n b\r\n",
    "HTTP/1.1 20 Short\r\n",
];

const BODIES: &[&str] = &[
    "Content-Length: 5\r\n\r\nhello",
    "Content-Length: 0\r\n\r\n",
    "Content-Length: 5\r\nContent-Length: 6\r\n\r\nhello!",
    "Content-Length: +5\r\n\r\nhello",
    "Content-Length: 9\r\n\r\nhello",
    "\r\nuntil the end",
    "Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n00A;name=value\r\n0123456789\r\n0\r\n\r\n",
    "Trailer: x-sum\r\nTransfer-Encoding: Chunked\r\n\r\n5\r\nhello\r\n0\r\nx-sum: 7\r\n\r\n",
    "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
    "Transfer-Encoding: chunked\r\n\r\n2\r\nhello\r\n0\r\n\r\n",
    "Transfer-Encoding: chunked\r\n\r\n\r\n\r\n",
    "Transfer-Encoding: chunked\r\n\r\nfffffffffffffffff\r\n",
    "Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n",
    "Transfer-Encoding: chunked, gzip\r\n\r\nhello",
];

#[test]
fn an_answer_does_not_depend_on_its_packets_or_on_its_request() {
    let script = Arc::new(Mutex::new((String::new(), 1)));
    let playing = script.clone();
    let backend = Backend::answering(move |_, to| {
        let (answer, packet) = playing.lock().unwrap().clone();
        for piece in answer.as_bytes().chunks(packet) {
            to.write(piece)?;
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
        Err(ErrorKind::ConnectionAborted.into())
    });
    let server = Server::with(&open_api("a", &backend, "retries: 0"));

    let read = |size: usize| {
        let reply = server
            .call("PUT /a/1")
            .header("TE", "trailers")
            .body(vec![0; size])
            .try_send()
            .ok()
            .filter(|reply| reply.status() != 502)?;
        Some((
            reply.line.clone(),
            reply.all("x-a").join("|"),
            reply.header("x-empty").is_some(),
            reply.text(),
            reply.trailers,
        ))
    };
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Default::default()
    });
    let answers = (prop::sample::select(HEADS), prop::sample::select(BODIES), prop_oneof![1..12_usize, Just(4096)]);
    let outcome = runner.run(&answers, |(head, body, packet)| {
        *script.lock().unwrap() = (format!("{head}{body}"), packet);
        let in_packets = read(0);
        script.lock().unwrap().1 = 4096;
        // A pooled connection may just have been closed, and a large body cannot be sent again.
        let mut whole = (0..3).map(|_| read(40_000));
        let whole = if in_packets.is_some() { whole.find_map(|it| it) } else { whole.next().flatten() };
        prop_assert_eq!(in_packets, whole);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn what_a_backend_says_out_of_turn_is_never_taken_for_an_answer() {
    let backend = Backend::answering(|request, to| match request.target() {
        "/along" => to.write(ok("", "first") + &ok("", "stray")),
        "/later" => to.write(ok("", "first")).and_then(|()| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            to.write(ok("", "stray"))
        }),
        "/closing" => to.write(ok("", "first")).and(Err(ErrorKind::ConnectionAborted.into())),
        _ => to.write(ok("", "second")),
    });
    let server = Server::with(&open_api("a", &backend, ""));
    let mut connection = server.connect();
    for path in ["along", "later", "closing"] {
        assert_eq!(connection.send(&server.call(&format!("GET /a/1/{path}"))).text(), "first");
        std::thread::sleep(std::time::Duration::from_millis(400));
        assert_eq!(connection.send(&server.call("POST /a/1/next").body("x")).text(), "second", "{path}");
    }
}
