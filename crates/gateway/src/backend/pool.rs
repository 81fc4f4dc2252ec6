//! A worker's connections to backends. A pool has no size to set: the newest idle connection is used first, so those
//! that recent concurrency did not need grow old and are closed.

use std::cell::{Cell, RefCell};
use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use drawgate_outbound::{ConnectError, Destination};
use foldhash::HashMap;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::TokioIo;
use tokio::task::{AbortHandle, spawn_local};

use super::direct::{Direct, Shelf};
use super::target::{Busy, Target};
use crate::body::{Inbound, Upload};
use crate::edge::connection::WINDOW;
use crate::wire::{Outbox, Wire};

/// In calls of [`Pools::trim`], which come once a second.
const IDLE_ROUNDS: u32 = 30;
/// On one HTTP/2 connection, if the backend allows as many.
const MAX_STREAMS: usize = 100;

type Sent = Result<Response<Inbound>, Broken>;

/// Why an exchange gave no answer.
pub(super) struct Broken {
    /// The request, if none of it was sent.
    pub unsent: Option<Box<Request<Upload>>>,
    /// Whether the backend did answer, but not in HTTP.
    pub answered: bool,
    pub cause: String,
}

fn chain(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Speech {
    /// HTTP/1.1 with no task of its own.
    Direct,
    Http1 {
        keeps_case: bool,
    },
    Http2,
}

pub(crate) struct Pools(RefCell<HashMap<Arc<str>, Rc<Pool>>>, Rc<Outbox>);

#[derive(Default)]
struct Pool {
    direct: Shelf,
    /// Those that keep the case of header names are apart from those that do not.
    idle: [RefCell<Vec<Single>>; 2],
    shared: RefCell<Vec<Rc<Multiplexed>>>,
    /// Held while an HTTP/2 connection is opened, so that a burst of calls opens one.
    opening: tokio::sync::Mutex<()>,
}

/// An HTTP/1 connection. It is closed when dropped, whatever it is in the middle of.
struct Single {
    sender: http1::SendRequest<Upload>,
    address: IpAddr,
    keeps_case: bool,
    idle_rounds: u32,
    task: AbortHandle,
}

impl Drop for Single {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// An HTTP/2 connection. Each call on it holds a reference.
struct Multiplexed {
    sender: http2::SendRequest<Upload>,
    address: IpAddr,
    idle_rounds: Cell<u32>,
    /// How many streams the backend takes at once.
    allowed: Rc<Cell<usize>>,
}

enum Connection {
    /// Taken by its exchange, whose body shelves it again.
    Direct(Option<Direct>),
    Single(Single),
    Multiplexed(Rc<Multiplexed>),
}

/// A connection in use.
pub(crate) struct Checkout {
    connection: Connection,
    pool: Rc<Pool>,
    pub(super) is_reused: bool,
    _busy: Option<Busy>,
}

impl Pools {
    pub(crate) fn new(outbox: Rc<Outbox>) -> Self {
        Self(RefCell::default(), outbox)
    }
    pub(super) async fn connect(
        &self,
        target: &Target,
        speech: Speech,
        reuse: bool,
        patience: Duration,
    ) -> Result<Checkout, ConnectError> {
        let pool = self.of(&target.pool);
        let (connection, is_reused) = match speech {
            Speech::Direct => {
                let mut found = None;
                if reuse && !pool.direct.borrow().is_empty() {
                    let addresses = target.http1.addresses().await?;
                    let mut idle = std::iter::from_fn(|| pool.direct.borrow_mut().pop());
                    found = idle.find_map(|mut it| (it.is_quiet() && is_current(&addresses, it.address)).then_some(it));
                }
                match found {
                    Some(direct) => (Connection::Direct(Some(direct)), true),
                    None => {
                        let (io, address) =
                            Box::pin(target.http1.dial_over(patience, |stream| Wire::new(stream, &self.1))).await?;
                        (Connection::Direct(Some(Direct::new(io, address))), false)
                    }
                }
            }
            Speech::Http2 => Box::pin(pool.multiplexed(&target.http2, patience)).await?,
            Speech::Http1 { keeps_case } => {
                let idle = &pool.idle[usize::from(keeps_case)];
                let mut found = None;
                if reuse && !idle.borrow().is_empty() {
                    let addresses = target.http1.addresses().await?;
                    let is_good = |it: &Single| it.sender.is_ready() && is_current(&addresses, it.address);
                    found = std::iter::from_fn(|| idle.borrow_mut().pop()).find(is_good);
                }
                match found {
                    Some(single) => (Connection::Single(single), true),
                    None => {
                        (Connection::Single(Box::pin(Single::open(&target.http1, keeps_case, patience)).await?), false)
                    }
                }
            }
        };
        Ok(Checkout { connection, pool, is_reused, _busy: None })
    }

    fn of(&self, name: &Arc<str>) -> Rc<Pool> {
        let mut pools = self.0.borrow_mut();
        match pools.get(name) {
            Some(pool) => pool.clone(),
            None => pools.entry(name.clone()).or_default().clone(),
        }
    }

    pub(crate) fn trim(&self) {
        self.0.borrow_mut().retain(|_, pool| {
            pool.direct.borrow_mut().retain_mut(|it| {
                it.idle_rounds += 1;
                it.idle_rounds <= IDLE_ROUNDS && it.is_quiet()
            });
            for idle in &pool.idle {
                idle.borrow_mut().retain_mut(|it| {
                    it.idle_rounds += 1;
                    it.idle_rounds <= IDLE_ROUNDS && !it.sender.is_closed()
                });
            }
            pool.shared.borrow_mut().retain(|it| {
                it.idle_rounds.set(if Rc::strong_count(it) > 1 { 0 } else { it.idle_rounds.get() + 1 });
                it.idle_rounds.get() <= IDLE_ROUNDS && !it.sender.is_closed()
            });
            Rc::strong_count(pool) > 1
                || !pool.direct.borrow().is_empty()
                || pool.idle.iter().any(|idle| !idle.borrow().is_empty())
                || !pool.shared.borrow().is_empty()
        });
    }
}

/// A connection to an address that its name has left is not used again.
fn is_current(addresses: &Option<Arc<[IpAddr]>>, address: IpAddr) -> bool {
    addresses.as_ref().is_none_or(|all| all.contains(&address))
}

fn failed_handshake(error: hyper::Error) -> ConnectError {
    ConnectError::Tcp(io::Error::other(error))
}

impl Single {
    async fn open(destination: &Destination, keeps_case: bool, patience: Duration) -> Result<Self, ConnectError> {
        let (io, address) = destination.dial(patience).await?;
        let mut http = http1::Builder::new();
        http.preserve_header_case(keeps_case).title_case_headers(keeps_case).max_buf_size(WINDOW as usize);
        let (sender, connection) = http.handshake(TokioIo::new(io)).await.map_err(failed_handshake)?;
        Ok(Self {
            sender,
            address,
            keeps_case,
            idle_rounds: 0,
            task: spawn_local(connection.with_upgrades()).abort_handle(),
        })
    }
}

impl Pool {
    async fn multiplexed(
        &self,
        destination: &Destination,
        patience: Duration,
    ) -> Result<(Connection, bool), ConnectError> {
        let find_or_open = async {
            let addresses = destination.addresses().await?;
            let has_room = |it: &&Rc<Multiplexed>| {
                Rc::strong_count(it) <= it.allowed.get() && !it.sender.is_closed() && is_current(&addresses, it.address)
            };
            let find = || self.shared.borrow().iter().find(has_room).cloned().inspect(|it| it.idle_rounds.set(0));
            let _turn = if find().is_some() { None } else { Some(self.opening.lock().await) };
            if let Some(found) = find() {
                return Ok((Connection::Multiplexed(found), true));
            }
            let (io, address) = destination.dial(patience).await?;
            let mut http = http2::Builder::new(Local);
            // With room for every stream's window, one slow caller cannot hold up the others. The h2 crate also lets
            // small frames that wait cost half of the connection's window in overhead, and closes the connection past
            // that. The streams' windows bound the data, so the connection's can be as large as HTTP/2 allows.
            http.initial_stream_window_size(WINDOW)
                .initial_connection_window_size(i32::MAX as u32)
                .max_send_buf_size(WINDOW as usize);
            let (sender, mut connection) =
                http.max_header_list_size(WINDOW).handshake(TokioIo::new(io)).await.map_err(failed_handshake)?;
            let allowed = Rc::new(Cell::new(MAX_STREAMS));
            let noted = allowed.clone();
            spawn_local(std::future::poll_fn(move |cx| {
                noted.set(connection.current_max_send_streams().clamp(1, MAX_STREAMS));
                Pin::new(&mut connection).poll(cx)
            }));
            let opened = Rc::new(Multiplexed { sender, address, idle_rounds: Cell::new(0), allowed });
            self.shared.borrow_mut().push(opened.clone());
            Ok((Connection::Multiplexed(opened), false))
        };
        tokio::time::timeout(patience, find_or_open).await.map_err(|_| ConnectError::TimedOut)?
    }
}

impl Checkout {
    pub(super) fn counting(self, busy: Option<Busy>) -> Self {
        Self { _busy: busy, ..self }
    }

    pub(super) fn send(&mut self, request: Box<Request<Upload>>) -> Pin<Box<dyn Future<Output = Sent>>> {
        let from_hyper = |sent: Result<Response<Incoming>, TrySendError<Request<Upload>>>| {
            sent.map(|response| response.map(Inbound::Hyper)).map_err(|mut failure| {
                let unsent = failure.take_message().map(Box::new);
                Broken { unsent, answered: failure.error().is_parse(), cause: chain(failure.error()) }
            })
        };
        match &mut self.connection {
            Connection::Direct(direct) => {
                let (direct, shelf) = (direct.take(), self.pool.direct.clone());
                Box::pin(async move {
                    let sent = match direct {
                        Some(direct) => direct.exchange(request, shelf).await,
                        None => Err(io::ErrorKind::NotConnected.into()),
                    };
                    let broken = |error: io::Error| Broken {
                        unsent: None,
                        answered: error.kind() == io::ErrorKind::InvalidData,
                        cause: chain(&error),
                    };
                    sent.map(|response| response.map(Inbound::Direct)).map_err(broken)
                })
            }
            Connection::Single(single) => {
                let sent = single.sender.try_send_request(*request);
                Box::pin(async move { from_hyper(sent.await) })
            }
            Connection::Multiplexed(shared) => {
                let sent = shared.sender.clone().try_send_request(*request);
                Box::pin(async move { from_hyper(sent.await) })
            }
        }
    }

    /// After a silence the connection may be dead, so no further call is put on it.
    pub(super) fn distrust(self) {
        if let Connection::Multiplexed(own) = &self.connection {
            self.pool.shared.borrow_mut().retain(|other| !Rc::ptr_eq(own, other));
        }
    }

    pub(crate) fn give_back(self) {
        let (Connection::Single(mut single), pool) = (self.connection, self.pool) else { return };
        let shelve = move |mut single: Single| {
            single.idle_rounds = 0;
            pool.idle[usize::from(single.keeps_case)].borrow_mut().push(single);
        };
        if single.sender.is_ready() {
            shelve(single);
        } else if !single.sender.is_closed() {
            // The backend answered before it had the whole request.
            spawn_local(async move {
                if let Ok(Ok(())) = tokio::time::timeout(Duration::from_secs(30), single.sender.ready()).await {
                    shelve(single);
                }
            });
        }
    }
}

#[derive(Clone)]
struct Local;

impl<F: Future + 'static> hyper::rt::Executor<F> for Local {
    fn execute(&self, task: F) {
        spawn_local(task);
    }
}
