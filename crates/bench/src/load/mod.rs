//! The load generator: users in a closed loop, or calls at a fixed rate.

mod script;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use drawgate_http::{Io, client_config};
use drawgate_model::HttpUrl;
use hdrhistogram::Histogram;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsConnector;

pub use script::{Calls, Script, message, post};

use crate::Result;
use crate::machine::Core;
use crate::wire::Inbox;

const PATIENCE: Duration = Duration::from_secs(30);
const OPENING_AT_ONCE: usize = 32;

#[derive(Clone)]
pub struct Target {
    host: String,
    port: u16,
    tls: Option<TlsConnector>,
    /// Our own servers leave the load one core. For any other it takes half of them.
    is_ours: bool,
}

impl Target {
    pub fn local(port: u16, certificate: Option<&[u8]>) -> Result<Self> {
        let tls =
            certificate.map(|pem| client_config(Some(pem), None)).transpose()?.map(|config| Arc::new(config).into());
        Ok(Self { host: "localhost".into(), port, tls, is_ours: true })
    }

    pub fn given(url: &HttpUrl, ca: Option<&[u8]>) -> Result<Self> {
        let tls = url.tls.then(|| client_config(ca, None)).transpose()?.map(|config| Arc::new(config).into());
        Ok(Self { host: url.host.clone(), port: url.port, tls, is_ours: false })
    }

    pub fn threads(&self) -> usize {
        if self.is_ours { 1 } else { std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)) }
    }

    async fn open(&self) -> Result<Box<dyn Io>> {
        let opened = async {
            let stream = TcpStream::connect((if self.is_ours { "127.0.0.1" } else { &self.host }, self.port)).await?;
            stream.set_nodelay(true)?;
            // Tens of thousands of connections in TIME_WAIT would use up the ports.
            socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
            Ok::<Box<dyn Io>, crate::Error>(match &self.tls {
                Some(tls) => {
                    Box::new(tls.connect(rustls::pki_types::ServerName::try_from(self.host.clone())?, stream).await?)
                }
                None => Box::new(stream),
            })
        };
        timeout(PATIENCE, opened).await.unwrap_or(Err("no connection within 30 s".into()))
    }
}

pub struct Tally {
    /// Of the calls with the right reply, in microseconds.
    pub latency: Histogram<u64>,
    pub errors: u64,
    pub first_error: Option<String>,
}

impl Tally {
    pub fn new() -> Result<Self> {
        Ok(Self { latency: Histogram::new(3)?, errors: 0, first_error: None })
    }

    pub fn add(&mut self, other: &Self) -> Result<()> {
        (self.errors, self.first_error) =
            (self.errors + other.errors, self.first_error.take().or(other.first_error.clone()));
        Ok(self.latency.add(&other.latency)?)
    }
}

struct Shared {
    target: Target,
    script: Arc<dyn Script>,
    rate: Option<u32>,
    began: Instant,
    turns: AtomicU64,
    most_turns: u64,
    tally: Mutex<Tally>,
}

/// It runs until it is dropped.
pub struct Load {
    shared: Arc<Shared>,
    users: Vec<tokio::task::JoinHandle<()>>,
    runtime: Runtime,
}

impl Load {
    /// Returns once every connection is open. The users begin in turn over `stagger`, so that a slow backend sees no waves.
    pub fn start(
        target: &Target,
        script: Arc<dyn Script>,
        users: u32,
        rate: Option<u32>,
        stagger: Duration,
    ) -> Result<Self> {
        Self::of_turns(target, script, (users, u64::MAX), rate, stagger)
    }

    /// Makes this many calls, all of which must succeed.
    pub fn once(target: &Target, script: Arc<dyn Script>, calls: usize) -> Result<()> {
        let load = Self::of_turns(target, script, (16, calls as u64), None, Duration::ZERO)?;
        while !load.users.iter().all(|user| user.is_finished()) && load.shared.tally.lock().errors == 0 {
            crate::lab::pause(Duration::from_millis(5))?;
        }
        load.finish().map(drop)
    }

    fn of_turns(
        target: &Target,
        script: Arc<dyn Script>,
        (users, most_turns): (u32, u64),
        rate: Option<u32>,
        stagger: Duration,
    ) -> Result<Self> {
        let (mut runtime, is_ours) = (tokio::runtime::Builder::new_multi_thread(), target.is_ours);
        runtime.worker_threads(target.threads()).enable_all().on_thread_start(move || {
            if is_ours {
                Core::Load.take()
            }
        });
        let (runtime, turns) = (runtime.build()?, Arc::new(Semaphore::new(OPENING_AT_ONCE)));
        let open = |_| {
            let (target, turns) = (target.clone(), turns.clone());
            runtime.spawn(async move { (turns.acquire().await, target.open().await).1 })
        };
        let mut connections = Vec::new();
        for opening in (0..users).map(open).collect::<Vec<_>>() {
            crate::lab::go_on()?;
            let count = connections.len() + 1;
            connections.push(
                runtime.block_on(opening)?.map_err(|why| {
                    format!("cannot open connection {count} to {}:{}: {why}", target.host, target.port)
                })?,
            );
        }
        let (target, began, tally) = (target.clone(), Instant::now(), Mutex::new(Tally::new()?));
        let shared = Arc::new(Shared { target, script, rate, began, turns: AtomicU64::new(0), most_turns, tally });
        let stagger = if rate.is_some() { Duration::ZERO } else { stagger };
        let user = |(index, io)| runtime.spawn(shared.clone().user(io, stagger * index / users));
        Ok(Self { users: (0..users).zip(connections).map(user).collect(), shared, runtime })
    }

    /// What has ended since the last time.
    pub fn take(&self) -> Result<Tally> {
        Ok(std::mem::replace(&mut self.shared.tally.lock(), Tally::new()?))
    }

    /// Fails if any call has.
    pub fn finish(self) -> Result<Tally> {
        let tally = self.take()?;
        drop(self.runtime);
        tally
            .first_error
            .clone()
            .map_or(Ok(tally), |first| Err(format!("calls failed, the first with: {first}").into()))
    }
}

impl Shared {
    async fn user(self: Arc<Self>, io: Box<dyn Io>, wait: Duration) {
        let (mut connection, mut request, mut kept) = (Some((io, Inbox::default())), Vec::new(), String::new());
        sleep(wait).await;
        loop {
            let turn = self.turns.fetch_add(1, Relaxed);
            if turn >= self.most_turns {
                return;
            }
            request.clear();
            self.script.write(turn, &kept, &mut request);
            // A call that had to wait for a free user counts from when it was due. One that was in time counts from
            // when it is sent, since our timer's lateness is not the server's.
            let began = match self.rate.map(|rate| self.began + Duration::from_secs_f64(turn as f64 / f64::from(rate)))
            {
                Some(due) if due <= Instant::now() => due,
                Some(due) => (sleep_until(due).await, Instant::now()).1,
                None => Instant::now(),
            };
            let outcome = timeout(PATIENCE, self.call(&mut connection, &request, &mut kept)).await;
            let Err(why) = outcome.unwrap_or(Err("no reply within 30 s".into())) else {
                self.tally.lock().latency.record(began.elapsed().as_micros() as u64).ok();
                continue;
            };
            {
                let mut tally = self.tally.lock();
                tally.errors += 1;
                tally.first_error.get_or_insert_with(|| why.to_string());
            }
            if connection.is_none() {
                sleep(Duration::from_millis(10)).await;
            }
        }
    }

    /// Gives the connection back only if it can be used again.
    async fn call(
        &self,
        connection: &mut Option<(Box<dyn Io>, Inbox)>,
        request: &[u8],
        kept: &mut String,
    ) -> Result<()> {
        let (mut io, mut inbox) = match connection.take() {
            Some(open) => open,
            None => (self.target.open().await?, Inbox::default()),
        };
        io.write_all(request).await?;
        io.flush().await?;
        let reply = inbox.read(&mut io, true).await?;
        let (verdict, closes) = (self.script.check(reply.status, reply.body, kept), reply.closes);
        *connection = (!closes).then_some((io, inbox));
        verdict
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Backend;
    use crate::options::Expect;

    fn tally(delay: u32, expect: Expect, (users, turns): (u32, u64), rate: Option<u32>) -> Tally {
        let backend = Backend::start().expect("a backend");
        let port = backend.open_port().expect("a port");
        port.delay(delay);
        let (target, calls) = (
            Target::local(port.number, None).expect("a target"),
            Calls::new("a", &[("/".into(), String::new())], 50, expect),
        );
        let load = Load::of_turns(&target, calls, (users, turns), rate, Duration::ZERO).expect("a load");
        drawgate_testbed::wait_for(PATIENCE, || load.users.iter().all(|user| user.is_finished()).then_some(()));
        assert_eq!(port.calls(), turns);
        load.take().expect("a tally")
    }

    #[test]
    fn a_reply_that_was_not_transformed_is_an_error() {
        let counts = |expect| Some(tally(0, expect, (4, 100), None)).map(|it| (it.latency.len(), it.errors));
        assert_eq!([counts(Expect::Echo), counts(Expect::Mediation)], [Some((100, 0)), Some((0, 100))]);
    }

    /// The backend takes 20 ms at the least, so these bounds hold on any machine.
    #[test]
    fn at_a_fixed_rate_the_wait_for_a_slow_server_is_counted() {
        let late = tally(20, Expect::Echo, (1, 20), Some(1000));
        assert!(
            late.latency.max() >= 20 * 20_000 - 19 * 1000 && late.latency.min() >= 19_000,
            "{}",
            late.latency.max()
        );
    }
}
