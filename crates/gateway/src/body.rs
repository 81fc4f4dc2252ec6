//! Bodies on their way through. They stream with back-pressure, and end when their sender stalls.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Instant, Sleep};

use crate::backend::Checkout;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error("the sender stalled")]
    Stalled,
    #[error(transparent)]
    Broken(#[from] hyper::Error),
}

type Next = Option<Result<Frame<Bytes>, BodyError>>;

/// A body that fails if its sender stays silent for too long. The timer starts only when there is a wait.
pub(crate) struct Watched {
    body: Incoming,
    patience: Duration,
    timer: Option<Pin<Box<Sleep>>>,
    waiting: bool,
}

impl Watched {
    pub(crate) fn new(body: Incoming, patience: Duration) -> Self {
        Self { body, patience, timer: None, waiting: false }
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Next> {
        if let Poll::Ready(next) = Pin::new(&mut self.body).poll_frame(cx) {
            self.waiting = false;
            return Poll::Ready(next.map(|frame| Ok(frame?)));
        }
        let timer = self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(self.patience)));
        if !std::mem::replace(&mut self.waiting, true) {
            timer.as_mut().reset(Instant::now() + self.patience);
        }
        timer.as_mut().poll(cx).map(|()| Some(Err(BodyError::Stalled)))
    }
}

/// How far a request's body has come, which decides whose fault a silence is.
#[derive(Clone, Copy)]
pub(crate) enum Progress {
    /// The backend has had everything we had since this moment.
    Delivered(Instant),
    AwaitingCaller,
    CallerFailed,
}

/// A request's body, on its way to the backend.
#[derive(Default)]
pub(crate) struct Upload(pub Option<(Watched, Rc<Cell<Progress>>)>);

impl Body for Upload {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Next> {
        let Some((body, progress)) = &mut self.0 else { return Poll::Ready(None) };
        let next = body.poll_next(cx);
        progress.set(match next {
            Poll::Pending => Progress::AwaitingCaller,
            Poll::Ready(Some(Err(_))) => Progress::CallerFailed,
            Poll::Ready(_) => Progress::Delivered(Instant::now()),
        });
        next
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(|(watched, _)| watched.body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map_or(SizeHint::with_exact(0), |(watched, _)| watched.body.size_hint())
    }
}

/// A reply's body, on its way to the caller.
pub(crate) enum Reply {
    Whole(Option<Bytes>),
    /// The connection goes back to its pool when the body ends, and is closed if the body is dropped before.
    Streamed(Watched, Option<Checkout>),
}

impl Reply {
    pub(crate) fn whole(bytes: impl Into<Bytes>) -> Self {
        Self::Whole(Some(bytes.into()))
    }

    pub(crate) fn streamed(body: Watched, connection: Checkout) -> Self {
        if body.body.is_end_stream() {
            connection.give_back();
            return Self::Streamed(body, None);
        }
        Self::Streamed(body, Some(connection))
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Next> {
        match &mut *self {
            Self::Whole(bytes) => Poll::Ready(bytes.take().map(|bytes| Ok(Frame::data(bytes)))),
            Self::Streamed(watched, connection) => {
                let next = ready!(watched.poll_next(cx));
                let ended = match &next {
                    Some(Ok(frame)) => frame.is_trailers() || watched.body.is_end_stream(),
                    Some(Err(_)) => false,
                    None => true,
                };
                if let Some(connection) = connection.take_if(|_| ended) {
                    connection.give_back();
                }
                Poll::Ready(next)
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_none(),
            Self::Streamed(watched, _) => watched.body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, |bytes| bytes.len() as u64)),
            Self::Streamed(watched, _) => watched.body.size_hint(),
        }
    }
}
