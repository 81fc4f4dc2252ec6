//! nginx as a bare proxy, configured to be as quick as it can.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use drawgate_testbed::{Process, find_program, free_port, wait_for};

use crate::Result;
use crate::gateway::call;
use crate::machine::Core;

pub struct Nginx {
    pub process: Process,
    pub http: u16,
    pub https: u16,
}

fn program() -> Result<PathBuf> {
    Ok(find_program("nginx").ok_or("nginx is not on PATH; conda-forge has 1.31")?)
}

/// Older versions are slower, so a comparison with one would flatter Drawgate.
pub fn version() -> Result<String> {
    let said = String::from_utf8(Command::new(program()?).arg("-v").output()?.stderr)?;
    let version = said.trim().rsplit('/').next().unwrap_or_default();
    let numbers: Vec<u32> = version.split(['.', ' ']).map_while(|number| number.parse().ok()).collect();
    if numbers < vec![1, 31] {
        Err(format!("the nginx on PATH is {version}; use 1.31 or later").into())
    } else {
        Ok(version.to_owned())
    }
}

impl Nginx {
    pub fn start(folder: &Path, [certificate, key]: &[PathBuf; 2], backend: u16, connections: u32) -> Result<Self> {
        let (http, https) = (free_port()?, free_port()?);
        let (home, certificate, key) = (folder.display(), certificate.display(), key.display());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {home}/{kind};"))
            .join(" ");
        // As root it looks for a group that Debian does not have.
        let user = if rustix::process::geteuid().is_root() { "user root root;" } else { "" };
        let config = format!(
            "{user} daemon off; master_process off; worker_processes 1; pid {home}/nginx.pid; worker_rlimit_nofile 20000;
events {{ worker_connections 16384; }}
http {{
  access_log off; keepalive_requests 1000000000; {temporary}
  client_body_buffer_size 1m; client_max_body_size 0; proxy_buffer_size 16k; proxy_buffers 64 16k; proxy_max_temp_file_size 0;
  upstream echo {{ server 127.0.0.1:{backend}; keepalive {connections}; keepalive_requests 1000000000; }}
  server {{
    listen 127.0.0.1:{http}; listen 127.0.0.1:{https} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
    location /stream/ {{ proxy_pass http://echo; proxy_http_version 1.1; proxy_request_buffering off; proxy_buffering off; }}
    location / {{ proxy_pass http://echo; proxy_http_version 1.1; proxy_set_header Connection \"\"; }}
  }}
}}
"
        );
        std::fs::write(folder.join("nginx.conf"), config)?;
        let mut command = Core::Servers.command(program()?)?;
        let process =
            Process::spawn(command.args(["-e", "stderr", "-p"]).arg(folder).arg("-c").arg(folder.join("nginx.conf")))?;
        wait_for(Duration::from_secs(10), || call(http, "GET /", "", "").ok()).ok_or("nginx did not start")?;
        Ok(Self { process, http, https })
    }
}
