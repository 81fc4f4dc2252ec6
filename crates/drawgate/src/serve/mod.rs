//! `drawgate serve`: starts the roles, wires them together, and drains them on a signal.

pub mod data;
mod demo;
mod listeners;
mod tls;
mod web;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use drawgate_control::Control;
use drawgate_gateway::{Gateway, Listener};
use drawgate_keys::KeyManager;
use drawgate_model::HttpUrl;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use crate::arguments::{Role, Serve};
use crate::failure::{Failure, Result};
use crate::settings::Settings;
use crate::{logging, output};
use data::DataDirectory;
use listeners::Listeners;
use web::{Probes, Web};

pub async fn run(arguments: Serve) -> Result<()> {
    let has = |role| arguments.roles.contains(&role);
    if !has(Role::Control) || (arguments.demo && !(has(Role::Gateway) && has(Role::Keys))) {
        return Err(Failure::new(
            "--roles: this release needs `control` in every process, and --demo needs all three roles",
        ));
    }
    let settings = Settings::load(&arguments.place)?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop_signal = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    allow_many_connections();

    // Whatever can be refused is refused before anything is created.
    let data = DataDirectory::at(&arguments.place.data);
    let held = data.lock_if_present()?;
    let mut listeners = Listeners::bind(&settings, &arguments.roles)?;
    let urls = listeners.public_urls(&settings)?;
    let configured_tls = settings.tls.as_ref().map(|(certificate, key)| tls::load(certificate, key)).transpose()?;
    let (_lock, database, master) = data.set_up(held, &settings).await?;
    let tls = configured_tls.map_or_else(|| tls::local(&arguments.place.data), Ok)?;
    let _logging = logging::start(settings.log_level, settings.log_format)?;

    let gateway_url = urls.gateway.as_ref().map(|url: &HttpUrl| url.join(""));
    let config = drawgate_control::Config {
        max_body: settings.max_body,
        session_lifetime: settings.session_lifetime,
        gateway_url: gateway_url.clone(),
    };
    let control = Control::new(config, database.clone());
    let (mut background, mut probes) = (JoinSet::new(), Probes::default());
    background.spawn(control.clone().upkeep());
    let mut oauth = Router::new();
    if has(Role::Keys) {
        let config = drawgate_keys::Config {
            node: format!("{}/keys", settings.name),
            issuer: urls.control.join(""),
            url: urls.keys.join(""),
            algorithm: settings.algorithm,
            lifetime: settings.token_lifetime,
            max_revocations: settings.max_revocations,
        };
        let keys = KeyManager::start(config, database.clone(), Arc::new(master), control.hub.attach()).await?;
        oauth = keys.routes();
        background.spawn(keys.clone().upkeep());
        probes.add(move || keys.readiness());
    }
    let mut banner = listeners.banner();
    let gateway = if has(Role::Gateway) {
        let sockets = listeners
            .take("gateway")
            .into_iter()
            .map(|(socket, secure)| Listener { socket, tls: secure.then(|| tls.clone()) });
        Some(Gateway::start(settings.gateway, sockets.collect(), control.hub.attach()).await?)
    } else {
        None
    };
    gateway.iter().for_each(|gateway| probes.add(gateway.readiness()));
    if arguments.demo {
        let url = gateway_url.ok_or_else(|| Failure::new("--demo needs a gateway listener"))?;
        banner += &demo::start(&control, oauth.clone(), &url, &mut background).await?;
    }
    let web = Web::start(listeners, &tls, control.routes(), oauth, probes)?;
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
        background.shutdown().await;
        tokio::time::timeout(Duration::from_secs(5), database.close()).await.ok();
    };
    tokio::select! {
        () = drain => tracing::info!("stopped"),
        () = stop_signal() => tracing::warn!("stopped by a second signal, without waiting"),
    }
    Ok(())
}

/// The usual soft limit of 1024 descriptors is too few for a gateway.
fn allow_many_connections() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
}
