//! Whole environments, with applications whose keys and tokens go on working.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD};

use super::*;

const UUID: &str = "5f7d0c1e-0000-4000-8000-000000000001";
const SECRET: &str = "T0pS3cretOfTwentyEightChars_";

fn exported(name: &str, apis: &[(&str, &str)], keys: Value) -> Vec<u8> {
    let subscribed: Vec<_> = apis.iter().map(|(api, status)| json!({"apiId": {"apiName": api, "version": "1"}, "throttlingPolicy": "Tin", "subscriptionStatus": status})).collect();
    let about = json!({"applicationId": UUID, "name": name, "owner": "ada@carbon.super", "throttlingPolicy": "50PerMin", "keys": keys});
    zipped(
        "ada-app/",
        &[data("application.yaml", "application", json!({"applicationInfo": about, "subscribedAPIs": subscribed}))],
    )
}

fn environment(backend: &Backend, old: &Issuer, other: &Issuer) -> (Server, Value) {
    let old_issuer = old.manifest("old", "dialect: wso2").replace("[orders]", "['*']");
    let server = Setup::new()
        .set("gateway.errors=wso2")
        .serving(&[&old_issuer, &other.manifest("Okta", ""), "---\n{kind: Scope, name: ours, roles: [boss]}"].concat());
    let shop = json!({
        "policies": ["Tin"], "securityScheme": ["oauth2", "api_key"], "scopes": [{"scope": {"name": "audit", "bindings": ["auditor"]}}],
        "operations": [{"target": "/", "verb": "GET"}, {"target": "/audit", "verb": "GET", "scopes": ["audit"]}, {"target": "/ours", "verb": "GET", "scopes": ["ours"]}],
    });
    let mut deployed = project("shop", &backend.url, with(shop, json!({"revisionId": 1})));
    deployed.push(data(
        "deployment_environments.yaml",
        "deployment_environments",
        json!([{"deploymentEnvironment": "Default", "deploymentVhost": "localhost"}]),
    ));
    let product = json!({"name": "bundle", "context": "/bundle", "version": "1", "state": "PUBLISHED", "policies": ["Tin"], "apis": [{"name": "shop", "version": "1", "operations": [{"target": "/", "verb": "GET"}]}]});
    let tier = json!({"type": "throttling policy", "subtype": "subscription policy", "data": {
        "policyName": "Tin", "defaultLimit": {"type": "REQUESTCOUNTLIMIT", "requestCount": {"timeUnit": "day", "unitTime": 1, "requestCount": 900}},
        "rateLimitCount": 500, "rateLimitTimeUnit": "sec", "stopOnQuotaReach": true,
    }});
    let key = |manager: &str, kind: &str, id: &str, secret: &str| json!({"keyManager": manager, "keyType": kind, "consumerKey": id, "consumerSecret": secret, "keyState": "COMPLETED", "supportedGrantTypes": ["client_credentials", "implicit"]});
    let keys = json!([
        key("Resident Key Manager", "PRODUCTION", "liveKey", &BASE64_STANDARD.encode(SECRET)),
        key("Resident Key Manager", "SANDBOX", "testKey", "AsItIsNotEncoded_1234567890a"),
        key("Okta", "PRODUCTION", "their-client", ""),
    ]);
    let subscriptions =
        [("shop", "UNBLOCKED"), ("bundle", ""), ("old", "UNBLOCKED"), ("barred", "BLOCKED"), ("waiting", "ON_HOLD")];
    let plain = |name: &str, state: &str| zipped("x/", &project(name, &backend.url, json!({"lifeCycleStatus": state})));
    let files = [
        file("apps/ada_app.zip", exported("app", &subscriptions, keys)),
        file("apis/shop_1.zip", zipped("shop-1/", &project("shop", "http://127.0.0.1:1", json!({"revisionId": 2})))),
        file("apis/shop_1_Revision-1.zip", zipped("shop-1/", &deployed)),
        file("apis/old.zip", plain("old", "DEPRECATED")),
        file("apis/barred.zip", plain("barred", "PUBLISHED")),
        file("apis/waiting.zip", plain("waiting", "PUBLISHED")),
        data("api-products/bundle/api_product.yaml", "api_product", product),
        file("policies/Subscription-Tin.json", tier.to_string()),
        file("last-succeeded-api.log", "shop 1 admin"),
    ];
    server.setup.write("production.zip", zipped("", &files));
    let report = server.json("wso2 import production.zip");
    (server, report)
}

fn code(request: Request) -> String {
    let reply = request.send();
    if reply.status() == 200 { "200".into() } else { format!("{} {}", reply.status(), text(&reply.json(), "code")) }
}

#[test]
fn a_whole_environment_imports_and_its_consumers_keep_their_keys() {
    let (backend, old, other) = (Backend::echo(), Issuer::start(), Issuer::start());
    let (server, report) = environment(&backend, &old, &other);
    assert_eq!(
        report["counts"],
        json!({"imported": 7, "unpublished": 0, "incomplete": 0, "refused": 0, "skipped": 2}),
        "{report:#}"
    );
    assert_has(
        &report.to_string(),
        &[
            "production.zip!last-succeeded-api.log",
            "API shop 1 is taken from",
            "the user `ada` is new",
            "implicit has no counterpart",
        ],
    );
    assert!(
        !report.to_string().contains(SECRET)
            && !server.run("export").ok().contains(SECRET)
            && !server.run("audit --json").ok().contains(SECRET)
    );
    let application = server.rest("GET /applications?name=app").send().json()["items"][0].take();
    assert_eq!((text(&application, "owner"), &application["limits"]), ("ada", &json!([{"requests": 50, "per": "1m"}])));

    let token = server.token_for(&json!({"client_id": "liveKey", "client_secret": SECRET}), "");
    let call = |api: &str, token: &str| code(server.call(&format!("GET /{api}/1/")).bearer(token));
    assert_eq!(
        ["shop", "bundle", "old", "barred", "waiting"].map(|api| call(api, &token)),
        ["200", "200", "200", "401 900907", "401 900909"]
    );
    let sandbox =
        server.token_for(&json!({"client_id": "testKey", "client_secret": "AsItIsNotEncoded_1234567890a"}), "");
    assert_eq!([call("shop", &sandbox), call("shop", &other.token(json!({})))], ["403 900901", "200"]);
    assert_eq!(server.json("wso2 import production.zip")["counts"]["refused"], 0);
    assert_eq!(call("shop", &token), "200");

    server.setup.write(
        "second.zip",
        exported("second", &[("gone", "")], json!([{"keyManager": "Auth0", "consumerKey": "k"}])).as_slice(),
    );
    server.run("wso2 import second.zip").fails_with(&["another application has this client"]);
    server.apply(&user("bob", "subscriber")).ok();
    let claim =
        "{kind: Application, name: mine, credentials: [{client_id: notYetMoved, client_secret: '0123456789abcdef'}]}";
    server
        .run_as(&server.sign_in("bob"), "apply -", claim)
        .fails_with(&["needs the role `admin` to choose a client id"]);
    server
        .apply(&claim.replace("notYetMoved", "liveKey"))
        .fails_with(&["credentials[0].client_id", "another client has this id"]);
}

#[test]
fn tokens_and_api_keys_that_wso2_issued_stay_valid() {
    let (backend, old, other) = (Backend::echo(), Issuer::start(), Issuer::start());
    let (server, _) = environment(&backend, &old, &other);
    let token =
        |scope: &str| old.token(json!({"azp": "liveKey", "aud": "liveKey", "aut": "APPLICATION_USER", "scope": scope}));
    let call = |path: &str, token: &str| code(server.call(&format!("GET /shop/1{path}")).bearer(token));
    assert_eq!(
        [call("/", &token("default")), call("/audit", &token("audit")), call("/audit", &token("default"))],
        ["200", "200", "403 900910"]
    );
    // WSO2 grants any scope that it does not know.
    assert_eq!(
        [call("/ours", &token("ours")), call("/audit", &other.token(json!({"scope": "audit"})))],
        ["403 900910"; 2]
    );

    let claims = json!({"iss": old.server.url, "sub": "ada", "iat": now() - 5, "jti": "k1", "keytype": "PRODUCTION", "token_type": "apiKey", "application": {"uuid": UUID}});
    let key = |more: Value| old.key.sign(json!({"kid": "gateway_certificate_alias"}), &with(claims.clone(), more));
    let by_key = |key: &str| server.call("GET /shop/1/").header("apikey", key);
    let padded = {
        let parts = [
            json!({"alg": "ES256", "kid": "alias"}),
            with(claims.clone(), json!({"token_type": null, "application": {"owner": "ada", "name": "app"}})),
        ];
        old.key.sign_text(
            &parts.map(|part| BASE64_URL_SAFE.encode(format!("{part:<1000}", part = part.to_string()))).join("."),
        ) + "=="
    };
    assert!(padded.contains("=.") && BASE64_URL_SAFE_NO_PAD.decode(padded.split('.').next().unwrap()).is_err());
    let tied = key(json!({"permittedIP": "10.0.0.0/8,127.0.0.1", "permittedReferer": "shop.example/*"}));
    for (request, expected) in [
        (by_key(&key(json!({}))), "200"),
        (by_key(&padded), "200"),
        (by_key(&tied).header("Referer", "https://shop.example/cart"), "200"),
        (by_key(&tied), "403 900908"),
        (by_key(&key(json!({"permittedIP": "10.0.0.0/8"}))).header("X-Forwarded-For", "10.0.0.1"), "403 900908"),
        (by_key(&key(json!({"permittedIP": "nonsense"}))), "401 900901"),
        (by_key(&key(json!({"exp": now() - 1}))), "401 900901"),
        (by_key(&key(json!({"keytype": "SANDBOX"}))), "403 900901"),
        (by_key(&key(json!({"token_type": "InternalKey"}))), "401 900901"),
        (by_key(&key(json!({"application": {"uuid": "another", "owner": "ada", "name": "app"}}))), "401 900901"),
        (by_key(&other.key.sign(json!({}), &claims)), "401 900901"),
        (by_key(&other.key.sign(json!({}), &with(claims.clone(), json!({"iss": other.server.url})))), "401 900901"),
        (by_key(&token("default")), "401 900901"),
        (by_key(&old.key.sign(json!({}), &json!([1]))), "401 900901"),
        (server.call("GET /shop/1/").bearer(&old.key.sign(json!({}), &json!(7))), "401 900901"),
        (server.call("GET /shop/1/").bearer(&key(json!({}))), "401 900901"),
        (server.call("GET /shop/1/audit").header("apikey", &key(json!({"scope": "audit"}))), "403 900910"),
        (server.call("GET /old/1/").header("apikey", &key(json!({}))), "401 900902"),
    ] {
        let line = String::from_utf8(request.bytes()).unwrap();
        assert_eq!(code(request), expected, "{line}");
    }
    server.run("issuer revoke-token old k1").ok();
    assert_eq!(code(by_key(&key(json!({})))), "401 900901");
}

#[test]
fn an_application_gains_nothing_by_the_move() {
    let server = Server::start();
    server.import("shop", &project("shop", "http://127.0.0.1:1", json!({})));
    let key = |kind: &str, secret: &str, seconds: u32| {
        let properties = json!({"application_access_token_expiry_time": seconds});
        json!({"keyType": kind, "consumerKey": kind, "consumerSecret": secret, "supportedGrantTypes": ["implicit"], "additionalProperties": properties})
    };
    let about = json!({"name": "app", "owner": "STAFF/ada", "status": "REJECTED", "keys": [key("PRODUCTION", SECRET, 60), key("SANDBOX", "short!", 9000)]});
    let export = json!({"applicationInfo": about, "subscribedAPIs": [{"apiId": {"apiName": "shop", "version": "1"}}]});
    let report = server.import_unfinished("app", &[data("application.yaml", "application", export)]);
    assert_has(&report, &["incomplete  ", "its owner is `ada@STAFF`", "fewer than 16 characters"]);
    let stored = server.rest("GET /applications?name=app").send().json()["items"][0].take();
    assert_eq!((&stored["grants"], text(&stored["tokens"], "lifetime")), (&json!([]), "1m"));
    let subscriptions = format!("GET /applications/{}/subscriptions", text(&stored, "id"));
    assert_eq!(server.rest(&subscriptions).send().json()["items"][0]["status"], "rejected");
}
