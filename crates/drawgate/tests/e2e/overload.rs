//! Bad input, slow callers and too much to do.

use std::io::{ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::support::*;

#[test]
fn ambiguous_and_oversized_requests_reach_no_backend() {
    let backend = Backend::echo();
    let server = Server::with(&open_api("a", &backend, ""));
    let post = |rest: &str| format!("POST /a/1 HTTP/1.1\r\nHost: a\r\n{rest}");
    for (request, status) in [
        (post("Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"), 400),
        (post("Content-Length: +1\r\n\r\na"), 400),
        (post("Content-Length : 1\r\n\r\na"), 400),
        (post("Transfer-Encoding: xchunked\r\n\r\n0\r\n\r\n"), 400),
        (post("Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"), 400),
        (post("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), 400),
        (post("Transfer-Encoding: chunked\r\n\r\nzz\r\n"), 400),
        (
            post("Content-Length: 50\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\nGET /a/1/hidden HTTP/1.1\r\n\r\n"),
            400,
        ),
        (post("Transfer-Encoding: chunked\r\n\r\n1;a\nb\r\nc\r\n0\r\n\r\n"), 400),
        (post("X-Folded: a\r\n b\r\n\r\n"), 400),
        (post("X-Bare: a\rb\r\n\r\n"), 400),
        (post("Host: b\r\n\r\n"), 400),
        ("GET /a/1 HTTP/1.1\r\n\r\n".into(), 400),
        ("GET /a/1 HTTP/1.1\r\nHost: a/b\r\n\r\n".into(), 400),
        ("POST /a/1 HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n".into(), 400),
        ("CONNECT /a/1 HTTP/1.1\r\nHost: a\r\n\r\n".into(), 400),
        (post(&format!("X-Long: {}\r\n\r\n", "x".repeat(66_000))), 431),
        (post(&format!("{}\r\n", "X-Many: 1\r\n".repeat(101))), 431),
    ] {
        let mut connection = server.connect();
        connection.write(&request).unwrap();
        assert_eq!(connection.read().unwrap().status(), status, "{request:.120}");
        assert!(connection.is_closed(), "{request:.120}");
    }
    assert_eq!(backend.calls(), 0);
}

#[test]
fn a_caller_that_drips_its_head_or_stops_reading_is_closed() {
    let stopped = Arc::new(AtomicBool::new(false));
    let noticed = stopped.clone();
    let backend = Backend::answering(move |_, to| {
        to.write("HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n")?;
        (0..1000).try_for_each(|_| to.write([0; 1_000_000])).inspect_err(|_| noticed.store(true, Ordering::SeqCst))
    });
    let server = Setup::new().set("gateway.head_timeout=500ms").set("gateway.body_timeout=500ms").start();
    server.apply(&open_api("a", &backend, "")).ok();
    let (mut dripping, mut silent) = (server.connect(), Connection::open(server.port("gateway.https")));
    dripping.send(&server.call("GET /first"));
    dripping.write("GET /a/1 HTTP/1.1\r\nX-Slow: ").unwrap();
    eventually("the dripping caller is closed", || dripping.write("x").is_err());
    assert!(silent.is_closed());
    let _unread = server.call("GET /a/1").start();
    eventually("the backend is let go", || stopped.load(Ordering::SeqCst));
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// `GET /a/1`, in HPACK.
fn headers(stream: u32) -> Vec<u8> {
    frame(1, 5, stream, b"\x82\x86\x04\x04/a/1\x01\x01a")
}

fn open_http2(server: &Server, settings: &[u8]) -> Connection {
    let mut connection = server.connect();
    connection.write([b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(), frame(4, 0, 0, settings)].concat()).unwrap();
    connection
}

#[test]
fn a_flood_of_resets_ends_its_connection_and_nothing_else() {
    let (stuck, backend) = (Backend::answering(|_, _| Ok(())), Backend::echo());
    let server = Server::with(&(open_api("a", &stuck, "") + &open_api("b", &backend, "")));
    // All at once, and then at a pace that lets each stream begin before it is reset.
    for pause in [0, 2] {
        let mut flood = open_http2(&server, &[]);
        let sent = (1..20_000).step_by(2).take_while(|stream| {
            let opened = flood.write(headers(*stream));
            std::thread::sleep(Duration::from_millis(pause));
            opened.and_then(|()| flood.write(frame(3, 0, *stream, &[0, 0, 0, 8]))).is_ok()
        });
        sent.count();
        let ended = flood.socket.read_to_end(&mut Vec::new());
        assert!(ended.as_ref().is_ok() || ended.is_err_and(|error| error.kind() == ErrorKind::ConnectionReset));
    }
    assert!(stuck.calls() < 1500, "{}", stuck.calls());
    assert_eq!(server.call("GET /b/1").verdict(), "200");
}

#[test]
fn an_http_2_stream_that_takes_nothing_gives_up_its_seat() {
    let backend = Backend::answering(|_, to| to.write(ok("", &"x".repeat(2 << 20))));
    let server = Setup::new().set("gateway.body_timeout=2s").set("gateway.max_in_flight=2").start();
    server.apply(&open_api("a", &backend, "")).ok();
    let mut shut = open_http2(&server, &[0, 4, 0, 0, 0, 0]);
    shut.write(headers(1)).unwrap();
    eventually("the call arrives", || backend.calls() == 1);
    assert_eq!(server.call("GET /a/1").verdict(), "503 overloaded");
    eventually("the seat is free", || server.call("GET /a/1").verdict() == "200");
}

#[test]
fn a_stalled_backend_fills_only_its_own_share() {
    let gate = Gate::default();
    let (stalled, quick) = (gate.backend(""), Backend::echo());
    let server = Setup::new().set("gateway.max_in_flight=40").start();
    server.apply(&(open_api("stalled", &stalled, "") + &open_api("quick", &quick, ""))).ok();
    let held: Vec<_> = (0..20).map(|_| server.call("GET /stalled/1").start()).collect();
    eventually("its share is taken", || stalled.calls() == 20);
    let shed = server.call("GET /stalled/1").send();
    assert_eq!((shed.verdict().as_str(), shed.header("retry-after")), ("503 overloaded", Some("1")));
    assert!((0..50).all(|_| server.call("GET /quick/1").verdict() == "200"));
    gate.set(true);
    assert!(held.into_iter().all(|mut call| call.read().unwrap().status() == 200));
    assert_eq!(server.call("GET /stalled/1").verdict(), "200");
}

#[test]
fn connections_past_the_limit_get_503_until_there_is_room() {
    let backend = Backend::echo();
    let server = Setup::new().set("gateway.max_connections=5").start();
    server.apply(&open_api("a", &backend, "")).ok();
    let (call, mut held) = (server.call("GET /a/1"), [(); 5].map(|()| server.connect()));
    assert!(held.iter_mut().all(|connection| connection.send(&call).status() == 200));
    for mut surplus in [server.connect(), server.connect_tls()] {
        assert_eq!(surplus.send(&call).verdict(), "503 overloaded");
        assert!(surplus.is_closed());
    }
    assert_eq!(held[0].send(&call).status(), 200);
    drop(held);
    eventually("there is room again", || call.verdict() == "200");
}
