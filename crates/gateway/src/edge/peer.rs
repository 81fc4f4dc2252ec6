//! One caller's connection, as its requests and its worker's supervisor see it.

use std::cell::{Cell, OnceCell, RefCell};
use std::net::IpAddr;
use std::rc::{Rc, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use drawgate_model::snapshot::Digest;
use http::HeaderValue;
use tokio::task::AbortHandle;

use super::accept::Accepted;
use super::tunnel::Tunnel;
use crate::flight::Flight;
use crate::worker::{Held, Worker};

/// How many more HTTP/2 requests a caller may cancel than it lets finish. A browser leaving a page cancels 100.
const RESETS: u32 = 300;
/// For a connection that is only here to be told 503, or that has said nothing when the gateway drains.
const BRIEF: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Order {
    Serve,
    /// Finish the requests under way, and take no more.
    Finish,
    Close,
}

pub(crate) struct Peer {
    pub worker: Rc<Worker>,
    pub address: IpAddr,
    /// The address as a header value.
    pub text: HeaderValue,
    /// Whether it is a proxy that may say who the caller is.
    pub trusted: bool,
    pub tls: bool,
    pub keeps_case: bool,
    /// Whether it came past the connection limit.
    pub is_surplus: bool,
    /// In the place of the worker's snapshot.
    pub trial: Option<Rc<Held>>,
    /// Set if its request is only being explained.
    pub inquiry: Option<Box<crate::errand::Inquiry>>,
    pub is_http2: Cell<bool>,
    pub certificate: OnceCell<Digest>,
    pub flights: RefCell<Vec<Weak<Flight>>>,
    /// What the connection turns into when its 101 has been sent.
    pub tunnel: Cell<Option<Box<Tunnel>>>,
    /// When it last took bytes from us, or a request of it ended.
    pub progressed: Cell<Instant>,
    /// When it began a head that is not whole yet.
    pub head_began: Cell<Option<Instant>>,
    pub(super) order: Cell<Order>,
    pub(super) waker: OnceCell<Waker>,
    /// The tasks of its HTTP/2 streams.
    pub(super) streams: RefCell<Vec<AbortHandle>>,
    resets_left: Cell<u32>,
}

impl Peer {
    pub(crate) fn connected(worker: Rc<Worker>, accepted: &Accepted) -> Self {
        let peer = Self::new(worker, accepted.address.ip());
        Self {
            trusted: peer.worker.shared.config.trusted_proxies.iter().any(|network| network.contains(&peer.address)),
            tls: accepted.kind.tls,
            keeps_case: accepted.kind.keeps_case,
            is_surplus: accepted.is_surplus,
            ..peer
        }
    }

    pub(crate) fn new(worker: Rc<Worker>, address: IpAddr) -> Self {
        let (address, now) = (address.to_canonical(), worker.now.get());
        Self {
            address,
            text: address.to_string().parse().unwrap_or_else(|_| HeaderValue::from_static("unknown")),
            trial: None,
            inquiry: None,
            trusted: false,
            tls: false,
            keeps_case: false,
            is_surplus: false,
            is_http2: Cell::new(false),
            certificate: OnceCell::new(),
            flights: RefCell::default(),
            tunnel: Cell::new(None),
            progressed: Cell::new(now),
            head_began: Cell::new(Some(now)),
            order: Cell::new(Order::Serve),
            waker: OnceCell::new(),
            streams: RefCell::default(),
            resets_left: Cell::new(RESETS),
            worker,
        }
    }

    pub(crate) fn give(&self, order: Order) {
        if order > self.order.get() {
            self.order.set(order);
            self.waker.get().into_iter().for_each(Waker::wake_by_ref);
        }
    }

    /// Ends one request by force: its stream on HTTP/2, and otherwise the connection.
    pub(crate) fn abandon(&self, stream: Option<tokio::task::Id>) {
        match self.streams.borrow().iter().find(|task| Some(task.id()) == stream) {
            Some(task) => task.abort(),
            None => self.give(Order::Close),
        }
    }

    /// Opening and cancelling streams in a loop makes work for backends that no stream limit bounds (CVE-2023-44487).
    pub(super) fn count_stream(&self, cancelled: bool) {
        match (cancelled, self.resets_left.get()) {
            (true, 0) => self.give(Order::Close),
            (true, left) => self.resets_left.set(left - 1),
            (false, left) => self.resets_left.set(RESETS.min(left + 1)),
        }
    }

    /// Closes a connection that is slow with a head, or has had no use for too long.
    pub(crate) fn supervise(&self) {
        let (worker, config) = (&self.worker, &self.worker.shared.config);
        self.count_stream(false);
        let is_brief = self.is_surplus || (self.order.get() == Order::Finish && self.head_began.get().is_some());
        let (since, limit) = self
            .head_began
            .get()
            .map_or((self.progressed.get(), config.idle_timeout), |began| (began, config.head_timeout));
        if self.flights.borrow().is_empty() && worker.is_past(since, if is_brief { limit.min(BRIEF) } else { limit }) {
            self.give(Order::Close);
        }
    }
}
