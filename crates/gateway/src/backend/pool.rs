//! A worker's idle connections to backends. A pool has no size to set: the newest connection is used first, so
//! those that recent concurrency did not need grow old and are closed.

use std::cell::RefCell;
use std::error::Error;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use drawgate_model::HttpUrl;
use foldhash::HashMap;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;

use crate::body::Upload;

/// In calls of [`Pools::trim`], which come once a second.
const IDLE_ROUNDS: u32 = 30;

#[derive(Default)]
pub(crate) struct Pools(RefCell<HashMap<Arc<str>, Rc<Pool>>>);

#[derive(Default)]
pub(crate) struct Pool {
    idle: RefCell<Vec<(SendRequest<Upload>, u32)>>,
}

/// A connection in use.
pub(crate) struct Checkout {
    pub sender: SendRequest<Upload>,
    pool: Rc<Pool>,
}

impl Pools {
    pub(crate) fn of(&self, origin: &Arc<str>) -> Rc<Pool> {
        let mut pools = self.0.borrow_mut();
        match pools.get(origin) {
            Some(pool) => pool.clone(),
            None => pools.entry(origin.clone()).or_default().clone(),
        }
    }

    pub(crate) fn trim(&self) {
        self.0.borrow_mut().retain(|_, pool| {
            let mut idle = pool.idle.borrow_mut();
            idle.retain_mut(|(sender, rounds)| {
                *rounds += 1;
                *rounds <= IDLE_ROUNDS && !sender.is_closed()
            });
            !idle.is_empty() || Rc::strong_count(pool) > 1
        });
    }
}

impl Pool {
    pub(crate) fn take(self: &Rc<Self>) -> Option<Checkout> {
        let mut idle = self.idle.borrow_mut();
        let (sender, _) = std::iter::from_fn(|| idle.pop()).find(|(sender, _)| sender.is_ready())?;
        Some(Checkout { sender, pool: self.clone() })
    }

    pub(crate) async fn open(self: &Rc<Self>, url: &HttpUrl) -> Result<Checkout, Box<dyn Error>> {
        let (sender, connection) = http1::handshake(TokioIo::new(drawgate_outbound::connect(url, None).await?)).await?;
        tokio::task::spawn_local(connection);
        Ok(Checkout { sender, pool: self.clone() })
    }
}

impl Checkout {
    pub(crate) fn give_back(mut self) {
        if self.sender.is_ready() {
            self.pool.idle.borrow_mut().push((self.sender, 0));
        } else if !self.sender.is_closed() {
            // The backend answered before it had the whole request.
            tokio::task::spawn_local(async move {
                if let Ok(Ok(())) = tokio::time::timeout(Duration::from_secs(5), self.sender.ready()).await {
                    self.pool.idle.borrow_mut().push((self.sender, 0));
                }
            });
        }
    }
}
