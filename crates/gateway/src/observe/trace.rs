//! W3C Trace Context, and the spans of a call that is sampled.

use std::cell::RefCell;
use std::time::Duration;

use drawgate_model::{HttpUrl, Timestamp};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode};

use super::otlp::{Attribute, Span, Tracing};
use crate::request_id::RequestIds;

static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
static TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
const SAMPLED: u8 = 1;
const RANDOM: u8 = 2;

pub(crate) struct Trace {
    pub id: u128,
    pub is_sampled: bool,
    pub(super) caller_span: Option<u64>,
    pub(super) server_span: u64,
    is_random: bool,
    /// The spans of the calls to backends. Their times count from the start of the call.
    client_spans: RefCell<Vec<Span>>,
}

/// Returns the trace's id, the parent's id and the flags (Trace Context, 3.2).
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
        // The draw does not depend on the trace's id, because a caller can choose that.
        let is_drawn = || ((ids.random() >> 11) as f64) < tracing.share * (1_u64 << 53) as f64;
        Box::new(Self {
            id: given.map_or_else(|| u128::from(ids.random()) << 64 | u128::from(ids.random()), |(id, ..)| id),
            is_sampled: given.filter(|_| tracing.follows_callers).map_or_else(is_drawn, |it| it.2 & SAMPLED != 0),
            caller_span: given.map(|(_, parent, _)| parent),
            server_span: ids.random(),
            is_random: given.is_some_and(|(.., flags)| flags & RANDOM != 0),
            client_spans: RefCell::default(),
        })
    }

    /// Makes a request to a backend the child of a new span. `elapsed` is the time since the call began.
    pub(crate) fn begin_client_span<B>(&self, elapsed: Duration, ids: &RequestIds, request: &mut Request<B>) {
        let id = ids.random();
        let flags = u8::from(self.is_sampled) | if self.is_random { RANDOM } else { 0 };
        if let Ok(value) = HeaderValue::try_from(format!("00-{:032x}-{id:016x}-{flags:02x}", self.id)) {
            request.headers_mut().insert(&TRACEPARENT, value);
        }
        // 3.3: a `tracestate` without a valid `traceparent` belongs to a trace that was not understood.
        if self.caller_span.is_none() {
            request.headers_mut().remove(&TRACESTATE);
        }
        if self.is_sampled {
            let method = known_method(request.method());
            self.client_spans.borrow_mut().push(Span {
                trace: self.id,
                id,
                parent: Some(self.server_span),
                is_server: false,
                name: method.into(),
                start: elapsed,
                end: elapsed,
                attributes: vec![("http.request.method", Attribute::Text(method.into()))],
                error: Some("no reply came".into()),
            });
        }
    }

    /// Ends the span that [`Trace::begin_client_span`] began, with the target that answered and its status.
    pub(crate) fn end_client_span(&self, elapsed: Duration, answer: Option<(&HttpUrl, StatusCode)>) {
        let mut spans = self.client_spans.borrow_mut();
        let Some(span) = spans.last_mut() else { return };
        span.end = elapsed;
        if let Some((url, status)) = answer {
            span.error = (status.as_u16() >= 400).then(String::new);
            span.attributes.extend([
                ("server.address", Attribute::Text(url.host.clone())),
                ("server.port", Attribute::Number(url.port.into())),
                ("http.response.status_code", Attribute::Number(status.as_u16().into())),
            ]);
        }
    }

    /// Returns all the call's spans, with their times counted from 1970.
    pub(super) fn finish(&self, server_span: Span, began: Timestamp) -> Vec<Span> {
        let mut spans = self.client_spans.take();
        spans.push(server_span);
        let began = began.since(Timestamp::default());
        for span in &mut spans {
            span.start += began;
            span.end += began;
        }
        spans
    }
}

/// A caller can make up any number of methods, so the others all get one name.
pub(super) fn known_method(method: &Method) -> &'static str {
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
