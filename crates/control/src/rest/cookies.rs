//! The console's cookies, and the proof that a request with one comes from the console's own pages.

use std::time::Duration;

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName};

use super::PREFIX;
use crate::error::Code;
use crate::{Control, Result};

pub(super) const PROOF_HEADER: &str = "Drawgate-Console";

/// Gateways keep cookies with this prefix from backends, since browsers send them to every port of a host.
#[derive(Clone, Copy)]
pub(super) struct Cookie {
    pub name: &'static str,
    same_site: &'static str,
}

pub(super) const SESSION: Cookie = Cookie { name: "drawgate_console_session", same_site: "Strict" };
/// It must come along when an issuer sends the browser back.
pub(super) const DEPARTURE: Cookie = Cookie { name: "drawgate_console_departure", same_site: "Lax" };

impl Cookie {
    pub(super) fn read(self, headers: &HeaderMap) -> Option<&str> {
        drawgate_tokens::only_cookie(headers.get_all(COOKIE).iter().map(|value| value.as_bytes()), self.name)
    }

    pub(super) fn set(self, control: &Control, value: &str, lifetime: Duration) -> (HeaderName, String) {
        let (Self { name, same_site }, secure) = (self, if control.config.urls.control.tls { "; Secure" } else { "" });
        (
            SET_COOKIE,
            format!(
                "{name}={value}; Path={PREFIX}; Max-Age={}; HttpOnly; SameSite={same_site}{secure}",
                lifetime.as_secs()
            ),
        )
    }

    pub(super) fn clear(self, control: &Control) -> (HeaderName, String) {
        self.set(control, "", Duration::ZERO)
    }
}

/// SameSite is not enough: the gateway, and so every backend's pages, may be on the same site. No other origin can
/// set the header, because no preflight is ever allowed here.
pub(super) fn check_origin(request: &Parts) -> Result<()> {
    let is_from_here = request.headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none");
    match is_from_here && (request.method.is_safe() || request.headers.contains_key(PROOF_HEADER)) {
        true => Ok(()),
        false => Err(Code::Forbidden
            .because(format!("the cookie is good only for the console's own pages, which send `{PROOF_HEADER}`"))),
    }
}
