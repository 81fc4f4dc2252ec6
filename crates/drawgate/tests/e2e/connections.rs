//! HTTP/1 connections stay usable whatever their requests look like, and however those are cut into packets.

use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::support::*;

fn backend() -> Backend {
    Backend::answering(|_, to| to.write(ok("", "reply\n")))
}

#[test]
fn one_connection_on_each_side_carries_every_shape_of_request() {
    let backend = Backend::echo();
    let server = Setup::new().set("gateway.workers=1").serving(&open_api("a", &backend, ""));
    let large = "x".repeat(3 << 20);
    let chunked = server.call("POST /a/1").header("Transfer-Encoding", "chunked");
    let expecting = server.call("POST /a/1").header("Expect", "100-continue").header("Content-Length", "2");
    for mut connection in [server.connect(), server.connect_tls()] {
        assert_eq!(connection.send(&server.call("POST /a/1").body(&*large)).body.len(), large.len());
        connection.write([chunked.bytes(), b"2;a=b\r\nhi\r\n0\r\n\r\n".to_vec()].concat()).unwrap();
        assert_eq!(connection.read().unwrap().text(), "hi");
        connection.write(expecting.bytes()).unwrap();
        assert_eq!(connection.read().unwrap().status(), 100);
        connection.write("ho").unwrap();
        assert_eq!(connection.read().unwrap().text(), "ho");
        // The body of a refused request is passed over.
        assert_eq!(connection.send(&server.call("POST /none").body(&large[..200_000])).status(), 404);
        assert_eq!(connection.send(&server.call("POST /a/1").body("last")).text(), "last");
    }
    assert_eq!(backend.connections(), 1);
}

#[test]
fn a_caller_who_sends_a_large_body_before_reading_still_gets_the_refusal() {
    let server = Server::with(&api("a", &backend(), ""));
    for mut connection in [server.connect(), server.connect_tls()] {
        let reply = connection.send(&server.call("POST /a/1").body(vec![b'x'; 20 << 20]));
        assert_eq!((reply.verdict().as_str(), reply.header("connection")), ("401 missing-credentials", Some("close")));
    }
}

#[test]
fn a_small_body_is_retried_whatever_its_protocol_its_framing_and_its_timing() {
    let has_failed = AtomicBool::new(false);
    let backend = Backend::answering(move |request, to| match has_failed.fetch_xor(true, Ordering::SeqCst) {
        false if request.target() == "/broken" => Err(ErrorKind::ConnectionAborted.into()),
        false => to.write("HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"),
        true => to.write(ok("", &request.text())),
    });
    let server = Server::with(&open_api("a", &backend, "retry_on: [503]"));
    for path in ["broken", "busy"] {
        for (framing, start, rest) in
            [("Content-Length: 5", "he", "llo"), ("Transfer-Encoding: chunked", "2\r\nhe\r\n", "3\r\nllo\r\n0\r\n\r\n")]
        {
            let mut connection = server.connect();
            connection.write(format!("PUT /a/1/{path} HTTP/1.1\r\nHost: h\r\n{framing}\r\n\r\n{start}")).unwrap();
            std::thread::sleep(Duration::from_millis(200));
            connection.write(rest).unwrap();
            assert_eq!(connection.read().unwrap().text(), "hello", "{path} {framing}");
        }
        if has("curl", "curl") {
            let url = format!("http://127.0.0.1:{}/a/1/{path}", server.port("gateway.http"));
            let flags = ["-s", "--http2-prior-knowledge", "-X", "PUT", "-d", "hello", &url];
            assert_eq!(Ran::of(server.setup.program("curl").args(flags), b"").ok(), "hello");
        }
    }
    assert_eq!(server.call("PUT /a/1/busy").body(vec![b'x'; 40_000]).send().status(), 503);
}

#[test]
fn a_request_may_be_cut_anywhere_and_its_rest_may_come_soon_or_late() {
    let backend = backend();
    let server = Server::with(&open_api("a", &backend, ""));
    let request = "POST /a/1/sized HTTP/1.1\r\nHost: h\r\nContent-Length: 5\r\n\r\nhello";
    for (cut, pause) in (1..request.len()).map(|cut| (cut, 1)).chain([9, request.len() - 2].map(|cut| (cut, 200))) {
        for mut connection in [server.connect(), server.connect_tls()] {
            connection.write(format!("{request}{}", &request[..cut])).unwrap();
            assert_eq!(connection.read().unwrap().text(), "reply\n");
            std::thread::sleep(Duration::from_millis(pause));
            connection.write(&request[cut..]).unwrap();
            assert_eq!((connection.read().unwrap().text(), backend.last().text()), ("reply\n".into(), "hello".into()));
        }
    }
}

/// Writes small chunks, slowly enough that the gateway mostly waits for the next, until the other end closes.
fn drip(mut write: impl FnMut(&str) -> std::io::Result<()>) -> std::io::Result<()> {
    let chunk = format!("bb8\r\n{}\r\n", "x".repeat(3000));
    (0..50_000).try_for_each(|_| write(&chunk).inspect(|()| std::thread::sleep(Duration::from_micros(500))))
}

#[test]
fn a_receiver_that_stops_in_a_stream_of_small_pieces_is_timed_out() {
    let was_let_go = Arc::new(AtomicBool::new(false));
    let noticed = was_let_go.clone();
    let events = Backend::answering(move |_, to| {
        to.write("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")?;
        drip(|chunk| to.write(chunk)).inspect_err(|_| noticed.store(true, Ordering::SeqCst))
    });
    let deaf = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let deaf_api =
        api_at("deaf", &format!("{{url: 'http://{}', timeout: 1s}}", deaf.local_addr().unwrap()), "auth: none");
    let server = Setup::new().set("gateway.body_timeout=1s").serving(&(open_api("events", &events, "") + &deaf_api));

    let _unread = server.call("GET /events/1").start();
    let mut upload = server.call("POST /deaf/1").header("Transfer-Encoding", "chunked").start();
    let mut socket = upload.socket.try_clone().unwrap();
    std::thread::spawn(move || drip(|chunk| socket.write_all(chunk.as_bytes())));
    assert_eq!(upload.read().unwrap().verdict(), "504 backend-timeout");
    eventually("the backend of the unread stream is let go", || was_let_go.load(Ordering::SeqCst));
}
