//! The server's settings, checked and typed.

mod catalog;
mod sources;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use drawgate_document::{Node, Position, Value, excerpt};
use drawgate_model::snapshot::Algorithm;
use drawgate_model::{Clock, HttpUrl, Secret, Size, Span};
use drawgate_outbound::NetworkRules;
use drawgate_tokens::SealingKey;
use ipnet::IpNet;
use serde::de::DeserializeOwned;

pub use catalog::{SETTINGS, reference};
use sources::Sources;

use crate::arguments::Installation;
use crate::failure::{Failure, Result};
use crate::logging;

const LISTENERS: [&str; 7] =
    ["gateway.http", "gateway.https", "control.http", "control.https", "keys.http", "keys.https", "ops.http"];

pub struct Settings {
    /// Those that are on, by their setting's name.
    pub listeners: Vec<(&'static str, SocketAddr)>,
    pub gateway: drawgate_gateway::Config,
    /// On the plain listener, and on the one with TLS.
    pub keep_header_case: [bool; 2],
    pub allow_own_listeners: bool,
    pub gateway_url: Option<HttpUrl>,
    pub control_url: Option<HttpUrl>,
    pub keys_url: Option<HttpUrl>,
    pub max_body: usize,
    pub session_lifetime: Duration,
    /// The certificate's file and the key's.
    pub tls: Option<[PathBuf; 2]>,
    pub database_url: Option<Secret>,
    pub master_key: Option<Secret>,
    pub algorithm: Algorithm,
    pub token_lifetime: Duration,
    pub max_revocations: i64,
    pub name: String,
    pub drain: Duration,
    pub log_level: tracing::Level,
    pub log_format: logging::Format,
}

impl Settings {
    pub fn load(place: &Installation) -> Result<Self> {
        let environment =
            std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
        let sources = Sources::gather(place.config.as_deref(), environment, &place.set)?;
        let mut listeners = Vec::new();
        for key in LISTENERS {
            listeners.extend(sources.read(key, listener)?.flatten().map(|address| (key, address)));
        }
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let name = sources
            .read("server.name", node_name)?
            .unwrap_or_else(|| node_name(&host).unwrap_or_else(|_| "drawgate".into()));
        let drain = sources.require("server.drain", str::parse::<Span>)?.0;
        Ok(Self {
            listeners,
            gateway: gateway(&sources, &name, drain)?,
            keep_header_case: sources.read("gateway.keep_header_case", chosen_listeners)?.unwrap_or_default(),
            allow_own_listeners: sources.require("backends.allow_own_listeners", read_word)?,
            gateway_url: sources.optional("gateway.url")?,
            control_url: sources.optional("control.url")?,
            keys_url: sources.optional("keys.url")?,
            max_body: sources.require("control.max_body", size(1 << 10..=drawgate_document::MAX_BYTES))?,
            session_lifetime: sources.require("control.session_lifetime", at_least(Span::seconds(1)))?,
            tls: match (sources.path("tls.certificate"), sources.path("tls.key")) {
                (Some(_), None) | (None, Some(_)) => {
                    return Err(Failure::new("tls.certificate and tls.key must be set together"));
                }
                (certificate, key) => certificate.zip(key).map(Into::into),
            },
            database_url: sources.optional::<String>("database.url")?.map(Secret::new),
            master_key: sources
                .read("database.master_key", |text| SealingKey::parse(&Secret::new(text)).map(|_| Secret::new(text)))?,
            algorithm: sources.require("tokens.algorithm", read_word)?,
            token_lifetime: sources.require("tokens.lifetime", at_least(Span::seconds(1)))?,
            max_revocations: sources.require("tokens.max_revocations", count(1..=1_000_000))? as i64,
            log_level: sources.require("log.level", str::parse)?,
            log_format: sources.require("log.format", read_word)?,
            name,
            drain,
        })
    }
}

fn gateway(sources: &Sources, name: &str, drain: Duration) -> Result<drawgate_gateway::Config> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let timeout = |key| sources.require(key, at_least(Span(Duration::from_millis(1))));
    Ok(drawgate_gateway::Config {
        node: format!("{name}/gateway"),
        environment: sources.require("gateway.environment", str::parse)?,
        workers: sources.read("gateway.workers", count(1..=1024))?.unwrap_or(cores),
        trusted_proxies: sources.read("gateway.trusted_proxies", networks)?.unwrap_or_default(),
        token_cache: sources.require("validation.gateway_cache", count(0..=100_000_000))?,
        networks: NetworkRules {
            allow: sources.read("backends.allow", networks)?.unwrap_or_default(),
            deny: sources.read("backends.deny", networks)?.unwrap_or_default(),
            own_listeners: Vec::new(),
        },
        dns_servers: sources.read("backends.dns_servers", dns_servers)?.unwrap_or_default(),
        max_connections: sources.require("gateway.max_connections", count(1..=100_000_000))?,
        max_in_flight: sources.require("gateway.max_in_flight", count(1..=100_000_000))?,
        max_head: sources.require("gateway.max_head", size(1 << 10..=1 << 20))?,
        max_buffered_body: sources.require("gateway.max_buffered_body", size(1..=1 << 30))?,
        max_buffered_total: sources.require("gateway.max_buffered_total", size(1..=1 << 40))?,
        cache_size: sources.require("gateway.cache_size", size(0..=1 << 40))?,
        max_cached_reply: sources.require("gateway.max_cached_reply", size(0..=1 << 30))?,
        idle_timeout: timeout("gateway.idle_timeout")?,
        head_timeout: timeout("gateway.head_timeout")?,
        body_timeout: timeout("gateway.body_timeout")?,
        drain,
        clock: Clock::system(),
    })
}

type Parsed<T> = std::result::Result<T, String>;

/// Reads one word as a manifest would, in any letter case.
pub fn read_word<T: DeserializeOwned>(text: &str) -> Parsed<T> {
    Node { at: Position { line: 1, column: 1 }, value: Value::Plain(text.into()) }.read().map_err(|fault| fault.message)
}

fn listener(text: &str) -> Parsed<Option<SocketAddr>> {
    if text.eq_ignore_ascii_case("off") || text == "false" {
        return Ok(None);
    }
    let on_loopback = text.parse().ok().map(|port: u16| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let address = on_loopback.or_else(|| text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6));
    address.map(Some).ok_or_else(|| {
        format!("`{}` is neither an address such as 127.0.0.1:8280 or [::]:8280, nor `off`", excerpt(text))
    })
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ', '\n']).filter(|item| !item.is_empty() && *item != "none")
}

fn chosen_listeners(text: &str) -> Parsed<[bool; 2]> {
    items(text).try_fold([false; 2], |[http, https], item| match item.to_ascii_lowercase().as_str() {
        "http" => Ok([true, https]),
        "https" => Ok([http, true]),
        "true" => Ok([true; 2]),
        "false" => Ok([http, https]),
        _ => Err(format!("`{}` is neither `http` nor `https`", excerpt(item))),
    })
}

fn dns_servers(text: &str) -> Parsed<Vec<SocketAddr>> {
    let server = |text: &str| text.parse().or_else(|_| text.parse::<IpAddr>().map(|ip| SocketAddr::from((ip, 53))));
    items(text).map(|text| server(text).map_err(|_| format!("`{}` is not an address", excerpt(text)))).collect()
}

fn networks(text: &str) -> Parsed<Vec<IpNet>> {
    let network = |text: &str| text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    items(text)
        .map(|text| {
            network(text)
                .map_err(|_| format!("`{}` is neither an address nor a network such as 10.0.0.0/8", excerpt(text)))
        })
        .collect()
}

fn node_name(text: &str) -> Parsed<String> {
    let fits = text.len() <= 100 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    if fits { Ok(text.into()) } else { Err("a node's name has up to 100 letters, digits, `.`, `-` and `_`".into()) }
}

fn count(range: RangeInclusive<usize>) -> impl Fn(&str) -> Parsed<usize> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            format!("`{}` is not a whole number from {} to {}", excerpt(text), range.start(), range.end())
        })
    }
}

fn size(range: RangeInclusive<usize>) -> impl Fn(&str) -> Parsed<usize> {
    move |text| {
        let bytes = usize::try_from(text.parse::<Size>()?.0).ok().filter(|bytes| range.contains(bytes));
        bytes.ok_or_else(|| format!("must be from {} to {}", Size(*range.start() as u64), Size(*range.end() as u64)))
    }
}

fn at_least(least: Span) -> impl Fn(&str) -> Parsed<Duration> {
    move |text| {
        Some(text.parse::<Span>()?)
            .filter(|span| *span >= least)
            .map(|span| span.0)
            .ok_or_else(|| format!("must be at least {least}"))
    }
}
