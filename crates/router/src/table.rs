//! All APIs by base path. Copies share their structure, so a change costs only what it touches.

use std::sync::Arc;

use imbl::shared_ptr::DefaultSharedPtr;

use crate::lenient::{fold, is_unusual, readings};
use crate::{BadPath, OPEN, Operations, normalize};

/// An API as the table sees it.
pub trait Mounted {
    fn operations(&self) -> &Operations;
}

pub struct Table<A> {
    mounts: imbl::GenericHashMap<String, Mount<A>, foldhash::fast::RandomState, DefaultSharedPtr>,
    /// The most segments that a base has had, which bounds the look-ups for one path.
    depth: usize,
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

impl<A: Mounted> Table<A> {
    /// Serves `api` under `base`, which is normalized and has no trailing slash.
    pub fn mount(&mut self, base: &str, api: Arc<A>) {
        self.depth = self.depth.max(base.matches('/').count());
        self.mounts.insert(base_key(base), Mount { base: base.into(), api });
    }

    pub fn unmount(&mut self, base: &str) {
        self.mounts.remove(&base_key(base));
    }

    pub fn route(&self, method: &str, raw_path: &str) -> Result<Match<'_, A>, Miss<'_, A>> {
        let path = normalize(raw_path).map_err(Miss::BadPath)?;
        let (mount, depth) = self.longest(&path, |mount, prefix| *mount.base == *prefix).ok_or(Miss::NoApi)?;
        let (api, below) = (&mount.api, &path[mount.base.len()..]);
        let Some(route) = api.operations().find(method, below) else {
            let allowed = api.operations().allowed(below);
            return Err(if allowed.is_empty() { Miss::NoOperation(api) } else { Miss::Method(api, allowed) });
        };
        let differs = |reading: &str| self.reads_otherwise(method, reading, api, route);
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

    fn reads_otherwise(&self, method: &str, reading: &str, api: &Arc<A>, route: usize) -> bool {
        let protection = api.operations().protection(route);
        let differs = |(mount, depth): (&Mount<A>, usize)| {
            let comparable = protection == OPEN || Arc::ptr_eq(&mount.api, api);
            let below = &reading[prefix_length(reading, depth)..];
            mount.api.operations().reads_otherwise(method, below, |other| comparable && other == protection)
        };
        let any_case = self.longest(reading, |_, _| true);
        let same_case = self.longest(reading, |mount, prefix| *mount.base == *prefix);
        any_case.is_some_and(differs)
            || same_case.filter(|same| Some(same.1) != any_case.map(|any| any.1)).is_some_and(differs)
    }

    /// The mount with the longest base that fits, and that base's number of segments.
    fn longest(&self, path: &str, fits: impl Fn(&Mount<A>, &str) -> bool) -> Option<(&Mount<A>, usize)> {
        let mut prefix = &path[..prefix_length(path, self.depth)];
        loop {
            if let Some(mount) = self.mounts.get(&*fold(prefix)).filter(|mount| fits(mount, prefix)) {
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
        Self { mounts: imbl::GenericHashMap::default(), depth: 0 }
    }
}

impl<A> Clone for Table<A> {
    fn clone(&self) -> Self {
        Self { mounts: self.mounts.clone(), depth: self.depth }
    }
}

impl<A> Clone for Mount<A> {
    fn clone(&self) -> Self {
        Self { base: self.base.clone(), api: self.api.clone() }
    }
}
