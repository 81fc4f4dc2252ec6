//! Users, roles, teams, service accounts and passwords.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

#[test]
fn a_login_is_saved_privately_and_sent_only_to_its_server() {
    let (server, impostor) = (Server::start(), Backend::echo());
    let run = |line: &str, input: &str| Ran::of(&mut server.command(line), input.as_bytes());
    run("api list", "").fails_with(&["not signed in", "drawgate login"]);
    run("login --user admin", "wrong\n").fails_with(&["the user name or the password is wrong"]);
    run("login --user nobody", "wrong\n").fails_with(&["the user name or the password is wrong"]);
    run("login", &format!("admin\r\n{PASSWORD}\r\n")).ok();
    assert_eq!(
        server.setup.path(".config/drawgate/logins.json").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(!server.setup.read(".config/drawgate/logins.json").contains(PASSWORD));
    Ran::of(server.command("api list").env_remove("DRAWGATE_URL"), b"").ok();
    Ran::of(server.command("api list").env("DRAWGATE_USER", "bob"), b"").fails_with(&["not signed in"]);
    run(&format!("status --url {}", impostor.url), "");
    assert_eq!(impostor.last().header("authorization"), None);

    let saved = server.setup.read(".config/drawgate/logins.json");
    run("logout", "").ok();
    server.setup.write(".config/drawgate/logins.json", saved);
    run("api list", "").fails_with(&["sign in again"]);

    let https = format!("api list --url https://localhost:{}", server.port("control.https"));
    let with_password = |line: &str| {
        Ran::of(server.command(line).envs([("DRAWGATE_USER", "admin"), ("DRAWGATE_PASSWORD", PASSWORD)]), b"")
    };
    with_password(&https).fails_with(&["TLS failed"]);
    with_password(&format!("{https} --ca drawgate-data/tls/cert.pem")).ok();
}

#[test]
fn creators_edit_publishers_publish_and_teams_keep_to_their_own() {
    let backend = Backend::echo();
    let people = [
        user("cora", "creator"),
        user("pat", "publisher"),
        user("rival", "creator, publisher"),
        user("sam", "subscriber"),
    ];
    let server = Server::with(
        &(people.concat()
            + "---\n[{kind: Team, name: pay, members: [cora, pat]}, {kind: Team, name: other, members: [rival]}]"),
    );
    let [cora, pat, rival, sam] = ["cora", "pat", "rival", "sam"].map(|name| server.sign_in(name));
    let (published, apply) = (api("pay", &backend, "default_version: true"), |who: &str, manifest: &str| {
        server.run_as(who, "apply -", manifest)
    });
    let draft = published.replace("state: published,", "");

    apply(&cora, &published).fails_with(&["cora needs the role `publisher`"]);
    apply(&pat, &draft).fails_with(&["pat needs the role `creator`"]);
    apply(&sam, &draft).fails_with(&["sam needs the role `creator`"]);
    assert_has(&apply(&cora, &draft).ok(), &["team: \"pay\""]);
    apply(&sam, &application("shop", &["pay"])).fails_with(&["there is no published API"]);
    server.run_as(&pat, "api state pay 1 published", "").ok();
    apply(&cora, &draft.replace("default_version", "auth: none, default_version"))
        .fails_with(&["`publisher` to change what gateways serve"]);
    server.run_as(&cora, "delete api pay 1", "").fails_with(&["`publisher`"]);

    apply(&rival, &draft).fails_with(&["belongs to others"]);
    apply(&rival, &api("mine", &backend, "team: pay")).fails_with(&["rival is in no team `pay`"]);
    apply(&rival, &api("mine", &backend, "").replace("/mine", "/pay/cards"))
        .fails_with(&["`/pay` is taken by another team's API"]);
    apply(&rival, &api("mine", &backend, "default_version: true").replace("/mine", "/"))
        .fails_with(&["another team's API"]);
    server.apply(&api("above", &backend, "default_version: true, team: other").replace("/above", "/pay/1/x")).ok();
    server.run_as(&rival, "api state above 1 blocked", "").ok();
    server.run("delete api above 1").ok();
    for outsider in [&rival, &sam] {
        assert_eq!(server.run_as(outsider, "api list --json", "").json(), json!([]));
        assert!(!server.run_as(outsider, "export", "").ok().contains(&backend.url));
    }
    assert_has(&server.run_as(&sam, "api catalog", "").ok(), &["pay"]);
    apply(&sam, &application("shop", &["pay"])).ok();
    apply(&rival, &user("rival", "admin")).fails_with(&["needs the role `admin`"]);
}

#[test]
fn an_application_belongs_to_its_owner_or_its_team() {
    let server = Server::with(
        &[user("ada", "subscriber"), user("bob", "subscriber"), "---\n{kind: Team, name: web, members: [ada]}".into()]
            .concat(),
    );
    let [ada, bob] = ["ada", "bob"].map(|name| server.sign_in(name));
    for (who, manifest) in [
        (&ada, "{kind: Application, name: shop}"),
        (&bob, "{kind: Application, name: shop}"),
        (&ada, "{kind: Application, name: shop, owner: web}"),
    ] {
        assert_has(&server.run_as(who, "apply - --source shared", manifest).ok(), &["1 created"]);
    }
    server
        .run_as(&bob, "apply -", "{kind: Application, name: shop, owner: web}")
        .fails_with(&["neither bob nor one of their teams"]);
    server.run_as(&bob, "app secret create ada/shop", "").fails_with(&["ada/shop"]);
    server.run_as(&bob, "apply - --source shared --prune --force", "{kind: Application, name: shop}").ok();
    assert_eq!(server.run_as(&ada, "app show shop --json", "").json()["owner"], "ada");
    server.run_as(&ada, "app secret create web/shop", "").ok();
    server.run("app show shop").fails_with(&["ada/shop, bob/shop, web/shop"]);
    server.run("delete user ada").fails_with(&["applications that it owns: 1"]);
    server.apply("{kind: Team, name: ADA}").fails_with(&["User ADA exists already"]);
}

#[test]
fn a_service_account_works_with_expiring_tokens() {
    let backend = Backend::echo();
    let server = Server::with("{kind: ServiceAccount, name: pipeline, roles: [creator, publisher]}");
    let create =
        |flags: &str| server.json(&format!("token create pipeline {flags}"))["token"].as_str().unwrap().to_owned();
    let (lasting, brief) = (create(""), create("--expires-in 100ms"));
    server.run_as(&lasting, "apply -", &api("echo", &backend, "")).ok();
    assert_eq!(server.json("audit")[0]["actor"], "pipeline");
    server.run_as(&lasting, "token create pipeline", "").fails_with(&["needs the role `admin`"]);
    eventually("the token expires", || server.run_as(&brief, "api list", "").status == 1);
    assert_eq!(server.anonymous("GET /me").basic("pipeline", "").verdict(), "401 unauthenticated");
    assert!(!server.run("token list pipeline --json").ok().contains(&lasting));
    server.run("token revoke pipeline").ok();
    server.run_as(&lasting, "api list", "").fails_with(&["not valid"]);
}

#[test]
fn a_password_is_recovered_from_the_database_while_serving() {
    let mut server = Setup::embedded().start();
    server.run("admin reset-password nobody").fails_with(&["there is no user `nobody`"]);
    server.run("admin reset-password admin --data elsewhere").fails_with(&["there is no database in elsewhere"]);
    let password = server.json("admin reset-password admin")["password"].as_str().unwrap().to_owned();
    assert_eq!(
        [server.rest("GET /me").verdict(), server.anonymous("GET /me").basic("admin", PASSWORD).verdict()],
        ["401 unauthenticated"; 2]
    );

    let change = |input: String| {
        Ran::of(
            server.command("password").envs([("DRAWGATE_USER", "admin"), ("DRAWGATE_PASSWORD", &password)]),
            input.as_bytes(),
        )
    };
    change(format!("wrong\n{PASSWORD}\n")).fails_with(&["not the current password"]);
    change(format!("{password}\n{PASSWORD}\n")).ok();
    server.admin = server.sign_in("admin");
    let trail = server.json("audit");
    assert_eq!(
        [&trail[0]["action"], &trail[1]["action"], &trail[1]["actor"]],
        ["change-password", "reset-password", "(command line)"]
    );
    assert_eq!(trail[1]["changes"], json!([{"field": "password", "before": "(hidden)", "after": "(hidden)"}]));
}

#[test]
fn the_last_administrator_and_the_built_ins_stay() {
    let server = Server::start();
    server.apply("{kind: User, name: admin, roles: []}").fails_with(&["no user with the role `admin`"]);
    server.run("delete user admin").fails_with(&["no user with the role `admin`"]);
    for line in ["delete plan Unlimited", "delete team default", "delete environment default"] {
        server.run(line).fails_with(&["built in"]);
    }
    server.apply("{kind: Team, name: default, roles: [admin]}").fails_with(&["gives no roles"]);
    server.apply(&(user("root", "admin") + "---\n{kind: User, name: admin}")).ok();
    server.run("audit").fails_with(&["needs the role `admin`"]);
}
