//! A caller's socket, which notes its activity for the supervisor. No connection needs a timer of its own.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::Peer;
use crate::wire::{LocalIo, Wire, append, poll_arrived};

/// A caller's connection, from which bytes can be taken without a buffer that waits for them.
pub(super) trait Intake: LocalIo {
    /// False at the end of the stream.
    fn poll_append(&mut self, cx: &mut Context<'_>, unread: &mut Bytes) -> Poll<io::Result<bool>>;
}

impl Intake for Socket {
    fn poll_append(&mut self, cx: &mut Context<'_>, unread: &mut Bytes) -> Poll<io::Result<bool>> {
        poll_arrived(self, cx, |arrived| append(unread, arrived))
    }
}

pub(super) struct Socket {
    wire: Wire,
    peer: Rc<Peer>,
}

impl Socket {
    pub(super) fn new(stream: TcpStream, peer: &Rc<Peer>) -> Self {
        Self { wire: Wire::new(stream, &peer.worker.outbox), peer: peer.clone() }
    }

    fn note_reading(&self) {
        let peer = &self.peer;
        if peer.head_began.get().is_none() && !peer.is_http2.get() && peer.flights.borrow().is_empty() {
            peer.head_began.set(Some(peer.worker.now.get()));
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.wire).poll_read(cx, buffer))?;
        self.note_reading();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.wire).poll_write_vectored(cx, slices));
        self.peer.progressed.set(self.peer.worker.now.get());
        Poll::Ready(written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.wire).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.wire).poll_shutdown(cx)
    }
}
