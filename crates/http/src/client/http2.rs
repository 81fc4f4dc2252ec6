//! An HTTP/2 connection to a server, which many requests share.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::rc::Rc;

use http::header::HOST;
use http::{Request, Version};
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::task::spawn_local;

use super::outcome::{Received, SendError};
use crate::body::Body;
use crate::dial::{ConnectError, Io};

/// One connection carries this many requests at once, if the server allows as many.
const MAX_STREAMS: usize = 100;
/// A stream holds at most this much of a body that the other side has not taken yet.
const STREAM_WINDOW: u32 = 256 << 10;

/// Each request holds a reference until its response ends, so the number of references counts the streams.
pub(super) struct Connection {
    sender: SendRequest<Body>,
    pub address: IpAddr,
    pub idle_seconds: Cell<u32>,
    /// A retired connection finishes its streams, and takes no more.
    pub is_retired: Cell<bool>,
    max_streams: Rc<Cell<usize>>,
}

impl Connection {
    pub(super) async fn handshake(io: Box<dyn Io>, address: IpAddr) -> Result<Rc<Self>, ConnectError> {
        let mut builder = Builder::new(LocalExecutor);
        // The streams' windows bound the data, so the connection's can be as large as HTTP/2 allows. One slow reader then
        // cannot hold up the others. Also, `h2` closes a connection once its unread small frames pass half that window.
        builder
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(i32::MAX as u32)
            .max_send_buf_size(STREAM_WINDOW as usize)
            .max_header_list_size(STREAM_WINDOW);
        let (sender, mut driver) = builder.handshake(TokioIo::new(io)).await.map_err(io::Error::other)?;
        let max_streams = Rc::new(Cell::new(MAX_STREAMS));
        let allowed = max_streams.clone();
        spawn_local(poll_fn(move |cx| {
            allowed.set(driver.current_max_send_streams().clamp(1, MAX_STREAMS));
            Pin::new(&mut driver).poll(cx)
        }));
        Ok(Rc::new(Self { sender, address, idle_seconds: Cell::new(0), is_retired: Cell::new(false), max_streams }))
    }

    pub(super) fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    pub(super) fn has_room(self: &Rc<Self>) -> bool {
        Rc::strong_count(self) <= self.max_streams.get() && !self.is_retired.get() && !self.is_closed()
    }

    /// Sends a request whose URI has its scheme and its authority.
    pub(super) async fn send(self: Rc<Self>, mut request: Box<Request<Body>>) -> Result<Received, SendError> {
        *request.version_mut() = Version::HTTP_2;
        request.headers_mut().remove(HOST);
        let sending = self.sender.clone().try_send_request(*request);
        match sending.await {
            Ok(response) => Ok(Received { response: response.map(|body| Body::of_http2(body, self)), upgraded: None }),
            Err(mut failure) => {
                let unsent = failure.take_message().map(Box::new);
                let is_malformed = failure.error().is_parse();
                let mut error = SendError::broken(failure.into_error());
                error.unsent = unsent;
                error.is_malformed = is_malformed;
                Err(error)
            }
        }
    }
}

#[derive(Clone)]
struct LocalExecutor;

impl<F: Future + 'static> hyper::rt::Executor<F> for LocalExecutor {
    fn execute(&self, task: F) {
        spawn_local(task);
    }
}
