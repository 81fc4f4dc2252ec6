//! A WebSocket after its handshake. The bytes pass unread.

use std::error::Error;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf, copy_bidirectional, join, split};

use crate::backend::Checkout;
use crate::flight::{Flight, Side};
use crate::wire::LocalIo;

pub(crate) struct Tunnel {
    pub backend: OnUpgrade,
    /// Keeps the backend's connection running until it is handed over.
    pub checkout: Checkout,
    pub flight: Rc<Flight>,
}

impl Tunnel {
    /// `early` is what the caller sent behind its request.
    pub(super) async fn run(self: Box<Self>, caller: Box<dyn LocalIo>, early: Bytes) -> Result<(), Box<dyn Error>> {
        let Self { backend, checkout, flight } = *self;
        let mut relay = pin!(async {
            let mut backend = TokioIo::new(backend.await?);
            drop(checkout);
            backend.write_all(&early).await?;
            flight.meter(Side::Upload, early.len());
            let ((from_caller, to_caller), (from_backend, to_backend)) = (split(caller), split(backend));
            let (mut caller, mut backend) = (
                join(Metered(from_caller, &flight, Side::Upload), to_caller),
                join(Metered(from_backend, &flight, Side::Reply), to_backend),
            );
            copy_bidirectional(&mut caller, &mut backend).await?;
            Ok(())
        });
        poll_fn(|cx| {
            if let Some(cut) = flight.cut() {
                return Poll::Ready(Err(cut.into()));
            }
            // It is woken only when one of the two sockets has something to do.
            flight.moved(Side::Reply);
            flight.wait(Side::Reply, cx);
            relay.as_mut().poll(cx)
        })
        .await
    }
}

struct Metered<'f, R>(R, &'f Flight, Side);

impl<R: AsyncRead + Unpin> AsyncRead for Metered<'_, R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        Pin::new(&mut self.0).poll_read(cx, buffer).map_ok(|()| self.1.meter(self.2, buffer.filled().len() - before))
    }
}
