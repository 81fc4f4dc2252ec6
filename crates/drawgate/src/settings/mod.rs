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
    pub gateway_url: Option<HttpUrl>,
    pub control_url: Option<HttpUrl>,
    pub keys_url: Option<HttpUrl>,
    pub max_body: usize,
    pub session_lifetime: Duration,
    /// The certificate's file and the key's.
    pub tls: Option<(PathBuf, PathBuf)>,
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
            gateway_url: sources.optional("gateway.url")?,
            control_url: sources.optional("control.url")?,
            keys_url: sources.optional("keys.url")?,
            max_body: sources.require("control.max_body", size(1 << 10..=drawgate_document::MAX_BYTES))?,
            session_lifetime: sources.require("control.session_lifetime", at_least(Span::seconds(1)))?,
            tls: match (sources.path("tls.certificate"), sources.path("tls.key")) {
                (Some(_), None) | (None, Some(_)) => {
                    return Err(Failure::new("tls.certificate and tls.key must be set together"));
                }
                (certificate, key) => certificate.zip(key),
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

fn networks(text: &str) -> Parsed<Vec<IpNet>> {
    let network = |text: &str| text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    let named = text.split([',', ' ', '\n']).filter(|text| !text.is_empty() && *text != "none");
    named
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
