//! Writes the head of a request, and reads that of its answer (RFC 9112).

use std::io;
use std::mem::MaybeUninit;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use hyper::ext::ReasonPhrase;

use super::body::Framing;
use crate::body::Upload;
use crate::edge::connection::WINDOW;
use crate::headers::{lists, members};
use crate::wire::invalid;

pub(super) const MAX_HEADERS: usize = 100;

/// The types of its parts rule out line breaks, and the length written is always the body's own.
pub(super) fn write(request: &Request<Upload>) -> Vec<u8> {
    let (body, target) =
        (request.body().at_hand().unwrap_or_default(), request.uri().path_and_query().map_or("/", |it| it.as_str()));
    let (mut bytes, mut has_length) = (Vec::with_capacity(1024), !body.is_empty());
    for part in [request.method().as_str(), " ", target, " HTTP/1.1\r\n"] {
        bytes.extend_from_slice(part.as_bytes());
    }
    for (name, value) in request.headers() {
        if name == CONTENT_LENGTH {
            has_length = true;
        } else if name != TRANSFER_ENCODING {
            [name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"]
                .into_iter()
                .for_each(|part| bytes.extend_from_slice(part));
        }
    }
    if has_length {
        [b"content-length: ", itoa::Buffer::new().format(body.len()).as_bytes(), b"\r\n"]
            .into_iter()
            .for_each(|part| bytes.extend_from_slice(part));
    }
    bytes.extend_from_slice(b"\r\n");

    bytes
}

/// Takes the final head from `unread` if it is all there, with how its body is framed and whether the connection
/// may be used again. `headers` is an empty map to fill.
pub(super) fn read(
    unread: &mut Bytes,
    headers: &mut HeaderMap,
    is_head: bool,
) -> io::Result<Option<(Response<()>, Framing, bool)>> {
    loop {
        let (mut fields, mut parsed) =
            ([const { MaybeUninit::uninit() }; MAX_HEADERS], httparse::Response::new(&mut []));
        let length = match httparse::ParserConfig::default()
            .parse_response_with_uninit_headers(&mut parsed, unread, &mut fields)
            .map_err(invalid)?
        {
            httparse::Status::Complete(length) => length,
            httparse::Status::Partial if unread.len() < WINDOW as usize => return Ok(None),
            httparse::Status::Partial => return Err(invalid("the head is too large")),
        };
        let status = StatusCode::from_u16(parsed.code.unwrap_or_default()).map_err(invalid)?;
        if status.is_informational() && status != StatusCode::SWITCHING_PROTOCOLS {
            *unread = unread.slice(length..);
            continue;
        }
        fill(headers, parsed.headers, unread)?;
        let is_old = parsed.version == Some(0);
        let mut reusable =
            !lists(headers, &CONNECTION, "close") && (!is_old || lists(headers, &CONNECTION, "keep-alive"));
        // RFC 9112, 6.3.
        let framing = if is_head || matches!(status.as_u16(), 101 | 204 | 304) {
            reusable &= status != StatusCode::SWITCHING_PROTOCOLS;
            Framing::Done
        } else if headers.contains_key(TRANSFER_ENCODING) {
            if is_old
                || !members(headers, &TRANSFER_ENCODING)
                    .last()
                    .is_some_and(|last| last.eq_ignore_ascii_case(b"chunked"))
            {
                return Err(invalid("its transfer coding is not `chunked`"));
            }
            reusable &= !headers.contains_key(CONTENT_LENGTH);
            Framing::ChunkSize
        } else {
            stated_length(headers)?.map_or(Framing::UntilClose, Framing::of_length)
        };
        let mut response = Response::new(());
        if let Some(reason) = parsed.reason.filter(|reason| Some(*reason) != status.canonical_reason()) {
            response.extensions_mut().insert(ReasonPhrase::try_from(reason.as_bytes()).map_err(invalid)?);
        }
        (*response.status_mut(), *response.headers_mut(), *unread) =
            (status, std::mem::take(headers), unread.slice(length..));
        return Ok(Some((response, framing, reusable)));
    }
}

/// The values share the memory of `source`.
pub(super) fn fill(headers: &mut HeaderMap, fields: &[httparse::Header<'_>], source: &Bytes) -> io::Result<()> {
    for field in fields {
        let name = HeaderName::from_bytes(field.name.as_bytes()).map_err(invalid)?;
        headers.append(name, HeaderValue::from_maybe_shared(source.slice_ref(field.value)).map_err(invalid)?);
    }
    Ok(())
}

/// A length may be repeated, but not contradicted. It is passed on as one plain number.
fn stated_length(headers: &mut HeaderMap) -> io::Result<Option<u64>> {
    let number =
        |digits: &[u8]| std::str::from_utf8(digits).ok().filter(|it| !it.starts_with('+'))?.parse::<u64>().ok();
    let (first, repeats) = {
        let mut stated = members(headers, &CONTENT_LENGTH).map(number);
        let first = stated.next().flatten();
        (first, stated.try_fold(0, |repeats, next| (next == first).then_some(repeats + 1)))
    };
    let is_plain =
        headers.get_all(CONTENT_LENGTH).iter().all(|it| !it.is_empty() && it.as_bytes().iter().all(u8::is_ascii_digit));
    match (first, repeats) {
        (None, _) if !headers.contains_key(CONTENT_LENGTH) => Ok(None),
        (Some(length), Some(0)) if is_plain => Ok(Some(length)),
        (Some(length), Some(_)) => Ok(headers.insert(CONTENT_LENGTH, length.into()).map(|_| length)),
        _ => Err(invalid("its `Content-Length` is not one number")),
    }
}
