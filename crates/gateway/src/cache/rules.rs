//! What HTTP says may be cached, and for how long (RFC 9111).

use std::time::{Duration, SystemTime};

use drawgate_http::headers::members;
use http::header::{
    AGE, CACHE_CONTROL, DATE, ETAG, EXPIRES, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, PRAGMA, SET_COOKIE, VARY,
};
use http::{HeaderMap, HeaderName, StatusCode};

use crate::headers::is_event_stream;

/// Returns a directive's argument, which is empty if it has none.
fn directive<'h>(headers: &'h HeaderMap, wanted: &str) -> Option<&'h str> {
    members(headers, &CACHE_CONTROL).filter_map(|member| std::str::from_utf8(member).ok()).find_map(|member| {
        let (name, argument) = member.split_once('=').unwrap_or((member, ""));
        name.trim().eq_ignore_ascii_case(wanted).then(|| argument.trim().trim_matches('"'))
    })
}

/// A number that cannot be read counts as zero, which caches nothing.
fn seconds(text: &str) -> Duration {
    Duration::from_secs(text.parse::<u64>().unwrap_or(0).min(u32::MAX.into()))
}

fn date(headers: &HeaderMap, name: HeaderName) -> Option<SystemTime> {
    httpdate::parse_http_date(headers.get(name)?.to_str().ok()?).ok()
}

pub(super) fn forbids_storing(headers: &HeaderMap) -> bool {
    directive(headers, "no-store").is_some()
}

/// Returns the age from which a stored response is too old for this request.
pub(super) fn max_age(request: &HeaderMap) -> Duration {
    let pragma = !request.contains_key(CACHE_CONTROL)
        && members(request, &PRAGMA).any(|it| it.eq_ignore_ascii_case(b"no-cache"));
    if pragma || directive(request, "no-cache").is_some() {
        Duration::ZERO
    } else {
        directive(request, "max-age").map_or(Duration::MAX, seconds)
    }
}

pub(super) fn age(response: &HeaderMap) -> Duration {
    response.get(AGE).and_then(|age| age.to_str().ok()).map_or(Duration::ZERO, seconds)
}

/// Returns how much longer a response is fresh, up to `ttl`, or `None` if it may not be stored.
pub(super) fn freshness(status: StatusCode, response: &HeaderMap, ttl: Duration) -> Option<Duration> {
    let is_personal = ["no-store", "no-cache", "private"].iter().any(|name| directive(response, name).is_some())
        || response.contains_key(SET_COOKIE);
    if is_personal || is_event_stream(response) {
        return None;
    }
    let expires = response.contains_key(EXPIRES).then(|| {
        let left = date(response, EXPIRES)
            .and_then(|end| end.duration_since(date(response, DATE).unwrap_or_else(SystemTime::now)).ok());
        left.unwrap_or_default()
    });
    let stated = directive(response, "s-maxage").or_else(|| directive(response, "max-age")).map(seconds).or(expires);
    // A miss or a redirect is kept only if the backend says for how long.
    let fresh = match (status.as_u16(), stated) {
        (200 | 203 | 204, None) => ttl,
        (200 | 203 | 204 | 300 | 301 | 308 | 404 | 410, Some(lifetime)) => {
            lifetime.saturating_sub(age(response)).min(ttl)
        }
        _ => return None,
    };
    Some(fresh).filter(|fresh| !fresh.is_zero())
}

/// Returns the request headers that a response depends on, or `None` for `Vary: *`.
pub(super) fn varies_by(response: &HeaderMap) -> Option<Vec<HeaderName>> {
    members(response, &VARY).map(|name| HeaderName::from_bytes(name).ok().filter(|name| name != "*")).collect()
}

/// Returns whether the caller has this response already (RFC 9110, 13.1.2 and 13.1.3).
pub(super) fn is_not_modified(request: &HeaderMap, response: &HeaderMap) -> bool {
    fn opaque(tag: &[u8]) -> &[u8] {
        tag.strip_prefix(b"W/").unwrap_or(tag)
    }
    if request.contains_key(IF_NONE_MATCH) {
        let own = response.get(ETAG).map(|tag| opaque(tag.as_bytes()));
        return members(request, &IF_NONE_MATCH).any(|tag| tag == b"*" || Some(opaque(tag)) == own);
    }
    date(request, IF_MODIFIED_SINCE)
        .zip(date(response, LAST_MODIFIED))
        .is_some_and(|(since, modified)| modified <= since)
}
