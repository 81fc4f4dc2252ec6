//! A caller's TLS stream, on rustls's unbuffered interface.
//!
//! Records are decrypted where the kernel put them, in the worker's one buffer. The buffered interface takes them 4 KiB
//! at a time into a buffer for each connection, which it grows and shrinks again for every larger request.

mod records;
#[cfg(test)]
mod tests;

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use rustls::server::{Acceptor, ClientHello};
use rustls::{CommonState, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use records::{MOST_HELD, MOST_SEALED, Records};

use super::rewound::pour;
use super::socket::Intake;
use crate::wire::{LocalIo, SCRATCH_SIZE, append, invalid, poll_arrived, with_scratch};

/// Of the 128 that Tokio gives a task for one turn.
const BYTES_PER_UNIT: usize = 4 << 10;

const _: () = assert!(MOST_HELD < SCRATCH_SIZE && MOST_SEALED <= SCRATCH_SIZE);

pub(super) struct Secure<S> {
    socket: S,
    records: Records,
    /// Decrypted, and not taken yet.
    plaintext: Bytes,
    is_closed: bool,
}

impl<S: LocalIo> Secure<S> {
    pub(super) async fn accept(
        mut socket: S,
        choose: impl FnOnce(ClientHello<'_>) -> Arc<ServerConfig>,
    ) -> io::Result<Self> {
        let (config, mut first) = greeting(&mut socket, choose).await?;
        let mut stream = Self { socket, records: Records::new(config)?, plaintext: Bytes::new(), is_closed: false };
        let mut step = stream.decrypt(&mut first, &mut ReadBuf::new(&mut []));
        drop(first);
        loop {
            // After a failure, what goes out is the alert.
            step.and(stream.flush().await)?;
            if !stream.session().is_handshaking() {
                return Ok(stream);
            } else if stream.records.is_ended {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            step = poll_fn(|cx| stream.poll_records(cx, &mut ReadBuf::new(&mut []))).await;
        }
    }

    pub(super) fn session(&self) -> &CommonState {
        self.records.session()
    }

    /// What `buffer` has no room for becomes `plaintext`, which must be empty.
    fn decrypt(&mut self, incoming: &mut [u8], buffer: &mut ReadBuf<'_>) -> io::Result<()> {
        let mut rest = Vec::new();
        self.records.open(incoming, |piece, to_come| {
            let (now, later) = piece.split_at(piece.len().min(buffer.remaining()));
            buffer.put_slice(now);
            if rest.is_empty() && !later.is_empty() {
                rest.reserve_exact(later.len() + to_come);
            }
            rest.extend_from_slice(later);
        })?;
        self.plaintext = rest.into();
        Ok(())
    }

    /// Reads once, which need not complete a record.
    fn poll_records(&mut self, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.records.check()?;
        with_scratch(|scratch| {
            let held = self.records.held.len();
            let mut room = ReadBuf::new(&mut scratch[held..]);
            ready!(Pin::new(&mut self.socket).poll_read(cx, &mut room))?;
            let end = held + room.filled().len();
            // RFC 8446, 6.1: without `close_notify`, anyone could have cut the stream short.
            if end == held {
                return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
            }
            // Small records can be dear, so a large read must use up more of the task's turn than a small one.
            for _ in 0..end / BYTES_PER_UNIT {
                _ = tokio::task::coop::poll_proceed(cx).map(|unit| unit.made_progress());
            }
            scratch[..held].copy_from_slice(&self.records.held);
            let outcome = self.decrypt(&mut scratch[..end], buffer);
            if outcome.is_err() {
                // The alert, if the socket has room.
                drop(self.poll_unsent(cx));
            }
            Poll::Ready(outcome)
        })
    }

    /// Until there is something in `buffer` or `plaintext`, or the caller has ended its stream.
    fn poll_plaintext(&mut self, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        while self.plaintext.is_empty() && buffer.filled().len() == before && !self.records.is_ended {
            ready!(self.poll_records(cx, buffer)).inspect_err(|_| buffer.set_filled(before))?;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_unsent(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let unsent = &mut self.records.unsent;
        while !unsent.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(cx, unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                sent if sent == unsent.len() => *unsent = Vec::new(),
                sent => drop(unsent.drain(..sent)),
            }
        }
        Poll::Ready(Ok(()))
    }
}

/// Reads until the hello can choose a configuration. Gives all that was read, since the session starts from the start.
async fn greeting(
    socket: &mut impl LocalIo,
    choose: impl FnOnce(ClientHello<'_>) -> Arc<ServerConfig>,
) -> io::Result<(Arc<ServerConfig>, Vec<u8>)> {
    let (mut acceptor, mut all, mut seen) = (Acceptor::default(), Vec::new(), 0);
    while seen <= MOST_HELD {
        if seen == all.len() {
            poll_fn(|cx| poll_arrived(socket, cx, |arrived| all.extend_from_slice(arrived))).await?;
        }
        match acceptor.read_tls(&mut &all[seen..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            length => seen += length,
        }
        match acceptor.accept() {
            Ok(None) => {}
            Ok(Some(accepted)) => return Ok((choose(accepted.client_hello()), all)),
            Err((error, mut alert)) => {
                all.clear();
                alert.write_all(&mut all)?;
                socket.write_all(&all).await.ok();
                return Err(invalid(error));
            }
        }
    }
    Err(invalid("the TLS hello is too large"))
}

impl<S: LocalIo> Intake for Secure<S> {
    fn poll_append(&mut self, cx: &mut Context<'_>, unread: &mut Bytes) -> Poll<io::Result<bool>> {
        ready!(self.poll_plaintext(cx, &mut ReadBuf::new(&mut [])))?;
        let arrived = std::mem::take(&mut self.plaintext);
        if !unread.is_empty() {
            return Poll::Ready(Ok(append(unread, &arrived)));
        }
        *unread = arrived;
        Poll::Ready(Ok(!unread.is_empty()))
    }
}

impl<S: LocalIo> AsyncRead for Secure<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if !self.plaintext.is_empty() {
            // As the read that it stands for would, so that a flood cannot keep the worker.
            ready!(tokio::task::coop::poll_proceed(cx)).made_progress();
            pour(&mut self.plaintext, buffer);
            return Poll::Ready(Ok(()));
        }
        self.poll_plaintext(cx, buffer)
    }
}

impl<S: LocalIo> AsyncWrite for Secure<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.is_closed {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        ready!(self.poll_unsent(cx))?;
        with_scratch(|scratch| {
            let (taken, filled) = self.records.seal(slices, scratch)?;
            // The rest waits. If the socket has failed, it will say so again then.
            let sent = match Pin::new(&mut self.socket).poll_write(cx, &scratch[..filled]) {
                Poll::Ready(Ok(sent)) => sent,
                _ => 0,
            };
            self.records.unsent.extend_from_slice(&scratch[sent..filled]);
            Poll::Ready(Ok(taken))
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_unsent(cx))?;
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !std::mem::replace(&mut self.is_closed, true) {
            with_scratch(|scratch| self.records.close(scratch));
        }
        ready!(self.poll_unsent(cx))?;
        match ready!(Pin::new(&mut self.socket).poll_shutdown(cx)) {
            Err(error) if error.kind() != io::ErrorKind::NotConnected => Poll::Ready(Err(error)),
            _ => Poll::Ready(Ok(())),
        }
    }
}
