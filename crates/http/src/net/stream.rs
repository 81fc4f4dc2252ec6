//! An HTTP/1 connection's transport, with the bytes that have been read from it and not used yet.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::read::{Transport, move_into};

pub(crate) struct Stream {
    pub io: Box<dyn Transport>,
    pub unread: Bytes,
}

/// One message's body may be read while another is written, so both hold the stream. Each borrows it for one poll.
pub(crate) type SharedStream = Rc<RefCell<Stream>>;

impl Stream {
    pub(crate) fn shared(io: Box<dyn Transport>) -> SharedStream {
        Rc::new(RefCell::new(Self { io, unread: Bytes::new() }))
    }

    /// Appends what has arrived to `unread`. Returns false at the end of the stream.
    pub(crate) fn poll_more(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        self.io.poll_append(cx, &mut self.unread)
    }

    pub(crate) fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.io).poll_shutdown(cx)
    }
}

/// A connection that has switched to another protocol, such as WebSocket.
pub struct Upgraded(pub(crate) SharedStream);

impl AsyncRead for Upgraded {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let stream = &mut *self.0.borrow_mut();
        if stream.unread.is_empty() {
            return Pin::new(&mut *stream.io).poll_read(cx, buffer);
        }
        move_into(&mut stream.unread, buffer);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Upgraded {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.borrow_mut().io).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.borrow_mut().io).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.borrow_mut().poll_shutdown(cx)
    }
}
