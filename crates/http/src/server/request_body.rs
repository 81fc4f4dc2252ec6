//! The body of an HTTP/1 request that is still arriving.
//!
//! The service reads it, from any task of the thread. The connection keeps a handle, to learn when the next head may begin.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker, ready};

use crate::body::{Body, NextFrame, Source};
use crate::http1::{Decoder, Framing};
use crate::net::{SharedStream, Stream};

const CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";
/// To keep a connection, at most this much of a body that the service did not want is read and thrown away.
const MAX_DISCARDED: u64 = 256 << 10;

/// The connection's handle on a request's body.
pub(super) struct RequestBody(Rc<RefCell<State>>);

/// The service's end of the body.
struct Reader(Rc<RefCell<State>>);

struct State {
    /// The body must not keep the socket open once the connection has been closed.
    stream: Weak<RefCell<Stream>>,
    decoder: Decoder,
    /// What is left to write of `100 Continue`. It is sent at the first read, so a refused caller never sends its body.
    unsent_continue: &'static [u8],
    must_flush: bool,
    is_dropped: bool,
    has_failed: bool,
    connection_task: Option<Waker>,
    reader_task: Option<Waker>,
}

impl RequestBody {
    /// Returns the connection's handle, and the body for the service.
    pub(super) fn new(stream: &SharedStream, framing: Framing, expects_continue: bool) -> (Self, Body) {
        let state = Rc::new(RefCell::new(State {
            stream: Rc::downgrade(stream),
            decoder: Decoder::new(framing),
            unsent_continue: if expects_continue { CONTINUE } else { b"" },
            must_flush: false,
            is_dropped: false,
            has_failed: false,
            connection_task: None,
            reader_task: None,
        }));
        (Self(state.clone()), Body::Stream(Box::new(Reader(state))))
    }

    pub(super) fn is_finished(&self) -> bool {
        self.0.borrow().decoder.is_done()
    }

    /// Waits until the service has read all of the body or has dropped it. Until then only the service may read the socket.
    pub(super) fn poll_released(&self, cx: &Context<'_>) -> Poll<()> {
        let state = &mut *self.0.borrow_mut();
        if state.decoder.is_done() || state.is_dropped {
            return Poll::Ready(());
        }
        state.connection_task = Some(cx.waker().clone());
        Poll::Pending
    }

    /// Returns whether the end of this body can be reached, so that another request can follow it.
    pub(super) fn allows_keep_alive(&self) -> bool {
        let state = &mut *self.0.borrow_mut();
        if state.is_dropped && !state.has_failed {
            state.discard_arrived();
        }
        // A caller that was never told to continue may send its body or not, and nothing shows which.
        let is_in_doubt = state.has_failed || !state.unsent_continue.is_empty();
        let is_short = state.decoder.remaining().is_some_and(|left| left <= MAX_DISCARDED);
        state.decoder.is_done() || (!is_in_doubt && (is_short || !state.is_dropped))
    }

    /// Ends the offer of `100 Continue`, because the response begins. Returns the rest of it, if a part has been sent.
    pub(super) fn cancel_continue(&self) -> &'static [u8] {
        let state = &mut *self.0.borrow_mut();
        let unsent = std::mem::take(&mut state.unsent_continue);
        // The response's writer flushes from now on, and a socket can wake only one writer.
        state.must_flush = false;
        if unsent == CONTINUE { b"" } else { unsent }
    }

    /// Reads the rest of a body that the service has dropped. Returns whether it reached the end within the bound.
    pub(super) async fn discard(&self) -> bool {
        let mut discarded = 0;
        while discarded <= MAX_DISCARDED && !self.0.borrow().has_failed {
            match poll_fn(|cx| self.0.borrow_mut().poll_frame(cx)).await {
                Some(Ok(frame)) => discarded += frame.data_ref().map_or(0, |data| data.len() as u64),
                Some(Err(_)) | None => break,
            }
        }
        self.is_finished()
    }
}

impl Drop for RequestBody {
    /// A reader in another task must learn that the rest of the body will never come.
    fn drop(&mut self) {
        let state = &mut *self.0.borrow_mut();
        if let Some(task) = state.reader_task.take().filter(|_| !state.decoder.is_done()) {
            task.wake();
        }
    }
}

impl State {
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        if self.decoder.is_done() {
            return Poll::Ready(None);
        }
        let Some(stream) = self.stream.upgrade().filter(|_| !self.has_failed) else {
            return Poll::Ready(Some(Err("the body has broken off".into())));
        };
        let next = ready!(self.decoder.poll_frame(cx, &mut stream.borrow_mut()));
        self.has_failed = matches!(next, Some(Err(_)));
        Poll::Ready(next)
    }

    fn discard_arrived(&mut self) {
        let Some(stream) = self.stream.upgrade() else { return };
        let unread = &mut stream.borrow_mut().unread;
        loop {
            match self.decoder.decode(unread) {
                Ok(Some(_)) => {}
                Ok(None) => return,
                Err(_) => return self.has_failed = true,
            }
        }
    }

    /// Writes as much of `100 Continue` as the socket takes. If the socket has failed, the read that follows says so.
    fn send_continue(&mut self, cx: &mut Context<'_>) {
        let Some(stream) = self.stream.upgrade() else { return };
        let io = &mut *stream.borrow_mut().io;
        while !self.unsent_continue.is_empty() {
            let Poll::Ready(Ok(written @ 1..)) = Pin::new(&mut *io).poll_write(cx, self.unsent_continue) else {
                return;
            };
            self.unsent_continue = &self.unsent_continue[written..];
            self.must_flush = true;
        }
        if self.must_flush {
            self.must_flush = Pin::new(io).poll_flush(cx).is_pending();
        }
    }
}

impl Source for Reader {
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        let state = &mut *self.0.borrow_mut();
        state.send_continue(cx);
        let Poll::Ready(next) = state.poll_frame(cx) else {
            state.reader_task = Some(cx.waker().clone());
            return Poll::Pending;
        };
        if state.decoder.is_done()
            && let Some(task) = state.connection_task.take()
            && !task.will_wake(cx.waker())
        {
            task.wake();
        }
        Poll::Ready(next)
    }

    fn remaining(&self) -> Option<u64> {
        self.0.borrow().decoder.remaining()
    }

    fn is_end(&self) -> bool {
        self.0.borrow().decoder.is_done()
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let state = &mut *self.0.borrow_mut();
        state.is_dropped = true;
        if let Some(task) = state.connection_task.take() {
            task.wake();
        }
    }
}
