//! Replacing the master key and the cluster secret while serving.

use drawgate_testbed::{DatabaseServer, Engine};

use crate::edges::{HIDDEN, desk, logs_in, publish};
use crate::support::*;

/// Writes a file of settings, and waits until the server has said what it makes of it.
fn rewrite(server: &Server, file: &str, content: &str, expected: &str) {
    let before = server.log().matches(expected).count();
    server.setup.write("draft", content);
    std::fs::rename(server.setup.path("draft"), server.setup.path(file)).unwrap();
    eventually(expected, || server.log().matches(expected).count() > before);
}

const RELOADED: &str = "the master key was reloaded";

/// One of each kind of secret that a manifest can hold.
fn secrets(hook: &Backend, issuer: &Issuer) -> String {
    let (certificate, key) = self_signed("shop.example");
    let webhook = format!("{{kind: Webhook, name: hook, url: '{}', secret: 'what signs the calls to it'}}", hook.url);
    let certificate = serde_json::json!({"kind": "Certificate", "name": "tls", "certificate": certificate, "key": key});
    let issuer = issuer.manifest("outside", "introspection: {client_id: us, client_secret: ours}");
    format!("{webhook}\n---\n{certificate}\n---\n{{kind: Secret, name: word, value: hidden}}\n{issuer}")
}

#[test]
fn one_server_changes_its_master_key_without_a_restart() {
    let (backend, hook, issuer, file) = (Backend::echo(), Backend::echo(), Issuer::start(), "drawgate-data/master.key");
    let (server, secret) = shop_with_users(Setup::new(), &backend);
    publish(&server, &backend);
    server
        .apply(&format!("{{kind: Application, name: shop, {USER_GRANTS}, subscriptions: [{{api: echo, version: 1}}]}}"))
        .ok();
    let manifests = secrets(&hook, &issuer);
    server.apply_with("--source git", &manifests).ok();
    let (tokens, old) = (server.password_grant(&secret, "ada", "").json(), server.setup.read(file));
    let new = server.run("master-key generate").ok();

    rewrite(&server, file, &new, "keep the old key in the list");
    rewrite(&server, file, &format!("{}\r\n{old}", new.trim()), RELOADED);
    // The check, the key of refresh tokens, three signing keys, and five from manifests.
    assert_eq!([(); 2].map(|()| server.json("master-key rotate")["resealed"].take()), [10, 0]);
    rewrite(&server, file, &new, RELOADED);
    assert_has(&server.apply_with("--source git", &manifests).ok(), &["No changes"]);
    server.apply_with("--source git", &manifests.replace("hidden", "another")).ok();
    assert_has(&server.run("audit").ok(), &["rotate", "MasterKey"]);

    let server = server.stop().start();
    assert!(logs_in(&server, text(&server.refresh(&secret, &tokens).json(), "access_token"), &backend));
    assert!(!server.log().contains("ERROR"), "{}", server.log());
    let setup = server.stop();
    setup.write(file, old);
    setup.refused().fails_with(&["not the master key"]);
}

#[test]
fn the_master_key_is_rotated_only_once_every_process_seals_with_the_new_one() {
    for engine in [Engine::Postgres, Engine::MariaDb] {
        let Some(database) = DatabaseServer::start(engine).unwrap() else { return };
        let (installation, backend, issuer) = (Installation::on(&database), Backend::echo(), Issuer::start());
        let [desk, keys] = [("desk", "control,gateway"), ("keys", "keys")].map(|(name, roles)| {
            let setup = installation.member(name, roles).set("database.master_key_file=key");
            setup.write("key", &installation.master_key);
            setup
        });
        let (desk, keys) = (desk.start(), keys.start_without_signing_in());
        publish(&desk, &backend);
        desk.apply_with("--source git", &secrets(&backend, &issuer)).ok();
        let (secret, new) = (desk.secret("shop"), desk.run("master-key generate").ok());
        let both = format!("{},{}", new.trim(), installation.master_key);
        rewrite(&desk, "key", &both, RELOADED);
        desk.run("master-key rotate").fails_with(&["must be first", "keys/keys"]);
        rewrite(&keys, "key", &both, RELOADED);
        eventually("they agree", || desk.run("master-key rotate").out.contains("anew: 10."));
        [&desk, &keys].into_iter().for_each(|node| rewrite(node, "key", &new, RELOADED));
        assert!(logs_in(&desk, &keys.token_for(&secret, ""), &backend));
        let (desk, keys) = (desk.stop().start(), keys.stop().start_without_signing_in());
        assert!(logs_in(&desk, &keys.token_for(&secret, ""), &backend));
    }
}

#[test]
fn a_secret_that_a_control_node_could_not_open_arrives_once_it_has_the_key() {
    let Some(database) = DatabaseServer::start(Engine::Postgres).unwrap() else { return };
    let (installation, backend) = (Installation::on(&database), Backend::echo());
    let late = installation.member("late", "control,keys").set("database.master_key_file=key");
    late.write("key", &installation.master_key);
    let late = late.start();
    let both = format!("{},{}", late.run("master-key generate").ok().trim(), installation.master_key);
    let early = installation.member("early", "control").set(&format!("database.master_key={both}")).start();
    let [running, stopped] = ["running", "stopped"].map(|name| gateway(name, &[late.url()]).start_without_signing_in());
    let (certificate, key) = self_signed("localhost");
    let client = serde_json::json!({"kind": "Certificate", "name": "client", "certificate": certificate, "key": key});
    let presenting =
        api_at("presenting", "{url: 'https://127.0.0.1:1', tls: {client_certificate: client}}", "auth: none");
    publish(&late, &backend);

    // The gateways say that they cannot serve the change, and do not serve what was before it.
    let ran = early.apply(&format!("{client}\n{presenting}---\n{{kind: Secret, name: echo 1 backend, value: other}}"));
    assert_eq!(ran.status, 4, "{ran:?}");
    assert_has(&ran.err, &["cannot serve a part of the change", "running/gateway"]);
    assert_has(
        &early.run("status").ok(),
        &["running/gateway cannot serve api echo 1: the secret", "the key of the certificate `client`"],
    );
    assert_has(&running.control("GET /metrics").send().text(), &["drawgate_unserved 3\n"]);
    assert_eq!(running.call("GET /presenting/1").verdict(), "503 dependency-unavailable");
    early.apply(&open_api("unrelated", &backend, "")).ok();
    early.apply(&format!("{{kind: Secret, name: echo 1 backend, value: \"{HIDDEN}\"}}"));
    let (token, stopped) = (late.token("shop"), stopped.stop());
    assert_eq!(running.verdict(&token), "503 dependency-unavailable");
    eventually("it is logged", || late.log().contains("a secret cannot be used"));
    rewrite(&late, "key", &both, RELOADED);
    eventually("it arrives", || logs_in(&running, &token, &backend));
    assert_eq!(running.call("GET /presenting/1").verdict(), "502 backend-unreachable");
    eventually("nothing is unserved", || !early.run("status").ok().contains("cannot serve"));
    assert!(logs_in(&stopped.start_without_signing_in(), &token, &backend));
}

#[test]
fn an_apply_never_writes_back_a_seal_of_the_old_key() {
    let (server, file, manifest) =
        (Server::start(), "drawgate-data/master.key", "{kind: Secret, name: word, value: hidden}");
    server.apply(manifest).ok();
    let new = server.run("master-key generate").ok();
    rewrite(&server, file, &format!("{}\n{}", new.trim(), server.setup.read(file)), RELOADED);
    server.apply(manifest).ok();
    // The check, the key of refresh tokens and three signing keys.
    assert_eq!(server.json("master-key rotate")["resealed"], 5);
    server.setup.sql("UPDATE vault SET sealed = 'damaged'");
    server.run("master-key rotate").fails_with(&["no master key opens `Secret/word`", "nothing was changed"]);
    server.apply_with("--force", manifest).ok();
    assert_eq!(server.json("master-key rotate")["resealed"], 0);
}

#[test]
fn the_cluster_secret_is_replaced_without_a_restart_and_the_old_one_then_opens_nothing() {
    const NEW: &str = "the secret that takes its place";
    const RELOADED: &str = "cluster.secret was reloaded";
    let from_file = |setup: Setup, secret: &str| {
        setup.write("secret", secret);
        setup.set("cluster.secret_file=secret").set("validation.mode=remote").set("validation.gateway_cache=0")
    };
    let (desk, backend) = (from_file(desk(), CLUSTER_SECRET).start(), Backend::echo());
    publish(&desk, &backend);
    let old = gateway_secret(CLUSTER_SECRET, "default");
    let [edge, forgotten] =
        ["edge", "forgotten"].map(|name| from_file(gateway(name, &[desk.url()]), &old).start_without_signing_in());
    let token = desk.token("shop");

    rewrite(&desk, "secret", "short", "at least 16 characters");
    rewrite(&desk, "secret", &format!("{NEW}\n{CLUSTER_SECRET}\n"), RELOADED);
    assert!(logs_in(&edge, &token, &backend));
    rewrite(&edge, "secret", &gateway_secret(&format!("{NEW},{CLUSTER_SECRET}"), "default"), RELOADED);
    eventually("it links anew", || {
        logs_in(&edge, &token, &backend) && edge.log().matches("following a control node").count() == 2
    });
    rewrite(&desk, "secret", NEW, RELOADED);
    eventually("the other is shut out", || forgotten.log().contains("does not have this `cluster.secret`"));
    desk.apply(&open_api("later", &backend, "")).ok();
    assert_eq!([&edge, &forgotten].map(|it| it.call("GET /later/1").send().status()), [200, 404]);
    assert!(logs_in(&edge, &token, &backend));

    // Its copy has moved to the new secret too.
    desk.kill();
    assert!(logs_in(&edge.kill().set("validation.mode=local").start_without_signing_in(), &token, &backend));
}
