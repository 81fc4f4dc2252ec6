//! The parts of a description as its readers want them: references followed, and Swagger 2.0 like OpenAPI 3.

use serde_json::Value as Json;

use crate::description::{operations, path_item, target};

// References can multiply a small file, so whatever follows them is bounded.
const MOST_HOPS: usize = 8;
const MOST_PARTS: usize = 64;
const MOST_PARAMETERS: usize = 500_000;
/// Of responses, media types or examples.
const MOST_CHOICES: usize = 100;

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
    for _ in 0..=MOST_HOPS {
        let Some(reference) = json["$ref"].as_str() else { return json };
        json = Some(reference).filter(|it| it.len() <= 1000).and_then(|it| target(root, it)).unwrap_or(&Json::Null);
    }
    &Json::Null
}

pub(crate) fn entries(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().into_iter().flatten()
}

/// The responses by status, or the contents by media type.
pub(crate) fn choices(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    entries(json).take(MOST_CHOICES).filter(|(key, _)| key.len() <= 200)
}

pub(crate) fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// For a description that [`crate::Description::read`] has accepted.
pub(crate) fn described(root: &Json) -> Vec<Described<'_>> {
    let (mut all, mut room) = (Vec::new(), MOST_PARAMETERS);
    for (path, item) in entries(&root["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
        let item = path_item(root, item).unwrap_or_default();
        let shared = item.iter().find(|(key, _)| *key == "parameters").map_or(&[][..], |(_, list)| items(list));
        for (method, operation) in operations(&item).unwrap_or_default() {
            let listed = items(&operation["parameters"]).iter().chain(shared).take(room);
            let (parameters, written_parameters): (Vec<_>, _) = listed.map(|it| (resolve(root, it), it)).unzip();
            room -= parameters.len();
            all.push(Described { method, path, operation, parameters, written_parameters });
        }
    }
    all
}

/// A schema, and those that its `allOf` adds.
pub(crate) fn parts<'j>(root: &'j Json, schema: &'j Json) -> Vec<&'j Json> {
    let (mut parts, mut next) = (vec![resolve(root, schema)], 0);
    while let Some(part) = parts.get(next).copied() {
        parts.extend(items(&part["allOf"]).iter().take(MOST_PARTS - parts.len()).map(|more| resolve(root, more)));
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
    items(written).iter().take(8).chain([written]).filter_map(Json::as_str).filter(|name| *name != "null").collect()
}

/// Bytes, roughly, that may still be copied.
pub(crate) struct Room(pub usize);

impl Room {
    const COST_OF_A_VALUE: usize = 16;

    pub(crate) fn spend(&mut self, bytes: usize) -> Option<()> {
        self.0 = self.0.saturating_sub(Self::COST_OF_A_VALUE + bytes);
        (self.0 > 0).then_some(())
    }

    pub(crate) fn copy(&mut self, value: &Json) -> Option<Json> {
        self.spend(value.as_str().map_or(0, str::len))?;
        match value {
            Json::Array(list) => list.iter().map(|item| self.copy(item)).collect(),
            Json::Object(members) => members
                .iter()
                .map(|(key, member)| self.spend(key.len()).and(self.copy(member)).map(|member| (key.clone(), member)))
                .collect(),
            leaf => Some(leaf.clone()),
        }
    }
}

/// What differs in two paths that match the same requests is only the names of their parameters.
pub fn path_shape(path: &str) -> String {
    path.split('{').map(|piece| piece.rsplit('}').next().unwrap_or_default()).collect::<Vec<_>>().join("{}")
}
