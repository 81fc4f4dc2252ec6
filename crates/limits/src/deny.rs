//! Deny rules, indexed so that a call meets only those that could be about it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use drawgate_model::protocol::Update;
use drawgate_model::snapshot::{Denial, Entry, Key, Topic};
use drawgate_model::{Id, Network};
use foldhash::HashMap;
use ipnet::IpNet;

#[derive(Clone, Default)]
pub struct Denials {
    rules: Arc<BTreeMap<Id, Arc<Denial>>>,
    index: Arc<Index>,
}

/// A rule is under its addresses if it has any, and otherwise under one thing that it names.
#[derive(Default)]
struct Index {
    by_network: HashMap<IpNet, Vec<Arc<Denial>>>,
    prefix_lengths: BTreeSet<u8>,
    by_id: HashMap<Id, Vec<Arc<Denial>>>,
    by_guest: HashMap<String, Vec<Arc<Denial>>>,
    others: Vec<Arc<Denial>>,
}

/// As much as is known of a call so far.
#[derive(Clone, Copy)]
pub struct DenyInput<'s> {
    pub address: IpAddr,
    pub api: Id,
    pub application: Option<Id>,
    pub user: Option<Id>,
    pub guest: Option<&'s str>,
}

impl Denials {
    pub fn updated(&self, update: &Update) -> Self {
        if !update.complete && update.touched().all(|Key(topic, _)| topic != Topic::Denial) {
            return self.clone();
        }
        let mut rules = if update.complete { BTreeMap::new() } else { (*self.rules).clone() };
        update.touched().for_each(|Key(_, id)| drop(rules.remove(&id)));
        rules.extend(update.put.iter().filter_map(|entry| {
            if let Entry::Denial(it) = entry { Some((it.id, Arc::new((**it).clone()))) } else { None }
        }));
        rules.retain(|_, it| !it.manifest.disabled);

        let mut index = Index::default();
        for rule in rules.values() {
            for Network(network) in &rule.manifest.addresses {
                index.prefix_lengths.insert(network.prefix_len());
                index.by_network.entry(*network).or_default().push(rule.clone());
            }
            // A rule on all versions of an API has no one id to be found under.
            let api = rule.targets.api.filter(|_| rule.targets.versions.len() <= 1);
            let list = match (rule.targets.application.or(rule.targets.user), rule.guest(), api) {
                _ if !rule.manifest.addresses.is_empty() => continue,
                (Some(id), ..) | (None, None, Some(id)) => index.by_id.entry(id).or_default(),
                (None, Some(guest), _) => index.by_guest.entry(guest.into()).or_default(),
                (None, None, None) => &mut index.others,
            };
            list.push(rule.clone());
        }
        Self { rules: Arc::new(rules), index: Arc::new(index) }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The name of a rule that refuses this address, whoever calls and whatever they call.
    pub fn find_by_address(&self, address: IpAddr) -> Option<&str> {
        self.find(DenyInput { address, api: Id::default(), application: None, user: None, guest: None })
    }

    /// The name of a rule that refuses the call.
    pub fn find(&self, suspect: DenyInput<'_>) -> Option<&str> {
        let index = &*self.index;
        let networks = index
            .prefix_lengths
            .iter()
            .filter_map(|length| index.by_network.get(&IpNet::new(suspect.address, *length).ok()?.trunc()));
        let named =
            [Some(suspect.api), suspect.application, suspect.user].into_iter().filter_map(|id| index.by_id.get(&id?));
        let lists = networks
            .chain(named)
            .chain(suspect.guest.and_then(|guest| index.by_guest.get(guest)))
            .chain([&index.others]);
        let fits = |rule: &&Arc<Denial>| {
            let (targets, is) =
                (&rule.targets, |wanted: Option<Id>, found: Option<Id>| wanted.is_none() || wanted == found);
            (is(targets.api, Some(suspect.api)) || targets.versions.contains(&suspect.api))
                && is(targets.application, suspect.application)
                && is(targets.user, suspect.user)
                && rule.guest().is_none_or(|guest| suspect.guest == Some(guest))
                && !rule.manifest.except_addresses.iter().any(|network| network.contains(suspect.address))
        };
        lists.flatten().find(fits).map(|rule| &*rule.manifest.name)
    }
}
