//! Slow and idle clients cost only themselves.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::Duration;

use drawgate_testbed::Process;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::*;

// These are the kinds of HTTP/2 frames.
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;

#[test]
fn idle_connections_silence_neither_the_probes_nor_the_token_endpoint() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let server = Server::with(&application("shop", &[]));
    let (secret, port) = (server.secret("shop"), server.port("control.http"));
    let mut idle: Vec<_> = (0..4200).map(|_| Connection::open(port)).collect();
    assert_eq!(server.control("GET /readyz").send().status(), 200);
    assert_eq!(server.oauth("token", &secret, "grant_type=client_credentials").status(), 200);
    assert!(idle[0].is_closed());
    assert_eq!(idle[1000].send(&server.control("GET /healthz")).status(), 200);
}

fn http2_frame(kind: u8, flags: u8, stream: &[u8], payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], stream, payload].concat()
}

/// Waits for 31 requests on one connection. It then fills the windows of the last 30 with small events, and answers the first.
fn flood_all_but_the_first(mut socket: TcpStream, first_arrived: mpsc::Sender<()>) -> io::Result<()> {
    socket.read_exact(&mut [0; 24])?;
    socket.write_all(&[0, 1].map(|acknowledges| http2_frame(SETTINGS, acknowledges, &[0; 4], &[])).concat())?;
    let mut streams = Vec::new();
    while streams.len() < 31 {
        let (head, _) = read_frame(&mut socket)?;
        if head[3] == HEADERS {
            // In HPACK, 0x88 is the status 200.
            socket.write_all(&http2_frame(HEADERS, 4, &head[5..], &[0x88]))?;
            streams.push(head[5..].to_vec());
            first_arrived.send(()).ok();
        }
    }
    for stream in &streams[1..] {
        socket.write_all(&http2_frame(DATA, 0, stream, &[b'e'; 50]).repeat(5000))?;
    }
    socket.write_all(&http2_frame(DATA, 1, &streams[0], b"whole"))?;
    io::copy(&mut socket, &mut io::sink()).map(drop)
}

#[test]
fn stalled_readers_of_small_events_end_no_other_stream_to_their_backend() {
    if !has("nghttp", "nghttp2-client") {
        return;
    }
    let (listener, (arrived, arrival)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let backend = format!("{{url: 'http://{}', protocol: http2}}", listener.local_addr().unwrap());
    std::thread::spawn(move || flood_all_but_the_first(listener.accept()?.0, arrived));
    let apis = ["healthy", "events"].map(|name| api_at(name, &backend, "auth: none")).concat();
    let server = Setup::new().set("gateway.workers=1").serving(&apis);
    let mut healthy = server.call("GET /healthy/1").start();
    arrival.recv_timeout(Duration::from_secs(20)).unwrap();
    // With a window of zero bytes, a reader takes nothing.
    let url = format!("http://127.0.0.1:{}/events/1", server.port("gateway.http"));
    let _readers = Process::spawn(server.setup.program("nghttp").args(["-n", "-w", "0", "-m", "30", &url])).unwrap();
    assert_eq!(healthy.read().unwrap().text(), "whole");
}

/// Gives a frame's head and its payload.
fn read_frame(socket: &mut TcpStream) -> io::Result<([u8; 9], Vec<u8>)> {
    let mut head = [0; 9];
    socket.read_exact(&mut head)?;
    let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
    socket.read_exact(&mut payload).map(|()| (head, payload))
}

#[test]
fn stalled_uploads_of_small_frames_end_no_other_stream_of_their_caller() {
    // This backend never finishes a handshake, so the gateway reads no upload.
    let (deaf, backend) = (TcpListener::bind("127.0.0.1:0").unwrap(), Backend::echo());
    let uploads = api_at("uploads", &format!("{{url: 'https://{}'}}", deaf.local_addr().unwrap()), "auth: none");
    let server = Server::with(&(uploads + &open_api("healthy", &backend, "")));
    let mut socket = server.connect().socket;
    socket
        .write_all(&[b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", &http2_frame(SETTINGS, 0, &[0; 4], &[])[..]].concat())
        .unwrap();
    while read_frame(&mut socket).unwrap().0[3] != WINDOW_UPDATE {}
    socket.write_all(&http2_frame(SETTINGS, 1, &[0; 4], &[])).unwrap();

    // In HPACK this is `POST`, `http`, the authority `x`, and a path.
    let post = |path: &str| [&[0x83, 0x86, 1, 1, b'x', 4, path.len() as u8], path.as_bytes()].concat();
    for stream in (1..60_u32).step_by(2).map(u32::to_be_bytes) {
        socket.write_all(&http2_frame(HEADERS, 4, &stream, &post("/uploads/1"))).unwrap();
        socket.write_all(&http2_frame(DATA, 0, &stream, &[b'e'; 50]).repeat(5000)).unwrap();
    }
    let healthy = 61_u32.to_be_bytes();
    socket.write_all(&http2_frame(HEADERS, 4, &healthy, &post("/healthy/1"))).unwrap();
    socket.write_all(&http2_frame(DATA, 1, &healthy, b"whole")).unwrap();
    loop {
        let (head, payload) = read_frame(&mut socket).unwrap();
        assert_ne!(head[3], GOAWAY, "{}", String::from_utf8_lossy(&payload));
        if head[3] == DATA && head[5..] == healthy {
            return assert_eq!(payload, b"whole");
        }
    }
}

#[test]
fn stalled_uploads_to_one_api_leave_room_for_the_bodies_of_another() {
    let backend = Backend::echo();
    let apis =
        ["crowded", "quiet"].map(|name| api(name, &backend, "auth: none, policies: {request: [{remove-json: a}]}"));
    let server = Setup::new().set("gateway.max_buffered_total=4MiB").serving(&apis.concat());
    let upload = |api: &str| server.call(&format!("POST /{api}/1")).json(serde_json::json!({"b": "x".repeat(300_000)}));
    let stall = |_| {
        let mut connection = server.connect();
        // The gateway may have refused it already.
        connection.write(&upload("crowded").bytes()[..100_000]).ok();
        connection
    };
    let stalled: Vec<_> = (0..100).map(stall).collect();
    eventually("its own API is full", || upload("crowded").try_send().is_ok_and(|it| it.verdict() == "503 overloaded"));
    assert_eq!(upload("quiet").verdict(), "200");
    drop(stalled);
    eventually("there is room again", || upload("crowded").try_send().is_ok_and(|it| it.status() == 200));
}
