//! HTTP/1.1 to a backend from within the request's own task, for a request that is at hand in one piece.
//!
//! That is most calls, and it spares each a second task and three channels. A request that streams, upgrades or keeps
//! the case of its headers needs both directions driven at once, and goes through hyper's client.

mod body;
mod head;

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use bytes::{Buf, Bytes};
use drawgate_outbound::Established;
use http::{Request, Response};
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};

pub(crate) use body::DirectBody;

use crate::body::Upload;
use crate::wire::{LocalIo, Wire, append, poll_arrived};

/// The largest body that is written before the answer is listened for. Socket buffers take this much at once.
pub(crate) const MAX_BODY: usize = 32 << 10;

/// A pool's idle connections of this kind.
pub(super) type Shelf = Rc<RefCell<Vec<Direct>>>;

pub(crate) struct Direct {
    io: Box<dyn LocalIo>,
    pub(super) address: IpAddr,
    pub(super) idle_rounds: u32,
}

impl Direct {
    pub(super) fn new(io: Established<Wire>, address: IpAddr) -> Self {
        let io: Box<dyn LocalIo> = match io {
            Established::Plain(wire) => Box::new(wire),
            Established::Tls(session) => session,
        };
        Self { io, address, idle_rounds: 0 }
    }

    /// An idle connection has nothing to say. The runtime knows whether it has, so this costs no system call.
    pub(super) fn is_quiet(&mut self) -> bool {
        Pin::new(&mut self.io)
            .poll_read(&mut Context::from_waker(Waker::noop()), &mut ReadBuf::new(&mut [0]))
            .is_pending()
    }

    /// An answer that is not HTTP fails with `InvalidData`.
    pub(super) async fn exchange(
        mut self,
        mut request: Box<Request<Upload>>,
        shelf: Shelf,
    ) -> io::Result<Response<DirectBody>> {
        let (head, body) = (head::write(&request), request.body().at_hand().unwrap_or_default());
        self.io.write_all_buf(&mut Buf::chain(&head[..], body)).await?;
        drop(head);
        self.io.flush().await?;
        let (is_head, mut headers) = (request.method() == http::Method::HEAD, std::mem::take(request.headers_mut()));
        // Its values hold the caller's read buffer, while its room can serve again.
        headers.clear();
        drop(request);
        let mut reader = Reader { connection: self, unread: Bytes::new() };
        loop {
            match poll_fn(|cx| reader.poll_more(cx)).await {
                Ok(true) => {}
                Ok(false) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Err(error) => return Err(error),
            }

            if let Some((response, framing, reusable)) = head::read(&mut reader.unread, &mut headers, is_head)? {
                return Ok(response.map(|()| DirectBody::new(reader, framing, reusable.then_some(shelf))));
            }
        }
    }
}

struct Reader {
    connection: Direct,
    unread: Bytes,
}

impl Reader {
    /// Adds to what is unread, or gives false at the end. No buffer is held while waiting.
    fn poll_more(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        poll_arrived(&mut *self.connection.io, cx, |arrived| append(&mut self.unread, arrived))
    }
}
