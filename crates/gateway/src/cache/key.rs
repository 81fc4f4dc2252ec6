//! What tells one cached reply from another. Above all, who asked.

use drawgate_model::snapshot::Digest;
use http::{HeaderMap, HeaderName};

use super::Settings;
use crate::authenticate::Credential;
use crate::pipeline::Call;

/// These headers name one call for tracing, or speak to the cache itself. A backend may know its callers by any other.
const IRRELEVANT: [&str; 19] = [
    "x-request-id",
    "traceparent",
    "tracestate",
    "b3",
    "x-b3-traceid",
    "x-b3-spanid",
    "x-b3-parentspanid",
    "x-b3-sampled",
    "x-amzn-trace-id",
    "x-cloud-trace-context",
    "sentry-trace",
    "cache-control",
    "pragma",
    "if-none-match",
    "if-modified-since",
    "content-length",
    "priority",
    "te",
    "via",
];

/// Each part is preceded by its length, so no two lists of parts run together into the same bytes.
#[derive(Default)]
struct Parts(Vec<u8>);

impl Parts {
    fn add(&mut self, part: impl AsRef<[u8]>) {
        self.0.extend((part.as_ref().len() as u64).to_le_bytes());
        self.0.extend(part.as_ref());
    }

    fn add_header(&mut self, headers: &HeaderMap, name: &HeaderName) {
        self.add(name);
        self.add(headers.get_all(name).iter().count().to_le_bytes());
        headers.get_all(name).iter().for_each(|value| self.add(value));
    }
}

/// `headers` are those that the backend would get, and `by_policies` is what policies have made of the request.
pub(super) fn primary(call: &Call<'_>, settings: &Settings, headers: &HeaderMap, by_policies: &[u8]) -> Digest {
    let deployment = settings.deployment;
    let mut parts = Parts::default();
    parts.add(by_policies);
    parts.add(match call.flight.credential.get() {
        None => format!("{deployment} anonymous"),
        Some(Credential::Token(token)) => {
            // An outside client may be mapped to another application tomorrow.
            let holder = call.snapshot.mirror.admit(token, call.now).map(|holder| (holder.application.id, holder.kind));
            format!("{deployment} {holder:?} {:?} {:?} {:?}", token.client_id, token.subject, token.reach)
        }
        Some(Credential::Stored(of_type, digest)) => format!("{deployment} {of_type:?} {digest:?}"),
    });
    parts.add(call.uri.path_and_query().map_or("", |target| target.as_str()));
    let matters = |name: &&HeaderName| !IRRELEVANT.contains(&name.as_str()) && !settings.ignored.contains(name);
    let mut names: Vec<_> = headers.keys().filter(matters).collect();
    names.sort_unstable_by_key(|name| name.as_str());
    names.into_iter().for_each(|name| parts.add_header(headers, name));
    drawgate_tokens::digest(&parts.0)
}

/// The key of the variant that these request headers select.
pub(super) fn variant(primary: &Digest, varies_by: &[HeaderName], headers: &HeaderMap) -> Digest {
    let mut parts = Parts::default();
    parts.add(primary);
    varies_by.iter().for_each(|name| parts.add_header(headers, name));
    drawgate_tokens::digest(&parts.0)
}
