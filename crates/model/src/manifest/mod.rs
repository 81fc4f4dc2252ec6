//! Manifests: resources as users write them, in files and in the REST API alike.

mod account;
mod annotations;
mod api;
mod application;
mod backend;
mod catalog;
mod edge;
mod issuer;
mod limit;
mod listing;
pub mod policy;
mod product;
mod vault;
mod webhook;

use drawgate_document::{Fault, Node};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use account::{ServiceAccount, Team, User, check_password};
pub use annotations::Annotations;
pub use api::{Api, Auth, CredentialHeaders, Operation, Placement, State};
pub use application::{
    Application, CarriedCredential, ExternalClient, Grant, Held, KeyKind, Lifetimes, MAX_EXTERNAL_CLIENTS,
    SHORTEST_SECRET, Subscription,
};
pub use backend::{Backend, BackendAuth, BackendTls, Balance, Health, OAuth2Auth, Protocol, Target};
pub use catalog::{Environment, Plan, Scope};
pub use edge::{Cache, Cors};
pub use issuer::{ClaimNames, Introspection, Issuer, OWN_ISSUER, Registration, SingleSignOn};
pub use limit::{Burst, DenyRule, Limit};
pub use listing::{Document, Logo, Tag};
pub use policy::{Policies, Policy, Sequence};
pub use product::Member;
pub use vault::{
    Certificate, FieldValue, Secret, SecretName, SecretRef, SecretUse, typed_secret_name, typed_secret_number,
};
pub use webhook::{Event, Webhook};

/// The environment, and the team, of an API that names none.
pub const DEFAULT: &str = "default";
/// The plan of an API that names none.
pub const UNLIMITED: &str = "Unlimited";

pub const MAX_DESCRIPTION: usize = 10_000;

macro_rules! kinds {
    ($($kind:ident),*) => {
        /// In an order in which each kind refers only to earlier ones.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        pub enum Kind { $($kind),* }

        #[derive(Clone, Debug, Serialize, ToSchema)]
        #[serde(tag = "kind")]
        #[expect(clippy::large_enum_variant, reason = "few are held at once, and most are APIs")]
        pub enum Manifest { $($kind($kind)),* }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$kind),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Kind::$kind => stringify!($kind)),* }
            }

            fn read(self, node: &Node) -> Result<Manifest, Fault> {
                match self { $(Kind::$kind => node.read().map(Manifest::$kind)),* }
            }
        }

        impl Manifest {
            pub fn kind(&self) -> Kind {
                match self { $(Manifest::$kind(_) => Kind::$kind),* }
            }

            pub fn name(&self) -> &str {
                match self { $(Manifest::$kind(it) => &it.name),* }
            }

            fn description(&self) -> Option<&str> {
                match self { $(Manifest::$kind(it) => it.description.as_deref()),* }
            }
        }
    };
}

kinds!(
    Environment,
    Plan,
    Scope,
    User,
    ServiceAccount,
    Team,
    Secret,
    Certificate,
    Issuer,
    Sequence,
    Api,
    Application,
    DenyRule,
    Webhook
);

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}

impl Manifest {
    /// Reads and checks one document. `kind` may be left out where the place says what is expected.
    pub fn read(mut node: Node, expected: Option<Kind>) -> Result<Self, Fault> {
        if node.entries().is_empty() {
            return Err(Fault::new("expected a manifest: a map with `kind` and `name`").at(node.at));
        }
        let written = node.remove("kind").map(|kind| kind.read::<Kind>().map_err(|fault| fault.under("kind")));
        let kind = match (written.transpose()?, expected) {
            (Some(written), Some(expected)) if written != expected => {
                return Err(Fault::in_field("kind", format!("expected {expected}, found {written}")).at(node.at));
            }
            (written, expected) => written.or(expected).ok_or_else(|| Fault::new("`kind` is missing").at(node.at))?,
        };
        // The REST API adds these two, and takes back what it gave.
        if node.remove("meta").is_some() {
            node.remove("id");
        }
        if matches!(kind, Kind::Api | Kind::Sequence) {
            policy::lift_conditions(&mut node, false);
        }
        let manifest = kind.read(&node)?;
        manifest.check().map_err(|fault| fault.clone().at(node.locate(&fault.field)))?;
        Ok(manifest)
    }

    /// The rules that need nothing but the manifest itself.
    pub fn check(&self) -> Result<(), Fault> {
        if self.description().is_some_and(|text| text.len() > MAX_DESCRIPTION) {
            return Err(Fault::in_field("description", format!("longer than {MAX_DESCRIPTION} bytes")));
        }
        match self {
            Self::Api(api) => api.check(),
            Self::Application(application) => application.check(),
            Self::Plan(plan) => plan.check(),
            Self::Sequence(sequence) => sequence.check(),
            Self::DenyRule(rule) => rule.check(),
            Self::Issuer(issuer) => issuer.check(),
            Self::Webhook(webhook) => webhook.check(),
            Self::User(user) => user.check(),
            Self::Secret(secret) => secret.check(),
            Self::Certificate(certificate) => certificate.check(),
            Self::Environment(_) | Self::Scope(_) | Self::ServiceAccount(_) | Self::Team(_) => Ok(()),
        }
    }

    /// Each refers only to those of a lower rank.
    pub fn rank(&self) -> (Kind, bool) {
        (self.kind(), matches!(self, Self::Api(api) if api.is_product()))
    }

    /// What people call it: `shop`, `ada/shop`, `echo 1.0.0`.
    pub fn label(&self) -> String {
        match self {
            Self::Api(api) => format!("{} {}", api.name, api.version),
            Self::Application(Application { owner: Some(owner), name, .. }) => format!("{owner}/{name}"),
            _ => self.name().to_owned(),
        }
    }
}

/// The index of the first item whose key an earlier item has too.
fn repeated<T, K: std::hash::Hash + Eq>(items: &[T], key: impl Fn(&T) -> K) -> Option<usize> {
    let mut seen = std::collections::HashSet::new();
    items.iter().position(|item| !seen.insert(key(item)))
}

/// Each rule is whether it is broken, its field, and what to say.
fn first_broken<const N: usize>(rules: [(bool, &str, &str); N]) -> Result<(), Fault> {
    rules
        .into_iter()
        .find(|(broken, ..)| *broken)
        .map_or(Ok(()), |(_, field, message)| Err(Fault::in_field(field, message)))
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
