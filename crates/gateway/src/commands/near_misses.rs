//! What a request that matched nothing was most likely meant for.

use drawgate_model::explain::NearMiss;
use http::Method;
use strsim::normalized_damerau_levenshtein as likeness;

use crate::api::{Api, Operation};
use crate::snapshot::Snapshot;

/// This is more than are shown, because control drops those that the asker may not see.
const KEPT: usize = 50;
const LEAST_LIKENESS: f64 = 0.5;
/// Only this much of a path is compared, because comparing takes the square of the length.
const COMPARED: usize = 200;

fn best(mut all: Vec<(f64, NearMiss)>) -> Vec<NearMiss> {
    all.sort_by(|one, other| other.0.total_cmp(&one.0).then_with(|| one.1.route.cmp(&other.1.route)));
    all.into_iter().take(KEPT).map(|(_, miss)| miss).collect()
}

fn miss(api: &Api, route: &str, why: String) -> NearMiss {
    NearMiss { api_id: api.id, api: api.label.clone(), route: route.into(), why }
}

pub(super) fn apis(snapshot: &Snapshot, path: &str) -> Vec<NearMiss> {
    let segments: Vec<_> = path[..path.floor_char_boundary(COMPARED)].split('/').collect();
    let mut all = Vec::new();
    for api in snapshot.apis.values() {
        let scored = api.mounts.iter().map(|(host, base)| {
            let start = segments[..segments.len().min(base.split('/').count())].join("/");
            (likeness(&start.to_lowercase(), &base.to_lowercase()), start, host, base)
        });
        let Some((score, start, host, base)) = scored.max_by(|one, other| one.0.total_cmp(&other.0)) else { continue };
        if score >= LEAST_LIKENESS {
            let why = match start == *base {
                true => format!("it is served only on the host {host}"),
                false => format!("the request has {start}"),
            };
            all.push((score, miss(api, base, why)));
        }
    }
    best(all)
}

pub(super) fn operations(api: &Api, method: &Method, path: &str) -> Vec<NearMiss> {
    let bases = api.mounts.iter().filter_map(|(_, base)| path.strip_prefix(base.as_str()));
    let rest = bases.min_by_key(|rest| rest.len()).unwrap_or(path);
    let rest = &rest[..rest.floor_char_boundary(COMPARED)];
    let score = |Operation { label, .. }: &Operation| {
        let (own_method, template) = label.split_once(' ').unwrap_or_default();
        // A parameter fits whatever stands in its place.
        let mut given = rest.split('/');
        let fill = |part| given.next().filter(|it| !it.is_empty() && str::contains(part, '{')).unwrap_or(part);
        let filled = template.split('/').map(fill).collect::<Vec<_>>().join("/");
        let takes_method = own_method == "*" || own_method == method.as_str();
        let why = match (filled == rest, takes_method) {
            (true, _) => format!("the path fits, but the method is {method}"),
            (false, true) => format!("the request has {rest}"),
            (false, false) => format!("the request has {method} {rest}"),
        };
        (likeness(&filled, rest) + if takes_method { 0.01 } else { 0.0 }, miss(api, label, why))
    };
    best(api.operations.iter().map(score).collect())
}
