//! The roles that work on the database: control and keys.

use std::sync::Arc;
use std::time::Duration;

use drawgate_control::{Control, Hub, Urls};
use drawgate_gateway::LocalKeyManager;
use drawgate_http::Dialer;
use drawgate_issuers::Dependencies;
use drawgate_keys::{KeyManager, Parts};
use drawgate_model::protocol::NodeRole;
use drawgate_node::Uplink;
use drawgate_storage::Database;
use drawgate_tokens::{SealingKey, SignIns};
use tokio::task::JoinSet;

use super::listeners::PublicUrls;
use super::web::Sites;
use crate::arguments::Role;
use crate::failure::Result;
use crate::settings::Settings;

pub struct Core {
    pub database: Database,
    pub master: Arc<SealingKey>,
    pub hub: Arc<Hub>,
    pub control: Option<Arc<Control>>,
    pub keys: Option<Arc<KeyManager>>,
}

impl Core {
    pub async fn start(
        settings: &Settings,
        roles: &[Role],
        urls: &PublicUrls,
        (database, master): (Database, SealingKey),
        background: &mut JoinSet<()>,
    ) -> Result<Self> {
        let (master, gateway_key) = (Arc::new(master), Arc::new(SealingKey::parse(&SealingKey::generate()?)?));
        let dialer = Arc::new(Dialer::new(settings.gateway.networks.clone(), settings.gateway.dns_servers.clone()));
        let sign_ins = Arc::new(SignIns::new(database.clock.clone(), settings.passwords_remembered)?);
        let hub = Hub::new(database.clone(), urls.control.join(""), master.clone(), gateway_key.clone());
        let mut core =
            Self { database: database.clone(), master: master.clone(), hub: hub.clone(), control: None, keys: None };
        if roles.contains(&Role::Control) {
            let token = urls.keys.join("/oauth2/token");
            let config = drawgate_control::Config {
                max_body: settings.max_body,
                session_lifetime: settings.keys.session_lifetime,
                dialer: dialer.clone(),
                lifetimes: settings.keys.lifetimes,
                max_revocations: settings.keys.max_revocations,
                max_applications: settings.max_applications,
                purge_interval: settings.purge_interval,
                sign_ins: sign_ins.clone(),
                urls: Urls { control: urls.control.clone(), gateway: urls.gateway.clone(), token },
                site: settings.site.clone(),
                retention: settings.retention,
                networks: settings.gateway.networks.clone(),
                master_key: master.clone(),
            };
            let control = core.control.insert(Control::new(config, database.clone(), hub.clone()));

            background.spawn(control.clone().upkeep());
            let name = format!("{}/control", settings.name);
            Uplink::join(hub.attach(), name, NodeRole::Control, |_| Vec::new()).await?.start_reporting(None);
        }
        if roles.contains(&Role::Keys) {
            let dependencies = Dependencies { dialer, key: gateway_key, clock: database.clock.clone() };
            let parts = Parts {
                issuer: urls.control.join(""),
                url: urls.keys.clone(),
                database,
                master,
                sign_ins,
                dependencies,
            };
            let keys = core.keys.insert(KeyManager::start(settings.keys.clone(), parts, hub.attach()).await?);
            background.spawn(keys.clone().upkeep());
        }
        background.spawn(hub.follow_peers());
        Ok(core)
    }

    pub fn add_to(&self, sites: &mut Sites, secret: Option<drawgate_node::ClusterSecret>, wso2: crate::settings::Wso2) {
        if let Some(keys) = self.keys.clone() {
            (sites.oauth, sites.metadata, sites.keys) = (keys.routes(), keys.metadata_routes(), Some(keys.clone()));
            sites.probes.add(move || keys.readiness());
        }
        if let Some(control) = &self.control {
            let routes = control.routes().merge(secret.map(|secret| self.hub.endpoint(secret)).unwrap_or_default());
            #[cfg(feature = "console")]
            let routes = routes.merge(drawgate_console::routes());
            let foreign = wso2.rest_api.then(|| drawgate_wso2::routes(control.clone(), wso2.backend_jwt));
            (sites.control, sites.serves_wso2) = (routes.merge(foreign.unwrap_or_default()), wso2.rest_api);
        }
    }

    /// The work stays on this runtime, so that a gateway's workers never touch the database.
    pub fn key_manager(&self) -> Option<LocalKeyManager> {
        let (keys, runtime) = (self.keys.clone()?, tokio::runtime::Handle::current());
        Some(Arc::new(move |token| {
            let keys = keys.clone();
            let verdict = runtime.spawn(async move { keys.verdict(&token).await });
            Box::pin(async { verdict.await.ok().flatten() })
        }))
    }

    /// To be called after the last request.
    pub async fn stop(self, mut background: JoinSet<()>) {
        if let Some(keys) = self.keys {
            keys.finish().await;
        }
        background.shutdown().await;
        self.hub.leave_peers().await;
        tokio::time::timeout(Duration::from_secs(5), self.database.close()).await.ok();
    }
}
