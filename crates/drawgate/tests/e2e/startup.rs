//! Starting, refusing to start, and stopping.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use std::time::Duration;

use serde_json::Value;

use crate::support::*;

#[test]
fn the_first_start_prints_a_password_once_and_keeps_its_files_private() {
    let server = Setup::embedded().variable("DRAWGATE_ADMIN_PASSWORD", "").start_without_signing_in();
    let password = server.banner.lines().find_map(|line| line.strip_prefix("Admin password: ")).unwrap().to_owned();
    assert_eq!(server.anonymous("GET /me").basic("admin", &password).send().json()["roles"][0], "admin");
    for (name, mode) in
        [("", 0o700), ("master.key", 0o600), ("drawgate.db", 0o600), ("drawgate.db-wal", 0o600), ("tls/key.pem", 0o600)]
    {
        assert_eq!(
            server.setup.path("drawgate-data").join(name).metadata().unwrap().permissions().mode() & 0o777,
            mode,
            "{name}"
        );
    }
    let setup = server.stop();
    let log = setup.read("log");
    assert!(
        !log.contains(&password)
            && log.contains("stopped")
            && log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()),
        "{log}"
    );

    let server = setup.variable("DRAWGATE_ADMIN_PASSWORD", "read at the first start only").start_without_signing_in();
    assert!(!server.banner.contains("password"));
    assert_eq!(server.anonymous("GET /me").basic("admin", &password).verdict(), "200");
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let setup =
        Setup::new().argument("--config").argument("etc/drawgate.toml").variable("DRAWGATE_TOKENS__LIFETIME", "2m");
    let file = "\u{feff}[tokens]\r\nlifetime = '1m'\r\nalgorithm = 'eddsa'\r\n[server]\r\nname_file = 'name'\r\n[gateway]\r\nworkers = 1\r\n";
    setup.write("etc/drawgate.toml", file.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    setup.write("etc/name", "from-a-file\n");
    let server = setup.start();
    server.apply(&application("shop", &[])).ok();
    let secret = server.secret("shop");
    let lifetime =
        |server: &Server| server.oauth("token", &secret, "grant_type=client_credentials").json()["expires_in"].clone();
    assert_eq!(lifetime(&server), 120);
    assert_eq!(server.control("GET /oauth2/jwks").send().json()["keys"][0]["alg"], "EdDSA");
    assert_has(&server.run("status").ok(), &["from-a-file/gateway", "from-a-file/keys"]);
    assert_eq!(lifetime(&server.stop().set("tokens.lifetime=3m").start()), 180);
}

#[test]
fn a_bad_setting_is_named_with_its_place_and_nothing_is_created() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let from_file = |text: &str| {
        let setup = Setup::embedded().argument("--config").argument("d.toml");
        setup.write("d.toml", text);
        setup
    };
    for (setup, parts) in [
        (
            Setup::embedded().set("gateway.htp=off"),
            ["--set: unknown setting `gateway.htp`", "did you mean `gateway.http`?"],
        ),
        (
            Setup::embedded().variable("DRAWGATE_GATEWAY__WORKERS", "0"),
            ["DRAWGATE_GATEWAY__WORKERS: gateway.workers", "from 1 to 1024"],
        ),
        (
            Setup::embedded().variable("DRAWGATE_DATABASE__URL_FILE", "gone"),
            ["DRAWGATE_DATABASE__URL_FILE", "cannot read gone"],
        ),
        (Setup::embedded().variable("DRAWGATE_ADMIN_PASSWORD", "short"), ["DRAWGATE_ADMIN_PASSWORD", "8 to 1024"]),
        (from_file("[tokens]\n\nlifetime = 'soon'"), ["d.toml:3: tokens.lifetime", "`soon` is not a length of time"]),
        (from_file("\n[tokens"), ["d.toml:2", "not valid TOML"]),
        (Setup::embedded().set("gateway.errors=plain"), ["gateway.errors", "problem, wso2"]),
        (Setup::embedded().set("database.master_key=abc"), ["database.master_key", "32 bytes in base64"]),
        (Setup::embedded().set("database.url=postgres://127.0.0.1:1/x"), ["control.url must be set", "database.url"]),
        (
            Setup::embedded().set("database.url=oracle://x").set("control.url=http://127.0.0.1:1"),
            ["database.url", "postgres://"],
        ),
        (Setup::embedded().set("tls.certificate=c.pem").set("tls.key=k.pem"), ["cannot read c.pem", "No such file"]),
        (
            Setup::embedded().set(&format!("control.https={address}")),
            ["control.https", &format!("{address} is already in use")],
        ),
        (Setup::embedded().argument("--roles").argument("gateway"), ["--roles", "needs cluster.control"]),
    ] {
        setup.refused().fails_with(&parts);
        assert!(!setup.path("drawgate-data").exists(), "{parts:?}");
    }
}

#[test]
fn a_data_directory_serves_one_process_and_one_master_key() {
    let server = Server::start();
    let data = server.setup.path("drawgate-data");
    Setup::new()
        .argument("--data")
        .argument(data.to_str().unwrap())
        .refused()
        .fails_with(&[data.to_str().unwrap(), "already in use"]);
    assert_eq!(server.control("GET /readyz").verdict(), "200");

    let setup = server.stop();
    let key = setup.read("drawgate-data/master.key");
    std::fs::remove_file(data.join("master.key")).unwrap();
    setup.refused().fails_with(&["master.key is missing"]);
    setup.write("drawgate-data/master.key", format!("{}=", "A".repeat(43)));
    setup.refused().fails_with(&["master.key", "not the master key"]);
    setup.variable("DRAWGATE_DATABASE__MASTER_KEY", &key).start();
}

#[test]
fn a_gateway_is_not_ready_until_its_environment_exists() {
    let server = Setup::new().set("gateway.environment=staging").start();
    assert_eq!([server.control("GET /healthz").verdict(), server.control("GET /readyz").verdict()], ["200", "503"]);
    server.run("health").fails_with(&["`staging` does not exist"]);
    server.apply("{kind: Environment, name: Staging}").ok();
    assert_eq!(server.run("health").ok(), "ready\n");
}

#[test]
fn oauth_and_the_probes_can_have_listeners_of_their_own() {
    let server = Setup::new().set("keys.http=0").set("ops.http=0").set("gateway.https=off").start();
    let (keys, ops) = (server.port("keys.http"), server.port("ops.http"));
    let metadata = Request::new(keys, "GET /.well-known/oauth-authorization-server").send().json();
    assert_eq!(
        [&metadata["issuer"], &metadata["jwks_uri"]],
        [&server.url(), &format!("http://127.0.0.1:{keys}/oauth2/jwks")]
    );
    assert_eq!(Request::new(ops, "GET /readyz").verdict(), "200");
    for moved in
        [server.control("GET /readyz"), server.control("GET /oauth2/jwks"), Request::new(keys, "GET /api/v1/me")]
    {
        assert_eq!(moved.send().status(), 404);
    }
    assert!(!server.banner.contains("gateway.https"));
}

#[test]
fn sigterm_lets_a_call_under_way_finish() {
    let gate = Gate::default();
    let backend = gate.backend("done");
    let mut server = Server::with(&api("slow", &backend, "auth: none"));
    let (mut idle, mut busy) = (server.connect(), server.call("GET /slow/1").start());
    idle.send(&server.call("GET /nothing"));
    eventually("the call arrives", || backend.calls() == 1);
    server.process.terminate();
    assert!(idle.is_closed());
    assert_eq!(server.control("GET /readyz").verdict(), "503");
    eventually("the listener closes", || Connection::try_open(server.port("gateway.http")).is_err());
    gate.set(true);
    assert_eq!(busy.read().unwrap().text(), "done");
    assert!(server.process.wait(Duration::from_secs(20)).unwrap().success());
}

#[test]
fn sigterm_waits_briefly_for_the_first_call_of_a_new_tls_connection() {
    // The wait is two seconds, so a try that a busy machine holds up for longer shows nothing.
    let try_once = |_| {
        let server = Server::start();
        let (mut idle, call) = (server.connect(), server.call("GET /nothing"));
        idle.send(&call);
        let (began, mut new) = (std::time::Instant::now(), server.connect_tls());
        new.write("").unwrap();
        server.signal(rustix::process::Signal::TERM);
        assert!(idle.is_closed());
        std::thread::sleep(Duration::from_millis(100));
        let status = new.try_send(&call).ok().map(|reply| reply.status());
        (began.elapsed() < Duration::from_millis(1500)).then_some(status)
    };
    assert_eq!((0..10).find_map(try_once), Some(Some(404)));
}

#[test]
fn the_drain_time_ends_a_call_that_never_would() {
    let backend = Backend::answering(|_, _| Ok(()));
    let server = Setup::new().set("server.drain=200ms").start();
    server.apply(&api("stuck", &backend, "auth: none")).ok();
    let mut call = server.call("GET /stuck/1").start();
    eventually("the call arrives", || backend.calls() == 1);
    assert_has(&server.stop().read("log"), &["the drain time is up"]);
    assert!(call.is_closed());
}

#[test]
fn wrong_usage_and_an_absent_server_are_told_apart() {
    let server = Server::start();
    assert_eq!(
        [
            server.run("apply").status,
            server.run("apply x --prune").status,
            server.run("api import x --auth maybe").status
        ],
        [2; 3]
    );
    for (line, cause) in [
        ("apply --json", "were not provided: <PATH"),
        ("--json api import x --auth maybe", "invalid value 'maybe'"),
        ("aply --json", "unrecognized subcommand 'aply'"),
        ("api --json", "requires a subcommand"),
    ] {
        let ran = server.run(line);
        assert_eq!(ran.status, 2, "{line}");
        assert_has(text(&serde_json::from_str(&ran.out).unwrap(), "error"), &[cause]);
    }
    assert_eq!(server.run("api list -- --json").out, "");
    assert!(server.run("api list --json --help").ok().contains("Usage:"));
    let mut command = server.command("api list --json");
    server.stop();
    let ran = Ran::of(command.current_dir("/"), b"");
    assert_has(serde_json::from_str::<Value>(&ran.out).unwrap()["error"].as_str().unwrap(), &["cannot reach Drawgate"]);
    ran.fails_with(&["drawgate serve"]);
}
