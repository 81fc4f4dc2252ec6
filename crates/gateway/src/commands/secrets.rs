//! Finds the secrets that a request came with, and hides the copies that policies have put under innocent names.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use drawgate_model::Secret;
use drawgate_model::explain::{BackendCall, Explanation};
use drawgate_model::hide::{HIDDEN, is_secret};
use http::HeaderMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::api::Api;

/// A shorter secret would be found inside innocent words.
const SHORTEST: usize = 6;
const MOST: usize = 200;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The secrets, in every spelling that is looked for.
pub(super) struct Secrets(BTreeSet<String>);

fn in_json(json: &Value, is_named: bool, found: &mut Vec<String>) {
    match json {
        Value::Object(members) => members.iter().for_each(|(name, it)| in_json(it, is_named || is_secret(name), found)),
        Value::Array(items) => items.iter().for_each(|item| in_json(item, is_named, found)),
        Value::String(text) if is_named => found.push(text.clone()),
        Value::Number(number) if is_named => found.push(number.to_string()),
        _ => {}
    }
}

fn in_form(form: &str, found: &mut Vec<String>) {
    for pair in form.split('&') {
        let Some((name, value)) = form_urlencoded::parse(pair.as_bytes()).next() else { continue };
        if is_secret(&name) {
            found.extend([value.into_owned(), pair.split_once('=').unwrap_or_default().1.into()]);
        }
    }
}

impl Secrets {
    pub(super) fn of(api: Option<&Api>, headers: &HeaderMap, query: &str, body: &str) -> Self {
        let is_own = |name| api.is_some_and(|api| name == api.token_header || name == api.key_header);
        let named = headers.iter().filter(|(name, _)| is_secret(name.as_str()) || is_own(*name));
        let mut whole: Vec<_> =
            named.map(|(_, value)| String::from_utf8_lossy(value.as_bytes()).into_owned()).collect();
        in_form(query, &mut whole);
        match serde_json::from_str(body) {
            Ok(json) => in_json(&json, false, &mut whole),
            Err(_) => in_form(body, &mut whole),
        }
        let parts = whole.iter().flat_map(|value| value.split([' ', ';', ',', '=', '"']));
        let all = whole.iter().map(String::as_str).chain(parts.filter(|part| !part.eq_ignore_ascii_case("bearer")));
        let spellings = |secret: &str| {
            let in_form = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            let in_policy_query =
                form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>().replace('+', "%20");
            [
                secret.into(),
                in_form,
                in_policy_query,
                utf8_percent_encode(secret, ESCAPED).to_string(),
                STANDARD_NO_PAD.encode(secret),
            ]
        };
        let of_request = all.filter(|secret| secret.len() >= SHORTEST).take(MOST);
        let of_policies = api.and_then(|api| api.policies.as_ref()).into_iter().flat_map(|program| &program.secrets);
        Self(of_request.chain(of_policies.map(Secret::expose)).flat_map(spellings).collect())
    }

    /// All are sought in the text as it was, so that what one leaves behind is never taken for another.
    fn hide_in(&self, text: &mut String) {
        let mut is_hidden = vec![false; text.len()];
        for secret in self.0.iter().filter(|secret| secret.len() <= text.len()) {
            text.match_indices(secret).for_each(|(at, _)| is_hidden[at..at + secret.len()].fill(true));
        }
        let mut shown = String::new();
        for (at, character) in text.char_indices() {
            match is_hidden[at] {
                false => shown.push(character),
                true if at == 0 || !is_hidden[at - 1] => shown.push_str(HIDDEN),
                true => {}
            }
        }
        *text = shown;
    }

    pub(super) fn hide_copies(&self, found: &mut Explanation) {
        found.policies.iter_mut().for_each(|policy| self.hide_in(&mut policy.effect));
        self.hide_in(&mut found.outcome.detail);
        if let Some(BackendCall { url, alternatives, headers, .. }) = &mut found.backend {
            let values = headers.iter_mut().map(|header| &mut header.value).filter(|value| *value != HIDDEN);
            values.chain(alternatives).chain([url]).for_each(|text| self.hide_in(text));
        }
    }
}
