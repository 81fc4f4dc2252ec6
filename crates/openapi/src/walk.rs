//! The parts of a description as its readers want them: references followed, and Swagger 2.0 like OpenAPI 3.

use serde_json::Value as Json;

use crate::description::{operations, path_item, target};

/// Of references in a row, and of schemas within one `allOf`.
const MOST_STEPS: usize = 64;

pub(crate) struct Described<'j> {
    pub method: String,
    pub path: &'j str,
    pub operation: &'j Json,
    /// Its own, and then those of its path.
    pub parameters: Vec<&'j Json>,
    /// The same, with references not followed.
    pub written_parameters: Vec<&'j Json>,
}

/// Null if the references lead nowhere.
pub(crate) fn resolve<'j>(root: &'j Json, mut json: &'j Json) -> &'j Json {
    for _ in 0..MOST_STEPS {
        let Some(reference) = json["$ref"].as_str() else { return json };
        json = target(root, reference).unwrap_or(&Json::Null);
    }
    &Json::Null
}

pub(crate) fn entries(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().into_iter().flatten()
}

pub(crate) fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// For a description that [`crate::Description::read`] has accepted.
pub(crate) fn described(root: &Json) -> Vec<Described<'_>> {
    let mut all = Vec::new();
    for (path, item) in entries(&root["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
        let item = path_item(root, item).unwrap_or_default();
        let shared = item.iter().find(|(key, _)| *key == "parameters").map_or(&[][..], |(_, list)| items(list));
        for (method, operation) in operations(&item).unwrap_or_default() {
            let listed = items(&operation["parameters"]).iter().chain(shared).take(MOST_STEPS * 8);
            let (parameters, written_parameters) = listed.map(|it| (resolve(root, it), it)).unzip();
            all.push(Described { method, path, operation, parameters, written_parameters });
        }
    }
    all
}

/// A schema, and those that its `allOf` adds.
pub(crate) fn parts<'j>(root: &'j Json, schema: &'j Json) -> Vec<&'j Json> {
    let (mut parts, mut next) = (vec![resolve(root, schema)], 0);
    while let Some(part) = parts.get(next).copied() {
        parts.extend(items(&part["allOf"]).iter().take(MOST_STEPS - parts.len()).map(|more| resolve(root, more)));
        next += 1;
    }
    parts
}

/// The first of `parts` that has this keyword decides.
pub(crate) fn keyword<'j>(parts: &[&'j Json], name: &str) -> &'j Json {
    parts.iter().find_map(|part| part.get(name)).unwrap_or(&Json::Null)
}

/// Without `null`.
pub(crate) fn types<'j>(parts: &[&'j Json]) -> Vec<&'j str> {
    let written = keyword(parts, "type");
    items(written).iter().chain([written]).filter_map(Json::as_str).filter(|name| *name != "null").collect()
}

/// What differs in two paths that match the same requests is only the names of their parameters.
pub fn path_shape(path: &str) -> String {
    path.split('{').map(|piece| piece.rsplit('}').next().unwrap_or_default()).collect::<Vec<_>>().join("{}")
}
