//! The headers that a proxy must check, drop or add. Every other header passes as it came.

use http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HOST, ORIGIN, SET_COOKIE, TE, TRANSFER_ENCODING,
    UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Version};

use crate::api::Api;
use crate::edge::Peer;
use crate::flight::Flight;
use crate::pipeline::Call;
use crate::refusal::Refusal;
use crate::request_id;

pub(crate) static FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
pub(crate) static FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
static FORWARDED_PREFIX: HeaderName = HeaderName::from_static("x-forwarded-prefix");

fn is_own_cookie(crumb: &[u8]) -> bool {
    let crumb = crumb.strip_prefix(b"__Http-").unwrap_or(crumb);
    crumb.starts_with(b"drawgate_oauth_") || crumb.starts_with(b"drawgate_console_")
}

/// What the gateway needs to know from a request's head, gathered in one pass.
#[derive(Default)]
pub(crate) struct Traits {
    /// The host that the caller asked for.
    pub authority: Option<HeaderValue>,
    pub origin: Option<HeaderValue>,
    pub is_grpc: bool,
    pub is_websocket: bool,
    pub is_soap: bool,
    takes_trailers: bool,
    /// Why it must be refused whatever it is for.
    pub flaw: Option<&'static str>,
}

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
            | "http2-settings"
    )
}

/// As a backend may read it: CGI and its heirs take `_` for `-`.
fn starts_like(name: &str, prefix: &str) -> bool {
    name.len() >= prefix.len()
        && name.bytes().zip(prefix.bytes()).all(|(own, wanted)| own == wanted || (own, wanted) == (b'_', b'-'))
}

/// Whether a backend would believe this header about the caller.
fn speaks_for_the_caller(name: &str) -> bool {
    name == "forwarded" || starts_like(name, "x-forwarded-") || starts_like(name, "x-real-ip")
}

/// Only the gateway may say this, not even a trusted proxy.
fn is_assertion(name: &HeaderName) -> bool {
    name.as_str().len() == 15 && starts_like(name.as_str(), "x-jwt-assertion")
}

/// Some backends read trailers as headers, so a trailer must not say what the gateway or a policy has decided.
pub(crate) fn screen_trailers(trailers: &mut HeaderMap, flight: &Flight) {
    let is_decided_by = |api: &Api, name: &HeaderName| {
        [&api.token_header, &api.key_header].contains(&name)
            || api.backends().any(|backend| backend.signs_in_with(name))
            || api.policies.as_ref().is_some_and(|program| program.controls_header(flight.route(), name))
    };
    let is_forged = |name: &&HeaderName| {
        is_assertion(name)
            || speaks_for_the_caller(name.as_str())
            || [&HOST, &COOKIE, &AUTHORIZATION, &request_id::HEADER].contains(name)
            || flight.api().is_some_and(|api| is_decided_by(api, name))
    };
    for name in trailers.keys().filter(is_forged).cloned().collect::<Vec<_>>() {
        trailers.remove(name);
    }
}

/// Browsers send a host's cookies to all its ports, and a backend must not get a user's sign-in to Drawgate.
fn remove_own_cookies(headers: &mut HeaderMap) {
    let crumbs = headers.get_all(COOKIE).into_iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b';'));
    let kept: Vec<_> = crumbs.map(<[u8]>::trim_ascii).filter(|crumb| !is_own_cookie(crumb)).collect();
    match HeaderValue::from_bytes(&kept.join(&b"; "[..])).ok().filter(|kept| !kept.is_empty()) {
        Some(kept) => headers.insert(COOKIE, kept),
        None => headers.remove(COOKIE),
    };
}

/// Nor may a backend or a policy sign a browser in to Drawgate as someone else.
pub(crate) fn refuse_own_cookies(headers: &mut HeaderMap) {
    // A cookie with no name is sent back as its value alone.
    let is_own = |value: &HeaderValue| {
        let cookie = value.as_bytes().trim_ascii_start();
        is_own_cookie(cookie.strip_prefix(b"=").unwrap_or(cookie).trim_ascii_start())
    };
    if headers.get_all(SET_COOKIE).iter().any(is_own) {
        let kept: Vec<_> = headers.get_all(SET_COOKIE).iter().filter(|value| !is_own(value)).cloned().collect();
        headers.remove(SET_COOKIE);
        headers.extend(kept.into_iter().map(|value| (SET_COOKIE, value)));
    }
}

/// The comma-separated members of every value of a header.
pub(crate) fn members<'h>(headers: &'h HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'h [u8]> + use<'h> {
    let values = headers.get_all(name).into_iter();
    values
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','))
        .map(<[u8]>::trim_ascii)
        .filter(|member| !member.is_empty())
}

pub(crate) fn lists(headers: &HeaderMap, name: &HeaderName, word: &str) -> bool {
    members(headers, name).any(|member| member.eq_ignore_ascii_case(word.as_bytes()))
}

/// Any other transfer coding would be dropped with its header, and leave the body unreadable.
fn is_plainly_framed(headers: &HeaderMap) -> bool {
    members(headers, &TRANSFER_ENCODING)
        .enumerate()
        .all(|(index, coding)| index == 0 && coding.eq_ignore_ascii_case(b"chunked"))
}

fn remove_with_those_named(headers: &mut HeaderMap, mut dropped: Vec<HeaderName>) {
    let named = members(headers, &CONNECTION).filter(|name| !name.eq_ignore_ascii_case(b"keep-alive"));
    dropped.extend(named.filter_map(|name| HeaderName::from_bytes(name).ok()));
    dropped.into_iter().for_each(|name| drop(headers.remove(name)));
}

/// Drops what is only for this hop. That comes first, so that nothing is checked and then taken away.
pub(crate) fn screen<B>(request: &mut Request<B>, peer: &Peer) -> Traits {
    let (mut traits, mut dropped, mut hosts) = (Traits::default(), Vec::new(), 0);
    let mut has_own_cookies = false;
    for (name, value) in request.headers() {
        if name == HOST {
            (hosts, traits.authority) = (hosts + 1, Some(value.clone()));
        } else if name == CONTENT_TYPE {
            let rest = value.as_bytes().strip_prefix(b"application/grpc");
            traits.is_grpc = request.version() == Version::HTTP_2 && matches!(rest, Some([] | [b'+' | b';', ..]));
            traits.is_soap |= value.as_bytes().starts_with(b"application/soap+xml");
        } else if name.as_str() == "soapaction" {
            traits.is_soap = true;
        } else if name == COOKIE {
            has_own_cookies |=
                value.as_bytes().split(|byte| *byte == b';').any(|it| is_own_cookie(it.trim_ascii_start()));
        } else if name == ORIGIN {
            traits.origin = Some(value.clone());
        // The gateway itself answers `Expect`, once it has admitted the call.
        } else if is_hop_by_hop(name.as_str())
            || name == "expect"
            || is_assertion(name)
            || (!peer.trusted && speaks_for_the_caller(name.as_str()))
        {
            dropped.push(name.clone());
        }
    }
    if has_own_cookies {
        remove_own_cookies(request.headers_mut());
    }
    // RFC 9112, 3.2.2: an absolute URI overrides `Host`.
    if let Some(authority) = request.uri().authority() {
        traits.authority = authority.as_str().parse().ok();
    }
    let is_host = |host: &HeaderValue| {
        host.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(byte))
    };
    if hosts > 1 || !traits.authority.as_ref().map_or(request.version() != Version::HTTP_11, is_host) {
        traits.flaw = Some("a request needs exactly one valid `Host`");
    } else if request.method() == Method::CONNECT {
        traits.flaw = Some("the gateway is no forward proxy");
    }
    if !dropped.is_empty() {
        let (may_upgrade, headers) =
            (request.method() == Method::GET && request.version() == Version::HTTP_11, request.headers_mut());
        traits.takes_trailers = lists(headers, &TE, "trailers");
        // Any other upgrade, h2c above all, would carry requests past the gateway unchecked.
        traits.is_websocket =
            may_upgrade && lists(headers, &UPGRADE, "websocket") && lists(headers, &CONNECTION, "upgrade");
        traits.flaw = traits.flaw.or((!is_plainly_framed(headers)).then_some("the only transfer coding is `chunked`"));
        remove_with_those_named(headers, dropped);
    }
    traits
}

/// `base` is the part of the caller's path that the backend does not see.
pub(crate) fn for_backend(headers: &mut HeaderMap, call: &Call<'_>, api: &Api, base: &str) {
    let (peer, traits) = (&call.flight.peer, call.traits);
    if !api.forward_credentials {
        headers.remove(&api.token_header);
        headers.remove(&api.key_header);
    }
    if traits.takes_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
    if traits.is_websocket {
        ask_for_websocket(headers);
    }
    let chain = (peer.trusted && headers.contains_key(&FORWARDED_FOR)).then(|| {
        HeaderValue::from_bytes(
            &members(headers, &FORWARDED_FOR).chain([peer.text.as_bytes()]).collect::<Vec<_>>().join(&b", "[..]),
        )
    });
    headers.reserve(5);
    headers.insert(&FORWARDED_FOR, chain.and_then(Result::ok).unwrap_or_else(|| peer.text.clone()));
    headers.entry(&FORWARDED_PROTO).or_insert(HeaderValue::from_static(if peer.tls { "https" } else { "http" }));
    if let Some(host) = &traits.authority {
        headers.entry(&FORWARDED_HOST).or_insert_with(|| host.clone());
    }
    if let Some(base) = HeaderValue::from_str(base).ok().filter(|base| !base.is_empty()) {
        headers.entry(&FORWARDED_PREFIX).or_insert(base);
    }
    headers.insert(&request_id::HEADER, call.id.clone());
}

fn ask_for_websocket(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

pub(crate) fn for_caller(status: StatusCode, headers: &mut HeaderMap, traits: &Traits) -> Result<(), Refusal> {
    let upgrades = status == StatusCode::SWITCHING_PROTOCOLS;
    if upgrades && !(traits.is_websocket && lists(headers, &UPGRADE, "websocket")) {
        return Err(Refusal::BackendInvalid("it switched to a protocol that was not asked for".into()));
    }
    let mut sets_cookies = false;
    let names = headers.keys().inspect(|name| sets_cookies |= *name == SET_COOKIE);
    let mut dropped: Vec<_> = names.filter(|name| is_hop_by_hop(name.as_str())).cloned().collect();
    if sets_cookies {
        refuse_own_cookies(headers);
    }
    if !dropped.is_empty() {
        if !is_plainly_framed(headers) {
            return Err(Refusal::BackendInvalid("it used a transfer coding other than `chunked`".into()));
        }
        // RFC 9112, 6.3: the chunks decide the length.
        dropped.extend(headers.contains_key(TRANSFER_ENCODING).then_some(CONTENT_LENGTH));
        remove_with_those_named(headers, dropped);
    }
    if upgrades {
        ask_for_websocket(headers);
    }
    Ok(())
}
