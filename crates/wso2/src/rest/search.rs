//! Lists and searches of APIs and products.

use axum::extract::State;
use drawgate_control::services::resources::Filter;
use drawgate_control::{Caller, Resource};
use drawgate_document::excerpt;
use drawgate_model::manifest::{Api, Kind, Manifest};
use serde_json::{Value, json};

use super::access::{Access, needs};
use super::reply::{Failure, Result, page};
use super::request::Query;
use super::{Adapter, Services};
use crate::loose::Loose;
use crate::{Catalog, view};

/// A field, a value in lower case, and whether it must be the whole of the field.
type Term = (String, String, bool);

fn terms(query: &str) -> Vec<Term> {
    let (mut terms, mut rest) = (Vec::new(), query.trim());
    while !rest.is_empty() {
        let (field, after) =
            rest.split_once(':').filter(|(field, _)| !field.contains([' ', '"'])).unwrap_or(("name", rest));
        let (value, is_exact);
        ((value, rest), is_exact) = match after.strip_prefix('"') {
            Some(quoted) => (quoted.split_once('"').unwrap_or((quoted, "")), true),
            None => (after.split_once(' ').unwrap_or((after, "")), false),
        };
        terms.push((field.to_lowercase(), value.to_lowercase(), is_exact));
        rest = rest.trim_start();
    }
    terms
}

pub(super) struct Hit {
    pub resource: Resource,
    /// What lists show of it.
    pub summary: Value,
}

pub(super) fn api_of(resource: &Resource) -> Result<&Api> {
    if let Manifest::Api(api) = &resource.manifest { Ok(api) } else { Err(Failure::not_found("API")) }
}

pub(super) async fn find(adapter: &Adapter, caller: &Caller, terms: Vec<Term>) -> Result<Vec<Hit>> {
    let named = terms.iter().find(|(field, ..)| field == "name");
    let filter = Filter { name: named.filter(|it| it.2).map(|it| it.1.clone()), ..Filter::default() };
    let all = adapter.control.list_all(caller, Kind::Api, &filter).await?;
    super::off_thread(move || {
        let mut hits = Vec::new();
        for resource in all {
            let shown = view::of(api_of(&resource)?, &Catalog::default());
            let mut fits = true;
            for (field, wanted, is_exact) in &terms {
                let own = match field.as_str() {
                    "name" | "version" | "context" | "provider" | "description" => Vec::from_iter(shown[field].text()),
                    "status" | "lcstate" => shown["lifeCycleStatus"].words(),
                    "tags" | "tag" => shown["tags"].words(),
                    "type" if shown.get("apis").is_some() => vec!["APIProduct".into()],
                    "type" => shown["type"].words(),
                    other => {
                        return Err(Failure::bad(format!("`query`: APIs cannot be searched by `{}`", excerpt(other))));
                    }
                };
                fits &= own
                    .iter()
                    .map(|it| it.to_lowercase())
                    .any(|own| if *is_exact { own == *wanted } else { own.contains(wanted) });
            }
            let mut summary = json!({"id": resource.id(), "isProduct": shown.get("apis").is_some()});
            for field in ["name", "version", "context", "description", "provider", "type", "lifeCycleStatus"] {
                summary[field] = shown[field].clone();
            }
            hits.extend(fits.then_some(Hit { resource, summary }));
        }
        hits.sort_by_cached_key(|hit| hit.resource.manifest.label().to_lowercase());
        Ok(hits)
    })
    .await
}

/// `only` is whether they must be products, or must not.
async fn list(
    adapter: &Adapter,
    access: Access,
    query: &Query,
    only: Option<bool>,
    finish: fn(&mut Value, bool),
) -> Result {
    let mut hits = find(adapter, &access.with(needs::VIEW)?, terms(query.get("query").unwrap_or_default())).await?;
    hits.retain(|hit| only.is_none_or(|only| hit.summary["isProduct"] == only));
    page(query, hits, |Hit { mut summary, .. }| {
        let is_product = summary["isProduct"].take() == true;
        finish(&mut summary, is_product);
        summary
    })
}

pub(super) async fn apis(State(adapter): Services, access: Access, query: Query) -> Result {
    list(&adapter, access, &query, Some(false), |_, _| {}).await
}

pub(super) async fn products(State(adapter): Services, access: Access, query: Query) -> Result {
    list(&adapter, access, &query, Some(true), |it, _| {
        (it["state"], it["type"]) = (it["lifeCycleStatus"].take(), Value::Null)
    })
    .await
}

pub(super) async fn everything(State(adapter): Services, access: Access, query: Query) -> Result {
    let finish = |it: &mut Value, is_product| {
        (it["status"], it["transportType"]) = (it["lifeCycleStatus"].take(), it["type"].take());
        it["type"] = if is_product { "APIProduct" } else { "API" }.into();
    };
    list(&adapter, access, &query, None, finish).await
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_query_is_terms_that_are_exact_in_quotes() {
        let term = |field: &str, value: &str, is_exact| (field.to_owned(), value.to_owned(), is_exact);
        assert_eq!(
            super::terms(r#" name:"Pizza Shack" version:1.0  echo$ "a:b" provider:"open"#),
            [
                term("name", "pizza shack", true),
                term("version", "1.0", false),
                term("name", "echo$", false),
                term("name", "a:b", true),
                term("provider", "open", true)
            ]
        );
    }
}
