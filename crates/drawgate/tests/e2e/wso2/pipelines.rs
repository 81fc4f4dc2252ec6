//! The calls of apictl and of WSO2's benchmark set-up.

use super::rest_client::*;
use super::*;

#[test]
fn the_benchmarks_set_up_runs_from_start_to_finish() {
    let (backend, server) = (Backend::echo(), start(""));
    let scopes = ["api_view", "api_create", "api_publish", "app_manage", "mediation_policy_create", "sub_manage"];
    let [view, create, publish, apps, policies, subscriptions] =
        scopes.map(|scope| Pipeline::new(&server, "admin", &format!("apim:{scope} openid")));
    assert_eq!(apps.get(&format!("{D}/applications?query=PerformanceTestAPP"))["count"], 0);
    let new = json!({"name": "PerformanceTestAPP", "description": "PerformanceTestAPP", "throttlingPolicy": "Unlimited", "tokenType": "JWT", "attributes": {}});
    let application = text(&apps.json("POST /api/am/devportal/applications", 201, new), "applicationId").to_owned();
    assert_eq!(
        apps.get(&format!("{D}/applications?query=PerformanceTestAPP"))["list"][0]["applicationId"],
        application
    );
    assert!(
        apps.send(&format!("GET {D}/applications/{application}/keys/PRODUCTION"), 404, |it| it).json()["consumerKey"]
            .is_null()
    );
    assert_eq!(apps.get(&format!("{D}/key-managers"))["list"][0]["name"], "Resident Key Manager");
    let grants = ["refresh_token", "password", "client_credentials", "urn:ietf:params:oauth:grant-type:jwt-bearer"];
    let asked = json!({"keyType": "PRODUCTION", "callbackUrl": "wso2.org", "grantTypesToBeSupported": grants});
    let keys = apps.json(&format!("POST {D}/applications/{application}/generate-keys"), 200, asked.clone());
    assert_eq!(apps.json(&format!("POST {D}/applications/{application}/generate-keys"), 409, asked)["code"], 901_409);
    assert_eq!(
        apps.get(&format!("{D}/applications/{application}/keys/PRODUCTION"))["consumerKey"],
        keys["consumerKey"]
    );

    for name in ["echo", "mediation"] {
        assert_eq!(view.get(&format!("{P}/apis?query=name:{name}$"))["count"], 0);
        let endpoint = json!({"url": format!("{}/", backend.url)});
        let api = json!({
            "name": format!("{name}API"), "description": "For load", "context": format!("/{name}"), "version": "1.0.0", "provider": "admin", "policies": ["Unlimited"],
            "endpointConfig": {"endpoint_type": "http", "production_endpoints": endpoint, "sandbox_endpoints": endpoint},
            "operations": [{"target": "/*", "verb": "POST", "throttlingPolicy": "Unlimited"}],
        });
        let id = &text(&create.json(&format!("POST {P}/apis"), 201, api.clone()), "id").to_owned();
        assert_eq!(create.json(&format!("POST {P}/apis"), 409, api)["code"], 900_300);
        create.deploy(id);
        assert_eq!(publish.change(id, "Publish", 200)["lifecycleState"]["state"], "Published");
        if name == "mediation" {
            let specification = json!({"category": "Mediation", "name": "swap", "version": "v1", "applicableFlows": ["response"], "supportedGateways": ["Synapse"], "supportedApiTypes": ["HTTP"]});
            let template = br#"<payloadFactory media-type="json"><format>{"payload":"$1","size":"$2"}</format>
                <args><arg expression="$.payload" evaluator="json"/><arg expression="$.size" evaluator="json"/></args></payloadFactory>"#;
            let fields = [
                ("policySpecFile", specification.to_string().into_bytes()),
                ("synapsePolicyDefinitionFile", template.into()),
            ];
            let policy = policies.upload(
                &format!("POST {P}/operation-policies"),
                201,
                &fields.each_ref().map(|(name, it)| (*name, &it[..])),
            );
            let mut api = view.get(&format!("{P}/apis/{id}"));
            api["operations"][0]["operationPolicies"]["response"] =
                json!([{"policyName": "swap", "policyId": policy["id"], "parameters": {}}]);
            assert_eq!(
                create.json(&format!("PUT {P}/apis/{id}"), 200, api)["operations"][0]["operationPolicies"]["response"]
                    [0]["policyName"],
                "swap"
            );
            create.deploy(id);
        }
        let asked = json!({"apiId": id, "applicationId": application, "throttlingPolicy": "Unlimited"});
        assert_eq!(subscriptions.json(&format!("POST {D}/subscriptions"), 201, asked.clone())["status"], "UNBLOCKED");
        subscriptions.json(&format!("POST {D}/subscriptions"), 409, asked);
    }
    let token =
        server.token_for(&json!({"client_id": keys["consumerKey"], "client_secret": keys["consumerSecret"]}), "");
    let call = |name: &str| {
        server.call(&format!("POST /{name}/1.0.0")).bearer(&token).json(json!({"size": "2B", "payload": "01"})).send()
    };
    assert_eq!(
        [call("echo").text(), call("mediation").text()],
        [r#"{"size":"2B","payload":"01"}"#, r#"{"payload":"01","size":"2B"}"#]
    );

    let (all, found) = (Pipeline::new(&server, "admin", APICTL), view.get(&format!("{P}/apis?query=name:echo")));
    let (id, page) = (text(&found["list"][0], "id"), view.get(&format!("{P}/apis?limit=1")));
    assert_eq!(
        page["pagination"],
        json!({"offset": 0, "limit": 1, "total": 2, "next": "/apis?limit=1&offset=1", "previous": ""})
    );
    all.send(&format!("DELETE {P}/apis/{id}"), 409, |it| it);
    let listed = subscriptions.get(&format!("{D}/subscriptions?apiId={id}"));
    subscriptions.send(
        &format!("DELETE {D}/subscriptions/{}", text(&listed["list"][0], "subscriptionId")),
        200,
        |it| it,
    );
    all.send(&format!("DELETE {P}/apis/{id}"), 200, |it| it);
    assert_eq!((listed["count"].as_u64(), call("echo").status()), (Some(1), 404));
}

#[test]
fn apictl_imports_publishes_gets_keys_exports_and_imports_again() {
    let (backend, server) = (Backend::echo(), start(""));
    let apictl = Pipeline::new(&server, "admin", APICTL);
    let operation = json!({"target": "/menu", "verb": "GET", "scopes": ["read"], "operationPolicies": {"request": [{"policyName": "mark", "policyVersion": "v2", "parameters": {"with": "a"}}]}});
    let more = json!({"lifeCycleStatus": "CREATED", "provider": "grace", "policies": ["Gold"], "operations": [operation], "businessInformation": {"businessOwner": "Sales"}});
    let mut files = project("shop", "http://127.0.0.1:1", more);
    files.extend([
        file("Policies/mark_v2.j2", "<header name='X-Mark' value='{{with}}${HOME}' scope='transport'/>"),
        file(
            "Definitions/swagger.yaml",
            "openapi: 3.0.1\ninfo: {title: shop, version: '1'}\npaths: {/menu: {get: {responses: {}}}}",
        ),
        data("Docs/a/document.yaml", "document", json!({"name": "How / why", "sourceType": "MARKDOWN"})),
        file("Docs/a/text", "Like so."),
    ]);
    let security = "security: {production: {enabled: true, type: basic, username: u, password: hush-hush}}";
    let parameters = format!(
        "endpoints: {{production: {{url: '{}'}}}}\n{security}\ndeploymentEnvironments: [{{deploymentEnvironment: Default}}]",
        backend.url
    );
    let upload = zipped(
        "shop-1/",
        &[file("SourceArchive.zip", zipped("shop-1/", &files)), file("intermediate_params.yaml", parameters)],
    );
    apictl.import("dryRun=true", 200, &upload);
    assert!(server.api_names().is_empty());
    apictl.import("", 200, &upload);
    assert_eq!(apictl.import("", 409, &upload)["code"], 900_300);
    let listed = apictl.get(&format!("{P}/apis?limit=25"))["list"][0].take();
    assert_eq!(
        ["name", "context", "version", "provider", "lifeCycleStatus"].map(|it| text(&listed, it)),
        ["shop", "/shop", "1", "grace", "CREATED"]
    );
    let search = |query: &str| apictl.get(&format!("{P}/search?query={}", query.replace(' ', "+").replace('"', "%22")));
    assert_eq!(
        [r#"name:"shop" version:"1" provider:"grace""#, r#"name:"sho""#, r#"name:"shop" type:"APIProduct""#]
            .map(|it| search(it)["count"].clone()),
        [1, 0, 0]
    );
    let id = text(&listed, "id");
    assert_eq!(apictl.change(id, "Retire", 400)["code"], 900_381);
    apictl.change(id, "Publish", 200);

    let tier = apictl.get(&format!("{D}/throttling-policies/application"))["list"][0]["name"].take();
    let application = apictl.json(
        &format!("POST {D}/applications"),
        201,
        json!({"name": "default-apictl-app", "throttlingPolicy": tier}),
    )["applicationId"]
        .take();
    let at = format!("{D}/applications/{}", application.as_str().unwrap());
    let subscribe = |id: &str| {
        apictl.json(&format!("POST {D}/subscriptions"), 201, json!({"apiId": id, "applicationId": application, "throttlingPolicy": apictl.get(&format!("{P}/apis/{id}"))["policies"][0]}))
    };
    let subscription = subscribe(id);
    assert_eq!(
        (&apictl.get(&at)["subscriptionScopes"][0]["key"], &apictl.get(&format!("{at}/keys"))["count"]),
        (&json!("read"), &json!(0))
    );
    let asked = json!({"keyType": "PRODUCTION", "grantTypesToBeSupported": ["client_credentials"], "validityTime": 3600, "scopes": ["read"]});
    let first = apictl.json(&format!("POST {at}/generate-keys"), 200, asked)["token"]["accessToken"].take();
    let keys = apictl.get(&format!("{at}/keys"))["list"][0].take();
    let token =
        server.token_for(&json!({"client_id": keys["consumerKey"], "client_secret": keys["consumerSecret"]}), "read");
    let works = |token: &str| {
        assert_eq!(server.call("GET /shop/1/menu").bearer(token).verdict(), "200");
        assert_eq!(
            (backend.last().header("x-mark"), backend.last().header("authorization")),
            (Some("a${HOME}"), Some("Basic dTpodXNoLWh1c2g="))
        );
    };
    [first.as_str().unwrap(), &token].into_iter().for_each(works);

    let export = |more: &str| {
        apictl
            .send(
                &format!("GET {P}/apis/export?name=shop&version=1&providerName=&preserveStatus=true&{more}"),
                200,
                |it| it,
            )
            .body
    };
    let (archive, before) = (export("format=YAML"), server.stored("shop"));
    let exported = unzipped(&archive);
    let content = |path: &str| {
        String::from_utf8(exported.iter().find(|it| it.0 == format!("shop-1/{path}")).unwrap().1.clone()).unwrap()
    };
    assert_has(
        &content("api.yaml"),
        &["type: api", "businessOwner: Sales", "policyName: mark", "lifeCycleStatus: PUBLISHED"],
    );
    assert_has(&[content("Policies/mark_v2.j2"), content("Definitions/swagger.yaml")].concat(), &["{{with}}", "/menu"]);
    assert!(exported.iter().all(|(_, content)| !String::from_utf8_lossy(content).contains("hush-hush")));
    for again in [&archive, &export("format=JSON&latestRevision=true"), &export("revisionNumber=1")] {
        apictl.import("overwrite=true", 200, again);
        assert_eq!(server.stored("shop"), before);
    }
    apictl.send(&format!("DELETE {D}/subscriptions/{}", text(&subscription, "subscriptionId")), 200, |it| it);
    apictl.send(&format!("DELETE {P}/apis/{id}"), 200, |it| it);
    let id = apictl.import("", 200, &archive)["id"].take();
    subscribe(id.as_str().unwrap());
    works(&token);
    assert_eq!(
        server.rest(&format!("GET /apis/{}/documents", id.as_str().unwrap())).send().json()["items"],
        json!([{"title": "How / why", "content": "Like so."}])
    );

    assert_eq!(
        server
            .oauth("revoke", &apictl.client, &format!("token={}&token_type_hint=access_token", apictl.token))
            .status(),
        200
    );
    assert_eq!(apictl.send(&format!("GET {P}/apis"), 401, |it| it).json()["message"], "Unauthenticated request");
}

#[test]
fn products_and_wso2s_samples_go_in_and_out() {
    let (backend, server) = (Backend::echo(), start(""));
    let apictl = Pipeline::new(&server, "admin", APICTL);
    let open = json!([{"target": "/menu", "verb": "GET", "authType": "None"}]);
    let product = json!({"name": "bundle", "context": "/bundle", "state": "CREATED", "policies": ["Gold"], "apis": [{"name": "shop", "version": "1", "operations": open}]});
    let files = vec![
        data("api_product.yaml", "api_product", product),
        data("APIs/shop-1/api.yaml", "api", object("shop", &backend.url, json!({"operations": open}))),
    ];
    let import = |query: &str, status, archive: &[u8]| {
        apictl.upload(&format!("POST {P}/api-products/import?{query}"), status, &[("file", archive)])
    };
    assert_has(text(&import("", 400, &deployed(files.clone())), "description"), &["there is no API `shop 1`"]);
    let id = import("importAPIs=true", 200, &deployed(files))["id"].take();
    let id = id.as_str().unwrap();
    apictl.send(&format!("POST {P}/api-products/change-lifecycle?action=Publish&apiProductId={id}"), 200, |it| it);
    assert_eq!(
        ["apis", "api-products", "search"].map(|list| apictl.get(&format!("{P}/{list}"))["count"].clone()),
        [1, 1, 2]
    );
    assert_eq!(apictl.get(&format!("{P}/api-products/{id}"))["state"], "PUBLISHED");
    let archive = apictl.send(&format!("GET {P}/api-products/export?name=bundle"), 200, |it| it).body;
    ["delete Api bundle", "delete Api shop"].iter().for_each(|line| drop(server.run(line).ok()));
    import("importAPIs=true", 200, &archive);
    assert_eq!(server.call("GET /bundle/1.0.0/menu").verdict(), "200");

    for entry in samples().into_iter().flat_map(|samples| std::fs::read_dir(samples.join("projects")).unwrap()) {
        let Ok(archive) = std::fs::read(entry.unwrap().path()) else { continue };
        let at = format!("{P}/apis/{}", text(&apictl.import("overwrite=true", 200, &archive), "id"));
        let (shown, stored) = (apictl.get(&at), |shown: &Value| server.stored(text(shown, "name")));
        let before = stored(&shown);
        apictl.json(&format!("PUT {at}"), 200, shown.clone());
        apictl.import(
            "overwrite=true",
            200,
            &apictl.send(&format!("GET {P}/apis/export?apiId={}", text(&shown, "id")), 200, |it| it).body,
        );
        assert_eq!(stored(&shown), before);
    }
}
