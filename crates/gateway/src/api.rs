//! An API compiled for serving.

use std::borrow::Cow;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use drawgate_limits::{Level, Rules};
use drawgate_mediation::Program;
use drawgate_model::manifest::{self, Auth, KeyKind, State};
use drawgate_model::snapshot::ApiEntry;
use drawgate_model::{Id, Name, ScopeName, Version};
use drawgate_router::{Mounted, Operations, Template};

use drawgate_validation::Validator;
use http::{HeaderName, HeaderValue};

use crate::backend::{self, Backend};
use crate::cache;
use crate::cors::Cors;
use crate::lasting::Lasting;
use crate::prototype::Prototype;
use crate::refusal::Refusal;
use crate::vault::Vault;

pub(crate) type CompileError = Box<dyn Error>;

/// What compiling needs besides the snapshot.
pub(crate) struct Workshop {
    pub means: drawgate_issuers::Means,
    pub backends: backend::Parts,
    pub in_flight: Lasting<AtomicUsize>,
    pub buffered: Lasting<AtomicUsize>,
    /// The next number for an operation's statistics. Zero is for the calls that match no API.
    pub meters: AtomicU64,
}

pub(crate) struct Api {
    pub id: Id,
    /// For logs.
    pub label: String,
    pub name: Name,
    pub version: Version,
    pub revision: i64,
    /// It is being tried from the console, and its calls are nobody's.
    pub is_draft: bool,
    /// For the calls that match no operation. Those of its routes follow.
    pub first_meter: u64,
    /// Of what its backends are told about callers.
    pub audience: String,
    pub takes_own_tokens: bool,
    /// The keys of the names of the outside issuers that it accepts.
    pub issuers: Vec<String>,
    /// Hosts and base paths.
    pub mounts: Vec<(String, String)>,
    /// With the version.
    pub base: String,
    pub blocked: bool,
    /// `Deprecation` (RFC 9745) and `Sunset` (RFC 8594).
    pub notices: Vec<(HeaderName, HeaderValue)>,
    pub prototype: Option<Prototype>,
    pub token_header: HeaderName,
    pub key_header: HeaderName,
    /// As they were written, for errors that name them.
    pub header_names: manifest::CredentialHeaders,
    pub errors: Option<drawgate_model::dialect::ErrorStyle>,
    pub forward_credentials: bool,
    /// By route.
    pub guards: Vec<Guard>,
    pub cors: Option<Box<Cors>>,
    pub cache: Option<Box<cache::Settings>>,
    pub validator: Option<Box<Validator>>,
    pub in_flight: Arc<AtomicUsize>,
    /// The bytes of its bodies that are held whole.
    pub buffered: Arc<AtomicUsize>,
    routes: Operations,
    pub limits: Option<Box<Limits>>,
    pub policies: Option<Box<Program>>,
    /// By route, for expressions: its label and its template.
    pub templates: Vec<(String, Template)>,
    /// For production and for the sandbox: first the usual one, and then those that policies name.
    backends: [Vec<Option<Backend>>; 2],
}

pub(crate) struct Limits {
    pub api: Rules,
    pub anonymous: Rules,
    /// By route.
    pub operations: Vec<Rules>,
    /// For production and for the sandbox.
    pub backends: [Rules; 2],
}

impl Limits {
    /// Nothing if there are none. Each environment has counts of its own.
    fn compile(design: &manifest::Api, place: &str) -> Result<Option<Box<Self>>, CompileError> {
        let backend = |backend: &Option<manifest::Backend>, kind| {
            Rules::compile(
                backend.as_ref().map_or(&[][..], |it| &it.limits),
                Level::Backend,
                &format!("{place} {kind}"),
            )
        };
        let operations = design
            .operations()
            .iter()
            .map(|it| Rules::compile(&it.limits, Level::Operation, &format!("{place} {}", it.label())));
        let limits = Self {
            api: Rules::compile(&design.limits, Level::Api, place)?,
            anonymous: Rules::compile(&design.anonymous_limits, Level::Anonymous, place)?,
            operations: operations.collect::<Result<_, _>>()?,
            backends: [backend(&design.backend, "production")?, backend(&design.sandbox_backend, "sandbox")?],
        };
        let has_none = [&limits.api, &limits.anonymous]
            .into_iter()
            .chain(&limits.operations)
            .chain(&limits.backends)
            .all(Rules::is_empty);
        Ok((!has_none).then(|| Box::new(limits)))
    }
}

/// What an operation asks of a caller.
pub(crate) struct Guard {
    pub open: bool,
    pub tokens: bool,
    pub keys: bool,
    pub certificates: bool,
    pub scopes: Vec<ScopeName>,
    pub any_scope: bool,
    pub closed: bool,
}

impl Api {
    pub(crate) fn compile(
        entry: &ApiEntry,
        design: &manifest::Api,
        environment: Id,
        workshop: &Workshop,
        vault: &Vault,
    ) -> Result<Self, CompileError> {
        let is_prototype = entry.state == State::Prototyped;
        let design =
            &*if is_prototype { Cow::Owned(as_prototype(design, entry.is_restricted)) } else { Cow::Borrowed(design) };
        let prototype = is_prototype.then(|| Prototype::compile(entry.definition.as_deref(), design.operations()));
        let guard = |operation| {
            let [open, tokens, keys, certificates] = [Auth::None, Auth::Oauth2, Auth::ApiKey, Auth::MutualTls]
                .map(|way| design.auth_of(operation).contains(&way));
            let manifest::Operation { any_scope, closed, .. } = *operation;
            Guard {
                open,
                tokens,
                keys,
                certificates,
                any_scope,
                closed,
                scopes: operation.scopes.iter().cloned().collect(),
            }
        };
        let open_secret = |name: &Name| vault.named_secret(name).cloned().map_err(|error| error.to_string());
        let policies = Program::compile_with_secrets(design, &entry.sequences, &open_secret)?.map(Box::new);
        let backends = |usual: &Option<manifest::Backend>,
                        named: &std::collections::BTreeMap<Name, manifest::Backend>,
                        kind: KeyKind| {
            let picked = policies.iter().flat_map(|program| &program.backends);
            let picked =
                picked.map(|key| (key.as_str(), named.iter().find(|(name, _)| name.key() == *key).map(|(_, it)| it)));
            let compile = |(key, written): (&str, Option<&manifest::Backend>)| {
                written
                    .map(|it| Backend::compile(it, &format!("{}/{kind:?}/{key}", entry.id), &workshop.backends, vault))
                    .transpose()
            };
            std::iter::once(("", usual.as_ref())).chain(picked).map(compile).collect::<Result<Vec<_>, _>>()
        };
        let templates =
            design.operations().iter().map(|it| Template::parse(&it.path).map(|template| (it.label(), template)));

        let validator = design
            .validate
            .then(|| Validator::compile(entry.definition.as_deref().unwrap_or_default(), design.operations()));
        Ok(Self {
            id: entry.id,
            label: format!("{} {}", design.name, design.version),
            name: design.name.clone(),
            version: design.version.clone(),
            revision: entry.revision,
            is_draft: false,
            first_meter: workshop.meters.fetch_add(design.operations().len() as u64 + 1, Relaxed),
            audience: format!("{}/{}", design.name, design.version),
            takes_own_tokens: design.takes_own_tokens(),
            issuers: design.outside_issuers().map(Name::key).collect(),
            mounts: design.mounts(),
            base: design.context.with_version(&design.version),
            blocked: entry.state == State::Blocked,
            notices: notices(entry)?,
            prototype: prototype.transpose()?,
            token_header: design.credentials.token().parse()?,
            key_header: design.credentials.api_key().parse()?,
            forward_credentials: design.credentials.forward,
            header_names: design.credentials.clone(),
            errors: design.errors,
            guards: design.operations().iter().map(guard).collect(),
            cors: design
                .cors
                .as_ref()
                .map(|cors| Cors::compile(cors, &design.credentials).map(Box::new))
                .transpose()?,
            cache: design.cache.as_ref().map(|written| cache::Settings::compile(written).map(Box::new)).transpose()?,
            validator: validator.transpose()?.map(Box::new),
            in_flight: workshop.in_flight.get(entry.id.to_string()),
            buffered: workshop.buffered.get(entry.id.to_string()),
            routes: design.routes()?,
            limits: Limits::compile(design, &format!("{} {environment}", entry.id))?,
            templates: templates.collect::<Result<_, _>>()?,
            backends: [
                backends(&design.backend, &design.backends, KeyKind::Production)?,
                backends(&design.sandbox_backend, &design.sandbox_backends, KeyKind::Sandbox)?,
            ],
            policies,
        })
    }

    /// A sandbox call never falls back on the production backend, nor the reverse.
    pub(crate) fn backend(&self, kind: KeyKind, picked: Option<usize>) -> Result<&Backend, Refusal> {
        self.backends[kind as usize][picked.map_or(0, |number| number + 1)].as_ref().ok_or(Refusal::NoBackend(kind))
    }

    pub(crate) fn backends(&self) -> impl Iterator<Item = &Backend> {
        self.backends.iter().flatten().flatten()
    }

    pub(crate) fn has_sandbox(&self) -> bool {
        self.backends[KeyKind::Sandbox as usize].iter().any(Option::is_some)
    }

    pub(crate) fn takes_certificates(&self) -> bool {
        self.guards.iter().any(|guard| guard.certificates)
    }
}

/// It reaches no backend, so it has neither backends nor the policies that could call them.
fn as_prototype(design: &manifest::Api, is_restricted: bool) -> manifest::Api {
    let mut design = design.clone();
    (design.backend, design.sandbox_backend, design.policies) = Default::default();
    design.operations.iter_mut().flatten().for_each(|operation| operation.policies = Default::default());
    if !is_restricted {
        design.open_up();
    }
    design
}

fn notices(entry: &ApiEntry) -> Result<Vec<(HeaderName, HeaderValue)>, CompileError> {
    if entry.state != State::Deprecated {
        return Ok(Vec::new());
    }
    // RFC 9745, 4: the sunset is not before the deprecation.
    let since = entry.sunset.map_or(entry.state_since, |sunset| sunset.min(entry.state_since));
    let sunset = entry
        .sunset
        .map(|at| ("sunset", httpdate::fmt_http_date(std::time::UNIX_EPOCH + at.since(Default::default()))));
    let all = [("deprecation", format!("@{}", since.seconds()))].into_iter().chain(sunset);
    all.map(|(name, value)| Ok((HeaderName::from_static(name), value.parse()?))).collect()
}

impl Mounted for Api {
    fn operations(&self) -> &Operations {
        &self.routes
    }
}
