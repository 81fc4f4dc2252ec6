//! Bodies on their way through. They stream with back-pressure, and end when their flight is cut.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;

use hyper::body::{Body, Frame, Incoming, SizeHint};

use crate::backend::{Checkout, DirectBody};
use crate::cache::Recording;
use crate::flight::{Cut, Flight, Side};

#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error(transparent)]
    Cut(#[from] Cut),
    #[error(transparent)]
    Http(#[from] hyper::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

type Next = Option<Result<Frame<Bytes>, BodyError>>;

fn supervised(
    flight: &Flight,
    side: Side,
    cx: &mut Context<'_>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<Next>,
) -> Poll<Next> {
    if let Some(cut) = flight.cut() {
        return Poll::Ready(Some(Err(cut.into())));
    }
    let next = poll(cx);
    if next.is_ready() {
        flight.moved(side)
    } else {
        flight.wait(side, cx)
    }
    next
}

fn take_whole(bytes: &mut Bytes) -> Poll<Next> {
    Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes)))))
}

/// A request's body, on its way to the backend.
pub(crate) enum Upload {
    Whole(Bytes),
    /// It keeps its flight, and so stays supervised, also when the backend has answered before reading it all.
    Streamed {
        first: Bytes,
        rest: Incoming,
        flight: Rc<Flight>,
    },
}

impl Upload {
    pub(crate) fn new(rest: Incoming, flight: &Rc<Flight>) -> Self {
        if rest.is_end_stream() {
            Self::Whole(Bytes::new())
        } else {
            Self::Streamed { first: Bytes::new(), rest, flight: flight.clone() }
        }
    }

    /// Makes a small body whole if it has all arrived with its head. It never waits.
    pub(crate) fn gather(&mut self, most: usize) {
        let Self::Streamed { first, rest, flight } = self else { return };
        // On HTTP/2, trailers may follow a body of any length.
        let Some(length) =
            rest.size_hint().exact().filter(|length| *length <= most as u64 && !flight.peer.is_http2.get())
        else {
            return;
        };
        match Pin::new(&mut *rest).poll_frame(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Some(Ok(frame))) => {
                *first = frame.into_data().unwrap_or_default();
                flight.meter(Side::Upload, first.len());
            }
            Poll::Ready(_) => flight.end(Cut::CallerFailed),
            Poll::Pending => {}
        }
        if first.len() as u64 == length {
            *self = Self::Whole(std::mem::take(first));
        }
    }

    pub(crate) fn at_hand(&self) -> Option<&[u8]> {
        if let Self::Whole(bytes) = self { Some(bytes) } else { None }
    }

    /// Nothing for a body that can be sent only once.
    pub(crate) fn copy(&self) -> Option<Self> {
        if let Self::Whole(bytes) = self { Some(Self::Whole(bytes.clone())) } else { None }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Next> {
        let (rest, flight) = match &mut *self {
            Self::Streamed { first, rest, flight } if first.is_empty() => (rest, flight),
            Self::Whole(bytes) | Self::Streamed { first: bytes, .. } => return take_whole(bytes),
        };
        let mut next =
            ready!(supervised(flight, Side::Upload, cx, |cx| Pin::new(rest).poll_frame(cx).map_err(BodyError::from)));
        match &mut next {
            Some(Ok(frame)) => {
                flight.meter(Side::Upload, frame.data_ref().map_or(0, Bytes::len));
                if let Some(trailers) = frame.trailers_mut() {
                    crate::headers::screen_trailers(trailers, flight);
                }
            }
            Some(Err(_)) => flight.end(Cut::CallerFailed),
            None => {}
        }
        Poll::Ready(next)
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_empty(),
            Self::Streamed { first, rest, .. } => first.is_empty() && rest.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Streamed { first, rest, .. } => rest
                .size_hint()
                .exact()
                .map_or(SizeHint::default(), |left| SizeHint::with_exact(left + first.len() as u64)),
        }
    }
}

/// The body of a backend's answer.
pub(crate) enum Inbound {
    Direct(DirectBody),
    Hyper(Incoming),
}

impl Inbound {
    fn is_done(&self) -> bool {
        match self {
            Self::Direct(body) => body.is_done(),
            Self::Hyper(body) => body.is_end_stream(),
        }
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Next> {
        match self {
            Self::Direct(body) => body.poll_next(cx).map_err(BodyError::from),
            Self::Hyper(body) => Pin::new(body).poll_frame(cx).map_err(BodyError::from),
        }
    }
}

/// A reply's body, on its way to the caller.
pub(crate) enum Reply {
    Whole(Bytes),
    Streamed(Box<Download>),
}

pub(crate) struct Download {
    pub body: Inbound,
    pub flight: Rc<Flight>,
    /// Goes back to its pool when the body ends, and is closed if the body is dropped before.
    pub checkout: Option<Checkout>,
    pub recording: Option<Box<Recording>>,
    /// Whether these are the bytes that the caller gets.
    pub is_metered: bool,
}

impl Download {
    /// To be called once before the body is handed on, since an empty one is never polled.
    pub(crate) fn settle_if_empty(&mut self) {
        self.flight.moved(Side::Reply);
        if self.body.is_done() {
            self.settle();
        }
    }

    fn settle(&mut self) {
        self.checkout.take().into_iter().for_each(Checkout::give_back);
        self.recording.take().into_iter().for_each(Recording::store);
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Next> {
        let next = ready!(supervised(&self.flight, Side::Reply, cx, |cx| self.body.poll_next(cx)));
        match &next {
            Some(Ok(frame)) => {
                self.flight.meter(Side::Reply, frame.data_ref().filter(|_| self.is_metered).map_or(0, Bytes::len));
                self.recording.take_if(|recording| !frame.data_ref().is_some_and(|data| recording.add(data)));
                if let Some(trailers) = frame.trailers_ref().filter(|_| self.flight.is_grpc.get()) {
                    self.flight.record.note_grpc_status(trailers);
                }
                if frame.is_trailers() || self.body.is_done() {
                    self.settle();
                }
            }
            Some(Err(cause)) => {
                tracing::info!(request_id = self.flight.head.id.to_str().ok(), %cause, "a reply was cut short");
                self.flight.record.cause.replace(self.is_metered.then(|| format!("the reply was cut short: {cause}")));
            }
            None => self.settle(),
        }
        Poll::Ready(next)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.flight.rest(Side::Reply);
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Next> {
        match &mut *self {
            Self::Whole(bytes) => take_whole(bytes),
            Self::Streamed(download) => download.poll_next(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_empty(),
            Self::Streamed(download) => download.body.is_done(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Streamed(download) => match &download.body {
                Inbound::Direct(body) => body.size_hint(),
                Inbound::Hyper(body) => body.size_hint(),
            },
        }
    }
}
