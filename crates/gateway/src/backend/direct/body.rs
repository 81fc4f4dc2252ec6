//! The body of an answer. Its connection goes back to the pool only after a clean end with nothing behind it.

use std::io;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http::HeaderMap;
use httparse::Status;
use hyper::body::{Frame, SizeHint};

use super::head::{MAX_HEADERS, fill};
use super::{Reader, Shelf};
use crate::wire::invalid;

/// For a chunk's size line, and for the trailers.
const MAX_FRAMING: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    Length(u64),
    UntilClose,
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    Done,
}

impl Framing {
    pub(super) fn of_length(length: u64) -> Self {
        if length == 0 { Self::Done } else { Self::Length(length) }
    }
}

pub(crate) struct DirectBody {
    reader: Option<Reader>,
    framing: Framing,
    /// Nothing if the connection may not be used again.
    shelf: Option<Shelf>,
}

impl DirectBody {
    pub(super) fn new(reader: Reader, framing: Framing, shelf: Option<Shelf>) -> Self {
        let mut body = Self { reader: Some(reader), framing, shelf };
        body.shelve_if_done();
        body
    }

    pub(crate) fn is_done(&self) -> bool {
        self.framing == Framing::Done
    }

    pub(crate) fn size_hint(&self) -> SizeHint {
        match self.framing {
            Framing::Length(left) => SizeHint::with_exact(left),
            Framing::Done => SizeHint::with_exact(0),
            _ => SizeHint::default(),
        }
    }

    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while let Some(reader) = &mut self.reader {
            let before = self.framing;
            if let Some(frame) = step(&mut self.framing, &mut reader.unread)? {
                self.shelve_if_done();
                return Poll::Ready(Some(Ok(frame)));
            }
            if self.framing != before {
                self.shelve_if_done();
            } else if reader.unread.len() > MAX_FRAMING {
                return Poll::Ready(Some(Err(invalid("a chunk's size or the trailers are too long"))));
            } else if !ready!(reader.poll_more(cx))? {
                if self.framing != Framing::UntilClose {
                    return Poll::Ready(Some(Err(io::ErrorKind::UnexpectedEof.into())));
                }
                (self.framing, self.reader) = (Framing::Done, None);
            }
        }
        Poll::Ready(None)
    }

    fn shelve_if_done(&mut self) {
        if let Some(Reader { mut connection, unread, .. }) = self.reader.take_if(|_| self.framing == Framing::Done)
            && let Some(shelf) = self.shelf.take().filter(|_| unread.is_empty())
        {
            connection.idle_rounds = 0;
            shelf.borrow_mut().push(connection);
        }
    }
}

/// Takes one thing from `unread`. With no frame and no change of framing, more must be read.
fn step(framing: &mut Framing, unread: &mut Bytes) -> io::Result<Option<Frame<Bytes>>> {
    let is_short = unread.len() < 2;
    let mut take = |most: u64| unread.split_to(unread.len().min(usize::try_from(most).unwrap_or(usize::MAX)));
    let data = match *framing {
        Framing::Done => return Ok(None),
        Framing::UntilClose => take(u64::MAX),
        Framing::Length(left) | Framing::Chunk(left) => {
            let data = take(left);
            *framing = match (*framing, left - data.len() as u64) {
                (Framing::Length(_), left) => Framing::of_length(left),
                (_, 0) => Framing::ChunkEnd,
                (_, left) => Framing::Chunk(left),
            };
            data
        }
        Framing::ChunkSize => {
            let size =
                httparse::parse_chunk_size(unread).ok().filter(|_| unread.first().is_none_or(u8::is_ascii_hexdigit));
            if let Status::Complete((length, size)) = size.ok_or_else(|| invalid("a chunk's size is not valid"))? {
                unread.advance(length);
                *framing = if size == 0 { Framing::Trailers } else { Framing::Chunk(size) };
            }
            return Ok(None);
        }
        Framing::ChunkEnd if is_short => return Ok(None),
        Framing::ChunkEnd if take(2) == "\r\n" => {
            *framing = Framing::ChunkSize;
            return Ok(None);
        }
        Framing::ChunkEnd => return Err(invalid("a chunk is longer than its size")),
        Framing::Trailers => {
            let (mut fields, mut trailers) = ([httparse::EMPTY_HEADER; MAX_HEADERS], HeaderMap::new());
            let Status::Complete((length, fields)) = httparse::parse_headers(unread, &mut fields).map_err(invalid)?
            else {
                return Ok(None);
            };
            fill(&mut trailers, fields, unread)?;
            unread.advance(length);
            *framing = Framing::Done;
            return Ok((!trailers.is_empty()).then(|| Frame::trailers(trailers)));
        }
    };
    Ok((!data.is_empty()).then(|| Frame::data(data)))
}
