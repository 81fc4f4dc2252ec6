//! A worker's sockets, toward callers and backends alike.

mod outbox;

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use outbox::Line;
pub(crate) use outbox::Outbox;

pub(crate) const SCRATCH_SIZE: usize = 128 << 10;

thread_local! {
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; SCRATCH_SIZE].into());
}

pub(crate) trait LocalIo: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> LocalIo for T {}

/// The thread's one buffer, which stays in the processor's cache. So no connection holds a buffer while it waits.
pub(crate) fn with_scratch<T>(work: impl FnOnce(&mut [u8]) -> T) -> T {
    SCRATCH.with_borrow_mut(|scratch| work(scratch))
}

/// Reads all that has arrived. At the end of the stream, `take` gets nothing.
pub(crate) fn poll_arrived<T>(
    io: &mut (impl AsyncRead + Unpin + ?Sized),
    cx: &mut Context<'_>,
    take: impl FnOnce(&[u8]) -> T,
) -> Poll<io::Result<T>> {
    with_scratch(|scratch| {
        let mut buffer = ReadBuf::new(scratch);
        Pin::new(io).poll_read(cx, &mut buffer).map_ok(|()| take(buffer.filled()))
    })
}

/// The other end has broken its protocol.
pub(crate) fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// False at the end of the stream.
pub(crate) fn append(unread: &mut Bytes, arrived: &[u8]) -> bool {
    *unread = [&unread[..], arrived].concat().into();
    !arrived.is_empty()
}

/// A socket whose small writes go through its worker's [`Outbox`]. As with the kernel's own buffer, a flush does not
/// wait for them, a shutdown comes after them, and a later write reports their failure.
pub(crate) struct Wire {
    line: Rc<Line>,
    outbox: Rc<Outbox>,
}

impl Wire {
    pub(crate) fn new(stream: TcpStream, outbox: &Rc<Outbox>) -> Self {
        Self { line: Rc::new(Line::new(stream)), outbox: outbox.clone() }
    }

    /// Until all that was written is with the kernel.
    fn poll_sent(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.line.is_posted.get() {
            self.outbox.send();
        }
        self.line.poll_remainder(cx)
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.line.is_abandoned.set(true);
    }
}

impl AsyncRead for Wire {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.line.stream.borrow_mut()).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_sent(cx))?;
        let length = slices.iter().map(|slice| slice.len()).sum();
        if length > outbox::SMALL {
            return drawgate_outbound::poll_send(&mut self.line.stream.borrow_mut(), cx, slices);
        }
        self.outbox.post(&self.line, slices);
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.line.poll_remainder(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_sent(cx))?;
        Pin::new(&mut *self.line.stream.borrow_mut()).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use tokio::io::AsyncWriteExt;

    use super::*;

    fn pair(outbox: &Rc<Outbox>) -> (Wire, std::net::TcpStream) {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a port");
        let near = std::net::TcpStream::connect(listener.local_addr().expect("its address")).expect("a connection");
        socket2::SockRef::from(&near).set_send_buffer_size(4096).and(near.set_nonblocking(true)).expect("its options");
        (Wire::new(TcpStream::from_std(near).expect("a stream"), outbox), listener.accept().expect("its far end").0)
    }

    fn run(test: impl AsyncFnOnce(Rc<Outbox>)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build_local(Default::default());
        runtime.expect("a runtime").block_on(async { test(Outbox::start()).await });
    }

    #[test]
    fn writes_of_every_size_arrive_whole_and_in_order_on_their_own_sockets_though_the_buffers_fill() {
        run(async |outbox| {
            let sizes = [1, 700, outbox::SMALL, outbox::SMALL + 1, 3, 9000, 100_000, 5];
            let start = |number: u8| {
                let (mut wire, mut far) = pair(&outbox);
                let pieces: Vec<_> = (0..40)
                    .zip(sizes.iter().cycle().skip(number.into()))
                    .map(|(at, size)| vec![number * 40 + at; *size])
                    .collect();
                let expected = pieces.concat();
                let writer = tokio::task::spawn_local(async move {
                    for piece in pieces {
                        wire.write_all(&piece).await?;
                    }
                    wire.shutdown().await
                });
                let reader = std::thread::spawn(move || {
                    std::thread::sleep(std::time::Duration::from_millis(100));
                    let mut all = Vec::new();
                    far.read_to_end(&mut all).is_ok() && all == expected
                });
                (writer, reader)
            };
            let (writers, readers): (Vec<_>, Vec<_>) = (0..6).map(start).unzip();
            for writer in writers {
                writer.await.expect("no panic").expect("no failure");
            }
            assert!(readers.into_iter().all(|reader| reader.join().is_ok_and(|is_same| is_same)));
        });
    }

    #[test]
    fn what_was_written_is_sent_after_a_drop_and_a_failure_is_reported_later() {
        run(async |outbox| {
            let (mut wire, far) = pair(&outbox);
            wire.write_all(b"last words").await.expect("room");
            drop(wire);
            let heard = tokio::task::spawn_blocking(|| io::read_to_string(far)).await.expect("no panic");
            assert_eq!(heard.expect("a clean end"), "last words");

            let (mut wire, _) = pair(&outbox);
            let writing = async {
                while wire.write_all(b"anyone there?").await.is_ok() {
                    tokio::task::yield_now().await;
                }
            };
            assert!(tokio::time::timeout(std::time::Duration::from_secs(20), writing).await.is_ok());
        });
    }
}
