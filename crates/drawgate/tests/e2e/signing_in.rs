//! Guessing passwords, and what must never be written down.

use serde_json::json;

use crate::support::*;

#[test]
fn guessing_is_slowed_at_every_door_and_alike_for_accounts_that_do_not_exist() {
    let backend = Backend::echo();
    let (server, secret) = shop_with_users(Setup::new().set("control.trusted_proxies=127.0.0.1"), &backend);
    let grant = |user: &str, password: &str, from: &str| {
        let request =
            server.control("POST /oauth2/token").basic(text(&secret, "client_id"), text(&secret, "client_secret"));
        request
            .header("X-Forwarded-For", from)
            .form(&format!("grant_type=password&username={user}&password={password}"))
            .send()
    };
    let guesses = |user| {
        let replies: Vec<_> = (0..6).map(|_| grant(user, "wrong", "192.0.2.1")).collect();
        assert!((1..=30).contains(&replies[5].header("retry-after").unwrap().parse().unwrap()));
        (replies[0].text(), replies.iter().map(Message::status).collect::<Vec<_>>())
    };
    let real = guesses("ada");
    assert_eq!((&real.1[..], &real), (&[400, 400, 400, 400, 400, 429][..], &guesses("nobody")));

    assert_eq!(
        [grant("ADA", PASSWORD, "192.0.2.1"), grant("ada", PASSWORD, "192.0.2.2"), grant("bob", PASSWORD, "192.0.2.1")]
            .map(|it| it.status()),
        [429, 200, 200]
    );
    for request in [
        server.anonymous("GET /me").basic("ada", PASSWORD),
        server.anonymous("POST /sessions").json(json!({"user": "ada", "password": PASSWORD})),
    ] {
        assert_eq!(request.header("X-Forwarded-For", "192.0.2.1").verdict(), "429 too-many-attempts");
    }
}

#[test]
fn guesses_sent_together_are_slowed_and_right_passwords_sent_together_are_not() {
    let backend = Backend::echo();
    let (server, secret) = shop_with_users(Setup::new(), &backend);
    let together = |user: &str, password: &str| {
        let form = format!("grant_type=password&username={user}&password={password}");
        let request = server
            .control("POST /oauth2/token")
            .basic(text(&secret, "client_id"), text(&secret, "client_secret"))
            .form(&form);
        let connections: Vec<_> = (0..40).map(|_| request.start()).collect();
        connections.into_iter().map(|mut connection| connection.read().unwrap().status()).collect::<Vec<_>>()
    };
    assert_eq!(together("bob", PASSWORD), [200; 40]);
    let heard = together("bob", "wrong").into_iter().filter(|status| *status != 429).count();
    assert!((5..=8).contains(&heard), "{heard}");
}

#[test]
fn no_secret_is_in_a_log_an_error_an_export_or_the_database() {
    let (backend, issuer) = (Backend::echo(), Issuer::start());
    let (server, secret) =
        shop_with_users(Setup::embedded().set("log.level=debug").set("tokens.format=opaque"), &backend);
    let hidden =
        "introspection: {client_id: c, client_secret: issuer-secret-1}, registration: {token: issuer-secret-2}";
    let mut seen = server.apply(&issuer.manifest("idp", hidden)).ok();
    assert_has(&server.apply(&issuer.manifest("idp", hidden)).ok(), &["No changes"]);
    let tokens = server.password_grant(&secret, "ada", "openid").json();
    let key = server.key("shop");
    let given = ["access_token", "refresh_token", "id_token"].map(|member| text(&tokens, member));
    let secrets = [&given[..], &[text(&secret, "client_secret"), &key, PASSWORD, "issuer-secret"]].concat();
    for secret_text in &secrets {
        seen += &server
            .call(&format!("GET /echo/1/audit?k={}", secret_text.replace(' ', "+")))
            .bearer(secret_text)
            .send()
            .text();
        for form in [
            "grant_type=authorization_code&code=",
            "grant_type=password&password=x&username=",
            "grant_type=",
            "grant_type=refresh_token&scope=read&refresh_token=",
        ] {
            seen += &server.oauth("token", &secret, &format!("{form}{secret_text}")).text();
        }
    }
    seen.extend(
        ["export", "audit --json", "app token list shop --json", "list issuers --json", "signing-key list --json"]
            .map(|line| server.run(line).ok()),
    );
    assert_has(&server.apply(&server.run("export").ok()).ok(), &["No changes"]);
    let setup = server.stop();
    seen += &(setup.read("log")
        + &String::from_utf8_lossy(&std::fs::read(setup.path("drawgate-data/drawgate.db")).unwrap()));
    for secret in secrets {
        assert!(!seen.contains(secret), "{secret}");
    }
}
