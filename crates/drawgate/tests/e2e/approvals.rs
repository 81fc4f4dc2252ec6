//! Subscriptions that wait for approval, blocks, and the webhooks and audit entries that tell of them.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::*;

fn guarded(backend: &Backend) -> String {
    api("echo", backend, "approval: true, plans: [Gold, Bronze]")
        + &user("ada", "subscriber")
        + "---\n{kind: Application, name: shop, owner: ada}\n"
}

fn status_after_restoring(server: &Server) -> Value {
    let export = server.run("export").ok();
    assert_has(&server.apply(&export).ok(), &["No changes"]);
    Server::with(&export).json("app subscriptions shop")[0]["status"].take()
}

fn decide(server: &Server, how: &str) {
    server.run(&format!("approval {how} {}", text(&server.json("approval list")[0], "id"))).ok();
}

#[test]
fn a_subscription_lets_calls_pass_only_once_it_is_approved_and_while_it_is_not_blocked() {
    let backend = Backend::echo();
    let server = Server::with(&guarded(&backend));
    let (ada, token) = (server.sign_in("ada"), server.token("shop"));
    let subscribe = |plan: &str| server.run_as(&ada, &format!("app subscribe shop echo 1 --plan {plan}"), "").ok();
    let stands = || {
        let it = server.json("app subscriptions shop")[0].take();
        json!([
            it["status"],
            it["plan"],
            it["wanted_plan"],
            it["reason"],
            server.call("GET /echo/1").bearer(&token).send().status()
        ])
    };
    assert_has(&subscribe("Bronze"), &["pending"]);
    assert_eq!(stands(), json!(["pending", "Bronze", null, null, 403]));
    assert_eq!(status_after_restoring(&server), "pending");
    decide(&server, "reject --reason who?");
    assert_eq!(status_after_restoring(&server), "rejected");
    server.run_as(&ada, "apply -", &server.run_as(&ada, "export", "").ok()).ok();
    assert_eq!(stands(), json!(["rejected", "Bronze", null, "who?", 403]));

    subscribe("Bronze");
    let read = server.json("approval list")[0].take();
    subscribe("Gold");
    let approve =
        server.rest(&format!("POST /approvals/{}/approve", text(&read, "id"))).json(json!({"plan": read["plan"]}));
    assert_eq!(
        (approve.verdict(), stands()),
        ("412 precondition-failed".into(), json!(["pending", "Gold", null, null, 403]))
    );
    subscribe("Bronze");
    assert_eq!([approve.verdict(), approve.verdict()], ["204", "404 not-found"]);
    subscribe("Gold");
    assert_eq!(stands(), json!(["active", "Bronze", "Gold", null, 200]));
    decide(&server, "approve");
    assert_eq!(stands(), json!(["active", "Gold", null, null, 200]));

    server.run("api block echo 1 shop --reason abuse").ok();
    assert_eq!(stands(), json!(["blocked", "Gold", null, "abuse", 403]));
    server.run_as(&ada, "app unsubscribe shop echo 1", "").ok();
    subscribe("Gold");
    decide(&server, "approve");
    assert_eq!(stands(), json!(["blocked", "Gold", null, "abuse", 403]));
    assert_eq!(status_after_restoring(&server), "blocked");
    server.run("api unblock echo 1 ada/shop").ok();
    assert_eq!(stands(), json!(["active", "Gold", null, null, 200]));
}

#[test]
fn a_creator_cannot_get_round_approval_or_visibility() {
    let backend = Backend::echo();
    let server = Server::with(&(guarded(&backend) + &user("cy", "creator, subscriber")));
    let cy = server.sign_in("cy");
    for more in ["", "approval: true, visible_to: [x], "] {
        server
            .run_as(&cy, "apply -", &api("echo", &backend, &format!("{more}plans: [Gold, Bronze]")))
            .fails_with(&["`publisher`"]);
    }
    server.run_as(&cy, "api new-version echo 1 2", "").ok();
    server
        .run_as(&cy, "apply -", "{kind: Api, name: echo, version: 2, context: /echo}")
        .fails_with(&["turn an API's approval off"]);
    server
        .run_as(&cy, "apply -", "{kind: Application, name: own, subscriptions: [{api: echo, version: 1, plan: Gold}]}")
        .ok();
    assert_eq!(server.json("approval list")[0]["subject"], "cy/own");
}

#[test]
fn webhooks_are_signed_and_retried_across_a_restart() {
    let (backend, gate) = (Backend::echo(), Gate::default());
    let is_up = gate.clone();
    let receiver = Backend::answering(move |_, caller| {
        caller.write(ok("", "").replace("200", if is_up.is_open() { "200" } else { "503" }))
    });
    let key = b"twenty-four bytes of key";
    let hook = format!(
        "---\n{{kind: Webhook, name: ops, url: '{}/in?a=1', secret: 'whsec_{}'}}\n",
        receiver.url,
        STANDARD.encode(key)
    );
    let quiet = format!(
        "---\n{{kind: Webhook, name: quiet, url: '{}', secret: '{PASSWORD}', events: [api.deleted]}}\n",
        backend.url
    );
    let server = Server::with(&(guarded(&backend) + &hook + &quiet));
    server.apply(&format!("{{kind: Webhook, name: new, url: '{}'}}", backend.url)).fails_with(&["needs a secret"]);
    assert!(!server.run("export").ok().contains("whsec_"));
    assert_has(&server.apply(&hook).ok(), &["No changes"]);
    server.apply_with("--dry-run", &api("unsaved", &backend, "")).ok();
    server.run("api state echo 1 blocked").ok();
    eventually("it fails", || server.json("webhook deliveries ops")[0]["last_error"] == "it answered 503");
    let setup = server.stop();
    gate.set(true);
    let server = setup.start();
    eventually("it is retried", || server.json("webhook deliveries ops")[0]["state"] == "delivered");
    let attempts = receiver.seen();
    assert!(
        attempts.len() >= 2 && attempts.iter().all(|it| it.header("webhook-id") == attempts[0].header("webhook-id"))
    );

    server.run("api state echo 1 published").ok();
    server.run_as(&server.sign_in("ada"), "app subscribe shop echo 1 --plan Gold", "").ok();
    decide(&server, "approve");
    server.apply(&api("echo", &backend, "description: new, plans: [Gold]")).ok();
    server.run("delete api echo 1 --force").ok();
    eventually("all arrive", || receiver.calls() == attempts.len() + 5 && backend.calls() == 1);
    let calls = &receiver.seen()[attempts.len() - 1..];
    let events: Vec<Value> = calls.iter().map(|call| call.json()["type"].take()).collect();
    assert_eq!(
        events,
        [
            "api.state_changed",
            "api.state_changed",
            "approval.requested",
            "approval.approved",
            "api.deployed",
            "api.deleted"
        ]
    );
    assert_eq!(
        json!([calls[0].json()["data"]["to"], calls[2].json()["data"]["subject"], calls[0].target()]),
        json!(["blocked", "ada/shop", "/in?a=1"])
    );
    for call in calls {
        let [id, at, signature] =
            ["id", "timestamp", "signature"].map(|name| call.header(&format!("webhook-{name}")).unwrap());
        let (content, tag) =
            (format!("{id}.{at}.{}", call.text()), STANDARD.decode(&signature["v1,".len()..]).unwrap());
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, key), content.as_bytes(), &tag).unwrap();
    }
}

#[test]
fn an_audited_kind_is_found_in_any_case_and_a_misspelt_one_is_pointed_out() {
    let server = Server::start();
    server.run("signing-key rotate").ok();
    let found = server.run("audit --kind signingkey --json");
    assert_eq!(found.err, "");
    assert_eq!(found.json()[0]["kind"], "SigningKey");
    for line in ["audit --kind Plans", "audit --kind Plans --export jsonl"] {
        let ran = server.run(line);
        assert_eq!((ran.status, &*ran.err), (0, "note: --kind: unknown kind `Plans`; did you mean `Plan`?\n"));
    }
}

#[test]
fn the_audit_trail_is_exported_whole_with_no_formula_and_kept_for_its_retention() {
    let plans: String = (0..250).map(|number| format!("- {{kind: Plan, name: p{number}}}\n")).collect();
    let server = Server::with(&format!("{plans}- {{kind: Plan, name: '=1+\"2\",x'}}"));
    let csv = server.run("audit --export csv --kind Plan --actor admin").ok();
    assert_has(
        &csv,
        &["number,at,actor,action,kind,resource,name,changes\r\n", ",\"'=1+\"\"2\"\",x\",\"[{\"\"field\"\":"],
    );
    let lines = server.run("audit --export jsonl").ok();
    let numbers: Vec<_> =
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["number"].as_u64().unwrap()).collect();
    assert_eq!((csv.lines().count(), numbers), (252, (1..=258).rev().collect()));
    assert_eq!(server.json("audit --until 2020-01-01"), json!([]));
    assert_eq!(server.json("audit --until 7d"), json!([]));
    assert_eq!(server.json("audit --since 7d --limit 1")[0], server.json("audit")[0]);

    let setup = server.stop();
    setup.sql("UPDATE audit_trail SET happened_at = happened_at - 2 * 86400000 WHERE entry_number < 258");
    let server = setup.set("audit.retention=1d").set("database.purge_interval=1s").start();
    eventually("old entries go", || server.json("audit").as_array().unwrap().len() == 1);
    assert_eq!(server.rest("GET /audit").send().json()["retention"], "1d");
}
