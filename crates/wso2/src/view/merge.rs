//! Applies to a stored API only what was changed in its API object, so that all else stays.

use drawgate_document::Fault;
use drawgate_model::manifest::{Api, Manifest};
use serde_json::{Map, Value, json};

use crate::loose::Loose;

/// `before` is the translation of what was shown of `present`, and `after` that of what came back.
pub(crate) fn merged(before: &Api, after: Api, present: &Api) -> Result<Api, Fault> {
    let comparable = |api: &Api| json!(Api { openapi: None, documents: None, logo: None, ..api.clone() });
    let merged = three_way("", &comparable(before), &comparable(&after), &comparable(present));
    let api: Api = serde_json::from_value(merged)
        .map_err(|error| Fault::new(format!("the change does not fit the stored API: {error}")))?;

    let mut environments = present.environments.clone();
    environments.values_mut().for_each(|placement| placement.deploy = Some(false));
    for (name, placement) in after.environments.into_iter().filter(|(_, placement)| placement.deploy.is_none()) {
        let own = environments.keys().find(|own| own.key() == name.key()).cloned().unwrap_or(name);
        let own = environments.entry(own).or_default();
        (own.hosts, own.deploy) = (placement.hosts.or(own.hosts.take()), placement.deploy);
    }
    let mut annotations = present.annotations.clone();
    annotations.retain(|name, _| !name.starts_with(super::FILE_PREFIX));
    annotations.extend(after.annotations);
    let Api { name, version, state, team, openapi, documents, logo, .. } = after;
    let api = Api { name, version, state, team, openapi, documents, logo, environments, annotations, ..api };
    Manifest::Api(api.clone()).check().map(|()| api)
}

fn three_way(field: &str, before: &Value, after: &Value, present: &Value) -> Value {
    let is_map = |value: &Value| value.is_object() || value.is_null();
    // A backend has one or the other, and one way to sign in.
    let is_reshaped = field == "auth" || before.get("url").is_some() != after.get("url").is_some();
    match after {
        _ if before == after => present.clone(),
        Value::Array(operations) if field == "operations" => {
            let find = |all: &'_ Value, wanted: &Value| {
                let on_path = || all.list().iter().filter(|it| it["path"] == wanted["path"]);
                on_path()
                    .find(|it| it["method"] == wanted["method"])
                    .or(on_path().find(|it| it["method"] == "*"))
                    .cloned()
            };
            let operation = |after: &Value| match find(before, after).zip(find(present, after)) {
                Some((before, mut present)) => {
                    present["method"] = after["method"].clone();
                    three_way("operation", &before, after, &present)
                }
                None => after.clone(),
            };
            let is_shadowed =
                |it: &Value| operations.iter().any(|own| own["path"] == it["path"] && own["method"] == it["method"]);
            let closed = present.list().iter().filter(|it| it["closed"] == true && !is_shadowed(it));
            operations.iter().map(operation).chain(closed.cloned()).collect()
        }
        _ if is_map(after)
            && is_map(before)
            && present.is_object()
            && field != "auth"
            && (after.is_object() || field == "policies") =>
        {
            let names = [after, present].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
            let member = |name: &String| match is_reshaped && ["url", "targets"].contains(&name.as_str()) {
                true => after[name].clone(),
                false => three_way(name, &before[name], &after[name], &present[name]),
            };
            names.map(|name| (name.clone(), member(name))).filter(|(_, value)| !value.is_null()).collect()
        }
        _ => after.clone(),
    }
}
