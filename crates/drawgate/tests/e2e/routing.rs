//! Which operation a path reaches, and what the backend sees of it.

use crate::support::*;

#[test]
fn the_rest_of_the_path_is_appended_to_the_backend_unchanged() {
    let backend = Backend::echo();
    let at = |name, path| api_at(name, &format!("{{url: '{}{path}'}}", backend.url), "auth: none");
    let repos = api("git", &backend, "auth: none, operations: [{method: GET, path: '/repos/{id}/tags'}]");
    let server = Server::with(&[at("shop", "/v2/items"), at("slash", "/v2/"), at("root", ""), repos].concat());
    for (sent, seen) in [
        ("/shop/1", "/v2/items"),
        ("/shop/1/", "/v2/items/"),
        ("/shop/1?a=1", "/v2/items?a=1"),
        ("/shop/1?", "/v2/items?"),
        ("/shop/1/x?t=a&x=1&t=b&e=%2f+%zz", "/v2/items/x?t=a&x=1&t=b&e=%2f+%zz"),
        ("/%73hop/1/%41%2f;p//q", "/v2/items/%41%2f;p//q"),
        ("http://example.test/shop/1/absolute", "/v2/items/absolute"),
        ("/slash/1", "/v2/"),
        ("/slash/1/x", "/v2/x"),
        ("/root/1?q", "/?q"),
        ("/git/1/repos/team%2Fapp/tags", "/repos/team%2Fapp/tags"),
    ] {
        assert_eq!(server.call(&format!("GET {sent}")).verdict(), "200", "{sent}");
        assert_eq!(backend.last().target(), seen);
    }
}

/// Each template needs a scope named after it, so the 403 tells which one a path reached.
#[track_caller]
fn assert_reaches(templates: &[&str], cases: &[(&str, &str)]) {
    let backend = Backend::echo();
    let operations: Vec<_> =
        templates.iter().map(|path| format!("{{method: GET, path: '{path}', scopes: ['{path}']}}")).collect();
    let reversed: Vec<_> = operations.iter().rev().cloned().collect();
    let apis = [("up", operations), ("down", reversed)]
        .map(|(name, list)| api(name, &backend, &format!("operations: [{}]", list.join(", "))));
    let server = Server::with(&(apis.concat() + &application("shop", &["up", "down"])));
    let token = server.token("shop");
    for (base, (path, template)) in ["up", "down"].iter().flat_map(|base| cases.iter().map(move |case| (base, case))) {
        let reply = server.call(&format!("GET /{base}/1{path}")).bearer(&token).send();
        assert_has(reply.header("www-authenticate").unwrap_or(&reply.text()), &[&format!("scope=\"{template}\"")]);
    }
}

#[test]
fn the_most_literal_template_wins_in_any_order() {
    assert_reaches(
        &[
            "/u/{id}/{tab}",
            "/u/{id}/keys",
            "/a",
            "/a/",
            "/only",
            "/b/{id}",
            "/b/search",
            "/b/{key}/info",
            "/jobs/{id}:cancel",
            "/jobs/{id}",
            "/{name}.{ext}",
        ],
        &[
            ("/u/7/keys", "/u/{id}/keys"),
            ("/u/7/posts", "/u/{id}/{tab}"),
            ("/a", "/a"),
            ("/a/", "/a/"),
            ("/only/", "/only"),
            ("/b/7", "/b/{id}"),
            ("/b/search", "/b/search"),
            ("/b/search/info", "/b/{key}/info"),
            ("/jobs/9:cancel", "/jobs/{id}:cancel"),
            ("/jobs/9", "/jobs/{id}"),
            ("/a.json", "/{name}.{ext}"),
        ],
    );
}

#[test]
fn contexts_match_whole_segments_and_the_longest_wins() {
    let backend = Backend::echo();
    let at = |name: &str, context: &str| {
        let manifest = api_at(name, &format!("{{url: '{}/{name}'}}", backend.url), "auth: none, default_version: true");
        manifest.replace(&format!("context: /{name}"), &format!("context: '{context}'"))
    };
    let server =
        Server::with(&[at("first", "/pay"), at("second", "/pay/eu"), at("placed", "/v{version}/placed")].concat());
    assert_eq!(server.call("GET /payroll").verdict(), "404 no-such-api");
    for (sent, seen) in [
        ("/pay/europe", "/first/europe"),
        ("/pay/eu/x", "/second/x"),
        ("/pay/1/x", "/first/x"),
        ("/v1/placed/x", "/placed/x"),
        ("/placed/x", "/placed/x"),
    ] {
        server.call(&format!("GET {sent}")).send();
        assert_eq!(backend.last().target(), seen);
    }
}

#[test]
fn no_spelling_gets_past_a_secured_operation() {
    let backend = Backend::echo();
    let server = Server::with(
        &[
            api("a", &backend, "operations: [{method: GET, path: /public/*, auth: none}, {method: GET, path: /admin}]"),
            api("b", &backend, "operations: [{method: GET, path: /*, auth: none}, {method: GET, path: /admin/users}]"),
        ]
        .concat(),
    );
    for path in [
        "/a/1/public/../admin",
        "/a/1/public/%2e%2e/admin",
        "/b/1/admin%2Fusers",
        "/b/1//admin/users",
        "/b/1/ADMIN/users",
        "/b/1/admin;x/users",
    ] {
        assert_eq!(server.call(&format!("GET {path}")).verdict(), "400 invalid-request", "{path}");
    }
    for line in ["GET /a/1/%61dmin", "GET /b/1/admin/users/", "GET /b/1/admin/users#x"] {
        assert_eq!(server.call(line).verdict(), "401 missing-credentials", "{line}");
    }
    assert_eq!(server.call("HEAD /b/1/admin/users").send().status(), 401);
    assert_eq!(backend.calls(), 0);
    assert_eq!(
        [server.call("GET /a/1/public/x").verdict(), server.call("GET /b/1/Other%2Fpath").verdict()],
        ["200", "200"]
    );
}
