//! What one design of an API would break for the callers of another.

use std::collections::{BTreeSet, HashMap};

use drawgate_model::manifest::{Api, Auth, OWN_ISSUER, Operation};
use drawgate_model::{Id, Name};
use drawgate_openapi::path_shape;
use drawgate_storage::{Tx, definitions};

use crate::{FieldChange, Result, diff, off_thread};

const MOST_FOUND: usize = 200;

/// A draft or a revision.
#[derive(Clone)]
pub(crate) struct Edition {
    pub design: Api,
    pub definition: Option<String>,
}

impl From<drawgate_storage::revisions::Revision> for Edition {
    fn from(revision: drawgate_storage::revisions::Revision) -> Self {
        Self { design: revision.design, definition: revision.definition }
    }
}

/// Two editions, with all that comparing them needs from the database.
pub(crate) struct Pair {
    old: Api,
    new: Api,
    /// If both have one, and they differ.
    descriptions: Option<(String, String)>,
    is_at_default_path: bool,
}

impl Pair {
    pub(crate) async fn read(tx: &mut Tx, mut old: Edition, mut new: Edition, environment: Id) -> Result<Self> {
        let mut descriptions = None;
        if let Some((before, after)) =
            old.definition.as_ref().zip(new.definition.as_ref()).filter(|(before, after)| before != after)
        {
            descriptions = definitions::content(tx, before).await?.zip(definitions::content(tx, after).await?);
        }
        [&mut old, &mut new].into_iter().for_each(|it| it.design.settle_in(&environment.to_string()));
        Ok(Self { old: old.design, new: new.design, descriptions, is_at_default_path: false })
    }

    /// Compares two versions as the callers of the path without a version see them.
    pub(crate) fn at_default_path(mut self) -> Self {
        self.is_at_default_path = true;
        self
    }

    /// What breaks, and where the descriptions differ.
    pub(crate) async fn compare(self) -> Result<(Vec<String>, Vec<FieldChange>)> {
        let Self { old, new, descriptions, is_at_default_path } = self;
        off_thread(move || {
            let (mut found, mut changes) = (of_whole(&old, &new, is_at_default_path), Vec::new());
            found.extend(of_operations(&old, &new)?);
            if let Some((before, after)) = descriptions {
                let (before, after) = (serde_json::from_str(&before)?, serde_json::from_str(&after)?);
                found.extend(drawgate_openapi::breaks(&before, &after));
                diff::within("openapi".into(), &before, &after, &mut changes);
            }
            if found.len() > MOST_FOUND {
                found.splice(MOST_FOUND.., ["and more".into()]);
            }
            Ok((found, changes))
        })
        .await
    }
}

fn of_whole(old: &Api, new: &Api, is_at_default_path: bool) -> Vec<String> {
    let mounts_of = |api: &Api| {
        let mut mounts = api.mounts();
        for (_, base) in mounts.iter_mut().filter(|_| is_at_default_path) {
            *base = api.context.without_version();
        }
        mounts
    };
    let (mut found, mounts) = (Vec::new(), mounts_of(new));
    for (host, base) in mounts_of(old) {
        if !mounts.iter().any(|(other, at)| *at == base && (other.is_empty() || *other == host)) {
            let hosts = if host.is_empty() && !new.hosts.is_empty() { " under every host" } else { "" };
            found.push(format!("it is no longer served at {host}{base}{hosts}"));
        }
    }
    let issuers = |api: &Api| -> BTreeSet<_> {
        api.outside_issuers().map(Name::key).chain(api.takes_own_tokens().then(|| OWN_ISSUER.into())).collect()
    };
    found
        .extend(issuers(old).difference(&issuers(new)).map(|issuer| format!("tokens of {issuer} are no longer taken")));
    let origins = |api: &Api| -> BTreeSet<_> {
        api.cors.iter().flat_map(|cors| &cors.origins).map(ToString::to_string).collect()
    };
    if !origins(new).contains("*") {
        found.extend(
            origins(old).difference(&origins(new)).map(|origin| format!("pages at {origin} can no longer call it")),
        );
    }
    let [before, after] = [old, new].map(|api| [api.credentials.token(), api.credentials.api_key()]);
    let renamed = before.into_iter().zip(after).filter(|(before, after)| !before.eq_ignore_ascii_case(after));
    found.extend(renamed.map(|(before, after)| format!("the header {before} is now {after}")));
    let others = [
        (new.validate && !old.validate, "requests that do not fit the description are now refused"),
        (
            old.sandbox_backend.is_some() && new.sandbox_backend.is_none(),
            "sandbox credentials no longer reach a backend",
        ),
    ];
    found.extend(others.into_iter().filter(|(holds, _)| *holds).map(|(_, what)| what.into()));
    found
}

/// For each operation of `from`, the one of `to` that takes its calls.
fn counterparts<'a>(from: &'a Api, to: &'a Api) -> Result<Vec<(&'a Operation, Option<&'a Operation>)>> {
    let (routes, known) = (to.routes()?, to.operations());
    let by_shape: HashMap<_, _> = known.iter().map(|it| (path_shape(&it.label()), it)).collect();
    let counterpart = |it: &'a Operation| {
        let a_call = path_shape(&it.path).replace("{}", "~any~").replace('*', "~any~/~any~/~any~");
        (it, by_shape.get(&path_shape(&it.label())).copied().or_else(|| known.get(routes.find(&it.method, &a_call)?)))
    };
    Ok(from.operations().iter().map(counterpart).collect())
}

fn of_operations(old: &Api, new: &Api) -> Result<Vec<String>> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    let kept = counterparts(old, new)?.into_iter().map(|(before, after)| (before, before, after));
    // A new operation may take calls from an old, wider one.
    let carved = counterparts(new, old)?.into_iter().filter_map(|(after, before)| Some((after, before?, Some(after))));
    for (named, before, after) in kept.chain(carved).filter(|(it, ..)| seen.insert(path_shape(&it.label()))) {
        let what = after.map_or(Some("it is gone".into()), |after| stricter((old, before), (new, after)));
        found.extend(what.map(|what| format!("{}: {what}", named.label())));
    }
    Ok(found)
}

fn stricter((old, before): (&Api, &Operation), (new, after): (&Api, &Operation)) -> Option<String> {
    let (was, is) = (old.auth_of(before), new.auth_of(after));
    match was.difference(is).next() {
        _ if before.closed => None,
        _ if after.closed => Some("it is gone".into()),
        _ if is.contains(&Auth::None) => None,
        Some(Auth::None) => Some("it now needs credentials".into()),
        Some(Auth::Oauth2) => Some("it no longer takes tokens".into()),
        Some(Auth::ApiKey) => Some("it no longer takes API keys".into()),
        Some(Auth::MutualTls) => Some("it no longer takes client certificates".into()),
        None if before.any_scope && before.scopes.len() > 1 && !after.scopes.is_empty() => {
            let suffices = |scope: &_| after.scopes.contains(scope) && (after.any_scope || after.scopes.len() == 1);
            before
                .scopes
                .iter()
                .find(|scope| !suffices(scope))
                .map(|scope| format!("the scope {scope} is no longer enough"))
        }
        None if after.any_scope && !after.scopes.is_disjoint(&before.scopes) => None,
        None => after.scopes.difference(&before.scopes).next().map(|scope| format!("it now needs the scope {scope}")),
    }
}
