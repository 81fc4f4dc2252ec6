//! One request from a browser: its cookies, and the proof that a form it posts was given to it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use drawgate_model::Timestamp;
use drawgate_tokens::{Enveloped, random_text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::pages::Page;
use crate::KeyManager;
use crate::delegation::SignedIn;
use crate::error::Error;
use crate::form::Form;
use crate::grants::authorization_code::fingerprint;
use crate::manager::Context;

/// Gateways keep cookies with this prefix from backends, since browsers send them to every port of a host.
const BROWSER: &str = "drawgate_oauth_browser";
const SESSION: &str = "drawgate_oauth_session";
const FORM_LIFETIME: Duration = Duration::from_secs(1800);

pub(crate) struct Visit {
    pub manager: Arc<KeyManager>,
    pub form: Form,
    /// Random. Other sites can neither read it nor make a browser post it.
    browser: String,
}

/// What a page's form carries.
#[derive(Serialize, Deserialize)]
struct Carried<T> {
    browser: String,
    ends_at: Timestamp,
    state: T,
}

impl<T: Serialize + DeserializeOwned> Enveloped for Carried<T> {
    const PREFIX: &str = "dgf_";
}

impl FromRequest<Arc<KeyManager>> for Visit {
    type Rejection = Page;

    async fn from_request(request: Request, manager: &Arc<KeyManager>) -> Result<Self, Page> {
        let form = Form::from_request(request, manager).await?;
        let known = cookie(manager, &form, BROWSER)
            .filter(|it| it.len() == 32 && it.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let browser = known.map_or_else(|| random_text("", 32), |known| Ok(known.into())).map_err(Error::from)?;
        Ok(Self { manager: manager.clone(), form, browser })
    }
}

/// A browser lets no script set a cookie whose name begins with `__Http-`, so a backend's page on the same host cannot
/// sign it in as someone else. Such a cookie needs TLS.
fn full_name(manager: &KeyManager, name: &str) -> String {
    format!("{}{name}", if manager.url.tls { "__Http-" } else { "" })
}

fn cookie<'f>(manager: &KeyManager, form: &'f Form, name: &str) -> Option<&'f str> {
    drawgate_tokens::only_cookie(
        form.headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes),
        &full_name(manager, name),
    )
}

impl Visit {
    pub(super) fn session(&self, context: &Context<'_>) -> Option<SignedIn> {
        let signed_in: SignedIn = self.manager.envelopes.open(cookie(&self.manager, &self.form, SESSION)?)?;
        let is_recent = context.now.since(Timestamp::from_seconds(signed_in.at)) < self.manager.config.session_lifetime;
        (is_recent && signed_in.user(context.replica()).is_some()).then_some(signed_in)
    }

    /// For the hidden field `state`.
    pub(super) fn carry<T: Serialize + DeserializeOwned>(
        &self,
        context: &Context<'_>,
        state: T,
    ) -> Result<String, Page> {
        let carried = Carried { browser: fingerprint(&self.browser), ends_at: context.now + FORM_LIFETIME, state };
        Ok(self.manager.envelopes.seal(&carried).map_err(Error::from)?)
    }

    /// What [`Visit::carry`] gave this browser.
    pub(super) fn carried<T: Serialize + DeserializeOwned>(&self, context: &Context<'_>) -> Result<T, Page> {
        let is_from_here = self.form.headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin");
        let carried = self.form.get("state").and_then(|state| self.manager.envelopes.open::<Carried<T>>(state));
        let carried =
            carried.filter(|it| is_from_here && it.browser == fingerprint(&self.browser) && context.now < it.ends_at);
        carried.map(|carried| carried.state).ok_or_else(Page::expired)
    }

    pub(super) fn reply(&self, reply: impl IntoResponse) -> Response {
        let mut response = reply.into_response();
        if cookie(&self.manager, &self.form, BROWSER) != Some(&self.browser) {
            response.headers_mut().extend(self.set(BROWSER, &self.browser));
        }
        response
    }

    pub(super) fn with_session(&self, reply: impl IntoResponse, signed_in: SignedIn) -> Result<Response, Page> {
        let mut response = reply.into_response();
        response
            .headers_mut()
            .extend(self.set(SESSION, &self.manager.envelopes.seal(&signed_in).map_err(Error::from)?));
        Ok(response)
    }

    /// The forms that are open in this browser end too.
    pub(super) fn without_session(&self, reply: impl IntoResponse) -> Response {
        let mut response = reply.into_response();
        response.headers_mut().extend([SESSION, BROWSER].into_iter().filter_map(|name| self.set(name, "; Max-Age=0")));
        response
    }

    fn set(&self, name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
        let url = &self.manager.url;
        let name = full_name(&self.manager, name);
        let (path, secure) = (url.path.trim_end_matches('/'), if url.tls { "; Secure" } else { "" });
        Some((SET_COOKIE, format!("{name}={value}; Path={path}/oauth2; HttpOnly; SameSite=Lax{secure}").parse().ok()?))
    }
}
