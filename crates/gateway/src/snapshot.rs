//! Everything that a request reads, as one immutable value.

use std::sync::Arc;

use drawgate_issuers::Issuers;
use drawgate_limits::{Denials, Level, Rules};
use drawgate_model::Id;
use drawgate_model::protocol::Update;
use drawgate_model::snapshot::{Entry, Key, Purpose, Topic};
use drawgate_node::{Map, Mirror, Signers};
use drawgate_router::{Table, by_host};

use crate::api::{Api, Workshop};
use crate::vault::Vault;

#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    /// Rises with each update.
    pub serial: u64,
    pub mirror: Mirror,
    pub vault: Vault,
    pub issuers: Issuers,
    pub denials: Denials,
    /// Of the plans and the applications that have any.
    pub limits: Map<Id, Arc<Rules>>,
    /// Of assertions.
    pub signers: Signers,
    pub table: Table<Api>,
    pub apis: Map<Id, Arc<Api>>,
    /// Those with targets whose health matters.
    pub monitored: Map<Id, Arc<Api>>,
    /// By host, how many mounts take client certificates.
    asking: Map<String, usize>,
}

impl Snapshot {
    pub(crate) fn updated(&self, update: Update, workshop: &Workshop) -> Self {
        let (mirror, vault) = (self.mirror.updated(&update), self.vault.updated(&update, &workshop.means.key));
        let mut next = Self {
            serial: self.serial + 1,
            mirror,
            vault,
            denials: self.denials.updated(&update),
            issuers: self.issuers.updated(&update, &workshop.means),
            signers: self.signers.updated(&update, Purpose::Assertions, &workshop.means.key),
            ..if update.complete { Self::default() } else { self.clone() }
        };
        // Everything leaves before anything enters, because a base path may pass from one API to another.
        update.touched().filter(|key| key.0 == Topic::Api).for_each(|Key(_, id)| next.remove(id));
        next.update_limits(&update, &self.limits);
        for entry in update.put {
            let Entry::Api(entry) = entry else { continue };
            let Some(design) = &entry.deployed else { continue };
            let api = Api::compile(&entry, design, update.held.environment.unwrap_or_default(), workshop, &next.vault)
                .map(Arc::new)
                .inspect_err(|error| {
                    tracing::error!(api = %design.name, %error, "a revision does not compile; the one before it stays");
                });
            api.ok().or_else(|| self.apis.get(&entry.id).cloned()).into_iter().for_each(|api| next.insert(api));
        }
        next
    }

    pub(crate) fn with_only(&self, api: Option<Arc<Api>>) -> Self {
        let mut narrowed = Self { table: Table::default(), ..self.clone() };
        api.into_iter().for_each(|api| narrowed.insert(api));
        narrowed
    }

    fn update_limits(&mut self, update: &Update, before: &Map<Id, Arc<Rules>>) {
        update
            .touched()
            .filter(|key| matches!(key.0, Topic::Plan | Topic::Application))
            .for_each(|Key(_, id)| drop(self.limits.remove(&id)));
        for entry in &update.put {
            let (id, rules) = match entry {
                Entry::Plan(id, plan) => (*id, Rules::of_plan(plan)),
                Entry::Application(it) if it.has_limits() => {
                    (it.id, Rules::compile(&it.limits, Level::Application, ""))
                }
                _ => continue,
            };
            let rules = rules
                .inspect_err(|error| tracing::error!(%id, %error, "limits do not compile; those before them stay"));
            let rules = rules.ok().map(Arc::new).or_else(|| before.get(&id).cloned());
            self.limits.extend(rules.filter(|rules| !rules.is_empty()).map(|rules| (id, rules)));
        }
    }

    fn remove(&mut self, id: Id) {
        let Some(api) = self.apis.remove(&id) else { return };
        self.monitored.remove(&id);
        for (host, base) in &api.mounts {
            self.table.unmount(host, base);
            if api.takes_certificates() {
                self.asking =
                    self.asking.alter(|count| count.map(|count| count - 1).filter(|count| *count > 0), host.clone());
            }
        }
    }

    fn insert(&mut self, api: Arc<Api>) {
        for (host, base) in &api.mounts {
            self.table.mount(host, base, api.clone());
            if api.takes_certificates() {
                *self.asking.entry(host.clone()).or_default() += 1;
            }
        }
        if api.backends().any(|backend| backend.is_monitored()) {
            self.monitored.insert(api.id, api.clone());
        }
        self.apis.insert(api.id, api);
    }

    /// Browsers prompt their users when asked for a certificate, so it is asked for only where an API takes one.
    pub(crate) fn asks_for_certificate(&self, server_name: Option<&str>) -> bool {
        self.asking.contains_key("")
            || server_name.and_then(|name| by_host(name, |host| self.asking.get(host))).is_some()
    }
}
