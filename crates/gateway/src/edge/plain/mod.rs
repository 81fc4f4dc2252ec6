//! HTTP/1.1 with no buffers, channels or dispatcher, for as long as a connection's requests are plain and small.
//!
//! It refuses nothing itself. At the first request that is anything else, hyper gets the connection and every byte
//! that has not been answered.

mod reply;
mod request;

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use tokio::io::AsyncWriteExt;

use request::Taken;

use super::socket::Intake;
use super::{Order, Peer};
use crate::pipeline;

/// For the rest of a request that has begun. One that is slower is checked while its body comes.
const PATIENCE: Duration = Duration::from_millis(20);
/// Each piece has the request copied and parsed again.
const MOST_PIECES: usize = 8;

struct Caller<'c> {
    io: &'c mut dyn Intake,
    unread: Bytes,
}

impl Caller<'_> {
    /// Passes on what is ready. Otherwise it fails if the caller has hung up, which ends the call.
    fn while_there<T>(&mut self, cx: &mut Context<'_>, polled: Poll<T>) -> Poll<io::Result<T>> {
        if polled.is_pending()
            && self.unread.is_empty()
            && self.io.poll_append(cx, &mut self.unread)? == Poll::Ready(false)
        {
            return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
        }
        polled.map(Ok)
    }

    /// False if no request is to come. The turn is taken before reading, so that what is read is still in the caches.
    async fn await_start(&mut self, peer: &Peer) -> io::Result<bool> {
        loop {
            let mut has_waited = false;
            let arrived = poll_fn(|cx| match std::mem::replace(&mut has_waited, true) {
                true => Poll::Ready(None),
                false => match self.io.poll_append(cx, &mut self.unread) {
                    // A new connection's first request is on its way, and `Peer::supervise` bounds the wait.
                    Poll::Pending if is_told_to_finish(peer) && peer.head_began.get().is_none() => {
                        Poll::Ready(Some(Ok(false)))
                    }
                    polled => polled.map(Some),
                },
            });
            match arrived.await {
                Some(has_begun) => return has_begun,
                None => peer.worker.turnstile.pass().await,
            }
        }
    }

    async fn await_rest(&mut self, max_head: usize) -> io::Result<Taken> {
        let rest = async {
            for _ in 0..MOST_PIECES {
                if !poll_fn(|cx| self.io.poll_append(cx, &mut self.unread)).await? {
                    break;
                }
                match request::take(&mut self.unread, max_head) {
                    Taken::Partial => {}
                    taken => return Ok(taken),
                }
            }
            Ok(Taken::Other)
        };
        tokio::time::timeout(PATIENCE, rest).await.unwrap_or(Ok(Taken::Other))
    }
}

fn is_told_to_finish(peer: &Peer) -> bool {
    peer.order.get() != Order::Serve
}

/// Gives what hyper must read first, or nothing if the connection has ended.
pub(super) async fn speak(peer: &Rc<Peer>, io: &mut dyn Intake) -> io::Result<Option<Bytes>> {
    let (mut caller, max_head) = (Caller { io, unread: Bytes::new() }, peer.worker.shared.config.max_head);
    loop {
        // A long pipeline must leave the other connections their turns.
        tokio::task::coop::consume_budget().await;
        if caller.unread.is_empty() && !caller.await_start(peer).await? {
            break;
        }
        let taken = match request::take(&mut caller.unread, max_head) {
            Taken::Partial => Box::pin(caller.await_rest(max_head)).await?,
            taken => taken,
        };
        let Taken::Whole { request, is_last } = taken else { return Ok(Some(caller.unread)) };
        let is_head = request.method() == Method::HEAD;
        let Ok(reply) = {
            let mut answer = pin!(pipeline::handle_arrived(peer.clone(), request));
            poll_fn(|cx| {
                let polled = answer.as_mut().poll(cx);
                caller.while_there(cx, polled)
            })
            .await?
        };
        let head = reply::Head::of(&reply, is_head, is_last || is_told_to_finish(peer));
        let is_last = head.is_last;
        head.send(reply.into_body(), &mut caller).await?;
        if is_last || is_told_to_finish(peer) {
            break;
        }
    }
    caller.io.shutdown().await.map(|()| None)
}
