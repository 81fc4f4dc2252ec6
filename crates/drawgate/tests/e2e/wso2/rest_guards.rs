//! What WSO2's calls may not do: lose a setting, open an API or pass a permission.

use super::rest_client::*;
use super::*;

#[test]
fn a_change_through_wso2s_calls_keeps_what_they_cannot_say() {
    let (backend, other) = (Backend::echo(), Backend::echo());
    let more = "approval: true, limits: [{concurrent: 9}], policies: {request: [{set-header: {name: X-Ours, value: '${api.name}'}}]}, \
        operations: [{method: '*', path: /a, scopes: [one, two]}, {method: GET, path: /b, auth: [api-key]}]";
    let server = start(&api_at(
        "ours",
        &format!("{{url: '{}', retries: 4, auth: {{basic: {{username: u, password: p}}}}}}", backend.url),
        more,
    ));
    let (pipeline, before) = (Pipeline::new(&server, "admin", APICTL), server.stored("ours"));
    let at = format!("{P}/apis/{}", text(&before, "id"));
    let differing = || {
        let now = server.stored("ours");
        before
            .as_object()
            .unwrap()
            .keys()
            .chain(now.as_object().unwrap().keys())
            .filter(|it| now[it] != before[it] && !["meta", "annotations"].contains(&it.as_str()))
            .cloned()
            .collect::<std::collections::BTreeSet<_>>()
    };
    let mut shown = pipeline.get(&at);
    pipeline.json(&format!("PUT {at}"), 200, with(shown.clone(), json!({"context": "/moved"})));
    pipeline.import(
        "overwrite=true",
        200,
        &pipeline.send(&format!("GET {P}/apis/export?name=ours&version=1"), 200, |it| it).body,
    );
    assert!(differing().is_empty(), "{:?}", differing());

    shown["endpointConfig"]["production_endpoints"]["url"] = other.url.clone().into();
    shown["operations"].as_array_mut().unwrap().push(json!({"target": "/c", "verb": "GET", "authType": "None"}));
    pipeline.json(&format!("PUT {at}"), 200, shown.clone());
    assert_eq!(Vec::from_iter(differing()), ["anonymous_limits", "backend", "operations"]);
    let after = server.stored("ours");
    assert_eq!(after["backend"], with(before["backend"].clone(), json!({"url": other.url})));
    assert_eq!(
        (&after["operations"][0], &after["operations"][5]),
        (&json!({"method": "GET", "path": "/a", "scopes": ["one", "two"]}), &before["operations"][1])
    );
    assert_eq!(server.call("GET /ours/1/c").verdict(), "404 no-such-operation");
    pipeline.deploy(text(&before, "id"));
    assert_eq!((server.call("GET /ours/1/c").verdict().as_str(), other.last().header("x-ours")), ("200", Some("ours")));

    shown["apiPolicies"]["request"] = json!([{"policyName": "unheard"}]);
    assert_has(
        text(&pipeline.json(&format!("PUT {at}"), 400, shown), "description"),
        &["the policy `unheard` is not in the project"],
    );
    let held = [
        file("Policies/js_v1.j2", "<script/>"),
        project("held", &backend.url, json!({"apiPolicies": {"request": [{"policyName": "js"}]}})).remove(0),
    ];
    let reply = pipeline.import("", 200, &deployed(held.into()));
    assert_has(&reply.to_string(), &["neither published nor deployed", "Policies/js_v1.j2"]);
    assert_has(
        text(&pipeline.change(text(&reply, "id"), "Publish", 400), "description"),
        &["Policies/js_v1.j2:1: a script cannot be run"],
    );
    pipeline.import("overwrite=true", 200, &deployed(project("held", &backend.url, json!({}))));
    assert_eq!(server.call("GET /held/1/a").bearer(&server.subscriber(&["held"])).verdict(), "200");
}

#[test]
fn the_calls_are_off_at_first_and_have_our_own_permissions() {
    let backend = Backend::echo();
    let off = Server::start();
    for line in [format!("GET {P}/apis"), "POST /client-registration/v0.17/register".into()] {
        assert_eq!(off.control(&line).basic("admin", PASSWORD).send().status(), 404);
    }
    let people = [
        user("cleo", "creator"),
        user("bob", "subscriber"),
        "---\n{kind: Team, name: theirs}\n".into(),
        api("hidden", &backend, "team: theirs, visible_to: [staff]"),
    ];
    let server = start(&people.concat());
    let everything = format!("{APICTL} apim:api_create");
    let [admin, cleo, ada, bob] = ["admin", "cleo", "ada", "bob"].map(|name| Pipeline::new(&server, name, &everything));
    let granted = |name: &str| {
        text(&server.password_grant(&ada.client, name, "apim:admin apim:api_view apim:subscribe other").json(), "scope")
            .to_owned()
    };
    assert_eq!([granted("ada"), granted("cleo")], ["apim:subscribe", "apim:api_view"]);

    let hidden = server.stored("hidden")["id"].take();
    let (hidden, new) = (hidden.as_str().unwrap(), object("new", &backend.url, json!({})));
    ada.json(&format!("POST {P}/apis"), 401, new.clone());
    Pipeline::new(&server, "admin", "apim:api_view").json(&format!("POST {P}/apis"), 401, new.clone());
    let id = cleo.json(&format!("POST {P}/apis"), 201, new)["id"].take();
    cleo.change(id.as_str().unwrap(), "Publish", 403);
    cleo.import("", 403, &deployed(project("pushed", &backend.url, json!({}))));
    cleo.import("overwrite=true", 403, &deployed(project("hidden", &backend.url, json!({}))));
    cleo.import(
        "",
        403,
        &zipped(
            "",
            &project(
                "bound",
                &backend.url,
                json!({"lifeCycleStatus": "CREATED", "scopes": [{"scope": {"name": "s", "bindings": ["a"]}}]}),
            ),
        ),
    );
    [
        format!("GET {P}/apis/{hidden}"),
        format!("GET {P}/apis/export?apiId={hidden}"),
        format!("DELETE {P}/apis/{hidden}"),
    ]
    .iter()
    .for_each(|line| drop(cleo.send(line, 404, |it| it)));
    assert_eq!((cleo.get(&format!("{P}/search"))["count"].as_u64(), server.api_names().len()), (Some(1), 2));
    let application =
        ada.json(&format!("POST {D}/applications"), 201, json!({"name": "mine", "throttlingPolicy": "10PerMin"}));
    assert_eq!(application["throttlingPolicy"], "10PerMin");
    ada.json(
        &format!("POST {D}/subscriptions"),
        404,
        json!({"apiId": hidden, "applicationId": application["applicationId"], "throttlingPolicy": "Unlimited"}),
    );
    bob.send(&format!("GET {D}/applications/{}/keys", text(&application, "applicationId")), 404, |it| it);
    assert_has(
        text(&admin.import("", 400, &zipped("../", &project("a", &backend.url, json!({})))), "description"),
        &["sent.zip", "`../api.yaml`: it escapes its folder"],
    );

    let widened = ada.token.replacen(ada.token.split('_').nth(1).unwrap(), "1ffff", 1);
    assert_eq!(
        [
            server.control(&format!("GET {D}/applications")).bearer(&widened).send().status(),
            server.anonymous("GET /me").bearer(&admin.token).send().status()
        ],
        [401, 401]
    );
    let register = |name: &str, password: &str| {
        server
            .control("POST /client-registration/v0.17/register")
            .basic(name, password)
            .json(json!({"clientName": "a", "owner": "admin"}))
            .send()
            .status()
    };
    assert_eq!([register("ada", PASSWORD), register("admin", "wrong")], [400, 401]);
    assert_eq!(
        server.password_grant(&with(ada.client.clone(), json!({"client_secret": "wrong"})), "ada", "").json()["error"],
        "invalid_client"
    );
    assert_eq!(
        server.oauth("token", &ada.client, "grant_type=password&username=ada&password=wrong").json()["error"],
        "invalid_grant"
    );
    for path in ["apis/nope", "apis/not-there", "api-products/nope"] {
        admin.send(&format!("GET {P}/{path}"), 404, |it| it);
    }
    for line in [
        format!("GET {P}/scopes"),
        format!("GET {P}/apis/validate"),
        format!("POST {P}/apis/import-openapi"),
        format!("PUT {D}/subscriptions/{hidden}"),
        format!("GET {P}/apis/{hidden}/comments"),
        "GET /api/am/admin/v4/environments".into(),
    ] {
        let reply = server.control(&line).bearer(&admin.token).send();
        assert!(
            reply.status() == 501 && reply.json()["code"] == 501 && reply.text().contains(&line),
            "{line}: {}",
            reply.text()
        );
    }
}

#[test]
fn a_change_never_leaves_an_api_more_open_than_it_says() {
    let backend = Backend::echo();
    let marked = "policies: {request: [{set-header: {name: X-Ours, value: '1'}}]}";
    let manifests = [
        api(
            "open",
            &backend,
            &format!("auth: [none], {marked}, operations: [{{method: GET, path: /a}}, {{method: GET, path: /b}}]"),
        ),
        api("shop", &backend, "approval: true, operations: [{method: GET, path: '/{id}', limits: [{concurrent: 3}]}]"),
    ];
    let server = start(&manifests.concat());
    let pipeline = Pipeline::new(&server, "admin", APICTL);
    let change = |name: &str, field: &str, value: &str| {
        let id = text(&server.stored(name), "id").to_owned();
        let mut shown = pipeline.get(&format!("{P}/apis/{id}"));
        shown["operations"][0][field] = value.into();
        shown["endpointConfig"]["production_failovers"] = json!([{"proxy": {"token": "hush-hush"}}]);
        pipeline.json(&format!("PUT {P}/apis/{id}"), 200, shown);
        pipeline.deploy(&id);
    };
    change("open", "authType", "Application & Application User");
    assert_eq!(
        ["a", "b"].map(|path| server.call(&format!("GET /open/1/{path}")).verdict()),
        ["401 missing-credentials", "200"]
    );
    let reply = pipeline.import("overwrite=true", 200, &deployed(project("open", &backend.url, json!({}))));
    assert_has(&reply.to_string(), &["take the place of those that were written in Drawgate"]);
    assert_eq!(server.call("GET /open/1/b").verdict(), "401 missing-credentials");
    change("shop", "target", "/{number}");
    let stored = server.stored("shop");
    assert_eq!(stored["operations"], json!([{"method": "GET", "path": "/{number}", "limits": [{"concurrent": 3}]}]));
    assert!(!stored.to_string().contains("hush-hush"), "{stored}");

    let operations = json!([{"target": "/{id}", "verb": "GET"}]);
    let product = json!({"name": "bundle", "context": "/bundle", "policies": ["Gold"], "apis": [{"name": "shop", "version": "1", "operations": operations}]});
    let member = |name: &str| {
        data(
            &format!("APIs/{name}-1/api.yaml"),
            "api",
            object(name, "http://127.0.0.1:1", json!({"operations": operations})),
        )
    };
    let archive = deployed(vec![data("api_product.yaml", "api_product", product), member("shop"), member("open")]);
    let before = server.stored("open");
    let reply =
        pipeline.upload(&format!("POST {P}/api-products/import?overwriteAPIs=true"), 200, &[("file", &archive)]);
    assert_has(&reply.to_string(), &["APIs/open-1/", "the product does not name it"]);
    let stored = server.stored("shop");
    assert_eq!(
        (server.stored("open"), &stored["approval"], text(&stored["backend"], "url")),
        (before, &json!(true), "http://127.0.0.1:1")
    );

    let ada = Pipeline::new(&server, "ada", APICTL);
    let application =
        ada.json(&format!("POST {D}/applications"), 201, json!({"name": "mine", "throttlingPolicy": "Unlimited"}));
    let at = format!("{D}/applications/{}", text(&application, "applicationId"));
    ada.json(
        &format!("POST {at}/generate-keys"),
        200,
        json!({"keyType": "PRODUCTION", "grantTypesToBeSupported": ["client_credentials"]}),
    );
    assert_eq!(
        [&ada, &pipeline].map(|it| it.get(&format!("{at}/keys/PRODUCTION"))["consumerSecret"].is_string()),
        [true, false]
    );
}
