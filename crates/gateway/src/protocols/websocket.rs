//! A WebSocket after its handshake. The bytes pass unread.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use drawgate_http::{BoxError, Upgraded};
use tokio::io::{AsyncRead, ReadBuf, copy_bidirectional, join, split};

use crate::active::ActiveRequest;
use crate::backend::InFlightGuard;
use crate::progress::Direction;

/// Joins the caller to `backend` once the 101 has been sent. If a policy sends another status, the backend is dropped.
pub(crate) fn tunnel_after_response(active: &Rc<ActiveRequest>, backend: Upgraded, in_flight: Option<InFlightGuard>) {
    let own = active.clone();
    active.connection.http.on_upgrade(move |caller| async move {
        let _in_flight = in_flight;
        tunnel(&own, caller, backend).await
    });
}

async fn tunnel(active: &ActiveRequest, caller: Upgraded, backend: Upgraded) -> Result<(), BoxError> {
    let (from_caller, to_caller) = split(caller);
    let (from_backend, to_backend) = split(backend);
    let mut caller =
        join(Counted { reader: from_caller, active, count: ActiveRequest::count_request_bytes }, to_caller);
    let mut backend =
        join(Counted { reader: from_backend, active, count: ActiveRequest::count_response_bytes }, to_backend);
    let mut copying = pin!(copy_bidirectional(&mut caller, &mut backend));
    poll_fn(|cx| {
        active.progress.check_not_aborted()?;
        // This task is woken only when one of the two sockets has something to do, so each poll shows activity.
        active.progress.note_moved(Direction::Response);
        active.progress.note_waiting(Direction::Response, cx);
        ready!(copying.as_mut().poll(cx))?;
        Poll::Ready(Ok(()))
    })
    .await
}

struct Counted<'a, R> {
    reader: R,
    active: &'a ActiveRequest,
    count: fn(&ActiveRequest, usize),
}

impl<R: AsyncRead + Unpin> AsyncRead for Counted<'_, R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(cx, buffer))?;
        (self.count)(self.active, buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}
