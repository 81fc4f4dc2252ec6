//! Bodies on their way through. They stream with back-pressure, and end when their flight is cut.

use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::HeaderValue;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use crate::backend::Checkout;
use crate::cache::Recording;
use crate::flight::{Cut, Flight, Side};

#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error(transparent)]
    Cut(#[from] Cut),
    #[error(transparent)]
    Broken(#[from] hyper::Error),
}

type Next = Option<Result<Frame<Bytes>, BodyError>>;

fn poll_supervised(body: &mut Incoming, flight: &Flight, side: Side, cx: &mut Context<'_>) -> Poll<Next> {
    if let Some(cut) = flight.cut() {
        return Poll::Ready(Some(Err(cut.into())));
    }
    let next = Pin::new(body).poll_frame(cx).map_err(BodyError::from);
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
    /// The flight may end first, if the backend answers before it has read everything.
    Streamed(Incoming, Weak<Flight>),
}

impl Upload {
    pub(crate) fn new(body: Incoming, flight: &Rc<Flight>) -> Self {
        if body.is_end_stream() { Self::Whole(Bytes::new()) } else { Self::Streamed(body, Rc::downgrade(flight)) }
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
        let (body, flight) = match &mut *self {
            Self::Whole(bytes) => return take_whole(bytes),
            Self::Streamed(body, flight) => (body, flight.upgrade()),
        };
        let Some(flight) = flight else { return Pin::new(body).poll_frame(cx).map_err(BodyError::from) };
        let next = ready!(poll_supervised(body, &flight, Side::Upload, cx));
        if let Some(Err(_)) = next {
            flight.end(Cut::CallerFailed);
        }
        Poll::Ready(next)
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_empty(),
            Self::Streamed(body, _) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Streamed(body, _) => body.size_hint(),
        }
    }
}

/// A reply's body, on its way to the caller.
pub(crate) enum Reply {
    Whole(Bytes),
    Streamed(Box<Download>),
}

pub(crate) struct Download {
    pub body: Incoming,
    pub flight: Rc<Flight>,
    /// Goes back to its pool when the body ends, and is closed if the body is dropped before.
    pub checkout: Option<Checkout>,
    pub recording: Option<Box<Recording>>,
    pub request_id: HeaderValue,
}

impl Download {
    /// To be called once before the body is handed on, since an empty one is never polled.
    pub(crate) fn settle_if_empty(&mut self) {
        self.flight.moved(Side::Reply);
        if self.body.is_end_stream() {
            self.settle();
        }
    }

    fn settle(&mut self) {
        self.checkout.take().into_iter().for_each(Checkout::give_back);
        self.recording.take().into_iter().for_each(Recording::store);
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Next> {
        let next = ready!(poll_supervised(&mut self.body, &self.flight, Side::Reply, cx));
        match &next {
            Some(Ok(frame)) => {
                self.recording.take_if(|recording| !frame.data_ref().is_some_and(|data| recording.add(data)));
                if frame.is_trailers() || self.body.is_end_stream() {
                    self.settle();
                }
            }
            Some(Err(cause)) => {
                tracing::info!(request_id = self.request_id.to_str().ok(), %cause, "a reply was cut short")
            }
            None => self.settle(),
        }
        Poll::Ready(next)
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
            Self::Streamed(download) => download.body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Streamed(download) => download.body.size_hint(),
        }
    }
}
