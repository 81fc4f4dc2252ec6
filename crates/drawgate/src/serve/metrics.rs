//! `/metrics`: what the process and each of its roles tell Prometheus.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use drawgate_control::Control;
use drawgate_gateway::Monitor;
use drawgate_keys::KeyManager;
use drawgate_model::ClientAddress;
use drawgate_stats::Exposition;
use ipnet::IpNet;
use tokio::sync::Semaphore;

use super::tls::FileCertificate;

const THIS_MACHINE: &[&str] = &["127.0.0.1/32", "::1/128"];
const PRIVATE: &[&str] =
    &["127.0.0.0/8", "::1/128", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"];

/// Who may read the metrics unless `metrics.allow` says. Behind a TCP load balancer, everyone who reaches a public
/// listener has a private address.
pub fn usual_readers(is_public: bool) -> Vec<IpNet> {
    let networks = if is_public { THIS_MACHINE } else { PRIVATE };
    networks.iter().filter_map(|network| network.parse().ok()).collect()
}

pub struct Metrics {
    pub allowed: Vec<IpNet>,
    pub certificate: Arc<FileCertificate>,
    /// Set once it has started.
    pub gateway: Arc<OnceLock<Monitor>>,
    pub keys: Option<Arc<KeyManager>>,
    pub control: Option<Arc<Control>>,
}

impl Metrics {
    pub fn routes(self) -> Router {
        let (metrics, turn) = (Arc::new(self), Arc::new(Semaphore::new(1)));
        let serve = async move |axum::Extension(from): axum::Extension<ClientAddress>, headers: HeaderMap| {
            if !metrics.admits(from.0, &headers) && !metrics.admits_token(&headers).await {
                let advice = "the setting metrics.allow does not have this address; \
                    send the management token of a service account, a publisher or an administrator\n";
                return (StatusCode::FORBIDDEN, advice).into_response();
            }
            let turn = turn.acquire_owned().await;
            let text = tokio::task::spawn_blocking(move || (metrics.text(), turn).0).await;
            let reply = |text| ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response();
            text.map_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response(), reply) as Response
        };
        Router::new().route("/metrics", get(serve))
    }

    /// Metrics name every API. A load balancer on the private network must not open them to all behind it, also when
    /// nobody has listed it as a trusted proxy.
    fn admits(&self, address: IpAddr, headers: &HeaderMap) -> bool {
        let origin = ClientAddress::of(address, headers, &self.allowed).0;
        self.allowed.iter().any(|network| network.contains(&origin))
    }

    async fn admits_token(&self, headers: &HeaderMap) -> bool {
        let token = headers.get(AUTHORIZATION).and_then(|value| drawgate_tokens::bearer_token(value.as_bytes()));
        let Some((control, token)) = self.control.as_ref().zip(token) else { return false };
        control.caller_by_token(token).await.is_ok_and(|caller| caller.may_read_metrics())
    }

    fn text(&self) -> String {
        let (mut out, health) = (Exposition::default(), drawgate_node::process::health(None, Vec::new()));
        out.gauge("drawgate_build_info", "The release.").sample(&[("version", &health.version)], 1);
        out.gauge("process_start_time_seconds", "When the process started.").value(health.started_at.seconds());
        if let Some(bytes) = health.memory_bytes {
            out.gauge("process_resident_memory_bytes", "Memory in use.").value(bytes);
        }
        let cpu = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
        out.counter("process_cpu_seconds_total", "Processor time.").value(cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9);
        out.counter("drawgate_log_dropped_lines_total", "Lines that the log lacks.").value(health.dropped_log_lines);
        out.gauge("drawgate_certificate_expiry_timestamp_seconds", "When a certificate expires.");
        let own = self.certificate.expires_at().map(|at| ("listener", "tls.certificate".to_owned(), at));
        let stored =
            self.gateway.get().into_iter().flat_map(Monitor::certificates).map(|(name, at)| ("resource", name, at));
        for (source, name, at) in own.into_iter().chain(stored) {
            out.sample(&[("source", source), ("name", &name)], at.seconds());
        }
        self.gateway.get().into_iter().for_each(|gateway| gateway.write(&mut out));
        if let Some(keys) = &self.keys {
            out.counter("drawgate_token_requests_total", "Requests to the token endpoint.");
            keys.outcomes().into_iter().for_each(|(outcome, count)| out.sample(&[("outcome", outcome)], count));
        }
        self.control.iter().for_each(|control| control.hub.write_metrics(&mut out));
        out.text
    }
}
