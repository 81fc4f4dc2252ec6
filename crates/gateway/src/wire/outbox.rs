//! Small writes wait here until the tasks that are ready have run, and then go out one after another.
//!
//! Between two sends the kernel's code stays in the processor's caches, as ours does between two calls, and a reader on
//! the same machine is woken once for many. A write never waits for anything that has yet to arrive.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use socket2::SockRef;
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;
use tokio::task::{JoinHandle, spawn_local};

/// For a larger write, the copy would cost more than it saves.
pub(super) const SMALL: usize = 17 << 10;
/// The longest that a reader who has stalled keeps a socket open once its writer has gone.
const LINGER: std::time::Duration = std::time::Duration::from_secs(2);
const MOST_WRITES: usize = 64;
const MOST_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(crate) struct Outbox {
    bytes: RefCell<Vec<u8>>,
    /// Each with the length of its bytes. No line is here twice.
    posted: RefCell<Vec<(Rc<Line>, usize)>>,
    sender: Cell<Option<Waker>>,
}

pub(super) struct Line {
    pub stream: RefCell<TcpStream>,
    pub is_posted: Cell<bool>,
    pub is_abandoned: Cell<bool>,
    remainder: RefCell<Remainder>,
}

/// What the kernel did not take of the last write that was posted.
enum Remainder {
    None,
    Sending(JoinHandle<io::Result<()>>),
    Failed(io::ErrorKind),
}

impl Outbox {
    /// With the task that sends. Being woken puts it behind every task that is ready.
    pub(crate) fn start() -> Rc<Self> {
        let outbox = Rc::<Self>::default();
        let own = outbox.clone();
        spawn_local(poll_fn(move |cx| {
            own.send();
            own.sender.set(Some(cx.waker().clone()));
            Poll::<()>::Pending
        }));
        outbox
    }

    pub(super) fn post(&self, line: &Rc<Line>, slices: &[IoSlice<'_>]) {
        let is_full = {
            let (mut bytes, mut posted) = (self.bytes.borrow_mut(), self.posted.borrow_mut());
            let start = bytes.len();
            slices.iter().for_each(|slice| bytes.extend_from_slice(slice));
            posted.push((line.clone(), bytes.len() - start));
            posted.len() >= MOST_WRITES || bytes.len() >= MOST_BYTES
        };
        line.is_posted.set(true);
        if is_full { self.send() } else { self.sender.take().into_iter().for_each(Waker::wake) }
    }

    pub(crate) fn send(&self) {
        let (mut bytes, mut start) = (self.bytes.borrow_mut(), 0);
        for (line, length) in self.posted.borrow_mut().drain(..) {
            line.send(&bytes[start..start + length]);
            start += length;
        }
        bytes.clear();
    }
}

impl Line {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self {
            stream: RefCell::new(stream),
            is_posted: Cell::new(false),
            is_abandoned: Cell::new(false),
            remainder: RefCell::new(Remainder::None),
        }
    }

    fn send(self: Rc<Self>, bytes: &[u8]) {
        self.is_posted.set(false);
        let left = match SockRef::from(&*self.stream.borrow()).send(bytes) {
            Ok(sent) if sent == bytes.len() => return,
            Ok(sent) => Ok(bytes[sent..].to_vec()),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(bytes.to_vec()),
            Err(error) => {
                // Whoever waits for an answer must learn that none will come.
                SockRef::from(&*self.stream.borrow()).shutdown(std::net::Shutdown::Both).ok();
                Err(error.kind())
            }
        };
        let sending = |left| Remainder::Sending(spawn_local(self.clone().finish(left)));
        self.remainder.replace(left.map_or_else(Remainder::Failed, sending));
    }

    /// In a task of its own, since the writer believes that it is done.
    async fn finish(self: Rc<Self>, bytes: Vec<u8>) -> io::Result<()> {
        let mut left = &bytes[..];
        while !left.is_empty() {
            let writing = poll_fn(|cx| Pin::new(&mut *self.stream.borrow_mut()).poll_write(cx, left));
            match tokio::time::timeout(LINGER, writing).await {
                Ok(sent) => left = &left[sent?..],
                Err(_) if self.is_abandoned.get() => break,
                Err(_) => {}
            }
        }
        Ok(())
    }

    pub(super) fn poll_remainder(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let remainder = &mut *self.remainder.borrow_mut();
        if let Remainder::Sending(task) = remainder {
            let outcome = ready!(Pin::new(task).poll(cx)).unwrap_or_else(|error| Err(error.into()));
            *remainder = outcome.map_or_else(|error| Remainder::Failed(error.kind()), |()| Remainder::None);
        }
        Poll::Ready(if let Remainder::Failed(kind) = remainder { Err((*kind).into()) } else { Ok(()) })
    }
}
