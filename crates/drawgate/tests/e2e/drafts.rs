//! Nothing goes live unasked.

use serde_json::{Value, json};

use crate::support::*;

/// Changes the draft as the console does, and gives the reply.
fn edit_draft(server: &Server, name: &str, change: impl FnOnce(&mut Value)) -> Message {
    let route = server.route("apis", name);
    let read = server.rest(&format!("GET {route}")).send();
    let mut draft = read.json();
    change(&mut draft);
    server.rest(&format!("PUT {route}")).header("If-Match", read.header("etag").unwrap()).json(draft).send()
}

#[test]
fn a_rollback_returns_to_what_that_environment_served() {
    let (backend, server) = (Backend::echo(), Setup::new().set("gateway.environment=production").start());
    server.apply("{kind: Environment, name: production}").ok();
    for number in 1..=4 {
        let environments = "auth: none, environments: {default: {}, production: {deploy: false}}";
        server.apply(&api_at("echo", &format!("{{url: '{}/{number}'}}", backend.url), environments)).ok();
        if number != 2 {
            server.run("api promote echo 1 --to production").ok();
        }
    }
    for expected in ["/3", "/1"] {
        server.run("api rollback echo 1 --environment production").ok();
        assert_eq!((server.call("GET /echo/1").verdict(), backend.last().target()), ("200".into(), expected));
    }
    server.run("api rollback echo 1 --environment production").fails_with(&["served none before revision 1"]);
    let listed = server.run("api revisions echo 1").ok();
    let history = listed.lines().filter(|line| line.starts_with("production"));
    let history: Vec<_> =
        history.map(|line| line.split_whitespace().skip(1).take(2).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(history, ["1 rollback", "3 rollback", "4 promote", "3 promote", "1 promote"], "{listed}");
}

#[test]
fn a_typed_password_belongs_to_its_revision() {
    let backend = Backend::echo();
    let manifest = open_api("echo", &backend, "auth: {header: {name: X-Key, value: first}}");
    let server = Server::with(&manifest);
    assert_has(&server.apply(&manifest).ok(), &["No changes"]);
    let sent = |version: &str| {
        assert_eq!(server.call(&format!("GET /echo/{version}")).verdict(), "200");
        backend.last().header("x-key").unwrap().to_owned()
    };
    let route = server.route("apis", "echo");
    let opened_earlier = server.rest(&format!("GET {route}")).send();
    let typing =
        |value: &'static str| move |draft: &mut Value| draft["backend"]["auth"]["header"]["value"] = value.into();
    assert_eq!(edit_draft(&server, "echo", typing("second")).verdict(), "200");
    assert_eq!(sent("1"), "first");
    server.run("api try echo 1 GET /").ok();
    assert_eq!(backend.last().header("x-key"), Some("second"));

    let mut theirs = opened_earlier.json();
    typing("theirs")(&mut theirs);
    let overwrite = server.rest(&format!("PUT {route}")).header("If-Match", opened_earlier.header("etag").unwrap());
    assert_eq!(overwrite.json(theirs).send().status(), 412);

    server.run("api deploy echo 1").ok();
    assert_eq!(sent("1"), "second");
    server.run("api new-version echo 1 2").ok();
    server.run("api state echo 2 published").ok();
    server.run("api rollback echo 1").ok();
    assert_eq!([sent("1"), sent("2")], ["first", "second"]);
    server.run("delete api echo 1").ok();
    assert_eq!(sent("2"), "second");
    let left = server.json("list secret");
    let left: Vec<_> = left.as_array().unwrap().iter().map(|secret| text(secret, "name")).collect();
    assert_eq!(left, ["echo 1 backend #2", "echo 2 backend"]);

    server.apply("{kind: Secret, name: echo 2 backend, value: rotated}").ok();
    assert_eq!(sent("2"), "rotated");
}

#[test]
fn the_store_shows_the_name_and_the_version_that_are_deployed() {
    let backend = Backend::echo();
    let server = Server::with(&[api("echo", &backend, ""), application("shop", &[])].concat());
    assert_eq!(edit_draft(&server, "echo", |draft| draft["version"] = "2-secret".into()).verdict(), "200");
    server.run("app subscribe shop echo 1").ok();
    for line in
        ["store search", "store show echo 1", "store definition echo 1", "api catalog", "app subscriptions shop"]
    {
        assert!(!server.json(line).to_string().contains("2-secret"), "{line}");
    }
    assert_eq!(server.verdict(&server.token("shop")), "200");
    server.apply(&api("echo", &backend, "").replace("/echo", "/other")).fails_with(&["echo 1 is still deployed"]);
    server.run("api deploy echo 2-secret").ok();
    assert_eq!(server.json("store search")[0]["version"], "2-secret");
}

#[test]
fn the_default_version_stands_outside_revisions_and_a_change_of_it_is_checked() {
    let backend = Backend::echo();
    let version = |version: u32, path: &str, operations: &str| {
        let backend = format!("{{url: '{}/{path}'}}", backend.url);
        api_at("echo", &backend, &format!("auth: none, operations: [{operations}]"))
            .replace("version: 1", &format!("version: {version}"))
    };
    let (read, write) = ("{method: GET, path: /x}", "{method: GET, path: /x}, {method: POST, path: /x}");
    let server = Server::with(&[version(1, "old", write), version(2, "two", read)].concat());
    server.apply(&version(1, "new", write)).ok();
    let served = || (server.call("GET /echo/x").verdict(), backend.last().target().to_owned());
    server.run("api make-default echo 1").ok();
    assert_eq!(served(), ("200".into(), "/new/x".into()));
    server.run("api rollback echo 1").ok();
    assert_eq!(served(), ("200".into(), "/old/x".into()));

    server.run("api make-default echo 2 --refuse-breaking").fails_with(&["default version of echo from 1", "POST /x"]);
    assert_eq!(served(), ("200".into(), "/old/x".into()));
    let ran = server.run("api make-default echo 2");
    assert_has(&(ran.out + &ran.err), &["breaks its callers in default", "POST /x"]);
    assert_eq!(served(), ("200".into(), "/two/x".into()));
    assert_has(&server.apply(&server.run("export").ok()).ok(), &["No changes"]);

    let both = version(1, "new", write).replace("state:", "default_version: true, state:");
    server.apply_with("--force", &both).fails_with(&["default_version: both"]);

    // A version that is not served yet takes nothing, and deleting it gives the choice back.
    let unserved = version(3, "three", read).replace("state: published", "default_version: true");
    server.apply_with("--force", &[version(2, "two", read), unserved].concat()).ok();
    server.run("delete api echo 3").ok();
    assert_eq!(
        (served(), server.json("api show echo 2")["default_version"].take()),
        (("200".into(), "/two/x".into()), json!(true))
    );
}

#[test]
fn importing_again_does_not_serve_what_was_removed() {
    let (backend, server) = (Backend::echo(), Server::start());
    let import = |paths: &[&str]| {
        let paths: Value = paths.iter().map(|path| (*path, json!({"get": {"responses": {}}}))).collect();
        let description = json!({"openapi": "3.0.0", "info": {"title": "echo", "version": "1"}, "paths": paths});
        server.setup.write("echo.json", description.to_string());
        server.run(&format!("api import echo.json --backend {} --auth none", backend.url))
    };
    import(&["/public", "/internal"]).ok();
    server.run("api state echo 1 published").ok();
    let removed = edit_draft(&server, "echo", |draft| {
        draft["operations"].as_array_mut().unwrap().retain(|operation| operation["path"] != "/internal")
    });
    assert_eq!(removed.verdict(), "200");
    for _ in 0..2 {
        let ran = import(&["/public", "/internal", "/new"]);
        assert_has(&(ran.out + &ran.err), &["GET /internal was removed"]);
        let statuses =
            ["public", "new", "internal"].map(|path| server.call(&format!("GET /echo/1/{path}")).send().status());
        assert_eq!(statuses, [200, 200, 404]);
    }
}

#[test]
fn every_edit_can_be_tied_to_what_was_read() {
    let backend = Backend::echo();
    let server = Server::with(&[api("echo", &backend, ""), application("shop", &["echo"]), user("ada", "")].concat());
    let [api, shop, ada] =
        [("apis", "echo"), ("applications", "shop"), ("users", "ada")].map(|(of, name)| server.route(of, name));
    let subscriber = server.rest(&format!("GET {api}/subscriptions")).send().json()["items"][0].take();
    let block = format!("PUT {api}/subscriptions/{}/block", text(&subscriber, "id"));
    for (line, body) in [
        (format!("PUT {ada}/lock"), json!({"locked": true})),
        (format!("POST {api}/default"), json!({})),
        (format!("POST {api}/versions"), json!({"version": "2"})),
        (format!("POST {api}/carry-subscriptions"), json!({"from": "2"})),
        (format!("POST {shop}/subscriptions"), json!({"api": "echo", "version": "1"})),
        (format!("DELETE {shop}/subscriptions/{}", text(&subscriber, "id")), json!({})),
        (block.clone(), json!({"blocked": true})),
    ] {
        assert_eq!(server.rest(&line).header("If-Match", "\"stale\"").json(body).send().status(), 412, "{line}");
    }
    let as_shown =
        |blocked| server.rest(&block).header("If-Match", text(&subscriber, "etag")).json(json!({"blocked": blocked}));
    assert_eq!([as_shown(true).send().status(), as_shown(false).send().status()], [200, 412]);
}
