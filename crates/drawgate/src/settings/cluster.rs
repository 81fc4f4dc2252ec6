//! The settings that tie a process to others, and to the shared counter.

use std::path::PathBuf;
use std::time::Duration;

use drawgate_counters::{Access, Address, Redis};
use drawgate_gateway::Counting;
use drawgate_model::{Clock, HttpUrl, Name, Secret, Span};
use drawgate_node::ClusterSecret;
use drawgate_tokens::SealingKey;

use super::sources::Sources;
use super::values::{Parsed, at_least, items, read_word};
use crate::arguments::{Installation, Role};
use crate::failure::{Failure, Place, Result};
use crate::files;

const LONGEST_WAIT: Span = Span::seconds(10);

pub struct Cluster {
    /// Only for a process that is a gateway and nothing else.
    pub control: Option<Vec<HttpUrl>>,
    pub secret: Option<ClusterSecret>,
    pub ca: Option<String>,
    pub snapshot: bool,
    /// Those that the settings came from.
    pub files: Vec<PathBuf>,
}

/// What may change while a process serves.
pub struct Rotating {
    pub master_key: Option<Secret>,
    pub secret: Option<ClusterSecret>,
    pub files: Vec<PathBuf>,
}

impl Rotating {
    pub fn load(place: &Installation) -> Result<Self> {
        Self::of(&super::gather(place)?)
    }

    pub(super) fn of(sources: &Sources) -> Result<Self> {
        let key = |text: &str| SealingKey::parse(&Secret::new(text)).map(|_| Secret::new(text));
        Ok(Self {
            master_key: sources.read("database.master_key", key)?,
            secret: sources.read("cluster.secret", ClusterSecret::parse)?,
            files: sources.files.clone(),
        })
    }
}

impl Cluster {
    pub(super) fn read(
        sources: &Sources,
        secret: Option<ClusterSecret>,
        files: Vec<PathBuf>,
        roles: &[Role],
    ) -> Result<Self> {
        let is_lone_gateway = !roles.is_empty() && roles.iter().all(|role| *role == Role::Gateway);
        let control = Some(urls(sources, "cluster.control")?).filter(|_| is_lone_gateway);
        if control.as_ref().is_some_and(|urls| urls.is_empty() || secret.is_none()) {
            return Err(Failure::new(
                "--roles gateway needs cluster.control and cluster.secret, to follow control nodes",
            ));
        }
        if let Some(secret) = secret.as_ref().filter(|_| !roles.is_empty()) {
            check_gateway_secrets(secret, is_lone_gateway, &sources.require("gateway.environment", str::parse)?)?;
        }
        if roles.contains(&Role::Keys) && !roles.contains(&Role::Control) && !sources.is_given("database.url") {
            return Err(Failure::new("--roles: `keys` without `control` needs the database.url of the control nodes"));
        }
        let (ca, snapshot) = (authorities(sources, "cluster.ca")?, sources.require("cluster.snapshot", read_word)?);
        Ok(Self { control, secret, ca, snapshot, files })
    }
}

fn check_gateway_secrets(secret: &ClusterSecret, is_lone_gateway: bool, environment: &Name) -> Result<()> {
    for own in secret.all().iter().filter_map(|secret| secret.environment.as_ref()) {
        if !is_lone_gateway {
            return Err(Failure::new(
                "cluster.secret is a gateway secret, which is only for a process with --roles gateway",
            ));
        }
        if *own != environment.key() {
            return Err(Failure::new(format!(
                "cluster.secret is the gateway secret of the environment `{own}`, and gateway.environment is `{environment}`"
            )));
        }
    }
    Ok(())
}

pub(super) fn urls(sources: &Sources, key: &str) -> Result<Vec<HttpUrl>> {
    Ok(sources.read(key, |text| items(text).map(str::parse).collect::<Parsed<Vec<_>>>())?.unwrap_or_default())
}

fn authorities(sources: &Sources, key: &str) -> Result<Option<String>> {
    let pem = sources.path(key).map(|path| files::read_text(&path)).transpose().place(key)?;
    pem.iter().try_for_each(|pem| drawgate_http::client_config(Some(pem.as_bytes()), None).map(drop)).place(key)?;
    Ok(pem)
}

pub(super) fn counting(sources: &Sources, cluster: &Cluster) -> Result<Counting> {
    let address = sources.optional::<Address>("counters.url")?;
    let timeout = sources.read("counters.timeout", |text| match at_least(Span(Duration::from_millis(10)))(text)? {
        timeout if timeout > LONGEST_WAIT.0 => Err(format!("the most is {LONGEST_WAIT}")),
        timeout => Ok(timeout),
    })?;
    let timeout = timeout.unwrap_or(if address.is_some() { Duration::from_secs(1) } else { LONGEST_WAIT.0 });
    let sentinel_password = sources.optional::<String>("counters.sentinel_password")?.map(Secret::new);
    let access = Access { ca: authorities(sources, "counters.ca")?, sentinel_password, patience: timeout };
    let redis = address.map(|address| Redis::new(&address, access, Clock::system()).map_err(Failure::new));
    Ok(Counting {
        is_alone: redis.is_none() && cluster.secret.is_none() && !sources.is_given("database.url"),
        redis: redis.transpose().place("counters.url")?,
        unreachable: sources.require("counters.unreachable", read_word)?,
        timeout,
    })
}
