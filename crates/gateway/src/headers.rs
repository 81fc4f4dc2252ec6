//! The headers that a proxy must drop or add. Every other header passes as it came.

use http::header::{CONNECTION, HOST, TE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, Uri};

use crate::api::Api;
use crate::connection::Peer;
use crate::request_id;

static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
static FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
static FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// RFC 9110, 7.6.1.
fn is_hop_by_hop(name: &str) -> bool {
    matches!(
        name,
        "connection"
            | "keep-alive"
            | "proxy-connection"
            | "te"
            | "transfer-encoding"
            | "upgrade"
            | "proxy-authenticate"
            | "proxy-authorization"
    )
}

/// Whether a backend would believe this header about the caller. CGI and its heirs read `_` as `-`.
fn speaks_for_the_caller(name: &str) -> bool {
    let starts = |prefix: &str| {
        name.len() >= prefix.len()
            && name.bytes().zip(prefix.bytes()).all(|(own, wanted)| own == wanted || (own, wanted) == (b'_', b'-'))
    };
    name == "forwarded" || starts("x-forwarded-") || starts("x-real-ip")
}

/// The comma-separated members of every value of a header.
pub(crate) fn members<'h>(headers: &'h HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'h [u8]> + use<'h> {
    let values = headers.get_all(name).into_iter();
    values
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','))
        .map(<[u8]>::trim_ascii)
        .filter(|member| !member.is_empty())
}

fn drop_hop_by_hop(headers: &mut HeaderMap, also: impl Fn(&str) -> bool) {
    let mut dropped: Vec<_> =
        headers.keys().filter(|name| is_hop_by_hop(name.as_str()) || also(name.as_str())).cloned().collect();
    if !dropped.is_empty() {
        let named = members(headers, &CONNECTION).filter(|name| !name.eq_ignore_ascii_case(b"keep-alive"));
        dropped.extend(named.filter_map(|name| HeaderName::from_bytes(name).ok()));
        dropped.into_iter().for_each(|name| drop(headers.remove(name)));
    }
}

pub(crate) fn for_backend<B>(request: &mut Request<B>, uri: &Uri, api: &Api, peer: &Peer, id: &HeaderValue) {
    let headers = request.headers_mut();
    // RFC 9112, 3.2.2: an absolute URI overrides `Host`.
    let host = uri.authority().map_or_else(|| headers.get(HOST).cloned(), |authority| authority.as_str().parse().ok());
    let takes_trailers = members(headers, &TE).any(|coding| coding.eq_ignore_ascii_case(b"trailers"));
    // The gateway itself answers `Expect`, once it has admitted the call.
    drop_hop_by_hop(headers, |name| name == "expect" || (!peer.trusted && speaks_for_the_caller(name)));
    if !api.forward_credentials {
        headers.remove(&api.token_header);
        headers.remove(&api.key_header);
    }
    if takes_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
    let chain = (peer.trusted && headers.contains_key(&FORWARDED_FOR)).then(|| {
        HeaderValue::from_bytes(
            &members(headers, &FORWARDED_FOR).chain([peer.text.as_bytes()]).collect::<Vec<_>>().join(&b", "[..]),
        )
    });
    headers.insert(&FORWARDED_FOR, chain.and_then(Result::ok).unwrap_or_else(|| peer.text.clone()));
    headers.entry(&FORWARDED_PROTO).or_insert(HeaderValue::from_static(if peer.tls { "https" } else { "http" }));
    if let Some(host) = host {
        headers.entry(&FORWARDED_HOST).or_insert(host);
    }
    headers.insert(&request_id::HEADER, id.clone());
}

pub(crate) fn for_caller<B>(response: &mut Response<B>) {
    drop_hop_by_hop(response.headers_mut(), |_| false);
    *response.version_mut() = http::Version::HTTP_11;
}
