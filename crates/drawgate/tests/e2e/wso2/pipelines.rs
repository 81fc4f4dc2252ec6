//! The calls of apictl and of WSO2's benchmark set-up.

use std::sync::LazyLock;

use super::*;

const P: &str = "/api/am/publisher/v4";
const D: &str = "/api/am/devportal/v3";
const APICTL: &str = "apim:app_import_export apim:api_import_export apim:api_product_import_export apim:app_manage apim:sub_manage apim:api_view \
    apim:api_delete apim:app_owner_change apim:subscribe apim:api_publish apim:admin apim:policies_import_export apim:mcp_server_view";

/// WSO2's own descriptions of the two APIs.
static DESCRIPTIONS: LazyLock<Option<[Value; 2]>> = LazyLock::new(|| {
    let read = |path: PathBuf| {
        drawgate_openapi::to_json(&drawgate_document::parse_one(&std::fs::read(path).unwrap()).unwrap())
    };
    samples()
        .map(|samples| ["publisher", "devportal"].map(|name| read(samples.join(format!("openapi/{name}-api.yaml")))))
});

#[track_caller]
fn check_schema(line: &str, reply: &Message) {
    let Some([publisher, portal]) = &*DESCRIPTIONS else { return };
    let (method, target) = line.split_once(' ').unwrap();
    let path = target.split('?').next().unwrap();
    let (description, path) = path
        .strip_prefix(P)
        .map_or((portal, path.trim_start_matches(D).trim_start_matches("/api/am/devportal")), |path| (publisher, path));
    let fits = |template: &str| {
        template.split('/').count() == path.split('/').count()
            && template.split('/').zip(path.split('/')).all(|(own, given)| own == given || own.starts_with('{'))
    };
    let found = description["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(template, _)| fits(template))
        .min_by_key(|(template, _)| template.matches('{').count());
    let responses = &found.unwrap_or_else(|| panic!("{line} is not described")).1[method.to_lowercase()]["responses"];
    let described =
        responses.get(reply.status().to_string()).unwrap_or(&responses["200"])["content"]["application/json"]["schema"]
            .clone();
    let schema = if reply.status() >= 400 { json!({"$ref": "#/components/schemas/Error"}) } else { described };
    if !schema.is_null() {
        // The description has one deployment where the server has a list of them.
        let shown = if line.contains("deploy-revision") && reply.status() < 400 {
            reply.json()[0].take()
        } else {
            reply.json()
        };
        let schema = if schema["type"] == "array" && !shown.is_array() { schema["items"].clone() } else { schema };
        let validator = jsonschema::draft4::new(
            &json!({"allOf": [schema], "components": {"schemas": description["components"]["schemas"]}}),
        )
        .unwrap();
        // The description says `object` for a policy's parameters, which are texts in all of WSO2's own files.
        let errors =
            validator.iter_errors(&shown).filter(|error| !error.instance_path().as_str().contains("/parameters/"));
        let errors: Vec<_> = errors.map(|error| format!("{}: {error}", error.instance_path())).collect();
        assert!(errors.is_empty(), "{line}: {errors:#?}");
    }
}

struct Pipeline<'s> {
    server: &'s Server,
    client: Value,
    token: String,
}

impl<'s> Pipeline<'s> {
    fn new(server: &'s Server, user: &str, scope: &str) -> Self {
        let asked = json!({"callbackUrl": "wso2.org", "clientName": "script", "tokenScope": "Production", "owner": user, "grantType": "password refresh_token", "saasApp": true});
        let [client, again] = [(); 2].map(|()| {
            server
                .control("POST /client-registration/v0.17/register")
                .basic(user, PASSWORD)
                .json(asked.clone())
                .send()
                .json()
        });
        assert_eq!(client, again);
        let client = json!({"client_id": client["clientId"], "client_secret": client["clientSecret"]});
        Self { server, token: text(&server.password_grant(&client, user, scope).json(), "access_token").into(), client }
    }

    #[track_caller]
    fn send(&self, line: &str, status: u16, body: impl FnOnce(Request) -> Request) -> Message {
        let reply = body(self.server.control(line).bearer(&self.token)).send();
        assert_eq!(reply.status(), status, "{line}: {}", reply.text());
        if reply.header("content-type") == Some("application/json") {
            check_schema(line, &reply);
        }
        reply
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), 200, |it| it).json()
    }

    #[track_caller]
    fn json(&self, line: &str, status: u16, body: Value) -> Value {
        self.send(line, status, |it| it.json(body)).json()
    }

    #[track_caller]
    fn upload(&self, line: &str, status: u16, fields: &[(&str, &[u8])]) -> Value {
        let field = |(name, content): &(&str, &[u8])| {
            let file = if *name == "policySpecFile" { "" } else { "; filename=\"sent.zip\"" };
            [
                format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n").as_bytes(),
                content,
                b"\r\n",
            ]
            .concat()
        };
        let body = [fields.iter().flat_map(field).collect(), b"--edge--\r\n".to_vec()].concat();
        self.send(line, status, |it| it.header("Content-Type", "multipart/form-data; boundary=edge").body(body)).json()
    }

    #[track_caller]
    fn import(&self, query: &str, status: u16, archive: &[u8]) -> Value {
        self.upload(
            &format!("POST {P}/apis/import?preserveProvider=true&rotateRevision=false&{query}"),
            status,
            &[("file", archive)],
        )
    }

    #[track_caller]
    fn deploy(&self, id: &str) {
        let revision =
            self.json(&format!("POST {P}/apis/{id}/revisions"), 201, json!({"description": "first revision"}));
        let places = json!([{"name": "Default", "vhost": "localhost", "displayOnDevportal": true}]);
        let deployed =
            self.json(&format!("POST {P}/apis/{id}/deploy-revision?revisionId={}", text(&revision, "id")), 201, places);
        assert_eq!(deployed[0]["revisionUuid"], revision["id"]);
    }

    #[track_caller]
    fn change(&self, id: &str, action: &str, status: u16) -> Value {
        self.send(&format!("POST {P}/apis/change-lifecycle?action={action}&apiId={id}"), status, |it| it).json()
    }
}

fn start(manifests: &str) -> Server {
    Setup::new().set("wso2.rest_api=true").serving(&format!("{}{manifests}", user("ada", "subscriber")))
}

fn deployed(mut files: Files) -> Vec<u8> {
    files.push(data(
        "deployment_environments.yaml",
        "deployment_environments",
        json!([{"deploymentEnvironment": "Default"}]),
    ));
    zipped("x-1/", &files)
}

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
