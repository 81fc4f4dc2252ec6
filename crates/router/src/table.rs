//! All APIs by base path and host. Copies share their structure, so a change costs only what it touches.

use std::sync::Arc;

use imbl::shared_ptr::DefaultSharedPtr;

use crate::lenient::{fold, is_unusual, readings};
use crate::{BadPath, OPEN, Operations, normalize};

type Map<V> = imbl::GenericHashMap<String, V, foldhash::fast::RandomState, DefaultSharedPtr>;

/// An API as the table sees it.
pub trait Mounted {
    fn operations(&self) -> &Operations;
}

pub struct Table<A> {
    mounts: Map<Hosts<A>>,
    /// The most segments that a base has had, which bounds the look-ups for one path.
    depth: usize,
}

/// What is mounted at one base.
struct Hosts<A> {
    any: Option<Mount<A>>,
    named: Option<Map<Mount<A>>>,
}

struct Mount<A> {
    base: Arc<str>,
    api: Arc<A>,
}

pub struct Match<'t, A> {
    pub api: &'t Arc<A>,
    pub route: usize,
    /// Where, in the path as it was sent, the part below the base starts.
    pub rest: usize,
}

pub enum Miss<'t, A> {
    BadPath(BadPath),
    NoApi,
    NoOperation(&'t Arc<A>),
    /// The path is known, with these methods.
    Method(&'t Arc<A>, Vec<String>),
}

/// What two base paths have in common when a backend could not tell them apart. The root is the empty base.
pub fn base_key(base: &str) -> String {
    fold(base).into_owned()
}

/// Looks a host up by its own name, then by the wildcard that stands for its first label. `authority` may have a
/// port, capitals and a final dot.
pub fn by_host<T>(authority: &str, mut find: impl FnMut(&str) -> Option<T>) -> Option<T> {
    let host = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(authority, |(host, _)| host);
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    find(&host).or_else(|| find(&format!("*{}", &host[host.find('.')?..])))
}

impl<A: Mounted> Table<A> {
    /// Serves `api` under `base`, which is normalized and has no trailing slash. An empty host stands for all.
    pub fn mount(&mut self, host: &str, base: &str, api: Arc<A>) {
        self.depth = self.depth.max(base.matches('/').count());
        let (hosts, mount) = (
            self.mounts.entry(base_key(base)).or_insert(Hosts { any: None, named: None }),
            Mount { base: base.into(), api },
        );
        match host {
            "" => hosts.any = Some(mount),
            _ => drop(hosts.named.get_or_insert_default().insert(host.into(), mount)),
        }
    }

    pub fn unmount(&mut self, host: &str, base: &str) {
        let key = base_key(base);
        let Some(hosts) = self.mounts.get_mut(&key) else { return };
        hosts.any.take_if(|_| host.is_empty());
        hosts.named = hosts.named.take().map(|named| named.without(host)).filter(|named| !named.is_empty());
        if hosts.any.is_none() && hosts.named.is_none() {
            self.mounts.remove(&key);
        }
    }

    pub fn route(&self, authority: &str, method: &str, raw_path: &str) -> Result<Match<'_, A>, Miss<'_, A>> {
        let path = normalize(raw_path).map_err(Miss::BadPath)?;
        let (mount, depth) = self.longest(authority, &path, true).ok_or(Miss::NoApi)?;
        let (api, below) = (&mount.api, &path[mount.base.len()..]);
        let Some(route) = api.operations().find(method, below) else {
            let allowed = api.operations().allowed(below);
            return Err(if allowed.is_empty() { Miss::NoOperation(api) } else { Miss::Method(api, allowed) });
        };
        let differs = |reading: &str| self.reads_otherwise(authority, method, reading, api, route);
        let ambiguous = if is_unusual(&path) {
            readings(&path, mount.base.len()).iter().any(|reading| differs(reading))
        } else {
            let may_be_another_api = depth < self.depth && below.bytes().any(|byte| byte.is_ascii_uppercase());
            (may_be_another_api || !api.operations().is_uniform()) && differs(&path)
        };
        if ambiguous {
            return Err(Miss::BadPath(BadPath::Ambiguous));
        }
        Ok(Match { api, route, rest: prefix_length(raw_path, depth) })
    }

    /// The API that a path belongs to, even if the path itself is refused.
    pub fn owner(&self, authority: &str, raw_path: &str) -> Option<&Arc<A>> {
        self.longest(authority, raw_path, true).map(|(mount, _)| &mount.api)
    }

    fn reads_otherwise(&self, authority: &str, method: &str, reading: &str, api: &Arc<A>, route: usize) -> bool {
        let protection = api.operations().protection(route);
        let differs = |(mount, depth): (&Mount<A>, usize)| {
            let comparable = protection == OPEN || Arc::ptr_eq(&mount.api, api);
            let below = &reading[prefix_length(reading, depth)..];
            mount.api.operations().reads_otherwise(method, below, |other| comparable && other == protection)
        };
        let [any_case, same_case] = [false, true].map(|mind_case| self.longest(authority, reading, mind_case));
        any_case.is_some_and(differs)
            || same_case.filter(|same| Some(same.1) != any_case.map(|any| any.1)).is_some_and(differs)
    }

    /// The mount with the longest base that fits, and that base's number of segments.
    fn longest(&self, authority: &str, path: &str, mind_case: bool) -> Option<(&Mount<A>, usize)> {
        let mut prefix = &path[..prefix_length(path, self.depth)];
        loop {
            let mount = self.mounts.get(&*fold(prefix)).and_then(|hosts| {
                hosts.named.as_ref().and_then(|named| by_host(authority, |host| named.get(host))).or(hosts.any.as_ref())
            });
            if let Some(mount) = mount.filter(|mount| !mind_case || *mount.base == *prefix) {
                return Some((mount, prefix.bytes().filter(|byte| *byte == b'/').count()));
            }
            prefix = &prefix[..prefix.bytes().rposition(|byte| byte == b'/')?];
        }
    }
}

/// The length of a path's first `segments` segments.
fn prefix_length(path: &str, segments: usize) -> usize {
    path.bytes().enumerate().filter(|(_, byte)| *byte == b'/').nth(segments).map_or(path.len(), |(index, _)| index)
}

impl<A> Default for Table<A> {
    fn default() -> Self {
        Self { mounts: Map::default(), depth: 0 }
    }
}

impl<A> Clone for Table<A> {
    fn clone(&self) -> Self {
        Self { mounts: self.mounts.clone(), depth: self.depth }
    }
}

impl<A> Clone for Hosts<A> {
    fn clone(&self) -> Self {
        Self { any: self.any.clone(), named: self.named.clone() }
    }
}

impl<A> Clone for Mount<A> {
    fn clone(&self) -> Self {
        Self { base: self.base.clone(), api: self.api.clone() }
    }
}
