//! The faults of the soak test, and how each begins and ends.

use std::process::Command;
use std::time::Duration;

use drawgate_model::{Clock, Period};
use drawgate_testbed::Process;
use fastrand::Rng;
use rustix::process::{Pid, Signal, geteuid, kill_process};

use super::cluster::{CONTROLS, Cluster, GATEWAYS, Node};
use crate::clocks::set_clock;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Gateway(usize),
    Control(usize),
    Database,
    Redis,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Kill,
    Pause,
    CutLink,
    SilentLink,
    SlowDisk,
    ClockStep(&'static str),
    StalledClients,
}

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: Kind,
    pub part: Part,
}

/// What a fault holds while it lasts. Dropping it leaves no process stopped.
#[derive(Default)]
pub struct Ongoing {
    killed: Option<Setup>,
    paused: Vec<u32>,
    _tracer: Option<Process>,
    _clients: Vec<Connection>,
}

fn signal(ids: &[u32], signal: Signal) {
    for id in ids {
        // One of PostgreSQL's processes may have just ended.
        kill_process(Pid::from_raw(*id as i32).unwrap(), signal).ok();
    }
}

impl Drop for Ongoing {
    fn drop(&mut self) {
        signal(&self.paused, Signal::CONT);
    }
}

fn is_possible(kind: Kind) -> bool {
    match kind {
        Kind::SlowDisk if !geteuid().is_root() => {
            drawgate_testbed::skip("the soak test's slow disks", "run it as root");
            false
        }
        Kind::SlowDisk => has("strace", "strace"),
        // A step across the new year would rightly begin the quota's next window.
        Kind::ClockStep(_) => {
            let (now, margin) = (Clock::system().now(), Duration::from_secs(4 * 3600));
            Period::Months(12).window(now - margin) == Period::Months(12).window(now + margin)
        }
        _ => true,
    }
}

/// Gives every possible fault once, in random rounds of one or two.
pub fn deal(random: &mut Rng, has_redis: bool) -> Vec<Vec<Fault>> {
    use Kind::*;
    let of_nodes = [Kill, Pause, CutLink, SilentLink, ClockStep("-1h"), ClockStep("+3h"), StalledClients];
    let mut deck = vec![Fault { kind: SlowDisk, part: Part::Gateway(random.usize(..GATEWAYS)) }];
    deck.extend(of_nodes.map(|kind| Fault { kind, part: Part::Gateway(random.usize(..GATEWAYS)) }));
    deck.extend(of_nodes.map(|kind| Fault { kind, part: Part::Control(random.usize(..CONTROLS)) }));
    deck.extend([Kill, Pause, SlowDisk].map(|kind| Fault { kind, part: Part::Database }));
    if has_redis {
        deck.extend([Kill, Pause].map(|kind| Fault { kind, part: Part::Redis }));
    }
    deck.retain(|fault| is_possible(fault.kind));
    random.shuffle(&mut deck);
    let is_of_a_link = |fault: &Fault| matches!(fault.kind, CutLink | SilentLink);
    let mut rounds = Vec::new();
    for pair in deck.chunks(2) {
        match pair {
            // A process that is dead or stopped can take no second fault, but its links can.
            [one, other] if one.part == other.part && !pair.iter().any(is_of_a_link) => {
                rounds.extend([vec![*one], vec![*other]]);
            }
            _ => rounds.push(pair.to_vec()),
        }
    }
    rounds
}

/// Has strace hold up each flush to disk for two seconds.
fn slow_down_disk(ids: &[u32]) -> Process {
    let mut strace = Command::new("strace");
    strace.args(["-f", "-qqq", "-o", "/dev/null", "-e", "trace=fsync,fdatasync"]);
    strace.args(["-e", "inject=fsync,fdatasync:delay_enter=2s"]);
    let strace = Process::spawn(strace.args(ids.iter().map(|id| format!("--attach={id}")))).unwrap();
    let status = || std::fs::read_to_string(format!("/proc/{}/status", ids[0])).unwrap();
    eventually("strace has attached", || !status().contains("TracerPid:\t0\n"));
    strace
}

/// Opens connections that are idle, that stop within a head, that stop within a body, and that read nothing.
fn stall(port: u16, upload: Request, download: Request) -> Vec<Connection> {
    let upload = upload.header("Content-Type", "application/json").body(vec![b' '; 40_000]).bytes();
    let starts = [&[][..], &upload[..20], &upload[..30_000], &download.bytes()];
    let open = |start: &&[u8]| {
        let mut connection = Connection::open(port);
        connection.write(start).unwrap();
        connection
    };
    starts.iter().cycle().take(80).map(open).collect()
}

impl Part {
    fn node(self, cluster: &mut Cluster) -> &mut Node {
        match self {
            Self::Gateway(index) => &mut cluster.gateways[index],
            Self::Control(index) => &mut cluster.controls[index],
            Self::Database | Self::Redis => panic!("{self:?} is not a node"),
        }
    }

    fn process_ids(self, cluster: &mut Cluster) -> Vec<u32> {
        match self {
            Self::Database => cluster.database.process_ids().unwrap(),
            Self::Redis => vec![cluster.redis.as_ref().unwrap().process.child.id()],
            _ => vec![self.node(cluster).server().process.child.id()],
        }
    }
}

impl Fault {
    pub fn begin(self, cluster: &mut Cluster) -> Ongoing {
        let mut ongoing = Ongoing::default();
        match (self.kind, self.part) {
            (Kind::Kill, Part::Database) => cluster.database.crash(),
            (Kind::Kill, Part::Redis) => cluster.redis.as_mut().unwrap().process.kill(),
            (Kind::Kill, part) => {
                part.node(cluster).assert_sound();
                ongoing.killed = part.node(cluster).server.take().map(Server::kill);
            }
            (Kind::Pause, part) => {
                ongoing.paused = part.process_ids(cluster);
                signal(&ongoing.paused, Signal::STOP);
            }
            (Kind::CutLink, part) => part.node(cluster).links.iter().for_each(|link| link.cut(true)),
            (Kind::SilentLink, part) => part.node(cluster).links.iter().for_each(|link| link.silence(true)),
            (Kind::SlowDisk, part) => ongoing._tracer = Some(slow_down_disk(&part.process_ids(cluster))),
            (Kind::ClockStep(shift), part) => set_clock(&part.node(cluster).server().setup, shift),
            (Kind::StalledClients, Part::Gateway(index)) => {
                let gateway = cluster.gateways[index].server();
                let [upload, download] = ["POST /stalled/1", "GET /stalled/1/large"].map(|line| gateway.call(line));
                ongoing._clients = stall(gateway.port("gateway.http"), upload, download);
            }
            (Kind::StalledClients, part) => {
                let admin = cluster.admin.clone();
                let control = part.node(cluster).server();
                let [upload, download] = ["POST /apply", "GET /export"].map(|it| control.anonymous(it).bearer(&admin));
                ongoing._clients = stall(control.port("control.http"), upload, download);
            }
        }
        ongoing
    }

    pub fn end(self, mut ongoing: Ongoing, cluster: &mut Cluster) {
        match (self.kind, self.part) {
            (Kind::Kill, Part::Database) => cluster.database.restart().unwrap(),
            (Kind::Kill, Part::Redis) => cluster.redis.as_mut().unwrap().restart().unwrap(),
            (Kind::Kill, part) => {
                part.node(cluster).server = ongoing.killed.take().map(Setup::start_without_signing_in)
            }
            (Kind::CutLink, part) => part.node(cluster).links.iter().for_each(|link| link.cut(false)),
            (Kind::SilentLink, part) => part.node(cluster).links.iter().for_each(|link| link.silence(false)),
            (Kind::ClockStep(_), part) => set_clock(&part.node(cluster).server().setup, "+0"),
            (Kind::Pause | Kind::SlowDisk | Kind::StalledClients, _) => drop(ongoing),
        }
    }
}
