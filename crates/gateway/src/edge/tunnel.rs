//! A WebSocket after its handshake. The bytes pass unread.

use std::error::Error;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

use bytes::Bytes;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt, copy_bidirectional};

use super::socket::LocalIo;
use crate::backend::Checkout;
use crate::flight::{Flight, Side};

pub(crate) struct Tunnel {
    pub backend: OnUpgrade,
    /// Keeps the backend's connection running until it is handed over.
    pub checkout: Checkout,
    pub flight: Rc<Flight>,
}

impl Tunnel {
    /// `early` is what the caller sent behind its request.
    pub(super) async fn run(self: Box<Self>, mut caller: Box<dyn LocalIo>, early: Bytes) -> Result<(), Box<dyn Error>> {
        let Self { backend, checkout, flight } = *self;
        let mut relay = pin!(async {
            let mut backend = TokioIo::new(backend.await?);
            drop(checkout);
            backend.write_all(&early).await?;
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
