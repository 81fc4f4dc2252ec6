//! Serves an HTTP/2 connection with hyper. Each stream is a task.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;

use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;

use super::connection::Service;
use crate::body::{Body, BoxError};
use crate::http1::MAX_HEADERS;
use crate::net::Transport;

const MAX_STREAMS: u32 = 128;
/// A stream holds at most this much of a body that the other side has not taken yet.
const STREAM_WINDOW: u32 = 256 << 10;
/// `h2` ends a connection once its unread small frames pass a budget of half this window. Ten times what the streams can
/// hold leaves room for every stream to stall with frames of 50 bytes. The streams' own windows bound the data.
const CONNECTION_WINDOW: u32 = 10 * STREAM_WINDOW * MAX_STREAMS;
/// RFC 9113, 6.5.2: each field counts for this many bytes beyond its text.
const FIELD_OVERHEAD: usize = 32;

pub(super) async fn serve_http2<S: Service>(service: &Rc<S>, io: Box<dyn Transport>) -> Result<(), BoxError> {
    let connection = service.connection();
    let mut builder = Builder::new(StreamExecutor(service.clone()));
    builder
        .max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_header_list_size((connection.event_loop.limits.max_head + FIELD_OVERHEAD * MAX_HEADERS) as u32)
        .max_send_buf_size(STREAM_WINDOW as usize);
    let own = service.clone();
    let answer = service_fn(move |request: Request<Incoming>| {
        let mut stream = StreamGuard { service: own.clone(), is_answered: false };
        let request = Box::new(request.map(|body| Body::of_http2(body, ())));
        // The service is called within the stream's task, because the task's id names the stream.
        async move {
            let response = stream.service.clone().call(request).await;
            stream.is_answered = true;
            drop(stream);
            Ok::<_, Infallible>(response)
        }
    });
    let mut driver = builder.serve_connection(TokioIo::new(io), answer);
    let mut has_sent_goaway = false;
    let served = poll_fn(|cx| {
        let polled = Pin::new(&mut driver).poll(cx);
        if polled.is_pending() && connection.is_draining() && !has_sent_goaway {
            has_sent_goaway = true;
            Pin::new(&mut driver).graceful_shutdown();
            cx.waker().wake_by_ref();
        }
        polled
    });
    Ok(served.await?)
}

/// Tells the connection whether a stream was cancelled before its response.
struct StreamGuard<S: Service> {
    service: Rc<S>,
    is_answered: bool,
}

impl<S: Service> Drop for StreamGuard<S> {
    fn drop(&mut self) {
        if self.is_answered {
            self.service.connection().note_stream_finished();
        } else {
            self.service.connection().note_stream_cancelled();
        }
    }
}

/// Runs each stream as a task that its connection can end.
struct StreamExecutor<S>(Rc<S>);

impl<S> Clone for StreamExecutor<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Service, F: Future<Output = ()> + 'static> hyper::rt::Executor<F> for StreamExecutor<S> {
    fn execute(&self, stream: F) {
        let mut tasks = self.0.connection().stream_tasks.borrow_mut();
        if tasks.len() == tasks.capacity() {
            tasks.retain(|task| !task.is_finished());
        }
        tasks.push(tokio::task::spawn_local(stream).abort_handle());
    }
}
