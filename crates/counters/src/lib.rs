//! The ledgers of quotas on Redis or Valkey: one server, a master that Sentinel names, or a Cluster.

mod address;
mod servers;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use drawgate_model::protocol::{Lease, LeaseRequest};
use drawgate_model::{Clock, Timestamp};
use futures_util::future::try_join_all;
use redis::{ErrorKind, RedisResult};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

pub use address::Address;
pub use servers::Access;
use servers::{Connection, Servers};

const LEDGER: &str = include_str!("ledger.lua");
/// Lua counts in doubles.
const LARGEST: u64 = 1 << 52;
/// A server that is down is dialled no more often, however many quotas want it.
const REST: Duration = Duration::from_millis(200);

pub struct Redis {
    clock: Clock,
    /// How far the server's clock is ahead of ours, in milliseconds.
    lead: AtomicI64,
    line: Mutex<Line>,
    /// Connections live here, and so outlast the workers that ask.
    runtime: Handle,
}

struct Line {
    servers: Servers,
    open: Option<Arc<Connection>>,
    failure: Option<(Instant, String)>,
}

impl Redis {
    /// It connects when it is first asked.
    pub fn new(address: &Address, access: Access, clock: Clock) -> Result<Arc<Self>, String> {
        let servers = Servers::new(address, access).map_err(|error| error.to_string())?;
        let line = Mutex::new(Line { servers, open: None, failure: None });
        Ok(Arc::new(Self { clock, lead: AtomicI64::new(0), line, runtime: Handle::current() }))
    }

    /// Fails if the server refuses the login, the database or a command, since waiting would not mend that.
    pub async fn check_rights(&self) -> Result<(), String> {
        let probe = async {
            let connection = self.line.lock().await.servers.connect().await?;
            self.lease_one(&connection, &LeaseRequest::probe(false)).await
        };
        // A refusal in a script, or during the greeting, has its code only in the text.
        let refusals = [
            "NOPERM",
            "NoPerm",
            "NOAUTH",
            "WRONGPASS",
            "ACL failure",
            "can't run this command",
            "refused to switch database",
        ];
        match probe.await {
            Err(error)
                if error.kind() == ErrorKind::AuthenticationFailed
                    || refusals.iter().any(|words| format!("{error} {error:?}").contains(words)) =>
            {
                Err(error.to_string())
            }
            _ => Ok(()),
        }
    }

    /// One lease for each request, in their order.
    pub async fn lease(self: &Arc<Self>, requests: Vec<LeaseRequest>) -> Result<Vec<Lease>, String> {
        let redis = self.clone();
        let work = self.runtime.spawn(async move {
            // The ledger knows a repeated request by its serial number.
            match redis.attempt(&requests).await {
                Err(_) => redis.attempt(&requests).await,
                leases => leases,
            }
        });
        work.await.map_err(|error| error.to_string())?
    }

    async fn attempt(&self, requests: &[LeaseRequest]) -> Result<Vec<Lease>, String> {
        let connection = self.connection().await?;
        let leases = try_join_all(requests.iter().map(|request| self.lease_one(&connection, request))).await;
        if leases.is_err() {
            // The server may be a replica by now.
            self.line.lock().await.open.take_if(|open| Arc::ptr_eq(open, &connection));
        }
        leases.map_err(|error| error.to_string())
    }

    async fn connection(&self) -> Result<Arc<Connection>, String> {
        let line = &mut *self.line.lock().await;
        match (&line.open, &line.failure) {
            (Some(open), _) => Ok(open.clone()),
            (None, Some((at, why))) if at.elapsed() < REST => Err(why.clone()),
            _ => match line.servers.connect().await {
                Ok(connection) => Ok(line.open.insert(Arc::new(connection)).clone()),
                Err(error) => Err(line.failure.insert((Instant::now(), error.to_string())).1.clone()),
            },
        }
    }

    /// The calendar is ours and the clock the server's: it refuses a window that does not hold its present.
    async fn lease_one(&self, connection: &Connection, request: &LeaseRequest) -> RedisResult<Lease> {
        let LeaseRequest { counter, limit, wanted, spent, holder, handed_back: (back_start, back_total), .. } = request;
        for _ in 0..4 {
            let window = counter.per.window(Timestamp(self.clock.now().0 + self.lead.load(Ordering::Relaxed)));
            let mut command = redis::cmd("EVAL");
            command.arg(LEDGER).arg(1).arg(format!("drawgate:quota:{}", counter.name));
            command.arg(&[window.start.0, window.end.0]).arg(&[limit, wanted, spent].map(|it| LARGEST.min(*it)));
            command.arg(back_start.0).arg(back_total).arg(holder.to_string()).arg(request.serial);
            command.arg(request.unanswered.iter().map(u64::to_string).collect::<Vec<_>>().join(" "));
            let reply = connection.run(&command).await?;
            if let [now, granted, remaining, handed_back, start, end] = reply[..] {
                let [granted, remaining, handed_back] = [granted, remaining, handed_back].map(i64::unsigned_abs);
                let (window_start, ends_in) = (Timestamp(start), Timestamp(end).since(Timestamp(now)));
                return Ok(Lease { granted, remaining, handed_back, window_start, ends_in });
            }
            reply.first().inspect(|now| self.lead.store(*now - self.clock.now().0, Ordering::Relaxed));
        }
        Err((ErrorKind::Client, "the server's clock cannot be followed").into())
    }
}
