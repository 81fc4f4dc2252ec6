//! How to start the processes of a cluster.

use std::process::Command;

use drawgate_testbed::DatabaseServer;
use drawgate_tokens::SealingKey;
use serde_json::Value;

use super::{Ran, Setup, text};

pub const CLUSTER_SECRET: &str = "only for the clusters of these tests";

/// What the processes on one database have in common.
pub struct Installation {
    database: String,
    pub master_key: String,
}

impl Installation {
    pub fn on(database: &DatabaseServer) -> Self {
        Self { database: database.url.clone(), master_key: SealingKey::generate().unwrap().expose().into() }
    }

    pub fn member(&self, name: &str, roles: &str) -> Setup {
        let setup = named(name, roles).set(&format!("database.url={}", self.database));
        let setup = setup.set("control.url=http://drawgate.example").set("gateway.url=http://gateway.example");
        setup.variable("DRAWGATE_DATABASE__MASTER_KEY", &self.master_key)
    }
}

fn named(name: &str, roles: &str) -> Setup {
    let setup = Setup::embedded().on_lasting_ports().argument("--roles").argument(roles);
    setup.set(&format!("server.name={name}")).variable("DRAWGATE_CLUSTER__SECRET", CLUSTER_SECRET)
}

/// A process that is a gateway and nothing else.
pub fn gateway(name: &str, controls: &[String]) -> Setup {
    let setup = named(name, "gateway").set(&format!("cluster.control={}", controls.join(",")));
    setup.variable("DRAWGATE_CLUSTER__SECRET", &gateway_secret(CLUSTER_SECRET, "default"))
}

/// What `drawgate gateway-secret` prints.
pub fn gateway_secret(cluster_secret: &str, environment: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_drawgate"));
    command.args(["gateway-secret", environment]).env("DRAWGATE_CLUSTER__SECRET", cluster_secret);
    Ran::of(&mut command, b"").ok().trim().into()
}

impl Setup {
    /// Moves a gateway to another environment, with that environment's secret.
    pub fn in_environment(self, environment: &str) -> Self {
        let setup = self.set(&format!("gateway.environment={environment}"));
        setup.variable("DRAWGATE_CLUSTER__SECRET", &gateway_secret(CLUSTER_SECRET, environment))
    }
}

/// Of the connected nodes.
pub fn names(status: &Value) -> Vec<&str> {
    let mut all: Vec<_> = status["nodes"].as_array().unwrap().iter().map(|node| text(node, "name")).collect();
    all.sort_unstable();
    all
}
