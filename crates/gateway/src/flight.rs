//! One request from its head to the last byte of its reply. It holds the request's seat, and is what the
//! supervisor ends when a body stalls or a credential is revoked.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use drawgate_limits::Ticket;
use drawgate_model::{ClientAddress, Timestamp};
use http::{HeaderValue, Method, Request, Uri};

use crate::api::Api;
use crate::authenticate::{Credential, authorize};
use crate::edge::Peer;
use crate::observe::{self, Record};
use crate::refusal::Refusal;
use crate::snapshot::Snapshot;
use crate::worker::TICK;

/// A call younger than this is left to finish when its API or subscription goes, so that changes fail no plain call.
const YOUNG: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Cut {
    #[error("the caller stopped sending")]
    CallerStalled,
    #[error("the caller's body broke off")]
    CallerFailed,
    #[error("nothing was sent for the idle timeout")]
    Idle,
    #[error("the credential is no longer valid")]
    Revoked,
    #[error("the API or the subscription is no longer there")]
    Withdrawn,
    #[error("a deny rule has come to apply")]
    Denied,
    #[error("the gateway has been without control for longer than `cluster.max_stale`")]
    Stale,
}

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Upload,
    Reply,
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    /// It has not begun, or is over.
    AtRest,
    /// Its sender has nothing for us.
    Waiting,
    /// Its receiver has not asked for more.
    Handed,
}

/// The request as it came.
pub(crate) struct Head {
    pub method: Method,
    pub uri: Uri,
    pub host: Option<HeaderValue>,
    pub id: HeaderValue,
    pub now: Timestamp,
    pub address: ClientAddress,
}

pub(crate) struct Flight {
    pub peer: Rc<Peer>,
    pub head: Head,
    pub record: Record,
    pub has_upload: bool,
    /// The length of a body that came with its head. Like any other, it counts only once something reads it.
    pub unread_upload: Cell<usize>,
    /// A gRPC caller may be silent for long, and is then idle rather than slow.
    pub is_grpc: Cell<bool>,
    pub idle_timeout: Cell<Duration>,
    pub credential: OnceCell<Credential>,
    /// For the limits on bytes and on concurrent calls.
    pub ticket: RefCell<Option<Box<Ticket>>>,
    /// Of bodies, and not yet counted against those.
    bytes: Cell<u64>,
    /// Its API, and the route if one fits.
    routed: OnceCell<(Arc<Api>, Option<usize>)>,
    has_seat: Cell<bool>,
    /// Its task, on HTTP/2.
    stream: Option<tokio::task::Id>,
    began: Instant,
    moved: Cell<Instant>,
    flows: [Cell<Flow>; 2],
    wakers: [Cell<Option<Waker>>; 2],
    cut: Cell<Option<Cut>>,
}

impl Flight {
    /// It takes the request's URI.
    pub(crate) fn begin<B: hyper::body::Body>(
        peer: Rc<Peer>,
        request: &mut Request<B>,
        host: Option<HeaderValue>,
    ) -> Rc<Self> {
        let (worker, now) = (&*peer.worker, peer.worker.now.get());
        let record = Record::begin(worker, request.headers());
        let head = Head {
            method: request.method().clone(),
            uri: std::mem::take(request.uri_mut()),
            host,
            id: worker.request_ids.assign(request.headers()),
            now: worker.shared.config.clock.now(),
            address: match peer.trusted {
                true => ClientAddress::of(peer.address, request.headers(), &worker.shared.config.trusted_proxies),
                false => ClientAddress(peer.address),
            },
        };
        peer.head_began.set(None);
        let flight = Rc::new(Self {
            head,
            record,
            has_upload: !request.body().is_end_stream(),
            unread_upload: Cell::new(0),
            is_grpc: Cell::new(false),
            idle_timeout: Cell::new(peer.worker.shared.config.body_timeout),
            credential: OnceCell::new(),
            ticket: RefCell::default(),
            bytes: Cell::new(0),
            routed: OnceCell::new(),
            has_seat: Cell::new(false),
            stream: peer.is_http2.get().then(tokio::task::try_id).flatten(),
            began: now,
            moved: Cell::new(now),
            flows: [Cell::new(Flow::AtRest), Cell::new(Flow::AtRest)],
            wakers: Default::default(),
            cut: Cell::new(None),
            peer,
        });
        flight.peer.flights.borrow_mut().push(Rc::downgrade(&flight));
        flight
    }

    pub(crate) fn note_route(&self, api: &Arc<Api>, route: Option<usize>) {
        self.routed.get_or_init(|| (api.clone(), route));
    }

    pub(crate) fn api(&self) -> Option<&Arc<Api>> {
        self.routed.get().map(|(api, _)| api)
    }

    pub(crate) fn route(&self) -> Option<usize> {
        self.routed.get()?.1
    }

    /// Its method and its template.
    pub(crate) fn operation(&self) -> Option<&str> {
        Some(&self.api()?.templates.get(self.route()?)?.0)
    }

    /// Takes a seat. An API never holds more seats than are left free, so one that stalls cannot take them all.
    pub(crate) fn admit(&self, api: &Api) -> Result<(), Refusal> {
        let shared = &self.peer.worker.shared;
        let (all, own) = (shared.in_flight.fetch_add(1, Relaxed), api.in_flight.fetch_add(1, Relaxed));
        self.has_seat.set(true);
        if all + own < shared.config.max_in_flight { Ok(()) } else { Err(Refusal::Overloaded) }
    }

    pub(crate) fn meter(&self, side: Side, bytes: usize) {
        let sample = &mut *self.record.sample.borrow_mut();
        *match side {
            Side::Upload => &mut sample.bytes_in,
            Side::Reply => &mut sample.bytes_out,
        } += bytes as u64;
        self.bytes.set(self.bytes.get() + bytes as u64);
    }

    pub(crate) fn meter_unread_upload(&self) {
        self.meter(Side::Upload, self.unread_upload.take());
    }

    fn settle(&self, is_over: bool) {
        if let Some(ticket) = &*self.ticket.borrow() {
            self.peer.worker.shared.counters.settle(ticket, self.bytes.take(), is_over);
        }
    }

    pub(crate) fn cut(&self) -> Option<Cut> {
        self.cut.get()
    }

    pub(crate) fn end(&self, cut: Cut) {
        self.cut.set(self.cut.get().or(Some(cut)));
        self.wakers.iter().filter_map(Cell::take).for_each(Waker::wake);
    }

    pub(crate) fn moved(&self, side: Side) {
        self.flows[side as usize].set(Flow::Handed);
        self.moved.set(self.peer.worker.now.get());
    }

    pub(crate) fn rest(&self, side: Side) {
        self.flows[side as usize].set(Flow::AtRest);
    }

    pub(crate) fn wait(&self, side: Side, cx: &Context<'_>) {
        // The time that its receiver took is not the sender's silence.
        if self.flows[side as usize].replace(Flow::Waiting) != Flow::Waiting {
            self.moved.set(self.peer.worker.now.get());
        }
        self.wakers[side as usize].set(Some(cx.waker().clone()));
    }

    /// How much longer the backend may take to start its answer. Its time runs from the last of the request that it
    /// was given, so a long upload is not held against it.
    pub(crate) fn time_left(&self, timeout: Duration) -> Option<Duration> {
        match self.flows[Side::Upload as usize].get() {
            Flow::AtRest => None,
            Flow::Waiting => Some(timeout),
            Flow::Handed => (self.moved.get() + timeout + TICK).checked_duration_since(Instant::now()),
        }
    }

    /// Ends a request that has stalled.
    pub(crate) fn supervise(&self) {
        let (worker, moved) = (&self.peer.worker, self.moved.get());
        let body_timeout = worker.shared.config.body_timeout;
        let [upload, reply] = self.flows.each_ref().map(Cell::get);
        // On HTTP/1, bytes leaving the socket show that a caller is reading, however slowly.
        let last_read = if self.stream.is_some() { moved } else { moved.max(self.peer.progressed.get()) };
        if reply == Flow::Handed {
            if worker.is_past(last_read, body_timeout) {
                self.peer.abandon(self.stream);
            }
        } else if upload == Flow::Waiting && !self.is_grpc.get() {
            if worker.is_past(moved, body_timeout) {
                self.end(Cut::CallerStalled);
            }
        } else if (upload == Flow::Waiting || reply == Flow::Waiting) && worker.is_past(moved, self.idle_timeout.get())
        {
            self.end(Cut::Idle);
        }
    }

    /// Ends a request that would no longer be admitted.
    pub(crate) fn check_again(&self, snapshot: &Snapshot, now: Timestamp) {
        let Some((api, Some(route))) = self.routed.get().filter(|_| self.has_seat.get()) else { return };
        self.settle(false);
        let Ok(holder) =
            self.credential.get().map(|credential| credential.authenticate(&snapshot.mirror, now)).transpose()
        else {
            return self.end(Cut::Revoked);
        };
        if holder.is_some() && self.peer.worker.shared.is_stale(now) {
            return self.end(Cut::Stale);
        }
        if crate::throttle::deny(snapshot, self.head.address.0, api.id, holder.map(|(holder, _)| holder)).is_err() {
            return self.end(Cut::Denied);
        }
        let stands = snapshot.apis.get(&api.id).is_some_and(|api| !api.blocked)
            && holder.is_none_or(|(holder, _)| authorize(&snapshot.mirror, api, &api.guards[*route], holder).is_ok());
        if !stands && self.peer.worker.is_past(self.began, YOUNG) {
            self.end(Cut::Withdrawn);
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        self.settle(true);
        self.peer.flights.borrow_mut().retain(|other| other.strong_count() > 0);
        self.peer.progressed.set(self.peer.worker.now.get());
        observe::finish(self);
        if let Some(api) = self.api().filter(|_| self.has_seat.get()) {
            api.in_flight.fetch_sub(1, Relaxed);
            self.peer.worker.shared.in_flight.fetch_sub(1, Relaxed);
        }
    }
}
