//! The Drawgate under test, set up through its own commands.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use drawgate_testbed::{Process, free_port, wait_for};
use serde_json::Value;

use crate::Result;
use crate::lab::{Lab, go_on};
use crate::load::Target;
use crate::machine::command;

pub const PASSWORD: &str = "only-for-this-benchmark";
pub const PATH: &str = "/echo/1.0.0/message";
/// A configuration that is measured may be a real server's. These keep it from that server's data and addresses.
const APART: [&str; 16] = [
    "control.https=off",
    "control.url=",
    "gateway.url=",
    "keys.http=",
    "keys.https=",
    "keys.url=",
    "ops.http=",
    "database.master_key=",
    "cluster.control=",
    "cluster.keys=",
    "counters.url=",
    "smtp.url=",
    "tls.certificate=",
    "tls.key=",
    "gateway.environment=default",
    "control.local_sign_in=true",
];

pub const QUOTA: &str = "limits: [{requests: 1000000000, per: 1h}]";

pub struct Gateway {
    binary: PathBuf,
    folder: PathBuf,
    pub http: u16,
    pub https: u16,
    pub control: u16,
    settings: Vec<String>,
    /// The user's, which come last.
    given: Vec<String>,
    /// It goes in the environment, where other users cannot read its password.
    database: Option<String>,
}

pub fn path_of(api: &str) -> String {
    format!("/{api}/1.0.0/message")
}

impl Gateway {
    pub fn new(lab: &Lab, folder: &Path) -> Result<Self> {
        Self::of(lab, &lab.drawgate, folder)
    }

    pub fn of(lab: &Lab, binary: &Path, folder: &Path) -> Result<Self> {
        let binary = binary.canonicalize().map_err(|error| format!("{}: {error}", binary.display()))?;
        Ok(Self {
            given: lab.set.iter().flat_map(|setting| ["--set", setting]).map(String::from).collect(),
            database: None,
            binary,
            folder: folder.to_owned(),
            http: free_port()?,
            https: free_port()?,
            control: free_port()?,
            settings: Vec::new(),
        })
    }

    pub fn with(mut self, settings: &[&str]) -> Self {
        self.settings.extend(settings.iter().flat_map(|setting| ["--set", setting]).map(String::from));
        self
    }

    pub fn with_config(mut self, file: Option<&Path>) -> Result<Self> {
        if let Some(file) = file {
            self.settings.extend(["--config".into(), file.canonicalize()?.to_string_lossy().into()]);
            self = self.with(&["database.url="]);
        }
        Ok(self)
    }

    pub fn with_database(self, url: &str) -> Self {
        Self { database: Some(url.into()), ..self }
    }

    pub fn version(&self) -> Result<String> {
        let said = command(&self.binary).arg("--version").output()?.stdout;
        Ok(String::from_utf8_lossy(&said).trim().trim_start_matches("drawgate ").into())
    }

    /// The first or the second of these ports, which present this server's certificate.
    pub fn target(&self, [http, https]: [u16; 2], tls: bool) -> Result<Target> {
        let certificate = tls.then(|| std::fs::read(&self.certificate_and_key()[0])).transpose()?;
        Target::local(if tls { https } else { http }, certificate.as_deref())
    }

    pub fn with_roles(mut self, roles: &str) -> Self {
        self.settings.extend(["--roles", roles].map(String::from));
        self
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// Runs `command`, which is the binary, until it is ready.
    pub fn start(&self, mut command: Command) -> Result<Process> {
        let log = File::create(self.folder.join("drawgate.log"))?;
        command.args(["serve", "--data"]).arg(self.folder.join("data")).args(APART.iter().flat_map(|it| ["--set", it]));
        command
            .args(&self.settings)
            .args(&self.given)
            .envs(self.database.iter().map(|url| ("DRAWGATE_DATABASE__URL", url)));
        for (key, port) in [("gateway.http", self.http), ("gateway.https", self.https), ("control.http", self.control)]
        {
            command.args(["--set", &format!("{key}=127.0.0.1:{port}")]);
        }
        let mut process =
            Process::spawn(command.env("DRAWGATE_ADMIN_PASSWORD", PASSWORD).stdout(log.try_clone()?).stderr(log))?;
        let ready = wait_for(Duration::from_secs(60), || match process.child.try_wait() {
            Ok(None) if go_on().is_ok() => {
                call(self.control, "GET /readyz", "", "").ok().filter(|(status, _)| *status == 200).map(|_| true)
            }
            _ => Some(false),
        });
        ready.filter(|is_ready| *is_ready).ok_or_else(|| {
            format!(
                "Drawgate did not start:\n{}",
                std::fs::read_to_string(self.folder.join("drawgate.log")).unwrap_or_default()
            )
        })?;
        Ok(process)
    }

    pub fn certificate_and_key(&self) -> [PathBuf; 2] {
        ["cert.pem", "key.pem"].map(|name| self.folder.join("data/tls").join(name))
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Value> {
        go_on()?;
        let mut command = command(&self.binary);
        command.current_dir(&self.folder).args(arguments).args([
            "--json",
            "--url",
            &format!("http://127.0.0.1:{}", self.control),
        ]);
        let output = command.envs([("DRAWGATE_USER", "admin"), ("DRAWGATE_PASSWORD", PASSWORD)]).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// Publishes the Echo API with everything on: a token, a scope, a subscription and a quota.
    pub fn publish(&self, backend: u16) -> Result<()> {
        self.publish_with(backend, QUOTA, false)
    }

    pub fn publish_with(&self, backend: u16, plan: &str, has_assertion: bool) -> Result<()> {
        let api = |name: &str, policies: &str| {
            format!(
                "- {{kind: Api, name: {name}, version: 1.0.0, context: /{name}, state: published, plans: [Metered], policies: {policies},
   backend: {{url: 'http://127.0.0.1:{backend}', assertion: {has_assertion}}},
   operations: [{{method: POST, path: /message, scopes: [echo]}}, {{method: GET, path: '/orders/{{id}}'}}]}}\n"
            )
        };
        let swap = "{response: [{build-json: {payload: '${body.payload}', size: '${body.size}'}}]}";
        let application = "- {kind: Application, name: load, subscriptions: [{api: echo, version: 1.0.0}, {api: mediation, version: 1.0.0}]}\n";
        self.apply(&format!(
            "- {{kind: Plan, name: Metered, {plan}}}\n{}{}{application}",
            api("echo", "{}"),
            api("mediation", swap)
        ))
    }

    pub fn apply(&self, manifests: &str) -> Result<()> {
        std::fs::write(self.folder.join("echo.yaml"), manifests)?;
        self.run(&["apply", "echo.yaml"]).map(drop)
    }

    /// Deletes whatever else `source` has applied.
    pub fn apply_only(&self, source: &str, manifests: &str) -> Result<()> {
        std::fs::write(self.folder.join("only.yaml"), manifests)?;
        self.run(&["apply", "only.yaml", "--source", source, "--prune"]).map(drop)
    }

    /// Gives the header line that shows the session.
    pub fn sign_in(&self, user: &str) -> Result<String> {
        let body = serde_json::json!({"user": user, "password": PASSWORD}).to_string();
        let (_, reply) = call(self.control, "POST /api/v1/sessions", "Content-Type: application/json\r\n", &body)?;
        let session: Value = serde_json::from_str(&reply)?;
        Ok(format!("Authorization: Bearer {}\r\n", session["token"].as_str().ok_or(reply.as_str())?))
    }

    /// Makes a client secret, and gives it as part of a form.
    pub fn client(&self, application: &str) -> Result<String> {
        let secret = self.run(&["app", "secret", "create", application])?;
        let [id, secret] = ["client_id", "client_secret"].map(|member| secret[member].as_str().unwrap_or_default());
        Ok(format!("client_id={id}&client_secret={secret}"))
    }

    pub fn grant(&self, form: &str) -> Result<Value> {
        match call(self.control, "POST /oauth2/token", "Content-Type: application/x-www-form-urlencoded\r\n", form)? {
            (200, reply) => Ok(serde_json::from_str(&reply)?),
            (_, refusal) => Err(refusal.into()),
        }
    }

    pub fn tokens(&self, count: usize) -> Result<Vec<String>> {
        crate::rig::mint(self, count)
    }
}

/// One plain HTTP call. Gives the status and the body.
pub fn call(port: u16, line: &str, headers: &str, body: &str) -> Result<(u16, String)> {
    go_on()?;
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(300)))?;
    let request = format!(
        "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let (head, body) = reply.split_once("\r\n\r\n").ok_or("no reply")?;
    Ok((head.split(' ').nth(1).unwrap_or_default().parse()?, body.to_owned()))
}
