//! The gateways of one environment get nothing of another's.

use serde_json::json;

use crate::edges::desk;
use crate::support::*;

const DEV: &str = "{kind: Environment, name: dev}\n";

fn dev_gateway(control: &str) -> Setup {
    gateway("dev-1", &[control.into()]).in_environment("dev")
}

#[test]
fn a_gateway_is_sent_only_the_secrets_and_keys_of_its_own_environment() {
    let (desk, backend) = (desk().set("gateway.url=http://gateway.example").start(), Backend::echo());
    let login = |secret: &str| {
        format!("{{url: '{}', auth: {{header: {{name: X-Key, value: {{secret: {secret}}}}}}}}}", backend.url)
    };
    let environments = format!("auth: none, environments: {{default: {{}}, dev: {{backend: {}}}}}", login("of-dev"));
    let (certificate, key) = self_signed("api.example.com");
    let vault = json!([
        {"kind": "Secret", "name": "of-dev", "value": "d"},
        {"kind": "Secret", "name": "of-production", "value": "p"},
        {"kind": "Secret", "name": "of-nobody", "value": "n"},
        {"kind": "Certificate", "name": "public", "certificate": certificate, "key": key, "serve": true},
    ]);
    desk.apply(&format!("{DEV}---\n{vault}\n{}", api_at("echo", &login("of-production"), &environments))).ok();
    let relay = Relay::to(desk.port("control.http"));
    let edge = dev_gateway(&relay.url).start_without_signing_in();
    assert_eq!((edge.call("GET /echo/1").verdict(), backend.last().header("x-key")), ("200".into(), Some("d")));
    desk.apply("{kind: Secret, name: of-production, value: rotated}").ok();
    let heard = relay.heard();
    assert!(heard.contains("of-dev") && !heard.contains("of-production") && !heard.contains("of-nobody"), "{heard}");
    assert_eq!(heard.matches("\"sealed\":\"").count(), 1, "{heard}");

    // A draft with secrets is tried by a gateway of its own environments.
    let only_in_dev = api_at("new", &login("of-nobody"), "environments: {dev: {deploy: false}}");
    desk.apply(&only_in_dev).ok();
    assert_eq!(
        (desk.json("api try new 1 GET /")["status"].take(), backend.last().header("x-key")),
        (json!(200), Some("n"))
    );

    // A secret follows the revision that needs it.
    desk.apply(&api_at("echo", &login("of-production"), &environments.replace("of-dev", "of-nobody"))).ok();
    assert_eq!((edge.call("GET /echo/1").verdict(), backend.last().header("x-key")), ("200".into(), Some("n")));
    desk.run("api rollback echo 1 --environment dev").ok();
    assert_eq!((edge.call("GET /echo/1").verdict(), backend.last().header("x-key")), ("200".into(), Some("d")));
}

#[test]
fn a_gateway_secret_opens_no_other_environment() {
    let desk = desk().serving(DEV);
    let print = |secret: &str| Ran::of(desk.command("gateway-secret Dev").env("DRAWGATE_CLUSTER__SECRET", secret), b"");
    let secret = gateway_secret(CLUSTER_SECRET, "dev");
    assert_eq!(print(CLUSTER_SECRET).ok().trim(), secret);
    print(&secret).fails_with(&["is a gateway secret itself"]);

    let showing = |secret: &str| gateway("thief", &[desk.url()]).variable("DRAWGATE_CLUSTER__SECRET", secret);
    showing(&secret).refused().fails_with(&["environment `dev`", "gateway.environment is `default`"]);
    let relabelled = showing(&secret.replace("_dev_", "_default_"));
    let _process = relabelled.spawn();
    eventually("control refuses it", || relabelled.read("log").contains("does not have this `cluster.secret`"));
    assert_eq!(names(&desk.json("status")), ["desk/control", "desk/keys"]);
    crate::edges::desk().variable("DRAWGATE_CLUSTER__SECRET", &secret).refused().fails_with(&["--roles gateway"]);
}

#[test]
fn the_secret_that_compose_gives_its_gateways_is_the_one_that_the_command_prints() {
    if !has("openssl", "openssl") {
        return;
    }
    let setup = Setup::embedded();
    setup.write("make-secrets", std::fs::read(repository().join("deploy/make-secrets")).unwrap());
    let make = || Ran::of(setup.program("sh").arg("./make-secrets"), b"").ok();
    make();
    let cluster = setup.read("secrets/cluster-secret");
    std::fs::remove_file(setup.path("secrets/gateway-secret")).unwrap();
    make();
    assert_eq!(setup.read("secrets/gateway-secret").trim(), gateway_secret(cluster.trim(), "default"));
}

#[test]
fn a_backend_can_trust_the_assertions_of_one_environment_alone() {
    let (desk, backend) = (desk().start(), Backend::echo());
    let told =
        api_at("echo", &format!("{{url: '{}', assertion: true}}", backend.url), "environments: {default: {}, dev: {}}");
    desk.apply(&[DEV, &told, &application("shop", &["echo"])].concat()).ok();
    let edge = dev_gateway(&desk.url()).start_without_signing_in();
    assert_eq!(edge.verdict(&desk.token("shop")), "200");
    let assertion = backend.last().header("x-jwt-assertion").unwrap().to_owned();
    assert_eq!(part(&assertion, 1)["environment"], "dev");
    let has_its_key = |path: &str| {
        desk.control(&format!("GET /oauth2/jwks/assertions{path}"))
            .send()
            .text()
            .contains(text(&part(&assertion, 0), "kid"))
    };
    assert_eq!(["/dev", "/default", ""].map(has_its_key), [true, false, true]);
    assert_eq!(desk.control("GET /oauth2/jwks/assertions/nowhere").send().status(), 404);
}

#[test]
fn environments_keep_the_key_that_they_shared_before_an_upgrade_until_it_is_rotated() {
    let backend = Backend::echo();
    let told = |environments: &str| {
        api_at(
            "echo",
            &format!("{{url: '{}', assertion: true}}", backend.url),
            &format!("environments: {{{environments}}}"),
        )
    };
    let setup = desk().start().stop();
    setup.sql("UPDATE signing_keys SET environment_id = NULL");
    let desk = setup.start();
    let shared = desk
        .json("signing-key list")
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["purpose"] == "assertions")
        .unwrap()["id"]
        .clone();
    desk.apply(&[DEV, &told("default: {}, dev: {}"), &application("shop", &["echo"])].concat()).ok();
    let [old, new] = [gateway("old", &[desk.url()]), dev_gateway(&desk.url())].map(Setup::start_without_signing_in);
    let key_of = |edge: &Server, application: &str| {
        assert_eq!(edge.verdict(&desk.token(application)), "200");
        part(backend.last().header("x-jwt-assertion").unwrap(), 0)["kid"].take()
    };
    assert_eq!([key_of(&old, "shop") == shared, key_of(&new, "shop") == shared], [true, false]);
    let lists_it = |name: &str| {
        desk.control(&format!("GET /oauth2/jwks/assertions/{name}")).send().text().contains(shared.as_str().unwrap())
    };
    assert_eq!(["default", "dev"].map(lists_it), [true, false]);
    let revoke = || desk.run(&format!("signing-key revoke {}", shared.as_str().unwrap()));
    revoke().fails_with(&["rotate first"]);

    desk.run("signing-key rotate").ok();
    revoke().ok();
    desk.apply(&application("later", &["echo"])).ok();
    let published = desk.control("GET /oauth2/jwks/assertions/default").send().json();
    assert_eq!(
        (published["keys"].as_array().unwrap().len(), &published["keys"][0]["kid"]),
        (1, &key_of(&old, "later"))
    );
}
