//! Everything that a request reads, as one immutable value.

use std::sync::Arc;

use drawgate_model::Id;
use drawgate_model::protocol::Update;
use drawgate_model::snapshot::{Entry, Key, Topic};
use drawgate_node::{Map, Mirror};
use drawgate_router::Table;

use crate::api::Api;

#[derive(Default)]
pub(crate) struct Snapshot {
    /// Rises with each update.
    pub serial: u64,
    pub mirror: Mirror,
    pub table: Table<Api>,
    apis: Map<Id, Arc<Api>>,
}

impl Snapshot {
    pub(crate) fn updated(&self, update: Update) -> Self {
        let mut next = Self { serial: self.serial + 1, mirror: self.mirror.updated(&update), ..Self::default() };
        if !update.complete {
            (next.table, next.apis) = (self.table.clone(), self.apis.clone());
        }
        let touched = update.removed.iter().copied().chain(update.put.iter().map(Entry::key));
        // Everything leaves before anything enters, because a base path may pass from one API to another.
        for Key(_, id) in touched.filter(|key| key.0 == Topic::Api) {
            next.apis.remove(&id).iter().flat_map(|api| &api.bases).for_each(|base| next.table.unmount(base));
        }
        for entry in update.put {
            let Entry::Api(entry) = entry else { continue };
            let Some(design) = &entry.deployed else { continue };
            let api = Api::compile(&entry, design).map(Arc::new).inspect_err(|error| {
                tracing::error!(api = %design.name, %error, "a revision does not compile; the one before it stays");
            });
            if let Some(api) = api.ok().or_else(|| self.apis.get(&entry.id).cloned()) {
                api.bases.iter().for_each(|base| next.table.mount(base, api.clone()));
                next.apis.insert(entry.id, api);
            }
        }
        next
    }
}
