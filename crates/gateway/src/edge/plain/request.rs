//! Takes a request whose framing can be read in only one way.

use std::mem::MaybeUninit;

use bytes::{Buf, Bytes};
use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, TE, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};

use crate::body::Upload;
use crate::edge::connection::MAX_HEADERS;

const MAX_BODY: usize = 32 << 10;
/// Those that the gateway adds.
const SPARE_HEADERS: usize = 5;

pub(super) enum Taken {
    Whole {
        request: Box<Request<Upload>>,
        is_last: bool,
    },
    Partial,
    /// It may be good or bad.
    Other,
}

/// `unread` loses nothing unless the request is whole.
pub(super) fn take(unread: &mut Bytes, max_head: usize) -> Taken {
    let Some((taken, length)) = read(unread, max_head) else { return Taken::Other };
    if length < unread.len() {
        unread.advance(length)
    } else {
        *unread = Bytes::new()
    }
    taken
}

fn read(bytes: &Bytes, max_head: usize) -> Option<(Taken, usize)> {
    let (mut fields, mut parsed) = ([const { MaybeUninit::uninit() }; MAX_HEADERS], httparse::Request::new(&mut []));
    let httparse::Status::Complete(start) = parsed.parse_with_uninit_headers(bytes, &mut fields).ok()? else {
        return (bytes.len() < max_head).then_some((Taken::Partial, 0));
    };
    let (method, target) = (Method::from_bytes(parsed.method?.as_bytes()).ok()?, parsed.path?);
    if start > max_head || parsed.version != Some(1) || method == Method::CONNECT || !target.starts_with('/') {
        return None;
    }
    let (mut headers, mut length, mut is_last) =
        (HeaderMap::with_capacity(parsed.headers.len() + SPARE_HEADERS), None, false);
    for httparse::Header { name, value } in parsed.headers.iter() {
        let name = HeaderName::from_bytes(name.as_bytes()).ok()?;
        match name {
            CONTENT_LENGTH if length.is_none() => length = Some(small_number(value)?),
            CONNECTION if value.eq_ignore_ascii_case(b"keep-alive") => continue,
            CONNECTION if value.eq_ignore_ascii_case(b"close") => is_last = true,
            CONTENT_LENGTH | CONNECTION | TRANSFER_ENCODING | TE | EXPECT | UPGRADE => return None,
            _ => {}
        }
        headers.append(name, HeaderValue::from_maybe_shared(bytes.slice_ref(value)).ok()?);
    }
    let end = start + length.unwrap_or(0);
    if end > bytes.len() {
        return Some((Taken::Partial, 0));
    }
    let mut request = Box::new(Request::new(Upload::Whole(bytes.slice(start..end))));
    *request.uri_mut() = Uri::from_maybe_shared(bytes.slice_ref(target.as_bytes())).ok()?;
    (*request.method_mut(), *request.headers_mut()) = (method, headers);
    Some((Taken::Whole { request, is_last }, end))
}

fn small_number(digits: &[u8]) -> Option<usize> {
    let add = |sum: usize, digit: &u8| {
        Some(sum * 10 + char::from(*digit).to_digit(10)? as usize).filter(|sum| *sum <= MAX_BODY)
    };
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}
