//! nginx and HAProxy as bare proxies, each set up to do its best.

use std::path::{Path, PathBuf};
use std::time::Duration;

use drawgate_testbed::{Process, find_program, free_port, wait_for};

use crate::Result;
use crate::gateway::call;
use crate::lab::Lab;
use crate::machine::{Core, command};

/// Debian's 1.22 is a quarter slower over TLS, which would flatter us.
const LEAST_NGINX: [u32; 2] = [1, 31];
/// Room for the most users, with a connection to the backend each.
const CONNECTIONS: u32 = 20_100;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Nginx,
    HaProxy,
}

pub struct Peer {
    pub kind: Kind,
    pub process: Process,
    pub http: u16,
    pub https: u16,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["nginx", "HAProxy"][self as usize]
    }

    fn program(self) -> Result<(PathBuf, String)> {
        let name = self.name();
        let program = find_program(&name.to_lowercase()).ok_or(format!("{name} is not on PATH"))?;
        let said = command(&program).arg("-v").output()?;
        let said = String::from_utf8_lossy(&[said.stdout, said.stderr].concat()).into_owned();
        let version = said
            .split([' ', '/', '\n'])
            .find(|word| word.starts_with(|it: char| it.is_ascii_digit()))
            .unwrap_or_default();
        let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
        match self == Self::Nginx && numbers[..] < LEAST_NGINX[..] {
            true => Err(format!("the nginx on PATH is {version}, and 1.31 or later is faster").into()),
            false => Ok((program, version.into())),
        }
    }

    /// Those that can be measured. The report says why any other cannot.
    pub fn installed(lab: &Lab) -> Vec<Self> {
        let is_there = |kind: &Self| match kind.program() {
            Ok((_, version)) => (lab.version(kind.name(), version), true).1,
            Err(why) => (lab.note(format!("{} was not measured: {why}.", kind.name())), false).1,
        };
        [Self::Nginx, Self::HaProxy].into_iter().filter(is_there).collect()
    }
}

impl Peer {
    /// With one worker, on the servers' core.
    pub fn start(kind: Kind, folder: &Path, [certificate, key]: &[PathBuf; 2], backend: u16) -> Result<Self> {
        let (http, https, file) = (free_port()?, free_port()?, folder.join(format!("{}.conf", kind.name())));
        let (home, mut command) = (folder.display(), Core::Servers.command(kind.program()?.0)?);
        let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum.unwrap_or(u64::MAX);
        let connections = u64::from(CONNECTIONS).min(descriptors.saturating_sub(100) / 2);
        let config = if kind == Kind::Nginx {
            command.args(["-e", "stderr", "-p"]).arg(folder).arg("-c");
            let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
                .map(|kind| format!("{kind}_temp_path {home}/{kind};"))
                .join(" ");
            let user = if rustix::process::geteuid().is_root() { "user root root;" } else { "" };
            let (certificate, key, both_sides) = (certificate.display(), key.display(), connections * 2);
            format!(
                "{user} daemon off; master_process off; worker_processes 1; pid {home}/nginx.pid;
events {{ worker_connections {both_sides}; }}
http {{
  access_log off; keepalive_requests 1000000000; {temporary}
  client_body_buffer_size 1m; client_max_body_size 0;
  proxy_buffer_size 16k; proxy_buffers 64 16k; proxy_max_temp_file_size 0;
  upstream echo {{ server 127.0.0.1:{backend}; keepalive {connections}; keepalive_requests 1000000000; }}
  server {{
    listen 127.0.0.1:{http} backlog=4096; listen 127.0.0.1:{https} ssl backlog=4096;
    ssl_certificate {certificate}; ssl_certificate_key {key};
    location /stream/ {{ proxy_pass http://echo; proxy_http_version 1.1; proxy_request_buffering off; proxy_buffering off; }}
    location / {{ proxy_pass http://echo; proxy_http_version 1.1; proxy_set_header Connection \"\"; }}
  }}
}}
"
            )
        } else {
            command.args(["-db", "-f"]);
            std::fs::write(folder.join("both.pem"), [std::fs::read(certificate)?, std::fs::read(key)?].join(&b'\n'))?;
            format!(
                "global\n  nbthread 1\n  maxconn {connections}\n  tune.bufsize 65536\n\
                 defaults\n  mode http\n  timeout connect 30s\n  timeout client 60s\n  timeout server 60s\n\
                 listen echo\n  bind 127.0.0.1:{http}\n  bind 127.0.0.1:{https} ssl crt {home}/both.pem\n  http-reuse always\n  \
                 server echo 127.0.0.1:{backend}\n"
            )
        };
        std::fs::write(&file, config)?;
        let process = Process::spawn(command.arg(file))?;
        wait_for(Duration::from_secs(10), || call(http, "GET /", "", "").ok())
            .ok_or(format!("{} did not start", kind.name()))?;
        Ok(Self { kind, process, http, https })
    }
}
