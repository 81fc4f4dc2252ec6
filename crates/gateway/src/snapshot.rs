//! Everything that a request reads, as one immutable value.

use std::cmp::Reverse;
use std::fmt::Display;
use std::sync::Arc;

use drawgate_issuers::Issuers;
use drawgate_limits::{Denials, Level, Rules};
use drawgate_model::Id;
use drawgate_model::health::Unserved;
use drawgate_model::manifest::{self, State};
use drawgate_model::protocol::Update;
use drawgate_model::snapshot::{ApiEntry, Entry, Key, Purpose, Topic};
use drawgate_node::{Map, Mirror, Signers};
use drawgate_router::{Table, by_host};

use crate::api::{Api, Workshop};
use crate::vault::Vault;

const MOST_REPORTED: usize = 20;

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
    /// What the gateway has been sent and cannot serve, by its id.
    pub unserved: Map<Id, Unserved>,
    /// By host, how many mounts take client certificates.
    asking: Map<String, usize>,
}

impl Snapshot {
    pub(crate) fn updated(&self, mut update: Update, workshop: &Workshop) -> Self {
        let mut refused = put_stand_ins(&mut update);
        let limits = compile_limits(&mut update, &mut refused);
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
        for Key(_, id) in update.touched() {
            next.unserved.remove(&id);
            next.limits.remove(&id);
        }
        next.limits.extend(limits);
        refused.into_iter().for_each(|(id, what, cause)| next.note_unserved(id, what, cause));
        if !update.held.lacks_secrets {
            next.unserved.remove(&Id::default());
        } else if !next.unserved.contains_key(&Id::default()) {
            next.note_unserved(
                Id::default(),
                "some secrets".into(),
                "its control node has no master key that opens them",
            );
        }

        for entry in &update.put {
            if let Entry::Api(entry) = entry
                && let Some(design) = &entry.deployed
            {
                next.add_api(entry, design, workshop);
            }
        }
        next
    }

    /// An API that does not compile is closed, because its earlier form may admit what this one refuses.
    fn add_api(&mut self, entry: &ApiEntry, design: &manifest::Api, workshop: &Workshop) {
        let environment = self.mirror.held.environment.unwrap_or_default();
        let compiled = Api::compile(entry, design, environment, workshop, &self.vault).or_else(|error| {
            self.note_unserved(entry.id, format!("api {} {}", design.name, design.version), error);
            let bare = manifest::Api {
                hosts: design.hosts.clone(),
                default_version: design.default_version,
                errors: design.errors,
                ..manifest::Api::new(design.name.clone(), design.version.clone(), design.context.clone())
            };
            Api::compile(&ApiEntry::new(entry.id, State::Blocked), &bare, environment, workshop, &self.vault)
        });
        compiled.into_iter().for_each(|api| self.insert(Arc::new(api)));
    }

    fn note_unserved(&mut self, id: Id, what: String, cause: impl Display) {
        tracing::error!(what, %cause, "this gateway cannot serve what it has been sent");
        let (cause, change) = (format!("{:.300}", cause.to_string()), self.mirror.held.cursor.change);
        self.unserved.insert(id, Unserved { id, what, cause, change });
    }

    /// The part of `unserved` that control is told.
    pub(crate) fn latest_unserved(&self) -> Vec<Unserved> {
        let mut all: Vec<_> = self.unserved.values().collect();
        all.sort_unstable_by_key(|it| (Reverse(it.change), it.id));
        all.into_iter().take(MOST_REPORTED).cloned().collect()
    }

    pub(crate) fn with_only(&self, api: Option<Arc<Api>>) -> Self {
        let mut narrowed = Self { table: Table::default(), ..self.clone() };
        api.into_iter().for_each(|api| narrowed.insert(api));
        narrowed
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

/// The id of an entry that cannot be used, what it is, and why.
type Refused = (Id, String, String);

/// Replaces each entry that could not be read with its stand-in, or removes it.
fn put_stand_ins(update: &mut Update) -> Vec<Refused> {
    let mut refused = Vec::new();
    for entry in update.put.extract_if(.., |entry| matches!(entry, Entry::Unreadable(_))).collect::<Vec<_>>() {
        let Entry::Unreadable(entry) = entry else { continue };
        update.removed.push(entry.key);
        update.put.extend(entry.stand_in());
        refused.push((entry.key.1, entry.title(), "it is of a later release than this gateway".into()));
    }
    refused
}

/// Compiles the limits of plans and applications. One whose limits do not compile is removed, which refuses its calls.
fn compile_limits(update: &mut Update, refused: &mut Vec<Refused>) -> Vec<(Id, Arc<Rules>)> {
    let mut compiled = Vec::new();
    update.put.retain(|entry| {
        let (kind, name, rules) = match entry {
            Entry::Plan(_, plan) => ("plan", &plan.name, Rules::of_plan(plan)),
            Entry::Application(it) if it.has_limits() => {
                ("application", &it.name, Rules::compile(&it.limits, Level::Application, ""))
            }
            _ => return true,
        };
        let key @ Key(_, id) = entry.key();
        match rules {
            Ok(rules) => {
                compiled.extend((!rules.is_empty()).then(|| (id, Arc::new(rules))));
                true
            }
            Err(error) => {
                update.removed.push(key);
                refused.push((id, format!("{kind} {name}"), error.to_string()));
                false
            }
        }
    });
    compiled
}
