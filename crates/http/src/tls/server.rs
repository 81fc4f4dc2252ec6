//! A caller's TLS stream, on rustls's unbuffered interface.
//!
//! Records are decrypted where the kernel put them, in the worker's one buffer. The buffered interface takes them 4 KiB
//! at a time into a buffer for each connection, which it grows and shrinks again for every larger request.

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

use super::records::{MAX_CIPHERTEXT, MAX_PARTIAL, Records};
use crate::net::{SCRATCH_SIZE, Transport, append, invalid_data, move_into, poll_arrived, with_scratch};

/// Tokio gives a task 128 units of work for one turn. Decrypting this many bytes uses one.
const BYTES_PER_UNIT: usize = 4 << 10;

const _: () = assert!(MAX_PARTIAL < SCRATCH_SIZE && MAX_CIPHERTEXT <= SCRATCH_SIZE);

/// The server's end of a TLS connection.
pub struct TlsStream<S> {
    socket: S,
    records: Records,
    /// What has been decrypted and not read yet.
    plaintext: Bytes,
    is_closed: bool,
}

impl<S: Transport> TlsStream<S> {
    /// Runs the handshake. `choose` picks the configuration from the client's hello.
    pub async fn accept(mut socket: S, choose: impl FnOnce(ClientHello<'_>) -> Arc<ServerConfig>) -> io::Result<Self> {
        let (config, mut first) = read_client_hello(&mut socket, choose).await?;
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

    /// Returns what the handshake has agreed on.
    pub fn session(&self) -> &CommonState {
        self.records.session()
    }

    /// What `buffer` has no room for becomes `plaintext`, which must be empty.
    fn decrypt(&mut self, incoming: &mut [u8], buffer: &mut ReadBuf<'_>) -> io::Result<()> {
        let mut rest = Vec::new();
        self.records.decrypt(incoming, |piece, to_come| {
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
            let held = self.records.partial.len();
            let mut room = ReadBuf::new(&mut scratch[held..]);
            ready!(Pin::new(&mut self.socket).poll_read(cx, &mut room))?;
            let end = held + room.filled().len();
            // RFC 8446, 6.1: without `close_notify`, anyone could have cut the stream short.
            if end == held {
                return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
            }
            // Small records are costly, so a large read must use up more of the task's turn than a small one.
            for _ in 0..end / BYTES_PER_UNIT {
                _ = tokio::task::coop::poll_proceed(cx).map(|unit| unit.made_progress());
            }
            scratch[..held].copy_from_slice(&self.records.partial);
            let outcome = self.decrypt(&mut scratch[..end], buffer);
            if outcome.is_err() {
                // The alert goes out if the socket has room.
                drop(self.poll_unsent(cx));
            }
            Poll::Ready(outcome)
        })
    }

    /// Reads until there is something in `buffer` or `plaintext`, or the caller has ended its stream.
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

/// Reads until the hello can choose a configuration. Returns all that it read, because the session must see it too.
async fn read_client_hello(
    socket: &mut impl Transport,
    choose: impl FnOnce(ClientHello<'_>) -> Arc<ServerConfig>,
) -> io::Result<(Arc<ServerConfig>, Vec<u8>)> {
    let mut acceptor = Acceptor::default();
    let mut all = Vec::new();
    let mut seen = 0;
    while seen <= MAX_PARTIAL {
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
                return Err(invalid_data(error));
            }
        }
    }
    Err(invalid_data("the TLS hello is too large"))
}

impl<S: Transport> Transport for TlsStream<S> {
    fn poll_append(&mut self, cx: &mut Context<'_>, unread: &mut Bytes) -> Poll<io::Result<bool>> {
        ready!(self.poll_plaintext(cx, &mut ReadBuf::new(&mut [])))?;
        let arrived = std::mem::take(&mut self.plaintext);
        if !unread.is_empty() {
            append(unread, &arrived);
            return Poll::Ready(Ok(!arrived.is_empty()));
        }
        *unread = arrived;
        Poll::Ready(Ok(!unread.is_empty()))
    }
}

impl<S: Transport> AsyncRead for TlsStream<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if !self.plaintext.is_empty() {
            // This uses the task's turn as a read from the socket would, so that a flood cannot keep the thread.
            ready!(tokio::task::coop::poll_proceed(cx)).made_progress();
            move_into(&mut self.plaintext, buffer);
            return Poll::Ready(Ok(()));
        }
        self.poll_plaintext(cx, buffer)
    }
}

impl<S: Transport> AsyncWrite for TlsStream<S> {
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
            let (taken, filled) = self.records.encrypt(slices, scratch)?;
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
