//! A real `drawgate serve` on free ports, and the commands that manage it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use drawgate_testbed::{Process, wait_for};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Connection, Message, Request};

pub const PASSWORD: &str = "only for these tests";

/// A folder, and how to start a server in it.
pub struct Setup {
    folder: TempDir,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    database: Option<(String, std::sync::Arc<drawgate_testbed::DatabaseServer>)>,
}

pub struct Server {
    pub process: Process,
    pub setup: Setup,
    pub banner: String,
    /// The administrator's management token.
    pub admin: String,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).ok();
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: output.status.code().unwrap_or(-1), out, err }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails_with(self, parts: &[&str]) {
        assert_eq!(self.status, 1, "{}{}", self.out, self.err);
        super::assert_has(&self.err, parts);
    }
}

fn free_address() -> String {
    format!("127.0.0.1:{}", drawgate_testbed::free_port().unwrap())
}

impl Setup {
    /// On SQLite, or on the database that `TEST_DATABASE` names.
    pub fn new() -> Self {
        let Some(database) = super::sql::chosen_database() else { return Self::embedded() };
        let (setup, address) = (Self { database: Some(database), ..Self::embedded() }, free_address());
        setup
            .variable("DRAWGATE_CONTROL__HTTP", &address)
            .variable("DRAWGATE_CONTROL__URL", &format!("http://{address}"))
    }

    /// For a test that is about SQLite, or brings its own database.
    pub fn embedded() -> Self {
        let ports = ["GATEWAY__HTTP", "GATEWAY__HTTPS", "CONTROL__HTTP", "CONTROL__HTTPS"]
            .map(|key| (format!("DRAWGATE_{key}"), "127.0.0.1:0".into()));
        let setup = Self {
            folder: tempfile::tempdir().unwrap(),
            arguments: Vec::new(),
            variables: ports.into(),
            database: None,
        };
        setup.variable("DRAWGATE_ADMIN_PASSWORD", PASSWORD)
    }

    /// Its plain listeners come back where they were.
    pub fn on_lasting_ports(self) -> Self {
        self.variable("DRAWGATE_GATEWAY__HTTP", &free_address()).variable("DRAWGATE_CONTROL__HTTP", &free_address())
    }

    /// One of those.
    pub fn port(&self, listener: &str) -> u16 {
        let variable = format!("DRAWGATE_{}__HTTP", listener.to_uppercase());
        let (_, address) = self.variables.iter().rfind(|(name, _)| *name == variable).unwrap();
        address.rsplit(':').next().unwrap().parse().unwrap()
    }

    pub fn set(self, setting: &str) -> Self {
        self.argument("--set").argument(setting)
    }

    pub fn argument(mut self, argument: &str) -> Self {
        self.arguments.push(argument.into());
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// A program in the folder, with none of this machine's settings or logins.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let binaries = Path::new(env!("CARGO_BIN_EXE_drawgate")).parent().unwrap().display();
        command.env_clear().env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()));
        command.current_dir(self.folder.path()).env("HOME", self.folder.path());
        command.envs(self.database.iter().map(|(url, _)| ("DRAWGATE_DATABASE__URL", url)));
        command
    }

    pub fn serve(&self) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_drawgate"));
        command.arg("serve").args(&self.arguments).envs(self.variables.clone());
        command
    }

    /// For a start that must be refused.
    pub fn refused(&self) -> Ran {
        let mut process = self.spawn();
        let status = process.wait(Duration::from_secs(60)).expect("the server started").code().unwrap();
        Ran { status, out: self.read("out"), err: self.read("log") }
    }

    pub fn spawn(&self) -> Process {
        let [out, log] = ["out", "log"].map(|name| File::create(self.path(name)).unwrap());
        Process::spawn(self.serve().stdin(Stdio::null()).stdout(out).stderr(log)).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// [`super::run_sql`] on its database.
    pub fn sql(&self, statements: &str) -> Option<i64> {
        let file = self.path("drawgate-data/drawgate.db");
        super::run_sql(self.database.as_ref().map_or(file.to_str().unwrap(), |(url, _)| url), statements)
    }

    /// The number of quotas that its database counts.
    pub fn ledgers(&self) -> i64 {
        let file = self.path("drawgate-data/drawgate.quotas.db");
        let url = self.database.as_ref().map_or(file.to_str().unwrap(), |(url, _)| url);
        super::run_sql(url, "SELECT COUNT(*) FROM quota_ledgers").unwrap()
    }

    pub fn start_without_signing_in(self) -> Server {
        let process = self.spawn();
        self.await_start(process)
    }

    pub fn await_start(self, mut process: Process) -> Server {
        let ended = |out: &String| out.contains("Drawgate is ready.") || process.child.try_wait().unwrap().is_some();
        let mut ended = ended;
        let banner =
            wait_for(Duration::from_secs(60), || Some(self.read("out")).filter(&mut ended)).unwrap_or_default();
        assert!(banner.contains("Drawgate is ready."), "{banner}{}", self.read("log"));
        Server { process, setup: self, banner, admin: String::new() }
    }

    /// Started, with these manifests applied.
    #[track_caller]
    pub fn serving(self, manifests: &str) -> Server {
        let server = self.start();
        server.apply(manifests).ok();
        server
    }

    pub fn start(self) -> Server {
        let mut server = self.start_without_signing_in();
        server.admin = server.sign_in("admin");
        server
    }
}

impl Server {
    pub fn start() -> Self {
        Setup::new().start()
    }

    #[track_caller]
    pub fn with(manifests: &str) -> Self {
        Setup::new().serving(manifests)
    }

    #[track_caller]
    pub fn stop(mut self) -> Setup {
        self.process.terminate();
        assert!(self.process.wait(Duration::from_secs(60)).unwrap().success(), "{}", self.log());
        self.setup
    }

    pub fn kill(mut self) -> Setup {
        self.process.kill();
        self.setup
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.process.child), signal).unwrap();
    }

    pub fn log(&self) -> String {
        self.setup.read("log")
    }

    pub fn port(&self, listener: &str) -> u16 {
        let line = self.banner.lines().find(|line| line.split_whitespace().next() == Some(listener)).unwrap();
        line.rsplit(':').next().unwrap().parse().unwrap()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port("control.http"))
    }

    /// A request to the gateway.
    pub fn call(&self, line: &str) -> Request {
        Request::new(self.port("gateway.http"), line)
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.port("gateway.http"))
    }

    pub fn connect_tls(&self) -> Connection {
        let trust = drawgate_http::client_config(Some(self.setup.read("drawgate-data/tls/cert.pem").as_bytes()), None);
        Connection::open_tls(self.port("gateway.https"), "localhost", trust.unwrap().into())
    }

    /// A request to the control listener, with no credentials.
    pub fn control(&self, line: &str) -> Request {
        Request::new(self.port("control.http"), line)
    }

    /// A request below `/api/v1`, with no credentials.
    pub fn anonymous(&self, line: &str) -> Request {
        self.control(&line.replacen(" /", " /api/v1/", 1))
    }

    /// A request below `/api/v1`, as the administrator.
    pub fn rest(&self, line: &str) -> Request {
        self.anonymous(line).bearer(&self.admin)
    }

    /// The route of a resource, such as `/apis/ID`.
    pub fn route(&self, collection: &str, name: &str) -> String {
        format!(
            "/{collection}/{}",
            self.rest(&format!("GET /{collection}?name={name}")).send().json()["items"][0]["id"].as_str().unwrap()
        )
    }

    #[track_caller]
    pub fn sign_in(&self, user: &str) -> String {
        self.anonymous("POST /sessions").json(json!({"user": user, "password": PASSWORD})).send().json()["token"]
            .as_str()
            .unwrap()
            .into()
    }

    /// A client command with no credentials. `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.setup.program(env!("CARGO_BIN_EXE_drawgate"));
        command.args(line.split_whitespace()).env("DRAWGATE_URL", self.url());
        command
    }

    pub fn run_as(&self, token: &str, line: &str, input: &str) -> Ran {
        Ran::of(self.command(line).env("DRAWGATE_TOKEN", token), input.as_bytes())
    }

    pub fn run(&self, line: &str) -> Ran {
        self.run_as(&self.admin, line, "")
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).json()
    }

    pub fn apply(&self, manifests: &str) -> Ran {
        self.apply_with("", manifests)
    }

    pub fn apply_with(&self, flags: &str, manifests: &str) -> Ran {
        self.run_as(&self.admin, &format!("apply - {flags}"), manifests)
    }

    /// `arguments` are an application's name and any flags.
    #[track_caller]
    pub fn secret(&self, arguments: &str) -> Value {
        self.json(&format!("app secret create {arguments}"))
    }

    #[track_caller]
    pub fn key(&self, arguments: &str) -> String {
        self.json(&format!("app api-key create {arguments}"))["api_key"].as_str().unwrap().into()
    }

    pub fn oauth(&self, endpoint: &str, secret: &Value, form: &str) -> Message {
        let [id, secret] = ["client_id", "client_secret"].map(|member| secret[member].as_str().unwrap());
        self.control(&format!("POST /oauth2/{endpoint}")).basic(id, secret).form(form).send()
    }

    #[track_caller]
    pub fn token_for(&self, secret: &Value, scope: &str) -> String {
        let reply = self.oauth("token", secret, &format!("grant_type=client_credentials&scope={scope}")).json();
        reply["access_token"].as_str().unwrap_or_else(|| panic!("{reply}")).into()
    }

    #[track_caller]
    pub fn token(&self, arguments: &str) -> String {
        self.token_for(&self.secret(arguments), "")
    }
}
