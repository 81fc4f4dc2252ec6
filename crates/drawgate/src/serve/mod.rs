//! `drawgate serve`: starts the roles, wires them together, and drains them on a signal.

mod core;
pub mod data;
mod demo;
mod listeners;
mod metrics;
mod rotation;
mod seats;
mod tls;
mod token_proxy;
mod web;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use drawgate_control::{ADMIN, Caller};
use drawgate_gateway::{AccessLog, Gateway, Keys, Monitor};
use drawgate_http::server::{Listener, ListenerOptions};
use drawgate_http::{Dialer, NetworkRules};
use drawgate_model::protocol::{Down, Up};
use drawgate_node::Link;
use drawgate_node::remote::{ControlClient, Remote, forget_copy};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use self::core::Core;
use crate::arguments::{Role, Serve};
use crate::failure::{Failure, Place, Result};
use crate::settings::{AccessLogPlace, Settings};
use crate::{logging, output};
use data::DataDirectory;
use listeners::Listeners;
use rotation::Rotation;
use tls::FileCertificate;
use web::{Sites, Web};

pub async fn run(arguments: Serve) -> Result<()> {
    let (has, place) = (|role| arguments.roles.contains(&role), &arguments.place);
    let mut settings = load_settings(&arguments)?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop_signal = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };

    // Whatever can be refused is refused before anything is created.
    if let Some(redis) = settings.gateway.counting.redis.as_ref().filter(|_| has(Role::Gateway)) {
        redis.check_rights().await.map_err(Failure::new).place("counters.url: the server refuses Drawgate")?;
    }
    let (data, is_lone_gateway) = (DataDirectory::at(&place.data), settings.cluster.control.is_some());
    let folder = Some(&*place.data).filter(|_| !is_lone_gateway || settings.cluster.snapshot);
    let held = data.lock_if_present()?;
    let mut listeners = Listeners::bind(&settings, &arguments.roles)?;
    let urls = (!is_lone_gateway).then(|| listeners.public_urls(&settings)).transpose()?;
    let configured_tls = settings.tls.as_ref().map(|paths| FileCertificate::load(paths.clone())).transpose()?;
    let (_lock, store) = match (is_lone_gateway, folder) {
        (false, _) => {
            data.set_up(held, &settings).await.map(|(lock, database, master)| (Some(lock), Some((database, master))))?
        }
        (true, Some(_)) => (Some(data.claim(held)?), None),
        (true, None) => {
            forget_copy(&place.data).map(|()| (held, None)).place("cannot delete the copy of the snapshot")?
        }
    };
    let certificate =
        configured_tls.map_or_else(|| folder.map_or_else(FileCertificate::fleeting, FileCertificate::local), Ok)?;
    if !settings.allow_own_listeners {
        settings.gateway.networks.own_listeners = listeners.addresses();
    }
    let _logging = logging::start(settings.log_level, settings.log_format)?;

    let mut background = JoinSet::new();
    let core = match urls.as_ref().zip(store) {
        Some((urls, store)) => Some(Core::start(&settings, &arguments.roles, urls, store, &mut background).await?),
        None => None,
    };
    let (secret, files) = (settings.cluster.secret.clone(), settings.cluster.files.clone());
    let master = core.as_ref().map(|core| (core.master.clone(), core.database.clone()));
    background.spawn(Rotation { place: place.clone(), files, secret: secret.clone(), master }.follow_files());
    background.spawn(certificate.clone().follow_files());

    let (monitor, mut banner) = (Arc::<OnceLock<Monitor>>::default(), listeners.banner());
    let has_ops_listener = settings.listeners.iter().any(|(key, _)| key.starts_with("ops."));
    let metrics_are_public = !has_ops_listener && !is_lone_gateway;
    let metrics = metrics::Metrics {
        allowed: settings.metrics_allow.clone().unwrap_or_else(|| metrics::usual_readers(metrics_are_public)),
        certificate: certificate.clone(),
        gateway: monitor.clone(),
        keys: core.as_ref().and_then(|core| core.keys.clone()),
        control: core.as_ref().and_then(|core| core.control.clone()),
    };
    let mut sites = Sites { metrics: metrics.routes(), ..Sites::default() };
    let (sockets, drain, proxies) = (listeners.take("gateway"), settings.drain, settings.trusted_proxies.clone());
    let server_config = certificate.server_config()?;
    let mut start_web = |sites| Web::start(&mut listeners, &server_config, sites, proxies.as_slice().into());
    let local_keys = || core.as_ref().and_then(|core| Some(core.keys.as_ref()?.routes()));
    let wso2 = settings.wso2;
    let token_proxy = wso2.gateway_tokens.then(|| token_proxy::open(local_keys(), &settings.gateway));
    let (web, gateway) = match core.as_ref().zip(urls) {
        Some((core, urls)) => {
            let mut gateway = None;
            if has(Role::Gateway) {
                let keys = Keys {
                    certificate,
                    vault: core.hub.gateway_key.clone(),
                    key_manager: core.key_manager(),
                    token_proxy,
                };
                gateway = Some(start_gateway(settings, folder, keys, sockets, core.hub.attach(), &monitor).await?);
                sites.probes.add(move || monitor.get().map_or(Ok(()), Monitor::readiness));
            }
            core.hub.join_peers().await?;
            core.add_to(&mut sites, secret, wso2);
            if let Some(control) = core.control.as_ref().filter(|_| arguments.demo) {
                let url = urls.gateway.ok_or_else(|| Failure::new("--demo needs a gateway listener"))?.join("");
                let admin = Caller::on_this_machine(&core.database, ADMIN).await?;
                banner += &demo::start(control, &admin, sites.oauth.clone(), &url, &mut background).await?;
            }
            if cfg!(feature = "console") && has(Role::Control) {
                banner = format!("The console is at {}\n{banner}", urls.control.join("/"));
            }
            (start_web(sites)?, gateway)
        }
        // Its first snapshot may be long in coming, and meanwhile it answers probes and signals.
        None => {
            let (ControlClient { link, vault, trouble }, started) =
                (control_client(&settings, folder)?, monitor.clone());
            let waiting = move || trouble.now().unwrap_or_else(|| "it waits for its first snapshot".into());
            sites.probes.add(move || started.get().map_or_else(|| Err(waiting()), Monitor::readiness));
            let (web, keys) = (start_web(sites)?, Keys { certificate, vault, key_manager: None, token_proxy });
            let turn_away = web::turn_away(&sockets, server_config.clone())?;
            tokio::select! { () = turn_away => return Ok(()), gateway = start_gateway(settings, folder, keys, sockets, link, &monitor) => (web, Some(gateway?)),
                () = stop_signal() => return Ok(()),
            }
        }
    };
    if core.as_ref().is_some_and(|core| !core.database.is_shared()) {
        data.take_reserve();
    }
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "ready");
    // The output may be a file on a full disk, which is no reason not to serve.
    if let Err(error) = output::print(&banner) {
        tracing::warn!(%error, "cannot print the addresses");
    }

    stop_signal().await;
    tracing::info!("draining");
    web.report_draining();
    let drain = async {
        // The web listeners go last, so that /readyz can say that the node is leaving.
        if let Some(gateway) = gateway {
            gateway.drain().await;
        }
        web.drain(drain).await;
        if let Some(core) = core {
            core.stop(background).await;
        }
    };
    tokio::select! {
        () = drain => tracing::info!("stopped"),
        () = stop_signal() => tracing::warn!("stopped by a second signal, without waiting"),
    }
    Ok(())
}

fn load_settings(arguments: &Serve) -> Result<Settings> {
    let has = |role| arguments.roles.contains(&role);
    if arguments.demo && !(has(Role::Gateway) && has(Role::Keys) && has(Role::Control)) {
        return Err(Failure::new("--roles: --demo needs all three roles"));
    }
    let mut settings = Settings::load(&arguments.place, Some(arguments))?;
    let validation = &settings.gateway.validation;
    if has(Role::Gateway) && !has(Role::Keys) && validation.asks_about_jwts && validation.remote.is_none() {
        return Err(Failure::new("validation.mode = remote needs cluster.keys, or the role `keys` in this process"));
    }
    // Each call may need two descriptors, and running out of them would fail calls rather than shed them.
    let descriptors = allow_many_connections();
    settings.gateway.max_connections = settings.gateway.max_connections.min((descriptors / 5).saturating_mul(2));
    Ok(settings)
}

fn control_client(settings: &Settings, folder: Option<&Path>) -> Result<ControlClient> {
    let cluster = &settings.cluster;
    let (urls, secret) = cluster
        .control
        .clone()
        .zip(cluster.secret.clone())
        .ok_or_else(|| Failure::new("there is no control to follow"))?;
    if secret.all().iter().any(|it| it.environment.is_none()) {
        tracing::warn!(
            "this gateway has the cluster secret, which opens every environment; `drawgate gateway-secret` prints one for its own"
        );
    }
    // The operator chose these, so the rules for backends do not apply.
    let dialer = Dialer::new(NetworkRules::default(), settings.gateway.dns_servers.clone());
    let remote = Remote { urls, secret, ca: cluster.ca.clone(), dialer, folder: folder.map(Path::to_owned) };
    remote.start().map_err(|error| Failure::new(format!("cluster.control: {error}")))
}

async fn start_gateway(
    mut settings: Settings,
    folder: Option<&Path>,
    keys: Keys,
    sockets: Vec<(std::net::TcpListener, bool)>,
    link: Link<Up, Down>,
    monitor: &OnceLock<Monitor>,
) -> Result<Gateway> {
    let options = |tls: bool| ListenerOptions { is_tls: tls, keeps_case: settings.keep_header_case[usize::from(tls)] };
    let sockets = sockets.into_iter().map(|(socket, tls)| Listener { socket, options: options(tls) }).collect();
    let (observing, workers) = (&mut settings.gateway.observing, settings.gateway.workers);
    observing
        .statistics
        .iter_mut()
        .for_each(|it| it.file = folder.map(|folder| folder.join("unsaved-statistics.json")));
    let file = |place| if let AccessLogPlace::File(path) = place { Some(path) } else { None };
    observing.access_log =
        settings.access_log.map(|it| AccessLog::open(file(it), workers)).transpose().place("log.access")?;
    let gateway = Gateway::start(settings.gateway, keys, sockets, link).await?;
    monitor.get_or_init(|| gateway.monitor());
    Ok(gateway)
}

/// The usual soft limit of 1024 descriptors is too few for a gateway. Gives the new limit.
fn allow_many_connections() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}
