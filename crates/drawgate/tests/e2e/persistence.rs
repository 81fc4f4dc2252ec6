//! Tokens that are stored, and tokens that are not.

use drawgate_testbed::{DatabaseServer, Engine};
use serde_json::Value;

use crate::support::*;

#[test]
fn by_default_the_client_credentials_and_password_grants_write_nothing() {
    let backend = Backend::echo();
    let (server, secret) = shop_with_users(Setup::embedded(), &backend);
    server.token_for(&secret, "");
    eventually("the secret's use is noted", || !server.json("app secret list shop")[0]["last_used_at"].is_null());
    let files = || {
        ["", "-wal"].map(|end| std::fs::read(server.setup.path(&format!("drawgate-data/drawgate.db{end}"))).unwrap())
    };
    let before = files();
    for _ in 0..10 {
        server.token_for(&secret, "read");
        assert!(server.password_grant(&secret, "ada", "openid").json()["refresh_token"].is_string());
    }
    assert!(files() == before);
    assert_has(&server.run("app token list shop").err, &["tokens.persist"]);
}

fn stored_tokens_are_listed_and_revoked_one_by_one(setup: Setup) {
    let backend = Backend::echo();
    let (server, secret) = shop_with_users(setup.set("tokens.format=opaque").set("tokens.refresh_grace=1h"), &backend);
    let tokens: Vec<String> = std::thread::scope(|scope| {
        [(); 40].map(|()| scope.spawn(|| server.token_for(&secret, ""))).map(|it| it.join().unwrap()).into()
    });
    let first = server.password_grant(&secret, "ada", "read").json();
    let [second, retry] = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| server.refresh(&secret, &first).json())).map(|it| it.join().unwrap())
    });
    assert_eq!(text(&second, "refresh_token"), retry["refresh_token"]);
    let third = server.refresh(&secret, &second).json();

    // Each was committed before its reply.
    let server = server.kill().start();
    assert!(tokens.iter().all(|token| !token.contains('.') && server.verdict(token) == "200"));
    let list = |line: &str| server.json(line).as_array().unwrap().clone();
    let of_type =
        |tokens: &[Value], wanted: &str| tokens.iter().filter(|it| it["type"] == wanted).cloned().collect::<Vec<_>>();
    let (all, hers) = (list("app token list shop"), list("user token list ada"));
    assert_eq!((all.len(), of_type(&hers, "access").len(), of_type(&hers, "refresh").len()), (45, 4, 1));

    server.run(&format!("app token revoke other {}", text(&all[0], "id"))).fails_with(&["no such"]);
    server.run(&format!("app token revoke shop {}", text(&all[0], "id"))).ok();
    assert_eq!(tokens.iter().filter(|token| server.verdict(token) == REFUSED).count(), 1);
    server.run(&format!("user token revoke ada {}", text(&of_type(&hers, "refresh")[0], "id"))).ok();
    assert_eq!([&first, &third].map(|it| server.verdict(text(it, "access_token"))), [REFUSED; 2]);
    assert_eq!((server.refresh(&secret, &third).status(), list("app token list shop").len()), (400, 39));

    let begun = server.oauth("device_authorize", &secret, "").json();
    Browser::new(&server).connect(text(&begun, "user_code"), "bob", "allow");
    let poll =
        format!("grant_type=urn:ietf:params:oauth:grant-type:device_code&device_code={}", text(&begun, "device_code"));
    assert_eq!([(); 2].map(|()| server.oauth("token", &secret, &poll).status()), [200, 400]);
    let mut browser = Browser::new(&server);
    browser.open(&authorization(text(&secret, "client_id"), ""));
    browser.sign_in("bob");
    let code = query(browser.submit("decision=allow"))["code"].take();
    let redeem = format!("grant_type=authorization_code&code_verifier={VERIFIER}&code={}", code.as_str().unwrap());
    let statuses = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| server.oauth("token", &secret, &redeem).status())).map(|it| it.join().unwrap())
    });
    assert_eq!(statuses.iter().filter(|status| **status == 200).count(), 1);

    assert_eq!(list("user token list bob").len(), 2);
    server.run("user lock bob").ok();
    assert_eq!(list("user token list bob").len(), 0);
    server.run("app token revoke shop --all").ok();
    assert_eq!((list("app token list shop").len(), server.verdict(&tokens[39]).as_str()), (0, REFUSED));
    assert!(!server.log().contains("cannot"), "{}", server.log());
}

#[test]
fn stored_tokens_on_sqlite() {
    stored_tokens_are_listed_and_revoked_one_by_one(Setup::new());
}

#[test]
fn stored_tokens_on_database_servers() {
    for engine in [Engine::Postgres, Engine::MariaDb] {
        let Some(database) = DatabaseServer::start(engine).unwrap() else { continue };
        let setup =
            Setup::new().set(&format!("database.url={}", database.url)).set("control.url=http://drawgate.example");
        stored_tokens_are_listed_and_revoked_one_by_one(setup.set("database.purge_interval=1s"));
    }
}

#[test]
fn switching_the_mode_keeps_issued_tokens_valid() {
    let backend = Backend::echo();
    let (mut server, secret) = shop_with_users(Setup::new(), &backend);
    let (mut tokens, mut chain) =
        (vec![server.token_for(&secret, "")], server.password_grant(&secret, "ada", "").json());
    for (format, persist, stored) in [("jwt", true, 3), ("opaque", false, 5), ("jwt", false, 4)] {
        server =
            server.stop().set(&format!("tokens.format={format}")).set(&format!("tokens.persist={persist}")).start();
        chain = server.refresh(&secret, &chain).json();
        tokens.extend([server.token_for(&secret, ""), text(&chain, "access_token").into()]);
        assert!(tokens.iter().all(|token| server.verdict(token) == "200"));
        let listed = server.json("app token list shop");
        assert_eq!(
            listed
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| persist || format == "opaque" || it["type"] == "access")
                .count(),
            stored
        );
    }
}

#[test]
fn expired_tokens_are_purged() {
    let backend = Backend::echo();
    let (server, secret) =
        shop_with_users(Setup::new().set("tokens.format=opaque").set("database.purge_interval=1s"), &backend);
    server.apply("{kind: Application, name: brief, tokens: {lifetime: 1s}}").ok();
    let (kept, brief) = (server.token_for(&secret, ""), server.token("brief"));
    eventually("one row is left", || server.setup.sql("SELECT COUNT(*) FROM issued_tokens") == Some(1));
    assert_eq!([server.verdict(&kept), server.verdict(&brief)], ["200", REFUSED]);
}
