//! What a server has already, as far as a translation depends on it.

use std::collections::{BTreeMap, BTreeSet};

use drawgate_model::manifest::{
    Api, Application, Auth, DEFAULT, Issuer, Kind, Manifest, Plan, Scope, Sequence, typed_secret_name,
    typed_secret_number,
};
use drawgate_model::{Name, Timestamp, name_key};
use serde_json::Value;

use crate::project::TierLevel;

/// All by the key of their names.
#[derive(Clone, Default)]
pub struct Catalog {
    /// For the APIs and what comes with them.
    pub team: Option<Name>,
    /// Whether backends get an assertion, which in WSO2 is a setting of the server and in no project.
    pub backend_jwt: bool,
    /// Who imports. Anybody can name an application like a certificate's, so only this account's count.
    pub importer: Option<Name>,
    pub(crate) now: Timestamp,
    pub(crate) plans: BTreeMap<String, Plan>,
    pub(crate) environments: BTreeSet<String>,
    pub(crate) issuers: BTreeMap<String, Issuer>,
    pub(crate) sequences: Vec<Sequence>,
    pub(crate) secrets: BTreeSet<String>,
    pub(crate) scopes: BTreeMap<String, Scope>,
    pub(crate) owners: BTreeSet<String>,
    pub(crate) apis: BTreeMap<String, Outline>,
    /// The members of a product that an import changes, as they are stored.
    pub(crate) stored_members: BTreeMap<String, Api>,
    /// The applications that stand for client certificates.
    pub(crate) holders: BTreeMap<String, Application>,
    /// Application and advanced tiers, which have no kind of their own here.
    pub(crate) tiers: BTreeMap<(TierLevel, String), Vec<Value>>,
}

/// What a product needs to know of a member.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outline {
    pub is_unfinished: bool,
    pub is_partly_open: bool,
}

impl Catalog {
    /// The secret of this name, or the one that has taken its place since another value was typed in.
    pub(crate) fn newest_secret(&self, name: &str) -> Option<String> {
        let key = name_key(name);
        let alike = self.secrets.range(key.clone()..).take_while(|other| other.starts_with(&key));
        let newest = alike.filter_map(|other| typed_secret_number(other, &key)).max()?;
        Some(typed_secret_name(name, newest))
    }

    /// What every translation needs to know, each with the search that narrows it.
    pub const NEEDS: [(Kind, &str); 7] = [
        (Kind::Environment, ""),
        (Kind::Plan, ""),
        (Kind::Scope, ""),
        (Kind::Secret, ""),
        (Kind::Issuer, ""),
        (Kind::Sequence, ""),
        (Kind::Application, super::HOLDER_PREFIX),
    ];
    /// What products and applications need to know as well.
    pub const LATER_NEEDS: [Kind; 4] = [Kind::Api, Kind::User, Kind::ServiceAccount, Kind::Team];

    pub fn new(now: Timestamp) -> Self {
        Self { now, environments: [DEFAULT.into()].into(), ..Self::default() }
    }

    /// What a server has after its first start.
    pub fn of_a_new_server(now: Timestamp) -> Self {
        let mut catalog = Self { owners: [drawgate_control::ADMIN.into()].into(), ..Self::new(now) };
        drawgate_control::first_plans().for_each(|plan| catalog.learn(&Manifest::Plan(plan)));
        catalog
    }

    pub fn learn(&mut self, manifest: &Manifest) {
        let key = name_key(&manifest.label());
        match manifest {
            Manifest::Environment(_) => drop(self.environments.insert(key)),
            Manifest::Plan(plan) => drop(self.plans.insert(key, plan.clone())),
            Manifest::Scope(scope) => drop(self.scopes.insert(scope.name.to_string(), scope.clone())),
            Manifest::User(_) | Manifest::ServiceAccount(_) | Manifest::Team(_) => drop(self.owners.insert(key)),
            Manifest::Secret(_) => drop(self.secrets.insert(key)),
            Manifest::Issuer(issuer) => drop(self.issuers.insert(key, issuer.clone())),
            Manifest::Sequence(sequence) => self.sequences.push(sequence.clone()),
            Manifest::Api(api) => {
                let is_partly_open = api.operations().iter().any(|it| api.auth_of(it).contains(&Auth::None));
                self.apis.insert(key, Outline { is_unfinished: super::is_unfinished(api), is_partly_open });
            }
            Manifest::Application(it)
                if it.name.starts_with(super::HOLDER_PREFIX) && (it.owner.is_none() || it.owner == self.importer) =>
            {
                self.holders.insert(it.name.key(), it.clone());
            }
            Manifest::Application(_) | Manifest::Certificate(_) | Manifest::DenyRule(_) | Manifest::Webhook(_) => {}
        }
    }

    pub(crate) fn has_api(&self, label: &str) -> bool {
        self.apis.contains_key(&name_key(label))
    }

    /// The issuers that stand for the WSO2 that is being left.
    pub(crate) fn old_issuers(&self) -> impl Iterator<Item = &Name> {
        self.issuers.values().filter(|it| it.dialect.is_some()).map(|it| &it.name)
    }
}
