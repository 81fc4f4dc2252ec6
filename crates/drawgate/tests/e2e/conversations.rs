//! The gateway reads plain requests itself and leaves the others to hyper. Nobody may be able to tell the two apart.

use std::io::Read;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::support::{Backend, Connection, Server, ok, open_api};

const METHODS: &[&str] = &["GET", "POST", "POST", "HEAD", "PURGE", "CONNECT", "G T"];
const TARGETS: &[&str] = &[
    "/a/1/sized",
    "/a/1/sized?q=%20#f",
    "/a/1/chunked",
    "/a/1/204",
    "/a/1/304",
    "/a/1/empty",
    "/a/1/large",
    "/none",
    "/a/1/\u{e9}",
    "http://h/a/1/sized",
    "*",
];
const VERSIONS: &[&str] = &["HTTP/1.1", "HTTP/1.1", "HTTP/1.1", "HTTP/1.1", "HTTP/1.1", "HTTP/1.0", "HTTP/1.2"];
const FIELDS: &[&str] = &[
    "X-A: 1\r\nx-a:2 \r\n",
    "X-Empty:\r\n",
    "X-Bytes: \u{e9}\t!\r\n",
    "X-Bare: a\n",
    "Connection: Keep-Alive\r\n",
    "Connection: close\r\n",
    "Connection: x-a, close\r\n",
    "Host: other\r\n",
    "X-Folded: a\r\n b\r\n",
    "X-Space : a\r\n",
];
const BODIES: &[&str] = &[
    "\r\n",
    "\r\n",
    "Content-Length: 0\r\n\r\n",
    "Content-Length: 5\r\n\r\nhello",
    "content-length:  005 \r\n\r\nhello",
    "Content-Length: 35\r\n\r\nGET /a/1/hidden HTTP/1.1\r\nHost:h\r\n\n",
    "Content-Length: 3\r\n\r\nhello",
    "Content-Length: 5\r\nContent-Length: 5\r\n\r\nhello",
    "Content-Length: 5\r\nContent-Length: 0\r\n\r\nhello",
    "Content-Length: +5\r\n\r\nhello",
    "Content-Length: 5, 5\r\n\r\nhello",
    "Content-Length:\r\n\r\n",
    "Content-Length: 18446744073709551621\r\n\r\nhello",
    "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n",
];

fn backend() -> Backend {
    Backend::answering(|request, to| {
        let reply = match request.target().split('?').next().unwrap() {
            "/chunked" => "HTTP/1.1 200 Fine\r\nTrailer: x-sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\nx-sum: 1\r\n\r\n".into(),
            "/204" => "HTTP/1.1 204 No Content\r\nContent-Length: 0\r\n\r\n".into(),
            "/304" => "HTTP/1.1 304 Not Modified\r\nContent-Length: 7\r\n\r\n".into(),
            "/empty" => ok("", ""),
            "/large" => ok("", &"x".repeat(9000)),
            _ => ok("Set-Cookie: a=1\r\nSet-Cookie: b=2\r\n", "reply\n"),
        };
        let end = if request.line.starts_with("HEAD") { reply.find("\r\n\r\n").unwrap() + 4 } else { reply.len() };
        to.write(&reply[..end])
    })
}

#[test]
fn both_readers_of_requests_give_the_same_conversation() {
    let backend = backend();
    let server = Server::with(&open_api("a", &backend, ""));
    let converse = |mut connection: Connection, requests: &str| {
        let (before, mut said) = (backend.calls(), Vec::new());
        connection
            .write(format!(
                "{requests}GET /a/1/last HTTP/1.1\r\nHost: h\r\nX-Request-Id: r\r\nConnection: close\r\n\r\n"
            ))
            .unwrap();
        connection.socket.read_to_end(&mut said).unwrap();
        // Fields of different names have no order, and hyper does not always announce that it will close.
        let is_compared = |line: &&str| !line.starts_with("date: ") && *line != "connection: close";
        let sorted = |part: &str| {
            let mut lines: Vec<_> = part.lines().filter(is_compared).map(String::from).collect();
            lines.sort_by_key(|line| line.split_once(": ").map(|(name, _)| name.to_owned()));
            lines
        };
        let heard = backend.seen().split_off(before).into_iter().map(|mut it| {
            it.headers.sort_by(|one, other| one.0.cmp(&other.0));
            (it.line, it.headers, it.body)
        });
        (String::from_utf8_lossy(&said).split("\r\n\r\n").map(sorted).collect::<Vec<_>>(), heard.collect::<Vec<_>>())
    };
    let one = prop::sample::select;
    let request = (one(METHODS), one(TARGETS), one(VERSIONS), prop::collection::vec(one(FIELDS), 0..2), one(BODIES))
        .prop_map(|(method, target, version, fields, body)| {
            format!("{method} {target} {version}\r\nHost: h\r\nX-Request-Id: r\r\n{}{body}", fields.concat())
        });
    let config =
        ProptestConfig { cases: 800, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..Default::default() };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(request, 1..3), |requests| {
        let mut with_hyper = server.connect();
        with_hyper.send(&server.call("GET /none").header("TE", "gzip"));
        prop_assert_eq!(converse(server.connect(), &requests.concat()), converse(with_hyper, &requests.concat()));
        Ok(())
    });
    outcome.unwrap();
    assert!(backend.calls() > 500 && backend.seen().iter().all(|it| it.target() != "/hidden"));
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
