//! `drawgate serve`: starts the roles, wires them together, and drains them on a signal.

pub mod data;
mod demo;
mod listeners;
mod metrics;
mod tls;
mod web;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use drawgate_control::{ADMIN, Caller, Control, Urls};
use drawgate_gateway::{AccessLog, Gateway, Keys, Listener, ListenerKind, LocalKeyManager};
use drawgate_issuers::Means;
use drawgate_keys::{KeyManager, Parts};
use drawgate_model::HttpUrl;
use drawgate_model::protocol::NodeRole;
use drawgate_node::Uplink;
use drawgate_outbound::Dialer;
use drawgate_tokens::{SealingKey, SignIns};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use crate::arguments::{Role, Serve};
use crate::failure::{Failure, Place, Result};
use crate::settings::{AccessLogPlace, Settings};
use crate::{logging, output};
use data::DataDirectory;
use listeners::Listeners;
use tls::FileCertificate;
use web::{Probes, Sites, Web};

pub async fn run(arguments: Serve) -> Result<()> {
    let has = |role| arguments.roles.contains(&role);
    if !has(Role::Control) || (arguments.demo && !(has(Role::Gateway) && has(Role::Keys))) {
        return Err(Failure::new(
            "--roles: this release needs `control` in every process, and --demo needs all three roles",
        ));
    }
    let descriptors = allow_many_connections();
    let mut settings = Settings::load(&arguments.place, arguments.demo)?;
    let validation = &settings.gateway.validation;
    if has(Role::Gateway) && !has(Role::Keys) && validation.asks_about_jwts && validation.remote.is_none() {
        return Err(Failure::new("validation.mode = remote needs cluster.keys, or the role `keys` in this process"));
    }
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop_signal = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    // Each call may need two descriptors, and running out of them would fail calls rather than shed them.
    settings.gateway.max_connections = settings.gateway.max_connections.min((descriptors / 5).saturating_mul(2));

    // Whatever can be refused is refused before anything is created.
    let data = DataDirectory::at(&arguments.place.data);
    let held = data.lock_if_present()?;
    let mut listeners = Listeners::bind(&settings, &arguments.roles)?;
    let urls = listeners.public_urls(&settings)?;
    let configured_tls = settings.tls.as_ref().map(|paths| FileCertificate::load(paths.clone())).transpose()?;
    let (_lock, database, master) = data.set_up(held, &settings).await?;
    let certificate = configured_tls.map_or_else(|| FileCertificate::local(&arguments.place.data), Ok)?;
    let (master, gateway_key) = (Arc::new(master), Arc::new(SealingKey::parse(&SealingKey::generate()?)?));
    if !settings.allow_own_listeners {
        settings.gateway.networks.own_listeners = listeners.addresses();
    }
    let _logging = logging::start(settings.log_level, settings.log_format)?;

    let gateway_url = urls.gateway.as_ref().map(|url: &HttpUrl| url.join(""));
    let dialer = Arc::new(Dialer::new(settings.gateway.networks.clone(), settings.gateway.dns_servers.clone()));
    let sign_ins = Arc::new(SignIns::new(database.clock.clone(), settings.passwords_remembered)?);
    settings.gateway.issuer = urls.control.join("");
    let config = drawgate_control::Config {
        max_body: settings.max_body,
        session_lifetime: settings.keys.session_lifetime,
        dialer: dialer.clone(),
        lifetimes: settings.keys.lifetimes,
        max_revocations: settings.keys.max_revocations,
        purge_interval: settings.purge_interval,
        sign_ins: sign_ins.clone(),
        urls: Urls { control: urls.control.clone(), gateway: urls.gateway, token: urls.keys.join("/oauth2/token") },
        site: settings.site,
        retention: settings.retention,
        networks: settings.gateway.networks.clone(),
        master_key: master.clone(),
        gateway_key: gateway_key.clone(),
    };
    let control = Control::new(config, database.clone());
    control.index().await?;
    let (mut background, mut probes) = (JoinSet::new(), Probes::default());
    background.spawn(control.clone().upkeep());
    background.spawn(certificate.clone().follow_files());

    let (mut oauth, mut metadata, mut key_manager) = (Router::new(), Router::new(), None);
    if has(Role::Keys) {
        let means = Means { dialer, key: gateway_key.clone(), clock: database.clock.clone() };
        let parts = Parts {
            issuer: urls.control.join(""),
            url: urls.keys,
            database: database.clone(),
            master,
            sign_ins,
            means,
        };
        let keys = KeyManager::start(settings.keys, parts, control.hub.attach()).await?;
        (oauth, metadata, key_manager) = (keys.routes(), keys.metadata_routes(), Some(keys.clone()));

        background.spawn(keys.clone().upkeep());
        probes.add(move || keys.readiness());
    }
    let mut banner = listeners.banner();
    let gateway = if has(Role::Gateway) {
        let sockets = listeners.take("gateway").into_iter().map(|(socket, tls)| Listener {
            socket,
            kind: ListenerKind { tls, keeps_case: settings.keep_header_case[usize::from(tls)] },
        });
        let keys = Keys {
            certificate: certificate.clone(),
            vault: gateway_key,
            key_manager: key_manager.clone().map(for_gateway),
        };
        let (observing, workers) = (&mut settings.gateway.observing, settings.gateway.workers);
        observing
            .statistics
            .iter_mut()
            .for_each(|it| it.file = Some(arguments.place.data.join("unsaved-statistics.json")));
        let file = |place| if let AccessLogPlace::File(path) = place { Some(path) } else { None };
        observing.access_log =
            settings.access_log.map(|it| AccessLog::open(file(it), workers)).transpose().place("log.access")?;
        Some(Gateway::start(settings.gateway, keys, sockets.collect(), control.hub.attach()).await?)
    } else {
        None
    };
    if let Some(gateway) = &gateway {
        probes.add(gateway.readiness());
    }
    let name = format!("{}/control", settings.name);
    Uplink::join(control.hub.attach(), name, NodeRole::Control, drop).await?.begin_duties(None);
    control.hub.join_peers().await?;
    if arguments.demo {
        let url = gateway_url.ok_or_else(|| Failure::new("--demo needs a gateway listener"))?;
        banner += &demo::start(
            &control,
            &Caller::on_this_machine(&database, ADMIN).await?,
            oauth.clone(),
            &url,
            &mut background,
        )
        .await?;
    }
    #[cfg(feature = "console")]
    let management = control.routes().merge(drawgate_console::routes());
    #[cfg(not(feature = "console"))]
    let management = control.routes();
    if cfg!(feature = "console") {
        banner = format!("The console is at {}\n{banner}", urls.control.join("/"));
    }
    let metrics = metrics::Metrics {
        allowed: settings.metrics_allow,
        certificate: certificate.clone(),
        gateway: gateway.as_ref().map(Gateway::monitor),
        keys: key_manager.clone(),
        control: Some(control.clone()),
    };
    let sites =
        Sites { control: management, oauth, metadata, probes, metrics: metrics.routes(), keys: key_manager.clone() };
    let web = Web::start(listeners, &certificate.server_config()?, sites, settings.trusted_proxies.into())?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "ready");
    output::print(&banner)?;

    stop_signal().await;
    tracing::info!("draining");
    web.report_draining();
    let drain = async {
        // The web listeners go last, so that /readyz can say that the node is leaving.
        if let Some(gateway) = gateway {
            gateway.drain().await;
        }
        web.drain(settings.drain).await;
        if let Some(keys) = key_manager {
            keys.finish().await;
        }
        background.shutdown().await;
        control.hub.leave_peers().await;
        tokio::time::timeout(Duration::from_secs(5), database.close()).await.ok();
    };
    tokio::select! {
        () = drain => tracing::info!("stopped"),
        () = stop_signal() => tracing::warn!("stopped by a second signal, without waiting"),
    }
    Ok(())
}

/// The work stays on this runtime, so that a gateway's workers never touch the database.
fn for_gateway(keys: Arc<KeyManager>) -> LocalKeyManager {
    let runtime = tokio::runtime::Handle::current();
    Arc::new(move |token| {
        let keys = keys.clone();
        let verdict = runtime.spawn(async move { keys.verdict(&token).await });
        Box::pin(async { verdict.await.ok().flatten() })
    })
}

/// The usual soft limit of 1024 descriptors is too few for a gateway. Gives the new limit.
fn allow_many_connections() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}
