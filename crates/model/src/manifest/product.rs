//! Products: APIs that offer chosen operations of other APIs, their members.

use std::collections::{BTreeMap, HashSet};

use drawgate_document::{Fault, excerpt};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::policy::Step;
use super::{Api, Auth, Backend, Operation, Policies, Policy};
use crate::{Name, Version, name_key};

/// An API that a product takes an operation from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Member {
    pub api: Name,
    pub version: Version,
}

impl Member {
    pub fn is(&self, api: &Api) -> bool {
        self.api.key() == api.name.key() && name_key(&self.version) == name_key(&api.version)
    }
}

impl std::fmt::Display for Member {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.api, self.version)
    }
}

impl Api {
    pub fn members(&self) -> std::collections::BTreeSet<&Member> {
        self.operations().iter().filter_map(|operation| operation.from.as_ref()).collect()
    }

    pub fn is_product(&self) -> bool {
        self.operations().iter().any(|operation| operation.from.is_some())
    }

    /// The product with all that it takes from its members written out, so that it can be served without them.
    pub fn composed(mut self, members: &[Api]) -> Result<Self, Fault> {
        let (mut operations, mut closed) = (self.operations.take().unwrap_or_default(), Vec::new());
        let mut joined = BTreeMap::new();
        for (index, operation) in operations.iter_mut().enumerate() {
            let Some(from) = operation.from.clone() else { continue };
            let here = |why: String| Fault::in_field(format!("operations[{index}].from"), why);
            let member = members.iter().find(|it| from.is(it));
            let member = member.ok_or_else(|| here(format!("there is no API `{from}` that this team may use")))?;
            if member.is_product() {
                return Err(here(format!("{from} is a product itself")));
            }
            if !joined.contains_key(&from) {
                joined.insert(from.clone(), self.take_backends(member).map_err(here)?);
            }
            // As the member's router would choose, to which a parameter's name is nothing.
            let on_path = || member.operations().iter().filter(|it| shape_of(&it.path) == shape_of(&operation.path));
            let source = on_path().find(|it| it.method == operation.method).or(on_path().find(|it| &*it.method == "*"));
            let source = source
                .filter(|it| !it.closed)
                .ok_or_else(|| here(format!("{from} has no `{}`", excerpt(&operation.label()))))?;
            closed.extend(member.operations().iter().filter(|it| *it != source && overlap(it, operation)));
            inherit(operation, member, source, joined[&from].clone());
        }
        // Or `/{id}` would let callers reach a member's `/audit`, which was not chosen.
        let mut shapes: HashSet<_> = operations.iter().map(shape).collect();
        let closed = closed.into_iter().filter(|it| shapes.insert(shape(it)));
        operations
            .extend(closed.map(|it| Operation { closed: true, ..Operation::new(it.method.clone(), it.path.clone()) }));
        self.operations = Some(operations);
        self.check().map(|()| self)
    }

    /// Gives the name under which the member's usual backend is now known, if it has one.
    fn take_backends(&mut self, member: &Api) -> Result<Option<Name>, String> {
        let name: Name = format!("{} {}", member.name, member.version).parse()?;
        let add = |own: &mut BTreeMap<Name, Backend>, usual: &Option<Backend>, named: &BTreeMap<Name, Backend>| {
            for (name, backend) in usual.iter().map(|usual| (&name, usual)).chain(named) {
                let backend = Backend { limits: Vec::new(), ..backend.clone() };
                match own.iter().find(|(other, _)| other.key() == name.key()) {
                    Some((_, other)) if *other != backend => {
                        return Err(format!("the product or another member has a different backend named `{name}`"));
                    }
                    Some(_) => {}
                    None => drop(own.insert(name.clone(), backend)),
                }
            }
            Ok(())
        };
        add(&mut self.backends, &member.backend, &member.backends)?;
        add(&mut self.sandbox_backends, &member.sandbox_backend, &member.sandbox_backends)?;
        for (environment, placed) in member.environments.iter().filter(|(_, placed)| **placed != Default::default()) {
            let own = self.environments.entry(environment.clone()).or_default();
            add(&mut own.backends, &placed.backend, &placed.backends)?;
            add(&mut own.sandbox_backends, &placed.sandbox_backend, &placed.sandbox_backends)?;
        }
        let is_placed = member.environments.values().any(|it| it.backend.is_some() || it.sandbox_backend.is_some());
        match member.backend.is_some() || member.sandbox_backend.is_some() {
            false if is_placed => Err(format!("{name} needs a `backend` beside those of its environments")),
            has_one => Ok(has_one.then_some(name)),
        }
    }
}

fn inherit(operation: &mut Operation, member: &Api, source: &Operation, backend: Option<Name>) {
    if operation.auth.is_none() && member.auth_of(source).contains(&Auth::None) {
        operation.auth = Some([Auth::None].into());
    }
    if operation.scopes.is_empty() {
        (operation.scopes, operation.any_scope) = (source.scopes.clone(), source.any_scope);
    }
    if operation.limits.is_empty() {
        operation.limits = source.limits.clone();
    }
    let choice = Vec::from_iter(backend.map(|name| Policy { step: Step::UseBackend(name), when: None }));
    let (own, outer, inner) = (&operation.policies, &member.policies, &source.policies);
    operation.policies = Policies {
        request: [&choice[..], &own.request, &outer.request, &inner.request].concat(),
        response: [&inner.response[..], &outer.response, &own.response].concat(),
        fault: [&inner.fault[..], &outer.fault, &own.fault].concat(),
    };
}

/// The same for two operations that differ only in the names of their parameters.
fn shape(operation: &Operation) -> String {
    shape_of(&operation.label())
}

fn shape_of(path: &str) -> String {
    path.split('{')
        .enumerate()
        .map(|(index, part)| if index == 0 { part } else { &part[part.find('}').unwrap_or(0)..] })
        .collect()
}

/// Whether some call may fit both. It errs towards yes.
fn overlap(one: &Operation, other: &Operation) -> bool {
    let methods = [&*one.method, &*other.method];
    let (mut left, mut right) =
        (one.path.trim_end_matches('/').split('/'), other.path.trim_end_matches('/').split('/'));
    if methods[0] != methods[1] && !methods.contains(&"*") && methods != ["HEAD", "GET"] {
        return false;
    }
    loop {
        match (left.next(), right.next()) {
            // The member's own catch-all takes nothing from an operation that is more exact.
            (Some("*"), theirs) => return theirs.is_some_and(|it| it == "*") || has_parameter(other),
            (_, Some("*")) | (None, None) => return true,
            (Some(own), Some(theirs))
                if own.eq_ignore_ascii_case(theirs) || own.contains('{') || theirs.contains('{') => {}
            _ => return false,
        }
    }
}

fn has_parameter(operation: &Operation) -> bool {
    operation.path.contains(['{', '*'])
}
