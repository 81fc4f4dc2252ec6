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
