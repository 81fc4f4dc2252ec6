//! A cluster under test: control and keys on a database of their own, and gateways in processes of their own.

use drawgate_testbed::{DatabaseServer, Engine, Process};
use drawgate_tokens::SealingKey;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Result;
use crate::gateway::{Gateway, call};
use crate::lab::Lab;
use crate::machine::Core;
use crate::rig::SECRET;

pub struct Member {
    pub process: Process,
    pub gateway: Gateway,
    _folder: TempDir,
}

pub struct Site {
    pub controls: Vec<Member>,
    /// The header lines of an administrator's JSON request.
    pub admin: String,
    _database: DatabaseServer,
}

impl Member {
    fn start(lab: &Lab, roles: &str, settings: &[&str], core: Option<Core>) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let gateway = Gateway::new(lab, folder.path())?.with(settings).with_roles(roles);
        let command =
            core.map_or_else(|| Ok(crate::machine::command(gateway.binary())), |core| core.command(gateway.binary()))?;
        Ok(Self { process: gateway.start(command)?, gateway, _folder: folder })
    }
}

impl Site {
    pub fn start(lab: &Lab, engine: Engine, controls: usize) -> Result<Self> {
        let database = crate::database::start_server(engine)?;
        let url = format!("database.url={}", database.url);
        let key = format!("database.master_key={}", SealingKey::generate()?.expose());
        let settings = [&*url, &key, "control.url=http://drawgate.example", SECRET];
        let controls = (0..controls).map(|_| Member::start(lab, "control,keys", &settings, None));
        let controls = controls.collect::<Result<Vec<_>>>()?;
        let admin = controls[0].gateway.sign_in("admin")? + "Content-Type: application/json\r\n";
        Ok(Self { controls, admin, _database: database })
    }

    /// The first control node.
    pub fn desk(&self) -> &Gateway {
        &self.controls[0].gateway
    }

    /// It follows the control node with this index.
    pub fn add_gateway(&self, lab: &Lab, control: usize, core: Option<Core>) -> Result<Member> {
        let url = format!("cluster.control=http://127.0.0.1:{}", self.controls[control].gateway.control);
        Member::start(lab, "gateway", &[&url, SECRET], core)
    }

    pub fn post(&self, route: &str, body: &Value) -> Result<Value> {
        match call(self.desk().control, &format!("POST /api/v1{route}"), &self.admin, &body.to_string())? {
            (200 | 201, reply) => Ok(serde_json::from_str(&reply)?),
            (_, refusal) => Err(refusal.into()),
        }
    }

    /// Gives the ids of the resources.
    pub fn apply(&self, manifests: &[Value]) -> Result<Vec<String>> {
        let applied = self.post("/apply", &json!({"manifests": manifests}))?;
        let ids = applied["resources"].as_array().into_iter().flatten().filter_map(|it| it["id"].as_str());
        Ok(ids.map(String::from).collect())
    }
}
