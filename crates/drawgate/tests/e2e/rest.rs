//! What holds for every route of the REST API.

use serde_json::json;

use crate::support::*;

#[test]
fn an_edit_with_a_stale_tag_is_refused_and_a_rename_keeps_the_id() {
    let backend = Backend::echo();
    let server = Server::with(&(api("echo", &backend, "plans: [Gold]") + &application("shop", &["echo"])));
    let route = server.route("plans", "gold");
    let read = server.rest(&format!("GET {route}")).send();
    let put = |name: &str| {
        server
            .rest(&format!("PUT {route}"))
            .header("If-Match", read.header("etag").unwrap())
            .json(json!({"name": name}))
            .verdict()
    };
    assert_eq!([put("Silver"), put("Platinum"), put("Lost")], ["409 conflict", "200", "412 precondition-failed"]);
    assert_eq!(server.route("plans", "platinum"), route);
    assert_eq!(
        [&server.json("api show echo 1")["plans"][0], &server.json("app show shop")["subscriptions"][0]["plan"]],
        ["Platinum"; 2]
    );
    assert_eq!(server.rest(&format!("DELETE {route}")).verdict(), "409 conflict");

    let trail = server.rest(&format!("GET /audit?resource={}", read.json()["id"].as_str().unwrap())).send().json();
    assert!(
        trail["items"][0]["changes"]
            .as_array()
            .unwrap()
            .contains(&json!({"field": "name", "before": "Gold", "after": "Platinum"}))
    );
}

#[test]
fn lists_are_paged() {
    let server = Server::start();
    for number in 0..3 {
        assert_eq!(server.rest("POST /plans").json(json!({"name": format!("p{number}")})).verdict(), "201");
    }
    for (list, length) in [("plans", 7), ("audit", 10)] {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = server.rest(&format!("GET /{list}?limit=2{cursor}")).send().json();
            items.extend(page["items"].as_array().unwrap().clone());
            let Some(next) = page["next"].as_str() else { break };
            cursor = format!("&cursor={next}");
        }
        assert_eq!(
            (items.len(), json!(items)),
            (length, server.rest(&format!("GET /{list}")).send().json()["items"].take())
        );
    }
}

#[test]
fn a_bad_request_gets_a_problem_document_that_names_the_field() {
    let server = Setup::new().set("control.max_body=1KiB").start();
    let post = || server.rest("POST /plans");
    for (request, verdict, field) in [
        (
            post().json(json!({"name": "a", "limits": [{"requests": 0, "per": "1s"}]})),
            "400 invalid-request",
            "limits[0].requests",
        ),
        (post().json(json!({"kind": "User", "name": "a"})), "400 invalid-request", "kind"),
        (post().json(json!({"name": "a\u{1b}[2J"})), "400 invalid-request", "name"),
        (post().header("Content-Type", "application/json").body("{\"name\": "), "400 invalid-request", ""),
        (post().form("name=a"), "415 unsupported-media-type", ""),
        (post().json(json!({"name": "a".repeat(2000)})), "413 too-large", ""),
        (
            server
                .rest("POST /apis")
                .json(json!({"name": "a", "version": 1, "context": "/a", "openapi": "/etc/hosts"})),
            "400 invalid-request",
            "openapi",
        ),
        (server.rest("GET /plans?limit=0"), "400 invalid-request", "limit"),
        (server.rest("GET /plans?cursor=x"), "400 invalid-request", "cursor"),
        (server.rest("GET /plans?nmae=x"), "400 invalid-request", ""),
        (server.rest("POST /apply?wait=x"), "400 invalid-request", "wait"),
        (server.rest("GET /plans/Gold"), "404 not-found", ""),
        (server.rest("GET /nothing"), "404 not-found", ""),
        (server.rest("PATCH /plans"), "405 method-not-allowed", ""),
    ] {
        let reply = request.send();
        let found = (
            reply.verdict(),
            reply.json()["field"].as_str().unwrap_or_default().to_owned(),
            reply.header("content-type"),
        );
        assert_eq!(found, (verdict.into(), field.into(), Some("application/problem+json")), "{}", reply.text());
    }
}

#[test]
fn each_format_of_a_download_has_its_media_type_in_the_description() {
    let server = Server::start();
    server.setup.write("echo.yaml", "{openapi: 3.0.3, info: {title: echo, version: '1'}, paths: {/a: {get: {}}}}");
    server.run("api import echo.yaml --backend http://127.0.0.1:1 --publish").ok();
    let (description, api) = (server.rest("GET /openapi.json").send().json(), server.route("apis", "echo"));
    for (path, formats) in [
        ("/audit/export", ["csv", "jsonl"]),
        ("/apis/{id}/definition", ["json", "yaml"]),
        ("/store/apis/{id}/definition", ["json", "yaml"]),
    ] {
        let described = &description["paths"][format!("/api/v1{path}")]["get"]["responses"]["200"]["content"];
        for format in formats {
            let reply = server.rest(&format!("GET {}?format={format}", path.replace("/apis/{id}", &api))).send();
            let media_type = reply.header("content-type").unwrap().split(';').next().unwrap();
            assert!(described.get(media_type).is_some(), "{path}: {media_type}");
        }
    }
}
