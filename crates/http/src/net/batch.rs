//! Write batching: small writes wait until the tasks that are ready have run, and then go out one after another.
//!
//! Between two sends the kernel's code stays in the processor's caches, as ours does between two calls. A reader on the
//! same machine is also woken once for many writes. A write never waits for anything that has yet to arrive.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;
use tokio::task::{JoinHandle, spawn_local};

/// For a larger write, the copy into the batch would cost more than batching saves.
pub(super) const MAX_BATCHED_WRITE: usize = 17 << 10;
/// A peer that has stopped reading keeps a dropped socket open for at most this long.
const LINGER: Duration = Duration::from_secs(2);
const MAX_BATCH_WRITES: usize = 64;
const MAX_BATCH_BYTES: usize = 128 << 10;

/// Gathers the small writes of one thread's sockets, and sends them together.
#[derive(Default)]
pub struct WriteBatcher {
    bytes: RefCell<Vec<u8>>,
    /// Each socket that has a write waiting, with the length of that write. No socket is here twice.
    queue: RefCell<Vec<(Rc<SocketState>, usize)>>,
    flush_task: Cell<Option<Waker>>,
}

/// The part of a socket that the batch shares, so that a write outlives its writer.
pub(super) struct SocketState {
    pub stream: RefCell<TcpStream>,
    pub is_queued: Cell<bool>,
    pub is_dropped: Cell<bool>,
    remainder: RefCell<Remainder>,
}

/// What the kernel did not take of a socket's last batched write.
enum Remainder {
    None,
    Sending(JoinHandle<io::Result<()>>),
    Failed(io::ErrorKind),
}

impl WriteBatcher {
    /// Starts the task that sends the batches. Waking that task puts it behind every task that is ready.
    pub fn start() -> Rc<Self> {
        let batcher = Rc::<Self>::default();
        let own = batcher.clone();
        spawn_local(poll_fn(move |cx| {
            own.flush();
            own.flush_task.set(Some(cx.waker().clone()));
            Poll::<()>::Pending
        }));
        batcher
    }

    pub(super) fn enqueue(&self, socket: &Rc<SocketState>, slices: &[IoSlice<'_>]) {
        let is_full = {
            let mut bytes = self.bytes.borrow_mut();
            let mut queue = self.queue.borrow_mut();
            let start = bytes.len();
            for slice in slices {
                bytes.extend_from_slice(slice);
            }
            queue.push((socket.clone(), bytes.len() - start));
            queue.len() >= MAX_BATCH_WRITES || bytes.len() >= MAX_BATCH_BYTES
        };
        socket.is_queued.set(true);
        if is_full {
            self.flush();
        } else if let Some(task) = self.flush_task.take() {
            task.wake();
        }
    }

    /// Sends every write that is waiting.
    pub fn flush(&self) {
        let mut bytes = self.bytes.borrow_mut();
        let mut start = 0;
        for (socket, length) in self.queue.borrow_mut().drain(..) {
            socket.send(&bytes[start..start + length]);
            start += length;
        }
        bytes.clear();
    }
}

impl SocketState {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self {
            stream: RefCell::new(stream),
            is_queued: Cell::new(false),
            is_dropped: Cell::new(false),
            remainder: RefCell::new(Remainder::None),
        }
    }

    fn send(self: Rc<Self>, bytes: &[u8]) {
        self.is_queued.set(false);
        let sent = match SockRef::from(&*self.stream.borrow()).send(bytes) {
            Ok(sent) if sent == bytes.len() => return,
            Ok(sent) => sent,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            Err(error) => {
                // Whoever waits for an answer on this socket must learn that none will come.
                SockRef::from(&*self.stream.borrow()).shutdown(std::net::Shutdown::Both).ok();
                self.remainder.replace(Remainder::Failed(error.kind()));
                return;
            }
        };
        // The rest needs a task of its own, because the writer believes that it is done.
        let task = spawn_local(self.clone().send_remainder(bytes[sent..].to_vec()));
        self.remainder.replace(Remainder::Sending(task));
    }

    async fn send_remainder(self: Rc<Self>, bytes: Vec<u8>) -> io::Result<()> {
        let mut left = &bytes[..];
        while !left.is_empty() {
            let writing = poll_fn(|cx| Pin::new(&mut *self.stream.borrow_mut()).poll_write(cx, left));
            match tokio::time::timeout(LINGER, writing).await {
                Ok(sent) => left = &left[sent?..],
                Err(_) if self.is_dropped.get() => break,
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Waits until the kernel has the last write that left the batch, and reports if that write failed.
    pub(super) fn poll_remainder(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let remainder = &mut *self.remainder.borrow_mut();
        if let Remainder::Sending(task) = remainder {
            *remainder = match ready!(Pin::new(task).poll(cx)).unwrap_or_else(|error| Err(error.into())) {
                Ok(()) => Remainder::None,
                Err(error) => Remainder::Failed(error.kind()),
            };
        }
        match remainder {
            Remainder::Failed(kind) => Poll::Ready(Err((*kind).into())),
            _ => Poll::Ready(Ok(())),
        }
    }
}
