//! Backends. Everything that knows about their sockets and pools is behind [`Backend::send`].

mod balance;
mod direct;
mod login;
mod pool;
mod probe;
mod send;
mod target;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use drawgate_model::manifest::{self, Health, Protocol};
use drawgate_model::{HttpUrl, Timestamp};
use drawgate_outbound::Dialer;
use http::Response;

use rustls::ClientConfig;

use balance::{Balancer, RetryBudget};
pub(crate) use direct::DirectBody;
use login::Login;
pub(crate) use pool::{Checkout, Pools};
pub(crate) use probe::probe_targets;
use target::{Target, TargetState};

use crate::api::CompileError;
use crate::lasting::Lasting;
use crate::vault::Vault;

const USUAL_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// What backends are built from, and what of them outlives a redeploy.
pub(crate) struct Parts {
    dialer: Arc<Dialer>,
    tls: Lasting<ClientConfig>,
    targets: Lasting<TargetState>,
    budgets: Lasting<RetryBudget>,
    tokens: Lasting<login::Cached>,
}

impl Parts {
    pub(crate) fn new(dialer: Arc<Dialer>) -> Self {
        Self {
            dialer,
            tls: Lasting::default(),
            targets: Lasting::default(),
            budgets: Lasting::default(),
            tokens: Lasting::default(),
        }
    }
}

pub(crate) struct Backend {
    pub timeout: Duration,
    pub wants_assertion: bool,
    pub idle_timeout: Option<Duration>,
    targets: Vec<Target>,
    balancer: Balancer,
    protocol: Protocol,
    connect_timeout: Duration,
    retries: u8,
    retry_on: BTreeSet<u16>,
    budget: Arc<RetryBudget>,
    health: Health,
    login: Option<Box<Login>>,
    preserve_host: bool,
}

pub(crate) struct Answer<'b> {
    pub response: Response<crate::body::Inbound>,
    pub checkout: Checkout,
    /// Of the target that gave it.
    pub url: &'b HttpUrl,
}

impl Backend {
    /// Whether the gateway sends its own credential in a header of this name.
    pub(crate) fn signs_in_with(&self, header: &http::HeaderName) -> bool {
        matches!(self.login.as_deref(), Some(Login::Fixed(name, _)) if name == header)
    }

    /// `name` is the same for the same backend in every revision.
    pub(crate) fn compile(
        written: &manifest::Backend,
        name: &str,
        parts: &Parts,
        vault: &Vault,
    ) -> Result<Self, CompileError> {
        let listed = written.all_targets();
        let targets = listed.iter().map(|target| Target::compile(target, &written.tls, name, parts, vault));
        Ok(Self {
            timeout: written.timeout.0,
            wants_assertion: written.assertion,
            idle_timeout: written.idle_timeout.map(|span| span.0),
            targets: targets.collect::<Result<_, _>>()?,
            balancer: Balancer::new(written.balance, &listed),
            protocol: written.protocol,
            connect_timeout: written
                .connect_timeout
                .map_or(USUAL_CONNECT_TIMEOUT.min(written.timeout.0), |span| span.0),
            retries: written.retries.unwrap_or(1),
            retry_on: written.retry_on.clone(),
            budget: parts.budgets.get(name.into()),
            health: written.health.clone(),
            login: Login::compile(written, name, parts, vault)?.map(Box::new),
            preserve_host: written.preserve_host,
        })
    }

    /// With one target and no probe there is nothing to choose and nothing to report.
    pub(crate) fn is_monitored(&self) -> bool {
        self.targets.len() > 1 || self.health.path.is_some()
    }

    /// Each target that is down, and why.
    pub(crate) fn down(&self, now: Timestamp) -> impl Iterator<Item = (&HttpUrl, &'static str)> {
        self.targets.iter().filter_map(move |target| Some((&target.url, target.state.why_down(&self.health, now)?)))
    }
}
