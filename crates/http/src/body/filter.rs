//! Filters see a body as it passes, without holding it up.

use std::task::{Context, Poll};

use bytes::Bytes;
use http::HeaderMap;

use super::stream::{Body, BoxError, NextFrame, Source};

/// Watches a body. A filter may edit the trailers and end the stream. It is dropped with the body.
pub trait Filter: 'static {
    /// Runs before each read of a stream. An error ends the stream.
    fn before_read(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Runs when the sender has nothing yet. Waking `cx` has `before_read` run again.
    fn on_pending(&mut self, _cx: &Context<'_>) {}

    /// Runs when the receiver takes nothing. The body is not read again until it does.
    fn on_blocked(&mut self) {}

    /// Sees each piece of data.
    fn on_data(&mut self, _data: &Bytes) {}

    /// Sees the trailers.
    fn on_trailers(&mut self, _trailers: &mut HeaderMap) {}

    /// Runs once, when the whole body has passed.
    fn on_end(&mut self) {}

    /// Runs if the body breaks off.
    fn on_error(&mut self, _error: &BoxError) {}
}

impl Body {
    /// Adds a filter. A body that is in memory passes the filter at once, and stays in one piece.
    pub fn filtered(self, mut filter: impl Filter) -> Self {
        if let Self::Full(bytes) = &self {
            filter.on_data(bytes);
            filter.on_end();
            return self;
        }
        Self::Stream(Box::new(Filtered { inner: self, filter, has_ended: false }))
    }
}

struct Filtered<F> {
    inner: Body,
    filter: F,
    has_ended: bool,
}

impl<F: Filter> Source for Filtered<F> {
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        let polled = match self.filter.before_read() {
            Ok(()) => self.inner.poll_frame(cx),
            Err(error) => Poll::Ready(Some(Err(error))),
        };
        let Poll::Ready(mut next) = polled else {
            self.filter.on_pending(cx);
            return Poll::Pending;
        };
        let is_complete = match &mut next {
            Some(Ok(frame)) => {
                if let Some(data) = frame.data_ref() {
                    self.filter.on_data(data);
                } else if let Some(trailers) = frame.trailers_mut() {
                    self.filter.on_trailers(trailers);
                }
                // A reader that knows the length stops here, and never asks for the end.
                frame.is_trailers() || self.inner.is_end()
            }
            Some(Err(error)) => {
                self.has_ended = true;
                self.filter.on_error(error);
                false
            }
            None => true,
        };
        if is_complete && !self.has_ended {
            self.has_ended = true;
            self.filter.on_end();
        }
        Poll::Ready(next)
    }

    fn remaining(&self) -> Option<u64> {
        self.inner.remaining()
    }

    fn is_end(&self) -> bool {
        self.inner.is_end()
    }

    fn note_blocked(&mut self) {
        self.filter.on_blocked();
        self.inner.note_blocked();
    }
}
