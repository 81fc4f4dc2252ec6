//! Writes one message: its encoded head, and then its body as that comes.

use std::io::{self, IoSlice, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http::{HeaderMap, HeaderName};

use super::decode::Framing;
use crate::body::{Body, BoxError};
use crate::net::SharedStream;

/// Small pieces that are ready together are joined up to this size, and go out in one write.
const MAX_JOINED: usize = 4 << 10;

/// After either error the connection must be closed, which is how the peer learns that the message is not whole.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WriteError {
    #[error(transparent)]
    Body(BoxError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub(crate) struct Writer {
    /// The body is dropped before its last bytes are written. So whatever it holds is released before the peer can know
    /// that the message is over.
    body: Option<Body>,
    /// With a length, this counts down.
    framing: Framing,
    trailer_names: Vec<HeaderName>,
    output: Output,
    is_writing: bool,
    failure: Option<BoxError>,
}

/// The next write: copied bytes, a large piece that is not copied, and the line end of that piece's chunk.
#[derive(Default)]
struct Output {
    copied: Vec<u8>,
    copied_sent: usize,
    large: Bytes,
    chunk_end: &'static [u8],
}

impl Writer {
    /// Of the body's trailers, only those in `trailer_names` are sent.
    pub(crate) fn new(head: Vec<u8>, body: Body, framing: Framing, trailer_names: Vec<HeaderName>) -> Self {
        let body = (framing != Framing::Length(0)).then_some(body);
        let output = Output { copied: head, ..Output::default() };
        Self { body, framing, trailer_names, output, is_writing: false, failure: None }
    }

    /// Reads what the body has ready, and fails if the body does. A client calls this before its first write, so that a
    /// request which is known to be broken never reaches the server.
    pub(crate) fn check_start(&mut self, cx: &mut Context<'_>) -> Result<(), BoxError> {
        _ = self.gather(cx);
        self.is_writing = true;
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Writes until the message is whole. What came before a failure of the body is still written.
    pub(crate) fn poll_write(&mut self, cx: &mut Context<'_>, stream: &SharedStream) -> Poll<Result<(), WriteError>> {
        loop {
            if self.is_writing {
                if self.output.poll_write(cx, stream)?.is_pending() {
                    if let Some(body) = &mut self.body {
                        body.note_blocked();
                    }
                    return Poll::Pending;
                }
                self.is_writing = false;
            }
            if self.body.is_none() && self.output.is_empty() {
                return Poll::Ready(self.failure.take().map_or(Ok(()), |error| Err(WriteError::Body(error))));
            }
            if self.gather(cx).is_pending() && self.output.is_empty() {
                return Poll::Pending;
            }
            self.is_writing = true;
        }
    }

    /// Moves frames from the body to the output, until the output is large enough or the body has no more.
    fn gather(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while self.output.large.is_empty()
            && let Some(body) = &mut self.body
        {
            let added = match ready!(body.poll_frame(cx)) {
                Some(Ok(frame)) => match frame.into_data() {
                    Ok(data) => self.add_data(data),
                    Err(frame) => self.finish(frame.trailers_ref()),
                },
                Some(Err(error)) => Err(error),
                None => self.finish(None),
            };
            if let Err(error) = added {
                self.body = None;
                self.failure = Some(error);
            }
        }
        Poll::Ready(())
    }

    fn add_data(&mut self, data: Bytes) -> Result<(), BoxError> {
        let output = &mut self.output;
        let mut chunk_end: &[u8] = b"";
        match &mut self.framing {
            // An empty chunk would end the body.
            _ if data.is_empty() => return Ok(()),
            Framing::Length(left) => {
                *left = left.checked_sub(data.len() as u64).ok_or("the body is longer than its stated length")?;
            }
            Framing::Chunked => {
                write!(output.copied, "{:X}\r\n", data.len())?;
                chunk_end = b"\r\n";
            }
            Framing::UntilClose => {}
        }
        // Nothing can be joined to the last piece, so the buffer is not grown for it.
        let is_last = self.framing == Framing::Length(0);
        let room = if is_last { output.copied.capacity() } else { MAX_JOINED };
        if output.copied.len() + data.len() <= room {
            output.copied.extend_from_slice(&data);
            output.copied.extend_from_slice(chunk_end);
        } else {
            output.large = data;
            output.chunk_end = chunk_end;
        }
        if is_last {
            self.body = None;
        }
        Ok(())
    }

    fn finish(&mut self, trailers: Option<&HeaderMap>) -> Result<(), BoxError> {
        self.body = None;
        match self.framing {
            Framing::Length(_) => return Err("the body is shorter than its stated length".into()),
            Framing::UntilClose => {}
            Framing::Chunked => {
                let bytes = &mut self.output.copied;
                bytes.extend_from_slice(b"0\r\n");
                let announced = trailers.into_iter().flatten().filter(|(name, _)| self.trailer_names.contains(name));
                for (name, value) in announced {
                    bytes.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
                }
                bytes.extend_from_slice(b"\r\n");
            }
        }
        Ok(())
    }
}

impl Output {
    fn is_empty(&self) -> bool {
        self.copied_sent == self.copied.len() && self.large.is_empty() && self.chunk_end.is_empty()
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, stream: &SharedStream) -> Poll<io::Result<()>> {
        let io = &mut *stream.borrow_mut().io;
        while !self.is_empty() {
            let slices = [&self.copied[self.copied_sent..], &self.large, self.chunk_end].map(IoSlice::new);
            // A single slice takes a cheaper way through TLS and the kernel.
            let first = slices.iter().position(|slice| !slice.is_empty()).unwrap_or(0);
            let last = slices.iter().rposition(|slice| !slice.is_empty()).unwrap_or(0);
            match ready!(Pin::new(&mut *io).poll_write_vectored(cx, &slices[first..=last]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.advance(written),
            }
        }
        // A stream that waits for its next piece holds no buffer.
        *self = Self::default();
        Pin::new(io).poll_flush(cx)
    }

    fn advance(&mut self, written: usize) {
        let of_copied = written.min(self.copied.len() - self.copied_sent);
        let of_large = (written - of_copied).min(self.large.len());
        self.copied_sent += of_copied;
        self.large.advance(of_large);
        self.chunk_end = &self.chunk_end[written - of_copied - of_large..];
    }
}
