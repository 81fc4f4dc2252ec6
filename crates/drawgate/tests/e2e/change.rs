//! Changes while traffic flows.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::protocols::{assert_echoes, open_websocket, websocket_backend};
use crate::support::*;

#[track_caller]
fn apply(server: &Server, manifests: Vec<Value>) {
    let reply = server.rest("POST /apply").json(json!({"manifests": manifests})).send();
    assert_eq!(reply.json()["changed"], true, "{}", reply.text());
}

fn manifest(name: &str, backend: Value) -> Value {
    json!({"kind": "Api", "name": name, "version": "1", "context": format!("/{name}"), "state": "published", "auth": ["none"], "backend": backend})
}

#[test]
fn every_reply_comes_from_wholly_one_configuration() {
    let backends = ["one", "two"].map(|name| {
        Backend::answering(move |request, to| {
            to.write(ok("", &format!("{name} {} {}", request.target(), request.all("x-key").concat())))
        })
    });
    let configuration = |turn: usize| {
        let (name, url) = (["one", "two"][turn % 2], &backends[turn % 2].url);
        vec![manifest(
            "a",
            json!({"url": format!("{url}/{name}"), "auth": {"header": {"name": "X-Key", "value": name}}}),
        )]
    };
    let (server, done) = (Server::start(), AtomicBool::new(false));
    apply(&server, configuration(1));
    let load = || {
        let (mut connection, request) = (server.connect(), server.call("POST /a/1").body("x"));
        let replies =
            (0..200_000).take_while(|_| !done.load(Ordering::SeqCst)).map(|_| connection.send(&request).text());
        replies
            .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(1)))
            .collect::<std::collections::BTreeSet<_>>()
    };
    std::thread::scope(|scope| {
        let loads = [(); 3].map(|()| scope.spawn(load));
        (0..200).for_each(|turn| apply(&server, configuration(turn)));
        done.store(true, Ordering::SeqCst);
        loads.into_iter().for_each(|load| {
            assert_eq!(load.join().unwrap(), ["one /one one".to_owned(), "two /two two".into()].into())
        });
    });
    assert!(backends.iter().all(|backend| backend.connections() <= 6), "pools outlive redeploys");
}

#[test]
fn a_websocket_outlives_edits_of_other_apis_and_of_its_own() {
    let chat = api_at("chat", &websocket_backend(1), "");
    let server = Server::with(&(chat.clone() + &application("shop", &["chat"])));
    let mut socket = open_websocket(&server, "/chat/1", &server.token("shop")).unwrap();
    for turn in 0..100 {
        apply(&server, vec![manifest("other", json!({"url": format!("http://127.0.0.1:1/{turn}")}))]);
        assert_echoes(&mut socket, turn.to_string().into());
    }
    server.apply(&chat.replace("state:", "description: edited, state:")).ok();
    assert_echoes(&mut socket, "still open".into());
}

/// Memory is the benchmark's to show; threads and descriptors can be counted exactly.
#[test]
fn applying_three_hundred_targets_again_and_again_leaves_nothing_behind() {
    let (backend, server) = (Backend::echo(), Setup::new().set("gateway.workers=1").start());
    let descriptors = || std::fs::read_dir(format!("/proc/{}/fd", server.process.child.id())).unwrap().count();
    let mut counts = Vec::new();
    for turn in 0..500 {
        let targets: Vec<_> = (0..300).map(|number| format!("{}/{turn}/{number}", backend.url)).collect();
        apply(&server, vec![manifest("a", json!({"targets": targets}))]);
        assert_eq!(server.call("GET /a/1").verdict(), "200");
        counts.push(descriptors());
    }
    assert!(counts[499] <= counts[50] + 8 && backend.connections() == 1, "{counts:?}");
}
