//! Writes a reply (RFC 9112). Its framing is always that of the body that is sent, whatever its headers say.

use std::future::poll_fn;
use std::io::{self, Write};
use std::pin::Pin;
use std::task::Poll;
use std::time::SystemTime;

use bytes::{Buf, Bytes};
use http::Response;
use http::header::{CONNECTION, CONTENT_LENGTH, DATE, TRAILER, TRANSFER_ENCODING};
use hyper::body::Body;
use hyper::ext::ReasonPhrase;
use tokio::io::AsyncWriteExt;

use super::Caller;
use crate::body::Reply;
use crate::headers::lists;

/// Pieces that are ready are joined up to this size.
const JOINED: usize = 4 << 10;

pub(super) struct Head {
    bytes: Vec<u8>,
    /// Of the body that follows. Nothing for one in chunks.
    length: Option<u64>,
    pub is_last: bool,
}

fn line(bytes: &mut Vec<u8>, name: &str, value: &[u8]) {
    [name.as_bytes(), b": ", value, b"\r\n"].into_iter().for_each(|part| bytes.extend_from_slice(part));
}

impl Head {
    /// Its status is a final one, since no request on this path asks for an upgrade.
    pub(super) fn of(reply: &Response<Reply>, is_head: bool, is_last: bool) -> Self {
        let (status, headers, mut bytes) = (reply.status(), reply.headers(), Vec::with_capacity(2048));
        let own_reason = reply.extensions().get::<ReasonPhrase>().map(ReasonPhrase::as_bytes);
        let reason = own_reason.unwrap_or(status.canonical_reason().unwrap_or("<none>").as_bytes());
        [b"HTTP/1.1 ", status.as_str().as_bytes(), b" ", reason, b"\r\n"]
            .into_iter()
            .for_each(|part| bytes.extend_from_slice(part));
        let is_bodiless = matches!(status.as_u16(), 204 | 304);
        let (mut is_last, mut is_dated, mut stated) = (is_last, false, None);
        for (name, value) in headers {
            match *name {
                CONTENT_LENGTH => stated = stated.or(Some(value)),
                CONNECTION => is_last |= lists(headers, &CONNECTION, "close"),
                TRANSFER_ENCODING => {}
                TRAILER if is_bodiless || is_head => {}
                _ => line(&mut bytes, name.as_str(), value.as_bytes()),
            }
            is_dated |= name == DATE;
        }
        let length = if reply.body().is_end_stream() { Some(0) } else { reply.body().size_hint().exact() };
        match (stated.filter(|_| is_head), length) {
            // It describes what a GET would get.
            (Some(stated), _) => line(&mut bytes, "content-length", stated.as_bytes()),
            _ if is_bodiless => {}
            (_, None | Some(0)) if is_head => {}
            (_, Some(length)) => line(&mut bytes, "content-length", itoa::Buffer::new().format(length).as_bytes()),
            (_, None) => line(&mut bytes, "transfer-encoding", b"chunked"),
        }
        if is_last {
            line(&mut bytes, "connection", b"close");
        }
        if !is_dated {
            line(&mut bytes, "date", httpdate::fmt_http_date(SystemTime::now()).as_bytes());
        }
        bytes.extend_from_slice(b"\r\n");
        Self { bytes, length: if is_bodiless || is_head { Some(0) } else { length }, is_last }
    }

    /// After an error the connection must be closed, which is how the caller learns that the reply is not whole.
    /// Trailers are dropped, since a caller who takes them is served by hyper.
    pub(super) async fn send(self, mut body: Reply, caller: &mut Caller<'_>) -> io::Result<()> {
        let (Self { bytes: mut unsent, length: mut left, .. }, mut large) = (self, Bytes::new());
        while left != Some(0) {
            let ready = poll_fn(|cx| match Pin::new(&mut body).poll_frame(cx) {
                Poll::Pending if !unsent.is_empty() => Poll::Ready(Ok(None)),
                polled => caller.while_there(cx, polled).map_ok(Some),
            });
            let data = match ready.await? {
                None => {
                    write(caller, &mut unsent, &mut large).await?;
                    continue;
                }
                Some(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Some(None) if left.is_none() => {
                    unsent.extend_from_slice(b"0\r\n\r\n");
                    break;
                }
                Some(ended) => {
                    drop(body);
                    write(caller, &mut unsent, &mut large).await?;
                    return Err(ended
                        .and_then(Result::err)
                        .map_or(io::ErrorKind::UnexpectedEof.into(), io::Error::other));
                }
            };
            let is_chunk = left.is_none() && !data.is_empty();
            if let Some(left) = &mut left {
                *left = left
                    .checked_sub(data.len() as u64)
                    .ok_or_else(|| io::Error::other("a body is longer than it said"))?;
            } else if is_chunk {
                write!(unsent, "{:X}\r\n", data.len())?;
            }
            if unsent.len() + data.len() <= JOINED {
                unsent.extend_from_slice(&data);
            } else {
                large = data;
                if left != Some(0) {
                    write(caller, &mut unsent, &mut large).await?;
                }
            }
            if is_chunk {
                unsent.extend_from_slice(b"\r\n");
            }
        }
        // The call gives back its places, and is counted, before the caller can know that it is over.
        drop(body);
        write(caller, &mut unsent, &mut large).await
    }
}

async fn write(caller: &mut Caller<'_>, first: &mut Vec<u8>, second: &mut Bytes) -> io::Result<()> {
    (&mut caller.io).write_all_buf(&mut Buf::chain(&std::mem::take(first)[..], std::mem::take(second))).await?;
    caller.io.flush().await
}
