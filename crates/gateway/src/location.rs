//! Rewrites a `Location` that points into the backend, so that it points into the API.

use drawgate_model::HttpUrl;
use http::header::{CONTENT_LOCATION, LOCATION};
use http::{HeaderMap, HeaderValue};

/// Where the caller finds the API.
pub(crate) struct PublicBase<'p> {
    pub is_tls: bool,
    pub authority: Option<&'p HeaderValue>,
    pub path: &'p str,
}

pub(crate) fn rewrite(headers: &mut HeaderMap, backend: &HttpUrl, public: &PublicBase<'_>) {
    for name in [LOCATION, CONTENT_LOCATION] {
        if let Some(value) = headers.get_mut(name)
            && let Some(moved) =
                value.to_str().ok().and_then(|url| relocated(url, backend, public)).and_then(|url| url.parse().ok())
        {
            *value = moved;
        }
    }
}

/// Returns `None` for a URL that points elsewhere or is relative to the request. Both stay as they are.
fn relocated(url: &str, backend: &HttpUrl, public: &PublicBase<'_>) -> Option<String> {
    let own = public.authority.and_then(|authority| authority.to_str().ok());
    let (authority, path) = match url.split_once("//") {
        Some((scheme, rest)) if ["", "http:", "https:"].iter().any(|known| known.eq_ignore_ascii_case(scheme)) => {
            let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
            (Some(authority), path)
        }
        _ if url.starts_with('/') => (None, url),
        _ => return None,
    };
    let without_usual_port =
        |authority: &str| authority.trim_end_matches(if backend.tls { ":443" } else { ":80" }).to_ascii_lowercase();
    let is_backend =
        authority.is_some_and(|authority| without_usual_port(authority) == without_usual_port(&backend.authority));
    if !is_backend {
        // A backend that heeds `X-Forwarded-Host` names the gateway, and one that heeds the prefix too is right already.
        let is_ours = authority.is_none_or(|authority| own.is_some_and(|own| own.eq_ignore_ascii_case(authority)));
        if !is_ours
            || (!public.path.is_empty()
                && below(path, public.path).is_some()
                && below(&backend.path, public.path).is_none())
        {
            return None;
        }
    }
    let rest = below(path, backend.path.trim_end_matches('/'))?;
    let origin = authority.and(own).map(|own| format!("{}://{own}", if public.is_tls { "https" } else { "http" }));
    let root = if public.path.is_empty() && !rest.starts_with('/') { "/" } else { "" };
    Some(format!("{}{}{root}{rest}", origin.unwrap_or_default(), public.path)).filter(|moved| !moved.starts_with("//"))
}

/// Returns what follows `prefix`, if that ends where a segment does.
fn below<'p>(path: &'p str, prefix: &str) -> Option<&'p str> {
    path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?', '#']))
}
