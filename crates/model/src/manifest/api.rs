//! APIs: their routes, protection and lifecycle.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use drawgate_document::{Fault, excerpt};
use drawgate_router::{MAX_OPERATIONS, OPEN, Operations, Route, Template};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Annotations, Backend, Cache, Cors, DEFAULT, Document, Limit, Member, OWN_ISSUER, Policies, Policy, Tag, UNLIMITED,
    is_default,
};
use crate::dialect::ErrorStyle;
use crate::{Context, HeaderField, HostPattern, Method, Name, Role, ScopeName, Timestamp, Version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Api {
    pub name: Name,
    pub version: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Left out, it stays as it is. A new API joins the caller's only team, or `default` if they are in none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<Name>,
    pub context: Context,
    /// Serve it only under these hosts. The default is every host.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts: BTreeSet<HostPattern>,
    /// Also serve this version without the version in the path. This stands outside revisions, and holds at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default_version: bool,
    /// Left out, it stays as it is. A new API is `created`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// When a deprecated API is to be retired. Callers are told; nothing happens by itself. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sunset: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<Tag>,
    /// Only those with one of these roles see it in the Store, and may subscribe. The default is everyone.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub visible_to: BTreeSet<Role>,
    /// A subscription, or its change of plan, waits for a publisher's approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: bool,
    /// Left out, they stay as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub documents: Option<Vec<Document>>,
    /// A `data:` URL, or in a manifest file the path of an image. Left out, it stays as it is; empty, it is removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
    /// For calls with sandbox credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_backend: Option<Backend>,
    /// Others, which policies choose or call by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub backends: BTreeMap<Name, Backend>,
    /// The same names, for calls with sandbox credentials.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sandbox_backends: BTreeMap<Name, Backend>,
    /// Where it is deployed. The default is `default` alone.
    #[serde(default = "default_environments")]
    pub environments: BTreeMap<Name, Placement>,
    /// The credentials it accepts. The default is `[oauth2]`.
    #[serde(default = "default_auth")]
    pub auth: BTreeSet<Auth>,
    /// Whose tokens it accepts: `Issuer`s by name, and `drawgate` for its own. The default is `[drawgate]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuers: Option<Vec<Name>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub credentials: CredentialHeaders,
    /// The plans it offers. The default is `[Unlimited]`.
    #[serde(default = "default_plans")]
    pub plans: Vec<Name>,
    /// On all calls together.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
    /// On the calls to open operations, by address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub anonymous_limits: Vec<Limit>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: Policies,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cors: Option<Cors>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<Cache>,
    /// Refuse requests whose parameters or body do not fit `openapi`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub validate: bool,
    /// In the place of the setting `gateway.errors`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors: Option<ErrorStyle>,
    /// Texts by name, which tools keep here. They change nothing.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub annotations: Annotations,
    /// Left out, they are those of `openapi`; with neither, every method and path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operations: Option<Vec<Operation>>,
    /// An OpenAPI description. In a manifest file also the path of one. `true` keeps the stored one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub openapi: Option<serde_json::Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Created,
    Prototyped,
    Published,
    Blocked,
    Deprecated,
    Retired,
}

impl State {
    /// Whether gateways know the API, if only to say that it is blocked.
    pub fn is_served(self) -> bool {
        matches!(self, Self::Prototyped | Self::Published | Self::Blocked | Self::Deprecated)
    }

    pub fn takes_subscribers(self) -> bool {
        matches!(self, Self::Prototyped | Self::Published)
    }

    /// A block is a pause, so it keeps the date.
    pub fn keeps_sunset(self) -> bool {
        matches!(self, Self::Deprecated | Self::Blocked)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Auth {
    Oauth2,
    ApiKey,
    MutualTls,
    None,
}

/// Where callers put their credentials.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialHeaders {
    /// In the place of `Authorization`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_header: Option<HeaderField>,
    /// In the place of `ApiKey`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_header: Option<HeaderField>,
    /// Pass both headers on to the backend.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forward: bool,
}

impl CredentialHeaders {
    pub fn token(&self) -> &str {
        self.token_header.as_deref().unwrap_or("Authorization")
    }

    pub fn api_key(&self) -> &str {
        self.api_key_header.as_deref().unwrap_or("ApiKey")
    }
}

/// An API in one environment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Placement {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts: Option<BTreeSet<HostPattern>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_backend: Option<Backend>,
    /// Each takes the place of the API's backend of that name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub backends: BTreeMap<Name, Backend>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sandbox_backends: BTreeMap<Name, Backend>,
    /// `false` tells `apply` and import to leave what is deployed there as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deploy: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    pub method: Method,
    /// A template such as `/orders/{id}`, `/{name}.json` or `/files/*`.
    pub path: String,
    /// Makes this API a product: the operation is that API's, with its backend, scopes, limits and policies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Member>,
    /// Answer 404, so that no wider template takes these calls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closed: bool,
    /// In the place of the API's `auth`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<BTreeSet<Auth>>,
    /// A caller needs all of them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub scopes: BTreeSet<ScopeName>,
    /// One of the `scopes` is enough.
    #[serde(default, skip_serializing_if = "is_default")]
    pub any_scope: bool,
    /// On all its calls together.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
    /// They run inside the API's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: Policies,
}

impl Operation {
    pub fn new(method: Method, path: String) -> Self {
        let (from, closed, auth, scopes, any_scope, limits, policies) = Default::default();
        Self { method, path, from, closed, auth, scopes, any_scope, limits, policies }
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.method, self.path)
    }
}

fn default_environments() -> BTreeMap<Name, Placement> {
    [(Name::built_in(DEFAULT), Placement::default())].into()
}

fn default_auth() -> BTreeSet<Auth> {
    [Auth::Oauth2].into()
}

fn default_plans() -> Vec<Name> {
    vec![Name::built_in(UNLIMITED)]
}

impl Api {
    /// An API with every other field at its default.
    pub fn new(name: Name, version: Version, context: Context) -> Self {
        Self {
            name,
            version,
            description: None,
            team: None,
            context,
            hosts: BTreeSet::new(),
            cors: None,
            cache: None,
            validate: false,
            errors: None,
            annotations: Annotations::new(),
            default_version: false,
            state: None,
            sunset: None,
            tags: BTreeSet::new(),
            visible_to: BTreeSet::new(),
            approval: false,
            documents: None,
            logo: None,
            backend: None,
            sandbox_backend: None,
            backends: BTreeMap::new(),
            sandbox_backends: BTreeMap::new(),
            limits: Vec::new(),
            anonymous_limits: Vec::new(),
            policies: Policies::default(),
            environments: default_environments(),
            auth: default_auth(),
            issuers: None,
            credentials: CredentialHeaders::default(),
            plans: default_plans(),
            operations: None,
            openapi: None,
        }
    }

    /// Lets everyone call every operation.
    pub fn open_up(&mut self) {
        self.auth = [Auth::None].into();
        for operation in self.operations.iter_mut().flatten() {
            (operation.auth, operation.scopes) = Default::default();
        }
    }

    pub fn operations(&self) -> &[Operation] {
        self.operations.as_deref().unwrap_or_default()
    }

    /// Those that callers can use.
    pub fn offered_operations(&self) -> impl Iterator<Item = &Operation> {
        self.operations().iter().filter(|operation| !operation.closed)
    }

    pub fn all_policies(&self) -> impl Iterator<Item = &Policy> {
        self.policies.all().chain(self.operations().iter().flat_map(|operation| operation.policies.all()))
    }

    pub fn all_policies_mut(&mut self) -> impl Iterator<Item = &mut Policy> {
        let of_operations = self.operations.iter_mut().flatten().flat_map(|operation| operation.policies.all_mut());
        self.policies.all_mut().chain(of_operations)
    }

    /// The keys of the names that policies may use.
    pub fn backend_names(&self) -> BTreeSet<String> {
        self.backends.keys().chain(self.sandbox_backends.keys()).map(Name::key).collect()
    }

    pub fn takes_own_tokens(&self) -> bool {
        self.issuers.as_ref().is_none_or(|issuers| issuers.iter().any(|name| name.key() == OWN_ISSUER))
    }

    pub fn outside_issuers(&self) -> impl Iterator<Item = &Name> {
        self.issuers.iter().flatten().filter(|name| name.key() != OWN_ISSUER)
    }

    pub fn auth_of<'a>(&'a self, operation: &'a Operation) -> &'a BTreeSet<Auth> {
        operation.auth.as_ref().unwrap_or(&self.auth)
    }

    /// Puts one environment's backends in place, and forgets the other environments.
    pub fn settle_in(&mut self, environment: &str) {
        if let Some((_, placement)) =
            std::mem::take(&mut self.environments).into_iter().find(|(name, _)| **name == *environment)
        {
            self.hosts = placement.hosts.unwrap_or(std::mem::take(&mut self.hosts));
            for (own, placed) in
                [(&mut self.backends, placement.backends), (&mut self.sandbox_backends, placement.sandbox_backends)]
            {
                own.retain(|name, _| placed.keys().all(|other| other.key() != name.key()));
                own.extend(placed);
            }
            self.backend = placement.backend.or(self.backend.take());
            self.sandbox_backend = placement.sandbox_backend.or(self.sandbox_backend.take());
        }
    }

    /// Every backend, of every environment, with its field.
    pub fn backends_mut(&mut self) -> Vec<(String, &mut Backend)> {
        let placed = self.environments.iter_mut().map(|(name, it)| {
            (
                format!("environments.{name}."),
                [&mut it.backend, &mut it.sandbox_backend],
                [&mut it.backends, &mut it.sandbox_backends],
            )
        });
        let own = (
            String::new(),
            [&mut self.backend, &mut self.sandbox_backend],
            [&mut self.backends, &mut self.sandbox_backends],
        );
        let mut all = Vec::new();
        for (place, usual, named) in std::iter::once(own).chain(placed) {
            for ((field, usual), named) in ["backend", "sandbox_backend"].into_iter().zip(usual).zip(named) {
                all.extend(usual.iter_mut().map(|backend| (format!("{place}{field}"), backend)));
                all.extend(named.iter_mut().map(|(name, backend)| (format!("{place}{field}s.{name}"), backend)));
            }
        }
        all
    }

    /// The hosts and base paths it is served under. An empty host stands for all.
    pub fn mounts(&self) -> Vec<(String, String)> {
        let hosts: Vec<_> = if self.hosts.is_empty() {
            vec![String::new()]
        } else {
            self.hosts.iter().map(ToString::to_string).collect()
        };
        hosts.iter().flat_map(|host| self.bases().into_iter().map(|base| (host.clone(), base))).collect()
    }

    fn bases(&self) -> Vec<String> {
        let default = self.default_version.then(|| self.context.without_version());
        std::iter::once(self.context.with_version(&self.version)).chain(default).collect()
    }

    /// Compiles the operations. A route's index is its operation's.
    pub fn routes(&self) -> Result<Operations, Fault> {
        let operations = self.operations();
        let mut protections = HashMap::new();
        let mut routes = Vec::with_capacity(operations.len());
        for (index, operation) in operations.iter().enumerate() {
            let template = Template::parse(&operation.path).map_err(|bad| {
                Fault::in_field(format!("operations[{index}].path"), format!("`{}`: {bad}", excerpt(&operation.path)))
            })?;
            let auth = self.auth_of(operation);
            let next = OPEN + 1 + protections.len() as u32;
            let protection = if auth.contains(&Auth::None) && !operation.closed {
                OPEN
            } else {
                *protections.entry((auth, &operation.scopes, operation.any_scope, operation.closed)).or_insert(next)
            };
            routes.push(Route { method: operation.method.to_string(), template, protection });
        }
        Operations::compile(&routes).map_err(|clash| {
            let [first, second] = [clash.first, clash.second].map(|index| excerpt(&operations[index].label()));
            Fault::in_field(
                format!("operations[{}]", clash.second),
                format!("`{second}` matches the same requests as `{first}`"),
            )
        })
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        check_auth(&self.auth).and(super::annotations::check(&self.annotations))?;
        self.cors.iter().try_for_each(Cors::check).map_err(|fault| fault.under("cors"))?;
        let mut host_lists = self.environments.values().filter_map(|it| it.hosts.as_ref()).chain([&self.hosts]);
        super::first_broken([
            (host_lists.any(|hosts| hosts.len() > 100), "hosts", "an API has at most 100 hosts"),
            (self.issuers.as_ref().is_some_and(|it| !(1..=20).contains(&it.len())), "issuers", "name 1 to 20 issuers"),
            (self.cache.as_ref().is_some_and(|cache| cache.ttl.0.is_zero()), "cache.ttl", "must be more than zero"),
            (self.tags.len() > 20, "tags", "an API has at most 20 tags"),
            (self.visible_to.len() > 100, "visible_to", "at most 100 roles"),
        ])?;
        Document::check_all(self.documents.as_deref().unwrap_or_default())?;
        Limit::check_all(&self.limits, "limits").and(Limit::check_all(&self.anonymous_limits, "anonymous_limits"))?;
        let known = self.backend_names();
        check_backends([&self.backend, &self.sandbox_backend], [&self.backends, &self.sandbox_backends], &known)?;
        for (name, it) in &self.environments {
            check_backends([&it.backend, &it.sandbox_backend], [&it.backends, &it.sandbox_backends], &known)
                .map_err(|fault| fault.under(name).under("environments"))?;
        }
        if self.credentials.token().eq_ignore_ascii_case(self.credentials.api_key()) {
            return Err(Fault::in_field("credentials", "tokens and API keys need headers of their own"));
        }
        if self.operations().len() > MAX_OPERATIONS {
            return Err(Fault::in_field("operations", format!("an API has at most {MAX_OPERATIONS} operations")));
        }
        for (index, operation) in self.operations().iter().enumerate() {
            let here = |fault: Fault| fault.under(&format!("operations[{index}]"));
            let auth = self.auth_of(operation);
            check_auth(auth).and(Limit::check_all(&operation.limits, "limits")).map_err(here)?;
            if auth.contains(&Auth::None) && !operation.scopes.is_empty() {
                return Err(here(Fault::in_field("scopes", "with `auth: [none]` nothing would check them")));
            }
        }
        self.routes().map(drop)
    }
}

fn check_auth(auth: &BTreeSet<Auth>) -> Result<(), Fault> {
    match auth.len() {
        0 => Err(Fault::in_field("auth", "name a kind of credential, or `none` to let everyone in")),
        2.. if auth.contains(&Auth::None) => {
            Err(Fault::in_field("auth", "`none` lets everyone in, so it stands alone"))
        }
        _ => Ok(()),
    }
}

fn check_backends(
    usual: [&Option<Backend>; 2],
    named: [&BTreeMap<Name, Backend>; 2],
    known: &BTreeSet<String>,
) -> Result<(), Fault> {
    for ((field, usual), named) in ["backend", "sandbox_backend"].into_iter().zip(usual).zip(named) {
        usual.iter().try_for_each(Backend::check).map_err(|fault| fault.under(field))?;
        for (name, backend) in named {
            let rules = super::first_broken([
                (named.len() > 100, "", "an API has at most 100 of these"),
                (!known.contains(&name.key()), "", "the API has no backend of this name to replace"),
                (
                    !backend.limits.is_empty(),
                    "limits",
                    "limits are taken before a policy picks a backend; give the API one with `when`",
                ),
            ]);
            rules.and(backend.check()).map_err(|fault| fault.under(&format!("{field}s.{name}")))?;
        }
    }
    Ok(())
}
