//! One caller's connection: TLS, then HTTP/1 or HTTP/2 until it closes or is told to.

use std::convert::Infallible;
use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::accept::Accepted;
use super::rewound::Rewound;
use super::secure::Secure;
use super::socket::{Intake, Socket};
use super::{Order, Peer};
use crate::pipeline;
use crate::wire::LocalIo;

pub(super) const MAX_HEADERS: usize = 100;
const MAX_STREAMS: u32 = 128;
/// What is held for a body that the other side has not taken yet.
pub(crate) const WINDOW: u32 = 256 << 10;

/// `h2` ends a connection once its unread small frames pass a budget of half this window. Ten times what the streams can
/// hold leaves room for every stream to stall with frames of 50 bytes. The streams' own windows bound the data.
const CONNECTION_WINDOW: u32 = 10 * WINDOW * MAX_STREAMS;

type Ended = Result<(), Box<dyn Error>>;

pub(crate) async fn serve(peer: Rc<Peer>, accepted: Accepted) {
    let mut conversation = Box::pin(converse(&peer, accepted.stream));
    let ended = poll_fn(|cx| {
        peer.waker.get_or_init(|| cx.waker().clone());
        match peer.order.get() {
            Order::Close => Poll::Ready(Err("it was too slow, idle, or cancelled too much".into())),
            _ => conversation.as_mut().poll(cx),
        }
    });
    if let Err(error) = ended.await {
        tracing::debug!(peer = %peer.address, %error, "a connection ended badly");
    }
    // Both hold the peer, and would outlive it otherwise.
    peer.streams.take().iter().for_each(|stream| stream.abort());
    peer.tunnel.take();
    drop(accepted.ticket);
}

async fn converse(peer: &Rc<Peer>, stream: std::net::TcpStream) -> Ended {
    let stream = TcpStream::from_std(stream)?;
    stream.set_nodelay(true)?;
    let (is_http2, mut io): (_, Box<dyn Intake>) = if peer.tls {
        Box::pin(shake_hands(peer, Socket::new(stream, peer))).await?
    } else {
        (starts_as_http2(&stream).await?, Box::new(Socket::new(stream, peer)))
    };
    peer.is_http2.set(is_http2);
    if is_http2 {
        Box::pin(speak_http2(peer, io)).await
    } else if peer.keeps_case || peer.is_surplus {
        Box::pin(speak_http1(peer, io)).await
    } else if let Some(unread) = super::plain::speak(peer, &mut *io).await? {
        Box::pin(speak_http1(peer, Box::new(Rewound { unread, io }))).await
    } else {
        Ok(())
    }
}

async fn shake_hands(peer: &Peer, socket: Socket) -> std::io::Result<(bool, Box<dyn Intake>)> {
    let shared = &peer.worker.shared;
    let stream = Secure::accept(socket, |hello| {
        let asks = shared.snapshot.load().asks_for_certificate(hello.server_name());
        if asks { &shared.tls.asking } else { &shared.tls.plain }.clone()
    });
    let stream = stream.await?;
    let session = stream.session();
    if let Some([certificate, ..]) = session.peer_certificates() {
        peer.certificate.get_or_init(|| drawgate_tokens::digest(certificate));
    }
    Ok((session.alpn_protocol() == Some(b"h2"), Box::new(stream)))
}

/// HTTP/2 without TLS is known by its preface (RFC 9113, 3.3).
async fn starts_as_http2(stream: &TcpStream) -> std::io::Result<bool> {
    let mut start = [0; 4];
    loop {
        match stream.peek(&mut start).await? {
            length @ 1..4 if b"PRI ".starts_with(&start[..length]) => {
                tokio::time::sleep(Duration::from_millis(50)).await
            }
            _ => return Ok(start == *b"PRI "),
        }
    }
}

/// Polls a connection until it ends, and has it finish up when it is told to.
fn drive<'c, C: Future + Unpin>(
    peer: &'c Peer,
    connection: &'c mut C,
    finish: fn(Pin<&mut C>),
) -> impl Future<Output = C::Output> + 'c {
    let mut finish = Some(finish);
    poll_fn(move |cx| {
        let polled = Pin::new(&mut *connection).poll(cx);
        if let Some(finish) = finish.take_if(|_| polled.is_pending() && peer.order.get() == Order::Finish) {
            finish(Pin::new(connection));
            cx.waker().wake_by_ref();
        }
        polled
    })
}

async fn speak_http1(peer: &Rc<Peer>, io: Box<dyn LocalIo>) -> Ended {
    let max_head = peer.worker.shared.config.max_head;
    let mut http = http1::Builder::new();
    http.header_read_timeout(None).max_header_size(max_head).max_buf_size(max_head.max(WINDOW as usize));
    http.preserve_header_case(peer.keeps_case).title_case_headers(peer.keeps_case).keep_alive(!peer.is_surplus);
    let mut connection =
        http.serve_connection(TokioIo::new(io), service_fn(|request| pipeline::handle(peer.clone(), request)));
    drive(peer, &mut connection, http1::Connection::graceful_shutdown).await?;
    let Some(tunnel) = peer.tunnel.take() else { return Ok(()) };
    let http1::Parts { io, read_buf, .. } = connection.into_parts();
    Box::pin(tunnel.run(io.into_inner(), read_buf)).await
}

async fn speak_http2(peer: &Rc<Peer>, io: Box<dyn LocalIo>) -> Ended {
    let mut http = http2::Builder::new(Streams(peer.clone()));
    // With room for every stream's window, one that stalls cannot hold up the others.
    http.max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW);
    http.max_header_list_size((peer.worker.shared.config.max_head + 32 * MAX_HEADERS) as u32)
        .max_send_buf_size(WINDOW as usize);
    let caller = peer.clone();
    let service = service_fn(move |request| {
        let mut tally = Tally { peer: caller.clone(), cancelled: true };
        async move {
            let reply: Result<_, Infallible> = pipeline::handle(tally.peer.clone(), request).await;
            tally.cancelled = false;
            drop(tally);
            reply
        }
    });
    let mut connection = http.serve_connection(TokioIo::new(io), service);
    Ok(drive(peer, &mut connection, http2::Connection::graceful_shutdown).await?)
}

struct Tally {
    peer: Rc<Peer>,
    cancelled: bool,
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.peer.count_stream(self.cancelled);
    }
}

/// Runs each stream as a task that its connection can end.
#[derive(Clone)]
struct Streams(Rc<Peer>);

impl<F: Future<Output = ()> + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, stream: F) {
        let mut streams = self.0.streams.borrow_mut();
        if streams.len() == streams.capacity() {
            streams.retain(|stream| !stream.is_finished());
        }
        streams.push(tokio::task::spawn_local(stream).abort_handle());
    }
}
