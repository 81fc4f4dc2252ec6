//! The processes of the soak test. Each link between them passes through a relay.

use drawgate_testbed::{DatabaseServer, Engine, RedisServer};

use crate::clocks::with_a_settable_clock;
use crate::support::*;

pub const CONTROLS: usize = 2;
pub const GATEWAYS: usize = 3;

pub struct Node {
    /// A node that has been killed has none.
    pub server: Option<Server>,
    /// A control node's way to the database, or a gateway's to each control node.
    pub links: Vec<Relay>,
}

/// The fields are stopped in this order.
pub struct Cluster {
    pub gateways: Vec<Node>,
    pub controls: Vec<Node>,
    pub redis: Option<RedisServer>,
    pub database: DatabaseServer,
    pub backend: Backend,
    /// A management token with the role `admin`.
    pub admin: String,
}

impl Node {
    fn start(setup: Setup, links: Vec<Relay>) -> Option<Self> {
        let setup = with_a_settable_clock(setup.set("log.level=warn"))?;
        Some(Self { server: Some(setup.start_without_signing_in()), links })
    }

    pub fn server(&self) -> &Server {
        self.server.as_ref().unwrap()
    }

    /// A process has not ended by itself, and has logged no bug.
    pub fn assert_sound(&mut self) {
        let server = self.server.as_mut().unwrap();
        let log = server.log();
        assert_eq!(server.process.child.try_wait().unwrap(), None, "{log}");
        assert_eq!(log.lines().find(|line| line.contains("panicked") || line.contains("damaged")), None);
    }
}

impl Cluster {
    pub fn start(engine: Engine, counts_on_redis: bool) -> Option<Self> {
        let database = DatabaseServer::start(engine).unwrap()?;
        let redis = match counts_on_redis {
            true => Some(RedisServer::start("appendonly yes\nappendfsync always").unwrap()?),
            false => None,
        };
        let installation = Installation::on(&database);
        let mut controls = Vec::new();
        for index in 0..CONTROLS {
            let link = Relay::to(database.port);
            let url = database.url.replace(&database.port.to_string(), &link.port.to_string());
            let setup = installation.member(&format!("c{index}"), "control,keys").set(&format!("database.url={url}"));
            controls.push(Node::start(setup.set("database.purge_interval=3s"), vec![link])?);
        }
        let mut gateways = Vec::new();
        for index in 0..GATEWAYS {
            let links: Vec<_> = controls.iter().map(|it| Relay::to(it.server().port("control.http"))).collect();
            let urls: Vec<_> = links.iter().map(|link| link.url.clone()).collect();
            let mut setup = gateway(&format!("g{index}"), &urls).set("counters.unreachable=refuse");
            if let Some(redis) = &redis {
                setup = setup.set(&format!("counters.url=redis://127.0.0.1:{}", redis.port));
            }
            gateways.push(Node::start(setup, links)?);
        }
        let backend = Backend::answering(|request, caller| {
            caller.write(ok("", &"x".repeat(if request.target() == "/large" { 8 << 20 } else { 1 })))
        });
        let first = controls[0].server.as_mut().unwrap();
        first.admin = first.sign_in("admin");
        // A session would end when a clock steps ahead.
        first.apply("{kind: ServiceAccount, name: writer, roles: [admin]}").ok();
        let admin = text(&first.json("token create writer"), "token").to_owned();
        Some(Self { gateways, controls, redis, database, backend, admin })
    }

    pub fn assert_sound(&mut self) {
        self.controls.iter_mut().chain(&mut self.gateways).for_each(Node::assert_sound);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for server in self.controls.iter().chain(&self.gateways).filter_map(|node| node.server.as_ref()) {
                let log = server.log();
                let lines: Vec<_> = log.lines().collect();
                let name = server.setup.arguments.iter().find(|it| it.starts_with("server.name"));
                println!("The log of {name:?} ends with:\n{}", lines[lines.len().saturating_sub(5)..].join("\n"));
            }
        }
    }
}
