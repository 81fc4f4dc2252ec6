//! A TCP socket whose small writes are batched with those of the thread's other sockets.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::batch::{MAX_BATCHED_WRITE, SocketState, WriteBatcher};
use super::read::Transport;
use super::vectored::poll_send;

/// The batch acts like the kernel's own send buffer. A flush does not wait for it, a shutdown comes after it, and a later
/// write reports its failure.
pub(crate) struct Socket {
    state: Rc<SocketState>,
    batcher: Rc<WriteBatcher>,
}

impl Socket {
    pub(crate) fn new(stream: TcpStream, batcher: &Rc<WriteBatcher>) -> Self {
        Self { state: Rc::new(SocketState::new(stream)), batcher: batcher.clone() }
    }

    /// Waits until the kernel has all that was written.
    fn poll_sent(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.state.is_queued.get() {
            self.batcher.flush();
        }
        self.state.poll_remainder(cx)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.state.is_dropped.set(true);
    }
}

impl Transport for Socket {}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.state.stream.borrow_mut()).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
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
        if length > MAX_BATCHED_WRITE {
            return poll_send(&mut self.state.stream.borrow_mut(), cx, slices);
        }
        self.batcher.enqueue(&self.state, slices);
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.state.poll_remainder(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_sent(cx))?;
        Pin::new(&mut *self.state.stream.borrow_mut()).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use tokio::io::AsyncWriteExt;

    use super::*;

    fn pair(batcher: &Rc<WriteBatcher>) -> (Socket, std::net::TcpStream) {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a port");
        let near = std::net::TcpStream::connect(listener.local_addr().expect("its address")).expect("a connection");
        socket2::SockRef::from(&near).set_send_buffer_size(4096).and(near.set_nonblocking(true)).expect("its options");
        (Socket::new(TcpStream::from_std(near).expect("a stream"), batcher), listener.accept().expect("its far end").0)
    }

    fn run(test: impl AsyncFnOnce(Rc<WriteBatcher>)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build_local(Default::default());
        runtime.expect("a runtime").block_on(async { test(WriteBatcher::start()).await });
    }

    #[test]
    fn writes_of_every_size_arrive_whole_and_in_order_on_their_own_sockets_though_the_buffers_fill() {
        run(async |batcher| {
            let sizes = [1, 700, MAX_BATCHED_WRITE, MAX_BATCHED_WRITE + 1, 3, 9000, 100_000, 5];
            let start = |number: u8| {
                let (mut socket, mut far) = pair(&batcher);
                let pieces: Vec<_> = (0..40)
                    .zip(sizes.iter().cycle().skip(number.into()))
                    .map(|(at, size)| vec![number * 40 + at; *size])
                    .collect();
                let expected = pieces.concat();
                let writer = tokio::task::spawn_local(async move {
                    for piece in pieces {
                        socket.write_all(&piece).await?;
                    }
                    socket.shutdown().await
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
        run(async |batcher| {
            let (mut socket, far) = pair(&batcher);
            socket.write_all(b"last words").await.expect("room");
            drop(socket);
            let heard = tokio::task::spawn_blocking(|| io::read_to_string(far)).await.expect("no panic");
            assert_eq!(heard.expect("a clean end"), "last words");

            let (mut socket, _) = pair(&batcher);
            let writing = async {
                while socket.write_all(b"anyone there?").await.is_ok() {
                    tokio::task::yield_now().await;
                }
            };
            assert!(tokio::time::timeout(std::time::Duration::from_secs(20), writing).await.is_ok());
        });
    }
}
