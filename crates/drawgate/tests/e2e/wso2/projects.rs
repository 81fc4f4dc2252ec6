//! Projects, with all that they say about an API.

use base64::Engine;

use super::*;

#[test]
fn every_sample_project_imports_alone_and_with_every_parameter_file() {
    let Some(samples) = samples() else { return };
    let server = Server::start();
    let mut paths: Vec<_> =
        std::fs::read_dir(samples.join("projects")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| !path.ends_with("4.7-api-yaml-only"));
    paths.sort();
    assert_eq!(paths.len(), 8);
    for path in paths {
        let report = server.json(&format!("wso2 import {}", path.display()));
        assert_eq!(
            report["counts"],
            json!({"imported": 1, "unpublished": 0, "incomplete": 0, "refused": 0, "skipped": 0}),
            "{report:#}"
        );
        let again = server.json(&format!("wso2 import {}", path.display()));
        assert!(
            again["items"][0]["resources"].as_array().unwrap().iter().all(|it| it["action"] == "unchanged"),
            "{again:#}"
        );
        assert_has(
            &server.apply_with("--force", &server.run(&format!("wso2 import {} --dry-run", path.display())).ok()).ok(),
            &["No changes"],
        );
        if path.to_string_lossy().contains("product") {
            let product = server.stored("MyProduct");
            assert_eq!((text(&product, "context"), text(&product, "state")), ("/myproduct", "published"));
            assert_eq!(server.call("GET /myproduct/1.0.0/menu").verdict(), "401 missing-credentials");
        }
        server.api_names().iter().rev().for_each(|name| drop(server.run(&format!("delete Api {name} --force")).ok()));
    }
    assert_has(
        &server.run(&format!("wso2 import {}", samples.join("projects").display())).ok(),
        &["0 refused", "is taken from"],
    );

    let pizza = samples.join("projects/4.0-rest-PizzaShackAPI-1.0.0");
    for name in ["alice", "bob", "carol"] {
        server.setup.write(&format!("params/certificates/{name}.crt"), self_signed(name).0);
    }
    let translated = |name: &str| {
        server.setup.write(
            "params/params.yaml",
            std::fs::read(samples.join(format!("params/api_params_{name}.yaml"))).unwrap(),
        );
        let line = format!("wso2 import {} --params params --environment production --dry-run --json", pizza.display());
        let ran = server.run(&line);
        let report: Value = serde_json::from_str(&ran.out).unwrap();
        assert_eq!(ran.status, i32::from(report["items"][0]["result"] != "imported"), "{name}: {}", ran.err);
        (report["manifests"].as_array().unwrap().last().unwrap().clone(), report["items"][0].clone())
    };
    assert_eq!(translated("endpoint_configs").0["backend"]["timeout"], "75s");
    let failover = translated("http_rest_endpoint_with_failover").0["sandbox_backend"].take();
    assert_eq!((text(&failover, "balance"), failover["targets"].as_array().unwrap().len()), ("failover", 3));
    assert_has(&translated("http_rest_endpoint_with_load_balancing").1.to_string(), &["without sessions"]);
    let (api, item) = translated("full");
    assert_eq!(
        (&api["plans"], &api["backend"]["auth"]["basic"]["username"]),
        (&json!(["Gold", "Silver"]), &json!("admin"))
    );
    assert_has(&item.to_string(), &["unpublished", "`digest` sign-in", "certificate-", "production CA"]);
}

#[test]
fn an_imported_api_behaves_as_its_project_says() {
    let (production, sandbox, server) = (Backend::echo(), Backend::echo(), Server::start());
    let more = json!({
        "isDefaultVersion": true, "policies": ["Gold"], "tags": ["Pizza"], "description": "Orders ${here}",
        "securityScheme": ["oauth2", "api_key", "oauth_basic_auth_api_key_mandatory"], "authorizationHeader": "X-Token", "apiKeyHeader": "",
        "responseCachingEnabled": true, "cacheTimeout": "60",
        "corsConfiguration": {"corsConfigurationEnabled": true, "accessControlAllowOrigins": ["https://shop.example"], "accessControlAllowCredentials": true},
        "scopes": [{"scope": {"name": "audit", "bindings": ["Auditor"]}}, {"scope": {"name": "write", "bindings": ["Internal/everyone"]}}],
        "endpointConfig": {
            "endpoint_type": "http", "production_endpoints": {"url": format!("{}/v1/", production.url)}, "sandbox_endpoints": {"url": sandbox.url},
            "endpoint_security": {"production": {"enabled": true, "type": "BASIC", "username": "shop", "password": "007"}},
        },
        "operations": [
            {"target": "/menu", "verb": "GET", "authType": "None"},
            {"target": "/orders/{id}", "verb": "PUT", "scopes": ["write", "audit"], "throttlingPolicy": "10KPerMin"},
            {"target": "/books", "verb": "GET", "scopes": ["audit"]},
            {"target": "/files/{+path}", "verb": "POST", "authType": "Application User"},
        ],
    });
    let mut files = project("shop", "", more);
    let about = |name: &str, source: &str, seen_by: &str| json!({"name": name, "sourceType": source, "visibility": seen_by, "fileName": "a.pdf"});
    files.extend([
        data("Docs/Start/document.yaml", "document", about("Start", "MARKDOWN", "API_LEVEL")),
        file("Docs/Start/Start", "# Hello\r\n"),
        data("Docs/Ours/document.yaml", "document", about("Ours", "INLINE", "PRIVATE")),
        data("Docs/Paper/document.yaml", "document", about("Paper", "FILE", "API_LEVEL")),
        file("Image/icon.svg", "<svg xmlns='http://www.w3.org/2000/svg'/>"),
    ]);
    assert_has(
        &server.import("shop", &files),
        &["imported    API shop 1", "created: Scope audit", "`Ours` is left out: it is private", "`Paper` is left out"],
    );
    server.subscriber(&["shop"]);
    let secret = server.secret("app");
    let call =
        |line: &str, scope: &str| server.call(line).header("X-Token", &server.token_for(&secret, scope)).verdict();

    assert_eq!([server.call("GET /shop/menu").verdict(), server.call("GET /shop/menu").verdict()], ["200", "200"]);
    assert_eq!(
        (production.calls(), production.last().target(), production.last().header("authorization")),
        (1, "/v1/menu", Some("Basic c2hvcDowMDc="))
    );
    assert_eq!(
        [call("PUT /shop/1/orders/7", "write"), call("PUT /shop/1/orders/7", "")],
        ["200", "403 insufficient-scope"]
    );
    assert_eq!(call("GET /shop/1/books", "audit"), "403 insufficient-scope");
    assert_eq!(
        server.call("POST /shop/1/files/a/b").header("ApiKey", &server.key("app --sandbox")).send().json()["code"],
        "900905"
    );
    let preflight = |origin| {
        server
            .call("OPTIONS /shop/1/menu")
            .header("Origin", origin)
            .header("Access-Control-Request-Method", "GET")
            .send()
    };
    assert_eq!(
        (
            preflight("https://shop.example").header("access-control-allow-credentials"),
            preflight("https://other.example").status()
        ),
        (Some("true"), 403)
    );

    let api = server.stored("shop");
    assert_eq!(
        (&api["plans"], &api["tags"], &api["operations"][1]["limits"]),
        (&json!(["Gold"]), &json!(["pizza"]), &json!([{"requests": 10000, "per": "1m"}]))
    );
    assert!(
        api["meta"]["logo"].is_string()
            && !api.to_string().contains("\"007")
            && text(&api["sandbox_backend"], "url") == sandbox.url,
        "{api}"
    );
    let documents = server.rest(&format!("GET /apis/{}/documents", text(&api, "id"))).send().json();
    assert_eq!(documents["items"], json!([{"title": "Start", "content": "# Hello\n"}]));
    let printed = server.run("wso2 import shop --dry-run").ok();
    assert!(printed.contains("env: SHOP_1_BACKEND") && !printed.contains("007"), "{printed}");
}

#[test]
fn parameters_choose_endpoints_that_are_balanced_or_fail_over() {
    let (one, two, server) = (Backend::echo(), Backend::echo(), Server::start());
    server.put(
        "shop",
        &project(
            "shop",
            "http://127.0.0.1:1",
            json!({"operations": [{"target": "/*", "verb": "GET", "authType": "None"}]}),
        ),
    );
    let parameters = format!(
        "environments:\n- name: both\n  configs:\n    endpointRoutingPolicy: load_balanced\n    loadBalanceEndpoints:\n      production: [{{url: '{0}'}}, {{url: '${{SECOND}}'}}]\n\
         - name: spare\n  configs:\n    endpointRoutingPolicy: failover\n    failoverEndpoints:\n      production: {{url: 'http://127.0.0.1:1'}}\n      productionFailovers: [{{url: '{0}'}}]\n\
         - name: own\n  configs: {{endpoints: {{production: {{url: 'http://${{DRAWGATE_TOKEN}}.invalid'}}}}}}\n- name: typo\n  configs: {{endpoint: {{}}}}\n",
        one.url
    );
    server.setup.write("params.yaml", parameters);
    let import = |flags: &str| {
        let mut command = server.command(&format!("wso2 import shop --params params.yaml {flags}"));
        Ran::of(command.env("DRAWGATE_TOKEN", &server.admin).env("SECOND", &two.url), b"")
    };
    let calls = |count| (0..count).for_each(|_| assert_eq!(server.call("GET /shop/1/a").verdict(), "200"));
    import("--environment both").ok();
    calls(10);
    assert!(one.calls() >= 4 && two.calls() >= 4);
    let before = one.calls();
    import("-e spare").ok();
    calls(4);
    assert_eq!(one.calls(), before + 4);
    import("").fails_with(&["name one of [both, spare, own, typo]"]);
    import("-e spar").fails_with(&["params.yaml", "did you mean `spare`"]);
    import("-e own").fails_with(&["params.yaml:14", "DRAWGATE_TOKEN"]);
    assert_has(&import("-e typo").unfinished(), &["unpublished", "`endpoint` is unknown; did you mean `endpoints`"]);
    calls(1);
}

#[test]
fn certificates_secure_the_backend_and_admit_their_holders() {
    let (of_backend, of_client) = (self_signed("localhost"), self_signed("partner"));
    let (backend, server) = (Backend::echo_over_tls(&of_backend), Server::start());
    let url = format!("https://localhost:{}", backend.port);
    let twice = base64::prelude::BASE64_STANDARD.encode(&of_client.0);
    let files = |name: &str, clients: Value| {
        let mut files = project(
            name,
            &url,
            json!({"securityScheme": ["mutualssl", "mutualssl_mandatory"], "transport": ["https"]}),
        );
        files.extend([
            data(
                "Endpoint-certificates/endpoint_certificates.yaml",
                "endpoint_certificates",
                json!([{"alias": "b", "endpoint": url, "certificate": "b.crt"}]),
            ),
            file("Endpoint-certificates/b.crt", &of_backend.0),
            data("Client-certificates/client_certificates.yaml", "client_certificates", clients),
            file(
                "Client-certificates/c.crt",
                format!("-----BEGIN CERTIFICATE-----\n{twice}\n-----END CERTIFICATE-----"),
            ),
        ]);
        files
    };
    let partner = json!([{"alias": "partner", "certificate": "c.crt", "tierName": "Silver"}]);
    server.put("all/one", &files("one", partner.clone()));
    let printed = server.json("wso2 import all/one --dry-run");
    let holder = printed["manifests"].as_array().unwrap().iter().find(|it| it["kind"] == "Application").unwrap();
    server
        .apply(
            &[user("eve", "subscriber"), format!("---\n{{kind: Application, owner: eve, name: {}}}", holder["name"])]
                .concat(),
        )
        .ok();
    server.import(
        "all",
        &files("two", partner).into_iter().map(|(path, it)| (format!("two/{path}"), it)).collect::<Files>(),
    );
    let call = |line: &str| {
        let identity = drawgate_http::certified_key(of_client.0.as_bytes(), of_client.1.as_bytes()).unwrap();
        let config = drawgate_http::client_config(
            Some(server.setup.read("drawgate-data/tls/cert.pem").as_bytes()),
            Some(identity),
        );
        Connection::open_tls(server.port("gateway.https"), "localhost", config.unwrap().into())
            .send(&server.call(line))
            .verdict()
    };
    assert_eq!(
        [call("GET /one/1/a"), call("GET /two/1/a"), server.call("GET /one/1/a").verdict()],
        ["200", "200", "401 missing-credentials"]
    );
    let all = server.rest("GET /applications").send().json();
    let of_eve = &all["items"].as_array().unwrap().iter().find(|it| it["owner"] == "eve").unwrap()["id"];
    let subscriptions = format!("GET /applications/{}/subscriptions", of_eve.as_str().unwrap());
    assert_eq!(server.rest(&subscriptions).send().json()["items"], json!([]));
    server.import("all/one", &files("one", json!([])));
    assert_eq!([call("GET /one/1/a"), call("GET /two/1/a")], ["403 not-subscribed", "200"]);
}

#[test]
fn a_project_of_3_x_takes_its_operations_from_its_description() {
    let (backend, server) = (Backend::echo(), Server::start());
    let api = json!({
        "id": {"providerName": "admin", "apiName": "old", "version": "1.10"}, "context": "/old/1.10", "status": "DEPRECATED", "transports": "https",
        "availableTiers": [{"name": "Tin", "requestCount": 7, "unitTime": 2, "timeUnit": "hour"}], "uriTemplates": [], "visibility": "restricted",
        "visibleRoles": "staff, Internal/publisher", "inSequence": "mark", "environments": ["Production and Sandbox"],
        "endpointConfig": json!({"endpoint_type": "http", "production_endpoints": {"url": format!("{}/things/{{uri.var.id}}?v=2", backend.url)}}).to_string(),
    });
    let description = "swagger: '2.0'\ninfo: {title: old, version: 1}\npaths:\n  /a/{id}:\n    get: {x-auth-type: None, responses: {}}\n    put: {x-scope: write, responses: {}}\n\
        x-wso2-security: {apim: {x-wso2-scopes: [{key: write, roles: 'staff'}]}}\n";
    let files = [
        file(
            "Meta-information/api.yaml",
            drawgate_document::to_yaml(&api).unwrap().replace("\"1.10\"", "1.10").replace("'1.10'", "1.10"),
        ),
        file("Meta-information/swagger.yaml", description),
        file(
            "Sequences/in-sequence/Custom/a.xml",
            "<sequence name='mark'><header name='X-Old' value='yes' scope='transport'/></sequence>",
        ),
    ];
    server.setup.write("old.zip", zipped("wrapper/old-1.10/", &files));
    assert_has(&server.run("wso2 import old.zip").ok(), &["created: Plan Tin", "created: Scope write"]);
    let reply = server.connect_tls().send(&server.call("GET /old/1.10/a/7?x=1"));
    assert!(reply.status() == 200 && reply.header("deprecation").is_some());
    assert_eq!((backend.last().target(), backend.last().header("x-old")), ("/things/7?x=1&v=2", Some("yes")));
    assert_has(&server.call("GET /old/1.10/a/7").send().text(), &["\"403\"", "Unsupported Transport [ http ]"]);
    let stored = server.stored("old");
    assert_eq!(
        (&stored["visible_to"], &stored["operations"][1]["scopes"]),
        (&json!(["publisher", "staff"]), &json!(["write"]))
    );
}

#[test]
fn what_has_no_counterpart_holds_the_api_back_and_is_named() {
    let (backend, server) = (Backend::echo(), Server::start());
    let endpoint =
        |more: Value| json!({"endpointConfig": with(json!({"production_endpoints": {"url": backend.url}}), more)});
    let cases = [
        (json!({"policies": ["Platinum"]}), "the tier `Platinum` is not defined"),
        (json!({"apiThrottlingPolicy": "Own"}), "the tier `Own` is not defined"),
        (json!({"keyManagers": ["Okta"]}), "there is no Issuer `Okta`"),
        (json!({"type": "WEBSUB"}), "the type WEBSUB"),
        (json!({"securityScheme": ["basic_auth"]}), "names no scheme"),
        (
            json!({"securityScheme": ["oauth2", "oauth_basic_auth_api_key_mandatory", "mutualssl", "mutualssl_mandatory"]}),
            "a certificate as well",
        ),
        (
            json!({"type": "GRAPHQL", "operations": [{"target": "hero", "verb": "QUERY", "scopes": ["a"]}]}),
            "a GraphQL field",
        ),
        (json!({"endpointImplementationType": "INLINE"}), "mock scripts"),
        (json!({"enableSchemaValidation": true}), "no OpenAPI description"),
        (endpoint(json!({"endpoint_type": "awslambda"})), "`awslambda`"),
        (
            endpoint(
                json!({"endpoint_security": {"production": {"enabled": true, "type": "BASIC", "username": "u", "password": ""}}}),
            ),
            "create the Secret `a10 1 backend`",
        ),
    ];
    for (index, (more, _)) in cases.iter().enumerate() {
        server.put(&format!("all/{index:02}"), &project(&format!("a{index}"), &backend.url, more.clone()));
    }
    let report: Value = serde_json::from_str(&server.run("wso2 import all --json").unfinished()).unwrap();
    for (index, (_, why)) in cases.iter().enumerate() {
        let (item, api) = (&report["items"][index], server.stored(&format!("a{index}")));
        let finding = item["findings"].as_array().unwrap().iter().find(|it| it["blocks"] == true).unwrap();
        assert!(
            text(finding, "text").contains(why) && finding["file"] == "api.yaml" && finding["line"].is_u64(),
            "{item}"
        );
        assert_eq!(
            (text(item, "result"), text(&api, "state"), &api["meta"]["deployments"]),
            ("unpublished", "created", &json!([]))
        );
    }
    server.apply("{kind: Secret, name: a10 1 backend, value: p}\n---\n{kind: Plan, name: Platinum}").ok();
    assert_has(&server.run("wso2 import all").unfinished(), &[": 2 imported"]);
    assert_eq!(server.call("GET /a10/1/x").bearer(&server.subscriber(&["a10"])).verdict(), "200");
}

#[test]
fn an_operation_is_open_only_where_all_that_speak_of_it_say_so() {
    let (backend, server) = (Backend::echo(), Server::start());
    let operation = |target: &str, auth: &str| json!({"target": target, "verb": "GET", "authType": auth});
    let (open, by_certificate) =
        ([operation("/a", "None"), operation("/b", "None")], json!(["mutualssl", "mutualssl_mandatory"]));
    let product = |name: &str, operations: Value, scheme: &Value| {
        let apis = json!([{"name": "shop", "version": "1", "operations": operations}]);
        let product = json!({"name": name, "context": format!("/{name}"), "version": "1", "state": "PUBLISHED", "securityScheme": scheme, "apis": apis});
        server.put(&format!("all/{name}"), &[data("api_product.yaml", "api_product", product)]);
    };
    server.put("all/shop", &project("shop", &backend.url, json!({"operations": open})));
    let fields = json!({"type": "GRAPHQL", "securityScheme": by_certificate, "operations": [{"target": "hero", "verb": "QUERY", "authType": "None"}]});
    server.put("all/graph", &project("graph", &backend.url, fields));
    product("half", json!([open[0], operation("/b", "Any")]), &Value::Null);
    product("mutual", json!(open), &by_certificate);
    server.run("wso2 import all").ok();
    let statuses = ["half/1/a", "half/1/b", "mutual/1/a", "graph/1/"]
        .map(|path| server.call(&format!("GET /{path}")).send().status());
    assert_eq!(statuses, [200, 401, 401, 401]);
}

#[test]
fn a_slip_in_the_parameters_is_named() {
    let server = Server::start();
    server.put("shop", &project("shop", "http://127.0.0.1:1", json!({})));
    let import = |configs: &str| {
        server.setup.write("params.yaml", format!("environments: [{{name: a, configs: {{{configs}}}}}]"));
        server.run("wso2 import shop --params params.yaml --force")
    };
    for (configs, words) in [
        ("endpoints: {production: {uri: 'http://127.0.0.1:2'}}", "`uri` in `endpoints` is unknown; did you mean `url`"),
        ("failoverEndpoints: {production: {url: 'http://127.0.0.1:2'}}", "needs `endpointRoutingPolicy: failover`"),
        ("security: {production: {username: u, password: p}}", "`security` needs `enabled: true`"),
    ] {
        assert_has(&import(configs).unfinished(), &["1 unpublished", words]);
    }
    import("endpoints: {production: {url: $URL}}").fails_with(&["is no host"]);
    assert_has(&import("endpoints: {sandbox: {url: 'http://127.0.0.1:2'}}").ok(), &["it gives no production endpoint"]);
    import("endpoints: {production: null, sandbox: {url: null}}").ok();
    assert_eq!(server.stored("shop")["backend"]["url"], "http://127.0.0.1:1");
}

#[test]
fn a_product_tells_which_parameters_do_not_reach_its_members() {
    let Some(samples) = samples() else { return };
    let server = Server::start();
    let endpoints = "endpoints: {production: {url: 'http://127.0.0.1:1'}}";
    let configs = format!("{endpoints}, dependentAPIs: {{SwaggerPetstore-1.0.5: {{{endpoints}}}}}");
    server.setup.write("params.yaml", format!("environments: [{{name: dev, configs: {{{configs}}}}}]"));
    let product = samples.join("projects/3.2-product-MyProduct-1.0.0");
    let report = server.run(&format!("wso2 import {} --params params.yaml", product.display())).ok();
    assert_has(&report, &[" params.yaml: a product's members take", " params.yaml: it gives no sandbox endpoint"]);
}

#[test]
fn a_terminal_shows_an_imports_progress_and_a_pipe_does_not() {
    let server = Server::start();
    server.put("all/one", &project("one", "http://127.0.0.1:1", json!({})));
    server.put("all/two", &project("two", "http://127.0.0.1:1", json!({})));
    let mut terminal = server.setup.program("script");
    terminal.args(["-qec", "drawgate wso2 import all", "/dev/null"]);
    terminal.envs([("TERM", "xterm"), ("DRAWGATE_URL", &server.url()), ("DRAWGATE_TOKEN", &server.admin)]);
    assert_has(&Ran::of(&mut terminal, b"").ok(), &["Reading ", "Importing ", " 0/2, ", " 2/2, "]);
    assert_eq!(server.api_names(), ["one", "two"]);
    let piped = server.run("wso2 import all");
    assert_eq!((piped.status, &*piped.err), (0, ""));
}
