//! W3C Trace Context, and the spans of a call that is sampled.

use std::cell::RefCell;
use std::time::Duration;

use drawgate_model::HttpUrl;
use http::{HeaderMap, HeaderName, HeaderValue, Method};

use super::otlp::{Attribute, Span};
use super::{Ended, Record};
use crate::config::Tracing;
use crate::request_id::RequestIds;

static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
static TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
const SAMPLED: u8 = 1;
const RANDOM: u8 = 2;

pub(crate) struct Trace {
    pub id: u128,
    pub is_sampled: bool,
    /// The caller's span.
    parent: Option<u64>,
    own: u64,
    is_random: bool,
    /// The calls to backends. Their times are from the call's start.
    clients: RefCell<Vec<Span>>,
}

/// The trace, the parent and the flags (Trace Context, 3.2).
fn parse(value: &[u8]) -> Option<(u128, u64, u8)> {
    let mut fields = value.splitn(5, |byte| *byte == b'-');
    let mut hex = |digits: usize| {
        let field = fields.next().filter(|field| field.len() == digits)?;
        let digit = |byte: &u8| b"0123456789abcdef".iter().position(|digit| digit == byte);
        field.iter().try_fold(0, |number: u128, byte| Some(number << 4 | digit(byte)? as u128))
    };
    let (version, trace, parent, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    // 3.2.4: a later version may have more fields.
    let is_valid = version != 0xff && trace != 0 && parent != 0 && (version > 0 || fields.next().is_none());
    is_valid.then_some((trace, parent as u64, flags as u8))
}

impl Trace {
    pub(super) fn begin(tracing: &Tracing, ids: &RequestIds, headers: &HeaderMap) -> Box<Self> {
        let mut values = headers.get_all(&TRACEPARENT).iter();
        let given = values.next().filter(|_| values.next().is_none()).and_then(|value| parse(value.as_bytes()));
        // Drawn apart from the trace's id, which a caller can choose.
        let is_drawn = || ((ids.random() >> 11) as f64) < tracing.share * (1_u64 << 53) as f64;
        Box::new(Self {
            id: given.map_or_else(|| u128::from(ids.random()) << 64 | u128::from(ids.random()), |(id, ..)| id),
            is_sampled: given.filter(|_| tracing.follows_callers).map_or_else(is_drawn, |it| it.2 & SAMPLED != 0),
            parent: given.map(|(_, parent, _)| parent),
            own: ids.random(),
            is_random: given.is_some_and(|(.., flags)| flags & RANDOM != 0),
            clients: RefCell::default(),
        })
    }

    /// Makes a request to a backend the child of a new span.
    pub(crate) fn pass_on(&self, record: &Record, ids: &RequestIds, method: &Method, headers: &mut HeaderMap) {
        let (id, flags) = (ids.random(), u8::from(self.is_sampled) | if self.is_random { RANDOM } else { 0 });
        let value = HeaderValue::try_from(format!("00-{:032x}-{id:016x}-{flags:02x}", self.id));
        headers.extend(value.ok().map(|value| (Some(TRACEPARENT.clone()), value)));
        // 3.3: it belongs to the trace that was not understood.
        if self.parent.is_none() {
            headers.remove(&TRACESTATE);
        }
        if self.is_sampled {
            let (name, start) = (known(method).to_owned(), record.elapsed());
            let attributes = vec![("http.request.method", Attribute::Text(name.clone()))];
            let (trace, parent, error) = (self.id, Some(self.own), Some("no reply came".into()));
            let span = Span { trace, id, parent, is_server: false, name, start, end: start, attributes, error };
            self.clients.borrow_mut().push(span);
        }
    }

    /// Ends the span that [`Trace::pass_on`] began.
    pub(crate) fn answered(&self, record: &Record, answer: Option<(&HttpUrl, u16)>) {
        let mut clients = self.clients.borrow_mut();
        let Some(span) = clients.last_mut() else { return };
        span.end = record.elapsed();
        if let Some((url, status)) = answer {
            span.error = (status >= 400).then(String::new);
            span.attributes.extend([
                ("server.address", Attribute::Text(url.host.clone())),
                ("server.port", Attribute::Number(url.port.into())),
                ("http.response.status_code", Attribute::Number(status.into())),
            ]);
        }
    }

    /// Named as OpenTelemetry's conventions for HTTP say.
    pub(super) fn spans(&self, ended: &Ended<'_>) -> Vec<Span> {
        let (head, api, sample) = (&ended.flight.head, ended.flight.api(), ended.sample);
        let template = ended.operation.and_then(|operation| operation.split_once(' ')).map(|(_, path)| path);
        let base = api.and_then(|api| api.mounts.first()).map_or("", |(_, base)| base);
        let (method, route) = (known(&head.method), template.map(|template| format!("{base}{template}")));
        let texts = [
            ("http.request.method", Some(method.into())),
            ("http.route", route.clone()),
            ("url.path", Some(format!("{:.512}", head.uri.path()))),
            ("url.scheme", Some(if ended.flight.peer.tls { "https" } else { "http" }.into())),
            ("client.address", Some(head.address.0.to_string())),
            ("drawgate.request_id", head.id.to_str().ok().map(String::from)),
            ("drawgate.api", api.map(|api| api.name.to_string())),
            ("drawgate.api.version", api.map(|api| api.version.to_string())),
            ("drawgate.application", ended.application.clone()),
            ("drawgate.refusal", sample.refusal.map(|cause| cause.code().into())),
        ];
        let texts = texts.into_iter().filter_map(|(key, text)| Some((key, Attribute::Text(text?))));
        let status = sample.status.map(|status| ("http.response.status_code", Attribute::Number(status.into())));
        let mut spans = self.clients.take();
        spans.push(Span {
            trace: self.id,
            id: self.own,
            parent: self.parent,
            is_server: true,
            name: route.map_or(method.into(), |route| format!("{method} {route}")),
            start: Duration::ZERO,
            end: ended.duration,
            attributes: texts.chain(status).collect(),
            error: sample.status.is_none_or(|it| it >= 500).then(|| ended.cause.unwrap_or_default().into()),
        });
        let began = head.now.since(Default::default());
        spans.iter_mut().for_each(|span| (span.start, span.end) = (began + span.start, began + span.end));
        spans
    }
}

/// A caller can make up any number of others.
fn known(method: &Method) -> &'static str {
    let all = ["GET", "POST", "PUT", "DELETE", "HEAD", "PATCH", "OPTIONS", "TRACE", "QUERY"];
    all.into_iter().find(|known| *known == method.as_str()).unwrap_or("_OTHER")
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_traceparent_is_read_as_the_specification_says() {
        let (trace, parent) = ("4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7");
        let read = |text: &str| parse(text.replace('T', trace).replace('P', parent).as_bytes());
        let expected = Some((0x4bf92f3577b34da6a3ce929d0e0e4736, 0x00f067aa0ba902b7, 1));
        for good in ["00-T-P-01", "cc-T-P-01", "cc-T-P-01-what-the-future-holds"] {
            assert_eq!(read(good), expected, "{good}");
        }
        let (no_trace, no_parent) = (format!("00-{:032}-P-01", 0), format!("00-T-{:016}-01", 0));
        let bad =
            ["", "ff-T-P-01", "00-T-P-01-more", "00-T-P-1", "00-T-P-0A", "00-T0-P-01", "cc-T-P-01.x", "+0-T-P-01"];
        for bad in bad.into_iter().chain([&*no_trace, &*no_parent]) {
            assert_eq!(read(bad), None, "{bad}");
        }
    }
}
