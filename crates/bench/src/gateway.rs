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

pub const PASSWORD: &str = "only-for-this-benchmark";
pub const PATH: &str = "/echo/1.0.0/message";

pub const QUOTA: &str = "limits: [{requests: 1000000000, per: 1h}]";

pub struct Gateway {
    binary: PathBuf,
    folder: PathBuf,
    pub http: u16,
    pub https: u16,
    pub control: u16,
    settings: Vec<String>,
}

impl Gateway {
    pub fn new(binary: &Path, folder: &Path) -> Result<Self> {
        let binary = binary
            .canonicalize()
            .map_err(|error| format!("{}: {error}; run `cargo build --release`", binary.display()))?;
        Ok(Self {
            binary,
            folder: folder.to_owned(),
            http: free_port()?,
            https: free_port()?,
            control: free_port()?,
            settings: Vec::new(),
        })
    }

    pub fn with(self, settings: &[&str]) -> Self {
        Self { settings: settings.iter().flat_map(|setting| ["--set", setting]).map(String::from).collect(), ..self }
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
        command
            .args(["serve", "--data"])
            .arg(self.folder.join("data"))
            .args(["--set", "control.https=off"])
            .args(&self.settings);
        for (key, port) in [("gateway.http", self.http), ("gateway.https", self.https), ("control.http", self.control)]
        {
            command.args(["--set", &format!("{key}=127.0.0.1:{port}")]);
        }
        let process =
            Process::spawn(command.env("DRAWGATE_ADMIN_PASSWORD", PASSWORD).stdout(log.try_clone()?).stderr(log))?;
        let ready = wait_for(Duration::from_secs(30), || {
            call(self.control, "GET /readyz", "", "").ok().filter(|(status, _)| *status == 200)
        });
        ready.ok_or_else(|| {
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
        let mut command = Command::new(&self.binary);
        command.current_dir(&self.folder).args(arguments).args([
            "--json",
            "--url",
            &format!("http://127.0.0.1:{}", self.control),
        ]);
        let output = command
            .env_remove("DRAWGATE_TOKEN")
            .envs([("DRAWGATE_USER", "admin"), ("DRAWGATE_PASSWORD", PASSWORD)])
            .output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// Publishes the Echo API with everything on: a token, a scope, a subscription and a quota.
    pub fn publish(&self, backend: u16) -> Result<()> {
        self.publish_with(backend, QUOTA, "{}")
    }

    pub fn publish_with(&self, backend: u16, plan: &str, policies: &str) -> Result<()> {
        let manifests = format!(
            "- {{kind: Plan, name: Metered, {plan}}}
- kind: Api
  name: echo
  version: 1.0.0
  context: /echo
  state: published
  backend: {{url: 'http://127.0.0.1:{backend}'}}
  plans: [Metered]
  policies: {policies}
  operations: [{{method: POST, path: /message, scopes: [echo]}}, {{method: GET, path: '/orders/{{id}}'}}]
- {{kind: Application, name: load, subscriptions: [{{api: echo, version: 1.0.0}}]}}
"
        );
        self.apply(&manifests)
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
        let form = format!("grant_type=client_credentials&scope=echo&{}", self.client("load")?);
        (0..count).map(|_| Ok(self.grant(&form)?["access_token"].as_str().ok_or("no token")?.to_owned())).collect()
    }
}

/// One plain HTTP call. Gives the status and the body.
pub fn call(port: u16, line: &str, headers: &str, body: &str) -> Result<(u16, String)> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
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
